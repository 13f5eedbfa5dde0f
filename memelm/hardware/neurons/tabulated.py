"""A memristor neuron with no closed form, whose pulse is solved once and then interpolated.

The table holds what a read finds, over three axes:

    reset  even in the start's log-odds, if the reset is noisy
    speed  even in speed / (1 + speed), from one long pulse, since speed only scales time
    z      even in z / (|z| + 4), so dense where the curve is steep, and ending at the supply
"""

from dataclasses import fields
from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit, logit

from memelm.core.activations import ACTIVE_RANGE
from memelm.core.arrays import Array, Values, is_traced, namespace, pytree
from memelm.core.tracing import unfused
from memelm.hardware.neurons.base import NOMINAL, Deviation
from memelm.hardware.neurons.driven_device import EVEN_STEPS, EVEN_TIMES, TIMES
from memelm.hardware.neurons.memristor import MemristorNeuron

_TOLERANCE = 5e-5  # of the output: half of what a check against ngspice allows
_POINTS = 1535  # along z
_RESETS, _RESET_STEP = np.arange(-2, 3), 1.5  # standard deviations; past its ends the table goes on in a line


@pytree
class PulseTable:
    """Siemens or ohms, whichever the neuron's output is linear in, (resets, speeds, z)."""

    values: Array
    first: float  # warped z
    step: float
    reset_step: float

    def __call__(self, z: Array, deviation: Deviation) -> Array:
        # The table's own error is far above float32's, which is quicker.
        speed, reset, z, first, step, reset_step = (
            jnp.asarray(each, jnp.float32)
            for each in (deviation.speed, deviation.reset, z, self.first, self.step, self.reset_step)
        )
        places = (
            reset / reset_step + len(self.values) // 2,
            jnp.minimum(EVEN_STEPS * speed / (1 + speed), EVEN_STEPS - 1),
            (_warped(z) - first) / step,
        )
        # Look-ups would keep XLA from vectorising the steps before them.
        return unfused(_interpolated, jnp.asarray(self.values), places).astype(float)


@pytree
class TabulatedNeuron(MemristorNeuron):
    """For compiled code alone: no model holds one."""

    table: PulseTable | None = None

    def __call__(self, z: Array, deviation: Deviation = NOMINAL) -> Array:
        assert self.table is not None
        found = self.table(self.clipped(z), deviation)
        return self.output(
            found * deviation.resistance if self.reading == "resistance" else deviation.resistance / found
        )


def tabulated(neuron: MemristorNeuron, speed: Values, reset_sigma: float | None) -> MemristorNeuron:
    """The neuron with a table, unless it needs none or the table is too coarse at these lasting speeds."""
    if is_traced(neuron, reset_sigma) or neuron.limits is None or neuron.driven.has_closed_form:
        return neuron
    # No error in the log-odds moves a start that is fully on.
    reset_step = _RESET_STEP * float(reset_sigma or 0) * (float(neuron.initial_state) < 1)
    quick, errors = _tabulated(jax.tree.map(float, neuron), reset_step)
    error = np.interp(1.0 if is_traced(speed) else speed, TIMES[EVEN_TIMES][1:-1], errors, np.inf, np.inf)
    return quick if np.max(error) <= _TOLERANCE else neuron


@lru_cache(maxsize=8)
def _tabulated(neuron: MemristorNeuron, reset_step: float) -> tuple[TabulatedNeuron, np.ndarray]:
    """Also returns the output's greatest error at each speed but the first and the last."""
    first, step = _z_axis(neuron)
    warped = np.clip(first + step * np.arange(_POINTS), -0.9999, 0.9999)
    amplitudes = neuron.polarity * (neuron.bias + neuron.gain * ACTIVE_RANGE * warped / (1 - abs(warped)))
    starts = expit(logit(neuron.initial_state) + (reset_step * _RESETS if reset_step else np.zeros(1)))
    values = np.stack([_read(neuron, start, amplitudes) for start in starts])
    with jax.core.eval_context():  # the cache outlives any trace
        table = PulseTable(jax.device_put(values), first, step, reset_step or 1.0)
    ends = np.array([neuron.r_low, neuron.r_high])
    full_scale = np.ptp(ends if neuron.reading == "resistance" else 1 / ends)
    parts = {each.name: getattr(neuron, each.name) for each in fields(MemristorNeuron)}
    return TabulatedNeuron(**parts, table=table), _errors(values[len(values) // 2]) / full_scale


def _read(neuron: MemristorNeuron, start: float, amplitudes: np.ndarray) -> np.ndarray:
    states = neuron.driven.states(start, amplitudes, neuron.width)[:, EVEN_TIMES].T
    siemens = np.asarray(neuron.device.current(neuron.read_voltage, states)) / neuron.read_voltage
    siemens = np.maximum(siemens, 1e-30)  # some models are open at a state of 0
    return (1 / siemens if neuron.reading == "resistance" else siemens).astype(np.float32)


def _warped(z: Array) -> Array:
    return z / (namespace(z).abs(z) + ACTIVE_RANGE)


def _z_axis(neuron: MemristorNeuron) -> tuple[float, float]:
    """The first warped z and the step. Even points fall on the thresholds, where the curve has corners."""
    rising, falling = neuron.device.thresholds
    onsets = np.asarray(neuron.driven.amplitude(np.array([rising, -falling]), neuron.initial_state))
    corners = _warped((neuron.polarity * onsets - neuron.bias) / neuron.gain)
    low, high = _warped(np.array(neuron.z_range))
    pair = (high - low) / (_POINTS // 2 - 1)  # two steps
    if (apart := np.ptp(corners)) > 4 * pair:
        pair = apart / np.floor(apart / pair)
    corner = corners[np.argmin(np.abs(corners))]
    return float(corner - pair * np.ceil((corner - low) / pair)), float(pair / 2)


def _errors(values: np.ndarray) -> np.ndarray:
    """Half of how far points lie off the line between their neighbours: too much by 2 where it is smooth."""
    along_z = np.abs(np.diff(values[1:-1], 2, axis=1)[:, ::2]).max(axis=1) / 2
    along_speed = np.abs(np.diff(values, 2, axis=0)).max(axis=1) / 2
    return (along_z + along_speed) / 2


def _interpolated(table: jax.Array, places: tuple[jax.Array, ...]) -> jax.Array:
    """Linear along each axis, at fractional indices."""
    index, axes, stride = jnp.int32(0), [], table.size
    for size, place in zip(table.shape, places, strict=True):
        stride //= size
        if size > 1:
            below = jnp.clip(place.astype(jnp.int32), 0, size - 2)
            index += stride * below
            axes.append((stride, place - below))

    def between(offset: int, axes: list[tuple[int, jax.Array]]) -> jax.Array:
        if not axes:
            return table.ravel().at[index + offset].get(mode="promise_in_bounds", wrap_negative_indices=False)
        (stride, share), *rest = axes
        low, high = between(offset, rest), between(offset + stride, rest)
        return low + share * (high - low)

    return between(0, axes)
