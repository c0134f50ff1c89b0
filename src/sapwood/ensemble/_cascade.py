"""The fit of a deep forest. The base columns are ranked once, and each layer adds its own."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._dask import lazy_on_dask, whole_on_dask
from sapwood._estimator import TreeEstimator
from sapwood._model import ESTIMATOR_CLASSES, Fitted
from sapwood._settings import Value, plain_count, plain_value, plain_verbose
from sapwood.data._examples import Examples
from sapwood.data._gpu import on_host
from sapwood.data._schema import Feature, Schema
from sapwood.data._source import DenseSource
from sapwood.data._targets import Doubles
from sapwood.data._warnings import warn
from sapwood.ensemble._ensemble import ensemble_fit, grow_trees
from sapwood.ensemble._layers import Forests, Part, output_names
from sapwood.ensemble._progress import progress_bar
from sapwood.ensemble._scanner import MultiGrainedScanner
from sapwood.ensemble._windows import flattened
from sapwood.explain._arguments import checked_index
from sapwood.explain._methods import ShowsTrees
from sapwood.explain._tree import Tree, tree_of
from sapwood.tree._base import Lesson

_PLAIN = (
    "n_forests",
    "n_estimators",
    "max_layers",
    "n_iter_no_change",
    "cv",
    "max_depth",
    "max_bins",
)
_SCANNING = {"stride": 1, "pooling": 1, "input_shape": None}
_LEAF_SIZES = (1, 3, 10)


class Layers:
    """The layers so far, with each one's score on the rows that its trees did not see."""

    def __init__(
        self,
        fit: _core.EnsembleFit,
        lesson: Lesson,
        first_column: int,
        bar: Any,
    ) -> None:
        self._fit, self._data, self._bar = fit, lesson.data, bar
        self._width = len(lesson.data.schema.features)
        self._base = list(range(first_column, first_column + self._width))
        self._inputs = self._base
        self._groups = np.unique(fit.fingerprints(), return_inverse=True)[1]  # of identical rows
        self.layers: list[list[Part]] = []
        self.scores: list[float] = []

    def best(self) -> int:
        """How many layers to keep."""
        return int(np.argmax(self.scores)) + 1

    def try_forest(self, recipe: _core.Recipe) -> float:
        return self._score([self._grow(recipe)])

    def add(self, recipes: list[_core.Recipe]) -> None:
        vectors, parts = [], []
        for recipe in recipes:
            vectors.append(self._grow(recipe))
            parts.append(Part(self._fit.take_model({}, {}), self._inputs))
        columns, labels = self._pooled(np.hstack(vectors)), output_names(self._data.classes)
        names = [f"forest{i}_{label}" for i in range(len(parts)) for label in labels]
        schema = Schema(list(map(Feature, names)), named=False)
        self._fit.set_columns(self._width, schema.fields(), DenseSource(columns, None))
        self._inputs = self._base + [self._inputs[-1] + 1 + i for i in range(len(names))]
        self.layers.append(parts)
        self.scores.append(self._score(vectors))

    def _grow(self, recipe: _core.Recipe) -> Doubles:
        grow_trees(self._fit, recipe, self._bar)
        return self._fit.out_of_bag(recipe)

    def _pooled(self, vectors: Doubles) -> Doubles:
        """Gives identical rows the mean of their vectors.

        A row's own is that of its twins without itself, so it is lower wherever the row's label is
        higher, and the next layer would read the label from that.
        """
        for column in vectors.T:
            known = np.bincount(self._groups, ~np.isnan(column))
            sums = np.bincount(self._groups, np.nan_to_num(column))
            column[:] = (sums / np.where(known, known, np.nan))[self._groups]
        return vectors

    def _score(self, vectors: list[Doubles]) -> float:
        """The accuracy, or minus the mean square error. Sums are exact, and so alike anywhere."""
        targets, weights = self._data.training.targets, self._data.training.weights
        voters = sum(~np.isnan(each[:, 0]) for each in vectors)
        total = sum(np.nan_to_num(each) for each in vectors)
        known = np.flatnonzero(voters)
        mean, y = np.take(total, known, axis=0) / np.take(voters, known)[:, None], targets[known, 0]
        each = mean.argmax(axis=1) == y if self._data.classes else -((mean[:, 0] - y) ** 2)
        weights = np.ones(len(y)) if weights is None else weights[known]
        return math.fsum(each * weights) / (math.fsum(weights) or 1)


