"""A sweep's figures. A key that a figure does not show stays at the middle one of its values."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator
from scipy.stats.mstats import mquantiles

from memelm.core.units import scaled_for
from memelm.hardware.design import Design
from memelm.report.plot import PAGE, STRATEGY_COLOURS, STRATEGY_MARKERS, Figures, Plot, capitalised
from memelm.studies.intervals import mean_interval
from memelm.studies.sweep.grid import COSTS, Grid, Value, is_number, shown
from memelm.studies.sweep.sweep import Sweep
from memelm.studies.trial import judged

_MOST_MAPS = 6
_MOST_TICKS = 8
_MOST_NAMES = 12
_LETTER = 0.035, 0.06  # the room that one takes, as shares of the axes
_ABOVE: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3, "borderaxespad": 0}


def sweep_figures(result: Sweep, strategy: str | None = None) -> Figures:
    """A curve for each key that varies, a map for each of the first pairs, and a front for each cost."""
    strategy = judged(result.space.strategies, strategy)
    keys = [key for key, values in result.space.vary.items() if len(values) > 1]
    plots = {f"curve-{key}": curves(result, key) for key in keys}
    for across, up in islice(combinations(keys, 2), _MOST_MAPS):
        plots[f"map-{across}-{up}"] = heat_maps(result, across, up)
    plots |= {f"front-{cost}": front(result, cost, strategy) for cost in result.known_costs}
    return Figures({re.sub(r"[^\w.-]", "_", name): plot for name, plot in plots.items()})  # they name files


def curves(result: Sweep, key: str) -> Plot:
    """Each strategy's mean against one key, in a dark band for the mean and a light one for the chips."""
    values, scores = _ordered(result.space.vary[key]), _section(result, [key])
    places = np.array(values, float) if _numeric(values) else np.arange(len(values))
    spread = mquantiles(scores.reshape(-1, result.n_chips), [0.05, 0.95], 1, 1, axis=1)
    table = _means(result, [key])
    table[["chips_low", "chips_high"]] = np.ma.filled(spread, np.nan)

    def paint(table: pd.DataFrame, axes: Axes) -> None:
        for strategy, rows in table.groupby("strategy", sort=False):
            colour, marker = STRATEGY_COLOURS[str(strategy)], STRATEGY_MARKERS[str(strategy)]
            axes.fill_between(places, rows["chips_low"], rows["chips_high"], color=colour, alpha=0.12, lw=0)
            axes.fill_between(places, rows["low"], rows["high"], color=colour, alpha=0.3, lw=0)
            axes.plot(places, rows["mean"], marker=marker, color=colour, markersize=3, label=strategy)
        axes.set(xlabel=_key_label(key), ylabel=capitalised(result.space.measure), xscale=_scale(places))
        if len(values) <= _MOST_TICKS or not _numeric(values):
            axes.set_xticks(places, map(shown, values))
            axes.minorticks_off()
        else:
            _plain_ticks(axes)
        axes.legend(**_ABOVE)

    caption = (
        f"Mean {result.space.measure} against {key}{_at(result, [key])}. The dark band is the 95 % interval "
        "of the mean, and the light band holds 90 % of the chips."
    )
    return Plot(table, paint, caption)


def heat_maps(result: Sweep, across: str, up: str) -> Plot:
    """Each strategy's mean over two keys, on one scale of colour."""
    vary, strategies = result.space.vary, result.space.strategies

    def paint(table: pd.DataFrame, *panels: Axes) -> None:
        means, highs = (
            table[end].to_numpy().reshape(len(panels), len(vary[up]), -1) for end in ("mean", "high")
        )
        least, most = _colour_range(means, highs - means)
        for axes, strategy, mean in zip(panels, strategies, means, strict=True):
            image = axes.imshow(mean, vmin=least, vmax=most, origin="lower", aspect="auto", cmap="viridis")
            axes.set_title(strategy)
            for axis, key in (axes.xaxis, across), (axes.yaxis, up):
                values = _ordered(vary[key])
                step = -(-len(values) // _MOST_TICKS)
                axis.set_ticks(range(0, len(values), step), map(shown, values[::step]))
            axes.set_xlabel(_key_label(across))
            axes.tick_params(labelleft=axes is panels[0])
            for (row, column), value in np.ndenumerate(mean) if max(mean.shape) <= 6 else ():
                ink = "black" if np.asarray(image.norm(value)) > 0.55 else "white"
                axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=ink, fontsize="small")
        panels[0].set_ylabel(_key_label(up))
        axes.figure.colorbar(image, ax=panels, label=capitalised(result.space.measure), pad=0.02)

    caption = f"Mean {result.space.measure} over {across} and {up}{_at(result, [across, up])}."
    return Plot(_means(result, [up, across]), paint, caption, (PAGE, 2.4), len(strategies))


def front(result: Sweep, cost: str, named: str) -> Plot:
    """Every point's mean against a cost. A line joins each strategy's front, and one's points are named."""
    table = result.summary()
    fronts = pd.concat([result.pareto(strategy, cost) for strategy in result.space.strategies])
    table["on_front"] = table.index.isin(fronts.index)

    def paint(table: pd.DataFrame, axes: Axes) -> None:
        factor, unit = scaled_for(table[cost].max(), COSTS[cost])
        on_front = table[table["on_front"]].sort_values(cost, kind="stable")
        for strategy, rows in table.groupby("strategy", sort=False):
            colour, best = STRATEGY_COLOURS[str(strategy)], on_front[on_front["strategy"] == strategy]
            own = STRATEGY_MARKERS[str(strategy)]
            for marker, group in (own, rows[~rows["set_aside"]]), ("x", rows[rows["set_aside"]]):
                axes.plot(factor * group[cost], group["mean"], marker, color=colour, alpha=0.3, markersize=3)
            axes.step(
                factor * best[cost], best["mean"], f"{own}-", where="post", color=colour, label=strategy
            )
        axes.set(xlabel=f"{cost.capitalize()} ({unit})", ylabel=capitalised(result.space.measure))
        axes.set_xscale(_scale(table[cost]))
        axes.margins(0.08, 0.15)  # room for the letters
        _plain_ticks(axes)
        axes.legend(**_ABOVE)
        best = on_front[on_front["strategy"] == named]
        names = _names(result, best["point"])
        _name_points(axes, list(zip(factor * best[cost], best["mean"], strict=True)), names)

    caption = f"The Pareto front against {cost}, with the {named} strategy's points named."
    return Plot(table, paint, caption, (PAGE, 2.8))


