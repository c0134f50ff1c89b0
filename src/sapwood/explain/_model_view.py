"""A uniform view of any fitted estimator, stacks included, and the rows to evaluate it on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from sapwood import _core
from sapwood._losses import has_log_link, levels_of
from sapwood._model import Fitted, by_target, family_of
from sapwood._training import coded_targets
from sapwood._tree_arrays import Indices
from sapwood.data._columns import Array
from sapwood.data._gpu import on_host_for
from sapwood.data._messages import one_line
from sapwood.data._schema import Feature, Schema
from sapwood.data._tables import open_table
from sapwood.data._targets import Doubles, read_weights
from sapwood.data._training_set import TrainingSet, require_cells
from sapwood.explain._parts import parts_from, with_parts
from sapwood.explain._rows import Rows, rows_of


@dataclass(frozen=True)
class EvalSet:
    """Rows whose weight is above 0, with their columns in the model's order."""

    rows: Rows
    targets: Doubles  # by row and target; a class is given by its index in the sorted classes
    weights: Doubles | None = None
    offsets: Doubles | None = None  # by row and output
    queries: NDArray[np.uint32] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Indices) -> Self:
        weights, offsets = (x if x is None else x[rows] for x in (self.weights, self.offsets))
        queries = self.queries
        if queries is not None:  # the core wants them numbered without gaps
            queries = np.unique(queries[rows], return_inverse=True)[1].astype(np.uint32)
        return type(self)(self.rows.take(rows), self.targets[rows], weights, offsets, queries)

    def at_most(self, count: float, seed: int) -> Self:
        """A copy of at most `count` random rows. Queries are kept whole, and at least one is."""
        rng = np.random.default_rng(seed)
        if len(self) <= count:
            return self.take(np.arange(len(self)))
        if self.queries is None:
            return self.take(np.sort(rng.choice(len(self), int(count), replace=False)))
        sizes = np.bincount(self.queries)
        order = rng.permutation(len(sizes))
        fitting = max(np.count_nonzero(sizes[order].cumsum() <= count), 1)
        return self.take(np.flatnonzero(np.isin(self.queries, order[:fitting])))

    @property
    def offset_argument(self) -> dict[str, Any]:
        return {} if self.offsets is None else {"offset": self.offsets}


