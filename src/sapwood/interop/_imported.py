"""Builds a fitted Sapwood booster from the trees and parameters that an importer has read."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from sapwood import _core
from sapwood._class_weights import recorded_class_weight
from sapwood._model import estimator_of
from sapwood._settings import Value
from sapwood._training import column_settings
from sapwood.data._columns import Array
from sapwood.data._schema import Schema
from sapwood.data._targets import class_fields
from sapwood.data._warnings import warn
from sapwood.interop._contents import Link
from sapwood.interop._foreign_trees import Columns, ForeignTree, Unsupported
from sapwood.interop._params import CUSTOM_LOSS, RANKING_LOSSES, Arguments

MAX_COLUMNS = 1 << 24
MAX_OUTPUTS = 1 << 16

BECOMES_CLASSIFIER = (
    "The model predicts probabilities, so it becomes a classifier. Its source's predictions are "
    "in predict_proba(X)."
)

# These controlled when the source's fit stopped, and are not carried into a warm start.
_STOPPING_ARGUMENTS = ("early_stopping", "n_iter_no_change", "metrics")

# What reading a damaged model may raise.
_DAMAGE = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError


@dataclass
class ImportedBooster:
    columns: Columns
    link: Link
    base_scores: Sequence[float]
    trees: list[list[ForeignTree]]  # by output and round
    arguments: Arguments  # the settings for a warm start
    labels: Array | None = None  # of the classes, if they are not numbered from 0
    ranks: bool = False
    slopes: Sequence[float] = ()
    recorded: dict[str, Value] = field(default_factory=dict)

    def estimator(self, *, classified: bool | None = None) -> Any:
        """If the source was an estimator, `classified` says whether it predicted labels."""
        if classified and not self._classes():
            raise Unsupported(
                "The classifier's objective gives no probabilities. Import its Booster, which "
                "becomes a regressor of the same scores."
            )
        if classified is False and self._classes():
            warn(BECOMES_CLASSIFIER)
        if self.link == Link.SOFTMAX and len(self.base_scores) == 2:
            return self._as_log_odds().estimator()
        classes, rounds = self._classes(), list(zip(*self.trees, strict=True))
        settings = self._settings(classes, len(rounds)) | self.recorded
        trees = (tree.arrays(self.columns, k) for each in rounds for k, tree in enumerate(each))
        more = {"link": self.link, "base_scores": self.base_scores, "slopes": self.slopes}
        described = self.columns.fields, list(map(class_fields, classes))
        return estimator_of(
            _core.Model.of_trees(_core.BOOSTING_FAMILY, settings, *described, trees, more)
        )

    def _as_log_odds(self) -> Self:
        """Sapwood gives two classes one score, the second class's minus the first's."""
        pairs = zip(*self.trees, strict=True)
        return replace(
            self,
            link=Link.LOGISTIC,
            base_scores=np.diff(self.base_scores).tolist(),
            trees=[[tree for first, second in pairs for tree in (first.scaled(-1), second)]],
            slopes=np.diff(np.reshape(self.slopes, (-1, 2))).ravel().tolist(),
        )

    def _classes(self) -> list[Array]:
        outputs = len(self.base_scores)
        if self.link == Link.LOGISTIC_EACH:
            return [np.arange(2)] * outputs
        if self.link not in (Link.LOGISTIC, Link.SOFTMAX):
            return []
        return [np.arange(max(outputs, 2)) if self.labels is None else plain_labels(self.labels)]

    def _settings(self, classes: list[Array], rounds: int) -> dict[str, Value]:
        """An invalid setting keeps its default, which is safe: the trees are already grown."""
        arguments = {k: x for k, x in self.arguments.items() if k not in _STOPPING_ARGUMENTS}
        arguments.pop("multi_strategy", None)  # vector leaves have been divided by output
        arguments["n_estimators"] = rounds or self.recorded.get(_core.ROUNDS_SETTING, 1)
        loss = arguments.setdefault("loss", CUSTOM_LOSS)
        task = "classification" if classes else "regression"
        task = "ranking" if self.ranks or loss in RANKING_LOSSES else task
        given: dict[str, Value] = {}
        check = partial(_core.check_settings, _core.BOOSTING_FAMILY, task)
        for name in sorted(arguments.keys() & check({}).keys()):
            with suppress(ValueError, TypeError):
                check(given | {name: arguments[name]})
                given[name] = arguments[name]
        settings = check(given)
        settings["loss"] = given.get("loss", CUSTOM_LOSS)
        if loss == "quantile":
            settings["quantile"] = json.dumps(arguments["quantile"])
        if len(classes) != 1:
            arguments.pop("class_weight", None)
        elif isinstance(by_place := arguments.get("class_weight"), list):
            arguments["class_weight"] = dict(zip(classes[0].tolist(), by_place, strict=True))
        return settings | recorded_lists(arguments, self.columns, classes)


def is_instance(model: object, library: str, name: str) -> bool:
    """`isinstance` for another library's class. If the library is not imported, it has none."""
    return (module := sys.modules.get(library)) is not None and isinstance(
        model, getattr(module, name)
    )


def recorded_lists(
    arguments: Arguments, columns: Columns, classes: list[Array]
) -> dict[str, Value]:
    """The constraints and class weights, in the text form that a model's settings hold."""
    heading = Schema(*columns.fields).heading()
    recorded = _core.record_constraints(column_settings(arguments, heading), heading.width)
    weights = arguments.get("class_weight")
    by_target = [weights] if isinstance(weights, Mapping) else weights
    known = [
        {label: float(each[label]) for label in labels.tolist() if label in each}
        for each, labels in zip(by_target or (), classes, strict=False)
        if isinstance(each, Mapping)
    ]
    if weights is not None:
        recorded["class_weight"] = recorded_class_weight(weights, known)
    return recorded


def plain_labels(labels: Any) -> Array:
    """Only text stays as Python objects, since a model file keeps labels by their type."""
    found = np.asarray(labels)
    is_boxed = found.dtype.kind == "O" and not isinstance(found[0], str)
    return np.array(found.tolist()) if is_boxed else found


def checked_size(what: str, given: Any, most: int) -> int:
    if not 0 < (size := int(given)) <= most:
        raise Unsupported(f"The model has {size:,} {what}, but it must have from 1 to {most:,}.")
    return size


@contextmanager
def parse_errors(source: str, library: str) -> Iterator[None]:
    """Turns any exception that a damaged model causes into one clear ValueError."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Unsupported as error:
        raise ValueError(str(error)) from None
    except _DAMAGE as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise ValueError(
            f"{source} is not a model of {library}'s, or is damaged: {fault.rstrip('.')}."
        ) from error
