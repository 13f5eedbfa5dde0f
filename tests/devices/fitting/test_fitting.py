from dataclasses import replace

import numpy as np
import pytest
from device_cases import CASES

from memelm import IV, fit_device, load_iv
from memelm.devices import VTEAM, Gap, simulate
from memelm.devices.fitting.loop_error import loop_errors
from memelm.devices.fitting.onset import switching_onset
from memelm.devices.measurements.read_window import read_window
from memelm.hardware.from_measurements.loop import design_from_fit


def measured(device, peak, period, cycles=1, noise=0.02, **options):
    """A triangular sweep with noisy readings, and the true current."""
    phase = np.linspace(0, cycles, 120 * cycles + 1)
    voltage = peak * np.interp(phase % 1, [0, 0.25, 0.75, 1], [0, 1, -1, 0])
    current = simulate(device, phase * period, voltage, **{"initial_state": 0.2} | options).current
    noisy = current * (1 + noise * np.random.default_rng(0).normal(size=len(phase)))
    return IV(voltage, noisy, phase * period, options.get("compliance", (None, None))), current


@pytest.mark.parametrize(("name", "polarity"), [("hp", 1), ("vteam", -1), ("yakopcic", 1), ("extended", -1)])
def test_a_fit_recovers_a_curve_to_one_percent_from_two_percent_noise(name, polarity):
    iv, truth = measured(*CASES[name], cycles=3, polarity=polarity)
    fit = fit_device(iv, [name])
    assert np.linalg.norm(fit.current - truth) < 0.01 * np.linalg.norm(truth)
    assert fit.polarity == polarity
    assert fit.is_good
    assert fit.held_out.rms < 0.02
    again = simulate(fit.device, iv.time, iv.voltage, initial_state=fit.initial_state, polarity=fit.polarity)
    assert again.current + fit.offset == pytest.approx(fit.current, abs=1e-3 * abs(truth).max())


def test_a_gap_cell_is_recovered_from_a_sweep_with_a_compliance():
    iv, truth = measured(Gap(), 1.8, 1.0, compliance=(1e-4, None))
    fit = fit_device(iv, ["gap"])
    assert np.linalg.norm(fit.current - truth) < 0.01 * np.linalg.norm(truth)
    assert (fit.device.v0, 1e9 * fit.device.g0) == pytest.approx((0.43, 0.2751), rel=0.1)
    assert design_from_fit(fit)[0].neuron.model == "gap"


def test_the_true_model_ranks_first_and_what_was_never_swept_is_undetermined():
    iv, _ = measured(replace(CASES["vteam"][0], v_reset=2.0), 1.0, 6e-3)
    fit = fit_device(iv, ["hp", "vteam"])
    assert list(fit.table().index) == ["vteam", "hp", "memoryless"]
    assert fit.table().loc["memoryless", "gap"] == pytest.approx(1, abs=0.01)
    assert {"v_reset", "k_reset", "alpha_reset"} <= set(fit.undetermined)
    assert design_from_fit(fit)[0].neuron.connection == "normal"


def test_what_the_data_determines_is_close_to_the_truth():
    device = VTEAM(r_on=2e4, alpha_set=1.0, alpha_reset=1.0)
    fit = fit_device(measured(device, 1.0, 0.01, cycles=3)[0], ["vteam"])
    determined = set(device.parameters()) - set(fit.undetermined)
    assert {"r_on", "r_off", "v_set"} <= determined
    assert all(0.5 < getattr(fit.device, name) / getattr(device, name) < 2 for name in determined)


def test_a_model_that_cannot_fit_is_called_poor():
    iv, _ = measured(VTEAM(k_set=1e6, k_reset=1e6), 1.0, 1.0)
    assert any("fit is poor" in warning for warning in fit_device(iv, ["hp"]).warnings)


def test_the_three_errors_have_their_stated_values():
    voltage = np.interp(np.arange(400), [0, 100, 300, 400], [0, 1, -1, 0])
    falling = (np.arange(400) > 100) & (np.arange(400) <= 300)
    iv = IV(voltage, np.sign(voltage) * np.where(falling, 1e-3, 1e-5))
    errors = loop_errors(iv, np.where(falling, iv.current / 10, iv.current))
    gap = np.log(10) / (np.arcsinh(100) - np.arcsinh(1))
    assert (errors.gap, errors.rms, errors.log) == pytest.approx((gap, 0.9 / 2**0.5, 0.5**0.5), rel=0.01)


@pytest.mark.parametrize("kind", ["resistor", "noise", "capacitor", "one way"])
def test_what_is_no_memristor_shows_no_switching(kind):
    iv, _ = measured(VTEAM(v_set=2.0, v_reset=2.0), 1.0, 1.0, noise=0.05)
    if kind == "noise":
        iv = replace(iv, current=np.random.default_rng(1).normal(0, 1e-12, len(iv.time)))
    if kind == "capacitor":
        iv = replace(iv, current=iv.current + 1e-6 * np.gradient(iv.voltage, iv.time))
    if kind == "one way":
        iv = iv[30:90]
    assert switching_onset(iv) is None
    fit = fit_device(iv, ["hp"])
    assert "no switching" in fit.warnings[0]
    with pytest.raises(ValueError, match="no switching"):
        design_from_fit(fit)


def test_the_read_window_is_measured_below_half_the_onset():
    iv, _ = measured(VTEAM(0.15, 0.15, 1e6, 1e6), 0.5, 1.0, cycles=3, initial_state=0)
    onset = switching_onset(iv)
    window = read_window(iv, onset)
    assert onset == pytest.approx(0.15, abs=0.02)
    assert (window.voltage, window.g_min, window.g_max) == pytest.approx((onset / 2, 1e-5, 1e-3), rel=0.03)
    with pytest.raises(ValueError, match="switches from"):
        read_window(iv, onset, 0.1)


@pytest.mark.parametrize(
    ("pattern", "options", "window"),
    [
        ("switchbox/20*", {}, (43.6, 43.7)),
        ("rramunif/RRAM_*", {}, (51, 1200)),
    ],
)
def test_real_loops_fit_well(data, pattern, options, window):
    """benchmarks/devices/dynamic.py fits them all."""
    fit = fit_device(load_iv(next((data / "measured").glob(pattern)), **options), ["extended"])
    assert fit.errors.gap <= 0.25
    assert fit.errors.rms <= 0.05
    assert fit.errors.log <= 0.2
    assert (fit.read_window.g_min * 1e6, fit.read_window.g_max * 1e6) == pytest.approx(window, rel=0.02)
    assert ("no read window" in (fit.problem or "")) == pattern.startswith("switchbox")


def test_a_real_read_of_one_state_shows_no_switching(data):
    path = next((data / "measured").glob("sdc_scope/*"))
    assert switching_onset(load_iv(path, voltage="2", current="1", shunt=100e3)) is None
