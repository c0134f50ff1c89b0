"""Cells become one category only where no meaning is lost."""

from pathlib import Path

import pandas as pd
import pytest

import sapwood
from support import cases

TRAIN = "train a.csv -t y -o m -m cart --holdout 0 -q"
LONG = 89441000300000000011


def write(**columns):
    pd.DataFrame(columns).to_csv("a.csv", index=False)


def predictions(run, options=""):
    return [row[0] for row in run(f"predict m a.csv {options}").cells[1:]]


def groups_of(run, cells, options=""):
    """For each cell, the first that a full tree cannot tell from it."""
    write(x=cells, y=[2.0**i + 0.5 for i in range(len(cells))])
    run(f"{TRAIN} {options}")
    found = predictions(run, options.replace("--categorical x", ""))
    return list(map(found.index, found))


CODES = {
    "versions": ["1.1", "1.10", "1.100", "2.0"],
    "diagnoses": ["250", "250.0", "250.00"],
    "exponents": ["1000", "1e3", "10e2", "12E345", "12E346"],
    "signs": ["1", "+1", "0", "-0"],
    "past 64 bits": [str(LONG + i) for i in range(3)],
    "past 63 bits": [str(2**63 + i) for i in range(3)],
    "past 53 bits": [str(2**53 + i) for i in range(3)],
    "long and negative": ["-1", str(2**63), str(2**63 + 1)],
    "long and a fraction": ["0.5", str(2**53), str(2**53 + 1)],
    "long fractions": ["0.1", "0.10000000149011612", "0.10000000000000000001"],
    "whole and a fraction": ["1.0", "1.5", "2"],
}


@cases("codes", CODES)
def test_codes_stay_apart_as_categories_and_as_classes(run, codes):
    assert groups_of(run, codes, "--categorical x") == list(range(len(codes)))
    write(x=range(len(codes)), y=codes)
    run(f"{TRAIN} --categorical y")
    assert predictions(run) == codes
    assert run("evaluate m a.csv -t y").scores["accuracy"] == 1


@pytest.mark.parametrize("name", ["versions", "past 64 bits"])
def test_codes_stay_apart_as_queries(refusal, name):
    codes = CODES[name]
    write(q=sorted(codes * 2), x=[0, 1] * len(codes), y=[0, 1] * len(codes))
    assert f"only {len(codes)} queries" in refusal("cv a.csv -t y --query q --folds 9")


@pytest.mark.parametrize("cell", [str(LONG), "12E345"])
def test_a_number_that_would_lose_digits_must_be_settled(run, refusal, cell):
    write(x=["6" + "0" * 23, "inf", cell], y=[0.5, 1.5, 2.5])
    assert f"'{cell}' in line 4, which may be an id" in refusal(TRAIN)
    run(f"{TRAIN} --numeric x")


def test_classes_that_are_fractions_must_be_settled_and_none_may_be_missing(refusal):
    write(x=range(3), y=["1", "1.1", "1.10"])
    assert "1.1 in line 3" in refusal(f"{TRAIN} --task classification")
    write(x=range(3), y=["1.1", "1.10", "NA"])
    assert "'NA' in line 4, but each row needs" in refusal(f"{TRAIN} --categorical y")


def test_a_model_of_numbered_categories_reads_cells_as_numbers(run):
    for values, cells in [
        ([1.1, 2.0, float(LONG)], ["1.10", "2", str(LONG + 1)]),
        ([2**62, 2**62 + 1, 7], [str(2**62), str(2**62 + 1), "7.0", str(LONG)]),
    ]:
        model = sapwood.DecisionTreeRegressor(categorical_features=["x"])
        model.fit(pd.DataFrame({"x": values}), [1, 2, 3]).save("m")
        write(x=cells)
        assert predictions(run)[:3] == ["1.0", "2.0", "3.0"]
    assert "in line 5, which the model has not seen" in run("predict m a.csv").err


SPELLINGS = {
    "words": (["Bath", "BATH", "bath.", "\uff22ath", "York"], [0, 0, 0, 0, 4]),
    "names": (["New York", "NEW YORK", "Ayr", "AYR", "Leeds"], [0, 0, 2, 2, 4]),
    "answers": (["Yes", "YES", "No", "no"], [0, 0, 2, 2]),
    "units": (["mW", "MW", "Mb", "MB", "mPa", "MPa", "m²", "m2"], None),
    "long units": (["mbar", "Mbar", "cal", "Cal", "joule", "gram", "metre"], None),
    "units among words": (["Under 5 mW", "under 5 MW", "UNDER 5 MW"], [0, 1, 1]),
    "letters": (["a", "A", "a.", "abc", "ABC", "other"], None),
    "genotypes": (["aabb", "AABB", "Aabb"], None),
    "ids": (["abcd", "Abcd", "aXbQ", "zKpL"], None),
}


@cases(("cells", "groups"), SPELLINGS)
def test_spellings_of_words_are_merged_and_those_of_codes_are_not(run, cells, groups):
    assert groups_of(run, cells) == (groups or list(range(len(cells))))


def test_the_user_may_merge_all_spellings_or_none(run):
    cells = ["NY", "ny", "Bath", "BATH"]
    assert groups_of(run, cells, "--merge-spellings") == [0, 0, 2, 2]
    assert groups_of(run, cells, "--no-merge-spellings") == [0, 1, 2, 3]
    assert "'NY' and 'ny', which are kept apart" in run(TRAIN).err


def test_a_code_that_may_be_the_models_own_stops_prediction(run, refusal):
    groups_of(run, ["MW", "kW", "Solar"])
    Path("a.csv").write_text("x\nSOLAR\nmW\n")
    assert "'mW' in line 3, which may be the model's 'MW'" in refusal("predict m a.csv")
    assert predictions(run, "--merge-spellings") == ["4.5", "1.5"]
    assert "2 in all, count as missing" in run("predict m a.csv --no-merge-spellings").err


def test_a_model_of_the_first_release_reads_its_cells_as_it_was_trained(run):
    saved = Path(__file__).parents[1] / "saved/v4/csv"
    ran = run("predict", str(saved / "forest.sapwood"), str(saved / "rows.csv"))
    assert ran.out == (saved / "predictions.csv").read_text()
    sapwood.load(saved / "forest.sapwood").save("again")
    assert run("predict", "again", str(saved / "rows.csv")).out == ran.out
