"""Writing a file from Python, so that it appears whole or not at all.

The core's `AtomicFile` does the work, as it does for models and Datasets.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sapwood import _core


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """The file is replaced if the block ends well. A pipe or a device is written to directly."""
    if _is_stream(path):
        with Path(path).open("wb") as file:
            yield file
        return
    atomic = _core.AtomicFile(path)
    try:
        with open(atomic.fileno(), "wb", closefd=False) as file:
            yield file
        atomic.commit()
    finally:
        atomic.discard()


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raises what opening it with `writing` would. Call it before the work, so none is lost."""
    if not _is_stream(path):
        require_replaceable(path)


def require_replaceable(path: str | os.PathLike[str]) -> None:
    """The same for the `save` of a model or a Dataset, which takes no pipe or device."""
    _core.AtomicFile(path).discard()


def _is_stream(path: str | os.PathLike[str]) -> bool:
    place = Path(path)
    return place.exists() and not place.is_file() and not place.is_dir()
