"""A user's SPICE subcircuits, read as data.

A netlist can carry commands, and some devices open files or start programs. So only the cards listed here
get through, and each is written out anew: ngspice never sees the text as it came.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memelm.readers.text.names import printable

MAX_BYTES = 2_000_000  # with all that is included

_ELEMENTS = "bcdefghijklmoqrstvwxz"
_CARDS = {".subckt", ".ends", ".param", ".func", ".ic", ".nodeset", ".if", ".elseif", ".else", ".endif"}
_MODELS = "r|res|c|l|d|npn|pnp|njf|pjf|nmf|pmf|nmos|pmos|vdmos|sw|csw|ltra"
_MODEL = re.compile(rf"\.model \S+ ({_MODELS})\b")
_OPTIONS = re.compile(r"\.options?( (scale|temp|tnom)=[-+\w.]+)+$")
_INCLUDE = re.compile(r"""\.(inc|include|lib) ("[^"]*"|'[^']*'|\S+)(?: (\S+))?$""", re.I)
_IS_COMMAND = re.compile(r"\*#|\*ng_script|\.control|\.endc", re.I)


class Card(NamedTuple):
    place: str
    text: str  # on one line, with single spaces

    @property
    def word(self) -> str:
        return re.split(r"[ (]", self.text.lower())[0]

    def refused(self, reason: str) -> ValueError:
        return ValueError(f"{self.place}: {reason}")


class Definition(NamedTuple):
    pins: tuple[str, ...]
    parameters: tuple[str, ...]


class Library(NamedTuple):
    """Cards that are safe to run, and the outermost subcircuits among them, by lower-case name."""

    cards: tuple[str, ...]
    subcircuits: dict[str, Definition]

    def unused(self) -> list[str]:
        """The subcircuits that no other one uses."""
        used = {_words(card)[0][-1] for card in self.cards if card[0] in "xX"}
        return [name for name in self.subcircuits if name not in used]

    def renamed(self, prefix: str) -> Iterator[str]:
        """With a prefix on each subcircuit's name. ngspice confuses two of one name, even in two scopes."""
        for card in self.cards:
            words = card.split(" ")
            if card[0] in "xX":
                place = len(_words(card)[0]) - 1
            else:
                place = int(words[0].lower() in (".subckt", ".ends") and len(words) > 1)
            if place:
                words[place] = prefix + words[place]
            yield " ".join(words)


def read_library(path: Path) -> str:
    """A file's cards as text that stands alone, with whatever it includes in place."""
    return "\n".join(_library(_expanded(path, None, (), [MAX_BYTES])).cards) + "\n"


def parse_library(text: str) -> Library:
    """Text that stands alone. It may name no file."""
    if len(text) > MAX_BYTES:
        raise ValueError(f"the subcircuit's text is past the limit of {MAX_BYTES:,} characters.")
    return _library(_cards(text, "the subcircuit's text"))


def _cards(text: str, source: str) -> Iterator[Card]:
    """Continued lines joined, and comments made plain."""
    cards: list[tuple[str, list[str]]] = []
    continued: list[str] = []
    for number, line in enumerate(map(str.strip, re.split(r"\r\n|\r|\n", text)), 1):
        place = f"{source}, line {number}"
        if _IS_COMMAND.match(line):
            raise ValueError(
                f"{place}: ngspice would run this as a command. Remove control blocks and *# lines."
            )
        if line.startswith("*"):
            cards.append((place, ["*", printable(line[1:]).replace("\\", "/")]))
        elif line := re.sub(r"(;|(^|\s)(\$|//)).*", "", line):
            if line.startswith("+") and continued:
                continued.append(line[1:])
            else:
                cards.append((place, continued := [line]))
    return (Card(place, " ".join(" ".join(parts).split())) for place, parts in cards)


