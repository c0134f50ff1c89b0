"""The fit that forests, bagging and AdaBoost share: many single trees, on data prepared once."""

import copy
import inspect
import json
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from sapwood import _core
from sapwood._dask import lazy_on_dask, whole_on_dask
from sapwood._estimator import TreeEstimator
from sapwood._model import ESTIMATOR_CLASSES, Fitted, estimator_of
from sapwood._settings import Value, plain_jobs, plain_seed, plain_value, plain_verbose
from sapwood.data._gpu import on_host
from sapwood.data._warnings import warn
from sapwood.data._workers import ALONE, Workers
from sapwood.ensemble._progress import progress_bar
from sapwood.explain._methods import ShowsTrees
from sapwood.tree._base import Lesson, SingleTree

PREFIX = "estimator__"  # of the trees' settings, among the ensemble's

ENSEMBLE_PARAMETERS = """\
    random_state : int, RandomState or Generator, optional
        Seeds every random draw. None is the same as 0.
    verbose : int, default=0
        1 shows a progress bar.
"""

# The workers that are making this same fit, on the same rows, and grow a share of its trees each.
GROWERS: ContextVar[Workers] = ContextVar("growers", default=ALONE)

_MEMBERS: WeakKeyDictionary[Fitted, list[Any]] = WeakKeyDictionary()


def grow_trees(
    fit: _core.EnsembleFit, recipe: _core.Recipe, bar: Any, earlier: _core.Model | None = None
) -> None:
    """`bar` is a progress bar, or None."""
    workers = GROWERS.get()

    def report(trees: int) -> None:
        workers.check()
        if bar is not None:
            bar.update(trees)

    fit.grow(recipe, earlier, None if bar is None and workers is ALONE else report, workers)


def recipe_of(family: str, own: dict[str, Value], tree: SingleTree) -> _core.Recipe:
    """Checks the settings. Each tree's seed comes from the ensemble's, and not from its own."""
    settings = {PREFIX + k: x for k, x in tree._core_settings().items() if k != "random_state"}
    return _core.Recipe(family, own | settings | {"estimator": tree._family}, is_classifier(tree))


def ensemble_fit(
    recipe: _core.Recipe,
    lesson: Lesson,
    n_jobs: Any,
    scan: Any = None,
    earlier: _core.Model | None = None,
) -> _core.EnsembleFit:
    data, extras = lesson.data, lesson.extras.for_core
    return _core.EnsembleFit(
        recipe, *data.described(), data.training, plain_jobs(n_jobs), extras, scan, earlier
    )


