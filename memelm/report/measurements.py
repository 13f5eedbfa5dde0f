"""Figures of measurements as they were read and split, so that a wrong guess is seen at once."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import LogLocator, MaxNLocator

from memelm.devices.measurements.loops import IV
from memelm.devices.measurements.read_window import ReadWindow
from memelm.devices.measurements.retention import ages
from memelm.hardware.from_measurements.reads import Characterisation
from memelm.report.plot import COLOURS, PAGE, Figures, Plot

MANY_CYCLES = 5  # from which distributions are drawn
_MOST_CYCLES, _MOST_POINTS = 120, 200  # that are drawn: cycles spread over the run, and points of each
_MOST_READS = 20_000
_MOST_NAMED = 6  # devices in a legend


def sweeps_as_read(iv: IV) -> Plot:
    cycles = np.unique(np.linspace(0, iv.n_cycles - 1, _MOST_CYCLES).round())
    stride = (iv.cycles.points // _MOST_POINTS + 1).to_numpy()[iv.cycle]
    is_shown = (np.arange(len(stride)) % stride == 0) | np.isin(np.arange(len(stride)), iv.turns)
    table = iv.table().assign(point=np.arange(len(stride)) + 1, applied=iv.swept)[
        is_shown & np.isin(iv.cycle, cycles)
    ]

    def paint(table: pd.DataFrame, order: Axes, loops: Axes) -> None:
        groups = [cycle for _, cycle in table.groupby(["device", "cycle"], sort=False)]
        place = np.array([cycle.cycle.iloc[0] for cycle in groups])
        by_device = table.device.nunique() > 1
        number = pd.factorize(pd.Series([cycle.device.iloc[0] for cycle in groups]))[0]
        in_turn = [COLOURS[n % 2] for n in range(len(groups))]
        order.add_collection(
            LineCollection([cycle[["point", "applied"]].to_numpy() for cycle in groups], colors=in_turn)
        )
        curves = LineCollection(
            [np.c_[c.voltage, abs(c.current.replace(0, np.nan))] for c in groups], linewidths=0.6
        )
        if by_device:
            curves.set_color([COLOURS[n % len(COLOURS)] for n in number])
            _name_devices(loops, table)
        else:
            curves.set(array=place, cmap="viridis", norm=Normalize(place.min() - 0.5, place.max() + 0.5))
            loops.figure.colorbar(
                curves, ax=loops, label="Cycle", ticks=MaxNLocator(5, integer=True, min_n_ticks=1)
            )
        loops.set(xlabel="Voltage (V)", ylabel="|Current| (A)", yscale="log")
        loops.add_collection(curves)
        order.set(xlabel="Point", ylabel="Applied voltage (V)", title="Each cycle changes the colour")
        order.autoscale()
        loops.autoscale()

    caption = f"The sweeps as they were ordered and split. {len(cycles)} of {iv.n_cycles} cycles are drawn."
    return Plot(table, paint, caption, (PAGE, 2.6), panels=2)


def cycle_distributions(window: ReadWindow) -> Plot:
    def paint(table: pd.DataFrame, run: Axes, states: Axes, voltages: Axes) -> None:
        for key, name, colour in (
            ("g_off", "high resistance", COLOURS[1]),
            ("g_on", "low resistance", COLOURS[0]),
        ):
            run.plot(np.arange(len(table)) + 1, table[key], ".", color=colour, ms=2)
            states.ecdf(1e6 * table[key].dropna(), color=colour, label=name)
        for key, name, colour in (("v_set", "SET", COLOURS[0]), ("v_reset", "RESET", COLOURS[1])):
            if table[key].notna().any():
                voltages.ecdf(table[key].dropna(), color=colour, label=name)
        run.set(xlabel="Cycle, device after device" if table.device.nunique() > 1 else "Cycle")
        run.set(ylabel="Conductance (S)", yscale="log")
        _distribution(states, "Share of cycles")
        voltages.set(xlabel="Switching voltage (V)", ylabel="Share of cycles")
        for axes in (states, voltages):
            axes.legend(
                loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, columnspacing=0.8, handlelength=1
            )

    caption = f"Each cycle's two states, read at {window.voltage:.3g} V, and where it switches."
    return Plot(window.cycles, paint, caption, (PAGE, 2.4), panels=3)


def reads_figures(found: Characterisation) -> Figures:
    """For each kind of reads: the reads as they were split, beside what they give."""
    painters = {"levels": _levels, "pulses": _pulses, "endurance": _endurance, "drift": _drift}
    figures = Figures()
    for kind, reads in found.reads.items():
        shown = reads.dropna(subset="conductance").dropna(axis=1, how="all").reset_index(drop=True)
        shown = (
            shown.assign(read=shown.index + 1)
            .sample(min(len(shown), _MOST_READS), random_state=0)
            .sort_index()
        )
        paint = partial(painters[kind], found.tables[kind])
        figures[f"as-read-{kind}"] = Plot(
            shown, paint, f"The reads of {kind} as they were split, and what they give.", (PAGE, 2.6), 2
        )
    return figures


def _distribution(axes: Axes, ylabel: str) -> None:
    axes.set(xlabel="Conductance (µS)", ylabel=ylabel, xscale="log")
    if np.ptp(np.log10(axes.get_xlim())) < 2:  # where Matplotlib's own labels collide
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")


def _name_devices(axes: Axes, table: pd.DataFrame) -> None:
    names = table.device.unique()
    handles = [axes.plot([], color=colour)[0] for colour in COLOURS[: len(names)]]
    more = f", {_MOST_NAMED} of {len(names)}" * (len(names) > _MOST_NAMED)
    axes.legend(handles, map(str, names[:_MOST_NAMED]), title=f"Device{more}")


def _in_order(axes: Axes, reads: pd.DataFrame, groups: pd.Series, names: dict[Any, tuple[str, str]]) -> None:
    """The reads as they came, with a grey line where a device starts."""
    for key, own in reads.groupby(groups):
        label, colour = names[key]
        axes.plot(
            own.read, own.conductance, ".", ms=2, color=colour, label=label, rasterized=len(reads) > 2000
        )
    firsts = reads.read[reads.device != reads.device.shift()].iloc[1:]
    if len(firsts) < 100:
        axes.vlines(firsts - 0.5, 0, 1, "0.8", linewidths=0.5, transform=axes.get_xaxis_transform())
    axes.set(xlabel="Read", ylabel="Conductance (S)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, markerscale=3)


def _levels(table: pd.DataFrame, reads: pd.DataFrame, left: Axes, right: Axes) -> None:
    for number, (_, level) in enumerate(reads.groupby("level")):
        for age, own in level.groupby("age"):
            left.ecdf(1e6 * own.conductance, color=COLOURS[number % len(COLOURS)], ls=":" if age else "-")
    left.set(xlabel="Conductance (µS)", ylabel="Share of each level's cells")
    micro = 1e6 * table
    for when in (name.removeprefix("mean") for name in table.columns if name.startswith("mean")):
        shift, sigma = micro[f"mean{when}"] - micro["mean"], micro[f"sigma{when}"]
        (line,) = right.plot(micro["mean"], shift, "o-", ms=3, label=when.strip() or "as programmed")
        right.fill_between(
            micro["mean"], shift - sigma, shift + sigma, color=line.get_color(), alpha=0.2, lw=0
        )
    right.set(xlabel="Level (µS)", ylabel="Distance from the level (µS), ± σ")
    right.legend()


def _pulses(table: pd.DataFrame, reads: pd.DataFrame, left: Axes, right: Axes) -> None:
    _in_order(left, reads, reads.direction, {1: ("SET", COLOURS[0]), -1: ("RESET", COLOURS[1])})
    starts = reads[reads.ramp != reads.ramp.shift()]
    left.plot(starts.read, starts.conductance, "k|", ms=5)
    left.set_xlabel("Read, with a tick where a ramp starts")
    for name, sign, colour in (("set", 1, COLOURS[0]), ("reset", -1, COLOURS[1])):
        if f"{name}_step" in table:
            step, sigma = 1e6 * table[f"{name}_step"], 1e6 * table[f"{name}_sigma"]
            right.errorbar(1e6 * table.index, sign * step, sigma, fmt="o-", ms=3, color=colour)
    right.set(xlabel="Conductance (µS)", ylabel="Step per pulse (µS), ± σ")


def _endurance(table: pd.DataFrame, reads: pd.DataFrame, left: Axes, right: Axes) -> None:
    names = {False: (table.index[0], COLOURS[1]), True: (table.index[1], COLOURS[0])}
    _in_order(left, reads, reads.is_on, names)
    left.set_yscale("log")
    for is_on, own in reads.groupby("is_on"):
        right.ecdf(1e6 * own.conductance, color=names[is_on][1])
    _distribution(right, "Share of reads")


def _drift(table: pd.DataFrame, reads: pd.DataFrame, left: Axes, right: Axes) -> None:
    for number, (run, own) in enumerate(reads.dropna(subset="time").groupby("run")):
        law, age, colour = table.loc[run], ages(own.time), COLOURS[number % len(COLOURS)]
        fitted = law.conductance * (1 + age / law.onset) ** -law.exponent
        left.plot(age, 1e6 * own.conductance, ".", age, 1e6 * fitted, "-", color=colour, ms=2, lw=0.6)
        right.plot(age, 100 * (own.conductance / fitted - 1), ".", color=colour, ms=2)
    left.set(xlabel="Time (s)", ylabel="Conductance (µS)", xscale="log")
    right.set(xlabel="Time (s)", ylabel="Distance from the law (%)", xscale="log")
