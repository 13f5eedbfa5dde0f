import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodal import nodal_currents, relative_error

from memelm import Crossbar

OHMS = {"r_row": 2.5, "r_col": 4.0, "r_driver": 30.0, "r_sense": 11.0}


def array(rows, cols, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform(1e-6, 1e-4, (rows, cols)), random.uniform(-1, 1, (3, rows))


def test_one_cell_is_a_series_circuit():
    current = Crossbar([[1e-3]], **OHMS).currents([[2.0]])
    assert current.item() == pytest.approx(2 / (1000 + sum(OHMS.values())), rel=1e-14)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (12, 20), (70, 37)])
def test_any_shape_matches_a_nodal_solve(shape):
    conductance, voltages = array(*shape)
    currents = Crossbar(conductance, **OHMS).currents(voltages)
    assert isinstance(currents, np.ndarray)
    assert currents.dtype == np.float64
    assert relative_error(currents, nodal_currents(conductance, voltages, **OHMS)) < 1e-12


@given(st.tuples(*[st.sampled_from([0.0, 1e-9, 2.5, 300.0, 1e5])] * 4), st.integers(0, 99))
def test_any_resistances_and_open_cells_match_a_nodal_solve(ohms, seed):
    conductance, voltages = array(70, 37, seed)
    conductance[conductance < 1e-5] = 0
    currents = Crossbar(conductance, *ohms).currents(voltages)
    assert relative_error(currents, nodal_currents(conductance, voltages, *ohms)) < 1e-11


def test_long_lossy_wires_do_not_overflow():
    conductance, voltages = array(400, 300)
    currents = Crossbar(conductance, 1e6, 1e6).currents(voltages)
    corner = nodal_currents(conductance[-100:, :100], voltages[:, -100:], 1e6, 1e6)
    assert np.isfinite(currents).all()
    # Far cells barely matter at the corner where the drivers and the sense nodes meet.
    assert relative_error(currents[:, 0], corner[:, 0]) < 1e-2


def test_small_inputs_are_as_exact_as_large_ones():
    conductance, voltages = array(12, 20)
    crossbar = Crossbar(conductance, **OHMS)
    assert relative_error(crossbar.currents(voltages * 1e-9) * 1e9, crossbar.currents(voltages)) < 1e-14


def test_float32_stays_float32():
    conductance, voltages = array(12, 20)
    currents = Crossbar(conductance.astype(np.float32), **OHMS).currents(voltages.astype(np.float32))
    assert currents.dtype == np.float32
    assert relative_error(currents, nodal_currents(conductance, voltages, **OHMS)) < 1e-5


def test_jit_and_vmap_pass_through_without_changing_jax_settings():
    conductance, voltages = array(12, 20)
    batch = np.stack([conductance, 1000 * conductance])
    currents = jax.jit(jax.vmap(lambda g: Crossbar(g, **OHMS).currents(voltages)))(batch)
    for cells, result in zip(batch, currents, strict=True):
        assert relative_error(np.asarray(result), nodal_currents(cells, voltages, **OHMS)) < 1e-4
    assert jnp.zeros(1).dtype == jnp.float32


def test_an_array_first_used_inside_jit_still_works_outside():
    conductance, voltages = array(12, 20)
    crossbar = Crossbar(conductance, **OHMS)
    inside = jax.jit(crossbar.currents)(voltages)
    assert relative_error(np.asarray(inside), crossbar.currents(voltages)) < 1e-5


def test_changing_the_callers_matrix_leaves_the_array_alone():
    conductance, voltages = array(12, 20)
    expected = nodal_currents(conductance, voltages, **OHMS)
    crossbar = Crossbar(conductance, **OHMS)
    conductance *= 2
    assert relative_error(crossbar.currents(voltages), expected) < 1e-12


@pytest.mark.parametrize(
    ("solver", "method"), [("_solved_transfer", Crossbar.currents), ("admittance_matrix", Crossbar.power)]
)
def test_arrays_in_different_threads_reduce_at_the_same_time_and_once(monkeypatch, solver, method):
    both_inside, calls = threading.Barrier(2, timeout=20), []

    def reduce(conductance, wires):
        calls.append(both_inside.wait())
        return conductance

    monkeypatch.setattr(f"memelm.hardware.array.crossbar.{solver}", reduce)
    conductance, voltages = array(4, 4)
    crossbars = [Crossbar(conductance, **OHMS) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            list(pool.map(method, crossbars, [voltages] * 2))
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Crossbar([[1e-6, -1e-6]]), r"conductance .* at \(0, 1\)"),
        (lambda: Crossbar([[np.nan]]), "conductance must be finite"),
        (lambda: Crossbar([[np.inf]]), "conductance must be finite"),
        (lambda: Crossbar([1e-6]), "rows, cols"),
        (lambda: Crossbar([[1e-6]], r_col=-1), "r_col"),
        (lambda: Crossbar([[1e-6]]).currents([[1.0, 2.0]]), "voltages must have shape"),
        (lambda: Crossbar([[1e-6]]).currents([[np.nan]]), "finite"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
