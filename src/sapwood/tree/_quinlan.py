"""ID3 and C4.5."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.utils import Tags

from sapwood._docstrings import COMMON_PARAMETERS, with_shared_parameters
from sapwood._model import Fitted, loadable
from sapwood.data._columns import Kind, Numbers
from sapwood.data._examples import Given, TrainingData
from sapwood.data._schema import marked_columns
from sapwood.data._warnings import warn
from sapwood.tree._base import CLASS_WEIGHT, Extras, TreeClassifier

_LARGEST_CODE = 31  # past this, a whole number is more likely a measurement than a category


@loadable
@with_shared_parameters(CLASS_WEIGHT, COMMON_PARAMETERS)
class ID3Classifier(TreeClassifier):
    """Quinlan's ID3: a branch for each level of the column with the largest information gain.

    Columns must be categorical, with no missing values. Booleans, and whole numbers of at most 31
    in size, are taken as the codes of categories. The tree is not pruned.

    Parameters
    ----------
    {shared parameters}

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

    def _categorical_features(self, given: Given) -> Any:
        table, counted = given.table, given.weigh([])
        marked = marked_columns(table, "categorical_features", self.categorical_features)
        for position in range(table.width):
            column, title = table.column(position), table.title(position)
            if isinstance(column, Numbers):
                values = column.read(slice(0, table.rows))
                gaps, array = values.gaps(), values.array
                codes = (array >= -_LARGEST_CODE) & (array <= _LARGEST_CODE)
                codes &= (array == np.trunc(array.astype(float))) & (column.kind == Kind.NUMBER)
                if position not in marked and _first(~codes & ~gaps, counted) is not None:
                    raise ValueError(
                        f"{title} is continuous, but ID3 splits only on categories. Use "
                        "C45Classifier, bin the column, or name it in categorical_features."
                    )
                marked.add(position)
            else:
                gaps = column.codes < 0
            if (row := _first(gaps, counted)) is not None:
                raise ValueError(
                    f"{title} is missing (NaN) in row {row}, and ID3 has no rule for that. Use "
                    "C45Classifier, or fill the gaps with a category of their own."
                )
        return [position in marked for position in range(table.width)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        tags.input_tags.categorical = True
        return tags


def _first(faults: Any, counted: Any) -> int | None:
    rows = np.flatnonzero(faults if counted is None else faults & counted)
    return int(rows[0]) if len(rows) else None


@loadable
@with_shared_parameters(CLASS_WEIGHT, COMMON_PARAMETERS)
class C45Classifier(TreeClassifier):
    """Quinlan's C4.5, release 8. It gives the tree that Weka's J48 gives.

    Splits are chosen by gain ratio. A row with a missing value is shared among the branches, and
    one with no class is left out, with a warning.

    Parameters
    ----------
    confidence : float, default=0.25
        The confidence of the pessimistic error estimate, up to 0.5. A lower one prunes more.
    min_samples_leaf : int, default=2
        At least two branches of a split must get this much weight.
    prune : bool, default=True
        Whether to prune. A subtree that corrects no training row is removed either way.
    subtree_raising : bool, default=True
        Whether pruning may put a node's heaviest branch in its place.
    {shared parameters}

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
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    def _given(self, X: Any, y: Any, sample_weight: Any, one_target: bool = False) -> Given:
        given = Given(X, y, sample_weight, classifies=True, skips_unlabelled=True)
        if len(rows := np.flatnonzero(given.unlabelled)):
            warn(f"y has no class in row {rows[0]}. C4.5 leaves out such rows: {len(rows)} in all.")
        return given

    def _extras(self, given: Given, data: TrainingData, like: Fitted | None) -> Extras:
        return Extras({"declared_classes": data.declared_classes}, {})

    def _warn(self) -> None:
        fitted = self._require_fitted()
        if not fitted.settings["prune"]:
            self._warn_of_inert(["confidence", "subtree_raising"], "prune is False")
        if crowded := fitted.model.history().get("crowded_features"):
            names = [fitted.schema.features[int(place)].name for place in crowded]
            warn(
                f"C4.5 cannot split on {', '.join(map(repr, names[:5]))}, because it cuts only "
                "between values that are over 0.00001 apart. Scale such columns up."
            )
