"""A stack's folds, and its members' fits where they need the groups and the time.

scikit-learn's stack gives its members only weights, and needs folds that hold out every row once.
So with groups, a time, counts or a splitter in `validation`, the members are fitted and
cross-validated here, and scikit-learn fits only the final estimator.
"""

from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_predict
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.parallel import Parallel, delayed

from sapwood import _core
from sapwood._model import family_of
from sapwood._settings import Value, checked_jobs
from sapwood._training import Job, named_columns
from sapwood._validation import Fold, folds_of, is_splitter, validation_word
from sapwood.data._columns import Mask
from sapwood.data._gpu import is_on_gpu
from sapwood.data._related import is_name
from sapwood.data._training_set import TrainingSet
from sapwood.ensemble._folds import shuffled_folds

_DEFAULT_FOLDS = 5


class StackFolds:
    """`related` has whichever of groups and time the caller gave."""

    def __init__(
        self, stack: Any, X: Any, y: Any, fit_params: dict[str, Any], related: dict[str, Any]
    ) -> None:
        self._stack, self._X, self._y = stack, X, y
        self._fit_params, self._related = fit_params, related
        self._routes = get_config()["enable_metadata_routing"]
        self.cv, self.features = _chosen_cv(stack), X  # the features lack any column of groups
        self.final_weights = fit_params.get("sample_weight")
        self.findings: dict[str, Value] = {}
        self.fits_members = bool(related) or is_splitter(stack.validation)
        if self.fits_members:
            self._training = self._read()
            self.findings |= named_columns(self._training.table)
        if is_name(related.get("groups")):
            self.features = self._without_groups()

        if is_splitter(self.cv):
            self.findings["validation"] = "splitter"
            if self.fits_members:
                name = "validation" if stack.cv is None else "cv"
                self._partition(folds_of(self.cv, name, self._training))
        elif isinstance(self.cv, Integral) and (count := int(self.cv)) > 1:
            if stack.validation == "shuffle" or not self._take_related_folds(count):
                self.cv = shuffled_folds(count, y, is_classifier(stack))
                self.findings = {"validation": "shuffle", "folds": count, **self.findings}
        else:  # "prefit", or what scikit-learn will refuse
            self.fits_members = False

    def _read(self) -> TrainingSet:
        stack, weights = self._stack, self._fit_params.get("sample_weight")
        options: dict[str, Any] = {"several_targets": is_classifier(stack), **self._related}
        owner = type(stack).__name__
        return TrainingSet(self._X, self._y, weights, is_classifier(stack), owner, **options)

    def _without_groups(self) -> Any:
        table, frame = self._training.table, nw.from_native(self._X, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            return table
        position = table.named_columns.groups_position
        return frame[:, [i for i in range(frame.shape[1]) if i != position]].to_native()

    def _take_related_folds(self, count: int) -> bool:
        """Whether the rows have groups or a time, given or found."""
        if not self._related and is_on_gpu(self._X):
            return False
        try:
            self._training = self._training if self._related else self._read()
            job = Job("", {}, self._training, n_jobs=checked_jobs(None))
            kept, folds, findings = _core.cross_prediction_folds(job, count)
        except (TypeError, ValueError):
            if self._related:
                raise
            # Members of other libraries may take what Sapwood cannot read, such as documents.
            # If the input is at fault, the members say so.
            return False
        self.findings |= findings
        self.fits_members |= findings["validation"] == "counts"
        if not folds:
            return False
        rows = sum(len(held_out) for _, held_out in folds)
        self.cv, self.findings = folds, self.findings | {"folds": len(folds), "held_out_rows": rows}
        if kept is not None:  # the rows of weight 0 join any fold, since they count for nothing
            numbers = np.flatnonzero(kept)
            self.cv = [(numbers[training], numbers[held_out]) for training, held_out in folds]
            self.cv[0] = self.cv[0][0], np.append(self.cv[0][1], np.flatnonzero(~kept))
        return True

    def _partition(self, folds: list[Fold]) -> None:
        """A row counts where it is first held out. One that never is gets no final weight."""
        is_left: Mask = np.ones(self._training.table.rows, bool)
        self.cv = []
        for training, held_out in folds:
            if len(fresh := np.unique(held_out[is_left[held_out]])):
                self.cv.append((training, fresh))
                is_left[fresh] = False
        if not self.cv:
            raise ValueError("the splitter gave no rows to hold out.")
        self.findings |= {"folds": len(self.cv), "held_out_rows": int(np.sum(~is_left))}
        if is_left.any():
            self.cv[0] = self.cv[0][0], np.append(self.cv[0][1], np.flatnonzero(is_left))
            weights = self._training.weights
            self.final_weights = np.where(is_left, 0.0, 1.0 if weights is None else weights)

    def fitted_members(self) -> list[tuple[str, Any]]:
        """Each is fitted on all the rows."""
        members, y = self._stack.estimators, self._coded_y()
        fits = {
            name: delayed(_fit)(clone(member), *self._inputs(name, member, self._related), y)
            for name, member in members
            if member != "drop"
        }
        fitted = dict(zip(fits, Parallel(self._stack.n_jobs)(fits.values()), strict=True))
        return [(name, fitted.get(name, "drop")) for name, _ in members]

    def held_out_predictions(self, methods: list[str]) -> list[Any]:
        """What each member predicts for each row, when it is fitted without that row's fold."""
        stack, y, predictions = self._stack, self._coded_y(), []
        folds = self.cv if isinstance(self.cv, list) else list(self.cv.split(y, y))
        # A fold that learns from one group, or one time, can hold none of its own out.
        related = {
            name: value
            for name, value in self._related.items()
            if all(self._has_several(name, rows) for rows, _ in folds)
        }
        predict = _predict_counts if self.findings["validation"] == "counts" else cross_val_predict
        options = {"cv": folds, "n_jobs": stack.n_jobs, "verbose": stack.verbose}
        members = [pair for pair in stack.estimators if pair[1] != "drop"]
        for (name, given), method in zip(members, methods, strict=True):
            with config_context(enable_metadata_routing=self._routes):
                X, params = self._inputs(name, member := clone(given), related)
                if family_of(member) and self._routes:
                    member.set_fit_request(**dict.fromkeys(related, True))
                own = predict(member, X, y, method=method, params=params, **options)
            predictions.append(own)
        return predictions

    def _has_several(self, name: str, rows: Any) -> bool:
        weights = self._training.weights
        ranks = getattr(self._training, name)[rows if weights is None else rows[weights[rows] > 0]]
        return len(np.unique(ranks)) > 1

    def _coded_y(self) -> Any:
        """scikit-learn gives a classifier's members the places of the labels."""
        if not is_classifier(self._stack):
            return self._training.targets[0].values
        columns = [target.values.astype(np.intp) for target in self._training.targets]
        return np.column_stack(columns) if columns[1:] else columns[0]

    def _inputs(self, name: str, member: Any, related: dict[str, Any]) -> tuple[Any, Any]:
        """A member's X and fit parameters. Another library's gets what it requests."""
        params, ranks = self._fit_params, {x: getattr(self._training, x) for x in related}
        if self._routes:
            params = dict(process_routing(self._stack, "fit", **params)[name]["fit"])
        elif unknown := params.keys() - {"sample_weight"}:
            raise ValueError(f"fit takes {min(unknown)} only with enable_metadata_routing=True.")
        if not family_of(member):
            wanted = get_routing_for_object(member).consumes("fit", ranks) if self._routes else ()
            return self.features, params | {x: ranks[x] for x in wanted}
        own = {x: given if is_name(given) else ranks[x] for x, given in related.items()}
        return self._X if "groups" in own else self.features, params | own


def _chosen_cv(stack: Any) -> Any:
    word = validation_word(stack.validation)
    if is_splitter(stack.validation):
        if stack.cv is not None:
            raise ValueError("validation is a splitter, so cv must be None. Give one or the other.")
        return stack.validation
    if word == "shuffle" and is_splitter(stack.cv):
        raise ValueError("cv is a splitter, so validation must be 'auto'. Give one or the other.")
    return _DEFAULT_FOLDS if stack.cv is None else stack.cv


def _predict_counts(
    member: Any, X: Any, y: Any, cv: list[Fold], params: dict[str, Any], **options: Any
) -> Any:
    """Each fold holds out one of the cases that a row's weight counts, and learns from the rest.

    With the whole row gone, the rows left in its cell would all have other targets.
    """
    if params.keys() != {"sample_weight"}:  # metadata routing has given it other things
        return cross_val_predict(member, X, y, cv=cv, params=params, **options)
    counts, size = np.asarray(params["sample_weight"], np.float64), len(y)
    twice, weights, folds = np.tile(np.arange(size), 2), np.append(counts, counts - 1), []
    for _, held_out in cv:
        training = np.arange(size)
        training[held_out] += size
        folds.append((training[weights[training] > 0], np.append(held_out, held_out + size)))
    params = params | {"sample_weight": weights}
    X = _safe_indexing(X, twice)
    found = cross_val_predict(member, X, y[twice], cv=folds, params=params, **options)
    return [each[:size] for each in found] if isinstance(found, list) else found[:size]


def _fit(member: Any, X: Any, params: dict[str, Any], y: Any) -> Any:
    member.fit(X, y, **params)
    return member
