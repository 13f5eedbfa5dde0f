"""Each key of a design has its stated effect when set alone, and works beside every other."""

import itertools
from dataclasses import replace

import jax
import numpy as np
import pytest
from nodal import nodal_currents, relative_error
from scipy.special import logit

from memelm import Blueprint, Design, MonotonicELM, spice
from memelm.core.blueprint import Scale
from memelm.devices import Extended
from memelm.hardware.cell_table import cell_table
from memelm.hardware.effects import without
from memelm.hardware.tables.array import ArrayDesign
from memelm.hardware.tables.cell import ReadDisturbWarning

random = np.random.default_rng(0)
X = random.uniform(-1, 1, (200, 6))


def plan(n_hidden):
    return Blueprint(
        Scale(np.zeros(6), np.ones(6)), *(random.uniform(-1, 1, s) for s in ((6, n_hidden), n_hidden))
    )


SMALL, WIDE = plan(5), plan(1000)
TILES = {"array.tile_rows": 4, "array.tile_cols": 4}
OHMS = {"r_row": 20.0, "r_col": 35.0, "r_driver": 90.0, "r_sense": 60.0}
WIRES = {f"array.{name}": ohms for name, ohms in OHMS.items()}


def program(keys, plan=SMALL, seed=0, read_seed=0):
    return Design().updated(keys).chip(seed, read_seed).program(plan, X)


def z_of(blueprint):
    return X @ blueprint.weights + blueprint.bias


def cells(layer):
    return layer.array.conductance


# For a key: its value, and how to measure that value from a chip and the ideal one.
SPREADS = {
    "variation.programming_sigma": (0.1, lambda a, b: np.log(cells(a) / cells(b)).std()),
    "variation.stuck_off": (0.3, lambda a, b: np.mean(cells(a)[cells(b) > 1e-6] == 1e-6)),
    "variation.stuck_on": (0.3, lambda a, b: np.mean(cells(a) == 100e-6)),
    "variation.neuron_resistance_sigma": (0.1, lambda a, b: np.log(ohms(a) / ohms(b))[0].std()),
    "variation.cycle_resistance_sigma": (0.1, lambda a, b: np.log(ohms(a) / ohms(b)).std(axis=0).mean()),
    "variation.neuron_speed_sigma": (0.1, lambda a, b: np.log(travel(a) / travel(b))[0].std()),
    "variation.cycle_speed_sigma": (0.1, lambda a, b: np.log(travel(a) / travel(b)).std(axis=0).mean()),
    "variation.reset_sigma": (0.1, lambda a, b: (logit(a(X)) - logit(b(X))).std(axis=0).mean()),
    "amplifier.gain_sigma": (0.1, lambda a, b: np.log(logit(a(X)) / logit(b(X)))[0].std()),
    "amplifier.offset_sigma": (
        1e-6,
        lambda a, b: (logit(a(X)) - logit(b(X)))[0].std() / b.amplifiers.transimpedance,
    ),
}


def ohms(layer):
    return layer.neuron.r_low + layer(X) * (layer.neuron.r_high - layer.neuron.r_low)


def travel(layer):
    """How far the pulse moved the state's log-odds."""
    return logit(layer(X)) + logit(layer.neuron.initial_state)


@pytest.mark.parametrize("key", SPREADS)
def test_a_random_effect_has_its_stated_size(key):
    value, measure = SPREADS[key]
    assert measure(program({key: value}, WIDE), program({}, WIDE)) == pytest.approx(value, rel=0.07)


@pytest.mark.parametrize("key", OHMS)
def test_a_resistance_is_where_it_is_said_to_be(key):
    layer = program({f"array.{key}": 200.0, **TILES})
    voltages, expected = layer.voltages(X), np.zeros((len(X), 10))
    for rows, cols in itertools.product([slice(0, 4), slice(4, 7)], [slice(0, 4), slice(4, 8), slice(8, 10)]):
        expected[:, cols] += nodal_currents(cells(layer)[rows, cols], voltages[:, rows], **{key: 200.0})
    assert (
        relative_error(
            logit(layer(X)), layer.amplifiers.transimpedance * (expected[:, ::2] - expected[:, 1::2])
        )
        < 1e-9
    )


