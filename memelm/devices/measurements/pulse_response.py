"""What ramps of pulses show: the step per pulse, the usable levels, and the shape that papers quote."""

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression, minimize_scalar

from memelm.devices.measurements.ramps import scatter, smoothed

DIRECTIONS = {1: "set", -1: "reset"}
_STEP_LEVELS = 16
_FULL = 0.5  # of a device's longest travel; a shorter ramp is a correction
_FEWEST_READS = 4  # that give a ramp a shape
_LABEL_STEP = 0.07 * 2**0.5  # of the range: the bow from a straight line that NeuroSim labels 1


def ramp_table(reads: pd.DataFrame) -> pd.DataFrame:
    """A row per ramp: device, direction, reads, its `low` and `high` end in S, and whether it `is_full`.

    Full ramps have `levels`, and `nu` in G = low + (high - low) (1 - exp(-nu x)) / (1 - exp(-nu)), where x is
    the share of the pulses given. A falling ramp is mirrored, so a positive `nu` always means a quick start.
    """
    rows = []
    for _, ramp in reads.groupby("ramp"):
        first = ramp.iloc[0]
        curve = np.r_[first.before, ramp.conductance][int(np.isnan(first.before)) :]
        ends = {"low": smoothed(curve).min(), "high": smoothed(curve).max()}
        rows.append(
            {"device": first.device, "direction": first.direction, "reads": len(ramp), "curve": curve} | ends
        )
    table = pd.DataFrame(rows)
    curves, travel = table.pop("curve") * table.direction, table.high - table.low
    is_clear = curves.map(lambda rising: rising[-1] - rising[0] > 6 * scatter(rising))
    table["is_full"] = is_clear & (
        travel >= _FULL * travel.groupby(table.device, dropna=False).transform("max")
    )
    if not (shaped := curves[table.is_full & (curves.map(len) >= _FEWEST_READS)]).size:
        raise ValueError(f"No ramp of {_FEWEST_READS} reads or more rises or falls beyond its noise.")
    return table.assign(nu=shaped.map(_curvature), levels=shaped.map(_usable_levels))


def _bowed(share: np.ndarray | float, nu: float) -> np.ndarray:
    nu = nu or 1e-9
    return np.expm1(-nu * np.asarray(share)) / np.expm1(-nu)


def _curvature(rising: np.ndarray) -> float:
    share = np.linspace(0, 1, len(rising))

    def misfit(asinh_nu: float) -> float:  # of the best offset and scale
        return -np.corrcoef(_bowed(share, np.sinh(asinh_nu)), rising)[0, 1]

    return float(np.sinh(minimize_scalar(misfit, bounds=(-6, 6), method="bounded").x))


def _usable_levels(rising: np.ndarray) -> int:
    """How many conductances along a ramp lie two standard deviations of its scatter apart."""
    apart, count, last = 2 * scatter(rising), 0, -np.inf
    for level in isotonic_regression(rising).x:
        if level > last + apart:
            count, last = count + 1, level
    return count


def ramp_figures(ramps: pd.DataFrame) -> pd.DataFrame:
    """A row per direction, with the medians over its full ramps.

    `nonlinearity` is NeuroSim's label, which is 0 for a straight line and negative for a usual RESET.
    `asymmetry` is the gap between the rising and the falling curve after half the pulses, over the range.
    `cell_sigma` is the deviation of ln(travel) between devices.
    """
    full = ramps[ramps.is_full]
    by_direction = full.groupby("direction")
    table = by_direction[["low", "high", "levels", "nu"]].median().dropna()
    table.insert(0, "ramps", by_direction.size())
    travels = np.log(full.high - full.low).groupby([full.direction, full.device], dropna=False).median()
    share = np.linspace(0, 1, 2001)
    bow = [np.sign(nu) * abs(_bowed(share, nu) - share).max() for nu in table.nu]
    table["nonlinearity"] = table.index * np.array(bow) / _LABEL_STEP
    table["asymmetry"] = abs(sum(_bowed(0.5, nu) for nu in table.nu) - 1) if len(table) == 2 else np.nan
    table["cell_sigma"] = travels.groupby("direction").std()
    return table.sort_index(ascending=False).rename(DIRECTIONS)


def pulse_response(reads: pd.DataFrame, ramps: pd.DataFrame) -> pd.DataFrame:
    """The mean step per pulse and its deviation, against the `conductance` before the pulse.

    The table spans what both directions cover: the full ramps' median ends, and any correction beyond them.
    """
    ends = ramps[ramps.is_full].groupby("direction")[["low", "high"]].median()
    devices = ramps.device[ramps.is_full]
    corrections = ramps[~ramps.is_full & ramps.device.isin(devices)].groupby(
        ["direction", "device"], dropna=False
    )
    furthest = (
        corrections.agg({"low": "min", "high": "max"}).groupby("direction").median().reindex(ends.index)
    )
    low, high = np.fmin(ends.low, furthest.low).max(), np.fmax(ends.high, furthest.high).min()
    if low >= high:
        raise ValueError("The SET and RESET ramps have no conductances in common.")
    levels = np.linspace(low, high, _STEP_LEVELS)
    pulses = reads[reads.before.notna() & ~reads.is_idle & reads.device.isin(devices)]
    table = {}
    for direction, own in sorted(pulses.groupby("direction"), key=lambda pair: -pair[0]):
        steps = pd.DataFrame({"at": own.before, "step": direction * (own.conductance - own.before)})
        bins = steps.groupby(np.round((own.before - low) / (levels[1] - low)))
        mean, sigma = bins.mean(), bins.std().step.fillna(0)
        table[f"{DIRECTIONS[direction]}_step"] = np.maximum(np.interp(levels, mean["at"], mean.step), 0)
        table[f"{DIRECTIONS[direction]}_sigma"] = np.interp(levels, mean["at"], sigma)
    return pd.DataFrame(table, index=pd.Index(levels, name="conductance"))
