"""The plain extreme learning machine, for classes and for numbers."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any, Self, cast

import numpy as np
from sklearn.base import RegressorMixin

from memelm.core.arrays import Data, Rows, Values, dense, float64, is_sparse, sample_positions
from memelm.core.blas import serial_blas
from memelm.core.blueprint import Blueprint
from memelm.core.circuit import Decision
from memelm.models.checks import check_targets, class_codes
from memelm.models.elm.base import ELM, Training, checked_weights
from memelm.models.elm.classifier_base import Classifier, ClassWeight, class_weights, unchanging
from memelm.models.elm.sums import Sums
from memelm.models.elm.traced import OwnReadout, ReadoutTest
from memelm.models.readout.activation_blocks import Hidden
from memelm.models.readout.gram import Gram, Targets
from memelm.models.readout.linear import Readout
from memelm.models.readout.on_hardware import readout_hardware
from memelm.models.readout.ridge import Ridge, solve_ridge
from memelm.models.readout.traced_ridge import TracedRidge

_DRIFT_ROWS, _DRIFT_SHARE = 128, 0.25  # a smaller share of a batch is outliers, which are better clipped
_UNGROUPED = -1  # the key of sums over rows of every class


class Sequential(ELM):
    """An ELM whose readout depends only on sums over rows, so that more rows can be added later."""

    sums_: dict[int, Sums]  # by group of rows; `fit` keeps its own out of saved files, as `_fit_sums`
    n_reads_: int  # so far, so that later rows get other noise
    least_alpha_: float  # that the sums are precise enough for

    @property
    def _trains_on_float32(self) -> bool:
        return self.hardware is None

    def _ridge(self, hidden: Hidden, targets: Targets) -> Ridge:
        targets = _with_ones(targets)
        ridge = solve_ridge(hidden, targets, self.alpha, units=self._units(targets))
        self._fit_sums, self.n_reads_ = Sums.of(ridge.source, targets), hidden.n_rows
        self.least_alpha_ = ridge.least_alpha
        held_out = None if ridge.held_out is None else ridge.held_out[:, :-1]
        return replace(ridge, weights=ridge.weights[:, :-1], held_out=held_out)

    def chip_test(self, training: Training, X: Data, models: Sequence[Self | None]) -> ReadoutTest | None:
        """As studies/protocol.py describes it."""
        if is_sparse(training.X) or is_sparse(X := self._encode(X, reset=False)):
            return None
        targets = training.targets
        ridge = TracedRidge.of(targets, self.alpha, self.n_hidden, self._units(targets))
        own = OwnReadout(np.asarray(training.X), ridge, self._blank_readout(targets))
        return ReadoutTest(X, [own if model is None else cast(Readout, model.readout_) for model in models])

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self._decision()(outputs)

    @abstractmethod
    def _blank_readout(self, targets: Targets) -> Readout:
        """As `OwnReadout` takes it."""

    def _start(self, X: Data, y: Data, sample_weight: Data | None) -> None:
        training = self.plan(X, y, sample_weight)
        if not self.blueprint_.weights.any():
            raise ValueError("The first batch sets the features' scale, so it needs rows that differ.")
        self.layer_ = self._program(training)

    @float64
    def _add(self, training: Training, groups: np.ndarray | None = None) -> Self:
        if readout_hardware(self.hardware) is not None:
            raise ValueError(
                "A readout crossbar is programmed once, from all rows. Use fit, or remove [readout]."
            )
        if (0 if isinstance(self.alpha, str) else self.alpha) < getattr(self, "least_alpha_", 0):
            raise ValueError(
                f"The float32 rows were summed for an alpha of at least {self.least_alpha_:g}. "
                "To lower it later, give fit float64 rows."
            )
        sums = self._earlier_sums()
        groups = np.full(len(training.targets.values), _UNGROUPED) if groups is None else groups
        self._warn_of_unused(training.X)
        self._follow_drift(training.X)
        first = getattr(self, "n_reads_", 0)
        with serial_blas(self.n_hidden):
            for group in np.unique(groups).tolist():
                targets = _with_ones(training.targets.take(rows := groups == group))
                hidden = Hidden([self.layer_], training.X[rows], self.n_hidden, first + np.flatnonzero(rows))
                new = Sums.of(Gram.of(hidden, targets), targets)
                sums[group] = sums[group] + new if group in sums else new
            self.readout_, self.sums_, self.n_reads_ = self._from_sums(sums), sums, first + len(groups)
        self.__dict__.pop("_fit_sums", None)
        return self

    @abstractmethod
    def _from_sums(self, sums: dict[int, Sums]) -> Readout: ...

    def _earlier_sums(self) -> dict[int, Sums]:
        if hasattr(self, "_fit_sums"):
            return {_UNGROUPED: self._fit_sums}
        if hasattr(self, "readout_") and not hasattr(self, "sums_"):
            raise ValueError(
                "A saved model takes more rows only if partial_fit trained it. Train it that way."
            )
        return dict(getattr(self, "sums_", {}))

    def _follow_drift(self, X: Rows) -> None:
        """Stop clipping once rows leave the first batch's range, as a sorted file's do. Hardware cannot."""
        plan = self.layer_
        if not isinstance(plan, Blueprint) or plan.scale.limit is None:
            return
        clipped = plan.scale.clips(dense(X[sample_positions(X.shape[0], _DRIFT_ROWS)]))
        if (clipped.mean(axis=0)[plan.weights.any(axis=1)] > _DRIFT_SHARE).any():
            self.layer_ = self.blueprint_ = replace(plan, scale=plan.scale.open_ended())

    def _warn_of_unused(self, X: Rows) -> None:
        unused = np.flatnonzero(~self.blueprint_.weights.any(axis=1))
        if (dense(X[:, unused]) != self.blueprint_.scale.centre[unused]).any():
            message = "Features that were constant in the first batch are ignored. Start with a larger batch."
            warnings.warn(message, stacklevel=5)

    def _forget(self) -> None:
        for name in ("readout_", "sums_", "_fit_sums", "n_reads_", "least_alpha_"):
            self.__dict__.pop(name, None)


@dataclass(eq=False, repr=False)
class ELMClassifier(Classifier, Sequential):
    """An extreme learning machine for binary, multi-class and multi-label data.

    Parameters
    ----------
    n_hidden : int
        Neurons in the hidden layer.
    alpha : float or "auto"
        Ridge strength, the papers' 1/C. "auto" takes the one with the least leave-one-out error.
    class_weight : None, "balanced", "golden" or dict
        How much each class's rows count. "balanced" and "golden" are Zong et al.'s W1 and W2,
        times the mean class size.
    gain : float or None
        Standard deviation of the pre-activations. More makes the model less smooth. None is the
        papers' layer: features in [0, 1], weights as drawn and biases from U(0, 1).
    input_weights : "auto", "uniform", "positive" or "segmented"
        "auto" adapts uniform draws to the features' spread. The others are U(-1, 1), U(0, 1), and
        exactly half each from (0, 0.5) and (0.5, 1), all times one factor that sets the gain.
    activation : None, str, MeasuredActivation or function
        None means the hardware's neuron, or the memristor neuron in software.
    hardware : Hardware or None
        Where the hidden layer runs, such as `design.chip(seed)`. None means software.
    random_state : int, RandomState or None
        Seeds the hidden weights.

    Attributes
    ----------
    classes_ : array, (classes,)
        The classes, in the order of the outputs.
    blueprint_ : Blueprint
        The planned layer.
    layer_ : Layer
        The programmed layer. `layer_(X)` has shape (n, n_hidden).
    readout_ : Readout
        The solved readout, with its `weights`, (n_hidden, outputs), `bias` and `alpha`.

    Examples
    --------
    >>> import memelm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> chip = memelm.Design.preset().chip(seed=7)
    >>> model = memelm.ELMClassifier(16, hardware=chip, random_state=0).fit(X, y)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    class_weight: ClassWeight = field(default=None, kw_only=True)

    @property
    def default_scoring(self) -> str:
        return "accuracy" if self.class_weight is None else "g_mean"

    def partial_fit(
        self, X: Data, y: Data, classes: Data | None = None, sample_weight: Data | None = None
    ) -> Self:
        """Add rows, as `fit` takes them, and return the model.

        The first batch plans the layer, and needs `classes` if it lacks some of them.
        """
        if not self.__sklearn_is_fitted__():
            self._start(X, y, sample_weight)
            if classes is not None and not self.multilabel_:
                self.classes_ = class_codes(np.asarray(classes))[0]
        elif not (classes is None or self.multilabel_ or np.array_equal(np.unique(classes), self.classes_)):
            raise ValueError(f"classes must be those of the first call, {self.classes_.tolist()}.")
        X = self._encode(X, reset=False)
        y, weights = check_targets(y, X.shape[0]), checked_weights(sample_weight, X.shape[0])
        if not isinstance(self.class_weight, str):
            return self._add(self._training(X, y, weights)[0])
        if self.multilabel_ or _UNGROUPED in self._earlier_sums():
            raise ValueError(
                f'class_weight="{self.class_weight}" can be updated only for single labels, and only if '
                "partial_fit began the training. Give the weights as a dict."
            )
        # The weights change as rows arrive, so each class keeps sums of its own.
        present = self._membership(y[counted := weights > 0])
        training = Training(X[counted], Targets.of(self._signs(present), weights[counted]))
        return self._add(training, present.argmax(axis=1))

    def _targets(self, y: np.ndarray, weights: np.ndarray) -> Targets:
        return self._weighted_targets(y, weights, self.class_weight)

    def _solve(self, hidden: Hidden, targets: Targets) -> Readout:
        ridge = self._ridge(hidden, targets)
        readout = Readout(ridge.weights, np.zeros(targets.values.shape[1]), ridge.alpha)
        if ridge.sample is not None and ridge.held_out is not None:
            tuning = ridge.sample.targets
            readout = self._sharpened(readout, ridge.held_out, replace(tuning, values=tuning.values[:, :-1]))
        return readout.with_constant_outputs(unchanging(targets.values))

    def _blank_readout(self, targets: Targets) -> Readout:
        ones = np.ones(targets.values.shape[1])
        return Readout(ones, 0 * ones, 0.0).with_constant_outputs(unchanging(targets.values))

    def _from_sums(self, sums: dict[int, Sums]) -> Readout:
        if isinstance(self.class_weight, str):
            sizes = np.bincount(list(sums), [part.totals[-1] for part in sums.values()], len(self.classes_))
            weights = class_weights(self.class_weight, self.classes_, sizes)
            sums = {group: part * weights[group] for group, part in sums.items()}
        total = reduce(add, sums.values())
        solution, alpha = total.solve(self.alpha, centred=False)
        always = np.sign(total.means) * (np.abs(total.means) > 1 - 1e-12)
        return Readout(solution, np.zeros(len(always)), alpha).with_constant_outputs(always)


