"""What every Sapwood estimator shares: its model, prediction, saving and pickling.

All that a fit learns is in one immutable object, which a fit replaces in a single assignment. So a
fit that fails changes nothing, and threads may predict while another thread refits.
"""

import inspect
import os
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from sapwood import _core
from sapwood._class_weights import class_weight_from
from sapwood._dask import lazy_on_dask, together_on_dask, with_predictions
from sapwood._device import cuda
from sapwood._intervals import Band, intervals
from sapwood._losses import has_log_link
from sapwood._model import Fitted
from sapwood._one_row import ClassifiesOne, PredictsOne
from sapwood._scoring import accuracy, r_squared
from sapwood._settings import plain_jobs
from sapwood.data._columns import Array
from sapwood.data._gpu import array_module, on_gpu_of, on_host
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import read_numbers, read_weights, split_targets
from sapwood.explain._shap import ExplainsRows

_MODEL_KEY = "sapwood_model"  # in a pickle's state

# From here on the block predictor is quicker than taking rows one by one.
FEW_ROWS = 11


class TreeEstimator(ExplainsRows, BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None
    _family: ClassVar[str]
    _fitted: Fitted | None = None

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's `locals()` unchanged, as scikit-learn requires."""
        for name in arguments.keys() - {"self", "__class__"}:
            setattr(self, name, arguments[name])

    def _adopt(self, model: _core.Model) -> Self:
        self._fitted = Fitted(model)
        return self

    @classmethod
    def _unfitted(cls, fitted: Fitted) -> Self:
        known = inspect.signature(cls).parameters
        return cls(**{k: v for k, v in cls._arguments_of(fitted).items() if k in known})

    @classmethod
    def _restored(cls, fitted: Fitted) -> Self:
        estimator = cls._unfitted(fitted)
        estimator._fitted = fitted
        return estimator

    def _require_fitted(self) -> Fitted:
        if (fitted := self._fitted) is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return fitted

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return len(self._require_fitted().schema.features)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns in training, as text. Absent if they had none."""
        schema = self._require_fitted().schema
        if not schema.named:
            raise AttributeError("feature_names_in_ is absent: the training columns had no names.")
        return np.array([feature.name for feature in schema.features], object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Whether each column is categorical, or None if none is."""
        schema = self._require_fitted().schema
        marks = np.zeros(len(schema.features), bool)
        marks[[i for i, feature in schema.categorical.items() if feature.levels]] = True
        return marks if marks.any() else None

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the total gain of all splits. All 0 if there is no split."""
        gains = np.array(self._require_fitted().model.feature_gains())
        return gains / gains.sum() if gains.any() else gains

    @property
    def settings_(self) -> dict[str, Any]:
        """The arguments that shaped the model, with the value picked for each "auto"."""
        return self._arguments_of(self._require_fitted())

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = dict(fitted.settings)
        if (text := arguments.get("class_weight")) is not None:
            arguments["class_weight"] = class_weight_from(text, fitted.classes)
        return arguments | {"categorical_features": fitted.schema.number_categories()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `sapwood.load` reads.

        The file is replaced in one step: if saving fails, any earlier file is left whole.
        """
        self._require_fitted().model.save(path)

    def _history(self, name: str, why_absent: str) -> NDArray[np.float64]:
        if (figures := self._require_fitted().model.history().get(name)) is None:
            raise AttributeError(f"{name}_ is absent: {why_absent}.")
        return np.array(figures)

    def _scores(self, fitted: Fitted, X: Any, *, raw: bool) -> NDArray[np.float64]:
        is_few = type(X) is np.ndarray and X.ndim == 2 and len(X) <= FEW_ROWS
        if is_few and (scores := fitted.records.scores(X, raw)) is not None:
            return scores
        model, table = fitted.model, fitted.open_to_predict(X)
        record = fitted.schema.record_in(table) if table.rows == 1 else None
        if record is not None and (scores := fitted.records.scores([record], raw)) is not None:
            return scores
        fill = model.predict if table.gpu_array is None else model.predict_on
        return self._each_batch(fitted, table, model.width(raw), np.float64, fill, raw)

    def _leaves(self, fitted: Fitted, X: Any) -> NDArray[np.int32]:
        model, table = fitted.model, fitted.open_to_predict(X)
        fill = model.apply if table.gpu_array is None else model.apply_on
        return self._each_batch(fitted, table, model.trees(), np.uint32, fill).view(np.int32)

    def _each_batch(
        self,
        fitted: Fitted,
        table: Table,
        width: int,
        dtype: type,
        fill: Callable[..., None],
        *more: Any,
    ) -> Array:
        """Works wherever the table is, and leaves the result there."""
        with on_gpu_of(table.gpu_array):
            source = fitted.schema.match(table, type(self).__name__)
            means = cuda() if source.on_gpu else plain_jobs(self.n_jobs)
            out: Array = array_module(table.gpu_array).empty((source.rows, width), dtype)
            done = 0
            for batch in source.batches(0, len(fitted.schema.features)):
                fill(batch, out[done : done + batch.rows], means, *more)
                done += batch.rows
        return out

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if fitted := state.pop("_fitted", None):
            state[_MODEL_KEY] = fitted.model.to_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An argument that is newer than the pickle takes its default.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                setattr(self, name, parameter.default)
        for name, value in state.items():
            if name == _MODEL_KEY:
                self._adopt(_core.Model.from_bytes(value))
            else:
                setattr(self, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class Classifier(ClassifiesOne, ClassifierMixin):  # type: ignore[misc]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy on these rows."""
        return accuracy(X, *with_predictions(self, X, y, sample_weight))


class Regressor(PredictsOne, RegressorMixin):  # type: ignore[misc]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the coefficient of determination, R squared, on these rows."""
        return r_squared(X, *with_predictions(self, X, y, sample_weight))

    @together_on_dask
    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Keep the model's errors on rows that it did not learn from, for `predict_interval`.

        They replace any that it had, and are saved with it. The predictions do not change.
        """
        fitted, table = self._require_fitted(), open_table(on_host(X))
        predicted = self._predicted(table, offset)
        predicted = predicted if predicted.ndim > 1 else predicted[:, None]
        targets = np.column_stack([read_numbers(each, "y", table) for each in split_targets(y)])
        if targets.shape != predicted.shape:
            raise ValueError(
                f"y has {targets.shape[1]} column(s), but the model predicts {predicted.shape[1]}."
            )
        weights = read_weights(sample_weight, "sample_weight", table)
        bands = _core.error_bands(predicted, targets, weights)
        if not bands:
            raise ValueError("calibrate needs some rows whose weight is not 0.")
        self._adopt(fitted.model.calibrated(bands))
        return self

    @lazy_on_dask
    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """Give bounds that hold this share of the targets, for rows like the held-out ones.

        A booster that had held-out rows, as it does by default, and a forest with
        ``oob_score=True`` are ready for this. Any other model needs `calibrate` first.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower bound, and the upper.

        Examples
        --------
        >>> import sapwood
        >>> from sklearn.datasets import make_friedman1
        >>> X, y = make_friedman1(4000, noise=1, random_state=0)
        >>> model = sapwood.GradientBoostingRegressor().fit(X[:2000], y[:2000])
        >>> low, high = model.predict_interval(X[2000:], 0.8).T
        >>> print(((low <= y[2000:]) & (y[2000:] <= high)).mean().round(1))
        0.8
        """
        fitted = self._require_fitted()
        if not (bands := fitted.model.calibration()):
            raise ValueError(
                f"This {type(self).__name__} has no errors from held-out rows. Call "
                "calibrate(X, y) with rows that it did not learn from."
            )
        predicted = self._predicted(X, offset)
        columns = predicted if predicted.ndim > 1 else predicted[:, None]
        ends = intervals([Band(*band) for band in bands], columns, coverage)
        if has_log_link(fitted.settings):
            ends = ends.clip(0)
        return ends.reshape(*predicted.shape, 2)

    def _predicted(self, X: Any, offset: Any) -> Any:
        return on_host(self.predict(X, **({} if offset is None else {"offset": offset})))
