"""Fits that need every row: each worker gets the whole table, and grows a share of the trees.

Every worker makes the whole fit, and the core exchanges the trees. So a deep forest's layers are
shared out with no code of their own. An estimator whose trees depend on each other gets one worker.
"""

from copy import copy
from functools import partial
from typing import Any

from sapwood._settings import plain_seed
from sapwood.data._workers import TREE_WORKERS
from sapwood.distributed._graphs import joined
from sapwood.distributed._member import Member
from sapwood.distributed._shares import split_arguments
from sapwood.distributed._team import Team, active_client, each_of, living_workers, with_retries

_BY_TREE = ("random_forest", "extra_trees", "bagging", "deep_forest", "scanner")


def fit_whole(
    estimator: Any, method: str, arguments: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    client, settings = active_client(), estimator.get_params(deep=False)
    lazy, plain = split_arguments({**dict(enumerate(arguments)), **named})
    table = client.compute(joined(lazy), optimize_graph=False)  # so none is lost without the rest
    twin = copy(estimator)
    if "random_state" in settings:
        twin.random_state = plain_seed(estimator.random_state)
    teams: list[Team] = []

    def attempt() -> Any:
        each_of(client, id, [table])
        workers = living_workers(client)[: None if estimator._family in _BY_TREE else 1]
        teams.append(Team(client, workers, [table] * len(workers)))
        return teams[0].run(partial(_fit, twin, method, plain))[0]

    def disband() -> None:
        while teams:
            teams.pop().disband()

    try:
        fitted, result = with_retries(attempt, disband)
    finally:
        disband()
    estimator.__dict__ = vars(fitted) | settings
    return estimator if result is fitted else result


def _fit(estimator: Any, method: str, plain: dict[Any, Any], member: Member) -> Any:
    if hasattr(estimator, "verbose"):
        estimator.verbose = 0
    if estimator.n_jobs is None and estimator._family != "stacking":  # whose jobs are processes
        estimator.n_jobs = member.threads
    given = plain | member.data
    arguments = [given.pop(place) for place in sorted(key for key in given if isinstance(key, int))]
    TREE_WORKERS.set(member)
    result = getattr(estimator, method)(*arguments, **given)
    return (estimator, result) if member.rank == 0 else None
