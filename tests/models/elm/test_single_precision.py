import numpy as np
import pytest
from scipy import linalg, special

import memelm
from memelm import ELMClassifier, ELMRegressor
from memelm.models.readout import single_precision

random = np.random.default_rng(0)
X = random.standard_normal((1000, 12)).astype(np.float32)
VALUES = np.sin(X[:, :2].astype(float)) + 0.3 * random.standard_normal((1000, 2))
LABELS = np.digitize(VALUES[:, 0], [-0.4, 0.4])


def scipy_outputs(model, X, targets, weights=1.0, curve=special.expit):
    """Least squares in float64 on the model's layer, which never forms H'H."""
    plan, root = model.blueprint_, np.sqrt(weights * np.ones(len(X)))[:, None]
    H = curve(plan.scale(np.float64(X)) @ plan.weights + plan.bias)
    stacked = np.vstack([root * H, np.sqrt(model.readout_.alpha) * np.eye(plan.n_hidden)])
    return H @ linalg.lstsq(stacked, np.pad(root * targets, ((0, plan.n_hidden), (0, 0))))[0]


def regression_error(model, X, values=VALUES, *more):
    centred = values - model.centre_
    expected = scipy_outputs(model, X, centred, *more)
    return abs(model.predict(X) - model.centre_ - expected).max() / centred.std()


def was_single(model):
    return model.least_alpha_ > 0


@pytest.mark.parametrize("alpha", [1.0, 1e-9, "auto"])
def test_float32_rows_give_the_outputs_and_classes_of_a_float64_solve(alpha):
    model = ELMClassifier(64, alpha=alpha, random_state=0).fit(X, LABELS)
    expected = scipy_outputs(model, X, 2 * np.eye(3)[LABELS] - 1)
    assert was_single(model) == (alpha != "auto")
    assert abs(model.decision_function(X) - expected).max() < (1e-9 if alpha == "auto" else 5e-5)
    assert np.array_equal(model.predict(X), expected.argmax(axis=1))


@pytest.mark.parametrize("rows", [X + np.float32(1e5), np.exp(2 * X)], ids=["far from zero", "warped"])
def test_weights_tanh_and_uneven_blocks(monkeypatch, rows):
    monkeypatch.setattr(single_precision, "_BLOCK_ROWS", 190)
    monkeypatch.setattr(single_precision, "_CACHED_ROWS", 50)
    weights = random.uniform(0.1, 5, len(X))
    model = ELMRegressor(64, alpha=1.0, activation="tanh", random_state=0).fit(rows, VALUES, weights)
    assert was_single(model) and (model.blueprint_.scale.warp is None) == (rows.mean() > 1e4)
    assert regression_error(model, rows, VALUES, weights, lambda z: np.tanh(z / 2)) < 5e-5


@pytest.mark.parametrize(
    ("rows", "gain"),
    [(np.tile(X[:, :3], 4), 1.5), (np.tile(X[:40], (25, 1)), 1.5), (X, 0.02)],
    ids=["repeated features", "repeated rows", "nearly linear"],
)
def test_a_ridge_too_small_for_float32_is_not_lost(rows, gain):
    kinds = set()
    for alpha in np.logspace(-7, 3, 11):
        model = ELMRegressor(64, alpha=alpha, gain=gain, random_state=0).fit(rows, VALUES)
        assert regression_error(model, rows) < 1e-4
        kinds.add(was_single(model))
    assert kinds == {True, False}


@pytest.mark.parametrize(("of_rows", "of_values"), [(1e-42, 1), (1e35, 1), (1, 1e-44), (1, 1e40)])
def test_numbers_near_the_ends_of_float32s_range(of_rows, of_values):
    rows = np.float32(np.float64(X) * of_rows)
    model = ELMRegressor(64, alpha=1.0, random_state=0).fit(rows, VALUES * of_values)
    assert regression_error(model, rows, VALUES * of_values) < 1e-9


def test_more_rows_can_be_added_but_not_under_a_smaller_ridge(tmp_path):
    model = ELMRegressor(64, alpha=1.0, random_state=0).fit(X[:600], VALUES[:600])
    double = ELMRegressor(64, alpha=1.0, random_state=0).fit(np.float64(X[:600]), VALUES[:600])
    found, expected = (each.partial_fit(X[600:], VALUES[600:]).predict(X) for each in (model, double))
    assert was_single(model) and abs(found - expected).max() < 5e-5
    memelm.save(model, tmp_path / "model.npz")
    for each in (model, memelm.load(tmp_path / "model.npz")):
        with pytest.raises(ValueError, match="alpha of at least 1"):
            each.set_params(alpha=1e-6).partial_fit(X, VALUES)


def test_rows_that_hardware_may_read_are_float64():
    assert ELMClassifier(64).plan(X, LABELS).X.dtype == np.float64
