"""Parquet gives one model and one answer: in the shell, in a Dataset, and in Python."""

import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sapwood
from sapwood import Dataset
from support import cases, saved_bytes

SETTINGS = {"n_estimators": 3, "min_samples_leaf": 1, "random_state": 0}
TRAIN = "train d -t y -o m -q --holdout 0"
BOOST = f"{TRAIN} --set n_estimators=3 --set min_samples_leaf=1"
SIZES = ["S", "M", "L", "XL"]

WORDS = ["café", "it's", ""]
BYTES = ["café".encode(), b"it's\\", b"\xff\x00"]
DAYS = [dt.date(1500, 1, 1), dt.date(2024, 1, 1), dt.date(9999, 1, 1)]
LONG_IDS = [Decimal(2**60 + step) for step in range(3)]
UNITS = ["s", "ms", "us", "ns"]


def listed(levels, ordered, index="int8"):
    return pa.DictionaryArray.from_arrays(pa.array([3, 0, 1], index), levels, ordered=ordered)


# Three values of each.
TYPES = [
    pa.nulls(3),
    pa.array([True, False, True]),
    *(pa.array([-100, 0, 100], f"int{bits}") for bits in (8, 16, 32)),
    *(pa.array([1, 2, 200], f"uint{bits}") for bits in (8, 16, 32)),
    pa.array([2**62, 2**62 + 1, 2**62 + 2]),
    pa.array([2**63, 2**63 + 1, 2**63 + 2], "uint64"),
    *(pa.array(np.array([0.1, 0.2, np.inf], f"float{bits}")) for bits in (16, 32, 64)),
    *(
        pa.array(map(Decimal, ["0.1", "0.3", "-7.7"]), x(9, 2))
        for x in (pa.decimal32, pa.decimal128)
    ),
    pa.array([Decimal(10**17 + step) for step in range(3)], pa.decimal64(18)),
    pa.array(LONG_IDS, pa.decimal128(38)),
    pa.array(LONG_IDS, pa.decimal256(50)),
    *(pa.array(DAYS, each) for each in ("date32", "date64")),
    *(pa.array([1, 2, 3], pa.timestamp(unit)) for unit in UNITS),
    *(pa.array([1, 2, 3], pa.timestamp(unit, "Asia/Tokyo")) for unit in ("ms", "ns")),
    *(pa.array([1, 2, 3], each) for each in ("time32[s]", "time32[ms]", "time64[us]")),
    pa.array([1000, 2000, 3000], "time64[ns]"),
    *(pa.array([-1, 2, 3], pa.duration(unit)) for unit in UNITS),
    *(pa.array(WORDS, each) for each in ("string", "large_string", pa.string_view())),
    *(pa.array(BYTES, each) for each in ("binary", "large_binary", pa.binary_view())),
    pa.array([b"a'", b"\xff\xfe", b"ok"], pa.binary(2)),
    pa.array([uuid.UUID(int=n).bytes for n in range(3)], pa.uuid()),
    pa.array(["{}", "[]", '"a"'], pa.json_()),
    listed(SIZES, ordered=False),
    listed(SIZES, ordered=True),
    listed(pa.array([*BYTES, b"a"]), ordered=True, index="int32"),
    pa.array(pd.period_range("2024-01", periods=3, freq="M").array),
    pa.array(pd.interval_range(0.0, 3.0).array),
]


def write(*tables, **options):
    Path("d").mkdir(exist_ok=True)
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), f"d/{number}", **options)


def predictions(run, model="m", data="d"):
    return run(f"predict {model} {data}").table["prediction"].tolist()


def assert_one_model(run, X, y, categorical=()):
    """The folder d gives the model and the predictions of this table, by every way of reading."""
    model = sapwood.GradientBoostingRegressor(**SETTINGS, categorical_features=categorical or None)
    wanted = model.fit(X, y).predict(X).tolist()
    data = Dataset.from_parquet("d", "y", categorical_features=categorical or None)
    streamed = sapwood.GradientBoostingRegressor(**SETTINGS).fit(data)
    assert saved_bytes(streamed) == saved_bytes(model)
    assert model.predict(data).tolist() == wanted
    for room in ("", "--memory-limit 4MB"):
        run(f"{BOOST} {room}", *(f"--categorical={name}" for name in categorical))
        assert Path("m").read_bytes() == saved_bytes(model)
    assert predictions(run) == wanted
    return model


