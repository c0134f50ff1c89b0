"""`sapwood config=train.conf`: LightGBM's tasks, run with Sapwood's booster.

Only the keys about files and tasks are read here. The rest go to `params_from_lightgbm`, which
names any that it cannot honour.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import sapwood
from sapwood import interop
from sapwood._losses import loss_of
from sapwood.cli._config import read_config
from sapwood.cli._console import log_round, progress, say
from sapwood.cli._lightgbm_files import COLUMN_KEYS, Layout, side_files
from sapwood.cli._models import Task, expected_by, load, needs_offset, task_of
from sapwood.cli._output import require_writable, write_table
from sapwood.cli._reading import sparse_columns
from sapwood.cli._rows import ReadTable, Rows, located_errors
from sapwood.cli._scores import say_scores, scores_of
from sapwood.cli._training import expected_of, fit, labelled_for, save, say_shape
from sapwood.data._columns import Array
from sapwood.data._messages import counted, listed
from sapwood.data._warnings import warn
from sapwood.ensemble._boosting import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.ensemble._ranker import GradientBoostingRanker
from sapwood.interop._from_lightgbm import read_head, sigmoid_of
from sapwood.interop._lightgbm_names import ALIASES, INERT, OBJECTIVES, canonical_name
from sapwood.interop._params import Arguments, Params, as_given

_REPORTING = {"verbosity", "metric_freq", "is_provide_training_metric"}
_KINDS_OF_RESULT = ("predict_leaf_index", "predict_contrib", "predict_raw_score")
_FILE_AND_TASK_KEYS = {
    *("task", "data", "valid", "header", "input_model", "output_model", "output_result"),
    *("snapshot_freq", "save_binary", "num_iteration_predict"),
    *_KINDS_OF_RESULT,
    *_REPORTING,
    *COLUMN_KEYS.values(),
}
_NO_EFFECT = {*INERT.split(), "save_binary"} - _REPORTING


def run_config(words: Sequence[str]) -> None:
    given, config = read_config(words)
    keys = Params("LightGBM", given, ALIASES)
    tasks = dict.fromkeys(["train", "training"], True) | dict.fromkeys(
        ["predict", "prediction", "test"], False
    )
    trains = keys.choose("task", "train", tasks)
    with warnings.catch_warnings(action=None if trains else "ignore"):
        learning = {k: v for k, v in given.items() if canonical_name(k) not in _FILE_AND_TASK_KEYS}
        is_set = "objective" in keys
        arguments = interop.params_from_lightgbm(
            learning | ({} if is_set else {"objective": "regression"})
        )
    if idle := [key for key in given if canonical_name(key) in _NO_EFFECT]:
        warn(f"these keys change no model, and do nothing here: {', '.join(idle)}.")
    if (data := _path(keys, "data")) is None:
        raise ValueError("Give data=FILE, on the command line or in the config file.")
    columns = {role: keys.take(key, "", as_given) for role, key in COLUMN_KEYS.items()}
    layout = Layout(keys.take("header", False), columns)
    try:
        if trains:
            _train(keys, arguments, layout, data, config)
        else:
            _predict(keys, layout, data, config)
    except ValueError as error:
        if " --" in str(error):
            error.add_note(
                "Options like these belong to `sapwood train`. A configuration has only "
                "categorical_feature and ignore_column."
            )
        raise


def _path(keys: Params, key: str) -> Path | None:
    return Path(keys.take(key, "", as_given)) if key in keys else None


def _input_model(path: Path) -> Any:
    model = interop.from_lightgbm(path) if read_head(path) else load(path)
    if not isinstance(model, GradientBoosting):
        raise ValueError(f"input_model is a {type(model).__name__}. Use `sapwood predict` for it.")
    return model


def _train(
    keys: Params, arguments: Arguments, layout: Layout, data: Path, config: Path | None
) -> None:
    output = _path(keys, "output_model") or Path("LightGBM_model.txt")
    valid = [Path(x.strip()) for x in keys.take("valid", "", as_given).split(",") if x.strip()]
    earlier = _path(keys, "input_model")
    sides = [side for path in (data, *valid) for side in side_files(path)]
    require_writable(output, data, config, earlier, *valid, *sides)
    if arguments.get("early_stopping") and not valid:
        keys.note("early_stopping_round", "as in LightGBM, it has no effect without valid")
        del arguments["early_stopping"], arguments["n_iter_no_change"]
    elif arguments.get("early_stopping") and valid[1:]:
        keys.note("early_stopping_round", f"Sapwood goes by {valid[0]} alone")
    if keys.take("is_provide_training_metric", False):
        arguments.setdefault("metrics", ["loss"])

    estimator = estimator_for(arguments)(**arguments)
    task = task_of(estimator)
    if earlier is None:
        rows, indexed_names = layout.training(data, task == Task.CLASSIFICATION)
        expected = expected_of(rows := labelled_for(task, rows), task)
    else:
        estimator = _continued(_input_model(earlier), estimator)
        expected = expected_by(estimator)
        # The new trees may read any column, so none may be ignored.
        expected = expected._replace(schema=replace(expected.schema, was_empty=None))
        rows, indexed_names = layout.labelled(data, expected)
    say_shape(rows)
    if task == Task.CLASSIFICATION:
        _check_classes(keys, np.unique(rows.y), data)
    if indexed_names and expected.schema.named:
        _constrain_by_name(estimator, indexed_names, expected.feature_names())
    if not isinstance(rows.X, ReadTable) and (marked := layout.indexes("categorical")):
        estimator.categorical_features = sparse_columns(list(map(str, marked)), rows.X.shape[1])
    rows = _for_task(rows, task, rows)
    validation = [_for_task(layout.labelled(path, expected)[0], task, rows) for path in valid]

    model = fit(
        estimator, rows, validation[0] if validation else None, callbacks=[_Log(keys, output)]
    )
    save(model, output)
    say(model.summary())
    for each in validation:
        say(f"Score on {each.locations.file}:")
        say_scores(scores_of(model, each))
    say(f"Saved {counted(model.n_estimators_, 'round')} to {output}, in Sapwood's format")


def _continued(model: Any, wanted: Any) -> Any:
    """LightGBM's num_iterations counts only the new rounds."""
    if type(model) is not type(wanted):
        raise ValueError(
            f"input_model is for {task_of(model)}, but the objective is for {task_of(wanted)}."
        )
    rounds = model.n_estimators_ + wanted.n_estimators
    return model.set_params(**wanted.get_params() | {"warm_start": True, "n_estimators": rounds})


