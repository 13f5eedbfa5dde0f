"""What variation does to a model's score, over many chips."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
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
    """`scores` has a row per chip and a column per strategy. `software` is the score without hardware."""

    scores: pd.DataFrame
    software: float
    trial: Trial

    @property
    def scoring(self) -> str:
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
        """Each strategy's mean, standard deviation, least and greatest score."""
        return self.scores.agg(["mean", "std", "min", "max"]).T

    def yield_at(self, threshold: float | None = None, confidence: float = 0.95) -> pd.DataFrame:
        """Each strategy's share of chips that reach `threshold` or the pass mark, with its interval."""
        check_share("confidence", confidence)
        threshold = self.pass_mark if threshold is None else threshold
        share, low, high = share_interval(
            passes(self.scores.to_numpy().T, threshold, self.baseline), confidence
        )
        return pd.DataFrame({"yield": share, "low": low, "high": high}, self.scores.columns)

    def chip(self, index: int) -> Chip:
        return self.trial.chip(index)

    def model(self, index: int = 0) -> Studied:
        """The model trained on one of the chips."""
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
    """Score a model on many chips of a design. The model's own `hardware` is ignored.

    Parameters
    ----------
    strategies : which readouts to score
        "nominal" is solved on the design with no faults, noise or wires; "population" on simulated chips
        that are never scored; "per_chip" on the chip that is scored.
    scoring : a scikit-learn scorer or its name; by default the task's own measure
    progress : called after each chip
    spark : a SparkSession, or a master such as "local[4]", on which to score the chips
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
