"""Fits that need every row: each worker gets the whole table, and grows some of the trees.

Every worker runs the same fit, and the core exchanges the trees, so a deep forest's layers need no
code of their own here. An estimator whose trees depend on each other gets one worker.
"""

from copy import copy
from functools import partial
from typing import Any

from sapwood._settings import core_seed
from sapwood._training import argument_defaults
from sapwood.data._workers import TREE_WORKERS
from sapwood.distributed._actor import WorkerActor
from sapwood.distributed._graphs import joined
from sapwood.distributed._partitions import split_arguments
from sapwood.distributed._worker_group import (
    WorkerGroup,
    active_client,
    each_of,
    living_workers,
    with_retries,
)

_TREE_PARALLEL = ("random_forest", "extra_trees", "bagging", "deep_forest", "scanner")


def fit_replicated(
    estimator: Any, method: str, arguments: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    client, settings = active_client(), estimator.get_params(deep=False)
    lazy, local = split_arguments({**dict(enumerate(arguments)), **named})
    # One task holds all the arguments, so none can be lost and recomputed without the rest.
    table = client.compute(joined(lazy), optimize_graph=False)
    sent = copy(estimator)
    if "random_state" in settings:
        sent.random_state = core_seed(estimator.random_state)
    groups: list[WorkerGroup] = []

    def attempt() -> Any:
        each_of(client, id, [table])
        workers = living_workers(client)[: None if estimator._family in _TREE_PARALLEL else 1]
        groups.append(WorkerGroup(client, workers, [table] * len(workers)))
        return groups[0].run(partial(_fit, sent, method, local))[0]

    def close() -> None:
        while groups:
            groups.pop().close()

    try:
        fitted, result = with_retries(attempt, close)
    finally:
        close()
    estimator.__dict__ = vars(fitted) | settings
    return estimator if result is fitted else result


def _fit(estimator: Any, method: str, local: dict[Any, Any], actor: WorkerActor) -> Any:
    if "verbose" in argument_defaults(estimator):
        estimator.verbose = 0
    if estimator.n_jobs is None and estimator._family != "stacking":  # whose jobs are processes
        estimator.n_jobs = actor.threads
    given = local | actor.data
    arguments = [given.pop(place) for place in sorted(key for key in given if isinstance(key, int))]
    TREE_WORKERS.set(actor)
    result = getattr(estimator, method)(*arguments, **given)
    return (estimator, result) if actor.rank == 0 else None
