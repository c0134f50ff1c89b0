"""LightGBM's configuration files mean here what they mean to LightGBM."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import sapwood
from sapwood.cli._config import MAX_FILE_BYTES, parse
from sapwood.interop import params_from_lightgbm
from support import cases

ROWS = 300

# With few values in each column, both libraries have the same splits to choose from.
SHAPE = {"num_trees": 5, "num_leaves": 4, "min_data_in_leaf": 10, "num_threads": 1, "verbose": -1}
KEYS = " ".join(f"{key}={value}" for key, value in SHAPE.items())

USUAL = """\ufeff# Every key that the examples of LightGBM's manual set. Caf\udce9.
task = train\r
boosting_type = gbdt   # the usual kind
objective = regression
metric_freq = 4
is_training_metric = true
label_column = 0
max_bin = 255
data = "a.train"
valid_data = a.test
num_trees = 12
learning_rate = 0.1
num_leaves = 7
tree_learner = serial
feature_fraction = 0.8
bagging_freq = 5
bagging_fraction = 0.8
min_data_in_leaf = 10
min_sum_hessian_in_leaf = 0.1
is_enable_sparse = true
use_two_round_loading = false
is_save_binary_file = false

output_model = model.txt
num_machines = 1
local_listen_port = 12400
machine_list_file = mlist.txt
"""


def table(objective="regression", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 9, (ROWS, 4)) * 1.0
    y = X @ [1, 0.6, -0.3, 0] + rng.normal(0, 0.5, ROWS)
    cuts = {"binary": [0.5], "multiclass": [0.3, 0.7], "lambdarank": [0.5, 0.8]}.get(objective)
    return X, np.digitize(y, np.quantile(y, cuts)) if cuts else y.round(3)


def write(name, *columns):
    np.savetxt(name, np.column_stack(columns), "%.10g", "\t")


def predicted(run, data, keys=""):
    run(f"task=predict data={data} input_model=LightGBM_model.txt {keys}")
    return np.loadtxt("LightGBM_predict_result.txt")


def lightgbm_on(data, **keys):
    """LightGBM reads the file, and its side files, by itself."""
    return lightgbm.train(SHAPE | keys, lightgbm.Dataset(data, params=SHAPE | keys))


@cases(
    ("objective", "keys", "metric"),
    {
        "regression": ("regression", "metric=l2", "mean_squared_error"),
        "binary": ("binary", "metric=binary_logloss,auc", "roc_auc"),
        "multiclass": ("multiclass", "num_class=3 early_stopping=10", "log_loss"),
        "lambdarank": ("lambdarank", "metric=ndcg ndcg_eval_at=1,3,5", "ndcg@3"),
    },
)
def test_the_usual_configurations_train_and_predict(run, objective, keys, metric):
    for seed, name in enumerate(["a.train", "a.test"]):
        X, y = table(objective, seed)
        if objective == "lambdarank":
            dump_svmlight_file(X, y, name, zero_based=False)
            write(f"{name}.query", [10] * 30)
        else:
            write(name, y, X)
    Path("train.conf").write_bytes(USUAL.encode(errors="surrogateescape"))
    ran = run(f"config=train.conf application={objective} {keys}")
    last = next(line for line in ran.err.splitlines() if "round 12 of 12" in line)
    assert f"train_{metric}" in last
    assert f"validation_{metric}" in last
    assert "round 11 of" not in ran.err
    assert "do nothing here: tree_learner, is_enable_sparse" in ran.err
    assert "bagging_freq" in ran.err

    Path("predict.conf").write_text("task = predict\ndata = a.test\ninput_model= model.txt\n")
    run("config=predict.conf output_result=out")
    found = np.loadtxt("out")
    found = found.argmax(axis=1) if objective == "multiclass" else found
    assert np.corrcoef(found, y)[0, 1] > 0.7


@cases(
    "keys",
    {
        "plain": {},
        "label elsewhere": {"label_column": 3},
        "weight, counted without the label": {"label_column": 1, "weight_column": 2},
        "ignored": {"ignore_column": "0,2"},
        "constrained": {"ignore_column": 1, "monotone_constraints": "-1,0,1,0"},
        "by name": {
            "header": True,
            "label_column": "name:c2",
            "weight_column": "name:c4",
            "blacklist": "name:c0",
        },
        "header and indexes": {"header": True, "ignore_column": 0, "mc": "0,-1,1,0"},
        "interactions": {
            "header": True,
            "weight_column": 3,
            "interaction_constraints": "[0],[1,2,3]",
        },
        "unlisted columns": {"header": True, "interaction_constraints": "[1,2]"},
    },
)
def test_columns_are_counted_as_lightgbm_counts_them(run, keys):
    X, y = table()
    label = int(str(keys.get("label_column", 0))[-1])
    frame = pd.DataFrame(np.insert(X, label, y, axis=1)).add_prefix("c")
    frame.to_csv("a.csv", index=False, header="header" in keys)
    run(f"data=a.csv {KEYS} " + " ".join(f"{key}={value}" for key, value in keys.items()))
    wanted, header = lightgbm_on("a.csv", **keys).predict(X), f"header={'header' in keys}"
    np.testing.assert_allclose(predicted(run, "a.csv", header), wanted, atol=1e-4)
    frame.drop(columns=f"c{label}").to_csv("b.csv", index=False, header="header" in keys)
    np.testing.assert_allclose(predicted(run, "b.csv", header), wanted, atol=1e-4)


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
def test_weights_and_results_are_as_lightgbms(run, objective):
    X, y = table(objective)
    write("a", y, X)
    write("a.weight", 1 + np.arange(ROWS) % 5)
    keys = {"objective": objective, "num_class": 3 if objective == "multiclass" else 1}
    run(f"data=a {KEYS} objective={objective} num_class={keys['num_class']}")
    peer = lightgbm_on("a", **keys)
    np.testing.assert_allclose(predicted(run, "a"), peer.predict(X), atol=1e-3)
    found = predicted(run, "a", "num_iteration_predict=2")
    np.testing.assert_allclose(found, peer.predict(X, num_iteration=2), atol=1e-3)
    raw, shares = (predicted(run, "a", f"{key}=true") for key in ("raw_score", "contrib"))
    np.testing.assert_allclose(shares.reshape(ROWS, -1, 5).sum(axis=2).ravel(), raw.ravel(), 1e-6)
    leaves = predicted(run, "a", "leaf_index=true")
    assert leaves.shape == peer.predict(X, pred_leaf=True).shape


def test_initial_scores_are_learnt_beside_and_left_out_of_predictions(run):
    X, y = table("binary")
    write("a", y, X)
    write("a.init", X[:, 0] - 4)
    # LightGBM estimates a leaf's rows from its Hessians, which the scores make uneven.
    run(f"data=a objective=binary {KEYS}".replace("leaf=10", "leaf=1"))
    wanted = lightgbm_on("a", objective="binary", min_data_in_leaf=1).predict(X)
    np.testing.assert_allclose(predicted(run, "a"), wanted, atol=1e-3)


def test_queries_come_from_a_side_file_or_a_column(run):
    X, y = table("lambdarank")
    write("a", y, X)
    write("a.query", [100, 50, 150])
    write("b", y, X, np.repeat([4, 7, 9], [100, 50, 150]))
    run(f"data=a objective=lambdarank {KEYS}")
    by_file = predicted(run, "a")
    run(f"data=b objective=lambdarank query=4 {KEYS}")
    np.testing.assert_array_equal(predicted(run, "b"), by_file)
    ranker = sapwood.GradientBoostingRanker(**params_from_lightgbm(SHAPE | {"app": "lambdarank"}))
    ranker.fit(X, y, qid=np.repeat([0, 1, 2], [100, 50, 150]))
    np.testing.assert_array_equal(by_file, ranker.predict(X))


def test_categorical_indexes_do_not_count_the_label(run):
    X, y = table()
    write("a", y, X)
    dump_svmlight_file(X, y, "b")
    for name in "ab":
        run(f"data={name} categorical_feature=1,3 {KEYS}")
        assert sapwood.load("LightGBM_model.txt").is_categorical_.tolist() == [0, 1, 0, 1]
    frame = pd.DataFrame({"y": y, "id": "row", "zip": "007", "town": ["Ayr", "Bath"] * 150})
    frame.to_csv("c", index=False)
    run(f"data=c header=true ignore_column=0 categorical_feature=2 {KEYS}")
    assert sapwood.load("LightGBM_model.txt").is_categorical_.tolist() == [0, 1]
    message = run("data=c header=true ignore_column=0", status=1).err
    assert "column 'town' of c holds 'Ayr' in line 2" in message
    assert "categorical_feature" in message


def test_training_goes_on_from_a_model_and_leaves_snapshots(run, refusal):
    X, y = table()
    write("a", y, X)
    run(f"data=a {KEYS} num_trees=8 snapshot_freq=5".replace("num_trees=5", ""))
    whole, part = predicted(run, "a"), "LightGBM_model.txt.snapshot_iter_5"
    run(f"data=a input_model={part} {KEYS}".replace("num_trees=5", "num_trees=3"))
    np.testing.assert_array_equal(predicted(run, "a"), whole)
    assert "also an input" in refusal(f"data=a input_model={part} output_model={part}")
    assert "is for regression" in refusal(f"data=a input_model={part} objective=binary")


def test_a_model_that_lightgbm_saved_is_predicted_with_and_continued(run):
    X, y = table()
    write("a", X[:, :2], y, X[:, 2:])
    (peer := lightgbm_on("a", label_column=2)).save_model("LightGBM_model.txt")
    np.testing.assert_allclose(predicted(run, "a"), peer.predict(X), 1e-9)
    run(f"data=a label=2 input_model=LightGBM_model.txt output_model=more {KEYS}")
    run("task=predict data=a label=2 input_model=more output_result=out")
    wanted = lightgbm_on("a", label_column=2, num_trees=10).predict(X)
    np.testing.assert_allclose(np.loadtxt("out"), wanted, atol=1e-4)


FOREST = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}


@cases(
    ("kind", "keys"),
    {
        "forest": ("regression", FOREST),
        "forest of classes": ("multiclass", FOREST | {"objective": "multiclass", "num_class": 3}),
        "steep sigmoid": ("binary", {"objective": "binary", "sigmoid": 2}),
        "one against the rest": ("multiclass", {"objective": "ova", "num_class": 3}),
    },
)
def test_results_from_the_first_rounds_of_lightgbms_model_are_its_own(run, kind, keys):
    X, y = table(kind)
    write("a", y, X)
    (peer := lightgbm_on("a", **keys)).save_model("LightGBM_model.txt")
    for given, how in {
        "num_iteration_predict=2": {"num_iteration": 2},
        "num_iteration_predict=2 raw_score=true": {"num_iteration": 2, "raw_score": True},
        "contrib=true": {"pred_contrib": True},
    }.items():
        np.testing.assert_allclose(predicted(run, "a", given), peer.predict(X, **how), 1e-9, 1e-12)


@cases("keys", {"boosted": {}, "forest": FOREST})
def test_two_classes_by_softmax_keep_their_rounds_and_columns(run, refusal, keys):
    X, y = table("binary")
    write("a", y, X)
    peer = lightgbm_on("a", objective="multiclass", num_class=2, **keys)
    peer.save_model("LightGBM_model.txt")
    found = predicted(run, "a", "num_iteration_predict=3")
    np.testing.assert_allclose(found, peer.predict(X, num_iteration=3), 1e-9)
    assert "raw_score" in refusal("task=test data=a input_model=LightGBM_model.txt raw_score=1")


def test_early_stopping_needs_validation_rows_as_in_lightgbm(run):
    write("a", *table()[::-1])
    write("b", *table(seed=1)[::-1])
    keys = "data=a num_trees=200 learning_rate=0.9 early_stopping=3 verbosity=0"
    assert "Saved 200 rounds" in run(keys).out
    ran = run(f"{keys} valid=b,a")
    assert sapwood.load("LightGBM_model.txt").n_estimators_ < 50
    assert "Score on a:" in ran.out


@cases(
    ("keys", "files", "message"),
    {
        "unknown key": ("num_leafs=3 colour=red", {}, "num_leafs='3', colour='red'"),
        "unknown in a file": ("config=c", {"c": "colour = red"}, "colour='red'"),
        "unknown in prediction": ("task=predict colour=red", {}, "colour='red'"),
        "unsupported key": ("linear_tree=true", {}, "linear_tree"),
        "unsupported task": ("task=refit", {}, "task='refit'"),
        "bad value": ("num_leaves=many", {}, "num_leaves='many'"),
        "bad line": ("config=c", {"c": "\nnum_leaves 3"}, "line 2 of c has 'num_leaves 3'"),
        "bad word": ("num_leaves", {}, "the command line has 'num_leaves'"),
        "no config": ("config=c", {}, "c: No such file"),
        "no model": ("task=predict", {}, "input_model"),
        "name without header": ("label=name:y", {}, "needs header=true"),
        "index too high": ("weight=4", {}, "at most 3. It does not count the label"),
        "bad index": ("ignore_column=x", {}, "ignore_column='x'"),
        "few weights": ("", {"a.weight": "1\n2\n"}, "a.weight has 2 rows, but a has 300"),
        "bad weights": ("", {"a.weight": "1\nheavy\n"}, "a.weight must hold only numbers"),
        "bad queries": ("objective=lambdarank", {"a.query": "7\n"}, "add up to 7"),
        "no queries": ("objective=lambdarank", {}, "a.query"),
        "too many classes": ("objective=binary", {}, "a has 3 classes"),
        "wrong num_class": ("objective=multiclass num_class=2", {}, "num_class='2'"),
        "over the data": ("output_model=a", {}, "also an input"),
    },
)
def test_a_mistake_names_its_key_or_file(refusal, keys, files, message):
    write("a", *table("multiclass")[::-1])
    for name, text in files.items():
        Path(name).write_text(text)
    assert message in refusal(f"data=a {keys}")
    assert not Path("LightGBM_model.txt").exists()


def test_the_first_of_two_values_holds_and_a_huge_file_is_refused():
    with pytest.warns(UserWarning, match="line 2 of c sets a again"):
        assert parse(b"a = 1\ra=2\nb='x=y z' # c=3", "c") == {"a": "1", "b": "x=y z"}
    with pytest.raises(ValueError, match="limit"):
        parse(b"#" * (MAX_FILE_BYTES + 1), "c")
