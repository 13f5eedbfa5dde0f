"""A design drawn as a circuit."""

import pandas as pd
from matplotlib.axes import Axes

from memelm.core.units import si
from memelm.hardware.array.wires import Wires
from memelm.hardware.circuit import simulated
from memelm.hardware.layer import ChipLayer
from memelm.hardware.neurons.base import Neuron
from memelm.hardware.tables.design import DesignTables
from memelm.hardware.tables.neuron import NeuronDesign
from memelm.report.figures.symbols import Sheet
from memelm.report.plot import PAGE, Plot

_WIDTH, _HEIGHT = 940, 420
_LONGEST_NOTE = 34  # letters; the table has the whole of it
_ROWS = {"x1": 44, "x2": 106, "bias": 168}
# For each mapping, where its columns lie and what they carry.
_COLUMNS = {
    "pairs": {215: "I+", 295: "I−", 375: "I+", 455: "I−"},
    "two-arrays": {215: "I+", 285: "I+", 405: "I−", 475: "I−"},
    "offset": {215: "I+", 295: "I+", 375: "reference"},
}
# And each neuron's two columns, with where it subtracts them: at x, and so far below the amplifiers.
_SUBTRACTIONS = {
    "pairs": [(215, 295, 255, 16), (375, 455, 415, 16)],
    "two-arrays": [(215, 405, 310, 62), (285, 475, 440, 16)],
    "offset": [(215, 375, 215, 62), (295, 375, 295, 16)],
}
_HEADINGS = {"Array": (520, 25), "Wires": (755, 25), "Neuron": (520, 170), "Amplifiers": (755, 170)}
# Under each heading, the specification's quantities that it quotes.
_QUOTED = {
    "Array": {"Peak row voltage": "rows peak at ±{}"},
    "Amplifiers": {"Peak difference swing": "output peaks at ±{}", "Settling time": "settle in {}"},
    "Neuron": {"Pulse bias": "pulse centred on {}", "Peak neuron voltage": "peak voltage {}"},
}


def schematic(
    design: DesignTables, layer: ChipLayer | None = None, specification: pd.DataFrame | None = None
) -> Plot:
    """Two neurons' path, labelled with the design's values.

    A layer adds its sizes and its feedback resistor, and its specification the voltages that it meets.
    """
    layer = layer and simulated(layer)
    is_digital = design.converters.column_adc_bits is not None
    neuron = (design.neuron or NeuronDesign()).build() if layer is None else layer.neuron
    notes = {
        "Array": _array_notes(design, layer),
        "Wires": _wire_notes(design),
        "Neuron": ["a digital activation"] if is_digital else neuron.describe(),
        "Amplifiers": [f"{si(float(layer.amplifiers.r_feedback), 'Ω')} feedback"] if layer else [],
    }
    figures = {} if specification is None else specification["text"]
    for heading, quoted in _QUOTED.items():
        notes[heading] += [line.format(figures[name]) for name, line in quoted.items() if name in figures]
    rows = [(heading, note) for heading, lines in notes.items() for note in lines]
    # With offset mapping each column has an ADC of its own, before the subtraction.
    adc_room = 30 * (is_digital and design.array.mapping == "offset")

    def paint(table: pd.DataFrame, axes: Axes) -> None:
        axes.set(xlim=(0, _WIDTH), ylim=(_HEIGHT + adc_room, 0), aspect="equal")
        axes.set_axis_off()
        sheet = Sheet(axes)
        _draw_rows(sheet, design)
        _draw_columns(sheet, design, adc_room)
        _draw_neurons(sheet, design, _stages(design, neuron), 300 + adc_room)
        for heading, lines in table.groupby("part")["note"]:
            x, y = _HEADINGS[str(heading)]
            sheet.label(x, y, str(heading), "left", weight="bold")
            for number, line in enumerate(lines, 1):
                sheet.label(
                    x, y + 19 * number, line[:_LONGEST_NOTE] + "…" * (len(line) > _LONGEST_NOTE), "left"
                )

    caption = "The circuit, from two features and the bias to two neurons."
    size = PAGE, PAGE * (_HEIGHT + adc_room) / _WIDTH
    return Plot(pd.DataFrame(rows, columns=["part", "note"]), paint, caption, size)


