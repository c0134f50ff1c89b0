"""Running a fit round by round, in view of the caller."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from sapwood import _core


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each round.

    Attributes
    ----------
    rounds_done : int
        Counting from 1.
    n_estimators : int
        The most rounds that there will be.
    metrics : mapping of str to float
        This round's value of each metric, named as in `history_`.
    """

    rounds_done: int
    n_estimators: int
    metrics: Mapping[str, float]


Callback: TypeAlias = Callable[[Progress], object]


def check_callbacks(callbacks: Any) -> list[Callback]:
    if callbacks is None:
        return []
    if isinstance(callbacks, list | tuple) and all(map(callable, callbacks)):
        return list(callbacks)
    raise ValueError(f"callbacks is {callbacks!r}, but it must be a list of functions.")


def run_rounds(
    booster: _core.Booster, rounds: int, callbacks: Sequence[Callback], verbose: bool
) -> None:
    with progress_bar(verbose, rounds, "round") as bar:
        while not booster.finished():
            booster.step()
            if bar is not None:
                bar.set_postfix(booster.latest_metrics(), refresh=False)
                bar.update()
            if callbacks:
                progress = Progress(booster.rounds_done(), rounds, booster.latest_metrics())
                verdicts = [callback(progress) for callback in callbacks]  # each hears every round
                if any(verdict is True or verdict is np.True_ for verdict in verdicts):
                    return


def progress_bar(verbose: bool, total: int | None, unit: str) -> Any:
    """A context that gives a tqdm bar, or None."""
    if not verbose:
        return nullcontext()
    from tqdm.auto import tqdm  # importing it probes for a notebook, which is slow

    return tqdm(total=total, unit=unit)
