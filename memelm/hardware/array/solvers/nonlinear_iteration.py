"""Finds the cells' voltages in an array of nonlinear cells, for a few input vectors at once.

    across = source - Z law(across)

Z = Z_row + Z_col, the drop along both wires, is two matrix products. A field has a value for each cell and
vector, in the shape (rows, vectors, cols) that makes both products plain ones. Relaxation is cheap and goes
first, and Newton's method takes the vectors on which it stalls.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from memelm.core.arrays import Array, Values
from memelm.hardware.array.wires import Wires

Field = jax.Array
Law = Callable[[Field], Array]  # voltages to currents, cell by cell

_RELAXATION_PASSES = 40
_NEWTON_STEPS = 100
_LEAST_DAMPING = 1e-9


class Lines(NamedTuple):
    """Z_row and Z_col, in ohms: the volts lost at one cell of a line per ampere through another."""

    row: Array  # (cols, cols), with the access resistance
    col: Array  # (rows, rows)

    @classmethod
    def of(cls, wires: Wires, rows: int, cols: int) -> Self:
        """Two cells' currents share the segments from the nearer cell to the driver, or to the sense node."""
        along, down = (jnp.arange(1, n + 1, dtype=jnp.result_type(wires.r_row)) for n in (cols, rows))
        row = wires.r_driver + wires.r_row * jnp.minimum(along, along[:, None])
        row += wires.r_access * (along == along[:, None])
        return cls(row, jnp.add(wires.r_sense, wires.r_col * jnp.minimum(down, down[:, None])[::-1, ::-1]))

    def along_rows(self, currents: Array) -> Field:
        drops = jnp.matmul(currents.reshape(-1, len(self.row)), self.row, precision="highest")
        return drops.reshape(currents.shape)

    def along_cols(self, currents: Array) -> Field:
        drops = jnp.matmul(self.col, currents.reshape(len(self.col), -1), precision="highest")
        return drops.reshape(currents.shape)

    def __call__(self, currents: Array) -> Field:
        return self.along_rows(currents) + self.along_cols(currents)


class Relaxation(NamedTuple):
    """The constants of `_relax`."""

    g: jax.Array  # S, the cells' typical slope
    loaded: Lines  # (1 + g Z)⁻¹ Z: each line with g from every cell to ground
    omega: jax.Array  # Young's factor of over-relaxation
    least_rate: jax.Array  # a pass is not trusted to shrink the error by more than this factor
    slope_ratio: jax.Array  # the steepest slope over g: it magnifies a drop's error in the currents
    worth_trying: jax.Array  # the rows and the columns are coupled weakly enough

    @classmethod
    def of(cls, lines: Lines, g: jax.Array, steepest: jax.Array) -> Self:
        loaded = Lines(*(jnp.linalg.solve(jnp.eye(len(z), dtype=z.dtype) + g * z, z) for z in lines))
        # About the top eigenvalue of g z: how much of an error each line hands on to the others.
        row, col = (g * _ratio((z.sum(axis=0) ** 2).sum(), z.sum()) for z in loaded)
        own = g * (loaded.row[0, 0] - loaded.row[0, -1])  # a cell's own drop does not average out
        omega, least_rate = 2 / (1 + jnp.sqrt(1 - row * col)), jnp.minimum(0.1 + 4 * own, 1)
        slope_ratio = jnp.maximum(_ratio(steepest, g), 1)
        return cls(g, loaded, omega, least_rate, slope_ratio, jnp.maximum(row, col) < 0.75)


def cell_voltages(law: Law, source: Field, lines: Lines, relaxation: Relaxation) -> Field:
    """The field `across`, with NaN for a vector that does not converge."""
    precision = 4e-6 if source.dtype == jnp.float32 else 1e-11
    across, converged = _relax(law, source, relaxation, precision)
    return _newton(law, source, lines, precision * _peak(source), across, converged[None, :, None])