def _held(result: Sweep, free: Sequence[str]) -> dict[str, Value]:
    """The other keys that vary, at their middle values."""
    ordered = {key: _ordered(values) for key, values in result.space.vary.items() if key not in free}
    return {key: values[(len(values) - 1) // 2] for key, values in ordered.items() if len(values) > 1}


def _at(result: Sweep, free: Sequence[str]) -> str:
    held = ", ".join(f"{key} = {shown(value)}" for key, value in _held(result, free).items())
    return held and f", at {held}"


def _key_label(key: str) -> str:
    unit = Design.unit_of(key)
    return f"{key} ({unit})" if unit else key


def _means(result: Sweep, free: Sequence[str]) -> pd.DataFrame:
    """A row per strategy and values of the free keys, with the held keys' values too."""
    vary, held = result.space.vary, _held(result, free)
    keys = {key: _ordered(vary[key]) for key in free} | {key: [value] for key, value in held.items()}
    grid = Grid({"strategy": list(result.space.strategies), **keys}, (), "", np.nan, "")
    mean, low, high = (np.ma.filled(each, np.nan).ravel() for each in mean_interval(_section(result, free)))
    return grid.frame(grid.points).assign(mean=mean, low=low, high=high)


def _names(result: Sweep, numbers: Iterable[int]) -> list[str]:
    """Each point by the keys that vary, without their tables' names unless those tell them apart."""
    vary, points = result.space.vary, result.space.points
    short = [key.rpartition(".")[2] for key in vary]
    keys = short if len(set(short)) == len(short) else list(vary)
    varying = [at for at, values in enumerate(vary.values()) if len(values) > 1] or [0]
    return [", ".join(f"{keys[at]}={shown(points[number][at])}" for at in varying) for number in numbers]


def _name_points(axes: Axes, places: list[tuple[float, float]], names: list[str]) -> None:
    """A letter at each point of a front, and a list of their names. A long front has some of them."""
    picks = np.linspace(0, len(places) - 1, min(len(places), _MOST_NAMES)).round().astype(int)
    lettered = dict(zip(ascii_uppercase, picks, strict=False))
    listing = "\n".join(textwrap.fill(f"{letter}  {names[at]}", 60) for letter, at in lettered.items())
    axes.text(1.03, 1, listing, transform=axes.transAxes, va="top", fontsize="small", linespacing=1.6)
    axes.autoscale_view()
    spots = (axes.transData + axes.transAxes.inverted()).transform(np.reshape(places, (-1, 2))[picks])
    line = {"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0}
    for (letter, at), spot in zip(lettered.items(), _spread(spots), strict=True):
        axes.annotate(letter, places[at], spot, textcoords="axes fraction", ha="center", arrowprops=line)


def _spread(spots: np.ndarray) -> Iterator[tuple[float, float]]:
    """Places above a rising front and to its left. One that is taken moves up, or at the top to the right."""
    (width, height), last_x, last_y = _LETTER, -np.inf, -np.inf
    for x, y in spots + np.array([-width, height]):
        if x < last_x + width and y < last_y + height:
            x, y = (x, last_y + height) if last_y + height < 1 else (last_x + width, last_y)
        last_x, last_y = x, y
        yield x, y


def _section(result: Sweep, free: Sequence[str]) -> np.ndarray:
    """Scores of shape (strategies, *values of each free key, chips)."""
    vary, fixed = result.space.vary, _held(result, free)
    grid = result.scores.reshape(*map(len, vary.values()), *result.scores.shape[1:])
    wanted = {key: [fixed[key]] if key in fixed else _ordered(values) for key, values in vary.items()}
    grid = grid[np.ix_(*([vary[key].index(value) for value in values] for key, values in wanted.items()))]
    grid = np.moveaxis(grid, [-1, *map(list(vary).index, free)], range(len(free) + 1))
    return grid.reshape(*grid.shape[: len(free) + 1], result.n_chips)


def _colour_range(means: np.ndarray, reach: np.ndarray) -> tuple[float, float]:
    """Wide enough that chance looks flat: ten of the means' intervals, and a tenth of the best mean."""
    scored = means[np.isfinite(means)]
    if not scored.size:
        return 0.0, 1.0
    best, interval = scored.max(), 2 * np.nansum(reach) / scored.size
    least = best - max(np.ptp(scored), 10 * interval, 0.1 * abs(best))
    return (max(least, 0.0) if scored.min() > 0 else least), best


def _numeric(values: list[Value]) -> bool:
    return all(map(is_number, values))


def _ordered(values: list[Any]) -> list[Value]:
    return sorted(values) if _numeric(values) else values


def _scale(values: Any) -> str:
    return "log" if 0 < 8 * np.nanmin(values) <= np.nanmax(values) else "linear"


def _plain_ticks(axes: Axes) -> None:
    low, high = axes.get_xlim()
    by_decade = LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,))
    axes.xaxis.set_major_locator(by_decade if axes.get_xscale() == "log" else MaxNLocator(5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
