"""Electrical units, as they are written in headers and cells."""

import re
import unicodedata
from functools import lru_cache

from memelm.readers.text.numbers import parse

_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "K": 1e3}
_PREFIXES |= {"M": 1e6, "G": 1e9, "pico": 1e-12, "nano": 1e-9, "micro": 1e-6, "milli": 1e-3, "kilo": 1e3}
_SPELLINGS = {
    "V": "v|volts?",
    "A": "a|amps?|amperes?",
    "s": "(?-i:s)|secs?|seconds?",
    "ohm": "Ω|ohms?",
    "S": "(?-i:S)|siemens",
}
_LONG_TIMES = {"min": 60.0, "minute": 60.0, "h": 3600.0, "hr": 3600.0, "hour": 3600.0, "day": 86400.0}
_UNIT = re.compile(
    f"(?P<prefix>{'|'.join(_PREFIXES)})"
    f"(?i:(?:{'|'.join(f'(?P<{unit}>{words})' for unit, words in _SPELLINGS.items())})(?: ?dc)?)"
)
_BRACKETED = re.compile(r"(.*?)\s*[(\[{]\s*([^()\[\]{}]*?)\s*[)\]}]((?:\s*[._#]?\d+)?)")
_SUFFIXED = re.compile(r"(.+?)(\s+in\s+|\s*[/,]\s*|[\s_.-]+)([^\s_/,.-]+)")
_QUANTITY = re.compile(r"(.*\d\.?)\s*(\D*)")


@lru_cache(1024)
def parse_unit(text: str) -> tuple[str, float] | None:
    """The SI unit (V, A, s, ohm or S) and the factor to it: "mA" gives ("A", 1e-3). None if it is no unit."""
    text = unicodedata.normalize("NFKC", text.replace(r"\g(m)", "u")).strip(" ()[]{}")  # Origin's micro
    if seconds := _LONG_TIMES.get((text[:1].lower() + text[1:]).removesuffix("s")):  # HRS is a state
        return "s", seconds
    match = _UNIT.fullmatch(text)
    if match is None:
        return None
    unit, factor = next(unit for unit in _SPELLINGS if match[unit]), _PREFIXES[match["prefix"]]
    return None if factor >= 1e6 and unit != "ohm" else (unit, factor)  # "MA" is mA in capitals, or a name


@lru_cache(1024)
def split_unit(header: str) -> tuple[str, str]:
    """A header's name and its unit as written, from forms such as "I (mA)", "I/mA" and "I_mA"."""
    if match := _BRACKETED.fullmatch(header):
        name, unit, number = match.groups()
        is_argument = name.lower().endswith("abs") or unit.isdigit()  # abs(I), Smu1.V[1]
        return (header, "") if is_argument else ((name + number).strip(), unit)
    if match := _SUFFIXED.fullmatch(header):
        name, joint, unit = match.groups()
        # One letter after a space or an underscore is more often a terminal or a symbol, as in V_S.
        is_clear = len(unit) > 1 or joint.strip() in ("in", "/", ",") or name.lower() == "time"
        if (
            parse_unit(unit) and is_clear and (unit != "min" or name.lower().endswith(("t", "time")))
        ):  # not R_min
            return name, unit
        if "/" in joint or joint.strip() == "in":
            return name, unit
    return header, ""


def parse_quantity(text: str, mark: str = ".", bare: str = "") -> tuple[float, str] | None:
    """The SI value and unit of a number: "20 ms" gives (0.02, "s"). With no unit, it is in the `bare` one."""
    match = _QUANTITY.fullmatch(text)
    if match and (unit := parse_unit(match[2] or bare)) and (number := parse(match[1], mark)) is not None:
        return number * unit[1], unit[0]
    return None
