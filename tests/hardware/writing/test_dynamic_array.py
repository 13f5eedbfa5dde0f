from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import memelm
from memelm import DynamicArray, Selector, Transistor
from memelm.core.arrays import pytree
from memelm.devices import HP, VTEAM, Gap
from memelm.spice.netlists.pulse import pulse_netlist

# A model compiles once for each kind of cell, and again for floating lines. So all tests share this shape.
STATES = np.random.default_rng(0).uniform(0.45, 0.9, (3, 5))
OHMS = {"r_row": 20.0, "r_col": 35.0, "r_driver": 90.0, "r_sense": 60.0}
THRESHOLD = VTEAM(r_on=10e3, r_off=1e6, law="exponential")
PULSES = {
    "bare gap": (Gap.sky130(), None, -2.4, 100e-9),
    "gap and selector": (Gap.sky130(), Selector(), -2.8, 100e-9),
    "gap and transistor": (Gap.sky130(), Transistor(1e3, (200e-6, 1e-3)), 2.4, 1e-6),
    "bare VTEAM": (THRESHOLD, None, 1.7, 20e-6),
    "VTEAM and selector": (THRESHOLD, Selector(), -2.2, 100e-6),
    "VTEAM and transistor": (THRESHOLD, Transistor(1e3, 40e-6), 1.3, 1e-3),
}


@pytest.mark.parametrize("scheme", ["half", "third", "floating"])
@pytest.mark.parametrize("cells", PULSES)
def test_a_pulse_agrees_with_ngspice(cells, scheme, ngspice):
    device, access, voltage, width = PULSES[cells]
    pulse = DynamicArray(device, STATES, **OHMS, access=access).pulse(1, [0, 3], voltage, width, scheme)
    check = memelm.spice.verify(pulse)
    assert abs(pulse.change).max() > 0.02
    assert abs(pulse.states - check.states).max() <= 1e-3 * abs(pulse.change).max()
    assert pulse.energy == pytest.approx(check.energy, rel=0.01, abs=0)
    assert check and str(check).startswith("Passed")


def test_the_bystanders_agree_with_ngspice_on_their_own_scale(ngspice):
    pulse = DynamicArray(THRESHOLD, STATES, **OHMS).pulse(0, 4, 1.2, 200e-6)
    theirs = memelm.spice.verify(pulse).states - STATES
    assert 1e-4 < pulse.disturbance < 0.01 * pulse.change[0, 4]
    np.testing.assert_allclose(pulse.change, theirs, rtol=0.01, atol=1e-8)


def test_the_check_fails_for_a_wrong_wire_or_energy(ngspice):
    pulse = DynamicArray(THRESHOLD, STATES, **OHMS).pulse(0, 4, 1.2, 50e-6)
    miswired = DynamicArray(THRESHOLD, STATES, **OHMS | {"r_row": 35.0, "r_col": 20.0})
    assert memelm.spice.verify(pulse)
    assert not memelm.spice.verify(replace(pulse, before=miswired))
    assert "FAILED" in str(memelm.spice.verify(replace(pulse, energy=1.02 * pulse.energy)))


def test_cells_may_differ_and_lock_at_their_ends(ngspice):
    states = STATES.copy()
    states[1, 1], states[2, 3] = 0, 1
    device = HP(r_on=5e3, r_off=200e3, k=np.linspace(0.5e9, 2e9, 5))
    pulse = DynamicArray(device, states, r_col=35.0).pulse(1, 3, -1.0, 20e-6)
    assert memelm.spice.verify(pulse) and pulse.disturbance > 0.05
    assert pulse.states[1, 1] == 0 and pulse.states[2, 3] == 1


def test_without_wires_each_cell_follows_its_own_equation():
    device = Gap.sky130()
    pulse = DynamicArray(device, STATES).pulse(2, 1, -1.5, 100e-9, "third")
    volts = np.full(STATES.shape, 0.5)
    volts[2], volts[:, 1] = -0.5, -0.5
    volts[2, 1] = -1.5

    def slopes(_, values):
        states = values[:-1].reshape(STATES.shape)
        return 100e-9 * np.append(
            device.rate(volts, states), 1e12 * (volts * device.current(volts, states)).sum()
        )

    end = solve_ivp(slopes, (0, 1), np.append(STATES, 0), "LSODA", rtol=1e-10, atol=1e-12).y[:, -1]
    np.testing.assert_allclose(pulse.voltages, volts, atol=1e-9)
    np.testing.assert_allclose(pulse.change.ravel(), end[:-1] - STATES.ravel(), rtol=1e-3, atol=1e-10)
    assert pulse.energy == pytest.approx(1e-12 * end[-1], rel=1e-3, abs=0)


