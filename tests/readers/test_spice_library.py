import pytest

from memelm.readers import spice_library
from memelm.readers.spice_library import parse_library, read_library

PART = ".subckt part a b r=1k\nR1 a b {r}\n.ends\n"
COMMANDS = [
    ".control\necho hello\n.endc",
    "  .CONTROL",
    "\t.controls",
    "*# echo hello",
    " *#echo hello",
    "*ng_script",
    "* a comment\r.control",
    "R2 a b 1\r*# echo hello",
]
REFUSED = [
    *((line, "as a command") for line in COMMANDS),
    (".con\n+trol", "not allowed"),
    (".tran 1n 1u", "not allowed"),
    (".csparam x=1", "not allowed"),
    ("A1 a b source", "not allowed"),
    ("N1 a b compiled", "not allowed"),
    (".model source filesource file=x", "type must be"),
    (".model d d_process", "type must be"),
    (".options rawfile=x", "only options"),
    (".option scale=1 editor=x", "only options"),
    (".global vdd", "Make each supply a pin"),
    ("R2 a b `echo 1`", "has no place"),
    ("R2 a b 1 \\\\", "has no place"),
    ("R2 a b 1\x00", "has no place"),
    ("X2 a b missing r=1", "no subcircuit missing"),
    (".ends\n.ends", "outside any .subckt"),
    (".ends\nV1 a 0 1", "outside any .subckt"),
    (".subckt inner a", "has no .ends"),
]


def refused(message):
    return pytest.raises(ValueError, match=rf"\A[^\n]*{message}[^\n]*\Z")


@pytest.mark.parametrize(("line", "message"), REFUSED)
def test_what_is_not_a_circuit_is_refused_in_text_and_in_an_include(tmp_path, line, message):
    text = PART.replace(".ends", f"{line}\n.ends")
    with refused(rf"line \d: .*{message}"):
        parse_library(text)
    (tmp_path / "inner.cir").write_bytes(text.encode())
    (tmp_path / "outer.cir").write_text(".inc inner.cir\n")
    with refused(rf"inner\.cir, line \d: .*{message}"):
        read_library(tmp_path / "outer.cir")


@pytest.mark.parametrize("gap", ["\f", "\v", "\x85", "\u2028", "\x1c"])
def test_no_odd_line_break_frees_a_command(gap):
    cards = parse_library(f"* note{gap}.control\n{PART}".replace("{r}", f"1{gap}*# echo")).cards
    assert [card[:2] for card in "\n".join(cards).splitlines()] == ["* ", ".s", "R1", ".e"]


def test_includes_and_sections_are_put_in_place(tmp_path):
    (tmp_path / "my kit").mkdir()
    (tmp_path / "my kit/corners.lib").write_text(
        ".lib ff\n.param c=2\n.endl\n.LIB TT\n.include 'more.inc'\n.endl tt\n"
    )
    (tmp_path / "my kit/more.inc").write_text(
        ".param c = 1µ $ farads\n", encoding="utf-8-sig", newline="\r\n"
    )
    (tmp_path / "top.cir").write_text(
        f'*© its maker\n.lib "my kit/corners.lib" tt\n{PART}.end\n', encoding="utf-8-sig"
    )
    assert read_library(tmp_path / "top.cir") == f"* © its maker\n.param c=1u\n{PART}"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (".include gone.lib", r"top\.cir, line 1: it includes .*gone\.lib, and there is no such file"),
        (".include .", "no such file"),
        (".include top.cir", "in a circle"),
        (".lib part.cir ss", "no .lib section ss"),
        (".include part.cir\n" * 20, "past 2,000 bytes"),
    ],
)
def test_an_include_that_cannot_be_followed(tmp_path, monkeypatch, line, message):
    monkeypatch.setattr(spice_library, "MAX_BYTES", 2000)
    (tmp_path / "part.cir").write_text(PART)
    (tmp_path / "top.cir").write_text(line)
    with refused(message):
        read_library(tmp_path / "top.cir")


def test_only_the_names_of_subcircuits_are_renamed():
    library = parse_library(
        f"{PART}.subckt TOP part b params: w = {{2 * 3}} l=1\nX1 part b Part r={{w + 1}}\n.ends top"
    )
    assert library.unused() == ["top"] and library.subcircuits["top"] == (("part", "b"), ("w", "l"))
    assert list(library.renamed("my_"))[3:] == [
        ".subckt my_TOP part b params: w={2 * 3} l=1",
        "X1 part b my_Part r={w + 1}",
        ".ends my_top",
    ]
