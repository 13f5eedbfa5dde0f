from itertools import product

import numpy as np
import pytest
from nodal import nodal_currents, nodal_row_currents, relative_error

from memelm.hardware.array.tiles import TiledArray
from memelm.hardware.array.wires import Wires

OHMS = 300.0, 500.0, 1e3, 200.0  # wires this heavy take several sections


@pytest.mark.parametrize(
    ("shape", "tile", "of_network"),
    [
        ((1, 1), (1, 1), False),
        ((3, 20), (3, 20), True),
        ((128, 2), (128, 2), True),
        ((51, 17), (50, 7), False),  # a lone row, and a narrow last tile
        ((8, 75), (5, 70), False),  # solved as its mirror image
        ((4, 32), (4, 3), False),  # more tiles than one call takes
    ],
)
def test_padding_changes_no_current(shape, tile, of_network):
    conductance = np.random.default_rng(0).uniform(1e-6, 1e-4, shape)
    array = TiledArray(conductance, Wires(*OHMS), *tile, shares_solvers=of_network)
    unit_inputs = np.eye(shape[0])
    drawn = array.row_currents(unit_inputs)
    for rows, (group, cols) in product(array.row_groups(), enumerate(array.column_groups())):
        circuit = conductance[rows, cols], unit_inputs[rows, rows], *OHMS
        assert relative_error(array.transfer()[rows, cols], nodal_currents(*circuit)) < 1e-10
        assert relative_error(drawn[rows, group, rows], nodal_row_currents(*circuit)) < 1e-10
