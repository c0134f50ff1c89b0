"""Dataset.from_batches, against the same rows in memory."""

import gc
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

import sapwood
from sapwood import Dataset
from sapwood import GradientBoostingRegressor as Regressor
from scaling import fits, pieces, table
from support import base, cases, run_python, saved_bytes

TIGHT = {"memory_limit": "256KiB", "n_jobs": 2}  # several blocks, in several windows
CUTS = (0, 0.03, 0.4, 0.4, 0.95)


def batches_of(X, y, cuts=CUTS, **more):
    def make():
        for own in zip(*(pieces(each, cuts) for each in (X, y, *more.values())), strict=True):
            yield *own[:2], dict(zip(more, own[2:], strict=True))

    return make


def cache_files(folder):
    links = [path for path in Path("/proc/self/fd").iterdir() if path.exists()]
    return [link for link in links if str(link.readlink()).startswith(f"{folder}/")]


@cases(("model", "given"), fits())
def test_batches_give_the_bytes_of_the_table_in_memory(model, given):
    own = {name: x for name, x in given.items() if not name.endswith("_val")}
    rest = {name: x for name, x in given.items() if name.endswith("_val")}
    marks = {"categorical_features": model.categorical_features}
    room = (
        {"memory_limit": "8MB"} if model.n_estimators == "auto" and not model.early_stopping else {}
    )
    data = Dataset.from_batches(batches_of(**own), **marks, **TIGHT | room)
    holds_out = model.early_stopping and not rest  # the bins then reflect the held-out rows too
    expected = clone(model).fit(Dataset(**own)) if holds_out else clone(model).fit(**given)
    assert saved_bytes(clone(model).fit(data, **rest)) == saved_bytes(expected)


@pytest.mark.parametrize("statistics", [False, True])
def test_validation_rows_can_be_on_disk_too(statistics):
    (X, y), (X_val, y_val) = table(), table(900, 1)
    data = Dataset.from_batches(batches_of(X, y), **TIGHT)
    held = Dataset.from_batches(batches_of(X_val, y_val), reference=data, **TIGHT)
    model = Regressor(n_estimators=5, category_statistics=statistics)
    expected = saved_bytes(clone(model).fit(X, y, X_val=X_val, y_val=y_val))
    assert saved_bytes(model.fit(data, X_val=held)) == expected
    assert saved_bytes(model.fit(data, X_val=Dataset(X_val, y_val, reference=data))) == expected
    with pytest.raises(ValueError, match="reference must itself be from batches"):
        Dataset.from_batches(batches_of(X_val, y_val), reference=Dataset(X, y))


def test_cv_warm_starts_and_threads_share_one_cache():
    X, y = table()
    data, model = Dataset.from_batches(batches_of(X, y), **TIGHT), Regressor(n_estimators=6)
    found, expected = (sapwood.cv(model, each, cv=3).estimators for each in (data, Dataset(X, y)))
    assert list(map(saved_bytes, found)) == list(map(saved_bytes, expected))
    whole = saved_bytes(clone(model).fit(X, y))
    resumed = Regressor(n_estimators=2, warm_start=True).fit(data).set_params(n_estimators=6)
    assert saved_bytes(resumed.fit(data)) == whole
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: saved_bytes(clone(model).fit(data)), range(3))) == {whole}


def test_more_rows_than_the_samples_take_give_the_same_bytes():
    X = base(rows=340_000)[0]
    y = np.sign(X[:, 0]) + np.sin(1e6 * X[:, 1])
    data = Dataset.from_batches(batches_of(X, y), memory_limit="6MB")
    model = Regressor(max_depth=2, learning_rate=1.0)
    assert saved_bytes(clone(model).fit(data)) == saved_bytes(model.fit(X, y))


@pytest.mark.parametrize("more", [{}, {"subsample": 0.6}, {"grow_policy": "symmetric"}], ids=str)
def test_gradients_kept_among_the_bins_give_the_bytes_of_a_table_on_disk(more):
    """A large table in memory has inlined gradients, and one on disk has none."""
    X = np.random.default_rng(0).normal(size=(140_000, 12))
    y = X[:, 0] * X[:, 1] + X[:, 11] > X[:, 5]
    model = sapwood.GradientBoostingClassifier(n_estimators=3, max_depth=5, **more)
    expected = saved_bytes(clone(model).fit(Dataset.from_batches(batches_of(X, y))))
    data = Dataset(X, y)
    with ThreadPoolExecutor(3) as pool:
        models = pool.map(lambda n: clone(model).set_params(n_jobs=n).fit(data), [1, 2, 16])
        assert set(map(saved_bytes, models)) == {expected}


