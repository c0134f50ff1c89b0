"""A rule's words select its leaf's rows, and its figures are those of these rows."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

from references import weather
from sapwood import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from support import base, cases, reloaded

each_tree = cases(
    "model",
    {
        "id3": ID3Classifier(),
        "c45": C45Classifier(),
        "cart classifier": DecisionTreeClassifier(min_samples_leaf=8),
        "cart regressor": DecisionTreeRegressor(min_samples_leaf=8),
        "chaid classifier": CHAIDClassifier(alpha_split=0.9),
        "chaid regressor": CHAIDRegressor(),
    },
)


def customers(model, seed=0, rows=500):
    """Every kind of column that the model takes, with gaps if it sends them down one branch."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "city": rng.choice(list("abcdefgh"), rows),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], rows), ["S", "M", "L"], True),
            "member": rng.random(rows) < 0.5,
            "income": rng.normal(size=rows).round(3),
            "joined": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 900, rows), "h"),
            "waited": pd.to_timedelta(rng.integers(0, 5000, rows), "min"),
        }
    )
    parts = [X.city < "c", X["size"] == "L", X.member, X.income.abs() > 1, X.joined > "2024-01-20"]
    y = np.sum(parts, axis=0) + (X.waited.dt.days > 1).to_numpy() + rng.normal(0, 0.4, rows)
    if isinstance(model, ID3Classifier):
        X = X[["city", "size", "member"]]
    elif not isinstance(model, C45Classifier):
        X = X.assign(**{x: X[x].mask(rng.random(rows) < 0.1) for x in X if x != "member"})
    return X, np.array(["low", "mid", "top"])[np.digitize(y, [2, 3])] if is_classifier(model) else y


def passes(test, X):
    """Reads one condition as a person would."""
    if test.endswith((" or missing", " or missing)")):
        known = test.strip("()").removesuffix(" or missing")
        return passes(known, X) | X[re.search("|".join(X), known)[0]].isna()
    if between := re.fullmatch(r"(.+) < (\w+) <= (.+)", test):
        low, name, high = between.groups()
        return passes(f"{name} > {low}", X) & passes(f"{name} <= {high}", X)
    name, sign, text = re.fullmatch(r"(\w+) (<=|>|!?=|in|not in|is) (.+)", test).groups()
    column = X[name]
    if sign == "is":
        return {"missing": column.isna(), "not missing": column.notna()}[text]
    value_of = {"M": pd.Timestamp, "m": pd.Timedelta, "O": str}.get(column.dtype.kind, float)
    if sign in ("<=", ">"):
        return column <= value_of(text) if sign == "<=" else column > value_of(text)
    listed = column.astype(object).isin([value_of(x) for x in text.strip("{}").split(", ")])
    return listed if sign in ("=", "in") else ~listed & column.notna()


def selected(rule, X):
    return np.all([passes(test, X) for test in rule.removeprefix("if ").split(" and ")], axis=0)


@each_tree
def test_a_rules_words_select_exactly_the_rows_of_its_leaf(model):
    X, y = customers(model)
    model = clone(model).fit(X, y)
    rules, leaves, predicted = model.rules(), model.apply(X), model.predict(X)
    assert len(rules) > 10
    assert rules["rows"].sum() == len(X)
    for rule in rules.itertuples():
        np.testing.assert_array_equal(selected(rule.rule, X), leaves == rule.node, rule.rule)
        assert set(predicted[leaves == rule.node]) == {rule.prediction}


@each_tree
@pytest.mark.parametrize("seed", [0, 1], ids=["training", "held out"])
def test_the_figures_are_those_worked_out_by_hand(model, seed):
    X, y = customers(model)
    w = np.random.default_rng(2).integers(1, 4, len(X))
    model = clone(model).fit(X, y, w)
    X, y = customers(model, seed)
    rules, leaves = model.rules(X, y, w) if seed else model.rules(), model.apply(X)
    for rule in rules.itertuples():
        own = leaves == rule.node
        assert (rule.rows, rule.support) == (own.sum(), pytest.approx(w[own].sum() / w.sum()))
        if not own.any():
            assert np.isnan(rule.lift)
            continue
        values = y == rule.prediction if is_classifier(model) else y
        mean = np.average(values[own], weights=w[own])
        assert rule.lift == pytest.approx(mean / np.average(values, weights=w))
        if is_classifier(model):
            assert rule.confidence == pytest.approx(mean)
        else:
            squares = np.average((y[own] - rule.prediction) ** 2, weights=w[own])
            assert rule.error == pytest.approx(np.sqrt(squares), abs=1e-6)


