"""What each point's costs leave out, and so which points may be ranked.

A part that is left ideal makes no error and costs nothing, so it would win every comparison. A point is
therefore ranked only if it pays for every part that any swept point pays for. Nor is a point ranked whose
tiles cannot be written, since its scores are those of a chip that nobody could program.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from memelm.readers.text.names import counted
from memelm.studies.sweep.grid import Grid, Point, shown

_MOST_ASSUMPTIONS = 12
UNWRITABLE = "cannot be written"
_REMEDY = "Smaller tiles or lighter wires would help, and so would a transistor in each cell: array.r_access."


@dataclass(frozen=True)
class Coverage:
    """Points go by their numbers. One that has no costs yet is neither ranked nor set aside."""

    ideal: tuple[str, ...]  # the parts that every point leaves ideal or uncounted
    set_aside: dict[
        int, tuple[str, ...]
    ]  # the parts that a point leaves so, and another pays for; or UNWRITABLE
    ranked: list[int]
    notes: tuple[str, ...]  # the same in sentences, and then the costs' assumptions

    @classmethod
    def of(cls, grid: Grid, costs: Mapping[Point, dict[str, Any]]) -> Self:
        known = {number: costs[point] for number, point in enumerate(grid.points) if point in costs}
        ideal, _ = _shared(each["ideal"] for each in known.values())
        unpaid = {
            number: tuple(part for part in each["ideal"] if part not in ideal)
            for number, each in known.items()
        }
        verdicts = {number: each["unwritable"] for number, each in known.items() if each.get("unwritable")}
        reasons = {number: parts + (UNWRITABLE,) * (number in verdicts) for number, parts in unpaid.items()}
        set_aside = {number: parts for number, parts in reasons.items() if parts}
        ranked = [number for number in known if number not in set_aside]

        notes = _reasons(grid, set_aside)
        if verdicts:
            notes.append(f"{next(iter(verdicts.values()))} {_REMEDY}")
        if known and all(unpaid.values()):
            notes.append("No design pays for all of these parts, so none is ranked. Sweep one that does.")
        # What a ranked point leaves out, every point does.
        described = [known[number] for number in ranked or known]
        always, sometimes = _shared([*each["assumptions"], each["left_out"]] for each in described)
        notes += [*always, *(f"For some designs: {sentence}" for sentence in sometimes[:_MOST_ASSUMPTIONS])]
        return cls(ideal, set_aside, ranked, tuple(notes))


def _shared(lists: Iterable[Iterable[str]]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The items that are in every list, and the others."""
    distinct = [dict.fromkeys(items) for items in lists]
    counts = Counter(item for items in distinct for item in items)
    everywhere = tuple(item for item, count in counts.items() if count == len(distinct))
    return everywhere, tuple(item for item in counts if item not in everywhere)


def _reasons(grid: Grid, set_aside: dict[int, tuple[str, ...]]) -> list[str]:
    """A sentence for each part, which names its points by the values that they have in common."""
    points, by_part, reasons = grid.points, defaultdict(list), []
    for number, parts in set_aside.items():
        for part in parts:
            by_part[part].append(points[number])
    for part, group in by_part.items():
        columns = zip(grid.vary.items(), zip(*group, strict=True), strict=True)
        common = [
            f"{key}={shown(values[0])}"
            for (key, swept), values in columns
            if len(set(values)) == 1 < len(swept)
        ]
        why = f"leaving the {part} ideal or uncounted, where others pay"
        reasons.append(
            f"Set aside for {'tiles that cannot be written' if part == UNWRITABLE else why}: "
            f"{counted(len(group), 'design')}{' with ' * bool(common)}{', '.join(common)}."
        )
    return reasons
