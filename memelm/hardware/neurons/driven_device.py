"""A memristor under rectangular pulses, from a source of current or of voltage."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from joblib import cpu_count
from scipy.special import expit, logit

from memelm.core.arrays import Array, Values, float64, pytree, static
from memelm.devices.dynamic.integrate import advance, device_voltage
from memelm.devices.dynamic.memristor import Drive, Memristor

# A device's speed only scales time, so one long pulse shows what a pulse does at every speed.
# Times are in pulse widths. After a few early ones they are even in t / (1 + t), which needs no logarithm.
EVEN_STEPS = 768
_SHARES = np.arange(1, EVEN_STEPS) / EVEN_STEPS
_EARLY = np.geomspace(1e-6, 1e-3, 20)
TIMES = np.r_[0, _EARLY, _SHARES / (1 - _SHARES)]
EVEN_TIMES = np.r_[0, len(_EARLY) + 1 : len(TIMES)]  # positions in TIMES
NOMINAL_TIME = EVEN_TIMES[EVEN_STEPS // 2]
BATCH = 128  # amplitudes that are followed together

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


@pytree
class DrivenDevice:
    """source -> resistor -> device. An amplitude is in amperes or volts, and a positive one sets it."""

    device: Memristor
    r_series: float | None  # Ω
    drive: Drive = static()

    @property
    def has_closed_form(self) -> bool:
        return not self._divides and self.device.has_closed_form(self.drive)

    @property
    def _divides(self) -> bool:
        return self.drive == "flux" and self.r_series is not None

    def voltage(self, amplitude: Values, state: Values) -> Values:
        """Across the device alone."""
        return device_voltage(self.device, self.drive == "charge", amplitude, state, r_series=self.r_series)

    def current(self, amplitude: Values, state: Values) -> Values:
        return (
            amplitude
            if self.drive == "charge"
            else self.device.current(self.voltage(amplitude, state), state)
        )

    def source_voltage(self, amplitude: Values, state: Values) -> Values:
        if self.drive == "flux":
            return amplitude
        return self.voltage(amplitude, state) + (0 if self.r_series is None else self.r_series) * amplitude

    def amplitude(self, voltage: Values, state: Values) -> Values:
        """That puts `voltage` across the device."""
        current = self.device.current(voltage, state)
        return current if self.drive == "charge" else voltage + (self.r_series or 0) * current

    def limit(self, supply: float, state: float) -> float:
        """The amplitude that takes the whole of a supply of either sign."""
        if self.drive == "flux":
            return supply
        return float(DrivenDevice(self.device, self.r_series, "flux").current(supply, state))

    @float64
    def after(self, state: Values, amplitude: Values, width: Values) -> Values:
        """The state after a pulse."""
        if self._divides:
            return advance(self.device, False, state, amplitude, width, r_series=self.r_series)
        return self.device.after_pulse(state, self.drive, amplitude, width)

    def travel_time(self, start: float, goal: float, amplitudes: np.ndarray) -> np.ndarray:
        """Seconds from one state to another: the integral of dx / rate, so no ODE has to be solved."""
        first, last = logit(np.clip([start, goal], 1e-9, 1 - 1e-9))
        path = expit(first + (last - first) * (_NODES + 1) / 2)
        rates = np.asarray(self.device.rate(self.voltage(amplitudes[:, None], path), path))
        with np.errstate(divide="ignore", over="ignore"):
            return abs((last - first) * path * (1 - path) / rates) @ _WEIGHTS / 2

    def states(self, start: float, amplitudes: Array, width: float) -> np.ndarray:
        """The state under each amplitude at each of `TIMES`, (amplitudes, times)."""
        padded = np.pad(amplitudes, (0, -len(amplitudes) % BATCH), "edge")
        follow = partial(_follow, self, float(start), width=float(width))
        with ThreadPoolExecutor(cpu_count()) as pool:
            return np.concatenate([*pool.map(follow, padded.reshape(-1, BATCH))])[: len(amplitudes)]


@float64
@jax.jit
def _follow(driven: DrivenDevice, start: float, amplitudes: Array, width: float) -> Array:
    if driven.has_closed_form:
        return jnp.asarray(driven.after(start, amplitudes[:, None], width * TIMES))

    def step(state: jax.Array, seconds: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = jnp.asarray(driven.after(state, amplitudes, seconds))
        return state, state

    first = jnp.full(amplitudes.shape, start, amplitudes.dtype)
    return jax.lax.scan(step, first, width * np.diff(TIMES, prepend=0))[1].T
