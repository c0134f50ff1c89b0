"""Reads the emulated GPU's counts of launches, waits, copies and memory, and switches GPUs."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from sapwood import _device


class Counts(ctypes.Structure):
    """As in emulation/counts.hpp."""

    _fields_ = [
        (name, ctypes.c_int64)
        for name in (
            "launches",
            "waits",
            "uploads",
            "pageable_uploads",
            "downloads",
            "bytes_uploaded",
            "bytes_downloaded",
            "allocations",
            "bytes_in_use",
            "peak_bytes",
        )
    ]


@contextmanager
def counted():
    """Gives a Counts, which is filled in when the block ends."""
    take = ctypes.CDLL(str(_device.LIBRARY)).sapwood_take_counts
    counts = Counts()
    take(ctypes.byref(counts))
    yield counts
    take(ctypes.byref(counts))


def launched_kernels():
    """The demangled names of the kernels launched so far inside `counted`."""
    listing = subprocess.check_output(
        ["nm", "--demangle", "--defined-only", _device.LIBRARY], text=True
    )
    symbols = [line.split(maxsplit=2) for line in listing.splitlines()]
    offsets = {name: int(offset, 16) for offset, _, name in symbols}
    has_launched = ctypes.CDLL(str(_device.LIBRARY)).sapwood_has_launched
    has_launched.argtypes, has_launched.restype = [ctypes.c_void_p], ctypes.c_bool
    start = ctypes.cast(has_launched, ctypes.c_void_p).value - offsets["sapwood_has_launched"]
    return [name for name, offset in offsets.items() if has_launched(start + offset)]


@cache
def _gpus():
    """The functions of emulation/gpus.hpp."""
    return ctypes.CDLL(str(Path(os.environ["SAPWOOD_TEST_EMULATION"]).resolve()))


def current_gpu():
    return _gpus().sapwood_current_gpu()


def set_current_gpu(gpu):
    if _gpus().sapwood_set_current_gpu(gpu) != 0:
        raise RuntimeError(f"there is no GPU {gpu}")


def calls_to_gpu(gpu):
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int)(("sapwood_calls_to_gpu", _gpus()))(gpu)


def gpu_of(address):
    return _gpus().sapwood_gpu_of(ctypes.c_void_p(address))


def place_on_second_gpu(address, size):
    """Returns a function that undoes it."""
    place = partial(_gpus().sapwood_place_on_second_gpu, ctypes.c_void_p(address))
    place(ctypes.c_size_t(size))
    return partial(place, ctypes.c_size_t(0))
