"""Write-verify through a tile's own wires: one cell after another, row by row, while the rest look on."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from memelm.core.arrays import Array, pytree, static
from memelm.core.hashing import mix
from memelm.core.limits import require_at_most
from memelm.devices.iv import DeviceIV
from memelm.hardware.array.mapping import Mapping
from memelm.hardware.array.solvers.nonlinear_iteration import Lines
from memelm.hardware.array.tiles import TiledArray
from memelm.hardware.array.wires import Wires
from memelm.hardware.programming.write_verify import WriteLog, WriteVerify
from memelm.hardware.tables.design import DesignTables
from memelm.hardware.writing.access import Transistor
from memelm.hardware.writing.margin import write_margin
from memelm.hardware.writing.network import Network
from memelm.hardware.writing.schemes import Bias
from memelm.hardware.writing.selected_cell import Controller, SelectedCell

MAX_TILE_CELLS = 256 * 256  # the time grows with the square of this


class _Cells(NamedTuple):
    """A value for each cell."""

    target: Array
    stuck_at: Array  # NaN for a cell that can move
    speed: Array
    start: Array  # its state before any pulse
    number: Array  # its logical place, from 1; 0 where a tile has no cell


class _Written(NamedTuple):
    verified: Array  # the state as its own turn ended
    pulses: Array
    energy: Array
    time: Array


@pytree
class InPlace:
    """A `Writer`. Its verify gives a cell's own conductance, as a read does that allows for the wires."""

    loop: WriteVerify
    layout: TiledArray  # which holds each cell's number in place of its conductance
    transistor: Transistor | None
    scheme: str = static()

    @classmethod
    def of(cls, design: DesignTables, array: TiledArray, mapping: Mapping) -> Self:
        """For a design whose write-verify has a scheme."""
        (rows, cols), tile = array.shape, (array.tile_rows, array.tile_cols)
        remedy = "Use smaller tiles, or remove write_verify.scheme."
        require_at_most(tile[0] * tile[1], MAX_TILE_CELLS, "cells in a tile that is written in place", remedy)
        margin, loop = (
            write_margin(design, *tile),
            design.device.writer(design.array.read_voltage, design.cell.memristor),
        )
        assert loop is not None and isinstance(loop.cells, Controller)
        transistor, controller = margin.cell.access, loop.cells
        if controller.device.runs_away and transistor is None:
            raise ValueError(
                f"A {type(controller.device).__name__} cell's set runs away, so write-verify in place needs "
                "a transistor to limit its current. Give array.r_access, or remove write_verify.scheme."
            )
        if margin.cell.max_voltage is None:
            controller = replace(controller, max_voltage=max(controller.max_voltage, margin.applied))
        numbers = np.arange(1, rows * cols + 1).reshape(rows, cols)
        if (order := mapping.logical_order(cols)) is not None:
            numbers = numbers[:, np.argsort(order)]
        layout = TiledArray(numbers, margin.wires, *tile, planes=array.planes)
        assert isinstance(transistor, Transistor | None)
        return cls(replace(loop, cells=controller), layout, transistor, margin.scheme)

    def __call__(self, targets: Array, stuck_at: Array, key: Array) -> tuple[Array, WriteLog]:
        """The conductances once every cell has had its turn. `stuck_at` is NaN for a cell that can move."""
        controller, is_free = self._controller, jnp.isnan(stuck_at)
        stuck_state = DeviceIV(controller.device, controller.read_voltage).setting(jnp.nan_to_num(stuck_at))[
            1
        ]
        start = jnp.where(is_free, controller.erased(())[0], stuck_state)
        logical = targets, stuck_at, is_free * self.loop.speeds(targets.shape, key), start

        def tile(numbers: Array, wires: Wires) -> tuple[Array, _Written]:
            cells = _Cells._make([*(jnp.ravel(values)[numbers - 1] for values in logical), numbers])
            return self._tile(cells, Lines.of(wires.astype(float), *numbers.shape), key)

        places = jnp.argsort(self.layout.conductance.ravel())
        states, written = jax.tree.map(
            lambda values: values.ravel()[places].reshape(targets.shape), self.layout.by_tile(tile)
        )
        reached, verified = (
            jnp.where(is_free, controller.conductance((each,)), stuck_at)
            for each in (states, written.verified)
        )
        missed = jnp.abs(reached - targets) > self.loop.tolerance
        return reached, WriteLog(
            targets, written.pulses, missed, reached - verified, written.energy, written.time
        )

    @property
    def _controller(self) -> Any:
        return self.loop.cells

    def _tile(self, cells: _Cells, lines: Lines, key: Array) -> tuple[Array, _Written]:
        if self.transistor is None:
            return self._in_turn(cells, lines, key)

        # Only one word line is on, so each row is an array of its own, behind the columns' wires below it.
        def one_row(row: tuple[_Cells, Array]) -> tuple[Array, _Written]:
            alone, r_col = jax.tree.map(lambda values: values[None], row)
            return jax.tree.map(
                lambda values: values[0], self._in_turn(alone, Lines(lines.row, r_col[None]), key)
            )

        return lax.map(one_row, (cells, jnp.diag(lines.col)))

    def _in_turn(self, cells: _Cells, lines: Lines, key: Array) -> tuple[Array, _Written]:
        (rows, cols), loop, controller = cells.target.shape, self.loop, self._controller

        def turn(states: jax.Array, place: tuple[Array, Array]) -> tuple[jax.Array, _Written]:
            cell = jax.tree.map(lambda values: values[place][None, None], cells)

            def write() -> tuple[jax.Array, _Written]:
                selected = jnp.arange(rows) == place[0], jnp.arange(cols) == place[1]
                bias, present = Bias.of(self.scheme, *selected), 1.0 * (cells.number > 0)
                network = Network(
                    controller.device, self.transistor, lines, present, selected[0], bias.floating
                )
                tile = SelectedCell(controller, network, bias, place, states, jnp.asarray(cells.speed))
                own_key = mix(key + mix(jnp.uint32(cell.number[0, 0])))
                end, pulses = replace(loop, cells=tile).run(cell.target, cell.stuck_at, cell.speed, own_key)
                return end.states, _Written(end.states[place], pulses[0, 0], end.energy, end.time)

            # Half of all pairs' cells begin on their targets, and need nothing solved.
            error = jnp.abs(cell.target - controller.conductance((states[place],)))
            is_done = (error <= loop.tolerance) & (loop.verify_sigma == 0) & jnp.isnan(cell.stuck_at)
            unpulsed = _Written(states[place], jnp.int32(0), jnp.zeros(()), jnp.zeros(()))
            return lax.cond((is_done | (cell.number == 0)).all(), lambda: (states, unpulsed), write)

        states, written = lax.scan(turn, jnp.asarray(cells.start), jnp.divmod(jnp.arange(rows * cols), cols))
        return states, jax.tree.map(lambda values: values.reshape(rows, cols), written)
