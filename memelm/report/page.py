"""Self-contained HTML pages. Everything is escaped, and figures are embedded."""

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

from memelm.core.units import si
from memelm.readers.text.names import printable
from memelm.report.plot import COLOURS

_PAGES = Environment(loader=PackageLoader("memelm.report"), autoescape=True, undefined=StrictUndefined)
_PAGES.globals.update(si=si, printable=printable)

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
    """Fill a template from report/templates. In it, `{{ plot }}` is a figure with its caption."""
    return _PAGES.get_template(template).render(version=version("memelm"), **values)