def _expanded(path: Path, section: str | None, within: tuple, bytes_left: list[int]) -> Iterator[Card]:
    """The cards of a file, or of one `.lib` section of it. `within` are those that led here."""
    name = printable(str(path))
    if not path.is_file():
        raise ValueError(f"there is no file {name}.")
    bytes_left[0] -= path.stat().st_size + 100  # so that empty files run out too
    if bytes_left[0] < 0:
        raise ValueError(f"{name} takes the subcircuit past {MAX_BYTES:,} bytes. Include only what it uses.")
    # Comments may be in any encoding. A card that is not plain text is refused.
    text, within = path.read_text("utf-8-sig", "replace"), (*within, (path.resolve(), section))

    current, sections = None, set()
    for card in _cards(text, name):
        include = _INCLUDE.match(card.text)
        if include and card.word == ".lib" and not include[3] and "." not in include[2]:
            sections.add(current := include[2].lower())
        elif card.word == ".endl":
            current = None
        elif current == section and include:
            target, part = path.parent / include[2].strip("\"'"), include[3] and include[3].lower()
            if not target.is_file():
                raise card.refused(f"it includes {printable(str(target))}, and there is no such file.")
            if (target.resolve(), part) in within or len(within) > 50:
                raise card.refused("the includes go round in a circle.")
            yield from _expanded(target, part, within, bytes_left)
        elif current == section:
            yield card
    if section is not None and section not in sections:
        raise ValueError(f"{name} has no .lib section {printable(section)}.")


def _library(cards: Iterator[Card]) -> Library:
    kept, subcircuits, defined, instances = [], {}, set(), []
    opened: list[Card] = []
    for card in cards:
        if card.word == "*":
            kept.append(card.text)
            continue
        if card.word == ".end":
            continue
        card = card._replace(text=re.sub(r" ?= ?", "=", re.sub("[µμ]", "u", card.text)))
        _check(card)
        positional, named = _words(card.text)
        if card.word == ".subckt":
            if len(positional) < 2:
                raise card.refused(".subckt needs a name and its pins.")
            if not opened:
                subcircuits[positional[1]] = Definition(tuple(positional[2:]), tuple(named))
            defined.add(positional[1])
            opened.append(card)
        elif not opened and (card.word == ".ends" or card.word[0] != "."):
            raise card.refused(
                f"{card.word[:40]} is outside any .subckt. Leave out the test bench and any title."
            )
        elif card.word == ".ends":
            opened.pop()
        elif card.word[0] == "x":
            instances.append((card, positional[-1] if positional else ""))
        kept.append(card.text)
    if opened:
        raise opened[-1].refused("this .subckt has no .ends.")
    for card, name in instances:
        if name not in defined:
            raise card.refused(f"there is no subcircuit {name[:40]}. Define it, or .include its file.")
    return Library(tuple(kept), subcircuits)


def _check(card: Card) -> None:
    text, word = card.text.lower(), printable(card.word[:40])
    if odd := re.search(r"[^ -~]|[`\\$]", card.text):
        raise card.refused(f"{odd[0]!r} has no place in a subcircuit. Use plain ASCII, saved as UTF-8.")
    if word in (".inc", ".include", ".lib"):
        raise card.refused("text cannot include a file. Give the subcircuit as a file, or paste the rest in.")
    if word == ".model" and not _MODEL.match(text):
        raise card.refused(f"a .model's type must be one of {_MODELS.replace('|', ', ')}.")
    if word in (".option", ".options") and not _OPTIONS.match(text):
        raise card.refused("the only options that a subcircuit may set are scale, temp and tnom.")
    if word == ".global":
        raise card.refused("a subcircuit may have no .global nodes. Make each supply a pin.")
    if text[0] not in _ELEMENTS and word not in {*_CARDS, ".model", ".option", ".options"}:
        raise card.refused(
            f"{word} is not allowed. A subcircuit holds only built-in devices, models and parameters."
        )


def _words(card: str) -> tuple[list[str], list[str]]:
    """In lower case: the words before any parameter, and the parameters' names."""
    head = re.split(r" params:| [^ =]+=", card.lower())[0]
    return head.split(" "), re.findall(r"[ :](\w+)=(?!=)", card.lower()[len(head) :])
