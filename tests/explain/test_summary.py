"""summary(), and the places that show it."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import FAMILIES, TESTS, base, cases, fitted_to_shop, reloaded, shop


def lines_of(model):
    return dict(line.split(": ", 1) for line in model.summary().splitlines())


def findings_of(model):
    return model._fitted.model.findings()


@cases("model", FAMILIES)
def test_every_family_has_one_that_survives_saving(model):
    with pytest.raises(NotFittedError):
        model.summary()
    model = fitted_to_shop(model)[0]
    lines = lines_of(model)
    assert "town (3 levels)" in lines["Categories"]
    assert "Score" in lines
    assert reloaded(model).summary() == model.summary() == repr(model.summary())


def test_the_models_of_earlier_releases_have_one():
    paths = sorted(Path(TESTS, "saved").glob("v*/*.sapwood"))
    assert len(paths) > 10
    for path in paths:
        assert lines_of(sapwood.load(path))["Score"].startswith("none"), path


def test_each_column_that_is_left_out_has_its_reason():
    X, y = shop()
    X = X[["size", "noise"]].assign(blank=np.nan, same=7, word="a", customer=np.arange(240) // 2)
    model = GradientBoostingRegressor(n_estimators=1, max_depth=1).fit(X, y, groups="customer")
    assert lines_of(model)["Left out"] == (
        "customer (named as groups); blank (empty); same and word (constant); "
        "noise (never split on)."
    )
    assert lines_of(model)["Numbers"] == "size, noise and same."


def test_what_was_derived_from_dates_and_text_is_listed():
    rng = np.random.default_rng(0)
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 2000, 300), "D")
    notes = [" ".join(f"word{x}" for x in rng.integers(0, 40, 8)) for _ in placed]
    X = pd.DataFrame({"placed": placed, "sent": placed + pd.to_timedelta(np.arange(300), "D")})
    X["note"], X["private"] = notes, [f"a{i} b{i} c{i} d{i} e{i} f{i}" for i in range(300)]
    y = 3 * X["note"].str.contains("word7") + rng.normal(size=300)
    lines = lines_of(sapwood.RandomForestRegressor(n_estimators=3).fit(X, y))
    assert (lines["Dates"], lines["Free text"]) == ("placed and sent.", "note and private.")
    assert lines["Calendar parts"] == (
        "weekday, day of month, month and day of year, from placed and sent."
    )
    assert lines["Days between dates"] == "placed to sent."
    assert lines["Text features"].startswith("note (")
    assert lines["Left out"].startswith("private (no word that is in several rows")


def test_groups_that_were_found_are_named_with_the_override():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3)).repeat(5, 0), columns=["a", "b", "c"])
    X["d"], y = rng.normal(size=500), X["a"] + rng.normal(size=100).repeat(5)
    model = GradientBoostingRegressor(n_estimators=5, early_stopping=True)
    lines = lines_of(model.fit(X, y))
    assert lines["Groups"] == "100, found from rows that agree on a, b and c."
    assert "by whole groups" in lines["Held out"]
    assert 'set validation="shuffle"' in lines["Held out"]
    lines = lines_of(model.set_params(validation="shuffle").fit(X, y))
    assert "Groups" not in lines
    assert lines["Held out"] == '50 rows, at random, as validation="shuffle" asks.'


def test_a_named_time_is_given_as_the_reason():
    X, y = shop()
    model = GradientBoostingRegressor(n_estimators=5, early_stopping=True).fit(X, y, time="day")
    assert lines_of(model)["Time"] == "from day."
    assert "by time" in lines_of(model)["Held out"]


def test_known_and_new_ids_are_told_apart():
    model = GradientBoostingRegressor(n_estimators=8, id_feature="town", cold_start_rounds=3)
    assert lines_of(model.fit(*shop()))["Ids"] == (
        "a value of town that was in training gets all 8 rounds. A new one gets the first 3, "
        "which do without that column."
    )


def test_a_stack_does_not_speak_for_another_librarys_members():
    X, y = base()
    members = [("tree", sapwood.DecisionTreeRegressor(max_depth=1)), ("ridge", Ridge())]
    assert "Left out" in lines_of(sapwood.StackingRegressor(members[:1], cv=2).fit(X, y))
    assert "Left out" not in lines_of(sapwood.StackingRegressor(members, cv=2).fit(X, y))
    assert "not known" in sapwood.StackingRegressor(members[1:], cv=2).fit(X, y).summary()


def test_a_million_columns_take_a_few_lines():
    X, y = base()
    wide = sparse.hstack([sparse.csr_array((len(y), 10**6)), sparse.csr_array(X)], format="csr")
    lines = lines_of(GradientBoostingRegressor(n_estimators=1, max_depth=1).fit(wide, y))
    assert lines["Numbers"].endswith("x7 and 999,996 more.")
    assert lines["Left out"].endswith("x7 and 999,995 more (never split on).")


def test_the_scores_of_x_val_are_those_of_the_model_and_of_the_training_rows_shares():
    (X, y), (X_val, y_val) = (base(GradientBoostingClassifier, 300, seed, 3) for seed in (0, 1))
    weights, weights_val = np.random.default_rng(0).uniform(1, 3, (2, 300))
    model = GradientBoostingClassifier(
        n_estimators=200, learning_rate=0.5, early_stopping=True, n_iter_no_change=3
    ).fit(X, y, weights, X_val=X_val, y_val=y_val, sample_weight_val=weights_val)
    shares = np.tile(np.bincount(y, weights) / weights.sum(), (300, 1))
    score, constant = (
        metrics.log_loss(y_val, x, sample_weight=weights_val)
        for x in (model.predict_proba(X_val), shares)
    )
    assert findings_of(model)["score"] == pytest.approx(score, rel=1e-5)
    assert findings_of(model)["constant_score"] == pytest.approx(constant, rel=1e-5)
    assert lines_of(model)["Held out"] == "the 300 rows of X_val."
    assert f"log loss {score:.3f} on held-out rows, against {constant:.2f}" in model.summary()


def test_the_constant_is_added_to_the_offsets():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(400, 2)), rng.uniform(1, 9, 400)
    y, offset = rng.poisson(exposure), np.log(exposure)
    held = {"X_val": X[300:], "y_val": y[300:], "offset_val": offset[300:]}
    model = GradientBoostingRegressor(n_estimators=50, learning_rate=0.5, loss="poisson")
    model.fit(X[:300], y[:300], offset=offset[:300], **held)
    constant = exposure[300:] * y[:300].sum() / exposure[:300].sum()
    wanted = metrics.mean_poisson_deviance(y[300:], constant)
    assert findings_of(model)["constant_score"] == pytest.approx(wanted)
    assert lines_of(model)["Score"].endswith("the model is no better than a constant.")


def test_a_rankers_constant_ties_every_row():
    X, y = base()
    y, qid = np.digitize(y, [0, 2]), np.arange(400) // 20
    model = sapwood.GradientBoostingRanker(n_estimators=5)
    model.fit(X, y, qid=qid, X_val=X, y_val=y, qid_val=qid)
    wanted = metrics.ndcg_score(2.0 ** y.reshape(20, 20) - 1, np.zeros((20, 20)), k=10)
    assert findings_of(model)["constant_score"] == pytest.approx(wanted)
    assert "no better" not in model.summary()


def test_a_fit_with_no_held_out_rows_says_how_to_get_a_score():
    X, y = base()
    for model, setting in [
        (GradientBoostingRegressor(n_estimators=5), "early_stopping"),
        (sapwood.RandomForestRegressor(n_estimators=30), "oob_score"),
    ]:
        assert f"{setting}=True" in lines_of(model.fit(X, y))["Score"]
        lines = lines_of(model.set_params(**{setting: True}).fit(X, y))
        assert "for a constant" in lines["Score"]
        assert "give groups or time" in lines["Held out"]


def test_the_report_and_a_notebook_show_the_lines_with_names_as_text():
    X, y = base()
    X = pd.DataFrame(X, columns=["<script>alert(1)</script>", "a\n\x1b[2J", "&amp;", "x" * 500])
    model = GradientBoostingRegressor(n_estimators=3).fit(X, y)
    lines = model.summary().split("\n")
    assert all(line.isprintable() and len(line) < 200 for line in lines)
    assert "<script>alert(1)</script>, a\\n\\x1b[2J, &amp; and xxx" in lines[0]
    for page in [
        model.report(X, y).html,
        model.summary()._repr_html_(),
        model._repr_html_(),
        model._repr_mimebundle_()["text/html"],
    ]:
        assert all(html.escape(line, quote=False) in page for line in lines)
    assert "<script>" not in model.summary()._repr_html_()
