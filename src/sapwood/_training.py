"""From an estimator's arguments and a training set to a job for the core's training layer."""

import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from sapwood import _core
from sapwood._class_weights import given_class_weights, recorded_class_weight
from sapwood._constraints import id_position, interaction_text, monotone_text
from sapwood._model import Fitted
from sapwood._settings import Value, checked_jobs, core_seed, core_value
from sapwood._transform_settings import TRANSFORM_SETTINGS, transform_settings, with_those_of_tree
from sapwood._tuned_lists import crosses_text
from sapwood._validation import is_splitter, validation_word
from sapwood.data._columns import Array, Mask
from sapwood.data._schema import Schema, marked_columns
from sapwood.data._tables import Table
from sapwood.data._targets import class_fields, require
from sapwood.data._training_set import CodedTargets, TrainingSet
from sapwood.data._warnings import warn
from sapwood.data._workers import ALONE, Workers

# Each of these names columns, and gives the core their positions, as JSON if there are several.
_COLUMN_SETTINGS: dict[str, Callable[[Any, Table], Value]] = {
    "id_feature": id_position,
    "cross_features": crosses_text,
    "monotonic_cst": monotone_text,
    "interaction_cst": interaction_text,
    "ordinal_features": lambda given, table: json.dumps(
        sorted(marked_columns(table, "ordinal_features", given))
    ),
}

# The arguments that Python acts on, or that need the rows.
_NOT_SCALAR = {"categorical_features", "class_weight", "estimator", "task", *_COLUMN_SETTINGS}
_NOT_SCALAR |= {"device", "max_time", "n_jobs", "verbose", "warm_start", *TRANSFORM_SETTINGS}


class Job(NamedTuple):
    """As in cpp/train/job.hpp."""

    family: str
    settings: Mapping[str, Value]
    training: TrainingSet
    class_weights: Sequence[Sequence[float]] = ()
    n_jobs: int | None = 1
    earlier: _core.Model | None = None
    validation: TrainingSet | None = None
    progress: Callable[[int, int, list[tuple[str, float]], bool], None] | None = None
    warn: Callable[[str], None] = warn
    device: _core.Device | None = None
    max_seconds: float = math.inf
    custom_functions: Callable[..., Any] | None = None
    folds: Sequence[tuple[Array, Array]] = ()
    tree_workers: Workers = ALONE
    transforms: bool = False
    findings: Mapping[str, Value] = {}  # which the model's own are joined to


def argument_defaults(estimator: object) -> dict[str, Any]:
    """The defaults of Sapwood's own class, even for a subclass that has arguments of its own."""
    return _defaults_of(next(x for x in type(estimator).__mro__ if x.__module__ == "sapwood"))


@cache
def _defaults_of(kind: type) -> dict[str, Any]:
    return {name: x.default for name, x in inspect.signature(kind).parameters.items()}


def core_settings(estimator: Any, **converted: Value) -> dict[str, Value]:
    """The settings that need no rows. `converted` has any that the caller has already converted."""
    names = argument_defaults(estimator).keys() - _NOT_SCALAR - converted.keys()
    if "random_state" in names:
        names.remove("random_state")
        converted["random_state"] = core_seed(estimator.random_state)
    if "validation" in names:
        names.remove("validation")
        converted["validation"] = validation_word(estimator.validation)
    return {name: core_value(name, getattr(estimator, name)) for name in sorted(names)} | converted


def warn_of_unused(estimator: object, names: list[str], why: str) -> None:
    """Warns of each of these arguments that is not at its default."""
    for name in names:
        value = getattr(estimator, name)
        if is_splitter(value) or value != argument_defaults(estimator)[name]:
            warn(f"{name}={value!r} has no effect, because {why}.")


def column_settings(arguments: Mapping[str, Any], columns: Table) -> dict[str, Value]:
    return {
        name: as_text(arguments[name], columns)
        for name, as_text in _COLUMN_SETTINGS.items()
        if arguments.get(name) is not None
    }


def make_job(
    estimator: Any,
    settings: Mapping[str, Value],
    training: TrainingSet,
    earlier: Fitted | None = None,
    tree: Any = None,
) -> Job:
    """`tree` is an ensemble's `estimator`, which then has the arguments that need the rows."""
    table, holder = training.table, estimator if tree is None else tree
    if settled := Schema.of(table.binned) if table.binned else earlier and earlier.schema:
        table = replace(settled.heading(), named_columns=table.named_columns)
        settled.require_categories(table, training.reader.categorical_features)
    arguments = {name: getattr(holder, name) for name in argument_defaults(holder)}
    with_rows = column_settings(arguments, table)
    job = Job(
        estimator._family,
        with_rows,
        training,
        n_jobs=checked_jobs(estimator.n_jobs),
        earlier=earlier.model if earlier else None,
        findings=named_columns(table),
    )
    lenient = earlier is not None and not earlier.is_booster
    job = _with_class_weight(job, arguments.get("class_weight"), lenient)
    prefix = "" if tree is None else "estimator__"
    own = {name: getattr(estimator, name) for name in argument_defaults(estimator)}
    transforms = transform_settings(with_those_of_tree(own, arguments) if prefix else own, table)
    prefixed = {prefix + name: x for name, x in job.settings.items()}
    return job._replace(settings={**settings, **transforms, **prefixed})


def coded_targets(
    training: TrainingSet, classes: list[Array], class_weight: Any = None
) -> tuple[Mask | None, CodedTargets]:
    """For scoring a model that has these classes: the rows that have weight, and their targets."""
    if training.queries is not None:
        name, relevance, *_ = training.targets[0]
        require(relevance >= 0, relevance, name, "a relevance of at least 0")
    job = _with_class_weight(Job("", {}, training), class_weight, lenient=True)
    keep, arrays = _core.code_targets(job, list(map(class_fields, classes)))
    return keep, CodedTargets.from_core(arrays, training, weighted=len(arrays[1]) > 0)


def named_columns(table: Table) -> dict[str, Value]:
    """The findings that say which columns the caller named as groups and as time."""
    groups, _, time = table.named_columns
    findings: dict[str, Value] = {} if groups is None else {"groups_name": groups}
    if time is not None and table.names and time in table.names:
        findings["time_column"] = table.names.index(time)
    return findings


def _with_class_weight(job: Job, class_weight: Any, lenient: bool) -> Job:
    if class_weight is None:
        return job
    classes = job.training.classes
    weights = given_class_weights(class_weight, classes, lenient)
    factors = [
        [by_label.get(label, 1.0) for label in labels.tolist()]
        for by_label, labels in zip(weights, classes, strict=False)
    ]
    recorded = {"class_weight": recorded_class_weight(class_weight, weights)}
    return job._replace(settings={**job.settings, **recorded}, class_weights=factors)
