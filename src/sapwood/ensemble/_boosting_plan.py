"""From a boosting estimator's arguments and some rows to the core's booster."""

import json
import math
import time
from copy import copy
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._class_weights import recorded_class_weight
from sapwood._constraints import MOST_INTERACTING, interaction_groups, monotone_signs
from sapwood._dataset import Dataset
from sapwood._device import chosen_device
from sapwood._intervals import Errors
from sapwood._losses import loss_of
from sapwood._model import Fitted
from sapwood._settings import (
    FOREST_SETTING,
    OFFSET_SETTING,
    Value,
    plain_jobs,
    plain_seed,
    plain_value,
    plain_verbose,
    plain_words,
)
from sapwood.data._examples import Examples, Fold, Given, HoldOut, TrainingData, prepare
from sapwood.data._targets import split_targets
from sapwood.data._warnings import warn
from sapwood.data._workers import Workers
from sapwood.ensemble._boosting_inert import warn_of_inert_settings
from sapwood.ensemble._custom import Metric, core_loss, core_metric, is_custom, metric_name

# Where no trial picks these, the core's own defaults do.
SHAPE = ("grow_policy", "max_depth", "max_leaf_nodes")
_PICKED = """n_estimators learning_rate min_samples_leaf l2_regularization split_noise
leaf_smoothing category_statistics max_features max_features_per_level"""
_ROUNDS_UNDER_EARLY_STOPPING = 1000


class Notes(NamedTuple):
    """What a model keeps of the trials that picked its settings."""

    history: dict[str, list[float]] | None = None
    errors: Errors | None = None


class Run(NamedTuple):
    booster: _core.Booster
    recorded: dict[str, Value]  # the settings that the core never sees
    validation: Examples | None
    workers: Workers

    def errors(self) -> Errors | None:
        """On the validation rows, if the model has one prediction for each of their numbers."""
        predicted, rows = self.booster.validation_predictions(), self.validation
        if rows is None or self.workers.any(predicted.size != rows.targets.size):
            return None
        own = predicted.reshape(rows.targets.shape), rows.targets, rows.weights
        return Errors(*map(self.workers.joined, own))

    def model(self, notes: Notes | None = None) -> _core.Model:
        history, errors = notes or Notes()
        errors = self.errors() or (errors if self.booster.finished() else None)
        return self.booster.model(self.recorded, history or {}, errors.bands() if errors else [])


