"""One cell's state after a constant pulse, from the time that it takes to reach each state.

    time(state) = ∫ d state / rate          charge(state) = ∫ current d time

All states on the way are evaluated at once. A stepping solver takes them in turn, and needs a hundred steps
for a set that runs away. Between two states the rate is taken as exponential, which it nearly is.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from memelm.core.arrays import Array, Values

_SHARES = np.linspace(0, 1, 96)  # of the way, in each pass
_PASSES = 2  # each divides the interval in which the last one's time ran out
_STILL = 1e-100  # of the range, per pulse


def after_pulse(
    response: Callable[[Array], tuple[Values, Values]], start: Array, wall: Array
) -> tuple[jax.Array, jax.Array]:
    """The state reached and the mean current. `response` gives the move per pulse, and the current."""

    def one_pass(last: tuple, _: None) -> tuple[tuple, tuple[jax.Array, jax.Array]]:
        first, far, left, charge = last
        states = first + (far - first) * _SHARES
        rates, currents = map(jnp.asarray, response(states))
        pace = 1 / (abs(rates) + _STILL)
        times = abs(states[1] - states[0]) * _logarithmic_mean(pace[:-1], pace[1:])
        is_done = jnp.cumsum(times) <= left
        done = jnp.minimum(is_done.sum(), len(times) - 1)
        spent = jnp.where(np.arange(len(times)) < done, times, 0)
        left, charge = left - spent.sum(), charge + spent @ (currents[:-1] + currents[1:]) / 2
        return (states[done], states[done + 1], left, charge), (times[done], currents[done])

    zero = jnp.zeros(())
    (first, far, left, charge), (times, currents) = lax.scan(
        one_pass, (start, wall, zero + 1, zero), length=_PASSES
    )
    share = jnp.where(left < times[-1], left / times[-1], 1)
    return share * (far - first) + first, charge + left * currents[-1]


def _logarithmic_mean(first: jax.Array, second: jax.Array) -> jax.Array:
    logarithm = jnp.log(first / second)
    return jnp.where(abs(logarithm) < 1e-6, first, (first - second) / logarithm)