@pytest.mark.parametrize("convert", [sparse.csr_array, pl.DataFrame], ids=["sparse", "polars"])
def test_batches_of_other_kinds_of_table(convert):
    X, y = base(rows=2000)
    X[abs(X) < 1.9] = 0
    data = Dataset.from_batches(
        lambda: ((convert(a), b) for a, b, _ in batches_of(X, y)() if len(b)), **TIGHT
    )
    model = Regressor(n_estimators=4, min_samples_leaf=2)
    assert saved_bytes(clone(model).fit(data)) == saved_bytes(model.fit(convert(X), y))


def test_a_reader_may_guess_other_types_for_each_batch(tmp_path):
    X, y = table()
    X["count"] = pd.array(
        np.where(np.arange(len(y)) % 2500 == 2499, None, (y * 900).round()), "Int64"
    )
    X["day"] = X["day"].mask(np.arange(len(y)) < 700)
    X.assign(y=y).to_csv(path := tmp_path / "rows.csv", index=False)

    def chunks():
        for number, frame in enumerate(pd.read_csv(path, chunksize=600, parse_dates=["day"])):
            frame["day"] = frame["day"].astype(["M8[s]", "M8[us]"][number % 2]) if number else None
            yield frame.iloc[:, :: -1 if number else 1].drop(columns="y"), frame["y"]

    assert len({tuple(map(str, X.sort_index(axis=1).dtypes)) for X, _ in chunks()}) > 3
    whole, model = pd.read_csv(path, parse_dates=["day"]), Regressor(n_estimators=5)
    found = clone(model).fit(Dataset.from_batches(chunks))
    assert saved_bytes(found) == saved_bytes(model.fit(whole.drop(columns="y"), whole["y"]))


def test_a_reused_buffer_is_read_before_it_is_filled_again():
    X, y = base(rows=900)

    def refilled():
        rows, targets = np.empty((300, 4)), np.empty(300)
        for start in range(0, 900, 300):
            rows[:], targets[:] = X[start : start + 300], y[start : start + 300]
            yield rows, targets

    model = Regressor(n_estimators=3)
    assert saved_bytes(clone(model).fit(Dataset.from_batches(refilled))) == saved_bytes(
        model.fit(X, y)
    )


def test_prediction_reads_the_batches_again():
    X, y = table()
    data = Dataset.from_batches(batches_of(X, y))
    model, forest = Regressor(n_estimators=4).fit(data), sapwood.RandomForestRegressor(3).fit(X, y)
    for method in (
        model.predict,
        model.apply,
        forest.predict,
        lambda x: [*model.staged_predict(x)],
    ):
        np.testing.assert_array_equal(method(data), method(X))
    with pytest.raises(TypeError, match="only a gradient booster"):
        forest.fit(data, y)


def later(change):
    """Batches that are changed from the given call of make_batches on."""

    def from_call(first):
        calls = iter(range(100))

        def make():
            rows = table(500)
            return batches_of(*change(*rows) if next(calls) >= first else rows)()

        return make

    return from_call


CHANGES = {
    "fewer rows": (later(lambda X, y: (X[:-1], y[:-1])), "there are 499 rows"),
    "more rows": (
        later(lambda X, y: (pd.concat([X, X[:1]]), np.append(y, 0))),
        "more than the 500",
    ),
    "another order": (later(lambda X, y: (X[::-1], y[::-1])), "y is not what it was"),
    "a new category": (later(lambda X, y: (X.replace("Ayr", "Ely"), y)), "new categories"),
}


@cases(("source", "words"), CHANGES)
@pytest.mark.parametrize("call", [1, 2])
def test_a_source_that_changes_is_refused(source, words, call):
    with pytest.raises(ValueError, match=f"changed between passes: .*{words}"):
        Dataset.from_batches(source(call))


def test_one_changed_cell_is_noticed():
    source = later(lambda X, y: (X.assign(rare=X["rare"].mask(X.index == 77, 1e-9)), y))
    with pytest.raises(ValueError, match="column 'rare' has other values"):
        Dataset.from_batches(source(2))


def test_an_iterator_that_is_spent_is_named():
    once = batches_of(*base())()
    with pytest.raises(TypeError, match="must be a function"):
        Dataset.from_batches(once)
    with pytest.raises(ValueError, match="fresh iterator"):
        Dataset.from_batches(lambda: once)


