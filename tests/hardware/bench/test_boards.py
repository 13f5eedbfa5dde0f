"""Boards that return column currents, and boards without negative voltages."""

import threading

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_iris

import memelm

X, Y = load_iris(return_X_y=True)
X, Y, TEST, ANSWERS = X[::3], Y[::3], X[1::3], Y[1::3]
DESIGN = memelm.Design()


class Board:
    """Ohm's and Kirchhoff's laws. Like a real driver, it cannot be copied."""

    def __init__(self, least=-np.inf, leak=0.0, sigma=0.0):
        self.least, self.leak, self.sigma = least, leak, sigma
        self.writes, self.reads, self.lock = 0, [], threading.Lock()

    def write(self, conductance):
        self.writes += 1
        self.cells = conductance * np.random.default_rng(0).lognormal(0, self.sigma, conductance.shape)

    def read(self, voltages):
        assert voltages.min() >= self.least
        self.reads.append(voltages)
        return voltages @ self.cells + self.leak * np.arange(self.cells.shape[1])


class WithNeurons(Board):
    gain = 1e5

    def read(self, voltages):
        currents = super().read(voltages)
        return expit(self.gain * (currents[::2] - currents[1::2]))


def elm(hardware=None, activation="tanh"):
    return memelm.ELMClassifier(n_hidden=10, activation=activation, hardware=hardware, random_state=0)


def bench(folder, board=None, design=DESIGN, **options):
    return memelm.Bench(design, folder, board, measures="currents", **options)


@pytest.fixture(scope="module")
def software():
    return elm().fit(X, Y)


@pytest.mark.parametrize("mapping", ["pairs", "two-arrays", "offset"])
def test_a_flawless_boards_currents_give_softwares_activations(tmp_path, software, mapping):
    model = elm(bench(tmp_path, Board(), memelm.Design(array={"mapping": mapping}))).fit(X, Y)
    np.testing.assert_allclose(model.layer_(TEST), software.layer_(TEST), atol=1e-9)


def test_the_designs_neuron_clipping_and_adc_follow_the_currents(tmp_path):
    design = memelm.Design(converters={"adc_bits": 4}, amplifier={"supply": 0.3, "r_feedback": 50e3})
    model, chip = (
        elm(hardware, None).fit(X, Y) for hardware in (bench(tmp_path, Board(), design), design.chip())
    )
    np.testing.assert_allclose(model.layer_(TEST), chip.layer_(TEST), atol=1e-9)
    assert len(np.unique(model.layer_(TEST))) <= 16


def test_another_neuron_is_tried_on_the_same_measurements(tmp_path):
    board = Board(sigma=0.3)
    first = elm(bench(tmp_path, board)).fit(X, Y)
    second = clone(first).set_params(activation="relu").fit(X, Y)
    assert (board.writes, len(board.reads)) == (1, len(X))
    assert min(first.score(TEST, ANSWERS), second.score(TEST, ANSWERS)) > 0.85
    assert second.layer_(TEST).max() > 1 >= first.layer_(TEST).max()


def test_two_positive_reads_equal_a_signed_one_and_cancel_leakage(tmp_path, software):
    board = Board(least=0, leak=1e-6)
    model = elm(bench(tmp_path, board, positive_only=True)).fit(X, Y)
    assert len(board.reads) == 2 * len(X)
    np.testing.assert_allclose(model.layer_(1.2 * TEST - 1), software.layer_(1.2 * TEST - 1), atol=1e-9)


def test_a_positive_board_with_neurons_has_the_planned_pre_activations(tmp_path, software):
    board, plan = WithNeurons(least=0), software.blueprint_
    model = elm(memelm.Bench(DESIGN, tmp_path, board, positive_only=True)).fit(X, Y)
    assert len(board.reads) == len(X) and np.max(board.reads) <= DESIGN.array.read_voltage * (1 + 1e-9)
    differences = np.array(board.reads) @ (board.cells[:, ::2] - board.cells[:, 1::2])
    planned = plan.scale(X) @ plan.weights + plan.bias
    np.testing.assert_allclose(differences / differences.std(), planned / planned.std(), atol=1e-9)
    assert model.score(TEST, ANSWERS) > 0.85
    model.predict(TEST - 10)  # far below the training range, and still not negative


def test_a_positive_dac_has_all_its_levels(tmp_path):
    board, design = WithNeurons(least=0), memelm.Design(converters={"dac_bits": 2})
    elm(memelm.Bench(design, tmp_path, board, positive_only=True)).fit(X, Y)
    levels = np.unique(np.array(board.reads)[:, :-1])
    np.testing.assert_allclose(levels / levels[-1], [0, 1 / 3, 2 / 3, 1])


def test_currents_are_measured_offline_and_the_model_is_saved(tmp_path, software):
    model = elm(bench(tmp_path, positive_only=True))
    folder = model.hardware.export(model, X, Y, TEST)
    cells = pd.read_csv(folder / "cells.csv").pivot(index="row", columns="col", values="conductance")
    voltages = pd.read_csv(folder / "voltages.csv", index_col="vector")
    assert (voltages >= 0).all(axis=None)
    with pytest.raises(memelm.NotMeasured, match=r"Add them to .*currents\.csv"):
        model.fit(X, Y)
    currents = (voltages @ cells.to_numpy()).add_prefix("i").iloc[:, ::-1]
    (1e6 * currents).to_csv(folder / "currents.csv")
    with pytest.raises(ValueError, match="in amperes"):
        model.fit(X, Y)
    currents.to_csv(folder / "currents.csv")
    memelm.save(model.fit(X, Y), tmp_path / "model.npz")
    np.testing.assert_allclose(
        memelm.load(tmp_path / "model.npz").layer_(TEST), software.layer_(TEST), atol=1e-9
    )


def test_activations_in_a_folder_are_not_taken_for_currents(tmp_path, software):
    elm(memelm.Bench(DESIGN, tmp_path, WithNeurons())).fit(X, Y)
    board = Board()
    board.write(np.load(tmp_path / "chip-001/targets.npy"))
    model = elm(bench(tmp_path, board)).fit(X, Y)
    np.testing.assert_allclose(model.layer_(X), software.layer_(X), atol=1e-9)


def test_a_reading_of_the_wrong_kind_or_unit_is_named_and_not_kept(tmp_path):
    with pytest.raises(ValueError, match="pass measures='currents'"):
        elm(memelm.Bench(DESIGN, tmp_path / "a", Board())).fit(X, Y)
    board = Board()
    board.read = lambda voltages: 1e3 * voltages @ board.cells
    with pytest.raises(ValueError, match="in amperes"):
        elm(bench(tmp_path / "b", board)).fit(X, Y)
    assert not list(tmp_path.glob("*/*/measured*"))
    with pytest.raises(ValueError, match="measures must be"):
        memelm.Bench(DESIGN, tmp_path, measures="current")
