import pandas as pd
import pytest

from memelm.report.figures.budget import budget_figures
from memelm.report.page import render
from memelm.studies.error_budget import Budget


@pytest.mark.parametrize(
    ("reach", "sentence"),
    [
        (0.01, "removing <b>stuck cells</b> regains 0.040, the most of any effect."),
        (0.05, "<b>wires</b> regains 0.020. Removing stuck cells regains 0.040, but on 5 chips that may be"),
    ],
)
def test_the_words_agree_with_the_bars(reach, sentence):
    effects = {"stuck cells": ["variation.stuck_on"], "wires": ["array.r_row"]}
    rows = pd.MultiIndex.from_product([["nominal"], effects], names=["strategy", "effect"])
    means, reaches = pd.Series([0.04, 0.02], rows), pd.Series([reach, 0.01], rows)
    ends = {"": means, "_low": means - reaches, "_high": means + reaches}
    table = pd.DataFrame({name + end: ends[end] for name in ("lost", "regained") for end in ends})
    ideal = pd.Series({"nominal": 0.97})
    budget = Budget(table, ideal, ideal - 0.06, effects, "accuracy", 5, 0.95)
    page = render("budget.html", budget=budget, figures=budget_figures(budget))
    assert sentence in " ".join(page.split())
