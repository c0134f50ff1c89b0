"""Files that earlier releases wrote still open, and predict the same.

The files under saved/ are never rewritten. A new format version gets a new folder. Each model was
fitted on generated rows like those that `rows` gives.
"""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import sapwood
from support import TESTS, saved_bytes, scores

FILES = sorted(x for x in TESTS.glob("saved/*/*") if x.suffix in (".sapwood", ".pickle"))


def rows(count):
    i = np.arange(count)
    return pd.DataFrame(
        {
            "city": np.array(["北京", "Oslo", "Lima", None, "Accra"])[i % 5],
            "shop": np.array([5_000_000, -3, 17])[i % 3],
            "opened": np.datetime64("2024-01-01", "ns") + (i * 7 % 11).astype("m8[D]"),
            "size": np.where(i % 4 == 0, np.nan, i * 5 % 13 / 4),
        }
    )


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_file_opens_whole_and_predicts_the_same(path):
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else sapwood.load(path)
    record = json.loads(path.with_suffix(".json").read_text("utf-8"))
    X = rows(len(record["predictions"]))
    tolerance = 1e-12 if path.stem == "stack" else 0  # its last step is a matrix product
    np.testing.assert_allclose(scores(model, X), record["scores"], rtol=tolerance)
    assert model.predict(X).tolist() == record["predictions"]
    assert model.feature_names_in_.tolist() == list(X)
    if "importances" in record:
        assert model.feature_importances_.tolist() == pytest.approx(record["importances"])
        assert model.settings_.items() >= record["settings"].items()
    if "history" in record:
        assert {key: x.tolist() for key, x in model.history_.items()} == record["history"]
    if "intervals" in record:
        np.testing.assert_allclose(model.predict_interval(X, 0.8), record["intervals"], rtol=1e-12)
    if "rows" in record:
        assert model.rules()["rows"].tolist() == record["rows"]


def test_a_figure_is_named_for_its_class_and_columns():
    assert (
        "mean_0(city, shop) <=" in sapwood.load(TESTS / "saved/v4/statistics.sapwood").export_text()
    )


def test_the_current_format_version_has_saved_files():
    data = saved_bytes(sapwood.DecisionTreeRegressor().fit([[0]], [0]))
    assert data[:12] in {path.read_bytes()[:12] for path in FILES}


@pytest.mark.parametrize("path", sorted(TESTS.glob("saved/datasets/*.bins")), ids=lambda x: x.name)
def test_a_saved_dataset_opens_whole(path):
    X, y, weights = dataset_rows()
    model = sapwood.GradientBoostingClassifier(
        n_estimators=2,
        min_samples_leaf=2,
        categorical_features=["shop"],
        calendar_features=path.stem not in ("v1", "v2"),
    )
    wanted = model.fit(X, y, weights, offset=weights / 9).predict_proba(X, offset=0)
    assert model.feature_importances_.all()
    np.testing.assert_array_equal(
        model.fit(sapwood.Dataset.load(path)).predict_proba(X, offset=0), wanted
    )


def dataset_rows():
    i = np.arange(200)
    return (
        rows(200).assign(rare=i % 19 == 0),
        np.where((i * i % 7 > 1) & (i % 19 > 0), "高", "low"),
        i % 4,
    )


def test_the_current_dataset_version_has_a_saved_file(tmp_path):
    sapwood.Dataset([[0]], [0]).save(tmp_path / "data")
    saved = {path.read_bytes()[:12] for path in TESTS.glob("saved/datasets/*.bins")}
    assert (tmp_path / "data").read_bytes()[:12] in saved
