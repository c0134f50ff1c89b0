"""The code in docs/recipes.md and docs/exporting.md runs as printed, and does what it says."""

import re
import textwrap

from support import TESTS, run_python

# Nothing here may reach the network, as MLflow's telemetry would.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
PROLOGUE = """
import os, sys

def forbid_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event, arguments, file=sys.stderr)
        os._exit(1)

sys.addaudithook(forbid_network)
os.chdir(sys.argv[1])
"""


def run_page(page, heading, checks, folder):
    """Runs the code before the first section, then that of the sections under such a heading."""
    opening, *sections = (TESTS.parent / "docs" / page).read_text("utf-8").split("\n## ")
    text = "".join([opening, *(section for section in sections if section.startswith(heading))])
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(blocks) > 1
    run_python("\n".join([PROLOGUE, *blocks, textwrap.dedent(checks)]), folder, env=OFFLINE)


def test_optuna_prunes_some_fits_part_way(tmp_path):
    checks = """
        pruned = [x for x in study.trials if x.state == optuna.trial.TrialState.PRUNED]
        assert pruned and all(10 <= x.last_step <= 100 for x in pruned)
        assert min(x.last_step for x in pruned) < study.best_trial.last_step
        assert study.best_value == min(study.best_trial.intermediate_values.values()) < 0.2
    """
    run_page("recipes.md", "Optuna", checks, tmp_path)


def test_mlflow_logs_each_round_and_gives_back_the_model(tmp_path):
    checks = """
        assert (predictions == model.predict(X_val)).all()
        loaded = mlflow.sklearn.load_model(logged.model_uri)
        assert (loaded.predict_proba(X_val) == model.predict_proba(X_val)).all()
        assert logged.flavors["sklearn"]["serialization_format"] == "skops"
        curve = mlflow.MlflowClient().get_metric_history(run.info.run_id, "validation_log_loss")
        assert [point.value for point in curve] == list(model.history_["validation_log_loss"])
        assert mlflow.get_run(run.info.run_id).data.params["n_estimators"] == "20"
    """
    run_page("recipes.md", "MLflow", checks, tmp_path)


def test_the_examples_of_exporting_agree_with_the_model(tmp_path):
    checks = """
        wanted = model.predict_proba(X)
        assert list(labels) == list(result["prediction"]) == list(model.predict(X))
        assert (result["day"] == X["day"]).all()
        for found in (probabilities[:, 1], second_class, result["probability_1"]):
            np.testing.assert_allclose(found, wanted[:, 1], rtol=1e-12)
        assert root["rows"] == len(X)
    """
    run_page("exporting.md", "", checks, tmp_path)
