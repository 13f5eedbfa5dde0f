"""What variation does to a model's score, over many chips."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from memelm.core.arrays import Data
from memelm.core.shown import ShownInNotebook
from memelm.hardware.chip import Chip
from memelm.hardware.design import Design
from memelm.models.checks import check_count
from memelm.models.scoring import Scoring
from memelm.studies.baseline import pass_mark, passes
from memelm.studies.chips import chip_scores, map_chips
from memelm.studies.intervals import check_share, share_interval
from memelm.studies.protocol import Studied
from memelm.studies.spark.session import optional_session
from memelm.studies.trial import STRATEGIES, Trial


@dataclass(frozen=True)
class Study(ShownInNotebook):
    """A model's scores on many chips, as `monte_carlo` returns them. Greater is better.

    Attributes
    ----------
    scores : DataFrame, (chips, strategies)
        Each chip's score under each strategy.
    software : float
        The score without hardware.
    """

    scores: pd.DataFrame
    software: float
    trial: Trial = field(repr=False)

    @property
    def scoring(self) -> str:
        """The measure's name, such as "accuracy"."""
        return self.trial.scorer.name

    @cached_property
    def baseline(self) -> float:
        """The best score of a guess that ignores the features. A chip that does no better never passes."""
        return self.trial.baseline_score()

    @property
    def pass_mark(self) -> float:
        """The score of a chip that keeps 98 % of software's lead over the baseline."""
        return pass_mark(self.software, self.baseline)

    def summary(self) -> pd.DataFrame:
        """A row per strategy, with the `mean`, `std`, `min` and `max` of its scores."""
        return self.scores.agg(["mean", "std", "min", "max"]).T

    def yield_at(self, threshold: float | None = None, confidence: float = 0.95) -> pd.DataFrame:
        """The share of chips that reach a score.

        Parameters
        ----------
        threshold : float, optional
            The score to reach; by default `pass_mark`.
        confidence : float
            The level of the interval.

        Returns
        -------
        DataFrame
            A row per strategy: the `yield`, from 0 to 1, and its interval from `low` to `high`.
        """
        check_share("confidence", confidence)
        threshold = self.pass_mark if threshold is None else threshold
        share, low, high = share_interval(
            passes(self.scores.to_numpy().T, threshold, self.baseline), confidence
        )
        return pd.DataFrame({"yield": share, "low": low, "high": high}, self.scores.columns)

    def chip(self, index: int) -> Chip:
        """The chip of that row of `scores`."""
        return self.trial.chip(index)

    def model(self, index: int = 0) -> Studied:
        """The model trained on the chip of that row of `scores`, ready to save or export."""
        chip = self.chip(index)
        return self.trial.model("per_chip", chip, self.trial.layers(chip)).set_params(hardware=chip)


def monte_carlo(
    model: Studied,
    design: Design,
    X: Data,
    y: Data,
    X_test: Data,
    y_test: Data,
    n_chips: int = 100,
    seed: int = 0,
    strategies: Sequence[str] = STRATEGIES,
    scoring: Scoring = None,
    progress: Callable[[], object] = lambda: None,
    spark: Any = None,
) -> Study:
    """Score a model on many chips of a design.

    Parameters
    ----------
    model : an ELM or a NetworkClassifier
        It need not be fitted, and its own `hardware` is ignored.
    design : Design
        The circuit that the chips are made to.
    X, y, X_test, y_test : arrays or tables
        The training rows and the test rows, as `fit` takes them.
    n_chips : int
        How many chips to score.
    seed : int
        Fixes the chips, and the model's weights if it has no `random_state`.
    strategies : sequence of str
        Which readouts to score. "nominal" is solved on the design with no faults, noise or wires;
        "population" on simulated chips that are never scored; "per_chip" on the chip that is scored.
    scoring : str or scorer, optional
        A scikit-learn scorer or its name; by default the task's own measure.
    progress : function
        Called after each chip, with no arguments.
    spark : SparkSession or str, optional
        A session, or a master such as "local[4]", on which to score the chips.

    Returns
    -------
    Study
        Each chip's scores, and from them the yield.

    Examples
    --------
    >>> import memelm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model, design = memelm.ELMClassifier(16, random_state=0), memelm.Design.preset()
    >>> split = X[::2], y[::2], X[1::2], y[1::2]
    >>> study = memelm.monte_carlo(model, design, *split, n_chips=4, strategies=["per_chip"])
    >>> study.yield_at(0.8).round(2)
              yield  low  high
    per_chip    1.0  0.4   1.0
    """
    check_count("n_chips", n_chips)
    session = optional_session(spark)
    split = (X, y, X_test, y_test)
    trial = Trial.prepare(model, design, split, seed=seed, strategies=strategies, scoring=scoring)
    software = trial.software_score()
    rows = []
    tasks = [(None, chip) for chip in range(n_chips)]
    with closing(map_chips(lambda _: trial, chip_scores, tasks, session)) as chips:
        for scores in chips:
            rows.append(scores)
            progress()
    return Study(pd.DataFrame(rows, columns=list(trial.strategies)).rename_axis("chip"), software, trial)
