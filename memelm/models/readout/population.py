"""The ridge strength for a readout that must serve chips which it has never seen."""

import jax
import numpy as np

from memelm.core.arrays import Array, float64
from memelm.models.readout.activation_blocks import Activations, Hidden, Stored
from memelm.models.readout.activation_subsets import gather, members
from memelm.models.readout.gram import Gram, Targets
from memelm.models.readout.ridge import Spectrum, shifted_inverse

_FOLDS = 4


@float64
def population_alpha(teachers: Hidden, targets: Targets, n_hidden: int) -> float:
    """The alpha with the least squared error on held-out rows of held-out chips.

    Leaving out one row of one chip would not do: the same row of the other chips, and the chip's other rows,
    would give its answer away. A layer of several members is judged by its first `n_hidden` neurons.
    """
    n_chips, n_rows = len(teachers.layers), teachers.X.shape[0]
    if teachers.keep().keeps:
        teachers.read_ahead()
    folds = min(_FOLDS, n_chips, n_rows)
    row_folds = np.random.default_rng(0).permutation(n_rows) % folds
    fitted: dict[int, Gram] = {}
    held_out: dict[int, Gram] = {}
    for chip_fold, row_fold in np.ndindex(folds, folds):
        chips, rows = np.arange(chip_fold, n_chips, folds), np.flatnonzero(row_folds == row_fold)
        part = _part(teachers, chips, rows, n_hidden)
        gram = jax.tree.map(np.asarray, Gram.of(part, targets.take(rows).stacked(len(chips))))
        if chip_fold == row_fold:
            held_out[chip_fold] = gram
        for fold in set(range(folds)) - {chip_fold, row_fold}:
            fitted[fold] = fitted[fold] + gram if fold in fitted else gram
    spectra = {fold: Spectrum.of_gram(gram) for fold, gram in fitted.items()} or {0: Spectrum.of_gram(gram)}
    alphas = max((spectrum.alphas for spectrum in spectra.values()), key=np.max)
    errors = sum(np.asarray(_errors(spectrum, held_out[fold], alphas)) for fold, spectrum in spectra.items())
    return float(alphas[np.argmin(errors)])


def _part(teachers: Hidden, chips: np.ndarray, rows: np.ndarray, n_hidden: int) -> Activations:
    """Reading costs more than the sums, so where all reads fit in memory each is made once."""
    if teachers.keeps:
        stacked = np.add.outer(chips * teachers.X.shape[0], rows).ravel()
        return Stored(np.asarray(gather(teachers, stacked))[:, :n_hidden], len(stacked))
    hidden = Hidden([teachers.layers[chip] for chip in chips], teachers.X[rows], teachers.n_hidden, rows)
    return hidden if hidden.n_hidden == n_hidden else next(members(hidden, n_hidden))


@jax.jit
def _errors(spectrum: Spectrum, held_out: Gram, alphas: Array) -> Array:
    """|H W - T|² for each alpha's weights W, less the constant |T|²."""
    vectors, inverse = spectrum.vectors, shifted_inverse(spectrum.values, alphas)
    squares = (vectors.T @ held_out.hidden @ vectors) * (spectrum.targets @ spectrum.targets.T)
    products = (spectrum.targets * (vectors.T @ held_out.targets)).sum(axis=1)
    return (inverse * (squares @ inverse)).sum(axis=0) - 2 * products @ inverse
