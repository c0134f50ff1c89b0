"""Every way to predict gives one answer for dates and free text."""

import numpy as np
import pandas as pd
import pytest

import sapwood
from dates_and_text import MODELS, fitted, new_orders, orders
from support import saved_bytes, scores


@pytest.mark.parametrize("name", MODELS)
def test_batches_records_and_saved_models_agree(name, tmp_path):
    model, X = fitted(name), new_orders(300)
    wanted, digits = scores(model, X), 1e-12 * (name == "stack")
    one = getattr(model, "predict_proba_one", model.predict_one)
    found = [one(record) for record in X[:30].to_dict("records")]
    np.testing.assert_allclose(found, wanted[:30], rtol=digits)
    np.testing.assert_allclose(scores(model, X[:9]), wanted[:9], rtol=digits)
    model.save(tmp_path / "model")
    loaded = sapwood.load(tmp_path / "model").set_params(n_jobs=3)
    np.testing.assert_allclose(scores(loaded, X), wanted, rtol=digits)


def test_stages_end_at_the_prediction():
    model, X = fitted("booster"), new_orders()
    stages = list(model.staged_predict(X))
    np.testing.assert_array_equal(stages[-1], model.predict(X))
    np.testing.assert_array_equal(stages[4], model.predict(X, n_estimators=5))


def test_any_frame_of_text_is_read_alike():
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    model, X = fitted("booster"), new_orders().drop(index=3)
    typed = [X.astype({"note": dtype}) for dtype in ("string", "category")]
    for table in [*typed, polars.from_pandas(X), arrow.table(X)]:
        np.testing.assert_array_equal(model.predict(table), model.predict(X))
    np.testing.assert_array_equal(model.predict(typed[0][1:2]), model.predict(X)[1:2])


def test_a_missing_text_is_not_an_empty_one():
    model, X = fitted("booster"), new_orders()
    values = model.explain(X.assign(note=[None, ""] * 20), by="part")[:, "score_0(note)"].data
    assert np.isnan(values).tolist() == [True, False] * 20
    gaps = X.assign(note=pd.Series([None] * len(X), dtype="string"))
    np.testing.assert_array_equal(model.predict(X.assign(note=np.nan)), model.predict(gaps))


def test_numbers_in_place_of_text_are_refused():
    model, X = fitted("booster"), new_orders().assign(note=7)
    with pytest.raises(ValueError, match=r"'note' of X held free text .* Convert it to text"):
        model.predict(X)
    with pytest.raises(ValueError, match="'note' of record held free text"):
        model.predict_one(X.to_dict("records")[0])


def test_a_dask_frame_is_predicted_by_partition():
    frames = pytest.importorskip("dask.dataframe")
    model, X = fitted("booster"), new_orders().drop(index=3)
    found = model.predict(frames.from_pandas(X, 3)).compute(scheduler="synchronous")
    np.testing.assert_array_equal(found, model.predict(X))


def test_batches_and_parquet_files_of_text_give_the_model_of_a_frame(tmp_path):
    pytest.importorskip("pyarrow")
    X, y = orders()
    X.assign(y=y).to_parquet(tmp_path / "orders.parquet", row_group_size=250)
    pieces = [(X[i : i + 250], y[i : i + 250]) for i in range(0, len(X), 250)]
    for rows in (
        sapwood.Dataset.from_batches(lambda: pieces),
        sapwood.Dataset.from_parquet(tmp_path / "orders.parquet", target="y"),
    ):
        model = MODELS["booster"]().set_params(n_jobs=1).fit(rows)
        assert saved_bytes(model) == saved_bytes(fitted("booster"))


def test_batches_whose_text_changes_between_passes_are_refused():
    X, y = orders()
    passes = iter(range(1000))
    with pytest.raises(ValueError, match="'note' has other values"):
        sapwood.Dataset.from_batches(lambda: [(X.assign(note=X["note"] + f" {next(passes)}"), y)])
