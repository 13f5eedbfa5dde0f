"""A new linear array and 1000 vectors, in float64, beside badcrossbar."""

import numpy as np

import memelm
from benchmarks.peers import badcrossbar_transfer
from benchmarks.timing import best_time, in_new_process, show

OHMS = 2.5
FIRST_CALL = """
import time, numpy as np
from memelm import Crossbar
conductance = np.random.default_rng(0).uniform(1e-6, 1e-4, ({0}, {1}))
start = time.perf_counter()
Crossbar(conductance, 2.5, 2.5).currents(np.ones((1000, {0})))
print(time.perf_counter() - start)
"""


def compare(rows, cols, target):
    random = np.random.default_rng(0)
    conductance, voltages = random.uniform(1e-6, 1e-4, (rows, cols)), random.uniform(-1, 1, (1000, rows))

    def ours():
        return memelm.Crossbar(conductance, OHMS, OHMS).currents(voltages)

    def theirs():
        return voltages @ badcrossbar_transfer(conductance, OHMS)

    expected, name = theirs(), f"{rows}x{cols}"
    seconds = best_time(ours, 20)
    show(
        f"{name}: difference from badcrossbar",
        abs(ours() - expected).max() / abs(expected).max(),
        at_most=1e-10,
    )
    show(f"{name}: time", seconds * 1e3, unit="ms")
    # Per cell and trial: an 8-wide block, two sums across blocks and the updates. Then the last products.
    side = min(rows, cols)
    flops = 30 * rows * cols * side + 2 * side**3 + 2 * rows * cols * (side + 1000)
    show(f"{name}: arithmetic, GFLOP/s", flops / seconds / 1e9)
    show(f"{name}: speed-up", best_time(theirs, 2) / seconds, at_least=target, unit="x")


if __name__ == "__main__":
    for case in [(64, 64, 20), (128, 128, 20), (100, 150, 20), (256, 256, 40)]:
        compare(*case)
    for shape in [(64, 64), (37, 211), (256, 256)]:
        show(
            f"{shape}: first call",
            float(in_new_process("-c", FIRST_CALL.format(*shape))[0]),
            at_most=3,
            unit="s",
        )
    seconds, _, memory = in_new_process("-c", FIRST_CALL.format(1024, 1024))
    show("(1024, 1024): first call", float(seconds), unit="s")
    show("(1024, 1024): peak memory", memory, at_most=4, unit="GB")