class Ensemble(ShowsTrees, TreeEstimator):
    categorical_features: Any
    random_state: Any
    verbose: int
    _core_names: ClassVar[tuple[str, ...]]  # the arguments that go to the core as they are

    @whole_on_dask
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        If the fit fails, the estimator keeps any earlier model. If it is interrupted with Ctrl-C,
        it keeps the trees that were finished, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, polars or Arrow table
            Text, categories, dates and missing values need no preparation.
        y : array-like of shape (n_samples,), or for bagged CART (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is as if absent.

        Returns
        -------
        self
        """
        tree, own, verbose = self._tree(), self._own_settings(), plain_verbose(self.verbose)
        earlier = self._earlier_fit(own)
        recipe = recipe_of(self._family, own, tree)
        done = earlier.model.trees() if earlier else 0
        if earlier:
            _check_continues(earlier, recipe.in_force)
            earlier.schema.require_categories(tree.categorical_features)
        boosts = self._family == "adaboost"
        lesson = tree._lesson(
            X,
            y,
            sample_weight,
            like=earlier,
            owner=self,
            one_target=boosts,
            class_weights_apart=boosts,
        )
        if earlier:
            _check_constraints(earlier, lesson)
        before = earlier.model if earlier else None
        fit = ensemble_fit(recipe, lesson, self.n_jobs, earlier=before)
        try:
            with progress_bar(verbose, recipe.in_force["n_estimators"] - done, "tree") as bar:
                grow_trees(fit, recipe, bar, before)
        except KeyboardInterrupt:
            if fit.trees() > done:
                model = fit.take_model(lesson.extras.recorded, {})
                self._settle(model, lesson, self._draws(fit, recipe))
            raise
        self._finish(fit, recipe, lesson, X)
        return self

    def _tree(self) -> SingleTree:
        """An unfitted tree with the settings of them all."""
        raise NotImplementedError

    def _settings_in_force(self) -> dict[str, Value]:
        """What a fit would record, with the core's defaults filled in."""
        return recipe_of(self._family, self._own_settings(), self._tree()).in_force

    def _own_settings(self) -> dict[str, Value]:
        settings = {name: plain_value(name, getattr(self, name)) for name in self._core_names}
        return settings | {"random_state": plain_seed(self.random_state)}

    def _earlier_fit(self, own: dict[str, Value]) -> Fitted | None:
        """The fit to add trees to. Its seed goes into `own`, so that its bags do not change."""
        if not getattr(self, "warm_start", False) or self._fitted is None:
            return None
        own["random_state"] = self._fitted.settings["random_state"]
        return self._fitted

    def _finish(self, fit: _core.EnsembleFit, recipe: _core.Recipe, lesson: Lesson, X: Any) -> None:
        self._settle(fit.take_model(lesson.extras.recorded, {}), lesson, {})

    def _draws(self, fit: _core.EnsembleFit, recipe: _core.Recipe) -> dict[str, Any]:
        """The attributes that it takes to draw each tree's rows again."""
        return {}

    def _settle(self, model: _core.Model, lesson: Lesson, by_row: dict[str, Any]) -> None:
        """Adopts the model. `by_row` has attributes with a figure for each training row."""
        self._adopt(model)

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the settings of them all."""
        return self._tree_of(self._require_fitted())

    @property
    def estimators_(self) -> list[Any]:
        """A copy of each tree, as an estimator of its own. Changing one changes nothing here."""
        fitted = self._require_fitted()
        if fitted not in _MEMBERS:
            recipe = self._recipe_of(fitted)
            _MEMBERS[fitted] = [_member(fitted, recipe, i) for i in range(fitted.model.trees())]
        return list(_MEMBERS[fitted])

    def __len__(self) -> int:
        return self._require_fitted().model.trees()

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        return self._require_fitted().n_outputs

    @lazy_on_dask
    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the node at which each row ends in each tree, in that tree's own numbering.

        Returns
        -------
        ndarray of shape (n_samples, n_trees)
        """
        fitted = self._require_fitted()
        return fitted.model.in_preorder(self._leaves(fitted, on_host(X)))

    @classmethod
    def _tree_of(cls, fitted: Fitted) -> Any:
        view = copy.copy(fitted)
        view.settings = _unprefixed(fitted.settings) | _recorded(fitted.settings)
        return ESTIMATOR_CLASSES[fitted.settings["estimator"], bool(fitted.classes)]._unfitted(view)

    @classmethod
    def _recipe_of(cls, fitted: Fitted) -> _core.Recipe:
        names = {*cls._core_names, "random_state", "estimator"}
        own = {k: x for k, x in fitted.settings.items() if k in names or k.startswith(PREFIX)}
        return _core.Recipe(cls._family, own, bool(fitted.classes))


class OverAnyTree(Ensemble):
    """An ensemble whose `estimator` says what tree to grow."""

    estimator: Any
    _default_tree: ClassVar[Callable[[], SingleTree]]

    def _tree(self) -> SingleTree:
        given = type(self)._default_tree() if self.estimator is None else self.estimator
        if not isinstance(given, SingleTree) or is_classifier(given) != is_classifier(self):
            raise ValueError(
                f"estimator is {given!r} from {type(given).__module__}, but it must be a single "
                f"{'classification' if is_classifier(self) else 'regression'} tree of Sapwood's. "
                "For any other estimator, use scikit-learn's ensemble of the same name."
            )
        tree: SingleTree = clone(given)
        if self.categorical_features is not None:
            if tree.categorical_features is not None:
                raise ValueError("categorical_features is given both here and in estimator.")
            tree.categorical_features = self.categorical_features
        return tree

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        own = {k: x for k, x in fitted.settings.items() if k in inspect.signature(cls).parameters}
        return own | {"estimator": cls._tree_of(fitted)}


def _unprefixed(settings: dict[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(PREFIX): x for k, x in settings.items() if k.startswith(PREFIX)}


def _recorded(settings: dict[str, Any]) -> dict[str, Any]:
    """The trees' settings that the core never sees."""
    names = ("class_weight", "monotonic_cst", "ordinal_features")
    return {name: settings[name] for name in names if name in settings}


def _member(fitted: Fitted, recipe: _core.Recipe, index: int) -> Any:
    recorded = _recorded(fitted.settings)
    features = recipe.features(index, len(fitted.schema.features))
    if text := recorded.get("monotonic_cst"):
        recorded["monotonic_cst"] = json.dumps(np.take(json.loads(text), features).tolist())
    if text := recorded.get("ordinal_features"):
        places = np.flatnonzero(np.isin(features, json.loads(text)))
        recorded["ordinal_features"] = json.dumps(places.tolist())
    return estimator_of(recipe.member(fitted.model, index, recorded))


def _check_constraints(earlier: Fitted, lesson: Lesson) -> None:
    signs = lesson.extras.for_core.get("monotone", [])
    kept = json.loads(earlier.settings.get("monotonic_cst", "null")) or [0] * len(signs)
    for position, (sign, before) in enumerate(zip(signs, kept, strict=False)):
        if sign not in (0, before):
            raise ValueError(
                "warm_start cannot add or change monotonic_cst for "
                f"{earlier.schema.heading().title(position)}: the earlier trees would not obey it. "
                "Fit with warm_start=False."
            )


def _check_continues(earlier: Fitted, settings: dict[str, Any]) -> None:
    for name in ("estimator", "bootstrap", "max_samples", "max_features", "bootstrap_features"):
        if (before := earlier.settings.get(name)) != settings.get(name):
            raise ValueError(
                f"{name} was {before!r} in the first fit, and cannot change under warm_start."
            )
    if (count := settings["n_estimators"]) < earlier.model.trees():
        raise ValueError(
            f"n_estimators={count} must be larger or equal to the {earlier.model.trees()} trees "
            "that warm_start goes on from."
        )
    if count == earlier.model.trees():
        warn("Warm-start fitting without increasing n_estimators adds no trees.")
