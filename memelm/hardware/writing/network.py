"""The voltages in an array at one instant of a pulse.

    device + access = applied - Z current

Z is the drop along both wires, as for a read. Each Newton step takes a cell's memristor and its access device
as two straight lines in series, and solves the linear array that this leaves by conjugate gradients.
A floating line has no driver to apply a voltage. It takes the one at which its cells' currents cancel.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from memelm.core.arrays import Array, Values, pytree
from memelm.devices.dynamic.memristor import Memristor
from memelm.hardware.array.solvers.nonlinear_iteration import Lines, conjugate_gradients
from memelm.hardware.writing.access import Access, Transistor

Field = jax.Array  # a value for each cell, (rows, cols)

_NEWTON_STEPS = 200
_STEP_LIMIT = 0.3  # V, by which a memristor's voltage may grow in one step, besides a quarter of itself
_LEAK = 1e-18  # S: it pins a floating line on which nothing conducts


class Solution(NamedTuple):
    """Volts and amperes, cell by cell. They are NaN if Newton's method failed."""

    applied: Field  # between a cell's row driver and its column driver
    device: Field  # across the memristor
    access: Field | None  # across the selector or the transistor
    current: Field

    @property
    def across(self) -> Field:
        return self.device if self.access is None else self.device + self.access

    @property
    def power(self) -> jax.Array:
        """Watts that the cells and the wires dissipate."""
        return jnp.vdot(self.applied, self.current)


@pytree
class Network:
    """Cells between their wires. One line may stand for several that are alike, and so one cell for many."""

    device: Memristor
    access: Access
    lines: Lines
    count: Array  # (rows, cols): how many cells each stands for; 0 where there is none
    word_lines: Array  # (rows,): whose transistors are on
    floating: tuple[Array, Array] | None  # as in `Bias`
    merged: tuple[Array, Array] | None = None  # how many rows, and how many columns, each line stands for

    def at_rest(self, applied: Array) -> Solution:
        """A start for `solve`, with no current anywhere."""
        zero = jnp.zeros(self.count.shape)
        return Solution(zero + applied, zero, None if self.access is None else zero, zero)

    def solve(self, states: Array, guess: Solution, precision: Values, drawn: Values = 0.0) -> Solution:
        """Newton steps until one moves no voltage by `precision`. What is left is far smaller than that.

        `drawn` is the current of any sources that lie beside the cells.
        """

        def step(last: tuple[jax.Array, Solution, jax.Array]) -> tuple[jax.Array, Solution, jax.Array]:
            number, solution, _ = last
            solution, change = self.newton_step(states, solution, drawn, 3e-3 * precision)
            return number + 1, solution, change

        first = jnp.asarray(0), guess, jnp.asarray(jnp.inf)
        _, solution, change = lax.while_loop(
            lambda last: (last[0] < _NEWTON_STEPS) & (last[2] > precision), step, first
        )
        return jax.tree.map(lambda field: jnp.where(change <= precision, field, jnp.nan), solution)

    def newton_step(
        self, states: Array, last: Solution, drawn: Values = 0.0, floor: Values = 0.0
    ) -> tuple[Solution, jax.Array]:
        """The next solution, and the greatest change of a voltage on the way to it."""
        current, slope, device_change = self._linearised(states, last)
        current, slope = current * self.count + drawn, slope * self.count
        change, shift, solved = self._linear_change(last.applied - last.across, current, slope, floor)
        moved = device_change(change)
        most = 1.25 * abs(last.device) + _STEP_LIMIT
        device, access, size = jnp.clip(last.device + moved, -most, most), None, abs(moved)
        if self.access is not None and last.access is not None:
            access = self.access.limited(last.access, last.access + change - moved)
            size = jnp.maximum(size, abs(change - moved))
        size = jnp.where(self.count > 0, size, 0 * size)
        # XLA's max may skip a NaN, and a sum does not.
        size = jnp.where(solved, size.max(), jnp.inf) + 0 * size.sum()
        return Solution(last.applied - shift, device, access, current + slope * change), size

    def drop(self, currents: Array) -> Field:
        """Z: the volts that each cell loses along its row and its column."""
        along_rows, along_cols = self.lines.along_rows(currents), self.lines.along_cols(currents)
        if self.merged is None:
            return along_rows + along_cols
        return along_rows / self.merged[0][:, None] + along_cols / self.merged[1]

    def _linearised(self, states: Array, last: Solution) -> tuple[Field, Field, Callable[[Field], Field]]:
        """Each cell's current and slope, and its memristor's part of a change in its voltage."""
        ones = jnp.ones_like(last.device)
        current, slope = jax.jvp(lambda volts: self.device.current(volts, states), (last.device,), (ones,))
        if self.access is None:
            return current, slope, lambda change: change
        passed, steepness = jax.jvp(self.access.current, (last.access,), (ones,))
        if isinstance(self.access, Transistor):
            passed, steepness = (self.word_lines[:, None] * each for each in (passed, steepness))
        ohms = 1 / (slope + steepness + _LEAK)
        return (
            (steepness * current + slope * passed) * ohms,
            slope * steepness * ohms,
            lambda change: (passed - current + steepness * change) * ohms,
        )

    def _linear_change(
        self, missing: Field, current: Field, slope: Field, floor: Values
    ) -> tuple[Field, Values, jax.Array]:
        """Solve change + shift + Z (current + slope change) = missing, where floating lines `shift`."""
        shift_for = _no_shift if self.floating is None else _floating_shift(slope, *self.floating)

        def admitted(volts: Field) -> Field:
            return slope * (volts - shift_for(slope * volts))

        def on_one_vector(function: Callable[[Field], Field]) -> Callable[[Field], Field]:
            return lambda field: function(field[:, 0])[:, None]

        missing -= self.drop(current - slope * shift_for(current))
        total, solved = conjugate_gradients(
            on_one_vector(admitted), missing[:, None], on_one_vector(self.drop), floor
        )
        shift = shift_for(current + slope * total[:, 0])
        return total[:, 0] - shift, shift, solved.all()


def _no_shift(currents: Field) -> Values:
    return 0.0


def _floating_shift(slope: Field, rows: Array, cols: Array) -> Callable[[Field], Values]:
    """From the cells' currents to the fall in their voltages at which no floating line has a net current.

    With the fall p[i] + q[j], Kirchhoff's law on the floating lines is

        by_row p + slope q  = the rows' net currents
        slopeᵀ p + by_col q = the columns' net currents

    The second gives q. That leaves a small dense system for p, which is inverted once.
    """
    if len(rows) > len(cols):
        transposed = _floating_shift(slope.T, cols, rows)
        return lambda currents: jnp.transpose(transposed(currents.T))
    col_ohms, coupling = cols / (slope.sum(axis=0) + _LEAK), rows[:, None] * slope
    matrix = jnp.diag(slope.sum(axis=1) + _LEAK) - (coupling * col_ohms) @ coupling.T
    row_ohms = jnp.linalg.inv(matrix) * rows

    def shift(currents: Field) -> Field:
        q = col_ohms * currents.sum(axis=0)
        p = row_ohms @ (currents.sum(axis=1) - coupling @ q)
        return p[:, None] + (q - col_ohms * (p @ coupling))

    return shift
