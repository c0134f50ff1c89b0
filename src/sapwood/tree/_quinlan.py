"""ID3 and C4.5."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.utils import Tags

from sapwood._docstrings import document_parameters
from sapwood._model import register_estimator
from sapwood._tasks import Classifier
from sapwood._training import warn_of_unused
from sapwood._transform_settings import TransformColumns
from sapwood.data._columns import Kind, Numbers
from sapwood.data._tables import Table
from sapwood.data._training_set import TrainingSet
from sapwood.data._warnings import warn
from sapwood.tree._base import SingleTree

_LARGEST_CODE = 31  # past this, a whole number is more likely a measurement than a category


@register_estimator
@document_parameters()
class ID3Classifier(SingleTree, Classifier):
    """Quinlan's ID3: a branch for each level of the column with the largest information gain.

    Columns must be categorical, with no missing values. Booleans, and whole numbers of at most 31
    in size, are taken as the codes of categories. The tree is not pruned.

    Examples
    --------
    >>> import sapwood
    >>> X = [["sunny", "calm"], ["sunny", "windy"], ["rainy", "calm"], ["rainy", "windy"]]
    >>> sapwood.ID3Classifier().fit(X, ["go", "go", "go", "stay"]).predict([["rainy", "windy"]])
    array(['stay'], dtype=object)
    """

    _family = "id3"

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    def _training_set(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> TrainingSet:
        rows = super()._training_set(X, y, sample_weight, **options)
        rows.reader.mark_more = partial(_with_small_integers, rows.table, rows.weights)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        tags.input_tags.categorical = True
        return tags


def _with_small_integers(table: Table, weights: Any, marked: set[int]) -> set[int]:
    """ID3 takes small whole numbers as the codes of categories, and refuses other numbers."""
    for position in sorted(set(range(table.width)) - marked):
        if not isinstance(column := table.column(position), Numbers):
            continue
        values = column.read(slice(0, table.rows))
        codes = (values.array >= -_LARGEST_CODE) & (values.array <= _LARGEST_CODE)
        codes &= (values.array == np.trunc(values.array.astype(float))) & (
            column.kind == Kind.NUMBER
        )
        if (~codes & ~values.gaps() & (weights is None or weights > 0)).any():
            raise ValueError(
                f"{table.title(position)} is continuous, but ID3 splits only on categories. Use "
                "C45Classifier, bin the column, or name it in categorical_features."
            )
        marked.add(position)
    return marked


@register_estimator
@document_parameters()
class C45Classifier(SingleTree, Classifier):
    """Quinlan's C4.5, release 8. It gives the tree that Weka's J48 gives.

    Splits are chosen by gain ratio. A row with a missing value is shared among the branches, and
    one with no class is left out, with a warning.

    Examples
    --------
    >>> import sapwood
    >>> from sklearn.datasets import load_iris
    >>> sapwood.C45Classifier().fit(*load_iris(return_X_y=True)).get_n_leaves()
    5
    """

    _family = "c45"

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_samples_leaf: int = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = False,
        text_features: TransformColumns = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    def _training_set(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> TrainingSet:
        training = super()._training_set(X, y, sample_weight, skips_unlabelled=True, **options)
        if len(rows := np.flatnonzero(training.unlabelled)):
            warn(f"y has no class in row {rows[0]}. C4.5 leaves out such rows: {len(rows)} in all.")
        return training

    def _warn(self) -> None:
        fitted = self._require_fitted()
        if not fitted.settings["prune"]:
            warn_of_unused(self, ["confidence", "subtree_raising"], "prune is False")
        columns, crowded = fitted.schema.features, fitted.model.history().get("crowded_features")
        if names := [columns[int(place)].name for place in crowded or () if place < len(columns)]:
            warn(
                f"C4.5 cannot split on {', '.join(map(repr, names[:5]))}, because it cuts only "
                "between values that are over 0.00001 apart. Scale such columns up."
            )
