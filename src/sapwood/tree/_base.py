"""The base class of the single trees: their fit, and the methods that read one tree."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._dask import eager_on_dask, lazy_on_dask, replicated_on_dask
from sapwood._estimator import TreeEstimator
from sapwood._model import ESTIMATOR_CLASSES, Fitted
from sapwood._settings import Value, checked_jobs
from sapwood._training import Job, coded_targets, core_settings, make_job
from sapwood.data._gpu import array_module, on_gpu_of, on_host_for
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles
from sapwood.data._training_set import TrainingSet
from sapwood.explain._decision_paths import NodeAssignments, assign_nodes
from sapwood.explain._diagram import Style, TreeDiagram
from sapwood.explain._formatting import wrapped
from sapwood.explain._rules import ScoringRows, rules_table
from sapwood.explain._splits import candidates_table
from sapwood.explain._tree import tree_of
from sapwood.explain._tree_formatter import TreeFormatter
from sapwood.tree._fitting import checked_settings, run_fit

if TYPE_CHECKING:
    from sapwood.explain._results import DataFrame

_NOTEBOOK_NODES = 15  # about as much as is legible in the width of a cell
_NOTEBOOK_WIDTH = 100  # of the summary above the picture, in characters


class SingleTree(TreeEstimator):
    categorical_features: Any

    @replicated_on_dask
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> Self:
        """Grow the tree. If that fails or is interrupted, any earlier tree is kept.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, polars or Arrow table
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is as if absent.
        groups, time : str or array-like of shape (n_samples,), optional
            As in `GradientBoostingRegressor.fit`. This tree holds no rows out, so they are
            only checked, and a column of groups is left out.

        Returns
        -------
        self
        """
        job = self._job(X, y, sample_weight, groups=groups, time=time)
        self._adopt(run_fit(job).take_model({}))
        self._warn()
        return self

    def get_depth(self) -> int:
        """Give the most branches between the root and a leaf."""
        return int(tree_of(self._require_fitted()).depth[-1])

    def get_n_leaves(self) -> int:
        """Count the leaves. In ID3 and C4.5, each level that got no rows at a split is one."""
        return tree_of(self._require_fitted()).n_leaves

    @lazy_on_dask
    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Find the last node that each whole row reaches.

        Nodes are numbered depth first. A row ends above the leaves only where a split cannot place
        it, as when C4.5 divides it among the branches. Input is always checked.
        """
        fitted = self._require_fitted()
        leaves = self._leaves(fitted, X)[:, 0]
        with on_gpu_of(leaves):
            numbers: NDArray[np.intp] = array_module(leaves).asarray(tree_of(fitted).numbers)
            return numbers[leaves]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Find the nodes that each row passes through. Input is always checked.

        Returns
        -------
        CSR matrix of shape (n_samples, n_nodes)
            1 where any part of the row visits the node, in the numbering of `apply`.
        """
        fitted, X = self._require_fitted(), on_host_for("decision_path", X)
        return self._assignments(fitted, open_table(X)).paths(tree_of(fitted))

    @eager_on_dask
    def rules(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> "DataFrame":
        """Give the tree as if-then rules, one for each leaf that has training rows.

        Parameters
        ----------
        X, y, sample_weight : optional
            Rows to score the same rules on, such as a test set. The statistics from training are
            then kept in columns whose names begin with ``train_``.

        Returns
        -------
        pandas.DataFrame
            ``node``, ``rule``, ``prediction``, ``rows``, and ``support``, the rule's share of all
            the weight. A classifier adds ``confidence``, the share of that which is predicted
            correctly, and ``lift``, the confidence over the share of the class in all the rows. A
            regressor adds ``error``, and ``lift`` as the rule's mean over the overall mean. With
            several targets, a column for one of them ends in its number. Scoring a regressor
            adds the rows' own mean or median, as ``observed``.

        Examples
        --------
        >>> import sapwood
        >>> model = sapwood.DecisionTreeClassifier().fit([[1], [3], [5], [7]], ["a", "b", "b", "a"])
        >>> model.rules()["rule"].tolist()
        ['if x0 <= 2', 'if 2 < x0 <= 6', 'if x0 > 6']
        """
        fitted = self._require_fitted()
        if X is None and y is None and sample_weight is None:
            return rules_table(tree_of(fitted), None)
        if X is None or y is None:
            raise ValueError("rules needs both X and y to score the rules on, or no arguments.")
        rows = self._training_set(on_host_for("rules", X), y, sample_weight)
        if (found := len(rows.targets)) != fitted.n_outputs:
            raise ValueError(f"y has {found} target(s), but the tree predicts {fitted.n_outputs}.")
        classes, class_weight = rows.classes, self._arguments_of(fitted).get("class_weight")
        keep, (targets, weights, *_) = coded_targets(rows, classes, class_weight)
        source = fitted.schema.match(rows.table, type(self).__name__, keep)
        assignments = assign_nodes(fitted, source, checked_jobs(self.n_jobs))
        return rules_table(tree_of(fitted), ScoringRows(assignments, targets, classes, weights))

    @eager_on_dask
    def candidates(self, X: Any, y: Any, node: int = 0, sample_weight: Any = None) -> "DataFrame":
        """Score each column's best split of the rows that reach a node, as the learner does.

        Parameters
        ----------
        X, y
            The training rows, which the model does not keep.
        node : int, default=0
            In the numbering of `apply`, `rules` and the pictures. 0 is the root.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        pandas.DataFrame
            A row for each column: ``column``, ``split``, its scores, and whether it is the one
            ``chosen`` in the tree. ID3, C4.5 and CART give the node's ``impurity``, the
            ``impurity_after`` the split, and the ``gain``. The first two add ``split_information``
            and ``gain_ratio``, and CART the ``improvement``. CHAID gives ``chi_square`` or
            ``f_statistic``, ``dof``, ``p_value``, ``p_adjusted`` and ``log_p_adjusted``. The
            scores are NaN if the column offers no split.
        """
        fitted, X = self._require_fitted(), on_host_for("candidates", X)
        tree, table = tree_of(fitted), open_table(X)
        place = tree.node_numbered(node)
        shares = self._assignments(fitted, table).shares_at(tree, place)
        stumps = self._stumps(X, y, sample_weight, shares)
        return candidates_table(tree, place, stumps)

    def _assignments(self, fitted: Fitted, table: Table) -> NodeAssignments:
        source = fitted.schema.match(table, type(self).__name__)
        return assign_nodes(fitted, source, checked_jobs(self.n_jobs))

    def _job(
        self, X: Any, y: Any, sample_weight: Any, earlier: Fitted | None = None, **related: Any
    ) -> Job:
        checked_settings(self, settings := self._settings())
        return make_job(self, settings, self._training_set(X, y, sample_weight, **related), earlier)

    def _settings(self) -> dict[str, Value]:
        return core_settings(self)

    def _training_set(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> TrainingSet:
        """`options` are TrainingSet's. An ensemble gives its own."""
        own = {"owner": type(self).__name__, "categorical_features": self.categorical_features}
        return TrainingSet(X, y, sample_weight, is_classifier(self), **own | options)

    def _warn(self) -> None:
        """Warns of any arguments or columns that the fit has ignored."""

    def _stumps(self, X: Any, y: Any, sample_weight: Any, shares: Doubles) -> Fitted:
        """A model with a tree for each column: its best split of these fractions of the rows."""
        fitted = self._require_fitted()
        as_trained = ESTIMATOR_CLASSES[self._family, self._task]._unfitted(fitted)
        job = as_trained.set_params(n_jobs=self.n_jobs)._job(X, y, sample_weight, fitted)
        return Fitted(_core.candidate_splits(job, shares))

    def _shows_picture(self) -> bool:
        wanted = self._fitted is not None and get_config()["display"] == "diagram"
        return wanted and find_spec("matplotlib") is not None

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """Absent when there is a picture, because Jupyter prefers HTML to any image."""
        if self._shows_picture():
            raise AttributeError("_repr_html_ is absent: a fitted tree is shown as a picture.")
        html: Callable[[], str] = super()._repr_html_
        return html

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        if not self._shows_picture():
            return dict(super()._repr_mimebundle_(**kwargs))
        from sapwood.explain._plot import TreePlot

        formatter = TreeFormatter(tree_of(self._require_fitted()))
        diagram = TreeDiagram(formatter, Style(), None, _NOTEBOOK_NODES)
        lines = self.summary().split("\n")
        diagram.title = [x for line in lines for x in wrapped(line, _NOTEBOOK_WIDTH, 8)]
        return {"text/plain": repr(self), "image/png": TreePlot(diagram).png()}
