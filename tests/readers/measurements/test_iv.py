import numpy as np
import pandas as pd
import pytest

from memelm import characterise, load_iv
from memelm.readers.measurements.curves import read_curves
from memelm.readers.measurements.instrument import read_instrument

V = np.interp(np.arange(41), [0, 10, 30, 40], [0, 1, -1, 0]).round(6)
AMPS = (V * np.where((np.arange(41) > 10) & (np.arange(41) < 30), 1e-3, 1e-4)).round(12)
T = np.arange(41) * 0.25


def rows(*columns, between=",", before=""):
    return "".join(
        before + between.join(f"{value:.9g}" for value in row) + "\n" for row in zip(*columns, strict=True)
    )


def read(tmp_path, text, **options):
    (tmp_path / "sweep.csv").write_text(text, encoding="utf-8")
    return load_iv(tmp_path / "sweep.csv", **options)


LAYOUTS = {
    "no names": rows(AMPS, T, V),
    "units in cells": "t,V,I\n"
    + "".join(f"{t} s,{v * 1e3:g}mV,{i * 1e6:g} uA\n" for t, v, i in zip(T, V, AMPS, strict=True)),
    "along rows": "".join(f"{name},{rows(*np.c_[values])}" for name, values in (("V", V), ("I", AMPS))),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in ["V,I", *rows(V, AMPS).split()]),
    "unsigned, with an offset": "V,I\n" + rows(V, abs(AMPS) - 1e-13),
    "plain": "V,I\n" + rows(V, AMPS),
    "any order": "Current (mA),Time (ms),Voltage (mV)\n" + rows(AMPS * 1e3, T * 1e3, V * 1e3),
    "capitals": "TIME (S),VOLTAGE (MV),CURRENT (UA)\n" + rows(T, V * 1e3, AMPS * 1e6),
    "slashes": "U/V\tI/µA\n" + rows(V, AMPS * 1e6, between="\t"),
    "suffixes": "voltage_V,current_nA\n" + rows(V, AMPS * 1e9),
    "units alone": "Source [V],Reading [uA]\n" + rows(V, AMPS * 1e6),
    "unit row": "Sample,A1\nLimit,0.01\nBias,Meter\nV,mA\n" + rows(V, AMPS * 1e3),
    "bracketed row": "Voltage,Current,Temp\n(V),(mA),(K)\n" + rows(V, AMPS * 1e3, T + 300),
    "decimal commas": "Report;;\nVersion;1.5\nV;I\n" + rows(V, AMPS, between=";").replace(".", ","),
    "spaces": "# Voltage (V)  Current (mA)\n" + rows(V, AMPS * 1e3, between="   ", before=" "),
    "spaced commas": "Index, V, I\n" + rows(np.arange(41), V, AMPS, between=", "),
    "header spaced otherwise": "Time\tVoltage Current\n" + rows(T, V, AMPS, between="\t"),
    "footer": "V,I\n" + rows(V, AMPS) + "Points,41\nEnd of data\n",
    "time stamps": "Date,V,I\n" + rows(V, AMPS, before="2024-01-02 10:00:00,"),
    "unsigned": "V,|I|\n" + rows(V, abs(AMPS)),
    "signed beside unsigned": "absI,V1,I1\n" + rows(abs(AMPS), V, AMPS),
    "other terminal": "V,I\n" + rows(V, -AMPS),
    "grounded terminal": "BI,BV,AI,AV\n" + rows(-AMPS, 0 * V, AMPS, V),
    "drain and source": "DrainI,DrainV,SourceI\n" + rows(AMPS, V, -AMPS),
    "settings columns": "Voltage,Current,Compliance (A),R (Ohm)\n" + rows(V, AMPS, 0 * V + 0.1, T),
    "B1500": "SetupTitle, x\nDimension1, 41, 41\nDataName, V1, I1\n"
    + rows(V, AMPS, between=", ", before="DataValue, "),
    "unit columns": "Reading,Unit,Value,Unit\n"
    + "".join(f"{i},Amp DC,{v},Volt DC\n" for v, i in zip(V, AMPS, strict=True)),
    "header repeated": "V,I\n" + rows(V[:21], AMPS[:21]) + "\nSweep 2\nV,I\n" + rows(V[21:], AMPS[21:]),
    "labels between": "V,I\n" + rows(V[:21], AMPS[:21]) + "# Sweep 2\n" + rows(V[21:], AMPS[21:]),
    "side by side": "V_set,I_set,V_reset,I_reset\n"
    + rows(V[:20], AMPS[:20], V[20:40], AMPS[20:40])
    + ",,0,0\n",
    "Origin": "Voltage\tCurrent\nV\t\\g(m)A\nsample A\t300 K\n" + rows(V, AMPS * 1e6, between="\t"),
    "dashes": "V,I\n" + rows(V, AMPS).replace("-", "–"),
    "flags at the ends": "V,I,Status\n"
    + rows(V[:3], AMPS[:3]).replace("\n", ",Settling\n")
    + rows(V[3:-2], AMPS[3:-2])
    + rows(V[-2:], AMPS[-2:]).replace("\n", ",Compliance\n"),
    "failed readings": "V,I\n"
    + rows(V[:9], AMPS[:9])
    + "0.85,9.91e37\n0.86,overflow\n0.87,NaN\n"
    + rows(V[9:], AMPS[9:]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_sweep(tmp_path, layout):
    iv = read(tmp_path, LAYOUTS[layout])
    assert iv.voltage == pytest.approx(V)
    assert iv.current == pytest.approx(AMPS)
    assert iv.compliance == (None, None)


def test_a_missing_read_keeps_its_row(tmp_path):
    (tmp_path / "reads.csv").write_text("nan\n5\nnan\n7\n9\nnan\n")
    [block] = read_instrument(tmp_path / "reads.csv")
    np.testing.assert_array_equal(block.columns[0].values, [np.nan, 5, np.nan, 7, 9, np.nan])


def test_a_garbled_number_is_no_missing_point_of_a_curve_or_a_run(tmp_path):
    (path := tmp_path / "reads.csv").write_text(("HRS (ohm),LRS (ohm)\n" + "9,1\n8,2\n7,3\n") * 2 + "6,4k\n")
    with pytest.raises(ValueError, match="holds '4k'"):
        read_curves(path)
    with pytest.raises(ValueError, match="holds '4k'"):
        characterise(path)


def test_a_row_that_starts_with_a_slip_is_still_read(tmp_path):
    text = "t,V,I\n" + rows(T, V, AMPS).replace("\n2.5,", "\nabout 2.5,") + "Mean,0.5,1e-4\n"
    assert read(tmp_path, text).voltage == pytest.approx(V)


def test_time_is_converted_and_carried_across_restarts(tmp_path):
    iv = read(tmp_path, "t (ms),V,I\n" + rows(T * 1e3, V, AMPS) * 3)
    assert iv.time == pytest.approx(np.arange(123) * 0.25)
    assert iv.n_cycles == 3
    assert read(tmp_path, LAYOUTS["plain"]).time is None


def test_sheets_follow_one_another_unless_one_is_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "runs.xlsx") as book:
        for name, gain in (("Data", 1), ("Append1", 2)):
            pd.DataFrame({"AI": gain * AMPS, "AV": V}).to_excel(book, sheet_name=name, index=False)
        pd.DataFrame({"Setting": list("abcdef"), "Value": [3, 1, 4, 1, 5, 9]}).to_excel(
            book, sheet_name="Settings"
        )
    assert load_iv(tmp_path / "runs.xlsx").current == pytest.approx(np.r_[AMPS, 2 * AMPS])
    assert load_iv(tmp_path / "runs.xlsx", sheet="Append1").current == pytest.approx(2 * AMPS)
    with pytest.raises(ValueError, match="'Data', 'Append1', 'Settings'"):
        load_iv(tmp_path / "runs.xlsx", sheet="Run")


