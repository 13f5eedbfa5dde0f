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
        zero = jnp.zeros(())
        return TileState(self.states, self.controller.erased(shape)[1:], self._responses[0], zero, zero)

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

        expected = jax.tree.map(lambda field: drive.voltage * field, tile.per_volt)
        _, current = response(self._port_voltage(expected), start)
        solved = self._corrected(tile.states, _added(expected, current, per_ampere), current, drive.voltage)
        open_circuit = _added(solved, -current, per_ampere)
        source = self._port_voltage(open_circuit)
        margin = locking_margin(device)
        wall = jnp.where(source > 0, 1 - margin, margin)
        end, mean_current = after_pulse(partial(response, source), start, wall)
        states = self._disturbed(
            tile.states, open_circuit.device + mean_current * per_ampere.device, drive.width
        )
        per_volt = jax.tree.map(lambda field: field * (1 / drive.voltage), open_circuit)
        # By reciprocity, the cell's current costs the drivers what it costs the Thevenin source.
        power = drive.voltage**2 * per_volt.power + source * mean_current
        return tile._replace(
            states=states.at[self.place].set(end),
            per_volt=per_volt,
            energy=tile.energy + power * drive.width,
            time=tile.time + drive.width,
        )

    def _corrected(self, states: Field, expected: Solution, current: Values, voltage: Array) -> Solution:
        """Resistors that have not moved need no correction."""
        others = self._others
        passed = self.network.device.current(expected.device, states)
        off_line = others.count * (jnp.abs(passed - expected.current) - _LINEARITY * jnp.abs(passed)) > 1e-15
        return lax.cond(
            off_line.any(),
            lambda: others.solve(
                states, expected, _PRECISION * jnp.abs(voltage), current * self._is_selected
            ),
            lambda: expected,
        )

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


def _added(solution: Solution, amperes: Values, per_ampere: Solution) -> Solution:
    return jax.tree.map(lambda field, response: field + amperes * response, solution, per_ampere)
