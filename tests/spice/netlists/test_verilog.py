import os

import numpy as np
import pytest
from device_cases import CASES
from scipy.special import logit

from memelm import spice
from memelm.core.arrays import float64, pytree
from memelm.devices import HP, VTEAM, Gap, Memristor
from memelm.devices.dynamic.catalogue import dynamic_models

DEVICES = {name: (device, 2 * peak) for name, (device, peak, _) in CASES.items()} | {
    "sky130": (Gap.sky130(), 2.6),
    "stanford": (Gap.stanford(), 2.0),
}


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Compiles a module, and returns a function that evaluates one of its variables."""
    if os.environ.get("CI"):
        import verilogae
    else:
        verilogae = pytest.importorskip("verilogae")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def compile_(text):
        (tmp_path / "device.va").write_text(text, encoding="utf-8")
        model = verilogae.load(str(tmp_path / "device.va"))

        def evaluate(variable, branches, **changes):
            function = model.functions[variable]
            values = {name: model.modelcard[name].default for name in function.parameters} | changes
            voltages = {name: branches[name] for name in function.voltages}
            return function.eval(temperature=300.0, voltages=voltages, **values)

        return evaluate

    return compile_


def assert_is_the_device(evaluate, device, peak, x0=0.5, branch="br_topbottom", **changes):
    volts, states = np.reshape(
        np.meshgrid(np.linspace(-peak, peak, 81), np.linspace(0.001, 0.999, 41)), (2, -1)
    )
    stored = logit if device.locks_at_ends else np.asarray
    branches = {branch: volts, "br_s": stored(states) - stored(x0)}
    rate = float64(device.rate)(volts, states)
    expected = {
        "x_now": states,
        "i_now": float64(device.current)(volts, states),
        "x_rate": rate,
        "s_rate": rate / (states * (1 - states)) if device.locks_at_ends else rate,
    }
    assert rate.min() < 0 < rate.max()
    for variable, values in expected.items():
        np.testing.assert_allclose(evaluate(variable, branches, **changes), values, rtol=1e-9, atol=1e-300)


def test_every_model_has_a_case():
    assert {type(device) for device, _ in DEVICES.values()} == set(dynamic_models().values())


@pytest.mark.parametrize("name", DEVICES)
def test_a_module_compiles_and_gives_the_models_current_and_rate(compiled, name):
    device, peak = DEVICES[name]
    assert_is_the_device(compiled(spice.verilog_a(device, 0.2)), device, peak, x0=0.2)


def test_an_instance_can_change_a_parameter(compiled):
    assert_is_the_device(compiled(spice.verilog_a(HP())), HP(r_off=9e3), 1.0, r_off=9e3)


def test_a_reversed_device_has_its_pins_exchanged(compiled):
    text = spice.verilog_a(VTEAM(), polarity=-1, about='odd\\\n`include "x" */ µ', name="cell_2")
    assert "I(bottom, top) <+ i_now" in text and "module cell_2(top, bottom)" in text
    assert_is_the_device(compiled(text), VTEAM(), 1.0, branch="br_bottomtop")


def test_the_state_stops_at_its_ends(compiled):
    branches = {"br_topbottom": np.array([1.0, -1.0, -1.0]), "br_s": np.array([0.5, -0.5, 0.5])}
    assert compiled(spice.verilog_a(VTEAM()))("s_rate", branches) == pytest.approx([0, 0, -1e3])


@pytree
class Own(Memristor):
    """Verilog-A reads 1/2 as 0, and log to the base 10."""

    G: float = 1e-4
    written = "(1/2*log(1+e)*{})"

    def current(self, voltage, state):
        return self.G * (0.01 + state) * voltage

    def rate(self, voltage, state):
        return np.log(1 + np.e) / 2 * voltage

    def spice_current(self, voltage, state):
        return f"(g*(.01+{state})*{voltage})"

    def spice_rate(self, voltage, state):
        return self.written.format(voltage)


def test_a_users_model_keeps_the_meaning_that_it_has_in_spice(compiled):
    assert_is_the_device(compiled(spice.verilog_a(Own())), Own(), 1.0)


@pytest.mark.parametrize(("written", "word"), [("{}^3", "^"), ("1k*{}", "1k"), ("uramp({})", "uramp")])
def test_what_has_no_translation_is_refused(monkeypatch, written, word):
    monkeypatch.setattr(Own, "written", written)
    with pytest.raises(ValueError, match="no Verilog-A form") as caught:
        spice.verilog_a(Own())
    assert repr(word) in str(caught.value)


@pytest.mark.parametrize(
    ("device", "options", "message"),
    [
        (HP(k=np.ones(2)), {}, "one device"),
        (HP(), {"initial_state": 1.0}, "between 0 and 1"),
        (HP(), {"polarity": 2}, "1 or -1"),
        (HP(), {"name": "a b"}, "letters"),
    ],
)
def test_bad_arguments(device, options, message):
    with pytest.raises(ValueError, match=message):
        spice.verilog_a(device, **options)
