"""The files of an export, run as their reader would run them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stored
from sklearn.datasets import load_iris

import memelm
from memelm import spice
from memelm.hardware.array.settling import Capacitance, settling_time
from memelm.spice.netlists import array, staged
from memelm.spice.netlists.array import tiles

X, Y = load_iris(return_X_y=True)
ROWS = X[::60]
WIRES = {"array.r_access": 900.0, "array.c_row": 2e-13, "array.c_col": 5e-13, "array.c_cell": 1e-13}


def ngspice_prints(folder, file):
    done = subprocess.run([spice.find_ngspice(), "-b", file], cwd=folder, capture_output=True, text=True)
    return done, {
        name: float(value) for name, value in re.findall(r"^(\w+_\d+)\s*=\s*(\S+)", done.stdout, re.M)
    }


def named(node, values):
    return {f"{node}{n}_{k}": value for (k, n), value in np.ndenumerate(values)}


@pytest.fixture(scope="module")
def hidden(rough, tmp_path_factory):
    """Two groups of neurons, and tiles that share columns."""
    model = memelm.ELMClassifier(34, hardware=rough.updated(WIRES).chip(1), random_state=0).fit(X, Y)
    spice.export(model, ROWS, folder := tmp_path_factory.mktemp("a folder"))
    return model, folder


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A model with a readout crossbar, from the first release."""
    model = memelm.load(Path(__file__).parents[1] / "saving/format_1/chip-readout.npz")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(array, "_LEAST_NUMBERED", 1)
        spice.export(model, stored.ROWS[:3], folder := tmp_path_factory.mktemp("whole"))
    return model, folder


def test_check_prints_every_neuron(build, hidden):
    model, folder = hidden
    done, printed = ngspice_prints(folder, "check.cir")
    assert done.returncode == 0 and "all 102 outputs were solved" in done.stdout
    assert printed == pytest.approx(named("h", model.layer_.analogue()(ROWS)), abs=1e-5)


def test_check_prints_what_the_layer_in_one_piece_prints(build, whole):
    model, folder = whole
    assert "Capacitors of 0 F" in (folder / "layer.cir").read_text(encoding="utf-8")
    printed = ngspice_prints(folder, "check.cir")[1]
    assert printed == pytest.approx(ngspice_prints(folder, "layer.cir")[1], abs=1e-4)
    outputs = model.readout_.layer.analogue()(model.layer_.analogue()(model.encode(stored.ROWS[:3])))
    classes = {f"class_index_{k}": index for k, index in enumerate(outputs.argmax(axis=1))}
    assert printed == pytest.approx(named("out", outputs) | classes, abs=1e-4)


def test_check_takes_one_vector_and_frees_a_large_layers_stages(build, hidden, tmp_path, monkeypatch):
    monkeypatch.setattr(staged, "_MOST_CELLS_KEPT", 10)
    spice.export(hidden[0], ROWS[:1], tmp_path)
    done, printed = ngspice_prints(tmp_path, "check.cir")
    assert done.returncode == 0 and "remcirc" in (tmp_path / "check.cir").read_text(encoding="utf-8")
    assert printed == pytest.approx(named("h", hidden[0].layer_.analogue()(ROWS[:1])), abs=1e-5)


@pytest.mark.parametrize(
    ("stage", "old", "new"),
    [
        ("tile-1", "Vk k 0 0", "Vk k 0 0\nVshort k 0 1"),
        ("tile-1", "Bcol7 col7 0 v=0", "Vcol7 col7 0 0"),
        ("neurons-0", "Xneuron3 ", "* "),
        ("neurons-1", r"(\.tran \S+) \S+", r"\1 0.5"),
        ("neurons-1", "Vreset", "Xmissing a b nothing\nVreset"),
        ("tile-3", None, None),
    ],
)
def test_check_fails_loudly_and_prints_no_output(build, hidden, tmp_path, stage, old, new):
    shutil.copytree(hidden[1], tmp_path, dirs_exist_ok=True)
    (path,) = tmp_path.glob(f"check/{stage}-*")
    if old is None:
        path.unlink()
    else:
        text, changes = re.subn(old, new, path.read_text(encoding="utf-8"))
        assert changes == 1
        path.write_text(text, encoding="utf-8")
    done, printed = ngspice_prints(tmp_path, "check.cir")
    assert done.returncode == 1 and not printed
    assert f"check/{stage}-" in done.stdout + done.stderr or "unknown subckt" in done.stdout + done.stderr


