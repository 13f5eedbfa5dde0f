"""Cell statistics from the states between which a device cycles."""

import jax.numpy as jnp

from memelm.core.arrays import Array, pytree
from memelm.devices.statistical.base import CellStatistics, Draw


@pytree
class StateStatistics(CellStatistics):
    """Lognormal cells whose median is the target. Between the states, σ is interpolated in ln G.

    A wide high-resistance state has a tail that would pass the other state. A cell that fails to reset only
    stays on, so that is where the tail ends.
    """

    median: Array  # (states,) S, rising
    sigma: Array  # (states,) of ln G

    def programmed(self, targets: Array, draw: Draw) -> Array:
        sigma = jnp.interp(jnp.log(targets), jnp.log(self.median), self.sigma)
        normals = draw("landing")
        still_on = self.median[-1] * jnp.exp(self.sigma[-1] * jnp.maximum(normals, 0))
        return jnp.minimum(targets * jnp.exp(sigma * normals), still_on)
