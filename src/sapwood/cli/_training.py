"""`sapwood train` and `sapwood cv`."""

import sys
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

import sapwood
from sapwood._losses import loss_of
from sapwood._transform_settings import TRANSFORM_SETTINGS
from sapwood.cli._console import log_round, progress, say, say_table
from sapwood.cli._dialect import Dialect
from sapwood.cli._folds import cv_folds, hold_out, manner_of, sides_of
from sapwood.cli._models import Task, family_named, fitted, new_estimator, parse_settings, task_of
from sapwood.cli._out_of_core import OutOfCore
from sapwood.cli._output import require_writable, writing
from sapwood.cli._reading import (
    ExpectedColumns,
    Roles,
    opened,
    rows_like,
    sparse_columns,
    training_rows,
)
from sapwood.cli._rows import ReadTable, Rows, Stream, are_whole, located_errors
from sapwood.cli._scores import say_scores, scores_of
from sapwood.data._messages import counted, listed
from sapwood.data._warnings import warn
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.explain._summary import column_lines

_MAX_INTEGER_CLASSES = 20
_LINES_OF_PROGRESS = 10


@dataclass(frozen=True)
class Job:
    """The options that `train` and `cv` share."""

    data: Path
    dialect: Dialect
    roles: Roles
    model: str
    task: Task | None
    settings: list[str]
    seed: int
    quiet: bool
    out_of_core: OutOfCore = field(default_factory=OutOfCore)

    @property
    def validation(self) -> Any:
        """The setting, which governs the score's folds even for a model that does not have it."""
        return parse_settings(self.settings).get("validation")


def train(job: Job, output: Path, holdout: float | None, valid: Path | None) -> None:
    require_writable(output, job.data, valid)
    if holdout is not None and (valid is not None or not 0 <= holdout < 1):
        raise ValueError("--holdout must be at least 0 and below 1, and cannot go with --valid.")
    estimator, rows = _prepared(job)
    validation = None
    if valid is not None:
        expected, memory = expected_of(rows, task_of(estimator)), job.out_of_core.memory
        with opened(valid, job.dialect, job.roles.named(), memory) as source:
            validation = rows_like(expected, source, job.dialect, job.roles, memory is not None)
    else:
        _say_hold_out_score(job, estimator, rows, holdout)
    stops = isinstance(estimator, GradientBoosting) and estimator.early_stopping
    title = f"Training on all {counted(len(rows), 'row')}"
    model = _fit(job, estimator, rows, title, validation if stops else None)
    save(model, output)
    say("Summary of the saved model:")
    say(model.summary())
    if validation is not None:
        say(f"Score on {valid}{', which also chose when to stop' if stops else ''}:")
        say_scores(scores_of(model, validation))
    say(f"Saved {output}")


def _say_hold_out_score(job: Job, estimator: Any, rows: Rows, share: float | None) -> None:
    fold = hold_out(estimator, rows, share, job.seed, job.validation)
    for learnt, held in sides_of(rows, fold):
        trial = _fit(job, estimator, learnt, f"Training on {counted(len(learnt), 'row')}")
        count = counted(len(held), "row")
        which = f"the other {count}" if len(learnt) + len(held) == len(rows) else count
        say(f"Hold-out score, on {which}{manner_of(fold)}:")
        say_scores(scores_of(trial, held))


def cross_validate(job: Job, count: int) -> None:
    estimator, rows = _prepared(job)
    chosen = cv_folds(estimator, rows, count, job.seed, job.validation)
    folds, found = len(chosen.masks), []
    for fold, (learnt, held) in enumerate(sides_of(rows, chosen)):
        model = _fit(job, estimator, learnt, f"Fold {fold + 1} of {folds}")
        found.append(scores_of(model, held))
        if fold == 0:
            say("\n".join(column_lines(model)))
    table = [["", "mean", "std", *(f"fold {fold + 1}" for fold in range(folds))]]
    for name in (name for name in found[0] if all(name in scores for scores in found)):
        each = [scores[name] for scores in found]
        table.append([name, *(f"{x:.6g}" for x in (np.mean(each), np.std(each), *each))])
    say(f"Scores on {folds} folds{manner_of(chosen)}:")
    say_table(table)


def save(model: Any, output: Path) -> None:
    with writing(output) as file:
        file.write(fitted(model).model.to_bytes())


def fit(estimator: Any, rows: Rows, validation: Rows | None, **more: Any) -> Any:
    if validation is not None:
        more |= {"X_val": validation.X, "y_val": validation.y, **validation.for_fit("_val")}
    with located_errors(rows, validation):
        return estimator.fit(
            rows.with_names(rows.X), rows.y_for_fit(), **rows.for_training(), **more
        )


def labelled_for(task: Task, rows: Rows) -> Rows:
    """Makes whole-number classes integers, so that they are predicted as 1 and not 1.0."""
    is_whole = rows.y.dtype.kind == "f" and are_whole(rows.y)
    is_cast = task == Task.CLASSIFICATION and is_whole
    return replace(rows, y=rows.y.astype(np.int64)) if is_cast else rows


