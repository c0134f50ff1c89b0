"""The fit of any estimator whose trees are ID3, C4.5, CART or CHAID."""

from collections.abc import Callable, Mapping
from typing import Any

from sapwood import _core
from sapwood._progress_bars import ProgressBars
from sapwood._settings import Value
from sapwood._training import Job
from sapwood.data._workers import ALONE, TREE_WORKERS


def checked_settings(estimator: Any, settings: Mapping[str, Value]) -> dict[str, Any]:
    """The settings in force. Call it before reading the rows, so that a mistake fails early."""
    return _core.check_settings(estimator._family, estimator._task, settings)


def run_fit(
    job: Job, verbose: bool = False, on_interrupt: Callable[[_core.Fit], object] | None = None
) -> _core.Fit:
    """`on_interrupt` is called after Ctrl-C, if some trees or layers are finished by then."""
    if job.training.table.gpu_array is not None:
        owner = job.training.reader.owner
        raise ValueError(f"X is on a GPU, but {owner} runs on the CPU. Copy it there.")
    workers = TREE_WORKERS.get()
    with ProgressBars(verbose, "tree", workers) as bars:
        progress = bars.show if verbose or workers is not ALONE else None
        fit = _core.Fit(job._replace(progress=progress, tree_workers=workers))
        try:
            fit.run()
        except KeyboardInterrupt:
            if on_interrupt and fit.has_model():
                on_interrupt(fit)
            raise
    return fit