class Plan:
    """An estimator's arguments, checked as far as they can be without any rows."""

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self.deadline = time.monotonic() + _seconds(estimator.max_time)
        self.classifies = is_classifier(estimator)
        self.ranks = hasattr(estimator, "max_rank")
        self.verbose = plain_verbose(estimator.verbose)
        self._n_jobs, self._device = plain_jobs(estimator.n_jobs), chosen_device(estimator.device)
        self._quantiles = _quantiles(getattr(estimator, "quantile", 0.5))
        self._metrics, names = _metrics(estimator.metrics)
        if not isinstance(estimator.warm_start, bool | np.bool_):
            raise ValueError(
                f"warm_start is {estimator.warm_start!r}, but it must be True or False."
            )

        if isinstance(estimator.loss, str) and estimator.loss == "custom":
            raise ValueError(
                "loss is 'custom', and a model file keeps no code. Set the function again. For a "
                "model imported with a loss that Sapwood lacks, choose another."
            )

        goal = 2 * self.classifies, 1, self.ranks
        custom = {"loss": estimator.loss} if is_custom(estimator.loss) else {}
        special = {"random_state": plain_seed(estimator.random_state), "metrics": None}
        special |= dict.fromkeys(custom, "custom")
        plain = _core.boosting_settings({}, goal, {}).keys() - special.keys()
        self.given: dict[str, Value] = {
            name: plain_value(name, getattr(estimator, name)) for name in plain
        } | special
        self.left_open = {name for name in (*_PICKED.split(), *SHAPE) if self.given[name] == "auto"}
        self.given = {k: v for k, v in self.given.items() if k not in self.left_open}
        self._special, self._goal, self._custom = special, goal, custom
        self.settle({"metrics": names})
        if self.settings["early_stopping"] and "n_estimators" in self.left_open:
            self.settle({"n_estimators": _ROUNDS_UNDER_EARLY_STOPPING})
        self.class_weight = getattr(estimator, "class_weight", None)
        self.constrains_interactions = estimator.interaction_cst is not None

    def settle(self, picked: dict[str, Value]) -> None:
        self.given = self.given | picked
        self.settings: dict[str, Any] = _core.boosting_settings(
            self.given | self._special, self._goal, self._custom
        )

    def follow(self, earlier: Fitted) -> None:
        """Under a warm start, "auto" is what the model has."""
        names = self.left_open - (set() if self.left_open >= set(SHAPE) else set(SHAPE))
        if self.settings["split_method"] != "hist":
            names.discard("split_noise")
        names -= self.given.keys()
        self.settle({name: earlier.settings[name] for name in names & earlier.settings.keys()})

    @property
    def needs_pilot(self) -> bool:
        """A loss of the user's own may hold something for each row, so it must see them all."""
        is_open = "n_estimators" not in self.given
        return is_open and self.settings["booster"] == "tree" and not self._custom

    def warn(self, *, has_validation: bool) -> None:
        warn_of_inert_settings(self._estimator, self.settings, has_validation)

    def require_bins_on_host(self) -> None:
        """For a fit on workers, whatever their number, and before any data is moved."""
        found = self.settings | {"device": self._estimator.device}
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

    def require_a_fair_metric(self) -> None:
        """For choosing the best round."""
        if self._custom and not (self.classifies or self.ranks or self.given["metrics"]):
            raise ValueError(
                "With a loss of your own, the best round needs a measure. Give metrics, such as "
                "[sapwood.Metric(function, higher_is_better=False)]."
            )

    def rows(self, X: Any, suffix: str = "", **per_row: Any) -> Given:
        """`per_row` has y, sample_weight, offset and qid."""
        if isinstance(X, Dataset):
            if twice := [name for name, value in per_row.items() if value is not None]:
                raise ValueError(
                    f"X{suffix} is a Dataset, so {twice[0]} must be given to that, and not here."
                )
            per_row |= X._per_row()
            X = X._table()
        if self.ranks != (per_row["qid"] is not None):
            need = "needs the query of each row" if self.ranks else "does not rank"
            state = "None" if self.ranks else "given"
            raise ValueError(
                f"qid{suffix} is {state}, but {type(self._estimator).__name__} {need}."
            )
        y, weights = per_row.pop("y"), per_row.pop("sample_weight")
        several = not self.ranks and len(split_targets(y)) > 1
        given = Given(X, y, weights, self.classifies, suffix, several_targets=several, **per_row)
        given.require_indicators()
        if not suffix:
            given.warn_of_many_classes()
        name, loss = self.settings["loss"], loss_of(self.settings)
        parameter = self.settings.get(loss.parameter) if loss else None
        parameter = parameter if isinstance(parameter, float) else 0.0
        least, most, words = _core.valid_targets(name, parameter, self.ranks)
        given.require_range(least, most, f"{words}, under loss={name!r}")
        return given

    def prepared(
        self, training: Given, validation: Given | HoldOut | Fold | None, earlier: Fitted | None
    ) -> TrainingData:
        estimator = self._estimator
        if isinstance(validation, Given):
            _require_alike(training, validation)
        for rows in (training, validation) if self.settings["category_statistics"] else ():
            if isinstance(rows, Given):
                rows.move_to_host()  # where they are counted
        return prepare(
            training,
            validation,
            class_weight=self.class_weight,
            categorical_features=estimator.categorical_features,
            owner=type(estimator).__name__,
            every_class=training.target_count > 1,
            like=(earlier.schema, earlier.classes) if earlier else None,
            extends=True,
        )

    def in_bins(self, given: Given) -> Given:
        """As a Dataset would hold the rows, if the settings can use one."""
        if given.table.binned is not None or self.settings["split_method"] != "hist":
            return given
        (rows := copy(given)).move_to_host()
        data = self.prepared(rows, None, None)
        options = {name: self.settings[name] for name in ("max_bins", "min_samples_bin")}
        source, means = data.training.source, (self._n_jobs, given.table.workers, None)
        binned = _core.Dataset(options, data.schema.fields(), source, [], None, *means)
        return given.in_bins(binned, data.keep)

    def start(
        self,
        training: Given,
        validation: Given | HoldOut | Fold | None,
        earlier: Fitted | None,
        resumed: _core.Model | None = None,
    ) -> Run:
        data, workers = self.prepared(training, validation, earlier), training.table.workers
        extras, recorded = self._extras(data, workers)
        recorded |= recorded_class_weight(self.class_weight, data.class_weights)
        if training.offsets is not None:
            recorded[OFFSET_SETTING] = True
        if earlier:
            _require_continuity(earlier.settings, recorded)
            if earlier.first_format:
                recorded[_core.FIRST_FORMAT_SETTING] = earlier.first_format
            if FOREST_SETTING in earlier.settings:
                recorded[FOREST_SETTING] = earlier.settings[FOREST_SETTING]
            if earlier.model.counted_rows() not in (0, workers.total(len(data.training.targets))):
                warn(
                    "warm_start has other rows than those that the model's category statistics "
                    "came from. Any old rows among them will see their own targets, and overfit."
                )
        data.schema.require_categories(self._estimator.categorical_features)
        given = self.given | self._bin_settings(training.table.binned)
        goal = len(data.classes[0]) if data.classes else 0, training.target_count, self.ranks
        model = resumed or (earlier.model if earlier else None)
        rows = (*data.described(), data.training, data.validation)
        means = model, self._n_jobs, self._device, workers
        booster = _core.Booster(given, goal, extras, *rows, *means)
        return Run(booster, recorded, data.validation, workers)

    def _extras(
        self, data: TrainingData, workers: Workers
    ) -> tuple[dict[str, Any], dict[str, Value]]:
        """The settings that are lists or functions: for the core, and as the model records them."""
        estimator, heading = self._estimator, data.schema.heading()
        extras: dict[str, Any] = {"quantiles": np.ravel(self._quantiles).tolist()}
        lists: dict[str, Any] = {}
        if (loss := loss_of(self.settings)) and loss.parameter == "quantile":
            lists["quantile"] = self._quantiles
        if estimator.monotonic_cst is not None:
            extras["monotone"] = lists["monotonic_cst"] = monotone_signs(
                estimator.monotonic_cst, heading
            )
        if isinstance(groups := estimator.interaction_cst, str) and groups in MOST_INTERACTING:
            extras["most_interacting"], lists["interaction_cst"] = MOST_INTERACTING[groups], groups
        elif groups is not None:
            extras["interactions"] = lists["interaction_cst"] = interaction_groups(groups, heading)
        if is_custom(estimator.loss):
            extras["loss"] = core_loss(estimator.loss, data, workers)
        extras["metrics"] = [
            (name, bool(metric.higher_is_better), core_metric(metric, data, workers))
            for name, metric in self._metrics.items()
        ]
        return extras, {name: json.dumps(value) for name, value in lists.items()}

    def _bin_settings(self, binned: _core.Dataset | None) -> dict[str, Value]:
        """A Dataset's, where the estimator has left its own at the defaults."""
        if binned is None:
            return {}
        defaults = _core.boosting_settings({}, (0, 1, False), {})
        clashes = [
            name
            for name, value in binned.settings().items()
            if self.given[name] not in (value, defaults[name])
        ]
        if clashes:
            raise ValueError(
                f"{clashes[0]} is not what the Dataset was binned with. Give it to the Dataset."
            )
        return binned.settings()


