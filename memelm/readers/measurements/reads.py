"""Reads of cells as one table: device, run, time, voltage, conductance and level."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from memelm.readers.measurements.blocks import SHORTEST_SERIES, Block, Channel, likeness, main_tables
from memelm.readers.measurements.columns import (
    DEVICE,
    are_repeats,
    clocks,
    counts_rows,
    device_labels,
    either,
    named,
    nearest,
    quantity,
    with_role,
)
from memelm.readers.measurements.conductance import after_each_pulse, among_pulses, siemens
from memelm.readers.measurements.source import Source, device_of, of_rows
from memelm.readers.text.units import parse_quantity

_READINGS = ("conductance", "resistance", "current")  # in order of preference, where a file has several
_ROLES = ("level", "cell", "amplitude", "read_voltage", "voltage", "cycle", "run", "counter", "width")


def kind_of(source: Source) -> str:
    """The kind that a file's header states, or else "iv"."""
    has = {
        role: with_role(max(source.blocks, key=len), role) for role in (*_ROLES, *_READINGS, "high", "low")
    }
    is_swept = has["current"] and set(has["voltage"]) - {*has["amplitude"], *has["read_voltage"]}
    if is_swept or not any(has[role] for role in _READINGS):
        return "iv"
    if (has["high"] and has["low"]) or any(
        c.text is not None and len(set(c.labels)) == 2 for c in has["level"]
    ):
        return "endurance"
    return "levels" if has["level"] else "pulses" if has["amplitude"] else "iv"


def read_table(source: Source) -> pd.DataFrame:
    """One row per read, in SI units, with NaN for what is not known.

    A `run` is a series of reads in the order measured, and `voltage` is that of the pulse before a read.
    """
    with source.named_in_errors():
        runs: list[pd.DataFrame] = []
        device = ""
        for block in _tables(source):
            device = device_of(source, block) or device
            runs += _Reads(source, block, device).runs()
        table = pd.concat([run.assign(run=number) for number, run in enumerate(runs)], ignore_index=True)
        if formula := source.settings.get("level_of_row"):
            if "level" in source.settings:
                raise ValueError("Give either level or level_of_row.")
            table["level"] = of_rows(formula, len(table))
        if failed := table.conductance.isna().sum():
            source.notes.append(f"Reads that failed or are missing were left out: {failed}.")
        return table[["device", "run", "time", "voltage", "conductance", "level"]]


def _tables(source: Source) -> list[Block]:
    """The blocks that hold reads. Others are settings or summaries, and are named."""
    key = source.settings.get("column", source.settings.get("current"))

    def names_its_reads(block: Block) -> bool:
        if key is None:
            return any(with_role(block, role) for role in _READINGS)
        return bool(block.matching(key)) and not str(key).isdigit()

    blocks = list(filter(names_its_reads, source.blocks)) or main_tables(source.blocks)
    first = blocks[0]
    for other in (block for block in blocks if block.heading != first.heading and not names_its_reads(block)):
        if any(column.header for column in other.columns + first.columns):
            fix = "Choose one with --sheet." if other.sheet != first.sheet else "Save one on its own."
            raise ValueError(f"It holds different tables: {first}; and {other}. {fix}")
    source.notes += [f"No reads are in {b}, so it was left out." for b in source.blocks if b not in blocks]
    return blocks


