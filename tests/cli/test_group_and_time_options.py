"""--group and --time, and the command line's own score on related rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sapwood
from support import cases, saved_bytes

STOPS = "--set n_estimators=4 --set early_stopping=true"
TREE = "-t y -o model -m cart"


@pytest.fixture
def visits(run):
    """A customer's eight rows share their columns and most of a target that is noise."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.arange(480) // 8)
    frame = pd.DataFrame(rng.normal(size=(60, 3)).round(3)[who], columns=[*"abc"])
    frame.insert(1, "who", [f"{x:03}" for x in who])
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 480), "D")
    frame["y"] = (rng.normal(size=60)[who] + rng.normal(0, 0.1, 480)).round(3)
    frame.to_csv("visits.csv", index=False)
    frame.to_parquet("visits.parquet", row_group_size=100)
    return frame


def table_of(frame):
    return frame.drop(columns="y"), frame["y"]


@pytest.mark.parametrize("file", ["visits.csv", "visits.parquet"])
def test_the_saved_model_is_the_one_that_python_fits(run, visits, file):
    ran = run(f"train {file} -t y --group who --time day -o model {STOPS}")
    model = sapwood.GradientBoostingRegressor(n_estimators=4, early_stopping=True)
    model.fit(*table_of(visits), groups="who", time="day")
    assert Path("model").read_bytes() == saved_bytes(model)
    assert "(of other groups, and from later times)" in ran.out
    visits.drop(columns="who").to_csv("new.csv", index=False)
    assert run("predict model new.csv").out == run("predict model visits.csv").out


def test_out_of_core_the_model_is_that_of_a_dataset(run, visits):
    run(f"train visits.parquet -t y --group who --time day -o model --memory-limit 8MB {STOPS}")
    data = sapwood.Dataset(*table_of(visits), groups="who", time="day")
    model = sapwood.GradientBoostingRegressor(n_estimators=4, early_stopping=True).fit(data)
    assert Path("model").read_bytes() == saved_bytes(model)


@cases("options", {"named": "--group who", "found": "--ignore who"})
def test_the_score_does_not_reward_memorising_a_customer(run, visits, options):
    assert run(f"train visits.csv {TREE} {options}").scores["r2"] < 0.2
    out = run(f"cv visits.csv -t y -m cart --folds 3 {options}").out
    assert "Scores on 3 folds (of other groups):" in out
    assert float(out.partition(" r2 ")[2].split()[0]) < 0.2


@pytest.mark.parametrize("model", ["cart", "adaboost --set estimator=cart --set n_estimators=2"])
def test_under_shuffle_the_score_of_any_model_looks_for_no_groups(run, visits, model):
    ran = run(f"train visits.csv -t y -o model -m {model} --ignore who --set validation=shuffle")
    assert ran.scores["r2"] > 0.5
    assert "no effect" not in ran.err


@pytest.mark.parametrize("more", ["", "--ignore t"])
def test_the_score_is_on_the_latest_rows(run, more):
    t = np.random.default_rng(0).permutation(100)
    pd.DataFrame({"t": t, "x": t, "y": t + 0.5}).to_csv("trend.csv", index=False)
    ran = run(f"train trend.csv {TREE} --time t {more}")
    assert "on the other 20 rows (from later times)" in ran.out
    assert ran.scores["mean_absolute_error"] == np.arange(1, 21).mean()
    assert ("t" in sapwood.load("model").feature_names_in_) == (not more)


def test_two_groups_give_a_score_though_the_trial_learns_from_one(run, visits):
    visits.assign(who=np.arange(480) % 2).to_csv("two.csv", index=False)
    assert "on the other 240 rows" in run(f"train two.csv {TREE} --group who").out


def test_a_file_with_no_header_names_them_by_position(run, visits):
    visits.to_csv("bare.csv", index=False, header=False)
    run(f"train bare.csv --no-header -t 5 --group 1 --time 4 -o bare {STOPS}")
    run(f"train visits.csv -t y --group who --time day -o model {STOPS}")
    assert run("predict bare bare.csv").out == run("predict model visits.csv").out


@cases(
    ("options", "message"),
    {
        "an unknown name": ("--group whom", "--group needs"),
        "a gap": ("--group gappy", "in line 4, but each row needs its group"),
        "a missing time": ("--time gappy", "in line 4, but each row needs its time"),
        "one group": ("--group same", "only one group"),
        "one time": ("--time same", "only one time"),
        "plain text": ("--time word", "text that is not dates"),
        "two roles": ("--group a --time a", "is given two roles"),
        "few groups": ("--group word", "--folds is 5, but there are only 2 groups"),
    },
)
def test_bad_groups_and_times_are_refused(refusal, visits, options, message):
    more = {"gappy": visits["a"].mask(visits.index == 2), "same": 1, "word": ["up", "down"] * 240}
    visits.drop(columns="who").assign(**more).to_csv("bad.csv", index=False)
    assert message in refusal(f"cv bad.csv -t y {options}")


def test_a_configuration_has_keys_for_them_and_group_still_gives_queries(run, visits):
    visits.assign(y=visits["y"].abs().round(), q=np.arange(480) // 12).to_csv("q.csv", index=False)
    keys = "header=true label=name:y group=name:q groups_column=name:who time_column=name:day"
    run(f"data=q.csv objective=lambdarank num_trees=2 output_model=model {keys}")
    model = sapwood.load("model")
    assert isinstance(model, sapwood.GradientBoostingRanker)
    assert model.feature_names_in_.tolist() == ["a", "b", "c", "day"]
    assert model._fitted.model.findings()["groups_name"] == "who"
