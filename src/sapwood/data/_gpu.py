"""Arrays in a GPU's memory. Outside the core, they are handled only through CuPy.

CuPy makes an array that it imports safe to use on its current stream. The core has a stream of its
own, so the current one is waited for before the core reads, and the core waits before it returns.
"""

import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np

from sapwood.data._warnings import warn

_DLPACK_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged


def is_cudf(values: Any) -> bool:
    cudf = sys.modules.get("cudf")
    return cudf is not None and isinstance(values, cudf.DataFrame | cudf.Series | cudf.Index)


def is_on_gpu(values: Any) -> bool:
    if isinstance(values, np.ndarray) or type(values).__module__.startswith("pyarrow"):
        return False  # some Arrow arrays raise when they are asked for their device
    # The last test raises for a tensor that requires gradients, and for cuDF's categories.
    return is_cudf(values) or _has_dlpack(values) or hasattr(values, "__cuda_array_interface__")


def _has_dlpack(values: Any) -> bool:
    return hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in _DLPACK_CUDA


def gpu_of(values: Any) -> int | None:
    """The index of the GPU that holds the values, or None if they are on the host."""
    if not is_on_gpu(values):
        return None
    if isinstance(values, _cupy().ndarray):  # DLPack may say 0 for any managed memory
        return int(values.device.id)
    if _has_dlpack(values):
        return int(values.__dlpack_device__()[1])
    runtime = _cupy().cuda.runtime
    # cuDF works only on the current GPU, and an empty array has no address.
    if is_cudf(values) or not (address := values.__cuda_array_interface__["data"][0]):
        return int(runtime.getDevice())
    return int(runtime.pointerGetAttributes(address).device)


def array_module(array: Any) -> Any:
    """The module `cupy` for a CuPy array or a cuDF frame, and `numpy` for a NumPy array or None."""
    return np if array is None or isinstance(array, np.ndarray) else _cupy()


def on_gpu_of(array: Any) -> AbstractContextManager[Any]:
    """Makes the GPU of a CuPy array or a cuDF frame current. For anything else it does nothing."""
    return nullcontext() if array_module(array) is np else _on_gpu(gpu_of(array))


@contextmanager
def _on_gpu(gpu: int | None) -> Iterator[None]:
    with _cupy().cuda.Device(gpu), handling_memory_errors():
        yield


@contextmanager
def handling_memory_errors() -> Iterator[None]:
    """Frees what the failed work held on the current GPU, even if the caller keeps the error."""
    try:
        yield
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)
        free_cached_memory()
        if type(error).__module__.startswith("cupy") and not hasattr(error, "__notes__"):
            error.add_note(
                "The GPU ran out of memory while Sapwood was making an array there. Free some, use "
                "fewer rows at a time, or pass the table in host memory."
            )
        raise


def free_cached_memory() -> None:
    """CuPy's pool keeps the memory of deleted arrays, where the backend cannot allocate it."""
    if (cupy := sys.modules.get("cupy")) is not None:
        cupy.get_default_memory_pool().free_all_blocks()


def exportable(values: Any) -> Any:
    """Detaches a torch tensor, and widens bfloat16, which NumPy lacks, to float32 exactly."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor):
        tensor = values.detach()
        return tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    dtype: Any = getattr(values, "dtype", None)  # JAX and CuPy take theirs from ml_dtypes
    is_bfloat16 = getattr(dtype, "kind", None) == "V" and dtype.name == "bfloat16"
    return values.astype(np.float32) if is_bfloat16 else values


def as_cupy(values: Any, argument: str = "An array") -> Any:
    """A view, unless it holds bfloat16. Either protocol waits for the producer's stream."""
    cupy = _cupy()
    # From any other GPU, CuPy would copy the array, and would wait for the wrong default stream.
    with _on_gpu(gpu_of(values)):
        values = exportable(values)
        if isinstance(values, cupy.ndarray):
            return values
        if _has_dlpack(values):  # torch names its stream only through this protocol
            return cupy.from_dlpack(values)
        if values.__cuda_array_interface__.get("mask") is not None:
            raise ValueError(
                f"{argument} is a masked array on a GPU. Put NaN in place of the masked values."
            )
        return cupy.asarray(values)


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def on_host(values: Any) -> Any:
    """Copies values on a GPU to the host, and computes a Dask array or series, but not a frame."""
    if is_dask(values) and not hasattr(values, "columns"):
        values = values.compute()
    if is_cudf(values):
        return values.to_pandas()
    return as_cupy(values).get() if is_on_gpu(values) else exportable(values)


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


def wait_for_all_streams() -> None:
    _cupy().cuda.runtime.deviceSynchronize()


def _cupy() -> Any:
    try:
        return import_module("cupy")
    except ModuleNotFoundError as error:
        error.add_note("Arrays on a GPU need CuPy. Install Sapwood's 'cuda12' or 'cuda13' extra.")
        raise
