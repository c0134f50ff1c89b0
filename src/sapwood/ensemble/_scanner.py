"""Multi-grained scanning: the class vectors of every window of a sequence or an image."""

import json
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from sapwood import _core
from sapwood._dask import lazy_on_dask, whole_on_dask
from sapwood._docstrings import JOBS_PARAMETER, with_shared_parameters
from sapwood._estimator import TreeEstimator
from sapwood._model import ESTIMATOR_CLASSES, Fitted, loadable
from sapwood._settings import Seed, Value, plain_count, plain_value, plain_verbose
from sapwood.data._columns import Kind
from sapwood.data._gpu import on_host
from sapwood.data._targets import Doubles
from sapwood.ensemble._ensemble import ENSEMBLE_PARAMETERS, ensemble_fit, grow_trees
from sapwood.ensemble._layers import LAYER_PARAMETERS, Forests, Part, output_names
from sapwood.ensemble._progress import progress_bar
from sapwood.ensemble._windows import (
    WINDOW_PARAMETERS,
    flattened,
    scan_of,
    shape_of,
    window_shapes,
)
from sapwood.tree._base import Lesson

_PLAIN = (
    "stride",
    "pooling",
    "n_forests",
    "n_estimators",
    "max_windows",
    "min_samples_leaf",
    "max_depth",
    "cv",
)


