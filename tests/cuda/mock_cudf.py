"""The part of cuDF 26.12 that Sapwood uses, over real CuPy or host_cupy.

Each object wraps its pandas counterpart. Like cuDF's, none becomes a NumPy array unasked, and a
column with nulls has a bit mask in its `__cuda_array_interface__`.
"""

import sys
from functools import cached_property

import numpy as np

copied_to_host = []  # the length of each object


class _OnGpu:
    def __init__(self, held):
        self._held, self.shape, self.ndim = held, held.shape, held.ndim

    def __len__(self):
        return len(self._held)

    def __array__(self, *_, **__):
        raise TypeError("a cuDF object cannot become a NumPy array implicitly")

    def __iter__(self):
        raise TypeError("a cuDF object is not iterable")

    def to_pandas(self):
        copied_to_host.append(len(self))
        return self._held.copy()


class Index(_OnGpu):
    pass


class CategoricalDtype:
    name, kind = "category", "O"

    def __init__(self, dtype):
        self.categories, self.ordered = Index(dtype.categories), dtype.ordered


class Series(_OnGpu):
    """NaN is null, as it is by default in cuDF. A nullable dtype of pandas's becomes NumPy's."""

    def __init__(self, held):
        super().__init__(held)
        self.null_count = int(held.isna().sum())
        is_categorical = held.dtype == "category"
        self.dtype = getattr(held.dtype, "numpy_dtype", held.dtype)
        self.dtype = CategoricalDtype(held.dtype) if is_categorical else self.dtype
        self._nans_are_values = False

    @cached_property
    def _memory(self):
        filler = {"na_value": np.nan if self._nans_are_values else 7} if self._held.hasnans else {}
        return sys.modules["cupy"].asarray(self._held.to_numpy(self.dtype, **filler))

    @property
    def __cuda_array_interface__(self):
        if self.dtype.name == "category":
            raise TypeError("categories have no array interface")
        if self.dtype.kind == "O":
            raise AttributeError("strings have no array interface")
        if len(self) == 0:
            raise ValueError("an empty column has no memory")
        interface = dict(self._memory.__cuda_array_interface__, stream=None)
        return interface | ({"mask": object()} if self.null_count else {})

    def abs(self):
        return Series(self._held.abs())

    def max(self):
        return self._held.max()

    def astype(self, dtype):
        return Series(self._held.astype(dtype))

    def fillna(self, value):
        filled = Series(self._held.fillna(value))
        filled.null_count, filled._nans_are_values = 0, True
        return filled

    def factorize(self):
        places, distinct = self._held.factorize()
        return sys.modules["cupy"].asarray(places), Index(distinct)


class DataFrame(_OnGpu):
    def __init__(self, held):
        super().__init__(held)
        self.columns = held.columns

    def __getitem__(self, label):
        return Series(self._held[label])

    def items(self):
        return ((label, self[label]) for label in self.columns)
