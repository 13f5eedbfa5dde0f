"""Where a fit looks for a model's parameters."""

from typing import NamedTuple


class Range(NamedTuple):
    """A positive parameter's limits, and the narrower span from which searches start."""

    least: float
    low: float
    high: float
    most: float

    @classmethod
    def around(cls, value: float, spread: float = 2.0, reach: float = 1e4) -> "Range":
        return cls(value / reach, value / spread, value * spread, value * reach)

    @classmethod
    def ratio(cls, value: float) -> "Range":
        """An on/off ratio. Keeping it above 1 leaves the polarity to say which way the device switches."""
        return cls(1.001, max(value / 1.5, 1.05), max(value * 2, 1.5), 1e4 * max(value, 1))


class Side(NamedTuple):
    """Rough sizes of one polarity of a sweep."""

    voltage: float  # V, the peak
    current: float  # A, the peak
    g_low: float  # S, of the less conductive branch at low voltage
    g_high: float  # S, of the more conductive
    g_on: float  # S, of that branch as g sinh(b v) / b, up to where it meets the peak current
    b_on: float  # 1/V
    holding: float  # V, from which the current stays near its peak, as it does at a compliance
    switching: float  # V, the greatest at which it is far below


class Scales(NamedTuple):
    """Rough sizes of a sweep, as the device sees it: `pos` is the side that sets it."""

    pos: Side
    neg: Side
    duration: float  # s, of one branch

    @property
    def rates(self) -> Range:
        """Rates, at the peak voltage, that would move the state during the sweep."""
        return Range(*(rate / self.duration for rate in (1e-3, 3, 1e3, 1e9)))
