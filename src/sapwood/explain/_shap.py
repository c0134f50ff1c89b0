"""TreeSHAP values for a fitted model. cpp/serve/shap.hpp defines the value function."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sapwood import _core
from sapwood._device import cuda
from sapwood._model import Fitted
from sapwood._settings import checked_jobs
from sapwood.data._gpu import array_module, is_on_gpu, on_gpu_of, on_host, on_host_for, to_gpu
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles
from sapwood.explain._display_data import display_data


class NotAdditiveError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "expected_value_")` is False."""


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
                model.predict(batch, scores, checked_jobs(self.n_jobs), True)
                raw += scores.sum(axis=0) / background.rows
        (value,) = self.to_outputs(self.fitted, raw)
        return value if len(value) > 1 else float(value[0])

    def values(self, X: Any, background: Any, interactions: bool = False) -> Doubles:
        """The result is on the device that holds X."""
        if not is_on_gpu(X):
            others = _background(on_host_for("SHAP for X on the host", background, "background"))
            return self._values(_opened(X), others, interactions)
        table = _opened(X)
        with on_gpu_of(table.gpu_array):
            if self._explainer().runs_on_gpu():
                return self._values(table, _background(background), interactions)
            work = "SHAP for a linear booster or a vote of C4.5 trees"
            X, background = on_host_for(work, X), on_host_for(work, background, "background")
            values: Doubles = to_gpu(self.values(X, background, interactions))
            return values

    def _explainer(self) -> _core.Explainer:
        if self.fitted.explainer is None:
            self.fitted.explainer = _core.Explainer(self.fitted.model, checked_jobs(self.n_jobs))
        return self.fitted.explainer

    def _values(self, table: Table, background: Table | None, interactions: bool) -> Doubles:
        fitted, jobs, xp = self.fitted, checked_jobs(self.n_jobs), array_module(table.gpu_array)
        batches, outputs = fitted.batches(table, self.owner), fitted.model.width(True)
        others = [] if background is None else list(fitted.batches(background, self.owner))
        shape = (table.rows, *[len(fitted.schema.features)] * (1 + interactions))
        if xp is np:
            _core.require_memory(
                8.0 * math.prod(shape) * outputs,
                f"Explain fewer rows at a time: SHAP values of shape {(*shape, outputs)}",
            )
        explainer, raw, done = self._explainer(), xp.empty((*shape, outputs), np.float64), 0
        for batch in batches:
            out = raw[done : (done := done + batch.rows)]
            if xp is not np:
                explainer.explain_on(batch, out, cuda(), others, interactions)
            elif interactions:
                explainer.interactions(batch, out, jobs)
            else:
                explainer.values(batch, out, jobs, others)
        flat = raw.reshape(-1, outputs)
        if (values := self.to_outputs(fitted, flat)) is not flat:
            values -= self.to_outputs(fitted, xp.zeros((1, outputs)))  # the map's intercept
        return values.reshape(shape if values.shape[1] == 1 else (*shape, values.shape[1]))

    def explanation(self, X: Any, background: Any) -> Any:
        try:
            from shap import Explanation
        except ModuleNotFoundError as error:
            error.add_note("explain needs the shap package. shap_values does not.")
            raise
        table = _opened(on_host_for("explain", X))
        others = _background(on_host_for("explain", background, "background"))
        if is_on_gpu(X):
            values = on_host(self.values(X, background))
        else:
            values = self._values(table, others, False)
        expected = self.expected_value(others)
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
    return open_table(X if is_on_gpu(X) else on_host(X), argument)  # that computes a Dask array


def _background(rows: Any) -> Table | None:
    if rows is None:
        return None
    if (table := _opened(rows, "background")).rows == 0:
        raise ValueError("background has no rows. Give it some, or leave it out.")
    return table
