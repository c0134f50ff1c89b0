"""The arguments `groups` and `time`: each a column's name, or a value for each row.

The core gets each row's rank among the distinct values of all the workers.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray

from sapwood import _core
from sapwood.data._alignment import require_aligned
from sapwood.data._arrays import array_column, concatenated
from sapwood.data._columns import Array, Categories, Column, Form, Kind, Values
from sapwood.data._gpu import on_gpu_of, on_host
from sapwood.data._messages import listed
from sapwood.data._objects import factorize, interned
from sapwood.data._schema import find_columns
from sapwood.data._table_reader import common_form, declared_order
from sapwood.data._tables import Table, open_table, without_column
from sapwood.data._targets import Doubles, read_vector, require, require_one_per_row
from sapwood.data._workers import Workers

Ranks: TypeAlias = NDArray[np.uint32]


class Related(NamedTuple):
    groups: Ranks | None = None
    time: Ranks | None = None
    group_values: Array | None = None  # as the caller gave them, for a splitter


class _Times(NamedTuple):
    """The times of one part of a table. If it has `levels`, the values are places in that list."""

    kind: Kind
    values: Values
    levels: Sequence[str] = ()
    is_declared: bool = False  # whether the levels are in the order that their type declares


def is_name(given: Any) -> bool:
    """pandas also names columns by integers."""
    return isinstance(given, str | Integral) and not isinstance(given, bool)


def read_related(table: Table, groups: Any, time: Any, weights: Doubles | None) -> Related:
    reader = RelatedReader()
    reader.add(table, groups, time)
    return reader.finish(table.workers, weights)


def without_groups(table: Table, groups: Any = None, time: Any = None) -> Table:
    """The columns that are learnt from. The table remembers those that the arguments name."""
    named = table.named_columns
    if is_name(time):
        named = named._replace(time_name=str(time))
    if is_name(groups):
        position = _position(table, "groups", groups)
        if table.width == 1:
            raise ValueError(
                f"groups names the only column of {table.argument}, which leaves none to learn "
                "from."
            )
        named = named._replace(groups_name=str(groups), groups_position=position)
        table = without_column(table, str(groups))
    return table if named == table.named_columns else replace(table, named_columns=named)


class RelatedReader:
    """Takes the rows of a table in one piece, or in several."""

    def __init__(self) -> None:
        self._groups: list[Array] = []
        self._times: list[_Times] = []
        self._titles: dict[str, str] = {}  # for errors, of each argument that was given

    def add(self, table: Table, groups: Any = None, time: Any = None) -> None:
        for argument, given in {"groups": groups, "time": time}.items():
            if given is None:
                continue
            title = argument
            if is_name(given):
                _position(table, argument, given)
                title = f"the {argument} column {str(given)!r}"
            self._titles[argument] = title
            for part in table.parts() if table.parts and is_name(given) else [table]:
                if argument == "groups":
                    self._groups.append(interned(title, _groups_of(part, given)))
                elif (times := _times_of(part, given, title)) is not None:
                    self._times.append(times)

    def finish(self, workers: Workers, weights: Doubles | None) -> Related:
        """Frees what was kept of the pieces."""
        related = Related()
        if title := self._titles.get("groups"):
            values = concatenated(self._groups) if self._groups[1:] else self._groups[0]
            related = Related(_rank_groups(values, title, workers), group_values=values)
            _require_several(related.groups, weights, workers, title, "group")
        if title := self._titles.get("time"):
            related = related._replace(time=_rank_times(self._times, title, workers))
            _require_several(related.time, weights, workers, title, "time")
        self._groups, self._times = [], []
        return related


def _position(table: Table, argument: str, name: Any) -> int:
    if table.binned:
        raise ValueError(
            f"{argument} names a column, but {table.argument} is a Dataset, which has only bins. "
            f"Give {argument} to the Dataset."
        )
    if table.names is None:
        raise ValueError(
            f"{argument} is {name!r}, but the columns of {table.argument} have no names. Pass an "
            "array with a value for each row."
        )
    return find_columns(table, [str(name)], argument)[0]


def _groups_of(table: Table, given: Any) -> Array:
    if not is_name(given):
        if isinstance(given, list | tuple) and tuple in map(type, given):  # keys of several parts
            given = np.fromiter(given, object, len(given))
        return read_vector(given, "groups", table)
    position = _position(table, "groups", given)
    if table.pandas_frame is not None and table.native_column:  # it may hold any objects
        return read_vector(table.native_column(position), "groups", table)
    with on_gpu_of(table.gpu_array):
        column = table.column(position)
        if not isinstance(column, Categories):
            values = _on_host(column.read(slice(0, table.rows)))
            if not values.may_be_rounded():
                gaps = values.gaps()
                return np.where(gaps, np.array(None), values.array) if gaps.any() else values.array
        coded = column.categories()
    names: Array = np.array([*coded.levels, None], object)[on_host(coded.codes)]
    return names


def _rank_groups(values: Array, title: str, workers: Workers) -> Ranks:
    wanted = "the row's group. Fill it in, or drop the row"
    if values.dtype.kind == "O":
        codes, distinct = factorize(title, values)
        require(codes >= 0, values, title, wanted)
    else:
        require(values == values, values, title, wanted)
        own, codes = np.unique(values, return_inverse=True)
        if workers.size == 1:
            return codes.astype(np.uint32)
        distinct = own.tolist()
    every = list(dict.fromkeys(chain(*workers.share(distinct))))
    with suppress(TypeError):  # values that have no order keep that of their first rows
        every = sorted(every)
    ranks = {value: rank for rank, value in enumerate(every)}
    return np.array([ranks[value] for value in distinct], np.uint32)[codes]


def _times_of(table: Table, given: Any, title: str) -> _Times | None:
    """None if there are no rows, whose type would say nothing."""
    if is_name(given):
        position = _position(table, "time", given)
    else:
        table, position = _as_column(given, table), 0
    if table.rows == 0:
        return None
    with on_gpu_of(table.gpu_array):
        column: Column = table.read_column(title, position)
        declared = declared_order(table, position, column)
        if not isinstance(column, Categories):
            values = _on_host(column.read(slice(0, table.rows)))
            return _Times(column.kind, values._replace(array=values.array.copy()))
    codes, levels = on_host(column.codes), list((declared or column).levels)
    places = {level: place for place, level in enumerate(levels)}
    codes = np.array([*(places.get(x, -1) for x in column.levels), -1])[codes]
    return _Times(column.kind, Values(codes, codes < 0), levels, declared is not None)


def _as_column(given: Any, table: Table) -> Table:
    """An argument's values as a table of one column, of the type that they had."""
    if isinstance(given, Table):
        return given
    given, pandas = on_host(given), get_pandas()
    if pandas and isinstance(
        given, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        frame = pandas.Series(given).to_frame()
    elif isinstance(
        series := nw.from_native(given, pass_through=True, series_only=True), nw.Series
    ):
        frame = series.to_frame().to_native()
    else:
        array = read_vector(given, "time", table)
        return Table("time", len(array), 1, lambda title, _: array_column(title, array))
    require_aligned({table.argument: table.pandas_frame, "time": given})
    require_one_per_row(given, (len(frame),), "time", table)
    return open_table(frame, "time")


def _rank_times(parts: list[_Times], title: str, workers: Workers) -> Ranks:
    # A part that has no values could be of any type, so gaps are refused first.
    _require_times([each.values for each in parts], title)
    own = {(x.kind, x.is_declared, Form(x.values.array.dtype, x.values.tick)) for x in parts}
    held = set(chain(*workers.share(own)))
    (kind, is_declared), *others = sorted({each[:2] for each in held})
    if others:
        raise ValueError(
            f"{title} holds {kind.phrase} in some rows, and another type in others. Give all its "
            "values one type."
        )
    if kind.is_categorical:
        lists = list(chain(*workers.share([each.levels for each in parts])))
        times = _times_of_levels(lists, kind, is_declared, title)
        arrays = [np.array([times[x] for x in each.levels])[each.values.array] for each in parts]
        _require_times([Values(array, tick=1) for array in arrays], title)
    else:
        form = common_form([each[2] for each in held])
        arrays = [each.values.held_as(form).array for each in parts]
    distinct, codes = np.unique(np.concatenate(arrays or [np.zeros(0, int)]), return_inverse=True)
    return np.asarray(workers.distinct(distinct).searchsorted(distinct)[codes], np.uint32)


def _times_of_levels(
    lists: list[Sequence[str]], kind: Kind, is_declared: bool, title: str
) -> dict[str, int]:
    """A number for each level of any part, in the order of time."""
    levels = list(dict.fromkeys(chain(*lists)))
    if is_declared or kind != Kind.TEXT:
        order = (
            _core.merged_order(title, lists) if is_declared else _core.sorted_levels(levels, kind)
        )
        return {level: place for place, level in enumerate(order)}
    if (dates := _core.detect_dates(title, levels)) is None:
        raise ValueError(
            f"{title} holds text that is not dates: {listed(levels)}. Convert it to "
            "numbers, dates, ISO 8601 text such as '2024-01-31', or ordered categories."
        )
    return dict(zip(levels, _core.read_times(levels, *dates)[0].tolist(), strict=True))


def _require_times(parts: list[Values], title: str) -> None:
    if (gaps := np.concatenate([np.zeros(0, bool), *(each.gaps() for each in parts)])).any():
        raise ValueError(
            f"{title} has a missing value in row {gaps.argmax()}, but each row needs its time. "
            "Fill it in, or drop the row."
        )


def _on_host(values: Values) -> Values:
    return Values(on_host(values.array), on_host(values.missing), values.tick)


def _require_several(
    ranks: Any, weights: Doubles | None, workers: Workers, title: str, thing: str
) -> None:
    counted = ranks if weights is None else ranks[weights > 0]
    ends = {int(counted.min()), int(counted.max())} if len(counted) else set()
    if len(set(chain(*workers.share(ends)))) == 1:
        rows = "every row" if weights is None else "every row that has weight"
        raise ValueError(
            f"{title} has the same value in {rows}. With only one {thing}, no rows can be held "
            f"out by it. Give at least two {thing}s, or leave it out."
        )
