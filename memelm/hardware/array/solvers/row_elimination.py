"""Eliminates an array's rows, from the columns' open top ends down to the sense nodes.

The drivers are grounded. Trial solution k starts with 1 V on column k alone, and each row advances them all:

    across, into_drivers[row] = respond(the row's ladder, voltage)
    current += g across
    voltage += r_col current

At the bottom, inverse = (voltage + r_sense current)⁻¹ combines the trials to put 1 V on each sense node:

    admittance = current inverse        transfer = into_drivers inverse

The trials grow exponentially, which costs digits, so the rows are cut into sections. Each section ends in
such an inverse, and the next starts from voltage = identity, current = admittance, into_drivers = transfer.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, NoReturn, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from memelm.hardware.array.solvers.row_ladder import Ladder, ladders, respond, sensitivities
from memelm.hardware.array.wires import Wires

Tree = TypeVar("Tree")
Circuit = tuple[jax.Array, Wires]  # the cells and the wires, or a change in them

_CHECKPOINTS = 2  # the gradient keeps the ends of the first section and this many more, and redoes the others


class Reduced(NamedTuple):
    """The rows eliminated so far, in amperes per volt on each column's lower end."""

    admittance: jax.Array  # (cols, cols), up the columns
    transfer: jax.Array  # (rows, cols), into the drivers

    @classmethod
    def empty(cls, cells: jax.Array) -> Self:
        return cls(jnp.zeros((cells.shape[1],) * 2, cells.dtype), jnp.zeros_like(cells))


class Trials(NamedTuple):
    voltage: jax.Array  # (cols, trials), on the column wires
    current: jax.Array  # (cols, trials), up the column wires
    into_drivers: jax.Array  # (rows, trials)


class SectionEnd(NamedTuple):
    trials: Trials
    inverse: jax.Array

    def reduced(self) -> Reduced:
        return Reduced(self.trials.current @ self.inverse, self.trials.into_drivers @ self.inverse)


class Cascade(NamedTuple):
    """The array as a chain of rows."""

    ladders: Ladder
    wires: Wires
    sections: jax.Array  # (rows,): each row's section, counted from 0

    @classmethod
    def of(cls, blocks: int, cells: jax.Array, wires: Wires, sections: jax.Array) -> Self:
        return cls(ladders(cells, wires.r_row, wires.r_driver, blocks), wires, sections)

    def row_range(self, section: jax.Array) -> tuple[jax.Array, jax.Array]:
        return (self.sections < section).sum(), (self.sections <= section).sum()

    def r_sense(self, section: jax.Array) -> jax.Array:
        """Only the last section ends in the sense resistors."""
        return jnp.where(section == self.sections[-1], self.wires.r_sense, 0)

    def eliminate(self, section: jax.Array, above: Reduced) -> SectionEnd:
        def advance(row: jax.Array, trials: Trials) -> Trials:
            ladder = _take(self.ladders, row)
            across, into_driver = respond(ladder, trials.voltage)
            current = trials.current + ladder.g.reshape(-1, 1) * across
            voltage = trials.voltage + self.wires.r_col * current
            return Trials(voltage, current, _put(trials.into_drivers, row, into_driver))

        identity = jnp.eye(len(above.admittance), dtype=above.admittance.dtype)
        trials = lax.fori_loop(*self.row_range(section), advance, Trials(identity, *above))
        return SectionEnd(trials, jnp.linalg.inv(trials.voltage + self.r_sense(section) * trials.current))


def _eliminate_rows(blocks: int, cells: jax.Array, wires: Wires, sections: jax.Array) -> Reduced:
    """`blocks` must divide the columns, and `cells` already include r_access."""
    cascade = Cascade.of(blocks, cells, wires, sections)

    def reduce(section: jax.Array, above: Reduced) -> Reduced:
        return cascade.eliminate(section, above).reduced()

    with jax.default_matmul_precision("highest"):
        return lax.fori_loop(0, sections[-1] + 1, reduce, Reduced.empty(cells))


eliminate_rows = jax.custom_jvp(_eliminate_rows, nondiff_argnums=(0,))


