"""SHAP values and importances credit a date or a text, and open up by part and by word."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import sapwood
from dates_and_text import ADDITIVE, BAD, GOOD, fitted, new_orders, orders
from support import scores


def explained_scores(model, X):
    return getattr(model, "decision_function", lambda X: scores(model, X))(X).reshape(len(X), -1)


@pytest.mark.parametrize("name", ADDITIVE)
def test_values_add_up_by_column_part_and_word(name):
    model, X, others = fitted(name), new_orders(20), orders(3)[0]
    wanted = explained_scores(model, X)
    starts = [(None, model.expected_value_), (others, explained_scores(model, others).mean(axis=0))]
    for by in ("column", "part", "word"):
        for background, start in starts:
            table = model.shap_table(X, by=by, background=background)
            sums = table.to_numpy().reshape(len(X), -1, wanted.shape[1]).sum(axis=1)
            np.testing.assert_allclose(sums + start, wanted, atol=1e-11)
    np.testing.assert_allclose(
        model.shap_interaction_values(X).sum(axis=2), model.shap_values(X), atol=1e-11
    )


@pytest.mark.parametrize("name", ["booster", "forest"])
def test_values_by_column_are_shapley_values_of_predictions(name):
    model, X, other = fitted(name), new_orders(12), orders(1)[0].iloc[0]

    def worth(known):
        return explained_scores(model, X.assign(**other.drop(list(known))))

    found = model.shap_values(X, background=orders(1)[0]).reshape(12, 4, -1)
    for place, column in enumerate(X):
        sets = [x for size in range(4) for x in combinations(X.columns.drop(column), size)]
        wanted = sum((worth((*x, column)) - worth(x)) / math.comb(3, len(x)) / 4 for x in sets)
        np.testing.assert_allclose(found[:, place], wanted, atol=1e-11)


def test_parts_are_named_and_ranked():
    model, (X, y) = fitted("booster"), orders(200, seed=2)
    for table in (
        model.gain_importance(by="part"),
        model.shap_importance(X, by="part"),
        model.permutation_importance(X, y, by="part", n_repeats=1),
    ):
        leading = set(table.index[:5])
        assert "days_between(placed, sent)" in leading
        assert leading & {"score_0(note)", "score_1(note)"}
        assert leading & {"hour(placed)", "hour(sent)"}
        assert "note" not in table.index
    gains = model.gain_importance(by="part")["mean"]
    assert gains.filter(like="(note").sum() == pytest.approx(model.feature_importances_[2])
    some = model.permutation_importance(X, y, columns=["sent"], by="part", n_repeats=1)
    assert sorted(some.index) == sorted(gains.filter(like="sent").index)


def test_a_part_has_the_value_that_pandas_gives():
    X = orders(30, seed=2)[0]
    reasons = fitted("booster").explain(X, by="part")
    np.testing.assert_array_equal(reasons[:, "hour(placed)"].data, X["placed"].dt.hour)
    days = (X["sent"] - X["placed"]).dt.days
    np.testing.assert_array_equal(reasons[:, "days_between(placed, sent)"].data, days)


@pytest.mark.parametrize(
    ("name", "output", "sign"), [("booster", 0, 1), ("forest", 0, -1), ("forest", 2, 1)]
)
def test_a_word_s_share_has_the_sign_of_its_effect(name, output, sign):
    X = orders(200, seed=2)[0]
    table = fitted(name).shap_table(X, by="word")
    table = table if name == "booster" else table.xs(output, axis=1, level="output")
    for word in GOOD + BAD:
        shares = table[f"has(note, '{word}')"][X["note"].str.contains(word)]
        assert np.sign(shares.mean()) == (sign if word in GOOD else -sign)


def test_words_are_ranked_whatever_rows_are_explained_together():
    model, X = fitted("booster"), orders(300, seed=2)[0]
    found = model.shap_importance(X, by="word")["mean"]
    wanted = model.shap_table(X, by="word").abs().mean()
    np.testing.assert_allclose(found[wanted.index], wanted, atol=1e-12)
    assert set(found.filter(like="has(").index[:8]) == {f"has(note, '{x}')" for x in GOOD + BAD}


def test_plots_and_the_report_name_parts_as_text():
    figure = pytest.importorskip("matplotlib.figure")
    X, y = orders()
    X = X.rename(columns={"note": "<b>\n$"})
    model = sapwood.GradientBoostingRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    axes = figure.Figure().subplots(2)
    model.plot_importances(model.gain_importance(by="part"), ax=axes[0])
    model.plot_reasons(X.assign(**{"<b>\n$": "refund"}), by="word", ax=axes[1])
    labels = [[label.get_text() for label in each.get_yticklabels()] for each in axes]
    assert "score_0(<b>\\n$)" in labels[0]
    assert "has(<b>\\n$, 'refund') = 1" in labels[1]
    assert "(<b>\\n$) <= " in model.export_text()
    page = model.report(X[:60], y[:60]).html
    assert "score_0(&lt;b&gt;\\n$)" in page
    assert "<b>" not in page
    assert not any(note in page for note in X["<b>\n$"])


def test_a_model_with_no_derived_columns_has_its_columns_for_parts():
    X = pd.DataFrame({"a": range(20), "b": [0, 1] * 10}, index=range(5, 25))
    model = sapwood.DecisionTreeRegressor().fit(X, X["a"] * X["b"])
    wanted = pd.DataFrame(model.shap_values(X), X.index, X.columns.rename("column"))
    pd.testing.assert_frame_equal(model.shap_table(X, by="word"), wanted)
    pd.testing.assert_frame_equal(model.gain_importance(by="part"), model.gain_importance())


def test_what_cannot_be_opened_up_is_refused():
    X, y = orders(20)
    with pytest.raises(ValueError, match="by is 'words', but it must be one of"):
        fitted("booster").shap_table(X, by="words")
    with pytest.raises(
        ValueError, match=r"by is 'word', but it must be one of \('column', 'part'\)"
    ):
        fitted("booster").gain_importance(by="word")
    with pytest.raises(ValueError, match="StackingRegressor has no derived columns of its own"):
        fitted("stack").permutation_importance(X, y, by="part")


def test_a_leaf_that_no_training_row_reached_is_explained():
    """The later trees of a booster with an id add 0 for a new id, in a leaf of no weight."""
    figure = pytest.importorskip("matplotlib.figure")
    X, y = orders(200)
    X = X[["size"]].assign(shop=[f"s{i % 10}" for i in range(200)])
    settings = {"n_estimators": 6, "id_feature": "shop", "cold_start_rounds": 3, "n_jobs": 1}
    model = sapwood.GradientBoostingRegressor(**settings).fit(X, y + np.arange(200) % 10)
    new = X[:9].assign(shop=["s1", "new", None] * 3)
    for rows in (new, new[:2]):
        wanted = model.predict(rows)
        pairs = model.shap_interaction_values(rows)
        np.testing.assert_allclose(pairs.sum(axis=(1, 2)) + model.expected_value_, wanted)
        for by in ("column", "part"):
            sums = model.shap_table(rows, by=by).sum(axis=1)
            np.testing.assert_allclose(sums + model.expected_value_, wanted)
        sums = model.shap_values(rows, background=new).sum(axis=1)
        np.testing.assert_allclose(sums + model.predict(new).mean(), wanted)
    assert "seen(shop) <= 0.5" in model.export_text(5)
    assert "seen(shop)" in model.export_graphviz(5)
    model.plot_tree(5, ax=figure.Figure().add_subplot())
    assert "undefined" not in model.report(new, y[:9]).html
