"""The names and the units of columns, from the lines above a table."""

import re

from memelm.readers.text.numbers import is_gap, is_number
from memelm.readers.text.units import parse_unit, split_unit

HEADING_LINES = 4
_WORD = re.compile(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])*|[(\[][^)\]]*[)\]]")


def heading(above: list[list[str]], width: int) -> tuple[list[str], list[str]]:
    """The names and the units, from the nearest lines that have one per column. Either may be empty."""
    rows = above[-HEADING_LINES:]
    lines = [_cells(row, width) for row in rows]
    for at in reversed(range(1, len(lines) - 1)):  # Origin writes comments below the names and the units
        has_own_units = any(parse_unit(split_unit(cell)[1]) for line in lines[at + 1 :] for cell in line)
        if len(lines[at - 1]) == len(lines[at]) == width and _units(lines[at]) and not has_own_units:
            return lines[at - 1], _units(lines[at])
    units: list[str] = []
    for row, cells in zip(reversed(rows), reversed(lines), strict=True):
        if not units and (units := _units(cells)):
            continue
        is_full = len(cells) >= width and 2 * sum(not is_gap(cell) for cell in cells) >= width
        if is_full and (units or not any(map(is_number, row))):
            return cells, units
    return [], units


def _cells(row: list[str], width: int) -> list[str]:
    """Without a comment sign, and split at spaces if that is what gives a name per column."""
    cells = [row[0].strip().lstrip("#%!/; "), *(cell.strip() for cell in row[1:])]
    cells = cells[1:] if len(cells) == width + 1 and not cells[0] and row[0] else cells
    words = _WORD.findall(" ".join(cells))
    is_spaced_otherwise = len(cells) != width == len(words) and not any(map(str.isdigit, words))
    return words if is_spaced_otherwise else cells


def _units(cells: list[str]) -> list[str]:
    """The units, if this is a row of them. One that is garbled counts, so that it is refused by name."""
    filled = [cell for cell in cells if not is_gap(cell)]
    known = sum(parse_unit(cell.replace("\ufffd", "")) is not None for cell in filled)
    if filled and (2 * known > len(filled) or all(cell[0] in "([" for cell in filled)):
        return ["" if is_gap(cell) else cell.strip("()[] -") for cell in cells]
    return []