@cases("values", {str(each.type): each for each in TYPES})
def test_every_type_of_column_is_read_alike(run, values):
    """The second file has nothing but gaps in the column."""
    if str(values.type).startswith(("decimal32", "decimal64")) and pa.__version__.startswith("21."):
        pytest.skip("this pyarrow cannot write narrow decimals to Parquet")
    codes = [0, 1, 2, None, 2, 1, None, None, 0, 2]
    is_view = values.type in (pa.string_view(), pa.binary_view())  # Arrow cannot take from these
    cells = [None if code is None else values[code].as_py() for code in codes] if is_view else None
    x = pa.array(cells, values.type) if is_view else values.take(codes)
    y = np.array([[1.5, 7.5, 3.5, 5.5][-1 if code is None else code] for code in codes])
    table = pa.table({"x": x, "y": y})
    write(table[:6], table[6:8], table[8:], row_group_size=4)
    is_of_pandas = "pandas" in str(values.type)
    X = pq.read_table("d", columns=["x"])
    model = assert_one_model(run, X.to_pandas() if is_of_pandas else X, y)
    frame = pd.read_parquet("d", **{} if is_of_pandas else {"dtype_backend": "pyarrow"})
    assert model.predict(frame).tolist() == predictions(run)
    assert len(set(predictions(run))) == len(set(map(repr, x.to_pylist())))
    assert len(run("predict m d --keep x").cells) == len(codes) + 1


def test_decimal_ids_stay_apart_as_categories(run):
    X, y = pd.DataFrame({"id": LONG_IDS * 2}), np.array([1.5, 7.5, 3.5] * 2)
    write(X.assign(y=y))
    assert len(set(assert_one_model(run, X, y, ["id"]).predict(X))) == 3
    write({"id": [LONG_IDS[0] + 9, None]})
    unseen, missing = predictions(run)
    assert unseen == missing


def test_files_may_hold_the_same_values_in_different_types(run):
    first = {
        "word": pa.array(["a", "b"]),
        "price": [Decimal("0.5"), Decimal("1.5")],
        "at": pa.array([1, 2], pa.timestamp("ms", "Asia/Tokyo")),
        "late": pa.nulls(2),
    }
    second = {
        "word": pa.array(["b", "c"]).dictionary_encode(),
        "price": [Decimal("100.25"), Decimal("7")],
        "at": pa.array([1500, 2500], pa.timestamp("us", "UTC")),
        "late": ["yes", "no"],
    }
    write(first | {"y": [1.5, 7.5]}, second | {"y": [3.5, 5.5]})
    X = pa.Table.from_pylist([*pa.table(first).to_pylist(), *pa.table(second).to_pylist()])
    assert_one_model(run, X, [1.5, 7.5, 3.5, 5.5])


def test_the_durations_and_uuids_that_duckdb_writes_keep_their_types(run):
    rows = duckdb.sql(
        """SELECT to_days(range::INT % 3) + to_seconds(range) AS wait, md5((range % 4)::TEXT)::UUID
           AS id, range % 4 + range % 3 + 0.5::DOUBLE AS y FROM range(20)"""
    )
    Path("d").mkdir()
    rows.to_parquet("d/0")
    frame = rows.df()
    assert_one_model(run, frame[["wait", "id"]], frame["y"])


def test_the_times_that_spark_writes_reach_every_year(run):
    X, y = pa.table({"x": pa.array(DAYS).cast(pa.timestamp("us"))}), [1.5, 7.5, 3.5]
    write(X.append_column("y", [y]), use_deprecated_int96_timestamps=True, store_schema=False)
    assert_one_model(run, X, y)


def test_every_encoding_and_compression_is_read(run):
    X, y = pa.table({"x": np.float16([1, 2, 3]), "n": [5, 1, 3], "w": WORDS}), [1.5, 7.5, 3.5]
    encodings = {"x": "BYTE_STREAM_SPLIT", "n": "BYTE_STREAM_SPLIT", "w": "DELTA_BYTE_ARRAY"}
    compressions = {"x": "brotli", "n": "lz4", "w": "zstd"}
    table = X.append_column("y", [y])
    write(table, use_dictionary=False, column_encoding=encodings, compression=compressions)
    assert_one_model(run, X, y)


def test_a_sound_file_that_arrow_cannot_read_is_not_called_damaged(refusal):
    pl.DataFrame({"x": pl.Series([1, 2], dtype=pl.Int128), "y": [0.5, 1.5]}).write_parquet("d")
    message = refusal(TRAIN)
    assert "64 bits" in message
    assert "damaged" not in message


def test_a_duration_is_counted_only_when_asked(run):
    waits = pd.to_timedelta([5, 1, 3], "s").as_unit("ms")
    write({"x": waits, "y": waits})
    assert (
        "'x' of d holds durations, which are read as counts of ms"
        in run(f"{BOOST} --numeric x").err
    )
    model = sapwood.GradientBoostingRegressor(**SETTINGS)
    X = pd.DataFrame({"x": [5000, 1000, 3000]})
    assert predictions(run) == model.fit(X, X["x"]).predict(X).tolist()


def sized(cells, levels):
    size = pd.Categorical(cells, levels, ordered=True)
    return pd.DataFrame({"size": size, "y": [SIZES.index(cell) + 0.5 for cell in cells]})


