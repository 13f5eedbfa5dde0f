"""Conductances in siemens, from a column of resistances, conductances or currents."""

import numpy as np
import pandas as pd

from memelm.readers.measurements.blocks import Channel
from memelm.readers.measurements.columns import counts_rows, quantity
from memelm.readers.measurements.source import Source
from memelm.readers.text.units import parse_unit

_HIGHEST_READ = 1.0  # V. A steady voltage above this may be a gate's or a lamp's, so it must be stated
# A column with no unit is in SI if its median is one that a cell could have.
_SI_IF_WITHIN = {"conductance": ("S", 0, 0.02), "resistance": ("ohm", 300, np.inf), "current": ("A", 0, 0.02)}


def siemens(source: Source, column: Channel, volts: float | np.ndarray | None) -> np.ndarray:
    """`volts` is the read voltage, or that of each row. A row for which it is NaN gives NaN."""
    if counts_rows(column):
        raise ValueError(f"{column.label} only counts the rows. Name it with cell=, or remove it.")
    unit, factor = _unit(source, column)
    values = np.where(np.isnan(volts if volts is not None else 0), np.nan, column.readings * factor)
    if unit in ("A", "V"):
        if volts is None:
            raise ValueError(f"{column.label} is a current. Add its voltage, as in read_voltage=0.1.")
        if shunt := source.quantity("shunt", "ohm"):
            values, volts = values / shunt, volts - values
        if (is_held := abs(values) > 0.998 * (source.quantity("compliance", "A") or np.inf)).any():
            source.notes.append(f"Reads at the compliance limit count as failed: {is_held.sum()}.")
        values = np.where(is_held, np.nan, values / volts)
        values *= np.sign(pd.Series(values).median())  # unsigned, or measured at the other terminal
    if (bad := np.flatnonzero(values <= 0)).size:
        raise ValueError(
            f"Read {bad[0] + 1} of {column.label} is {column.values[bad[0]]:g}, which gives no positive "
            "conductance. Write nan for a failed read."
        )
    return 1 / values if unit == "ohm" else values


def among_pulses(
    source: Source, reads: pd.DataFrame, column: Channel, applied: np.ndarray, volts: float | None
) -> pd.DataFrame:
    """Add conductances, where the `applied` voltages are those of reads, or of pulses, or of both in turn."""
    size = np.nan_to_num(abs(applied))
    if volts is None and size.any():
        used = size > 0.01 * size.max()
        lowest = np.percentile(size[used], 5)
        is_apart = lowest < size.max() / 2 or np.ptp(applied[used]) < 0.2 * lowest
        is_a_level = np.isclose(size[used], lowest, rtol=0.05, atol=0).mean() > 0.2
        volts = lowest if is_apart and is_a_level and lowest <= _HIGHEST_READ else None
    is_read = np.isclose(size, abs(volts or np.nan), rtol=0.2, atol=0)
    if not is_read.any():
        return reads.assign(
            voltage=reads.voltage.fillna(pd.Series(applied)), conductance=siemens(source, column, volts)
        )
    reads = reads.assign(conductance=siemens(source, column, np.where(is_read, applied, np.nan)))
    if not is_read.all():
        source.notes.append(
            f"The {is_read.sum():,} rows at {size[is_read].mean():.3g} V are reads, and the other "
            f"{np.sum(~is_read):,} are pulses or rests."
        )
    if (is_pulse := size > size[is_read].max()).any():
        heights = pd.Series(np.where(is_pulse, applied, np.nan)).ffill()[is_read]
        reads["voltage"] = heights * (np.diff(np.cumsum(is_pulse)[is_read], prepend=0) > 0)
    return reads[is_read]


def after_each_pulse(reads: pd.DataFrame) -> pd.DataFrame:
    """Rows at 0 V are further reads after the pulse before them, and are averaged with it."""
    if not (reads.voltage.fillna(0) != 0).any():
        return reads
    each = reads.groupby(np.cumsum(reads.voltage != 0))
    return each.head(1).assign(conductance=each.conductance.mean().to_numpy())


def _unit(source: Source, column: Channel) -> tuple[str, float]:
    written, given = parse_unit(column.written_unit), source.settings.get("unit")
    if written and given and written != parse_unit(given):
        raise ValueError(f"{column.label} is in {column.written_unit}, not {given}. Correct unit=.")
    is_shunted = "shunt" in source.settings
    stated = given or source.settings.get("current_unit") or column.written_unit or "V" * is_shunted
    if not stated:
        name = "current" if "current" in source.settings else quantity(column)
        unit, least, most = _SI_IF_WITHIN.get(name or "", ("", 0, 0))
        if least < np.nanmedian(abs(column.values)) < most:
            source.notes.append(f"The {name} has no unit, and is taken to be in {unit}.")
            stated = unit
    if not (found := parse_unit(stated)) or found[0] not in (["V"] if is_shunted else ["ohm", "S", "A"]):
        raise ValueError(
            f"The unit of {column.label} is not known to be a resistance, a conductance or a current. "
            f"Add it, as in --kind {source.kind}:unit=ohm (or kohm, uS, uA, ...)."
        )
    return found
