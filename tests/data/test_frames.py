"""A column means the same in pandas, polars and Arrow, whatever type holds it.

Each case is compared with a plain NumPy-backed pandas column, so a model that is trained on one
library is also asked to predict on another.
"""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sapwood import GradientBoostingRegressor
from support import as_words, assert_read_alike, saved_bytes

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 7, 400)
Y = RNG.normal(size=7)[CODES]
PLUS_TWO = dt.timezone(dt.timedelta(hours=2))


def spread(make):
    """Six distinct values and None, in the pattern of CODES."""
    return [None if code == 6 else make(code) for code in CODES.tolist()]


INTEGERS = spread(lambda i: i * 7)
HUGE = spread(lambda i: 2**62 + i)
FLOATS = spread(lambda i: i / 4 - 1)
DECIMALS = spread(lambda i: Decimal(i * 25 - 100) / 100)
PRICES = spread(lambda i: Decimal(["0.35", "0.41", "0.47", "0.57", "0.69", "0.7"][i]))
FLAGS = spread(lambda i: i % 2 == 0)
WORDS = ["b", "", "年龄", "A", "a b", "nan"]
TEXT = spread(WORDS.__getitem__)
RANKED = [*WORDS[3:], "unused", *WORDS[:3]]
DATES = spread(lambda i: dt.date(1950 + 20 * i, 3, 1))
MOMENTS = spread(lambda i: dt.datetime(2024, 3, 1, 12, 0, i))
INSTANTS = spread(lambda i: dt.datetime(2024, 3, 1, i, tzinfo=dt.UTC))
NANOS = spread(lambda i: 1_700_000_000_000_000_000 + i)
SPANS = spread(lambda i: dt.timedelta(hours=i, seconds=1))
CLOCKS = spread(lambda i: dt.time(i, 0, 1))
UNITS = ["s", "ms", "us", "ns"]


def objects(values):
    return pd.Series(values, dtype=object)


def arrow_dictionary(values, index=None):
    encoded = pa.array(values).dictionary_encode()
    return encoded.cast(pa.dictionary(index, encoded.type.value_type)) if index else encoded


def ordered_dictionary(values, levels):
    codes = pa.array([None if x is None else levels.index(x) for x in values], pa.int8())
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=True)


def in_pieces(values):
    """Each piece of a dictionary column has a dictionary of its own."""
    return [values[:3], [], values[3:150], values[150:]]


