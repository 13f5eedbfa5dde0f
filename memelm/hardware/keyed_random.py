"""Random numbers that depend only on a seed, an effect and a position.

Changing the tile size, the batch, the precision or another effect therefore leaves each draw alone.
"""

import math
import zlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfinv
from jax.typing import DTypeLike
from scipy import special

from memelm.core.arrays import Array, Values, is_traced
from memelm.core.hashing import fingerprints, mix
from memelm.core.tracing import unfused


class Noise(NamedTuple):
    """The source of all that changes from one read to the next."""

    key: Array
    reads: Array  # (n,), a number that tells each input from the others

    @classmethod
    def of(cls, key: Array, inputs: Array, reads: Array | None) -> "Noise":
        """A read in training is known by its number. Any other is known by its inputs, so that it repeats."""
        if reads is None:
            return cls(key, fingerprints(inputs))
        if reads.dtype == np.uint32:
            return cls(key, reads)
        is_training = reads[0] >= 0  # not a Python branch, so that both kinds share compiled code
        return cls(
            jnp.where(is_training, mix(~key), key),
            jnp.where(is_training, jnp.uint32(reads), fingerprints(inputs)),
        )

    def __call__(self, effect: str, shape: tuple[int, ...]) -> Array:
        """Standard normal draws. An equal share of the first axis belongs to each of `reads` in turn."""
        hashes = _hashes(self.key, effect, self.reads, math.prod(shape) // len(self.reads))
        # Fused with a narrow layer's outputs, the draws would not be vectorised.
        return unfused(_noise_draws, *hashes).reshape(shape)


def _noise_draws(by_row: Array, by_col: Array) -> Array:
    return normal_quantile(_shares(by_row, by_col, jnp.float32))


def seed_key(*seeds: int | Array) -> Array:
    """Two well-mixed 32-bit words from whole numbers of any size, which may be traced."""
    if not is_traced(seeds):
        first, *rest = map(int, seeds)
        return np.random.SeedSequence(first, spawn_key=rest).generate_state(2)
    # A callback may run where 64-bit types are off, so each number travels as two words.
    words = jnp.stack([_words(seed) for seed in seeds])
    return jax.pure_callback(_key_of, jax.ShapeDtypeStruct((2,), np.uint32), words, vmap_method="sequential")


def _key_of(words: Array) -> Array:
    # NumPy only: a JAX operation inside a callback can wait for ever on the code that called it.
    return seed_key(*(high << 32 | low for high, low in np.asarray(words).tolist()))


def _words(seed: int | Array) -> Array:
    if not is_traced(seed):
        return np.array(divmod(int(seed), 2**32), np.uint32)
    return jnp.array([seed >> 16 >> 16, seed]).astype(np.uint32)


def uniform(key: Array, effect: str, rows: Array, n_cols: int) -> Array:
    """Draws strictly inside (0, 1), shape (len(rows), n_cols). `rows` holds indices or fingerprints."""
    return _shares(*_hashes(key, effect, rows, n_cols), float)


def _hashes(key: Array, effect: str, rows: Array, n_cols: int) -> tuple[Array, Array]:
    salt = np.uint32(zlib.crc32(effect.encode()))
    by_row = mix(mix(jnp.asarray(rows, jnp.uint32) ^ key[0]) + salt)
    return by_row, mix(mix(jnp.arange(n_cols, dtype=jnp.uint32) + salt) ^ key[1])


def _shares(by_row: Array, by_col: Array, dtype: DTypeLike) -> Array:
    return ((mix(by_row[:, None] + by_col) >> 9).astype(jnp.int32).astype(dtype) + 0.5) * 2.0**-23


def normal(key: Array, effect: str, rows: Array, n_cols: int) -> Array:
    """Standard normal draws, keyed as in `uniform`."""
    return 2**0.5 * erfinv(2 * uniform(key, effect, rows, n_cols) - 1)


def normal_quantile(shares: Array) -> Array:
    """Where the standard normal distribution reaches each share u. Twice as quick as `erfinv` in float32.

    quantile = (2u - 1) P(s)        s = sqrt(-ln(4u (1 - u))), which is below 4 for any of our draws
    """
    place = jnp.sqrt(jnp.abs(jnp.log(4 * shares * (1 - shares)))) / 2 - 1  # from -1 to 1
    polynomial: Values = _QUANTILE_TERMS[0]
    for term in _QUANTILE_TERMS[1:]:
        polynomial = polynomial * place + term
    return (2 * shares - 1) * polynomial


def _quantile_terms(degree: int) -> list[float]:
    """Of P, the highest first. At Chebyshev's nodes its error is even throughout."""
    places = np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    centred = np.sqrt(-np.expm1(-((2 * places + 2) ** 2)))  # 2u - 1
    return np.polyfit(places, special.ndtri((1 + centred) / 2) / centred, degree).tolist()


_QUANTILE_TERMS = _quantile_terms(16)  # enough to err about as much as float32 rounds


def lognormal(sigma: Values, draws: Array) -> Array:
    """Factors whose logarithm has this deviation. They stay finite and positive at any `sigma`."""
    return jnp.exp(jnp.clip(sigma * draws, -15, 15))
