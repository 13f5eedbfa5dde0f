"""Generated pulse trains, cycling logs and retention traces give back what they were made from."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from memelm import characterise

LOW, HIGH = 2e-5, 1e-4


def ramp(nu, pulses, sign=1):
    """The conductance after each pulse."""
    share = (1 - np.exp(-nu * np.arange(1, pulses + 1) / pulses)) / (1 - np.exp(-nu))
    return LOW + (HIGH - LOW) * (share if sign > 0 else 1 - share)


def train(nu_set, nu_reset, pulses=40, cycles=1, noise=0.0, seed=0):
    ramps = np.array([ramp(nu_set, pulses), ramp(nu_reset, pulses, -1)] * cycles)
    return ramps + np.random.default_rng(seed).normal(0, noise * (HIGH - LOW), ramps.shape)


def heights(ramps):
    return np.resize([1.2, -1.4], len(ramps)).repeat(ramps.shape[1])


def one_column(path, ramps):
    pd.DataFrame({"R (kohm)": 1e-3 / ramps.ravel()}).to_csv(path, index=False)


def with_heights(path, ramps):
    pd.DataFrame(
        {"Pulse": range(ramps.size), "Amplitude": heights(ramps), "G (uS)": 1e6 * ramps.ravel()}
    ).to_csv(path, index=False)


def pulses_and_reads(path, ramps):
    volts = np.c_[heights(ramps), np.zeros(ramps.size), np.full((ramps.size, 2), 0.1)]
    amps = volts * ramps.reshape(-1, 1) * [3, 0, 0.99, 1.01]
    pd.DataFrame({"Voltage": volts.ravel(), "Current": amps.ravel()}).to_csv(path, index=False)


def ramp_per_row(path, ramps):
    pd.DataFrame(ramps, np.resize(["Gup", "Gdown"], len(ramps))).to_csv(path, header=False, sep="\t")


def ramp_per_column(path, ramps):
    path.write_text(
        "Read voltage: 200 mV\n" + pd.DataFrame(0.2 * ramps.T).add_prefix("I").to_csv(index=False)
    )


def matlab(path, ramps):
    scipy.io.savemat(path.with_suffix(".mat"), {"G": ramps})


def json_lists(path, ramps):
    path.with_suffix(".json").write_text(
        json.dumps({"g_up": ramps[::2].tolist(), "g_down": ramps[1::2].tolist()})
    )


@pytest.mark.parametrize(
    "layout", [one_column, with_heights, pulses_and_reads, ramp_per_row, ramp_per_column, matlab, json_lists]
)
@settings(max_examples=6, phases=[Phase.generate])
@given(st.integers(0, 2**16), st.floats(0.3, 5), st.floats(0.3, 5), st.integers(25, 100), st.integers(2, 6))
def test_each_layout_gives_back_the_ramps(tmp_path_factory, layout, seed, nu_set, nu_reset, pulses, cycles):
    folder = tmp_path_factory.mktemp("pulses")
    layout(folder / "train.csv", train(nu_set, nu_reset, pulses, cycles, noise=0.002, seed=seed))
    found = characterise(next(folder.iterdir()), "pulses")
    figures = found.tables["ramps"]
    assert len(found.reads["pulses"]) == 2 * cycles * pulses
    assert figures.ramps.tolist() == [cycles, cycles]
    assert figures.nu.tolist() == pytest.approx([nu_set, nu_reset], rel=0.07, abs=0.1)
    assert (figures.low["reset"], figures.high["set"]) == pytest.approx((LOW, HIGH), rel=0.03)


def figures_of(ramps):
    return characterise(pd.DataFrame({"conductance": np.ravel(ramps)}), "pulses").tables["ramps"]


def test_nonlinearity_is_neurosims_label():
    """Its table (MLP+NeuroSim V3.0, formula.cpp) gives A = 2.519877 for 0.5, and 2.097877 for 0.6."""
    assert figures_of(train(1 / 2.519877, 1 / 2.097877)).nonlinearity.tolist() == pytest.approx(
        [0.5, -0.6], abs=0.02
    )


def test_asymmetry_is_the_gap_after_half_the_pulses():
    up, down = train(2, 4, cycles=3)[:2]
    assert figures_of(train(2, 4, cycles=3)).asymmetry["set"] == pytest.approx(
        (up[19] - down[19]) / (HIGH - LOW), abs=1e-3
    )
    assert figures_of(train(2, -2, cycles=3)).asymmetry["set"] == pytest.approx(
        0, abs=1e-3
    )  # it retraces its way


def test_usable_levels_are_limited_by_the_noise_or_by_the_pulses():
    assert figures_of(train(1e-3, 1e-3, 400, 5, noise=1 / 40)).levels.tolist() == pytest.approx(
        [20, 20], abs=3
    )
    assert figures_of(train(1e-3, 1e-3, 16, 3, noise=1e-3)).levels.tolist() == [17, 17]


def test_an_erase_between_ramps_is_no_ramp():
    table = pd.DataFrame({"conductance": train(4, 1, cycles=5, noise=0.005)[::2].ravel()})
    ramps = characterise(table, "pulses").reads["pulses"].groupby("ramp").direction
    assert ramps.sum().tolist() == [40] * 5


def test_devices_stay_apart_and_a_dead_one_is_named():
    gains = {"Device A": 0.8, "Device B": 1.0, "Device C": 1.25}
    table = pd.DataFrame({name: gain * train(2, 3, noise=0.002).ravel() for name, gain in gains.items()})
    table["Device D"] = np.random.default_rng(0).normal(1e-6, 1e-8, 80)
    found = characterise(table, "pulses:unit=S")
    assert found.reads["pulses"].device.nunique() == 4
    assert found.tables["ramps"].cell_sigma.tolist() == pytest.approx([np.log(1.25)] * 2, rel=0.02)
    assert found.design.device.g_max == pytest.approx(HIGH, rel=0.01)
    assert any("left out: 'Device D'" in line for line in found.lines)


def test_the_options_of_sweeps_work_for_reads():
    across = 0.2 * 1e3 / (1e3 + 1 / train(2, 3).ravel())
    table = pd.DataFrame({"ch1": 200.0, "ch2": 1e3 * across})
    options = {"voltage": "ch1", "current": "ch2", "voltage_unit": "mV", "current_unit": "mV", "shunt": 1e3}
    reads = characterise(table, "pulses", **options).reads["pulses"]
    np.testing.assert_allclose(reads.conductance, train(2, 3).ravel())


@settings(max_examples=10, phases=[Phase.generate])
@given(st.integers(0, 2**16), st.booleans(), st.integers(1, 4))
def test_retries_do_not_count_as_cycles(seed, is_labelled, n_devices):
    random = np.random.default_rng(seed)
    logs = random.normal([-12, -8], [0.5, 0.1], (n_devices, 60, 2))
    reads = pd.DataFrame({"conductance": np.exp(logs.ravel()), "state": ["HRS", "LRS"] * 60 * n_devices})
    reads["device"] = np.repeat([f"R{n}C1" for n in range(n_devices)], 120)
    log = reads.loc[reads.index.repeat(1 + (random.random(len(reads)) < 0.15))]
    log.loc[log.index.duplicated(keep="last"), "conductance"] *= 1.3  # a pulse that fell short
    spread = characterise(log if is_labelled else log.drop(columns="state"), "endurance").tables["endurance"]
    assert (spread.cells.tolist(), spread.cycles.tolist()) == ([n_devices] * 2, [60, 60])
    assert spread.cycle_sigma.to_numpy() == pytest.approx(logs.var(axis=1, ddof=1).mean(axis=0) ** 0.5)
    assert spread["median"].to_numpy() == pytest.approx(np.median(np.exp(logs), axis=(0, 1)))


@settings(max_examples=10, phases=[Phase.generate])
@given(st.floats(0.01, 0.2), st.floats(1, 100), st.sampled_from(["{} s", "{:.3f}sec", "clock"]))
def test_a_trace_gives_back_its_drift_law(tmp_path_factory, exponent, onset, form):
    seconds = np.arange(0, 2000, 4)
    ohms = 3e3 * (1 + seconds / onset) ** exponent * np.random.default_rng(0).lognormal(0, 2e-4, len(seconds))
    clock = pd.Timestamp("2025-01-31 23:50") + pd.to_timedelta(seconds, "s")
    path = tmp_path_factory.mktemp("drift") / "trace.csv"
    pd.DataFrame(
        {"Time": clock if form == "clock" else list(map(form.format, seconds)), "R (ohm)": ohms}
    ).to_csv(path, index=False)
    device = characterise(path, "retention").design.device
    assert (device.drift_exponent, device.drift_onset) == pytest.approx((exponent, onset), rel=0.04)


def test_a_cell_that_gains_conductance_gives_the_design_no_drift():
    found = characterise(
        pd.DataFrame({"time": np.arange(1, 99), "conductance": 1e-5 * np.arange(1, 99) ** 0.05}), "retention"
    )
    assert found.tables["drift"].exponent[0] == pytest.approx(-0.05, rel=0.02)
    assert found.design.device.drift is None


def with_other_columns(reads):
    return reads.assign(G_target=1e-4, G_prev=reads.G.shift(), dG=reads.G.diff(), T=300 + reads.G * 1e4)


def with_reads_of_no_width(reads):
    twice = reads.loc[reads.index.repeat(2)].assign(Amplitude=heights(train(2, 3)).repeat(2), Width=1e-6)
    return twice.assign(Amplitude=twice.Amplitude.where(np.arange(160) % 2 == 0, 0.5), Width=[1e-6, 0] * 80)


@pytest.mark.parametrize("log", [with_other_columns, with_reads_of_no_width])
def test_what_a_log_holds_besides_its_reads_is_no_ramp(log):
    reads = characterise(log(pd.DataFrame({"G": train(2, 3).ravel()})), "pulses").reads["pulses"]
    np.testing.assert_allclose(reads.conductance, train(2, 3).ravel())
    assert reads.ramp.nunique() == 2


def test_columns_that_may_each_be_the_read_are_refused_with_options_that_work():
    table = pd.DataFrame({"Ig (A)": 1e-9 * train(1, 1).ravel(), "Id (A)": 0.1 * train(2, 3).ravel()})
    with pytest.raises(ValueError, match=r"column=.*side_by_side="):
        characterise(table, "pulses:read_voltage=0.1")
    assert characterise(table, "pulses:read_voltage=0.1,column=Id").tables["ramps"].nu[
        "set"
    ] == pytest.approx(2, abs=0.06)
    assert (
        characterise(table, "pulses:read_voltage=0.1,side_by_side=devices").reads["pulses"].device.nunique()
        == 2
    )


def test_files_are_devices_unless_they_are_joined():
    files = [pd.DataFrame({"conductance": gain * train(2, 3).ravel()}) for gain in (1, 3)]
    assert [
        characterise(files, "pulses", join=j).reads["pulses"].device.nunique() for j in (False, True)
    ] == [2, 1]


def test_devices_that_are_alike_have_no_spread_between_them():
    ohms = np.random.default_rng(0).lognormal([12, 8], 0.5, (1200, 2))
    table = pd.DataFrame(ohms, columns=["HRS", "LRS"]).assign(device=np.arange(400).repeat(3))
    assert (characterise(table).tables["endurance"].cell_sigma < 0.15).all()  # their means scatter by 0.29


def test_an_address_has_two_parts_and_a_worn_cell_counts_while_it_worked():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"Wordline": np.repeat([1, 1, 2], 100), "Bitline": np.repeat([1, 2, 1], 100)})
    table = table.assign(
        HRS=random.lognormal(12, 0.3, 300), LRS=random.lognormal(8, 0.1, 300), Vset=random.normal(1, 0.3, 300)
    )
    table.loc[240:, "HRS"] = 1.05 * table.LRS
    found = characterise(table, "endurance")
    assert found.tables["endurance"].cells.tolist() == [3, 3]
    assert found.tables["endurance"]["median"].iloc[0] == pytest.approx(np.median(1 / table.HRS[:240]))
    assert any("wore out, are left out: 60" in line for line in found.lines)


def test_a_trace_has_the_right_clock_and_starts_at_its_pulse():
    hours = np.arange(-1, 60)
    stamps = pd.Timestamp("2025-03-01 20:00") + pd.to_timedelta(hours, "h")
    table = pd.DataFrame({"V": 0.2, "R": 1e4 * (1 + hours.clip(0) / 2) ** 0.05, "T": 85 + np.sin(hours)})
    table = pd.concat([table[:1].assign(R=1e6), table[:1].assign(V=2.0), table[1:]])
    for clock in (
        {"time_h": hours},
        {"Date": stamps.strftime("%Y-%m-%d"), "Time": stamps.strftime("%H:%M:%S")},
    ):
        log = table.assign(**{name: np.asarray(values)[table.index] for name, values in clock.items()})
        law = characterise(log, "retention").tables["drift"].iloc[0]
        assert (law.exponent, law.onset, law.age) == pytest.approx((0.05, 7200, 59 * 3600), rel=1e-3)