def test_files_that_each_declare_some_ordered_levels_give_one_order(run):
    write(sized(["L", "S"], ["S", "L", "XL"]), sized(["S", "L", "M"], ["S", "M", "L"]))
    whole = sized(["L", "S", "S", "L", "M"], SIZES)
    assert_one_model(run, whole[["size"]], whole["y"])


@pytest.mark.parametrize("levels", [["M", "S"], ["L", "XL"]])
def test_levels_that_give_no_one_order_stop_training_but_not_prediction(run, refusal, levels):
    whole = sized(["S", "M", *levels], SIZES)
    write(whole)
    model = assert_one_model(run, whole[["size"]], whole["y"])
    write(sized(["S", "M"], ["S", "M"]), sized(levels, levels))
    assert predictions(run) == model.predict(whole).tolist()
    assert "column 'size' of d is ordered, but" in refusal(BOOST)


def test_an_enum_of_polars_places_a_level_that_training_lacks(run):
    frame = pl.DataFrame(
        {"size": ["S", "L", "M"], "y": [0.5, 9.5, 1.5]}, {"size": pl.Enum(SIZES), "y": float}
    )
    Path("d").mkdir()
    frame.write_parquet("d/0")
    assert_one_model(run, frame[["size"]], frame["y"])
    write({"size": ["XL", "L", "S"]})
    unseen, highest, lowest = predictions(run)
    assert unseen == highest > lowest


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("name", ["ID3Classifier", "C45Classifier", "CHAIDClassifier"])
def test_the_classic_trees_get_the_declared_levels_and_classes(run, name, ordered):
    size = pd.Categorical(["S", "L", "M", "S"] * 40, SIZES, ordered=ordered)
    frame = pd.DataFrame({"size": size, "y": pd.Categorical([*"zaca"] * 40, [*"zcba"])})
    write(frame)
    run(f"{TRAIN} -m {name}")
    model = getattr(sapwood, name)().fit(frame[["size"]], frame["y"])
    assert Path("m").read_bytes() == saved_bytes(model)


def test_an_index_is_read_only_where_it_is_named(run):
    frame = pd.DataFrame(
        {"id": [9, 4, 6], "day": ["a", "b", "a"], "x": [1, 3, 2], "y": [0.5, 2, 4]}
    )
    write(frame.set_index(["id", "day"]))
    assert_one_model(run, frame[["x"]], frame["y"])
    assert [row[0] for row in run("predict m d --keep id").cells] == ["id", "9", "4", "6"]
    assert "column 'day' of d is a data frame's index" in run(f"{BOOST} --numeric id").err
    data = Dataset.from_parquet("d", "y", columns=["x", "id"])
    model = sapwood.GradientBoostingRegressor(**SETTINGS).fit(data)
    assert Path("m").read_bytes() == saved_bytes(model)


def write_by_key(values):
    for value in values:
        Path(f"d/k={value}").mkdir(parents=True)
        pq.write_table(pa.table({"x": [0], "y": [values.index(value) + 0.5]}), f"d/k={value}/0")


@cases(
    ("learnt", "written"),
    {
        "codes": (pd.Categorical(["007", "7", "A1"]), ["007"]),
        "versions": (pd.Categorical(["1.10", "1.1", "x"]), ["1.10"]),
        "dates as text": (["2024-01-31", "never"], ["2024-01-31"]),
        "numbers": ([1e-5, 7.0, 8.0], ["1e-05", "7"]),
        "flags": ([False, True], ["False", "true"]),
        "numbered categories": (pd.Categorical([7, 12, 3]), ["007", "012"]),
        "times": (
            pd.to_datetime(["2024-01-31 10:00", "2024-01-31 11:00"]),
            ["2024-01-31 10%3A00%3A00"],
        ),
    },
)
def test_a_key_is_read_as_the_model_learnt_it(run, learnt, written):
    X = pd.DataFrame({"x": 0, "k": learnt})
    model = sapwood.DecisionTreeRegressor().fit(X, np.arange(len(X)))
    model.save("m")
    write_by_key(written)
    assert predictions(run) == list(range(len(written)))
    assert model.predict(Dataset.from_parquet("d", "y")).tolist() == list(range(len(written)))


@pytest.mark.parametrize("keys", [["007", "7"], ["1.1", "1.10"]])
def test_keys_that_would_merge_as_numbers_are_text(run, keys):
    write_by_key(keys)
    assert_one_model(run, pd.DataFrame({"x": 0, "k": pd.Categorical(keys)}), [0.5, 1.5])


def test_validation_rows_take_the_kind_of_a_key_from_the_reference(run):
    write_by_key(["007", "A1"])
    Path("v").mkdir()
    Path("v/k=007").symlink_to(Path("d/k=007").resolve())
    data = Dataset.from_parquet("d", "y")
    model = sapwood.GradientBoostingRegressor(**SETTINGS).fit(data)
    assert model.predict(Dataset.from_parquet("v", "y", reference=data)) == model.predict(data)[0]
    model.save("m")
    assert run("predict m v --keep k").cells[1][0] == "007"