def slopes(law: Law, across: Field) -> Field:
    return jax.jvp(law, (across,), (jnp.ones_like(across),))[1]


class _Pass(NamedTuple):
    number: int | jax.Array
    row_drop: Field
    col_drop: Field
    row_means: jax.Array  # (rows, vectors): every cell shows in its row's mean drop
    col_ends: jax.Array  # (cols, vectors): the drop at a column's end follows its output
    change: jax.Array  # (vectors,): of those two in this pass, relative
    converged: jax.Array  # (vectors,)
    improving: jax.Array  # some other vector still gains enough from a pass


def _relax(law: Law, source: Field, relaxation: Relaxation, precision: float) -> tuple[Field, jax.Array]:
    """Line over-relaxation: solve the rows and then the columns, as if every cell had the slope g.

        drawn     = law(source - row_drop - col_drop) + g row_drop
        row_drop += omega (loaded_row drawn - row_drop)
        col_drop += omega (loaded_col (drawn + g (col_drop - row_drop)) - col_drop)

    If the change shrinks by `rate` a pass, the error that remains is change rate / (1 - rate).
    """
    g, loaded, omega, least_rate, slope_ratio, worth_trying = relaxation
    scale = abs(source).mean(axis=(0, 2)) / slope_ratio

    def one_pass(last: _Pass) -> _Pass:
        drawn = law(source - last.row_drop - last.col_drop) + g * last.row_drop
        row_drop = last.row_drop + omega * (loaded.along_rows(drawn) - last.row_drop)
        col_target = loaded.along_cols(drawn + g * (last.col_drop - row_drop))
        col_drop = last.col_drop + omega * (col_target - last.col_drop)
        means, ends = row_drop.mean(axis=2), col_drop[-1].T
        change = _ratio(abs(means - last.row_means).mean(axis=0), scale)
        change += _ratio(abs(ends - last.col_ends).max(axis=0), abs(ends).max(axis=0))
        rate = jnp.where(last.number, _ratio(change, last.change), 0.5)
        converged = change * jnp.clip(rate, least_rate, 1) <= precision * jnp.maximum(1 - rate, 0.1)
        converged &= jnp.isfinite(means.sum(axis=0) + ends.sum(axis=0))  # XLA's max may skip a NaN
        number, improving = last.number + 1, (~converged & (rate < 0.8)).any()
        return _Pass(number, row_drop, col_drop, means, ends, change, converged, improving)

    # The first guess is near the drops of an array whose cells are all g.
    driven = source.mean(axis=2, keepdims=True)
    share_lost, col_rise = g * loaded.row.sum(axis=0), g * loaded.along_cols(driven)
    row_drop = (driven - col_rise * (1 - share_lost.mean())) * share_lost
    col_drop = col_rise * (1 - share_lost)
    means, ends, none_yet = row_drop.mean(axis=2), col_drop[-1].T, scale < 0
    start = _Pass(0, row_drop, col_drop, means, ends, scale, none_yet, worth_trying)
    end = lax.while_loop(lambda last: last.improving & (last.number < _RELAXATION_PASSES), one_pass, start)
    return source - end.row_drop - end.col_drop, end.converged


class _NewtonStep(NamedTuple):
    number: int | jax.Array
    across: Field
    converged: jax.Array  # (1, vectors, 1)


class _LineSearch(NamedTuple):
    damping: jax.Array  # (1, vectors, 1)
    finished: bool | jax.Array