class ModelView:
    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self.model, self.title = model, type(model).__name__
        self.family: str = model._family
        self.is_stack, self.is_booster = is_stack(model), self.family == _core.BOOSTING_FAMILY
        self.settings: dict[str, Any] = {} if self.is_stack else model.settings_
        self.ranks = model._task == "ranking"
        self._own = sapwood_models(model)
        self.has_own_schema = bool(self._own)
        self.schema = self._own[0].schema if self._own else _schema_of_names(model)
        self.names = [feature.name for feature in self.schema.features]
        self.classes: list[Array] = []  # sorted, by target
        if not self.is_stack:
            self.classes = [np.sort(labels) for labels in self._own[0].classes]
        elif is_classifier(model):
            self.classes = model.classes_ if isinstance(model.classes_, list) else [model.classes_]
        self.gives_probabilities = bool(self.classes) and (
            not self.is_stack or hasattr(model.final_estimator_, "predict_proba")
        )
        self.quantiles = levels_of(self.settings)

    @property
    def has_parts(self) -> bool:
        """Whether it has derived columns of its own."""
        return not self.is_stack and self._own[0].by_part is not self._own[0]

    def by_part(self, columns: Indices) -> tuple["ModelView", Indices]:
        """A view in which derived columns are inputs, and these columns' parts in that view."""
        if self.is_stack or self._own[0].model.parts():
            raise ValueError(f"by is 'part', but a {self.title} has no derived columns of its own.")
        model = self.model._restored(self._own[0].by_part)
        model.n_jobs = self.model.n_jobs
        return ModelView(model), parts_from(self._own[0], columns)

    def with_parts(self, sample: EvalSet) -> EvalSet:
        """The same rows, for the view that `by_part` gives."""
        if not self.has_parts:
            return sample
        table = with_parts(
            self._own[0], open_table(sample.rows.table), self.title, self.model.n_jobs
        )
        return replace(sample, rows=rows_of(table, ()))

    def columns_by_gain(self) -> Indices:
        """The columns by descending gain. A stack sums the shares of its Sapwood members."""
        shares = np.zeros(len(self.names))
        for fitted in self._own:
            gains = np.array(fitted.model.feature_gains())
            shares += gains / (gains.sum() or 1)
        return np.argsort(-shares, kind="stable")

    @property
    def has_shap(self) -> bool:
        return not self.is_stack and _core.is_additive(self._own[0].model)

    @property
    def shap_unit(self) -> str:
        if not self.is_booster:
            unit = "decision score" if self.family == "adaboost" else "probability"
            return unit if self.classes else "prediction"
        if self.classes:
            return "log-odds" if len(self.classes[0]) == 2 else "raw score"
        if has_log_link(self.settings):
            return "logarithm of the prediction"
        return "score" if self.ranks else "prediction"

    def nodes(self) -> int:
        """An estimate of the model's node count, from a few of its trees."""
        model = self._own[0].model
        some = range(0, model.trees(), max(model.trees() // 5, 1))
        nodes = sum(len(model.tree(i)["depth"]) for i in some)
        return model.trees() * nodes // (len(some) or 1) + 1

    def check_offset(self, offset: Any) -> None:
        if offset is not None and not self.is_booster:
            raise ValueError(f"offset is for gradient boosting, and this is a {self.title}.")

    def rows(self, X: Any) -> Rows:
        X = on_host_for("Model inspection", X)
        if "input_shape" in self.settings:
            X = self.model._flattened(self._own[0], X)
        return rows_of(X, self.schema.positions(require_cells(open_table(X)), self.title))

    def coded(self, sample: EvalSet) -> EvalSet:
        """The same rows, in the form that is cheapest to copy and predict from many times."""
        return replace(sample, rows=sample.rows.coded()) if _is_all_sapwood(self.model) else sample

    def unlabelled(self, X: Any, sample_weight: Any) -> EvalSet:
        rows = self.rows(X)
        weights = read_weights(sample_weight, "sample_weight", open_table(rows.table))
        if weights is not None and not weights.any():
            raise ValueError("Every weight of X's rows is zero.")
        sample = EvalSet(rows, np.empty((len(rows), 0)), weights)
        return sample if weights is None else sample.take(np.flatnonzero(weights))

    def labelled(self, X: Any, y: Any, sample_weight: Any, offset: Any, qid: Any) -> EvalSet:
        if y is None:
            raise ValueError("y is None, but the model is judged by the targets of these rows.")
        self.check_offset(offset)
        if qid is not None and not self.ranks:
            raise ValueError(f"qid is for a ranker, and this is a {self.title}.")
        if qid is None and self.ranks:
            raise ValueError("qid is None, but a ranker is judged by the query of each row.")
        rows, classifies = self.rows(X), bool(self.classes)
        more = {"several_targets": True, "offset": offset, "qid": qid}
        given = TrainingSet(rows.table, y, sample_weight, classifies, self.title, **more)
        keep, read = coded_targets(given, self.classes)
        offsets = None if read.offsets is None else read.offsets.T
        if offsets is not None and np.isscalar(offset):
            offsets = offsets.repeat(self._own[0].model.width(True), axis=1)
        rows = rows if keep is None else rows.take(np.flatnonzero(keep))
        sample = EvalSet(rows, read.targets, read.weights, offsets, read.queries)
        if not classifies:
            first = sample.take(np.arange(1))
            wanted = self.outputs(first.rows.table, first).shape[1] // max(len(self.quantiles), 1)
            if (found := len(given.targets)) != wanted:
                raise ValueError(f"y has {found} targets, but the model has {wanted}.")
        return sample

    def outputs(self, table: Any, sample: EvalSet) -> Doubles:
        """Predictions by row and output, for the sample's table or a modified copy of it.

        A classifier's outputs are the probabilities of each class of each target.
        """
        if self.gives_probabilities:
            return self.as_outputs(self.model.predict_proba(table, **sample.offset_argument))
        predicted = self.as_outputs(self.model.predict(table, **sample.offset_argument))
        if not self.classes:
            return predicted
        return np.hstack([predicted[:, [t]] == x for t, x in enumerate(self.classes)]).astype(float)

    def as_outputs(self, predicted: Any) -> Doubles:
        found: Doubles = np.hstack(predicted) if isinstance(predicted, list) else predicted
        if self.gives_probabilities and self.classes[1:] and not isinstance(predicted, list):
            found = np.stack([1 - found, found], axis=2)  # each label has one probability
        return np.reshape(found, (len(found), -1))

    def predicted_classes(self, outputs: Doubles) -> Indices:
        """The class that `predict` gives, by row and target. Ties go by the model's class order."""
        own = self.classes if self.is_stack else self._own[0].classes
        targets = zip(own, by_target(self.classes, outputs), strict=True)
        orders = [(labels.searchsorted(mine), shares) for mine, (labels, shares) in targets]
        return np.column_stack([x[shares[:, x].argmax(axis=1)] for x, shares in orders])

    def output_names(self, count: int) -> list[str]:
        if self.classes[1:]:
            return [f"target {t}: {one_line(x)}" for t, c in enumerate(self.classes) for x in c]
        if self.classes:
            return list(map(one_line, self.classes[0].tolist()))
        if len(self.quantiles) == count:
            return [f"{self.settings['loss']} {share:g}" for share in self.quantiles]
        if count > 1:
            return [f"target {t}" for t in range(count)]
        return ["score" if self.ranks else "prediction"]


def is_stack(model: Any) -> bool:
    return family_of(model) == "stacking"


def sapwood_models(model: Any) -> list[Fitted]:
    """The estimator's own model, or for a stack those of its Sapwood members."""
    if is_stack(model):
        return [each for member in model.estimators_ for each in sapwood_models(member)]
    return [model._require_fitted()] if family_of(model) else []


def _is_all_sapwood(model: Any) -> bool:
    """Whether no other library's estimator sees the input table."""
    if is_stack(model):
        return not model.passthrough and all(map(_is_all_sapwood, model.estimators_))
    return family_of(model) is not None


def _schema_of_names(stack: Any) -> Schema:
    if (names := getattr(stack, "feature_names_in_", None)) is not None:
        return Schema(list(map(Feature, names)), named=True)
    return Schema.of_numbers(stack.n_features_in_)
