"""The part of PyTorch that Sapwood uses, over host memory. It refuses what PyTorch refuses."""

import ml_dtypes
import numpy as np

bfloat16, float32 = np.dtype(ml_dtypes.bfloat16), np.dtype(np.float32)


class Tensor:
    def __init__(self, array, device, requires_grad=False):
        self._array, self._device, self.requires_grad = array, device, requires_grad
        self.shape, self.dtype = array.shape, array.dtype

    def __len__(self):
        return len(self._array)

    def detach(self):
        return Tensor(self._array, self._device)

    def float(self):
        return Tensor(self._array.astype(float32), self._device, self.requires_grad)

    def _exported(self):
        if self.requires_grad:
            raise RuntimeError("a tensor that requires gradients must be detached first")
        if self.dtype == bfloat16:
            raise TypeError("bfloat16 cannot be exported")
        return self._array

    def __array__(self, *_, **__):
        if self._device != "cpu":
            raise TypeError("a tensor on a GPU cannot become a NumPy array implicitly")
        return self._exported()

    def __dlpack__(self, **_):
        return self._exported().__dlpack__()

    def __dlpack_device__(self):
        return 1 if self._device == "cpu" else 2, 0

    @property
    def __cuda_array_interface__(self):
        if self._device == "cpu":
            raise AttributeError("the tensor is not on a GPU")
        return self._exported().__array_interface__


def tensor(values, dtype=None, device="cpu", requires_grad=False):
    return Tensor(np.array(values, dtype), device, requires_grad)
