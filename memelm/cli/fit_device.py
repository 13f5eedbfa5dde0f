"""memelm fit-device"""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, echo

from memelm.cli import options
from memelm.cli.progress import progress_bar

_FIGURES = "fit-figures"

Columns = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN", help="A name, or a number from 1; repeat it for sweeps that stand side by side."
    ),
]
Unit = Annotated[
    str | None, Option(metavar="UNIT", help="Such as mV, uA or ms, where the file does not say.")
]


def command(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Measurements, as an instrument saved them.")
    ],
    out: options.OutFolder = options.DEFAULT_OUT,
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="KIND[:KEY=VALUE,...]",
            help="What each file holds, or all: iv, levels, retention, endurance or pulses.",
        ),
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="hp, vteam, yakopcic, extended or gap. Default: all.")
    ] = None,
    voltage: Columns = None,
    current: Columns = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="A name, or a number from 1.")] = None,
    voltage_unit: Unit = None,
    current_unit: Unit = None,
    time_unit: Unit = None,
    cell: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that names each row's device.")
    ] = None,
    side_by_side: Annotated[
        Literal["cycles", "devices"] | None,
        Option(help="What columns side by side are. Default: by their labels."),
    ] = None,
    sheet: Annotated[
        str | None, Option(help="One sheet of a workbook, or one array. Default: all visible ones.")
    ] = None,
    shunt: Annotated[
        float | None, Option(metavar="OHMS", help="The current column is the voltage across this resistor.")
    ] = None,
    compliance: Annotated[
        float | None, Option(metavar="AMPERES", help="The source's limit. Default: found from a plateau.")
    ] = None,
    read_voltage: Annotated[float | None, Option(help="Default: 0.1 V, or half the switching onset.")] = None,
    join: Annotated[bool, Option("--join", help="The files are parts of one device's measurement.")] = False,
    use_poor_fit: Annotated[
        bool, Option("--use-poor-fit", help="Make a fit the neuron even if it is past its limits.")
    ] = False,
    pdf: options.Pdf = False,
    seed: Annotated[int, Option(min=0, help="Seeds the search's starting points.")] = 0,
) -> None:
    """Fit device models to measurements, and write a plot, a SPICE subcircuit and a design."""
    from memelm.core.files import staged_folder
    from memelm.devices.fitting.fit import fit_device
    from memelm.devices.measurements.load import sweeps_of
    from memelm.hardware.from_measurements.characterisation import characterise
    from memelm.readers.measurements.columns import NoColumns
    from memelm.readers.measurements.source import KIND_HINT
    from memelm.report.device_fit import (
        fit_figures,
        fit_summary,
        in_columns,
        write_design,
        write_fit,
        write_measurements,
    )
    from memelm.report.measurements import reads_figures
    from memelm.report.plot import figure_files

    reading: dict[str, Any] = {"voltage": voltage or None, "current": current or None, "time": time}
    reading |= {"voltage_unit": voltage_unit, "current_unit": current_unit, "time_unit": time_unit}
    reading |= {"sheet": sheet, "shunt": shunt, "compliance": compliance, "read_voltage": read_voltage}
    found = characterise(files, kind, join=join, cell=cell, side_by_side=side_by_side, **reading)
    groups = [found.sweeps] if join and found.sweeps else [[source] for source in found.sweeps]
    try:
        sweeps = list(map(sweeps_of, groups))
    except NoColumns as error:
        raise ValueError(str(error) if kind or voltage or current else f"{error} {KIND_HINT}") from None

    fits, paragraphs = [], []  # printed last, so that a closed pipe cannot cost the files
    figures, outdated = reads_figures(found), ["fit-cycles.png", "fit-cycles.csv"]
    with staged_folder(out, outdated) as stage, progress_bar("Fitting") as progress:
        for number, sweep in enumerate(sweeps, 1):
            fits.append(fit := fit_device(sweep, model, read_voltage=read_voltage, seed=seed))
            paragraphs.append(fit_summary(fit))
            suffix = f"-{number}" if len(sweeps) > 1 else ""
            write_fit(fit, stage, suffix)
            figures.update({f"{name}{suffix}": plot for name, plot in fit_figures(fit).items()})
            if suffix and not fit.problem:
                write_design(stage, [fit], found, use_poor_fit, suffix)
            progress(number, len(sweeps))
        write_measurements(found, stage)
        for name, plot in figures.items():
            plot.save(stage / f"{name}.png")
        outdated += figure_files(_FIGURES, figures)
        if pdf:
            figures.save(stage / _FIGURES)
        paragraphs += map(in_columns, found.tables.values())
        usable = sorted((fit for fit in fits if not fit.problem), key=lambda fit: fit.errors.excess.max())
        if usable or found.changes:
            paragraphs.append("\n".join(write_design(stage, usable, found, use_poor_fit)))
        else:
            paragraphs.append("\n".join(found.lines))
        written = sorted(path.name for path in stage.iterdir())
        if lost := {(out / name).resolve() for name in written + outdated} & {
            file.resolve() for file in files
        }:
            raise ValueError(f"The results would replace {min(lost)}. Choose another --out.")
    echo("\n\n".join([*filter(None, paragraphs), f"Wrote {', '.join(written)} in {out}."]))
    if "design.toml" not in written:
        raise ValueError(f"No design was written. {fits[0].problem if fits else found.lines[-1]}")
    echo(f"Next: memelm run --design {shlex.quote(str(out / 'design.toml'))}")
