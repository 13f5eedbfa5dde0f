"""Made-up files in the layouts that labs use, against the values that they were made from."""

import numpy as np
import pytest

from memelm import characterise, fit_device, load_iv

SHUNT = {"voltage": 1, "current": 2, "time": 3, "shunt": 5000}


@pytest.fixture
def lab(data):
    return data / "lab-layouts"


@pytest.mark.parametrize(
    ("names", "options", "split", "volts", "peak", "limit"),
    [
        ("b1500_application_test.csv", {}, (1, 1, 314), (-1.6, 3), 4e-4, 4e-4),
        ("runs_set.xlsx runs_reset.xlsx", {}, (1, 4, 656), (-2, 2), 4e-4, 4e-4),
        ("runs_reset.xlsx runs_set.xlsx", {}, (1, 4, 656), (-2, 2), 4e-4, 4e-4),
        ("segments_side_by_side.csv", {}, (3, 3, 246), (-1.5, 2.4), 4e-5, 4e-5),
        ("series_resistor_sine.txt", SHUNT, (1, 4, 800), (-0.801, 0.295), 1.433e-4, 0),
        ("window_narrows.csv", {}, (1, 48, 1440), (-1.4, 1.6), 3e-5, 0),
        ("steep_on_branch.csv", {}, (1, 1, 72), (0, 3.5), 2e-4, 2e-4),
        ("sweep.mat", {}, (1, 1, 184), (-1.6, 2), 3e-4, 3e-4),
    ],
)
def test_sweeps(lab, names, options, split, volts, peak, limit):
    iv = load_iv([lab / name for name in names.split()], **options)
    assert (iv.n_devices, iv.n_cycles, len(iv.voltage)) == split
    assert (iv.voltage.min(), iv.voltage.max()) == pytest.approx(volts, abs=1e-3)
    assert abs(iv.current).max() == pytest.approx(peak, rel=1e-3)
    assert sum(filter(None, iv.compliance)) == pytest.approx(limit, rel=1e-3)


def test_records_and_sheets_come_in_the_order_measured(lab):
    assert load_iv(lab / "b1500_application_test.csv").voltage[:152].min() == 0
    runs = [("set", 21), ("reset", 25), ("set", 22), ("reset", 26)]
    in_turn = [load_iv(lab / f"runs_{way}.xlsx", sheet=f"Run{number}").current for way, number in runs]
    joined = load_iv([lab / "runs_reset.xlsx", lab / "runs_set.xlsx"])
    np.testing.assert_array_equal(joined.current[: 4 * 82], np.concatenate(in_turn))


def test_a_voltage_that_snaps_back_behind_a_resistor_is_no_turn(lab):
    iv = load_iv(lab / "series_resistor_sine.txt", **SHUNT)
    assert iv.time[iv.turns[1:-1]] == pytest.approx(0.25 + 0.5 * np.arange(8), abs=0.01)


def test_a_window_that_narrows_is_fitted_where_it_has_settled(lab):
    fit = fit_device(lab / "window_narrows.csv", "extended")
    assert fit.is_good and fit.typical_cycle >= 16
    assert fit.current.shape == fit.iv.voltage.shape


def test_an_on_branch_like_a_diode_is_fitted(lab):
    fit = fit_device(lab / "steep_on_branch.csv", "extended")
    assert fit.is_good
    assert fit.device.b_on_pos == pytest.approx(np.log(2.332e-5 / 4.405e-6) / 0.1, rel=0.2)
    assert fit.read_window.cycles.v_set[0] == 3


@pytest.mark.parametrize(
    ("name", "kind", "rising", "falling", "span"),
    [
        ("ltp_ltd_partial.csv", "set:read_voltage=0.2", [40], [40], (20e-6, 94.1e-6)),
        ("ltp_ltd_train.csv", None, [40], [40], (19.6e-6, 94.3e-6)),
        (
            "verify_log.csv",
            "set:column=reading,unit=A,read_voltage=-0.1,amplitude=height",
            [12, 24, 19, 9],
            [],
            (4.9e-9, 48.2e-9),
        ),
        ("verify_log.csv", "pulses:unit=A", [12, 24, 19, 9], [], (4.9e-9, 48.2e-9)),
        ("ramps.json", "set:unit=S,column=g_up", [41] * 3, [], (20e-6, 58.6e-6)),
        ("ramps.json", "pulses", [41] * 3, [41] * 3, (20e-6, 58.6e-6)),
    ],
)
def test_pulse_trains(lab, name, kind, rising, falling, span):
    found = characterise(lab / name, kind)
    reads = found.reads["pulses"]
    assert [reads[reads.direction == way].groupby("ramp").size().tolist() for way in (1, -1)] == [
        rising,
        falling,
    ]
    assert (reads.conductance.min(), reads.conductance.max()) == pytest.approx(span, rel=0.015)
    low = 50.5e-6 if "partial" in name else span[0]  # depression was never taken further
    assert (found.design.device.g_min, found.design.device.g_max) == pytest.approx((low, span[1]), rel=0.03)


def test_a_ramp_per_row(lab):
    lengths = (
        characterise(lab / "ramps_in_rows.txt", "set:unit=S")
        .reads["pulses"]
        .groupby(["direction", "ramp"])
        .size()
    )
    assert (len(lengths[-1]), len(lengths[1])) == (6, 6)
    assert lengths[-1].between(24, 26).all() and lengths[1].between(30, 31).all()


def test_retention_of_one_cell(lab):
    device = characterise(lab / "retention_trace.csv", "retention").design.device
    assert (device.drift_exponent, device.age) == pytest.approx((0.05, 1200), rel=0.01)
    assert device.drift_onset == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("kind", ["levels:level=State", "endurance", None])
def test_a_cycling_log_with_words_and_retries(lab, kind):
    found = characterise(lab / "state_log.csv", kind)
    [reads] = found.reads.values()
    ohms = (1 / reads.conductance).groupby(reads.get("is_on", reads.level))
    assert ohms.size().tolist() == [40, 53]
    assert ohms.median().tolist() == pytest.approx([31.2e3, 2.06e3], rel=2e-3)
    assert "endurance" not in found.tables or found.tables["endurance"].cycles.tolist() == [40, 40]


def test_levels_on_a_second_sheet(lab):
    path, kind = lab / "levels_on_second_sheet.xlsx", "levels:level=columns,unit=A,read_voltage=0.1"
    with pytest.raises(ValueError, match=r"'summary'.*'reads'.*--sheet"):
        characterise(path, kind)
    table = characterise(path, kind, sheet="reads").tables["levels"]
    assert table.cells.tolist() == [50] * 4
    assert table["mean"].tolist() == pytest.approx([10e-6, 30e-6, 60e-6, 90e-6], rel=0.01)
