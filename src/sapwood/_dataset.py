"""A table that is binned once, for any number of boosting fits."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

from sapwood import _core
from sapwood._dask import eager_on_dask
from sapwood._settings import checked_jobs, core_value
from sapwood._transform_settings import (
    TRANSFORM_SETTINGS,
    TransformColumns,
    is_auto,
    transform_settings,
)
from sapwood.data._alignment import require_aligned
from sapwood.data._batches import Batches, MakeBatches
from sapwood.data._columns import Array, Mask
from sapwood.data._gpu import on_host_for
from sapwood.data._related import RelatedReader, without_groups
from sapwood.data._schema import Schema, SchemaFields
from sapwood.data._source import Source
from sapwood.data._table_reader import TableReader
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import (
    classes_from_fields,
    read_either,
    read_offsets,
    read_queries,
    read_weights,
    saved_type,
    split_targets,
)
from sapwood.data._training_set import require_cells, table_of_bins

_Vector: TypeAlias = tuple[str, list[str], str, Array]  # its name, labels, type and values
_Folder: TypeAlias = str | os.PathLike[str]

_UNITS = {
    "": 1,
    "k": 1e3,
    "m": 1e6,
    "g": 1e9,
    "t": 1e12,
    "ki": 2**10,
    "mi": 2**20,
    "gi": 2**30,
    "ti": 2**40,
}
_SAMPLE_BYTES = 1_200_000  # what choosing one column's bins takes


class _Streaming(NamedTuple):
    """How a Dataset was made from batches."""

    make_batches: MakeBatches
    options: dict[str, Any]  # the arguments that become the core's settings
    cache: tuple[list[Path], int]  # the folders, and the memory limit
    threads: int | None
    related: dict[str, Any]  # the arguments groups and time


class _KeptRows:
    """The rows that have weight, as a table of the core's with no other rows."""

    def __init__(
        self,
        reader: TableReader,
        keep: Mask | None,
        summarize: Callable[[_core.SchemaBuilder], None],
        read: Callable[[Mask | None, SchemaFields], Source],
    ) -> None:
        self.columns, self.time_zone = reader.columns, reader.time_zone
        self._keep, self._summarize, self._read = keep, summarize, read

    def summarize(self, rows: None, builder: _core.SchemaBuilder) -> None:
        self._summarize(builder)

    def read(self, rows: None, fields: SchemaFields, any_kind: Sequence[bool]) -> Source:
        return self._read(self._keep, fields)