LAWS = {
    "array.r_access": (5e3, lambda v, g: v / (1 / g + 5e3)),
    "cell.sinh_v0": (0.1, lambda v, g: g * 0.1 * np.sinh(v / 0.1)),
    "cell.polynomial": ([-1.0, 4.0], lambda v, g: g * (v - v**2 + 4 * v**3)),
    "array.read_voltage": (0.4, lambda v, g: g * v),
}


@pytest.mark.parametrize("key", LAWS)
def test_cells_follow_their_law(key):
    value, law = LAWS[key]
    layer = program({key: value})
    currents = law(layer.voltages(X)[:, :, None], cells(layer)).sum(axis=1)
    assert (
        relative_error(
            logit(layer(X)), layer.amplifiers.transimpedance * (currents[:, ::2] - currents[:, 1::2])
        )
        < 1e-9
    )
    assert max(layer.drivers.read_voltage, layer.drivers.bias_voltage) == pytest.approx(
        0.4 if "voltage" in key else 0.2
    )


def test_a_named_memristor_gives_its_own_law():
    layer, device = program({"cell.memristor.model": "extended", "device.g_min": 10e-6}), Extended()
    states = np.linspace(0, 1, 20_001)
    state = np.interp(cells(layer), device.current(0.2, states) / 0.2, states)
    expected = device.current(layer.voltages(X)[:, :, None], state).sum(axis=1)
    assert relative_error(layer.currents(X), expected) < 1e-7


def test_converters_and_levels_take_that_many_values():
    assert len(np.unique(program({"converters.dac_bits": 3}).voltages(X)[:, :6])) == 8
    assert len(np.unique(program({"converters.adc_bits": 3})(X))) == 8
    assert len(np.unique(cells(program({"device.levels": 5}, WIDE)))) == 5


@pytest.mark.parametrize("r_feedback", [None, 1e5])
def test_the_supply_clips_the_amplifiers_output(r_feedback):
    layer, ideal = program({"amplifier.supply": 0.5, "amplifier.r_feedback": r_feedback}), program({})
    wanted, limit = logit(ideal(X)) / ideal.amplifiers.transimpedance, 0.5 / (r_feedback or 50e3)
    assert (abs(wanted) > limit).any()
    assert (
        relative_error(logit(layer(X)) / layer.amplifiers.transimpedance, wanted.clip(-limit, limit)) < 1e-9
    )


@pytest.mark.parametrize(("keys", "slack"), [({}, 0.06), (WIRES | {"array.r_access": 3e3}, 0.1)])
def test_read_noise_is_that_of_redrawing_every_cell(keys, slack):
    layer = program({"variation.read_sigma": 0.05, **keys})
    rows = X[0] + 1e-6 * np.arange(2000)[:, None]
    drawn = cells(layer) * (1 + 0.05 * np.random.default_rng(1).normal(size=(2000, 7, 10)))
    solve = jax.jit(
        jax.vmap(lambda g: replace(layer.array, conductance=g).solve(layer.voltages(rows[:1])[0]))
    )
    expected = layer.amplifiers.transimpedance * layer.mapping.combine(solve(drawn)).std(axis=0)
    np.testing.assert_allclose(logit(layer(rows)).std(axis=0), expected, rtol=slack)


def test_read_noise_follows_the_row_and_the_read_seed():
    layer, other = (program({"variation.read_sigma": 0.05}, read_seed=seed) for seed in (0, 1))
    np.testing.assert_allclose(layer(X[::-1])[::-1], layer(X), atol=1e-14)
    assert not np.allclose(layer(X), other(X)) and np.array_equal(layer.analogue()(X), other.analogue()(X))


@pytest.mark.parametrize("tiles", [{}, TILES, {"array.tile_cols": 2}])
def test_offset_mapping_has_one_cell_a_weight_and_a_reference_a_tile(tiles):
    layer = program({"array.mapping": "offset", **tiles})
    table = cell_table(layer)
    references = table[table.neuron < 0]
    assert len(table) - len(references) == 7 * 5 and references.col.nunique() == table.tile_col.nunique()
    np.testing.assert_allclose(references.conductance, 50.5e-6)
    np.testing.assert_allclose(layer(X), SMALL(X), atol=1e-12)


