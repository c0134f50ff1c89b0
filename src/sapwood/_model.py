"""The Python side of a trained `_core.Model`, and the registry of estimators that open one."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin

from sapwood import _core
from sapwood._records import Records
from sapwood._settings import OFFSET_SETTING
from sapwood.data._columns import Array
from sapwood.data._schema import Schema
from sapwood.data._tables import Table, only_columns, open_table
from sapwood.data._targets import classes_from_fields


class Fitted:
    """A model, with the parts of it that Python needs on every call."""

    def __init__(self, model: _core.Model) -> None:
        self.model = model
        self.settings = model.settings()
        self.first_format = self.settings.pop(_core.FIRST_FORMAT_SETTING, None)  # if before 5
        self.schema = Schema.of(model)
        self.classes = [classes_from_fields(*fields) for fields in model.classes()]  # by target
        self.explainer: _core.Explainer | None = None  # made on first use
        self.is_booster = model.family() == _core.BOOSTING_FAMILY

    @cached_property
    def records(self) -> Records:
        labels = self.classes[0].tolist() if len(self.classes) == 1 else None
        return Records(self.model, self.schema, labels)

    @cached_property
    def _few_columns(self) -> Array | None:
        """A mask of those that the model reads, if they are under half of a table of numbers."""
        used = self.model.used_columns() if self.schema.all_numbers else None
        columns = np.arange(len(self.schema.features))
        return np.isin(columns, used) if used is not None and 2 * len(used) < len(columns) else None

    def open_to_predict(self, X: Any) -> Table:
        """Turning a CSR matrix into columns takes longer than predicting, so few are turned."""
        fits = sparse.issparse(X) and X.shape[1:] == (len(self.schema.features),)
        if fits and X.format == "csr" and self._few_columns is not None:
            X = only_columns(X, self._few_columns)
        return open_table(X)

    @cached_property
    def has_one_answer(self) -> bool:
        """Whether a row alone gives one label or one number."""
        if OFFSET_SETTING in self.settings or self.lists_quantiles:
            return False
        return len(self.classes) == 1 or (not self.classes and self.model.width(False) == 1)

    @cached_property
    def has_sorted_classes(self) -> bool:
        return all((labels[:-1] < labels[1:]).all() for labels in self.classes)

    @property
    def n_outputs(self) -> int:
        """As scikit-learn counts them for a tree or a forest: one for each target."""
        return len(self.classes) or self.model.width(True)

    @property
    def lists_quantiles(self) -> bool:
        return str(self.settings.get("quantile")).startswith("[")


# The estimator for a model's family, and for whether it has classes.
ESTIMATOR_CLASSES: dict[tuple[str, bool], Any] = {}
_Kind = TypeVar("_Kind", bound=type)


def loadable(kind: _Kind) -> _Kind:
    """Makes this the estimator that opens the models of its `_family`."""
    ESTIMATOR_CLASSES[kind._family, issubclass(kind, ClassifierMixin)] = kind  # type: ignore[attr-defined]
    return kind


def estimator_of(model: _core.Model) -> Any:
    """Fitted, with the arguments that shaped the model."""
    fitted, family = Fitted(model), model.family()
    if (kind := ESTIMATOR_CLASSES.get((family, bool(fitted.classes)))) is None:
        raise ValueError(f"the file holds a {family!r} model, which needs a newer Sapwood.")
    return kind._restored(fitted)
