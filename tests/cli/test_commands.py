"""Each command gives what the library gives for the same frame."""

import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.model_selection import KFold, cross_val_score

import sapwood
from sapwood import interop
from sapwood._model import ESTIMATOR_CLASSES
from sapwood.cli._models import FAMILIES as NAMES
from support import FAMILIES, base, cases, fitted_to_shop, full_disk, run_python, saved_bytes

CART = "train sales.csv -t spend -o m -m cart -q"
FEW = {"n_estimators": 5}
TRAINED = {
    "boosting": (sapwood.GradientBoostingRegressor, FEW | {"max_depth": None, "subsample": 0.5}),
    "gradient-boosting": (sapwood.GradientBoostingClassifier, {}),
    "random_forest": (sapwood.RandomForestClassifier, FEW | {"bootstrap": False}),
    "ExtraTreesRegressor": (sapwood.ExtraTreesRegressor, FEW),
    "bagging": (sapwood.BaggingRegressor, FEW),
    "adaboost": (sapwood.AdaBoostClassifier, FEW),
    "deep_forest": (sapwood.DeepForestClassifier, FEW),
    "stacking": (sapwood.StackingRegressor, {"cv": 2}),
    "cart": (sapwood.DecisionTreeClassifier, {"criterion": "entropy"}),
    "c4.5": (sapwood.C45Classifier, {}),
    "chaid": (sapwood.CHAIDRegressor, {}),
}


def labelled(sales):
    sales["spend"] = np.where(sales["spend"] > 10, "high", "low")
    sales.to_csv("sales.csv", index=False)


def test_every_family_has_a_name():
    assert {family for family, _ in ESTIMATOR_CLASSES} - {"scanner"} == set(NAMES)


@pytest.mark.parametrize("name", TRAINED)
def test_train_saves_the_model_that_all_the_rows_give_in_python(run, sales, name):
    kind, settings = TRAINED[name]
    if is_classifier(kind()):
        labelled(sales)
    words = " ".join(f"--set {key}={value}" for key, value in settings.items())
    ran = run(f"train sales.csv --target spend -o m --model {name} {words}")
    y = sales.pop("spend")
    assert Path("m").read_bytes() == saved_bytes(kind(**settings).fit(sales, y))
    assert f"Model: {kind.__name__}" in ran.out
    assert "Hold-out score, on the other 24 rows" in ran.out
    assert "Training on all 120 rows" in ran.err


def test_members_and_their_settings_are_given_by_name(run, sales):
    labelled(sales)
    X, y = sales.drop(columns="spend"), sales["spend"]
    run(f"{CART} -m bagging --set estimator__confidence=0.1 --set estimator=c45")
    wanted = sapwood.BaggingClassifier(sapwood.C45Classifier(confidence=0.1)).fit(X, y)
    assert Path("m").read_bytes() == saved_bytes(wanted)
    run(f"{CART} -m stacking --set estimators=cart,chaid --set cart__max_depth=2")
    members = sapwood.load("m").named_estimators_
    assert (list(members), members["cart"].get_depth()) == (["cart", "chaid"], 2)
    run(f"{CART} -m id3 --ignore size --ignore price --ignore day")
    assert Path("m").read_bytes() == saved_bytes(
        sapwood.ID3Classifier().fit(X[["town", "member"]], y)
    )


def test_a_stack_passes_columns_through_and_a_deep_forest_scans_them(run):
    X, y = base(rows=60)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame.assign(y=y).to_csv("a.csv", index=False)
    stack = sapwood.StackingRegressor([("cart", sapwood.DecisionTreeRegressor())], passthrough=True)
    for options, model in {
        "stacking --set estimators=cart --set passthrough=true": stack,
        "deep_forest --set windows=[2] --set n_estimators=5": sapwood.DeepForestRegressor(
            windows=[2], **FEW
        ),
    }.items():
        run(f"train a.csv -t y -o m -m {options}")
        found = run("predict m a.csv").table["prediction"]
        np.testing.assert_allclose(found, model.fit(frame, y).predict(frame))


