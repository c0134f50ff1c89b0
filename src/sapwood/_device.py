"""The CUDA backend, a library that is loaded on first use, and the GPU that a fit runs on."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from sapwood import _core
from sapwood.data._gpu import free_cached_memory, gpu_of, handling_memory_errors

LIBRARY = Path(_core.__file__).with_name("libsapwood_cuda.so")

_P = ParamSpec("_P")
_R = TypeVar("_R")


def cuda(gpu: int | None = None) -> _core.Device:
    """Raises RuntimeError, saying whether the library, the driver or the GPU is missing."""
    return _core.open_device(LIBRARY, gpu)


class TrainingDevice:
    """What the `device` argument names.

    The backend works on the thread's current GPU, as every other CUDA library in the process does.
    So the fit's GPU is current during the fit, except while the caller's own functions run.
    """

    def __init__(self, name: Any) -> None:
        if not (isinstance(name, str) and re.fullmatch("cpu|cuda(:[0-9]{1,4})?", name)):
            raise ValueError(
                f"device is {name!r}, but it must be 'cpu', 'cuda', or one GPU such as 'cuda:1'."
            )
        self._gpu = int(name.removeprefix("cuda:")) if ":" in name else None
        self._callers_gpu: int | None = None
        self.backend = None if name == "cpu" else cuda(self._gpu)

    @contextmanager
    def fitting(self, **tables: Any) -> Iterator[None]:
        """Runs on the GPU that was named, or else on the tables', or else on the current one."""
        reason = f"device is 'cuda:{self._gpu}'"
        for argument, table in tables.items():
            if (gpu := gpu_of(table)) is None:
                continue
            if self.backend is None:
                raise ValueError(
                    f"{argument} is on a GPU. Use device='cuda', or copy it to the host first."
                )
            if self._gpu is None:
                self._gpu, reason = gpu, f"{argument} is on GPU {gpu}"
            elif gpu != self._gpu:
                raise ValueError(
                    f"{argument} is on GPU {gpu}, but {reason}. Copy it to GPU {self._gpu}."
                )
        if self.backend is None:
            yield
            return
        self._callers_gpu = self.backend.current_gpu()
        if self._gpu is None:
            self._gpu = self._callers_gpu
        with self._current(self._gpu), handling_memory_errors():
            free_cached_memory()
            yield

    def on_callers_gpu(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        """For the caller's callbacks, losses and metrics."""
        return self._current(self._callers_gpu)(function) if self.backend else function

    def on_own_gpu(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        """For what those may call in turn."""
        return self._current(self._gpu)(function) if self.backend else function

    @contextmanager
    def _current(self, gpu: int | None) -> Iterator[None]:
        assert self.backend is not None
        assert gpu is not None
        before = self.backend.current_gpu()
        self.backend.set_current_gpu(gpu)
        try:
            yield
        finally:
            self.backend.set_current_gpu(before)
