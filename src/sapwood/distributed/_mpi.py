"""Boosting under mpiexec, where each rank has some of the rows."""

from collections.abc import Mapping
from copy import copy, deepcopy
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np

from sapwood._dataset import Dataset
from sapwood._settings import core_seed
from sapwood.data._gpu import on_host_for
from sapwood.data._tables import Table, open_table, table_of_parts
from sapwood.data._workers import Workers, sendable
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.ensemble._boosting_fit import BoostingArguments

_Booster = TypeVar("_Booster", bound=GradientBoosting)

_MAY_DIFFER = ("n_jobs", "verbose", "max_time")


class _Ranks(Workers):
    """A rank that fails sends its error in place of its next messages, so none is left waiting."""

    def __init__(self, comm: Any) -> None:
        self._comm, self.rank, self.size = comm, comm.Get_rank(), comm.Get_size()
        self._has_failed = False

    def exchange(self, messages: list[bytes]) -> list[bytes]:
        found: list[Any] = self._comm.alltoall(messages)
        for rank, message in enumerate(found):
            if isinstance(message, BaseException):
                self._has_failed = True
                message.add_note(
                    f"It was raised on rank {rank}, which numbers its own rows from 0."
                )
                raise message
        return found

    def fail(self, error: BaseException) -> None:
        if not self._has_failed:
            self._comm.alltoall([sendable(error)] * self.size)


def mpi_fit(
    estimator: _Booster, X: Any, y: Any, *, comm: Any = None, **fit_params: Any
) -> _Booster:
    """Fit a booster on the rows of all the MPI ranks. Every rank calls this, and gets the model.

    It is the model that one process would fit on the ranks' rows, joined in rank order. If one
    rank raises, they all do.

    Parameters
    ----------
    estimator : a gradient boosting estimator
        Each rank's must have the same settings, apart from `n_jobs`, `verbose` and `max_time`.
    X, y
        This rank's rows. A rank that has none passes a table with the columns alone.
    comm : mpi4py.MPI.Comm, default=COMM_WORLD
    **fit_params
        The other arguments of the estimator's `fit`, likewise for this rank's rows.

    Returns
    -------
    The estimator, fitted.
    """
    if not isinstance(estimator, GradientBoosting):
        raise TypeError(
            f"estimator is {type(estimator).__name__}, but mpi_fit needs Sapwood's gradient "
            "boosting."
        )
    if comm is None:
        from mpi4py import MPI

        comm = MPI.COMM_WORLD
    ranks = _Ranks(comm)
    try:
        _require_agreement(ranks, estimator, fit_params)
        BoostingArguments(copy(estimator).set_params(random_state=0)).require_distributable()
        if (X_val := fit_params.get("X_val")) is not None:
            fit_params["X_val"] = _local_table(X_val, "X_val", ranks)
        estimator.fit(_local_table(X, "X", ranks), y, **fit_params)
        ranks.share(None)  # a rank that failed after its last exchange needs one more
    except BaseException as error:
        ranks.fail(error)
        raise
    return estimator


def _local_table(X: Any, argument: str, ranks: Workers) -> Table:
    if isinstance(X, Dataset):
        raise TypeError(
            f"{argument} is a Dataset, whose bins are this rank's alone. Pass the table itself."
        )
    own = open_table(on_host_for("mpi_fit", X, argument), argument)
    return table_of_parts(argument, own.rows, own, lambda: iter([own]), ranks)


def _require_agreement(ranks: Workers, estimator: Any, fit_params: dict[str, Any]) -> None:
    settings = {k: x for k, x in estimator.get_params().items() if k not in _MAY_DIFFER}
    own = {name: _comparable(value) for name, value in settings.items()}
    own["random_state"] = core_seed(deepcopy(estimator.random_state))
    own["the arguments of fit"] = sorted(
        k for k, x in fit_params.items() if x is not None and k != "callbacks"
    )
    earlier = estimator._fitted if estimator.warm_start else None
    own["the model that warm_start goes on from"] = (
        earlier and sha256(earlier.model.to_bytes()).digest()
    )
    first, *others = ranks.share(own)
    for rank, theirs in enumerate(others, 1):
        if name := next((name for name in first if first[name] != theirs.get(name)), None):
            raise ValueError(f"Ranks 0 and {rank} differ in {name}, which must be the same on all.")


def _comparable(value: Any) -> Any:
    """Functions and other objects are known only by their types."""
    if isinstance(value, Mapping):
        return {key: _comparable(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_comparable, value))
    return value if value is None or np.isscalar(value) else type(value).__name__