def test_the_hold_out_score_is_of_rows_that_the_model_did_not_see(run):
    rng = np.random.default_rng(0)
    pd.DataFrame({"x": rng.random(500), "y": rng.integers(0, 2, 500)}).to_csv("a.csv", index=False)
    assert run("train a.csv -t y -o m -m cart").scores["accuracy"] < 0.65
    assert run("evaluate m a.csv -t y").scores["accuracy"] == 1
    assert "score" not in run("train a.csv -t y -o m -m cart --holdout 0").out
    assert run("train a.csv -t y -o m -m cart --valid a.csv").scores["accuracy"] == 1


def test_a_validation_file_stops_a_booster_early(run, sales):
    sales[:80].to_csv("a.csv", index=False)
    sales[80:].to_csv("b.csv", index=False)
    run("train a.csv -t spend -o m --valid b.csv --set early_stopping=true --set learning_rate=1")
    y = sales.pop("spend")
    wanted = sapwood.GradientBoostingRegressor(early_stopping=True, learning_rate=1)
    wanted.fit(sales[:80], y[:80], X_val=sales[80:], y_val=y[80:])
    assert Path("m").read_bytes() == saved_bytes(wanted)


@cases(
    ("values", "options", "task", "answer"),
    {
        "words": (["no", "yes"], "", "classification", "yes"),
        "flags": (["FALSE", "TRUE"], "", "classification", "True"),
        "few whole numbers": ([-1, 1], "", "classification", "1"),
        "many whole numbers": (range(30), "", "regression", "29.0"),
        "fractions": ([0.5, 1.5], "", "regression", "1.5"),
        "told": ([-1, 1], "--task regression", "regression", "1.0"),
        "codes": (["01", "02"], "--categorical y", "classification", "02"),
    },
)
def test_the_task_follows_from_the_target(run, values, options, task, answer):
    rows = [f"{x},{y}" for x, y in enumerate(values)] * 6
    Path("a.csv").write_text("\n".join(["x,y", *rows]))
    assert f"Task: {task}" in run(f"train a.csv -t y -o m -m cart {options}").out
    assert run("predict m a.csv").cells[-1][0] == answer
    assert 1 in run("evaluate m a.csv -t y").scores.values()


def test_weights_queries_offsets_and_several_targets_reach_the_fit(run, sales):
    X = sales.drop(columns="spend")
    sales["w"], sales["q"] = np.arange(120) % 3, [f"q{row % 10}" for row in range(120)]
    sales.to_csv("sales.csv", index=False)
    train = "train sales.csv -t spend -o m --set n_estimators=5"
    ran = run(f"{train} --weight w --query q")
    ranker = sapwood.GradientBoostingRanker(**FEW).fit(X, sales.spend, sales.w, qid=sales.q)
    assert Path("m").read_bytes() == saved_bytes(ranker)
    assert "ndcg@10" in ran.scores
    found = run("evaluate m sales.csv -t spend --query q").scores["ndcg@10"]
    assert found == pytest.approx(ranker.score(X, sales.spend, qid=sales.q), 1e-5)

    run(f"{train} --offset w --ignore q --set loss=poisson")
    counts = sapwood.GradientBoostingRegressor(loss="poisson", **FEW)
    wanted = counts.fit(X, sales.spend, offset=sales.w).predict(X, offset=sales.w)
    assert run("predict m sales.csv --offset w").table["prediction"].tolist() == wanted.tolist()
    assert "--offset" in run("predict m sales.csv", status=1).err

    run(f"{train} -t w --ignore q")
    both = sapwood.GradientBoostingRegressor(**FEW).fit(X, sales[["spend", "w"]])
    np.testing.assert_array_equal(run("predict m sales.csv").table, both.predict(X))
    run("train sales.csv -t q -t w -o m -m cart")
    assert list(run("predict m sales.csv").table)[-2:] == ["probability_1_1", "probability_1_2"]
    assert run("evaluate m sales.csv -t q -t w").scores == {"accuracy": 1}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_model_from_python_is_predicted_scored_and_inspected(run, name):
    model, X, y, more = fitted_to_shop(FAMILIES[name])
    model.save("m")
    X.assign(y=y, **more).iloc[:, ::-1].to_csv("a.csv", index=False)
    table = run("predict m a.csv").table
    np.testing.assert_array_equal(table.pop("prediction"), sapwood.load("m").predict(X))
    scores = run("evaluate m a.csv -t y" + " --query qid" * bool(more)).scores
    if is_classifier(model):
        assert list(table) == ["probability_cheap", "probability_dear"]
        np.testing.assert_allclose(table, model.predict_proba(X))
        assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, table.iloc[:, 1]), 1e-5)
        assert scores["log_loss"] == pytest.approx(metrics.log_loss(y, table), 1e-5, 1e-12)
    usual = "accuracy" if is_classifier(model) else "ndcg@10" if more else "r2"
    assert scores[usual] == pytest.approx(model.score(X, y, **more), 1e-5)
    out = run("inspect m").out
    assert out.startswith(name)
    assert "categories: Ayr, Bath, Cork" in out


