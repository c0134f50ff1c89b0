"""NumPy arrays, lists and sparse matrices mean the same, however they are stored."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sapwood import GradientBoostingRegressor
from support import (
    THOROUGH,
    as_words,
    assert_predicts,
    assert_read_alike,
    both_estimators,
    cases,
    levels,
)

RNG = np.random.default_rng(0)
X = RNG.integers(0, 100, (300, 3)) * (RNG.random((300, 3)) < 0.7) * 1.0
Y = X @ [1, -2, 3] + RNG.normal(size=300)
GAPS = RNG.random(X.shape) < 0.2
HOLED = np.where(GAPS, np.nan, X)


def unaligned(array):
    storage = np.zeros(array.nbytes + 1, np.uint8)
    moved = storage[1:].view(array.dtype).reshape(array.shape)
    moved[:] = array
    assert not moved.flags.aligned
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", *"efdg"])
def test_every_number_type_reads_as_its_values(dtype, order):
    plain = X if dtype[0] == "u" else X - 50 if dtype[0] == "i" else HOLED / 4 - 9
    assert_read_alike(plain.astype(np.dtype(dtype).newbyteorder(order)), plain, Y)


def test_booleans_read_as_zero_and_one():
    assert_read_alike(X > 50, (X > 50) * 1.0, Y)


@cases(
    "store",
    {
        "fortran": np.asfortranarray,
        "strided": lambda a: np.repeat(np.repeat(a, 2, 0), 3, 1)[::2, ::3],
        "negative strides": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        "unaligned": unaligned,
        "read-only": read_only,
        "object": lambda a: a.astype(object),
        "None for NaN": lambda a: np.where(GAPS, None, a),
        "NA for NaN": lambda a: np.where(GAPS, np.array(pd.NA), a),
        "masked floats": lambda a: np.ma.masked_array(X, GAPS),
        "masked integers": lambda a: np.ma.masked_array(X.astype(np.int8), GAPS),
        "masked objects": lambda a: np.ma.masked_array(X.astype(object), GAPS),
        "nothing masked": np.ma.masked_array,
        "lists": lambda a: a.tolist(),
        "tuples": lambda a: tuple(map(tuple, a)),
        "list of arrays": list,
        "decimals": lambda a: [[Decimal(x) for x in row] for row in a],
        "fractions": lambda a: [[Fraction(x) if x == x else None for x in row] for row in a],
    },
)
def test_layout_does_not_matter(store):
    assert_read_alike(store(HOLED), HOLED, Y)


@pytest.mark.parametrize("masked", [False, True])
def test_a_structured_array_reads_as_a_frame(masked):
    frame = pd.DataFrame({"a": X[:, 0], "b": as_words(X[:, 1].astype(int)), "c": X[:, 2]})
    fields = [("a", "u1"), ("b", "U3"), ("c", ">f4")]
    array = np.array(list(frame.itertuples(index=False, name=None)), fields)
    if masked:
        array, frame = np.ma.masked_array(array, list(map(tuple, GAPS))), frame.mask(GAPS)
    assert_read_alike(array, frame, Y)


@pytest.mark.parametrize("dtype", ["U4", ">U4", "S4", "T"])
def test_every_text_type_reads_as_text(dtype):
    if dtype == "T":
        pytest.importorskip("numpy", minversion="2")
    text = as_words(X // 20)
    assert_read_alike(text.astype(dtype), text.astype(object), Y)


@pytest.mark.parametrize("code", ["M8", "m8", ">M8"])
@pytest.mark.parametrize("unit", ["D", "h", "15m", "s", "ms", "us"])
def test_the_unit_of_a_time_does_not_matter(code, unit):
    times = HOLED.astype(f"{code[-2:]}[D]")
    assert_read_alike(times.astype(f"{code}[{unit}]"), times.astype(f"{code[-2:]}[ns]"), Y)


@pytest.mark.parametrize("unit", ["Y", "M", "W"])
def test_a_calendar_unit_stands_for_its_first_day(unit):
    times = HOLED.astype(f"M8[{unit}]")
    assert_read_alike(times, times.astype("M8[D]"), Y)


def test_each_column_of_a_list_keeps_its_own_kind():
    rows = [[a, f"k{b // 30}", dt.date(2000 + int(c), 1, 1)] for a, b, c in X.tolist()]
    assert_read_alike(rows, np.array(rows, object), Y)
    rows = [row[:2] for row in rows]
    assert_read_alike(rows, np.array(rows, object), Y)


def test_large_integers_in_a_list_stay_apart_beside_floats():
    rows, y = [[2**60, 0.5], [2**60 + 1, 0.5]] * 50, [0, 1] * 50
    assert_predicts(GradientBoostingRegressor(**THOROUGH).fit(rows, y), rows, y)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("family", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_sparse_input_gives_the_same_model_as_dense(layout, family):
    assert_read_alike(getattr(sparse, f"{layout}_{family}")(HOLED), HOLED, Y)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32, np.longdouble])
def test_sparse_values_may_have_any_type(dtype):
    assert_read_alike(sparse.csr_array(X.astype(dtype)), X.astype(dtype), Y)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_sparse_indices_may_have_64_bits(layout):
    matrix = layout(X)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    assert_read_alike(matrix, X, Y)


@both_estimators
def test_an_absent_sparse_entry_is_zero_and_not_missing(kind):
    dense, y = levels([-1.0, 0, 1, np.nan])
    assert_predicts(kind(**THOROUGH).fit(dense, y), sparse.csr_array(dense), y)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_duplicate_and_unsorted_entries_are_summed_in_a_copy(layout):
    tidy = layout(X)
    lines = np.repeat(np.arange(len(tidy.indptr) - 1), 2 * np.diff(tidy.indptr))
    order = np.lexsort((np.random.default_rng(1).random(len(lines)), lines))
    parts = np.repeat(tidy.data / 2, 2)[order], np.repeat(tidy.indices, 2)[order], 2 * tidy.indptr
    messy = layout(parts, X.shape, copy=True)
    assert_read_alike(messy, X, Y)
    for now, before in zip((messy.data, messy.indices, messy.indptr), parts, strict=True):
        np.testing.assert_array_equal(now, before)


def test_a_sparse_column_may_be_declared_categorical():
    codes = X // 10
    models = [
        GradientBoostingRegressor(n_estimators=5, categorical_features=[1]).fit(table, Y)
        for table in (codes, sparse.csr_array(codes))
    ]
    np.testing.assert_array_equal(
        models[0].predict(sparse.coo_matrix(codes)), models[1].predict(codes)
    )
