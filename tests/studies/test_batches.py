"""A GPU's path, run on this machine's device, against chips that are scored one by one."""

import jax
import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine

import memelm
from memelm.hardware.array import tiles
from memelm.models import scoring
from memelm.studies import batches
from memelm.studies.trial import Trial

SMALL_TILES = {"array.tile_rows": 13, "array.tile_cols": 12, "amplifier.gain_sigma": 0.05}
DEFAULT, MACRO = (memelm.Design.preset(name).updated(SMALL_TILES) for name in ("default", "macro"))


def halves(X, y):
    return X[::2], y[::2], X[1::2], y[1::2]


WINE, DIABETES = halves(*load_wine(return_X_y=True)), halves(*load_diabetes(return_X_y=True))


@pytest.fixture
def both_ways(monkeypatch):
    """Run a study on threads and then in batches. Returns both, each batch's size, and the chips left."""

    def run(study, free_bytes=1e9):
        monkeypatch.setattr(batches, "on_cpu", lambda: True)
        threaded, sizes, alone = study(), [], []
        compiled, model = batches._outputs, Trial.model
        with monkeypatch.context() as patch:
            for module in (batches, tiles):
                patch.setattr(module, "on_cpu", lambda: False)
            patch.setattr(batches, "free_device_bytes", lambda: free_bytes)
            patch.setattr(batches, "_outputs", lambda *given: sizes.append(len(given[2])) or compiled(*given))
            patch.setattr(Trial, "model", lambda *given: alone.append(given[2].seed) or model(*given))
            return threaded, study(), sizes, sorted(set(alone))

    return run


@pytest.fixture
def scored_by_outputs(monkeypatch):
    """A score that any change in any output moves, where accuracy would hide it."""

    def measure(model, y, outputs):
        return np.mean(outputs * np.cos(np.arange(outputs.size)).reshape(outputs.shape))

    monkeypatch.setitem(scoring.MEASURES, "outputs", measure)
    monkeypatch.setattr(memelm.core.circuit.Decision, "__call__", lambda self, outputs: outputs)


def scores(model, design, split, n_chips=5, **options):
    return lambda: memelm.monte_carlo(model, design, *split, n_chips=n_chips, seed=3, **options).scores


def test_an_elms_outputs_are_the_same_on_every_chip(both_ways, scored_by_outputs):
    model = memelm.ELMClassifier(16, class_weight="balanced")
    threaded, batched, sizes, alone = both_ways(scores(model, DEFAULT, WINE, scoring="outputs"))
    assert (sizes, alone) == ([5], [])
    assert threaded.nunique().min() == 5
    np.testing.assert_allclose(batched, threaded, rtol=1e-6)


def test_a_budgets_variants_are_the_same_and_share_compiled_code(both_ways):
    design = memelm.Design(variation={"programming_sigma": 0.2, "stuck_off": 0.05})

    def budget():
        study = memelm.monte_carlo(memelm.ELMRegressor(16), design, *DIABETES, n_chips=3)
        return memelm.error_budget(study).table

    compiled = batches._outputs.__wrapped__
    before = compiled._cache_size()
    threaded, batched, sizes, alone = both_ways(budget)
    # The ideal design has one chip, and compiles apart since its neuron has no supply.
    assert (sizes, alone, compiled._cache_size() - before) == ([3, 3, 3, 1], [], 2)
    np.testing.assert_allclose(batched, threaded, atol=1e-8)


@pytest.mark.parametrize(("free_bytes", "sizes"), [(4e6, [3, 3]), (1e5, [])])
def test_the_batch_follows_the_devices_memory(both_ways, free_bytes, sizes):
    design = memelm.Design(variation={"programming_sigma": 0.2, "stuck_off": 0.05})
    threaded, batched, found, alone = both_ways(
        scores(memelm.ELMRegressor(16), design, DIABETES), 1.5 * free_bytes
    )
    assert (found, len(alone)) == (sizes, 0 if sizes else 5)
    np.testing.assert_allclose(batched, threaded, atol=1e-8)


@pytest.mark.parametrize(("alpha", "left"), [(0.1, 0), (0.0, 2)])
def test_a_chip_whose_readout_is_singular_is_solved_alone(both_ways, alpha, left):
    few = WINE[0][::9], WINE[1][::9], *WINE[2:]
    design = memelm.Design(variation={"programming_sigma": 0.2})
    study = scores(memelm.ELMClassifier(16, alpha=alpha), design, few, 2, strategies="per_chip")
    threaded, batched, sizes, alone = both_ways(study)
    assert (sizes, len(alone)) == ([2], left)
    np.testing.assert_array_equal(batched, threaded)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-3), (np.float64, 1e-8)])
def test_a_networks_outputs_are_the_same(both_ways, scored_by_outputs, monkeypatch, dtype, tolerance):
    random = np.random.default_rng(0)
    kernel, weights = (random.normal(size=shape).astype(dtype) for shape in [(3, 2, 3, 3), (48, 4)])
    X, y = random.normal(size=(45, 2, 4, 4)).astype(dtype), np.arange(45) % 4

    def network(images):
        return jax.nn.relu(jax.lax.conv(images, kernel, (1, 1), "SAME")).reshape(len(images), -1) @ weights

    monkeypatch.setattr("memelm.models.networks.traced._BATCH_VALUES", 8 * 48)  # 22 rows in 3 batches
    monkeypatch.setattr(memelm.NetworkClassifier, "teacher_count", lambda *_: 2)
    # In float32 a converter's rounding could fall either way.
    design = MACRO if dtype == np.float64 else DEFAULT.updated({"converters": {}})
    strategies = ("nominal", "per_chip") if dtype == np.float64 else ("population", "per_chip")
    study = scores(
        memelm.NetworkClassifier(network), design, halves(X, y), 3, scoring="outputs", strategies=strategies
    )
    threaded, batched, sizes, alone = both_ways(study)
    assert (sizes, alone) == ([3], [])
    assert threaded.std().min() > 10 * tolerance
    np.testing.assert_allclose(batched, threaded, atol=tolerance / 10)


def test_a_users_subclass_keeps_its_own_predictions(both_ways):
    class Doubled(memelm.ELMRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    threaded, batched, sizes, _ = both_ways(scores(Doubled(16), memelm.Design(), DIABETES, 2))
    assert sizes == []
    assert (batched < 0).all(axis=None)
    np.testing.assert_array_equal(batched, threaded)
