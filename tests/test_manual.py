"""The examples in the Markdown pages run as printed, and the links lead somewhere.

A page's blocks run in order, as one script in a folder of small files. A new page or block is
picked up with no change here, unless it needs a prelude.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sapwood.cli._app import main
from support import TESTS, run_python

ROOT = TESTS.parent
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCE = re.compile(r"^[ >]*```(.*)\n((?s:.*?))^[ >]*```$", re.MULTILINE)
EMULATION = Path(os.environ.get("SAPWOOD_TEST_EMULATION", "")).resolve()

# Nothing here may leave the machine, as MLflow's telemetry would.
ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MPLBACKEND": "agg"}
PROLOGUE = """
    import os, sys, warnings

    def forbid_network(event, arguments):
        is_call = event in ("socket.connect", "socket.getaddrinfo")
        if is_call and "'127.0.0.1'" not in repr(arguments):
            print(event, arguments, file=sys.stderr)
            os._exit(1)

    sys.addaudithook(forbid_network)
    os.chdir(sys.argv[1])
    warnings.filterwarnings("error", module="__main__")  # those that blame the page's code
"""

# What a page takes for granted, unless it has a prelude of its own.
ROWS = """
    import numpy as np, pandas as pd, sapwood

    X = pd.read_csv("sales.csv")
    y = X.pop("sold")
    X_new = X_test = X_val = X[200:]
    y_test = y_val = y[200:]
    X, y = X[:200], y[:200]
