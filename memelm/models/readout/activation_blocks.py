"""The training rows' activations, a block at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Self

import jax
import numpy as np
from joblib import cpu_count

from memelm.core.activations import NAMED
from memelm.core.arrays import Array, Rows, dense, float64, is_sparse, pad_rows, row_blocks
from memelm.core.blueprint import Blueprint, JaxLayer
from memelm.core.protocols import Layer, RemembersReads

CACHE_BYTES = 2**29


class Hidden:
    """Iterates over `(rows, block)`, where a block is padded beyond `rows` with values to ignore.

    Each row is a read of its own, with its own noise: `reads` numbers them, by default from 0.
    With several layers, their activations for the same `X` are stacked. Use it with 64-bit types on.
    """

    def __init__(
        self, layers: Sequence[Layer], X: Rows, n_hidden: int, reads: np.ndarray | None = None
    ) -> None:
        self.reads = np.arange(X.shape[0]) if reads is None else reads
        self.layers, self.X, self.n_hidden = layers, X, n_hidden
        self.n_rows = len(layers) * X.shape[0]
        self._cache: dict[int, Array] = {}
        self.keeps = False

    def keep(self) -> Self:
        """Say that the blocks will be read again. Simulated ones are kept if all fit; measured, always."""
        self.keeps = 8 * self.n_rows * self.n_hidden <= CACHE_BYTES
        return self

    @property
    def plain_plan(self) -> Blueprint | None:
        """The layer, if it is one dense software layer whose neurons are all alike."""
        plan, *others = self.layers
        if others or is_sparse(self.X) or not isinstance(plan, Blueprint):
            return None
        return plan if type(plan.neuron) in NAMED.values() else None

    def row_blocks(self) -> Iterator[slice]:
        return row_blocks(self.X.shape[0], max(self.n_hidden, self.X.shape[1]))

    def read_ahead(self) -> None:
        """Read kept, simulated layers side by side, since a solver of wires takes only one core."""
        with ThreadPoolExecutor(cpu_count()) as pool:
            list(pool.map(float64(lambda copy: list(self._blocks(copy))), range(len(self.layers))))

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        return chain.from_iterable(map(self._blocks, range(len(self.layers))))

    def _blocks(self, copy: int) -> Iterator[tuple[slice, Array]]:
        layer, first = self.layers[copy], copy * self.X.shape[0]
        for rows in self.row_blocks():
            stacked = slice(first + rows.start, first + rows.stop)
            block = self._cache.get(stacked.start)
            if block is None:
                block = activations(layer, self.X[rows], self.n_hidden, self.reads[rows])
                if self.keeps or not isinstance(layer, JaxLayer):
                    self._cache[stacked.start] = block
            yield stacked, block


class Stored:
    """Activations that are already in memory, padded. It iterates as `Hidden` does."""

    def __init__(self, padded: np.ndarray, n_rows: int) -> None:
        self.padded, self.n_rows, self.n_hidden = padded, n_rows, padded.shape[1]

    def keep(self) -> Self:
        return self

    def __iter__(self) -> Iterator[tuple[slice, jax.Array]]:
        for rows in row_blocks(self.n_rows, self.n_hidden):
            yield rows, jax.device_put(pad_rows(self.padded[rows]))


Activations = Hidden | Stored


def activations(layer: Layer, X: Rows, n_hidden: int, reads: np.ndarray | None = None) -> Array:
    """One padded block of activations from any layer. Training rows come with their `reads`."""
    if isinstance(layer, JaxLayer):
        return layer.padded(X, reads)
    if reads is not None and isinstance(layer, RemembersReads):
        block = np.asarray(layer.training(dense(X), reads), float)
    else:
        block = np.asarray(layer(dense(X)), float)
    if block.shape != (X.shape[0], n_hidden):
        raise ValueError(f"The hardware must return shape {(X.shape[0], n_hidden)}; it gave {block.shape}.")
    if not np.isfinite(block).all():
        raise ValueError("The hardware returned NaN or infinity.")
    return jax.device_put(pad_rows(block))
