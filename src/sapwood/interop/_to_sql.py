"""A model as one SQL query, in DuckDB's dialect."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from sapwood.data._columns import Kind
from sapwood.data._schema import Feature
from sapwood.interop._category_codes import (
    codes_of_doubles,
    codes_of_integers,
    needs_integers,
)
from sapwood.interop._contents import (
    LARGEST_TERM,
    Blend,
    Contents,
    DerivedColumn,
    Link,
    contents_of,
)
from sapwood.interop._lowering import Lookup, Operand, lowered_trees
from sapwood.interop._sql_crosses import cross_features
from sapwood.interop._sql_dates import calendar_parts, days_between, nanoseconds
from sapwood.interop._sql_text import (
    Query,
    as_double,
    case,
    double,
    folded,
    literal,
    numbers,
    read_double,
    read_text,
    text,
    total,
)
from sapwood.interop._sql_trees import TreeWriter
from sapwood.interop._transforms import (
    ALWAYS_WHOLE,
    Calendar,
    CrossFeatures,
    DateDifference,
    SeenValues,
    TargetStatistics,
    TextFeatures,
    refuse_text,
)

# Gives a column's name in the query. It is called only if the column is needed.
Column = Callable[[], str]

_MOST_CASES = 64  # more levels are looked up by a join, which does not try each in turn


def to_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    *,
    keep: Sequence[str] = (),
    offset: str | Sequence[str] = (),
) -> str:
    """Write a query for DuckDB that predicts each row of a table, in the table's order.

    Parameters
    ----------
    model : fitted estimator
    table : str or sequence of str, default="data"
        The name of a table or a view, or its parts, as in ``("sales", "orders")``. It needs the
        model's columns, which are ``x0``, ``x1`` and so on if they had no names.
    keep : sequence of str, optional
        Columns of the table to put first in the result, such as its key.
    offset : str or sequence of str, optional
        For a booster that was fitted with an offset, the column that holds it, or one for each
        raw score.

    Returns
    -------
    str
        A query that gives ``prediction``, and for a classifier ``probability_0``,
        ``probability_1`` and so on, in the order of `classes_`. Several targets or quantiles are
        numbered too: ``prediction_0``, ``probability_0_1``.

    Raises
    ------
    ValueError
        If the model scans windows, uses text features or lacks its `offset`, or SQL cannot spell a
        name or tell it from another.

    Examples
    --------
    >>> import duckdb, pandas as pd, sapwood
    >>> from sapwood.interop import to_sql
    >>> days = pd.DataFrame({"sky": ["rain", "sun"]})
    >>> model = sapwood.DecisionTreeRegressor().fit(days, [2, 7])
    >>> duckdb.from_df(days).query("days", to_sql(model, "days", keep=["sky"])).fetchall()
    [('rain', 2.0), ('sun', 7.0)]
    """
    contents = contents_of(model)
    query = Query(_names("table", table, least=1))
    spellings = Counter(folded(feature.name) for feature in contents.features)

    def read(name: str) -> str:
        if spellings[folded(name)] > 1:
            twins = [x.name for x in contents.features if folded(x.name) == folded(name)]
            raise ValueError(
                f"SQL cannot tell the columns {twins[0]!r} and {twins[1]!r} apart, because it "
                "ignores case. Rename one and fit again, or export to another format."
            )
        return query.read(name)

    kept = _names("keep", keep, least=0)
    writer = _ModelWriter(query, contents, [partial(read, x.name) for x in contents.features])
    results = writer.results([_finite(read(x), x) for x in _offset_names(contents, offset)])
    counts = Counter(map(folded, [*kept, *results]))
    for name in kept:
        if counts[folded(name)] > 1:
            raise ValueError(f"keep has {name!r}, so the result would have two such columns.")
    return query.select({name: read(name) for name in kept} | results)


def _names(argument: str, given: Any, least: int) -> list[str]:
    names = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if len(names) < least or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{argument} is {given!r}, but it must be a name or a list of names.")
    return names


def _offset_names(contents: Contents, offset: Any) -> list[str]:
    names, count = _names("offset", offset, least=0), contents.outputs
    if names and not contents.needs_offset:
        raise ValueError(f"offset is {offset!r}, but the model was fitted without one.")
    if contents.needs_offset and len(names) != count:
        wanted = f"its {count} columns, one for each raw score" if count > 1 else "its column"
        raise ValueError(f"The model was fitted with an offset, so offset must name {wanted}.")
    return names


def _finite(column: str, name: str) -> str:
    """Raises on a missing offset, since a NULL score would silently select one of the classes."""
    problem = text(f"The offset {name!r} is missing or infinite in some row.")
    value = read_double(column)
    return case("", [(f"isfinite({value})", value)], f"error({problem})")


class _ModelWriter:
    """Adds one model, or one part, to a query. Methods return the names of what they add."""

    def __init__(self, query: Query, contents: Contents, columns: Sequence[Column]) -> None:
        self.query, self.contents, self.columns = query, contents, columns
        self._value, self._derived = cache(self._read_value), cache(self._apply_transform)

    def results(self, offsets: Sequence[str]) -> dict[str, str]:
        contents, scores = self.contents, self._scores(offsets)
        outputs = self._linked(scores)
        if not contents.classes:
            return _numbered("prediction", outputs)
        labels = []
        for target, own in enumerate(contents.outputs_by_target()):
            names = list(map(literal, contents.classes[target].tolist()))
            if contents.is_logistic:
                labels.append(case("", [(f"{scores[target]} > 0", names[1])], names[0]))
            else:
                ranked = outputs if contents.link == Link.SAMME else scores
                labels.append(_of_greatest([ranked[k] for k in own], names))
        results, targets = _numbered("prediction", labels), contents.probabilities_by_target()
        if not targets[1:] or contents.link == Link.LOGISTIC_EACH:
            targets = [np.hstack(targets)]
        for target, own in enumerate(targets):
            stem = f"probability_{target}" if targets[1:] else "probability"
            results |= {f"{stem}_{i}": outputs[k] for i, k in enumerate(own)}
        return results

    def _scores(self, offsets: Sequence[str] = ()) -> list[str]:
        contents, scores = self.contents, []
        for output, terms in enumerate(self._of_parts() if contents.parts else self._of_trees()):
            base, divisor = contents.base_scores[output], contents.divisor
            addends = [double(base)] * bool(base) + [*offsets[output : output + 1]]
            addends += terms if divisor == 1 else [f"{total(terms)} / {double(divisor)}"]
            for column in np.flatnonzero(contents.slopes[:, output]).tolist():
                value = f"coalesce({self._value(column)}, 0)"
                term = self.query.let(f"least(greatest({value}, {-LARGEST_TERM}), {LARGEST_TERM})")
                addends.append(f"{double(contents.slopes[column, output])} * {term}")
            scores.append(self.query.let(as_double(total(addends))))
        return scores

    def _of_trees(self) -> list[list[str]]:
        """For each output, the terms of its sum."""
        contents, writer = self.contents, TreeWriter(self.query, self._name_of)
        terms: list[list[str]] = [[] for _ in range(contents.outputs)]
        for tree in lowered_trees(contents):
            added = writer.terms(tree)
            if tree.vote is not None:
                votes = self._votes([self.query.let(total(x)) for x in added], tree.vote)
                added = [[vote] for vote in votes]
            for output, own in enumerate(added, tree.first_output):
                terms[output] += own
        if contents.blend == Blend.MEDIAN:
            return [[self._median(terms[0])]]
        return terms

    def _median(self, values: list[str]) -> str:
        """The weighted median: the least value with half the weight at or below it."""
        let, weights = self.query.let, map(double, self.contents.tree_weights)
        pairs = (f"ARRAY[{x}, {weight}]" for x, weight in zip(values, weights, strict=True))
        ranked = let(f"list_sort(ARRAY[{', '.join(pairs)}])")
        half = let(f"list_sum(list_transform({ranked}, lambda pair: pair[2])) / 2")
        step = case("", [(f"a[2] >= {half}", "a")], "ARRAY[b[1], a[2] + b[2]]")
        return f"list_reduce({ranked}, lambda a, b: {step})[1]"

    def _votes(self, shares: list[str], weight: float) -> list[str]:
        votes = []
        for own in self.contents.outputs_by_target():
            winner = self.query.let(_of_greatest([shares[k] for k in own], list(map(str, own))))
            votes += [case(winner, [(str(k), double(weight))], double(0)) for k in own]
        return votes

    def _of_parts(self) -> list[list[str]]:
        contents, columns, answers = self.contents, list(self.columns), []
        for part, inputs, offsets, _ in contents.parts:
            if offsets[1:]:
                raise ValueError(
                    "SQL would need a copy of this model's trees for each window that it scans. "
                    "Export it with to_onnx, or fit it with no windows."
                )
            writer = _ModelWriter(self.query, part, [columns[i + offsets[0]] for i in inputs])
            answers.append(writer._linked(writer._scores()))
            columns += [partial(str, name) for name in answers[-1]]
        if contents.averaged_parts:
            return [list(each) for each in zip(*answers[-contents.averaged_parts :], strict=True)]
        return [[name] for answer in answers for name in answer]

    def _linked(self, scores: list[str]) -> list[str]:
        link, let = self.contents.link, self.query.let
        if link == Link.IDENTITY:
            return scores
        if link == Link.EXPONENTIAL:
            return [let(f"exp({score})") for score in scores]
        if link == Link.SORTED:
            ordered = let(f"list_sort(ARRAY[{', '.join(scores)}])")
            return [let(f"{ordered}[{k + 1}]") for k in range(len(scores))]
        if self.contents.is_logistic:
            signs = ["", "-"] if link == Link.LOGISTIC else ["-"]
            return [let(f"1 / (1 + exp({sign}{x}))") for x in scores for sign in signs]
        if (scale := self.contents.softmax_scale) != 1:
            scores = [let(f"{score} * {double(scale)}") for score in scores]
        top = let(f"greatest({', '.join(scores)})")
        powers = [let(f"exp({score} - {top})") for score in scores]
        whole = let(total(powers))
        return [let(f"{power} / {whole}") for power in powers]

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, DerivedColumn):
            return self._derived(operand.transform)[operand.output]
        return self._value(operand.column if isinstance(operand, Lookup) else operand)

    def _read_value(self, column: int) -> str:
        """A category's code, or a double that is less its origin and NULL if it is missing."""
        feature, origin = self.contents.features[column], self.contents.origins[column]
        raw = self.columns[column]()
        if feature.kind.is_categorical:
            return self._read_code(*_codes(feature, raw))
        if feature.kind == Kind.NUMBER and not origin:
            return self.query.let(f"nullif({read_double(raw)}, {double(np.nan)})")
        # A wide integer is cast through text because DuckDB's own cast rounds twice.
        digits = f"CAST({_integer(feature, raw)} - ({origin}) AS VARCHAR)"
        return self.query.let(as_double(digits))

    def _read_code(self, value: str, codes: dict[str, int]) -> str:
        key = self.query.let(value)
        if len(codes) <= _MOST_CASES:
            return self.query.let(case(key, ((x, str(code)) for x, code in codes.items()), "0"))
        keys = {key: f"ARRAY[{', '.join(codes)}]"}
        return self.query.look_up(keys, [(numbers(codes.values(), "INTEGER"), "0")])[0]

    def _apply_transform(self, index: int) -> list[str]:
        """A name for each of the transform's outputs."""
        match transform := self.contents.evaluated(index):
            case TargetStatistics(columns, cells, values):
                codes = zip(columns, cells.T.tolist(), strict=True)
                keys = {self._value(column): numbers(each, "INTEGER") for column, each in codes}
                outputs = [(numbers(x[:-1], "REAL"), double(x[-1])) for x in values.T]
                return self.query.look_up(keys, outputs)
            case Calendar():
                return calendar_parts(self.query, transform, *map(self._value, transform.columns))
            case DateDifference():
                return [days_between(self.query, transform, *map(self._value, transform.columns))]
            case CrossFeatures():
                return cross_features(self.query, transform, *map(self._value, transform.columns))
            case SeenValues():
                value, seen = self._value(transform.columns[0]), transform.values.tolist()
                has_fraction = f"abs({value}) < {double(ALWAYS_WHOLE)} AND floor({value}) < {value}"
                key = self.query.let(case("", [(has_fraction, as_double(f"{value}::REAL"))], value))
                ones = numbers([1] * len(seen), "DOUBLE"), double(0)
                return self.query.look_up({key: numbers(seen, "DOUBLE")}, [ones])
            case TextFeatures(columns):
                refuse_text("SQL", self.contents.features[columns[0]].name)


