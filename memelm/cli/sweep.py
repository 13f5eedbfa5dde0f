"""`memelm sweep`: scores over a grid of designs, tolerances, and the cheapest design."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option, echo

from memelm.cli import options
from memelm.cli.options import network as with_network
from memelm.cli.progress import if_stopped, progress_bar

if TYPE_CHECKING:
    from memelm.cli.jobs.base import Job
    from memelm.studies.sweep.cheapest import Choice
    from memelm.studies.sweep.goal import Goal
    from memelm.studies.sweep.sweep import Sweep

DEFAULT_OUT = Path("memelm-sweep")
_CHIPS = 50


def command(
    vary: Annotated[
        list[str], Option(metavar="KEY=A,B,...", help="A design key, or neurons, and its values; repeat it.")
    ],
    data: options.OptionalData = None,
    design: options.Design = None,
    model: options.Model = None,
    neurons: options.Neurons = None,
    network: with_network.Network = None,
    digital: with_network.Digital = None,
    no_adapt: with_network.NoAdapt = False,
    fine_tune: with_network.FineTune = None,
    scale: with_network.Scale = None,
    shift: with_network.Shift = None,
    chips: options.Chips = None,
    strategy: Annotated[
        list[str] | None, Option(help="nominal, population or per_chip; repeat it. Default: all.")
    ] = None,
    scoring: options.Scoring = None,
    min_score: Annotated[
        float | None, Option(help="The goal: the score that a chip must reach. A network's default is run's.")
    ] = None,
    share: Annotated[float, Option(help="The share of chips that must reach it.")] = 0.9,
    judge: Annotated[
        str | None, Option(metavar="STRATEGY", help="The strategy that must. Default: per_chip.")
    ] = None,
    tolerance: Annotated[
        list[str] | None, Option(metavar="KEY", help="Find how far this varied key can go and meet the goal.")
    ] = None,
    refine: Annotated[int, Option(min=0, max=30, help="Rounds of bisection for a tolerance.")] = 5,
    cheapest: Annotated[
        str | None,
        Option(metavar="energy|area|latency", help="Write the cheapest design that meets the goal."),
    ] = None,
    confirm: Annotated[Path | None, Option(help="A file of further rows to confirm that design on.")] = None,
    target: options.Target = None,
    drop: options.Drop = None,
    test: options.Test = None,
    test_rows: options.TestRows = None,
    task: options.Task = None,
    seed: options.Seed = 0,
    spark: options.Spark = None,
    no_budget: options.NoBudget = False,
    pdf: options.Pdf = False,
    out: options.OutFolder = DEFAULT_OUT,
) -> None:
    """Score every combination of some keys' values on the same chips. Run it again to carry on."""
    given = with_network.NetworkOptions(network, digital, no_adapt, fine_tune, scale, shift)
    given.check(data, model=model, neurons=neurons)
    if no_budget and not network:
        raise ValueError("--no-budget goes with --network: no other sweep has an error budget.")
    if min_score is None and not network and (tolerance or cheapest or judge):
        raise ValueError("--tolerance, --cheapest and --judge need a goal. Give --min-score.")
    options.check_score("--min-score", min_score, scoring)
    if confirm and not cheapest:
        raise ValueError("--confirm goes with --cheapest.")
    if confirm and any(confirm.samefile(path) for path in (data, test) if path):
        raise ValueError("--confirm needs rows that the sweep does not use. Name another file.")
    from memelm.cli.jobs import open_job
    from memelm.report.sweep import write_sweep
    from memelm.studies.sweep.cheapest import check_criterion
    from memelm.studies.sweep.goal import Goal
    from memelm.studies.sweep.grid import COSTS, checked_values
    from memelm.studies.sweep.journal import CHEAPEST, REPORT, TABLE
    from memelm.studies.sweep.space import Space
    from memelm.studies.sweep.sweep import sweep
    from memelm.studies.sweep.tolerance import numeric_values
    from memelm.studies.trial import checked_strategies, judged

    values = checked_values(_parse(vary))
    if network and (unused := [key for key in values if "neuron" in key.removeprefix("energy.neurons")]):
        raise ValueError(f"--vary {unused[0]} means nothing for a network, whose activations are digital.")
    for key in tolerance or ():
        numeric_values(values, key)
    if cheapest:
        check_criterion(cheapest)
    source = options.DataOptions(data, target, drop, task, test, test_rows)
    job = open_job(given, source, design, model, neurons, seed, scoring)
    strategies = checked_strategies(strategy or job.strategies)
    score = job.goal_score(min_score, is_needed=bool(tolerance or cheapest or judge))
    goal = None if score is None else Goal(score, share, judged(strategies, judge))
    rows = job.more_rows(confirm) if confirm else None
    n_chips = chips or job.chips(_CHIPS)
    if fine_tune:  # a mistake must not wait for the tuning
        Space(values, strategies, job.model, job.design, job.split, seed, scoring).check()

    tolerances, choice = [], None
    stopped = f"The finished chips are in {out}; the same command carries on."
    with if_stopped(stopped):
        swept = job.for_study(), job.design, *job.split
        with progress_bar("Chips") as progress:
            result = sweep(*swept, values, n_chips, seed, strategies, scoring, out, progress, spark)
            if goal:
                tolerances = [
                    result.tolerance(key, goal.score, share, judge, refine) for key in tolerance or ()
                ]
            if goal and cheapest and result.passing(goal):
                choice = result.cheapest(goal.score, share, cheapest, judge, rows)

    units = ", ".join(f"{cost} in {unit}" for cost, unit in COSTS.items())
    echo(f"Mean {result.space.measure} of {n_chips} chips, with 95 % intervals; {units}")
    echo(result.to_string(goal))
    for note in () if choice else result.coverage.notes:  # a choice says them itself
        echo(note)
    if goal:
        echo(f"The goal is that {goal}. Guessing scores {result.space.baseline:.3f}, which never passes.")
    for table in tolerances:
        echo(
            f"\nHow far {table.attrs['key']} can go while {goal}:\n{table.to_string(index=False, na_rep='-')}"
        )
    if choice:
        choice.save(out / CHEAPEST)
        echo(f"\n{choice}")
    elif goal and cheapest:
        (out / CHEAPEST).unlink(missing_ok=True)
        echo(f"\n{result.tally(goal)}")
    with if_stopped(stopped):
        examined = _examined(job, result, goal, choice, not no_budget) if network else None
    title = f"A design sweep {f'of {network.name} ' if network else ''}on {job.dataset.name}"
    write_sweep(
        result, out, title=title, goal=goal, tolerances=tolerances, choice=choice, network=examined, pdf=pdf
    )
    echo(f"\nWrote {', '.join(str(out / name) for name in (TABLE, REPORT, *[CHEAPEST] * bool(choice)))}")
    if examined and examined[1].check.failed:
        raise Exit(1)


