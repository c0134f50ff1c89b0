"""What could put a prediction on the wrong row or in the wrong column is said, or put right."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sapwood

TOWNS = pd.DataFrame({"home_town": ["Ayr", "Bath", "1"] * 4, "size": range(12)})


def save_tree(X):
    sapwood.DecisionTreeRegressor().fit(X, [0, 1, 2] * 4).save("m")


def test_stray_words_among_few_numbers_stop_training(run):
    pd.DataFrame({"rooms": ["1", "2"] * 50 + ["three", "tbd"], "y": range(102)}).to_csv("d.csv")
    assert "'three' in line 102" in run("train d.csv --target y -o m", status=1).err


@pytest.mark.parametrize(
    ("columns", "text"), [(2, "home_town,size\n,\nAyr,1\n,\n"), (1, "home_town\n\nAyr\n\nAyr\n")]
)
def test_every_row_that_gets_no_prediction_is_counted(run, columns, text):
    save_tree(TOWNS.iloc[:, :columns])
    Path("d.csv").write_text(text)
    assert "2 empty rows" in run("predict m d.csv").err


def test_a_header_that_no_name_confirms_is_noted(run):
    save_tree(TOWNS[["home_town"]].to_numpy())
    Path("d.csv").write_text("Ayr\nBath\n")
    assert "give --no-header" in run("predict m d.csv").err
    assert run("predict m d.csv --no-header").table["prediction"].tolist() == [0, 1]


def test_a_space_finds_an_underscore_and_unseen_categories_are_noted(run):
    save_tree(TOWNS)
    Path("d.csv").write_text("home town,size\nBath,1\n1.0,2\n")
    ran = run("predict m d.csv")
    assert ran.table["prediction"][0] == 1
    assert "'1.0' in line 3, which the model has not seen" in ran.err


def test_in_lightgbms_layout_a_class_keeps_its_column_with_no_num_class(run):
    X, y = np.arange(90)[:, None] % 3, np.arange(90) % 3 + 1
    sapwood.GradientBoostingClassifier(n_estimators=9).fit(X, y).save("m")
    np.savetxt("d.tsv", np.column_stack([y, X]), "%d", "\t")
    run("task=predict data=d.tsv input_model=m output_result=out.txt")
    np.testing.assert_array_equal(np.loadtxt("out.txt").argmax(axis=1), y)


def test_an_interval_with_no_calibration_names_the_settings_that_give_one(run):
    save_tree(TOWNS)
    TOWNS.to_csv("d.csv", index=False)
    assert "--set early_stopping=true" in run("predict m d.csv --interval 0.8", status=1).err
