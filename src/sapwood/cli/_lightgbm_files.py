"""Data files as LightGBM's configuration describes them: columns by index, and side files."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sapwood.cli._dialect import Dialect
from sapwood.cli._libsvm import SparseFile
from sapwood.cli._reading import ExpectedColumns, Roles, Source, opened, rows_like, training_rows
from sapwood.cli._rows import Rows
from sapwood.data._columns import Array
from sapwood.data._warnings import warn
from sapwood.files._raw_table import RawTable

# Each role, with the key that gives it.
COLUMN_KEYS = {
    "target": "label_column",
    "weight": "weight_column",
    "query": "group_column",
    "ignore": "ignore_column",
    "categorical": "categorical_feature",
    # These two are Sapwood's own.
    "group": "groups_column",
    "time": "time_column",
}
_SIDE_FILES = {"weights": ".weight", "queries": ".query", "offsets": ".init"}


def side_files(path: Path) -> list[Path]:
    return [Path(f"{path}{suffix}") for suffix in _SIDE_FILES.values()]


@dataclass(frozen=True)
class Layout:
    header: bool
    columns: dict[str, str]  # for each role, as the key gives it

    def training(self, path: Path, classifies: bool) -> tuple[Rows, list[str]]:
        """The rows, and the header's names without the label, which LightGBM's indexes skip."""
        with opened(path, self._dialect, self._header_hints) as source:
            rows = training_rows(source, self._dialect, self._roles(source), classifies)
            return _with_side_files(rows, path), self._indexed_names(source)

    def labelled(self, path: Path, expected: ExpectedColumns) -> tuple[Rows, list[str]]:
        with opened(
            path, self._dialect, [*self._header_hints, *expected.feature_names()]
        ) as source:
            rows = rows_like(expected, source, self._dialect, self._roles(source))
            return _with_side_files(rows, path), self._indexed_names(source)

    def unlabelled(self, path: Path, expected: ExpectedColumns) -> Rows:
        """As in LightGBM, a file with one column more than the model still has its label."""
        with opened(path, self._dialect, expected.feature_names()) as source:
            roles = Roles()
            if isinstance(source, RawTable) and not (source.has_header and expected.schema.named):
                has_label = len(source.positions) > len(expected.schema.features)
                roles = Roles(ignore=[source.names[self._label(source)]] if has_label else [])
                if has_label and not (self.columns["target"] or expected.file_positions()):
                    warn(f"column 0 of {path} is taken as the label, as there is no label_column.")
            return rows_like(expected, source, self._dialect, roles)

    def indexes(self, role: str) -> list[int]:
        """Empty if the key gives names."""
        text = self.columns[role]
        items = [] if text.startswith("name:") else _items(text)
        if not all(item.isdecimal() for item in items):
            raise ValueError(
                f"{COLUMN_KEYS[role]}={text!r} is not valid: it must be indexes from 0, or "
                "'name:' and then names."
            )
        return list(map(int, items))

    @property
    def _dialect(self) -> Dialect:
        return Dialect(header=self.header, decimal=".", first_index=0)

    @property
    def _header_hints(self) -> list[str]:
        return [name for role in self.columns for name in self._names(role)]

    def _names(self, role: str) -> list[str]:
        text = self.columns[role]
        return _items(text.removeprefix("name:")) if text.startswith("name:") else []

    def _positions(self, role: str, raw: RawTable, counted: Sequence[int]) -> list[int]:
        key, indexes = COLUMN_KEYS[role], self.indexes(role)
        if self._names(role) and not raw.has_header:
            raise ValueError(f"{key} gives a name, which needs header=true.")
        if indexes and max(indexes) >= len(counted):
            raise ValueError(
                f"{key} is {max(indexes)}, but in {raw.locations.file} it can be at most "
                f"{len(counted) - 1}." + " It does not count the label." * (role != "target")
            )
        found = raw.find(self._names(role), key) + [counted[index] for index in indexes]
        if found[1:] and role in ("target", "weight", "query", "group", "time"):
            raise ValueError(f"{key} must give one column.")
        return found

    def _label(self, raw: RawTable) -> int:
        return (self._positions("target", raw, range(len(raw.names))) or [0])[0]

    def _indexed_names(self, source: Source) -> list[str]:
        if isinstance(source, SparseFile) or not source.has_header:
            return []
        label = self._label(source)
        return source.names[:label] + source.names[label + 1 :]

    def _roles(self, source: Source) -> Roles:
        if isinstance(source, SparseFile):
            for role, key in COLUMN_KEYS.items():
                allowed = {"target": ["", "0"], "ignore": [], "categorical": []}.get(role, [""])
                if self._names(role) or (allowed and self.columns[role] not in allowed):
                    raise ValueError(
                        f"{key}={self.columns[role]!r} cannot be honoured: {source.locations.file} "
                        "is LibSVM, whose label comes first. Weights and queries go in side files."
                    )
            return Roles(ignore=list(map(str, self.indexes("ignore"))))
        label = self._label(source)
        others = [position for position in range(len(source.names)) if position != label]
        found = {
            role: self._positions(role, source, others) for role in COLUMN_KEYS if role != "target"
        }
        found["ignore"] = sorted(
            {*found["ignore"]} - {*found["weight"], *found["query"], *found["group"]}
        )
        found["target"] = [label]
        found["numeric"] = [x for x in others if x not in found["categorical"] + found["time"]]
        names = {k: [source.names[x] for x in each if source.names[x]] for k, each in found.items()}
        return Roles(**names)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _with_side_files(rows: Rows, data: Path) -> Rows:
    if (positions := Path(f"{data}.position")).exists():
        warn(f"{positions} is not used, because Sapwood has no model of position bias.")
    for role, suffix in _SIDE_FILES.items():
        if not (path := Path(f"{data}{suffix}")).exists():
            continue
        if getattr(rows, role) is not None:
            warn(f"{path} is not used, because {data} itself has the {role}.")
            continue
        values = _numbers(path, several=role == "offsets")
        if role == "queries":
            values = _queries(path, values, len(rows))
        elif len(values) != len(rows):
            raise ValueError(f"{path} has {len(values):,} rows, but {data} has {len(rows):,}.")
        rows = replace(rows, **{role: values})  # type: ignore[arg-type]
    return rows


def _numbers(path: Path, several: bool) -> Array:
    with path.open(encoding="utf-8-sig") as file, warnings.catch_warnings(action="ignore"):
        try:
            values: Array = np.loadtxt(file, ndmin=2)
        except ValueError as error:
            raise ValueError(f"{path} must hold only numbers: {error}") from None
    if values.shape[1] > 1 and not several:
        raise ValueError(f"{path} must have one number on each line.")
    return values if values.shape[1] > 1 else values.ravel()


def _queries(path: Path, sizes: Array, rows: int) -> Array:
    if not ((sizes >= 0) & (sizes == np.round(sizes))).all() or sizes.sum() != rows:
        raise ValueError(
            f"{path} must give the number of rows in each query, {rows:,} in all, but its numbers "
            f"add up to {sizes.sum():,.15g}."
        )
    return np.repeat(np.arange(len(sizes)), sizes.astype(np.intp))
