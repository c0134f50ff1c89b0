"""Multi-grained scanning: the class vectors of every window of a sequence or an image."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from sapwood import _core
from sapwood._dask import lazy_on_dask, replicated_on_dask
from sapwood._docstrings import Argument, document_parameters
from sapwood._estimator import TreeEstimator
from sapwood._model import Fitted, register_estimator
from sapwood._settings import Seed, checked_verbose
from sapwood._training import core_settings, make_job
from sapwood._validation import Validation
from sapwood.data._gpu import on_host
from sapwood.data._training_set import TrainingSet
from sapwood.ensemble._folds import layer_folds
from sapwood.ensemble._windows import (
    as_trained,
    flattened,
    window_arguments,
    window_settings,
)
from sapwood.tree._fitting import checked_settings, run_fit

_ABSENT: Any = property()
_TASK = Argument(
    ['{"auto", "classification", "regression"}'],
    '"auto" is regression if any value of `y` is not a whole number. In regression, a window gives '
    "one feature, which is its prediction.",
)


@register_estimator
@document_parameters(task=_TASK)
class MultiGrainedScanner(TransformerMixin, TreeEstimator):  # type: ignore[misc]
    """Turns each window of a row into the class probabilities that forests give it.

    The forests learn from every window, under its row's label. `fit_transform` gives each training
    row the output of trees that never saw that row, so it differs from `fit` and then `transform`.
    The features go by window size, then forest, then position, then class.

    Examples
    --------
    >>> import numpy as np, sapwood
    >>> X, y = np.random.default_rng(0).random((12, 400)), [0, 1, 2] * 4
    >>> sapwood.MultiGrainedScanner([100, 300]).fit_transform(X, y).shape
    (12, 2412)
    """

    task: Any
    verbose: int
    _family = "scanner"
    _task = "regression"  # whatever its forests learn, its model has no classes

    # A transformer has no predictions to score and no single tree to show. A property with no
    # getter raises AttributeError, so `hasattr` is False for these.
    predict_one = export_text = export_graphviz = plot_tree = report = _ABSENT
    permutation_importance = shap_importance = gain_importance = _ABSENT
    plot_importances = plot_learning_curve = plot_reasons = _ABSENT

    def __init__(
        self,
        windows: Sequence[int | tuple[int, ...]] | None = None,
        *,
        stride: int = 1,
        pooling: int = 1,
        input_shape: Sequence[int] | None = None,
        n_forests: int = 2,
        n_estimators: int = 30,
        max_windows: int | None = 1_000_000,
        min_samples_leaf: int = 10,
        max_depth: int | None = None,
        cv: int | Literal["oob"] = "oob",
        validation: Validation = "auto",
        task: Literal["auto", "classification", "regression"] = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @replicated_on_dask
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> Self:
        """Grow the forests. `X` is a table of numbers, or an array of images.

        `groups` and `time` are as in `GradientBoostingRegressor.fit`.
        """
        self._fit(X, y, sample_weight, groups, time, transforms=False)
        return self

    @replicated_on_dask
    def fit_transform(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> NDArray[np.float32]:
        """Grow the forests, and give each row its features from the trees that never saw it.

        A row that every tree of a forest drew gets NaN from that forest.
        """
        fit = self._fit(X, y, sample_weight, groups, time, transforms=True)
        features = fit.take_features().reshape(-1, self._require_fitted().model.width(True))
        if (keep := fit.kept_rows()) is None:
            return features
        whole = self.transform(X)
        whole[keep] = features
        return whole

    @lazy_on_dask
    def transform(self, X: Any) -> NDArray[np.float32]:
        """Give each row its features from all the trees."""
        fitted = self._require_fitted()
        return self._scores(fitted, as_trained(fitted, X), raw=True).astype(np.float32)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each feature, as in "window7x7_forest0_at12_cat"."""
        model = self._require_fitted().model
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        return np.array(_core.scanner_feature_names(model), object)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any, *, transforms: bool
    ) -> _core.Fit:
        if self.task not in ("auto", "classification", "regression"):
            raise ValueError(
                f"task is {self.task!r}, but it must be 'auto', 'classification' or 'regression'."
            )
        checked_settings(self, settings := core_settings(self, **window_settings(self, X)))
        classifies = self.task == "classification" or (self.task == "auto" and _has_no_fraction(y))
        training = TrainingSet(
            flattened(X),
            y,
            sample_weight,
            classifies,
            type(self).__name__,
            groups=groups,
            time=time,
        )
        job = make_job(self, settings, training)._replace(
            transforms=transforms, folds=layer_folds(self, training)
        )
        fit = run_fit(job, checked_verbose(self.verbose))
        self._adopt(fit.take_model({}))
        return fit

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        return fitted.settings | window_arguments(fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _has_no_fraction(y: Any) -> bool:
    values = np.asarray(on_host(y))
    return values.dtype.kind != "f" or not (np.isfinite(values) & (values != values.round())).any()
