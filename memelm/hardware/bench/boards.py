"""What is done in software for a board that has no neurons, or no negative supply."""

from dataclasses import replace

import jax
import numpy as np

from memelm.core.arrays import Array, Rows, float64, pad_rows
from memelm.core.blueprint import Blueprint
from memelm.hardware.calibration import calibrate
from memelm.hardware.layer import ChipLayer
from memelm.hardware.periphery.converters import Quantiser
from memelm.hardware.tables.design import DesignTables

_EXCESS = 10  # no chip of a design conducts this many times more than with every cell at g_max


def for_positive_inputs(design: DesignTables, plan: Blueprint, rows: Rows) -> ChipLayer:
    """The same layer on inputs u = (x + 1) / 2, from 0 to 1:  W x + b = 2 W u + (b - Σ W)."""
    scale, weights = plan.scale, np.asarray(plan.weights)
    limit = scale.limit and (scale.limit + 1) / 2
    shifted = replace(
        plan,
        scale=replace(scale, centre=scale.centre - scale.span, span=2 * scale.span, limit=limit),
        weights=2 * weights,
        bias=plan.bias - weights.sum(axis=0),
    )
    layer, bits = calibrate(design, shifted, rows), design.converters.input_bits
    dac = None if bits is None else Quantiser(0.0, 1.0, 2.0**bits)
    return replace(layer, drivers=replace(layer.drivers, dac=dac))


def check_amperes(nominal: ChipLayer, currents: np.ndarray) -> None:
    """Currents in mA or µA would saturate every neuron, and say nothing. A few shorted columns pass."""
    volts = max(nominal.drivers.read_voltage, nominal.drivers.bias_voltage)
    most = float(volts * nominal.array.shape[0] * np.max(nominal.array.conductance))
    if (typical := np.median(np.abs(currents), axis=-1).max(initial=0)) > _EXCESS * most:
        raise ValueError(
            f"The columns' currents are about {typical:.3g}, and this design's stay below {most:.3g} A. "
            "Give them in amperes, and the cells' real range under [device]."
        )


def simulated_neurons(nominal: ChipLayer, currents: np.ndarray) -> np.ndarray:
    """From measured column currents, (n, cols), to activations, (n, n_hidden)."""
    layer = replace(nominal, neurons=nominal.neurons.prepared())
    return np.asarray(_after_columns(layer, pad_rows(currents)))[: len(currents)]


@float64
@jax.jit
def _after_columns(layer: ChipLayer, currents: Array) -> Array:
    outputs = layer.neuron(layer.amplifiers(layer.mapping.combine(currents)))
    return outputs if layer.adc is None else layer.adc(outputs)
