"""Predictions for one record. Any that the quick reader declines goes by way of a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood import _core
from sapwood._settings import OFFSET_SETTING
from sapwood.data._records import record_table
from sapwood.data._schema import Feature

if TYPE_CHECKING:
    from sapwood._model import Fitted


class PredictsOne:
    if TYPE_CHECKING:

        def _require_fitted(self) -> Fitted: ...

    def predict_one(self, record: Any, *, offset: Any = None) -> Any:
        """Give what `predict` would for one row, in a few microseconds.

        Parameters
        ----------
        record : dict or sequence
            Raw values, by column name or in the training order. None and NaN are missing.
        offset : float or sequence of float, optional
            For a booster: is added to the raw scores.

        Returns
        -------
        label, float or ndarray
            An array only if the model has several targets or quantiles.

        Examples
        --------
        >>> import pandas as pd, sapwood
        >>> days = pd.DataFrame({"sky": ["rain", "sun"] * 5, "wind": range(10)})
        >>> model = sapwood.DecisionTreeClassifier().fit(days, ["stay", "go"] * 5)
        >>> model.predict_one({"sky": "sun", "wind": None})
        'go'
        """
        fitted = self._require_fitted()
        if offset is None and fitted.has_one_answer:
            answer = fitted.records.answer(record, fitted.is_booster)
            if answer is not None:
                return answer
        answer = self._by_table("predict", fitted, record, offset)[0]
        return answer.item() if isinstance(answer, np.generic) else answer

    def _by_table(self, method: str, fitted: "Fitted", record: Any, offset: Any) -> Any:
        if offset is not None and not fitted.is_booster:
            raise ValueError("offset is given, but only a booster takes one.")
        more = {} if offset is None else {"offset": offset if np.isscalar(offset) else [offset]}
        return getattr(self, method)(record_table(record, fitted.schema.named), **more)


class ClassifiesOne(PredictsOne):
    def predict_proba_one(self, record: Any, *, offset: Any = None) -> Any:
        """Give the row that `predict_proba` would. The arguments are those of `predict_one`."""
        fitted = self._require_fitted()
        if offset is None and fitted.has_one_answer and fitted.has_sorted_classes:
            shares = fitted.records.scores([record], False)
            if shares is not None:
                return shares[0]
        shares = self._by_table("predict_proba", fitted, record, offset)
        return [each[0] for each in shares] if isinstance(shares, list) else shares[0]


def scorer_parts(model: Any, raw: bool) -> tuple[object, Sequence[Feature], list[int], bool, int]:
    """For sapwood.compiled.Scorer.

    They are the core's scorer, the features, the order of the outputs, whether offsets are needed,
    and how many a row may have.
    """
    model = model._as_one() if hasattr(model, "_as_one") else model
    if not isinstance(model, PredictsOne):
        raise TypeError(f"model is a {type(model).__name__}, but it must be a Sapwood predictor.")
    fitted = model._require_fitted()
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
