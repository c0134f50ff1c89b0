"""Runs each exported format in its own engine, on rows that probe every split.

A runner gives a model's labels, or None, and its probabilities or predictions as one matrix. Its
`offset` is by row and raw score.
"""

import datetime as dt
import json
import math
from bisect import bisect_left, bisect_right
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
import treelite
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from sapwood.interop import to_json, to_onnx, to_sql, to_treelite

TIMES = ("timestamp", "zoned_timestamp", "duration")


def raw_values(column):
    """As Python's own values, with None for a gap, nanoseconds for a time and text for bytes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.array.categories.take(column.cat.codes)).mask(
            column.isna().values
        )
    if column.dtype.kind in "mM":
        tick = int(np.timedelta64(1, column.dt.unit) / np.timedelta64(1, "ns"))
        values = [x * tick for x in column.array.view("i8").tolist()]
    else:
        values = [x.decode(errors="backslashreplace") if type(x) is bytes else x for x in column]
        values = [x.item() if isinstance(x, np.generic) else x for x in values]
        values = [float(x) if isinstance(x, Decimal) else x for x in values]
    return [None if gap else x for x, gap in zip(values, column.isna(), strict=True)]


def columns_of(X):
    return [raw_values(column) for _, column in pd.DataFrame(X).items()]


def level_place(feature, value):
    if feature["kind"] == "text":
        return feature["levels"].index(value) if value in feature["levels"] else None
    numbers = (json.loads(x.split()[0].replace("inf", "Infinity")) for x in feature["levels"])
    return next((i for i, number in enumerate(numbers) if number == value), None)


def read(feature, value):
    """A level's place, or a number less its origin; None if it is missing."""
    if value is None or feature["kind"] == "free_text":
        return None
    if feature["kind"] in ("text", "number_category"):
        return level_place(feature, value)
    return float(value - int(feature["origin"]))


def run_onnx(model, X, offset=None):
    exported = to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2  # which changes the order in which a node adds its trees
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    inputs = session.get_inputs()
    last = None if offset is None else inputs.pop()
    if len(inputs[0].shape) == 2:
        feed = {inputs[0].name: np.asarray(X, float)}
    else:
        gaps = {"double": (np.nan, float), "int64": (-(2**63), np.int64), "string": ("?", object)}
        feed = {}
        for given, values in zip(inputs, columns_of(X), strict=True):
            gap, dtype = gaps[given.type[len("tensor(") : -1]]
            feed[given.name] = np.array([gap if x is None else x for x in values], dtype)
    if last:
        feed[last.name] = offset.reshape(-1, *last.shape[1:])
    outputs = session.run(None, feed)
    if not is_classifier(model):
        return None, outputs[0]
    return as_objects(outputs[::2]), np.hstack(outputs[1::2])


def run_treelite(model, X, offset=None):
    exported = treelite.Model.deserialize_bytes(to_treelite(model).serialize_bytes())
    columns = zip(exported.attributes["features"], columns_of(X), strict=True)
    matrix = np.array([[read(feature, x) for x in values] for feature, values in columns], float)
    matrix, header = matrix.T.copy(), exported.get_header_accessor()
    found, sizes = treelite.gtil.predict(exported, matrix, nthread=1), header.get_field("num_class")
    if header.get_field("postprocessor") == "softmax":  # which Treelite takes in single precision
        exact = softmax(
            treelite.gtil.predict(exported, matrix, nthread=1, pred_margin=True), axis=2
        )
        np.testing.assert_allclose(found, exact, rtol=1e-5)
        found = exact
    outputs = np.hstack([found[:, target, :size] for target, size in enumerate(sizes)])
    if is_classifier(model) and outputs.shape[1] == 1 and len(model.classes_) == 2:
        outputs = np.hstack([1 - outputs, outputs])
    return None, outputs


