import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_blobs, make_multilabel_classification, make_regression
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from memelm import CostSensitiveOVO, Design, ELMClassifier, MLkNN, compare
from memelm.report.compare import critical_difference, write_comparison

IRIS = load_iris(return_X_y=True)
BLOBS = {f"blobs {seed}": make_blobs(60, random_state=seed) for seed in range(8)}
LABELS = make_multilabel_classification(60, random_state=0)


def test_scores_are_scikit_learns_on_the_same_stratified_folds():
    result = compare([GaussianNB(), GaussianNB()], IRIS, repeats=2)
    splits = result.splits["data"]
    expected = cross_val_score(GaussianNB(), *IRIS, cv=splits)
    assert_allclose(result.folds["score"], np.tile(expected, 2))
    assert result.scores.columns.tolist() == ["GaussianNB", "GaussianNB (2)"]
    assert all(np.bincount(IRIS[1][test]).tolist() == [10, 10, 10] for _, test in splits)
    assert all(sorted([*train, *test]) == list(range(150)) for train, test in splits)
    assert sorted(np.concatenate([test for _, test in splits[:5]])) == list(range(150))
    assert set(splits[0][1]) != set(splits[5][1])
    assert "share first place" in result.verdict


def test_one_seed_gives_one_result_for_label_sets_too():
    first, again, other = (
        compare([DecisionTreeClassifier(max_features=1)], LABELS, seed=s) for s in (1, 1, 2)
    )
    assert first.measures == {"data": "f1_macro"}
    assert_array_equal(first.folds["score"], again.folds["score"])
    assert set(first.splits["data"][0][1]) != set(other.splits["data"][0][1])


def test_ranks_and_tests_over_data_sets():
    result = compare(
        {"guess": DummyClassifier(), "bayes": GaussianNB(), "same": GaussianNB()}, BLOBS, folds=2
    )
    assert result.mean_ranks.to_dict() == {"bayes": 1.5, "same": 1.5, "guess": 3}
    assert result.friedman[0] == pytest.approx(16)
    assert_allclose(result.tests["p_holm"], [1, 3 * 2 / 2**8, 3 * 2 / 2**8])
    assert result.groups == [("bayes", "same")]
    bars = [
        line.get_xdata()
        for line in critical_difference(result).figure().axes[0].lines
        if line.get_linewidth() > 2
    ]
    assert_allclose(bars, [[1.5, 1.5]], atol=0.05)


def test_too_few_data_sets_are_named_as_the_reason():
    result = compare([DummyClassifier(), GaussianNB()], list(BLOBS.values())[:5], folds=2)
    assert "at least 6 data sets" in result.verdict
    assert (
        compare([DummyClassifier(), GaussianNB()], list(BLOBS.values())[:6], folds=2)
        .tests["significant"]
        .all()
    )


def test_a_failure_is_reported_and_loses_nothing_else():
    counts = []
    models = {"knn": MLkNN(), "tree": DecisionTreeClassifier(), "bayes": GaussianNB(), "ridge": Ridge()}
    numbers = make_regression(30, 3, random_state=0)
    result = compare(models, {"iris": IRIS, "labels": LABELS}, progress=lambda *count: counts.append(count))
    assert result.scores.isna().to_numpy().tolist() == [
        [False, False, False, True],
        [False, False, True, True],
    ]
    assert set(result.mean_ranks.index) == {"knn", "tree"}
    assert "bayes failed on labels: ValueError" in str(result)
    assert counts[-1] == (40, 40)
    assert compare([Ridge(1e-9)], numbers).scores.iloc[0, 0] == pytest.approx(1)
    assert "nothing is tested" in compare([GaussianNB()], numbers).verdict


def test_a_failure_on_a_late_fold_leaves_no_mean_of_the_early_ones():
    scores = iter([1.0, 1.0, np.nan])
    result = compare([GaussianNB()], IRIS, scoring=lambda model, X, y: next(scores))
    assert result.scores.isna().all(axis=None)
    assert result.failures["fold"].tolist() == [3]


