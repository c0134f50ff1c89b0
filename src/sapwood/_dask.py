"""Hands an estimator's methods over to sapwood.distributed when X is a Dask collection."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from sapwood.data._gpu import is_dask

_Method = TypeVar("_Method", bound=Callable[..., Any])


def lazy_on_dask(method: _Method) -> _Method:
    """For a method whose result has a row for each of X's."""

    @wraps(method)
    def either(self: Any, X: Any, *more: Any, **named: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *more, **named)
        from sapwood.distributed._lazy import by_partition

        return by_partition(self, method.__name__, X, more, named)

    return cast(_Method, either)


def whole_on_dask(method: _Method) -> _Method:
    """For a fit that needs all the rows in one place."""

    @wraps(method)
    def either(self: Any, X: Any, *more: Any, **named: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *more, **named)
        from sapwood.distributed._whole import fit_whole

        return fit_whole(self, method.__name__, (X, *more), named)

    return cast(_Method, either)
