"""What the figures show, without running a study."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from memelm.report.figures.study import ageing_plot
from memelm.report.figures.sweep import heat_maps
from memelm.studies.ageing import Ageing
from memelm.studies.sweep.grid import Grid
from memelm.studies.sweep.sweep import Sweep


def words(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text)]


def test_ages_are_in_words_and_end_with_the_study():
    ages = pd.MultiIndex.from_product([[0.0, 60.0, 3600.0], [0]], names=["age", "chip"])
    figure = ageing_plot(Ageing(pd.DataFrame({"unchanged": [0.9, 0.8, 0.7]}, ages), 0.9, "accuracy")).figure()
    assert {"new", "1 min", "1 h"} <= set(words(figure))
    assert 3600 < figure.axes[0].get_xlim()[1] < 86400


@pytest.mark.parametrize(
    ("chips", "noise", "step", "least", "most"),
    [(8, 0.03, 0, 0, 0.15), (1, 0.002, 0, 0, 0.15), (8, 0.01, 0.2, 0.99, 1)],
    ids=["chance", "one chip", "an effect"],
)
def test_a_heat_map_spends_its_colours_on_effects_and_not_on_chance(chips, noise, step, least, most):
    scores = 0.5 + step * np.arange(3).repeat(3)[:, None, None]
    scores = scores + np.random.default_rng(0).normal(0, noise, (9, chips, 1))
    grid = Grid({"a": [1, 2, 3], "b": [1, 2, 3]}, ("nominal",), "accuracy", np.nan, "")
    (image,) = heat_maps(Sweep(scores, grid, {}), "a", "b").figure().axes[0].images
    assert least < np.ptp(image.norm(image.get_array())) <= most + 1e-9