def test_offset_cells_keep_their_faults_when_the_tiles_change():
    keys = {"array.mapping": "offset", "variation.programming_sigma": 0.2}
    whole, tiled = (cells(layer)[:, layer.columns[0]] for layer in (program(keys), program(keys | TILES)))
    assert np.array_equal(whole, tiled)


@pytest.mark.parametrize(("node", "passive"), [(130, 0.17), (32, 0.64), (14, 1.26), (5, 4.98)])
def test_a_node_gives_its_wires_resistance(node, passive):
    wires = program({"array.node_nm": node, **TILES}).array.wires
    assert (wires.r_row, wires.r_col) == pytest.approx((passive, passive), abs=0.005)
    wires = ArrayDesign(node_nm=node, r_access=1e3).wires()
    assert (wires.r_row, wires.r_col) == pytest.approx((6 * passive, 2 * passive), abs=0.03)


def test_compensation_gives_the_plans_weights_despite_the_wires():
    keys = WIRES | TILES | {"array.r_access": 2e3}
    plain, compensated = (program(keys | {"array.compensate_wires": on}).effective() for on in (False, True))
    assert relative_error(z_of(plain), z_of(SMALL)) > 0.1
    assert relative_error(z_of(compensated), z_of(SMALL)) < 3e-3


def test_a_read_voltage_that_would_switch_the_cells_warns(recwarn):
    program({"cell.switching_voltage": 0.4})
    assert not recwarn.list
    for keys in (
        {"cell.switching_voltage": 0.2},
        {"cell.memristor.model": "yakopcic"},
        {"cell.memristor": {}},
    ):
        with pytest.warns(ReadDisturbWarning, match="would disturb"):
            Design().updated(keys).cell.warn_of_disturbance(0.2)
    with pytest.warns(ReadDisturbWarning, match="Keep it to 0.2 V"):
        program({"cell.switching_voltage": 0.4, "array.read_voltage": 0.5})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"array.compensate_wires": True}, "needs wires"),
        ({"amplifier.r_feedback": 1e4}, "Give supply too"),
        ({"array.node_nm": 28}, "must be one of 130, 90"),
        ({"array.node_nm": 22, "array.r_row": 1.0}, "node_nm sets r_row"),
        ({"array.mapping": "offset", "array.tile_cols": 1}, "reference column"),
        ({"cell.sinh_v0": 0.2, "cell.polynomial": [1.0]}, "both give the cells' law"),
        ({"cell.sinh_vo": 0.2}, "Did you mean 'sinh_v0'"),
    ],
)
def test_a_key_that_could_not_act_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        Design().updated(keys)


SINH_CELL = ".subckt bent a b g=1e-5\nB1 a b i=g*0.2*sinh(v(a,b)/0.2)\n.ends\n"
# For each key that is not in SPREADS, OHMS or LAWS: a value, and the keys beside which it acts.
OTHERS = {
    "variation.read_sigma": (0.05, {}),
    "array.tile_rows": (4, WIRES),
    "array.tile_cols": (4, WIRES),
    "array.node_nm": (7, {}),
    "array.mapping": ("offset", WIRES),
    "array.compensate_wires": (True, WIRES),
    "amplifier.supply": (0.1, {}),
    "amplifier.r_feedback": (1e5, {"amplifier.supply": 0.1}),
    "variation.temperature": (300.0, {}),
    "amplifier.swing": (0.2, {"variation.temperature": 300.0}),
    "amplifier.gain_bandwidth": (1e8, {"variation.temperature": 300.0}),
    "converters.dac_bits": (4, {}),
    "converters.adc_bits": (4, {}),
    "converters.column_adc_bits": (4, {}),
    "converters.input_slices": (4, {"converters.dac_bits": 8, "cell.sinh_v0": 0.2}),
    "array.slices": (2, WIRES),
    "cell.memristor": ({"model": "extended"}, {"array.read_voltage": 0.05}),
    "cell.subcircuit": ({"text": SINH_CELL, "state": "g", "state_range": [5e-7, 2e-4]}, {}),
}
CASES = {key: (value, {}) for key, (value, _) in (SPREADS | LAWS).items() if key != "array.read_voltage"}
CASES |= {key: (ohms, {}) for key, ohms in WIRES.items()} | OTHERS
CASES["array.read_voltage"] = 0.4, {"cell.sinh_v0": 0.2}
NO_EFFECTS = (
    "slices",
    "input_slices",
    "tile_rows",
    "tile_cols",
    "mapping",
    "compensate_wires",
    "read_voltage",
    "r_feedback",
    "swing",
    "gain_bandwidth",
)
KEYS = [
    (name, key)
    for name in ("amplifier", "array", "cell", "converters", "variation")
    for key in Design.table_types()[name].model_fields
    # One only warns, one acts past the training range, and capacitance only takes time.
    if key not in ("switching_voltage", "driver_limit", "c_row", "c_col", "c_cell")
]


