"""Runs a network on its programmed layers: in batches, and as one program or a layer at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import jax
import numpy as np

from memelm.core.arrays import Array, pad_rows
from memelm.core.blueprint import Blueprint, JaxLayer
from memelm.core.protocols import Layer
from memelm.models.networks import by_layer, passes
from memelm.models.networks.calibration import Calibration
from memelm.models.networks.graph import Graph

_BATCH_VALUES = 2**20  # in the largest activation of a batch, so that it stays in the last cache
# Stopping between layers costs no more than it saves if they average this many tiles' sums in an output,
# and their steps this many values in a batch.
_BY_LAYER_SUMS, _BY_LAYER_VALUES = 2.5, 2**13


@dataclass(frozen=True)
class Inference:
    graph: Graph
    arrays: dict[int, Layer]  # by the number of a layer
    trims: dict[int, Array]

    def weights(self) -> passes.Weights:
        layers: list[JaxLayer | Array] = [layer.kernel for layer in self.graph.layers]
        for number, layer in self.arrays.items():
            if isinstance(layer, JaxLayer) and not isinstance(layer, Blueprint):
                layers[number] = layer.prepared()
        return passes.Weights(self.graph.constants, layers, self.trims)

    def trims_for(self, calibration: Calibration) -> dict[int, Array]:
        arguments = self.graph, self.weights(), calibration.X, calibration.moments
        if self._goes_by_layer:
            return by_layer.trims_for(*arguments, self.batch_size)
        return passes.trims_for(*arguments)

    def outputs(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Each is padded to `batch_size`, so that an example's rounding does not depend on the others."""
        size, predict = self.batch_size, by_layer.predict if self._goes_by_layer else passes.predict
        weights = jax.device_put(self.weights())
        for rows in batches:
            yield np.asarray(predict(self.graph, weights, pad_rows(rows, size)))[: len(rows)]

    @property
    def batch_size(self) -> int:
        reads = max((described(layer).get("reads", 1) for layer in self.arrays.values()), default=1)
        return int(np.clip(_BATCH_VALUES // (reads * max(self.graph.sizes)), 1, 256))

    @property
    def _goes_by_layer(self) -> bool:
        sums = [described(layer).get("sums", 1) for layer in self.arrays.values()] or [1]
        values = self.batch_size * np.mean(self.graph.sizes)
        return bool(np.mean(sums) >= _BY_LAYER_SUMS and values >= _BY_LAYER_VALUES)


def described(layer: Layer | None) -> dict[str, int]:
    """A simulated layer counts its tiles, cells, reads for each input, and the tiles' sums in an output."""
    return getattr(layer, "describe", dict)()
