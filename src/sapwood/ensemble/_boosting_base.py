"""What the gradient boosting estimators share: the fit, and predicting with some of the rounds."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags

from sapwood import _core, _dask
from sapwood._constraints import interaction_argument, monotone_argument
from sapwood._dask import computed_together
from sapwood._dataset import Dataset
from sapwood._estimator import TreeEstimator
from sapwood._model import Fitted
from sapwood._settings import FOREST_SETTING, OFFSET_SETTING, SPARSE_SETTING, checked_jobs
from sapwood._tuned_lists import crosses_argument
from sapwood._validation import is_splitter
from sapwood.data._gpu import (
    array_module,
    as_cupy,
    is_dask,
    is_on_gpu,
    on_gpu_of,
    on_host,
    on_host_for,
    wait_for_stream,
)
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles, read_offsets
from sapwood.data._warnings import warn
from sapwood.ensemble._boosting_fit import BoostingArguments, BoostingFit, Rows
from sapwood.ensemble._boosting_inert import warn_of_inert_settings
from sapwood.ensemble._progress import Callback, check_callbacks, run_rounds, save_checkpoints
from sapwood.explain._tree import Tree

_ROUNDS_PER_MARGIN_CHECK = 10  # under stop_margin
_NOT_ARGUMENTS = (OFFSET_SETTING, SPARSE_SETTING, FOREST_SETTING, _core.ROUNDS_SETTING)


class GradientBoosting(TreeEstimator):
    validation: Any
    warm_start: bool
    _family = _core.BOOSTING_FAMILY

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> Self:
        """Fit the model.

        If the fit fails, the estimator keeps any earlier model. If it is interrupted with Ctrl-C,
        the estimator keeps the rounds that were finished, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : array, sparse matrix, pandas, polars or Arrow table, array on a GPU, or Dataset
            It may also be a Dask array or frame, to train on the active Client's workers.
            Text, categories, dates and missing values need no preparation.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Several columns of labels must each hold 0 and 1. A Dataset has its own y.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is as if absent. Weights whose mean is below 1 are scaled to mean 1.
        groups : str or array-like of shape (n_samples,), optional
            Each row's group, such as its customer, when the rows to predict will be of new groups.
            The fit holds out whole groups. A column that is named here is not learnt from, and is
            not needed at prediction.
        time : str or array-like of shape (n_samples,), optional
            Each row's time, when the rows to predict will be later ones: numbers, dates, ISO 8601
            text or ordered categories. The fit holds out later rows than it learns from. A column
            that is named here is still learnt from.
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), optional
            A term added to each row's raw score, such as the logarithm of an exposure, or another
            model's scores. Prediction then needs an offset too.
        X_val, y_val, sample_weight_val, offset_val : optional
            Rows that are scored after each round, for `history_` and early stopping.
        callbacks : list of callable, optional
            Each is called with a `Progress` after each round. Returning True ends the fit.

        Returns
        -------
        self
        """
        per_row = {"y": y, "sample_weight": sample_weight, "offset": offset, "qid": None}
        per_row |= {"groups": groups, "time": time}
        for_val = {
            "y": y_val,
            "sample_weight": sample_weight_val,
            "offset": offset_val,
            "qid": None,
        }
        return self._fit(X, per_row, X_val, for_val, callbacks)

    def _fit(
        self,
        X: Any,
        per_row: dict[str, Any],
        X_val: Any,
        per_row_val: dict[str, Any],
        callbacks: Sequence[Callback] | None,
    ) -> Self:
        arguments, checked = BoostingArguments(self), check_callbacks(callbacks)
        earlier = self._fitted if self.warm_start else None
        warn_of_inert_settings(self, arguments.settings, has_validation=X_val is not None)
        if arguments.settings["early_stopping"]:
            arguments.require_stopping_metric()
        if X_val is None and (stray := [k for k, x in per_row_val.items() if x is not None]):
            raise ValueError(f"{stray[0]}_val needs X_val, which is None.")
        if X_val is not None and is_splitter(self.validation):
            raise ValueError("validation is a splitter, and X_val is given. Give one or the other.")
        if earlier and isinstance(X, Dataset) and (again := X._binned_like(earlier.model)) is not X:
            X = again
            X_val = X_val._binned_like(earlier.model, X) if isinstance(X_val, Dataset) else X_val
        rows = Rows(X, per_row), None if X_val is None else Rows(X_val, per_row_val)
        if is_dask(X):
            with _dask.backend.boosting_fit(arguments, *rows, bool(checked)) as on_cluster:
                return self._run(on_cluster, arguments, checked)
        if is_dask(X_val):
            X_val, *vectors = computed_together(X_val, [X_val, *per_row_val.values()])
            rows = rows[0], Rows(X_val, dict(zip(per_row_val, vectors, strict=True)))
        with arguments.device.fitting(X=X, X_val=X_val):
            # No variable here holds the fit, so its memory is freed before this block is left.
            return self._run(arguments.local_fit(*rows, earlier), arguments, checked)

    def _run(self, fit: BoostingFit, arguments: BoostingArguments, checked: list[Callback]) -> Self:
        if fit.finished():
            warn(f"warm_start adds no round: the model already has n_estimators={fit.rounds()}.")
        callbacks = list(map(arguments.device.on_callers_gpu, checked))
        snapshot = arguments.device.on_own_gpu(fit.snapshot)
        try:
            run_rounds(fit, callbacks, arguments.verbose, arguments.deadline, snapshot, fit.workers)
        except KeyboardInterrupt:
            if fit.rounds_done():
                self._adopt(fit.snapshot())
            raise
        save_checkpoints(checked, model := fit.model())
        return self._adopt(model)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model. Under early stopping it ends at the best round."""
        return _core.rounds_of(self._require_fitted().model)

    @property
    def learning_rate_(self) -> float:
        """The learning rate that was given, or picked. `settings_` has all such values."""
        return float(self._require_fitted().settings["learning_rate"])

    @property
    def history_(self) -> dict[str, NDArray[np.float64]]:
        """Each logged metric after each round that ran, such as "validation_log_loss".

        A name such as "trial_log_loss" holds the curve of the trial that picked the settings.
        """
        return {name: np.array(x) for name, x in self._require_fitted().model.history().items()}

    @property
    def coef_(self) -> Doubles:
        """With booster="linear": each column's slope, for each raw score if there are several.

        A categorical column has 0 here, and its coefficients in `category_coef_`.
        """
        model = self._linear_model("coef_")
        slopes = np.reshape(model.slopes(), (-1, model.width(True))).T
        return slopes[0] if len(slopes) == 1 else slopes

    @property
    def category_coef_(self) -> dict[str, dict[str, Any]]:
        """With booster="linear": what each category adds to the raw scores, by column and level."""
        model, features = (
            self._linear_model("category_coef_"),
            self._require_fitted().schema.features,
        )
        tables = {
            i: np.zeros((len(x.levels), model.width(True)))
            for i, x in enumerate(features)
            if x.levels
        }
        for tree in map(model.tree, range(model.trees())):
            if (table := tables.get(int(tree["rule_feature"][0]))) is not None:
                levels, branches = np.split(tree["level_words"], 2)
                table[levels, tree["first_output"]] = tree["values"][1 + branches]
        return {
            features[i].name: dict(
                zip(features[i].levels, x if x.shape[1] > 1 else x[:, 0].tolist(), strict=True)
            )
            for i, x in tables.items()
        }

    @property
    def intercept_(self) -> Any:
        """With booster="linear": the raw score, or scores, of a row of zeros."""
        scores = self._linear_model("intercept_").base_scores()
        return np.array(scores) if scores[1:] else scores[0]

    def _linear_model(self, attribute: str) -> _core.Model:
        if not _is_linear(fitted := self._require_fitted()):
            raise AttributeError(f"{attribute} is absent: booster is not 'linear'.")
        return fitted.model

    def _predict(
        self, fitted: Fitted, X: Any, raw: bool, offset: Any, n_estimators: Any, margin: Any = None
    ) -> Doubles:
        if SPARSE_SETTING in fitted.settings:  # tested here, since a call would slow down one row
            fitted.check_absent_entries(sparse.issparse(X))
        if offset is None and n_estimators is None and margin is None:
            _require_offset(fitted, offset)
            return self._scores(fitted, X, raw=raw)
        rounds = _core.rounds_of(fitted.model)
        if n_estimators is not None or margin is not None:
            _require_trees(fitted, "n_estimators" if margin is None else "stop_margin")
        if n_estimators is not None and not (
            isinstance(n_estimators, Integral) and 0 <= int(n_estimators) <= rounds
        ):
            raise ValueError(
                f"n_estimators is {n_estimators!r}, but it must be from 0 to the model's {rounds}."
            )
        if margin is not None and not (isinstance(margin, Real) and float(margin) > 0):
            raise ValueError(
                f"stop_margin is {margin!r}, but it must be a number above 0, or None."
            )
        table = open_table(X)
        end = fitted.model.trees() if n_estimators is None else int(n_estimators)
        with on_gpu_of(table.gpu_array):
            start = _starting_scores(fitted, table, offset)
            if (used := _fraction_of_forest(fitted, end)) < 1:
                batches = self._batches(fitted, table)
                start = self._add_rounds(fitted, batches, start * used, True, (0, end), margin)
                start, end = start / used, 0
            batches = self._batches(fitted, table)
            return self._add_rounds(fitted, batches, start, raw, (0, end), margin)

    def _stages(self, fitted: Fitted, X: Any, raw: bool, offset: Any) -> Iterator[Doubles]:
        _require_trees(fitted, "staged prediction")
        table = open_table(X)
        with on_gpu_of(table.gpu_array):
            scores = start = _starting_scores(fitted, table, offset)
            kept = None if table.parts else list(self._batches(fitted, table))
        for done in range(_core.rounds_of(fitted.model)):
            with on_gpu_of(table.gpu_array):  # left before each yield, for the caller's sake
                batches = kept or self._batches(fitted, table)
                scores = self._add_rounds(fitted, batches, scores, True, (done, done + 1))
                used = _fraction_of_forest(fitted, done + 1)
                stage = scores if used == 1 else start + (scores - start) / used
                batches = kept or self._batches(fitted, table)
                stage = self._add_rounds(fitted, batches, stage, raw, (0, 0))
            yield stage

    def _add_rounds(
        self,
        fitted: Fitted,
        batches: Any,
        start: Doubles,
        raw: bool,
        rounds: tuple[int, int],
        margin: Any = None,
    ) -> Doubles:
        """Adds the trees of a range of rounds to the scores in `start`, on their device."""
        xp, done = array_module(start), 0
        out: Doubles = xp.empty((len(start), fitted.model.width(raw)), np.float64)
        model = fitted.model_for(None if xp is np else start)
        if xp is not np:
            wait_for_stream()
        for batch in batches:
            rows = slice(done, done := done + batch.rows)
            model.predict_rounds(
                batch,
                out[rows],
                checked_jobs(self.n_jobs),
                raw,
                rounds,
                start[rows],
                margin or 0,
                _ROUNDS_PER_MARGIN_CHECK,
            )
        return out

    def _batches(self, fitted: Fitted, table: Table) -> Iterator[_core.Batch]:
        return fitted.batches(table, type(self).__name__)

    def _leaves(self, fitted: Fitted, X: Any) -> NDArray[np.int32]:
        fitted.check_absent_entries(sparse.issparse(X))
        return super()._leaves(_require_trees(fitted, "apply"), X)

    def _leaves_by_round(self, X: Any) -> NDArray[np.int32]:
        fitted = self._require_fitted()
        leaves, per_round = self._leaves(fitted, X), fitted.model.trees_per_round()
        return leaves.reshape(len(leaves), leaves.shape[1] // per_round, per_round)

    def _shown_tree(self, index: int) -> Tree:
        _require_trees(self._require_fitted(), "showing a tree")
        return super()._shown_tree(index)

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = super()._arguments_of(fitted)
        if names := arguments.get("metrics"):
            arguments["metrics"] = names.split(",")
        for name in arguments.keys() & {"quantile", "interaction_cst"}:
            arguments[name] = json.loads(arguments[name])
        if members := arguments.get("blend"):
            arguments["blend"] = json.loads(members)
        if crosses := arguments.get("cross_features"):
            arguments["cross_features"] = crosses_argument(crosses, fitted.schema)
        if "monotonic_cst" in arguments:
            arguments["monotonic_cst"] = monotone_argument(arguments["monotonic_cst"], fitted)
        if (position := arguments.get("id_feature")) is not None:
            arguments["id_feature"] = fitted.schema.marking([position])[0]
        if isinstance(groups := arguments.get("interaction_cst"), list):
            arguments["interaction_cst"] = interaction_argument(groups, fitted.schema)
        return {k: v for k, v in arguments.items() if k not in _NOT_ARGUMENTS}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._task != "ranking"
        return tags


def _is_linear(fitted: Fitted) -> bool:
    return fitted.settings.get("booster") == "linear"


def _fraction_of_forest(fitted: Fitted, rounds: int) -> float:
    """For an imported forest: dividing the sum of its first rounds by this gives their mean."""
    averaged = int(fitted.settings.get(FOREST_SETTING, 0))
    return rounds / averaged if 0 < rounds < averaged else 1


def _require_trees(fitted: Fitted, what: str) -> Fitted:
    if _is_linear(fitted):
        raise ValueError(
            f"{what} needs trees, and a model with booster='linear' has none. See coef_."
        )
    return fitted


def _require_offset(fitted: Fitted, offset: Any) -> None:
    if offset is None and OFFSET_SETTING in fitted.settings:
        raise ValueError(
            "The model was fitted with an offset. Pass these rows' offset, or offset=0."
        )


def _starting_scores(fitted: Fitted, table: Table, offset: Any) -> Doubles:
    _require_offset(fitted, offset)
    xp, base_scores = array_module(table.gpu_array), fitted.model.base_scores()
    scores: Doubles = xp.empty((table.rows, len(base_scores)), np.float64)
    scores[:] = xp.array(base_scores)
    if offset is not None:
        offsets = _offsets_beside(table, offset)
        if offsets.shape[1] != scores.shape[1] and not np.isscalar(offset):
            raise ValueError(
                f"offset must have {scores.shape[1]} for each row: one for each raw score."
            )
        scores += offsets
    return scores


def _offsets_beside(table: Table, offset: Any) -> Any:
    """By row and output, on the table's device. A scalar may come back as a single row."""
    xp = array_module(table.gpu_array)
    if xp is not np and is_on_gpu(offset) and not hasattr(offset, "columns"):
        given = xp.asarray(as_cupy(offset))
        if given.dtype.kind in "biuf" and given.shape[:1] == (table.rows,) and given.ndim <= 2:
            given = (given if given.ndim == 2 else given[:, None]).astype(np.float64)
            if (xp.abs(given) <= _core.LARGEST_TARGET).all():
                return given
        offset = on_host(offset)  # where the fault is found and named
    elif xp is not np and np.isscalar(offset):
        table = replace(table, rows=1)
    if is_on_gpu(offset):
        offset = on_host_for("Reading this offset", offset, "offset")
    offsets: Any = read_offsets(offset, "offset", table)
    return xp.asarray(offsets.T)
