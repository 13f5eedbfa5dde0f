"""Generated devices, written in each layout, give back their cycles, range and spread."""

import json
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import memelm
from memelm.core.arrays import float64
from memelm.devices.measurements.read_window import read_window
from memelm.hardware.fabrication import programming_of
from memelm.hardware.keyed_random import seed_key
from memelm.hardware.programming.cell_errors import Programming

SET, RESET = (
    np.interp(np.arange(2 * n + 1), [0, n, 2 * n], [0, peak, 0]).round(6) for n, peak in ((20, 2), (15, -1.5))
)


def device_runs(off, on, v_set=1.25, v_reset=-0.85):
    """A SET and a RESET sweep per cycle. Cycle n goes from off[n] to on[n], and then to off[n + 1]."""
    for n in range(len(on)):
        yield SET, SET * np.where(np.maximum.accumulate(SET) > v_set, on[n], off[n])
        yield RESET, RESET * np.where(np.minimum.accumulate(RESET) < v_reset, off[(n + 1) % len(on)], on[n])


def lines(*columns, before=""):
    return "".join(before + ",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def whole(runs):
    return [np.concatenate(part) for part in zip(*runs, strict=True)]


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def long_table(folder, devices):
    frames = [
        pd.DataFrame({"Device": f"D{n}", "V": whole(runs)[0], "I": whole(runs)[1]})
        for n, runs in enumerate(devices)
    ]
    return written(folder, "long.csv", pd.concat(frames).to_csv(index=False, sep=";", decimal=","))


def side_by_side(folder, devices):
    header = (
        ",".join(f"Device {n}," for n in range(len(devices))) + "\n" + "V (V),I (uA)," * len(devices) + "\n"
    )
    return written(
        folder, "wide.csv", header + lines(*(c for runs in devices for c in whole(runs) * np.c_[[1, 1e6]]))
    )


def b1500_newest_first(folder, devices):
    records = [(n, run) for n, runs in enumerate(devices) for run in runs]
    times = pd.date_range("2025-03-04 23:59:00", periods=len(records), freq="7s").strftime(
        "%m/%d/%Y %H:%M:%S"
    )
    text = [
        f"SetupTitle, x\nMetaData, TestRecord.RecordTime, {time}\nMetaData, TestRecord.TestTarget, cell{n}\n"
        f"Dimension1, 41, 41\nDataName, V1, I1\n{lines(*run, before='DataValue, ')}"
        for time, (n, run) in zip(times, records, strict=True)
    ]
    return written(folder, "b1500.csv", "".join(text[::-1]))


def labelled_blocks(folder, devices):
    text = [
        f"# Device {n}\n" * (k == 0) + f"# Sweep {k + 1}\n" + "V,I\n" * (n + k == 0) + lines(v, abs(i))
        for n, runs in enumerate(devices)
        for k, (v, i) in enumerate(runs)
    ]
    return written(folder, "blocks.txt", "".join(text))


def sheet_per_device(folder, devices):
    with pd.ExcelWriter(folder / "devices.xlsx") as book:
        for n, runs in enumerate(devices):
            pd.DataFrame(np.transpose(whole(runs)), columns=["AV", "AI"]).to_excel(
                book, sheet_name=f"Dev {n}", index=False
            )
    return folder / "devices.xlsx"


def matlab_struct_per_device(folder, devices):
    arrays = {f"device{n}": dict(zip("VI", whole(runs), strict=True)) for n, runs in enumerate(devices)}
    scipy.io.savemat(folder / "devices.mat", arrays)
    return folder / "devices.mat"


def json_records(folder, devices):
    records = [
        {"device": f"d{n}", "voltage": v.tolist(), "current": i.tolist()}
        for n, runs in enumerate(devices)
        for v, i in runs
    ]
    return written(folder, "runs.json", json.dumps({"operator": "A", "runs": records}))


def the_table(folder, devices):
    return memelm.load_iv(long_table(folder, devices)).table()


def workbook_per_direction(folder, devices):
    for way in (0, 1):
        with pd.ExcelWriter(folder / f"{way}.xlsx") as book:
            for n, (v, i) in reversed(list(enumerate(devices[0][way::2], 1))):
                pd.DataFrame({"AI": i, "AV": v}).to_excel(book, sheet_name=f"Run{n}", index=False)
    return [folder / "0.xlsx", folder / "1.xlsx"]


def file_per_run(folder, devices):
    names = (f"{('set', 'reset')[k % 2]}{k // 2 + 1}.csv" for k in range(len(devices[0])))
    return sorted(
        written(folder, name, "V,I\n" + lines(*run)) for name, run in zip(names, devices[0], strict=True)
    )


def cycles_side_by_side(folder, devices):
    cycles = [whole(devices[0][k : k + 2]) for k in range(0, len(devices[0]), 2)]
    header = "Voltage," + ",".join(f"Current cycle {n + 1}" for n in range(len(cycles))) + "\n"
    return written(folder, "cycles.csv", header + lines(cycles[0][0], *(i for _, i in cycles)))


def matlab_column_per_cycle(folder, devices):
    cycles = [whole(devices[0][k : k + 2]) for k in range(0, len(devices[0]), 2)]
    scipy.io.savemat(folder / "cycles.mat", {"V": cycles[0][0], "I": np.transpose([i for _, i in cycles])})
    return folder / "cycles.mat"


SEVERAL = [long_table, side_by_side, b1500_newest_first, labelled_blocks, sheet_per_device]
SEVERAL += [matlab_struct_per_device, json_records, the_table]
SINGLE = [workbook_per_direction, file_per_run, cycles_side_by_side, matlab_column_per_cycle]


@pytest.mark.parametrize("layout", SEVERAL + SINGLE)
@settings(max_examples=4, phases=[Phase.generate])
@given(
    st.integers(0, 2**16), st.integers(1, 4), st.integers(3, 11), st.floats(0.05, 1.0), st.floats(0.02, 0.3)
)
def test_each_layout_gives_back_the_cycles_and_their_states(
    tmp_path_factory, layout, seed, n_devices, n_cycles, wide, narrow
):
    random, n_devices = np.random.default_rng(seed), 1 if layout in SINGLE else n_devices
    off, on = (
        median
        * np.exp(
            sigma * (random.uniform(-1, 1, (n_devices, n_cycles)) + random.uniform(-1, 1, (n_devices, 1)))
        )
        for median, sigma in ((1e-6, wide), (2e-4, narrow))
    )
    iv = memelm.load_iv(
        layout(
            tmp_path_factory.mktemp("lab"), [list(device_runs(*pair)) for pair in zip(off, on, strict=True)]
        )
    )
    assert (iv.n_devices, iv.n_cycles, len(iv.voltage)) == (n_devices, off.size, 72 * off.size)
    window = read_window(iv, onset=0.8)
    np.testing.assert_allclose(window.cycles[["g_off", "g_on"]], np.c_[off.ravel(), on.ravel()], rtol=1e-6)
    np.testing.assert_allclose(window.cycles[["v_set", "v_reset"]], [[1.3, -0.9]] * off.size)
    assert (window.g_min, window.g_max) == pytest.approx((np.median(off), np.median(on)))
    within = [np.log(state).var(axis=1, ddof=1).mean() ** 0.5 for state in (off, on)]
    assert window.spread.cycle_sigma.tolist() == pytest.approx(within)


@pytest.fixture(scope="module")
def many_devices():
    """30 devices of 20 cycles, with σ of 1.5 and 0.3 between cycles, and 0.8 and 0.4 between devices."""
    random = np.random.default_rng(0)
    off, on = (
        median
        * np.exp(random.normal(0, cycle, (30, 20)) + cell * scipy.stats.zscore(random.normal(size=(30, 1))))
        for median, cycle, cell in ((1e-8, 1.5, 0.8), (1e-4, 0.3, 0.4))
    )
    voltage, current = whole(run for pair in zip(off, on, strict=True) for run in device_runs(*pair))
    table = pd.DataFrame({"device": np.arange(30).repeat(72 * 20), "voltage": voltage, "current": current})
    return memelm.fit_device(table, "vteam"), off, on


def test_each_states_spread_reaches_the_chips(many_devices):
    fit, off, on = many_devices
    design = memelm.design_from_fit(fit)[0]
    assert design.device.measured.cycle_sigma == pytest.approx((1.5, 0.3), rel=0.09)  # 3 standard errors
    assert design.device.measured.cell_sigma == pytest.approx((0.8, 0.4), rel=0.12)
    targets = np.repeat([[design.device.g_min], [design.device.g_max]], 20_000, axis=1)
    made = np.log(
        float64(jax.jit(Programming.write))(programming_of(design), targets, seed_key(0)).conductance
    )
    assert made.std(axis=1) == pytest.approx([np.log(off).std(), np.log(on).std()], rel=0.03)
    assert np.median(made, axis=1) == pytest.approx(np.log([np.median(off), np.median(on)]), abs=0.05)
    assert np.exp(np.log(fit.read_window.cycles.g_off[fit.typical_cycle] / np.median(off)) ** 2) < 1.1


def test_a_cell_that_fails_to_reset_is_no_more_than_on():
    design = memelm.Design(device={"measured": {"conductance": [1e-6, 1e-5], "cycle_sigma": [2.1, 0.0]}})
    made = float64(jax.jit(Programming.write))(programming_of(design), np.full((1, 999), 1e-6), seed_key(0))
    assert made.conductance.max() == pytest.approx(1e-5)


def test_a_poor_fit_is_the_neuron_only_on_request(many_devices):
    poor = replace(many_devices[0], errors=replace(many_devices[0].errors, gap=0.3))
    usual, asked = (memelm.design_from_fit(poor, use_poor_fit=asks)[0] for asks in (False, True))
    assert (usual.neuron.model, asked.neuron.model) == ("gap", "vteam")
    assert usual.device == asked.device and usual.device.measured


def as_iv(runs):
    return memelm.IV(*whole(runs))


def test_a_retry_stays_in_its_cycle_and_forming_is_no_spread():
    runs = list(device_runs([1e-10, *[1e-6, 1.2e-6] * 3], [1e-4] * 7))
    runs[0] = 10 * runs[0][0], runs[0][1] * 10
    runs.insert(2, (SET / 2, SET / 2 * 1e-6))
    window = read_window(as_iv(runs), onset=0.8)
    assert len(window.cycles) == 7
    assert window.spread.cycle_sigma.iloc[0] == pytest.approx(0.1, abs=0.01)


def test_gradual_sweeps_of_one_polarity_are_not_paired(tmp_path):
    steps = 1e-5 * np.array([1, 2, 4, 8, 4, 2, 1])
    sweeps = [SET] * 3 + [RESET] * 3
    runs = [
        (v, v * np.where(np.arange(len(v)) < len(v) / 2, *steps[k : k + 2])) for k, v in enumerate(sweeps)
    ]
    iv = memelm.load_iv(written(tmp_path, "gradual.csv", "".join("V,I\n" + lines(*run) for run in runs)))
    np.testing.assert_allclose(iv.current, whole(runs)[1])


def test_sweeps_that_go_one_way_are_read_at_both_polarities():
    runs = [(v[: len(v) // 2 + 1], i[: len(v) // 2 + 1]) for v, i in device_runs([1e-6] * 3, [1e-4] * 3)]
    window = read_window(as_iv(runs), onset=0.8)
    assert (window.g_min, window.g_max, window.both_signs) == pytest.approx((1e-6, 1e-4, True))


def test_rows_that_may_be_readings_are_never_dropped_in_silence(tmp_path):
    (set_run, reset_run), summary = device_runs([1e-6], [1e-4]), "step,gain,loss\n" + "1,2,3\n" * 9
    path = written(tmp_path, "odd.csv", f"V,I\n{lines(*set_run)}second,half\n{lines(*reset_run)}{summary}")
    with pytest.raises(ValueError, match=r"31 rows from line 44.*--voltage and --current as numbers"):
        memelm.load_iv(path)
    iv = memelm.load_iv(path, voltage=1, current=2)
    assert len(iv.voltage) == 72 and any("9 rows from line 76" in note for note in iv.notes)


def test_the_user_says_what_stands_side_by_side(tmp_path):
    path = written(tmp_path, "wide.csv", "V,I,V,I\n" + lines(*whole(device_runs([1e-6], [1e-4])) * 2))
    assert [memelm.load_iv(path, side_by_side=kind).n_devices for kind in (None, "devices")] == [1, 2]