def _newton(
    law: Law, source: Field, lines: Lines, tolerance: jax.Array, across: Field, converged: jax.Array
) -> Field:
    """Damped Newton steps from 0 V, for the vectors that have not converged.

        (1 + Z slope) update = residual = source - across - Z law(across)
        across += damping update

    The damping is halved from 1 until |residual|² falls by the share damping / 2.
    """

    def residual_at(across: Field) -> Field:
        return source - across - lines(law(across))

    def step(last: _NewtonStep) -> _NewtonStep:
        residual = jnp.where(last.converged, 0, residual_at(last.across))
        slope = slopes(law, last.across)
        update, solved = conjugate_gradients(lambda volts: slope * volts, residual, lines)
        converged = solved & (_peak(update) <= tolerance)

        def halve(search: _LineSearch) -> _LineSearch:
            damping = search.damping
            reached = residual_at(last.across + damping * update)
            better = _dot(reached, reached) < (1 - damping / 2) * _dot(residual, residual)
            accepted = better | converged | (damping < _LEAST_DAMPING)
            return _LineSearch(jnp.where(accepted, damping, damping / 2), accepted.all())

        undamped = _LineSearch(jnp.ones_like(tolerance), False)
        damping = lax.while_loop(lambda search: ~search.finished, halve, undamped).damping
        no_more_to_gain = ((damping < _LEAST_DAMPING) | converged).all()
        number = jnp.where(no_more_to_gain, _NEWTON_STEPS, last.number + 1)
        return _NewtonStep(number, last.across + damping * update, converged)

    def iterate(across: Field) -> Field:
        start = _NewtonStep(0, jnp.where(converged, across, 0), converged)
        end = lax.while_loop(lambda last: (last.number < _NEWTON_STEPS) & ~last.converged.all(), step, start)
        return jnp.where(end.converged, end.across, jnp.nan)

    return lax.cond(converged.all(), lambda across: across, iterate, across)


class _ConjugateStep(NamedTuple):
    number: int | jax.Array
    x: Field  # V
    r: Field  # A, the residual
    z_r: Field  # Z r
    p: Field  # A, the search direction
    z_p: Field  # Z p
    r_z_r: jax.Array  # r·Z r, before this step


def conjugate_gradients(
    slope: Callable[[Field], Field], b: Field, lines: Lines | Callable[[Field], Field], floor: Values = 0.0
) -> tuple[Field, jax.Array]:
    """Solve (1 + Z slope) x = b to a thousandth of b, or to `floor` volts. Say for which vectors that held.

    With x = b - Z i, the currents obey (1 + slope Z) i = slope b, which is symmetric in the product u·Z v.
    """
    scale = jnp.where((peak := _peak(b)) > 0, peak, 1)  # squares of small residuals would underflow
    b, goal, limit = b / scale, jnp.maximum(1e-3, floor / scale), 100 + 4 * (b.shape[0] + b.shape[2])

    def step(last: _ConjugateStep) -> _ConjugateStep:
        r_z_r = _dot(last.r, last.z_r)
        beta = _ratio(r_z_r, last.r_z_r)
        p, z_p = last.r + beta * last.p, last.z_r + beta * last.z_p
        a_p = p + slope(z_p)
        alpha = _ratio(r_z_r, _dot(z_p, a_p)) * (_peak(last.z_r) > goal)  # a solved vector stays put
        r = last.r - alpha * a_p
        return _ConjugateStep(last.number + 1, last.x - alpha * z_p, r, lines(r), p, z_p, r_z_r)

    zero, r = jnp.zeros_like(b), slope(b)
    start = _ConjugateStep(0, b, r, lines(r), zero, zero, jnp.zeros_like(scale))
    end = lax.while_loop(lambda last: (last.number < limit) & (_peak(last.z_r) > goal).any(), step, start)
    return end.x * scale, _peak(end.z_r) <= goal


def _peak(field: Field) -> jax.Array:
    return abs(field).max(axis=0, keepdims=True).max(axis=2, keepdims=True)


def _dot(first: Field, second: Field) -> jax.Array:
    return (first * second).sum(axis=0, keepdims=True).sum(axis=2, keepdims=True)


def _ratio(top: jax.Array, bottom: jax.Array) -> jax.Array:
    return jnp.where(bottom == 0, 0, top / bottom)