def _check_classes(keys: Params, classes: Array, data: Path) -> None:
    objective = keys.take("objective", "")
    is_binary = OBJECTIVES.get(objective, objective) != "multiclass"
    most = 2 if is_binary else keys.take("num_class", len(classes))
    found = f"{data} has {counted(len(classes), 'class')}: {listed(classes.tolist())}"
    if len(classes) > most:
        keys.refuse("objective" if is_binary else "num_class", found)
    if len(classes) < most and not is_binary:
        keys.note("num_class", f"{found}, and only those are predicted")


def _constrain_by_name(estimator: Any, indexed_names: list[str], used: list[str]) -> None:
    """LightGBM's indexes also count the columns that a model with names leaves out."""
    signs, interactions = estimator.monotonic_cst, estimator.interaction_cst
    if signs is not None:
        if len(signs) != len(indexed_names):
            raise ValueError(
                f"monotone_constraints has {len(signs)} values, but it needs one for each of the "
                f"{len(indexed_names)} columns besides the label."
            )
        pairs = zip(indexed_names, signs, strict=True)
        estimator.monotonic_cst = {name: sign for name, sign in pairs if name in used}
    if interactions is not None:
        groups = interactions["groups"]
        if any(x not in range(len(indexed_names)) for group in groups for x in group):
            raise ValueError(f"interaction_constraints go from 0 to {len(indexed_names) - 1}.")
        named = [[indexed_names[x] for x in group if indexed_names[x] in used] for group in groups]
        estimator.interaction_cst = interactions | {"groups": named}


def _for_task(rows: Rows, task: Task, training: Rows) -> Rows:
    if task == Task.RANKING and rows.queries is None:
        raise ValueError(f"Ranking needs {rows.locations.file}.query, or a group_column.")
    if training.offsets is None and rows.offsets is not None:
        raise ValueError(
            f"{rows.locations.file} has an .init file, but the training data has none."
        )
    if training.offsets is not None and rows.offsets is None:
        rows = replace(rows, offsets=np.zeros((len(rows), *training.offsets.shape[1:])))
    return rows if task == Task.RANKING else replace(rows, queries=None)


