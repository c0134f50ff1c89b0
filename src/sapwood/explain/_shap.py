"""SHAP values, for any fitted estimator. cpp/serve/shap.hpp defines the game."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood import _core
from sapwood._dask import lazy_on_dask
from sapwood._settings import plain_jobs
from sapwood.data._gpu import on_host
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles
from sapwood.explain._display_data import display_data

if TYPE_CHECKING:
    from sapwood._model import Fitted


class NotAdditiveError(ValueError, AttributeError):
    """As an AttributeError, it lets `hasattr` ask for `expected_value_`."""


class ExplainsRows:
    n_jobs: int | None

    @lazy_on_dask
    def shap_values(self, X: Any, *, background: Any = None) -> Doubles:
        """Give each column's exact Shapley share in each row's prediction.

        Boosters, AdaBoost among them, are explained in raw scores, without any offset. Trees and
        forests are explained in their predictions or probabilities.

        Parameters
        ----------
        X : table
            Any that `predict` takes.
        background : table, optional
            Rows whose values stand in for the columns that are left out. The time grows with their
            number, and a hundred are usual. By default the training rows' paths are followed.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            The columns are in the order of training. A row adds up to its prediction less
            `expected_value_`, or with a background, less the mean prediction for that.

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
        return self._shap(self._additive(), _opened(X), _background(background))

    def shap_interaction_values(self, X: Any) -> Doubles:
        """Divide each of `shap_values` into a main effect and the interactions with other columns.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of shape (n_samples, n_features, n_features), or with n_outputs last
            A pair's interaction is halved between its two places. The main effects are on the
            diagonal, so a sum over either axis of features gives `shap_values`.
        """
        return self._shap(self._additive(), _opened(X), None, pairs=True)

    @property
    def expected_value_(self) -> Any:
        """What `shap_values` start from: a number, or an array with one for each output.

        Absent from deep forests, stacks, scanners and `AdaBoostRegressor`, which have none.
        """
        return self._start(self._additive(), None)

    def explain(self, X: Any, *, background: Any = None) -> Any:
        """Give `shap_values` with the rows' own values and names, for the shap package's plots.

        It takes the same arguments, and needs that package.

        Returns
        -------
        shap.Explanation
        """
        fitted = self._additive()
        try:
            from shap import Explanation
        except ModuleNotFoundError as error:
            error.add_note("explain needs the shap package. shap_values does not.")
            raise
        table, others = _opened(X), _background(background)
        values, start = self._shap(fitted, table, others), self._start(fitted, others)
        numbers, labels = display_data(fitted.schema, table, type(self).__name__)
        return Explanation(
            values,
            base_values=np.full((table.rows, *np.shape(start)), start),
            data=numbers,
            display_data=labels,
            feature_names=[feature.name for feature in fitted.schema.features],
        )

    def _require_fitted(self) -> "Fitted":
        raise NotImplementedError

    def _explained_scores(self, fitted: "Fitted", raw: Doubles) -> Doubles:
        """Rows of the outputs that the user knows, from the core's. The map must be affine."""
        return raw

    def _additive(self) -> "Fitted":
        fitted = self._require_fitted()
        if not _core.is_additive(fitted.model):
            raise not_additive(self)
        return fitted

    def _batches(self, fitted: "Fitted", table: Table) -> Iterator[_core.Batch]:
        source = fitted.schema.match(table, type(self).__name__)
        return source.batches(0, len(fitted.schema.features))

    def _start(self, fitted: "Fitted", background: Table | None) -> Any:
        if background is None:
            raw = np.array([_core.expected_scores(fitted.model)])
        else:
            raw = np.zeros((1, fitted.model.width(True)))
            for batch in self._batches(fitted, background):
                scores = np.empty((batch.rows, raw.size))
                fitted.model.predict(batch, scores, plain_jobs(self.n_jobs), True)
                raw += scores.sum(axis=0) / background.rows
        (start,) = self._explained_scores(fitted, raw)
        return start if len(start) > 1 else float(start[0])

    def _shap(
        self, fitted: "Fitted", table: Table, background: Table | None, pairs: bool = False
    ) -> Doubles:
        jobs, batches = plain_jobs(self.n_jobs), self._batches(fitted, table)
        others = [] if background is None else list(self._batches(fitted, background))
        shape = (table.rows, *[len(fitted.schema.features)] * (1 + pairs))
        outputs = fitted.model.width(True)
        _core.require_memory(
            8.0 * math.prod(shape) * outputs,
            f"Explain fewer rows at a time: SHAP values of shape {(*shape, outputs)}",
        )
        if fitted.explainer is None:
            fitted.explainer = _core.Explainer(fitted.model, jobs)
        raw, done = np.empty((*shape, outputs)), 0
        for batch in batches:
            out = raw[done : (done := done + batch.rows)]
            if pairs:
                fitted.explainer.interactions(batch, out, jobs)
            else:
                fitted.explainer.values(batch, out, jobs, others)
        flat = raw.reshape(-1, outputs)
        if (values := self._explained_scores(fitted, flat)) is not flat:
            values -= self._explained_scores(fitted, np.zeros((1, outputs)))
        return values.reshape(shape if values.shape[1] == 1 else (*shape, values.shape[1]))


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
