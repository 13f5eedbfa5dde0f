"""One rectangular pulse on an array, with every cell's state free to move.

    d state / dt  = rate(voltage, state)
    d energy / dt = power

The wires have no capacitance, so the voltages follow from the states at each instant. All cells take the same
Dormand-Prince steps, and each stage solves the network from the last one's solution.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from memelm.core.arrays import Array, Values
from memelm.devices.dynamic.integrate import dormand_prince, position_rate, step_growth, to_position, to_state
from memelm.hardware.writing.network import Network, Solution

_STATE_TOLERANCE = 2e-5  # per step, as a share of the largest change so far
_ENERGY_TOLERANCE = 1e-4
_LEAST_CHANGE = 1e-11  # of a state: below this, rounding is the error
_PRECISION = 5e-4  # of a Newton step, as a share of the applied voltage
_FIRST_CHANGE = 0.03  # of the fastest state, in the first step
_MAX_STEPS = 20_000
_LEAST_STEP = 1e-30


class Outcome(NamedTuple):
    states: Array
    energy: Array  # J; NaN if the pulse did not converge
    voltages: Array  # across the memristors, at the start
    final_voltages: Array


class _Integrated(NamedTuple):
    position: jax.Array  # (rows, cols): the states, or their log-odds where they lock at the ends
    energy: jax.Array


class _Progress(NamedTuple):
    attempts: int | jax.Array
    size: jax.Array  # of the next step, as a share of the pulse
    first: jax.Array  # the memristors' voltages at the start
    share: jax.Array  # that is done
    reached: _Integrated
    slope: _Integrated
    solution: Solution


def transient(network: Network, states: Array, applied: Array, width: Values) -> Outcome:
    device, precision = network.device, _PRECISION * jnp.abs(applied).max()

    def slope_at(position: jax.Array, guess: Solution, step_start: jax.Array) -> tuple[_Integrated, Solution]:
        now = to_state(device, position)
        solution = network.solve(now, guess, precision)
        rate = held(jnp.asarray(position_rate(device, solution.device, now)), step_start)
        return _Integrated(rate * width, solution.power * width), solution

    def held(rate: jax.Array, position: jax.Array) -> jax.Array:
        """A state that begins a step at a wall does not push into it."""
        at_wall = jnp.where(rate > 0, position >= 1, position <= 0)
        return rate if device.locks_at_ends else jnp.where(at_wall, 0, rate)

    def attempt(last: _Progress) -> _Progress:
        start, step = last.reached.position, jnp.minimum(last.size, 1 - last.share)
        reached, errors, slope, solution = dormand_prince(
            lambda _, stage, guess: slope_at(stage.position, guess, start),
            last.share,
            last.reached,
            step,
            last.slope._replace(position=held(last.slope.position, start)),
            last.solution,
        )
        moved, state_errors = to_state(device, reached.position), errors.position
        if device.locks_at_ends:
            state_errors *= moved * (1 - moved)
        else:
            reached = reached._replace(position=moved)
        largest = jnp.maximum(abs(moved - states).max(), _LEAST_CHANGE)
        error = jnp.maximum(
            state_errors.max() / (_STATE_TOLERANCE * largest),
            errors.energy / (_ENERGY_TOLERANCE * abs(reached.energy) + 1e-300),
        )
        is_finite = jnp.isfinite(errors.position.sum() + errors.energy)
        error = jnp.where(is_finite, error, jnp.inf)  # a shorter step may converge
        share = jnp.where(step < 1 - last.share, last.share + step, 1.0)
        kept = jax.tree.map(partial(jnp.where, error <= 1), (share, reached, slope, solution), last[3:])
        size = jnp.where(last.attempts, step * step_growth(error), _FIRST_CHANGE / abs(slope.position).max())
        first = jnp.where(last.attempts, last.first, solution.device)
        return _Progress(last.attempts + 1, jnp.where(is_finite, size, step / 10), first, *kept)

    def goes_on(last: _Progress) -> jax.Array:
        can_step = (last.attempts == 0) | (last.size > _LEAST_STEP)
        return (last.share < 1) & (last.attempts < _MAX_STEPS) & can_step

    # A first step of no length finds the slope, so that the network's solver is compiled but once.
    zero, rest = jnp.zeros(()), network.at_rest(applied)
    start = _Integrated(jnp.asarray(to_position(device, states)), zero)
    unknown = _Integrated(jnp.zeros(states.shape), zero)
    end = lax.while_loop(goes_on, attempt, _Progress(0, zero, rest.device, zero, start, unknown, rest))
    energy = jnp.where(end.share < 1, jnp.nan, end.reached.energy)
    return Outcome(to_state(device, end.reached.position), energy, end.first, end.solution.device)
