"""How far a key can go before too few chips reach a score.

The interval inverts the yield's: it runs from the last value at which the yield is surely high enough to
the first at which it is surely too low. Its ends are values that were simulated, so nothing is interpolated.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from memelm.studies.sweep.goal import Goal
from memelm.studies.sweep.grid import Point, is_number
from memelm.studies.sweep.runner import Runner


def find_tolerance(runner: Runner, n_chips: int, key: str, goal: Goal, refine: int) -> pd.DataFrame:
    space = runner.space
    values, position = numeric_values(space.vary, key), list(space.vary).index(key)
    others = dict.fromkeys(point[:position] + point[position + 1 :] for point in space.points)
    lines = [_Line(rest[:position], rest[position:], list(values)) for rest in others]
    whole = space.is_whole(key)

    def yields(line: _Line) -> Any:
        found = goal.yields(runner.scores(line.points, n_chips), space.strategies, space.baseline)
        # A tile's size and wires can go no further than it can be written.
        fails = [key.startswith("array.") and bool(runner.costs[at].get("unwritable")) for at in line.points]
        return tuple(np.where(fails, 0.0, each) for each in found)

    for line in lines:
        met = yields(line)[0] >= goal.share
        if met[-1] and not met[0]:
            line.values.reverse()
    for _ in range(refine):
        for line in lines:
            seen, low, high = yields(line)
            line.bisect(_edges(seen, low, high, goal.share), whole)
        runner.scores([point for line in lines for point in line.points], n_chips)

    rows = [line.answer(yields(line), goal.share) for line in lines]
    table = space.frame([line.points[0] for line in lines]).drop(columns=key).join(pd.DataFrame(rows))
    table.attrs = {"key": key, "goal": goal}
    return table


def numeric_values(vary: dict[str, list[Any]], key: str) -> list[float]:
    values = sorted(value for value in vary.get(key, ()) if is_number(value))
    if len(values) < 2:
        raise ValueError(f"A tolerance needs {key} to vary over two numbers or more. Give it a range.")
    return values


def _edges(seen: np.ndarray, low: np.ndarray, high: np.ndarray, share: float) -> tuple[int, int, int]:
    """The last place at which the goal is surely met, the last at which it seems so, and the first sure miss.

    A place of -1, or one past the end, means that there is none.
    """
    met = seen >= share
    start = int(met.argmax())
    last = start + int(np.append(met[start:], False).argmin()) - 1
    sure = np.flatnonzero(low[: last + 1] >= share)
    missed = last + 1 + int(np.append(high[last + 1 :] < share, True).argmax())
    return int(sure[-1]) if len(sure) else -1, last, missed


@dataclass
class _Line:
    """Points that differ in one key alone, from its harmless end on."""

    before: Point
    after: Point
    values: list[float]

    @property
    def points(self) -> list[Point]:
        return [(*self.before, value, *self.after) for value in self.values]

    @property
    def rises(self) -> bool:
        return self.values[0] < self.values[-1]

    def bisect(self, edges: tuple[int, int, int], whole: bool) -> None:
        sure, last, missed = edges
        gaps = [self.values[at : at + 2] for at in {sure, last, missed - 1} if 0 <= at < len(self.values) - 1]
        middles = [_middle(min(gap), max(gap), whole) for gap in gaps]
        self.values = sorted({*self.values, *middles}, reverse=not self.rises)

    def answer(self, yields: tuple[np.ndarray, np.ndarray, np.ndarray], share: float) -> dict[str, Any]:
        edges = _edges(*yields, share)
        sure, value, missed = np.append(self.values, np.nan)[list(edges)]
        return {
            "limit": "largest" if self.rises else "smallest",
            "tolerance": value,
            "low": sure if self.rises else missed,
            "high": missed if self.rises else sure,
            "yield": np.append(yields[0], np.nan)[edges[1]],
        }


def _middle(low: float, high: float, whole: bool) -> float:
    middle = math.sqrt(low * high) if 0 < 4 * low < high else (low + high) / 2
    return round(middle) if whole else min(max(float(f"{middle:.4g}"), low), high)
