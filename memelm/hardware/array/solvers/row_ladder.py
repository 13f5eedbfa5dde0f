"""One row of cells and its wire: a resistor ladder, whose response to the columns has a closed form.

Node j of the wire has the cell g[j], and the segment r[j] on its driver's side. With the columns grounded,

    load[j]   = g[j] + load[j+1] / (1 + r[j+1] load[j+1])        S, from node j to the open end
    source[j] = r[j] + source[j-1] / (1 + source[j-1] g[j-1])    Ω, from node j back to the driver
    nepers[j] = nepers[j-1] + ln(1 + r[j] load[j])               attenuation from the driver to node j
    Z[j, j]   = source[j] / (1 + source[j] load[j])              Ω, from node j to ground
    Z[j, k]   = Z[k, j] = Z[j, j] exp(nepers[j] - nepers[k])     volts at node k >= j per ampere into node j
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from memelm.core.arrays import Array, Values

Pair = tuple[jax.Array, jax.Array]


class Ladder(NamedTuple):
    """A row's Z in blocks of columns, whose products cost less than the whole matrix's.

    Within a block, Z[j, k] = near[j] far[k] for j <= k. Between blocks, that decays by their `nepers`.
    """

    g: jax.Array  # (blocks, size)
    near: jax.Array
    far: jax.Array
    nepers: jax.Array  # (blocks,), at each block's first node
    within: jax.Array  # (blocks, size, size): 1 - Z g


def ladders(conductance: Array, r_row: Values, r_driver: Values, blocks: int) -> Ladder:
    """Every row's ladder, stacked."""
    cells = jnp.transpose(conductance)
    segments = jnp.full(len(cells), r_row).at[0].add(r_driver)

    def towards_driver(beyond: jax.Array, node: Pair) -> Pair:
        g, r = node
        load = beyond + g
        return load / (1 + r * load), load

    def towards_open_end(before: Pair, node: tuple[jax.Array, jax.Array, jax.Array]) -> tuple[Pair, Pair]:
        (source, nepers), (g, r, load) = before, node
        source, nepers = source + r, nepers + jnp.log1p(r * load)
        return (source / (1 + source * g), nepers), (source / (1 + source * load), nepers)

    zero = jnp.zeros_like(cells[0])
    _, loads = lax.scan(towards_driver, zero, (cells, segments), reverse=True)
    _, along = lax.scan(towards_open_end, (zero, zero), (cells, segments, loads))
    g, z_diagonal, nepers = (part.T.reshape(len(zero), blocks, -1) for part in (cells, *along))
    far = jnp.exp(nepers[..., :1] - nepers)
    near, j = z_diagonal / far, jnp.arange(g.shape[-1])
    upper = near[..., :, None] * far[..., None, :]
    z = jnp.where(j[:, None] <= j, upper, upper.mT)
    return Ladder(g, near, far, nepers[..., 0], (j[:, None] == j) - z * g[..., None, :])


def respond(ladder: Ladder, voltage: jax.Array, driver: jax.Array | None = None) -> Pair:
    """The row's response to `voltage` on the columns, (cols, trials), and to `driver` volts on its driver.

    across      = voltage - Z (g voltage) - exp(-nepers) driver    on each cell, column minus row
    into_driver = sum(exp(-nepers) g voltage)                      amperes, if the driver is grounded
    """
    g, near, far, nepers, within = ladder
    trials = voltage.reshape(*g.shape, -1)
    # Other blocks see a block only through two sums.
    outwards, inwards = (_product((g * side)[:, None], trials)[:, 0] for side in (near, far))
    decay = jnp.exp(jnp.where(np.tri(len(g), k=-1, dtype=bool), nepers - nepers[:, None], -jnp.inf))
    driver_side, open_side = decay @ outwards, jnp.vstack([decay.T, jnp.exp(-nepers)]) @ inwards
    if driver is not None:
        driver_side += jnp.exp(-nepers)[:, None] * driver
    beyond = far[:, :, None] * driver_side[:, None] + near[:, :, None] * open_side[:-1, None]
    return (_product(within, trials) - beyond).reshape(voltage.shape), open_side[-1]


def _product(matrices: jax.Array, trials: jax.Array) -> jax.Array:
    """`matrices @ trials`, term by term. XLA fuses that with what follows, and is slow on small products."""
    terms = [matrices[:, :, k, None] * trials[:, None, k] for k in range(trials.shape[1])]
    return sum(terms[1:], terms[0])


def sensitivities(g: jax.Array, across: jax.Array, adjoint: jax.Array) -> tuple[jax.Array, ...]:
    """Derivatives for a row's g, r_row and r_driver, from the cells' voltages in a circuit and its adjoint.

    Cell j's current runs through place[j] = j + 1 segments. With products = across adjointᵀ,

        d/dg[j]     = products[j, j]
        d/dr_row    = -sum(min(place[j], place[k]) g[j] g[k] products[j, k])
        d/dr_driver = -sum(g[j] g[k] products[j, k])
    """
    across, adjoint = (part.reshape(*g.shape, -1) for part in (across, adjoint))
    products = across @ adjoint.mT  # within each block
    place = jnp.arange(1, g.size + 1, dtype=g.dtype).reshape(g.shape)
    shared = jnp.minimum(place[:, :, None], place[:, None])
    within = (shared * g[:, :, None] * g[:, None] * products).sum()
    # Between blocks the minimum is the nearer block's, so each needs only sum(g u) and sum(place g u).
    sums, adjoint_sums = (
        (jnp.stack([g, g * place], axis=1) @ u).reshape(2 * len(g), -1) for u in (across, adjoint)
    )
    pairs, plain, placed = sums @ adjoint_sums.T, slice(0, None, 2), slice(1, None, 2)
    between = jnp.tril(pairs[plain, placed] + pairs[placed, plain].T, -1).sum()
    return jnp.diagonal(products, axis1=1, axis2=2).ravel(), -within - between, -pairs[plain, plain].sum()