def arrow_table(X):
    """Its floats hold NaN in even rows and NULL in odd ones, where they have a gap."""
    X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    odd = np.arange(len(X)) % 2 == 1
    return pa.table(
        {
            name: pa.array(x.values, mask=x.isna().values & odd)
            if x.dtype == float
            else pa.array(x)
            for name, x in X.items()
        }
    )


def query(sql, **tables):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        result = connection.execute(sql)
        names = [column[0] for column in result.description]
        return pd.DataFrame(result.fetchall(), columns=names, dtype=object)


def run_sql(model, X, offset=None):
    table, names = arrow_table(X), []
    for column in () if offset is None else offset.T:
        names.append(f"offset {len(names)}")
        table = table.append_column(names[-1], [column])
    result = query(to_sql(model, offset=names), data=table)
    predictions, probabilities = (result.filter(regex=x).values for x in ("^pred", "^prob"))
    if is_classifier(model):
        return predictions, probabilities.astype(float)
    return None, predictions.astype(float)


def run_json(model, X, offset=None):
    """Follows docs/exporting.md, and uses nothing of Sapwood's."""
    document = strict_json(to_json(model))
    offsets = offset if document["needs_offset"] else np.zeros(len(X))
    rows = zip(offsets, *columns_of(X), strict=True)
    outputs = np.array([answer(document, row, own) for own, *row in rows])
    if not is_classifier(model) or document["link"] == "logistic_each":
        return None, outputs
    blocks = []
    for target in document["classes"]:
        block, outputs = np.hsplit(outputs, [len(target["labels"])])
        is_number = target["type"].startswith(("int", "uint", "float"))
        blocks.append(
            block[:, np.argsort([float(x) if is_number else x for x in target["labels"]])]
        )
    return None, np.hstack(blocks)


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def answer(model, row, offset=0):
    scores = np.array(model["base_scores"]) + offset
    if model["parts"]:
        return scores + answer_of_parts(model, row)
    values = [read(feature, x) for feature, x in zip(model["features"], row, strict=True)]
    statistics = iter(model["statistics"])
    for own in model["derived"]:
        inputs = [values[i] for i in own["columns"]]
        if own["kind"] == "statistics":
            values += looked_up(next(statistics), inputs)
        else:
            values += derived_outputs(own, inputs, [row[i] for i in own["columns"]])
    scores = scores + blend(model, [list(walk(x, values, len(scores))) for x in model["trees"]])
    for slopes, value in zip(model["slopes"], values, strict=False):
        scores += np.multiply(slopes, np.clip(value or 0, -1e150, 1e150))
    count = len(scores)
    return {
        "identity": lambda: scores,
        "logistic": lambda: expit([-scores[0], scores[0]]),
        "softmax": lambda: softmax(scores),
        "samme": lambda: softmax(scores * count / max(count - 1, 1) ** 2),
        "exponential": lambda: np.exp(scores),
        "sorted": lambda: np.sort(scores),
        "logistic_each": lambda: expit(scores),
    }[model["link"]]()


def looked_up(own, places):
    if "by_cell" not in own:
        own["by_cell"] = dict(zip(map(tuple, own["cells"]), own["figures"], strict=True))
    return own["by_cell"].get(tuple(0 if x is None else x + 1 for x in places), own["other"])


def cross_outputs(own, values):
    bins = (bisect_left(edges[1:-1], x) for edges, x in zip(own["edges"], values, strict=True))
    a, b = ((edges[i] + edges[i + 1]) / 2 for edges, i in zip(own["edges"], bins, strict=True))
    outputs = {"difference": a - b, "ratio": a / b if abs(b) >= 1e-100 else None, "product": a * b}
    outputs |= {"scaled_sum": a + own["scale"] * b, "scaled_difference": a - own["scale"] * b}
    return [outputs[name] for name in own["operations"]]


