"""`memelm verify`: a saved model's chip against ngspice."""

import re
from typing import Annotated

from typer import Exit, Option, echo

from memelm.cli import options
from memelm.cli.export import Inputs, Vectors, circuit_and_inputs
from memelm.cli.progress import progress_bar


def command(
    model: options.ModelFile,
    data: Inputs = None,
    vectors: Vectors = 4,
    tiles: Annotated[
        str | None, Option(metavar="N|all", help="How many tiles of each of a network's layers. Default: 1.")
    ] = None,
    pulse: Annotated[
        bool, Option("--pulse", help="Check the write of the first tile's far corner, in place of a read.")
    ] = False,
) -> None:
    """Check a model's chip in ngspice, or tiles of a network's layers. Exits with 1 unless they agree."""
    if tiles is not None and not re.fullmatch(r"[1-9]\d*|all", tiles):
        raise ValueError(f"--tiles takes a count from 1, or all; got {tiles!r}.")
    if pulse and (data or tiles):
        raise ValueError("--pulse writes one cell of the first tile. Leave out DATA and --tiles.")
    from memelm.core.circuit import HasTaps
    from memelm.hardware.circuit import chip_circuit
    from memelm.hardware.writing.margin import far_corner_pulse
    from memelm.spice.verification import verify

    circuit, inputs = circuit_and_inputs(model, data, vectors)
    if tiles and not isinstance(circuit, HasTaps):
        raise ValueError("--tiles is for a network. Every tile of this model is checked.")
    with progress_bar("Checking in ngspice"):
        layer, count = chip_circuit(circuit).layers[0], None if tiles == "all" else int(tiles or 1)
        verification = (
            verify(far_corner_pulse(layer.design, layer.array)) if pulse else verify(circuit, inputs, count)
        )
    echo(verification)
    if not verification.passed:
        raise Exit(1)
