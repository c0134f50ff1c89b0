"""Hands an estimator's methods over to sapwood.distributed when X is a Dask collection."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from sapwood.data._gpu import is_dask, on_host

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


def together_on_dask(method: _Method) -> _Method:
    """For a method, or a function of an estimator, that works here on X and what goes with it."""

    @wraps(method)
    def either(*more: Any, **named: Any) -> Any:
        if not is_dask(X := more[1] if more[1:] else named.get("X")):
            return method(*more, **named)
        values = computed_together(X, [*more, *named.values()])
        return method(*values[: len(more)], **dict(zip(named, values[len(more) :], strict=True)))

    return cast(_Method, either)


def computed_together(X: Any, values: list[Any]) -> list[Any]:
    """The values, from one reading of the rows. X is a Dask collection among them."""
    if hasattr(X, "columns"):  # a frame is left for the input layer to refuse
        return values
    from sapwood.distributed._graphs import computed, simplified

    return computed(simplified(values))


def with_predictions(estimator: Any, X: Any, *per_row: Any, offset: Any = None) -> list[Any]:
    """For a score: each of `per_row`, and then the predictions, in this process's memory."""
    if is_dask(X):
        from sapwood.distributed import _lazy

        return _lazy.with_predictions(estimator, X, offset, per_row)
    predicted = estimator.predict(X, **({} if offset is None else {"offset": offset}))
    return list(map(on_host, (*per_row, predicted)))
