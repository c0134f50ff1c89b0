"""TreeSHAP values for a fitted model. cpp/serve/shap.hpp defines the value function."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sapwood import _core
from sapwood._dask import lazy_on_dask
from sapwood._model import Fitted
from sapwood._settings import plain_jobs
from sapwood.data._gpu import on_host
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles
from sapwood.explain._display_data import display_data


class NotAdditiveError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "expected_value_")` is False."""


class ExplainsRows:
    n_jobs: int | None
    _family: ClassVar[str]

    @lazy_on_dask
    def shap_values(self, X: Any, *, background: Any = None) -> Doubles:
        """Give each column's exact SHAP value for each row's prediction, by TreeSHAP.

        Boosters, AdaBoost among them, are explained in raw scores, without any offset. Trees and
        forests are explained in their predictions or probabilities.

        Parameters
        ----------
        X : table
            Any that `predict` takes.
        background : table, optional
            Reference rows for interventional TreeSHAP. The time grows with their number, and a
            hundred are usual. By default TreeSHAP is path-dependent: it uses the training weights.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            The columns are in the order of training. A row sums to its prediction minus
            `expected_value_`, or minus the mean prediction for `background` if that is given.

        Raises
        ------
        ValueError
            For a deep forest, a stack, a scanner or `AdaBoostRegressor`.

        Examples
        --------
        >>> import sapwood
        >>> model = sapwood.DecisionTreeRegressor().fit([[0, 7], [1, 7]], [10, 20])
        >>> model.expected_value_, model.shap_values([[1, 7]])
        (15.0, array([[5., 0.]]))
        """
        return self._tree_shap().values(_opened(X), _background(background))

    def shap_interaction_values(self, X: Any) -> Doubles:
        """Divide each of `shap_values` into a main effect and the interactions with other columns.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of shape (n_samples, n_features, n_features), or with n_outputs last
            Entries (i, j) and (j, i) each hold half the interaction. Main effects are on the
            diagonal, so a sum over either axis of features gives `shap_values`.
        """
        return self._tree_shap().values(_opened(X), None, interactions=True)

    @property
    def expected_value_(self) -> Any:
        """The base value of `shap_values`: a number, or an array with one for each output.

        Absent from deep forests, stacks, scanners and `AdaBoostRegressor`, which have none.
        """
        return self._tree_shap().expected_value(None)

    def explain(self, X: Any, *, background: Any = None) -> Any:
        """Give `shap_values` with the rows' own values and names, for the shap package's plots.

        It takes the same arguments, and needs that package.

        Returns
        -------
        shap.Explanation
        """
        return self._tree_shap().explanation(X, background)

    def _require_fitted(self) -> Fitted:
        raise NotImplementedError

    def _explained_scores(self, fitted: Fitted, raw: Doubles) -> Doubles:
        """Maps the core's raw scores to the outputs that the user sees. It must be affine."""
        return raw

    def _additive(self) -> Fitted:
        fitted = self._require_fitted()
        if not _core.is_additive(fitted.model):
            raise not_additive(self)
        return fitted

    def _tree_shap(self) -> "TreeShap":
        return TreeShap(self._additive(), type(self).__name__, self.n_jobs, self._explained_scores)


class TreeShap(NamedTuple):
    fitted: Fitted
    owner: str  # the estimator's name, for errors
    n_jobs: int | None
    to_outputs: Callable[[Fitted, Doubles], Doubles]

    def expected_value(self, background: Table | None) -> Any:
        model = self.fitted.model
        if background is None:
            raw = np.array([_core.expected_scores(model)])
        else:
            raw = np.zeros((1, model.width(True)))
            for batch in self.fitted.batches(background, self.owner):
                scores = np.empty((batch.rows, raw.size))
                model.predict(batch, scores, plain_jobs(self.n_jobs), True)
                raw += scores.sum(axis=0) / background.rows
        (value,) = self.to_outputs(self.fitted, raw)
        return value if len(value) > 1 else float(value[0])

    def values(self, table: Table, background: Table | None, interactions: bool = False) -> Doubles:
        fitted, jobs = self.fitted, plain_jobs(self.n_jobs)
        batches, outputs = fitted.batches(table, self.owner), fitted.model.width(True)
        others = [] if background is None else list(fitted.batches(background, self.owner))
        shape = (table.rows, *[len(fitted.schema.features)] * (1 + interactions))
        _core.require_memory(
            8.0 * math.prod(shape) * outputs,
            f"Explain fewer rows at a time: SHAP values of shape {(*shape, outputs)}",
        )
        if fitted.explainer is None:
            fitted.explainer = _core.Explainer(fitted.model, jobs)
        raw, done = np.empty((*shape, outputs)), 0
        for batch in batches:
            out = raw[done : (done := done + batch.rows)]
            if interactions:
                fitted.explainer.interactions(batch, out, jobs)
            else:
                fitted.explainer.values(batch, out, jobs, others)
        flat = raw.reshape(-1, outputs)
        if (values := self.to_outputs(fitted, flat)) is not flat:
            values -= self.to_outputs(fitted, np.zeros((1, outputs)))  # the map's intercept
        return values.reshape(shape if values.shape[1] == 1 else (*shape, values.shape[1]))

    def explanation(self, X: Any, background: Any) -> Any:
        try:
            from shap import Explanation
        except ModuleNotFoundError as error:
            error.add_note("explain needs the shap package. shap_values does not.")
            raise
        table, others = _opened(X), _background(background)
        values, expected = self.values(table, others), self.expected_value(others)
        numbers, labels = display_data(self.fitted.schema, table, self.owner)
        return Explanation(
            values,
            base_values=np.full((table.rows, *np.shape(expected)), expected),
            data=numbers,
            display_data=labels,
            feature_names=[feature.name for feature in self.fitted.schema.features],
        )


def not_additive(estimator: object) -> NotAdditiveError:
    return NotAdditiveError(
        f"SHAP does not apply to {type(estimator).__name__}, whose result is not a sum of trees. "
        "Use model.permutation_importance(X, y)."
    )


def _opened(X: Any, argument: str = "X") -> Table:
    return open_table(on_host(X), argument)


def _background(rows: Any) -> Table | None:
    if rows is None:
        return None
    if (table := _opened(rows, "background")).rows == 0:
        raise ValueError("background has no rows. Give it some, or leave it out.")
    return table
