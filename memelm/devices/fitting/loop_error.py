"""How well a curve matches a measured loop."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import least_squares

from memelm.devices.measurements.loops import IV

_NEAR_ZERO = 0.03  # share of the peak voltage within which a reading is mostly offset and noise
_GRID = 100  # voltages at which the branches are compared
_LEAST_GAP = 0.5  # a narrower loop, about 5 % between its branches, is not worth more weight


@dataclass(frozen=True)
class Errors:
    """Three errors, since a curve with no memory can have a small RMS error."""

    gap: float  # of the gap between the rising and falling branches, as a share of the measured gap
    rms: float  # of the current, as a share of its peak
    log: float  # RMS of log10 |current| away from 0 V, in decades

    @property
    def excess(self) -> np.ndarray:
        """Each error over what a good fit allows."""
        return np.array([self.gap / GOOD.gap, self.rms / GOOD.rms, self.log / GOOD.log])

    def __str__(self) -> str:
        return f"loop gap {self.gap:.1%}, RMS {self.rms:.1%} of peak, log {self.log:.2f} decade"


GOOD = Errors(gap=0.25, rms=0.05, log=0.2)


def away_from_zero(iv: IV) -> np.ndarray:
    return abs(iv.voltage) > _NEAR_ZERO * abs(iv.voltage).max()


def current_floor(iv: IV) -> float:
    """The scale i0 of asinh(i / i0), which is a logarithm that passes through zero."""
    return float(np.percentile(abs(iv.current[away_from_zero(iv) & (iv.current != 0)]), 3))


def branch_at(iv: IV, branch: slice, voltages: np.ndarray) -> sparse.csr_array:
    """The matrix that interpolates one branch's values. Rows for voltages that it misses are empty."""
    order = branch.start + np.argsort(iv.voltage[branch], kind="stable")
    place = np.interp(voltages, iv.voltage[order], np.arange(len(order)), left=-1, right=-1)
    rows = np.flatnonzero(place >= 0)
    below = np.minimum(place[rows].astype(int), len(order) - 2)
    share = place[rows] - below
    entries = np.r_[1 - share, share], (np.r_[rows, rows], np.r_[order[below], order[below + 1]])
    return sparse.csr_array(entries, shape=(len(voltages), len(iv.voltage)))


def mean_branches(iv: IV, voltages: np.ndarray) -> tuple[np.ndarray, sparse.csr_array, sparse.csr_array]:
    """The voltages that are swept both ways, and matrices that give the mean rising and falling branch."""
    sums = [sparse.csr_array((len(voltages), len(iv.voltage))) for _ in range(2)]
    for branch in iv.branches:
        sums[int(iv.swept[branch][-1] < iv.swept[branch][0])] += branch_at(iv, branch, voltages)
    counts = [total.sum(axis=1) for total in sums]
    both = np.flatnonzero((counts[0] > 0) & (counts[1] > 0))
    rising, falling = (
        sparse.diags_array(1 / n[both]) @ total[both] for total, n in zip(sums, counts, strict=True)
    )
    return voltages[both], rising, falling


def gap_matrix(iv: IV) -> sparse.csr_array:
    """Maps a value per point to the rising minus the falling branch, averaged over the cycles."""
    _, rising, falling = mean_branches(iv, np.linspace(iv.voltage.min(), iv.voltage.max(), _GRID + 2)[1:-1])
    return rising - falling


def loop_errors(iv: IV, current: np.ndarray) -> Errors:
    """Compare a model's `current` with the measured one."""
    floor, gap = current_floor(iv), gap_matrix(iv)
    measured, fitted = (gap @ np.arcsinh(values / floor) for values in (iv.current, current))
    logged = away_from_zero(iv) & (iv.current != 0)
    decades = np.log10(np.maximum(abs(current[logged]), 1e-6 * floor) / abs(iv.current[logged]))
    return Errors(
        float(np.linalg.norm(fitted - measured) / max(float(np.linalg.norm(measured)), 1e-9)),
        float(np.sqrt(np.mean((current - iv.current) ** 2)) / abs(iv.current).max()),
        float(np.sqrt(np.mean(decades**2))),
    )


class Loss:
    """Residuals whose squares sum to about those of the three errors, each over what a good fit allows."""

    def __init__(self, iv: IV) -> None:
        self.measured, self.floor, gap = iv.current, current_floor(iv), gap_matrix(iv)
        self.squashed = np.arcsinh(iv.current / self.floor)
        self.gap = gap / (GOOD.gap * max(float(np.linalg.norm(gap @ self.squashed)), _LEAST_GAP))
        self.linear = 1 / (GOOD.rms * abs(iv.current).max() * np.sqrt(len(iv.current)))
        self.log = np.where(away_from_zero(iv), 1, 0.3) / (GOOD.log * np.log(10) * np.sqrt(len(iv.current)))

    def residuals(self, current: np.ndarray) -> np.ndarray:
        squashed = np.arcsinh(current / self.floor) - self.squashed
        return np.r_[self.linear * (current - self.measured), self.log * squashed, self.gap @ squashed]

    def jacobian(self, current: np.ndarray, current_derivatives: np.ndarray) -> np.ndarray:
        """The residuals' derivatives, from those of the current."""
        squashed = current_derivatives / np.hypot(self.floor, current)[:, None]
        return np.r_[self.linear * current_derivatives, self.log[:, None] * squashed, self.gap @ squashed]


def memoryless_current(iv: IV) -> np.ndarray:
    """The best curve with no state, g sinh(b v) / b on each side: what any model has to beat."""
    loss, side, peak = Loss(iv), (iv.voltage < 0).astype(int), abs(iv.voltage).max()
    positive, negative = (limit or np.inf for limit in iv.compliance)

    def curve(logarithms: np.ndarray) -> np.ndarray:
        size, bend = np.exp(logarithms.reshape(2, 2)[:, side])
        return np.clip(size * np.sinh(bend * iv.voltage / peak) / bend, -negative, positive)

    typical = np.log(np.median(abs(iv.current)) + loss.floor)
    bounds = [typical - 40] * 2 + [-3] * 2, [typical + 10] * 2 + [4.5] * 2
    best = least_squares(
        lambda x: loss.residuals(curve(x))[: 2 * len(side)], [typical] * 2 + [0] * 2, bounds=bounds
    )
    return curve(best.x)
