"""The oracle for settling: an ngspice transient of every cell, with amplifiers built as integrators."""

from itertools import product

import numpy as np

from memelm.spice.netlists.array import Tile, dc_netlist
from memelm.spice.ngspice.runner import run


def transient_deck(conductance, wires, capacitance, r_feedback, gain_bandwidth, stop, steps, options=""):
    rows, cols = map(range, conductance.shape)
    tile, step = Tile(conductance, wires, rows, cols), stop / steps
    lines = ["settling", tile.text(), *(f"Vin{i} in{i} 0 pwl(0 0 {step / 100} 1)" for i in rows)]
    for i, j in product(rows, cols):
        row, col = tile.row_node(i, j), tile.col_node(i, j)
        under_cell = f"a{i}_{j}" if wires.r_access else col
        lines += [
            f"Crow{i}_{j} {row} 0 {capacitance.c_row}",
            f"Ccol{i}_{j} {col} 0 {capacitance.c_col}",
            f"Ccell{i}_{j} {row} {under_cell} {capacitance.c_cell}",
        ]
    for j in cols:
        if r_feedback is None:
            lines += [f"Vcol{j} col{j} 0 0", f".save i(vcol{j})"]
        else:
            lines += [
                f"Gamp{j} pole{j} 0 col{j} 0 1",
                f"Cpole{j} pole{j} 0 {1 / (2 * np.pi * gain_bandwidth)}",
                f"Eamp{j} out{j} 0 pole{j} 0 1",
                f"Rf{j} col{j} out{j} {np.broadcast_to(r_feedback, len(cols))[j]}",
                f".save v(out{j})",
            ]
    return "\n".join([*lines, f".options {options}", f".tran {step} {stop} 0 {step}", ".end", ""])


def final_currents(conductance, wires):
    rows, cols = map(range, conductance.shape)
    vectors = run(dc_netlist([Tile(conductance, wires, rows, cols)], np.ones((1, len(rows))), fast=True))
    return np.array([vectors[f"i(bcol{j})"][0] for j in cols])


def last_crossing(vectors, currents, tolerance, r_feedback):
    """When the last column of a transient comes within `tolerance` of its final value."""
    name, final = ("i(vcol{})", currents) if r_feedback is None else ("v(out{})", -r_feedback * currents)
    outputs = np.transpose([vectors[name.format(j)] for j in range(len(final))])
    errors = abs(outputs / final - 1).max(axis=1)
    last = np.flatnonzero(errors > tolerance)[-1]
    if last == len(errors) - 1:
        return np.inf
    around = [last + 1, last]
    return np.interp(np.log(tolerance), np.log(errors[around]), vectors["time"][around])
