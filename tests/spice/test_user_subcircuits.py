"""The user's own subcircuit as the neuron or the cell. The circuits here were written for these tests."""

import re
import subprocess
from dataclasses import replace

import jax
import numpy as np
import pytest
from sklearn.datasets import load_iris

import memelm
from memelm import spice
from memelm.core.arrays import float64
from memelm.spice import characterisation

X, Y = load_iris(return_X_y=True)

# Its names are those of memelm's own subcircuits and parameters, on purpose.
PAIR = """\
* A differential pair with a mirror for its tail
.include models/process.lib
.param offset = 0.9 speed=20k
.SUBCKT neuron IN out vdd vss params: load=60k
Vref ref vss {offset}
X1 in ref dump out vdd vss difference
Rdump vdd dump {load}
Rload vdd out
* the load's value
+ {load} ; ohms
Cload out vss 20f
.ends neuron
.subckt difference a b left right vdd vss
M1 left a tail vss n w=8 l=1
M2 right b tail vss n w=8 l=1
Mtail tail bias vss vss n w=8 l=1
Mmirror bias bias vss vss n w=8 l=1
Rbias vdd bias {4*speed}
.ends
.end
"""
PROCESS = """\
.option scale=1µ
.model n nmos level=1 vto=0.45 kp=120u lambda=0.05 gamma=0.3
"""
PINS = {"in": "input", "out": "output", "vdd": 1.8, "vss": 0}
NEURON = {"text": PAIR.replace(".include models/process.lib", PROCESS), "pins": PINS, "sweep": [0.5, 1.3]}

# It charges 1 pF through a resistor during the pulse, and squashes the result.
INTEGRATOR = """\
.subckt integrator a b go clear
Bcharge 0 c i=v(go)/2*(v(a)-v(c))/1meg-v(clear)*v(c)/{switch}
C1 c 0 1p
Rleak c 0 1e15
Bout b 0 v=tanh(4*v(c))
.ends
"""
CLOCKED = {"pins": {"a": "input", "b": "output", "go": "pulse", "clear": "reset"}, "sweep": [-1, 1]}

# A tunnelling gap behind a resistor, which has no explicit law.
CELL = {
    "text": """\
.subckt cell top bottom gap=1 r=500
R1 top middle {r}
B1 middle bottom i=61e-6*exp(-gap/0.275)*sinh(v(middle,bottom)/0.43)
.ends
""",
    "state": "gap",
    "state_range": [1.7, 0.05],
}


def neuron(**changes):
    return memelm.Design(neuron={"subcircuit": NEURON | changes}).neuron.build()


def one_line(message):
    return pytest.raises(ValueError, match=rf"\A[^\n]*{message}[^\n]*\Z")


@pytest.fixture(scope="module")
def trained(ngspice, tmp_path_factory):
    """From files, which are gone by the time that the saved model is loaded."""
    folder = tmp_path_factory.mktemp("design")
    (folder / "models").mkdir()
    (folder / "pair.cir").write_text(PAIR, encoding="utf-8")
    (folder / "models/process.lib").write_text(PROCESS, encoding="utf-8")
    (folder / "design.toml").write_text(
        "[variation]\nneuron_speed_sigma = 0.1\nneuron_resistance_sigma = 0.05\nprogramming_sigma = 0.1\n"
        '[neuron.subcircuit]\nfile = "pair.cir"\nsweep = [0.5, 1.3]\nparameters = { load = 50e3 }\n'
        'pins = { in = "input", out = "output", vdd = 1.8, vss = 0 }\n'
    )
    chip = memelm.Design.load(folder / "design.toml").chip(1)
    memelm.save(memelm.ELMClassifier(12, hardware=chip, random_state=0).fit(X, Y), folder / "model.npz")
    (folder / "pair.cir").unlink()
    (folder / "models/process.lib").unlink()
    assert str(folder) not in np.load(folder / "model.npz")["header"].item()
    return memelm.load(folder / "model.npz")


def printed_outputs(folder, file, shape):
    text = subprocess.check_output([spice.find_ngspice(), "-b", file], cwd=folder, text=True)
    outputs = np.full(shape, np.nan)
    for n, k, value in re.findall(r"^h(\d+)_(\d+)\s*=\s*(\S+)", text, re.M):
        outputs[int(k), int(n)] = value
    return outputs


