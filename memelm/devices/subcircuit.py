"""A part of the user's own design, as SPICE text, and a cell's law that was measured on one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import jax.numpy as jnp

from memelm.core.arrays import Array, Values, pytree, static
from memelm.devices.iv import IV
from memelm.readers.spice_library import Library, parse_library


@dataclass(frozen=True)
class UserSubcircuit:
    """One subcircuit of a text. Making one checks the text, whether it is from a design or a saved model."""

    text: str
    name: str
    parameters: tuple[tuple[str, float], ...] = ()

    def __post_init__(self) -> None:
        if self.name not in self._library.subcircuits:
            raise ValueError(
                f"there is no .subckt {self.name!r}, only {', '.join(self._library.subcircuits)}."
            )
        for name, value in self.parameters:
            self.require_parameter(name)
            if not math.isfinite(value):
                raise ValueError(f"the parameter {name} must be finite; got {value}.")

    @cached_property
    def _library(self) -> Library:
        return parse_library(self.text)

    @property
    def pins(self) -> tuple[str, ...]:
        return self._library.subcircuits[self.name].pins

    def require_parameter(self, name: str) -> None:
        if name not in (known := self._library.subcircuits[self.name].parameters):
            raise ValueError(
                f"{self.name} has no parameter {name!r}. Its .subckt line has: {', '.join(known) or 'none'}."
            )

    def lines(self, prefix: str, nodes: Sequence[str], *settings: str) -> list[str]:
        """Its definitions and one instance. They go inside a subcircuit, where their names are local."""
        given = (f"{name}={float(value)!r}" for name, value in self.parameters)
        return [
            *self._library.renamed(prefix),
            " ".join(["Xown", *nodes, prefix + self.name, *given, *settings]),
        ]


@pytree
class SubcircuitIV(IV):
    """A subcircuit's law, in the state at which i / v is the cell's conductance at the read voltage.

    The state is one of its parameters. A conductance that no state has, as variation may give, scales the
    law of the nearest end.
    """

    shapes: Array  # (rows, voltages): V, the current over the conductance, from -peak to peak in even steps
    peak: float  # V
    log_conductances: Array  # rising, in fine steps
    states: Array  # at each of those
    rows: Array  # and the fractional row of `shapes`
    circuit: UserSubcircuit = static()
    state_name: str = static()

    proportional: ClassVar[bool] = False
    setting_names: ClassVar[tuple[str, ...]] = ("cell_factor", "cell_state")
    tolerance: ClassVar[float] = 1e-4

    def setting(self, conductance: Array) -> tuple[Array, ...]:
        known = jnp.asarray(self.log_conductances)
        within = jnp.clip(conductance, jnp.exp(known[0]), jnp.exp(known[-1]))
        state, row = (jnp.interp(jnp.log(within), known, each) for each in (self.states, self.rows))
        return conductance / within, state, conductance, row

    def current(self, voltage: Array, /, *setting: Array) -> Array:
        conductance, row = setting[2:]
        (count, width), table = self.shapes.shape, jnp.ravel(self.shapes)
        # Counted from 0 V, where a small voltage would otherwise lose its digits.
        place, half = voltage * (width // 2 / self.peak), width // 2
        left = jnp.clip(jnp.floor(place), -half, half - 1)
        above = jnp.clip(jnp.floor(row), 0, count - 2)
        corner = above.astype(jnp.int32) * width + left.astype(jnp.int32) + half

        def between_rows(offset: int) -> Array:
            first, second = (table.at[corner + offset + down].get(mode="clip") for down in (0, width))
            return first + (row - above) * (second - first)

        return conductance * ((left + 1 - place) * between_rows(0) + (place - left) * between_rows(1))

    def spice(self, voltage: str) -> str:
        raise ValueError("This law is a subcircuit, and has no expression.")

    def parameters(self) -> dict[str, Values]:
        return {}

    def lines(self) -> list[str]:
        return cell_lines(self.circuit, self.state_name)


def cell_lines(circuit: UserSubcircuit, state_name: str) -> list[str]:
    """Between the pins row and column, in the state cell_state."""
    circuit.require_parameter(state_name)
    return circuit.lines("cell_", ("row", "column"), f"{state_name}={{cell_state}}")