def arrow_backed(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


# For each meaning: the plain column, and the others that must read as it does.
MEANINGS = {
    "integers": (
        np.array(INTEGERS, float),
        [
            *(pd.Series(INTEGERS, dtype=t) for t in ("Int8", "UInt16", "Int64", "Float32", object)),
            pd.Series(INTEGERS, dtype="int32[pyarrow]"),
            pd.Series(pd.arrays.SparseArray(np.array(INTEGERS, float))),
            pd.Series(pd.arrays.SparseArray(np.array(INTEGERS, float), fill_value=0)),
            objects(spread(lambda i: np.int8(i * 7))),
            objects(spread(lambda i: i * 7 if i % 2 else i * 7.0)),
            *(pl.Series(INTEGERS, dtype=t) for t in (pl.Int8, pl.UInt64, pl.Int128, pl.Object)),
            pl.concat([pl.Series(x, dtype=pl.Int16) for x in in_pieces(INTEGERS)], rechunk=False),
            *(pa.array(INTEGERS, t) for t in (pa.uint8(), pa.int64(), pa.decimal128(9, 0))),
            pa.chunked_array(in_pieces(INTEGERS), pa.int32()),
            pa.array([1, None, 3, *INTEGERS, 4]).slice(3, len(CODES)),
        ],
    ),
    "huge integers": (
        objects(HUGE),
        [
            *(pd.Series(HUGE, dtype=t) for t in ("Int64", "UInt64", "int64[pyarrow]")),
            *(pl.Series(HUGE, dtype=t) for t in (pl.Int64, pl.Int128, pl.Decimal(30, 0))),
            *(pa.array(HUGE, t) for t in (pa.int64(), pa.uint64(), pa.decimal256(40, 0))),
        ],
    ),
    "floats": (
        np.array(FLOATS, float),
        [
            *(pd.Series(FLOATS, dtype=t) for t in ("f2", "Float64", "float32[pyarrow]", object)),
            pd.Series(np.array(FLOATS, ">f8")),
            objects(DECIMALS),
            *(pl.Series(FLOATS, dtype=t) for t in (pl.Float32, pl.Float64)),
            pl.Series(np.array(FLOATS, float)),
            pl.Series(DECIMALS, dtype=pl.Decimal(9, 2)),
            pa.array(FLOATS, pa.float32()),
            pa.array(np.array(FLOATS, np.float16)),
            *(pa.array(DECIMALS, t(9, 2)) for t in (pa.decimal128, pa.decimal256)),
        ],
    ),
    "decimals that no double holds": (
        np.array(PRICES, float),
        [
            objects(PRICES),
            *(pl.Series(PRICES, dtype=pl.Decimal(38, scale)) for scale in (2, 30)),
            *(pa.array(PRICES, pa.decimal128(38, scale)) for scale in (2, 30)),
        ],
    ),
    "flags": (
        np.array(FLAGS, float),
        [
            *(pd.Series(FLAGS, dtype=t) for t in ("boolean", "bool[pyarrow]", object)),
            pl.Series(FLAGS),
            pa.array(FLAGS),
            pa.array([True, *FLAGS]).slice(1),
        ],
    ),
    "text": (
        objects(TEXT),
        [
            *(pd.Series(TEXT, dtype=t) for t in ("string[python]", "string[pyarrow]", "category")),
            pd.Series(TEXT),
            pd.Series(pd.Categorical(TEXT, ["unused", *WORDS])),
            pd.Series(pd.Categorical(TEXT, pd.Index(WORDS, dtype=object))),
            pd.Series(pd.Categorical(TEXT, pd.Index(WORDS, dtype=pd.ArrowDtype(pa.string())))),
            objects([np.nan if x is None else np.str_(x) for x in TEXT]),
            objects(spread(lambda i: WORDS[i].encode())),
            arrow_backed(pa.array(TEXT)),
            arrow_backed(arrow_dictionary(TEXT)),
            *(pl.Series(TEXT, dtype=t) for t in (pl.String, pl.Categorical)),
            pl.Series(TEXT).cast(pl.Binary),
            pl.concat([pl.Series(x, dtype=pl.String) for x in in_pieces(TEXT)], rechunk=False),
            *(pa.array(TEXT, t) for t in (pa.string(), pa.large_string(), pa.string_view())),
            pa.array(TEXT, pa.binary()),
            arrow_dictionary(TEXT, pa.uint8()),
            pa.array(TEXT).dictionary_encode(null_encoding="encode"),
            pa.chunked_array([arrow_dictionary(x) for x in in_pieces(TEXT) if x]),
            pl.Series(TEXT, dtype=pl.Categorical).to_arrow(compat_level=pl.CompatLevel.newest()),
            pa.array(["other", *TEXT]).slice(1),
        ],
    ),
    "ordered text": (
        pd.Categorical(TEXT, RANKED, ordered=True),
        [
            pl.Series(TEXT, dtype=pl.Enum(RANKED)),
            ordered_dictionary(TEXT, RANKED),
            arrow_backed(ordered_dictionary(TEXT, RANKED)),
            pa.chunked_array(
                [ordered_dictionary([], RANKED[2:]), ordered_dictionary(TEXT, RANKED)]
            ),
        ],
    ),
    "ordered numbers": (
        pd.Categorical(INTEGERS, [7, 35, 99, 0, 21, 14, 28], ordered=True),
        [ordered_dictionary(INTEGERS, [7, 35, 99, 0, 21, 14, 28])],
    ),
    "numbered categories": (
        pd.Categorical(np.array(INTEGERS, float)),
        [
            pd.Series(INTEGERS, dtype="Int16").astype("category"),
            pd.Series(pd.Categorical(INTEGERS, [99, 35, 28, 21, 14, 7, 0])),
            pd.Series(pd.Categorical(INTEGERS, pd.Index(range(0, 42, 7), dtype=object))),
            arrow_dictionary(INTEGERS),
            arrow_backed(arrow_dictionary(INTEGERS)),
        ],
    ),
    "categories of flags": (
        pd.Categorical(np.array(FLAGS, float)),
        [pd.Series(FLAGS, dtype="category"), arrow_dictionary(FLAGS)],
    ),
    "categories of dates": (
        pd.Categorical(np.array(DATES, "M8[ns]")),
        [
            objects(DATES).astype("category"),
            pd.Series(np.array(DATES, "M8[s]")).dt.to_period("M").astype("category"),
            arrow_dictionary(DATES),
        ],
    ),
    "intervals": (
        objects(spread(lambda i: f"({i}, {i + 1}]")),
        [
            pd.cut(pd.Series(spread(lambda i: i + 0.5)), range(9)).cat.as_unordered(),
            objects(spread(lambda i: pd.Interval(i, i + 1))),
        ],
    ),
    "dates": (
        np.array(DATES, "M8[ns]"),
        [
            objects(DATES),
            objects(spread(lambda i: np.datetime64(f"{1950 + 20 * i}-03"))),
            pd.Series(np.array(DATES, "M8[s]")).dt.to_period("M"),
            pd.Series(np.array(DATES, "M8[s]")).dt.to_period("M").astype(object),
            arrow_backed(pa.array(DATES)),
            pl.Series(DATES),
            *(pa.array(DATES, t) for t in (pa.date32(), pa.date64())),
        ],
    ),
    "moments": (
        np.array(MOMENTS, "M8[ns]"),
        [
            *(pd.Series(MOMENTS, dtype=f"M8[{unit}]") for unit in UNITS[:3]),
            objects(MOMENTS),
            pd.Series(MOMENTS).astype(object),
            *(pl.Series(MOMENTS, dtype=pl.Datetime(unit)) for unit in UNITS[1:]),
            *(pa.array(MOMENTS, pa.timestamp(unit)) for unit in UNITS),
        ],
    ),
    "nanoseconds": (
        np.array(NANOS, "M8[ns]"),
        [
            pd.Series(np.array(NANOS, "M8[ns]")).astype(object),
            objects(list(np.array(NANOS, "M8[ns]"))),
            pl.Series(NANOS).cast(pl.Datetime("ns")),
            pa.array(NANOS, pa.timestamp("ns")),
        ],
    ),
    "instants": (
        pd.Series(INSTANTS),
        [
            pd.Series(INSTANTS).dt.tz_convert(PLUS_TWO).dt.as_unit("s"),
            objects([x and x.astimezone(PLUS_TWO) for x in INSTANTS]),
            pl.Series(INSTANTS).dt.convert_time_zone("Asia/Tokyo"),
            pa.array(INSTANTS, pa.timestamp("ms", "+02:00")),
            arrow_backed(pa.array(INSTANTS, pa.timestamp("ns", "UTC"))),
        ],
    ),
    "durations and times of day": (
        np.array(SPANS, "m8[ns]"),
        [
            pd.Series(SPANS, dtype="m8[s]"),
            objects(SPANS),
            pd.Series(SPANS).astype(object),
            objects(CLOCKS),
            *(pl.Series(SPANS, dtype=pl.Duration(unit)) for unit in UNITS[1:]),
            pl.Series(CLOCKS),
            *(pa.array(SPANS, pa.duration(unit)) for unit in UNITS),
            *(pa.array(CLOCKS, pa.time32(unit)) for unit in UNITS[:2]),
            *(pa.array(CLOCKS, pa.time64(unit)) for unit in UNITS[2:]),
        ],
    ),
    "nanoseconds of a day": (
        np.array(INTEGERS, "m8[ns]"),
        [pl.Series(INTEGERS).cast(pl.Time), pa.array(INTEGERS, pa.time64("ns"))],
    ),
}


def frame_of(column):
    if isinstance(column, pl.Series):
        return column.to_frame("c")
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"c": column})
    return pd.DataFrame({"c": column})


