"""Runs a fit round by round, with the caller's callbacks and a progress bar."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from sapwood import _core
from sapwood._progress_bars import ProgressBars
from sapwood._settings import checked_size
from sapwood._writing import require_replaceable
from sapwood.data._workers import ALONE, Workers

_NO_ONE_MODEL = "only a fit has one model to save. cv gives its estimators at the end."


@dataclass(frozen=True)
class Progress:
    """What a callback receives after each round.

    Attributes
    ----------
    rounds_done : int
        The number of rounds that have finished.
    n_estimators : int
        The most rounds that there will be.
    metrics : mapping of str to float
        This round's value of each metric, named as in `history_`.
    """

    rounds_done: int
    n_estimators: int
    metrics: Mapping[str, float]
    _model: Callable[[], _core.Model] | None = field(default=None, repr=False, compare=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as it would be if the fit ended now. Call it from the callback.

        To be quick, it gets intervals whose width follows the prediction alone.
        """
        if self._model is None:
            raise ValueError(_NO_ONE_MODEL)
        self._model().save(path)


@dataclass(frozen=True)
class Checkpoint:
    """A callback that saves the model every so many rounds, and when the fit ends.

    Each save replaces the file in one step. To go on, load it and fit with ``warm_start=True``.

    Parameters
    ----------
    path : str or path-like
        The model file. If it cannot be written, `fit` raises before it reads the rows.
    every : int, default=10
        The rounds between saves.

    Examples
    --------
    >>> import sapwood, tempfile
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     keep = sapwood.Checkpoint(f"{folder}/model", every=20)
    ...     _ = sapwood.GradientBoostingRegressor(n_estimators=50).fit(X, y, callbacks=[keep])
    ...     model = sapwood.load(keep.path).set_params(warm_start=True, n_estimators=80)
    >>> model.n_estimators_, model.fit(X, y).n_estimators_
    (50, 80)
    """

    path: str | os.PathLike[str]
    every: int = 10

    def __post_init__(self) -> None:
        checked_size("every", self.every)

    def __call__(self, progress: Progress) -> None:
        if progress.rounds_done % self.every == 0:
            progress.save(self.path)


Callback: TypeAlias = Callable[[Progress], object]


def check_callbacks(callbacks: Any, has_one_model: bool = True) -> list[Callback]:
    """Call it before training, so that a checkpoint that cannot be written fails early."""
    if callbacks is None:
        return []
    if not (isinstance(callbacks, list | tuple) and all(map(callable, callbacks))):
        raise ValueError(f"callbacks is {callbacks!r}, but it must be a list of functions.")
    for callback in callbacks:
        if isinstance(callback, Checkpoint):
            if not has_one_model:
                raise ValueError(_NO_ONE_MODEL)
            require_replaceable(callback.path)
    return list(callbacks)


class Stepper(Protocol):
    def finished(self) -> bool: ...
    def step(self) -> None: ...
    def rounds(self) -> int: ...
    def rounds_done(self) -> int: ...
    def metrics(self) -> list[tuple[str, float]]: ...


def run_rounds(
    fit: Stepper,
    callbacks: Sequence[Callback],
    verbose: bool,
    deadline: float,
    model: Callable[[], _core.Model] | None = None,
    workers: Workers = ALONE,
) -> None:
    """At least one round is run, however early the deadline. If one worker stops, all do."""
    with ProgressBars(verbose, "round", workers) as bars:
        while not fit.finished():
            fit.step()
            verdicts = []
            if verbose or callbacks:
                bars.show(fit.rounds_done(), fit.rounds(), fit.metrics())
                progress = Progress(fit.rounds_done(), fit.rounds(), dict(fit.metrics()), model)
                # In Python 3.11 a comprehension here would keep the fit alive in a traceback.
                for callback in callbacks:
                    verdicts.append(callback(progress))
            is_done = any(verdict is True or verdict is np.True_ for verdict in verdicts)
            if workers.any(is_done or time.monotonic() >= deadline):
                break


def save_checkpoints(callbacks: Sequence[Callback], model: _core.Model) -> None:
    for callback in callbacks:
        if isinstance(callback, Checkpoint):
            model.save(callback.path)
