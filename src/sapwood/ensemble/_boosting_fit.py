"""A boosting estimator's arguments and rows, as a fit in the core that Python steps."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._dataset import Dataset
from sapwood._device import TrainingDevice
from sapwood._model import Fitted
from sapwood._progress_bars import ProgressBars
from sapwood._settings import Value, checked_jobs, checked_verbose
from sapwood._training import Job, core_settings, make_job
from sapwood._tuned_lists import blend_text
from sapwood._validation import is_splitter, masks_of
from sapwood.data._targets import split_targets
from sapwood.data._training_set import TrainingSet
from sapwood.data._workers import Workers
from sapwood.ensemble._boosting_inert import holds_out_rows
from sapwood.ensemble._custom import custom_functions, is_custom, read_metrics
from sapwood.ensemble._progress import Stepper


class Rows(NamedTuple):
    X: Any
    per_row: dict[str, Any]  # y, sample_weight, offset and qid; in training also groups and time


class BoostingArguments:
    """An estimator's arguments, checked as far as they can be without any rows."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.deadline = time.monotonic() + _seconds(estimator.max_time)
        self.classifies, self.ranks = is_classifier(estimator), estimator._task == "ranking"
        self.verbose = checked_verbose(estimator.verbose)
        self.device = TrainingDevice(estimator.device)
        self._metrics, names = read_metrics(estimator.metrics)
        checked_jobs(estimator.n_jobs)
        if not isinstance(estimator.warm_start, bool | np.bool_):
            raise ValueError(
                f"warm_start is {estimator.warm_start!r}, but it must be True or False."
            )
        if isinstance(estimator.loss, str) and estimator.loss == "custom":
            raise ValueError(
                "loss is 'custom', and a model file keeps no code. Set the function again. For a "
                "model imported with a loss that Sapwood lacks, choose another."
            )
        converted: dict[str, Value] = {"metrics": names, "blend": blend_text(estimator.blend)}
        # Any position will do until the table is known.
        is_word = estimator.id_feature is None or str(estimator.id_feature) == "auto"
        converted["id_feature"] = estimator.id_feature if is_word else 0
        if is_custom(estimator.loss):
            converted["loss"] = "custom"
        if not (self.classifies or self.ranks):
            converted["quantile"] = _quantile(estimator.quantile)
        self.given = core_settings(estimator, **converted)
        # The settings in force, with its untuned value for each "auto".
        self.settings = _core.check_settings(estimator._family, estimator._task, self.given)

    def require_distributable(self) -> None:
        """Refuses settings that distributed training lacks. Call it before any data is moved."""
        found = self.settings | {"device": self.estimator.device}
        for name, allowed in [
            ("split_method", ["hist"]),
            ("booster", ["tree", "dart"]),
            ("device", ["cpu"]),
        ]:
            if found[name] not in allowed:
                raise ValueError(
                    f"{name}={found[name]!r} cannot train across workers. Use "
                    f"{name}={allowed[0]!r}."
                )

    def require_stopping_metric(self) -> None:
        """A custom regression loss has no metric of its own to choose the best round by."""
        is_regression = not (self.classifies or self.ranks)
        if self.given["loss"] == "custom" and is_regression and not self.given["metrics"]:
            raise ValueError(
                "With a loss of your own, the best round needs a metric. Give metrics, such as "
                "[sapwood.Metric(function, higher_is_better=False)]."
            )

    def read(self, rows: Rows, suffix: str = "") -> TrainingSet:
        X, per_row, owner = rows.X, dict(rows.per_row), type(self.estimator).__name__
        if isinstance(X, Dataset):
            # Groups and times are of the rows that a Dataset has kept, so they may come later.
            own, late = X._per_row(), ("groups", "time")
            given = [name for name, value in per_row.items() if value is not None]
            if twice := [name for name in given if name in own or name not in late]:
                raise ValueError(
                    f"X{suffix} is a Dataset, so {twice[0]} must be given to that, and not here."
                )
            per_row |= {k: x for k, x in own.items() if not (suffix and k in late)}
            X = X._table(f"X{suffix}")
        if self.ranks != (per_row["qid"] is not None):
            need = "needs the query of each row" if self.ranks else "does not rank"
            raise ValueError(
                f"qid{suffix} is {'None' if self.ranks else 'given'}, but {owner} {need}."
            )
        return TrainingSet(
            X,
            classifies=self.classifies,
            owner=owner,
            categorical_features=self.estimator.categorical_features,
            suffix=suffix,
            several_targets=not self.ranks and len(split_targets(per_row["y"])) > 1,
            **per_row,
        )

    @contextmanager
    def job(
        self, training: TrainingSet, validation: TrainingSet | None, earlier: Fitted | None
    ) -> Iterator[Job]:
        """Any trials show their progress for as long as the context lasts."""
        estimator = self.estimator
        job = make_job(estimator, self.given, training, earlier)._replace(
            validation=validation,
            device=self.device.backend,
            max_seconds=self.deadline - time.monotonic(),
        )
        if is_splitter(estimator.validation) and holds_out_rows(estimator):
            masks = masks_of(estimator.validation, "validation", training)
            numbers = np.arange(training.table.rows, dtype=np.uint32)
            job = job._replace(folds=[(numbers[a], numbers[b]) for a, b in masks])
        if is_custom(estimator.loss) or self._metrics:
            job = job._replace(custom_functions=partial(self._bind, training, validation))
        with ProgressBars(self.verbose, "round", training.table.workers) as bars:
            yield job._replace(progress=bars.show if self.verbose else None)

    def local_fit(self, rows: Rows, rows_val: Rows | None, earlier: Fitted | None) -> "LocalFit":
        training = self.read(rows)
        validation = self.read(rows_val, "_val") if rows_val else None
        with self.job(training, validation, earlier) as job:
            return LocalFit(job)

    def _bind(self, *rows: Any) -> tuple[object, list[tuple[str, bool, object]]]:
        def wrapped(function: object) -> object:  # a compiled loss is not callable
            return self.device.on_callers_gpu(function) if callable(function) else function

        loss, metrics = custom_functions(self.estimator.loss, self._metrics, *rows)
        return wrapped(loss), [(name, higher, wrapped(x)) for name, higher, x in metrics]


class BoostingFit(Stepper, Protocol):
    workers: Workers  # those that run the loop over rounds

    def model(self) -> _core.Model:
        """The final model. This is a collective call: every worker must make it."""

    def snapshot(self) -> _core.Model:
        """The model so far. One worker may call it alone, so with several it is uncalibrated."""


class LocalFit(_core.BoostingFit):
    """A fit in this process. To resume one, pass its `tuning()` and its latest model."""

    def __init__(
        self, job: Job, tuning: bytes | None = None, resumed: _core.Model | None = None
    ) -> None:
        super().__init__(job, tuning, resumed)
        self.workers = job.training.table.workers

    def model(self, is_final: bool = True) -> _core.Model:
        return super().model(is_final)

    def snapshot(self) -> _core.Model:
        return self.model(is_final=False)


def _seconds(max_time: Any) -> float:
    if max_time is None:
        return math.inf
    if isinstance(max_time, Real) and not isinstance(max_time, bool) and float(max_time) > 0:
        return float(max_time)
    raise ValueError(
        f"max_time is {max_time!r}, but it must be a number of seconds above 0, or None."
    )


def _quantile(given: Any) -> Value:
    listed = list(given) if np.iterable(given) else [given]
    if not all(isinstance(level, Real) for level in listed):
        raise ValueError(f"quantile is {given!r}, but it must be a number, or a list of them.")
    return json.dumps(list(map(float, listed))) if np.iterable(given) else float(given)
