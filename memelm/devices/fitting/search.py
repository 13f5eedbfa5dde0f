"""Least squares for one model on one measured loop: many starts, of which the better go on."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.optimize import least_squares
from scipy.stats import qmc

from memelm.core.arrays import padded_size
from memelm.devices.dynamic.memristor import Memristor
from memelm.devices.dynamic.search_ranges import Scales, Side
from memelm.devices.dynamic.simulation import current_limits
from memelm.devices.fitting.loop_error import Loss, current_floor
from memelm.devices.fitting.sensitivity import Loop, Unknowns, current_derivatives, follow
from memelm.devices.measurements.loops import IV

_DRAWS = 48  # starting points that are screened, per polarity
# The share of starts that go on, and the evaluations that each gets.
_ROUNDS = ((1.0, 15), (0.4, 30), (0.12, 60))


class Problem:
    """One model in one connection, on the first `n_fitted` points of a loop that has times."""

    def __init__(self, model: type[Memristor], iv: IV, polarity: int, n_fitted: int) -> None:
        self.polarity, self.n_fitted, self.loss = polarity, n_fitted, Loss(iv[:n_fitted])
        self.loop = self._seen_by_device(iv)
        scales = _scales(polarity * iv.voltage, abs(iv.current), np.ptp(self.loop.time) / len(iv.branches))
        space = model.search_space(scales)
        self.unknowns = Unknowns(scales, model, tuple(space))
        # The offset is counted in floors, and may be up to twice what the meter reads at 0 V.
        at_zero = iv.current[abs(iv.voltage) <= 0.003 * np.ptp(iv.voltage)]
        self.offset_unit = current_floor(iv)
        reach = 2 * abs(np.median(at_zero.tolist() or 0)) / self.offset_unit + 0.2
        ranges = [*np.log(list(space.values())), (1e-6, 0.02, 0.98, 1 - 1e-6), (-reach, 0, 0, reach)]
        self.least, self.low, self.high, self.most = np.array(ranges).T
        self._latest: tuple[bytes, np.ndarray, jax.Array] | None = None

    def _seen_by_device(self, iv: IV) -> Loop:
        """Padded with points that take no time, so that similar loops share compiled code."""
        assert iv.time is not None
        extra = (0, padded_size(len(iv.time)) - len(iv.time))
        time, voltage = (np.pad(values, extra, "edge") for values in (iv.time, self.polarity * iv.voltage))
        return Loop(time, voltage, current_limits(iv.compliance[:: self.polarity]))

    def device(self, values: np.ndarray) -> Memristor:
        return jax.tree.map(float, follow(self.unknowns, values, self.loop)[0])

    def follow(self, values: np.ndarray, iv: IV) -> tuple[np.ndarray, np.ndarray]:
        """The current that a meter would read from the device along any loop, and its state."""
        with jax.enable_x64(True):
            trace = follow(self.unknowns, values, self._seen_by_device(iv.timed()))[1]
        current, state = (np.asarray(part)[: len(iv.voltage)] for part in (trace.current, trace.state))
        return self.polarity * current + self.offset_unit * values[-1], state

    def _solve(self, values: np.ndarray) -> tuple[np.ndarray, jax.Array]:
        if self._latest is None or self._latest[0] != values.tobytes():
            trace = follow(self.unknowns, values, self.loop)[1]
            current = np.nan_to_num(np.asarray(trace.current)[: self.n_fitted], nan=1e6).clip(-1e6, 1e6)
            reading = self.polarity * current + self.offset_unit * values[-1]
            self._latest = values.tobytes(), reading, trace.state
        return self._latest[1:]

    def residuals(self, values: np.ndarray) -> np.ndarray:
        return self.loss.residuals(self._solve(values)[0])

    def jacobian(self, values: np.ndarray) -> np.ndarray:
        current, states = self._solve(values)
        padded = np.asarray(current_derivatives(self.unknowns, values, self.loop, states))
        derivatives = self.polarity * np.nan_to_num(padded[: self.n_fitted]).clip(-1e6, 1e6)
        derivatives[:, -1] = self.offset_unit
        return self.loss.jacobian(current, derivatives)

    def at(self, values: np.ndarray) -> "Attempt":
        return Attempt(float(np.sum(self.residuals(values) ** 2)), self, values)

    def descend(self, start: np.ndarray, evaluations: int) -> "Attempt":
        bounds = self.least, self.most
        best = least_squares(
            self.residuals, start.clip(*bounds), self.jacobian, bounds, ftol=1e-4, max_nfev=evaluations
        )
        return Attempt(2 * best.cost, self, best.x)

    def undetermined(self, values: np.ndarray) -> tuple[str, ...]:
        """Parameters that sit at a limit of the search, or that the data does not fix to a factor of two."""
        residuals, jacobian = self.residuals(values), self.jacobian(values)
        # A model's errors run in streaks, so the points count for fewer than their number.
        streak = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-30), 0, 0.99)
        variance = max(residuals @ residuals, 1e-6) * (1 + streak) / (self.n_fitted * (1 - streak))
        covariance = np.linalg.inv(jacobian.T @ jacobian / variance + np.eye(len(values)) / 100)
        points = values, *(values + 1e-6 * np.eye(len(values)))
        nudged = [follow(self.unknowns, point, self.loop)[0] for point in points]
        logarithms = np.log([[float(d.parameters()[name]) for name in self.unknowns.names] for d in nudged])
        change = (logarithms[1:] - logarithms[0]) / 1e-6
        spread = np.sqrt(abs(np.einsum("ap,ab,bp->p", change, covariance, change)))
        at_limit = np.minimum(values - self.least, self.most - values)[:-2] < 0.004
        return tuple(np.array(self.unknowns.names)[(2 * spread > np.log(2)) | at_limit].tolist())


class Attempt(NamedTuple):
    cost: float
    problem: Problem
    values: np.ndarray


def search(model: type[Memristor], iv: IV, n_fitted: int, seed: int) -> Attempt:
    """Try both connections. A model with more parameters gets more starts."""
    best: list[Attempt] = []
    for polarity in (1, -1):
        problem = Problem(model, iv, polarity, n_fitted)
        shares = qmc.LatinHypercube(len(problem.low), rng=seed).random(_DRAWS)
        screened = [problem.at(problem.low + (problem.high - problem.low) * share) for share in shares]
        best += sorted(screened, key=_cost)[: len(problem.low) // 3 + 1]
    n_starts = len(best)
    for share, evaluations in _ROUNDS:
        going_on = best[: max(round(share * n_starts), 1)]
        best = sorted((problem.descend(values, evaluations) for _, problem, values in going_on), key=_cost)
    return best[0]


def _cost(attempt: Attempt) -> float:
    return attempt.cost


def _scales(voltage: np.ndarray, size: np.ndarray, duration: float) -> Scales:
    def side(sign: int) -> Side:
        if (sign * voltage).max() < 0.02 * abs(voltage).max():
            return side(-sign)  # never swept
        peak = (sign * voltage).max()
        swept = sign * voltage > 0.05 * peak
        low = swept & (abs(voltage) <= np.percentile(abs(voltage[swept]), 25))
        least = 1e-9 * size.max()
        chords = np.maximum(np.percentile(size[low] / abs(voltage[low]), [15, 85]), least / peak)
        g_on, b_on = _upper_branch(abs(voltage[swept]), np.maximum(size[swept], least))
        most, reached = max(size[swept].max(), least), sign * voltage[swept]
        near_most = reached[size[swept] >= 0.8 * most]
        holding = near_most.min() if peak in near_most else peak
        switching = reached[size[swept] < 0.3 * most].max(initial=0)
        return Side(peak, most, chords[0], chords[1], g_on, b_on, holding, switching)

    return Scales(side(1), side(-1), duration)


def _upper_branch(voltage: np.ndarray, current: np.ndarray) -> tuple[float, float]:
    """g and b of the curve g sinh(b v) / b that bounds the points from above, short of their peak."""
    order = np.lexsort((-current, voltage))
    voltage, current = voltage[order], current[order]
    is_upper = (current == np.maximum.accumulate(current)) & (current < 0.8 * current.max())
    is_upper[0] = True
    slopes = np.geomspace(0.05, 200, 100)[:, None] / voltage.max()
    log_g = np.log(current[is_upper] * slopes / np.sinh(slopes * voltage[is_upper]))
    typical = np.median(log_g, axis=1, keepdims=True)  # the first point may lie on the other branch
    best = np.median(abs(log_g - typical), axis=1).argmin()
    return float(np.exp(typical[best, 0])), float(slopes[best, 0])
