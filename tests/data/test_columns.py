"""Columns are matched by name, and what cannot be read is refused with a reason."""

import datetime as dt
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone

from sapwood import Dataset, GradientBoostingRegressor
from support import FAMILIES, base, both_estimators, cases, reloaded, scores

NAMES = ["a[0]", "b, km", "c<1", "年龄"]
DAY = dt.datetime(2024, 1, 1)
every_library = pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])


def fit(X, y=None, **settings):
    y = np.arange(len(X)) if y is None else y
    return GradientBoostingRegressor(n_estimators=2, **settings).fit(X, y)


@both_estimators
@every_library
@pytest.mark.parametrize("names", [NAMES, ["", "*", "^.*$", "a\0\n"]])
def test_columns_are_found_by_name_in_any_order(kind, library, names):
    X, y = base(kind)
    columns = dict(zip(names, X.T, strict=True))
    model = reloaded(kind(n_estimators=5).fit(library(columns), y))
    assert model.feature_names_in_.tolist() == names
    turned = library({"extra": [[1]] * len(y)} | dict(reversed(columns.items())))
    np.testing.assert_array_equal(scores(model, turned), scores(kind(n_estimators=5).fit(X, y), X))


@every_library
@pytest.mark.parametrize("name", ["", "*", "^a$"])
@pytest.mark.parametrize("values", [["a", "b", None], [1, 2, None]])
def test_a_name_is_never_taken_for_a_pattern(library, name, values):
    X = library({name: values * 30, "a": [0] * 90})
    assert len(set(fit(X, [0, 1, 5] * 30).predict(X))) == 3


@cases(
    "names",
    {"integers": [3, 1, 0, 2], "two levels": pd.MultiIndex.from_product([["a", "b"], [1, 2]])},
)
def test_pandas_labels_that_are_not_text_are_names_too(names):
    X, y = base()
    frame = pd.DataFrame(X, columns=names)
    np.testing.assert_array_equal(fit(frame, y).predict(frame.iloc[:, ::-1]), fit(X, y).predict(X))


def test_columns_go_by_position_if_either_side_has_no_names():
    X, y = base()
    frame, wanted = pd.DataFrame(X, columns=NAMES), fit(X, y).predict(X)
    np.testing.assert_array_equal(fit(X, y).predict(frame), wanted)
    with pytest.warns(UserWarning, match="training order") as caught:
        np.testing.assert_array_equal(fit(frame, y).predict(X), wanted)
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=r"has 3 features, but .* is expecting 4"):
        fit(X, y).predict(X[:, :3])


@every_library
def test_a_missing_column_is_named(library):
    with pytest.raises(ValueError, match="needs columns that X lacks: 'b'"):
        fit(library({"a": [1, 2], "b": [3, 4]})).predict(library({"a": [1], "c": [3]}))


@cases(
    "make",
    {
        "pandas": lambda names: pd.DataFrame(np.eye(3), columns=names),
        "arrow": lambda names: pa.table(list(np.eye(3)), names=names),
    },
)
def test_a_name_that_is_needed_must_not_occur_twice(make):
    with pytest.raises(ValueError, match=r"2 columns named 'a'|'a' 2 times"):
        fit(make(["a", "b", "a"]))
    with pytest.raises(ValueError, match=r"2 columns named 'a'|'a' 2 times"):
        fit(pd.DataFrame({"a": [1, 2]})).predict(make(["a", "b", "a"]))


KINDS = {
    "numbers": [1, 2],
    "text": ["one", "two"],
    "dates or times with no time zone": [DAY, DAY],
    "times with a time zone": [DAY.replace(tzinfo=dt.UTC)] * 2,
    "durations or times of day": [DAY - DAY] * 2,
}


@every_library
@pytest.mark.parametrize("trained", KINDS)
def test_a_column_whose_kind_has_changed_is_named_with_the_fix(library, trained):
    model = fit(library({"zip": KINDS[trained]}))
    for other in KINDS.keys() - {trained}:
        with pytest.raises(ValueError, match=f"'zip' of X held {trained} in .* train on {other}"):
            model.predict(library({"zip": KINDS[other]}))


@both_estimators
@cases("codes", {"array": np.array([[0]]), "sparse": sparse.csr_array([[1]]), "list": [[1]]})
def test_codes_are_refused_in_place_of_text(kind, codes):
    with pytest.raises(ValueError, match="column 0 of X held text in training"):
        kind().fit([["a"], ["b"]], [0, 1]).predict(codes)


