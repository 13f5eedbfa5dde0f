"""Tables of a design that hold measured numbers. `memelm fit-device` writes them."""

from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from memelm.devices.statistical.levels import LevelStatistics
from memelm.devices.statistical.states import StateStatistics
from memelm.hardware.programming.write_verify import MeasuredCells
from memelm.hardware.tables.quantities import Siemens, SiemensOrZero, at_most
from memelm.hardware.tables.table import DesignTable, NonNegative, Positive

Conductances = Annotated[tuple[Siemens, ...], Field(min_length=2, max_length=4096)]
Sizes = tuple[SiemensOrZero, ...]
LogSizes = tuple[Annotated[NonNegative, at_most(6, "a deviation of a natural logarithm")], ...]


def _check_columns(conductance: tuple[float, ...], **columns: tuple[float, ...] | None) -> None:
    if any(low >= high for low, high in pairwise(conductance)):
        raise ValueError("conductance must rise from each value to the next.")
    for name, column in columns.items():
        if column is not None and len(column) != len(conductance):
            raise ValueError(f"{name} has {len(column)} values, and conductance has {len(conductance)}.")


class RetentionDesign(DesignTable):
    """The same levels, read again later."""

    age: Positive
    """s since programming, under the conditions of the measurement."""
    mean: Conductances
    """S, each level's mean."""
    sigma: Sizes
    """S, each level's standard deviation."""
    correlation: tuple[Annotated[float, Field(ge=-1, le=1, strict=True)], ...]
    """Within each level, the correlation of a cell's conductance with its previous read."""


class LevelsDesign(DesignTable):
    """Where cells land when they are programmed to each of several levels."""

    conductance: Conductances
    """S, each level's mean, rising. With cycle_sigma or cell_sigma, it is the median."""
    sigma: Sizes | None = None
    """S, each level's standard deviation over cells."""
    cycle_sigma: LogSizes | None = None
    """In place of sigma: each level's standard deviation of ln G between the cycles of one device."""
    cell_sigma: LogSizes | None = None
    """The same between devices. A cell is programmed once, so it has a draw of both."""
    discrete: StrictBool = False
    """Whether cells can be set to these levels only. If not, the spread is interpolated between them."""
    retention: tuple[RetentionDesign, ...] = ()
    """Later reads, in order of age."""

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        spreads = {"sigma": self.sigma, "cycle_sigma": self.cycle_sigma, "cell_sigma": self.cell_sigma}
        _check_columns(self.conductance, **spreads)
        if (self.sigma is None) == (self.cycle_sigma is None and self.cell_sigma is None):
            raise ValueError("give either sigma, or cycle_sigma and cell_sigma.")
        if self.retention and self.sigma is None:
            raise ValueError("retention needs sigma, in place of cycle_sigma and cell_sigma.")
        for read in self.retention:
            _check_columns(self.conductance, **{f"retention.{k}": v for k, v in read if k != "age"})
        if any(first.age >= second.age for first, second in pairwise(self.retention)):
            raise ValueError("retention must be in order of age, with no age twice.")
        return self

    def build(self) -> LevelStatistics | StateStatistics:
        if self.sigma is None:
            spread = np.hypot(self.cycle_sigma or 0.0, self.cell_sigma or 0.0)
            return StateStatistics(np.array(self.conductance), spread)
        later = self.retention
        return LevelStatistics(
            ages=np.array([0.0, *(read.age for read in later)]),
            mean=np.array([self.conductance, *(read.mean for read in later)]),
            sigma=np.array([self.sigma, *(read.sigma for read in later)]),
            correlation=np.reshape([read.correlation for read in later], (len(later), len(self.conductance))),
        )


class PulsesDesign(DesignTable):
    """What one pulse does at each of several conductances. A direction that is left out goes to its end."""

    conductance: Conductances
    """S before the pulse, rising. Cells stay between the first and the last."""
    set_step: Sizes | None = None
    """S, the mean rise under a SET pulse."""
    set_sigma: Sizes | None = None
    """S, its standard deviation per pulse."""
    reset_step: Sizes | None = None
    """S, the mean fall under a RESET pulse."""
    reset_sigma: Sizes | None = None
    """S, its standard deviation per pulse."""

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        _check_columns(**dict(self))
        if not (self.set_step or self.reset_step):
            raise ValueError("give set_step, reset_step or both.")
        if (self.set_sigma and not self.set_step) or (self.reset_sigma and not self.reset_step):
            raise ValueError("set_sigma needs set_step, and reset_sigma needs reset_step.")
        return self

    def build(self) -> MeasuredCells:
        levels = np.array(self.conductance)

        def column(values: Sizes | None, absent: float) -> np.ndarray:
            return np.full_like(levels, absent) if values is None else np.array(values)

        beyond = 1e9 * levels[-1]  # reaches the end at any cell's speed
        return MeasuredCells(
            levels,
            column(self.set_step, beyond),
            column(self.set_sigma, 0),
            column(self.reset_step, beyond),
            column(self.reset_sigma, 0),
        )
