"""Writing inside an array: a pulse beside ngspice, write-verify of a tile, and the margin of a large array.

Set MEMELM_NGSPICE to a build with KLU.
"""

import time

import jax
import numpy as np

import memelm
from benchmarks.timing import best_time, in_new_process, show
from memelm.core.arrays import float64
from memelm.core.blas import serial_blas
from memelm.devices import Gap
from memelm.hardware.array.mapping import Pairs
from memelm.hardware.array.tiles import TiledArray
from memelm.hardware.keyed_random import seed_key
from memelm.hardware.writing.in_place import InPlace
from memelm.spice.netlists.pulse import pulse_netlist
from memelm.spice.pulse_verification import compared

EFFORTS = [(5, 1e-3), (10, 1e-3), (20, 1e-3), (50, 1e-4), (200, 1e-6)]  # ngspice's steps and reltol
TILES = {
    "passive VTEAM cells, V/3": ({"scheme": "third"}, {}),
    "passive VTEAM cells, V/2": ({"scheme": "half"}, {}),
    "sky130 1T1R cells": ({"scheme": "floating", "memristor": {"model": "gap"}}, {"r_access": 1160.0}),
}
MARGIN = """
import memelm
design = memelm.Design(array={{"r_row": 2.5, "r_col": 2.5}}, cell={cell})
margin = memelm.write_margin(design, 1024, 1024, access={access})
margin.table(), margin.ratings(), margin.map()
print(margin.verdict)
"""


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def pulse_beside_ngspice(scheme):
    """A 100 ns reset of the far corner. ngspice is timed at the least effort that meets the tolerances."""
    states = np.random.default_rng(0).uniform(0.49, 0.91, (32, 32))  # 5 to 60 µS
    states[0, -1] = 0.88
    array = memelm.DynamicArray(Gap.sky130(), states, 2.5, 2.5, 50.0, 50.0)
    pulse, first = timed(array.pulse, 0, 31, -1.6, 100e-9, scheme)
    ours = best_time(lambda: array.pulse(0, 31, -1.6, 100e-9, scheme), repeats=20)
    for effort in EFFORTS:
        vectors, theirs = timed(memelm.spice.run, pulse_netlist(pulse, *effort))
        if check := compared(pulse, vectors):
            break
    print(f"32 x 32, {scheme}: {first:.2f} s, then {1e3 * ours:.1f} ms; ngspice {theirs:.1f} s at {effort}")
    show("  state's error, over the largest change", check.max_error, at_most=1e-3)
    show("  energy's error", check.energy_error, at_most=1e-2)
    show("  against ngspice", theirs / ours, at_least=300, unit="x")


def write_verify(name, loop, keys):
    """Every cell has a target of its own, where half of all pairs' cells would need no pulse."""
    design = memelm.Design(device={"write_verify": loop}, array={"r_row": 2.5, "r_col": 2.5} | keys)
    targets = np.random.default_rng(0).uniform(1e-6, 100e-6, (64, 64))
    writer = InPlace.of(design, TiledArray(targets, None, 64, 64), Pairs())
    write, free = float64(jax.jit(InPlace.__call__)), np.full(targets.shape, np.nan)
    with serial_blas():
        _, compiling = timed(write, writer, np.zeros_like(targets) + 0.8e-6, free, seed_key(0))
        (_, log), seconds = timed(write, writer, targets, free, seed_key(0))
    print(f"{name}: {log.pulses.sum():,} pulses, {log.missed.sum()} misses, {compiling:.1f} s to compile")
    show("  write-verify of 64 x 64 in place", seconds, at_most=30, unit="s")


def margin(name, cell, access):
    verdict, seconds, gigabytes = in_new_process("-c", MARGIN.format(cell=cell, access=access))
    print(f"{name}: {verdict.strip()}")
    show("  the whole margin, in a new process", seconds, at_most=10, unit="s")
    show("  memory", gigabytes, at_most=4, unit="GB")


if __name__ == "__main__":
    margin("Passive cells", {}, None)
    margin("sky130 cells and selectors", {"memristor": {"model": "gap"}}, "memelm.Selector()")
    for scheme in "half", "third", "floating":
        pulse_beside_ngspice(scheme)
    for name, tile in TILES.items():
        write_verify(name, *tile)
