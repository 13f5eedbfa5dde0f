"""A design's cell as a write sees it: its model, what lies in series with it, and how fast it moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.optimize import brentq

from memelm.core.arrays import Values, float64
from memelm.devices.dynamic.extended import Extended
from memelm.devices.dynamic.gap import Gap
from memelm.devices.dynamic.memristor import Memristor
from memelm.devices.dynamic.vteam import VTEAM
from memelm.hardware.tables.design import DesignTables
from memelm.hardware.tables.device import WriteVerifyDesign
from memelm.hardware.writing.access import Access, Transistor

MOST_VOLTAGE = 40.0  # V, as a design's supplies
_VOLTS = np.append(0, np.geomspace(5e-3, MOST_VOLTAGE, 2000))
_LEVELS = 32  # steps of its state, in which a cell crosses its range
_STATES = np.linspace(1e-3, 1 - 1e-3, 2001)  # short of the ends, where a window may stall a cell
_IDEAL_TRANSISTOR = 1e-3  # Ω
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class WrittenCell:
    """A write is a train of `pulses` pulses that must carry the cell across its range, either way."""

    device: Memristor
    access: Access
    read_voltage: float
    g_min: float
    g_max: float
    tolerance: float  # of the range
    widths: tuple[float, float]  # s, of a set and of a reset
    pulses: int
    max_voltage: float | None
    assumption: str  # a sentence, if the design names no model

    @classmethod
    def of(cls, design: DesignTables, access: Access = None) -> Self:
        """Write-verify spends about half of its pulses on the search, so the other half must do the write."""
        table, read_voltage = design.device.write_verify or WriteVerifyDesign(), design.array.read_voltage
        access = access or transistor_of(design)
        device, assumption = _model(design, access)
        setting, resetting = map(float, table.controller(device, read_voltage).widths)
        return cls(
            device=device,
            access=access,
            read_voltage=read_voltage,
            g_min=design.device.g_min,
            g_max=design.device.g_max,
            tolerance=table.tolerance,
            widths=(setting, resetting),
            pulses=max(table.max_pulses // 2, 1),
            max_voltage=table.max_voltage,
            assumption=assumption,
        )

    @property
    def states(self) -> tuple[float, float]:
        """The off state and the on state: those of g_min and of g_max, or the nearest that the model has."""
        edges = _levels(self)
        return float(edges[0]), float(edges[-1])

    def state_at(self, conductance: np.ndarray) -> np.ndarray:
        """The states that are read as these conductances, or the nearest that the model has."""
        return np.interp(conductance, _conductance(self, _STATES), _STATES)

    def needed(self, sign: int, r_source: float = 0.0) -> float:
        """The least source voltage, behind `r_source` ohms, at which a write succeeds. It may be infinite."""
        return _needed(self, sign, float(f"{r_source:.4g}"))

    def moved(self, voltage: float, width: float) -> float:
        """The share of its range by which a pulse across the whole cell moves it, in its fastest state."""
        sign = 1 if voltage > 0 else -1
        return float(_moves(self, sign)(abs(voltage)).max()) * width / self.width(sign)

    def width(self, sign: int) -> float:
        return self.widths[sign < 0]


def transistor_of(design: DesignTables) -> Transistor | None:
    """A design that names r_access has 1T1R cells. At 0 Ω their transistors are ideal."""
    if "r_access" not in design.array.model_fields_set:
        return None
    return Transistor(design.array.r_access or _IDEAL_TRANSISTOR)


def _model(design: DesignTables, access: Access) -> tuple[Memristor, str]:
    """The cells' own model, or else a stand-in of their kind and the words that say so."""
    loop, cell = design.device.write_verify, design.cell
    device = design.device.dynamic_model(cell.memristor)
    if cell.memristor or (loop and loop.memristor):
        return device, ""
    assert isinstance(device, VTEAM)
    is_pulsed = loop is not None and design.device.pulses is None
    if isinstance(access, Transistor) and not is_pulsed:
        sky130 = Gap.sky130()
        wider = design.device.g_max * float(sky130.resistance(design.array.read_voltage, 1.0))
        return replace(sky130, i0=sky130.i0 * max(wider, 1)), "The cells are taken to switch as sky130's do."
    threshold = float(device.v_set) if is_pulsed else cell.switching_voltage or float(device.v_set)
    note = f"The cells are taken to hold still below {threshold:g} V."
    if cell.sinh_v0 is None or is_pulsed:
        return replace(device, v_set=threshold, v_reset=threshold), note
    bend = design.array.read_voltage / cell.sinh_v0
    law = {"g_on": 1 / device.r_on, "g_off": 1 / device.r_off}
    law = {name: siemens * np.sinh(bend) / bend for name, siemens in law.items()}
    law |= {"b_on": 1 / cell.sinh_v0, "b_off": 1 / cell.sinh_v0, "r_series": _NEGLIGIBLE}
    both_ways = {f"{name}_{side}": float(value) for name, value in law.items() for side in ("pos", "neg")}
    return Extended(threshold, threshold, brake_set=_NEGLIGIBLE, brake_reset=_NEGLIGIBLE, **both_ways), note