def _draw_rows(sheet: Sheet, design: DesignTables) -> None:
    """The drivers, the row wires and the cells."""
    converters, wires = design.converters, design.array.wires() or Wires()
    taps = [x - 34 for x in _COLUMNS[design.array.mapping]]
    # Each array's row: its two ends, and its driver's resistor.
    arrays = [(96, taps[-1], 122)]
    if design.array.mapping == "two-arrays":
        arrays = [(96, taps[1], 122), (308, taps[-1], 323)]
    sheet.label(71, 18, _bits(converters.input_bits) + ", in slices" * (converters.input_slices is not None))
    for name, y in _ROWS.items():
        sheet.box(71, y, name if name == "bias" else "DAC", 50)
        if name != "bias":
            sheet.label(16, y, name)
            sheet.wire((30, y), (46, y))
        if len(arrays) > 1:
            sheet.label(306, y - 13, name, "left")
        for start, end, driver in arrays:
            sheet.wire((start, y), (end, y))
            if wires.r_driver:
                sheet.resistor(driver, y)
        for x in taps:
            sheet.wire((x, y), (x + 34, y + 34))
            sheet.memristor(x + 17, y + 17, 45)
            sheet.junction(x, y)
            sheet.junction(x + 34, y + 34)
            if wires.r_row:
                sheet.resistor(x - 23, y)


def _draw_columns(sheet: Sheet, design: DesignTables, adc_room: int) -> None:
    """The column wires, down through their amplifiers."""
    wires = design.array.wires() or Wires()
    resistors = [y + 49 for y in _ROWS.values()] * bool(wires.r_col) + [243] * bool(wires.r_sense)
    for x, current in _COLUMNS[design.array.mapping].items():
        sheet.wire((x, _ROWS["x1"] + 34), (x, 300 + adc_room))
        for y in resistors:
            sheet.resistor(x, y, 90)
        sheet.amplifier(x, 264)
        sheet.label(x + 16, 282, current, "left")
        if adc_room:
            sheet.box(x, 318, "ADC", 50)
    sheet.label(176, 278, "virtual grounds", "right")
    if adc_room:
        sheet.label(176, 318, _bits(design.converters.column_adc_bits), "right")


def _draw_neurons(sheet: Sheet, design: DesignTables, stages: list[tuple[str, str]], top: int) -> None:
    """From the foot of the columns, at `top`, to the readout."""
    places = [500 + 300 * (at + 0.5) / len(stages) for at in range(len(stages))]
    lines = top + 85, top + 45
    for (left, right, x, drop), y in zip(_SUBTRACTIONS[design.array.mapping], lines, strict=True):
        sheet.wire((left, top), (left, top + drop), (right, top + drop), (right, top))
        sheet.wire((x, top + drop), (x, y), (810, y))
        sheet.subtraction(x, top + drop)
        for middle, (symbol, _) in zip(places, stages, strict=True):
            if symbol == "memristor":
                sheet.memristor(middle, y, scale=1.7)
            else:
                sheet.box(middle, y, symbol)
    for middle, (_, caption) in zip(places, stages, strict=True):
        sheet.label(middle, top + 16, caption)
    sheet.label(855, top + 16, "digital" if design.readout is None else "crossbar")
    sheet.box(855, top + 65, "readout", 90, 70)


def _stages(design: DesignTables, neuron: Neuron) -> list[tuple[str, str]]:
    """What follows a subtraction: each stage's symbol, and its caption."""
    converters = design.converters
    if converters.column_adc_bits is not None:
        stages = [("ADC", _bits(converters.column_adc_bits))] * (design.array.mapping != "offset")
        stages += [("add", "reads, tiles"), ("f(z)", "digital")]
    elif neuron.symbol == "memristor":
        stages = [("pulse", ""), ("memristor", "neurons")]
    else:
        stages = [("f(z)", "neurons")]
    needs_adc = design.readout is None and converters.column_adc_bits is None
    return stages + [("ADC", _bits(converters.adc_bits))] * (needs_adc or converters.adc_bits is not None)


def _bits(count: int | None) -> str:
    return f"{count} bits" if count else "ideal"


def _array_notes(design: DesignTables, layer: ChipLayer | None) -> list[str]:
    array = design.array
    notes = [f"cells from {si(design.device.g_min, 'S')} to {si(design.device.g_max, 'S')}"]
    if array.tile_rows or array.tile_cols:
        notes.append(f"tiles of {array.tile_rows or 'all'} × {array.tile_cols or 'all'}")
    if design.cell.laws:
        notes.append("nonlinear cells")
    if layer is not None:
        rows, cols = layer.array.shape
        notes.append(f"{rows} × {cols} cells, {layer.n_outputs} neurons")
    return [*notes, f"read voltage {si(array.read_voltage, 'V')}"]


def _wire_notes(design: DesignTables) -> list[str]:
    places = {
        "r_row": "per row segment",
        "r_col": "per column segment",
        "r_driver": "driver",
        "r_sense": "sense",
        "r_access": "access, per cell",
    }
    wires = design.array.wires() or Wires()
    notes = [f"{si(ohms, 'Ω')} {place}" for key, place in places.items() if (ohms := getattr(wires, key))]
    return notes or ["no resistance"]
