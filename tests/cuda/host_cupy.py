"""The part of CuPy that Sapwood uses, over host memory, which the emulated GPU can read.

Like CuPy's, its arrays refuse to become NumPy arrays unasked.
"""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

queued = []  # work on the current stream that has not run yet
copied_to_host = []  # the shape of each array


def _synchronize():
    while queued:
        queued.pop(0)()


def _unwrap(value):
    if isinstance(value, tuple):
        return tuple(map(_unwrap, value))
    return value._array if isinstance(value, ndarray) else value


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _on_stream(function):
    def call(*arguments, **options):
        _synchronize()
        return _wrap(function(*_unwrap(arguments), **options))

    return call


class ndarray:
    device = nullcontext()
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, array):
        self._array = array
        self.shape, self.strides, self.dtype = array.shape, array.strides, array.dtype
        self.nbytes = array.nbytes
        self.data = SimpleNamespace(ptr=array.ctypes.data)
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": 1}

    def __array__(self, *_, **__):
        raise TypeError("a GPU array cannot become a NumPy array implicitly")

    def __getitem__(self, key):
        if isinstance(key, ndarray | np.ndarray):  # slices are views, and read nothing
            _synchronize()
        return _wrap(self._array[_unwrap(key)])

    def __dlpack__(self, **options):
        return self._array.__dlpack__()

    def __dlpack_device__(self):
        return 2, 0

    def get(self):
        copied_to_host.append(self.shape)
        _synchronize()
        return self._array.copy()


for _name in ("setitem", "len", "bool", "ne", "gt", "lt", "invert"):
    setattr(ndarray, f"__{_name}__", _on_stream(getattr(np.ndarray, f"__{_name}__")))
for _name in ("all", "argmax", "astype", "reshape", "tolist", "view"):
    setattr(ndarray, _name, _on_stream(getattr(np.ndarray, _name)))

array, flatnonzero, full, unique, zeros = map(
    _on_stream, (np.array, np.flatnonzero, np.full, np.unique, np.zeros)
)


def empty(shape, dtype):
    return ndarray(np.empty(shape, dtype))


def asarray(values):
    if interface := getattr(values, "__cuda_array_interface__", None):
        return ndarray(np.asarray(SimpleNamespace(__array_interface__=interface, owner=values)))
    return ndarray(np.array(values))


def from_dlpack(values):
    producer = SimpleNamespace(__dlpack__=values.__dlpack__, __dlpack_device__=lambda: (1, 0))
    return ndarray(np.from_dlpack(producer))


cuda = SimpleNamespace(
    Device=nullcontext, get_current_stream=lambda: SimpleNamespace(synchronize=_synchronize)
)
