"""Writing a tile's far corner while every other cell is on, and what that does to the others."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from memelm.hardware.array.wires import Wires
from memelm.hardware.writing.access import Transistor
from memelm.hardware.writing.lumped_tile import LumpedTile
from memelm.hardware.writing.written_cell import MOST_VOLTAGE, WrittenCell

SIGNS = (1, -1)  # of a set and of a reset
# The most that a driver gives unless the design says, over what a cell needs without wires.
_HEADROOM = 3.0  # beyond which even V/3 would write the bystanders
_TRANSISTOR_HEADROOM = 1.5


class Disturbance(NamedTuple):
    """Of the worst bystander. A move is a share of the range, to first order, and so may pass 1."""

    voltage: float  # V, across the whole cell
    per_pulse: float
    per_programming: float  # in which every other cell takes a whole write


@dataclass(frozen=True)
class WorstCase:
    """One tile under one scheme."""

    tile: LumpedTile  # with its far corner selected
    voltages: tuple[float, float]  # V that a set and a reset need at the driver; infinite if none will do
    limit: float  # V, the most that a driver gives

    @cached_property
    def disturbance(self) -> Disturbance:
        """At those voltages, or else at the limit."""
        return _disturbance(self.tile, np.where(np.isinf(self.voltages), self.limit, self.voltages))

    @property
    def voltage(self) -> float:
        return max(self.voltages)

    @property
    def writable(self) -> bool:
        return self.voltage <= self.limit and self.disturbance.per_programming <= self.tile.cell.tolerance

    def margin(self) -> float:
        """The share by which the pulses could grow before they disturb too much or pass the limit."""
        if np.isinf(self.voltage):
            return -1.0

        def excess(factor: float) -> float:
            moved = _disturbance(self.tile, factor * np.array(self.voltages)).per_programming
            return float(np.log(moved / self.tile.cell.tolerance + 1e-9))

        least, most = 0.01, self.limit / self.voltage
        if excess(most) <= 0:
            return most - 1
        return -1.0 if excess(least) >= 0 else brentq(excess, least, most, xtol=1e-4) - 1


@lru_cache(maxsize=256)
def worst_case(cell: WrittenCell, wires: Wires, shape: tuple[int, int], scheme: str) -> WorstCase:
    tile = LumpedTile(cell, wires, shape, (0, shape[1] - 1), scheme)
    alone = max(map(cell.needed, SIGNS))
    headroom = _TRANSISTOR_HEADROOM if isinstance(cell.access, Transistor) else _HEADROOM
    limit = cell.max_voltage or min(headroom * alone, MOST_VOLTAGE)
    ceiling = min(max(limit, _HEADROOM * alone), MOST_VOLTAGE)
    setting, resetting = (_least_voltage(tile, sign, ceiling) for sign in SIGNS)
    return WorstCase(tile, (setting, resetting), limit)


def read_margin(cell: WrittenCell, wires: Wires, shape: tuple[int, int], scheme: str) -> float:
    """The far corner's least current when on, less its greatest when off, over that gap for a lone cell."""

    def gap(tile: LumpedTile) -> float:
        def sensed(own: float, others: float) -> float:
            currents = tile.solve(tile.states(own, others), cell.read_voltage).current
            return float(currents[:, tile.selected[1]].sum())

        off, on = cell.states
        return min(sensed(on, off), sensed(on, on)) - max(sensed(off, off), sensed(off, on))

    alone = LumpedTile(cell, Wires(), (1, 1), (0, 0), scheme)
    return gap(LumpedTile(cell, wires, shape, (0, shape[1] - 1), scheme)) / gap(alone)


def _least_voltage(tile: LumpedTile, sign: int, ceiling: float) -> float:
    """The rest of the array is a Thevenin source, found from the cell's two end states."""
    cell = tile.cell

    @lru_cache
    def surplus(voltage: float) -> float:
        off, on = (tile.solve(tile.states(own, cell.states[1]), sign * voltage) for own in cell.states)
        volts = [abs(float(each.across[tile.selected])) for each in (off, on)]
        amperes = [abs(float(each.current[tile.selected])) for each in (off, on)]
        r_source = max(volts[0] - volts[1], 0) / max(amperes[1] - amperes[0], 1e-6 * amperes[1], 1e-30)
        return volts[0] + r_source * amperes[0] - min(cell.needed(sign, r_source), MOST_VOLTAGE)

    low = cell.needed(sign)
    if np.isinf(low) or surplus(low) >= -1e-6:
        return low
    return np.inf if surplus(ceiling) < 0 else brentq(surplus, low, ceiling, rtol=1e-3)


def _disturbance(tile: LumpedTile, voltages: np.ndarray) -> Disturbance:
    """Bystanders may get more where the selected row's cells are off, or the column's. So those count too."""
    cell, (off, on), (row, col) = tile.cell, tile.cell.states, tile.selected
    patterns = [tile.states(on, on) for _ in range(3)]
    patterns[1][row], patterns[2][:, col] = off, off
    highest, moves = 0.0, np.zeros(2)
    for states, (sign, voltage) in product(patterns, zip(SIGNS, voltages, strict=True)):
        across = np.asarray(tile.solve(states, sign * voltage).across)
        for kind, count in enumerate(tile.bystanders):
            for volts in across[count > 0].min(initial=0), across[count > 0].max(initial=0):
                highest = max(highest, abs(float(volts)))
                moves[kind] = max(moves[kind], cell.moved(volts, cell.width(sign)))
    # A cell is half-selected by as many writes as one write has half-selected cells, and so for the rest.
    writes = [count.sum() for count in tile.bystanders]
    return Disturbance(highest, float(moves.max()), float(cell.pulses * moves @ writes))
