"""What it takes to program a chip in place, once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memelm.core.units import duration, si
from memelm.hardware.costs.parts import USUAL_BITS, LayerAtWork
from memelm.hardware.line_items import Basis, Rating
from memelm.hardware.writing.written_cell import WrittenCell


class ProgrammingCost(NamedTuple):
    """Of the pulses and the verifying reads. One controller takes the chip's cells one after another."""

    energy: float  # J
    time: float  # s
    pulses: int
    basis: Basis

    def ratings(self) -> list[Rating]:
        note = f"once, for {self.pulses:,} pulses and their reads"
        return [
            Rating("Programming energy", self.energy, "J", note, self.basis),
            Rating("Programming time", self.time, "s", "one cell after another", self.basis),
        ]

    def __str__(self) -> str:
        return (
            f"Programming the chip takes {si(self.energy, 'J')} and {duration(self.time)}, "
            f"in {self.pulses:,} pulses ({self.basis})."
        )


def programming_cost(at_work: Sequence[LayerAtWork]) -> ProgrammingCost | None:
    """None unless the layers were written in place."""
    energy, time, pulses = 0.0, 0.0, 0
    for each in at_work:
        log, array = each.layer.writing, each.layer.array
        if log is None or log.energy is None or log.time is None:
            return None
        # A cell is read before each pulse, and once more. A read drives the cell's row within its tile.
        reads, bits, technology = log.pulses + 1, each.bits or USUAL_BITS, each.technology
        siemens_read = sum(
            np.sum(reads[:, cols], axis=1) @ np.sum(array.conductance[:, cols], axis=1)
            for cols in array.column_groups()
        )
        energy += float(np.sum(log.energy) + np.sum(reads) * technology.adc(bits).energy)
        energy += float(siemens_read * each.design.array.read_voltage**2 * each.read_time)
        time += float(np.sum(log.time) + np.sum(reads) * (each.read_time + technology.adc_time(bits)))
        pulses += int(np.sum(log.pulses))
    basis: Basis = "assumed" if WrittenCell.of(at_work[0].design).assumption else "estimated"
    return ProgrammingCost(energy, time, pulses, basis)