class Dataset:
    """A table in bins, with its targets, to pass to a booster's `fit` or to `cv` as X.

    It takes about a byte for each cell, and does not keep the table. A fit gives the model that
    the table itself would, except that the bins also reflect any rows that the fit holds out.

    Parameters
    ----------
    X : array, sparse matrix, or pandas, polars or Arrow table
        The rows to bin.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Their targets.
    sample_weight : array-like of shape (n_samples,), optional
        Rows of weight 0 are left out.
    groups, time, offset, qid : optional
        As in `fit`.
    max_bins : int, default=255
        As in a booster, which can leave its own `max_bins` at the default.
    min_samples_bin : int, default=1
        As in a booster, which can leave its own `min_samples_bin` at the default.
    categorical_features : list of str, int or bool, optional
        As in a booster, which can leave its own `categorical_features` at the default.
    calendar_features, text_features : "auto", bool, or list of str, int or bool, default="auto"
        As in a booster, which can leave its own at the default. Each derived column takes a byte
        for each row, and is not counted in `shape`.
    reference : Dataset, optional
        Use this Dataset's bins, categories and derived columns, in place of the five arguments
        above. The new Dataset can then be the ``X_val`` of a fit on the reference, or warm-start a
        model of it.
    n_jobs : int, optional
        The number of threads. The default is every usable core.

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
    _streamed: Table | None = None  # the batches, for predicting, if it was made from batches
    _vectors: dict[str, Array]  # in that case, the values for each row, as in `_per_row`
    _streaming: _Streaming

    @eager_on_dask
    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        offset: Any = None,
        qid: Any = None,
        max_bins: int = 255,
        min_samples_bin: int = 1,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        reference: "Dataset | None" = None,
        n_jobs: int | None = None,
    ) -> None:
        table = require_cells(open_table(on_host_for("Making a Dataset", X)))
        require_aligned({"y": y, "groups": groups, "time": time})
        (related := RelatedReader()).add(table, groups, time)
        table = without_groups(table, groups, time)
        vectors, keep = _read_vectors(table, split_targets(y), sample_weight, offset, qid, related)
        options = _bin_options(locals())
        reader = TableReader(table, categorical_features, "the reference")
        rows = _KeptRows(reader, keep, partial(reader.summarize, keep), reader.read)
        settings = options | transform_settings(options, table)
        bins = reference._binned if reference else None
        self._binned = _core.Dataset(
            settings, rows, vectors, bins, None, checked_jobs(n_jobs), None
        )
        self._binned.named_columns = _named_columns(table)

    @classmethod
    def from_batches(
        cls,
        make_batches: MakeBatches,
        cache_dir: _Folder | Sequence[_Folder] | None = None,
        memory_limit: int | str = "512MB",
        *,
        groups: Any = None,
        time: Any = None,
        max_bins: int = 255,
        min_samples_bin: int = 1,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        reference: "Dataset | None" = None,
        n_jobs: int | None = None,
    ) -> Self:
        """Bin a table that is too large for memory, and keep the bins on disk.

        A fit gives the model that a Dataset of the joined batches would. It can also be passed to
        a model's `predict`, which reads the batches again.

        Parameters
        ----------
        make_batches : callable
            Each call gives a fresh iterator over the same rows in the same order, as tuples
            ``(X, y)``. A third item may be the weights, or a dict with any of "sample_weight",
            "groups", "time", "offset" and "qid".
        cache_dir : path or list of paths, optional
            The folders for the bins, which are spread evenly over them. By default it is the
            system's temporary folder. The space is freed with the Dataset, or with the process.
        memory_limit : int or str, default="512MB"
            In bytes, or with a unit. It bounds the memory that binning and fitting take, apart
            from one batch and about 50 bytes a row.
        groups, time : str or array-like, optional
            A column of each batch's X, by name, or the values of all the rows.
        max_bins, min_samples_bin, categorical_features, calendar_features, text_features
            As in `Dataset`.
        reference, n_jobs
            As in `Dataset`. A reference must itself be from batches.

        Examples
        --------
        >>> import sapwood
        >>> from sklearn.datasets import make_friedman1
        >>> def batches():
        ...     return (make_friedman1(500, random_state=seed) for seed in range(4))
        >>> data = sapwood.Dataset.from_batches(batches)
        >>> model = sapwood.GradientBoostingRegressor(n_estimators=20).fit(data)
        >>> model.predict(data).shape
        (2000,)
        """
        options = _bin_options(locals())
        like = Schema.of(reference._binned) if reference else None
        if reference is not None and reference._streamed is None:
            raise ValueError("reference must itself be from batches, since its bins go on disk.")
        cache = folders_of(cache_dir), bytes_of(memory_limit)
        related = {"groups": groups, "time": time}
        streaming = _Streaming(make_batches, options, cache, checked_jobs(n_jobs), related)
        settings_for = partial(transform_settings, options)
        batches = Batches(make_batches, categorical_features, like, related, settings_for)
        return cls._of_batches(batches, streaming, reference)

    @classmethod
    def _of_batches(
        cls,
        batches: Batches,
        streaming: _Streaming,
        reference: "Dataset | None",
        earlier: _core.Model | None = None,
    ) -> Self:
        (_, options, cache, threads, _), given = streaming, batches.vectors
        offset = np.column_stack(given["offset"]) if "offset" in given else None
        (weights,), (qid,) = given.get("sample_weight", [None]), given.get("qid", [None])
        vectors, keep = _read_vectors(
            require_cells(batches.table), given["y"], weights, offset, qid, batches.related
        )
        dataset = cls.__new__(cls)
        dataset._vectors = _by_argument(vectors)
        per_pass = cache[1] * 3 // 4 // _SAMPLE_BYTES
        read = partial(batches.read, columns_per_pass=per_pass, n_jobs=threads)
        rows = _KeptRows(batches.reader, keep, batches.summarize, read)
        settings = {**options, **batches.settings}
        bins = reference._binned if reference else None
        dataset._binned = _core.Dataset(settings, rows, vectors, bins, earlier, threads, cache)
        dataset._binned.named_columns = _named_columns(batches.table)
        dataset._streamed, dataset._streaming = batches.unchecked(), streaming
        return dataset

    def _binned_like(self, model: _core.Model, reference: "Dataset | None" = None) -> Self:
        """For a warm start: bins the batches again if the model's columns differ from theirs."""
        if self._streamed is None:
            return self
        origins = model.origins()
        is_alike = (self._binned.schema(), self._binned.origins()) == (model.schema(), origins)
        if is_alike and self._binned.has_transforms_of(model):
            return self
        like = Schema.from_fields(*model.schema())
        make_batches, *_, related = self._streaming
        batches = Batches(
            make_batches, None, like, related, lambda _: dict.fromkeys(TRANSFORM_SETTINGS, "auto")
        )
        if reference is None and batches.has_new_levels:
            return self  # the fit decides whether new levels are allowed
        batches.reader.hold_as_doubles(i for i, origin in enumerate(origins) if origin == 0)
        return self._of_batches(batches, self._streaming, reference, None if reference else model)

    @classmethod
    def from_parquet(
        cls,
        path: _Folder | Sequence[_Folder],
        target: str | Sequence[str],
        *,
        columns: Sequence[str] | None = None,
        sample_weight: str | None = None,
        groups: str | None = None,
        time: str | None = None,
        offset: str | Sequence[str] | None = None,
        qid: str | None = None,
        cache_dir: _Folder | Sequence[_Folder] | None = None,
        memory_limit: int | str = "512MB",
        max_bins: int = 255,
        min_samples_bin: int = 1,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        reference: "Dataset | None" = None,
        n_jobs: int | None = None,
    ) -> Self:
        """Bin Parquet files that are too large for memory, as `from_batches` does.

        A fit gives the model that a Dataset of the same rows would. The files must stay as they
        are for as long as it is passed to `predict`.

        Parameters
        ----------
        path : path or list of paths
            Files or folders, and never patterns. A folder is searched to any depth in order of
            name, less checksum files and names that start with "." or "_". Folders in it that are
            named ``key=value`` add a column. All the files must have the same columns and types.
        target : str or list of str
            The column to predict, or several.
        columns : list of str, optional
            The columns to learn from. By default they are that of `time`, and all that no other
            argument names, but for a pandas index.
        sample_weight, groups, time, offset, qid : str, optional
            The columns that hold these. There may be a list of offsets, one for each raw score.
        cache_dir, memory_limit, reference, n_jobs
            As in `from_batches`. The reader also holds a page of each column.
        max_bins, min_samples_bin, categorical_features, calendar_features, text_features
            As in `Dataset`.

        Examples
        --------
        >>> import duckdb, sapwood, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     rows = duckdb.sql("SELECT range AS x, x % 7 AS day, x * day AS y FROM range(500)")
        ...     rows.to_parquet(f"{folder}/sales", partition_by=["day"])
        ...     data = sapwood.Dataset.from_parquet(f"{folder}/sales", "y")
        >>> sapwood.GradientBoostingRegressor(n_estimators=20).fit(data).feature_names_in_.tolist()
        ['x', 'day']
        """
        from sapwood.files._parquet_batches import parquet_batches  # it is slow to import

        per_row = {"target": target, "sample_weight": sample_weight, "offset": offset, "qid": qid}
        per_row |= {"groups": groups, "time": time}
        return cls.from_batches(
            parquet_batches(path, columns, per_row, bytes_of(memory_limit)),
            cache_dir,
            memory_limit,
            max_bins=max_bins,
            min_samples_bin=min_samples_bin,
            categorical_features=categorical_features,
            calendar_features=calendar_features,
            text_features=text_features,
            reference=reference,
            n_jobs=n_jobs,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._binned.rows, self._table().width

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file. If saving fails, any earlier file is left whole."""
        self._binned.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. It holds no code, so it is safe to load from anywhere."""
        dataset = cls.__new__(cls)
        dataset._binned = _core.Dataset.load(path)
        return dataset

    def _table(self, argument: str = "X") -> Table:
        return table_of_bins(self._binned, argument)

    def _per_row(self) -> dict[str, Array]:
        """The targets, and the other values for each row, by the names of `fit`'s arguments."""
        return self._vectors if self._streamed else _by_argument(self._binned.vectors())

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


def _read_vectors(
    table: Table,
    targets: list[Any],
    sample_weight: Any,
    offset: Any,
    qid: Any,
    related: RelatedReader,
) -> tuple[list[_Vector], Mask | None]:
    """The vectors of the rows whose weight is above 0, and a mask of those rows."""
    require_aligned({"y": targets[0], "sample_weight": sample_weight, "offset": offset, "qid": qid})
    vectors = [("y", *read_either(each, "y", table)) for each in targets]
    keep = None
    if (weights := read_weights(sample_weight, "sample_weight", table)) is not None:
        if not weights.any():
            raise ValueError("Every weight of X's rows is zero.")
        keep = None if weights.all() else weights > 0
        vectors.append(("sample_weight", [], "float64", weights))
    if (offsets := read_offsets(offset, "offset", table)) is not None:
        vectors += [("offset", [], "float64", each) for each in offsets]
    groups, time, _ = related.finish(table.workers, weights)
    ranks = {"qid": read_queries(qid, "qid", table), "groups": groups, "time": time}
    vectors += [(k, [], "uint32", x.astype(np.float64)) for k, x in ranks.items() if x is not None]
    return [
        (name, labels, kind, x if keep is None else x[keep]) for name, labels, kind, x in vectors
    ], keep


def _named_columns(table: Table) -> dict[str, Any]:
    return {k: x for k, x in table.named_columns._asdict().items() if x is not None}


def _by_argument(vectors: Sequence[Any]) -> dict[str, Array]:
    found: dict[str, list[Array]] = {}
    for name, labels, kind, values in vectors:
        try:
            with np.errstate(invalid="raise", over="raise"):
                vector = (
                    classes_from_fields(labels, kind)[values.astype(np.intp)]
                    if labels
                    else values.astype(saved_type(kind))
                )
        except (TypeError, ValueError, ArithmeticError):
            raise ValueError(
                f"the dataset file is damaged: {name} is not of type {kind!r}."
            ) from None
        found.setdefault(name, []).append(vector)
    return {name: np.column_stack(x) if x[1:] else x[0] for name, x in found.items()}


def _bin_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that become the core's settings, checked as far as they can be with no rows."""
    options = {name: core_value(name, arguments[name]) for name in ("max_bins", "min_samples_bin")}
    _core.check_settings(_core.BOOSTING_FAMILY, "regression", options)  # before any long read
    transforms = {name: arguments[name] for name in TRANSFORM_SETTINGS}
    if (reference := arguments["reference"]) is not None and (
        not isinstance(reference, Dataset)
        or tuple(options.values()) != (255, 1)
        or arguments["categorical_features"] is not None
        or not all(map(is_auto, transforms.values()))
    ):
        raise ValueError(
            "reference must be a Dataset, and takes the place of max_bins, min_samples_bin, "
            "categorical_features, calendar_features and text_features."
        )
    return options | transforms


def bytes_of(limit: Any) -> int:
    size = float(limit) if isinstance(limit, Real) else 0
    if isinstance(limit, str) and (
        parts := re.fullmatch(r"(\d+\.?\d*) *((?:[kmgt]i?)?)b?", limit.strip().lower())
    ):
        size = float(parts[1]) * _UNITS[parts[2]]
    if not 2**17 <= size < 2**62:
        raise ValueError(
            f"memory_limit is {limit!r}, but it must be a number of bytes, or text such as '2GB', "
            "and at least 128KiB."
        )
    return int(size)


def folders_of(cache_dir: Any) -> list[Path]:
    given = tempfile.gettempdir() if cache_dir is None else cache_dir
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if not (listed and all(isinstance(each, str | os.PathLike) for each in listed)):
        raise ValueError(f"cache_dir is {cache_dir!r}, but it must be a folder or a list of them.")
    folders = [Path(each).absolute() for each in listed]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # to raise before any long read
    return folders