def test_check_does_not_take_the_stages_of_another_export(ngspice, hidden, tmp_path):
    spice.export(hidden[0], ROWS[::-1], tmp_path)
    done, printed = ngspice_prints(tmp_path, hidden[1] / "check.cir")
    assert done.returncode == 1 and not printed


def test_an_export_replaces_all_of_an_earlier_one_and_nothing_else(hidden, whole, tmp_path):
    def listing(folder):
        return {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}

    shutil.copytree(whole[1], tmp_path, dirs_exist_ok=True)
    (tmp_path / "check/mine.cir").touch()
    spice.export(hidden[0], ROWS, tmp_path)
    assert listing(tmp_path) == listing(hidden[1]) | {"check/mine.cir"}
    assert "HP model" in (tmp_path / "neuron.va").read_text(encoding="utf-8")


def gnucap_currents(folder, bench):
    if not shutil.which("gnucap"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no gnucap on PATH")
    printed = subprocess.check_output(["gnucap", "-b", bench], cwd=folder, text=True)
    prefixes = dict(zip("fpnuK", ["e-15", "e-12", "e-9", "e-6", "e3"], strict=True))
    table = re.sub(
        "[fpnuK]", lambda prefix: prefixes[prefix[0]], printed.partition("#Time")[2].partition("\n")[2]
    )
    return np.loadtxt(table.splitlines())[:, 1:]


@pytest.mark.parametrize("export", ["hidden", "whole"])
def test_gnucap_gives_the_expected_currents(request, export):
    folder = request.getfixturevalue(export)[1]
    inputs, expected = (
        pd.read_csv(folder / f"array_{name}.csv", index_col="vector") for name in ("inputs", "currents")
    )
    assert abs(gnucap_currents(folder, "array_bench.cir") - expected).max(axis=None) < 1e-6 * abs(
        expected
    ).max(axis=None)
    sources = re.findall(r"PWL\(([^)]*)", (folder / "array_bench.cir").read_text(encoding="utf-8"))
    applied = np.array([corners.replace("+ ", "").split()[1::2] for corners in sources], float).T
    assert inputs.to_numpy() == pytest.approx(applied, rel=1e-12)
    cards = {
        line[0] if line[0] != "." else line.split()[0]
        for line in filter(None, (folder / "array.cir").read_text(encoding="utf-8").splitlines())
    }
    assert cards == {"*", "+", "R", "C", ".subckt", ".ends"}


def test_ngspice_gives_them_for_nonlinear_cells(ngspice, make_layer, tmp_path):
    layer, rows = make_layer({"cell.memristor": {"model": "extended"}, "array": None})
    spice.export(layer, rows[:1], tmp_path)
    library, bench = (
        (tmp_path / name).read_text(encoding="utf-8") for name in ("array.cir", "array_bench.cir")
    )
    found = spice.run(bench.replace(".include array.cir", library))
    expected = pd.read_csv(tmp_path / "array_currents.csv", index_col="vector").loc[0]
    assert [found[f"i(v{col})"][-1] for col in expected.index] == pytest.approx(expected.tolist(), rel=1e-6)
    assert "Extended model" in (tmp_path / "cell.va").read_text(encoding="utf-8")


def test_a_tile_settles_as_memelm_says(ngspice, hidden):
    tile = tiles(hidden[0].layer_.array)[0]
    seconds = settling_time(tile.conductance, tile.wires, Capacitance(2e-13, 5e-13, 1e-13), 0.01)
    bench = [
        f"step\n{(hidden[1] / 'array.cir').read_text(encoding='utf-8')}",
        f"X1 {'in ' * len(tile.rows)}{' '.join(f'c{j}' for j in tile.cols)} tile0",
        f"Vin in 0 PWL(0 0 {seconds / 1e4} 1)",
        *(f"V{j} c{j} 0 0" for j in tile.cols),
        f".tran {seconds / 500} {5 * seconds}\n.end\n",
    ]
    found = spice.run("\n".join(bench))
    currents = np.array([found[f"i(v{j})"] for j in tile.cols]).T
    unsettled = (abs(currents / currents[-1] - 1) > 0.01).any(axis=1)
    assert found["time"][unsettled][-1] == pytest.approx(seconds, rel=0.02, abs=0)
