"""Arguments and options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Argument, Option

DEFAULT_OUT = Path("memelm-out")
_MEASURES_PAST_ONE = ("mutual_info_score", "positive_likelihood_ratio")

Data = Annotated[
    Path, Argument(metavar="DATA", help="A CSV, TSV, xlsx, ARFF, Mulan, MEKA, KEEL or npz file.")
]
OptionalData = Annotated[
    Path | None, Argument(metavar="[DATA]", help="A data file. Default: scikit-learn's digits.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.npz from train or run.")]
Target = Annotated[list[str] | None, Option(help="The label column; repeat it for several.")]
Drop = Annotated[list[str] | None, Option(help="A column to leave out; repeat it for several.")]
Test = Annotated[Path | None, Option(help="A file of test rows.")]
Design = Annotated[str | None, Option(metavar="FILE", help="A design file, or the name of a preset.")]
Model = Annotated[
    str | None,
    Option(metavar="NAME[:KEY=VALUE,...]", help="The model, such as boosted:n_hidden=100. Default: elm."),
]
Neurons = Annotated[int | None, Option(min=1, help="Hidden neurons. Default: the model's own.")]
Chips = Annotated[
    int | None,
    Option(
        min=1, help="How many chips. Default: 100 for run and 50 for sweep, or fewer for a large network."
    ),
]
TestRows = Annotated[
    int | None,
    Option(min=2, help="Score at most this many rows. Default: all, or fewer for a large network."),
]
NoBudget = Annotated[bool, Option("--no-budget", help="Leave out the error budgets, which take longest.")]
Pdf = Annotated[bool, Option("--pdf", help="Write each figure as PDF too, beside its SVG and CSV files.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seeds the model, the split and the chips.")]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the results.")]
Task = Annotated[
    str | None, Option(help="classification, regression or multilabel. Default: guessed from the labels.")
]
Scoring = Annotated[
    str | None, Option(help="A measure, such as balanced_accuracy or g_mean. Default: the task's own.")
]
Spark = Annotated[str | None, Option(metavar="MASTER", help="Score the chips on Spark, such as local[4].")]


class DataOptions(NamedTuple):
    path: Path | None
    target: list[str] | None
    drop: list[str] | None
    task: str | None
    test: Path | None
    test_rows: int | None


def check_score(option: str, score: float | None, scoring: str | None) -> None:
    """Refuse a goal that no chip could reach, such as a percentage."""
    if score is not None and not (math.isfinite(score) and (score <= 1 or scoring in _MEASURES_PAST_ONE)):
        raise ValueError(f"{option} is a score of at most 1, such as 0.95 for 95 %; got {score:g}.")