def test_predict_adds_intervals_shap_values_and_quantiles(run, sales):
    X = sales.drop(columns="spend")
    run("train sales.csv -t spend -o m --holdout 0")
    model, table = sapwood.load("m"), run("predict m sales.csv --interval 0.8 --shap").table
    np.testing.assert_array_equal(table[["lower", "upper"]], model.predict_interval(X, 0.8))
    np.testing.assert_array_equal(table[[f"shap_{name}" for name in X]], model.shap_values(X))
    np.testing.assert_allclose(table.loc[:, "expected_value":].sum(axis=1), table["prediction"])
    ran = run(f"{CART} -m boosting --set n_estimators=5 --set loss=quantile --set quantile=.1,.9")
    assert list(ran.scores) == ["mean_pinball_loss"]
    assert list(run("predict m sales.csv").table) == ["prediction_0.1", "prediction_0.9"]


def test_cv_scores_each_fold_as_scikit_learn_does(run, sales):
    out = run("cv sales.csv -t spend -m cart --folds 3 --seed 4 --set validation=shuffle").out
    y, folds = sales.pop("spend"), KFold(3, shuffle=True, random_state=4)
    each = cross_val_score(sapwood.DecisionTreeRegressor(random_state=4), sales, y, cv=folds)
    name, *figures = out.splitlines()[-1].split()
    assert name == "r2"
    np.testing.assert_allclose(list(map(float, figures)), [each.mean(), each.std(), *each], 1e-5)
    ranked = run("cv sales.csv -t spend --query town --folds 3 --set n_estimators=3").out
    assert "ndcg@10" in ranked


def test_a_class_that_the_model_never_saw_counts_as_wrong(run, refusal):
    Path("a.csv").write_text("x,y\n1,a\n2,b\n")
    Path("b.csv").write_text("x,y\n1,A\n2,c\n")
    assert "too few rows" in run("train a.csv -t y -o m -m cart").err
    ran = run("evaluate m b.csv -t y --merge-spellings")
    assert ran.scores["accuracy"] == 0.5
    assert "line 3 of b.csv has the class 'c'" in ran.err
    assert "Is the target right?" in refusal("evaluate m b.csv -t x")


