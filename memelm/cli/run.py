"""`memelm run`: from a design to scores across chips, checked in ngspice."""

import itertools
from contextlib import suppress
from typing import Annotated

from typer import Exit, Option, echo

from memelm.cli import options
from memelm.cli.options import network as with_network
from memelm.cli.progress import if_stopped, progress_bar

_CHIPS = 100


def command(
    data: options.OptionalData = None,
    design: options.Design = None,
    chips: options.Chips = None,
    model: options.Model = None,
    neurons: options.Neurons = None,
    network: with_network.Network = None,
    digital: with_network.Digital = None,
    no_adapt: with_network.NoAdapt = False,
    fine_tune: with_network.FineTune = None,
    scale: with_network.Scale = None,
    shift: with_network.Shift = None,
    threshold: Annotated[
        float | None,
        Option(
            help="The score that a good chip reaches. Default: 98 % of the way from guessing to software."
        ),
    ] = None,
    scoring: options.Scoring = None,
    target: options.Target = None,
    drop: options.Drop = None,
    test: options.Test = None,
    test_rows: options.TestRows = None,
    task: options.Task = None,
    seed: options.Seed = 0,
    spark: options.Spark = None,
    no_budget: options.NoBudget = False,
    pdf: options.Pdf = False,
    out: options.OutFolder = options.DEFAULT_OUT,
) -> None:
    """Score a model or a network on many simulated chips, check one in ngspice, and write a report."""
    given = with_network.NetworkOptions(network, digital, no_adapt, fine_tune, scale, shift)
    given.check(data, model=model, neurons=neurons)
    import memelm
    from memelm.cli.data import check_not_an_input
    from memelm.cli.jobs import open_job
    from memelm.cli.jobs.examine import examine
    from memelm.core.files import staged_folder
    from memelm.report.run import FIGURE_FILES, FIGURE_FOLDER
    from memelm.spice.exporting import exported_in
    from memelm.spice.ngspice.install import NgspiceMissing, find_ngspice
    from memelm.studies.sweep.journal import MANIFEST

    options.check_score("--threshold", threshold, scoring)
    files = ("report.html", "results.json", "model.npz", *FIGURE_FILES, *exported_in(out))
    for name in files:
        check_not_an_input(out / name, data, test, design, network)
    if (out / MANIFEST).exists():
        raise ValueError(f"{out} holds a sweep, whose report this would replace. Choose another --out.")
    source = options.DataOptions(data, target, drop, task, test, test_rows)
    job = open_job(given, source, design, model, neurons, seed, scoring)
    n_chips = chips or job.chips(_CHIPS)
    stopped = if_stopped(f"Nothing in {out} was changed.")
    with staged_folder(out, replacing=files) as stage, stopped:
        with suppress(NgspiceMissing):  # an install, or a bad setting, comes before the long work
            find_ngspice()
        estimator = job.for_study()
        with progress_bar("Chips") as progress:
            done = itertools.count(1)
            study = memelm.monte_carlo(
                estimator,
                job.design,
                *job.split,
                n_chips=n_chips,
                seed=seed,
                strategies=job.strategies,
                scoring=scoring,
                spark=spark,
                progress=lambda: progress(next(done), n_chips),
            )
        mark = job.threshold(study, threshold)
        table = study.summary().join(study.yield_at(mark))[["mean", "std", "min", "yield"]]
        # The scores are shown now, since the rest may take as long again.
        echo("\n" + table.to_string(float_format="{:.3f}".format, na_rep="-"))
        report = examine(job, study, mark, not no_budget, stage)
        with progress_bar("Writing the report"):
            memelm.save(report.model, stage / "model.npz", job.dataset)
            (stage / "results.json").write_text(report.to_json(), encoding="utf-8")
            (stage / "report.html").write_text(report.to_html(), encoding="utf-8")
            report.figures.save_for_report(stage / FIGURE_FOLDER, pdf)

    echo(
        "\n"
        + "\n\n".join(filter(None, [report.answer, report.caveats, *report.warnings, report.check.headline]))
    )
    echo(f"\nThe report is {out / 'report.html'}")
    if report.check.failed:
        raise Exit(1)
