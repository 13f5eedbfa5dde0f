"""Each result's figures and its view in a notebook."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from small_study import DESIGN, MODEL, SPLIT

import memelm
from memelm import figures
from memelm.studies.ageing import Ageing
from memelm.studies.compare.result import Comparison
from memelm.studies.error_budget import Budget
from memelm.studies.sweep.grid import Grid
from memelm.studies.sweep.sweep import Sweep

NAME = "=<i>$x^$"


@pytest.fixture(scope="module")
def study():
    return memelm.monte_carlo(MODEL, DESIGN, *SPLIT, n_chips=5, strategies=["nominal", "per_chip"])


@pytest.fixture(scope="module")
def model(study):
    return study.model(0)


@pytest.fixture
def costs(model):
    return memelm.estimate(model, DESIGN, SPLIT[2])


@pytest.fixture
def design():
    return DESIGN.updated({"neuron.note": NAME})


@pytest.fixture
def ageing():
    ages = pd.MultiIndex.from_product([[0.0, 60.0], [0, 1]], names=["age", "chip"])
    return Ageing(pd.DataFrame({"unchanged": [0.9, 0.8, 0.7, 0.5]}, ages), 0.9, NAME)


@pytest.fixture
def budget():
    rows = pd.MultiIndex.from_product(
        [["nominal", "per_chip"], [NAME, "wires"]], names=["strategy", "effect"]
    )
    columns = [name + end for name in ("lost", "regained") for end in ("", "_low", "_high")]
    table = pd.DataFrame(np.outer([1, 2, 3, 4], [0.02, 0.01, 0.03, 0.05, 0.04, 0.06]), rows, columns)
    ideal = pd.Series({"nominal": 0.97, "per_chip": 0.98})
    return Budget(table, ideal, ideal - 0.06, {}, "accuracy", 5, 0.95)


@pytest.fixture
def sweep():
    grid = Grid(
        {"array.r_row": [5, 1, 2], "../name": [NAME, None]}, ("nominal", "per_chip"), "accuracy", 0, ""
    )
    notes = {"ideal": [], "assumptions": [], "left_out": ""}
    scores = np.random.default_rng(0).uniform(0.5, 1, (6, 4, 2))
    return Sweep(
        scores, grid, {point: {"energy": 1e-9 * (1 + at), **notes} for at, point in enumerate(grid.points)}
    )


@pytest.fixture
def comparison():
    folds = pd.MultiIndex.from_product([["a", "b"], [NAME, "elm"], [0, 1]], names=["data", "model", "fold"])
    folds = folds.to_frame(index=False).assign(score=np.linspace(0.5, 0.9, 8), error=None)
    return Comparison(folds, dict.fromkeys("ab", "accuracy"), {})


@pytest.mark.parametrize(
    ("kind", "words", "images"),
    [
        ("design", "r_row = 2.5", 1),
        ("costs", "TOPS/W", 1),
        ("study", "of 5 chips", 2),
        ("ageing", "<td>0.85</td>", 1),
        ("budget", "<td>0.24</td>", 1),
        ("sweep", "<td>6e-09</td>", 4),
        ("comparison", "elm ranks first", 1),
    ],
)
def test_a_notebook_shows_it_and_names_stay_text(kind, words, images, request):
    html = request.getfixturevalue(kind)._repr_html_()
    assert words in html and html.count("<img") == images
    assert "<i>" not in html and ("=&lt;i&gt;$x^$" in html or kind in ("costs", "study"))


def test_the_yield_is_the_share_of_chips_that_reach_each_score(study):
    plot = figures(study, threshold=0.7)["yield"]
    rows = plot.table.query("strategy == 'per_chip'")
    counted = [np.mean(study.scores["per_chip"] >= mark) for mark in rows["threshold"]]
    assert list(rows["yield"]) == counted and {0, 1} < set(counted)
    _, curve, mark = plot.draw(Figure().subplots()).lines
    np.testing.assert_allclose(curve.get_ydata(), 100 * np.array(counted))
    assert mark.get_xdata()[0] == 0.7


def test_a_chips_figures_are_in_si_units_and_their_axes_say_what_they_show(model, costs):
    plots = figures(model)
    assert list(plots) == ["schematic", "hysteresis", "activation", "wires"]
    loops, (axes,) = plots["hysteresis"].table, plots["hysteresis"].figure().axes
    prefix = re.fullmatch(r"Current \((.)A\)", axes.get_ylabel())[1]
    peak = max(line.get_ydata().max() for line in axes.lines) * {"m": 1e-3, "µ": 1e-6}[prefix]
    assert peak == pytest.approx(loops["current"].max(), rel=1e-12)
    cells = plots["wires"].table.set_index(["row", "column"])["change"]
    array = model.layer_.array
    assert cells[2, 5] == pytest.approx(float(array.transfer()[2, 5] / array.conductance[2, 5]) - 1)
    assert figures(costs)["costs"].table["energy"].sum() == costs.energy


def test_a_sweeps_tables_hold_its_summary_under_safe_names(sweep, tmp_path):
    figures(sweep).save(tmp_path, [])
    names = "curve-array.r_row", "curve-.._name", "map-array.r_row-.._name", "front-energy"
    assert {path.stem for path in tmp_path.iterdir()} == set(names)
    keys, summary = ["strategy", "array.r_row", "../name"], sweep.summary()
    for name, rows in zip(names, (6, 4, 12, 12), strict=True):
        table = pd.read_csv(tmp_path / f"{name}.csv").replace({f"'{NAME}": NAME})
        both = table.merge(summary, on=keys)
        assert len(both) == rows
        np.testing.assert_allclose(both[["mean_x", "high_x"]], both[["mean_y", "high_y"]])
    on_front = table.query("on_front and strategy == 'nominal'")["point"]
    assert sorted(on_front) == sorted(sweep.pareto("nominal", "energy")["point"])
    assert figures(sweep)["curve-array.r_row"].figure().axes[0].get_xlabel() == "array.r_row (Ω)"


def test_panels_follow_the_table_and_share_a_scale(budget):
    plot = figures(budget)["budget"]
    left, right = replace(plot, table=plot.table.assign(lost=[0.0, 0.01, 0.02, 0.1])).draw(
        Figure().subplots(1, 2)
    )
    assert [bar.get_width() for bar in right.patches] == pytest.approx([0.02, 0.1, 0.15, 0.2])
    assert left.get_xlim() == right.get_xlim()


@pytest.mark.parametrize(
    ("key", "unit"),
    [("device.g_min", "S"), ("amplifier.offset_sigma", "A"), ("array.mapping", ""), ("n_hidden", "")],
)
def test_a_keys_unit(key, unit):
    assert memelm.Design.unit_of(key) == unit


def test_what_has_no_figures_is_refused_in_one_line():
    with pytest.raises(ValueError, match="A list has no figures"):
        figures([])
    with pytest.raises(ValueError, match="Only a simulated chip"):
        figures(memelm.ELMClassifier(12).fit(*SPLIT[:2]))
