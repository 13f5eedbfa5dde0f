"""`memelm compare`: cross-validate models on the same folds, and test their differences."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from memelm.cli import options
from memelm.cli.progress import progress_bar


def command(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="One or more data files.")],
    model: Annotated[
        list[str], Option(metavar="NAME[:KEY=VALUE,...]", help="A model, as for train; repeat it for each.")
    ],
    target: options.Target = None,
    drop: options.Drop = None,
    task: options.Task = None,
    design: options.Design = None,
    cost: Annotated[
        Path | None, Option(metavar="FILE", help="A cost matrix; it becomes the measure.")
    ] = None,
    scoring: options.Scoring = None,
    folds: Annotated[int, Option(min=2, help="Folds of cross-validation.")] = 5,
    repeats: Annotated[int, Option(min=1, help="How many times to draw the folds.")] = 1,
    seed: options.Seed = 0,
    pdf: options.Pdf = False,
    out: options.OutFolder = options.DEFAULT_OUT,
) -> None:
    """Score models on the same folds of each file, in software or on --design, then rank and test them."""
    import memelm
    from memelm.cli.data import read_data
    from memelm.core.files import staged_folder
    from memelm.readers.datasets.cost_matrix import load_cost
    from memelm.report.compare import FIGURE_FILES, write_comparison

    circuit = memelm.Design.resolve(design) if design else None
    paths = list({path.resolve(): path for path in data}.values())  # a file counts once in the tests
    clash = len({path.name for path in paths}) < len(paths)
    datasets = {str(path) if clash else path.name: read_data(path, target, drop, task) for path in paths}
    tasks: list[str] = [dataset.task for dataset in datasets.values()]
    specs = [spec for given in model for spec in ([given] if ":" in given else given.split(","))]
    models = {spec: _build(spec, tasks, seed, circuit) for spec in specs}

    with staged_folder(out, replacing=FIGURE_FILES) as stage, progress_bar("Fitting") as progress:
        result = memelm.compare(
            models,
            datasets,
            design=circuit,
            folds=folds,
            repeats=repeats,
            scoring=scoring,
            cost=partial(load_cost, cost) if cost else None,
            seed=seed,
            progress=progress,
        )
        if result.scores.isna().all(axis=None):
            first = result.failures.iloc[0]
            raise ValueError(f"Every model failed. {first['model']} on {first['data']}: {first['error']}")
        write_comparison(result, stage, pdf)
    echo(result)
    echo(f"Wrote {out / 'compare.html'} and compare-*.csv beside it.")


def _build(spec: str, tasks: list[str], seed: int, design: Any) -> Any:
    """A model that suits none of the data is built all the same, so that its failure is reported."""
    from memelm.cli.models import build_model

    errors = []
    for task in (*tasks, "multiclass", "regression"):
        try:
            model = build_model(spec, task, seed=seed)
        except ValueError as error:
            errors.append(error)
            continue
        on_chip = design is not None and model.get_params().keys() & {"hardware", "estimator"}
        return build_model(spec, task, seed=seed, hardware=design.chip(seed)) if on_chip else model
    raise errors[0]
