"""What puts a layer's inputs on its rows."""

import math
from functools import reduce

import jax

from memelm.core.arrays import Array, Values, is_traced, pytree, static
from memelm.core.tracing import computed_once, straight_through
from memelm.hardware.keyed_random import Noise
from memelm.hardware.omissions import not_in_netlist
from memelm.hardware.periphery.converters import Quantiser


@pytree
class InputSlices:
    """An input's magnitude has `bits` bits, which are applied `per_read` at a time, with its sign."""

    bits: int = static()
    per_read: int = static()

    @property
    def significance(self) -> list[float]:
        """What each read at full scale is worth, the least significant first."""
        base, top = 2.0**self.per_read, 2.0**self.bits - 1
        return [base**read * (base - 1) / top for read in range(math.ceil(self.bits / self.per_read))]

    def split(self, inputs: Array) -> Array:
        """From -1 to 1, (n, ...), to (n x reads, ...), with each input's reads side by side."""
        xp, base, count = inputs.__array_namespace__(), 2.0**self.per_read, len(self.significance)
        places = xp.asarray([base**-read for read in range(count)], inputs.dtype).reshape(
            -1, *[1] * (inputs.ndim - 1)
        )
        codes = computed_once(xp.round(inputs * (2.0**self.bits - 1)))[:, None]
        shifted = xp.floor(xp.abs(codes) * places)
        # The top digit is not wrapped, since float32 may round the top code of many bits up.
        higher = xp.floor(shifted / base) * xp.asarray([base] * (count - 1) + [0], inputs.dtype).reshape(
            places.shape
        )
        digits = xp.copysign(shifted - higher, codes) / (base - 1)
        evenly = xp.broadcast_to(inputs[:, None] / sum(self.significance), digits.shape)
        return straight_through(digits, evenly).reshape(-1, *inputs.shape[1:])

    def join(self, results: Array, n: int, is_noisy: bool = False) -> Array:
        """Shift and add the reads of `n` inputs, (n x reads x windows, outputs)."""
        xp, outputs = results.__array_namespace__(), results.shape[-1]
        worths = xp.asarray(self.significance, results.dtype)
        by_read = results.reshape(n, len(worths), -1, outputs)  # XLA vectorises along the outputs

        def add(total: Array, read: int | Array) -> Array:
            return total + worths[read] * by_read[:, read]

        total = xp.zeros_like(by_read[:, 0])
        if is_noisy and is_traced(results):  # XLA is a fifth slower on one long sum of such terms
            total = jax.lax.fori_loop(0, len(worths), lambda read, total: add(total, read), total)
        else:
            total = reduce(add, range(len(worths)), total)
        return total.reshape(-1, outputs)


@pytree
class Drivers:
    """A row for each input, and then any rows of the bias, at a fixed voltage."""

    read_voltage: Values  # V at an input of 1
    bias_voltage: Values
    bias_rows: int = static(default=1)
    dac: Quantiser | None = not_in_netlist("the DAC (the sources hold its rounded voltages)", in_sources=True)
    limit: float | None = None  # V, of either sign
    slices: InputSlices | None = not_in_netlist("the inputs' slices (the sources hold whole inputs)")

    @property
    def reads(self) -> int:
        """For each input."""
        return 1 if self.slices is None else len(self.slices.significance)

    def __call__(self, inputs: Array, noise: Noise) -> Array:
        """Scaled inputs, (n, ..., features), to volts, (n x reads, ..., rows)."""
        xp, bias_voltage = inputs.__array_namespace__(), self.bias_voltage
        inputs = inputs if self.dac is None else self.dac(inputs)
        if self.slices is not None:
            inputs, bias_voltage = self.slices.split(inputs), bias_voltage / sum(self.slices.significance)
        voltages = self.read_voltage * inputs
        if self.limit is not None:
            voltages = xp.clip(voltages, -self.limit, self.limit)
        if not self.bias_rows:
            return voltages
        return xp.pad(voltages, ((0, 0), (0, self.bias_rows)), constant_values=bias_voltage)