def expected_of(rows: Rows, task: Task) -> ExpectedColumns:
    targets = rows.y.reshape(len(rows), -1).T
    classes = [np.array(sorted(set(x.tolist()))) for x in targets if task == Task.CLASSIFICATION]
    return ExpectedColumns(rows.schema(), classes, len(targets))


def say_shape(rows: Rows) -> None:
    shape = f"{counted(len(rows), 'row')} and {counted(len(rows.schema().features), 'column')}"
    say(f"Read {rows.locations.file}: {shape}")


def _prepared(job: Job) -> tuple[Any, Rows]:
    """Reads the rows and makes the estimator, and says what was inferred."""
    family, only = family_named(job.model)
    settings, roles = parse_settings(job.settings), job.roles
    if marked := settings.pop("categorical_features", None):
        names = list(map(str, marked if isinstance(marked, list) else [marked]))
        roles = replace(roles, categorical=[*roles.categorical, *names])
    for name in TRANSFORM_SETTINGS:  # one column needs no comma
        if not isinstance(given := settings.get(name, "auto"), list | bool) and given != "auto":
            settings[name] = [given]
    if job.task and only and job.task != only:
        raise ValueError(f"The model {job.model} does no {job.task}.")
    task = job.task or only or _task_of_loss(settings.get("loss"))
    task = task or (Task.RANKING if roles.query else None)
    if roles.offset and family != "gradient_boosting":
        raise ValueError("Only gradient boosting takes an --offset.")
    job.out_of_core.require_usable(family, settings, job.data, job.dialect)

    with opened(job.data, job.dialect, roles.named(), memory := job.out_of_core.memory) as source:
        classifies = None if task is None else task == Task.CLASSIFICATION
        rows = training_rows(source, job.dialect, roles, classifies, memory is not None)
    say_shape(rows)
    task, why = (task, "") if task else _inferred_task(rows, roles)
    rows = labelled_for(task, rows)
    if task == Task.CLASSIFICATION and roles.target and rows.y.dtype.kind == "f":
        row = int(np.argmax([not are_whole(labels) for labels in rows.y]))
        raise ValueError(
            f"the target holds {rows.y[row]} in {rows.locations.in_file(row)}. If "
            "that is a class label, name the target in --categorical; if not, train a regressor."
        )
    if task == Task.RANKING and rows.queries is None:
        raise ValueError("Ranking needs each row's query. Give their column, as --query.")
    if task != Task.RANKING and rows.queries is not None:
        warn(f"the queries are not used in {task}.")
        rows = replace(rows, queries=None)
    if roles.categorical and not isinstance(rows.X, ReadTable | Stream):
        settings["categorical_features"] = sparse_columns(roles.categorical, rows.X.shape[1])
    if job.validation == "shuffle":  # which the score uses, whatever the model makes of it
        warnings.filterwarnings("ignore", "validation='shuffle' has no effect")
        if "validation" not in new_estimator(family, task, {}).get_params():
            del settings["validation"]
    estimator = new_estimator(family, task, settings)
    if "random_state" in estimator.get_params() and "random_state" not in settings:
        estimator.set_params(random_state=job.seed)
    say(f"Task: {task}{why}")
    if task == Task.CLASSIFICATION and rows.y.ndim == 1:
        classes, counts = np.unique(rows.y, return_counts=True)
        say(f"  classes: {listed([f'{x} ({n:,})' for x, n in zip(classes, counts, strict=True)])}")
    say(f"Model: {type(estimator).__name__}")
    return estimator, rows


def _task_of_loss(loss: Any) -> Task | None:
    if found := loss_of({"loss": loss}):
        return Task(found.task)
    return Task.REGRESSION if loss else None


def _inferred_task(rows: Rows, roles: Roles) -> tuple[Task, str]:
    y = rows.y
    if rows.queries is not None:
        return Task.RANKING, ", since the rows have queries"
    if y.dtype.kind in "Ob" or set(roles.target) & set(roles.categorical):
        return Task.CLASSIFICATION, ", since the target holds labels"
    if not are_whole(y):
        return Task.REGRESSION, ", since the target holds fractions"
    count = len(np.unique(y))
    are_few = count <= max(2, min(_MAX_INTEGER_CLASSES, len(y) // 2))
    task = Task.CLASSIFICATION if are_few else Task.REGRESSION
    other = Task.REGRESSION if are_few else Task.CLASSIFICATION
    found = counted(count, "different whole number")
    return task, f", since the target holds {found} (or give --task {other})"


def _fit(job: Job, estimator: Any, rows: Rows, title: str, validation: Rows | None = None) -> Any:
    """Fits a clone. Progress is the estimator's bar on a terminal, and a few lines elsewhere."""
    estimator, more = clone(estimator), {}
    if not job.quiet:
        progress(title)
        if sys.stderr.isatty() and "verbose" in estimator.get_params():
            estimator.set_params(verbose=1)
        elif isinstance(estimator, GradientBoosting):
            more["callbacks"] = [_log]
    return (fit if job.out_of_core.memory is None else job.out_of_core.fit)(
        estimator, rows, validation, **more
    )


def _log(state: sapwood.Progress) -> None:
    if state.rounds_done % -(-state.n_estimators // _LINES_OF_PROGRESS) == 0:
        log_round(state.rounds_done, state.n_estimators, state.metrics)