@pytest.mark.parametrize("file", ["layer.cir", "check.cir"])
def test_ngspice_gives_the_models_classes_on_iris(trained, tmp_path, file):
    spice.export(trained, X, tmp_path)
    assert "M2 right b tail vss n" in (tmp_path / "layer.cir").read_text(encoding="utf-8")
    outputs = printed_outputs(tmp_path, file, (150, 12))
    assert outputs == pytest.approx(trained.layer_(X), abs=1e-4) and np.ptp(outputs) > 0.9
    classes = (outputs @ trained.readout_.weights + trained.readout_.bias).argmax(axis=1)
    assert (classes == trained.predict(X)).all() and (classes == Y).mean() > 0.95


def test_verify_checks_the_transistors_and_not_the_table(build, trained):
    assert spice.verify(trained, X[::75]).passed
    own = trained.layer_.neuron
    circuit = replace(own.wiring.circuit, text=own.wiring.circuit.text.replace("vto=0.45", "vto=0.46"))
    other = replace(own, wiring=replace(own.wiring, circuit=circuit))
    layer = replace(trained.layer_, neurons=replace(trained.layer_.neurons, nominal=other))
    assert not spice.verify(layer, X[::75]).passed


def test_the_curve_is_that_of_the_circuit_on_its_own(build, trained):
    bench = "Vdd vdd 0 1.8\nVin in 0 0\nX1 in out vdd 0 neuron load=50k\n"
    bench += ".options reltol=1e-8\n.dc vin 0.5 1.3 0.007"
    found = spice.run("alone\n" + NEURON["text"].replace("\n.end\n", f"\n{bench}\n.end\n").replace("µ", "u"))
    response = trained.layer_.neuron.curve.response(found["v(in)"])
    assert response == pytest.approx(found["v(out)"], abs=2e-5) and np.ptp(response) > 0.5


def test_the_energy_is_what_the_supply_gives(trained):
    # The mirror's diode takes (1.8 - v) / 80k = 480u (v - 0.45)², and the tail about as much.
    volts = np.roots([480e-6, 1 / 80e3 - 0.9 * 480e-6, 480e-6 * 0.45**2 - 1.8 / 80e3]).max()
    joules = 12 * 1.8 * 2 * (1.8 - volts) / 80e3 * 1.5e-6
    parts = memelm.estimate(trained, trained.hardware.design, X).parts
    assert parts.energy["Neurons: supplies"] == pytest.approx(joules, rel=0.04)


def test_ngspice_measures_a_subcircuit_once_and_never_on_loading(trained, monkeypatch, tmp_path):
    design = trained.hardware.design.updated({"array.r_row": 1.0})
    monkeypatch.delattr(characterisation, "run")
    assert design.neuron.build().curve.table == pytest.approx(trained.layer_.neuron.curve.table)
    monkeypatch.delattr(characterisation, "measured_neuron")
    memelm.save(trained, tmp_path / "model.npz")
    assert (memelm.load(tmp_path / "model.npz").predict(X) == trained.predict(X)).all()


def test_a_pulsed_neuron_follows_its_closed_form(ngspice):
    own = neuron(text=INTEGRATOR.format(switch="10k"), clock_voltage=2.0, **CLOCKED)
    inputs = np.linspace(-1, 1, 101)
    assert own.curve.response(inputs) == pytest.approx(np.tanh(4 * inputs * (1 - np.exp(-1))), abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pins": {"in": "input", "out": "output", "vdd": 1.8}}, "has the pins in, out, vdd, vss, but"),
        ({"pins": PINS | {"out": 0}}, 'exactly one "output"'),
        ({"pins": PINS | {"out": 0, "vss": "output", "vdd": 0}, "sweep": [0.1, 0.2]}, "does not follow"),
        ({"name": "other"}, "no .subckt 'other', only neuron, difference"),
        ({"parameters": {"gain": 2}}, "no parameter 'gain'"),
        ({"sweep": [1, 0]}, "lower voltage first"),
        ({"file": "pair.cir"}, "either file or text"),
        ({"duration": 1e-9}, "depends on the input before"),
        ({"text": INTEGRATOR.format(switch="1meg"), **CLOCKED}, "depends on the input before"),
        ({"text": NEURON["text"].replace("vss n w", "vss p w")}, "ngspice failed.*model"),
        ({"text": NEURON["text"].replace("{offset}", "{nothing}")}, "ngspice failed.*nothing"),
        ({"text": NEURON["text"].replace("Cload", "Vloop ref vss 1\nCload")}, "ngspice failed.*singular"),
        (
            {"text": NEURON["text"].replace("Cload", "Bflip x 0 v=v(x)>0.5 ? 0 : 1\nCload")},
            "ngspice failed.*(converge|too small)",
        ),
    ],
)
def test_a_neuron_that_cannot_be_used_gets_one_line(ngspice, changes, message):
    with one_line(message):
        neuron(**changes)


