"""The figures of studies over chips."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from memelm.report.plot import COLOURS, STRATEGY_COLOURS, STRATEGY_LINES, Figures, Plot, capitalised
from memelm.studies.ageing import Ageing
from memelm.studies.baseline import passes
from memelm.studies.intervals import share_interval
from memelm.studies.monte_carlo import Study

_MOST_DOTS = 400
_AGES = {"new": 0, "1 min": 60, "1 h": 3600, "1 d": 86400, "30 d": 2.592e6, "1 y": 3.154e7, "10 y": 3.154e8}


def study_figures(study: Study, threshold: float | None = None) -> Figures:
    """There is no yield where no score could count."""
    threshold = study.pass_mark if threshold is None else threshold
    figures = Figures(scores=scores_plot(study))
    if np.isfinite(threshold):
        figures["yield"] = yield_plot(study, threshold)
    return figures


def scores_plot(study: Study) -> Plot:
    def paint(table: pd.DataFrame, axes: Axes) -> None:
        strategies, dots = study.scores.columns, table[:_MOST_DOTS]
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(dots))
        for place, strategy in enumerate(strategies):
            axes.plot(dots[strategy], place + jitter, "o", color=STRATEGY_COLOURS[strategy], alpha=0.5, mew=0)
            axes.vlines(table[strategy].mean(), place - 0.35, place + 0.35, color="black")
        axes.axvline(study.software, color="grey", linestyle="--", label="software")
        axes.set_yticks(range(len(strategies)), strategies)
        axes.set_xlabel(capitalised(study.scoring))
        axes.locator_params(axis="x", nbins=5)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)

    dots = f"each of the first {_MOST_DOTS} chips" if len(study.scores) > _MOST_DOTS else "each chip"
    caption = f"A dot for {dots}, and a bar at the mean. All chips are scored on the same test rows."
    return Plot(study.scores.reset_index().assign(software=study.software), paint, caption)


def yield_plot(study: Study, threshold: float) -> Plot:
    scores = np.append(study.scores, threshold)
    margin = 0.03 * np.ptp(scores[np.isfinite(scores)]) + 1e-3
    marks = np.linspace(np.nanmin(scores) - margin, np.nanmax(scores) + margin, 300)
    curves = []
    for strategy, column in study.scores.items():
        share, low, high = share_interval(passes(column.to_numpy(), marks[:, None], study.baseline))
        curve = {"strategy": strategy, "threshold": marks, "yield": share, "low": low, "high": high}
        curves.append(pd.DataFrame(curve))

    def paint(table: pd.DataFrame, axes: Axes) -> None:
        for strategy, rows in table.groupby("strategy", sort=False):
            colour, percent = STRATEGY_COLOURS[str(strategy)], 100 * rows[["yield", "low", "high"]]
            axes.plot(
                rows["threshold"],
                percent["yield"],
                STRATEGY_LINES[str(strategy)],
                color=colour,
                label=strategy,
            )
            axes.fill_between(
                rows["threshold"], percent["low"], percent["high"], color=colour, alpha=0.2, lw=0
            )
        axes.axvline(threshold, color="grey", linestyle=":")
        axes.set(xlabel=f"Least acceptable {study.scoring}", ylabel="Yield (%)")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, borderaxespad=0)

    caption = f"The share of chips that reach each score, with its 95% interval. Dotted is {threshold:.3f}."
    return Plot(pd.concat(curves, ignore_index=True), paint, caption)


def ageing_plot(ageing: Ageing) -> Plot:
    def paint(table: pd.DataFrame, axes: Axes) -> None:
        for remedy, colour, marker in zip(ageing.scores, COLOURS, "os^", strict=False):
            axes.plot(
                table["age"], table[remedy], marker=marker, color=colour, label=remedy.replace("_", " ")
            )
        axes.set_xscale("symlog", linthresh=10)
        span = axes.get_xlim()  # ticks beyond it would widen it
        axes.set_xticks(list(_AGES.values()), _AGES)
        axes.set(xlim=span, xlabel="Age", ylabel=capitalised(ageing.scoring))
        axes.minorticks_off()
        axes.legend()

    return Plot(ageing.summary().reset_index(), paint, "The mean of chips trained when new, as they age.")
