"""Split reads after pulses into ramps that rise or fall."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from memelm.devices.measurements.loops import reversals

_TURN = 0.15  # of a run's range: a smaller reversal is scatter
_JUMP = 0.85  # of a branch: one step that long is an erase between ramps
_ONSET = 0.1  # of a ramp's travel


def scatter(values: np.ndarray) -> float:
    """The standard deviation of white noise on a smooth curve."""
    return float(np.median(abs(np.diff(values, 3)))) / 3 if len(values) > 4 else 0.0


def smoothed(values: np.ndarray) -> np.ndarray:
    """Without single spikes."""
    return median_filter(values, 3, mode="nearest")


def split_ramps(reads: pd.DataFrame) -> pd.DataFrame:
    """The reads with their `ramp`, its `direction` (1 or -1) and its `cycle`.

    `before` is the conductance before the pulse, or NaN. `is_idle` marks the pulses of a rising series that
    were too low to act.
    """
    reads = reads.dropna(subset="conductance")
    parts = [_split(run) for _, run in reads.groupby("run", sort=False)]
    if not parts:
        raise ValueError("It holds no reads.")
    table = pd.concat(parts, ignore_index=True)
    starts = table.pop("starts")
    first_direction = table.groupby("device", dropna=False).direction.transform("first")
    cycle = (starts & (table.direction == first_direction)).groupby(table.device, dropna=False).cumsum()
    return table.assign(ramp=starts.cumsum() - 1, cycle=cycle)


def _split(run: pd.DataFrame) -> pd.DataFrame:
    conductance = run.conductance.to_numpy()
    height = run.voltage.replace(0, np.nan).ffill().bfill().fillna(0).to_numpy()  # 0 V is a read alone
    noise = scatter(conductance)
    least = max(_TURN * np.ptp(smoothed(conductance)), 8 * noise)
    starts = []
    for start, stop in pairwise(_series(height)):
        is_steady = np.ptp(height[start:stop]) <= 0.05 * abs(height[start])
        starts += (
            [start + at for at in _turns(conductance[start:stop], least, noise)] if is_steady else [start]
        )
    edges = np.array([*starts, len(run)])
    travel = np.array([np.diff(smoothed(conductance[a:b])[[0, -1]])[0] for a, b in pairwise(edges)])
    entry = np.diff(conductance, prepend=conductance[0])[starts]
    polarity = np.sign(height[starts])
    travel += np.where(np.diff(polarity, prepend=polarity[0]) != 0, entry, 0)  # one pulse may do it all
    # A correction too small to show its direction has that of the other pulses of its polarity.
    usual = pd.Series(travel).groupby(polarity).transform("sum")
    is_unclear = (abs(travel) < least) & (polarity != 0)
    travel = np.where(is_unclear, usual, np.where(abs(travel) < least, travel + entry, travel))
    direction = np.where(travel < 0, -1, 1)
    before, is_idle = np.r_[np.nan, conductance[:-1]], np.zeros(len(run), bool)
    before[edges[1:-1][np.diff(direction) == 0]] = np.nan  # the cell was taken back in between
    for (start, stop), sign in zip(pairwise(edges), direction, strict=True):
        if abs(height[stop - 1]) > 1.05 * abs(height[start]):
            rise = sign * median_filter(conductance[start:stop], 5, mode="nearest")
            is_idle[
                start : start + np.flatnonzero(rise <= rise[0] + _ONSET * max(rise[-1] - rise[0], 0))[-1] + 1
            ] = True
    marks = {"starts": np.isin(np.arange(len(run)), starts), "direction": direction.repeat(np.diff(edges))}
    return run.assign(**marks, before=before, is_idle=is_idle)


def _series(height: np.ndarray) -> np.ndarray:
    """The edges of the series of pulses: where the polarity changes, or a rising height starts again."""
    steps = np.diff(abs(height))
    restarts = -steps > max(1.5 * np.median(np.r_[abs(steps), 0]), 0.05 * abs(height).max())
    return np.r_[0, np.flatnonzero(restarts | (np.diff(np.sign(height)) != 0)) + 1, len(height)]


def _turns(conductance: np.ndarray, least: float, noise: float) -> Iterator[int]:
    """The first read of each ramp, from the conductance alone."""
    turns = reversals(smoothed(conductance), least)
    yield 0
    is_after_jump = False
    for at in range(1, len(turns) - 1):
        if is_after_jump:
            is_after_jump = False
            continue
        near = np.arange(turns[at] - 1, turns[at + 1] + 1)
        way = np.sign(np.diff(smoothed(conductance[near])[[1, -1]])[0])
        gone = way * conductance[near]
        last = int(gone[:3].argmin())
        # A ramp that has saturated ends at the first clear step the other way, not at its noisiest read.
        moved = np.flatnonzero(gone[last:] > gone[last] + 5 * noise)
        if moved.size and gone[last + moved[0]] - gone[last + moved[0] - 1] > 4 * noise:
            last += moved[0] - 1
        yield int(near[last]) + 1
        is_sudden = last + 1 < len(gone) and gone[last + 1] - gone[last] > _JUMP * (gone[-1] - gone[last])
        is_after_jump = bool(is_sudden and len(gone) - last < max(4, (turns[at] - turns[at - 1]) / 4))
