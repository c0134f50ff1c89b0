"""The lines of a summary about columns: their kinds, what was derived, and which were left out.

Columns are grouped, and a group lists only its first few, so any table takes a few lines.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sapwood import _core
from sapwood._tree_arrays import Indices
from sapwood.data._columns import Kind, Mask
from sapwood.data._messages import MAX_LISTED, counted, shown
from sapwood.data._schema import Feature, PlainFeatures, Schema

_CALENDAR_PARTS = "hour", "weekday", "day of month", "month", "day of year"  # as CalendarPart
_KINDS = {
    Kind.NUMBER: "Numbers",
    Kind.TEXT: "Categories",
    Kind.NUMBER_CATEGORY: "Categories",
    Kind.TIMESTAMP: "Dates",
    Kind.ZONED_TIMESTAMP: "Dates with a time zone",
    Kind.DURATION: "Durations",
    Kind.FREE_TEXT: "Free text",
}


class Transform(NamedTuple):
    kind: str  # as the core names it
    columns: tuple[int, ...]
    arrays: Mapping[str, Any]


def in_words(items: Sequence[Any], text: Callable[[Any], str] = str, comma: str = ",") -> str:
    """Such as "a, b and c". Only the items that are shown are turned into text."""
    texts = [text(item) for item in items[:MAX_LISTED]]
    if (more := len(items) - len(texts)) > 0:
        texts.append(f"{more:,} more")
    return " and ".join(filter(None, [f"{comma} ".join(texts[:-1]), texts[-1]]))


class Columns:
    """What some models that read the same table, such as a stack's members, make of its columns."""

    def __init__(self, schema: Schema, models: Sequence[_core.Model]) -> None:
        self.schema, width = schema, len(schema.features)
        self._is_used = np.zeros(width, bool)
        self._is_empty = np.all([model.empty_columns() for model in models], axis=0)
        self._is_constant = np.zeros(width, bool)
        self._is_linear = all(model.slopes() for model in models)
        self._transforms: dict[tuple[str, tuple[int, ...]], Transform] = {}
        for model in models:
            self._read(model, np.arange(width), [0])
            constant = json.loads(model.findings().get("constant_columns", "[]"))
            self._is_constant[constant] = True
        for position, feature in schema.categorical.items():
            self._is_constant[position] |= len(feature.levels) == 1

    def _read(self, model: _core.Model, inputs: Indices, offsets: Sequence[int]) -> None:
        """`inputs` is the table's column for each of the model's, or beyond if it is a part's."""
        width, assembly = len(self._is_used), model.assembly()
        for kind, own, _, arrays in assembly["transforms"]:
            if max(columns := tuple(inputs[own].tolist())) < width:
                self._transforms.setdefault((kind, columns), Transform(kind, columns, arrays))
        if (used := model.used_columns()) is not None:
            places = np.add.outer(inputs[used], offsets)
            self._is_used[places[places < width]] = True
        padded = np.append(inputs, width)
        for part, (own, shifts, _) in zip(model.parts(), assembly["parts"], strict=True):
            self._read(part, padded[np.minimum(own, len(inputs))], shifts)

    def name(self, position: int) -> str:
        return shown(self.schema.features[position].name)

    def names(self, positions: Any) -> str:
        return in_words(positions, self.name)

    def _of_kind(self, kind: str) -> list[Transform]:
        return [each for each in self._transforms.values() if each.kind == kind]

    def kinds(self) -> Iterator[str]:
        """An empty column's kind is only a guess, so it is not listed."""
        groups: dict[str, Any] = {title: [] for title in _KINDS.values()}
        filled, features = np.flatnonzero(~self._is_empty), self.schema.features
        if isinstance(features, PlainFeatures):
            groups[_KINDS[Kind.NUMBER]] = filled
        else:
            for position in filled.tolist():
                groups[_KINDS[features[position].kind]].append(position)
        for title, positions in groups.items():
            if len(positions):
                yield f"{title}: {in_words(positions, lambda x: _with_levels(features[x]))}."

    def derived(self) -> Iterator[str]:
        by_parts: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        for calendar in self._of_kind("calendar parts"):
            by_parts[tuple(calendar.arrays["parts"].tolist())] += calendar.columns
        each = [
            f"{in_words([_CALENDAR_PARTS[x] for x in parts])}, from {self.names(columns)}"
            for parts, columns in by_parts.items()
        ]
        if each:
            yield f"Calendar parts: {in_words(each, comma=';')}."
        for kind, title, text in [
            ("date differences", "Days between dates", self._span),
            ("text features", "Text features", self._text_features),
            ("cross features", "Cross features", self._paired),
            ("category statistics", "Category statistics", self._crossed),
        ]:
            if found := self._of_kind(kind):
                yield f"{title}: {in_words(found, text)}."

    def _span(self, difference: Transform) -> str:
        return " to ".join(map(self.name, difference.columns))

    def _paired(self, cross: Transform) -> str:
        return " with ".join(map(self.name, cross.columns))

    def _crossed(self, statistics: Transform) -> str:
        return " by ".join(map(self.name, statistics.columns))

    def _text_features(self, text: Transform) -> str:
        terms, scores, words = (len(text.arrays[x]) for x in ("term_ends", "intercepts", "words"))
        found = [f"{counted(scores, 'score')} from {counted(terms, 'term')}"] * (scores > 0)
        found += [f"the presence of {counted(words, 'term')}"] * (words > 0)
        return f"{self.name(text.columns[0])} ({in_words(found or ['its length'])})"

    def left_out(self) -> list[str]:
        """Each column comes under the first reason that applies."""
        listed = () if isinstance(self.schema.features, PlainFeatures) else self.schema.features
        has_no_words = np.zeros_like(self._is_used)
        has_no_words[[i for i, x in enumerate(listed) if x.kind == Kind.FREE_TEXT]] = True
        has_no_words[[each.columns[0] for each in self._of_kind("text features")]] = False
        rest, found = ~self._is_used, []
        reasons: list[tuple[Mask | bool, str]] = [
            (self._is_empty, "empty"),
            (self._is_constant, "constant"),
            (has_no_words, "no word that is in several rows helps to predict the target"),
            (True, "every slope is 0" if self._is_linear else "never split on"),
        ]
        for applies, reason in reasons:
            if len(positions := np.flatnonzero(rest & applies)):
                found.append(f"{self.names(positions)} ({reason})")
                rest[positions] = False
        return found


def _with_levels(feature: Feature) -> str:
    levels = counted(len(feature.levels), "ordered level" if feature.ordered else "level")
    return shown(feature.name) + f" ({levels})" * bool(feature.levels)