@pytest.mark.parametrize(("table", "name"), KEYS)
def test_every_key_changes_the_outputs_and_every_effect_can_be_switched_off(table, name, request):
    if name == "subcircuit":
        request.getfixturevalue("ngspice")
    (value, beside), field = CASES[key := f"{table}.{name}"], Design.table_types()[table].model_fields[name]
    design, plain = Design().updated(beside | {key: value}), program(beside)(X)
    assert abs(design.chip().program(SMALL, X)(X) - plain).max() > 1e-5
    assert not name.endswith("sigma") or ", per " in field.description
    assert (key in design.effects()) == (name not in NO_EFFECTS)
    if key in design.effects():
        np.testing.assert_allclose(without(design, [key]).chip().program(SMALL, X)(X), plain, atol=1e-7)


def test_a_layer_that_does_not_converge_raises():
    layer = program({"cell.polynomial": [-1e4], "array.r_row": 1e4, "converters.dac_bits": 8})
    with pytest.raises(ValueError, match="did not converge"):
        layer(X)


# Each effect is on in three of five runs, so that any two meet, and each is also on without the other.
EFFECTS = [
    WIRES,
    {"array.r_access": 2e3},
    {"cell.sinh_v0": 0.15},
    {"array.mapping": "offset"},
    {"array.compensate_wires": True, "array.r_sense": 60.0},
    {
        "variation.programming_sigma": 0.2,
        "variation.stuck_on": 0.05,
        "variation.stuck_off": 0.05,
        "device.levels": 16,
    },
    {
        "variation.read_sigma": 0.02,
        "variation.neuron_speed_sigma": 0.1,
        "variation.neuron_resistance_sigma": 0.1,
    },
    {"amplifier.gain_sigma": 0.1, "amplifier.offset_sigma": 2e-6},
    {"amplifier.supply": 1.0, "variation.cycle_speed_sigma": 0.02, "variation.cycle_resistance_sigma": 0.02},
    {"converters.adc_bits": 8, "converters.dac_bits": 12, "variation.reset_sigma": 0.02},
]


@pytest.mark.parametrize("run", range(5))
def test_every_pair_of_effects_agrees_with_ngspice_on_tiles_that_divide_nothing(ngspice, run):
    runs = itertools.combinations(range(5), 3)
    keys = {
        key: v for effect, on in zip(EFFECTS, runs, strict=True) if run in on for key, v in effect.items()
    }
    layer = program(keys | TILES)
    checked = spice.verify(layer, X[:2])
    assert checked.passed, str(checked)
    assert ("read noise" in checked.checked) == ("variation.read_sigma" in keys)
    assert abs(layer(X) - layer.analogue()(X)).max() < 0.2
    if "cell.sinh_v0" in keys:
        with pytest.raises(ValueError, match="no fixed weights"):
            layer.effective()
    else:
        np.testing.assert_allclose(
            layer.effective()(X),
            replace(layer.analogue(), drivers=replace(layer.drivers, dac=None))(X),
            atol=1e-12,
        )


def test_a_monotonic_model_stays_monotone_behind_real_amplifiers():
    keys = {"amplifier": {"gain_sigma": 0.3, "offset_sigma": 2e-6, "supply": 0.5}, "array.mapping": "offset"}
    chip = Design().updated(keys | {"variation.programming_sigma": 0.05}).chip()
    model = MonotonicELM(20, directions=1, hardware=chip, random_state=0).fit(X, X.sum(axis=1) > 0)
    assert np.ptp(model.predict(X).astype(int)) == 1  # a constant model would be monotone too
    assert model.violations(X, n_steps=2000) == 0
