"""A forest as an ensemble of CART trees, whose arguments it takes as its own."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import Tags

from sapwood._model import ESTIMATOR_CLASSES, Fitted
from sapwood._predicting import MeanRegressor, ShareClassifier
from sapwood._settings import Value
from sapwood.ensemble._bagged import Bagged
from sapwood.tree._base import SingleTree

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
    _core_names: ClassVar[tuple[str, ...]] = (
        "n_estimators",
        "bootstrap",
        "max_samples",
        "max_bins",
    )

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

    def _tree(self) -> SingleTree:
        arguments = {name: getattr(self, name) for name in _TREE_ARGUMENTS}
        splitter = "random" if self._family == "extra_trees" else "best"
        tree: SingleTree = ESTIMATOR_CLASSES["cart", is_classifier(self)](
            splitter=splitter, **arguments
        )
        return tree

    def _own_settings(self) -> dict[str, Value]:
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples needs bootstrap=True. Otherwise every row is taken.")
        return super()._own_settings()

    def _out_of_bag_settings(self) -> dict[str, Value]:
        if self.oob_importances not in (True, False):
            raise ValueError(f"oob_importances is {self.oob_importances!r}, but it must be a flag.")
        return super()._out_of_bag_settings() | {"oob_importances": bool(self.oob_importances)}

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
    class_weight: Any
    _core_names = (*Forest._core_names, "voting")

    def _balances_each(self) -> bool:
        return isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"

    def _tree(self) -> SingleTree:
        weights = None if self._balances_each() else self.class_weight
        tree: SingleTree = super()._tree().set_params(class_weight=weights)
        return tree

    def _own_settings(self) -> dict[str, Value]:
        return super()._own_settings() | {"balanced_subsample": self._balances_each()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class ForestRegressor(MeanRegressor, Forest):
    pass
