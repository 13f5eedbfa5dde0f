import base64
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from typer.testing import CliRunner

import memelm
from memelm.cli import app, main
from memelm.spice import exporting
from memelm.spice.ngspice import install

IRIS = load_iris(as_frame=True)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "<b>iris.csv"
    IRIS.data.assign(species=IRIS.target_names[IRIS.target]).to_csv(path, index=False)
    return path


def run(table, *more):
    out = table.parent / "out"
    result = CliRunner().invoke(
        app, ["run", *map(str, [table, "--neurons", 8, "--chips", 3, "--out", out, *more])]
    )
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result, out


def test_a_run_writes_results_that_agree_with_each_other(table, ngspice):
    (figures := table.parent / "out" / "report-figures").mkdir(parents=True)
    for name in "ageing.svg", "mine.pdf":
        (figures / name).write_text("earlier")
    result, out = run(table, "--seed", 2, "--pdf")
    assert result.exit_code == 0
    results = json.loads((out / "results.json").read_text())
    assert {name: len(scores) for name, scores in results["scores"].items()} == dict.fromkeys(
        ["nominal", "population", "per_chip"], 3
    )
    assert results["software"] > 0.8
    assert results["spice"]["checked"]
    assert results["spice"]["max_error"] < 1e-4
    model = memelm.load(out / "model.npz")
    cells = pd.read_csv(out / "cells.csv")
    np.testing.assert_allclose(cells.conductance, model.layer_.array.conductance.ravel(), rtol=1e-12)
    assert "h7" in (out / "layer.cir").read_text()
    page = (out / "report.html").read_text(encoding="utf-8")
    assert f"{np.mean(results['scores']['per_chip']):.3f}" in page
    names = "scores", "yield", "budget", "schematic", "hysteresis", "activation", "wires", "write_margin"
    files = {f"{name}.{suffix}" for name in names for suffix in ("svg", "pdf", "csv")}
    assert {path.name for path in figures.iterdir()} == {"mine.pdf", *files}
    shown = {base64.b64decode(picture) for picture in re.findall(r'base64,([^"]*)', page)}
    assert shown == {path.read_bytes() for path in figures.glob("*.svg")}
    np.testing.assert_allclose(pd.read_csv(figures / "scores.csv")["nominal"], results["scores"]["nominal"])
    assert "accuracy on 38 test rows" in page
    assert "&lt;b&gt;iris" in page
    assert "<b>iris" not in page
    assert 'src="http' not in page
    assert (
        results["macro"]["costs"]["endurance"] is None and "Column ADCs" in results["macro"]["costs"]["parts"]
    )
    for text in (
        "wear out after an assumed 1,000,000 inferences",
        f"scores {results['macro']['score']:.3f} and takes",
        "TOPS/W",
    ):
        assert text in page and text in result.output


def test_a_neurons_note_reaches_every_answer_as_text(table):
    design = memelm.Design(neuron={"note": "<i>Its timing is assumed.</i>"})
    (path := table.parent / "fitted.toml").write_text(design.to_toml())
    result, out = run(table, "--design", path, "--no-budget")
    assert design.neuron.note in result.output
    assert json.loads((out / "results.json").read_text())["costs"]["assumptions"] == [design.neuron.note]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;Its timing is assumed." in page and "<i>Its" not in page


def test_without_ngspice_the_run_finishes_and_says_so(table, monkeypatch):
    def missing():
        raise install.NgspiceMissing("Run `sudo apt install ngspice`.")

    monkeypatch.delenv("MEMELM_NGSPICE", raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(install, "cached_ngspice", missing)
    result, out = run(table, "--chips", 1)
    assert result.exit_code == 0
    assert "not checked" in result.output
    assert "apt install" in result.output
    assert json.loads((out / "results.json").read_text())["spice"]["checked"] is False


def test_a_sweeps_report_is_not_replaced(table, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "sweep.json").write_text("{}")
    result = CliRunner().invoke(app, ["run", str(table), "--out", str(tmp_path / "out")])
    assert "holds a sweep" in str(result.exception)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["sweep.json"]


def test_dead_chips_do_not_pass_where_one_class_is_rare(tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 3))
    pd.DataFrame(X, columns=list("abc")).assign(label=np.where(np.arange(400) % 50, "usual", "rare")).to_csv(
        tmp_path / "rare.csv", index=False
    )
    (tmp_path / "dead.toml").write_text("[variation]\nstuck_off = 1.0\n")
    result, out = run(tmp_path / "rare.csv", "--design", tmp_path / "dead.toml")
    assert "0.980 by guessing. 0% of chips beat guessing" in result.output
    assert json.loads((out / "results.json").read_text())["baseline"] == 0.98


def test_a_failed_check_exits_non_zero(table, ngspice, miswire):
    miswire((0, 0))
    result, _ = run(table)
    assert result.exit_code == 1
    assert "FAILED" in result.output


def test_ctrl_c_ends_the_check_and_leaves_earlier_results(table, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    statuses, slow = [], [sys.executable, "-c", "import time; time.sleep(20)"]
    monkeypatch.setenv("MEMELM_NGSPICE", sys.executable)
    monkeypatch.setattr(exporting, "verify", lambda *_: statuses.append(subprocess.call(slow)))
    monkeypatch.setattr(memelm, "error_budget", interrupt)
    (earlier := table.parent / "out").mkdir()
    (earlier / "results.json").write_text("earlier")
    result, _ = run(table)
    assert result.exit_code == 130
    assert "Stopped. Nothing" in result.output
    assert len(statuses) == 1 and statuses[0] != 0
    assert {path.name: path.read_text() for path in earlier.iterdir()} == {"results.json": "earlier"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--design", "bad.toml"], "Did you mean 'r_row'"),
        (["--out", "bad.toml/out"], "Cannot write"),
        (["--model", "mlknn"], "no layer to put on a chip"),
        (["--scoring", "acuracy"], "acuracy"),
        (["--threshold", "95"], "at most 1"),
        (["--threshold", "nan"], "at most 1"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_earlier_results(table, monkeypatch, options, message):
    monkeypatch.chdir(table.parent)
    monkeypatch.setattr("os.environ", {"PATH": "", "MEMELM_NGSPICE": sys.executable})
    (table.parent / "bad.toml").write_text("[array]\nr_rwo = 1")
    (earlier := table.parent / "memelm-out").mkdir()
    (earlier / "results.json").write_text("earlier")
    monkeypatch.setattr(sys, "argv", ["memelm", "run", str(table), *options])
    with pytest.raises(SystemExit, match=message) as stopped:
        main()
    assert "\n" not in str(stopped.value)
    assert {path.name: path.read_text() for path in earlier.iterdir()} == {"results.json": "earlier"}
