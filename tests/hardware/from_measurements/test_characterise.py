import tomllib

import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from typer.testing import CliRunner

from memelm import characterise
from memelm.cli import app
from memelm.core.arrays import float64
from memelm.hardware.design import Design
from memelm.hardware.fabrication import programming_of
from memelm.hardware.keyed_random import seed_key
from memelm.hardware.programming.cell_errors import Programming
from memelm.models.elm.plain import ELMClassifier
from memelm.report.measurements import reads_figures
from memelm.studies.ageing import ageing

write = float64(jax.jit(Programming.write))
ROW = np.arange(400)
OHMS = 1e6 / (20 + 30 * (ROW % 4) + np.random.default_rng(0).normal(size=400))
RAMP = 1e-6 * (10 + np.arange(50.0))


def saved(folder, name, *columns, header=""):
    np.savetxt(folder / name, np.column_stack(columns), delimiter=",", header=header, comments="")
    return folder / name


def radar(data, stem, levels):
    files = [data / "measured" / "radar" / f"{stem}-{when}bake.csv" for when in ("pre", "post")]
    return files, [f"levels:unit=ohm,level_of_row=(i+i//32)%{levels}", "retention:age=30min"]


@pytest.mark.parametrize(("stem", "count"), [("readtest3bpc6", 8), ("relaxation", 32)])
def test_radar_levels_are_simulated_with_their_measured_spread(data, stem, count):
    files, kinds = radar(data, stem, count)
    design = Design(**tomllib.loads(characterise(files, kinds).design.to_toml()))
    level = (np.arange(1024) + np.arange(1024) // 32) % count
    before, after = (np.array([1 / np.loadtxt(file)[level == k] for k in range(count)]) for file in files)
    targets = design.device.reachable(np.repeat(before.mean(axis=1, keepdims=True), 20_000, axis=1))
    for age, measured in ((None, before), (1800, after)):
        made = write(programming_of(design.updated({"device.age": age})), targets, seed_key(0)).conductance
        np.testing.assert_allclose(made.std(axis=1), measured.std(axis=1, ddof=1), rtol=0.1)
        np.testing.assert_allclose(made.mean(axis=1), measured.mean(axis=1), rtol=0.03)


def test_radar_gives_an_accuracy_before_and_after_the_bake(data, tmp_path):
    files, kinds = radar(data, "relaxation", 32)
    options = [f"--kind={kind}" for kind in kinds]
    result = CliRunner().invoke(app, ["fit-device", *map(str, files), *options, "--out", str(tmp_path)])
    assert result.exit_code == 0 and "1024 cells on 32 levels" in result.output
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    design = Design.load(tmp_path / "design.toml")
    scores = ageing(ELMClassifier(n_hidden=128), design, X, y, X_test, y_test, [0, 1800], n_chips=3).summary()
    assert scores.unchanged[0] > 0.95
    assert scores.unchanged[1800] < scores.unchanged[0] - 0.01
    assert scores.solved_again[1800] > 0.95


def test_radar_endurance_is_the_noise_of_that_device_alone(data):
    file = data / "measured" / "radar" / "cycling-4-14-20.csv"
    high = np.log(np.loadtxt(file)[:, 1::2])
    found = characterise(file, "endurance:unit=ohm,cell=1")
    cycle, cell = (found.changes[f"variation.{key}_resistance_sigma"] for key in ("cycle", "neuron"))
    assert cycle == pytest.approx(high.var(axis=1, ddof=1).mean() ** 0.5, rel=0.01)
    assert cell == pytest.approx(high.mean(axis=1).std(), rel=0.02)
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    for activation in (None, "relu"):
        model = ELMClassifier(
            n_hidden=128, activation=activation, hardware=found.design.chip(), random_state=0
        )
        assert model.fit(X, y).score(X_test, y_test) > 0.94
    with pytest.raises(ValueError, match="601 columns do not pair"):
        characterise(file, "endurance:unit=ohm")


def test_measured_ramps_are_reproduced_pulse_by_pulse(data):
    files = [data / "measured" / "crosssim" / f"{name}.csv" for name in ("set", "reset")]
    design = characterise(files, ["set:unit=A,read_voltage=0.1", "reset"]).design
    pulsed = float64(jax.jit(design.device.pulses.build().pulsed))
    for file, direction in zip(files, (1, -1), strict=True):
        measured = np.genfromtxt(file, delimiter=",", skip_header=1)[:149].mean(axis=1) / 0.1
        simulated = [measured[0]]
        for _ in measured[1:]:
            simulated.append(pulsed(simulated[-1], direction, 1.0, 0.0))
        np.testing.assert_allclose(simulated, measured, atol=0.02 * np.ptp(measured))
    targets = np.linspace(design.device.g_min, design.device.g_max, 100)[None]
    assert not write(programming_of(design), targets, seed_key(0)).writing.missed.any()


def test_radar_set_sweeps_program_cells_by_erasing_after_an_overshoot(data):
    file = data / "measured" / "radar" / "set-sweep-wl-noreset-200pw-7-16-20.csv"
    design = characterise(file, "set:unit=ohm,cell=1,amplitude=4,column=6").design
    assert design.device.pulses.reset_step is None
    log = write(programming_of(design), np.linspace(70e-6, 220e-6, 100)[None], seed_key(0)).writing
    assert log.missed.mean() < 0.05


def test_every_layout_of_levels_gives_the_same_design(tmp_path):
    layouts = [
        (saved(tmp_path, "bare.csv", OHMS), "levels:unit=ohm,level_of_row=i%4"),
        (saved(tmp_path, "named.csv", ROW, OHMS / 1e3, ROW % 4, header="cell,R (kohm),level"), None),
        (saved(tmp_path, "wide.csv", 1e6 / OHMS.reshape(-1, 4)), "levels:unit=uS,level=columns"),
        (saved(tmp_path, "amps.csv", ROW % 4, -0.2 / OHMS), "levels:unit=A,read_voltage=-200mV,level=1"),
    ]
    first, *others = (characterise(*layout).design for layout in layouts)
    assert first.device.measured.sigma == pytest.approx(
        (1 / OHMS).reshape(-1, 4).std(axis=0, ddof=1), rel=1e-3
    )
    assert all(other == first for other in others)


def test_every_layout_of_an_endurance_run_gives_the_same_noise(tmp_path):
    random = np.random.default_rng(0)
    ohms = np.exp(random.normal([12, 8], [0.5, 0.1], (20, 200, 2)) + random.normal(0, 0.3, (20, 1, 1)))
    cell = np.arange(20).repeat(200)
    layouts = [
        (saved(tmp_path, "wide.csv", ohms.reshape(20, -1)), "endurance:unit=ohm"),
        (
            saved(
                tmp_path, "long.csv", cell, ohms.reshape(-1, 2)[:, ::-1], header="cell,LRS (ohm),HRS (ohm)"
            ),
            None,
        ),
        (saved(tmp_path, "one.csv", cell.repeat(2), ohms.ravel()), "endurance:unit=ohm,cell=1"),
    ]
    first, *others = (characterise(*layout).changes for layout in layouts)
    assert first["variation.cycle_resistance_sigma"] == pytest.approx(0.5, rel=0.03)
    assert first["variation.neuron_resistance_sigma"] == pytest.approx(0.3, rel=0.3)
    assert all(other == first for other in others)


def test_a_later_read_must_be_of_the_same_cells(tmp_path):
    table = np.column_stack([ROW, ROW % 4, OHMS])
    first = saved(tmp_path, "first.csv", table, header="cell,level,R (ohm)")
    later = saved(tmp_path, "later.csv", np.roll(table, 4, axis=0), header="cell,level,R (ohm)")
    with pytest.raises(ValueError, match="cells are not those of first"):
        characterise([first, later], ["levels", "retention:age=60"])
    numbered = saved(tmp_path, "numbered.csv", ROW % 4, OHMS)
    found = characterise([numbered, numbered], ["levels:level=1,unit=ohm", "retention:age=60"])
    assert found.design.device.measured.retention[0].correlation == (1, 1, 1, 1)


def test_kinds_combine_and_plot(tmp_path):
    files = [
        saved(tmp_path, "levels.csv", OHMS),
        saved(tmp_path, "later.csv", 1.1 * OHMS),
        saved(tmp_path, "set.csv", np.arange(50), RAMP, RAMP * 1.01, header="pulse,a,b"),
        saved(tmp_path, "cycles.csv", OHMS[0::4], OHMS[3::4]),
        tmp_path / "loop.csv",
    ]
    kinds = ["levels:unit=ohm,level_of_row=i%4", "retention:age=2h", "set:unit=S", "endurance:unit=ohm", "iv"]
    found = characterise(files, kinds)
    measured = found.design.device.measured
    assert measured.retention[0].mean == pytest.approx(np.array(measured.conductance) / 1.1, rel=1e-3)
    assert (found.design.device.max_age, [source.data for source in found.sweeps]) == (7200, files[-1:])
    assert found.tables["pulses"].set_step.mean() == pytest.approx(1.005e-6, rel=0.01)
    assert [len(plot.figure().axes) for plot in reads_figures(found).values()] == [2, 2, 2]


@pytest.mark.parametrize(
    ("columns", "kinds", "message"),
    [
        ([OHMS], ["levels:level_of_row=i%4"], "unit of column 1"),
        ([OHMS], ["levels:unit=ohm"], "which level a row has"),
        ([OHMS], ["levels:unit=A,level_of_row=i%4"], "read_voltage"),
        ([OHMS], ["levels:unit=ohm,level_of_row=i%5"], "as much within a level"),
        ([OHMS], ["levels:unit=ohm,level_of_row=i"], "3 reads each"),
        ([OHMS], ["levels:unit=ohm,level_of_row=i%0"], "level_of_row takes"),
        ([OHMS], ["levels:unit=ohm,level_of_row=row mod 4"], "level_of_row takes"),
        ([np.delete(OHMS, 370)], ["levels:unit=ohm,level_of_row=i%4"], "Near read 37.*row missing"),
        ([np.r_[OHMS[1:], 0]], ["levels:unit=ohm,level_of_row=i%4"], "Read 400 of column 1 is 0"),
        ([OHMS, OHMS], ["levels:unit=ohm,level_of_row=i%4"], "which column"),
        ([OHMS], ["levels:unit=ohm,level_of_row=i%4", "retention"], "no column of time.*retention:age"),
        ([OHMS], ["levels:unit=ohm,level_of_row=i%4", "retention:age=soon"], "age must be a number"),
        ([OHMS], ["retention:age=1,unit=ohm"], "one file of the kind levels"),
        ([OHMS], ["level"], "no kind 'level'"),
        ([OHMS], ["levels:units=ohm"], "got 'units=ohm'"),
        ([OHMS[::4]], ["endurance:unit=ohm"], "do not alternate"),
        ([RAMP], ["reset:unit=S"], "RESET ramp falls"),
        ([OHMS[::4]], ["pulses:unit=ohm"], "beyond its noise"),
    ],
)
def test_nothing_is_guessed(tmp_path, columns, kinds, message):
    with pytest.raises(ValueError, match=message):
        characterise([saved(tmp_path, "reads.csv", *columns)] * len(kinds), kinds)
