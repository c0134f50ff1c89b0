"""What the deep forest estimators share."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._dask import lazy_on_dask, replicated_on_dask
from sapwood._estimator import TreeEstimator
from sapwood._model import Fitted
from sapwood._settings import checked_verbose
from sapwood._training import core_settings, make_job, warn_of_unused
from sapwood.data._training_set import TrainingSet
from sapwood.ensemble._folds import layer_folds
from sapwood.ensemble._windows import as_trained, flattened, window_arguments, window_settings
from sapwood.explain._arguments import checked_index
from sapwood.explain._tree import Tree, tree_of
from sapwood.tree._fitting import checked_settings, run_fit


class Cascade(TreeEstimator):
    categorical_features: Any
    verbose: int
    windows: Any
    _family = "deep_forest"

    @replicated_on_dask
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> Self:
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
        groups, time : str or array-like of shape (n_samples,), optional
            As in `GradientBoostingRegressor.fit`. The class vectors of each layer honour them.

        Returns
        -------
        self
        """
        checked_settings(self, settings := core_settings(self, **window_settings(self, X)))
        if self.windows is None:
            warn_of_unused(self, ["stride", "pooling", "input_shape"], "windows is None")
        training = TrainingSet(
            X if self.windows is None else flattened(X),
            y,
            sample_weight,
            is_classifier(self),
            type(self).__name__,
            categorical_features=self.categorical_features,
            groups=groups,
            time=time,
        )

        def adopt(fit: _core.Fit) -> None:
            self._adopt(fit.take_model({}))

        job = make_job(self, settings, training)._replace(folds=layer_folds(self, training))
        adopt(run_fit(job, checked_verbose(self.verbose), adopt))
        return self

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
        return fitted.model.in_preorder(self._leaves(fitted, self._flattened(fitted, X)))

    def _flattened(self, fitted: Fitted, X: Any) -> Any:
        return as_trained(fitted, X)

    def _scores(self, fitted: Fitted, X: Any, *, raw: bool) -> NDArray[np.float64]:
        return super()._scores(fitted, self._flattened(fitted, X), raw=raw)

    def _shown_tree(self, index: int) -> Tree:
        fitted = self._require_fitted()
        count, forests = fitted.model.trees(), fitted.settings["n_forests"]
        forest, index = divmod(checked_index("tree", index, count), count // forests)
        return tree_of(Fitted(fitted.model.parts()[forest - forests]), index)

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        return super()._arguments_of(fitted) | window_arguments(fitted)
