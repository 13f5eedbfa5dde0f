"""From the conductances that cells should have to those that they get."""

import jax
import jax.numpy as jnp

from memelm.core.arrays import Array, Values, pytree
from memelm.core.tracing import straight_through
from memelm.devices.statistical.base import CellStatistics, Drift
from memelm.hardware.keyed_random import lognormal, normal, uniform
from memelm.hardware.programming.write_verify import WriteLog, Writer

_FLOOR = 1e-3  # of g_min: where a model would leave a cell open or negative


@pytree
class Programmed:
    """Cells as a chip has them."""

    conductance: Array  # (rows, cols), S
    read_sigma: Array | None  # S, each cell's standard deviation from read to read
    writing: WriteLog | None


@pytree
class Programming:
    """A design's lasting cell errors, as numbers that can be traced. None means absent.

    A cell is written, by write-verify or with a drawn error; scattered by `sigma`; and then aged.
    A stuck cell takes part in none of these.
    """

    g_min: float
    g_max: float
    sigma: float
    stuck_off: float
    stuck_on: float
    read_share: float | None = None  # of its conductance, by which a cell scatters from read to read
    statistics: CellStatistics | None = None
    writer: Writer | None = None
    drift: Drift | None = None
    age: float | None = None

    def write(self, targets: Array, key: Array) -> Programmed:
        rows, cols = jnp.arange(len(targets)), targets.shape[1]
        lottery = uniform(key, "stuck", rows, cols)

        def draw(effect: str) -> Array:
            return normal(key, effect, rows, cols)

        def unless_stuck(conductance: Values) -> Array:
            conductance = jnp.where(lottery < self.stuck_off, self.g_min, conductance)
            return jnp.where(lottery > 1 - self.stuck_on, self.g_max, conductance)

        def positive(conductance: Array) -> Array:
            return jnp.maximum(conductance, _FLOOR * self.g_min)

        written, log = targets, None
        if self.writer is not None:
            written, log = self.writer(jax.lax.stop_gradient(targets), unless_stuck(jnp.nan), key)
            written = positive(straight_through(written, targets))
        elif self.statistics is not None:
            written = positive(self.statistics.programmed(targets, draw))
        aged = written = written * lognormal(self.sigma, draw("programming"))
        if self.statistics is not None and self.age is not None:
            aged = positive(self.statistics.aged(aged, targets, self.age, draw))
        if self.drift is not None and self.age is not None:
            aged = positive(self.drift(aged, self.age, draw("drift")))
        aged = unless_stuck(aged)
        return Programmed(aged, self._read_sigma(unless_stuck(written), aged), log)

    def _read_sigma(self, written: Array, aged: Array) -> Array | None:
        age = 0.0 if self.age is None else self.age
        measured = None if self.statistics is None else self.statistics.read_sigma(written, aged, age)
        if self.read_share is None:
            return measured
        return jnp.hypot(self.read_share * aged, 0 if measured is None else measured)
