"""No design wins by leaving a part ideal, and a choice says what keeps each of its values where it is."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from markupsafe import escape
from scipy.spatial.distance import pdist
from small_study import DESIGN, MODEL, SPLIT

import memelm
from memelm.report.figures.sweep import front
from memelm.report.sweep import write_sweep
from memelm.studies.sweep.grid import Grid
from memelm.studies.sweep.sweep import Sweep

BITS = "converters.adc_bits"


def made_up(*points, baseline=np.nan):
    """A sweep whose points are each a score, an energy, a latency, and the parts that it leaves ideal."""
    grid = Grid({"design": list(range(len(points)))}, ("nominal",), "accuracy", baseline, "")
    costs = {
        (number,): {"energy": energy, "area": 1, "latency": latency, "ideal": ideal}
        | {"left_out": f"Left ideal: {', '.join(ideal)}.", "assumptions": []}
        for number, (_, energy, latency, *ideal) in enumerate(points)
    }
    return Sweep(np.reshape([point[0] for point in points], (-1, 1, 1)), grid, costs)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([(0.9, 1, 1, "ADCs"), (0.8, 2, 2), (0.7, 3, 3)], [1]),
        ([(0.9, 1, 1, "ADCs"), (0.8, 2, 2, "ADCs")], [0]),
        ([(0.9, 1, 1, "ADCs", "DACs"), (0.8, 2, 2, "DACs")], [1]),
        ([(0.9, 1, 1, "ADCs"), (0.9, 1, 1, "DACs"), (0.8, 2, 2)], [2]),
        ([(0.9, 1, 1, "ADCs"), (0.8, 2, 2, "DACs")], []),
        ([(0.9, 1, 2), (0.8, 2, 1), (0.8, 2, 2)], [0, 1]),
        ([(0.5, 1, 1), (0.8, 2, 2)], [1]),
    ],
    ids=["one part", "all alike", "one more", "one pays for both", "none does", "latency", "guessing"],
)
def test_the_front_holds_only_points_that_pay_for_all_that_others_do(points, expected):
    assert list(made_up(*points, baseline=0.5).pareto()["point"]) == expected


def test_the_report_says_what_is_set_aside_left_ideal_and_assumed(tmp_path):
    result = made_up((0.9, 1, 1, "ADCs", "DACs"), (0.8, 2, 2, "DACs"), (0.85, 3, 3, "DACs"))
    for number, costs in enumerate(result.costs.values()):
        costs["assumptions"] = ["The <timing> is assumed.", *["It is cold."] * (number == 1)]
    assert result.coverage.notes == (
        "Set aside for leaving the ADCs ideal or uncounted, where others pay: 1 design with design=0.",
        "The <timing> is assumed.",
        "Left ideal: DACs.",
        "For some designs: It is cold.",
    )
    page = write_sweep(result, tmp_path).read_text("utf-8")
    assert all(escape(note) in page and note in repr(result) for note in result.coverage.notes)
    assert "set aside: ADCs" in page and "<b>design=2</b>" in page


def test_a_sweep_in_which_no_point_pays_for_everything_says_so(tmp_path):
    result = made_up((0.9, 1, 1, "ADCs"), (0.8, 2, 2, "DACs"))
    assert "none is ranked" in write_sweep(result, tmp_path).read_text("utf-8")


def test_the_fronts_points_are_named():
    (axes,) = front(made_up((0.9, 300, 1), (0.7, 200, 1), (0.8, 100, 1)), "energy", "nominal").figure().axes
    listing, *letters = axes.texts
    assert listing.get_text().splitlines() == ["A  design=2", "B  design=0"]
    assert {letter.get_text(): letter.xy for letter in letters} == {"A": (100, 0.8), "B": (300, 0.9)}


def test_the_letters_of_a_crowded_front_stay_apart():
    points = [(0.1, 1, 1), *((0.9 + 1e-4 * k, 100 + 0.01 * k, 1) for k in range(20)), (0.1, 700, 1)]
    (axes,) = front(made_up(*points), "energy", "nominal").figure().axes
    spots = np.array([letter.xyann for letter in axes.texts[1:]])
    assert len(spots) == 12 and pdist(spots).min() > 0.03 and (spots < 1).all()


def test_an_early_folder_is_ranked_without_latency_and_by_what_it_counted(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "old")
    loaded = memelm.load_sweep(folder)
    assert list(loaded.pareto()["point"]) == [1]
    with pytest.raises(ValueError, match="among energy, area;"):
        loaded.pareto(costs="latency")
    journal = folder / "scores.jsonl"
    journal.write_text(journal.read_text().replace("the ADCs, ", "", 1))
    loaded = memelm.load_sweep(folder)
    assert loaded.coverage.set_aside == {1: ("ADCs",)}
    assert list(loaded.pareto()["point"]) == [0]


def adc_bits(model, X, y):
    """A score that meets a goal from a known value on."""
    return 99 if model.layer_.adc is None else np.log2(model.layer_.adc.levels)


def swept(vary, design=DESIGN):
    return memelm.sweep(MODEL, design, *SPLIT, vary, 1, strategies="nominal", scoring=adc_bits)


@pytest.fixture(scope="module")
def result():
    return swept({BITS: [None, 9, 7, 5]})


@pytest.mark.parametrize("by", ["area", "latency"])
def test_an_ideal_adc_costs_least_and_is_not_chosen(result, by):
    assert result.points[by].idxmin() == 0
    choice = result.cheapest(6, by=by, n_chips=1)
    assert choice.values == {BITS: 7}
    assert f"1 design with {BITS}=none" in str(choice)


def test_a_goal_that_only_an_ideal_part_meets_is_not_met(result):
    with pytest.warns(UserWarning, match=r"met only by leaving parts ideal .*\(ADCs\)"):
        assert result.cheapest(10) is None


@pytest.mark.parametrize(
    ("needed", "ends", "stopped_short", "words"),
    [
        (6, (), False, "inside its range: at 5 the goal is missed, and at 9 the goal is met for"),
        (5, ("low",), False, "At 4 the goal is missed, so it rests on {0}."),
        (4, ("low",), True, "a wider one may be cheaper. The limit on that side: {0}."),
        (9, ("high",), False, "more energy, so that step saves nothing. The limit on that side: {1}."),
    ],
)
def test_a_step_past_the_end_of_a_range_shows_whether_a_limit_is_met(
    result, needed, ends, stopped_short, words
):
    choice = result.cheapest(needed, n_chips=1)
    position = choice.positions[BITS]
    assert (position.ends, position.stopped_short) == (ends, stopped_short)
    assert words.format(*choice.estimate.limits[BITS]) in position.text
    assert position.text in str(choice)


@pytest.mark.parametrize(
    ("key", "values", "words"),
    [
        (BITS, [1, 8], "A step further is refused."),
        ("array.r_driver", [0.0, 1.0], "It can go no further."),
        ("array.r_row", [0.0, 1.0], "array.r_row=1 lies at the low end"),  # since 0 is set aside
        ("energy.adc_time", [1e-9, 2e-9], "No score depends on this key"),
    ],
)
def test_a_range_may_end_for_other_reasons_than_a_limit(key, values, words):
    design = DESIGN.updated({"energy.read_time": 1e-3})  # so that the points tie, and the first is chosen
    assert words in swept({key: values}, design).cheapest(1, by="latency", n_chips=1).positions[key].text
