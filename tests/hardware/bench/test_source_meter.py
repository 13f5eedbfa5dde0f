"""PyMeasure's own Keithley 2400 driver, over the simulated meter. Nothing is opened."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pymeasure.instruments.keithley import Keithley2400

import memelm
from memelm import SimulatedMeter, SourceMeter
from memelm.devices import VTEAM

DEVICE = VTEAM(r_on=2e3, r_off=50e3, v_set=0.6, v_reset=0.5, k_set=10.0, k_reset=10.0, alpha_set=2.0)
SWEEP = np.interp(np.arange(121), [0, 30, 90, 120], [0, 1.5, -1.5, 0])
PULSES = {"width": 0.05, "reset_voltage": -1.5, "reset_width": 0.2}

pytestmark = pytest.mark.filterwarnings("error::FutureWarning")  # PyMeasure's for a deprecated name


class Watched(SimulatedMeter):
    """It notes each output that it gives, and raises `error` in place of the commands numbered in `fails`."""

    def __init__(self, fails=(), error=OSError, state=0.0):
        super().__init__(DEVICE, state)
        self.fails, self.error, self.commands, self.outputs = fails, error, [], []

    @property
    def is_on(self):
        return self.settings["OUTPUT"] == "1"

    def write(self, command):
        self.commands.append(command)
        if len(self.commands) in self.fails:
            raise self.error
        super().write(command)
        if self.is_on:
            self.outputs.append(
                [float(self.settings[key]) for key in ("SOURCE:VOLTAGE", "SENSE:CURRENT:PROTECTION")]
            )


def meter_on(adapter, compliance=(3e-4, 1e-2)):
    return SourceMeter(Keithley2400(adapter), compliance)


def test_below_its_threshold_the_device_is_its_resistor_and_the_clock_may_wrap():
    adapter = Watched()
    adapter.time = 1e5 - 0.3
    loop = meter_on(adapter).loop([0.1, 0.2, 0.3, 0.4], dwell=0.1)
    np.testing.assert_allclose(loop["current"], loop["voltage"] / 50e3, rtol=1e-6)
    np.testing.assert_allclose(np.diff(loop["time"]), 0.1 + 0.02 + 0.005, atol=1.1e-3)
    assert list(loop) == ["time", "voltage", "current"] and loop["time"][0] == 0 and not adapter.is_on


def test_a_loop_goes_into_the_fit_and_gives_the_device_back(tmp_path):
    loop = meter_on(Watched()).loop(SWEEP, out=tmp_path / "loop.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "loop.csv"), loop)
    assert loop["current"].max() == pytest.approx(3e-4)
    fit = memelm.fit_device(loop, ["vteam"])
    assert fit.iv.compliance == (3e-4, 1e-2)
    assert memelm.load_iv(tmp_path / "loop.csv").compliance[0] == pytest.approx(3e-4)
    for name in "r_off", "r_on", "v_set", "v_reset":
        assert getattr(fit.device, name) == pytest.approx(getattr(DEVICE, name), rel=0.15), name


def test_an_activation_curve_follows_the_closed_form_and_is_a_designs_neuron(tmp_path):
    amplitudes = np.linspace(0.4, 1.2, 17)
    curve = meter_on(Watched(state=0.7), 1e-2).activation(amplitudes, **PULSES, out=tmp_path / "curve.csv")
    seconds = 0.05 + 0.02 + 0.004  # the width, a reading, and the commands until the pulse ends
    state = 10 * np.maximum(amplitudes / 0.6 - 1, 0) ** 2 * seconds
    np.testing.assert_allclose(curve["output"], 1 / (50e3 - 48e3 * state), rtol=1e-5)
    (tmp_path / "design.toml").write_text('[neuron.curve]\nfile = "curve.csv"')
    neuron = memelm.Design.load(tmp_path / "design.toml").neuron.curve.build()
    np.testing.assert_allclose(np.ravel(neuron.response(amplitudes)), curve["output"], rtol=0.02)


def test_a_read_in_compliance_still_gives_the_conductance():
    curve = meter_on(Watched(state=1.0), 1e-5).activation([0.0], 0.0, reset_voltage=0.0, reset_width=0.0)
    assert curve["output"][0] == pytest.approx(1 / 2e3, rel=1e-5)


def test_no_voltage_ever_meets_another_compliance_than_its_own():
    adapter = Watched()
    adapter.settings |= {"ROUTE:TERMINALS": "REAR", "SYSTEM:RSENSE": "1", "SOURCE:VOLTAGE": "20"}
    meter_on(adapter).loop([1.0, -1.0, 1.0, 0.0, -0.5])
    assert adapter.outputs[0] == [0, 3e-4]
    assert {(np.sign(volts), limit) for volts, limit in adapter.outputs if volts} == {(1, 3e-4), (-1, 1e-2)}
    assert (adapter.settings["ROUTE:TERMINALS"], adapter.settings["SYSTEM:RSENSE"]) == ("REAR", "1")


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
@pytest.mark.parametrize(
    "measure", [lambda m: m.loop([0.3, -0.3]), lambda m: m.activation([0.3], **PULSES)], ids=["loop", "curve"]
)
def test_the_output_goes_off_whichever_command_fails_and_if_the_next_does_too(measure, error):
    measure(meter_on(whole := Watched()))
    for number in range(2, whole.commands.index("OUTPUT 0", 2) + 2):
        adapter = Watched({number, number + 1}, error)
        with pytest.raises(error):
            measure(meter_on(adapter))
        assert not adapter.is_on, whole.commands[number - 1]


def test_an_interrupted_loop_keeps_its_rows_and_no_file_is_replaced(tmp_path):
    meter = meter_on(Watched({60}, KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        meter.loop(SWEEP, out=tmp_path / "loop.csv")
    with pytest.raises(FileExistsError, match="Choose another"):
        meter.loop(SWEEP, out=tmp_path / "loop.csv")
    assert 3 < len(meter.measured) < 20
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "loop.csv"), meter.measured)


def test_a_meter_that_is_gone_is_said_to_be_on():
    with pytest.raises(OSError, match="may still be on"):
        meter_on(Watched(range(40, 99))).loop(SWEEP)


@pytest.mark.parametrize(
    ("command", "instead", "message"),
    [(":SENSE:CURRENT:PROTECTION 0", "*CLS", "holds 0.000105 A"), (":SOURCE:FUNCTION", "?", "error -113")],
)
def test_the_output_stays_off_if_a_setting_did_not_take(command, instead, message, tmp_path):
    adapter = Watched()
    adapter.write = lambda sent: Watched.write(adapter, instead if sent.startswith(command) else sent)
    with pytest.raises(OSError, match=message):
        meter_on(adapter).loop(SWEEP, out=tmp_path / "loop.csv")
    assert not adapter.outputs and not list(tmp_path.iterdir())


def test_an_overflow_is_no_reading():
    adapter = Watched()
    adapter.read = lambda: Watched.read(adapter).replace("+2.000000E-06", "+9.900000E+37")
    with pytest.raises(OSError, match=r"at 0\.1 V is missing or out of range"):
        meter_on(adapter).loop([0.1])
    assert not adapter.is_on


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda meter: meter.loop([0.1, np.nan]), "finite volts"),
        (lambda meter: meter.loop([0.1, 1500]), "not in range"),
        (lambda meter: meter.loop([0.1], dwell=-1), "dwell is in seconds"),
        (lambda meter: meter.activation([1], **PULSES, read_voltage=0), "at 0 V"),
        (lambda meter: SourceMeter(meter.driver, 100), "in amperes"),
        (lambda meter: SourceMeter(meter.driver, None), "in amperes"),
    ],
)
def test_a_mistake_is_refused_before_the_output_comes_on(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(meter_on(adapter := Watched()))
    assert not adapter.outputs


def test_memelm_needs_no_pymeasure():
    code = "import sys; sys.modules['pymeasure'] = None; from memelm import SimulatedMeter, SourceMeter"
    subprocess.run([sys.executable, "-c", code], check=True)
