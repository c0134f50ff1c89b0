"""The CUDA backend, a library of its own that is loaded on first use."""

from pathlib import Path
from typing import Any

from sapwood import _core

LIBRARY = Path(_core.__file__).with_name("libsapwood_cuda.so")


def cuda() -> _core.Device:
    """Raises RuntimeError, saying whether the library, the driver or the GPU is missing."""
    return _core.open_device(LIBRARY)


def chosen_device(device: Any) -> _core.Device | None:
    if not (isinstance(device, str) and device in ("cpu", "cuda")):
        raise ValueError(f"device is {device!r}, but it must be 'cpu' or 'cuda'.")
    return cuda() if device == "cuda" else None
