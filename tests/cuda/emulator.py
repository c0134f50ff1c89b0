"""Reads the emulated GPU's counts of launches, waits, copies and memory."""

import ctypes
from contextlib import contextmanager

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
