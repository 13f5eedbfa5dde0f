"""Find the tables in a file that an instrument saved.

Such a file has a preamble of settings, a header, perhaps a row of units, and rows of numbers. It may repeat
all that for each sweep, or put each sweep on a sheet. Each run of numbers becomes one `Block`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from memelm.readers.measurements.arrays import read_arrays
from memelm.readers.measurements.blocks import Block, Channel
from memelm.readers.measurements.grid import FAILED, GAP, NEARLY, NUMBER, WORD, Grid, sheet_grids, text_grids
from memelm.readers.text.heading import HEADING_LINES, heading
from memelm.readers.text.numbers import is_gap
from memelm.readers.text.source import reading
from memelm.readers.text.workbook import SUFFIXES

MAX_BYTES = 200_000_000
ARRAY_SUFFIXES = (".mat", ".json")
_LABEL = re.compile(r"[^\W\deE]|[:/]")
_OVERFLOW = 9e37  # SCPI instruments write 9.9e37 or 9.91e37 for a failed reading


def read_instrument(path: str | Path, sheet: str | None = None) -> list[Block]:
    """Read delimited text, a Keysight B1500 export, a workbook, MATLAB arrays or JSON."""
    path = Path(path)
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is past the limit of {MAX_BYTES // 10**6} MB. Save fewer sweeps in it.")
        if path.suffix.lower() in ARRAY_SUFFIXES:
            blocks = read_arrays(path, sheet)
        else:
            grids = sheet_grids(path, sheet) if path.suffix.lower() in SUFFIXES else text_grids(path)
            blocks = [block for grid in grids for block in _blocks(grid)]
        if not (blocks := [block for block in blocks if block.columns]):
            raise ValueError("it holds no rows of numbers. Write them plainly, such as -1.5e-3.")
        return blocks


def _data_rows(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are surely data, and which may be data with a flag or a fault in it.

    Data rows share a layout: words, such as a state, stand in the same places in each.
    """
    is_word, is_number = grid.kind >= FAILED, grid.kind == NUMBER
    numbers = grid.count(is_number)
    layouts = grid.count(is_word << np.minimum(grid.place, 50, dtype=np.int64))
    kinds, which = np.unique(layouts, return_inverse=True)
    layout = kinds[np.bincount(which, numbers).argmax()]
    is_sure = (numbers > 0) & (layouts & ~layout == 0)
    is_sure[: np.argmax(is_sure & (layouts > 0)) if layout else 0] = False
    # A setting or a result starts with its name, and a reading with a number.
    is_usual = np.bincount(grid.place, is_number) > 0.5 * is_sure.sum()
    in_numbers = np.flatnonzero((grid.kind != GAP) & is_usual[grid.place])
    first = np.r_[in_numbers, len(grid.kind)][np.searchsorted(in_numbers, grid.starts)]
    leading = np.where(first < grid.starts + grid.lengths, np.r_[grid.kind, GAP][first], GAP)
    is_whole = grid.lengths >= min(2, np.median(grid.lengths[is_sure]))
    is_named = (leading == WORD) | ((leading == FAILED) & (numbers == 0))
    is_like_next = np.r_[is_sure[1:] & (grid.lengths[:-1] == grid.lengths[1:]), False]
    is_named &= ~(is_like_next & (numbers >= max(2, is_usual.sum() - 1)))  # one garbled cell
    return is_sure, is_whole & ~is_named & ((leading != GAP) | (layouts & ~layout == 0))


def _blocks(grid: Grid) -> Iterator[Block]:
    if not (grid.kind == NUMBER).any():
        return
    is_sure, may_be = _data_rows(grid)
    done, before = 0, None
    for start, stop in np.flatnonzero(np.diff(np.r_[False, is_sure | may_be, False])).reshape(-1, 2):
        if not is_sure[start:stop].any():
            continue
        first = start + int(is_sure[start:stop].argmax())
        while start < first and _is_header(grid, start, first):
            start += 1
        yield (before := _block(grid, list(map(grid.row, range(done, start))), slice(start, stop), before))
        done = stop


def _is_header(grid: Grid, at: int, first: int) -> bool:
    """Whether a row above the `first` sound one is a title or a header, such as "10 uS, 20 uS"."""
    if grid.lengths[at] < grid.lengths[first]:
        return True
    above = list(map(grid.row, range(max(at - HEADING_LINES, 0), at)))
    has_numbers = (grid.kind[grid.starts[at] :][: grid.lengths[at]] == NUMBER).any()
    is_below_header = has_numbers and heading(above, grid.lengths[first])[0]
    return (
        at == first - 1
        and any(_LABEL.search(cell) and not is_gap(cell) for cell in grid.row(at))
        and not is_below_header
    )


def _block(grid: Grid, above: list[list[str]], rows: slice, before: Block | None) -> Block:
    places = np.arange(grid.lengths[rows].max())
    exists = places[:, None] < grid.lengths[rows]
    cells = np.where(exists, grid.starts[rows] + places[:, None], 0)  # (columns, rows)
    kinds, values = np.where(exists, grid.kind[cells], GAP), grid.value[cells]
    values[~exists | ~(abs(values) < _OVERFLOW)] = np.nan
    used = np.flatnonzero((kinds != GAP).any(axis=1)).tolist()
    names, units = heading(above, len(places))
    numeric = np.flatnonzero((kinds == NUMBER).any(axis=1))
    over_numbers = {name for j, name in enumerate(names) if j in numeric and not is_gap(name)}
    is_label = len(over_numbers) < min(2, len(numeric))  # such as "Cycle 2", in place of a header
    earlier = {c.number - 1: c for c in before.channels} if before and is_label and not units else {}
    if earlier and len(before or ()) > 1 and earlier.keys() >= set(used):
        names, units = ([getattr(earlier.get(j), k, "") for j in places] for k in ("header", "stated_unit"))
    names, units = ([*row, *[""] * (len(places) + 1)] for row in (names, units))
    captions = _captions(above, names, len(places))
    channels = []
    for j in used:
        nearly = cells[j][kinds[j] == NEARLY]
        text = (
            grid.text.take(np.ma.array(cells[j], mask=~exists[j])).fill_null("")
            if (kinds[j] > NUMBER).any()
            else None
        )
        own = set(grid.unit[cells[j][(kinds[j] == NUMBER) & (values[j] != 0)]])
        if any(own):
            units[j] = "/".join(sorted(unit or "no unit" for unit in own))
        elif names[j + 1].lower() == "unit" and j + 1 in used:  # Keithley's buffers
            units[j] = "/".join(sorted(set(grid.text.take(cells[j + 1][exists[j + 1]]).to_pylist())))
        unreadable = grid.text[nearly[0]].as_py() if len(nearly) else ""
        header = "" if is_gap(names[j]) else names[j]
        channels.append(Channel(j + 1, header, values[j], units[j], unreadable, text, captions[j]))
    settings = "\n".join(", ".join(row) for row in above)
    return Block(grid.name, tuple(channels), settings, int(grid.lines[rows][0]))


def _captions(above: list[list[str]], names: list[str], width: int) -> list[str]:
    """For each column, the labels over it. A label spans the empty cells to its right."""
    rows = [
        row for row in above[-HEADING_LINES:] if width / 2 < len(row) <= width and row != names[: len(row)]
    ]
    captions = [""] * width
    for row in rows:
        label = ""
        for place in range(width):
            label = label if place >= len(row) or is_gap(row[place]) else row[place]
            captions[place] = f"{captions[place]} {label}".strip()
    return captions
