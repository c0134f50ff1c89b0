"""Lets several estimators describe a parameter in one place."""

import textwrap
from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def with_shared_parameters(*parts: str) -> Callable[[_Class], _Class]:
    """Puts the parts where a docstring says {shared parameters}. The last may add sections."""

    def fill(cls: _Class) -> _Class:
        head, _, tail = (cls.__doc__ or "").partition("{shared parameters}\n")
        indent = head[head.rfind("\n") + 1 :]  # Python 3.13 strips a docstring's indentation
        shared = textwrap.indent(textwrap.dedent("".join(parts)), indent)
        cls.__doc__ = head.removesuffix(indent) + shared + tail
        return cls

    return fill


JOBS_PARAMETER = """\
    n_jobs : int, optional
        The number of threads. The default is every usable core. It never changes the model.
"""

COMMON_PARAMETERS = f"""\
    categorical_features : list of str, int or bool, optional
        Numeric columns to treat as categories: by name, by position, or as a mask. Text and
        categorical columns always are, so scikit-learn's "from_dtype" is the same as None.
{JOBS_PARAMETER}"""