def describe(column):
    library = type(column).__module__.partition(".")[0]
    return f"{library} {column.type if library == 'pyarrow' else column.dtype}"


every_column = pytest.mark.parametrize(
    ("column", "plain"),
    [
        pytest.param(column, plain, id=f"{meaning}: {describe(column)}")
        for meaning, (plain, columns) in MEANINGS.items()
        for column in columns
    ],
)


@every_column
def test_a_column_reads_as_its_plain_form(column, plain):
    assert_read_alike(frame_of(column), frame_of(plain), Y)


@every_column
def test_a_few_rows_predict_as_they_do_among_all(column, plain):
    model = GradientBoostingRegressor(n_estimators=5).fit(frame_of(plain), Y)
    table, wanted = frame_of(column), model.predict(frame_of(plain))
    gap, value = int(np.argmax(CODES == 6)), int(np.argmax(CODES == 5))
    for rows in (slice(0, 0), slice(gap, gap + 1), slice(value, value + 1)):
        np.testing.assert_array_equal(model.predict(table[rows]), wanted[rows])


@pytest.mark.parametrize("meaning", MEANINGS)
def test_every_value_of_a_plain_column_is_told_apart(meaning):
    plain = frame_of(MEANINGS[meaning][0])
    leaves = GradientBoostingRegressor(n_estimators=30).fit(plain, Y).apply(plain)
    assert len(np.unique(leaves, axis=0)) == (3 if "flags" in meaning else 7)


