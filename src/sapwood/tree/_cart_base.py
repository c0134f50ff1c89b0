"""What the CART estimators share: scikit-learn's interface, constraints and pruning."""

from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, Tags

from sapwood import _core
from sapwood._constraints import monotone_argument
from sapwood._dask import eager_on_dask, replicated_on_dask
from sapwood._model import Fitted
from sapwood._settings import Value
from sapwood._training import Job, core_settings, warn_of_unused
from sapwood._validation import folds_of, is_splitter
from sapwood.data._training_set import TrainingSet
from sapwood.explain._splits import surrogates_table
from sapwood.explain._tree import tree_of
from sapwood.tree._base import SingleTree
from sapwood.tree._fitting import run_fit
from sapwood.tree._structure import TreeStructure

if TYPE_CHECKING:
    from sapwood.explain._results import DataFrame

_STRUCTURES: WeakKeyDictionary[Fitted, TreeStructure] = WeakKeyDictionary()


class CART(SingleTree):
    ccp_alpha: Any
    cv: Any
    monotonic_cst: Any
    random_state: Any
    validation: Any
    _family = "cart"

    @replicated_on_dask
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Grow the tree. If that fails or is interrupted, any earlier tree is kept.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, polars or Arrow table
            Text, categories, dates and missing values need no preparation.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is as if absent.
        check_input : bool
            Accepted as scikit-learn's trees accept it. Input is always checked.
        groups, time : str or array-like of shape (n_samples,), optional
            As in `GradientBoostingRegressor.fit`. The folds of ``ccp_alpha="cv"`` honour them.

        Returns
        -------
        self
        """
        return super().fit(X, y, sample_weight, groups=groups, time=time)

    @eager_on_dask
    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Bunch:
        """Find each value of `ccp_alpha` at which the full tree loses a subtree.

        The arguments are those of `fit`.

        Returns
        -------
        Bunch
            `ccp_alphas`, ascending from 0, and `impurities`, the risk that is left at each, as
            `ccp_risk` measures it.
        """
        job = super()._job(X, y, sample_weight, groups=groups)
        full = run_fit(job._replace(settings={**job.settings, "ccp_alpha": 0.0})).take_model({})
        alphas, risks = _core.pruning_path(full)
        return Bunch(ccp_alphas=alphas, impurities=risks)

    @property
    def tree_(self) -> TreeStructure:
        """The tree as read-only arrays, as scikit-learn lays them out."""
        fitted = self._require_fitted()
        if fitted not in _STRUCTURES:
            # The view has an estimator of its own, so that a refit neither changes nor outlives it.
            own = object.__new__(type(self))
            own.n_jobs = self.n_jobs
            _STRUCTURES[fitted] = TreeStructure(own._adopt(fitted.model))
        return _STRUCTURES[fitted]

    def surrogates(self, node: int = 0) -> "DataFrame":
        """List the splits that stand in for a node's own, in the order that they are tried.

        Parameters
        ----------
        node : int, default=0
            In the numbering of `apply`. It has no surrogates unless `max_surrogates` is above 0.

        Returns
        -------
        pandas.DataFrame
            ``column``; ``left`` and ``right``, what sends a row each way; ``agreement``, the share
            of rows that it sends as the node's own split does; and ``adjusted_agreement``, how far
            that is from the majority's share towards 1.
        """
        tree = tree_of(self._require_fitted())
        return surrogates_table(tree, tree.node_numbered(node))

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        return self._require_fitted().n_outputs

    @property
    def max_features_(self) -> int:
        """The number of columns that a node searches."""
        return int(self._require_fitted().model.history()["max_features"][0])

    @property
    def ccp_alpha_(self) -> float:
        """The value that the tree was pruned at: the given one, or the one that "cv" picked."""
        return self._require_fitted().model.history()["ccp_alpha"][0]

    @property
    def cv_results_(self) -> dict[str, NDArray[np.float64]]:
        """Each pruned tree's "alpha", "leaves", held-out "loss" and its "standard_error"."""
        history = self._require_fitted().model.history()
        if table := {name[3:]: np.array(x) for name, x in history.items() if name[:3] == "cv_"}:
            return table
        raise AttributeError('cv_results_ is absent: ccp_alpha was not "cv".')

    def _settings(self) -> dict[str, Value]:
        if is_splitter(self.cv) and (is_splitter(self.validation) or self.validation == "shuffle"):
            raise ValueError(
                "cv is a splitter, so validation must be 'auto'. Give one or the other."
            )
        has_count = self.cv is not None and not is_splitter(self.cv)
        return core_settings(self) if has_count else core_settings(self, cv=10)

    def _training_set(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> TrainingSet:
        return super()._training_set(X, y, sample_weight, **{"several_targets": True} | options)

    def _job(
        self, X: Any, y: Any, sample_weight: Any, earlier: Fitted | None = None, **related: Any
    ) -> Job:
        job = super()._job(X, y, sample_weight, earlier, **related)
        name = "cv" if is_splitter(self.cv) else "validation"
        if earlier or self.ccp_alpha != "cv" or not is_splitter(splitter := getattr(self, name)):
            return job
        return job._replace(folds=folds_of(splitter, name, job.training))

    def _warn(self) -> None:
        if self.ccp_alpha != "cv":
            warn_of_unused(self, ["cv", "validation"], "ccp_alpha is not 'cv'")
        elif is_splitter(self.validation):
            warn_of_unused(self, ["cv"], "validation is a splitter")

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = super()._arguments_of(fitted)
        signs = monotone_argument(arguments.get("monotonic_cst"), fitted)
        return arguments | {"monotonic_cst": signs}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