def test_options_name_what_the_file_does_not(tmp_path):
    iv = read(tmp_path, rows(AMPS * 1e6, V), voltage=2, current=1, current_unit="uA")
    assert iv.current == pytest.approx(AMPS)
    iv = read(
        tmp_path, "CH1,CH2\n" + rows(AMPS * 100, V + AMPS * 100), voltage="ch2", current="ch1", shunt=100
    )
    assert np.c_[iv.voltage, iv.current] == pytest.approx(np.c_[V, AMPS])
    iv = read(
        tmp_path, "V1,I1,V2,I2\n" + rows(V, AMPS, V, 2 * AMPS), voltage=["V1", "V2"], current=["I1", "I2"]
    )
    assert iv.current == pytest.approx(np.r_[AMPS, 2 * AMPS])


def test_a_plateau_is_the_compliance(tmp_path):
    iv = read(tmp_path, "V,I\n" + rows(V, AMPS.clip(max=5e-4)))
    assert iv.compliance == (5e-4, None)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows of numbers"),
        (rows(V, AMPS * 1e3), {}, "no names"),
        ("x,y\n" + rows(V, AMPS), {}, "name or the unit of a voltage"),
        ("V,Value\n" + rows(V, AMPS), {}, "name or the unit of a current"),
        ("V,I\n" + rows(V, AMPS * 1e6), {}, "no unit.*--current-unit"),
        ("V,I\n" + rows(V * 1e3, AMPS), {}, "no unit.*--voltage-unit"),
        ("V,Current (a.u.)\n" + rows(V, AMPS), {}, "'a.u.'.*--current-unit"),
        ("V,Current (mA/cm2)\n" + rows(V, AMPS), {}, "mA/cm2"),
        ("Vg,Ig,Vd,Id\n" + rows(V, AMPS, 2 * V, AMPS), {}, "'Vg' or 'Vd'"),
        ("V,I1,I2\n" + rows(V, AMPS, AMPS), {}, "'I1' or 'I2'"),
        ("V,I\n" + rows(V, AMPS), {"current": "J"}, "no column 'J'"),
        ("V,I\n" + rows(V, AMPS), {"current_unit": "mV"}, "not A"),
        ("V,I\n" + rows(V, AMPS), {"voltage": 1, "current": 1}, "both"),
        ("V,I\n" + rows(V, AMPS), {"compliance": 0}, "above 0"),
        ("V,I\n" + rows(V[:4], AMPS[:4]), {}, "at least 8 points"),
        ("V,I\n" + rows(V, AMPS) + "(0.1),(0.001)\n", {}, r"holds '\(0.1\)'"),
        ("V,I\n" + rows(V, AMPS) + "0.1,5 mA\n", {}, "holds '5 mA'"),
        ("(0.2),(0.002)\n(0.1),(0.001)\n" + rows(V, AMPS), {"voltage": 1, "current": 2}, r"\(0.2\)"),
        ("V,I\n0.1-,1e-3-\n" + rows(V, AMPS), {}, "holds '0.1-'"),
        ("V,I\n" + rows(V, AMPS).replace("\n-", "\n- "), {}, "holds '- 0.1'"),
        ("Voltage,Current\nV,\ufffdA\n" + rows(V, AMPS), {}, "--current-unit"),
        ("V;I\n" + "1,000;2,500\n" * 9, {}, "decimals or thousands"),
    ],
)
def test_doubt_is_an_error_that_names_its_cause(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, **options)


