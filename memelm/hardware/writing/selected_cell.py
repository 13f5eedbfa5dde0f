"""Write-verify's pulses on one cell of a tile, at a small part of the cost of a full transient for each.

In a pulse that leaves the other cells almost still, they and the wires are a Thevenin source to this one:

    voltages = open_circuit + current per_ampere

The selected cell is integrated behind that source. Each other cell then takes one step, at the voltage that
the mean current gives it. The network is solved again only when the cells have left its straight lines.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from memelm.core.arrays import Array, Values
from memelm.devices.dynamic.integrate import (
    device_voltage,
    position_rate,
    to_position,
    to_state,
)
from memelm.hardware.programming.current_limited import CurrentLimitedCells
from memelm.hardware.programming.write_verify import Drive, DynamicCells, locking_margin
from memelm.hardware.writing.access import Transistor
from memelm.hardware.writing.network import Field, Network, Solution
from memelm.hardware.writing.quadrature import after_pulse
from memelm.hardware.writing.schemes import Bias

Controller = DynamicCells | CurrentLimitedCells

_SMALL_VOLTS, _SMALL_AMPERES = 1e-4, 1e-9  # at which every cell is a resistor
_LINEARITY = 1e-4  # by which a cell's current may depart from the last solution's, scaled
_PRECISION = 3e-3  # of a Newton step, as a share of the pulse


class TileState(NamedTuple):
    """The tile, while the controller is at one cell."""

    states: Field
    memory: tuple[Array, ...]  # the controller's
    per_volt: Solution  # of the last pulse, with the selected cell open
    load: jax.Array  # S, that the drivers then see
    energy: jax.Array  # J so far; NaN once a solve has failed
    time: jax.Array  # s


@dataclass(frozen=True)
class SelectedCell:
    """`PulsedCells` of shape (1, 1), whose state is the whole tile's."""

    controller: Controller
    network: Network  # of all cells
    bias: Bias
    place: tuple[Array, Array]
    states: Field  # as its turn comes
    speeds: Field  # each cell's factor on its rate; 0 where it is stuck

    def erased(self, shape: tuple[int, ...]) -> TileState:
        zero, per_volt = jnp.zeros(()), self._responses[0]
        return TileState(self.states, self.controller.erased(shape)[1:], per_volt, per_volt.power, zero, zero)

    def conductance(self, state: TileState) -> Values:
        return self.controller.conductance((state.states[self.place],))

    def pulsed(self, state: TileState, direction: Array, speed: Array, normals: Array) -> TileState:
        drive, memory = self.controller.next_pulse(state.memory, direction)
        drive, speed = jax.tree.map(jnp.squeeze, (drive, speed))
        return lax.cond(
            direction.any(), lambda: self._pulse(state, drive, speed)._replace(memory=memory), lambda: state
        )

    def _pulse(self, tile: TileState, drive: Drive, speed: Array) -> TileState:
        device, per_ampere = self.network.device, self._responses[1]
        start = tile.states[self.place]
        r_source = -self._port_voltage(per_ampere)
        if isinstance(self.network.access, Transistor):
            r_source += self.network.access.r_on

        def response(source: Array, states: Array) -> tuple[Values, Values]:
            volts = device_voltage(device, False, source, states, drive.compliance, r_source)
            return drive.width * speed * device.rate(volts, states), device.current(volts, states)

        _, current = response(drive.voltage * self._port_voltage(tile.per_volt), start)
        tile = self._corrected(tile, drive.voltage, current)
        source, margin = drive.voltage * self._port_voltage(tile.per_volt), locking_margin(device)
        wall = jnp.where(source > 0, 1 - margin, margin)
        end, mean_current = after_pulse(partial(response, source), start, wall)
        voltages = drive.voltage * tile.per_volt.device + mean_current * per_ampere.device
        # By reciprocity, the cell's current costs the drivers what it costs the Thevenin source.
        power = drive.voltage**2 * tile.load + source * mean_current
        return tile._replace(
            states=self._disturbed(tile.states, voltages, drive.width).at[self.place].set(end),
            energy=tile.energy + power * drive.width,
            time=tile.time + drive.width,
        )

    def _corrected(self, tile: TileState, voltage: Array, current: Values) -> TileState:
        """The tile with its source solved for this pulse. Resistors that have not moved need nothing."""
        others, per_ampere = self._others, self._responses[1]

        def expected() -> Solution:
            return _sum(voltage, tile.per_volt, current, per_ampere)

        def solved() -> tuple[Solution, jax.Array]:
            precision, drawn = _PRECISION * jnp.abs(voltage), current * self._is_selected
            solution = others.solve(tile.states, expected(), precision, drawn)
            per_volt = _sum(1 / voltage, solution, -current / voltage, per_ampere)
            return per_volt, per_volt.power

        guess = expected()
        passed = others.device.current(guess.device, tile.states)
        off_line = others.count * (jnp.abs(passed - guess.current) - _LINEARITY * jnp.abs(passed)) > 1e-15
        per_volt, load = lax.cond(off_line.any(), solved, lambda: (tile.per_volt, tile.load))
        return tile._replace(per_volt=per_volt, load=load)

    def _disturbed(self, states: Field, voltages: Field, width: Values) -> Field:
        """A step of second order, which stays bounded for a cell that slows as it moves (Rosenbrock's)."""
        device, margin = self.network.device, locking_margin(self.network.device)
        seconds = width * self.speeds * self._others.count

        def moved() -> Field:
            position = jnp.asarray(to_position(device, states))
            rate, growth = jax.jvp(
                lambda position: seconds * position_rate(device, voltages, to_state(device, position)),
                (position,),
                (jnp.ones_like(position),),
            )
            return to_state(device, position + rate / jnp.maximum(1 - growth / 2, 1e-3)).clip(
                margin, 1 - margin
            )

        rising, falling = device.thresholds
        can_move = (seconds > 0) & ((voltages > rising) | (voltages < -falling))
        return lax.cond(can_move.any(), moved, lambda: states)

    def _port_voltage(self, solution: Solution) -> jax.Array:
        """Across the selected cell's place."""
        (row, col), lines, currents = self.place, self.network.lines, solution.current
        along_row, along_col = jnp.asarray(lines.row)[col], jnp.asarray(lines.col)[row]
        return (
            solution.applied[row, col]
            - (along_row * currents[row]).sum()
            - (along_col * currents[:, col]).sum()
        )

    @cached_property
    def _is_selected(self) -> Field:
        return jnp.zeros_like(self.states).at[self.place].set(1)

    @cached_property
    def _others(self) -> Network:
        return replace(self.network, count=self.network.count * (1 - self._is_selected))

    @cached_property
    def _responses(self) -> tuple[Solution, Solution]:
        """With the selected cell open: per volt of the pulse, and per ampere that is drawn in its place."""
        others, is_selected = self._others, self._is_selected

        def response(sizes: tuple[Array, Array]) -> Solution:
            volts, amperes = sizes
            solution = lax.fori_loop(
                0,
                2,  # each step gains three digits
                lambda _, last: others.newton_step(self.states, last, amperes * is_selected, 1e-5 * volts)[0],
                others.at_rest(self.bias.applied(volts)),
            )
            return jax.tree.map(lambda field: field * (1 / (volts + amperes)), solution)

        both = lax.map(response, (jnp.array([_SMALL_VOLTS, 0]), jnp.array([0, _SMALL_AMPERES])))
        return jax.tree.map(lambda pair: pair[0], both), jax.tree.map(lambda pair: pair[1], both)


def _sum(weight: Values, first: Solution, other_weight: Values, second: Solution) -> Solution:
    return jax.tree.map(lambda one, other: weight * one + other_weight * other, first, second)
