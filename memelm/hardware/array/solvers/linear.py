"""Reduces a linear array with wires to exact matrices.

By reciprocity, the current into sense j per volt on row i equals the current into the grounded driver i
per volt on sense j, which is what row elimination finds. No resistance is divided by, so any may be zero.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from memelm.core.accelerator import quick_jit
from memelm.core.arrays import WIDE_VECTORS, Array
from memelm.hardware.array.solvers.row_elimination import Reduced, eliminate_rows
from memelm.hardware.array.solvers.row_ladder import ladders
from memelm.hardware.array.wires import Wires

_BLOCK = 8  # the most columns in one block of a ladder


@jax.jit
def transfer_matrix(conductance: Array, wires: Wires) -> Array:
    """Amperes into each column's sense node per volt on each row, (rows, cols)."""
    rows, cols = conductance.shape
    if rows == 1:
        return lone_row_transfer(conductance, wires)
    if cols <= rows:
        return _reduce(conductance, wires).transfer[:, :cols]
    # The cost is rows x cols², so a wide array is solved as its mirror image.
    return mirror(_reduce(mirror(conductance), wires.mirrored()).transfer[:, :rows])


@jax.jit
def lone_row_transfer(conductance: Array, wires: Wires) -> Array:
    """The same for one row, such as a bias's. Each cell has a column to itself, so the row is one ladder.

    Several rows are taken as that many arrays.
    """
    wires = wires.astype(conductance.dtype)
    cells = conductance / (1 + (wires.r_access + wires.r_col + wires.r_sense) * conductance)
    return cells * jnp.exp(-_nepers(cells, wires))


@quick_jit(WIDE_VECTORS)
def padded_reductions(tiles: jax.Array, count: int, wires: Wires, open_rows: int) -> Reduced:
    """For the first `count` of a stack of tiles, whose first rows are open. Padding takes no time."""

    def reduce(tile: jax.Array, found: Reduced) -> Reduced:
        reduced = _reduce(tiles[tile], wires, open_rows)
        return jax.tree.map(lambda stack, part: stack.at[tile].set(part), found, reduced)

    return lax.fori_loop(0, count, reduce, jax.vmap(Reduced.empty)(tiles))


@jax.jit
def admittance_matrix(conductance: Array, wires: Wires) -> Array:
    """Amperes out of each row's source per volt on each row, (rows, rows)."""
    rows = len(conductance)
    return mirror(_reduce(mirror(conductance), wires.mirrored()).admittance[:rows, :rows])


def attenuation(conductance: Array, wires: Wires) -> Array:
    """About what share of a change in each cell's conductance reaches the output, (rows, cols).

    It is divider² exp(-nepers along the row - nepers down the column), each wire being a ladder on its own.
    """
    divider = wires.divider(conductance)
    cells, wires = conductance * divider, wires.astype(conductance.dtype)
    return divider**2 * jnp.exp(-_nepers(cells, wires) - mirror(_nepers(mirror(cells), wires.mirrored())))


def _nepers(cells: Array, wires: Wires) -> jax.Array:
    """The attenuation along each row, from its driver to each cell, with the columns grounded."""
    return ladders(cells, wires.r_row, wires.r_driver, blocks=cells.shape[1]).nepers


def mirror(matrix: Array) -> Array:
    """Exchange the drivers with the sense nodes."""
    return matrix[::-1, ::-1].T


def _reduce(conductance: Array, wires: Wires, open_rows: int = 0) -> Reduced:
    cols, wires = conductance.shape[1], wires.astype(conductance.dtype)
    blocks = -(-cols // _BLOCK)
    with_access = conductance * wires.divider(conductance)
    cells = jnp.pad(with_access, ((0, 0), (0, -cols % blocks)))  # open cells past the open ends
    sections = jnp.where(np.arange(len(cells)) < open_rows, -1, _sections(cells, wires))  # -1 is in none
    return eliminate_rows(blocks, cells, wires, sections)


def _sections(cells: jax.Array, wires: Wires) -> jax.Array:
    """Each row's section. A section ends before the growth of its trials costs a fifth of the digits.

    As in a uniform ladder, a row of cells up to g multiplies the trials by exp(arccosh(1 + r_col g / 2)).
    """
    coupling = lax.stop_gradient(wires.r_col * cells.max(axis=1))
    growth = jnp.cumsum(_worst_in_batch(jnp.arccosh(1 + coupling / 2)))
    allowed = -jnp.log(jnp.finfo(growth.dtype).eps) / 5
    multiples = growth // allowed
    return jnp.cumsum(jnp.diff(multiples, prepend=multiples[0]) > 0)


@jax.custom_batching.custom_vmap
def _worst_in_batch(growth: jax.Array) -> jax.Array:
    """Under `vmap` all arrays take the same sections; else each row would pay for masking."""
    return growth


@_worst_in_batch.def_vmap
def _(size: int, batched: list[bool], growth: jax.Array) -> tuple[jax.Array, bool]:
    return _worst_in_batch(growth.max(axis=0)), False
