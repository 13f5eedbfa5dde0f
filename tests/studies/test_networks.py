"""A network has all that an ELM has."""

import numpy as np
import pandas as pd
import pytest
from small_network import IMAGES, convolutional, digits, write_onnx

import memelm
from memelm import Design, NetworkClassifier, spice
from memelm.hardware.effects import without

DESIGN = Design.preset().updated(
    {"array": {"tile_rows": 32, "tile_cols": 32, "r_row": 100.0, "r_col": 100.0}}
)


@pytest.fixture(scope="module")
def job():
    mlp, split = digits()
    return NetworkClassifier(mlp), DESIGN, *split


@pytest.fixture(scope="module")
def study(job):
    return memelm.monte_carlo(*job, n_chips=4)


def test_the_strategies_know_more_and_more(study, job):
    (model, _, X, y, X_test, y_test), mean = job, study.scores.mean()
    assert (
        mean.nominal + 0.03
        < mean.population
        < mean.per_chip
        < study.software
        == model.network.score(X_test, y_test)
    )
    alone = NetworkClassifier(model.network, hardware=DESIGN.chip(2)).fit(X, y)
    assert alone.score(X_test, y_test) == study.scores.per_chip[2]


def test_a_budget_names_the_effect_and_the_layer(study):
    by_effect, by_layer = (memelm.error_budget(study, 4, by=by) for by in ("effect", "layer"))
    assert by_effect.worst("nominal") == "wires"
    assert not [name for name in by_effect.effects if "neuron" in name]
    assert list(by_layer.effects) == ["dense_0", "dense_1"]
    assert by_layer.ideal.to_numpy() == pytest.approx(study.software, abs=0.003)
    # With two layers, one alone is all but the other.
    table = by_layer.table.loc["nominal"]
    assert by_layer.ideal.nominal - table.lost["dense_0"] == pytest.approx(
        by_layer.actual.nominal + table.regained["dense_1"]
    )
    assert table.lost["dense_0"] != table.lost["dense_1"]


def test_a_finer_dac_keeps_the_width_of_a_slice():
    for slices, expected in (8, (12, 12)), (2, (12, 3)):
        design = Design(converters={"dac_bits": 8, "input_slices": slices})
        finer = without(design, ["converters.dac_bits"]).converters
        assert (finer.dac_bits, finer.input_slices) == expected


def test_it_is_swept_and_aged(study, job, tmp_path):
    swept = memelm.sweep(*job, {"converters.adc_bits": [8, 2]}, n_chips=4, out=tmp_path)
    np.testing.assert_array_equal(swept.scores[0], study.scores)
    assert swept.scores[1].mean() < swept.scores[0].mean() and swept.points.energy[1] < swept.points.energy[0]
    assert memelm.sweep(*job, {"converters.adc_bits": [8, 2]}, n_chips=4, out=tmp_path).table.equals(
        swept.table
    )
    drifting = DESIGN.updated({"device": {"drift_exponent": 0.1, "age": 0.0}})
    old = memelm.ageing(job[0], drifting, *job[2:], ages=[1e8], n_chips=2).summary().iloc[0]
    assert old.unchanged < old.solved_again


def test_a_resumed_sweep_notices_another_file_under_the_same_name(job, tmp_path):
    (model, _, X, y, *_), path = job, tmp_path / "net.onnx"
    rows = X[:20].reshape(-1, 2, 8, 4), y[:20]
    swept = NetworkClassifier(path), Design(), *rows, *rows, {"adapt": [False]}, 1
    write_onnx(path, model.network)
    memelm.sweep(*swept, strategies="nominal", out=tmp_path / "out")
    write_onnx(path, model.network, names=("other", "names"))  # no score shows this change
    with pytest.raises(ValueError, match="differs in network"):
        memelm.sweep(*swept, strategies="nominal", out=tmp_path / "out")


def test_costs_count_every_window():
    design = Design(converters={"column_adc_bits": 8}, array={"tile_rows": 16}, energy={"read_time": 1e-9})
    model = NetworkClassifier(convolutional, hardware=design.chip(), digital=[1, 2]).fit(IMAGES)
    costs = memelm.estimate(model, design, IMAGES[:1])
    assert costs.parts.energy["Column ADCs"] == pytest.approx((36 * 2 * 4 + 5) * 5.2e-12, rel=1e-3, abs=0)
    (stem, _), squares = model.arrays_, np.pad(IMAGES[0] ** 2, ((0, 0), (1, 1), (1, 1)))
    by_row = [squares[c, i : i + 6, j : j + 6].sum() for c, i, j in np.ndindex(3, 3, 3)]
    array = (0.2 / abs(IMAGES).max()) ** 2 * np.dot(by_row, stem.array.conductance.sum(axis=1)) * 10e-9
    assert costs.at_work[0].parts()[4][:2] == ("Array", pytest.approx(array, rel=1e-3, abs=0))
    assert costs.layers.energy.sum() == pytest.approx(costs.energy, rel=1e-12, abs=0)
    # The head is driven by the stem's rounded outputs, which may pass their calibrated peak by a step.
    peak = memelm.specification(model, design, IMAGES).value["Peak row voltage"]
    assert peak == pytest.approx(0.2, rel=1 / 127)


def test_tiles_of_every_layer_pass_ngspice_and_are_named(ngspice, miswire, tmp_path):
    design = Design.preset("macro").updated({"array.tile_rows": 16, "array.tile_cols": 4})
    model = NetworkClassifier(convolutional, hardware=design.chip()).fit(IMAGES)
    check = spice.verify(model, IMAGES[:1])
    assert check.passed and check.tiles["layer"].tolist() == ["stem", "depthwise", "query", "head"]
    assert "4 of the 12 tiles" in check.checked and "stem: rows" in check.checked
    miswire((0, 0))
    assert not spice.verify(model, IMAGES[:1], tiles=None).passed

    (tmp_path / "layer-7.cir").touch()
    spice.export(model, IMAGES[:1], tmp_path)
    listed = pd.read_csv(tmp_path / "layers.csv")
    assert {path.name for path in tmp_path.iterdir()} == {
        *("layers.csv", *listed.netlist, *listed.cells, *listed["array"]),
        *(
            name[:-4] + end
            for name in listed["array"]
            for end in ("_bench.cir", "_inputs.csv", "_currents.csv")
        ),
    }
    vectors, layer = (
        spice.run((tmp_path / "layer-0.cir").read_text().replace(".print", "* ")),
        model.arrays_[0],
    )
    voltages, currents = (
        np.transpose([vectors[name.format(k)] for k in range(n)])
        for name, n in (("v(in{})", 27), ("i(vcol{})", 8))
    )
    np.testing.assert_allclose(layer.array.currents(voltages), currents, rtol=1e-9, atol=1e-18)
    power = -sum(vectors[f"v(in{i})"] * vectors[f"i(bin{i})"] for i in range(27))
    np.testing.assert_allclose(layer.array.power(voltages), power, rtol=1e-9)
