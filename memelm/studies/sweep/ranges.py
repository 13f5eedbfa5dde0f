"""Where a chosen point lies in each key's range, and what keeps it there.

An end of a range may be a physical limit, or only where the sweep stopped. To tell them apart, one more
value is scored beyond that end, on the same chips.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from memelm.studies.sweep.goal import Goal
from memelm.studies.sweep.grid import Point, is_number, shown
from memelm.studies.sweep.runner import Runner

_ENDS = ("low", "high")
_UNWRITABLE = "the tiles cannot be written"
_UNOPPOSED = {  # tables whose keys win a sweep with nothing to push back
    "energy": "No score depends on this key, so check that the value can be built.",
    "variation": "The costs put no price on a better process.",
}


@dataclass(frozen=True)
class Position:
    """One key's chosen value, with the other keys held at theirs."""

    ends: tuple[str, ...]  # "low" or "high"; empty inside the range
    stopped_short: bool  # whether a step beyond an end meets the goal at less cost
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Neighbourhood:
    """The points that differ from the chosen one in a single key."""

    runner: Runner
    n_chips: int
    goal: Goal
    by: str
    chosen: Point

    def positions(self, limits: Mapping[str, tuple[str, str]]) -> dict[str, Position]:
        """For each swept key whose chosen value is a number. `limits` are as in `Estimate`."""
        return {
            key: self._position(key, value, limits.get(key, ("", "")))
            for (key, swept), value in zip(self.runner.space.vary.items(), self.chosen, strict=True)
            if len(swept) > 1 and is_number(value)
        }

    def _position(self, key: str, value: Any, limits: tuple[str, str]) -> Position:
        swept: list[Any] = self.runner.space.vary[key]
        line = [other for other in swept if is_number(other) and not self._unpaid(self._at(key, other))]
        below = max((other for other in line if other < value), default=None)
        above = min((other for other in line if other > value), default=None)
        name = f"{key}={shown(value)}"
        if below is not None and above is not None:
            outcomes = (f"at {shown(other)} {self._outcome(key, other)[1]}" for other in (below, above))
            return Position((), False, f"{name} lies inside its range: {', and '.join(outcomes)}.")

        ends, sentences, stopped_short = [], [], False
        for end, neighbour, limit in zip(_ENDS, (below, above), limits, strict=True):
            if neighbour is None:
                is_cheaper, finding = self._beyond(key, self._step(key, value, end), limit)
                sentences.append(f"{name} lies at the {end} end of its range. {finding}")
                ends.append(end)
                stopped_short |= is_cheaper
        if caution := _UNOPPOSED.get(key.partition(".")[0]):
            sentences.append(caution)
        return Position(tuple(ends), stopped_short, " ".join(sentences))

    def _step(self, key: str, value: float, end: str) -> float:
        """By a bit, or else by a factor of two."""
        steps = (value - 1, value + 1) if key.endswith("_bits") else sorted([value / 2, value * 2])
        step = steps[_ENDS.index(end)]
        return round(step) if self.runner.space.is_whole(key) else step

    def _beyond(self, key: str, value: float, limit: str) -> tuple[bool, str]:
        """Whether a value outside the range would have been chosen, and what it shows."""
        point, ahead = self._at(key, value), f" The limit on that side: {limit}." * bool(limit)
        if point == self.chosen:
            return False, f"It can go no further.{ahead}"
        try:
            change, outcome = self._outcome(key, value)
        except ValueError as refusal:
            return False, f"A step further is refused. {refusal}{ahead}"
        found = f"At {shown(value)} {outcome}"
        if unpaid := self._unpaid(point):
            return False, f"{found}, with the {' and '.join(unpaid)} left ideal.{ahead}"
        if outcome == _UNWRITABLE:
            return False, f"{found}."
        if change is None:
            return False, f"{found}{f', so it rests on {limit}' * bool(limit)}."
        if change >= 0:
            return False, f"{found}, so that step saves nothing.{ahead}"
        return True, f"{found}: the range stopped short, and a wider one may be cheaper.{ahead}"

    def _outcome(self, key: str, value: float) -> tuple[float | None, str]:
        """The relative change in cost, or None if the goal is missed; and the same in words."""
        runner, space, point = self.runner, self.runner.space, self._at(key, value)
        shares = self.goal.yields(runner.scores([point], self.n_chips), space.strategies, space.baseline)[0]
        if runner.costs[point].get("unwritable"):
            return None, _UNWRITABLE
        if shares[0] < self.goal.share:
            return None, "the goal is missed"
        change = runner.costs[point][self.by] / runner.costs[self.chosen][self.by] - 1
        percent = float(f"{100 * abs(change):.2g}")
        amount = f"{percent:g} % {'more' if change > 0 else 'less'}" if change else "the same"
        return change, f"the goal is met for {amount} {self.by}"

    def _unpaid(self, point: Point) -> list[str]:
        """The parts that a scored point leaves ideal, and the chosen one pays for."""
        costs = self.runner.costs
        return [part for part in costs[point]["ideal"] if part not in costs[self.chosen]["ideal"]]

    def _at(self, key: str, value: float) -> Point:
        keys = self.runner.space.vary
        return tuple(value if name == key else own for name, own in zip(keys, self.chosen, strict=True))
