"""The commands that take a saved model: `sapwood predict`, `evaluate`, `inspect` and `export`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_regressor

import sapwood
from sapwood import interop
from sapwood.cli._console import say, say_table
from sapwood.cli._dialect import Dialect
from sapwood.cli._libsvm import SparseFile
from sapwood.cli._models import Task, fitted, load, opened_for, quantiles_of, task_of
from sapwood.cli._output import require_writable, write_batches, writing
from sapwood.cli._reading import Roles, batches_like, rows_like
from sapwood.cli._rows import Rows, located_errors
from sapwood.cli._scores import say_scores, scores_of
from sapwood.data._columns import Array
from sapwood.data._messages import counted, listed, one_line
from sapwood.explain._formatting import level_text

Named: TypeAlias = list[tuple[str, Array]]

_MAX_COLUMNS_SHOWN = 100
_STACKS = (sapwood.StackingClassifier, sapwood.StackingRegressor)


class Export(StrEnum):
    ONNX = "onnx"
    TREELITE = "treelite"
    SQL = "sql"
    JSON = "json"
    TEXT = "text"
    DOT = "dot"


_BY_SUFFIX = {f".{each}": each for each in Export} | {".tl": Export.TREELITE, ".txt": Export.TEXT}


def predict(
    path: Path,
    data: Path,
    dialect: Dialect,
    roles: Roles,
    *,
    output: Path | None,
    interval: float | None,
    shap: bool,
) -> None:
    require_writable(output, path, data)
    model = load(path)
    if interval is not None and (isinstance(model, _STACKS) or not is_regressor(model)):
        raise ValueError(f"A {type(model).__name__} gives no --interval.")
    if interval is not None and not model._require_fitted().model.calibration():
        raise ValueError(
            "--interval needs the model's errors on held-out rows. Train a booster with no "
            "n_estimators or with --set early_stopping=true, or a forest with --set oob_score=true."
        )
    with opened_for(model, data, dialect, roles) as reading:
        answers = (_output_columns(model, rows, interval, shap) for rows in batches_like(*reading))
        write_batches(output, answers)


def _output_columns(model: Any, rows: Rows, interval: float | None, shap: bool) -> Named:
    with located_errors(rows):
        columns = rows.kept + _predictions(model, rows)
        if interval is not None:
            ends = model.predict_interval(rows.X, interval, **rows.for_predict())
            columns += _named_columns("lower", ends[..., 0]) + _named_columns("upper", ends[..., 1])
        if shap:
            columns += _shap_values(model, rows)
    return columns


def _predictions(model: Any, rows: Rows) -> Named:
    if isinstance(model, sapwood.MultiGrainedScanner):
        return list(zip(model.get_feature_names_out(), model.transform(rows.X).T, strict=True))
    predicted = model.predict(rows.X, **rows.for_predict())
    columns = _named_columns("prediction", predicted, quantiles_of(model))
    if task_of(model) != Task.CLASSIFICATION:
        return columns
    probabilities = model.predict_proba(rows.X, **rows.for_predict())
    if not isinstance(probabilities, list):
        return columns + _named_columns("probability", probabilities, model.classes_.tolist())
    for target, (each, classes) in enumerate(zip(probabilities, model.classes_, strict=True)):
        columns += _named_columns(f"probability_{target}", each, classes.tolist())
    return columns


def _shap_values(model: Any, rows: Rows) -> Named:
    values = model.shap_values(rows.X)
    base = np.broadcast_to(model.expected_value_, values[:, 0].shape)
    classes = model.classes_ if task_of(model) == Task.CLASSIFICATION else None
    outputs = classes.tolist() if isinstance(classes, np.ndarray) else quantiles_of(model)
    columns = _named_columns("expected_value", base, outputs)
    for position, feature in enumerate(fitted(model).schema.features):
        columns += _named_columns(f"shap_{feature.name}", values[:, position], outputs)
    return columns


def _named_columns(name: str, values: Array, suffixes: Sequence[Any] = ()) -> Named:
    if values.ndim == 1:
        return [(name, values)]
    pairs = zip(suffixes or range(values.shape[1]), values.T, strict=True)
    return [(f"{name}_{suffix}", cells) for suffix, cells in pairs]


def evaluate(path: Path, data: Path, dialect: Dialect, roles: Roles) -> None:
    if isinstance(model := load(path), sapwood.MultiGrainedScanner):
        raise ValueError(f"A {type(model).__name__} makes no predictions to score.")
    with opened_for(model, data, dialect, roles) as reading:
        if not (roles.target or isinstance(reading[1], SparseFile)):
            raise ValueError("Give --target, the column with the true values.")
        rows = rows_like(*reading, streams=True)
    scores = scores_of(model, rows)
    say(f"Score on {rows.locations.file}, {counted(len(rows), 'row')}:")
    say_scores(scores)


def inspect(path: Path) -> None:
    state = fitted(model := load(path))
    trees = _tree_count(state.model)
    say(f"{type(model).__name__}: {counted(trees, 'tree')}, {path.stat().st_size:,} bytes")
    for classes in state.classes:
        say(f"Classes: {listed(classes.tolist())}")
    say(model.summary())

    features = state.schema.features
    gains = None if isinstance(model, _STACKS) else model.feature_importances_
    order = np.arange(len(features)) if gains is None else np.argsort(-gains, kind="stable")
    say(f"{counted(len(features), 'column')}, by {'name' if state.schema.named else 'position'}:")
    table = [["name", "" if gains is None else "importance", "kind"]]
    for position in order[:_MAX_COLUMNS_SHOWN].tolist():
        name, kind, levels, ordered, _ = features[position]
        held = kind.phrase
        if kind.is_categorical:
            held = f"categories: {listed([level_text(level, kind) for level in levels])}"
            held = f"ordered {held}" if ordered else held
        table.append([one_line(name), "" if gains is None else f"{gains[position]:.4f}", held])
    say_table(table)
    if (more := len(features) - _MAX_COLUMNS_SHOWN) > 0:
        say(f"  and {more:,} more")
    say("Settings:")
    say_table([[one_line(name), one_line(x)] for name, x in sorted(state.settings.items())])


def _tree_count(model: Any) -> int:
    return sum(map(_tree_count, model.parts())) or int(model.trees())


def export(
    path: Path,
    kind: Export | None,
    output: Path | None,
    table: str | None,
    offset: Sequence[str],
    tree: int | None,
) -> None:
    require_writable(output, path)
    if (kind := kind or _BY_SUFFIX.get(output.suffix.lower() if output else "")) is None:
        raise ValueError(f"Give --format, which is one of {', '.join(Export)}.")
    if (table is not None or offset) and kind != Export.SQL:
        raise ValueError(f"{'--offset' if offset else '--table'} is for SQL only.")
    if tree is not None and kind not in (Export.TEXT, Export.DOT):
        raise ValueError("--tree is for text and dot only.")
    if output is None and kind in (Export.ONNX, Export.TREELITE):
        raise ValueError(f"The {kind} format is not text. Give a file for it, with -o.")
    content = _exported(load(path), kind, table, offset, tree)
    with writing(output) as file:
        file.write(content if isinstance(content, bytes) else f"{content.rstrip()}\n".encode())


def _exported(
    model: Any, kind: Export, table: str | None, offset: Sequence[str], tree: int | None
) -> bytes | str:
    if kind == Export.ONNX:
        return bytes(interop.to_onnx(model).SerializeToString())
    if kind == Export.TREELITE:
        return bytes(interop.to_treelite(model).serialize_bytes())
    if kind == Export.SQL:
        return interop.to_sql(model, table=table or "data", offset=offset)
    if kind == Export.JSON:
        return interop.to_json(model)
    if isinstance(model, (*_STACKS, sapwood.MultiGrainedScanner)):
        raise ValueError(f"A {type(model).__name__} has no trees of its own to show.")
    if kind == Export.DOT:
        return str(model.export_graphviz(tree or 0))
    count = fitted(model).model.trees()
    if tree is not None or count <= 1:
        return str(model.export_text(tree or 0))
    return "\n\n".join(f"Tree {index}\n{model.export_text(index)}" for index in range(count))
