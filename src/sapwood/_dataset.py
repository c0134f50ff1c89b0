"""A table that is binned once, for any number of boosting fits."""

import os
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np

from sapwood import _core
from sapwood._settings import plain_jobs, plain_value
from sapwood.data._columns import Array
from sapwood.data._examples import require_cells, table_of_bins
from sapwood.data._gpu import on_host
from sapwood.data._schema import Schema, Survey
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import (
    classes_from_fields,
    read_either,
    read_offsets,
    read_queries,
    read_weights,
    split_targets,
)


class Dataset:
    """A table in bins, with its targets, to pass to a booster's `fit` or to `cv` as X.

    It takes about a byte for each cell, and does not keep the table. A fit gives the model that
    the table itself would, except that the bins also reflect any rows that the fit holds out.

    Parameters
    ----------
    X : array, sparse matrix, or pandas, polars or Arrow table
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
    sample_weight : array-like of shape (n_samples,), optional
        Rows of weight 0 are left out.
    offset, qid : optional
        As in `fit`.
    max_bins : int, default=255
    min_samples_bin : int, default=1
    categorical_features : list of str, int or bool, optional
        These three are as in the estimators, which may leave theirs at the defaults.
    reference : Dataset, optional
        Gives its bins and categories, in place of those three. That lets this one serve as the
        ``X_val`` of a fit on it, or go on with a model of it.
    n_jobs : int, optional

    Examples
    --------
    >>> import sapwood
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> data = sapwood.Dataset(X, y)
    >>> models = [sapwood.GradientBoostingRegressor(max_depth=d).fit(data) for d in (1, 4)]
    >>> models[0].score(X, y) < models[1].score(X, y)
    True
    """

    _binned: _core.Dataset

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        qid: Any = None,
        max_bins: int = 255,
        min_samples_bin: int = 1,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        reference: "Dataset | None" = None,
        n_jobs: int | None = None,
    ) -> None:
        table = require_cells(open_table(on_host(X)))
        vectors = [("y", *read_either(each, "y", table)) for each in split_targets(y)]
        keep = None
        if (weights := read_weights(sample_weight, "sample_weight", table)) is not None:
            if not weights.any():
                raise ValueError("Every weight of X's rows is zero.")
            keep = None if weights.all() else weights > 0
            vectors.append(("sample_weight", [], "float64", weights))
        if (offsets := read_offsets(offset, "offset", table)) is not None:
            vectors += [("offset", [], "float64", each) for each in offsets]
        if (queries := read_queries(qid, "qid", table)) is not None:
            vectors.append(("qid", [], "uint32", queries.astype(np.float64)))
        given = {"max_bins": max_bins, "min_samples_bin": min_samples_bin}
        if reference is None:
            survey = Survey(table, categorical_features, keep)
            schema, source = survey.schema, survey.source(keep)
        elif (
            isinstance(reference, Dataset)
            and (max_bins, min_samples_bin) == (255, 1)
            and categorical_features is None
        ):
            schema = Schema.from_fields(*reference._binned.schema())
            source = schema.match(table, "the reference", keep)
        else:
            raise ValueError(
                "reference must be a Dataset, and takes the place of max_bins, min_samples_bin "
                "and categorical_features."
            )
        self._binned = _core.Dataset(
            {name: plain_value(name, value) for name, value in given.items()},
            schema.fields(),
            source,
            [
                (name, labels, kind, x if keep is None else x[keep])
                for name, labels, kind, x in vectors
            ],
            reference._binned if reference else None,
            plain_jobs(n_jobs),
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._binned.rows, len(self._binned.schema()[0])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file. If saving fails, any earlier file is left whole."""
        self._binned.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. It holds no code, so it is safe to load from anywhere."""
        dataset = cls.__new__(cls)
        dataset._binned = _core.Dataset.load(path)
        return dataset

    def _table(self) -> Table:
        return table_of_bins(self._binned)

    def _per_row(self) -> dict[str, Array]:
        """By the name of `fit`'s argument."""
        found: dict[str, list[Array]] = {}
        for name, labels, kind, values in self._binned.vectors():
            try:
                with np.errstate(invalid="raise", over="raise"):
                    vector = (
                        classes_from_fields(labels, kind)[values.astype(np.intp)]
                        if labels
                        else values.astype(kind)
                    )
            except (TypeError, ArithmeticError, SyntaxError):
                raise ValueError(
                    f"the dataset file is damaged: {name} is not of type {kind!r}."
                ) from None
            found.setdefault(name, []).append(vector)
        return {name: np.column_stack(x) if x[1:] else x[0] for name, x in found.items()}

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "A Dataset has only bins, and serves only as the X that a gradient booster's fit or "
            "sapwood.cv learns from. Pass the table itself."
        )

    def __getstate__(self) -> bytes:
        return self._binned.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._binned = _core.Dataset.from_bytes(state)

    def __repr__(self) -> str:
        return "<Dataset of {} rows and {} columns>".format(*self.shape)
