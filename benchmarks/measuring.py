"""Clocks and memory gauges for the benchmarks."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024e-6


def seconds_and_megabytes(call: Callable[[], object]) -> tuple[float, float]:
    """The memory is the peak growth of the process's resident size.

    It is read from /proc, because a sampling thread would miss a fit that holds the GIL.
    """
    Path("/proc/self/clear_refs").write_text("5")  # lowers the peak to the present size
    before = _peak_megabytes()
    return seconds(call), _peak_megabytes() - before


def in_new_process(work: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()