def _examined(
    job: "Job", result: "Sweep", goal: "Goal | None", choice: "Choice | None", with_budget: bool
) -> tuple[Any, Any]:
    """The chosen point, or else the one that scores best, and a report of it."""
    from memelm.cli.jobs.examine import examine
    from memelm.studies.trial import judged

    space = result.space
    strategy = goal.strategy if goal else judged(space.strategies)
    best = result.ranking(strategy)["point"].iloc[0]
    point = tuple(choice.values.values()) if choice else space.points[best]
    study = result.study(point, strategy)
    report = examine(job, study, job.threshold(study, goal.score if goal else None), with_budget, None)
    echo("\n" + "\n\n".join([*report.warnings, f"At {space.label(point)}: {report.check.headline}"]))
    return point, report


def _parse(vary: list[str]) -> dict[str, list[Any]]:
    from memelm.cli.models import parse_value

    values: dict[str, list[Any]] = {}
    for text in vary:
        key, _, listed = (part.strip() for part in text.partition("="))
        items = re.split(r",(?![^\[]*\])", listed)
        if not key or not all(map(str.strip, items)):
            raise ValueError(f"--vary takes a key and its values, as in array.r_row=0.5,2.5; got {text!r}.")
        if key in values:
            raise ValueError(f"--vary names {key} twice. List its values once.")
        values[key] = list(map(parse_value, items))
    return values