def test_a_set_that_runs_away_stops_at_the_wall_or_at_the_compliance():
    off = np.full(STATES.shape, 0.2)
    assert DynamicArray(Gap.sky130(), off, **OHMS).pulse(0, 4, 2.6, 1e-6, "third").states[0, 4] == 1
    for limit in (30e-6, 200e-6):
        array = DynamicArray(Gap.sky130(), off, **OHMS, access=Transistor(1e3, (limit, 1e-3)))
        pulse = array.pulse(0, 4, 2.6, 1e-6, "floating")
        alone = memelm.devices.simulate(
            Gap.sky130(), [0, 1e-6], 2.6, initial_state=0.2, compliance=limit, r_series=1355.0
        )
        assert pulse.states[0, 4] == pytest.approx(alone.state[-1], abs=3e-4)
        assert pulse.disturbance < 1e-12


def test_pulses_follow_one_another_and_leave_the_array_as_it_was():
    array = DynamicArray(THRESHOLD, STATES, **OHMS)
    twice = array.pulse(0, 4, -1.2, 20e-6).array.pulse(0, 4, -1.2, 20e-6)
    np.testing.assert_allclose(twice.states, array.pulse(0, 4, -1.2, 40e-6).states, atol=1e-5)
    np.testing.assert_array_equal(array.states, STATES)
    idle = array.pulse(0, 4, 0.0, 1e-6)
    assert idle.energy == 0 and not idle.change.any()


def test_a_floating_read_has_the_sneak_current_of_the_closed_form():
    (rows, cols), on = STATES.shape, 0.2 / 10e3
    reading = DynamicArray(THRESHOLD, np.ones(STATES.shape)).read(1, 2, 0.2)
    assert reading.cell_current == pytest.approx(on, rel=1e-8)
    assert reading.sneak_current == pytest.approx(on * (rows - 1) * (cols - 1) / (rows + cols - 1), rel=1e-8)


def test_a_grounded_read_is_the_transfer_entry():
    transfer = memelm.Crossbar(1e-6 * 100**STATES, **OHMS).transfer
    reading = DynamicArray(THRESHOLD, STATES, **OHMS).read(0, 3, 0.2, "grounded")
    assert reading.current == pytest.approx(0.2 * transfer[0, 3], rel=1e-8)


def test_a_pulse_that_does_not_converge_raises():
    @pytree
    class Overflowing(VTEAM):
        def current(self, voltage, state):
            return voltage**0.5

    with pytest.raises(ValueError, match="did not converge"):
        DynamicArray(Overflowing(), STATES, **OHMS).read(0, 0, -1.0, "half")
    with pytest.raises(ValueError, match="pulse did not converge"):
        DynamicArray(Gap.sky130(), STATES).pulse(0, 0, 1e200, 1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"row": 3}, "row must be a whole number from 0 to 2"),
        ({"row": -1}, "row must be"),
        ({"row": [0, 1]}, "one row"),
        ({"col": [1, 5]}, "col must be a whole number from 0 to 4"),
        ({"col": 1.0}, "col must be"),
        ({"col": []}, "col must be"),
        ({"scheme": "V/2"}, "half, third, floating; got 'V/2'"),
        ({"scheme": "grounded"}, "scheme must be"),
        ({"voltage": np.nan}, "voltage must be"),
        ({"width": 0}, "width must be"),
    ],
)
def test_a_bad_pulse_gets_one_line(changes, message):
    with pytest.raises(ValueError, match=message) as refusal:
        DynamicArray(THRESHOLD, STATES).pulse(**{"row": 0, "col": 0, "voltage": 1.0, "width": 1e-6} | changes)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DynamicArray(THRESHOLD, [0.5, 0.5]), r"shape \(rows, cols\)"),
        (lambda: DynamicArray(THRESHOLD, [[0.5, 1.2]]), r"found 1.2 at \(0, 1\)"),
        (lambda: DynamicArray(THRESHOLD, np.broadcast_to(0.5, (5000, 5000))), "past the limit"),
        (lambda: DynamicArray(THRESHOLD, STATES, r_row=-1), "r_row"),
        (lambda: DynamicArray(Gap, STATES), "dynamic model"),
        (lambda: DynamicArray(VTEAM(v_set=np.ones(4)), STATES), "v_set has shape"),
        (lambda: DynamicArray(THRESHOLD, STATES, access="selector"), "access must be"),
        (lambda: Selector(v0=0), "v0 must be"),
        (lambda: Transistor(compliance=(1e-4, -1e-4)), "compliance must be"),
        (lambda: memelm.spice.verify(DynamicArray(THRESHOLD, STATES)), "what DynamicArray.pulse returns"),
    ],
)
def test_an_impossible_array_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_netlist_that_would_take_hours_is_refused():
    pulse = DynamicArray(THRESHOLD, STATES).pulse(0, 0, 1.0, 1e-6)
    with pytest.raises(ValueError, match="limit of 4,096"):
        pulse_netlist(replace(pulse, before=DynamicArray(THRESHOLD, np.ones((65, 64)))))