class _Reads:
    """A block's columns, found by the source's settings or else by their names."""

    def __init__(self, source: Source, block: Block, device: str) -> None:
        self.source, self.block, self.device, settings = source, block, device, source.settings
        self.key = settings.get("column", settings.get("current"))
        self.level_per_column = settings.get("level") == "columns"
        self.row_per_cell = source.kind == "levels" or "age" in settings
        self.device_per_column = source.kind in ("endurance", "retention") and not self.row_per_cell
        keys = settings | {"read_voltage": None} | ({"level": None} if self.level_per_column else {})
        self.roles = {role: with_role(block, role, keys.get(role)) for role in _ROLES}
        self.roles["time"] = clocks(block, keys.get("time"))
        self.is_turned = not (self.row_per_cell or self.key or "high" in settings) and self._runs_along_rows()
        if self.is_turned:
            labels = (self.roles["cell"] or [c for c in block.channels if c not in block.columns])[:1]
            self.block = Block(block.sheet, (*labels, *self._rest()), block.above).turned(*labels)
            self.device_per_column |= bool(self.roles["cell"])
            self.roles = {role: [] for role in self.roles}

    def runs(self) -> Iterator[pd.DataFrame]:
        if self.source.kind == "endurance" and (pairs := self._states_side_by_side()):
            for place, pair in enumerate(pairs, 1):
                states = [self._reads(column, str(place) * (len(pairs) > 1)) for column in pair]
                yield pd.concat([each.assign(level=n) for n, each in enumerate(states)]).sort_index(
                    kind="stable"
                )
            return
        columns = self._readings()
        for column in columns:
            reads = self._reads(column, self._device_of(column) if len(columns) > 1 else "")
            if self.row_per_cell:
                yield reads
                continue
            if len(columns) > 1:  # others may be longer
                reads = reads.loc[: reads.conductance.last_valid_index()]
            counter = nearest(
                [c for c in self.roles["run"] + self.roles["cycle"] if not counts_rows(c)], column
            )
            number = pd.Series(counter.labels if counter else 0, range(len(self.block)))[reads.index]
            if self.source.kind == "endurance":
                yield reads.loc[number.sort_values(kind="stable").index] if _is_by_state(reads) else reads
            elif self.source.kind == "retention":
                yield from (
                    run for _, run in reads.groupby(["device", "level", number], sort=False, dropna=False)
                )
            else:
                yield from (
                    after_each_pulse(run)
                    for _, run in reads.groupby(["device", number], sort=False, dropna=False)
                )

    def _device_of(self, column: Channel) -> str:
        """The name of a column's device, if columns side by side are devices."""
        label = f"{column.caption} {column.name}".strip()
        usual = "devices" if self.device_per_column or re.search(DEVICE, label.lower()) else "cycles"
        is_device = self.source.settings.get("side_by_side", usual) == "devices"
        is_shared = [f"{c.caption} {c.name}".strip() for c in self.block.channels].count(label) > 1
        return (f"{label} {column.number}".strip() if is_shared else label) * is_device

    def _rest(self) -> list[Channel]:
        """The columns that no other role takes."""
        taken = {column.number for columns in self.roles.values() for column in columns}
        numeric = [
            c for c in self.block.channels if c in self.block.columns or (c.unreadable and quantity(c))
        ]
        return [column for column in numeric if column.number not in taken]

    def _runs_along_rows(self) -> bool:
        """Whether each row is a series. Along one, a read is like the last, or in cycling its opposite."""
        rest = self._rest()
        if len(rest) < SHORTEST_SERIES or any(quantity(c) and not c.name[-1:].isdigit() for c in rest):
            return False
        table = np.column_stack([column.values for column in rest])
        sign = -1 if self.source.kind == "endurance" else 1
        return sign * likeness(table.T) > sign * likeness(table)

    def _states_side_by_side(self) -> list[tuple[Channel, Channel]]:
        high, low = (with_role(self.block, role, self.source.settings.get(role)) for role in ("high", "low"))
        if len(high) != len(low):
            raise ValueError(f"Name both states' columns with high= and low=, from {self.block.listing()}.")
        if self.is_turned and len(self.block) % 2:
            raise ValueError(
                f"Its {len(self.block)} columns do not pair into two states. If one is the cell's address, "
                "say so, as in cell=1; or name the states' columns with high= and low=."
            )
        rest = self._rest()
        is_a_pair = (
            len(rest) == 2
            and quantity(rest[0]) == quantity(rest[1])
            and not re.search(DEVICE, rest[0].name.lower())
        )
        if is_a_pair and not (high or self.is_turned or self.roles["level"] or self.key):
            return [(rest[0], rest[1])]
        return list(zip(high, low, strict=True))

    def _readings(self) -> list[Channel]:
        rest = self._rest()
        if not (rest or self.key):
            raise ValueError(f"None of its columns holds reads: {self.block.listing()}.")
        rest = [column for column in rest if not (counts_rows(column) or _is_even(column))] or rest
        if self.level_per_column:
            return rest
        by_quantity = ([column for column in rest if quantity(column) == name] for name in _READINGS)
        found = named(self.block, self.key) or next(filter(None, by_quantity), rest)
        is_a_log = any(len(self.roles[role]) == 1 for role in ("cell", "amplitude", "level"))
        is_unnamed = not any(map(quantity, found))
        are_alike = self.is_turned or (not is_a_log if is_unnamed else are_repeats(found))
        if len(found) > 1 and (
            self.row_per_cell or not (are_alike or "side_by_side" in self.source.settings)
        ):
            others = "" if self.row_per_cell else " If all do, add side_by_side=devices or cycles."
            raise ValueError(
                f"The reads may be {either(found)}. Say which column holds them with column=.{others}"
            )
        return found

    def _reads(self, column: Channel, device: str) -> pd.DataFrame:
        near = {
            role: nearest([c for c in found if c is not column], column) for role, found in self.roles.items()
        }
        labels = device_labels(self.roles["cell"], column)
        reads = pd.DataFrame(np.nan, range(len(self.block)), ["time", "voltage", "level"])
        reads["device"] = f"{self.device} {device}".strip() if labels is None else labels
        if near["time"]:
            reads["time"] = self.source.in_si(near["time"], "time")
        if near["level"] or self.level_per_column:
            reads["level"] = near["level"].labels if near["level"] else column.number
        if near["amplitude"]:  # a pulse of no width is a read alone
            reads["voltage"] = near["amplitude"].readings * (
                near["width"].values != 0 if near["width"] else 1
            )
        if near["read_voltage"]:
            applied = self.source.in_si(near["read_voltage"], "voltage")
            return reads.assign(conductance=siemens(self.source, column, np.where(applied, applied, np.nan)))
        stated = self.block.setting(r"read[ _]?volt\w*|v[ _]?read")
        volts = self.source.quantity("read_voltage", "V") or (parse_quantity(stated, bare="V") or (None,))[0]
        other = nearest(
            [c for c in self.roles["voltage"] if c not in (column, *self.roles["amplitude"])], column
        )
        if other and not re.search("(?i)set|form", other.name):  # V_set is a result
            return among_pulses(self.source, reads, column, self.source.in_si(other, "voltage"), volts)
        return reads.assign(conductance=siemens(self.source, column, volts))


def _is_even(column: Channel) -> bool:
    """Whether it steps as evenly as only a clock or a setting does."""
    return len(column.values) > 3 and np.allclose(
        np.diff(column.values), column.values[1] - column.values[0], 1e-6, 0
    )


def _is_by_state(reads: pd.DataFrame) -> bool:
    """Whether a device's reads of one state all come before those of the other."""
    return (
        reads.level.nunique() == 2
        and (reads.level != reads.level.shift()).sum() <= 2 * reads.device.nunique()
    )
