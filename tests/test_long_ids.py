"""Ids that neither 64 bits nor a double holds stay apart as categories, on every path."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sapwood
from sapwood.cli._app import main
from sapwood.interop import to_onnx, to_sql
from support import cases

LONG = 89441000300000000011
IDS = [LONG + 1, 7, LONG, 2**63 + 1, 2**63 + 2, -LONG, LONG + 2]
Y = [0.5 + 2.0**i for i in range(len(IDS))]
DECIMALS = list(map(Decimal, IDS))


def objects(ids):
    return pd.DataFrame({"id": pd.Series(ids, dtype=object)})


def arrow(scale=0):
    return pa.table({"id": pa.array(DECIMALS, pa.decimal128(38, scale))})


def tree(X, **settings):
    return sapwood.DecisionTreeRegressor(**settings).fit(X, Y)


@cases(
    ("X", "marked"),
    {
        "integers": (objects(IDS), ["id"]),
        "decimals": (objects(DECIMALS), ["id"]),
        "a categorical": (objects(IDS).astype("category"), None),
        "an ordered one": (objects(IDS).astype(pd.CategoricalDtype(IDS, ordered=True)), None),
        "Arrow": (arrow(), ["id"]),
        "Arrow with a scale": (arrow(9), ["id"]),
        "polars": (pl.DataFrame({"id": pl.Series(IDS, dtype=pl.Int128)}), ["id"]),
    },
)
def test_they_stay_apart_in_tables_and_records(X, marked):
    model = tree(X, categorical_features=marked)
    for table in (X, objects(IDS), arrow(9)):
        assert model.predict(table).tolist() == Y
    for ids in (IDS, DECIMALS):
        assert [model.predict_one({"id": each}) for each in ids] == Y
    assert model.predict_one({"id": LONG + 3}) == model.predict_one({"id": None})


def test_a_model_that_learnt_them_as_doubles_still_rounds_them():
    ids = [LONG + 10**6 * i for i in range(len(Y))]
    model = tree(pd.DataFrame({"id": list(map(float, ids))}), categorical_features=["id"])
    for X in (objects(ids), objects(ids).astype("category")):
        assert model.predict(X).tolist() == Y
    assert [model.predict_one({"id": Decimal(each)}) for each in ids] == Y


def test_the_shell_keeps_them_apart_in_parquet(tmp_path, monkeypatch):
    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        assert not ending.value.code

    monkeypatch.chdir(tmp_path)
    pq.write_table(arrow().append_column("y", [Y]), "a.parquet")
    objects(IDS).to_csv("a.csv", index=False)
    run("train a.parquet -t y -o m -m cart --categorical id --holdout 0 -q")
    assert sapwood.load("m").predict(objects(IDS)).tolist() == Y
    for name in ("a.parquet", "a.csv"):
        run(f"predict m {name} -o out.csv")
        assert pd.read_csv("out.csv")["prediction"].tolist() == Y


def test_a_dataset_from_parquet_keeps_them_apart_as_categories_and_as_queries(tmp_path):
    ids, y = np.repeat(DECIMALS, 4), np.arange(28) ** 2 % 5
    X = pa.table({"id": pa.array(np.roll(ids, 2), pa.decimal128(38))})
    pq.write_table(X.append_column("y", [y]).append_column("q", [ids]), path := tmp_path / "a")
    settings = {"n_estimators": 2, "min_samples_leaf": 1, "categorical_features": ["id"]}
    data = sapwood.Dataset.from_parquet(path, target="y", qid="q", categorical_features=["id"])
    found = sapwood.GradientBoostingRanker(**settings).fit(data).predict(X)
    wanted = sapwood.GradientBoostingRanker(**settings).fit(X, y, qid=ids).predict(X)
    assert len(set(wanted)) > 1
    np.testing.assert_array_equal(found, wanted)


def test_a_permutation_moves_them_as_it_moves_short_ones():
    found = [
        tree(X, categorical_features=["id"]).permutation_importance(X, Y, random_state=0)
        for X in (objects(IDS), objects(np.argsort(np.argsort(IDS))))
    ]
    pd.testing.assert_frame_equal(*found)


def test_an_export_keeps_them_apart_or_refuses():
    model = tree(arrow(), categorical_features=["id"])
    with duckdb.connect() as database:
        found = database.register("t", arrow()).sql(to_sql(model, "t")).fetchall()
    assert [row[0] for row in found] == Y
    with pytest.raises(ValueError, match="'id' has values that are beyond"):
        to_onnx(model)
    with pytest.raises(ValueError, match="'id' has the category"):
        to_sql(tree(objects([0.5, *IDS[1:]]), categorical_features=["id"]), "t")