@lru_cache(maxsize=8)
def _levels(cell: WrittenCell) -> np.ndarray:
    """The states at the levels' edges. They are closest at the ends, where a cell is often slowest."""
    low, high = cell.state_at(np.array([cell.g_min, cell.g_max]))
    if low == high:  # the model has none of the design's conductances
        low, high = _STATES[[0, -1]]
    return low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, _LEVELS + 1))) / 2


@lru_cache(maxsize=8)
def _response(cell: WrittenCell, sign: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By level and by the memristor's voltage: the cell's voltage, its current, and levels per pulse."""
    edges = _levels(cell)[:, None]
    current, rate = _law(cell.device, sign * _VOLTS, (edges[1:] + edges[:-1]) / 2)
    terminal = _VOLTS + (0 * current if cell.access is None else abs(cell.access.voltage(current)))
    pace = abs(rate) * cell.width(sign) / np.diff(edges, axis=0)
    return terminal, abs(current), np.maximum.accumulate(pace, axis=1)  # a model may slow once it has melted


@lru_cache(maxsize=1024)
def _needed(cell: WrittenCell, sign: int, r_source: float) -> float:
    terminal, current, pace = _response(cell, sign)
    pace_at = _lookup(terminal + r_source * current, pace)

    def surplus(volts: float) -> float:
        pulses = np.sum(1 / (pace_at(volts) + 1e-100))
        return float(np.log(cell.pulses / pulses))

    return brentq(surplus, 0, MOST_VOLTAGE, rtol=1e-5) if surplus(MOST_VOLTAGE) > 0 else np.inf


@lru_cache(maxsize=8)
def _moves(cell: WrittenCell, sign: int) -> Callable[[float], np.ndarray]:
    """From the cell's voltage to the share of the range that a pulse moves it, at each level."""
    terminal, _, pace = _response(cell, sign)
    steps = np.diff(_conductance(cell, _levels(cell)))
    return _lookup(terminal, pace * steps[:, None] / steps.sum())


def _conductance(cell: WrittenCell, states: np.ndarray) -> np.ndarray:
    return _law(cell.device, cell.read_voltage, states)[0] / cell.read_voltage


def _law(device: Memristor, voltage: Values, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Current and rate. They overflow only at voltages that no cell survives, and are capped there."""
    with np.errstate(all="ignore"):
        both = float64(lambda: (device.current(voltage, state), device.rate(voltage, state)))()
    shape = np.broadcast_shapes(np.shape(voltage), state.shape)
    current, rate = (np.nan_to_num(np.broadcast_to(each, shape)).clip(-1e30, 1e30) for each in both)
    return current, rate


def _lookup(volts: np.ndarray, values: np.ndarray) -> Callable[[float], np.ndarray]:
    """From a voltage to each level's value. The levels' curves lie end to end, for one interpolation."""
    starts = 1e3 * MOST_VOLTAGE * np.arange(_LEVELS)
    joined = (np.minimum(volts, 0.5 * starts[1]) + starts[:, None]).ravel()
    return lambda voltage: np.interp(voltage + starts, joined, values.ravel())
