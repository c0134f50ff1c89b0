"""Hands an estimator's methods over to a backend when X is a Dask collection.

sapwood.distributed implements the backend and imports the estimators, so the estimators cannot
import it. `sapwood/__init__.py` sets `backend`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

from sapwood.data._gpu import is_dask, on_host

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Backend(Protocol):
    def by_partition(
        self, estimator: Any, method: str, X: Any, more: Any, named: Any, /
    ) -> Any: ...
    def with_predictions(
        self, estimator: Any, X: Any, offset: Any, per_row: Any, /
    ) -> list[Any]: ...
    def compute_together(self, values: list[Any], /) -> list[Any]: ...
    def fit_replicated(self, estimator: Any, method: str, given: Any, named: Any, /) -> Any: ...
    def boosting_fit(
        self, arguments: Any, training: Any, validation: Any, has_callbacks: bool, /
    ) -> Any: ...


backend = cast(Backend, None)


def lazy_on_dask(method: _Method) -> _Method:
    """For a method whose result has a row for each of X's. It returns a lazy Dask array."""

    @wraps(method)
    def either(self: Any, X: Any, *more: Any, **named: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *more, **named)
        return backend.by_partition(self, method.__name__, X, more, named)

    return cast(_Method, either)


def replicated_on_dask(method: _Method) -> _Method:
    """For a fit that needs every row. Each worker gets a copy of the whole table."""

    @wraps(method)
    def either(self: Any, X: Any, *more: Any, **named: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *more, **named)
        return backend.fit_replicated(self, method.__name__, (X, *more), named)

    return cast(_Method, either)


def eager_on_dask(method: _Method) -> _Method:
    """For a method or function that runs in this process. Its Dask arguments are computed first."""

    @wraps(method)
    def either(*more: Any, **named: Any) -> Any:
        if not is_dask(X := more[1] if more[1:] else named.get("X")):
            return method(*more, **named)
        values = computed_together(X, [*more, *named.values()])
        return method(*values[: len(more)], **dict(zip(named, values[len(more) :], strict=True)))

    return cast(_Method, either)


def computed_together(X: Any, values: list[Any]) -> list[Any]:
    """Computes the values from one reading of the rows. X is a Dask collection among them."""
    if hasattr(X, "columns"):  # a frame is left for the input layer to refuse
        return values
    return backend.compute_together(values)


def with_predictions(estimator: Any, X: Any, *per_row: Any, offset: Any = None) -> list[Any]:
    """For a score: each of `per_row`, and then the predictions, in this process's memory."""
    if is_dask(X):
        return backend.with_predictions(estimator, X, offset, per_row)
    predicted = estimator.predict(X, **({} if offset is None else {"offset": offset}))
    return list(map(on_host, (*per_row, predicted)))