class ELMRegressor(RegressorMixin, Sequential):
    """An extreme learning machine for one or more numeric targets.

    Its parameters and fitted attributes are those of `ELMClassifier`, less `class_weight` and `classes_`.

    Examples
    --------
    >>> import memelm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = memelm.ELMRegressor(16, random_state=0).fit(X, y)
    >>> model.predict(X).shape, model.score(X, y) > 0.9
    ((150,), True)
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Data) -> np.ndarray:
        """The targets for each row of `X`, in the units of `y`: shape (n,), or (n, targets) if `y` was so."""
        outputs = self._outputs(X)
        return self._decision()(outputs)

    def _decision(self) -> Decision:
        return Decision(per_output=self.multioutput_)

    def _units(self, targets: Targets) -> Values:
        deviation = np.sqrt(np.average(targets.values**2, axis=0, weights=targets.weights))
        return np.where(deviation > 0, deviation, 1.0)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Add rows, as `fit` takes them, and return the model. The first batch plans the layer."""
        if not self.__sklearn_is_fitted__():
            self._start(X, y, sample_weight)
        X = self._encode(X, reset=False)
        return self._add(self._training(X, y, checked_weights(sample_weight, X.shape[0]))[0])

    def _learn_targets(self, X: Rows, y: Data, weights: np.ndarray) -> None:
        y = check_targets(y, X.shape[0]).astype(float)
        self.multioutput_ = y.ndim == 2
        self.centre_ = np.average(y.reshape(len(y), -1), axis=0, weights=weights)

    def _targets(self, y: np.ndarray, weights: np.ndarray) -> Targets:
        values = y.astype(float).reshape(len(y), -1)
        if values.shape[1] != len(self.centre_):
            raise ValueError(f"y must have {len(self.centre_)} columns, as before; got {values.shape[1]}.")
        return Targets.of(values - self.centre_, weights)

    def _solve(self, hidden: Hidden, targets: Targets) -> Readout:
        ridge = self._ridge(hidden, targets)
        return Readout(ridge.weights, self.centre_, ridge.alpha)

    def _blank_readout(self, targets: Targets) -> Readout:
        return Readout(np.ones(len(self.centre_)), self.centre_, 0.0)

    def _from_sums(self, sums: dict[int, Sums]) -> Readout:
        weights, alpha = sums[_UNGROUPED].solve(self.alpha, centred=True)
        return Readout(weights, self.centre_ + sums[_UNGROUPED].means, alpha)


def _with_ones(targets: Targets) -> Targets:
    return replace(targets, values=np.pad(targets.values, ((0, 0), (0, 1)), constant_values=1))
