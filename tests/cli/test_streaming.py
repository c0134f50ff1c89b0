"""Parquet that is read in batches gives what the same rows do when they are read whole."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sapwood.files import _parquet_table
from support import cases

ROWS = 6000
TRAIN = "train d -q --set n_estimators=4"


@pytest.fixture
def shop(run, monkeypatch):
    """A frame that is also the folder d, which takes several batches, and the file v.parquet."""
    monkeypatch.setattr(_parquet_table, "_MAX_BATCH_CELLS", 1)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(ROWS) < 0.1, np.nan, rng.random(ROWS)),
            "town": rng.choice(["Ayr", "Bath", "=Cork"], ROWS),
            "n": rng.integers(0, 4, ROWS),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROWS) // 20, "D"),
            "q": rng.integers(0, 200, ROWS),
        }
    )
    frame["y"] = frame["x"].fillna(0) + (frame["town"] == "Ayr") + frame["n"] + rng.random(ROWS)
    write(frame)
    frame[::7].to_parquet("v.parquet", index=False)
    frame[::7].to_csv("v.csv", index=False)
    return frame


def write(frame):
    Path("d").mkdir(exist_ok=True)
    frame[:2500].to_parquet("d/0.parquet", index=False)
    frame[2500:].to_parquet("d/1.parquet", index=False)
    frame.to_csv("d.csv", index=False)


def assert_same_out_of_core(run, line, room="--memory-limit 4MB"):
    said, model = run(f"{line} -o m {room}"), Path("m").read_bytes()
    assert said == run(f"{line} -o m")
    assert model == Path("m").read_bytes()


@cases(
    "options",
    {
        "regression": "-t y",
        "labels": "-t town --categorical n --categorical day --ignore q",
        "numbered classes": "-t n --set max_bins=16 --set class_weight=balanced",
        "weights and offsets": "-t y --weight n --offset q --holdout 0.5",
        "ranking": "-t n --query q",
        "several targets": "-t y -t q --holdout 0",
        "a score on a file": "-t y --valid v.parquet --missing Bath",
        "stopping by Parquet": "-t town --weight n --valid v.parquet --set early_stopping=true",
        "stopping by CSV": "-t y --categorical n --valid v.csv --set early_stopping=true",
    },
)
def test_training_out_of_core_gives_the_same_model_and_says_the_same(run, shop, options):
    assert_same_out_of_core(run, f"{TRAIN} {options}")


def test_trials_pick_the_same_settings_and_a_cache_is_left_empty(run, shop):
    line = "train v.parquet -q -t y --holdout 0"
    assert_same_out_of_core(run, line, "--cache-dir a --cache-dir b")
    assert [*Path("a").iterdir(), *Path("b").iterdir()] == []


def test_numbers_as_text_are_settled_by_the_whole_column(run, refusal, shop):
    text = shop["x"].map(repr)
    write(shop.assign(x=text, town=shop["town"].where(shop.index < 4500, "7")))
    assert "--numeric x" in refusal(f"{TRAIN} -t y -o m --memory-limit 4MB")
    write(shop.assign(x=text.replace("nan", "n/a")))
    assert_same_out_of_core(run, f"{TRAIN} -t y --numeric x")
    assert run("predict m d").err.count("counts as missing") == 1
    write(shop.assign(x=text.where(shop.index != 5500, "ask")))
    for line in ("predict m d", "evaluate m d -t y"):
        assert "holds 'ask' in row 3001 (d/1.parquet), where" in refusal(line)


def test_a_folder_serves_wherever_a_file_does(run, shop):
    for line in ("cv {} -t y -m cart --folds 2 -q", "train d.csv -t y -m cart -o m --valid {}"):
        assert run(line.format("d")).out.split()[-8:] == run(line.format("d.csv")).out.split()[-8:]
    run("task=train data=d header=true label_column=name:n ignore_column=name:town num_trees=2")
    Path("k/shop=a").mkdir(parents=True)
    Path("d").rename("k/shop=a/size=2")
    assert run("predict m k --keep shop --keep size").cells[-1][:2] == ["a", "2"]


@cases(
    ("training", "roles", "more"),
    {
        "classes": ("-t town --set n_estimators=3", "-t town --weight n", "--shap"),
        "offsets": ("-t y --offset q --set n_estimators=3", "-t y --offset q", "--offset q"),
        "ranks": ("-t n --query q --set n_estimators=3", "-t n --query q", ""),
        "a forest": ("-t y -m forest --set n_estimators=3", "-t y", ""),
    },
)
def test_batches_get_the_predictions_and_scores_of_the_whole(run, shop, training, roles, more):
    run(f"train d -o m --holdout 0 {training}")
    line = f"predict m {{}} --keep town --keep x --keep n {more}"
    found = run(line.format("d")).cells
    assert found == run(line.format("d.csv")).cells
    assert {row[0] for row in found} == {"town", "Ayr", "Bath", "'=Cork"}
    assert run(f"evaluate m d {roles}").scores == run(f"evaluate m d.csv {roles}").scores


def test_dates_as_text_take_their_order_from_the_whole_column(run, shop):
    run(f"{TRAIN} -t y -o m --holdout 0")
    days = shop["day"].dt.strftime("%d/%m/%Y").where(shop.index > 5000, "01/02/2024")
    write(shop.assign(day=days))
    assert run("predict m d").cells == run("predict m d.csv").cells


def test_a_late_fault_leaves_the_earlier_output_whole(run, refusal, shop):
    run(f"{TRAIN} -t y -o m --holdout 0")
    content = Path("d/1.parquet").read_bytes()
    Path("d/1.parquet").write_bytes(content[:4] + b"\xff" * 50 + content[54:])
    Path("out").write_text("earlier")
    before = sorted(Path().iterdir())
    assert "d/1.parquet is not a Parquet file, or is damaged" in refusal("predict m d -o out")
    assert (Path("out").read_text(), sorted(Path().iterdir())) == ("earlier", before)


@cases(
    ("line", "message"),
    {
        "another family": ("d -m forest --cache-dir c", "are for gradient_boosting"),
        "another format": ("d.csv --memory-limit 1GB", "need Parquet, which d.csv is not"),
        "no such file": ("e --memory-limit 1GB", "No such file"),
        "exact splits": ("d --memory-limit 1GB --set split_method=exact", "split_method=exact"),
        "no size": ("d --memory-limit lots", "--memory-limit is 'lots'"),
        "a bad weight": ("bad --memory-limit 1GB --weight y2", "-1.0 in row 3 of bad"),
        "a bad count": (
            "bad --memory-limit 1GB --weight w --set loss=poisson",
            "the target holds -1.0 in row 3 of bad",
        ),
        "an output among the data": ("d -o d/0.parquet", "whose files are the data"),
    },
)
def test_a_mistake_gets_one_message(refusal, shop, line, message):
    y = [1.5, 2.5, -1.0]
    pd.DataFrame({"x": 1, "w": [0, 1, 1], "y": y, "y2": y}).to_parquet("bad")
    assert message in refusal(f"train -t y -o m --holdout 0 {line}")
