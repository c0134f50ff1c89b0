"""The fit that the gradient boosting estimators share."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._class_weights import recorded_class_weight
from sapwood._device import chosen_device
from sapwood._estimator import Fitted
from sapwood._settings import Value, plain_jobs, plain_seed, plain_value, plain_verbose, plain_words
from sapwood.data._examples import Given, HoldOut, prepare
from sapwood.data._gpu import on_gpu_of
from sapwood.ensemble._progress import Callback, check_callbacks, run_rounds
from sapwood.explain._methods import ShowsTrees

_DEFAULTS = _core.boosting_settings({}, 0)  # names every setting that the core reads


class GradientBoosting(ShowsTrees):
    categorical_features: Any
    device: str
    metrics: str | Sequence[str] | None
    random_state: Any
    verbose: int
    _family = _core.BOOSTING_FAMILY

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> Self:
        """Fit the model.

        If the fit fails, the estimator keeps any earlier model. If it is interrupted with Ctrl-C,
        the estimator keeps the rounds that were finished, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : array, sparse matrix, pandas, polars or Arrow table, or array on a GPU
            Text, categories, dates and missing values need no preparation.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is as if absent. Weights whose mean is below 1 are scaled to mean 1.
        X_val, y_val, sample_weight_val : optional
            Rows that are scored after each round, for `history_` and early stopping.
        callbacks : list of callable, optional
            Each is called with a `Progress` after each round. Returning True ends the fit.

        Returns
        -------
        self
        """
        classifies = is_classifier(self)
        given = self._core_settings()
        settings = _core.boosting_settings(given, 2 if classifies else 0)
        listeners, verbose = check_callbacks(callbacks), plain_verbose(self.verbose)
        _warn_of_inert_settings(given, settings, has_validation=X_val is not None)

        validation: Given | HoldOut | None = None
        training = Given(X, y, sample_weight, classifies)
        if X_val is not None:
            validation = Given(X_val, y_val, sample_weight_val, classifies, "_val")
        elif y_val is not None or sample_weight_val is not None:
            raise ValueError("y_val and sample_weight_val need X_val, which is None.")
        elif settings["early_stopping"]:
            validation = HoldOut(settings["validation_fraction"], settings["random_state"])
        with on_gpu_of(training.table.gpu_array):
            booster, recorded = self._start(given, training, validation)
            try:
                run_rounds(booster, settings["n_estimators"], listeners, verbose)
            except KeyboardInterrupt:
                if booster.rounds_done():
                    self._adopt(booster.model(recorded))
                raise
            return self._adopt(booster.model(recorded))

    def _start(
        self, given: dict[str, Value], training: Given, validation: Given | HoldOut | None
    ) -> tuple[_core.Booster, dict[str, Value]]:
        """A booster, and the settings to record in its model that the core never sees."""
        n_jobs, device = plain_jobs(self.n_jobs), chosen_device(self.device)
        class_weight = getattr(self, "class_weight", None)
        data = prepare(
            training,
            validation,
            class_weight=class_weight,
            categorical_features=self.categorical_features,
            owner=type(self).__name__,
        )
        rows = data.training, data.validation
        booster = _core.Booster(given, *data.described(), *rows, n_jobs, device)
        return booster, recorded_class_weight(class_weight, data.class_weights)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model. Under early stopping it ends at the best round."""
        model = self._require_fitted().model
        return model.trees() // model.width(True)

    @property
    def history_(self) -> dict[str, NDArray[np.float64]]:
        """Each logged metric after each round that ran, such as "validation_log_loss"."""
        return {name: np.array(x) for name, x in self._require_fitted().model.history().items()}

    def _core_settings(self) -> dict[str, Value]:
        special = {
            "random_state": plain_seed(self.random_state),
            "metrics": plain_words("metrics", self.metrics),
        }
        plain = _DEFAULTS.keys() - special.keys()
        return {name: plain_value(name, getattr(self, name)) for name in plain} | special

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = super()._arguments_of(fitted)
        if names := arguments.get("metrics"):
            arguments["metrics"] = names.split(",")
        return arguments


def _warn_of_inert_settings(
    given: dict[str, Value], settings: dict[str, Any], *, has_validation: bool
) -> None:
    reasons = {}
    if not settings["early_stopping"]:
        reasons["n_iter_no_change"] = reasons["validation_fraction"] = "early_stopping is False"
    elif has_validation:
        reasons["validation_fraction"] = "X_val is given"
    inert = {name: why for name, why in reasons.items() if settings[name] != _DEFAULTS[name]}
    if given["grow_policy"] == "leafwise" and settings["max_leaf_nodes"] is None:
        inert["grow_policy"] = "max_leaf_nodes sets no limit"
    for name, why in inert.items():
        warnings.warn(f"{name}={given[name]!r} has no effect, because {why}.", stacklevel=3)
