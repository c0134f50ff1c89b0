"""Feature importances: by gain, by mean absolute SHAP value, and by permutation."""

import copy
from collections import Counter
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer

from sapwood._tree_arrays import Indices
from sapwood.data._targets import Doubles
from sapwood.explain._metrics import own_loss, ranking
from sapwood.explain._model_view import EvalSet, ModelView
from sapwood.explain._parts import checked_by
from sapwood.explain._results import table_of

if TYPE_CHECKING:
    from sapwood.explain._results import DataFrame

_SHAP_CELLS = 1 << 23  # the most SHAP values in memory at a time
_ROWS_OF_WORDS = 256  # at a time, since each row brings more columns


class Importances(NamedTuple):
    """Sorted by descending importance."""

    measure: str
    names: list[str]
    columns: Indices  # among the names
    means: Doubles
    spreads: Doubles | None = None


def by_gain(view: ModelView, by: str = "column") -> Importances:
    if view.is_stack:
        raise ValueError(
            "A stack has no splits of its own, and so no importances by gain. "
            "Pass the table that permutation_importance(X, y) gives."
        )
    columns = np.arange(len(view.names))
    if checked_by(by, takes_words=False) == "part":
        view, columns = view.by_part(columns)
    shares = view.model.feature_importances_[columns]
    total = "slopes' total size" if view.settings.get("booster") == "linear" else "total gain"
    return _ranked(f"share of the {total}", view.names, columns, shares)


def by_shap(view: ModelView, sample: EvalSet, by: str = "column") -> Importances:
    """The mean absolute SHAP value of each column, part or word, averaged over the outputs."""
    shap, done, length = view.model._tree_shap(), 0, 1
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    totals, names, of_terms = np.zeros(1), [], Counter[str]()
    while done < len(sample):
        rows = np.arange(done, done := min(done + length, len(sample)))
        found = shap.named_values(sample.rows.take(rows).table, None, by)
        sums, listed = weights[rows] @ np.abs(found.values).mean(axis=2), len(found.columns)
        totals, names = totals + sums[:listed], found.names[:listed]
        of_terms.update(dict(zip(found.names[listed:], sums[listed:], strict=True)))
        length = max(_SHAP_CELLS // max(found.values[0].size, 1), 1)
        length = min(length, _ROWS_OF_WORDS) if by == "word" else length
    means = np.append(totals, list(of_terms.values())) / weights.sum()
    return _ranked("mean absolute SHAP value", [*names, *of_terms], np.arange(len(means)), means)


def by_permutation(
    view: ModelView,
    sample: EvalSet,
    columns: Indices,
    scoring: Any,
    repeats: int,
    seed: int,
    by: str = "column",
) -> Importances:
    """All columns use the same permutations, so a result does not depend on the other columns."""
    if checked_by(by, takes_words=False) == "part":
        (view, columns), sample = view.by_part(columns), view.with_parts(sample)
    sample = view.coded(sample) if scoring is None else sample
    measure, loss_of = _loss(view, sample, scoring)
    rng, rows = np.random.default_rng(seed), sample.rows
    rises, unshuffled = np.empty((len(columns), repeats)), loss_of(rows.table)
    for repeat in range(repeats):
        order = rng.permutation(len(rows))
        for place, column in enumerate(columns.tolist()):
            with rows.with_column(column, rows.values(column, order)) as table:
                rises[place, repeat] = loss_of(table) - unshuffled
    return _ranked(
        f"{measure} when shuffled", view.names, columns, rises.mean(axis=1), rises.std(axis=1)
    )


def as_table(found: Importances, by: str) -> "DataFrame":
    cells = {"column": [found.names[i] for i in found.columns], "mean": found.means}
    spreads = {} if found.spreads is None else {"std": found.spreads}
    table = table_of(cells | spreads).set_index("column")
    table.attrs.update(measure=found.measure, by=by)
    return table


def from_table(view: ModelView, table: Any) -> Importances:
    """The inverse of `as_table`. The user may have dropped rows from the table."""
    if "mean" not in getattr(table, "columns", ()) or not hasattr(table, "attrs"):
        raise ValueError(
            f"importances is a {type(table).__name__}, but it must be None or a table that "
            "shap_importance or permutation_importance gave."
        )
    names, columns = list(table.index), np.arange(len(table))
    if table.attrs.get("by", "column") == "column":
        names = view.names
        columns = table_of({"column": names}).set_index("column").index.get_indexer(table.index)
    if (columns < 0).any():
        raise ValueError(
            f"importances names {table.index[columns.argmin()]!r}, which the model does not have."
        )
    spreads = table["std"].to_numpy() if "std" in table else None
    measure = table.attrs.get("measure", "importance")
    return _ranked(measure, names, columns, table["mean"].to_numpy(), spreads)


def _ranked(
    measure: str, names: list[str], columns: Indices, means: Doubles, spreads: Doubles | None = None
) -> Importances:
    order = np.argsort(-means, kind="stable")
    spreads = None if spreads is None else spreads[order]
    return Importances(measure, names, columns[order], means[order], spreads)


def _loss(view: ModelView, sample: EvalSet, scoring: Any) -> tuple[str, Callable[[Any], float]]:
    """A label for the metric, and a function that gives it for a table, with lower being better."""
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring is {scoring!r}, but it must be one name, one scorer or None.")
    if scoring is None or (view.ranks and isinstance(scoring, str)):
        measure = own_loss(view) if scoring is None else ranking(view, scoring)
        sign, change = (-1, "fall") if measure.higher_is_better else (1, "rise")
        label = f"{change} in {measure.name}"
        return label, lambda table: sign * measure.of(sample, view.outputs(table, sample))
    scorer, model, y = get_scorer(scoring), _with_offsets(view, sample), _y_of(view, sample)
    per_row = {"sample_weight": sample.weights, "qid": sample.queries}
    more = {name: values for name, values in per_row.items() if values is not None}
    name = scoring if isinstance(scoring, str) else "the score"
    return f"fall in {name}", lambda table: -float(scorer(model, table, y, **more))


def _y_of(view: ModelView, sample: EvalSet) -> Any:
    targets = list(sample.targets.T)
    if view.classes:
        targets = [x[y.astype(np.intp)] for x, y in zip(view.classes, targets, strict=True)]
    return np.column_stack(targets) if targets[1:] else targets[0]


def _with_offsets(view: ModelView, sample: EvalSet) -> Any:
    """A scorer cannot pass offsets, so it gets a copy of the estimator with them bound in."""
    if sample.offsets is None:
        return view.model
    model = copy.copy(view.model)
    of_classifier = ("predict_proba", "predict_log_proba", "decision_function")
    for name in ("predict", "score", *(of_classifier if view.classes else ())):
        method = getattr(view.model, name)
        setattr(model, name, update_wrapper(partial(method, offset=sample.offsets), method))
    return model
