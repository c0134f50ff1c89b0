"""Builds the "Parameters" section of each estimator's docstring.

The core declares each of its parameters with a default, the accepted values and a text (see
cpp/base/parameters.hpp). Python describes only what Python alone accepts.
"""

import inspect
import json
import math
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, TypeVar

from sapwood import _core
from sapwood._settings import Value

_Class = TypeVar("_Class", bound=type)

_LARGEST_COUNT = 2**31 - 1  # a range that goes this far is shown as open


class Declaration(NamedTuple):
    """One of the core's parameters. The fields from `flags` on are the values that it accepts."""

    name: str
    text: str
    default: Value
    is_tuned: bool
    untuned: Value
    flags: bool
    integers: tuple[int, int] | None
    reals: tuple[float, float, bool, bool] | None  # the bounds, and whether each is open
    words: list[str]
    lists: str
    none: bool


class Argument(NamedTuple):
    """An argument of Python's own, or what Python adds to a declaration of the same name."""

    types: list[str]
    text: str


_COMMON = {
    "categorical_features": Argument(
        ["list of str, int or bool"],
        "Numeric columns to treat as categorical: by name, by position, or as a mask. Text and "
        'categorical columns always are, so scikit-learn\'s "from_dtype" is the same as None.',
    ),
    "n_jobs": Argument(
        ["int"], "The number of threads, by default every usable core. It never changes the model."
    ),
    "random_state": Argument(["RandomState", "Generator"], "None is the same as 0."),
    "validation": Argument(
        ["splitter", "iterable of (train, test)"],
        "A scikit-learn splitter, which is given the groups, makes the folds itself.",
    ),
    "verbose": Argument(["int"], "If not 0, show a progress bar."),
    "warm_start": Argument(
        ["bool"], "Whether `fit` keeps the trees that it has, and adds more up to `n_estimators`."
    ),
}


def declarations(kind: Any) -> dict[str, Declaration]:
    """The core's parameters for an estimator class. A stack is fitted by scikit-learn."""
    if kind._family == "stacking":
        return {}
    return {x[0]: Declaration(*x) for x in _core.declared_parameters(kind._family, kind._task)}


def document_parameters(attributes: str = "", /, **own: Argument) -> Callable[[_Class], _Class]:
    """Adds "Parameters", in the signature's order, and any "Attributes" before "Examples"."""

    def document(kind: _Class) -> _Class:
        declared, arguments = declarations(kind), _COMMON | own
        entries = (
            _entry(name, parameter.default, declared.get(name), arguments.get(name))
            for name, parameter in inspect.signature(kind).parameters.items()
        )
        sections = "\nParameters\n----------\n" + "".join(entries)
        sections += f"\nAttributes\n----------\n{attributes}" if attributes else ""
        prose, heading, examples = inspect.cleandoc(kind.__doc__ or "").partition("\nExamples\n")
        kind.__doc__ = prose + sections + heading + examples
        return kind

    return document


def _entry(name: str, default: Any, declared: Declaration | None, own: Argument | None) -> str:
    if not (declared or own):
        raise TypeError(f"{name} is not declared in the core, and has no Argument to describe it.")
    types, sentences = (list(_types(declared)), [declared.text]) if declared else ([], [])
    if declared and declared.is_tuned:
        sentences.append(f'Without tuning, "auto" is {_literal(declared.untuned)}.')
    if own:
        types += own.types
        sentences.append(own.text)
    if default is None or (declared and declared.none):
        types.append("None")
    others = ", ".join(types[:-1])
    listed = f"{others}{',' * (' or ' in others)} or {types[-1]}" if others else types[-1]
    return f"{name} : {listed}, default={_literal(default)}\n{_indented(' '.join(sentences))}\n"


def _types(declared: Declaration) -> Iterator[str]:
    if declared.flags:
        yield "bool"
    if declared.integers:
        least, most = declared.integers
        yield f"int in [{least}, {most}]" if most < _LARGEST_COUNT else f"int >= {least}"
    if declared.reals:
        low, high, open_low, open_high = declared.reals
        if high == math.inf:
            yield f"float {'>' if open_low else '>='} {low:g}"
        else:
            yield f"float in {'(' if open_low else '['}{low:g}, {high:g}{')' if open_high else ']'}"
    if words := ", ".join(map(_literal, declared.words)):
        yield f"{{{words}}}" if declared.words[1:] else words
    if declared.lists:
        yield declared.lists


def _literal(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)


@cache
def _indented(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 92, break_on_hyphens=False), "    ")
