"""The sums over rows from which a readout is solved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Protocol, Self, TypeVar, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier

from memelm.core.arrays import WIDE_VECTORS, Array, pad_rows, pytree, unpad
from memelm.core.blueprint import Blueprint
from memelm.models.readout.activation_blocks import Activations, Hidden

T = TypeVar("T")

_PANEL = 128
_MAX_PANELS = 8
_MOST_ON_ONE_CORE = 512  # neurons; XLA sums larger layers on all cores


@dataclass(frozen=True)
class Targets:
    """What a readout should give for each training row, and how much the row counts."""

    values: np.ndarray  # (n, outputs)
    weights: np.ndarray  # (n,), all positive
    repeats: np.ndarray  # (n,), how many observations the row stands for; leave-one-out removes one

    @classmethod
    def of(cls, values: np.ndarray, sample_weights: np.ndarray, importance: float | np.ndarray = 1.0) -> Self:
        counts = np.array_equal(sample_weights, np.round(sample_weights))
        return cls(values, sample_weights * importance, sample_weights if counts else np.ones(len(values)))

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: part[rows] for name, part in vars(self).items()})

    def stacked(self, copies: int) -> Self:
        return self if copies == 1 else self.take(np.tile(np.arange(len(self.values)), copies))


@pytree
class Gram:
    """H'SH and H'ST, for activations H, targets T and row weights S. Sums over other rows add to it."""

    hidden: Array  # (n_hidden, n_hidden)
    targets: Array  # (n_hidden, outputs)

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(self.hidden + other.hidden, self.targets + other.targets)

    @classmethod
    def of(cls, hidden: Activations, targets: Targets) -> "Gram":
        blocks: Iterable[tuple[slice, Array]] = hidden
        plan = None
        if isinstance(hidden, Hidden):
            if isinstance(hidden.X, DistributedRows):
                return hidden.X.gram(hidden, targets)
            if (plan := hidden.plain_plan) is not None:
                blocks = ((rows, pad_rows(np.asarray(hidden.X[rows], float))) for rows in hidden.row_blocks())
        if plan is None and hidden.n_hidden <= _MOST_ON_ONE_CORE:
            parts = (cls._of_block(unpad(block, rows), targets.take(rows)) for rows, block in blocks)
            return reduce(add, parts)
        outputs = targets.values.shape[1]
        sums = [np.zeros((a, b)) for a, b in _pairs([*map(len, _panels(hidden.n_hidden)), outputs])]
        for rows, block in blocks:
            values, weights = pad_rows(targets.values[rows]), pad_rows(targets.weights[rows])
            # Waiting for the previous block keeps the queue, and so the memory, short.
            sums = _add_block(jax.block_until_ready(sums), plan, block, values, weights)
        return _assemble(sums, len(_panels(hidden.n_hidden)))

    @classmethod
    def _of_block(cls, hidden: np.ndarray, targets: Targets) -> "Gram":
        """NumPy's symmetric product is half the work of XLA's, and has nothing to compile."""
        hidden, values = np.ascontiguousarray(hidden), targets.values.astype(float)
        if (targets.weights != 1).any():
            roots = np.sqrt(targets.weights)[:, None]
            hidden, values = roots * hidden, roots * values
        return cls(hidden.T @ hidden, hidden.T @ values)


@runtime_checkable
class DistributedRows(Protocol):
    """Rows on a cluster, which are summed where they lie."""

    def gram(self, hidden: Hidden, targets: Targets) -> Gram: ...


def _panels(n_hidden: int) -> list[range]:
    size = _PANEL * -(-n_hidden // (_MAX_PANELS * _PANEL))
    return [range(start, min(start + size, n_hidden)) for start in range(0, n_hidden, size)]


def _pairs(parts: Sequence[T]) -> list[tuple[T, T]]:
    """Each panel with itself, the later panels and the targets, which come last. Symmetry gives the rest."""
    return [(left, right) for i, left in enumerate(parts[:-1]) for right in parts[i:]]


@jax.jit(compiler_options=WIDE_VECTORS)
def _add_block(
    sums: list[Array], plan: Blueprint | None, block: Array, values: Array, weights: Array
) -> list[jax.Array]:
    """Add a block of activations or, given a plan, of features.

    XLA is twice as fast on A B' as on A' B, so each panel is laid out with a row per neuron.
    A plan computes it that way round, which saves transposing it.
    """
    if plan is None:
        panels = [block[:, part.start : part.stop].T for part in _panels(block.shape[1])]
    else:
        inputs = optimization_barrier(plan.scale(block).T)
        parts = [slice(part.start, part.stop) for part in _panels(plan.n_hidden)]
        panels = [
            plan.neuron(optimization_barrier(plan.weights[:, p].T) @ inputs + plan.bias[p, None])
            for p in parts
        ]
    weighted = optimization_barrier([panel * jnp.sqrt(weights) for panel in [*panels, values.T]])
    return [total + left @ right.T for total, (left, right) in zip(sums, _pairs(weighted), strict=True)]


@jax.jit(static_argnames="count")
def _assemble(sums: list[Array], count: int) -> Gram:
    upper = dict(zip(_pairs(range(count + 1)), sums, strict=True))
    rows = [[upper[i, j] if i <= j else upper[j, i].T for j in range(count)] for i in range(count)]
    return Gram(jnp.block(rows), jnp.concatenate([upper[i, count] for i in range(count)]))