"""
PRELUDES = {
    "README.md": "",
    "exporting.md": "",
    "recipes.md": "",
    "deep-forest.md": f"""{ROWS}
    images, labels = np.random.default_rng(0).random((12, 28, 28)), [0, 1] * 6
    """,
    "explaining.md": f"""{ROWS}
    y, y_test = (np.where(each, "spam", "ham") for each in (y, y_test))
    model = sapwood.GradientBoostingClassifier(n_estimators=5, metrics=["roc_auc"]).fit(X, y)
    """,
    "fitting.md": f"""{ROWS}
    sample_weight = np.ones(len(y))
    """,
    "gpu.md": f"""{ROWS}
    sapwood._device.LIBRARY = {str(EMULATION)!r}
    X, y = X[:30], y[:30]  # too few for trials, which are slow under emulation
    """,
    "importing.md": f"""{ROWS}
    import xgboost
    frame = X.drop(columns="town")
    xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(frame, y).save_model("churn.json")
    """,
    "losses.md": f"""{ROWS}
    claims, years = X["stock"], X["age"]
    relevance, query, relevance_test, query_test = y, X.index % 20, y_test, X_test.index % 10
    """,
    "migrating.md": f"""{ROWS}
    import xgboost
    old = xgboost.XGBRegressor()
    """,
    "reading.md": f"""
    import graphviz, pandas as pd, sapwood

    if {not shutil.which("dot")}:  # with no dot program, only the source can be written
        graphviz.Source.render = graphviz.Source.save
    X = X_test = pd.read_csv("weather.csv")
    y = y_test = X.pop("play")
    model = sapwood.C45Classifier().fit(X, y)
    """,
    "scaling.md": """
    import distributed, functools

    distributed.LocalCluster = functools.partial(
        distributed.LocalCluster, n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    """,
    "serving.md": f"""{ROWS}
    model = sapwood.RandomForestClassifier(5).fit(X[["town", "stock", "price"]], y)
    """,
    "shap.md": f"""{ROWS}
    model = sapwood.GradientBoostingClassifier(n_estimators=5).fit(X, y)
    """,
    "trees.md": f"""{ROWS}
    root_risk = 0.5
    """,
}

# What must hold afterwards, where a page says what its code does.
CHECKS = {
    "defaults.md": """
    assert (same.predict_proba(X) == model.predict_proba(X)).all()
    assert "trial_log_loss" in model.history_ and not same.history_
    """,
    "exporting.md": """
    wanted = model.predict_proba(X)
    assert list(labels) == list(result["prediction"]) == list(model.predict(X))
    assert (result["day"] == X["day"]).all()
    for found in (probabilities[:, 1], second_class, result["probability_1"]):
        np.testing.assert_allclose(found, wanted[:, 1], rtol=1e-12)
    assert root["rows"] == len(X)
    """,
    "recipes.md": """
    pruned = [x for x in study.trials if x.state == optuna.trial.TrialState.PRUNED]
    assert pruned and all(10 <= x.last_step <= 100 for x in pruned)
    assert min(x.last_step for x in pruned) < study.best_trial.last_step
    assert study.best_value == min(study.best_trial.intermediate_values.values()) < 0.2

    assert (predictions == model.predict(X_val)).all()
    loaded = mlflow.sklearn.load_model(logged.model_uri)
    assert (loaded.predict_proba(X_val) == model.predict_proba(X_val)).all()
    assert logged.flavors["sklearn"]["serialization_format"] == "skops"
    curve = mlflow.MlflowClient().get_metric_history(run.info.run_id, "validation_log_loss")
    assert [point.value for point in curve] == list(model.history_["validation_log_loss"])
    assert mlflow.get_run(run.info.run_id).data.params["n_estimators"] == "20"
    """,
}

WEATHER = """outlook,temperature,humidity,windy,play
sunny,hot,high,no,no sunny,hot,high,yes,no overcast,hot,high,no,yes rain,mild,high,no,yes
rain,cool,normal,no,yes rain,cool,normal,yes,no overcast,cool,normal,yes,yes sunny,mild,high,no,no
sunny,cool,normal,no,yes rain,mild,normal,no,yes sunny,mild,normal,yes,yes
overcast,mild,high,yes,yes overcast,hot,normal,no,yes rain,mild,high,yes,no"""


def fences(page):
    """The language and the text of each block."""
    found = FENCE.findall(PAGES[page].read_text("utf-8"))
    return [(language, textwrap.dedent(text)) for language, text in found]


def as_doctest(transcript):
    return f"""
    import doctest

    example = doctest.DocTestParser().get_doctest({transcript!r}, globals(), "page", None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=sys.stderr.write).failed
    """


def python_of(page):
    found = (each for each in fences(page) if each[0] in ("python", "pycon"))
    return [text if language == "python" else as_doctest(text) for language, text in found]


def commands_of(page):
    lines = (x for language, text in fences(page) if language == "sh" for x in text.splitlines())
    return [shlex.split(line, comments=True) for line in lines if line.startswith("sapwood ")]


def cython_of(page):
    return [text for language, text in fences(page) if language == "cython"]


def pages_with(examples):
    return pytest.mark.parametrize("page", list(filter(examples, PAGES)))


@pytest.fixture
def folder(tmp_path):
    """Has the files that the pages name."""
    rng, rows = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "town": rng.choice(["Ayr", "Bath", "Cork"], rows),
            "stock": rng.integers(0, 9, rows),
            "price": rng.uniform(1, 9, rows).round(2),
            "age": rng.uniform(20, 70, rows).round(1),
        }
    )
    y = (X["price"] + 2 * (X["town"] == "Ayr") + rng.normal(size=rows) > 5).astype(int)
    tables = {
        "flights.csv": X.assign(delayed=y),
        "years/2024.parquet": X.assign(delayed=y),
        "tomorrow.csv": X.assign(id=X.index),
        "sales.csv": X.assign(sold=y),
        "sales/part-0.parquet": X.assign(sold=y),
        "new.csv": X,
    }
    for name, table in tables.items():
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        (table.to_csv if path.suffix == ".csv" else table.to_parquet)(path, index=False)
    for name in ("train.tsv", "test.tsv"):
        np.savetxt(tmp_path / name, np.column_stack([y, X["price"]]), "%g", "\t")
    (tmp_path / "train.conf").write_text("objective = binary\ndata = train.tsv\n")
    (tmp_path / "weather.csv").write_text("\n".join(WEATHER.split()))
    return tmp_path


@pages_with(python_of)
def test_the_python_runs(page, folder):
    if page == "gpu.md" and not EMULATION.is_file():
        pytest.skip("SAPWOOD_TEST_EMULATION does not name the emulated backend")
    parts = [PROLOGUE, PRELUDES.get(page, ROWS), *python_of(page), CHECKS.get(page, "")]
    script = "\n".join([*map(textwrap.dedent, parts), "print('The end')"])
    assert run_python(script, folder, env=ENVIRONMENT).endswith("The end")


@pages_with(commands_of)
def test_the_commands_run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    for words in commands_of(page):
        with pytest.raises(SystemExit) as ending:
            main(words[1:])
        assert not ending.value.code, words


@pages_with(cython_of)
def test_the_cython_translates(page, tmp_path):
    """test_cython.py builds and runs code like it."""
    (source := tmp_path / "page.pyx").write_text("\n".join(["model = None", *cython_of(page)]))
    subprocess.run([sys.executable, "-m", "cython", "-3", source], check=True, timeout=120)


@pytest.mark.parametrize("page", PAGES)
def test_no_example_hides_from_these_tests(page):
    """C and C++ are only excerpts, and tests/capi builds the whole programs."""
    found = fences(page)
    assert 2 * len(found) == len(re.findall("```|~~~", PAGES[page].read_text("utf-8")))
    for language, text in found:
        assert language in ("python", "pycon", "cython", "sh", "c", "cpp", "text")
        assert language == "pycon" or ">>>" not in text


def test_every_prelude_and_check_has_examples_to_serve():
    assert all(map(python_of, PRELUDES | CHECKS))


def prose_of(path):
    return FENCE.sub("", path.read_text("utf-8"))


def anchors_of(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_to_a_file_and_a_heading():
    broken = []
    for path in [*PAGES.values(), *ROOT.glob("docs/*/*.md")]:
        for link in re.findall(r"\](?:\(|: )(?!\w+:)([^)\s]+)", prose_of(path)):
            name, _, anchor = link.partition("#")
            target = path.parent / name if name else path
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{path.name}: {link}")
    assert broken == []
