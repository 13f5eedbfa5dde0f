"""Programming cells whose set runs away, by the gate of a transistor that limits their current."""

from collections.abc import Sequence
from typing import Self

import jax.numpy as jnp
import numpy as np

from memelm.core.arrays import Array, Values, pytree
from memelm.devices.dynamic.integrate import advance
from memelm.devices.dynamic.memristor import Memristor
from memelm.hardware.programming.write_verify import Drive

_USUAL_WIDTH = 1e-6  # s, as in sky130's documentation
_LEAST_STEP = 0.004  # of the current limit, so that the search can follow noise


@pytree
class CurrentLimitedCells:
    """Each set's current limit fixes the level reached. A cell that overshoots is reset in full.

    The controller bisects the limit's logarithm, so it needs no knowledge of a cell's speed.
    """

    device: Memristor
    read_voltage: float
    max_voltage: float  # V, of every pulse
    width: float  # s

    @classmethod
    def of(cls, device: Memristor, read_voltage: float, voltage: float | None, width: float | None) -> Self:
        """By default the pulse is the least that would cross the range ten times at the off state's rate."""
        width, volts = width or _USUAL_WIDTH, np.geomspace(0.1, 10, 500)
        slower = np.minimum(device.rate(volts, 0.0), -device.rate(-volts, 0.0))
        fastest = np.maximum.accumulate(slower)  # the rate falls again at voltages that would melt the cell
        return cls(device, read_voltage, voltage or float(np.interp(10 / width, fastest, volts)), width)

    @property
    def widths(self) -> tuple[float, float]:
        """Seconds, of a set and of a reset."""
        return self.width, self.width

    def erased(self, shape: tuple[int, ...]) -> tuple[Array, ...]:
        return tuple(jnp.full(shape, value, float) for value in (0.0, 0.5, 0.25, 0.0))

    def conductance(self, state: tuple[Array, ...]) -> Values:
        return self.device.current(self.read_voltage, state[0]) / self.read_voltage

    def next_pulse(self, memory: Sequence[Array], direction: Array) -> tuple[Drive, tuple[Array, ...]]:
        """`memory` is the controller's part of the state. It comes back updated."""
        gate, step, sets = memory  # the sets since the last reset
        # Only a set tells anything about the gate. One that adds to another may overshoot at any gate.
        tells = (sets == 1) | ((sets > 1) & (direction > 0))
        least, most = self.device.current(self.read_voltage, 0.0), self.device.current(self.max_voltage, 1.0)
        gate = jnp.clip(gate + jnp.where(tells, direction * step, 0), 0, 1)
        step = jnp.where(tells, jnp.maximum(step / 2, _LEAST_STEP / jnp.log(most / least)), step)
        drive = Drive(direction * self.max_voltage, self.width, (least * (most / least) ** gate, most))
        return drive, (gate, step, jnp.where(direction > 0, sets + 1, 0))

    def pulsed(
        self, state: tuple[Array, ...], direction: Array, speed: Array, normals: Array
    ) -> tuple[Array, ...]:
        drive, memory = self.next_pulse(state[1:], direction)
        moved = advance(self.device, False, state[0], drive.voltage, drive.width * speed, drive.compliance)
        return moved, *memory
