"""For values that JAX may be tracing: derivatives of steps that have none, and checks."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from memelm.core.accelerator import on_cpu
from memelm.core.arrays import Array, is_traced


def require(holds: Array | np.bool_ | bool, message: str) -> None:
    """Raise ValueError unless this holds throughout. Under `jit` that happens when the value is known."""

    def check(holds: Array | np.bool_ | bool) -> None:
        if not np.all(holds):
            raise ValueError(message)

    if is_traced(holds):
        jax.debug.callback(check, holds)
    else:
        check(holds)


def computed_once(values: Array) -> Array:
    """The same values, for a broadcast. XLA would repeat the steps before for each entry, but for a division.

    An optimization barrier does not serve: on a CPU it is gone before the steps are fused.
    """
    return values / jnp.where(values == values, 1, values) if is_traced(values) else values


def unfused(function: Callable[..., Array], *arguments: Any) -> Array:
    """`function(*arguments)` in a loop of its own. On a CPU, XLA fuses across anything but a branch."""
    if not on_cpu():
        return function(*arguments)
    like, always = jax.eval_shape(function, *arguments), jax.lax.optimization_barrier(True)
    return jax.lax.cond(always, function, lambda *_: jnp.zeros(like.shape, like.dtype), *arguments)


def straight_through(actual: Array, ideal: Array) -> Array:
    """`actual`, with the derivative of `ideal`: rounding, say, is differentiated as if it were exact."""
    return _straight_through(jax.lax.stop_gradient(actual), ideal) if is_traced(ideal) else actual


@jax.custom_jvp
def _straight_through(actual: Array, ideal: Array) -> Array:
    return actual


@_straight_through.defjvp
def _(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    return _straight_through(*primals), tangents[1].astype(primals[0].dtype)
