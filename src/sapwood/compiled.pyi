"""Prediction and losses for Cython code. compiled.pxd has their methods."""

from typing import Any

__all__ = ["Loss", "Scorer"]

class Scorer:
    def __init__(self, model: Any, *, raw: bool = False) -> None: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...

class Loss: ...

class _BoundLoss:
    def __init__(self, loss: Loss, targets: Any, queries: Any) -> None: ...