def test_other_estimators_get_tables_and_sparse_rows_in_a_form_they_take():
    X, y = IRIS
    table = pd.DataFrame(
        {"size": np.where(np.arange(150) % 9, X[:, 2], np.nan), "kind": np.array([*"abc"])[y]}
    )
    by_name = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LogisticRegression())
    models = [GaussianNB(), make_pipeline(StandardScaler(), LogisticRegression()), by_name]
    assert (compare(models, (table, y)).scores > 0.99).all(axis=None)
    assert compare([GaussianNB()], (sparse.coo_array(X), y), folds=KFold(3, shuffle=True)).failures.empty


def test_a_cost_reaches_the_models_and_the_measure_even_when_a_fold_lacks_a_class():
    X, y = make_blobs(200, centers=[[0, 0], [1, 0]], random_state=0)
    y[0] = 2
    cost = np.array([[0, 1, 1], [20, 0, 20], [1, 1, 0]])
    always_0 = DummyClassifier(strategy="constant", constant=0)
    models = {"blind": GaussianNB(), "aware": CostSensitiveOVO(estimator=GaussianNB()), "zero": always_0}
    result = compare(models, (X, y), cost=cost)
    scores = result.scores.iloc[0]
    assert result.measures["data"] == "neg_mean_cost"
    assert scores["zero"] == pytest.approx(-cost[y, 0].mean())
    assert scores["aware"] > scores["blind"] / 3


def test_models_with_different_measures_of_their_own_share_the_tasks():
    def measure(*costs):
        models = [CostSensitiveOVO(cost * (1 - np.eye(3)), estimator=GaussianNB()) for cost in costs]
        return compare(models, IRIS, folds=2).measures["data"]

    assert (measure(2, 2), measure(2, 3)) == ("neg_mean_cost", "accuracy")


def test_on_a_design_each_fold_runs_on_its_own_chip():
    design = Design(variation={"programming_sigma": 0.3})
    elm = ELMClassifier(n_hidden=8, random_state=0)
    chips = []

    def record(model, X, y):
        chips.append(getattr(getattr(model, "estimator", model), "hardware", None))
        return model.score(X, y)

    models = {"elm": elm, "pairs": CostSensitiveOVO(estimator=elm), "bayes": GaussianNB()}
    result = compare(models, IRIS, design=design, folds=2, seed=5, scoring=record)
    assert chips == [design.chip(5), design.chip(6)] * 2 + [None, None]
    assert result.on_design == ("elm", "pairs")
    assert elm.hardware is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "at least one model"),
        ({"models": [GaussianNB]}, "must be an estimator"),
        ({"datasets": []}, "at least one data set"),
        ({"datasets": (IRIS[0], IRIS[1][:9])}, "150 rows and y has 9"),
        ({"folds": 1}, "folds must be"),
        ({"folds": 151}, "cannot fill"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"cost": np.zeros((2, 2))}, "3 classes"),
        ({"design": Design()}, "runs on hardware"),
    ],
)
def test_bad_input_is_refused_before_any_fit(options, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"models": [GaussianNB()], "datasets": IRIS, **options})


def test_names_stay_text_in_the_page_and_the_tables(tmp_path):
    models = {"<b>$\\x{$</b>": GaussianNB(), "=1+1": DummyClassifier(), "measure": Ridge()}
    result = compare(models, {"@<i>iris": IRIS})
    write_comparison(result, tmp_path)
    page = (tmp_path / "compare.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$" in page
    assert "<b>$" not in page
    assert "<i>" not in page
    assert "failed on" in page
    scores = pd.read_csv(tmp_path / "compare-scores.csv")
    assert scores.loc[0, "data"] == "'@<i>iris"
    assert scores.loc[0, "'=1+1"] == pytest.approx(1 / 3)
    assert pd.read_csv(tmp_path / "compare-tests.csv")["significant"].tolist() == [True]


def test_a_page_is_written_even_if_every_model_fails(tmp_path):
    write_comparison(compare([GaussianNB(), LogisticRegression()], LABELS), tmp_path)
    assert "nothing is tested" in (tmp_path / "compare.html").read_text(encoding="utf-8")
