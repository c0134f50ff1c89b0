"""Shows a fit's progress, as the core reports it."""

from typing import Any, Self

from sapwood.data._workers import Workers


class ProgressBars:
    """A context with a bar for each stage of a fit. Only the first worker shows any."""

    def __init__(self, verbose: bool, unit: str, workers: Workers) -> None:
        self._shows, self._unit, self._workers = verbose and workers.rank == 0, unit, workers
        self._bar: Any = None

    def show(
        self, done: int, total: int, metrics: list[tuple[str, float]], is_trial: bool = False
    ) -> None:
        """A total of 0 is unknown. A trial's bar is cleared when it ends."""
        self._workers.check()
        if not self._shows:
            return
        if self._bar is None or total != (self._bar.total or 0) or (is_trial and done == 1):
            from tqdm.auto import tqdm  # importing it probes for a notebook, which is slow

            self.__exit__()
            title = "trial" if is_trial else None
            self._bar = tqdm(total=total or None, unit=self._unit, desc=title, leave=not is_trial)
        self._bar.set_postfix(dict(metrics), refresh=False)
        self._bar.update(done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
