"""Helpers for predicting one record, from Python or from compiled code."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sapwood import _core
from sapwood._model import Fitted, family_of
from sapwood._settings import OFFSET_SETTING
from sapwood.data._records import record_table
from sapwood.data._schema import Feature


def predict_by_table(predict: Callable[..., Any], fitted: Fitted, record: Any, offset: Any) -> Any:
    """The slow path, for a record that the fast reader declines: a table of one row."""
    if offset is not None and not fitted.is_booster:
        raise ValueError("offset is given, but only a booster takes one.")
    more = {} if offset is None else {"offset": offset if np.isscalar(offset) else [offset]}
    return predict(record_table(record, fitted.schema.named), **more)


def scorer_parts(model: Any, raw: bool) -> tuple[object, Sequence[Feature], list[int], bool, int]:
    """What sapwood.compiled.Scorer needs of an estimator.

    That is the core's scorer, the features, the order of the outputs, whether offsets are required,
    and how many offsets a row may have.
    """
    if (family := family_of(model)) in (None, "scanner"):
        raise TypeError(f"model is a {type(model).__name__}, but it must be a Sapwood predictor.")
    fitted = (model._as_one() if family == "stacking" else model)._require_fitted()
    if raw and not fitted.is_booster:
        raise ValueError(f"raw is True, but only a {_core.BOOSTING_FAMILY} model has raw scores.")
    order = list(range(fitted.model.width(raw)))
    if not (fitted.is_booster or fitted.has_sorted_classes):
        starts = np.cumsum([0, *map(len, fitted.classes)])
        order = [
            int(a + k) for a, x in zip(starts, fitted.classes, strict=False) for k in x.argsort()
        ]
    needs_offsets = OFFSET_SETTING in fitted.settings
    offsets = fitted.model.width(True) if fitted.is_booster else 0
    return fitted.records.capsule, fitted.schema.features, order, needs_offsets, offsets