def test_libsvm_indexes_are_positions_whatever_a_file_lacks(run, refusal):
    X, y = base(sapwood.DecisionTreeClassifier, 100)
    X = X.round(3)
    dump_svmlight_file(X, y, "a.txt", comment="made for a test")
    run("train a.txt -o m -m cart")
    model = sapwood.DecisionTreeClassifier().fit(X, y)
    assert Path("m").read_bytes() == saved_bytes(model)
    dump_svmlight_file(X, y, "b.svm", zero_based=False)
    assert "--first-index 1" in refusal("predict m b.svm")
    assert run("evaluate m b.svm --first-index 1").scores["accuracy"] == 1
    Path("c.svm").write_text("0 1:2\n")
    wanted = model.predict([[0, 2, 0, 0]]).tolist()
    assert run("predict m c.svm --first-index 0").table["prediction"].tolist() == wanted

    dump_svmlight_file(X, y, "d.svm", query_id=np.arange(100) // 10)
    assert "Task: ranking" in run("train d.svm -o m --set n_estimators=3").out
    matrix, labels, queries = load_svmlight_file("d.svm", query_id=True)
    ranker = sapwood.GradientBoostingRanker(n_estimators=3).fit(matrix, labels, qid=queries)
    assert Path("m").read_bytes() == saved_bytes(ranker)


@cases(
    ("text", "message"),
    {
        "word": ("1 0:1\n\n# note\n1 0:x\n1 0:2\n", "line 4 of a.svm is '1 0:x'"),
        "order": ("1 0:1\n1 3:1 2:1\n", "line 2 of a.svm"),
        "huge index": ("1 0:1\n1 99999999999:1\n", "line 2 of a.svm"),
        "too wide": ("1 2000000000:1\n", "the limit is 16,777,216"),
        "some queries": ("1 qid:1 0:1\n1 0:1\n", "only 1 of the 2 rows"),
        "no label": ("1.5 0:1\n# note\nnan 0:2\n", "the target holds NaN in line 3 of a.svm"),
    },
)
def test_a_fault_in_a_libsvm_file_is_named(refusal, text, message):
    Path("a.svm").write_text(text)
    assert message in refusal("train a.svm -o m")


def test_export_writes_each_format(run, sales):
    run(f"{CART} -m boosting --set n_estimators=3")
    model = sapwood.load("m")
    text = run("export m --format text").out
    assert all(f"Tree {tree}\n{model.export_text(tree)}" in text for tree in range(3))
    assert run("export m --format dot --tree 2").out.strip() == model.export_graphviz(2).strip()
    run("export m -o m.JSON")
    assert json.loads(Path("m.JSON").read_bytes()) == json.loads(interop.to_json(model))
    with duckdb.connect() as database:
        database.execute("""CREATE TABLE "my sales" AS FROM 'sales.csv'""")
        found = database.execute(run("export m --format sql --table", "my sales").out).fetchall()
    np.testing.assert_allclose(np.ravel(found), model.predict(sales))


def test_exported_sql_reads_the_offset(run, sales):
    X = sales[["size"]]
    model = sapwood.GradientBoostingRegressor(n_estimators=2)
    model.fit(X, np.arange(len(X)), offset=(start := np.arange(len(X)) % 3)).save("m")
    table = duckdb.from_df(X.assign(start=start))
    found = table.query("data", run("export m --format sql --offset start").out).fetchall()
    np.testing.assert_allclose(np.ravel(found), model.predict(X, offset=start))


def test_export_writes_binary_formats_that_their_libraries_open(run, sales):
    onnx, treelite = map(pytest.importorskip, ["onnx", "treelite"])
    run(f"{CART} --ignore town --ignore day --ignore member")
    run("export m -o m.onnx")
    run("export m -o m.bin --format treelite")
    model, X = sapwood.load("m"), sales[["size", "price"]]
    assert onnx.load("m.onnx") == interop.to_onnx(model)
    found = treelite.gtil.predict(treelite.Model.deserialize("m.bin"), X.to_numpy())
    np.testing.assert_allclose(found.ravel(), model.predict(X))


def test_user_text_cannot_become_a_formula_and_numbers_stay_numbers(run):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t1", "-5", "-1.5e3", "a\r=1", "plain"]
    X = pd.DataFrame({"x": range(10), "=id": texts, "less": -1.5})
    sapwood.DecisionTreeClassifier().fit(X[["x"]], texts).save("m")
    X.to_parquet("a.parquet")
    header, *rows = run("predict m a.parquet --keep =id --keep less").cells
    safe = [f"'{text}" for text in texts[:6]] + texts[6:]
    assert [row[:3] for row in rows] == [[text, "-1.5", text] for text in safe]
    assert header[0] == "'=id"
    assert all(name.startswith("probability_") for name in header[3:])


def test_labels_that_are_only_signs_come_back_as_they_went_in(run):
    labels = ["+", "-", "++", "--", "+/-", "=", "-5%"]
    pd.DataFrame({"x": range(7), "y": labels}).to_csv("a.csv", index=False)
    run("train a.csv -t y -o m -m cart --holdout 0 --categorical y")
    assert [row[:2] for row in run("predict m a.csv --keep y").cells[1:]] == [
        [x, x] for x in labels
    ]


def test_an_output_is_whole_or_untouched_and_never_an_input(run, refusal, sales):
    run(CART)
    Path("link.csv").symlink_to("sales.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for line in ("predict m sales.csv -o m", "predict m sales.csv -o link.csv", "export m -o m"):
        assert "also an input" in refusal(line)
    assert "also an input" in refusal(f"{CART} -o ./sales.csv")
    assert before == {path: path.read_bytes() for path in Path().iterdir()}

    assert run("predict m sales.csv -o out").out == ""
    assert Path("out").read_bytes().decode() == run("predict m sales.csv").out
    Path("out").write_text("old")
    sales.to_parquet("a.parquet")  # which is read with no copy
    for line in (
        "predict m a.parquet",
        "export m --to json",
        "train a.parquet -t spend -m cart",
    ):
        with full_disk():
            assert "too large" in refusal(f"{line} -o out")
        assert Path("out").read_text() == "old"
    assert set(Path().iterdir()) == {*before, Path("out"), Path("a.parquet")}


@pytest.mark.parametrize("output", ["none/out", "x" * 300])
def test_an_output_that_cannot_be_written_fails_before_any_input_is_read(refusal, output):
    for line in ("train absent -t y -o ", "predict absent absent -o ", "export absent -o "):
        assert output[:50] in refusal(line + output)
    assert output[:50] in refusal(f"data=absent output_model={output}")
    assert output[:50] in refusal(f"task=predict data=x input_model=y output_result={output}")


@cases(
    ("line", "message"),
    {
        "no file": ("train none.csv -t y -o m", "none.csv: No such file"),
        "a folder": ("train . -t y -o m", "whose files are the data"),
        "no target": ("train sales.csv -o m", "Give --target"),
        "misspelt target": ("train sales.csv -t spent -o m", "Did you mean 'spend'?"),
        "two roles": (f"{CART} --weight spend", "two roles"),
        "no folder": (f"{CART} -o none/m", "there is no folder"),
        "no such model": (f"{CART} -m oak", "Choose from gradient_boosting"),
        "no such task": (f"{CART} -m c45 --task regression", "does no regression"),
        "no query": (f"{CART} -m boosting --task ranking", "--query"),
        "misspelt setting": (f"{CART} --set max_dpeth=3", "Did you mean max_depth?"),
        "no value": (f"{CART} --set max_depth", "name=value"),
        "bad value": (f"{CART} --set max_depth=deep", "max_depth"),
        "bad share": (f"{CART} --holdout 1", "--holdout"),
        "gap in the target": ("train sales.csv -t size -o m", "holds nothing in line 11"),
        "dates as the target": ("train sales.csv -t day -o m", "holds dates"),
        "text for regression": ("train sales.csv -t town -o m --task regression", "in line 2"),
        "too many folds": ("cv sales.csv -t spend --folds 500", "only 120 rows"),
        "not a model": ("inspect sales.csv", "sales.csv"),
        "no format": ("export m", "Give --format"),
        "binary on a terminal": ("export m --format onnx", "with -o"),
        "bad encoding": (f"{CART} --encoding klingon", "--encoding"),
        "bad date format": (f"{CART} --date-format %Q", "%Q"),
    },
)
def test_a_mistake_gets_one_message(refusal, sales, line, message):
    assert message in refusal(line)
    assert not Path("m").exists()


def test_a_fault_that_the_estimator_finds_is_placed_by_its_line(refusal, sales):
    sales.assign(w=np.where(np.arange(120) == 100, -5, 1)).to_csv("sales.csv", index=False)
    assert "the weight holds -5.0 in line 102 of sales.csv" in refusal(f"{CART} --weight w")


def test_the_program_reads_a_pipe_and_is_quiet_when_its_own_closes(run, sales):
    run(CART)
    command = [sys.executable, "-m", "sapwood", "predict", "m", "-", "--keep", "town"]
    data, env = Path("sales.csv").read_bytes(), os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, input=data, capture_output=True, env=env, check=True)
    assert done.stdout.decode() == run("predict m sales.csv --keep town").out
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, input=data, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_the_library_alone_imports_nothing_of_the_command_line():
    assert run_python("import sys, sapwood; print({'duckdb', 'typer'} & {*sys.modules})") == "set()"