def derived_outputs(own, values, raw):
    if own["kind"] == "seen":
        value = values[0]
        value = float(np.float32(value)) if value and math.isfinite(value) and value % 1 else value
        return [float(value in map(float, own["values"]))]
    if own["kind"] == "text" or None in raw:
        return [None] * len(own["names"])
    if own["kind"] == "cross":
        return cross_outputs(own, values)
    if own["kind"] == "days_between":
        return [round(Fraction(raw[1] - raw[0], 1000)) / 864e8]
    seconds = raw[0] // 10**9
    seconds += own["offsets"][bisect_right(own["transitions"], seconds)]
    days = seconds // 86_400 % 146_097  # the calendar repeats every 400 years
    time = (dt.date(1970, 1, 1) + dt.timedelta(days)).timetuple()
    parts = {"hour": seconds // 3600 % 24, "weekday": time.tm_wday, "day": time.tm_mday}
    parts |= {"month": time.tm_mon, "day_of_year": time.tm_yday}
    return [parts[name] for name in own["parts"]]


def answer_of_parts(model, row):
    answers = []
    for part in model["parts"]:
        windows = [
            answer(part["model"], [row[i + x] for i in part["inputs"]]) for x in part["offsets"]
        ]
        pools = np.array(part["pools"])
        by_pool = (np.array(windows)[pools == x] for x in np.unique(pools))
        answers.append(np.hstack([sum(own / len(own)) for own in by_pool]))
        row = row + answers[-1].tolist()
    count = model["averaged_parts"]
    return sum(answers[-count:]) / count if count else np.hstack(answers)


def walk(tree, values, outputs):
    """What each node at which some of the row ends adds to the outputs."""
    nodes = tree["nodes"]
    pending = [(nodes[0], 1.0)]
    while pending:
        node, share = pending.pop()
        placed = (branch_of(rule, values[rule["feature"]]) for rule in node.get("rules", []))
        branch = next((x for x in placed if x is not None), node.get("unplaced", "stop"))
        if branch == "stop":
            term = np.zeros(outputs)
            term[tree["first_output"] :][: len(node["values"])] = node["values"]
            yield share * term
        elif branch == "share":
            children = [nodes[child] for child in node["children"]]
            whole = np.cumsum([child["weight"] for child in children])[-1]
            pending += [(child, share * (child["weight"] / whole)) for child in children[::-1]]
        else:
            pending.append((nodes[node["children"][branch]], share))


def branch_of(rule, value):
    if value is None:
        return None
    if "thresholds" in rule:
        below = sum(float(threshold) < value for threshold in rule["thresholds"])
        return len(rule["thresholds"]) - below if rule["reversed"] else below
    return dict(zip(rule["levels"], rule["branches"], strict=True)).get(value, rule["others"])


def blend(model, terms_by_tree):
    weights = [tree["weight"] for tree in model["trees"]]
    if model["blend"] == "median":
        pairs = sorted((x.item(), y) for (x,), y in zip(terms_by_tree, weights, strict=True))
        below = np.cumsum([weight for _, weight in pairs])
        return pairs[np.argmax(below >= below[-1] / 2)][0]
    terms = [term for own in terms_by_tree for term in own]
    if model["blend"] == "vote":
        ends = np.cumsum([len(target["labels"]) for target in model["classes"]])[:-1]
        terms = [
            weight * np.hstack([np.eye(len(x))[x.argmax()] for x in np.split(sum(own), ends)])
            for own, weight in zip(terms_by_tree, weights, strict=True)
        ]
    return sum(terms) if model["blend"] == "sum" else sum(terms) / np.cumsum(weights)[-1]


RUNNERS = {"onnx": run_onnx, "treelite": run_treelite, "sql": run_sql, "json": run_json}


def as_objects(columns):
    return np.column_stack([np.asarray(column).astype(object) for column in columns])


def assert_agrees(run, model, X, exactly=False, **offset):
    """Labels must be equal even where classes tie. `exactly` asks for every bit of the numbers."""
    labels, outputs = run(model, X, **offset)
    wanted = (model.predict_proba if is_classifier(model) else model.predict)(X, **offset)
    wanted = np.hstack(wanted) if isinstance(wanted, list) else np.reshape(wanted, (len(X), -1))
    np.testing.assert_allclose(outputs, wanted, *((0, 0) if exactly else (1e-11, 1e-12)))
    if labels is not None:
        np.testing.assert_array_equal(labels, as_objects([model.predict(X, **offset)]))


def thresholds_of(model, columns):
    """Each threshold in a model's JSON that is on one of these columns, and its origin."""
    found = set()
    for part in model["parts"]:
        found |= thresholds_of(
            part["model"], [dict(enumerate(columns)).get(i) for i in part["inputs"]]
        )
    for rule in (x for t in model["trees"] for node in t["nodes"] for x in node.get("rules", [])):
        if (own := rule["feature"]) < len(columns) and columns[own] is not None:
            origin = int(model["features"][own]["origin"])
            found |= {(columns[own], float(x), origin) for x in rule.get("thresholds", [])}
    return found


def probes(model, X):
    """Some of X; rows at and beside every threshold; and new rows with gaps and unseen levels."""
    rng, frame = np.random.default_rng(0), pd.DataFrame(X).reset_index(drop=True)
    document = strict_json(to_json(model))
    numbers = [
        x["kind"] in ("number", *TIMES) and np.array(values, float)
        for x, values in zip(document["features"], columns_of(frame), strict=True)
    ]
    edits = [[] for _ in numbers]
    for column, threshold, origin in sorted(thresholds_of(document, range(len(numbers)))):
        if (dtype := frame.dtypes.iloc[column]).kind == "f":
            with np.errstate(over="ignore"):
                at = dtype.type(threshold)
                values = [np.nextafter(at, dtype.type(x)) for x in (-np.inf, at, np.inf)]
        elif dtype.kind in "iumM" and math.isfinite(threshold):
            step = max(int(math.ulp(threshold)), 1)
            values = [origin + math.floor(Fraction(threshold)) + i * step for i in (-1, 0, 1)]
        else:
            continue
        # The rows on either side of a threshold are the likeliest to get to its node.
        distances = np.abs(numbers[column] - origin - np.clip(threshold, -1e300, 1e300))
        rows = np.argsort(distances)[:2]
        edits[column] += [(row, value) for row in rows for value in values]
    pieces = [frame[:100]]
    for column, changes in enumerate(edits):
        dtype = frame.dtypes.iloc[column]
        if isinstance(dtype, pd.CategoricalDtype):
            changes += [(rng.integers(len(frame)), level) for level in dtype.categories]
        elif document["features"][column]["levels"] and dtype.kind not in "mM":
            known = frame.iloc[:, column].dropna().iloc[0]
            unseen = known * 3 + known if isinstance(known, str | bytes) else type(known)(77)
            changes += [(row, unseen or "unseen") for row in rng.integers(0, len(frame), 10)]
        elif dtype.kind == "f":
            changes += [(row, x) for row in range(3) for x in (-np.inf, np.inf)]
        if changes:
            rows, values = zip(*changes, strict=True)
            piece = frame.iloc[list(rows)].reset_index(drop=True)
            piece.isetitem(column, pd.Series(values).astype(dtype))
            pieces.append(piece)
    some = frame.apply(lambda x: x.take(rng.integers(0, len(x), 100)).reset_index(drop=True))
    gaps = rng.random(some.shape) < np.linspace(0, 1, 100)[:, None]
    can_be_missing = [not isinstance(x, np.dtype) or x.kind not in "biu" for x in frame.dtypes]
    rows = pd.concat([*pieces, some.mask(gaps & can_be_missing)], ignore_index=True)
    return rows if isinstance(X, pd.DataFrame) else rows.to_numpy()