FRAME = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
BAD = {
    "nothing": ([], "gave no rows"),
    "a bare table": ([FRAME], "batch 0 is a DataFrame, but it must be a tuple"),
    "a lost column": ([(FRAME, [0, 1]), (FRAME[["a"]], [0, 1])], "batch 1 lacks: 'b'"),
    "a new column": ([(FRAME[["a"]], [0, 1]), (FRAME, [0, 1])], "'b' of batch 1 is not among"),
    "no names": ([(FRAME, [0, 1]), (FRAME.values, [0, 1])], "batch 1 has no column names"),
    "text": (
        [(FRAME, [0, 1]), (FRAME.assign(b=["x", "y"]), [0, 1])],
        "'b' of batch 0 holds int64, but column 'b' of batch 1 holds text",
    ),
    "short y": ([(FRAME, [0, 1]), (FRAME, [0])], "2 rows of batch 1"),
    "a gap in y": ([(FRAME, [0, 1]), (FRAME, [0, np.nan])], "y holds NaN in row 3"),
    "a gap in text y": (
        [(FRAME, ["a", "b"]), (FRAME, ["a", None])],
        "y holds None in row 3, but it must be a class label",
    ),
    "no text in a batch's y": (
        [(FRAME, ["a", "b"]), (FRAME, [np.nan, np.nan])],
        "y holds NaN in row 2, but it must be a class label",
    ),
    "mixed y": ([(FRAME, [0, 1]), (FRAME, np.array(["a", "b"]))], "one type"),
    "some weights": ([(FRAME, [0, 1]), (FRAME, [0, 1], [1, 2])], "batch 1 has .* sample_weight"),
    "an unknown key": ([(FRAME, [0, 1], {"weight": 1})], "batch 0 has 'weight'"),
}


@cases(("batches", "words"), BAD)
def test_a_bad_batch_is_named(batches, words):
    with pytest.raises((ValueError, TypeError), match=words):
        Dataset.from_batches(lambda: iter(batches))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_gap_in_text_labels_is_named_as_a_fit_names_it(dtype):
    y = pd.Series(["a", None], dtype=dtype)
    for read in (
        sapwood.GradientBoostingClassifier().fit,
        Dataset,
        lambda X, y: Dataset.from_batches(lambda: [(X, y)]),
    ):
        with pytest.raises(ValueError, match=r"y holds \S+ in row 1, but it must be a class label"):
            read(FRAME, y)


@pytest.mark.parametrize("limit", [0, -1, "lots", "5 parsecs", None, np.nan])
def test_a_bad_memory_limit_is_refused_before_any_read(limit):
    with pytest.raises(ValueError, match="memory_limit is"):
        Dataset.from_batches(pytest.fail, memory_limit=limit)


def test_a_limit_that_no_block_fits_in_says_what_is_needed():
    X = np.random.default_rng(0).random((20, 1000))
    with pytest.raises(ValueError, match=r"too small for 1000 columns.* at least 3 MB"):
        Dataset.from_batches(batches_of(X, X[:, 0], ()), memory_limit="1MB", n_jobs=1)


def test_the_cache_is_compressed_spread_over_its_folders_and_gone_afterwards(tmp_path):
    folders = [tmp_path / "used", tmp_path / "new" / "one"]
    folders[0].mkdir()
    (folders[0] / "mine").write_text("kept")
    X = np.random.default_rng(0).integers(0, 3, (20_000, 8))
    data = Dataset.from_batches(batches_of(X, X[:, 0]), folders)
    assert [[x.stat().st_size for x in cache_files(each)] for each in folders] == [[X.size / 8]] * 2
    for refused in (lambda: pickle.dumps(data), lambda: data.save(tmp_path / "saved")):
        with pytest.raises(ValueError, match="cannot be saved or pickled"):
            refused()
    data = None
    gc.collect()
    assert cache_files(tmp_path) == []
    assert [x.read_text() for x in tmp_path.rglob("*") if x.is_file()] == ["kept"]


@pytest.mark.parametrize("damage", ["a flipped bit", "cut short"])
def test_a_damaged_block_is_noticed(tmp_path, damage):
    data = Dataset.from_batches(batches_of(*base(rows=3000)), tmp_path, **TIGHT)
    (file,) = cache_files(tmp_path)
    with file.open("r+b", buffering=0) as cache:
        if damage == "cut short":
            cache.truncate(9000)
        else:
            os.pwrite(cache.fileno(), bytes([os.pread(cache.fileno(), 1, 7000)[0] ^ 4]), 7000)
    with pytest.raises(ValueError, match=f"cache in '{tmp_path}' is damaged"):
        Regressor(n_estimators=2).fit(data)


def test_a_disk_with_no_room_names_its_folder(tmp_path):
    said = run_python(f"""
        import resource, numpy as np, sapwood
        X = np.random.default_rng(0).random((50_000, 4))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            sapwood.Dataset.from_batches(lambda: [(X, X[:, 0])], {str(tmp_path)!r})
        except OSError as error:
            print(error)
    """)
    assert f"File too large: '{tmp_path}'" in said
    assert list(tmp_path.iterdir()) == []
