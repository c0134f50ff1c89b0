"""Parquet files as one Arrow table: their footers, checked against each other, and their rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import pandas.core.arrays.arrow.extension_types  # noqa: F401 (for periods and intervals)
import pyarrow as pa
import pyarrow.parquet as pq

from sapwood import _core
from sapwood.data._messages import quoted
from sapwood.data._objects import as_text
from sapwood.data._warnings import warn
from sapwood.files._folders import DataFile, key_type, list_files
from sapwood.files._parquet_types import TEXT, as_type, joined_type, plain_type

_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")
_BUFFER_BYTES = 1 << 16  # with no buffer, Arrow holds whole row groups and not just pages
_UNSUPPORTED = re.compile(r"support|implement|encrypt", re.IGNORECASE)


class _Footer(NamedTuple):
    part: DataFile
    rows: int
    schema: pa.Schema


@dataclass(frozen=True)
class ParquetFiles:
    """The files of one table. None is kept open, so they can be read any number of times."""

    name: str
    parts: list[DataFile]  # the files that have rows
    rows: list[int]  # in each file
    names: list[str]  # the stored columns ("" for an unnamed index), then the partition keys
    types: list[pa.DataType]  # as `read` gives them, so a key or a dictionary is text
    keys: dict[str, pa.DataType]  # the Hive partition keys, with their inferred types
    indexes: set[str]  # the columns that pandas reads as its index
    declared: set[str]  # the categorical columns
    dictionaries: dict[str, bool]  # the dictionary columns, and whether each is ordered
    memory: int | None  # the memory limit in bytes, which sizes the batches
    _levels: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def at(cls, paths: Sequence[Path], memory: int | None = None) -> Self:
        name = str(paths[0]) + " and the others" * (len(paths) > 1)
        footers = map(_footer, [part for path in paths for part in list_files(path)])
        filled = (footer for footer in footers if footer.rows)
        if (first := next(filled, None)) is None:
            raise ValueError(f"{name} has no rows.")
        parts, rows = [first.part], [first.rows]
        common = {x.name: (plain_type(x.type), first.part) for x in first.schema}
        for footer in filled:
            _merge_schema(common, first, footer)
            parts.append(footer.part)
            rows.append(footer.rows)
        names = ["" if x.startswith(_UNNAMED_INDEXES) else x for x in first.schema.names]
        if any(x.startswith(_UNNAMED_INDEXES) for x in first.schema.names):
            warn(f"{name} holds a data frame's index, which is left out.")
        keys = {
            key: pa.type_for_alias(key_type(part.keys[key] for part in parts))
            for key in first.part.keys
            if key not in names
        }
        types = [common[x][0] for x in first.schema.names] + [TEXT] * len(keys)
        dictionaries = {
            x.name: x.type.ordered for x in first.schema if pa.types.is_dictionary(x.type)
        }
        indexes, declared = _pandas_metadata(first.schema)
        declared |= {*dictionaries, *(key for key in keys if keys[key] == TEXT)}
        names += keys
        return cls(name, parts, rows, names, types, keys, indexes, declared, dictionaries, memory)

    def read(self, positions: Sequence[int], max_rows: int) -> Iterator[pa.Table]:
        """These columns of all the rows, in order."""
        names = [self.names[position] for position in positions]

        def column(
            part: DataFile, batch: pa.RecordBatch, name: str, wanted: pa.DataType
        ) -> pa.Array:
            if name in self.keys:
                return pa.repeat(pa.scalar(part.keys[name], TEXT), len(batch))
            return as_type(batch[name], wanted)

        for part, rows in zip(self.parts, self.rows, strict=True):
            with _opened(part) as file:
                stored = [name for name in names if name not in self.keys]
                if file.metadata.num_rows != rows or not {*stored} <= {*file.schema_arrow.names}:
                    raise ValueError(f"{self.name} has changed since it was first read.")
                for batch in file.iter_batches(max_rows, columns=stored, use_threads=False):
                    batch.validate(full=True)  # the reader does not check that text is UTF-8
                    arrays = [column(part, batch, self.names[x], self.types[x]) for x in positions]
                    yield pa.table(arrays, names)

    def levels(self, name: str) -> list[str]:
        """The levels that the files declare for a column, whether or not they occur."""
        if name in self.dictionaries and name not in self._levels:
            lists = dict.fromkeys(self._lists_of_levels(name))
            self._levels[name] = (
                _core.merged_order(f"column {quoted(name)} of {self.name}", list(lists))
                if self.dictionaries[name]
                else list(dict.fromkeys(chain(*lists)))
            )
        return self._levels.get(name, [])

    def _lists_of_levels(self, name: str) -> Iterator[tuple[str, ...]]:
        for part in self.parts:
            with _opened(part) as file:
                for group in range(file.num_row_groups):
                    column = file.read_row_group(group, [name], use_threads=False)[name]
                    listed = column.dictionary_encode().combine_chunks().dictionary.drop_null()
                    yield tuple(map(as_text, listed.to_pylist()))


@contextmanager
def _opened(part: DataFile) -> Iterator[pq.ParquetFile]:
    """Arrow is given an open file, since it could take a path for a URL."""
    with part.path.open("rb") as source:
        try:
            yield pq.ParquetFile(
                source,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",  # nanoseconds do not reach the year 9999
                page_checksum_verification=True,
            )
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            reason = quoted(str(error).strip())
            if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(str(error)):
                raise ValueError(
                    f"{part.name} has something that Arrow cannot read: {reason}. Upgrade pyarrow, "
                    "or write the file without it."
                ) from None
            raise ValueError(
                f"{part.name} is not a Parquet file, or is damaged. Arrow says {reason}."
            ) from None


def _footer(part: DataFile) -> _Footer:
    with _opened(part) as file:
        # Arrow reads Parquet's INTERVAL type, which DuckDB writes, as bytes.
        intervals = {x.path for x in file.schema if x.converted_type == "INTERVAL"}
        schema = file.schema_arrow
        fields = [x.with_type(pa.duration("ms")) if x.name in intervals else x for x in schema]
        return _Footer(part, file.metadata.num_rows, pa.schema(fields, schema.metadata))


def _merge_schema(
    common: dict[str, tuple[pa.DataType, DataFile]], first: _Footer, other: _Footer
) -> None:
    """Merges a file's schema into `common`, which maps each column to its type and a file."""
    for one, two in ((first, other), (other, first)):
        for key in sorted(one.part.keys.keys() - two.part.keys.keys()):
            raise ValueError(
                f"{one.part.name} is in a folder for {quoted(key)}, but {two.part.name} is not."
            )
        for name in sorted({*one.schema.names} - {*two.schema.names}):
            if not name.startswith(_UNNAMED_INDEXES):
                raise ValueError(
                    f"column {quoted(name)} is in {one.part.name}, but is absent from "
                    f"{two.part.name}. Write all the files with one schema."
                )
    for column in other.schema:
        if column.name.startswith(_UNNAMED_INDEXES):
            continue
        (known, part), own = common[column.name], plain_type(column.type)
        if (joined := known if own == known else joined_type(known, own)) is None:
            raise ValueError(
                f"column {quoted(column.name)} is {known} in {part.name}, but is {own} in "
                f"{other.part.name}. Write all the files with one schema."
            )
        common[column.name] = joined, part if joined == known else other.part


def _pandas_metadata(schema: pa.Schema) -> tuple[set[str], set[str]]:
    """The columns that were a frame's index, and those that were categorical.

    Numeric categoricals are stored as plain numbers. Ordered ones stay numbers, to keep the order.
    """
    with suppress(ValueError, LookupError, TypeError):
        notes = schema.pandas_metadata
        return {x for x in notes["index_columns"] if isinstance(x, str)}, {
            x["field_name"]
            for x in notes["columns"]
            if x["pandas_type"] == "categorical" and not x["metadata"]["ordered"]
        }
    return set(), set()