def _codes(feature: Feature, raw: str) -> tuple[str, dict[str, int]]:
    """A categorical column in a type that compares exactly, and the code of each of its values."""
    if feature.kind == Kind.TEXT:
        codes = {text(level): code for code, level in enumerate(feature.levels, 1)}
        return f'({read_text(raw)}) COLLATE "C"', codes
    if needs_integers(feature):
        return _integer(feature, raw), {str(x): k for x, k in codes_of_integers(feature).items()}
    return read_double(raw), {double(x): k for x, k in codes_of_doubles(feature).items()}


def _integer(feature: Feature, raw: str) -> str:
    """An integer, or a time's nanoseconds, in 128 bits."""
    if (kind := feature.value_kind) == Kind.NUMBER:
        return f"CAST({raw} AS HUGEINT)"
    return nanoseconds(raw, kind, feature.name)


def _of_greatest(scores: Sequence[str], answers: Sequence[str]) -> str:
    """Argmax: the answer that goes with the greatest score, or the first on a tie."""
    return case(
        f"greatest({', '.join(scores)})", zip(scores, answers[:-1], strict=False), answers[-1]
    )


def _numbered(stem: str, columns: Sequence[str]) -> dict[str, str]:
    return {f"{stem}_{i}" if columns[1:] else stem: column for i, column in enumerate(columns)}
