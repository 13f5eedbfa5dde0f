"""What one run found, as JSON and as a page."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from memelm.core.units import si
from memelm.hardware.circuit import chip_circuit
from memelm.hardware.energy import Estimate
from memelm.hardware.layer import ChipLayer
from memelm.readers.text.names import counted, printable
from memelm.report.figures.budget import budget_figures
from memelm.report.figures.circuit import layer_figures
from memelm.report.figures.study import ageing_plot, study_figures
from memelm.report.page import render
from memelm.report.plot import Figures, figure_files
from memelm.report.write_margin import margin_figures
from memelm.spice.exporting import Check
from memelm.studies.ageing import Ageing
from memelm.studies.alternative import Alternative
from memelm.studies.error_budget import Budget
from memelm.studies.monte_carlo import Study
from memelm.studies.protocol import Studied
from memelm.studies.trial import judged

FIGURE_FOLDER = "report-figures"
FIGURE_NAMES = (
    "scores", "yield", "ageing", "budget", "layers", "schematic", "hysteresis", "activation", "wires",
    "write_margin",
)  # fmt: skip
FIGURE_FILES = figure_files(FIGURE_FOLDER, FIGURE_NAMES)


@dataclass(frozen=True)
class RunReport:
    """A study, and what was found of its first chip."""

    data_name: str
    command: str
    study: Study
    threshold: float  # infinite where no score could count
    ageing: Ageing | None
    model: Studied
    check: Check
    costs: Estimate
    specification: pd.DataFrame
    budget: Budget | None = None
    macro: Alternative | None = None

    template: ClassVar[str] = "run.html"

    @property
    def layer(self) -> ChipLayer:
        return chip_circuit(self.model).layers[0]

    @property
    def table(self) -> pd.DataFrame:
        """Each strategy's scores and yield."""
        return self.study.summary().join(self.study.yield_at(self.threshold))

    @property
    def strategy(self) -> str:
        return judged(self.study.trial.strategies)

    @property
    def subject(self) -> str:
        return "Trained on each chip, this design"

    @property
    def answer(self) -> str:
        study, costs, row = self.study, self.costs, self.table.loc[self.strategy]
        guessing = "" if np.isnan(study.baseline) else f" and {study.baseline:.3f} by guessing"
        mark = "beat guessing" if self.threshold <= study.baseline else f"reach {self.threshold:.3f}"
        passing = (
            f"{row['yield']:.0%} of chips {mark} ({row['low']:.0%} to {row['high']:.0%} at 95% confidence)"
            if np.isfinite(self.threshold)
            else "No chip passes"
        )
        return (
            f"{self.subject} scores {row['mean']:.3f} "
            f"({study.scoring} on {counted(np.shape(study.trial.split[3])[0], 'test row')}), against "
            f"{study.software:.3f} in software{guessing}. {passing}. An inference takes about "
            f"{si(costs.energy, 'J')} and {si(costs.latency, 's')}, at {costs.tops_per_watt:.3g} TOPS/W."
        )

    @property
    def caveats(self) -> str:
        """What belongs with the answer: wear, the alternative to it, and what the costs take for granted."""
        lines = [self.costs.wear]
        if (macro := self.macro) is not None:
            lines.append(
                f"On the macro, where nothing wears, the same model scores {macro.score:.3f} and takes "
                f"{si(macro.costs.energy, 'J')} and {si(macro.costs.latency, 's')}."
            )
        if self.costs.ideal:
            lines.append(f"The design leaves ideal: {', '.join(self.costs.ideal)}.")
        return " ".join(filter(None, [*lines, *map(printable, self.costs.assumptions)]))

    @property
    def warnings(self) -> list[str]:
        notes = []
        if self.study.software <= self.study.baseline:
            notes.append(
                f"By {self.study.scoring}, even software does no better than guessing. With rare classes, "
                "try --model weighted, which is scored by G-mean."
            )
        return notes + self.writing_warnings

    @property
    def writing_warnings(self) -> list[str]:
        layers = chip_circuit(self.model).layers
        missed = sum(len(layer.writing.misses()) for layer in layers if layer.writing is not None)
        notes = [f"Write-verify left {missed:,} of the first chip's cells off their targets."] * bool(missed)
        margin = self.costs.write_margin
        return notes + [margin.verdict] * (not margin.writable)

    def results(self) -> dict[str, Any]:
        trial = self.study.trial
        return {
            "data": self.data_name,
            "command": self.command,
            "seed": trial.seed,
            "design": trial.design.tables(),
            "scoring": self.study.scoring,
            "software": self.study.software,
            "baseline": self.study.baseline,
            "threshold": self.threshold,
            "summary": self.table.to_dict("index"),
            "scores": self.study.scores.to_dict("list"),
            "spice": self.check.summary(),
            "budget": self.budget and self.budget.table.reset_index().to_dict("records"),
            "budget_scoring": self.budget and self.budget.scoring,
            "ageing": self.ageing and self.ageing.summary().reset_index().to_dict("records"),
            "costs": self.costs.summary(),
            "macro": self.macro and {"score": self.macro.score, "costs": self.macro.costs.summary()},
        }

    def to_json(self) -> str:
        without_nan = json.loads(json.dumps(self.results()), parse_constant=lambda _: None)  # JSON has no NaN
        return json.dumps(without_nan, indent=2) + "\n"

    @cached_property
    def figures(self) -> Figures:
        figures = study_figures(self.study, self.threshold)
        if self.ageing:
            figures["ageing"] = ageing_plot(self.ageing)
        return figures | self.design_figures()

    def design_figures(self) -> Figures:
        return budget_figures(self.budget) | self.own_figures() | margin_figures(self.costs.write_margin)

    def own_figures(self) -> Figures:
        """Those that only this kind of model has."""
        return layer_figures(self.study.trial.design, self.layer, self.check.verification, self.specification)

    def to_html(self) -> str:
        return render(self.template, report=self, figures=self.figures)
