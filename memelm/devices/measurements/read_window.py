"""The two states that a measured loop switches between, cycle by cycle."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from memelm.devices.measurements.loops import IV
from memelm.devices.measurements.states import in_service, state_spread

LEAST_GAP = 0.15  # of the current; a cell that is only read shows loops almost this wide
_USUAL_READ = 0.1  # V
_NEARBY = np.linspace(0.8, 1.2, 5)  # of the read voltage, to average the noise of single readings


@dataclass(frozen=True, eq=False)
class ReadWindow:
    """The two measured branches' I/V, at a voltage that does not disturb them."""

    voltage: float  # V; negative if only that side has a window
    onset: float  # V, the size of the least voltage that switches the device
    cycles: pd.DataFrame = field(repr=False)  # device, cycle, g_off and g_on (S), v_set and v_reset (V)
    both_signs: bool = False  # the sweeps go one way only, so each state is read at its own polarity

    def __str__(self) -> str:
        low, high = (float(f"{siemens * 1e6:.3g}") for siemens in (self.g_min, self.g_max))
        return f"{low:g} to {high:g} µS at {'±' * self.both_signs}{self.voltage:.3g} V"

    @cached_property
    def _in_service(self) -> pd.DataFrame:
        return in_service(self.cycles)

    @property
    def g_min(self) -> float:
        """S, the median over the cycles in service, as is `g_max`."""
        return float(self._in_service.g_off.median())

    @property
    def g_max(self) -> float:
        return float(self._in_service.g_on.median())

    @property
    def is_open(self) -> bool:
        return self.g_max >= (1 + LEAST_GAP) * self.g_min > 0

    @property
    def spread(self) -> pd.DataFrame:
        """Each state's median, and its σ of ln G between cycles and between devices."""
        return state_spread(self.cycles)

    def typical_cycle(self) -> int:
        """The cycle whose states and switching voltages are nearest the medians of the whole run."""
        traits = np.log(self._in_service[["g_off", "g_on"]]).join(self.cycles[["v_set", "v_reset"]])
        distance = (traits - traits.median()).abs().dropna(axis=1, how="all")
        return int((distance / (distance.mean() + 1e-3)).pow(2).fillna(1e3).sum(axis=1).idxmin())


def read_window(iv: IV, onset: float, voltage: float | None = None) -> ReadWindow | None:
    """The window at `voltage`, or else at 0.1 V or half the onset. None if that is not swept both ways."""
    if voltage is not None and not 0 < abs(voltage) <= onset / 2:
        raise ValueError(
            f"The device switches from {onset:.3g} V. Read it above 0 V and at {onset / 2:.3g} V at most."
        )
    peak = pd.Series(abs(iv.voltage)).groupby(iv.cycle).max().median()
    size = voltage or min(onset / 2, max(_USUAL_READ, 0.03 * peak, abs(iv.voltage).min() / 0.8))
    closed = None
    for levels in ([size], [-size])[: 1 if voltage else 2]:
        if (window := window_at(iv, levels, onset)) and window.is_open:
            return window
        closed = closed or window
    return closed or window_at(iv, [abs(size), -abs(size)], onset)


def pooled(window: ReadWindow, others: list[IV]) -> ReadWindow:
    """With the cycles of other devices too, read at the same voltage."""
    voltages = [window.voltage, -window.voltage][: 1 + window.both_signs]
    windows = filter(None, [window, *(window_at(iv, voltages, window.onset) for iv in others)])
    cycles = [
        each.cycles.assign(device=f"{n} " + each.cycles.device.astype(str)) for n, each in enumerate(windows)
    ]
    return replace(window, cycles=pd.concat(cycles, ignore_index=True))


def window_at(iv: IV, voltages: list[float], onset: float) -> ReadWindow | None:
    """One state is passed while the voltage rises, and the other while it falls."""
    passes = [found for v in voltages for branch in iv.branches if (found := _read(iv, branch, v))]
    reads = pd.DataFrame(passes, columns=["cycle", "falls", "conductance", "is_limited"])
    if reads.falls.nunique() < 2 or reads.groupby("falls").is_limited.mean().max() > 0.5:
        return None  # at the compliance limit, it is the meter that is read
    is_on_falling = bool(reads.groupby("falls").conductance.median().idxmax())
    off, on = (
        reads[reads.falls == falls].groupby("cycle").conductance
        for falls in (not is_on_falling, is_on_falling)
    )
    cycles = iv.cycles[["device", "cycle"]].assign(g_off=off.min(), g_on=on.max())
    cycles = cycles.join(_switching_voltages(iv, 1 if is_on_falling else -1))
    return ReadWindow(float(voltages[0]), onset, cycles, len(voltages) > 1)


def _read(iv: IV, branch: slice, voltage: float) -> tuple[int, bool, float, bool] | None:
    """Where a branch passes the voltage: its cycle, whether it falls, I/V, and whether it is limited."""
    falls = bool(iv.swept[branch][-1] < iv.swept[branch][0])
    side = np.sign(voltage)
    points = np.arange(branch.start, branch.stop)[:: -1 if falls == (side > 0) else 1]  # away from 0 V
    size = side * iv.voltage[points]
    is_new = size == np.maximum.accumulate(size)  # a voltage that has snapped back is past the read
    points, size, nearby = points[is_new], size[is_new], abs(voltage) * _NEARBY
    at = int(np.searchsorted(size, abs(voltage)))
    if size[0] > nearby[0] or size[-1] < nearby[-1] or size[at] - size[at - 1] > 0.7 * size[-1]:
        return None  # not reached, or only jumped over between two sweeps
    conductance = abs(float(np.mean(np.interp(nearby, size, iv.current[points]) / nearby)))
    limit = iv.compliance[int(side < 0)] or np.inf
    return int(iv.cycle[points[at]]), falls, conductance, conductance * abs(voltage) > 0.8 * limit


def _switching_voltages(iv: IV, set_sign: int) -> pd.DataFrame:
    """For each cycle, the applied voltages at which I/V rises most and falls most, going away from 0 V."""
    swept, side = iv.swept, np.sign(iv.swept)
    is_clear = abs(swept) > 0.05 * np.percentile(abs(swept), 90)  # nearer 0 V, I/V is mostly noise
    conductance = iv.current / np.where(is_clear & (iv.voltage != 0), iv.voltage, np.nan)
    change = pd.Series(np.diff(conductance, prepend=np.nan))
    is_outward = (side * np.diff(swept, prepend=0) > 0) & (side == np.roll(side, 1))
    # A measured voltage folds back as the device sets, so that step counts too, at the voltage before it.
    is_outward |= np.roll(is_outward, 1) & (side == np.roll(side, 1))
    reached = side * np.maximum(abs(swept), abs(np.roll(swept, 1)))
    found = {}
    for name, sign in (("v_set", 1), ("v_reset", -1)):
        jumps = (sign * change)[is_outward & (side == sign * set_sign) & (sign * change > 0)]
        at = jumps.groupby(iv.cycle[jumps.index]).idxmax()
        found[name] = pd.Series(reached[at.to_numpy(int)], at.index)
    return pd.DataFrame(found)
