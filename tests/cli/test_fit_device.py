import io
import os
import sys

import numpy as np
import pytest
from device_cases import CASES, sine
from sklearn.datasets import load_digits
from typer.testing import CliRunner

import memelm
from memelm.cli import app, main
from memelm.devices import simulate
from memelm.spice.ngspice.runner import run

DEVICE, PEAK, PERIOD = CASES["vteam"]
TIME, VOLTAGE = sine(PEAK, PERIOD)
CURRENT = simulate(DEVICE, TIME, VOLTAGE, initial_state=0.05, polarity=-1).current


def save(path, current=CURRENT, points=slice(None)):
    table = np.c_[TIME, VOLTAGE, current * 1e6][points]
    np.savetxt(path, table, delimiter=",", header="Time (s),Voltage (V),Current (uA)", comments="")
    return path


def fit_device(*arguments):
    return CliRunner().invoke(app, ["fit-device", *map(str, arguments), "--model", "vteam"])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    halves = save(folder / "a\n.end.csv", points=slice(101)), save(folder / "b.csv", points=slice(101, None))
    result = fit_device(*halves, "--join", "--out", folder / "out")
    assert result.exit_code == 0, result.exception
    assert "set by negative voltage" in result.output
    return folder / "out"


def test_it_writes_a_plot_a_table_a_subcircuit_and_a_design(out):
    assert sorted(path.name for path in out.iterdir()) == [
        "as-read.png",
        "design.toml",
        "device.cir",
        "device.va",
        "fit.csv",
        "fit.png",
        "own-neuron.toml",
    ]


def test_the_subcircuit_retraces_the_measurement(out, ngspice):
    bench = f"V1 a 0 SIN(0 {PEAK} {1 / PERIOD})\nX1 a 0 device\n.tran {PERIOD / 2000} {PERIOD}\n.end\n"
    spice = run(f"replay\n{(out / 'device.cir').read_text(encoding='utf-8')}\n{bench}")
    assert -np.interp(TIME, spice["time"], spice["i(v1)"]) == pytest.approx(
        CURRENT, abs=0.01 * abs(CURRENT).max()
    )


@pytest.mark.parametrize(("name", "neuron"), [("design", "gap"), ("own-neuron", "vteam")])
def test_each_design_runs_as_it_is_and_says_what_it_assumes(out, name, neuron):
    design = memelm.Design.load(out / f"{name}.toml")
    assert design.neuron.model == neuron
    X, y = load_digits(return_X_y=True)
    model = memelm.ELMClassifier(n_hidden=96, hardware=design.chip(), random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9
    costs = memelm.estimate(model, design, X[:20])
    assert "timing is assumed" in str(costs) and (costs.latency < 1e-5) == (name == "design")


def test_several_devices_get_numbered_files_and_a_dud_gets_no_design(tmp_path):
    dud, good = save(tmp_path / "dud.csv", VOLTAGE / 1e4), save(tmp_path / "good.csv")
    assert fit_device(dud, good, "--out", tmp_path / "both").exit_code == 0
    assert {path.name for path in (tmp_path / "both").glob("de*")} == {
        "design.toml",
        "design-2.toml",
        "device-2.cir",
        "device-2.va",
    }
    result = fit_device(dud, "--out", tmp_path / "dud")
    assert "No design was written. The sweep shows no switching" in str(result.exception)
    assert sorted(path.name for path in (tmp_path / "dud").iterdir()) == ["as-read.png", "fit.csv", "fit.png"]


def print_to(stream, folder, monkeypatch):
    arguments = ["fit-device", save(folder / "5 kΩ 試.csv"), "--model", "vteam", "--out", folder / "out"]
    monkeypatch.setattr(os, "environ", os.environ | {"MEMELM_CACHE": str(folder)})
    monkeypatch.setattr(sys, "argv", ["memelm", *map(str, arguments)])
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with pytest.raises(SystemExit) as stopped:
        main()
    assert (folder / "out/design.toml").exists()
    return stopped.value.code


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_windows_pipe_gets_every_word(tmp_path, monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252")
    assert print_to(pipe, tmp_path, monkeypatch) == 0
    assert rb"5 kOhm \u8a66.csv" in pipe.buffer.getvalue() and b"Next: memelm run" in pipe.buffer.getvalue()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_closed_pipe_costs_no_file(tmp_path, monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    assert print_to(Closed(), tmp_path, monkeypatch) != 0


def test_reads_of_levels_take_the_place_of_the_sweeps_cells(data, tmp_path):
    levels = data / "measured/radar/readtest3bpc6-prebake.csv"
    kinds = "--kind", "iv", "--kind", "levels:level_of_row=(i+i//32)%8,unit=ohm"
    result = fit_device(save(tmp_path / "loop.csv"), levels, *kinds, "--out", tmp_path)
    assert result.exit_code == 0, result.exception
    design = memelm.Design.load(tmp_path / "own-neuron.toml")
    assert design.neuron.model == "vteam"
    assert design.device.g_max == pytest.approx(240e-6, rel=0.02)
    assert (tmp_path / "as-read-levels.png").exists()
    assert "--kind" in str(fit_device(levels, "--out", tmp_path).exception)


def test_the_results_never_replace_a_measurement(tmp_path):
    (log := tmp_path / "pulses.csv").write_text(
        text := "G (uS)\n" + "".join(f"{n**0.5}\n" for n in range(1, 30))
    )
    assert "Choose another --out" in str(fit_device(log, "--kind", "pulses", "--out", tmp_path).exception)
    assert log.read_text() == text
