"""Lets several estimators describe a parameter in one place."""

from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def with_shared_parameters(*parts: str) -> Callable[[_Class], _Class]:
    """Puts the parts, indented by four spaces, where a docstring says {shared parameters}."""

    def fill(cls: _Class) -> _Class:
        head, _, tail = (cls.__doc__ or "").partition("{shared parameters}\n")
        indent = head[head.rfind("\n") + 1 :]  # Python 3.13 strips a docstring's indentation
        shared = "".join(indent + line[4:] for line in "".join(parts).splitlines(keepends=True))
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
