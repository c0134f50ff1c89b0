"""Constructor arguments, converted to the scalar values that the core checks."""

from contextlib import suppress
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from sapwood import _core

OFFSET_SETTING = _core.OFFSET_SETTING
FOREST_SETTING = _core.AVERAGED_ROUNDS_SETTING
# Recorded in a model from XGBoost that tells 0 from missing, if the caller has not said which an
# absent entry is. Earlier releases recorded True, and those models go on taking it as 0.
SPARSE_SETTING, REFUSES_SPARSE = "absent_is_missing", "unknown"

Value: TypeAlias = bool | int | float | str | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def core_value(name: str, value: Any) -> Value:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral) and abs(int(value)) < 2**63:
        return int(value)
    if isinstance(value, Real):
        with suppress(OverflowError):
            return float(value)
    raise ValueError(f"{name} is {value!r}, but it must be a single number, flag or word.")


def checked_size(name: str, value: Any) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) < 2**31:
        return int(value)
    raise ValueError(f"{name} is {value!r}, but it must be an integer of at least 1.")


def core_names(name: str, value: Any) -> Value:
    """One name, or a list of names joined by commas."""
    if isinstance(value, list | tuple) and all(isinstance(word, str) for word in value):
        return ",".join(value) or None
    return core_value(name, value)


def core_seed(random_state: Any) -> Value:
    """None stands for 0, so that a fit is repeatable unless the caller asks otherwise."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7), "little")
    return 0 if random_state is None else core_value("random_state", random_state)


def checked_verbose(verbose: Any) -> bool:
    if verbose is None or isinstance(verbose, Integral | np.bool_):
        return bool(verbose)
    raise ValueError(f"verbose is {verbose!r}, but it must be an integer or a flag.")


def checked_jobs(n_jobs: Any) -> int | None:
    if n_jobs is None or (isinstance(n_jobs, Integral) and abs(int(n_jobs)) < 2**31):
        return None if n_jobs is None else int(n_jobs)
    raise ValueError(f"n_jobs is {n_jobs!r}, but it must be a number of threads, or None.")
