"""`Extended` with a set that speeds itself up."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from memelm.devices import Extended, simulate
from memelm.spice import device_library, run

DEVICE = Extended(k_set=1e5, runaway=6.0)


def rate(state):
    return replace(DEVICE, runaway=0.0).rate(1.0, state) * np.exp(-6 * (1 - state))


def test_the_rate_grows_to_the_usual_one_and_a_pulse_follows_it():
    assert DEVICE.rate(1.0, np.array([0.0, 0.4, 1.0])) == pytest.approx(rate(np.array([0.0, 0.4, 1.0])))
    width = 0.19 / rate(0.0)  # it runs away at 0.2
    solved = solve_ivp(lambda _, state: rate(state), (0, width), [0.0], rtol=1e-9, atol=1e-12).y[0, -1]
    assert DEVICE.after_pulse(0.0, "flux", 1.0, np.array([width, 2 * width])) == pytest.approx([solved, 1])


def test_ngspice_agrees(ngspice):
    stop = 0.25 / rate(0.1)
    spice = run(
        f"set\n{device_library(DEVICE, 0.1)}\nV1 a 0 1\nX1 a 0 device\n.tran {stop / 5000} {stop}\n.end\n"
    )
    time = np.array([0, 0.3, 0.6, 1]) * stop
    expected = simulate(DEVICE, time, np.ones(4), initial_state=0.1).current
    assert expected[-1] > 3 * expected[0]
    assert -np.interp(time, spice["time"], spice["i(v1)"]) == pytest.approx(expected, rel=0.01)
