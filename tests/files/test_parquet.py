"""Parquet files give the model that their rows do in memory, or an error that names the cause."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sapwood import Dataset
from sapwood import GradientBoostingClassifier as Classifier
from sapwood import GradientBoostingRanker as Ranker
from sapwood import GradientBoostingRegressor as Regressor
from sapwood.files._parquet import ParquetFiles
from sapwood.files._parquet_table import open_parquet
from support import cases, saved_bytes

ROWS = 7000
TIGHT = {"memory_limit": "256KB"}  # so that there are several batches


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x = rng.random(ROWS)
    town = rng.choice(["Ayr", "Bath", "Cork"], ROWS)
    return pd.DataFrame({"x": x, "town": town, "y": x + (town == "Ayr") + rng.random(ROWS)})


def write(frame, *names):
    """Shares the rows among these files."""
    for name, rows in zip(names, np.array_split(np.arange(len(frame)), len(names)), strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(frame.iloc[rows].to_parquet(index=False, row_group_size=3000))


def assert_same_model(data, X, y, kind=Regressor, **per_row):
    expected = kind(n_estimators=4).fit(X, y, **per_row)
    model = kind(n_estimators=4).fit(data)
    assert saved_bytes(model) == saved_bytes(expected)
    offset = {"offset": 0} if "offset" in per_row else {}
    np.testing.assert_array_equal(model.predict(data, **offset), expected.predict(X, **offset))


def assert_is_table(path, frame):
    data = Dataset.from_parquet(path, "y", **TIGHT)
    assert_same_model(data, frame.drop(columns="y"), frame["y"])


HOURS = pd.to_datetime(["2024-03-10 01:00", "2024-03-10 04:00", "2024-07-01 00:00", None])
KINDS = {
    "ids past 2**53": pd.array([2**62, 2**62 + 1, 2**62 + 2, None]),
    "unsigned": pd.array([2**63, 2**63 + 1, 3, None], "UInt64"),
    "singles": np.float32([0.1, 0.2, np.inf, np.nan]),
    "flags": pd.array([True, False, True, None]),
    "decimals": [Decimal("0.1"), Decimal("0.3"), Decimal("-7.7"), None],
    "dates": [dt.date(1500, 1, 1), dt.date(2024, 1, 1), dt.date(9999, 1, 1), None],
    "nanoseconds": pd.to_datetime([1, 2, 3, None], unit="ns"),
    "zoned": HOURS.tz_localize("America/New_York"),
    "zoned nanoseconds": HOURS.as_unit("ns").tz_localize("Asia/Tokyo"),
    "times of day": [dt.time(9), dt.time(12, 30), dt.time(23, 59, 59), None],
    "text": ["a", "", "NA", None],
    "text categories": pd.Categorical(["1", "2", "03", None]),
    "numbered categories": pd.Categorical([5, 1, 3, None]),
}


@cases("values", KINDS)
def test_each_kind_of_column_is_read_as_in_a_frame(values):
    """Some batches have no gaps, and one has nothing else."""
    rng = np.random.default_rng(0)
    codes = np.r_[rng.integers(0, 4, 500), rng.integers(0, 3, 4000), [3] * 4500, 0]
    frame = pd.DataFrame({"x": pd.Series(values)[codes].reset_index(drop=True), "y": codes * 1.5})
    write(frame, "a.parquet")
    assert_is_table("a.parquet", frame)


def test_a_folder_is_read_in_order_of_name_and_its_clutter_is_skipped(frame):
    write(frame, "d/a/10.parquet", "d/a/9", "d/b.parquet", "d/c/deep/0.pq")
    frame[:0][["x"]].to_parquet("d/empty.parquet")
    Path("d/_temporary").mkdir()
    for name in ("_SUCCESS", ".b.parquet.crc", "b.parquet.crc", "a/.hidden", "_temporary/0"):
        Path("d", name).write_text("no data")
    before = sorted(Path().rglob("*"))
    assert_is_table("d", frame)
    assert sorted(Path().rglob("*")) == before


def test_a_list_keeps_its_order_and_columns_are_matched_by_name(frame):
    write(frame[:4000], "z/1", "z/2")
    write(frame[4000:][["y", "town", "x"]], "a.parquet")
    assert_is_table([Path("z"), "a.parquet"], frame)


def test_key_folders_below_the_given_one_become_columns(frame):
    frame = frame.rename(columns={"x": "file_index"})
    folders = [
        "n=01/day=2024-01-31/shop=it%27s%2F1/town=Ayr",
        "n=2/day=2024-02-01/shop=007/town=Ayr",
        "n=__HIVE_DEFAULT_PARTITION__/day=2023-01-01/shop=b/town=Ayr",
    ]
    frame["y"] += (part := np.repeat([0, 1, 2], [2334, 2333, 2333]))
    write(frame, *(f"above=1/d/{folder}/0.parquet" for folder in folders))
    keys = {
        "n": pd.array([1, 2, None]),
        "day": np.array([dt.date(2024, 1, 31), dt.date(2024, 2, 1), dt.date(2023, 1, 1)]),
        "shop": np.array(["it's/1", "007", "b"]),
    }
    assert_is_table("above=1/d", frame.assign(**{key: x[part] for key, x in keys.items()}))


@pytest.mark.parametrize("name", ["*", "it's [ab] ?", 'a"{b,c}\\d'])
def test_a_path_is_never_a_pattern(frame, name):
    write(frame[:50], "it's a b/it's a b")
    write(frame, f"{name}/{name}")
    assert_is_table(name, frame)


def test_rows_have_weights_offsets_and_queries_by_name(frame):
    rng = np.random.default_rng(1)
    more = {"sample_weight": rng.integers(0, 3, ROWS), "offset": rng.random(ROWS)}
    more["qid"] = rng.choice([f"q{i}" for i in range(300)], ROWS)
    write(frame.assign(**more), "d/0", "d/1")
    data = Dataset.from_parquet("d", "y", **{name: name for name in more}, **TIGHT)
    assert_same_model(data, frame[["x", "town"]], frame["y"], Ranker, **more)


def test_columns_are_chosen_and_targets_may_be_labels_or_several(frame):
    write(frame.assign(tags=[[1]] * ROWS), "a")
    data = Dataset.from_parquet("a", "town", columns=["y", "x"], **TIGHT)
    assert_same_model(data, frame[["y", "x"]], frame["town"], Classifier)
    data = Dataset.from_parquet("a", ["x", "y"], columns=["town"], **TIGHT)
    assert_same_model(data, frame[["town"]], frame[["x", "y"]])
    with pytest.raises(ValueError, match="column 'tags' of a holds lists"):
        Dataset.from_parquet("a", "y")


def test_the_options_of_batches_apply(frame):
    frame["n"] = np.arange(ROWS) % 5
    write(frame, "a", "b")
    options = {"max_bins": 20, "min_samples_bin": 3, "categorical_features": ["n"]}
    data = Dataset.from_parquet("a", "y", cache_dir="cache", **options)
    held = Dataset.from_parquet("b", "y", reference=data)
    X, y = frame.drop(columns="y"), frame["y"]
    expected = Regressor(n_estimators=4, **options)
    expected.fit(X[:3500], y[:3500], X_val=X[3500:], y_val=y[3500:])
    assert saved_bytes(Regressor(n_estimators=4).fit(data, X_val=held)) == saved_bytes(expected)
    assert Path("cache").is_dir()


@pytest.mark.parametrize("files", [3, 40])
def test_batches_are_bounded_and_small_files_share_one(files):
    write(pd.DataFrame({"a": np.arange(20_000)}), *(f"d/{n:02}" for n in range(files)))
    with open_parquet(ParquetFiles.at([Path("d")], 1 << 18)) as whole:
        found = [raw.fetch("c0") for raw in whole.batches([0])]
    assert max(map(len, found)) <= 2048
    assert len(found) <= 12
    assert np.concatenate(found).tolist() == list(range(20_000))


def spoil(where):
    content = bytearray(Path("d/1").read_bytes())
    content[where] = b"\xff" * len(content[where])
    Path("d/1").write_bytes(content)


FAULTS = {
    "a column fewer": (
        lambda x: write(x[["x", "y"]], "d/1"),
        "'town' .* d/0, but is absent .* d/1",
    ),
    "a column more": (lambda x: write(x.assign(z=1), "d/1"), "'z' .* d/1, but is absent from d/0"),
    "another type": (lambda x: write(x.assign(x=1), "d/1"), "'x' is double in d/0.*int64 in d/1"),
    "a stray key": (lambda x: write(x, "d/k=1/0"), "d/k=1/0 is in a folder for 'k'"),
    "a damaged footer": (lambda _: spoil(slice(-30, None)), "d/1 is not a Parquet file, or is dam"),
    "a damaged page": (lambda _: spoil(slice(4, 60)), "d/1 is not a Parquet file, or is damaged"),
    "a gap in the target": (
        lambda x: write(x.assign(y=x["y"].mask(x.index == 2999)), "d/1"),
        r"column 'y' of d holds nothing in row 3000 \(d/1\)",
    ),
}


@cases(("spoil", "message"), FAULTS)
def test_a_faulty_file_is_named(frame, spoil, message):
    write(frame, "d/0", "d/1", "d/2")
    spoil(frame)
    with pytest.raises(ValueError, match=message):
        Dataset.from_parquet("d", "y", **TIGHT)


@cases(
    ("given", "error", "message"),
    {
        "no such target": ({"target": "price"}, ValueError, "target needs 'price', which a lacks"),
        "no target": ({"target": None}, TypeError, "target is a NoneType"),
        "no such column": ({"columns": ["towns"]}, ValueError, "Did you mean 'town'"),
        "the target as a column": ({"columns": ["x", "y"]}, ValueError, "is the target"),
        "weights as numbers": ({"sample_weight": [1.0]}, TypeError, "must be a column's name"),
        "an empty folder": ({"path": "empty"}, ValueError, "empty is a folder with no Parquet"),
        "no such file": ({"path": "*"}, FileNotFoundError, r"\*"),
        "no path": ({"path": []}, ValueError, "must be a file, a folder or a list"),
    },
)
def test_a_mistaken_argument_is_named(frame, given, error, message):
    write(frame, "a")
    Path("empty").mkdir()
    with pytest.raises(error, match=message):
        Dataset.from_parquet(**{"path": "a", "target": "y"} | given)


@pytest.mark.parametrize("rows", [100, 3600])
def test_a_file_that_changes_is_noticed(frame, rows):
    write(frame, "d/0", "d/1")
    model = Regressor(n_estimators=2).fit(data := Dataset.from_parquet("d", "y", **TIGHT))
    write(frame[:rows], "d/1")
    with pytest.raises(ValueError, match="d has changed"):
        model.predict(data)
