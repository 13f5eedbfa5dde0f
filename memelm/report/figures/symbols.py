"""Circuit symbols on an axes. Lengths are in units of the sheet, and y runs downwards."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, PathPatch, Polygon, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from memelm.report.plot import COLOURS, INK

Point = tuple[float, float]

_FILL = "#f4f6f8"
_ZIGZAG = [
    (-10, 0),
    (-9, 0),
    (-7.5, -4),
    (-4.5, 4),
    (-1.5, -4),
    (1.5, 4),
    (4.5, -4),
    (7.5, 4),
    (9, 0),
    (10, 0),
]
_MEANDER = [
    (-11, 0),
    (-8, 0),
    (-8, -2.5),
    (-4, -2.5),
    (-4, 2.5),
    (0, 2.5),
    (0, -2.5),
    (4, -2.5),
    (4, 0),
    (8, 0),
]
_BODY, _BAR = ([(left, -5), (11, -5), (11, 5), (left, 5)] for left in (-11, 8))


@dataclass(frozen=True)
class Sheet:
    """Wires lie underneath, so a symbol covers the wire that it sits on."""

    axes: Axes

    def wire(self, *corners: Point) -> None:
        self._add(PathPatch(Path(corners), fill=False, edgecolor=INK, zorder=1))

    def junction(self, x: float, y: float) -> None:
        self._add(Circle((x, y), 2.2, color=INK, zorder=3))

    def label(self, x: float, y: float, text: str, align: str = "center", **font: Any) -> None:
        label = _Label(x, y, text, ha=align, va="center_baseline", color=INK, in_layout=False, **font)
        self.axes.add_artist(label)

    def box(self, x: float, y: float, text: str, width: float = 54, height: float = 26) -> None:
        corner = x - width / 2, y - height / 2
        self._add(Rectangle(corner, width, height, facecolor=_FILL, edgecolor=INK, zorder=2))
        self.label(x, y, text)

    def subtraction(self, x: float, y: float) -> None:
        self._add(Circle((x, y), 11, facecolor=_FILL, edgecolor=INK, zorder=2))
        self.label(x, y, "−")

    def amplifier(self, x: float, y: float) -> None:
        """It points down from (x, y), with its feedback resistor on the left."""
        self.wire((x, y - 6), (x - 24, y - 6), (x - 24, y + 32), (x, y + 32))
        self.resistor(x - 24, y + 13, 90, INK)
        self._add(Polygon([(x - 15, y), (x + 15, y), (x, y + 26)], facecolor=_FILL, edgecolor=INK, zorder=2))

    def resistor(self, x: float, y: float, angle: float = 0, colour: str = COLOURS[0]) -> None:
        placed = Affine2D().rotate_deg(angle).translate(x, y).transform
        self._add(Polygon(placed([(-9, -2), (9, -2), (9, 2), (-9, 2)]), facecolor="white", zorder=2))
        self._add(Polygon(placed(_ZIGZAG), closed=False, fill=False, edgecolor=colour, zorder=2))

    def memristor(self, x: float, y: float, angle: float = 0, scale: float = 1) -> None:
        placed, blue = Affine2D().scale(scale).rotate_deg(angle).translate(x, y).transform, COLOURS[1]
        self._add(Polygon(placed(_BODY), facecolor="white", edgecolor=blue, zorder=2))
        self._add(Polygon(placed(_MEANDER), closed=False, fill=False, edgecolor=blue, zorder=2))
        self._add(Polygon(placed(_BAR), color=blue, zorder=2))

    def _add(self, patch: Any) -> None:
        patch.set(linewidth=0.7, joinstyle="round", in_layout=False)
        self.axes.add_artist(patch)


class _Label(Text):
    """Text that grows with the sheet, so that it fits its symbol on an axes of any size."""

    HEIGHT = 12

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        pixels = np.ptp(self.axes.transData.transform([(0, 0), (self.HEIGHT, 0)])[:, 0])
        self.set_fontsize(72 * pixels / self.axes.figure.dpi)
        super().draw(renderer)
