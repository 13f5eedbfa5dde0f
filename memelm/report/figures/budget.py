"""The error budget as a figure. templates/budget.html is its section of a page."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from memelm.readers.text.names import printable
from memelm.report.plot import PAGE, STRATEGY_COLOURS, Figures, Plot
from memelm.studies.error_budget import Budget

_BARS = {"lost": ("lost to it alone", 0.4), "regained": ("regained without it", 1.0)}
_CAPTION = "What each effect costs. A panel's title gives the score with no effect and with all."
_LABEL_LENGTH = 36


def budget_figures(budget: Budget | None) -> Figures:
    """There is none if the design has no effect."""
    return Figures() if budget is None or budget.table.empty else Figures(budget=budget_plot(budget))


def budget_plot(budget: Budget, caption: str = _CAPTION) -> Plot:
    """A panel of bars for each strategy."""
    strategies = budget.ideal.index
    places = np.arange(len(budget.table) // len(strategies))

    def paint(table: pd.DataFrame, *panels: Axes) -> None:
        for axes, strategy in zip(panels, strategies, strict=True):
            rows = table[table["strategy"] == strategy]
            for shift, (column, (_, alpha)) in zip((-0.2, 0.2), _BARS.items(), strict=True):
                reach = (rows[f"{column}_high"] - rows[column]).fillna(0)
                colour = (STRATEGY_COLOURS[strategy], alpha)
                whiskers = {"xerr": reach, "error_kw": {"elinewidth": 0.7}}
                axes.barh(places + shift, rows[column], 0.38, color=colour, **whiskers)
            axes.axvline(0, color="black", linewidth=0.6)
            axes.locator_params(axis="x", nbins=4)
            axes.set(xlabel=f"Change in {budget.scoring}", ylim=(len(places) - 0.4, -0.6))
            axes.set_title(f"{strategy}: {budget.ideal[strategy]:.3f} → {budget.actual[strategy]:.3f}")
        for axes in panels[1:]:
            axes.set_yticks([])
        panels[0].set_yticks(places, map(_short, rows["effect"]))
        span = np.array([axes.get_xlim() for axes in panels])
        for axes in panels:
            axes.set_xlim(span.min(), span.max())
        key = [Patch(facecolor=("0.3", alpha), label=label) for label, alpha in _BARS.values()]
        panels[-1].legend(handles=key, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)

    size = PAGE, 0.8 + 0.24 * len(places)
    return Plot(budget.table.reset_index(), paint, caption, size, len(strategies))


def _short(name: str) -> str:
    """The end of a layer's long name is the part that tells it from the others."""
    return "…" * (len(name) > _LABEL_LENGTH) + printable(name[-_LABEL_LENGTH:])
