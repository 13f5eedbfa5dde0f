"""The keys of a design that describe measured cells."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from memelm.devices.measurements.states import in_service, state_spread
from memelm.readers.text.names import counted


def rounded(values: Iterable[float], digits: int = 4) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def cell_keys(name: str, table: dict[str, Any]) -> dict[str, Any]:
    """The table [device.NAME], with its range. It takes the place of what an I-V loop showed."""
    ends = {"device.g_min": table["conductance"][0], "device.g_max": table["conductance"][-1]}
    return ends | {"device.measured": None} | {f"device.{name}": table}


def state_keys(spread: pd.DataFrame) -> dict[str, Any]:
    """Cells that span two states, with whatever spread was measured of each."""
    table = {"conductance": rounded(spread["median"])}
    table |= {str(key): rounded(sigma, 3) for key, sigma in _known(spread).items()}
    return cell_keys("measured", table) | ({} if len(table) > 1 else {"device.measured": None})


def neuron_keys(spread: pd.DataFrame) -> dict[str, Any]:
    """A neuron made of the device has the noisier state's spread."""
    known = _known(spread).clip(upper=3)
    noisier = known.iloc[int(known.pow(2).sum(axis=1).argmax())]
    keys = {
        "cycle_sigma": "variation.cycle_resistance_sigma",
        "cell_sigma": "variation.neuron_resistance_sigma",
    }
    return dict(zip(noisier.index.map(keys), rounded(noisier, 3), strict=True))


def spread_in_words(cycles: pd.DataFrame) -> list[str]:
    spread, left_out = state_spread(cycles), len(cycles) - len(in_service(cycles))
    among = {
        "cycle_sigma": counted(spread.cycles.max(), "cycle"),
        "cell_sigma": counted(spread.cells.max(), "device"),
    }
    return [f"Cycles that form a device, or come after it wore out, are left out: {left_out}."] * bool(
        left_out
    ) + [
        f"Between {among[str(key)]}, σ of ln G is {off:.2g} at high resistance, {on:.2g} at low."
        for key, (off, on) in _known(spread).items()
    ]


def _known(spread: pd.DataFrame) -> pd.DataFrame:
    return spread[["cycle_sigma", "cell_sigma"]].dropna(axis=1)