@pytest.mark.parametrize(
    ("pattern", "points", "cycles", "second", "compliance"),
    [
        ("nbsto/DG01*", 602, 1, (0.99, 0.012364), None),
        ("nbsto/p1V*", 302, 1, (0.98, 0.009181508), None),
        ("nbsto/035*", 601, 1, (0.00999949, 4.483902e-10), None),
        ("switchbox/20*", 672, 3, (0.05, 2.432e-6), None),
        ("switchbox/37*", 2430, 10, (0.05, 5.087e-6), None),
        ("rramunif/RRAM.csv", 188, 1, (-2.88, -2.23e-5), 5e-3),
        ("rramunif/RRAM_*", 176, 1, (-1.47, -1.6e-4), 1e-3),
    ],
)
def test_real_files_need_no_options(data, pattern, points, cycles, second, compliance):
    iv = load_iv(next((data / "measured").glob(pattern)))
    assert (len(iv.voltage), iv.n_cycles) == (points, cycles)
    assert (iv.voltage[1], iv.current[1]) == pytest.approx(second)
    assert iv.compliance == (compliance and pytest.approx(compliance, rel=1e-3), None)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("knowm_ad2/*", "no names"), ("sdc_scope/*", "--shunt"), ("b1500*/*", "'Vbg' or 'Vdd'")],
)
def test_real_files_that_leave_doubt_are_refused(data, pattern, message):
    with pytest.raises(ValueError, match=message):
        load_iv(next((data / "measured").glob(pattern)))