def _require_continuity(then: dict[str, Any], now: dict[str, Any]) -> None:
    if (OFFSET_SETTING in then) != (OFFSET_SETTING in now):
        raise ValueError(
            "warm_start needs an offset if the model was fitted with one, and only then."
        )
    for name in ("monotonic_cst", "interaction_cst", "quantile"):
        if name in now and now[name] != then.get(name):
            raise ValueError(
                f"warm_start cannot add or change {name}: the earlier trees would not obey it."
            )


def _require_alike(training: Given, validation: Given) -> None:
    if (training.offsets is None) != (validation.offsets is None):
        raise ValueError("offset and offset_val must both be given, or neither.")
    if training.target_count != validation.target_count:
        raise ValueError(
            f"y_val has {validation.target_count} columns, but y has {training.target_count}."
        )


def _seconds(max_time: Any) -> float:
    if max_time is None:
        return math.inf
    if isinstance(max_time, Real) and not isinstance(max_time, bool) and float(max_time) > 0:
        return float(max_time)
    raise ValueError(
        f"max_time is {max_time!r}, but it must be a number of seconds above 0, or None."
    )


def _quantiles(given: Any) -> float | list[float]:
    listed = list(given) if np.iterable(given) else [given]
    if listed and all(isinstance(x, Real) for x in listed) and (np.diff([0, *listed, 1]) > 0).all():
        return list(map(float, listed)) if np.iterable(given) else float(given)
    raise ValueError(
        f"quantile is {given!r}, but it must be a number between 0 and 1, or a rising list of them."
    )


def _metrics(given: Any) -> tuple[dict[str, Metric], Value]:
    """The caller's own by name, and all the names."""
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if any(map(callable, listed)):
        raise ValueError(
            "metrics holds a bare function. Say which way is better, with "
            "sapwood.Metric(function, higher_is_better=...)."
        )
    own = [each for each in listed if isinstance(each, Metric)]
    by_name = {metric_name(each): each for each in own}
    if len(by_name) < len(own):
        raise ValueError("metrics holds two functions of one name. Give each Metric its own.")
    names = [metric_name(each) if isinstance(each, Metric) else each for each in listed]
    return by_name, plain_words("metrics", names if own else given)
