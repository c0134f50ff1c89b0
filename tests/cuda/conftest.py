"""These tests use a real GPU under `make gpu-check`, and otherwise the emulation."""

import os
import sys
from importlib import import_module
from pathlib import Path

import pytest

from sapwood import _device


@pytest.fixture
def cupy(monkeypatch):
    if os.environ.get("SAPWOOD_TEST_CUDA_LIBRARY"):
        return import_module("cupy")
    emulation = Path(os.environ.get("SAPWOOD_TEST_EMULATION", ""))
    if not emulation.is_file():
        pytest.skip("SAPWOOD_TEST_EMULATION does not name the emulated backend")
    monkeypatch.setattr(_device, "LIBRARY", emulation.resolve())
    monkeypatch.setitem(sys.modules, "cupy", import_module("host_cupy"))
    return sys.modules["cupy"]


@pytest.fixture
def emulated_cupy(cupy):
    if cupy.__name__ == "cupy":
        pytest.skip("this looks inside the emulation")
    return cupy


@pytest.fixture
def two_gpus(cupy):
    """CuPy, with GPU 0 current."""
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("this needs two GPUs")
    with cupy.cuda.Device(0):
        yield cupy


@pytest.fixture
def real_cupy(cupy):
    if cupy.__name__ != "cupy":
        pytest.skip("this needs a GPU")
    return cupy
