"""What every figure can do, on one that is made up."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

from memelm.report.plot import Figures, Plot

NAMES = ["$x^$", "<b>&--\x01", "=1+1"]


def paint(table, *panels):
    for axes in panels:
        bars = axes.barh(table["name"], table["value"], label=NAMES[0])
        axes.set(xlabel=NAMES[0], title=NAMES[1], xscale="log")
        axes.legend(handles=[bars])


@pytest.fixture
def plot():
    return Plot(pd.DataFrame({"name": NAMES, "value": [1e-9, 1 / 3, 20]}), paint, NAMES[1])


def drawn_words(svg):
    """Matplotlib notes each text in a comment before its outlines."""
    return re.findall(r"<!-- (.*?) -->", svg.decode())


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_a_picture_a_page_and_a_table(plot, tmp_path):
    (Figures() | Figures(bars=plot)).save(tmp_path, "svg")
    ElementTree.parse(tmp_path / "bars.svg")
    assert drawn_words(plot.svg).count(NAMES[0]) == 3  # as mathtext it would not parse
    assert "<b>" not in Figures({NAMES[1]: plot})._repr_html_() and "&lt;b&gt;" in plot._repr_html_()
    table = pd.read_csv(tmp_path / "bars.csv")
    assert list(table["name"]) == [*NAMES[:2], "'=1+1"] and table["value"].equals(plot.table["value"])


def test_a_pdf_is_a_column_wide_embeds_truetype_and_repeats(plot, tmp_path):
    plot.save(tmp_path / "a.pdf")
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "text.usetex": True}):
        plot.save(tmp_path / "b.PDF")
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/MediaBox [ 0 0 252 " in pdf
    assert pdf == (tmp_path / "b.PDF").read_bytes()


def test_it_draws_on_the_axes_given_and_leaves_the_users_own_text(plot):
    with matplotlib.rc_context({"font.size": 13}):
        left, right = Figure().subplots(1, 2)
        left.set_xlabel(r"$\sigma$")
        assert plot.draw(right) is right
    right.set_ylabel(r"$\nu$")
    right.figure.draw_without_rendering()
    assert len(right.patches) == 3 and not left.patches and right.xaxis.label.get_fontsize() == 13
    assert left.xaxis.label.get_parse_math() and right.yaxis.label.get_parse_math()


def test_one_axes_is_split_into_panels(plot):
    top, bottom = Figure().subplots(2)
    room, figure = bottom.get_position().padded(1e-9), bottom.figure
    panels = replace(plot, panels=3).draw(bottom)
    assert figure.axes == [top, *panels] and len(panels) == 3
    assert all(room.count_contains(axes.get_position().corners()) == 4 for axes in panels)


def test_mistakes_get_one_line_and_write_nothing(plot, tmp_path):
    with pytest.raises(ValueError, match="takes 3 axes; got 2"):
        replace(plot, panels=3).draw(Figure().subplots(2))
    with pytest.raises(ValueError, match="got a Figure"):
        plot.draw(Figure())
    with pytest.raises(KeyError, match="There are: bars"):
        Figures(bars=plot)["bar"]
    with pytest.raises(ValueError, match="svg, pdf, png, csv; got 'doc'"):
        Figures(bars=plot).save(tmp_path, ["svg", "doc"])
    assert not list(tmp_path.iterdir())