class Cascade(ShowsTrees, TreeEstimator):
    categorical_features: Any
    cv: Any
    max_bins: Any
    max_depth: Any
    max_layers: Any
    min_samples_leaf: Any
    n_iter_no_change: Any
    verbose: int
    windows: Any
    _family = "deep_forest"

    @whole_on_dask
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add layers for as long as they do better on the rows that their trees did not see.

        If the fit fails, the estimator keeps any earlier model. If it is interrupted with Ctrl-C,
        it keeps the best of the layers that were finished, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, polars or Arrow table
            With `windows`, a table of numbers or an array of images.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is as if absent.

        Returns
        -------
        self
        """
        most = plain_count("max_layers", self.max_layers)
        patience = plain_count("n_iter_no_change", self.n_iter_no_change)
        sizes = self._leaf_sizes()
        tree = ESTIMATOR_CLASSES["cart", is_classifier(self)](
            max_depth=self.max_depth, categorical_features=self.categorical_features
        )
        tree.class_weight = getattr(self, "class_weight", None)
        forests = Forests(self, tree, {"max_bins": plain_value("max_bins", self.max_bins)})
        table = X if self.windows is None else flattened(X)
        given = tree._lesson(table, y, sample_weight, owner=self, one_target=True)
        lesson, first_parts, settings = self._scanned(X, given, forests.seed)
        settings |= {name: plain_value(name, getattr(self, name)) for name in _PLAIN}
        settings |= given.extras.recorded | {"random_state": forests.seed}

        def adopt() -> None:
            schema, classes = given.data.described()
            kept = [part for layer in layers.layers[: layers.best()] for part in layer]
            model = _core.Model.of_parts(
                self._family,
                settings | {"min_samples_leaf": size},
                schema,
                classes,
                first_parts + kept,
                forests.count,
                {"layer_scores": layers.scores},
            )
            self._adopt(model)

        verbose = plain_verbose(self.verbose)
        with progress_bar(verbose, None, "tree") as bar:
            fit = ensemble_fit(forests.first, lesson, self.n_jobs)
            first_column = len(given.data.schema.features) if first_parts else 0
            layers = Layers(fit, lesson, first_column, bar)
            size = _best_of(
                sizes, lambda x: layers.try_forest(forests.layer(0, min_samples_leaf=x)[0])
            )
            try:
                while not layers.scores or len(layers.scores) < min(most, layers.best() + patience):
                    layers.add(forests.layer(len(layers.scores), min_samples_leaf=size))
                    if verbose:
                        bar.set_postfix(layers=len(layers.scores), score=layers.scores[-1])
            except KeyboardInterrupt:
                if layers.scores:
                    adopt()
                raise
        adopt()
        return self

    def _leaf_sizes(self) -> tuple[int, ...]:
        if isinstance(self.min_samples_leaf, str) and self.min_samples_leaf == "auto":
            return _LEAF_SIZES
        return (plain_count("min_samples_leaf", self.min_samples_leaf, 1, "'auto', or "),)

    def _scanned(
        self, X: Any, given: Lesson, seed: Any
    ) -> tuple[Lesson, list[Part], dict[str, Value]]:
        """What the layers learn from, the part that makes it, and that part's settings."""
        scanning = {name: getattr(self, name) for name in _SCANNING}
        if self.windows is None:
            for name, value in scanning.items():
                if np.iterable(value) or value != _SCANNING[name]:
                    warn(f"{name}={value!r} has no effect, because windows is None.")
            return given, [], {}
        scanner = MultiGrainedScanner(
            self.windows, cv=self.cv, n_jobs=self.n_jobs, random_state=seed, verbose=self.verbose
        )
        features = scanner.set_params(**scanning)._fit(X, given, transforms=True)
        schema = Schema(list(map(Feature, scanner.get_feature_names_out())), named=False)
        rows = Examples(DenseSource(features, None), *given.data.training[1:])
        lesson = Lesson(replace(given.data, schema=schema, training=rows), given.extras)
        fitted = scanner._require_fitted()
        part = Part(fitted.model, range(scanner.n_features_in_))
        return lesson, [part], {name: fitted.settings[name] for name in (*_SCANNING, "windows")}

    @property
    def n_layers_(self) -> int:
        """The number of layers that were kept."""
        return int(np.argmax(self.layer_scores_)) + 1

    @property
    def layer_scores_(self) -> NDArray[np.float64]:
        """The accuracy, or minus the mean square error, of each layer that was grown.

        Each row is judged by the trees that did not see it.
        """
        return self._history("layer_scores", "the model has none")

    @lazy_on_dask
    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find each row's leaf in each tree of the last layer, numbered depth first."""
        fitted = self._require_fitted()
        return fitted.model.in_preorder(self._leaves(fitted, self._table(fitted, X)))

    def _scores(self, fitted: Fitted, X: Any, *, raw: bool) -> NDArray[np.float64]:
        return super()._scores(fitted, self._table(fitted, X), raw=raw)

    @staticmethod
    def _table(fitted: Fitted, X: Any) -> Any:
        shape = fitted.settings.get("input_shape")
        return flattened(on_host(X), json.loads(shape)) if shape else X

    def _shown_tree(self, index: int) -> Tree:
        fitted = self._require_fitted()
        count, forests = fitted.model.trees(), fitted.settings["n_forests"]
        forest, index = divmod(checked_index("tree", index, count), count // forests)
        return tree_of(Fitted(fitted.model.parts()[forest - forests]), index)

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = super()._arguments_of(fitted)
        if "windows" in arguments:
            arguments["windows"] = list(map(tuple, json.loads(arguments["windows"])))
            arguments["input_shape"] = tuple(json.loads(arguments["input_shape"]))
        return arguments


def _best_of(sizes: tuple[int, ...], score: Callable[[int], float]) -> int:
    """Tries them in order, until one does no better than the one before."""
    best, best_score = sizes[0], score(sizes[0]) if sizes[1:] else 0
    for size in sizes[1:]:
        if (found := score(size)) <= best_score:
            break
        best, best_score = size, found
    return best
