"""The part of CuPy that Sapwood uses, over host memory, which the emulated GPU can read.

Like CuPy's, its arrays refuse to become NumPy arrays unasked, and are worked on only while
their own GPU is the current one.
"""

import weakref
from types import SimpleNamespace

import numpy as np

import emulator

queued = []  # work on the current stream that has not run yet
copied_to_host = []  # the shape of each array


def _synchronize():
    while queued:
        queued.pop(0)()


class Device:
    def __init__(self, id=None):
        self.id = emulator.current_gpu() if id is None else id

    def __enter__(self):
        self._before = emulator.current_gpu()
        self.use()

    def __exit__(self, *_):
        emulator.set_current_gpu(self._before)

    def use(self):
        emulator.set_current_gpu(self.id)


def _on_current_gpu(array):
    """Puts the memory of a result there, for as long as it lives."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if emulator.current_gpu() == 1 and owner.flags.owndata:
        weakref.finalize(owner, emulator.place_on_second_gpu(owner.ctypes.data, owner.nbytes))
    return array


def _require_current(*values):
    for value in values:
        if isinstance(value, ndarray) and value.nbytes and value.device.id != Device().id:
            raise ValueError(f"an array is on GPU {value.device.id}, which is not the current one")


def _unwrap(value):
    if isinstance(value, tuple):
        return tuple(map(_unwrap, value))
    return value._array if isinstance(value, ndarray) else value


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    is_array = isinstance(value, np.ndarray | np.generic)
    return ndarray(_on_current_gpu(np.asarray(value))) if is_array else value


def _on_stream(function):
    def call(*arguments, **options):
        _require_current(*arguments)
        _synchronize()
        with np.errstate(all="ignore"):  # CuPy reports no floating-point errors
            return _wrap(function(*_unwrap(arguments), **options))

    return call


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, array):
        self._array = array
        self.shape, self.strides, self.dtype = array.shape, array.strides, array.dtype
        self.nbytes, self.ndim = array.nbytes, array.ndim
        self.device = Device(emulator.gpu_of(array.ctypes.data))
        self.data = SimpleNamespace(ptr=array.ctypes.data)
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": 1}

    def __array__(self, *_, **__):
        raise TypeError("a GPU array cannot become a NumPy array implicitly")

    def __getitem__(self, key):
        if isinstance(key, ndarray | np.ndarray):  # slices are views, and read nothing
            return _on_stream(np.ndarray.__getitem__)(self, key)
        return ndarray(np.asarray(self._array[_unwrap(key)]))

    def view(self, dtype):
        return ndarray(self._array.view(dtype))

    def __dlpack__(self, **options):
        return self._array.__dlpack__()

    def __dlpack_device__(self):
        return 2, self.device.id

    def get(self):
        copied_to_host.append(self.shape)
        _synchronize()
        return self._array.copy()


for _name in ("setitem", "len", "bool", "int", "eq", "ne", "gt", "lt", "invert"):
    setattr(ndarray, f"__{_name}__", _on_stream(getattr(np.ndarray, f"__{_name}__")))
for _name in ("le", "add", "iadd", "sub", "rsub", "mul", "truediv"):
    setattr(ndarray, f"__{_name}__", _on_stream(getattr(np.ndarray, f"__{_name}__")))
for _name in ("all", "argmax", "astype", "clip", "reshape", "take", "tolist"):
    setattr(ndarray, _name, _on_stream(getattr(np.ndarray, _name)))

array, flatnonzero, full, unique, zeros = map(
    _on_stream, (np.array, np.flatnonzero, np.full, np.unique, np.zeros)
)
abs, bincount, log, searchsorted = map(_on_stream, (np.abs, np.bincount, np.log, np.searchsorted))


def column_stack(columns):
    return _on_stream(np.column_stack)(tuple(columns))


def empty(shape, dtype):
    return _wrap(np.empty(shape, dtype))


def asarray(values):
    """An array on another GPU is copied to the current one."""
    if interface := getattr(values, "__cuda_array_interface__", None):
        if not isinstance(values, ndarray) and interface.get("stream") is not None:
            _synchronize()
        values = np.asarray(SimpleNamespace(__array_interface__=interface, owner=values))
        if emulator.gpu_of(values.ctypes.data) == emulator.current_gpu():
            return ndarray(values)
    return _wrap(np.array(values))


def from_dlpack(values):
    producer = SimpleNamespace(__dlpack__=values.__dlpack__, __dlpack_device__=lambda: (1, 0))
    return ndarray(np.from_dlpack(producer))


class OutOfMemoryError(MemoryError):
    __module__ = "cupy.cuda.memory"


cached = []  # stands for the memory of deleted arrays, which the pool keeps


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=cached.clear)


cuda = SimpleNamespace(
    Device=Device,
    get_current_stream=lambda: SimpleNamespace(synchronize=_synchronize),
    runtime=SimpleNamespace(
        deviceSynchronize=_synchronize,
        getDevice=emulator.current_gpu,
        getDeviceCount=lambda: 2,
        pointerGetAttributes=lambda address: SimpleNamespace(device=emulator.gpu_of(address)),
    ),
)
