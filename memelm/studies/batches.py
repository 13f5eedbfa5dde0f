"""Scores many chips in one compiled call, which makes, solves, adapts and tests them on a GPU."""

import math
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

import jax
import numpy as np

from memelm.core.accelerator import free_device_bytes, on_cpu
from memelm.core.arrays import Array, float64
from memelm.core.circuit import ChipTest
from memelm.hardware.fabrication import Process
from memelm.studies.protocol import Traceable
from memelm.studies.trial import Trial

_MOST_CHIPS = 1024
_CELL_BYTES = 256  # while its tile is solved
_SHARE_OF_MEMORY = 0.5


def in_batches(trial: Trial, chips: Sequence[int]) -> Trial:
    """The same trial, which on a GPU scores these chips a batch at a time as they are asked for."""
    if on_cpu() or trial.design.readout is not None or trial.scorer.function is not None:
        return trial
    # A user's subclass may solve or predict in its own way.
    is_ours = type(trial.planned).__module__.startswith("memelm.")
    if not (is_ours and isinstance(trial.planned, Traceable)):
        return trial
    return replace(trial, batches=_Batches(trial, chips))


class _Batches:
    """Gives a chip's scores, or None if it must be scored alone."""

    def __init__(self, trial: Trial, chips: Sequence[int]) -> None:
        self.trial, self.waiting = trial, list(chips)
        self.scores: dict[int, list[float] | None] = {}
        self.lock = Lock()
        self.size: int | None = None

    def __call__(self, chip: int) -> list[float] | None:
        with self.lock:
            if self.size is None:
                self.size = self._get_ready()
            while self.size and self.waiting and chip not in self.scores:
                batch, self.waiting = self.waiting[: self.size], self.waiting[self.size :]
                self._score(batch, self.size)
            return self.scores.pop(chip, None)

    @float64
    def _get_ready(self) -> int:
        """Put on the device all that the chips share. Returns how many fit beside it."""
        trial = self.trial
        assert isinstance(trial.planned, Traceable)
        models = [trial.shared.get(strategy) for strategy in trial.strategies]
        if (test := trial.planned.chip_test(trial.training, trial.split[2], models)) is None:
            return 0
        layers = trial.layers(trial.chip(self.waiting[0]))  # on the host, so that it warns as any chip does
        cells = sum(layer.array.conductance.size for layer in layers)
        room = _SHARE_OF_MEMORY * free_device_bytes()
        room -= sum(np.asarray(part).nbytes for part in jax.tree.leaves(test))
        fitting = int(room // (test.chip_bytes(layers) + _CELL_BYTES * cells))
        if fitting < 1:
            return 0
        processes = [
            Process.of(layer.design or trial.design, nominal).prepared_like(layer)
            for nominal, layer in zip(trial.nominal, layers, strict=True)
        ]
        self.shared = jax.device_put((test, processes))
        # A power of two, so that a sweep's points share compiled code though free memory changes.
        most = min(2 ** math.floor(math.log2(fitting)), _MOST_CHIPS)
        n_batches = math.ceil(len(self.waiting) / most)
        return math.ceil(len(self.waiting) / n_batches)

    def _score(self, chips: list[int], size: int) -> None:
        trial, arrays = self.trial, range(len(self.trial.nominal))
        assert isinstance(trial.planned, Traceable)
        keys = np.array([[trial.chip(index).keys(array) for array in arrays] for index in chips])
        outputs = _outputs(*self.shared, np.resize(keys, (size, *keys.shape[1:])))
        self.scores |= dict.fromkeys(chips)
        for index, by_strategy in zip(chips, outputs, strict=False):
            if np.isfinite(by_strategy).all():  # else a solve failed, which the chip alone mends or reports
                predictions = map(trial.planned.predictions, by_strategy)
                self.scores[index] = [
                    trial.scorer.of_predictions(trial.planned, trial.split[3], each) for each in predictions
                ]


@float64
@jax.jit
def _outputs(test: ChipTest, processes: list[Process], keys: Array) -> Array:
    """From keys, (chips, arrays, faults or noise, 2), to outputs, (chips, strategies, rows, outputs)."""

    def on_chip(keys: Array) -> Array:
        return test([process(*pair).prepared() for process, pair in zip(processes, keys, strict=True)])

    return jax.vmap(on_chip)(keys)
