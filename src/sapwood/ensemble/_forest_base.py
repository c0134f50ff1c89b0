"""A forest as an ensemble of CART trees, whose arguments it takes as its own."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags

from sapwood import _core
from sapwood._model import ESTIMATOR_CLASSES, Fitted
from sapwood._transform_settings import TRANSFORM_SETTINGS, transform_arguments
from sapwood.data._gpu import on_host_for
from sapwood.data._training_set import TrainingSet
from sapwood.ensemble._ensemble import Ensemble
from sapwood.ensemble._out_of_bag import adopt_bagged, drawn_rows


class Forest(Ensemble):
    @property
    def oob_score_(self) -> float:
        """The score of the out-of-bag predictions, with equal weight for each row that has one."""
        return float(self._history("oob_score", "oob_score was False")[0])

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        """The rows drawn for each tree. After `load`, the numbering skips rows of weight 0."""
        return drawn_rows(self)

    @property
    def oob_importances_(self) -> NDArray[np.float64]:
        """How much a tree's out-of-bag error rises when each column is shuffled, on average.

        The error is the fraction of rows misclassified, or the mean squared error.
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
        X = on_host_for("decision_path", X)
        paths = [tree.decision_path(X) for tree in self.estimators_]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def _given_tree(self) -> None:
        return None

    def _finish(self, fit: _core.Fit, training: TrainingSet | None = None) -> None:
        adopt_bagged(self, fit, training)

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        tree = cls._tree_of(fitted).get_params()
        own = {k: x for k, x in fitted.settings.items() if not k.startswith("estimator")}
        if fitted.classes:
            in_each = own.pop("balanced_subsample")
            own["class_weight"] = "balanced_subsample" if in_each else tree["class_weight"]
        names = inspect.signature(ESTIMATOR_CLASSES[cls._family, cls._task]).parameters
        of_trees = (names.keys() & tree.keys()) - {
            "class_weight",
            "n_jobs",
            "random_state",
            "validation",
            *TRANSFORM_SETTINGS,
        }
        return own | transform_arguments(fitted) | {name: tree[name] for name in sorted(of_trees)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags
