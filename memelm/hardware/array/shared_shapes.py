"""Reduces tiles of many shapes with few compiled solvers, since one takes a thousand solves to compile.

A tile is padded with open cells, past its wires' open ends, where they change no current.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from memelm.core.arrays import Array, float64
from memelm.hardware.array.solvers.linear import lone_row_transfer, mirror, padded_reductions
from memelm.hardware.array.solvers.row_elimination import Reduced
from memelm.hardware.array.wires import Wires

_CELLS_PER_CALL = 2**15  # since a call takes a fifth as long as a small tile


class SharedSolver(NamedTuple):
    """For the tiles of one array, which have at most `rows` x `cols` cells."""

    wires: Wires
    rows: int
    cols: int
    grain: int  # sides are powers of two up to this, and then multiples of a quarter of it

    @float64
    def transfer(self, conductance: np.ndarray, down: Sequence[slice], across: Sequence[slice]) -> np.ndarray:
        transfer = np.empty_like(conductance)
        for rows in down:
            tiles: list[Array] = [conductance[rows, cols] for cols in across]
            if len(tiles[0]) == 1:
                found = self._lone_rows(tiles)
            elif self.cols > max(self.rows, self.grain):  # the cost is rows x cols²
                found = [mirror(each.transfer) for each in self._reduced_mirrors(tiles)]
            else:
                found = [each.transfer for each in self._reduced(tiles)]
            transfer[rows] = np.hstack(found)
        return transfer

    @float64
    def row_currents(
        self, conductance: np.ndarray, down: Sequence[slice], across: Sequence[slice], voltages: np.ndarray
    ) -> np.ndarray:
        currents = np.empty((len(voltages), len(across), len(conductance)))
        for rows in down:
            tiles: list[Array] = [conductance[rows, cols] for cols in across]
            for group, reduced in enumerate(self._reduced_mirrors(tiles)):
                currents[:, group, rows] = voltages[:, rows] @ mirror(reduced.admittance)
        return currents

    def _lone_rows(self, tiles: list[Array]) -> list[Array]:
        rows = self._padded(tiles, self._side(len(tiles)), 1)[:, 0]
        found = np.asarray(lone_row_transfer(rows, self.wires))
        return [row[None, : cells.shape[1]] for row, cells in zip(found, tiles, strict=False)]

    def _reduced(self, tiles: list[Array]) -> Iterator[Reduced]:
        height, wires = max(self._side(self.rows), self.grain), jax.tree.map(np.float64, self.wires)
        at_once = max(1, _CELLS_PER_CALL // (height * max(self._side(self.cols), self.grain)))
        for first in range(0, len(tiles), at_once):
            stack = tiles[first : first + at_once]
            open_rows = height - max(map(len, stack))
            found = padded_reductions(self._padded(stack, at_once, height), len(stack), wires, open_rows)
            for cells, admittance, transfer in zip(stack, *map(np.asarray, found), strict=False):
                rows, cols = cells.shape
                yield Reduced(admittance[:cols, :cols], transfer[-rows:, :cols])

    def _reduced_mirrors(self, tiles: list[Array]) -> Iterator[Reduced]:
        mirrored = SharedSolver(self.wires.mirrored(), self.cols, self.rows, self.grain)
        return mirrored._reduced([*map(mirror, tiles)])

    def _padded(self, tiles: list[Array], count: int, height: int) -> np.ndarray:
        padded = np.zeros((count, height, self._side(self.cols)))
        for place, cells in zip(padded, tiles, strict=False):
            place[-len(cells) :, : cells.shape[1]] = cells
        return padded

    def _side(self, cells: int) -> int:
        step = self.grain // 4
        return max(32, 1 << (cells - 1).bit_length()) if cells <= self.grain else -(-cells // step) * step
