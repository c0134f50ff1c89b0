"""Arrays in a GPU's memory. Outside the core, they are handled only through CuPy.

CuPy makes an array that it imports safe to use on its current stream. The core has a stream of its
own, so the current one is waited for before the core reads, and the core waits before it returns.
"""

from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np

from sapwood.data._warnings import warn

_DLPACK_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged


def is_on_gpu(values: Any) -> bool:
    if isinstance(values, np.ndarray) or type(values).__module__.startswith("pyarrow"):
        return False  # some Arrow arrays raise when they are asked for their device
    if hasattr(values, "__cuda_array_interface__"):
        return True
    return hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in _DLPACK_CUDA


def array_module(array: Any) -> Any:
    """The module `cupy` for a CuPy array, and `numpy` for a NumPy array or None."""
    return np if array is None or isinstance(array, np.ndarray) else _cupy()


def on_gpu_of(array: Any) -> AbstractContextManager[Any]:
    """Makes a CuPy array's GPU the current one. For anything else it does nothing."""
    return nullcontext() if array_module(array) is np else array.device


def as_cupy(values: Any) -> Any:
    """A view, not a copy. DLPack is preferred, since it synchronizes with the producer's stream."""
    cupy = _cupy()
    if isinstance(values, cupy.ndarray):
        return values
    if not hasattr(values, "__dlpack_device__"):
        return cupy.asarray(values)
    with cupy.cuda.Device(values.__dlpack_device__()[1]):
        return cupy.from_dlpack(values)


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def on_host(values: Any) -> Any:
    """Copies a GPU array to the host, and computes a Dask array or series, but not a frame."""
    if is_dask(values) and not hasattr(values, "columns"):
        values = values.compute()
    return as_cupy(values).get() if is_on_gpu(values) else values


def on_host_for(work: str, values: Any, argument: str = "X") -> Any:
    """As `on_host`, with a warning that `work`, such as "decision_path", needs the copy."""
    if is_on_gpu(values):
        warn(
            f"{work} runs on the host, so {argument} is copied there from the GPU. To avoid this "
            "warning, pass a copy on the host, such as CuPy's get() gives."
        )
    return on_host(values)


def to_gpu(array: Any) -> Any:
    return _cupy().asarray(array)


def wait_for_stream() -> None:
    _cupy().cuda.get_current_stream().synchronize()


def _cupy() -> Any:
    try:
        return import_module("cupy")
    except ModuleNotFoundError as error:
        error.add_note("Arrays on a GPU need CuPy, which Sapwood's 'cuda' extra installs.")
        raise
