"""TreeSHAP values for a fitted model. cpp/serve/shap.hpp defines the value function."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from sapwood import _core
from sapwood._device import cuda
from sapwood._model import Fitted
from sapwood._settings import checked_jobs
from sapwood._tree_arrays import Indices
from sapwood.data._columns import Mask
from sapwood.data._gpu import array_module, is_on_gpu, on_gpu_of, on_host, on_host_for, to_gpu
from sapwood.data._schema import Schema
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles
from sapwood.explain._display_data import display_data
from sapwood.explain._parts import checked_by, listed_parts, with_parts
from sapwood.explain._results import matrix_table

if TYPE_CHECKING:
    from sapwood.explain._results import DataFrame


class NotAdditiveError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "expected_value_")` is False."""


class NamedValues(NamedTuple):
    """SHAP values by column, part or word."""

    names: list[str]
    values: Doubles  # by row, name and output
    # The first names are those of these columns of the table, which the schema describes.
    columns: Indices
    table: Table
    schema: Schema
    has_term: Mask  # by row, for each of the other names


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
            if not self.fitted.schema.is_read_on_host and self._explainer().runs_on_gpu():
                return self._values(table, _background(background), interactions)
            work = "SHAP for this model"
            X, background = on_host_for(work, X), on_host_for(work, background, "background")
            values: Doubles = to_gpu(self.values(X, background, interactions))
            return values

    def _explainer(self) -> _core.Explainer:
        if self.fitted.explainer is None:
            self.fitted.explainer = _core.Explainer(self.fitted.model, checked_jobs(self.n_jobs))
        return self.fitted.explainer

    def _values(self, table: Table, background: Table | None, interactions: bool) -> Doubles:
        return _without_lone_output(self._in_outputs(self._raw(table, background, interactions)))

    def _raw(self, table: Table, background: Table | None, interactions: bool = False) -> Doubles:
        fitted, jobs, xp = self.fitted, checked_jobs(self.n_jobs), array_module(table.gpu_array)
        batches, outputs = fitted.batches(table, self.owner), fitted.model.width(True)
        others = [] if background is None else list(fitted.batches(background, self.owner))
        shape = (table.rows, *[len(fitted.schema.features)] * (1 + interactions))
        if xp is np:
            _require_memory((*shape, outputs))
        explainer, done = self._explainer(), 0
        raw: Doubles = xp.empty((*shape, outputs), np.float64)
        for batch in batches:
            out = raw[done : (done := done + batch.rows)]
            if xp is not np:
                explainer.explain_on(batch, out, cuda(), others, interactions)
            elif interactions:
                explainer.interactions(batch, out, jobs)
            else:
                explainer.values(batch, out, jobs, others)
        return raw

    def _in_outputs(self, raw: Doubles) -> Doubles:
        flat = raw.reshape(-1, raw.shape[-1])
        if (values := self.to_outputs(self.fitted, flat)) is not flat:
            zeros = array_module(raw).zeros((1, raw.shape[-1]))
            values -= self.to_outputs(self.fitted, zeros)  # the map's intercept
        return values.reshape(*raw.shape[:-1], values.shape[1])

    def named_values(self, X: Any, background: Any, by: str) -> NamedValues:
        """On the host."""
        fitted, work = self.fitted, f"SHAP by {checked_by(by)}"
        given = table = _opened(on_host_for(work, X))
        others = _background(on_host_for(work, background, "background"))
        explained, columns = fitted, np.arange(len(fitted.schema.features))
        if by != "column":
            explained, columns = fitted.by_part, listed_parts(fitted)
            table = with_parts(fitted, given, self.owner, self.n_jobs)
            others = others and with_parts(fitted, others, self.owner, self.n_jobs)
        raw = self._replace(fitted=explained)._raw(table, others)
        names = [explained.schema.features[i].name for i in columns.tolist()]
        terms, shares, has_term = self._terms(given if by == "word" else None, raw)
        values = self._in_outputs(np.hstack([raw[:, columns], shares]))
        return NamedValues(names + terms, values, columns, table, explained.schema, has_term)

    def _terms(self, table: Table | None, raw: Doubles) -> tuple[list[str], Doubles, Mask]:
        """Takes the terms' shares out of the values by part. Without a table there are none."""
        found, done = [(np.zeros(0, np.intp), np.zeros(0, np.uint64), np.zeros(0))], 0
        for batch in self.fitted.batches(table, self.owner) if table else ():
            own = raw[done : done + batch.rows]
            rows, terms, values = _core.share_among_terms(self.fitted.model, batch, own)
            found.append((rows.astype(np.intp) + done, terms, values))
            done += batch.rows
        rows, terms, values = map(np.concatenate, zip(*found, strict=True))
        distinct, places = np.unique(terms, return_inverse=True)
        shape = (len(raw), len(distinct), raw.shape[2])
        _require_memory(shape)
        shares, has_term = np.zeros(shape), np.zeros(shape[:2], bool)
        shares[rows, places], has_term[rows, places] = values.reshape(-1, shape[2]), True
        return _core.term_names(self.fitted.model, distinct), shares, has_term

    def table(self, X: Any, background: Any, by: str) -> "DataFrame":
        found = self.named_values(X, background, by)
        return matrix_table(found.values, found.names, X.index if is_pandas_dataframe(X) else None)

    def explanation(self, X: Any, background: Any, by: str) -> Any:
        try:
            from shap import Explanation
        except ModuleNotFoundError as error:
            error.add_note("explain needs the shap package. shap_values does not.")
            raise
        table = _opened(on_host_for("explain", X))
        others = _background(on_host_for("explain", background, "background"))
        if checked_by(by) == "column":
            values = on_host(
                self.values(X, background) if is_on_gpu(X) else self._values(table, others, False)
            )
            names = [feature.name for feature in self.fitted.schema.features]
            numbers, labels = display_data(self.fitted.schema, table, self.owner)
        else:
            found = self.named_values(table, others, by)
            names, values = found.names, _without_lone_output(found.values)
            numbers, labels = display_data(found.schema, found.table, self.owner)
            numbers = np.hstack([numbers[:, found.columns], found.has_term])
            if labels is not None:
                labels = np.hstack([labels[:, found.columns], found.has_term.astype(float)])
        expected = self.expected_value(others)
        return Explanation(
            values,
            base_values=np.full((table.rows, *np.shape(expected)), expected),
            data=numbers,
            display_data=labels,
            feature_names=names,
        )


def not_additive(estimator: object) -> NotAdditiveError:
    return NotAdditiveError(
        f"SHAP does not apply to {type(estimator).__name__}, whose result is not a sum of trees. "
        "Use model.permutation_importance(X, y)."
    )


def _require_memory(shape: tuple[int, ...]) -> None:
    what = f"Explain fewer rows at a time: SHAP values of shape {shape}"
    _core.require_memory(8.0 * math.prod(shape), what)


def _without_lone_output(values: Doubles) -> Doubles:
    return values.reshape(values.shape[:-1]) if values.shape[-1] == 1 else values


def _opened(X: Any, argument: str = "X") -> Table:
    return open_table(X if is_on_gpu(X) else on_host(X), argument)  # that computes a Dask array


def _background(rows: Any) -> Table | None:
    if rows is None:
        return None
    if (table := _opened(rows, "background")).rows == 0:
        raise ValueError("background has no rows. Give it some, or leave it out.")
    return table