def test_categories_of_dates_and_of_numbers_are_not_confused():
    days = pd.DataFrame({"a": pd.date_range(DAY, periods=2).repeat(30)})
    ids = pd.DataFrame({"a": np.repeat([7, 8], 30)})
    for trained, other in ((days, ids), (ids, days)):
        model = fit(trained, categorical_features=["a"])
        assert len(set(model.predict(trained))) == 2
        with pytest.raises(ValueError, match=r"column 'a' of X held categories of"):
            model.predict(other)


@pytest.mark.parametrize("casts", [["f4"], ["f4", "f8"]])
def test_fractional_categories_match_in_either_precision(casts):
    X = other = np.repeat([0.1, 0.2, 0.3], 30)[:, None]
    for dtype in casts:
        other = other.astype(dtype)
    model = fit(X, categorical_features=[0])
    assert len(set(model.predict(X))) == 3
    np.testing.assert_array_equal(model.predict(other), model.predict(X))


def test_a_position_that_is_another_columns_name_is_refused():
    with pytest.raises(ValueError, match="one column's position and another's name"):
        fit(pd.DataFrame(np.eye(2), columns=[1, 0]), categorical_features=[1])


def test_text_that_is_not_unicode_is_refused_with_its_column():
    with pytest.raises(ValueError, match=r"column 0 of X holds '\\udc80'"):
        fit([["a"], ["\udc80"]])


def test_intervals_match_whether_their_ends_are_integers_or_floats():
    whole = pd.Series(pd.IntervalIndex.from_breaks([0, 1, 2]).repeat(30))
    with_gap = whole.reindex(range(61))
    assert with_gap.dtype.subtype.kind == "f"
    model = fit(whole.to_frame("a"))
    expected = model.predict(whole.to_frame("a"))
    assert len(set(expected)) == 2
    np.testing.assert_array_equal(model.predict(with_gap.to_frame("a"))[:60], expected)


def test_text_and_numbered_categories_are_not_confused():
    numbered, text = (pd.DataFrame({"c": pd.Categorical(x)}) for x in ([1, 2], ["1", "2"]))
    for trained, given in ((numbered, text), (text, numbered)):
        with pytest.raises(ValueError, match="column 'c' of X held"):
            fit(trained).predict(given)


@every_library
@pytest.mark.parametrize("value", [[1, 2], {"a": 1}], ids=["list", "struct"])
def test_a_nested_value_is_refused_with_its_column_and_row(library, value):
    with pytest.raises(TypeError, match=r"column 'c' of X holds a (list|dict) in row 1.* must be"):
        fit(library({"c": [None, value]}))


@pytest.mark.parametrize("value", [(1, 2), (1, [2]), {1}, np.arange(2), 1j, object()], ids=type)
def test_an_unreadable_object_is_refused_with_its_column_and_row(value):
    with pytest.raises(TypeError, match=f"'c' of X holds a {type(value).__name__} in row 2"):
        fit(pd.DataFrame({"c": pd.Series([1, 2, value], dtype=object)}))


@pytest.mark.parametrize(
    "pair", [("a", 1), (1.5, "a"), (DAY, 3), (DAY, DAY.replace(tzinfo=dt.UTC))], ids=str
)
def test_mixed_objects_are_refused_with_both_rows(pair):
    column = pd.Series([None, pair[0], pair[0], pair[1]], dtype=object)
    with pytest.raises(ValueError, match=r"'c' of X holds .* in row 1 but .* in row 3\. Convert"):
        fit(pd.DataFrame({"c": column}))


