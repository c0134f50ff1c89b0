"""The bags of forests and of bagging, and their out-of-bag predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score

from sapwood import _core
from sapwood._docstrings import Argument
from sapwood._model import Fitted, by_target
from sapwood._tasks import labels_of, probabilities_of
from sapwood.data._columns import Array
from sapwood.data._targets import Doubles, classes_from_fields
from sapwood.data._training_set import TrainingSet
from sapwood.data._warnings import warn
from sapwood.ensemble._ensemble import Ensemble

OOB_SCORE = Argument(["callable"], "A function ``oob_score(y_true, y_pred)`` replaces that score.")
OOB_VALIDATION = Argument(
    ["splitter", "iterable of (train, test)"],
    "It applies to the bags and the out-of-bag results. A scikit-learn splitter, which is given "
    "the groups, changes only those results.",
)
OOB_PROBABILITIES = """\
oob_decision_function_ : ndarray
    With `oob_score`: each training row's probabilities, from the trees that did not draw it.
"""
OOB_PREDICTIONS = """\
oob_prediction_ : ndarray
    With `oob_score`: each training row's prediction, from the trees that did not draw it.
"""

_BY_ROW = ("oob_decision_function_", "oob_prediction_")


def drawn_rows(ensemble: Ensemble) -> list[NDArray[np.intp]]:
    fitted = ensemble._require_fitted()
    history, rates, groups = fitted.model.history(), ensemble._draw_rates, ensemble._draw_groups
    if not (counts := history["rows"]):
        raise AttributeError(
            "estimators_samples_ is absent: a warm start had other rows, weights or groups, or "
            "another library drew them."
        )
    if "draw_rates_hash" in history and not len(rates) + len(groups):
        raise AttributeError(
            "estimators_samples_ is absent: the rows were drawn by their weights or groups, which "
            "a pickle keeps and a model file does not."
        )
    count, trees = int(counts[0]), range(fitted.model.trees())
    rows = np.arange(count) if ensemble._kept_rows is None else np.flatnonzero(ensemble._kept_rows)
    return [rows[_core.drawn_rows(fitted.model, tree, count, rates, groups)] for tree in trees]


def adopt_bagged(ensemble: Ensemble, fit: _core.Fit, training: TrainingSet | None) -> None:
    """Gives the ensemble its model, what reproduces its bags, and any out-of-bag results."""
    keep, by_row = fit.kept_rows(), {}
    if training is None or not ensemble.oob_score:
        fitted = Fitted(fit.take_model({}))
    else:
        classes = [classes_from_fields(*fields) for fields in fit.classes()]
        targets = fit.targets().reshape(-1, len(training.targets))
        scores = fit.take_out_of_bag().reshape(len(targets), -1)
        history = {"oob_score": [_score_of(ensemble.oob_score, scores, targets, classes)]}
        fitted = Fitted(fit.take_model(history))
        if keep is not None:  # no tree drew a row of weight 0
            scores, own = ensemble._scores(fitted, training.table, raw=True), scores
            scores[keep] = own
        by_row = _shaped(scores, classes)
    for name in _BY_ROW:
        ensemble.__dict__.pop(name, None)
    ensemble.__dict__.update(by_row, _kept_rows=keep, _draw_rates=fit.take_draw_rates())
    ensemble._draw_groups = fit.take_draw_groups()
    ensemble._fitted = fitted


def _score_of(scorer: Any, scores: Doubles, targets: Doubles, classes: list[Array]) -> float:
    known = ~np.isnan(scores[:, 0])
    if not known.all():
        warn(
            f"Some inputs do not have OOB scores: no tree held out {np.sum(~known)} of them. "
            "They get NaN, and are left out of oob_score_. Use more trees, or a splitter that "
            "holds out every row."
        )
    if not known.any():
        return np.nan
    truth, predicted = targets[known], scores[known]
    if classes:
        marks = [truth[:, [t]] == np.arange(len(labels)) for t, labels in enumerate(classes)]
        truth, predicted = (labels_of(by_target(classes, x)) for x in (np.hstack(marks), predicted))
    elif truth.shape[1] == 1:
        truth, predicted = truth[:, 0], predicted[:, 0]
    if callable(scorer):
        return float(scorer(truth, predicted))
    if classes:
        return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())
    return float(r2_score(truth, predicted))


def _shaped(scores: Doubles, classes: list[Array]) -> dict[str, Doubles]:
    """As scikit-learn shapes them. A target with fewer classes than another is padded with 0."""
    if not classes:
        return {"oob_prediction_": scores[:, 0] if scores.shape[1] == 1 else scores}
    each, most = probabilities_of(by_target(classes, scores)), max(map(len, classes))
    padded = [np.pad(shares, [(0, 0), (0, most - shares.shape[1])]) for shares in each]
    return {"oob_decision_function_": np.dstack(padded) if classes[1:] else each[0]}