class _Log:
    """Prints the metrics, and saves the snapshots, as often as the keys say."""

    def __init__(self, keys: Params, output: Path) -> None:
        self._output, self._saves = output, keys.take("snapshot_freq", -1)
        self._prints = keys.take("metric_freq", 1) if keys.take("verbosity", 1) > 0 else 0
        self._with_training = keys.take("is_provide_training_metric", False)

    def __call__(self, state: sapwood.Progress) -> None:
        done = state.rounds_done
        if self._saves > 0 and done % self._saves == 0:
            state.save(f"{self._output}.snapshot_iter_{done}")
        if self._prints > 0 and done % self._prints == 0:
            shown = {
                name: x
                for name, x in state.metrics.items()
                if self._with_training or not name.startswith("train_")
            }
            log_round(done, state.n_estimators, shown)


def _predict(keys: Params, layout: Layout, data: Path, config: Path | None) -> None:
    if (path := _path(keys, "input_model")) is None:
        raise ValueError("task=predict needs input_model=FILE.")
    output = _path(keys, "output_result") or Path("LightGBM_predict_result.txt")
    require_writable(output, data, path, config)
    model, head = _input_model(path), read_head(path)
    label = layout.columns["target"] or head.get("label_index", "")
    layout = replace(layout, columns=layout.columns | {"target": label})
    rows = layout.unlabelled(data, expected_by(model))
    with located_errors(rows):
        results = _results(keys, model, head, rows).reshape(len(rows), -1)
    write_table(output, None, list(results.T), "\t")
    progress(f"Wrote {counted(len(rows), 'row')} to {output}")


def _results(keys: Params, model: Any, head: dict[str, str], rows: Rows) -> Array:
    """`head` is empty unless LightGBM saved the model."""
    kind = next((key for key in _KINDS_OF_RESULT if keys.take(key, False)), None)
    wanted = int(head.get("num_class", keys.take("num_class", 1)))
    is_paired = head.get("objective") == "multiclass num_class:2"  # imported as two rounds each
    asked = keys.take("num_iteration_predict", -1) * (2 if is_paired else 1)
    rounds = asked if 0 < asked < model.n_estimators_ else None
    if kind == "predict_leaf_index":
        keys.note(kind, "Sapwood numbers all of a tree's nodes, level by level")
        return np.asarray(model.apply(rows.X)[:, :rounds])
    if kind and (is_paired if head else wanted == 2):
        keys.refuse(kind, "Sapwood gives two classes one score, and not one each")
    # LightGBM's raw score sums a forest's trees, and is not yet multiplied by `sigmoid`.
    scale = (rounds or model.n_estimators_ if "average_output" in head else 1) / sigmoid_of(head)
    if kind == "predict_contrib":
        if rounds:
            keys.refuse("num_iteration_predict", "Sapwood explains a model with all its rounds")
        values = np.atleast_3d(model.shap_values(rows.X))
        base = np.broadcast_to(model.expected_value_, values[:, :1].shape)
        return np.asarray(scale * np.concatenate([values, base], axis=1).transpose(0, 2, 1))
    offset = None
    if needs_offset(model):
        warn("as in LightGBM, the predictions leave out the initial scores.")
        offset = 0
    if kind == "predict_raw_score" or task_of(model) != Task.CLASSIFICATION:
        scores: Array = model._predict(model._require_fitted(), rows.X, bool(kind), offset, rounds)
        return scores * scale if kind else scores
    probabilities: Array = model.predict_proba(rows.X, offset=offset, n_estimators=rounds)
    if len(model._require_fitted().classes) > 1:  # an imported multiclassova model
        return probabilities
    classes = model.classes_
    if len(classes) == 2 and wanted < 2:
        return probabilities[:, 1]
    if classes.dtype.kind in "iu" and classes.min() >= 0 and classes.max() < max(wanted, 1000):
        width = max(wanted, int(classes.max()) + 1)
        by_label = np.zeros((len(rows), width))  # a class absent from training keeps its column
        by_label[:, classes] = probabilities
        return by_label
    return probabilities


def estimator_for(arguments: Arguments) -> Any:
    """The booster class that takes these translated arguments."""
    others = {"classification": GradientBoostingClassifier, "ranking": GradientBoostingRanker}
    return others.get(loss.task if (loss := loss_of(arguments)) else "", GradientBoostingRegressor)
