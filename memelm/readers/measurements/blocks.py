"""The tables that a measurement file holds, before any column has a role."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from memelm.readers.text.names import counted
from memelm.readers.text.units import parse_unit, split_unit

SHORTEST_SERIES = 6
_MIN_ROWS = 3  # fewer rows of numbers are settings or a summary


@dataclass(frozen=True, eq=False)
class Channel:
    """One column. `values` are as written, with NaN for a cell that holds no reading."""

    number: int  # its place in the file, from 1
    header: str  # empty if the file has none
    values: np.ndarray
    stated_unit: str = ""  # by a row of units, or in each cell
    unreadable: str = ""  # the first cell that is almost a number, such as "(0.5)"
    text: pa.Array | None = None  # the cells, if any is no number
    caption: str = ""  # what stands over it besides its header, such as "Device 3"

    @property
    def name(self) -> str:
        return split_unit(self.header)[0]

    @property
    def written_unit(self) -> str:
        return self.stated_unit or split_unit(self.header)[1]

    @property
    def unit(self) -> str | None:
        """V, A, s, ohm or S, if the written unit is a multiple of one."""
        return (parse_unit(self.written_unit) or (None,))[0]

    @property
    def label(self) -> str:
        return repr(self.header) if self.header else f"column {self.number}"

    @property
    def readings(self) -> np.ndarray:
        """The values, unless a number among them could not be read."""
        if self.unreadable:
            raise ValueError(f"{self.label} holds {self.unreadable!r}. Write plain numbers, such as -1.5e-3.")
        return self.values

    @property
    def labels(self) -> np.ndarray:
        """The cells as names of things, such as devices or states: numbers, unless any is a word."""
        return self.values if self.text is None else self.text.to_numpy(zero_copy_only=False)

    def in_si(self, unit: str, given: str | None = None) -> np.ndarray:
        """The values in the SI `unit`. They are in the `given` unit, or else the written one, or else SI."""
        values = self.readings
        written = given or self.written_unit or unit
        found, factor = parse_unit(written.lower() if unit in "VAs" else written) or (None, 1.0)  # "MA" is mA
        if found != unit:
            raise ValueError(f"{self.label} is in {written!r}, which is not {unit} or a multiple of it.")
        return values * factor


@dataclass(frozen=True, eq=False)
class Block:
    """One run of rows."""

    sheet: str  # or an array's name; empty for a text file
    channels: tuple[Channel, ...]
    above: str = ""  # the settings and labels since the block before
    line: int = 0  # of its first row, in a file that has lines

    def __len__(self) -> int:
        return len(self.channels[0].values)

    def __str__(self) -> str:
        where = f" of {self.sheet!r}" * bool(self.sheet) + f" from line {self.line}" * bool(self.line)
        return f"the {counted(len(self), 'row')}{where}, with the columns {self.listing()}"

    @cached_property
    def columns(self) -> list[Channel]:
        """Those that hold numbers."""
        return [channel for channel in self.channels if not np.isnan(channel.values).all()]

    @property
    def heading(self) -> list[tuple[str, str]]:
        return [(column.header, column.written_unit) for column in self.columns]

    def column(self, key: str | int) -> Channel:
        """The column with this header or name, in any case, or else with this number, counted from 1."""
        found = self.matching(key)
        if len(found) != 1:
            problem = "Several columns are called" if found else "There is no column"
            raise ValueError(f"{problem} {key!r}. Give a name or a number from {self.listing()}.")
        return found[0]

    def matching(self, key: str | int) -> list[Channel]:
        text = str(key).strip()
        named = [c for c in self.channels if text in (c.header, c.name)]
        named = named or [c for c in self.channels if text.lower() in (c.header.lower(), c.name.lower())]
        return (
            named if named and isinstance(key, str) else [c for c in self.channels if str(c.number) == text]
        )

    def listing(self) -> str:
        shown = [f"{c.number} ({c.header})" if c.header else str(c.number) for c in self.channels[:12]]
        return ", ".join(shown) + (", ..." if len(self.channels) > 12 else "")

    def setting(self, name: str) -> str:
        """What the lines above give for a setting whose name matches this pattern, with any unit."""
        found = re.search(rf"(?im)\b(?:{name})\b(?: ?[(\[](\w*)[)\]])?[ \t,;:=]+(.+)", self.above)
        return f"{found[2].strip(' ,')} {found[1] or ''}".strip() if found else ""

    def turned(self, names: Channel | None = None) -> Self:
        """With a column for each row, named by that row's cell in `names`."""
        rows = np.column_stack([column.readings for column in self.columns if column is not names])
        headers = (
            [""] * len(self) if names is None else [str(name).removesuffix(".0") for name in names.labels]
        )
        return replace(self, channels=tuple(map(Channel, range(1, len(self) + 1), headers, rows)))


def likeness(table: np.ndarray) -> float:
    """The correlation of each value with the one below it, averaged over the columns."""
    if len(table) < SHORTEST_SERIES:
        return 0.0
    centred = np.ma.masked_invalid(table).anom(axis=0)
    return float(
        np.ma.filled(np.mean((centred[1:] * centred[:-1]).sum(axis=0) / (centred**2).sum(axis=0)), 0)
    )


def main_tables(blocks: list[Block]) -> list[Block]:
    """Without the short blocks, unless they continue a long one or are all there is."""
    headings = [block.heading for block in blocks if len(block) >= _MIN_ROWS]
    return [block for block in blocks if not headings or block.heading in headings]


def stacked(blocks: list[Block]) -> Block:
    """The blocks' numeric columns, end to end. They must be the same in each."""
    for block in blocks:
        if block.heading != blocks[0].heading:
            raise ValueError(f"It holds different tables: {blocks[0]}; and {block}. Save one on its own.")

    def joined(*parts: Channel) -> Channel:
        values = np.concatenate([part.values for part in parts])
        return replace(parts[0], values=values, unreadable=max(part.unreadable for part in parts), text=None)

    return replace(blocks[0], channels=tuple(map(joined, *(block.columns for block in blocks))))
