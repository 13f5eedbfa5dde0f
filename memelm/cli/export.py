"""`memelm export`: a saved model's netlist and table of cells."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from memelm.cli import options

DEFAULT_OUT = Path("memelm-export")  # not a run's folder, whose report describes the netlist beside it

Vectors = Annotated[int, Option(min=1, help="How many input vectors, or examples for a network, to apply.")]
Inputs = Annotated[
    Path | None,
    Argument(
        metavar="[DATA]", help="A file whose first rows are applied. Default: inputs in the training range."
    ),
]


def command(
    model: options.ModelFile,
    data: Inputs = None,
    vectors: Vectors = 4,
    out: options.OutFolder = DEFAULT_OUT,
) -> None:
    """Write a model's chip as netlists for ngspice, plain SPICE and Verilog-A, and a table of its cells."""
    from memelm.cli.data import check_not_an_input
    from memelm.spice.exporting import export, exported_in

    for name in exported_in(out):
        check_not_an_input(out / name, model, data)
    circuit, inputs = circuit_and_inputs(model, data, vectors)
    export(circuit, inputs, out)
    names = sorted(name for name in exported_in(out) if "/" not in name and (out / name).exists())
    if "layers.csv" in names:
        names = ["each layer's netlists and cells", "and layers.csv, which lists them,"]
    echo(f"Wrote {', '.join(names)} in {out}. A netlist's header says how to run it.")


def circuit_and_inputs(path: Path, data: Path | None, count: int) -> tuple[Any, Any]:
    """A saved model, or its circuit, and `count` rows that it takes."""
    import numpy as np

    import memelm
    from memelm.cli.data import rows_for
    from memelm.core.circuit import HasTaps
    from memelm.hardware.circuit import chip_circuit

    model = memelm.load(path)
    try:
        circuit = chip_circuit(model)
    except ValueError:
        circuit = None
    if circuit is None or not circuit.layers:
        raise ValueError(f"{path} is not on a simulated chip. Train an ELM or a network with --design.")
    if data is not None:
        return model, rows_for(model, data)[:count]
    scale, random = circuit.layers[0].scale, np.random.default_rng(0)
    if not isinstance(model, HasTaps):
        return circuit, scale.inverse(random.uniform(-0.5, 0.5, (count, len(scale.centre))))
    echo("The inputs are random. Name DATA to give the layers real activations.", err=True)
    return model, _random_examples(model, count, np.max(scale.span), random)


def _random_examples(network: Any, count: int, peak: float, random: Any) -> Any:
    """Whole numbers may look up a table of any length, so they are all 0."""
    is_real = network.dtype_.startswith("float")
    return random.uniform(0, peak * is_real, (count, *network.input_shape_))