@loadable
@with_shared_parameters(WINDOW_PARAMETERS, LAYER_PARAMETERS, ENSEMBLE_PARAMETERS, JOBS_PARAMETER)
class MultiGrainedScanner(TransformerMixin, TreeEstimator):  # type: ignore[misc]
    """Turns each window of a row into the class probabilities that forests give it.

    The forests learn from every window, under its row's label. `fit_transform` gives each training
    row the output of trees that never saw that row, so it differs from `fit` and then `transform`.
    The features go by window size, then forest, then position, then class.

    Parameters
    ----------
    windows : list of int or of tuple, optional
        A number is a length, or the side of a square; a tuple gives the leading axes. By default a
        sixteenth, an eighth and a quarter of the input.
    n_forests : int, default=2
        For each window size. They are random and completely random by turns.
    n_estimators : int, default=30
        The trees in each forest.
    max_windows : int or None, default=1000000
        A tree learns from about this many windows at most, drawn at random.
    min_samples_leaf : int, default=10
        The fewest windows in a leaf.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" is regression if `y` has a fraction. A window then gives one feature, its prediction.
    {shared parameters}

    Examples
    --------
    >>> import numpy as np, sapwood
    >>> X, y = np.random.default_rng(0).random((12, 400)), [0, 1, 2] * 4
    >>> sapwood.MultiGrainedScanner([100, 300]).fit_transform(X, y).shape
    (12, 2412)
    """

    cv: Any
    input_shape: Any
    max_depth: Any
    max_windows: Any
    min_samples_leaf: Any
    pooling: Any
    stride: Any
    task: Any
    verbose: int
    windows: Any
    _family = "scanner"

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
        task: Literal["auto", "classification", "regression"] = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @whole_on_dask
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forests. `X` is a table of numbers, or an array of images."""
        self._fit(X, self._lesson(X, y, sample_weight), transforms=False)
        return self

    @whole_on_dask
    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> NDArray[np.float32]:
        """Grow the forests, and give each row its features from the trees that never saw it.

        A row that every tree of a forest drew gets NaN from that forest.
        """
        lesson = self._lesson(X, y, sample_weight)
        features = self._fit(X, lesson, transforms=True)
        if lesson.data.keep is None:
            return features
        whole = self.transform(X)
        whole[lesson.data.keep] = features
        return whole

    @lazy_on_dask
    def transform(self, X: Any) -> NDArray[np.float32]:
        """Give each row its features from all the trees."""
        fitted = self._require_fitted()
        table = flattened(on_host(X), json.loads(fitted.settings["input_shape"]))
        return self._scores(fitted, table, raw=True).astype(np.float32)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each feature, as in "window7x7_forest0_at12_cat"."""
        fitted = self._require_fitted()
        arguments, names = self._arguments_of(fitted), []
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        for index, part in enumerate(map(Fitted, fitted.model.parts())):
            size, forest = divmod(index, arguments["n_forests"])
            window = arguments["windows"][size]
            scan = scan_of(
                arguments["input_shape"], window, arguments["stride"], arguments["pooling"]
            )
            names += [
                f"window{'x'.join(map(str, window))}_forest{forest}_at{pool}_{label}"
                for pool in range(max(scan.pools) + 1)
                for label in output_names(part.classes)
            ]
        return np.array(names, object)

    def _lesson(self, X: Any, y: Any, sample_weight: Any) -> Lesson:
        if self.task not in ("auto", "classification", "regression"):
            raise ValueError(
                f"task is {self.task!r}, but it must be 'auto', 'classification' or 'regression'."
            )
        classifies = self.task == "classification" or (self.task == "auto" and _has_no_fraction(y))
        tree = ESTIMATOR_CLASSES["cart", classifies]()
        lesson: Lesson = tree._lesson(flattened(X), y, sample_weight, owner=self, one_target=True)
        return lesson

    def _fit(self, X: Any, lesson: Lesson, *, transforms: bool) -> NDArray[np.float32]:
        """Returns the features of the rows that have weight, or if not `transforms`, none."""
        data = lesson.data
        for feature in data.schema.features:
            if feature.kind != Kind.NUMBER:
                raise ValueError(
                    f"column {feature.name!r} holds {feature.kind.phrase}. Windows need numbers."
                )
        shape = shape_of(self.input_shape, X, len(data.schema.features))
        windows = window_shapes(self.windows, shape)
        steps = plain_count("stride", self.stride), plain_count("pooling", self.pooling)
        scans = [scan_of(shape, window, *steps) for window in windows]
        most = None if self.max_windows is None else plain_count("max_windows", self.max_windows)
        tree = ESTIMATOR_CLASSES["cart", bool(data.classes)](
            max_depth=self.max_depth, min_samples_leaf=self.min_samples_leaf
        )
        forests = Forests(self, tree, {"max_windows": most} if most else {})

        outputs = sum(map(len, data.classes)) or 1
        width = sum(max(scan.pools) + 1 for scan in scans) * forests.count * outputs
        features = np.empty((data.training.source.rows, width * transforms), np.float32)
        parts, done, verbose = [], 0, plain_verbose(self.verbose)
        trees = len(scans) * forests.count * forests.first.in_force["n_estimators"]
        with progress_bar(verbose, trees, "tree") as bar:
            for number, scan in enumerate(scans):
                fit = ensemble_fit(forests.first, lesson, self.n_jobs, scan)
                for recipe in forests.layer(number):
                    grow_trees(fit, recipe, bar)
                    if transforms:
                        vectors: Doubles = fit.out_of_bag(recipe)
                        features[:, done : (done := done + vectors.shape[1])] = vectors
                    parts.append(Part(fit.take_model({}, {}), *scan))

        settings: dict[str, Value] = {x: plain_value(x, getattr(self, x)) for x in _PLAIN}
        settings |= {"windows": json.dumps(windows), "input_shape": json.dumps(shape)}
        settings["task"] = "classification" if data.classes else "regression"
        settings["random_state"] = forests.seed
        schema = data.schema.fields()
        self._adopt(_core.Model.of_parts(self._family, settings, schema, [], parts, 0, {}))
        return features

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        settings = fitted.settings
        windows, shape = (json.loads(settings[name]) for name in ("windows", "input_shape"))
        shape = shape_of(shape, None, len(fitted.schema.features))  # a file could claim any size
        return settings | {"windows": list(map(tuple, windows)), "input_shape": shape}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _has_no_fraction(y: Any) -> bool:
    values = np.asarray(on_host(y))
    return values.dtype.kind != "f" or not (np.isfinite(values) & (values != values.round())).any()
