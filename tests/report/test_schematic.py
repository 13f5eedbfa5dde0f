import numpy as np
import pytest
from matplotlib.colors import same_color

from memelm import Design, ELMClassifier, specification
from memelm.report.figures.schematic import schematic
from memelm.report.plot import COLOURS


def drawn(design, *known):
    """The drawing's words, and how many wire resistors it shows."""
    (axes,) = schematic(design, *known).figure().axes
    resistors = [patch for patch in axes.patches if same_color(patch.get_edgecolor(), COLOURS[0])]
    return " | ".join(text.get_text() for text in axes.texts), len(resistors)


def test_it_shows_the_designs_values():
    words, resistors = drawn(Design.preset("textbook").updated({"array.r_col": 7.0, "array.r_driver": 50.0}))
    for expected in (
        "1 µS to 100 µS",
        "2.5 Ω per row",
        "7 Ω per column",
        "64 × 64",
        "8 bits",
        "1.42 s pulse",
    ):
        assert expected in words
    assert resistors == 12 + 12 + 3


def test_ideal_hardware_has_no_resistors():
    words, resistors = drawn(Design())
    assert "no resistance" in words and "ideal" in words and not resistors


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"array": {"mapping": "offset"}}, "reference"),
        ({"array": {"node_nm": 32}}, "per row segment"),
        ({"cell": {"sinh_v0": 0.25}}, "nonlinear"),
        ({"readout": {}}, "crossbar"),
        ({"neuron": {"model": "vteam"}}, "VTEAM"),
    ],
)
def test_it_follows_the_kind_of_circuit(tables, expected):
    assert expected in drawn(Design(**tables))[0]
    assert expected not in drawn(Design())[0]


def test_a_layer_adds_its_size_and_its_own_neuron():
    model = ELMClassifier(n_hidden=3, activation="tanh", hardware=Design().chip()).fit(
        np.eye(4), [0, 1, 0, 1]
    )
    words, _ = drawn(Design(), model.layer_)
    assert "5 × 6 cells, 3 neurons" in words and "Tanh" in words and "pulse" not in words


def test_its_voltages_and_resistor_are_the_specifications():
    design, X = Design(), np.eye(4)
    model = ELMClassifier(n_hidden=3, hardware=design.chip(), random_state=0).fit(X, [0, 1, 0, 1])
    sheet = specification(model, design, 3 * X)  # beyond the training range, so past the read voltage
    assert sheet["value"]["Peak row voltage"] > 1.1 * design.array.read_voltage
    words, text = drawn(design, model.layer_, sheet)[0], sheet["text"]
    assert f"rows peak at ±{text['Peak row voltage']}" in words
    assert f"{text['Feedback resistor']} feedback" in words
    for quantity in "Peak difference swing", "Settling time", "Pulse bias", "Peak neuron voltage":
        assert text[quantity] in words


@pytest.mark.parametrize(("mapping", "adcs", "bias_rows"), [("two-arrays", 2, 2), ("offset", 3, 1)])
def test_the_macro_has_column_adcs_and_no_analogue_neuron(mapping, adcs, bias_rows):
    design = Design.preset("macro").updated({"array.mapping": mapping, "converters.column_adc_bits": 6})
    words = drawn(design)[0].split(" | ")
    assert (words.count("ADC"), words.count("bias")) == (adcs, bias_rows)
    assert {"6 bits", "a digital activation"} <= set(words) and not {"pulse", "ideal"} & set(words)
