"""Advance a batch of device states through straight pieces of a waveform.

A general ODE solver knows nothing of the walls at 0 and 1, and a fast device makes it crawl along them.
Here no step spans a change of the drive's sign. Within a step the state then moves one way only,
so stopping it at a wall is exact. Steps also end at thresholds and corners, where error estimates fail.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.nn import sigmoid
from jax.scipy.special import logit

from memelm.core.arrays import Array, Values

if TYPE_CHECKING:
    from memelm.devices.dynamic.memristor import Memristor

TOLERANCE = 1e-9  # on the state, per step
_MAX_STEPS = 20_000  # per piece; a device that needs more comes back as NaN
Position = TypeVar("Position")  # an array, or a pytree of them
Guess = TypeVar("Guess")


class Piece(NamedTuple):
    """A drive that goes from `start` to `end` in a straight line."""

    start: Values
    end: Values
    duration: Values
    compliance: tuple[Values, Values] | None = None  # a voltage source's limit for each sign of current
    r_series: Values | None = None  # Ω, between the source and the device


class _Progress(NamedTuple):
    attempts: int | jax.Array
    share: jax.Array  # of the piece that is done
    size: jax.Array  # of the next step, as a share
    position: jax.Array


def device_voltage(
    device: Memristor,
    by_current: bool,
    drive: Values,
    state: Values,
    compliance: tuple[Values, Values] | None = None,
    r_series: Values | None = None,
) -> Values:
    """The voltage that a source really puts across the device."""
    if by_current:
        return device.voltage(drive, state)
    if r_series is not None:
        drive = device.divided(drive, state, r_series)
    if compliance is None:
        return drive
    ceiling = device.voltage(jnp.where(drive < 0, -compliance[1], compliance[0]), state)
    return jnp.where(jnp.abs(drive) < jnp.abs(ceiling), drive, ceiling)


def to_position(device: Memristor, state: Values) -> Values:
    """The variable that is integrated. Log-odds remember how far a locking state was pushed."""
    return logit(state) if device.locks_at_ends else state


def to_state(device: Memristor, position: Values) -> jax.Array:
    return sigmoid(position) if device.locks_at_ends else jnp.clip(position, 0, 1)


def velocity(device: Memristor, by_current: bool, piece: Piece, share: Values, position: Values) -> Values:
    """Change of the position per whole piece, at `share` of the way through it."""
    drive, state = piece.start + (piece.end - piece.start) * share, to_state(device, position)
    voltage = device_voltage(device, by_current, drive, state, piece.compliance, piece.r_series)
    return piece.duration * position_rate(device, voltage, state)


def position_rate(device: Memristor, voltage: Values, state: jax.Array) -> Values:
    """Change of the position per second."""
    if not device.locks_at_ends:
        return device.rate(voltage, state)
    margin = jnp.finfo(state.dtype).eps
    state = jnp.clip(state, margin, 1 - margin)
    return device.rate(voltage, state) / (state * (1 - state))


@partial(jax.jit, static_argnames="by_current")
def advance(
    device: Memristor,
    by_current: bool,
    state: Values,
    amplitude: Values,
    width: Values,
    compliance: tuple[Values, Values] | None = None,
    r_series: Values | None = None,
) -> jax.Array:
    """The state after a rectangular pulse."""
    piece = Piece(amplitude, amplitude, width, compliance, r_series)
    position = to_position(device, jnp.asarray(state, float))
    return to_state(device, traverse(by_current, (device, piece, position, TOLERANCE)))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def traverse(by_current: bool, problem: tuple[Memristor, Piece, jax.Array, Values]) -> jax.Array:
    """The position at the end of a piece, by Dormand-Prince steps that each device sizes for itself."""
    device, piece, position, tolerance = problem
    shape = jnp.broadcast_shapes(*(jnp.shape(leaf) for leaf in jax.tree.leaves(problem)))
    tolerance = jnp.maximum(tolerance, 4 * jnp.finfo(position.dtype).eps)
    fixed, start, end = jax.lax.stop_gradient((device, piece.start, piece.end))
    levels = [0.0] if by_current else [0.0, fixed.thresholds[0], -fixed.thresholds[1]]
    crossings = [(level - start) / (end - start) for level in levels]

    def slope_at(share: Values, position: jax.Array, _: None = None) -> tuple[jax.Array, None]:
        return jnp.asarray(velocity(device, by_current, piece, share, position)), None

    def attempt(carry: _Progress) -> _Progress:
        attempts, share, size, position = carry
        stop: Values = 1.0
        for crossing in crossings:
            stop = jnp.where((share < crossing) & (crossing < stop), crossing, stop)
        step, rising = jnp.minimum(size, stop - share), start + (end - start) * (share + stop) / 2 > 0
        slope, _ = slope_at(share, position)
        if not device.locks_at_ends:  # Newton's method lands on the corner that lies ahead
            ahead = jnp.where(rising, fixed.corners[0] - position, position - fixed.corners[1])
            to_corner = jnp.fmin(step, ahead / jnp.abs(slope))
            step = jax.lax.stop_gradient(jnp.where(ahead > tolerance, to_corner, step))
        reached, error, last_slope, _ = dormand_prince(slope_at, share, position, step, slope, None)
        if not device.locks_at_ends:
            arrived = (abs(rising - position) <= tolerance) & (slope + last_slope != 0)
            reached, error = jnp.where(arrived, rising, jnp.clip(reached, 0, 1)), jnp.where(arrived, 0, error)
        error = jax.lax.stop_gradient(error / tolerance)
        accepted = ~(error > 1)  # NaN passes too, to be reported
        share = jnp.where(accepted, jnp.where(step < stop - share, share + step, stop), share)
        growth = step_growth(error)
        size = jnp.maximum(step * growth, jnp.where(growth > 1, size, 0))  # a step cut short tells little
        return _Progress(attempts + 1, share, size, jnp.where(accepted, reached, position))

    first = _Progress(0, jnp.zeros(shape), jnp.ones(shape), jnp.zeros(shape) + position)
    last = jax.lax.while_loop(lambda now: (now.attempts < _MAX_STEPS) & (now.share < 1).any(), attempt, first)
    return jnp.where(last.share < 1, jnp.nan, last.position)


def step_growth(error: jax.Array) -> jax.Array:
    """The factor on a step whose error, over the tolerance, was this."""
    # A fourth root is as good a guide as the fifth, and far cheaper.
    return jnp.fmin(jnp.maximum(0.85 * jax.lax.rsqrt(jnp.sqrt(error)), 0.1), 10)


def dormand_prince(
    slope_at: Callable[[Values, Position, Guess], tuple[Position, Guess]],
    time: Values,
    position: Position,
    step: Values,
    slope: Position,
    guess: Guess,
) -> tuple[Position, Position, Position, Guess]:
    """One step: the position reached, its error and the slope there. The stages loop, to compile but once.

    Where a slope takes an iteration, each stage hands its solution to the next as the `guess`.
    """
    from scipy.integrate import RK45 as tableau

    def moved(start: Position, weights: Array, slopes: Sequence[Position]) -> Position:
        def move(start: jax.Array, *slopes: jax.Array) -> jax.Array:
            return start + step * sum(weights[n] * each for n, each in enumerate(slopes))

        return jax.tree.map(move, start, *slopes)

    def stage(carry: tuple, row: tuple[Array, Array]) -> tuple[tuple, None]:
        (_, (_, *recent), guess), (node, weights) = carry, row
        reached = moved(position, weights, recent)
        newest, guess = slope_at(time + node * step, reached, guess)
        return (reached, (*recent, newest), guess), None

    # The newest slope comes last, so each stage's weights are padded in front.
    rows = [np.pad(row[:n], (6 - n, 0)) for n, row in enumerate([*tableau.A[1:], tableau.B], 1)]
    dtype = jnp.result_type(*jax.tree.leaves(position))
    nodes, weights, errors = (np.array(each, dtype) for each in ([*tableau.C[1:], 1], rows, tableau.E))
    zeros = jax.tree.map(jnp.zeros_like, position)
    first = position, (*[zeros] * 6, jax.tree.map(jnp.add, zeros, slope)), guess
    (reached, slopes, guess), _ = jax.lax.scan(stage, first, (nodes, weights))
    return reached, jax.tree.map(jnp.abs, moved(zeros, errors, slopes)), slopes[-1], guess


def _traverse_jvp(by_current: bool, problems: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    """Devices are independent, so one forward pass per input gives derivatives that `grad` can transpose."""
    leaves, structure = jax.tree.flatten(problems[0])
    moving = {n: t for n, t in enumerate(jax.tree.leaves(tangents[0])) if not isinstance(t, SymbolicZero)}

    def nudged(nudges: jax.Array) -> tuple[jax.Array, jax.Array]:
        shifted = {n: leaves[n] + nudge for n, nudge in zip(moving, nudges, strict=True)}
        inputs = [shifted.get(n, leaf) for n, leaf in enumerate(leaves)]
        position = traverse.fun(by_current, jax.tree.unflatten(structure, inputs))
        return position, position

    partials, position = jax.jacfwd(nudged, has_aux=True)(jnp.zeros(len(moving)))
    return position, jnp.asarray(sum(partials[..., n] * tangent for n, tangent in enumerate(moving.values())))


traverse.defjvp(_traverse_jvp, symbolic_zeros=True)
