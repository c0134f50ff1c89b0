"""Awkward values, names and shapes of tree; limits; and mistakes in the call."""

import sqlite3
import sys
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeRegressor as ForeignTree

import sapwood as sw
from exporting import RUNNERS, assert_agrees, probes, query, run_onnx, run_sql, strict_json
from sapwood.interop import to_json, to_onnx, to_sql, to_treelite
from support import DISTINCT_VALUES, TESTS, cases, levels, run_python

every_form = cases("run", RUNNERS)
every_export = pytest.mark.parametrize("export", [to_onnx, to_treelite, to_sql, to_json])

NASTY = [
    "it's",
    '"',
    "a\\",
    "a\0b",
    "a\0c",
    "a",
    "A",
    "\n--",
    "'); DROP TABLE data; --",
    "v1",
    " a",
]
BYTES = [b"", b"'\"\\\0\n", b"\\xC3\\xA9", b"\xc3\\xa9A", b"\xe9", b"\xe5\xb9", b"\xed\xa0\x80"]
BYTES += [
    b"\xc0\x80",
    b"\xe0\x80\x80",
    b"\xf4\x90\x80\x80",
    *(x.encode() for x in "éÉ年😀"),
    b"a\xffA",
]
SECOND = pd.Timestamp("2024-03-01 12:00").as_unit("ns")
COLUMNS = {name: pd.Series(values) for name, values in DISTINCT_VALUES.items()} | {
    "infinite objects": pd.Series([-np.inf, np.inf, None], dtype=float),
    "both ends of int64": pd.Series([-(2**63) + 1, 0, 2**62, 2**62 + 1, 2**62 + 2]),
    "before 1970": pd.Series(pd.to_datetime(-(10**18) + np.arange(-2, 3))),
    "zoned": pd.Series(SECOND + pd.to_timedelta([0, 1, 2, None], "us")).dt.tz_localize(
        "Asia/Tokyo"
    ),
    "durations": pd.Series(pd.to_timedelta([-5, 0, 1, 10**15, None], "us")),
    "long durations": pd.Series(np.array([-(10**12), 0, 10**12, 2 * 10**12], "m8[s]")),
    "booleans": pd.Series([True, False, None], dtype="boolean"),
    "singles": pd.Series([0.1, np.nextafter(*np.float32([0.1, 1])), 3], dtype="float32"),
    "text": pd.Series([*NASTY, None]),
    "much text": pd.Series([*NASTY, *map(str, range(80)), None]),
    "bytes": pd.Series([*BYTES, None]),
    "many bytes": pd.Series([*BYTES, *(bytes([0xC0 + i // 2, 0x8F + i, 0xBF]) for i in range(99))]),
    "declared text": pd.Series(["b", "a", None], dtype=pd.CategoricalDtype(["b", "c", "a"])),
    "numbered": pd.Series([-0.0, 0.1, 1 / 3, 1e22, np.inf, None], dtype="category"),
    "many numbered": pd.Series([-0.0, *np.arange(1, 80) / 7], dtype="category"),
    "numbered ids": pd.Series([-3, 2**60, 2**60 + 1], dtype="category"),
    "numbered times": pd.Series(SECOND + pd.to_timedelta([0, 1, None], "ns"), dtype="category"),
}
BEYOND_INT64 = {
    "long durations",
    "distant dates",
    "top of int64",
    "bottom of int64",
    "top of uint64",
}


@every_form
@pytest.mark.parametrize("name", COLUMNS)
def test_values_that_the_model_tells_apart_stay_apart(name, run):
    X = pd.DataFrame({"x": COLUMNS[name]})
    model = sw.DecisionTreeRegressor().fit(X, np.arange(len(X)))
    assert model.predict(X).tolist() == list(range(len(X)))
    if run is run_onnx and name in BEYOND_INT64:
        with pytest.raises(ValueError, match=r"'x' has values that are beyond.*to_sql"):
            to_onnx(model)
    else:
        assert_agrees(run, model, X, exactly=True)


@every_form
def test_every_digit_of_a_threshold_and_of_a_leaf_is_kept(run):
    rng = np.random.default_rng(0)
    X, y = (rng.normal(size=300) * 10.0 ** rng.integers(-20, 20, 300))[:, None], rng.random(300)
    model = sw.DecisionTreeRegressor().fit(X, y)
    rows = probes(model, X)
    np.testing.assert_array_equal(run(model, rows)[1][:, 0], model.predict(rows))


@pytest.mark.parametrize("run", [run_onnx, run_sql])
def test_a_numbered_category_is_matched_in_single_precision_too(run):
    X = pd.DataFrame({"x": [0.0, 0.1, 0.7, 0.7]})
    model = sw.DecisionTreeRegressor(categorical_features=["x"]).fit(X, [1, 2, 3, 3])
    assert run(model, -(-X).astype("float32"))[1][:, 0].tolist() == [1, 2, 3, 3]
    assert run(model, -X[:1])[1].tolist() == [[1]]


def named(names):
    """A classifier that needs every one of these columns."""
    X = pd.DataFrame(np.eye(len(names) + 1)[:, 1:], columns=names)
    rows = np.arange(2 * len(X)) // 2
    return sw.DecisionTreeClassifier().fit(X.iloc[rows], rows), X


@every_form
def test_columns_may_have_odd_names_and_the_names_that_an_export_uses(run):
    own = ["X", "label", "label_", "prediction", "probabilities", "probability_0", "place", "v2"]
    odd = ["source", "step0", "select", "Unsqueeze25", "constant24", "a.b", "é", "É", "$1", "?"]
    assert_agrees(run, *named([*own, *odd, *(x for x in NASTY if "\0" not in x and x != "A")]))


@pytest.mark.parametrize("form", ["onnx", "treelite", "json"])
def test_names_that_sql_cannot_have_suit_the_other_formats(form):
    assert_agrees(RUNNERS[form], *named(["a", "A", "", "_", "a\0b", "a\0c"]))


@pytest.mark.parametrize(
    ("names", "message"),
    [(["age", "Age"], "'age' and 'Age' apart"), ([""], "must not be empty"), (["a\0"], "NUL")],
)
def test_sql_refuses_a_name_that_it_would_misread(names, message):
    with pytest.raises(ValueError, match=message):
        to_sql(named(names)[0])


@pytest.mark.parametrize("run", [run_onnx, run_sql])
@pytest.mark.parametrize(
    "labels",
    [
        NASTY,
        [False, True],
        [-1.0, 1e20],
        np.array([0, 2**64 - 1], np.uint64),
        np.int8([-3, 4]),
        [7],
    ],
    ids=["text", "booleans", "floats", "uint64", "int8", "one"],
)
def test_labels_come_back_as_given(labels, run):
    X = np.arange(len(labels))[:, None] * 1.0
    found = run(sw.DecisionTreeClassifier().fit(X, labels), X)[0][:, 0].tolist()
    wanted = np.asarray(labels).tolist()
    assert (found, type(found[0])) == (wanted, type(wanted[0]))


def test_labels_of_bytes_are_blobs_in_sql_and_text_in_onnx():
    X = np.array([[0.0], [1.0]])
    model = sw.DecisionTreeClassifier().fit(X, np.array([b"'", b"\xe9"]))
    assert run_sql(model, X)[0][:, 0].tolist() == [b"'", b"\xe9"]
    assert run_onnx(model, X)[0][:, 0].tolist() == ["'", "é"]


@pytest.mark.parametrize("table", ["step0", "STEP1", "stage0", "source", 'a "b"; --', "a.b"])
def test_sql_reads_a_table_of_any_name_and_keeps_the_columns_asked_for(table):
    model, X = named(["a", "b"])
    X = X.assign(place=[9, 8, 7], v1="extra", prediction=0)[["v1", "b", "place", "prediction", "a"]]
    result = query(to_sql(model, table, keep=["place", "b"]), **{table: X})
    assert result.columns.tolist()[:4] == ["place", "b", "prediction", "probability_0"]
    assert result.values[:, :3].tolist() == [[9, 0, 0], [8, 0, 1], [7, 1, 2]]


def test_sql_reads_a_table_in_a_schema_and_ignores_its_collation():
    X = pd.DataFrame({"x": ["a", "A", *map(str, range(70))]})
    for rows in (X[:2], X):
        model = sw.DecisionTreeRegressor().fit(rows, np.arange(len(rows)))
        setup = (
            "CREATE SCHEMA s; CREATE TABLE s.t (x TEXT COLLATE NOCASE); INSERT INTO s.t FROM X; "
        )
        result = query(setup + to_sql(model, ("s", "t")), X=rows)
        assert result["prediction"].tolist() == list(range(len(rows)))


def test_sql_reads_dates_times_of_day_and_decimals():
    rows = "(DATE '2024-01-01', TIME '08:00', 0.1), (DATE '2024-01-02', TIME '08:00:01', 0.2)"
    setup = f"CREATE TABLE data AS FROM (VALUES {rows}) AS t(a, b, c); "
    for name, column in query(setup + "FROM data").items():
        model = sw.DecisionTreeRegressor().fit(pa.table({name: column.tolist()}), [3, 4])
        assert query(setup + to_sql(model))["prediction"].tolist() == [3, 4]


def test_sql_rounds_a_long_decimal_once():
    prices = [Decimal(cents) / 100 for cents in range(100, 160)]
    table = pa.table({"x": pa.array(prices, pa.decimal128(38, 18))})
    model = sw.DecisionTreeRegressor(categorical_features=["x"]).fit(table, range(60))
    assert query(to_sql(model), data=table)["prediction"].tolist() == model.predict(table).tolist()


def test_sqlite_which_would_misread_a_query_cannot_run_one():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data AS SELECT 0 AS x0")
        for values in ([0, 0], [0, np.nan], [0, np.inf], [2**60, 2**60 + 1], ["a", "b"]):
            model = sw.DecisionTreeRegressor().fit(np.array(values)[:, None], [0, 1])
            with pytest.raises(sqlite3.OperationalError, match=r"token|syntax"):
                database.execute(to_sql(model))


def test_sql_needs_an_offset_for_each_raw_score_and_each_row():
    X = pd.DataFrame({"x": [0.0, 1, 2], "start": [0, np.nan, 0]})
    model = sw.GradientBoostingClassifier(n_estimators=1).fit(X, [0, 1, 2], offset=np.eye(3))
    for offset in ((), "start"):
        with pytest.raises(ValueError, match="offset must name its 3 columns"):
            to_sql(model, offset=offset)
    with pytest.raises(duckdb.InvalidInputException, match="offset 'start' is missing"):
        query(to_sql(model, offset=["x", "start", "x"]), data=X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": ""}, "must not be empty"),
        ({"table": []}, "table is .., but"),
        ({"table": None}, "table is None, but"),
        ({"offset": "a"}, "fitted without one"),
        ({"keep": [1]}, "keep is .1., but"),
        ({"keep": ["Prediction"]}, "keep has 'Prediction'"),
        ({"keep": ["id", "ID"]}, "keep has 'id'"),
    ],
)
def test_sql_refuses_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        to_sql(named(["a"])[0], **arguments)


@pytest.mark.parametrize("form", RUNNERS)
@pytest.mark.parametrize("family", ["cart", "c45"])
def test_a_chain_deeper_than_any_limit_on_nesting_is_exported(family, form):
    X = np.repeat(np.arange(1200.0), 30 if family == "c45" else 1)[:, None]
    model = sw.C45Classifier() if family == "c45" else sw.DecisionTreeClassifier()
    model.fit(X, X[:, 0] % 2)
    assert model.get_depth() == 1199 > sys.getrecursionlimit()
    if (family, form) == ("c45", "treelite"):
        with pytest.raises(ValueError, match="share a row"):
            to_treelite(model)
    else:
        assert_agrees(RUNNERS[form], model, np.r_[X[:: len(X) // 20 + 1], X[-2:], [[np.nan]]])


@every_form
def test_more_trees_than_sql_can_chain_and_more_subsets_than_one_onnx_node_takes(run):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(0, 30, 400).astype(str)})
    settings = {"max_depth": 1, "subsample": 0.5, "min_samples_leaf": 1, "learning_rate": 0.3}
    model = sw.GradientBoostingRegressor(n_estimators=1100, **settings).fit(X, rng.random(400))
    assert_agrees(run, model, X[:40])
    if run is run_onnx:
        assert sum(node.op_type == "TreeEnsemble" for node in to_onnx(model).graph.node) > 1


@every_form
def test_a_split_may_have_thousands_of_branches(run):
    X = pd.DataFrame({"id": np.arange(2100).astype(str)})
    model = sw.ID3Classifier().fit(X, np.arange(2100) % 3)
    assert_agrees(run, model, pd.concat([X[::17], X[990:1000], pd.DataFrame({"id": ["new"]})]))


def test_treelite_refuses_more_copies_of_subtrees_than_its_limit():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 40, (3000, 8))), rng.normal(size=3000)
    boosted = sw.GradientBoostingRegressor(n_estimators=3, max_depth=8, category_statistics=True)
    boosted.set_params(grow_policy="symmetric", min_samples_leaf=1)
    with pytest.raises(ValueError, match=r"over 100,000 nodes.*category_statistics=False"):
        to_treelite(boosted.fit(X.astype(str), y))
    X = rng.normal(size=(1000, 30))
    with pytest.raises(ValueError, match="max_surrogates=0"):
        to_treelite(sw.DecisionTreeRegressor(max_surrogates=5).fit(X, y[:1000]))


def test_treelite_stops_at_the_first_trees_that_are_on_course_to_pass_the_whole_limit(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    tree = sw.DecisionTreeRegressor(max_surrogates=2, max_depth=4)
    few, many = (sw.BaggingRegressor(tree, n_estimators=n).fit(X, X.sum(1)) for n in (5, 200))
    monkeypatch.setattr("sapwood.interop._unfolding.MOST_ADDED_TO_A_TREE", 2000)
    monkeypatch.setattr("sapwood.interop._unfolding.MOST_ADDED", 10_000)
    assert to_treelite(few).num_tree == 5
    built = []
    monkeypatch.setattr("sapwood.interop._to_treelite._add_tree", lambda *_: built.append(1))
    with pytest.raises(ValueError, match="copies of subtrees"):
        to_treelite(many)
    assert 0 < len(built) < 20


def test_onnx_refuses_a_model_that_is_too_large_to_serialise(monkeypatch):
    monkeypatch.setattr("sapwood.interop._onnx_graph._MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="more than the 2 GB"):
        to_onnx(sw.DecisionTreeRegressor().fit(*levels(np.arange(50))))


def test_onnx_has_the_documented_inputs_outputs_and_operator_set():
    def signature(model):
        graph = to_onnx(model).graph
        return [(x.name, len(x.type.tensor_type.shape.dim)) for x in [*graph.input, *graph.output]]

    assert signature(sw.DecisionTreeRegressor().fit(np.eye(2), [0, 1])) == [
        ("X", 2),
        ("prediction", 2),
    ]
    booster = sw.GradientBoostingRegressor(n_estimators=1)
    booster.fit(pd.DataFrame({"offset": [0, 1]}), [0, 1], offset=[1, 0])
    assert signature(booster) == [("offset", 1), ("offset_", 1), ("prediction", 2)]
    booster.fit(np.eye(2), np.eye(2), offset=np.eye(2))
    assert signature(booster) == [("X", 2), ("offset", 2), ("prediction", 2)]
    model = named(["a", "label"])[0]
    assert signature(model) == [("a", 1), ("label", 1), ("label_", 1), ("probabilities", 2)]
    exported = to_onnx(model)
    assert {x.domain: x.version for x in exported.opset_import} == {"": 21, "ai.onnx.ml": 5}
    assert {x.key: x.value for x in exported.metadata_props} == {"classes": "[[0, 1, 2]]"}


def test_json_has_what_prediction_does_not_need():
    X, y = levels([0.0, 1.0, np.nan])
    settings = {"n_estimators": 3, "metrics": ["mean_absolute_error"], "max_depth": 1}
    model = sw.GradientBoostingRegressor(**settings).fit(X, y).calibrate(X, y)
    document = strict_json(to_json(model))
    assert (document["format"], document["version"]) == ("sapwood", 1)
    assert (document["family"], document["settings"]["max_depth"]) == ("gradient_boosting", 1)
    assert document["history"] == {name: list(x) for name, x in model.history_.items()}
    assert document["calibration"][-1]["top"] == "Infinity"
    root, *leaves = document["trees"][0]["nodes"]
    assert root["rows"] == 150 == sum(leaf["rows"] for leaf in leaves)
    tree = sw.DecisionTreeClassifier().fit(X, y)
    notes = strict_json(to_json(tree))["trees"][0]["node_notes"]
    assert sorted(notes["impurity"]) == sorted(tree.tree_.impurity)


@cases("path", {f"{x.parent.name} {x.stem}": x for x in sorted(TESTS.glob("saved/v*/*.sapwood"))})
def test_a_model_of_any_earlier_format_is_exported(path):
    model = sw.load(path)
    assert len(strict_json(to_json(model))["features"]) == model.n_features_in_
    if "Text features:" in model.summary():
        with pytest.raises(ValueError, match="cannot express the text features"):
            to_onnx(model)
    else:
        assert to_onnx(model).graph.output


@every_export
def test_an_export_needs_a_fitted_sapwood_estimator(export):
    for unfitted in (sw.DecisionTreeRegressor(), sw.StackingRegressor()):
        with pytest.raises(NotFittedError):
            export(unfitted)
    with pytest.raises(TypeError, match=r"sklearn.*must be a fitted Sapwood estimator"):
        export(ForeignTree().fit([[0]], [0]))


def test_only_an_export_that_needs_a_package_asks_for_it():
    script = """
        import sys
        sys.modules.update(onnx=None, treelite=None, duckdb=None)
        import sapwood
        from sapwood.interop import to_json, to_onnx, to_sql, to_treelite
        model = sapwood.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
        for export in (to_json, to_sql, to_onnx, to_treelite):
            try:
                export(model)
            except ImportError as error:
                print(str(error).split()[-1])
    """
    assert run_python(script).split() == ["'sapwood[onnx]'", "'sapwood[treelite]'"]