@eliminate_rows.defjvp
def _(blocks: int, primals: tuple, tangents: tuple) -> tuple[Reduced, Reduced]:
    """The same elimination, which also keeps checkpoints for `_adjoint`."""
    (cells, wires), sections = _first_order_only(primals[:2]), primals[2]
    cascade, stride = Cascade.of(blocks, cells, wires, sections), sections[-1] // _CHECKPOINTS + 1

    def reduce(section: jax.Array, state: tuple[Reduced, SectionEnd]) -> tuple[Reduced, SectionEnd]:
        above, checkpoints = state
        end = cascade.eliminate(section, above)
        # The last section to write slot k is section k * stride.
        return end.reduced(), _put(checkpoints, -(-section // stride), end)

    top = Reduced.empty(cells)
    square, oblong = (jnp.zeros((_CHECKPOINTS + 1, *part.shape), part.dtype) for part in top)
    slots = SectionEnd(Trials(square, square, oblong), square)
    with jax.default_matmul_precision("highest"):
        reduced, checkpoints = lax.fori_loop(0, sections[-1] + 1, reduce, (top, slots))

    def end_of(section: jax.Array) -> SectionEnd:
        since_checkpoint = section - section % stride + 1, section + 1
        kept = _take(checkpoints, section // stride)
        return lax.fori_loop(*since_checkpoint, lambda k, end: cascade.eliminate(k, end.reduced()), kept)

    def forward(change: Circuit) -> Reduced:
        return jax.jvp(lambda g, ohms: _eliminate_rows(blocks, g, ohms, sections), (cells, wires), change)[1]

    return reduced, _with_transpose(forward, partial(_adjoint, cascade, end_of), tangents[:2], reduced)


class _Columns(NamedTuple):
    """The column wires at one row, each (cols, trials)."""

    voltage: jax.Array
    current: jax.Array
    adjoint_current: jax.Array
    adjoint_voltage: jax.Array


class _Gradient(NamedTuple):
    cells: jax.Array  # (rows, cols)
    r_row_and_driver: jax.Array  # (2,)
    r_col: jax.Array  # (cols,)
    r_sense: jax.Array  # (cols,)


def _adjoint(cascade: Cascade, end_of: Callable[[jax.Array], SectionEnd], cotangent: Reduced) -> Circuit:
    """From a loss's dL/d(admittance, transfer) to dL/d(cells, wires), from the bottom row up.

    The adjoint circuit is the same array with the cotangent as its sources. Its voltage is dL/dcurrent, and
    its current, down the columns, is dL/dvoltage. By Tellegen's theorem, summed over the trials,

        dL/dg = across adjoint_across for a cell        dL/dr = current adjoint_current for a column's segment

    A row's step can be undone, so the trials are recomputed beside the adjoint, and no row's are stored.
    """

    def undo_section(done: jax.Array, state: tuple[Reduced, _Gradient]) -> tuple[Reduced, _Gradient]:
        (cotangent, gradient), section = state, cascade.sections[-1] - done
        (trials, inverse), (first, stop) = end_of(section), cascade.row_range(section)
        # The adjoint's sources, from the transpose of SectionEnd.reduced. by_drivers is dL/dinto_drivers.
        adjoint_voltage, by_drivers = (part @ inverse.T for part in cotangent)
        combined = trials.current.T @ adjoint_voltage + trials.into_drivers.T @ by_drivers
        adjoint_current = -inverse.T @ combined
        adjoint_voltage += cascade.r_sense(section) * adjoint_current
        lowest_segment = (adjoint_current * trials.current).sum(axis=1)

        def undo_row(done: jax.Array, state: tuple[_Columns, _Gradient]) -> tuple[_Columns, _Gradient]:
            (voltage, current, adjoint_current, adjoint_voltage), gradient = state
            row = stop - 1 - done
            ladder = _take(cascade.ladders, row)
            voltage -= cascade.wires.r_col * current
            adjoint_voltage += cascade.wires.r_col * adjoint_current
            across, _ = respond(ladder, voltage)
            adjoint_across, _ = respond(ladder, adjoint_voltage, -_take(by_drivers, row))
            g = ladder.g.reshape(-1, 1)
            current, adjoint_current = current - g * across, adjoint_current + g * adjoint_across
            by_cell, *by_ohm = sensitivities(ladder.g, across, adjoint_across)
            # The segment above the first row belongs to the section above.
            gradient = gradient._replace(
                r_col=gradient.r_col + (row > first) * (adjoint_current * current).sum(axis=1),
                cells=_put(gradient.cells, row, by_cell),
                r_row_and_driver=gradient.r_row_and_driver + jnp.stack(by_ohm),
            )
            return _Columns(voltage, current, adjoint_current, adjoint_voltage), gradient

        bottom = _Columns(trials.voltage, trials.current, adjoint_current, adjoint_voltage)
        gradient = gradient._replace(r_col=gradient.r_col + lowest_segment)
        top, gradient = lax.fori_loop(0, stop - first, undo_row, (bottom, gradient))
        above = Reduced(top.adjoint_voltage, jnp.where(cascade.sections[:, None] < section, by_drivers, 0))
        return above, gradient._replace(r_sense=jnp.where(done == 0, lowest_segment, gradient.r_sense))

    zeros = jnp.zeros_like(cotangent.transfer)
    start = cotangent, _Gradient(zeros, jnp.zeros(2, zeros.dtype), zeros[0], zeros[0])
    with jax.default_matmul_precision("highest"):
        _, total = lax.fori_loop(0, cascade.sections[-1] + 1, undo_section, start)
    r_row, r_driver = total.r_row_and_driver
    return total.cells, Wires(r_row, total.r_col.sum(), r_driver, total.r_sense.sum(), jnp.zeros_like(r_row))


def _with_transpose(forward: Callable, transpose: Callable, change: Circuit, like: Reduced) -> Reduced:
    """`forward(change)`, which reverse mode will transpose by `transpose`.

    JAX takes a transpose only for a square solve, so this poses as one on pairs of (input, output).
    Every part of its right-hand side must depend on `change`: hence `zero`.
    """
    no_input, no_output = jax.tree.map(jnp.zeros_like, (change, like))
    zero = 0 * sum(part.ravel()[0] for part in jax.tree.leaves(change))
    return lax.custom_linear_solve(
        lambda pair: pair,
        jax.tree.map(lambda part: part + zero, (change, no_output)),
        solve=lambda _, pair: (no_input, forward(pair[0])),
        transpose_solve=lambda _, pair: (transpose(pair[1]), no_output),
    )[1]


@jax.custom_jvp
def _first_order_only(circuit: Circuit) -> Circuit:
    """`_with_transpose` hides its own derivative, so a second one would be wrong."""
    return circuit


@_first_order_only.defjvp
def _(primals: tuple[Circuit], tangents: tuple[Circuit]) -> NoReturn:
    raise NotImplementedError("A linear array has first derivatives only in its conductances and wires.")


def _take(stack: Tree, index: jax.Array) -> Tree:
    return jax.tree.map(
        lambda part: lax.dynamic_index_in_dim(part, index, keepdims=False, allow_negative_indices=False),
        stack,
    )


def _put(stack: Tree, index: jax.Array, value: Tree) -> Tree:
    return jax.tree.map(
        lambda part, new: lax.dynamic_update_index_in_dim(part, new, index, 0, allow_negative_indices=False),
        stack,
        value,
    )
