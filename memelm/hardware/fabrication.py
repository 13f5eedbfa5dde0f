"""From a nominal layer to one chip's: its faults, wires and noise. `jit`, `vmap` and `grad` pass through."""

import math
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from memelm.core.arrays import Array, Values, float64, is_traced, namespace
from memelm.core.tracing import require
from memelm.hardware.array.mapping import Mapping
from memelm.hardware.array.noise_floor import NoiseFloor
from memelm.hardware.array.solvers.linear import attenuation
from memelm.hardware.array.tiles import TiledArray
from memelm.hardware.keyed_random import lognormal, normal
from memelm.hardware.layer import ChipLayer
from memelm.hardware.neurons.bank import NeuronBank
from memelm.hardware.periphery.amplifiers import Amplifiers
from memelm.hardware.periphery.converters import ColumnADCs
from memelm.hardware.programming.cell_errors import Programmed, Programming
from memelm.hardware.tables.design import DesignTables
from memelm.hardware.writing.in_place import InPlace


def fabricate(design: DesignTables, nominal: ChipLayer, key: Array, read_key: Array) -> ChipLayer:
    """`key` fixes the lasting faults, and `read_key` the noise."""
    wired = replace(nominal.array, wires=design.array.wires())
    programming = programming_of(design)
    if design.device.write_verify and design.device.write_verify.scheme:
        programming = replace(programming, writer=InPlace.of(design, wired, nominal.mapping))
    cells = _cells(wired, nominal.mapping, programming, key)
    if cells.writing is not None and cells.writing.energy is not None:
        failure = "A pulse of write-verify did not converge. Check the cells' model up to max_voltage."
        require(namespace(cells).isfinite(cells.conductance + cells.writing.energy).all(), failure)
    if cells.writing is not None and not is_traced(cells):
        cells.writing.warn_if_most_missed()
    temperature = design.variation.temperature
    return replace(
        nominal,
        array=replace(wired, conductance=cells.conductance, read_sigma=cells.read_sigma),
        amplifiers=_amplifiers(design, nominal, key),
        column_adcs=_column_adcs(design, nominal, key),
        neurons=_neurons(design, nominal, key),
        read_key=read_key,
        noise_floor=None if temperature is None else NoiseFloor(temperature, design.amplifier.gain_bandwidth),
        writing=cells.writing,
        design=design,
    )


def programming_of(design: DesignTables) -> Programming:
    device, variation = design.device, design.variation
    return Programming(
        g_min=device.g_min,
        g_max=device.g_max,
        sigma=variation.programming_sigma or 0.0,
        stuck_off=variation.stuck_off or 0.0,
        stuck_on=variation.stuck_on or 0.0,
        read_share=variation.read_sigma,
        statistics=device.cell_statistics(),
        writer=device.writer(design.array.read_voltage, design.cell.memristor),
        drift=device.drift,
        age=device.age,
    )


@float64
@jax.jit
def _cells(targets: TiledArray, mapping: Mapping, programming: Programming, key: Array) -> Programmed:
    """The cells, with their read noise as it reaches the columns' ends."""
    if (order := mapping.logical_order(targets.shape[1])) is None:
        cells = programming.write(targets.conductance, key)
    else:
        cells = programming.write(targets.conductance[:, order], key)
        cells = jax.tree.map(lambda part: part[:, np.argsort(order)], cells)
    if cells.read_sigma is None or targets.wires is None:
        return cells
    reach = replace(targets, conductance=cells.conductance).by_tile(attenuation)
    return replace(cells, read_sigma=cells.read_sigma * reach)


def _amplifiers(design: DesignTables, nominal: ChipLayer, key: Array) -> Amplifiers:
    table, amplifiers = design.amplifier, nominal.amplifiers
    if nominal.column_adcs is not None or not table.has_mismatch:
        return amplifiers
    sigmas = table.gain_sigma or 0.0, amplifiers.transimpedance * (table.offset_sigma or 0.0)
    gain, offset = _amplifier_spread(key, (nominal.n_outputs,), *sigmas)
    return replace(amplifiers, gain=gain, offset=offset)


def _column_adcs(design: DesignTables, nominal: ChipLayer, key: Array) -> ColumnADCs | None:
    table, adcs = design.amplifier, nominal.column_adcs
    if adcs is None or not table.has_mismatch:
        return adcs
    gain, offset = _amplifier_spread(
        key, nominal.sensed_shape, table.gain_sigma or 0.0, table.offset_sigma or 0.0
    )
    return replace(adcs, gain=gain, offset=offset)


def _neurons(design: DesignTables, nominal: ChipLayer, key: Array) -> NeuronBank:
    if nominal.neurons.is_digital:
        return nominal.neurons
    table = design.variation
    sigmas = table.neuron_speed_sigma or 0.0, table.neuron_resistance_sigma or 0.0
    speed, resistance = _neuron_spread(key, nominal.n_outputs, *sigmas)
    return NeuronBank(
        nominal.neuron,
        speed,
        resistance,
        cycle_speed_sigma=table.cycle_speed_sigma,
        reset_sigma=table.reset_sigma,
        cycle_resistance_sigma=table.cycle_resistance_sigma,
    )


@float64
@jax.jit(static_argnames="shape")
def _amplifier_spread(
    key: Array, shape: tuple[int, ...], gain_sigma: Values, offset_sigma: Values
) -> tuple[Array, Array]:
    gain, offset = normal(key, "amplifier", jnp.arange(2), math.prod(shape)).reshape(2, *shape)
    return lognormal(gain_sigma, gain), offset_sigma * offset


@float64
@jax.jit(static_argnames="count")
def _neuron_spread(
    key: Array, count: int, speed_sigma: Values, resistance_sigma: Values
) -> tuple[Array, Array]:
    speed, resistance = normal(key, "neuron", jnp.arange(2), count)
    return lognormal(speed_sigma, speed), lognormal(resistance_sigma, resistance)
