"""The map of a tile's write margin."""

from typing import Literal

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from memelm.core.units import si
from memelm.hardware.writing.margin import WriteMargin
from memelm.hardware.writing.schemes import WRITE_SCHEMES
from memelm.report.plot import Figures, Plot


def margin_plot(margin: WriteMargin) -> Plot:
    def paint(table: pd.DataFrame, axes: Axes) -> None:
        volts = table.pivot(index="row", columns="col", values="voltage")
        shading: Literal["gouraud", "nearest"] = "gouraud" if min(volts.shape) > 1 else "nearest"
        image = axes.pcolormesh(volts.columns, volts.index, volts, shading=shading, rasterized=True)
        axes.figure.colorbar(image, ax=axes, label="Across the selected cell (V)")
        axes.set(xlabel="Column", ylabel="Row")
        axes.invert_yaxis()
        axes.grid(False)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(5, integer=True))

    caption = (
        f"What each cell gets of {si(margin.applied, 'V')} when it is written under "
        f"{WRITE_SCHEMES[margin.scheme]}, with every cell on. The far corner is at the top right. "
        f"{margin.verdict}"
    )
    return Plot(margin.map(), paint, caption)


def margin_figures(margin: WriteMargin) -> Figures:
    return Figures(write_margin=margin_plot(margin))
