"""Targets, labels and weights: in any container, and checked row by row."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood.data._tables import open_table
from sapwood.data._targets import read_labels
from support import FAMILIES, THOROUGH, base, both_estimators, cases, levels, reloaded, saved_bytes

CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "objects": lambda x: np.array(x, object),
    "pandas": lambda x: pd.Series(x, index=range(len(x), 0, -1)),
    "nullable": pd.array,
    "categorical": pd.Categorical,
    "arrow-backed": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x))),
    "polars": pl.Series,
    "arrow": pa.array,
    "chunked": lambda x: pa.chunked_array([x[:9], x[9:]]),
    "dictionary": lambda x: pa.array(x).dictionary_encode(),
    "chunked dictionary": lambda x: pa.chunked_array([pa.array(x).dictionary_encode()]),
    "masked": lambda x: np.ma.masked_array([x[0] if v is None else v for v in x],
                                           [v is None for v in x]),
}  # fmt: skip


@both_estimators
@cases("hold", CONTAINERS)
def test_targets_and_weights_may_come_in_any_container(kind, hold):
    X, y = base(kind)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    model = kind(n_estimators=3).fit(X, hold(y.tolist()), hold(weights.tolist()))
    assert saved_bytes(model) == saved_bytes(kind(n_estimators=3).fit(X, y, weights))


@cases(
    "store",
    {
        "strided": lambda x: np.repeat(x, 2)[::2],
        "big-endian": lambda x: x.astype(">f4"),
        "decimals": lambda x: list(map(Decimal, x)),
        "polars decimals": lambda x: pl.Series(x).cast(pl.Decimal(9, 2)),
        "polars Int128": lambda x: pl.Series(x).cast(pl.Int128),
    },
)
def test_numbers_may_have_any_type(store):
    X, y = base()
    y = np.abs(y).round()
    model = GradientBoostingRegressor(n_estimators=3)
    assert saved_bytes(model.fit(X, store(y), store(y))) == saved_bytes(model.fit(X, y, y))


@both_estimators
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_of_one_column_is_taken_with_a_warning(kind, library):
    X, y = base(kind)
    with pytest.warns(DataConversionWarning):
        model = kind(n_estimators=3).fit(X, library({"y": y}))
    assert saved_bytes(model) == saved_bytes(kind(n_estimators=3).fit(X, y))


@cases(
    "labels",
    {
        "flags": np.array([True, False]),
        "int8": np.array([5, -3, 100], np.int8),
        "int64": np.array([2**62 + 1, 2**62]),
        "uint64": np.array([2**64 - 1, 0], np.uint64),
        "floats": np.array([2, -1, 1e20], np.float32),
        "text": np.array(["是", "", "no, never"]),
        "bytes": np.array([b"\xff", b"a"]),
        "objects": np.array(["yes", "1", "True"], object),
    },
)
def test_labels_come_back_as_given(labels):
    X, places = levels(range(len(labels)))
    model = GradientBoostingClassifier(**THOROUGH).fit(X, labels[places])
    for each in (model, reloaded(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.predict(X), labels[places], strict=True)
        np.testing.assert_array_equal(each.classes_, np.sort(labels), strict=True)


@cases("hold", CONTAINERS)
@pytest.mark.parametrize("labels", [[True, False], [2**62 + 1, 2**62], ["b", "a", "c"]], ids=str)
def test_labels_keep_their_type_in_any_container(hold, labels):
    X, places = levels(range(len(labels)))
    y = [labels[place] for place in places]
    predicted = GradientBoostingClassifier(**THOROUGH).fit(X, hold(y)).predict(X).tolist()
    assert predicted == y
    assert type(predicted[0]) is type(y[0])


@cases(
    "labels",
    {
        "bytes in a list": [b"\xff", b"a"],
        "past int64 in a list": [2**64 - 1, 2**64 - 2, 0],
    },
)
def test_unusual_labels_in_a_list_come_back_as_given(labels):
    X, places = levels(range(len(labels)))
    y = [labels[place] for place in places]
    assert GradientBoostingClassifier(**THOROUGH).fit(X, y).predict(X).tolist() == y


@both_estimators
@cases("hold", CONTAINERS)
def test_a_missing_target_is_refused_in_any_container(kind, hold):
    X, y = base(kind)
    y = y.tolist()
    y[17] = None
    with pytest.raises(ValueError, match=r"y holds .* in row 17"):
        kind().fit(X, hold(y))


@both_estimators
@pytest.mark.parametrize("suffix", ["", "_val"])
@pytest.mark.parametrize(
    ("name", "value"),
    [("y", np.nan), ("y", np.inf), *(("sample_weight", x) for x in (-5, np.nan, np.inf))],
)
def test_a_bad_target_or_weight_is_refused_with_its_argument_and_row(kind, suffix, name, value):
    X, y = base(kind)
    arguments = {f"y{s}": y * 1.0 for s in ("", "_val")}
    arguments |= {f"sample_weight{s}": np.ones(len(y)) for s in ("", "_val")}
    arguments[name + suffix][123] = value
    with pytest.raises(ValueError, match=f"^{name}{suffix} holds .* in row 123, but it must be"):
        kind().fit(X, X_val=X, **arguments)


@both_estimators
@cases(
    ("arguments", "message"),
    {
        "short y": ({"y": [0, 1]}, r"y has shape \(2,\), .* 4 rows of X"),
        "deep y": ({"y": np.ones((4, 2, 2))}, r"y has shape \(4, 2, 2\)"),
        "mixed y": ({"y": [0, 1, "a", 1]}, "y holds 0 in row 0 but 'a' in row 2"),
        "dates": ({"y": np.arange(4).astype("M8[D]")}, "y holds datetime64"),
        "short weights": ({"sample_weight": [1, 1]}, "sample_weight has shape"),
        "text weights": ({"sample_weight": list("1111")}, "sample_weight holds text"),
        "no weight": ({"sample_weight": [0] * 4}, "Every weight of X's rows is zero"),
        "y_val alone": ({"y_val": [0]}, "y_val needs X_val"),
        "X_val alone": ({"X_val": np.eye(4)}, "requires y_val"),
        "narrow X_val": ({"X_val": [[1]], "y_val": [0]}, "X_val has 1 features"),
    },
)
def test_arguments_that_do_not_fit_the_table_are_named(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(np.eye(4), **{"y": [0, 1, 0, 1]} | arguments)


def test_a_classifier_refuses_a_continuous_target():
    with pytest.raises(ValueError, match=r"0\.5 in row 1.*Use a regressor"):
        GradientBoostingClassifier().fit(np.eye(2), [1, 0.5])


def test_a_validation_label_that_training_lacks_is_refused():
    with pytest.raises(ValueError, match="y_val holds 'c' in row 1"):
        GradientBoostingClassifier().fit(np.eye(2), ["a", "b"], X_val=np.eye(2), y_val=["a", "c"])


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i8", "u8", "f2", "f8"])
@pytest.mark.parametrize("values", [[0, 1], [1, 2, 3], [0, 7, 255], [5, 256], [-1, 1], [4]])
def test_labels_are_coded_as_sorting_would_code_them(dtype, values):
    y = np.random.default_rng(0).choice(values, 50).astype(dtype)
    labels = read_labels(y, "y", open_table(np.zeros((50, 1))))
    classes, codes = np.unique(y, return_inverse=True)
    np.testing.assert_array_equal(labels.classes, classes, strict=True)
    np.testing.assert_array_equal(labels.codes, codes)


def test_labels_too_large_to_keep_apart_are_refused():
    with pytest.raises(ValueError, match="y holds integers that need over 64 bits"):
        GradientBoostingClassifier().fit([[0], [1]], [2**70, 2**70 + 1])


@cases("model", {k: x for k, x in FAMILIES.items() if "Classifier" in k and "Stack" not in k})
def test_every_classifier_warns_of_nearly_a_class_for_each_row(model):
    prices = np.minimum(np.arange(24), 19) * 50
    with pytest.warns(UserWarning, match=r"y has 20 classes in 24 rows.* use a regressor") as seen:
        clone(model).fit(pd.DataFrame({"day": prices // 50}), prices)
    assert len(seen) == 1
