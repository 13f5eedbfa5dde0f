"""The designs that a sweep can visit, and the result of one chip at one of them."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from inspect import signature
from operator import getitem
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from memelm.core.arrays import Data
from memelm.hardware.design import Design
from memelm.hardware.energy import Estimate, estimate
from memelm.models.scoring import Scoring, scorer_for
from memelm.studies.protocol import Studied
from memelm.studies.sweep.grid import COSTS, Grid, Point, Value, plain
from memelm.studies.sweep.journal import Record
from memelm.studies.trial import Split, Trial

_ALIASES = {"neurons": "n_hidden"}


@dataclass(eq=False)
class Space(Grid):
    """A model, a design and rows, with some keys left open. A key is the design's or the model's."""

    model: Studied
    design: Design
    split: Split
    seed: int
    scoring: Scoring
    measure: str = field(init=False)
    baseline: float = field(default=np.nan, init=False)  # known with the first result
    fixed: str = field(init=False)
    _last: tuple[Point, Trial] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.design, Design):
            raise ValueError(f"design must be a Design, such as Design.load(path); got {self.design!r}.")
        for key in self.vary:
            homes = [name for name, table in Design.table_types().items() if key in table.model_fields]
            if homes and key not in self.model.get_params():
                raise ValueError(f"A design's key starts with its table. Did you mean '{homes[0]}.{key}'?")
        if len({_ALIASES.get(key, key) for key in self.vary}) < len(self.vary):
            raise ValueError("neurons and n_hidden are one key. Vary it once.")
        scorer = scorer_for(self.model, self.split[1], self.scoring)
        self.measure, self.fixed = scorer.name, f"{self.model}\n\n{self.design.to_toml()}"

    def is_whole(self, key: str) -> bool:
        """Whether the key counts something, such as bits, and so takes no fractions."""
        point = next(
            point for point in self.points if isinstance(point[list(self.vary).index(key)], int | float)
        )
        name = _ALIASES.get(key, key)
        if name in self.parameters_at(point):
            return name.startswith("n_")
        return isinstance(reduce(getitem, key.split("."), self.design_at(point).tables()), int)

    def parameters_at(self, point: Point) -> dict[str, Value]:
        """The point's values that are the model's."""
        named = {_ALIASES.get(key, key): value for key, value in zip(self.vary, point, strict=True)}
        return {name: named[name] for name in self.model.get_params() if name in named and name != "hardware"}

    def model_at(self, point: Point) -> Studied:
        return clone(self.model).set_params(**self.parameters_at(point))

    def design_at(self, point: Point) -> Design:
        models = self.parameters_at(point)
        changes = zip(self.vary, point, strict=True)
        return self.design.updated(
            {key: value for key, value in changes if _ALIASES.get(key, key) not in models}
        )

    def check(self) -> None:
        """Refuse an impossible point now, rather than hours into the sweep."""
        for point in self.points:
            with self._blaming(point):
                try:
                    self.design_at(point)
                except (TypeError, AttributeError):
                    raise ValueError("a key goes on past a value. Write it as table.key.") from None
                self.model_at(point).check_parameters()

    def trial(self, point: Point) -> Trial:
        """Ready a point. Its neighbour's plan serves again unless the model differs."""
        last = self._last
        if last is not None and last[0] == point:
            return last[1]
        options: dict[str, Any] = {"seed": self.seed, "strategies": self.strategies, "scoring": self.scoring}
        with self._blaming(point):
            if last is not None and self.parameters_at(last[0]) == self.parameters_at(point):
                trial = last[1].on(self.design_at(point))
            else:
                trial = Trial.prepare(self.model_at(point), self.design_at(point), self.split, **options)
        self._last = point, trial
        return trial

    def result(self, trial: Trial, point: Point, chip: int) -> Record:
        """One chip's scores at one point. The first chip also gives the point's costs."""
        with self._blaming(point):
            record = {"at": point, "chip": chip, "scores": trial.score_chip(chip)}
            if chip:
                return record
            found = self.estimate(trial)
            if np.isnan(self.baseline):
                self.baseline = trial.baseline_score()
            costs = {name: getattr(found, name) for name in (*COSTS, "ideal", "left_out", "assumptions")}
            costs["unwritable"] = why_unwritable(found)
            return (
                record
                | {"costs": costs}
                | ({"baseline": self.baseline} if np.isfinite(self.baseline) else {})
            )

    def estimate(self, trial: Trial) -> Estimate:
        """The costs of a point's first chip."""
        first = trial.chip(0)
        model = trial.model(self.strategies[0], first, trial.layers(first))
        return estimate(model, trial.design, self.split[0])

    def growth(self, points: list[Point]) -> float:
        """How many times the first point's memory a chip may take: the square of their widths' ratio."""
        widths = [
            self.model_at(point).get_params().get("n_hidden", 1) for point in dict.fromkeys(points)
        ] or [1]
        return (max(widths) / widths[0]) ** 2

    def description(self) -> dict[str, Any]:
        """All that the results depend on. Defaults are left out, so a later version may add parameters."""
        defaults = {name: each.default for name, each in signature(type(self.model)).parameters.items()}
        given = {name: _described(value) for name, value in self.model.get_params(deep=False).items()}
        networks = (
            self.vary.get("network", [self.model.get_params()["network"]]) if "network" in given else []
        )
        given.pop("network", None)
        return {
            "model": type(self.model).__name__,
            "parameters": {
                name: value for name, value in given.items() if value != _described(defaults[name])
            },
            **({"network": list(map(_network_digest, networks))} if networks else {}),
            "design": self.design.tables(),
            "vary": list(self.vary.items()),
            "seed": int(self.seed),
            "strategies": self.strategies,
            "scoring": self.measure,
            "data": digest(self.split),
        }

    @contextmanager
    def _blaming(self, point: Point) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"At {self.label(point)}: {error}") from error

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}


def why_unwritable(costs: Estimate) -> str:
    """Nothing, if every tile can be written."""
    return "" if costs.write_margin.writable else costs.write_margin.verdict


def digest(arrays: Iterable[Data]) -> str:
    """SHA-256 of the shapes and values of arrays, sparse matrices and tables."""
    total = hashlib.sha256()
    for array in arrays:
        total.update(str(np.shape(array)).encode())
        if sparse.issparse(array):
            rows = sparse.csr_array(array).sorted_indices()
            parts = [rows.indptr, rows.indices, rows.data]
        else:
            parts = [column for _, column in array.items()] if isinstance(array, pd.DataFrame) else [array]
        for part in map(np.asarray, parts):
            numeric = part.dtype.kind in "biuf"
            total.update(np.ascontiguousarray(part, "<f8").data if numeric else repr(part.tolist()).encode())
    return total.hexdigest()


def _network_digest(given: Any) -> str:
    """Of the weights and not of the path, so that a file may move but not change."""
    from memelm.models.networks.network import Network

    network = Network.of(given)
    return joblib.hash([_described(network.source), network.tuned])


def _described(value: Any) -> Value:
    if value is None or np.isscalar(value):
        return plain(value)
    return getattr(value, "__qualname__", None) or joblib.hash(value)
