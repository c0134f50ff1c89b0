"""The data of a SHAP waterfall plot: the expected value, and each column's SHAP value for a row."""

from typing import Any, NamedTuple

import numpy as np

from sapwood.data._messages import counted, one_line, shortened
from sapwood.data._tables import open_table
from sapwood.data._targets import Doubles, read_offsets
from sapwood.explain._arguments import checked_index
from sapwood.explain._model_view import ModelView
from sapwood.explain._profile import ColumnProfile
from sapwood.explain._shap import NamedValues


class Waterfall(NamedTuple):
    """The steps are sorted by descending size. The remaining columns' sum and the offset follow."""

    measure: str
    expected: float
    labels: list[str]
    steps: Doubles


def waterfall_of(
    view: ModelView, X: Any, row: int, output: Any, offset: Any, most: float, by: str
) -> Waterfall:
    model, rows = view.model, view.rows(X)
    one = rows.take(np.array([checked_index("row", row, len(rows))])).table
    if offset is None:
        model.predict(one)  # raises if the model needs an offset
    found = model._tree_shap().named_values(one, None, by)
    values, expected = found.values[0], np.ravel(model.expected_value_)
    offsets = _offsets(view, rows.table, row, offset, len(expected))
    place, title, sign = _output(view, expected + values.sum(axis=0) + offsets, output)

    own = sign * values[:, place]
    order = np.argsort(-np.abs(own), kind="stable")
    shown = order if len(order) <= most else order[: int(most)]
    labels = [_label(found, i) for i in shown.tolist()]
    steps = own[shown].tolist()
    if rest := len(order) - len(shown):
        labels.append(counted(rest, "other column" if by == "column" else "other"))
        steps.append(own[order[len(shown) :]].sum())
    if offset is not None:
        labels.append("the offset")
        steps.append(sign * offsets[place])
    return Waterfall(title, sign * expected[place], labels, np.array(steps))


def _label(found: NamedValues, place: int) -> str:
    value = "1"  # a term that the row has
    if place < len(found.columns):
        position = int(found.columns[place])
        value = ColumnProfile(found.schema.features[position], found.table, position).text(0)
    return f"{shortened(one_line(found.names[place]), 28)} = {shortened(value, 24)}"


def _offsets(view: ModelView, table: Any, row: int, offset: Any, count: int) -> Doubles:
    view.check_offset(offset)
    if (found := read_offsets(offset, "offset", open_table(table))) is None:
        return np.zeros(count)
    if len(found) != count and not np.isscalar(offset):
        raise ValueError(f"offset must have {count} for each row: one for each raw score.")
    return np.broadcast_to(found[:, row], count)


def _output(view: ModelView, totals: Doubles, given: Any) -> tuple[int, str, int]:
    """The output's index, title and sign. A binary model's negative class has the sign -1."""
    unit, names = view.shap_unit, view.output_names(len(totals))
    if len(view.classes) != 1:
        place = 0 if given is None else checked_index("output", given, len(totals))
        if view.classes and view.is_booster:
            names = names[1::2]
        return place, f"{unit} of {names[place]}" if names[1:] else unit, 1
    labels, shares_a_score = view.classes[0].tolist(), len(totals) < len(names)
    if given is None:
        place = int(totals[0] > 0 if shares_a_score else view.predicted_classes(totals[None])[0, 0])
    elif given in labels:
        place = labels.index(given)
    else:
        raise ValueError(f"output is {given!r}, but it must be one of the classes {labels}.")
    title = f"{unit} of class {shortened(names[place], 40)}"
    return (0, title, 2 * place - 1) if shares_a_score else (place, title, 1)
