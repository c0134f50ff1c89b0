"""What a release learnt from Parquet goes on reading each column as it was trained.

The files in saved/v4/parquet were written by the release of model format 4, and are never
rewritten. `sales` is the data. That release read its durations and periods as the counts that are
stored, its ordered categorical as a plain one, its bytes with escapes, its decimal ids as doubles,
its named index as a column, and its folders' keys as numbers. Its answers are in answers.json.
"""

import json
import pickle

import pandas as pd
import pytest

import sapwood
from sapwood.cli._app import main
from support import TESTS

FOLDER = TESTS / "saved/v4/parquet"
SALES = FOLDER / "sales"
MARKED = ["card", "shift"]
SETTINGS = {"n_estimators": 12, "max_depth": 5, "min_samples_leaf": 2, "learning_rate": 0.5}
MODELS = ["shell_boosted", "shell_cart", "shell_c45", "dataset"]


@pytest.fixture(scope="module")
def answers():
    return json.loads((FOLDER / "answers.json").read_text("utf-8"))


def in_the_shell(model, output):
    with pytest.raises(SystemExit) as ending:
        main(["predict", str(model), str(SALES), "-o", str(output)])
    assert not ending.value.code
    return [float(line.split(",")[0]) for line in output.read_text().splitlines()[1:]]


def dataset(**options):
    return sapwood.Dataset.from_parquet(SALES, "y", **options)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_predicts_what_it_did(name, answers, tmp_path):
    path = FOLDER / f"{name}.sapwood"
    assert in_the_shell(path, tmp_path / "out") == answers[name]
    assert sapwood.load(path).predict(dataset()).tolist() == answers[name]


def test_a_pickled_model_predicts_what_it_did_after_it_is_saved_again(answers, tmp_path):
    pickle.loads((FOLDER / "dataset.pickle").read_bytes()).save(tmp_path / "again")
    assert in_the_shell(tmp_path / "again", tmp_path / "out") == answers["dataset"]


@pytest.mark.parametrize("validates", [False, True])
def test_a_saved_checkpoint_goes_on_to_the_model_of_one_long_fit(answers, validates):
    model, data = sapwood.load(FOLDER / "checkpoint.sapwood"), dataset(categorical_features=MARKED)
    assert model.n_estimators_ == 3
    held = dataset(reference=data) if validates else None
    model.set_params(warm_start=True, **SETTINGS).fit(data, X_val=held)
    assert model.predict(data).tolist() == answers["dataset"]


def test_a_saved_dataset_of_the_files_as_pandas_reads_them_gives_the_model_it_gave(answers):
    data = sapwood.Dataset.load(FOLDER / "frame.bins")
    model = sapwood.GradientBoostingRegressor(**SETTINGS).fit(data)
    assert model.predict(pd.read_parquet(SALES)).tolist() == answers["frame"]
    assert model.predict(dataset()).tolist() == answers["frame"]
