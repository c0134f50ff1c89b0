"""A forest as an ensemble of CART trees, whose arguments it takes as its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags

from sapwood._model import Fitted
from sapwood._predicting import MeanRegressor, ShareClassifier
from sapwood._settings import Value
from sapwood.ensemble._bagged import Bagged

BINS = 255

_TREE_ARGUMENTS = (
    "categorical_features",
    "ccp_alpha",
    "criterion",
    "max_depth",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "min_samples_leaf",
    "min_samples_split",
    "min_weight_fraction_leaf",
    "monotonic_cst",
)


class Forest(Bagged):
    max_samples: Any
    oob_importances: bool

    @property
    def oob_importances_(self) -> NDArray[np.float64]:
        """How much a tree's out-of-bag error rises when each column is shuffled, on average.

        The error is the share of rows misclassified, or the mean square.
        """
        return self._history("oob_importances", "oob_importances was False")

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """Find the nodes that each row passes through.

        Returns
        -------
        indicator : CSR matrix of shape (n_samples, n_nodes)
        n_nodes_ptr : ndarray of shape (n_trees + 1,)
            Where each tree's columns begin.
        """
        paths = [tree.decision_path(X) for tree in self.estimators_]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def _converted(self) -> dict[str, Value]:
        if self.oob_importances not in (True, False):
            raise ValueError(f"oob_importances is {self.oob_importances!r}, but it must be a flag.")
        return super()._converted() | {"oob_importances": bool(self.oob_importances)}

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        tree = cls._tree_of(fitted).get_params()
        own = {k: x for k, x in fitted.settings.items() if not k.startswith("estimator")}
        if fitted.classes:
            in_each = own.pop("balanced_subsample")
            own["class_weight"] = "balanced_subsample" if in_each else tree["class_weight"]
        return own | {name: tree[name] for name in _TREE_ARGUMENTS}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class ForestClassifier(ShareClassifier, Forest):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class ForestRegressor(MeanRegressor, Forest):
    pass
