"""A sweep as an HTML page."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from memelm.core.files import staged_folder
from memelm.core.units import scaled_for
from memelm.report.figures.sweep import sweep_figures
from memelm.report.network import NetworkReport
from memelm.report.page import render
from memelm.report.plot import Plot, figure_files
from memelm.report.run import FIGURE_FOLDER, FIGURE_NAMES
from memelm.studies.sweep.cheapest import Choice
from memelm.studies.sweep.goal import Goal
from memelm.studies.sweep.grid import COSTS, Point, shown
from memelm.studies.sweep.journal import REPORT
from memelm.studies.sweep.sweep import Sweep
from memelm.studies.trial import judged

_MOST_ROWS = 200


def write_sweep(
    result: Sweep,
    folder: str | Path,
    *,
    title: str = "A design sweep",
    goal: Goal | None = None,
    tolerances: Sequence[pd.DataFrame] = (),
    choice: Choice | None = None,
    network: tuple[Point, NetworkReport] | None = None,
    pdf: bool = False,
) -> Path:
    """Write report.html: curves, heat maps, Pareto fronts, and any tolerances or cheapest design.

    `network` adds what was found of a network at one point. The figures go in report-figures, as SVG
    and CSV, and with `pdf` as PDF too.
    """
    space = result.space
    goal = goal or (choice.goal if choice else None)
    strategy = goal.strategy if goal else judged(space.strategies)
    figures = sweep_figures(result, strategy)
    if network:
        figures |= network[1].design_figures()

    def of_kind(kind: str) -> list[Plot]:
        return [plot for name, plot in figures.items() if name.startswith(kind)]

    summary, ranking = result.summary(), result.ranking(strategy)
    on_front = list(result.pareto(strategy)["point"])
    chosen = [space.points.index(tuple(choice.values.values()))] if choice else []
    listed = list(dict.fromkeys([*chosen, *on_front, *ranking["point"]]))
    page = render(
        "sweep.html",
        title=title,
        result=result,
        space=space,
        strategy=strategy,
        goal=goal,
        choice=choice,
        yields=goal and result.yields(goal),
        tolerances=tolerances,
        curves=of_kind("curve"),
        maps=of_kind("map"),
        fronts=of_kind("front"),
        on_front=set(on_front),
        ranked=list(ranking["point"][~ranking["set_aside"]]),
        listed=sorted(listed[:_MOST_ROWS]),
        points=space.points,
        costs=result.points,
        figures=figures,
        summary=summary.set_index(["point", "strategy"]),
        units={cost: scaled_for(result.points[cost].max(), COSTS[cost]) for cost in result.known_costs},
        shown=shown,
        examined=network and space.label(network[0]),
        report=network and network[1],
    )
    with staged_folder(folder, replacing=figure_files(FIGURE_FOLDER, [*figures, *FIGURE_NAMES])) as stage:
        figures.save_for_report(stage / FIGURE_FOLDER, pdf)
        (stage / REPORT).write_text(page, encoding="utf-8")
    return Path(folder) / REPORT
