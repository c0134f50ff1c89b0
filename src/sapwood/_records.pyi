"""Predicts from Python's own values. A method gives None if its input needs the table reader."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood import _core
from sapwood.data._schema import Schema

class Records:
    capsule: object

    def __init__(self, model: _core.Model, schema: Schema, labels: list[Any] | None) -> None: ...
    def answer(self, record: Any, raw: bool) -> Any: ...
    def scores(self, records: Any, raw: bool) -> NDArray[np.float64] | None: ...
