"""Self-contained HTML pages. Everything is escaped, and figures are embedded."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, cast

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter

from memelm.report.plot import COLOURS
from memelm.report.plot import STRATEGY_COLOURS as STRATEGY_COLOURS

_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # users' text stays text
}


@contextmanager
def plot(width: float = 5.2, height: float = 3.4, **labels: Any) -> Iterator[Axes]:
    """Axes in the reports' style, with labels such as `xlabel`. Pass `figure_of` them to a template."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        axes = figure.subplots()
        axes.set(**labels)
        yield axes
        _plain_log_labels(figure)


def _plain_log_labels(figure: Figure) -> None:
    """Matplotlib labels a logarithmic axis in TeX, which this style would print as it stands."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(LogFormatter())


def figure_of(axes: Axes) -> Figure:
    return cast(Figure, axes.figure)  # never a subfigure


def render(template: str, **values: Any) -> str:
    """Fill a template from report/templates. In it, `figure | embedded` is an image's address."""
    pages = Environment(loader=PackageLoader("memelm.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters["embedded"] = _embedded
    return pages.get_template(template).render(version=version("memelm"), **values)


def _embedded(figure: Figure) -> str:
    picture = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "memelm"}):
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
