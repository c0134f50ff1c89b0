"""Reads the Universal Binary JSON in which XGBoost saves a model by default.

XGBoost's own reader trusts the lengths in the file, and a damaged one ends the process.
"""

from typing import Any

import numpy as np

_NUMBERS = {"i": ">i1", "U": ">u1", "I": ">i2", "l": ">i4", "L": ">i8", "d": ">f4", "D": ">f8"}
_CONSTANTS = {"Z": None, "T": True, "F": False}


def loads(data: bytes) -> Any:
    """Parses the data to the objects that `json.loads` gives for the text form."""
    return _Reader(data).value()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def value(self) -> Any:
        if (mark := self._mark()) in _CONSTANTS:
            return _CONSTANTS[mark]
        if mark == "S":
            return self._text()
        if mark == "[":
            return self._list()
        if mark != "{":
            return self._numbers(mark, 1)[0]
        fields = {}
        while not self._skips(b"}"):
            key = self._text()
            fields[key] = self.value()
        return fields

    def _list(self) -> list[Any]:
        """XGBoost always gives the count."""
        mark = self._mark() if self._skips(b"$") else None
        if not self._skips(b"#"):
            raise ValueError(f"the list at byte {self._at} has no count")
        count = self._count()
        return self._numbers(mark, count) if mark else [self.value() for _ in range(count)]

    def _numbers(self, mark: str, count: int) -> list[Any]:
        if mark not in _NUMBERS:
            raise ValueError(f"it has the unknown type {mark!r} before byte {self._at}")
        kind = np.dtype(_NUMBERS[mark])
        numbers: list[Any] = np.frombuffer(self._take(count * kind.itemsize), kind).tolist()
        return numbers

    def _count(self) -> int:
        return int(self._numbers(self._mark(), 1)[0])

    def _text(self) -> str:
        return self._take(self._count()).decode()

    def _mark(self) -> str:
        return chr(self._take(1)[0])

    def _skips(self, mark: bytes) -> bool:
        self._at += (found := self._data.startswith(mark, self._at))
        return found

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self._at:
            raise ValueError(f"it ends before the item at byte {self._at} does")
        self._at += size
        return self._data[self._at - size : self._at]
