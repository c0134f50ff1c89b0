"""What forests and bagging add to an ensemble: bags, and the rows that each leaves out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score

from sapwood import _core
from sapwood._model import Fitted, by_target
from sapwood._predicting import labels_of, probabilities_of
from sapwood._settings import Value
from sapwood.data._columns import Array, Mask
from sapwood.data._targets import Doubles, classes_from_fields
from sapwood.data._training_set import TrainingSet
from sapwood.data._warnings import warn
from sapwood.ensemble._ensemble import Ensemble

BAG_PARAMETERS = """\
    max_samples : int or float, optional
        How many rows to draw for each tree, or that share of them. By default as many as there are.
    oob_score : bool or callable, default=False
        Whether to predict each row with the trees that did not draw it. That gives `oob_score_`,
        the accuracy or R squared or else ``oob_score(y_true, y_pred)``, and
        `oob_decision_function_` or `oob_prediction_`.
    warm_start : bool, default=False
        Whether a further fit keeps the trees, and adds to them up to `n_estimators`.
"""

OUT_OF_BAG_SHARES = """
    Attributes
    ----------
    oob_decision_function_ : ndarray
        With `oob_score`: each training row's probabilities, from the trees that did not draw it.
"""
OUT_OF_BAG_MEANS = """
    Attributes
    ----------
    oob_prediction_ : ndarray
        With `oob_score`: each training row's prediction, from the trees that did not draw it.
"""

_BY_ROW = ("oob_decision_function_", "oob_prediction_")


class Bagged(Ensemble):
    bootstrap: bool
    oob_score: Any
    _kept_rows: Mask | None = None  # those that had weight, if not all
    _draw_rates: Doubles = np.zeros(0)  # by kept row, if weights drove the draws

    @property
    def oob_score_(self) -> float:
        """The score of the out-of-bag predictions. Every row that has one counts alike."""
        return float(self._history("oob_score", "oob_score was False")[0])

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        """The rows drawn for each tree. After `load`, rows of weight 0 take no number."""
        fitted = self._require_fitted()
        history, rates = fitted.model.history(), self._draw_rates
        if not (counts := history["rows"]):
            raise AttributeError(
                "estimators_samples_ is absent: a warm start had other rows or weights, or another "
                "library drew them."
            )
        if "draw_rates_hash" in history and not len(rates):
            raise AttributeError(
                "estimators_samples_ is absent: the rows were drawn by their weights, which a "
                "pickle keeps and a model file does not."
            )
        count, trees = int(counts[0]), range(fitted.model.trees())
        rows = np.arange(count) if self._kept_rows is None else np.flatnonzero(self._kept_rows)
        return [rows[_core.drawn_rows(fitted.model, tree, count, rates)] for tree in trees]

    def _converted(self) -> dict[str, Value]:
        if not (callable(self.oob_score) or self.oob_score in (True, False)):
            raise ValueError(
                f"oob_score is {self.oob_score!r}, but it must be True, False or a function."
            )
        return {"oob_score": bool(self.oob_score)}

    def _finish(self, fit: _core.Fit, training: TrainingSet | None = None) -> None:
        keep, by_row = fit.kept_rows(), {}
        if training is None or not self.oob_score:
            fitted = Fitted(fit.take_model({}))
        else:
            classes = [classes_from_fields(*fields) for fields in fit.classes()]
            targets = fit.targets().reshape(-1, len(training.targets))
            scores = fit.take_out_of_bag().reshape(len(targets), -1)
            history = {"oob_score": [self._score_of(scores, targets, classes)]}
            fitted = Fitted(fit.take_model(history))
            if keep is not None:  # no tree drew a row of weight 0
                scores, own = self._scores(fitted, training.table, raw=True), scores
                scores[keep] = own
            by_row = _shaped(scores, classes)
        for name in _BY_ROW:
            self.__dict__.pop(name, None)
        self.__dict__.update(by_row, _kept_rows=keep, _draw_rates=fit.take_draw_rates())
        self._fitted = fitted

    def _score_of(self, scores: Doubles, targets: Doubles, classes: list[Array]) -> float:
        known = ~np.isnan(scores[:, 0])
        if not known.all():
            warn(
                f"Some inputs do not have OOB scores: every tree drew {np.sum(~known)} of them. "
                "They get NaN, and are left out of oob_score_. Use more trees."
            )
        if not known.any():
            return np.nan
        truth, predicted = targets[known], scores[known]
        if classes:
            marks = [truth[:, [t]] == np.arange(len(labels)) for t, labels in enumerate(classes)]
            truth, predicted = (
                labels_of(by_target(classes, x)) for x in (np.hstack(marks), predicted)
            )
        elif truth.shape[1] == 1:
            truth, predicted = truth[:, 0], predicted[:, 0]
        if callable(self.oob_score):
            return float(self.oob_score(truth, predicted))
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
