"""What a release stored goes on reading each column as it was trained, whatever new fits now do.

The files in saved/v4/columns were written by the release of model format 4, from `rows(160)`, and
are never rewritten. That release took an ordered categorical, ISO dates held as text and free text
all as plain categories. Its answers for `new_rows()` are in answers.json.
"""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import sapwood
from support import TESTS, scores

FOLDER = TESTS / "saved/v4/columns"
FILES = sorted(x for x in FOLDER.glob("*") if x.suffix in (".sapwood", ".pickle"))
SIZES = ["XS", "S", "M", "L", "XL", "XXL"]
NOTES = ["late again, sorry", "left it by the door", "paid in cash", "asked for a refund", None]
SETTINGS = {"n_estimators": 6, "max_depth": 4, "min_samples_leaf": 2, "learning_rate": 0.5}


def rows(count):
    """A frame and its target, which rises and falls along each ordered column."""
    i = np.arange(count)
    size, grade, day, note, wait = i % 5, i * 3 % 7 % 3, i * 5 % 11 % 6, i // 3 % 5, i * 7 % 13
    X = pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(size, SIZES, ordered=True),
            "grade": pd.Categorical.from_codes(grade, [30, 10, 20, 40], ordered=True),
            "day": [f"2024-0{month + 1}-15" for month in day],
            "note": [NOTES[each] for each in note],
            "wait": pd.to_timedelta(wait, unit="h"),
        }
    )
    return X, 4.0 * (size % 2) + 3 * (grade == 1) + 2 * (day % 2) + 2.5 * (note == 2) + wait / 4


def new_rows():
    """With levels that were declared but never seen, and dates and notes that are new."""
    X, _ = rows(24)
    X.loc[::4, "size"], X.loc[1::5, "grade"] = "XXL", 40
    X.loc[2::6, "day"], X.loc[3::7, "note"] = "2024-02-16", "paid in cash, late"
    return X


def sequences(count):
    cells = np.arange(count * 6).reshape(count, 6) ** 2 % 11
    return cells, cells[:, 0] > 4


@pytest.fixture(scope="module")
def answers():
    return json.loads((FOLDER / "answers.json").read_text("utf-8"))


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else sapwood.load(path)


# A pickled stack holds scikit-learn's own objects, which warn under any other version of it.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", [x for x in FILES if x.stem != "scanner"], ids=lambda x: x.name)
def test_a_saved_model_reads_each_column_as_it_was_trained(path, answers):
    model, X, wanted = opened(path), new_rows(), answers[path.stem]
    tolerance = 1e-12 if path.stem.startswith("stack") else 0  # its last step is a matrix product
    np.testing.assert_allclose(scores(model, X), wanted["scores"], rtol=tolerance)
    assert type(model).__name__ == wanted["estimator"]
    if "intervals" in wanted:
        np.testing.assert_allclose(model.predict_interval(X, 0.8), wanted["intervals"], rtol=1e-12)
    one_by_one = [model.predict_one(record) for record in X.to_dict("records")]
    assert one_by_one == pytest.approx(model.predict(X).tolist())


@pytest.mark.parametrize("name", ["scanner.sapwood", "scanner.pickle"])
def test_a_saved_scanner_gives_the_same_features(name, answers):
    assert opened(FOLDER / name).transform(sequences(3)[0]).tolist() == answers["scanner"]


def with_plain_categories(X):
    """Each column as the release took it, in a type that leaves no choice."""
    return X.assign(
        **{name: X[name].astype("category").cat.as_unordered() for name in X.columns[:4]}
    )


def test_a_saved_checkpoint_goes_on_with_the_columns_as_it_took_them():
    def resumed(X, y):
        model = sapwood.load(FOLDER / "checkpoint.sapwood")
        assert model.n_estimators_ == 3
        return model.set_params(warm_start=True, **SETTINGS).fit(X, y)

    X, y = rows(160)
    fresh = sapwood.GradientBoostingRegressor(**SETTINGS).fit(with_plain_categories(X), y)
    wanted = resumed(with_plain_categories(X), y).predict(new_rows())
    np.testing.assert_array_equal(resumed(X, y).predict(new_rows()), wanted)
    np.testing.assert_allclose(fresh.predict(new_rows()), wanted, atol=0.05)


def test_a_saved_dataset_keeps_its_columns_and_hands_them_on():
    (X, y), model = rows(160), sapwood.GradientBoostingRegressor(**SETTINGS)
    wanted = model.fit(with_plain_categories(X), y).predict(new_rows())
    saved = sapwood.Dataset.load(FOLDER / "rows.bins")
    for data in (saved, sapwood.Dataset(X, y, reference=saved)):
        np.testing.assert_array_equal(model.fit(data).predict(new_rows()), wanted)
