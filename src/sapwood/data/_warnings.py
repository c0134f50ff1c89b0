"""Warnings that point at the caller's own line, however deep in the package they arise."""

import inspect
import warnings
from contextvars import ContextVar

# On a cluster's worker, where the caller would not see them, they go in this list instead.
KEPT: ContextVar[list[str]] = ContextVar("kept_warnings")


def warn(message: str) -> None:
    if (kept := KEPT.get(None)) is not None:
        return kept.append(message)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("sapwood."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
