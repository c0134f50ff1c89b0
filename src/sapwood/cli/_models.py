"""Builds estimators from --model and --set, and opens files for a saved model."""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import sapwood
from sapwood._losses import levels_of
from sapwood._model import ESTIMATOR_CLASSES, Fitted
from sapwood._settings import OFFSET_SETTING
from sapwood.cli._dialect import Dialect
from sapwood.cli._libsvm import SparseFile
from sapwood.cli._reading import ExpectedColumns, Roles, Source, opened
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.ensemble._stack_model import fitted_of

FAMILIES = [
    *("gradient_boosting", "random_forest", "extra_trees", "bagging", "adaboost", "stacking"),
    *("deep_forest", "cart", "id3", "c45", "chaid"),
]
_ALIASES = {
    "boosting": "gradient_boosting",
    "forest": "random_forest",
    "decisiontree": "cart",
}
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_MEMBERS = ("estimator", "final_estimator", "estimators")


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    RANKING = "ranking"


_BY_ENDING = dict(zip(("classifier", "regressor", "ranker"), Task, strict=True))


def family_named(name: str) -> tuple[str, Task | None]:
    """The family, and the task if the family has only one or the name is that of a class."""
    key, task = re.sub(r"[-_. ]", "", name.lower()), None
    for ending, its_task in _BY_ENDING.items():
        if key.endswith(ending):
            key, task = key.removesuffix(ending), its_task
    known = {family.replace("_", ""): family for family in FAMILIES} | _ALIASES
    if (family := known.get(key)) is None:
        raise ValueError(f"There is no model {name!r}. Choose from {', '.join(FAMILIES)}.")
    return family, task or (
        None if (family, Task.REGRESSION) in ESTIMATOR_CLASSES else Task.CLASSIFICATION
    )


def parse_settings(pairs: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for name, sign, text in (pair.partition("=") for pair in pairs):
        if not sign:
            raise ValueError(f"--set is {name!r}, but it must be name=value.")
        settings[name.strip().replace("-", "_")] = _value(text.strip())
    return settings


def _value(text: str) -> Any:
    """A Python literal, or else a word, or a list of either with commas."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        items = text.strip("[]").split(",")
        return text if items == [text] else [_value(item.strip()) for item in items]
    return list(value) if isinstance(value, tuple) else value


def new_estimator(family: str, task: Task, settings: dict[str, Any]) -> Any:
    if (kind := ESTIMATOR_CLASSES.get((family, task))) is None:
        raise ValueError(f"The model {family} does no {task}.")
    estimator = kind()
    # Set the members first, so that a nested setting such as estimator__max_depth exists.
    for name in sorted(settings, key=lambda name: (name.count("__"), name not in _MEMBERS)):
        known = estimator.get_params()
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {near[0]}?" if near else f"It has {', '.join(known)}."
            raise ValueError(f"{kind.__name__} has no setting {name!r}. {hint}")
        is_member = name.rpartition("__")[2] in _MEMBERS and settings[name] is not None
        estimator.set_params(
            **{name: _members(name, settings[name], task) if is_member else settings[name]}
        )
    return estimator


def _members(name: str, given: Any, task: Task) -> Any:
    def member(word: Any) -> tuple[str, Any]:
        family, _ = family_named(str(word))
        return family, new_estimator(family, task, {})

    if name.endswith("estimators"):
        return list(map(member, given if isinstance(given, list) else [given]))
    return member(given)[1]


def task_of(model: Any) -> Task:
    return Task(model._task)


def load(path: Path) -> Any:
    try:
        return sapwood.load(path)
    except ValueError as error:
        raise ValueError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def fitted(model: Any) -> Fitted:
    return fitted_of("the model", model)


def quantiles_of(model: Any) -> list[float]:
    """The levels in `quantile`, if the model's loss reads that."""
    return levels_of(fitted(model).settings) if isinstance(model, GradientBoosting) else []


def needs_offset(model: Any) -> bool:
    return isinstance(model, GradientBoosting) and OFFSET_SETTING in fitted(model).settings


def expected_by(model: Any) -> ExpectedColumns:
    state = fitted(model)
    is_legacy = state.first_format is not None
    outputs = 1 if quantiles_of(model) else state.model.width(False)
    return ExpectedColumns(state.schema, state.classes, len(state.classes) or outputs, is_legacy)


@contextmanager
def opened_for(
    model: Any, path: Path, dialect: Dialect, roles: Roles
) -> Iterator[tuple[ExpectedColumns, Source, Dialect, Roles]]:
    """Opens a file for this model, and yields the arguments of `rows_like`."""
    if roles.offset and not isinstance(model, GradientBoosting):
        raise ValueError("Only gradient boosting takes an --offset.")
    if needs_offset(model) and not roles.offset:
        raise ValueError("The model was trained with an offset. Give its column, as --offset.")
    expected = expected_by(model)
    if dialect.header is None and expected.file_positions():
        dialect = replace(dialect, header=False)
    with opened(path, dialect, [*expected.feature_names(), *roles.named()]) as source:
        if isinstance(source, SparseFile):
            _require_first_index(model, source, dialect)
        yield expected, source, dialect, roles


def _require_first_index(model: Any, source: SparseFile, dialect: Dialect) -> None:
    """The model may come from scikit-learn's reader, which shifts a file that lacks index 0."""
    state = fitted(model)
    uses_first = any(part.feature_gains()[0] for part in [state.model, *state.model.parts()[:1]])
    if dialect.first_index is None and uses_first and source.matrix.indices.all():
        raise ValueError(
            f"The model uses its column 0, but {source.locations.file} has no index 0. Give "
            "--first-index 1 if the file counts from 1, or else --first-index 0."
        )
