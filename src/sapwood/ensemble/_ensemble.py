"""The fit that forests, bagging and AdaBoost share: many single trees, on data prepared once."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from sapwood import _core
from sapwood._dask import lazy_on_dask, replicated_on_dask
from sapwood._docstrings import Argument
from sapwood._estimator import TreeEstimator
from sapwood._model import ESTIMATOR_CLASSES, Fitted, estimator_of
from sapwood._settings import Value, checked_verbose, core_value
from sapwood._training import argument_defaults, core_settings, make_job, warn_of_unused
from sapwood._transform_settings import transform_arguments
from sapwood._validation import Fold, folds_of, is_splitter
from sapwood.data._columns import Mask
from sapwood.data._targets import Doubles
from sapwood.data._training_set import TrainingSet
from sapwood.tree._base import SingleTree
from sapwood.tree._fitting import checked_settings, run_fit

PREFIX = "estimator__"  # of the trees' settings, among the ensemble's

_MEMBERS: WeakKeyDictionary[Fitted, list[Any]] = WeakKeyDictionary()


def tree_argument(default: str) -> Argument:
    unused = "Its `random_state`, `validation` and `n_jobs` are not used."
    return Argument(
        ["a single tree of Sapwood's"], f"The tree to grow, by default {default}. {unused}"
    )


class Ensemble(TreeEstimator):
    """`estimator` says what tree to grow. A forest has no such argument, and grows CART trees."""

    estimator: Any
    oob_score: Any
    categorical_features: Any
    random_state: Any
    validation: Any
    verbose: int
    oob_importances = False
    warm_start = False
    _kept_rows: Mask | None = None  # of a bagged fit: the rows that had weight, if not all did
    _draw_rates: Doubles = np.zeros(0)  # by kept row or by group, if weights drove the draws
    _draw_groups: NDArray[np.uint32] = np.zeros(0, np.uint32)  # by kept row, if they were drawn

    @replicated_on_dask
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> Self:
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
        groups, time : str or array-like of shape (n_samples,), optional
            As in `GradientBoostingRegressor.fit`. The bags and the out-of-bag results honour
            them. AdaBoost holds no rows out, and only leaves out a column of groups.

        Returns
        -------
        self
        """
        checked_settings(self, settings := self._settings())
        verbose, tree = checked_verbose(self.verbose), self._given_tree()
        options = {
            "owner": type(self).__name__,
            "several_targets": get_tags(self).target_tags.multi_output,
            "groups": groups,
            "time": time,
        }
        if self.categorical_features is not None:
            options["categorical_features"] = self.categorical_features
        if tree is None:
            training = TrainingSet(X, y, sample_weight, is_classifier(self), **options)
        else:
            training = tree._training_set(X, y, sample_weight, **options)
        job = make_job(self, settings, training, self._fitted if self.warm_start else None, tree)
        if "validation" in settings:
            job = job._replace(folds=self._splitter_folds(training))
        self._finish(run_fit(job, verbose, self._finish), training)
        return self

    def _settings(self) -> dict[str, Value]:
        """Each tree's seed comes from the ensemble's, and not from its own."""
        flags = argument_defaults(self).keys() & {"oob_score", "oob_importances"}
        settings = core_settings(self, **{x: _oob_flag(x, getattr(self, x)) for x in flags})
        if (tree := self._given_tree()) is not None:
            own = {
                k: x for k, x in tree._settings().items() if k not in ("random_state", "validation")
            }
            settings |= {PREFIX + name: value for name, value in own.items()}
            settings["estimator"] = tree._family
        return settings

    def _splitter_folds(self, training: TrainingSet) -> list[Fold]:
        """There are none unless out-of-bag results are to come from a splitter's folds."""
        if self.oob_score or self.oob_importances:
            given = is_splitter(self.validation)
            return folds_of(self.validation, "validation", training) if given else []
        if is_splitter(self.validation):
            warn_of_unused(self, ["validation"], "oob_score is False")
        elif training.groups is None:
            warn_of_unused(self, ["validation"], "there are no groups, and oob_score is False")
        return []

    def _given_tree(self) -> SingleTree | None:
        if (given := self.estimator) is None:
            return None
        if not isinstance(given, SingleTree) or is_classifier(given) != is_classifier(self):
            raise ValueError(
                f"estimator is {given!r} from {type(given).__module__}, but it must be a single "
                f"{'classification' if is_classifier(self) else 'regression'} tree of Sapwood's. "
                "For any other estimator, use scikit-learn's ensemble of the same name."
            )
        if self.categorical_features is not None and given.categorical_features is not None:
            raise ValueError("categorical_features is given both here and in estimator.")
        return given

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        own = {k: x for k, x in fitted.settings.items() if k in inspect.signature(cls).parameters}
        return own | transform_arguments(fitted) | {"estimator": cls._tree_of(fitted)}

    def _finish(self, fit: _core.Fit, training: TrainingSet | None = None) -> None:
        """Adopts the model. There is no `training` if the fit was interrupted."""
        self._adopt(fit.take_model({}))

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the settings that all the trees were grown with."""
        return self._tree_of(self._require_fitted())

    @property
    def estimators_(self) -> list[Any]:
        """A copy of each tree, as an estimator. Changing one does not change the ensemble."""
        fitted = self._require_fitted()
        if fitted not in _MEMBERS:
            members = (_core.ensemble_member(fitted.model, i) for i in range(fitted.model.trees()))
            _MEMBERS[fitted] = list(map(estimator_of, members))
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
        return fitted.in_preorder(self._leaves(fitted, X))

    @classmethod
    def _tree_of(cls, fitted: Fitted) -> Any:
        view = copy.copy(fitted)
        view.settings = _unprefixed(fitted.settings) | _recorded(fitted.settings)
        return ESTIMATOR_CLASSES[fitted.settings["estimator"], fitted.task]._unfitted(view)


def _oob_flag(name: str, given: Any) -> Any:
    """A scoring function counts as True. The core refuses anything else that is not a flag."""
    is_flag = given in (True, False) or (name == "oob_score" and callable(given))
    return bool(given) if is_flag else core_value(name, given)


def _unprefixed(settings: dict[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(PREFIX): x for k, x in settings.items() if k.startswith(PREFIX)}


def _recorded(settings: dict[str, Any]) -> dict[str, Any]:
    """The trees' settings that a model records without the prefix."""
    names = ("class_weight", "monotonic_cst", "ordinal_features")
    return {name: settings[name] for name in names if name in settings}
