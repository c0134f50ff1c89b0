"""A stack's `calendar_features` and `text_features`, which it passes on to its members."""

from contextlib import suppress
from typing import Any

from sklearn.base import clone

from sapwood._model import family_of
from sapwood._transform_settings import TRANSFORM_SETTINGS, is_auto
from sapwood.data._columns import Kind
from sapwood.data._gpu import is_on_gpu
from sapwood.data._related import without_groups
from sapwood.data._schema import Schema
from sapwood.data._table_reader import TableReader
from sapwood.data._tables import open_table
from sapwood.data._targets import read_weights


def with_transform_settings(stack: Any, X: Any, sample_weight: Any, groups: Any) -> Any:
    """The stack's `estimators`, with copies of those whose arguments change."""
    if isinstance(stack.cv, str):  # the members are prefit
        return stack.estimators
    given = {x: value for x in TRANSFORM_SETTINGS if not is_auto(value := getattr(stack, x))}
    found = None if "text_features" in given else _free_text(X, sample_weight, groups)

    def changed(member: Any) -> Any:
        arguments = member.get_params(deep=False) if family_of(member) else {}
        changes = {name: x for name, x in given.items() if name in arguments}
        is_open = is_auto(arguments.get("text_features")) and not _marks_categories(member)
        if found is not None and is_open:
            changes["text_features"] = found or False
        return clone(member).set_params(**changes) if changes else member

    if not given and found is None:
        return stack.estimators
    return [(name, changed(member)) for name, member in stack.estimators]


def _marks_categories(member: Any) -> bool:
    """Listing a column in `text_features` would overrule that."""
    marks = (x for name, x in member.get_params().items() if name.endswith("categorical_features"))
    return any(x is not None for x in marks)


def _free_text(X: Any, sample_weight: Any, groups: Any) -> list[str] | list[int] | None:
    """The columns of free text, judged by all the rows, or None if no column holds text."""
    # Members of other libraries may take what Sapwood cannot read. If X is at fault, they say so.
    with suppress(TypeError, ValueError):
        if is_on_gpu(X) or (table := without_groups(open_table(X), groups)).matrix is not None:
            return None
        weights = read_weights(sample_weight, "sample_weight", table)
        reader = TableReader(table, None, "the stack")
        builder = reader.new_builder(None, {"text_features": "auto"})
        reader.summarize(None if weights is None else weights > 0, builder)
        schema = Schema.from_fields(*builder.finish())
        kinds = [feature.kind for feature in schema.features]
        if Kind.TEXT in kinds or Kind.FREE_TEXT in kinds:
            return schema.marking([i for i, kind in enumerate(kinds) if kind == Kind.FREE_TEXT])
    return None