@cases(
    "model",
    {
        "class weights": DecisionTreeClassifier(max_depth=3, class_weight={"top": 5}),
        "balanced": CHAIDClassifier(class_weight="balanced"),
        "surrogates": DecisionTreeClassifier(max_depth=3, max_surrogates=3),
        "shared rows": C45Classifier(),
        "medians": DecisionTreeRegressor(max_depth=3, criterion="absolute_error"),
        "poisson": DecisionTreeRegressor(max_depth=3, criterion="poisson"),
    },
)
def test_scoring_the_training_rows_repeats_the_training_figures(model):
    X, y = customers(CHAIDClassifier() if is_classifier(model) else model)
    y = y if is_classifier(model) else np.abs(y)
    rules = clone(model).fit(X, y).rules(X, y)
    for name in rules.filter(like="train_"):
        np.testing.assert_allclose(rules[name.removeprefix("train_")], rules[name], err_msg=name)


def test_held_out_rows_expose_rules_that_fit_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 5)), rng.integers(0, 2, 4000)
    rules = DecisionTreeClassifier().fit(X[:300], y[:300]).rules(X[300:], y[300:]).dropna()
    assert rules["train_lift"].min() > 1.7
    assert np.average(rules["lift"], weights=rules["support"]) == pytest.approx(1, abs=0.05)


def test_held_out_rows_may_lack_a_class_or_have_a_new_one():
    model = DecisionTreeClassifier(class_weight={"b": 3}).fit([[0], [1]], ["a", "b"])
    rules = model.rules([[0], [0], [1]], ["a", "new", "a"])
    assert rules["confidence"].tolist() == [0.5, 0]


def test_the_weather_table_gives_quinlans_five_rules():
    rules = ID3Classifier().fit(*weather()).rules()
    assert rules[["rule", "prediction", "rows"]].to_numpy().tolist() == [
        ["if outlook = overcast", "yes", 4],
        ["if outlook = rain and windy = 0", "yes", 3],
        ["if outlook = rain and windy = 1", "no", 2],
        ["if outlook = sunny and humidity = high", "no", 3],
        ["if outlook = sunny and humidity = normal", "yes", 2],
    ]
    np.testing.assert_allclose(rules["lift"], [14 / 9, 14 / 9, 14 / 5, 14 / 5, 14 / 9])


def test_each_of_several_targets_has_its_own_figures():
    X, y = base(DecisionTreeClassifier)
    y = np.column_stack([y, X[:, 1] > 0])
    model = DecisionTreeClassifier(max_depth=2).fit(X, y)
    rules, right = model.rules(X, y).set_index("node"), pd.DataFrame(model.predict(X) == y)
    wanted = right.groupby(model.apply(X)).mean()
    np.testing.assert_allclose(rules[["confidence_0", "confidence_1"]], wanted)
    np.testing.assert_allclose(rules[["train_confidence_0", "train_confidence_1"]], wanted)


@each_tree
def test_a_loaded_or_unpickled_tree_reads_the_same(model):
    X, y = customers(model)
    model = clone(model).fit(X, y)
    for other in (reloaded(model), pickle.loads(pickle.dumps(model))):
        assert other.export_text() == model.export_text()
        assert other.export_graphviz() == model.export_graphviz()
        pd.testing.assert_frame_equal(other.rules(X, y), model.rules(X, y))
        pd.testing.assert_frame_equal(other.candidates(X, y, 1), model.candidates(X, y, 1))


@each_tree
def test_a_tree_of_one_leaf_has_one_rule(model):
    model = clone(model).fit([["a"], ["b"]] * 20, [7] * 40)
    assert model.rules()[["rule", "prediction", "support"]].to_numpy().tolist() == [
        ["if true", 7, 1]
    ]
    assert model.export_text() == ": 7 (40.0)"
    assert model.decision_path([["a"]]).toarray().tolist() == [[1]]
    assert not model.candidates([["a"], ["b"]] * 20, [7] * 40)["chosen"].any()


def test_labels_come_back_as_given_unless_a_spreadsheet_would_run_them():
    labels = ["-ve", "+ve", "@home", "=1+1", "-2+SUM(A1)"]
    rules = DecisionTreeClassifier().fit(np.arange(5)[:, None], labels).rules()
    assert rules["prediction"].tolist() == ["-ve", "+ve", "@home", "'=1+1", "'-2+SUM(A1)"]


@cases(
    ("arguments", "message"),
    {
        "no y": (([[0]],), "needs both X and y"),
        "codes for labels": (([[0]], [1]), "none of the classes in training"),
        "too many targets": (([[0]], [["a", "b"]]), "2 target.*predicts 1"),
    },
)
def test_rules_refuses_rows_that_it_cannot_score(arguments, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit([[0], [1]], ["a", "b"]).rules(*arguments)