@pytest.mark.parametrize("meaning", ["integers", "text", "numbered categories", "instants"])
@pytest.mark.parametrize(
    "empty",
    [objects([None]), pd.Series([np.nan]), pd.Series([pd.NaT]), pl.Series([None]), pa.nulls(1),
     pl.Series([None], dtype=pl.String), pd.Series([None], dtype="category")],
    ids=describe,
)  # fmt: skip
def test_a_column_with_no_values_is_missing_whatever_its_type(meaning, empty):
    plain = frame_of(MEANINGS[meaning][0])
    model = GradientBoostingRegressor(n_estimators=5).fit(plain, Y)
    assert model.predict(frame_of(empty)) == model.predict(plain)[CODES == 6][0]


def test_a_text_column_with_no_values_in_training_takes_text_later():
    empty = pd.DataFrame({"a": pd.Series([None] * 4, dtype="string")})
    model = GradientBoostingRegressor(n_estimators=1).fit(empty, [1, 2, 3, 4])
    assert model.predict(pd.DataFrame({"a": ["new"]})) == 2.5


def test_a_record_batch_reads_as_a_table():
    columns = {"a": INTEGERS, "b": TEXT}
    assert_read_alike(pa.record_batch(columns), pl.DataFrame(columns), Y)


def test_the_index_of_a_frame_is_ignored():
    frame = pd.DataFrame({"a": pd.array(INTEGERS), "b": TEXT, "c": INSTANTS})
    index = np.random.default_rng(1).permutation(len(frame)) // 2
    y = pd.Series(Y, index[::-1] + len(frame))  # the same labels in another order are refused
    for name in frame:
        assert_read_alike(frame[[name]].set_axis(index), frame[[name]], y)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_longer_than_a_batch_keeps_its_rows_in_step(library):
    rng = np.random.default_rng(2)
    numbers = rng.integers(0, 50, (70_000, 20))
    y, weights = numbers @ rng.normal(size=20), rng.integers(0, 2, len(numbers))
    weights[-5000:] = 0  # the last batch keeps nothing
    columns = {f"c{i}": column for i, column in enumerate(numbers.T)}
    columns["c0"] = as_words(columns["c0"])
    table = library(columns)
    kept = pd.DataFrame(columns)[weights > 0]
    model = GradientBoostingRegressor(n_estimators=3).fit(table, y, weights)
    reference = GradientBoostingRegressor(n_estimators=3).fit(kept, y[weights > 0])
    assert saved_bytes(model) == saved_bytes(reference)
    pieces = [model.predict(table[i : i + 10_000]) for i in range(0, len(y), 10_000)]
    np.testing.assert_array_equal(model.predict(table), np.concatenate(pieces))
