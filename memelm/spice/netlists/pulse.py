"""A pulse on a dynamic array, as one transient analysis."""

from collections.abc import Iterator
from itertools import product

import jax
import numpy as np

from memelm.devices.dynamic.simulation import current_limits
from memelm.hardware.writing.access import Selector, Transistor
from memelm.hardware.writing.dynamic_array import Pulse, line_mask
from memelm.hardware.writing.schemes import WRITE_SCHEMES, Bias
from memelm.spice.netlists.array import Tile
from memelm.spice.netlists.memristor import subcircuit
from memelm.spice.netlists.text import Circuit, SubCircuit, comment, deck, number, saves
from memelm.spice.ngspice.runner import TooLarge

MAX_PULSED_CELLS = 64 * 64
_OPEN = 1e12  # Ω, for a floating line or a transistor that is off: every node needs a path to ground
_LOCKED = 1e-9  # from an end at which the state locks, since the subcircuit stores its log-odds


def pulse_netlist(pulse: Pulse, steps: int = 200, reltol: float = 1e-6) -> str:
    """Cell (i, j)'s state is v(x<i>_<j>). No step is longer than the pulse over `steps`."""
    array, (rows, cols) = pulse.before, pulse.before.shape
    if rows * cols > MAX_PULSED_CELLS:
        raise TooLarge(f"{rows * cols:,} cells is past a pulse netlist's limit of {MAX_PULSED_CELLS:,}.")
    wiring = Tile(np.zeros(array.shape), array.wires, range(rows), range(cols))  # open cells are left out
    circuit = Circuit("memelm pulse")
    circuit.subcircuit(subcircuit(jax.tree.map(lambda values: np.ravel(values)[0], array.device)))
    if array.access is not None:
        circuit.subcircuit(_access(array.access))
    _add_drivers(circuit, pulse)

    # The energy is integrated in watts times shares of the pulse, which keeps it clear of the tolerances.
    width, step = number(pulse.width), number(pulse.width / steps)
    circuit.C("energy", "mean_power", 0, width)
    states = [f"v(x{i}_{j})" for i, j in product(range(rows), range(cols))]
    commands = [
        ".ic v(mean_power)=0",
        f".options klu reltol={number(reltol)} vntol=1e-9 abstol=1e-15",  # versions before 42 ignore klu
        *saves([*states, "v(mean_power)"]),
        f".tran {step} {width} 0 {step}",
        *(f".meas tran state{pulse.row}_{j} find v(x{pulse.row}_{j}) at={width}" for j in pulse.cols),
        f".meas tran mean_power find v(mean_power) at={width}",
    ]
    header = comment(
        f"A pulse of {pulse.voltage:g} V for {pulse.width:g} s on row {pulse.row}, with 0 V on column "
        f"{', '.join(map(str, pulse.cols))}, under {WRITE_SCHEMES[pulse.scheme]}. It is on from time 0.",
        "Xcell<i>_<j> is the memristor in row i and column j, and v(x<i>_<j>) its state.",
        "Run it with: ngspice -b FILE. It prints the selected cells' final states, and mean_power in W. "
        "The energy is that times the pulse's width.",
    )
    return deck(circuit, commands, header, wiring.text() + "\n".join(_cells(pulse, wiring)))


def _add_drivers(circuit: Circuit, pulse: Pulse) -> None:
    rows, cols = pulse.before.shape
    bias = Bias.of(pulse.scheme, line_mask("row", pulse.row, rows), line_mask("col", pulse.cols, cols))
    floating = bias.floating or (np.zeros(rows, bool), np.zeros(cols, bool))
    for prefix, shares, floats in zip(("in", "col"), (bias.rows, bias.cols), floating, strict=True):
        for index, (share, is_floating) in enumerate(zip(shares, floats, strict=True)):
            line, volts = f"{prefix}{index}", number(share * pulse.voltage)
            if is_floating:
                circuit.R(line, line, 0, number(_OPEN))
            else:
                circuit.V(line, line, 0, volts)
                circuit.F(line, "mean_power", 0, f"V{line}", volts)


def _access(access: Selector | Transistor) -> SubCircuit:
    if isinstance(access, Selector):
        part = SubCircuit("access", "plus", "minus", i0=number(access.i0), v0=number(access.v0))
        part.B("law", "plus", "minus", i="i0*sinh(v(plus,minus)/v0)")
        return part
    part, law = SubCircuit("access", "plus", "minus", r_on=number(access.r_on)), "v(plus,minus)/r_on"
    if limits := current_limits(access.compliance):
        law = f"max(min({law},{number(limits[0])}),-{number(limits[1])})"
    part.raw_spice = comment("A transistor that is on: a resistor, up to any compliance.")
    part.B("law", "plus", "minus", i=law)
    return part


def _cells(pulse: Pulse, wiring: Tile) -> Iterator[str]:
    array = pulse.before
    own = {"x0": array.states}
    if array.device.locks_at_ends:
        own = {
            "x0": array.states.clip(_LOCKED, 1 - _LOCKED),
            "speed": (array.states > 0) & (array.states < 1),
        }
    own |= {
        name: np.broadcast_to(values, array.shape)
        for name, values in array.device.parameters().items()
        if np.ndim(values)
    }
    for i, j in product(wiring.rows, wiring.cols):
        top, bottom = wiring.row_node(i, j), wiring.col_node(i, j)
        if array.access is not None:
            is_off = isinstance(array.access, Transistor) and i != pulse.row
            ends = f"access{i}_{j} a{i}_{j} {bottom}"
            yield f"R{ends} {number(_OPEN)}" if is_off else f"X{ends} access"
            bottom = f"a{i}_{j}"
        values = " ".join(f"{name}={number(each[i, j])}" for name, each in own.items())
        yield f"Xcell{i}_{j} {top} {bottom} x{i}_{j} memristor {values}"
