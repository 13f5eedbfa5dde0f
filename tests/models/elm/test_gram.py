import numpy as np
import pytest

from memelm.core.arrays import float64, pad_rows
from memelm.models.readout.activation_blocks import Stored
from memelm.models.readout.gram import Gram, Targets


@pytest.mark.parametrize("n_hidden", [512, 513])  # the last that NumPy sums, and the first that XLA does
def test_blocks_add_up_to_the_weighted_products(n_hidden):
    random = np.random.default_rng(0)
    hidden, values, weights = random.random((2100, n_hidden)), random.random((2100, 3)), random.random(2100)
    gram = float64(Gram.of)(Stored(pad_rows(hidden), len(hidden)), Targets.of(values, weights))
    np.testing.assert_allclose(gram.hidden, hidden.T * weights @ hidden, rtol=1e-12)
    np.testing.assert_allclose(gram.targets, hidden.T * weights @ values, rtol=1e-12)
