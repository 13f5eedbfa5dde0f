"""Read, split and fit 1,000 cycles of 1,000 points: python -m benchmarks.devices.long_run"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import memelm
from benchmarks.timing import best_time, in_new_process, show

N_CYCLES, N_POINTS = 1000, 1000
SIGMA = 0.6, 0.15  # of ln G, at high and at low resistance


def measurement():
    """A filamentary cell under a compliance of 100 µA, whose states and switching voltages vary."""
    random, point = np.random.default_rng(0), np.arange(N_POINTS)
    voltage = np.interp(point / N_POINTS, [0, 0.3, 0.6, 0.8, 1], [0, 1.5, 0, -1.2, 0])
    off, on = (
        g * random.lognormal(0, sigma, (N_CYCLES, 1)) for g, sigma in zip((2e-6, 1e-4), SIGMA, strict=True)
    )
    is_on = (point > random.normal(200, 15, (N_CYCLES, 1))) & (point < random.normal(760, 8, (N_CYCLES, 1)))
    current = np.where(is_on, on * voltage, off * np.sinh(1.5 * voltage) / 1.5)
    current = np.minimum(current * random.lognormal(0, 0.01, current.shape), 1e-4)
    columns = {"Time (s)": 1e-3 * np.arange(current.size), "Voltage (V)": np.tile(voltage, N_CYCLES)}
    return pd.DataFrame(columns | {"Current (A)": current.ravel()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "run.csv"), Path(scratch, "out")
        measurement().to_csv(path, index=False, float_format="%.7g")
        os.environ["MEMELM_CACHE"] = scratch
        for cache in ("empty", "warm"):
            _, seconds, memory = in_new_process("-m", "memelm", "fit-device", path, "--out", out)
            show(f"fit-device with all five models, {cache} cache", seconds, at_most=30, unit="s")
            show("  peak memory", memory, at_most=2, unit="GB")
        found = memelm.Design.load(out / "design.toml").device.measured.cycle_sigma
        for state, sigma, true in zip(("high", "low"), found, SIGMA, strict=True):
            show(f"σ at {state} resistance, made with {true}", sigma)
        show("load_iv alone", best_time(lambda: memelm.load_iv(path), 2), unit="s")