@cases(
    ("X", "message"),
    {
        "one dimension": (np.arange(2), "Reshape your data"),
        "a series": (pl.Series([1, 2]), "Reshape your data"),
        "three dimensions": (np.zeros((2, 2, 2)), "must be a 2D table"),
        "no rows": (pd.DataFrame({"a": []}), "0 sample"),
        "no columns": (np.zeros((2, 0)), "0 feature"),
        "complex": (np.zeros((2, 1), complex), "column 0 of X holds complex128"),
        "sparse complex": (sparse.csr_array(np.ones((2, 1), complex)), "holds complex128"),
        "array field": (np.zeros(2, [("a", "f8", 3)]), "'a' of X holds an array in each row"),
        "lazy": (pl.LazyFrame({"a": [1, 2]}), "Collect it first"),
        "ragged": ([[1, 2], [3]], "inhomogeneous"),
    },
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(X, [0, 1])


@both_estimators
@every_library
def test_no_rows_give_no_predictions(kind, library):
    X = library({"a": [1.0, 2.0] * 30, "b": ["x", "y"] * 30})
    model = kind(n_estimators=2).fit(X, [0, 1] * 30)
    for method in (model.predict, model.apply, lambda X: scores(model, X)):
        assert method(X[:0]).shape == (0, *method(X).shape[1:])


@both_estimators
@cases(
    "X",
    {
        "dense": np.broadcast_to(np.uint8(0), (2**32 + 5, 2)),
        "sparse": sparse.coo_array((2**32 + 5, 2)),
    },
)
def test_too_many_rows_are_refused_before_anything_is_allocated(kind, X):
    with pytest.raises(ValueError, match="4294967301 rows, and the limit is"):
        kind().fit(X, np.broadcast_to(0, X.shape[:1]))
    with pytest.raises(ValueError, match="4294967301 rows, and the limit is"):
        kind().fit(np.eye(2), [0, 1]).predict(X)


def test_cells_more_than_2_to_the_31_bytes_apart_are_read():
    try:
        storage = np.zeros((100, 2**25), np.uint8)  # only the pages that are touched exist
    except MemoryError:
        pytest.skip("this system does not lend 3 GiB of address space")
    X, y = storage[:, :1], np.arange(100) >= 70
    X[:, 0] = y
    np.testing.assert_array_equal(fit(X, y).predict(X), fit(X.copy(), y).predict(X.copy()))


@cases(
    "store",
    {
        "uint8": lambda a: a,
        "float16": lambda a: a.astype(np.float16),
        "pandas": pd.DataFrame,
        "nullable": lambda a: pd.DataFrame(a, dtype="UInt8").mask(a == 0),
        "polars": pl.DataFrame,
    },
)
def test_no_widened_copy_of_a_table_is_made(store):
    cells = np.random.default_rng(0).integers(0, 9, (100_000, 100), np.uint8)
    X, y = store(cells), cells[:, 0] * 1.0
    tracemalloc.start()
    try:
        fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * cells.size  # a copy as float32 would take 4 bytes a cell


@cases("model", {k: x for k, x in FAMILIES.items() if "Ranker" not in k and "ID3" not in k})
def test_a_column_that_was_wholly_missing_in_training_may_hold_any_kind(model):
    X = pd.DataFrame({"note": None, "day": np.arange(60) % 3, "due": pd.NaT})
    model = clone(model).fit(X, X["day"])
    expected = model.predict(X[:2]).tolist()
    for note, due in ((["late", "lost"], [1, 2]), (pd.date_range(DAY, periods=2), [7, "seven"])):
        filled = X[:2].assign(note=note, due=due)
        assert model.predict(filled).tolist() == expected
        assert model.predict_one(filled.iloc[1]) == pytest.approx(expected[1])
    with pytest.raises(ValueError, match="'day' of record held"):
        model.predict_one({"note": None, "day": "Monday", "due": None})


def test_a_column_that_was_wholly_missing_is_checked_only_where_it_could_be_learnt_from():
    X = pd.DataFrame({"note": None, "x": np.arange(60.0)})
    filled = X.assign(note="late")
    for booster in ("linear", "tree"):
        model = GradientBoostingRegressor(booster=booster, n_estimators=2)
        model.fit(X, X["x"], X_val=filled, y_val=X["x"])
        np.testing.assert_array_equal(model.predict(filled), model.predict(X))
        with pytest.raises(ValueError, match="'x' of X held numbers"):
            model.predict(X.assign(x="late"))
    with pytest.raises(ValueError, match="'note' of X held numbers"):
        model.set_params(warm_start=True, n_estimators=4).fit(filled, X["x"])


def test_an_empty_column_is_remembered_by_files_datasets_and_warm_starts():
    X, y = np.column_stack([np.full(60, np.nan), np.arange(60)]), np.arange(60)
    model, filled = fit(X), [["late", 59]]
    expected = model.predict(X[59:])
    assert reloaded(model).predict(filled) == expected
    binned = pickle.loads(pickle.dumps(Dataset(X, y)))
    assert GradientBoostingRegressor(n_estimators=2).fit(binned).predict(filled) == expected
    model.set_params(warm_start=True, n_estimators=3)
    assert model.fit(X, y).predict(filled) == model.predict(X[59:])
    model.set_params(n_estimators=4).fit(X[:, ::-1], y)
    with pytest.raises(ValueError, match="column 0 of X held numbers"):
        model.predict(filled)