@pytest.mark.parametrize("where", ["design", "layer"])
@pytest.mark.parametrize("line", [".control\necho hello\n.endc", "*# echo hello", ".include other.cir"])
def test_a_saved_model_cannot_bring_commands_or_paths(trained, tmp_path, monkeypatch, where, line):
    holder = (
        trained.layer_.neuron.wiring.circuit
        if where == "layer"
        else trained.hardware.design.neuron.subcircuit
    )
    monkeypatch.setitem(vars(holder), "text", f"{holder.text}\n{line}\n")
    memelm.save(trained, tmp_path / "model.npz")
    with one_line("as a command|cannot include a file"):
        memelm.load(tmp_path / "model.npz")


def test_a_cells_table_follows_its_implicit_law(ngspice):
    iv = memelm.Design(cell={"subcircuit": CELL}).cell.iv(0.2)
    siemens, volts = np.geomspace(1e-6, 99e-6, 37)[:, None], np.linspace(-0.79, 0.79, 30)
    gap = float64(jax.jit(type(iv).setting))(iv, siemens)[1]
    found = float64(jax.jit(type(iv).__call__))(iv, np.append(volts, 0.2), siemens)
    assert found[:, -1:] == pytest.approx(0.2 * siemens, rel=1e-9)
    across = 500 * found + 0.43 * np.arcsinh(found / (61e-6 * np.exp(-gap / 0.275)))
    assert across[:, :-1] == pytest.approx(0 * gap + volts, abs=2e-5)


def test_cells_in_a_wired_layer_pass_ngspice_after_saving(ngspice, tmp_path, miswire):
    wires = {"r_row": 20.0, "r_col": 35.0, "r_access": 500.0}
    design = memelm.Design(cell={"subcircuit": CELL}, array=wires, variation={"programming_sigma": 0.6})
    fitted = memelm.ELMClassifier(3, hardware=design.chip(), random_state=0).fit(X[::5], Y[::5])
    memelm.save(fitted, tmp_path / "model.npz")
    model = memelm.load(tmp_path / "model.npz")
    assert spice.verify(model, X[::75]).passed
    spice.export(model, X[::75], tmp_path)
    assert {"cell", "scaled_cell"} == set(
        re.findall(r"^Xcell\d\S* \S+ \S+ (\S+)", spice.netlist(model, X[:1]), re.M)
    )
    for file in ("layer.cir", "check.cir"):
        assert printed_outputs(tmp_path, file, (2, 3)) == pytest.approx(
            model.layer_.analogue()(X[::75]), abs=1e-4
        )
    miswire(np.unravel_index(model.layer_.array.conductance.argmax(), (5, 6)))
    assert not spice.verify(model, X[::75]).passed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"text": CELL["text"].replace("bottom gap", "bottom gate gap")},
            "two pins, but cell has top, bottom, gate",
        ),
        ({"state": "x"}, "no parameter 'x'. Its .subckt line has: gap, r"),
        ({"parameters": {"gap": 1}}, "Remove it from parameters"),
        ({"state_range": [1.0, 0.5]}, "spans .*S to .*S at 200 mV"),
        ({"text": CELL["text"].replace("-gap/", "-abs(gap-1)/")}, "rise or fall all the way|too rough"),
        ({"text": CELL["text"].replace("-gap/", "-1/")}, "rise or fall all the way"),
        ({"text": CELL["text"].replace("sinh", "sin").replace("0.43", "0.1")}, "rise with the voltage"),
        ({"text": CELL["text"].replace(".ends", "I1 top bottom 1u\n.ends")}, "0 at 0 V"),
        (
            {"text": CELL["text"].replace(".ends", "Cx x 0 1\nGx 0 x top bottom 1\n.ends")},
            "ngspice failed.*singular",
        ),
    ],
)
def test_a_cell_that_cannot_be_used_gets_one_line(ngspice, changes, message):
    with one_line(message):
        memelm.Design(cell={"subcircuit": CELL | changes}).cell.iv(0.2, cells=(1e-6, 99e-6))
