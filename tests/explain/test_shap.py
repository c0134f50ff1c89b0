"""SHAP values against Shapley's formula, summed over every set of columns."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import cases, mixed

SHARE_OUT, STOP_HERE = 2**32 - 1, 2**32 - 2
COLUMNS = 4
SETS = [frozenset(x) for size in range(COLUMNS + 1) for x in combinations(range(COLUMNS), size)]

C45 = sapwood.C45Classifier(min_samples_leaf=8)
SURROGATES = sapwood.DecisionTreeRegressor(max_depth=5, max_surrogates=3)

# Each with the number of classes, or of targets.
PLAIN = {
    "CART": (sapwood.DecisionTreeClassifier(max_depth=6), 3),
    "CART, two targets": (sapwood.DecisionTreeRegressor(max_depth=5), 2),
    "ID3": (sapwood.ID3Classifier(), 3),
    "C4.5": (C45, 3),
    "CHAID": (sapwood.CHAIDClassifier(), 2),
    "CHAID regressor": (sapwood.CHAIDRegressor(), 1),
    "forest": (sapwood.RandomForestClassifier(3, max_depth=5), 3),
    "extra trees": (sapwood.ExtraTreesRegressor(3, max_depth=5), 1),
    "bagged C4.5": (sapwood.BaggingClassifier(C45, n_estimators=2), 2),
    "hard vote": (sapwood.RandomForestClassifier(3, max_depth=4, voting="hard"), 3),
    "AdaBoost": (sapwood.AdaBoostClassifier(n_estimators=5), 2),
    "AdaBoost, three classes": (sapwood.AdaBoostClassifier(n_estimators=5), 3),
    "booster": (GradientBoostingClassifier(n_estimators=3), 2),
    "booster, three classes": (GradientBoostingClassifier(n_estimators=2), 3),
    "booster, two targets": (GradientBoostingRegressor(n_estimators=2), 2),
    "vector leaves": (
        GradientBoostingClassifier(n_estimators=3, multi_strategy="multi_output_tree"),
        3,
    ),
    "symmetric": (GradientBoostingRegressor(n_estimators=3, grow_policy="symmetric"), 1),
    "DART": (GradientBoostingRegressor(n_estimators=3, booster="dart"), 1),
    "linear": (GradientBoostingClassifier(n_estimators=5, booster="linear"), 3),
}
# Their games are not those of `predict` on mixed rows.
SPECIAL = {
    "surrogates": (SURROGATES, 1),
    "AdaBoost of C4.5": (sapwood.AdaBoostClassifier(C45, n_estimators=3), 3),
}


def fitted(estimator, count):
    """The model, and rows with every kind of gap and with unseen levels."""
    kind = type(estimator)
    X, y = mixed(kind, classes=count)
    if count > 1 and not is_classifier(estimator):
        y = np.column_stack([y, np.abs(y)])
    rows = X[:12].copy()
    if kind is sapwood.ID3Classifier:
        rows.iloc[0, 0] = rows.iloc[1, 1] = rows.iloc[2, 2] = 9.0
    else:
        rows.iloc[0, 1] = "unseen"
        rows.iloc[1, 0] = rows.iloc[2, :2] = rows.iloc[3, :] = np.nan
    return clone(estimator).fit(X, y), rows


def explained(model, X):
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def shapley(worth):
    values = []
    for i in range(COLUMNS):
        terms = [
            factorial(len(s)) * factorial(COLUMNS - len(s) - 1) * (worth[s | {i}] - worth[s])
            for s in SETS
            if i not in s
        ]
        values.append(sum(terms) / factorial(COLUMNS))
    return np.array(values)


def interactions(worth):
    values = shapley(worth)
    pairs = np.zeros((COLUMNS, *values.shape))
    for i, j in combinations(range(COLUMNS), 2):
        for s in (s for s in SETS if not s & {i, j}):
            joint = worth[s | {i, j}] - worth[s | {i}] - worth[s | {j}] + worth[s]
            orders = factorial(len(s)) * factorial(COLUMNS - len(s) - 2)
            pairs[[i, j], [j, i]] += joint * orders / factorial(COLUMNS - 1) / 2
    pairs[range(COLUMNS), range(COLUMNS)] = values - pairs.sum(axis=1)
    return pairs


class Game:
    """The game in the manual, played by recursion on the model's arrays."""

    def __init__(self, estimator):
        self.estimator, self.model = estimator, estimator._fitted.model
        self.trees = [self.model.tree(i) for i in range(self.model.trees())]
        self.boosts = isinstance(estimator, sapwood.AdaBoostClassifier)
        self.votes = self.boosts or getattr(estimator, "voting", "") == "hard"
        self.weights = np.array(self.model.tree_weights() or [1.0] * len(self.trees))
        if not hasattr(estimator, "n_estimators_"):
            self.weights /= self.weights.sum()

    def coded(self, frame):
        columns = []
        for name, _, levels, *_ in self.model.schema()[0]:
            places = {x: i for i, x in enumerate(levels)}
            spelt = frame[name].map(lambda x: x if isinstance(x, str) else f"{x + 0:.0f}")
            columns.append(spelt.map(places) if levels else frame[name])
        return np.array(columns, float).T

    def worth(self, row, other=None):
        return {known: self.shown(self.raw(known, row, other)) for known in SETS}

    def raw(self, known, row, other):
        stand_in = np.zeros(COLUMNS) if other is None else other
        values = np.nan_to_num([row[i] if i in known else stand_in[i] for i in range(COLUMNS)])
        scores = np.array(self.model.base_scores())
        if slopes := self.model.slopes():
            scores += values @ np.reshape(slopes, (COLUMNS, -1))
        for tree, weight in zip(self.trees, self.weights, strict=True):
            own = self.follow(tree, 0, known, row, other, self.votes, set())
            for steering, steered in [(row, known), (other, SETS[-1] - known)]:
                if self.votes and steering is not None:
                    own = own + self.gap(tree, steering, steered)
            scores[tree["first_output"] :][: tree["width"]] += weight * own
        return scores

    def gap(self, tree, row, steered):
        shared = set()
        votes = self.follow(tree, 0, SETS[-1], row, None, True, shared)
        vote = np.eye(len(votes))[self.follow(tree, 0, SETS[-1], row, None, False, set()).argmax()]
        return (vote - votes) * (shared <= steered)

    def shown(self, raw):
        if self.boosts:
            margins = raw - (1 - raw) / (len(raw) - 1)
            return margins[1] - margins[0] if len(raw) == 2 else margins
        return raw[0] if len(raw) == 1 else raw

    def follow(self, tree, node, known, row, other, votes, shared):
        branch = STOP_HERE
        if tree["children"][node]:
            column = tree["rule_feature"][tree["first_rule"][node]]
            steering = row if column in known else other
            branch = SHARE_OUT if steering is None else self.branch(tree, node, steering)
        if branch == STOP_HERE:
            values, own = np.zeros(tree["width"]), slice(*tree["value_starts"][node : node + 2])
            values[tree["value_outputs"][own]] = tree["values"][own]
            return np.eye(len(values))[values.argmax()] if votes else values
        children = tree["first_child"][node] + np.arange(tree["children"][node])
        weights = tree["weight"][children]
        if branch == SHARE_OUT and weights.any():
            shared.add(column)
        else:
            weights = (
                children == children[tree["unplaced"][node] if branch == SHARE_OUT else branch]
            )
        return sum(
            weight / weights.sum() * self.follow(tree, child, known, row, other, votes, shared)
            for child, weight in zip(children, weights, strict=True)
            if weight
        )

    def branch(self, tree, node, row):
        for rule in tree["first_rule"][node] + np.arange(tree["rule_count"][node]):
            value, kind = row[tree["rule_feature"][rule]], tree["rule_kind"][rule]
            store = tree["thresholds" if kind < 2 else "level_words"]
            items = store[tree["rule_first"][rule] :][: tree["rule_size"][rule]].tolist()
            if np.isnan(value):
                continue
            if kind < 2:
                return sum((x < value) == (kind == 0) for x in items)
            if kind == 4:
                listed = dict(zip(items[: len(items) // 2], items[len(items) // 2 :], strict=False))
                if value in listed or len(items) % 2:
                    return listed.get(value, items[-1])
            elif sum(x << 32 * i for i, x in enumerate(items)) >> int(value) & 1:
                return int(kind == 3)
        return tree["unplaced"][node]


@cases(("estimator", "count"), PLAIN | SPECIAL)
def test_values_and_interactions_equal_brute_force(estimator, count):
    model, rows = fitted(estimator, count)
    game = Game(model)
    worths = [game.worth(row) for row in game.coded(rows)]
    assert_allclose([x[SETS[-1]] for x in worths], explained(model, rows), atol=1e-12)
    assert_allclose(model.expected_value_, worths[0][SETS[0]], atol=1e-12)
    assert model.shap_values(rows).any()
    assert_allclose(model.shap_values(rows), [*map(shapley, worths)], atol=1e-12, strict=True)
    wanted = [*map(interactions, worths)]
    assert_allclose(model.shap_interaction_values(rows), wanted, atol=1e-12, strict=True)


@cases(("estimator", "count"), PLAIN)
def test_interventional_values_equal_brute_force_on_predictions(estimator, count):
    model, rows = fitted(estimator, count)
    background = rows[1:8]
    own = rows.iloc[np.repeat(range(len(rows)), len(background))].reset_index(drop=True)
    others = pd.concat([background] * len(rows), ignore_index=True)
    worth = {}
    for known in SETS:
        blend = pd.DataFrame({x: (own if i in known else others)[x] for i, x in enumerate(rows)})
        scores = explained(model, blend)
        worth[known] = scores.reshape(len(rows), len(background), *scores.shape[1:]).mean(axis=1)
    found = model.shap_values(rows, background=background)
    assert_allclose(found, shapley(worth).swapaxes(0, 1), atol=1e-12, strict=True)


@cases(("estimator", "count"), SPECIAL)
def test_interventional_values_with_surrogates_or_shared_votes_equal_brute_force(estimator, count):
    model, rows = fitted(estimator, count)
    game = Game(model)
    coded = game.coded(rows)
    wanted = [np.mean([shapley(game.worth(x, z)) for z in coded[2:5]], axis=0) for x in coded[:5]]
    found = model.shap_values(rows[:5], background=rows[2:5])
    assert_allclose(found, wanted, atol=1e-12)
    scores = explained(model, rows)
    assert_allclose(found.sum(axis=1), scores[:5] - scores[2:5].mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("columns", [1, 3, 1100])
def test_values_add_up_in_a_chain_of_over_a_thousand_levels(columns):
    rows = np.arange(1100)
    if columns == len(rows):
        X, y = np.eye(columns), rows * 1.0
    else:  # alternating targets, so that each split takes off one row
        X, y = rows[:, None] + 0.0 * np.arange(columns), rows % 2 * 1.0
    model = sapwood.DecisionTreeRegressor(max_features=1 if columns == 3 else None).fit(X, y)
    assert model.get_depth() > 1000
    assert np.count_nonzero(model.feature_importances_) >= min(columns, 1000)
    some = np.vstack([X[::157], np.zeros(columns), X.max(axis=0)])
    predicted, values = model.predict(some), model.shap_values(some)
    assert_allclose(values.sum(axis=1) + model.expected_value_, predicted, rtol=0, atol=1e-9)
    found = model.shap_values(some, background=some[-2:])
    assert_allclose(found.sum(axis=1), predicted - predicted[-2:].mean(), rtol=0, atol=1e-9)
    pairs = model.shap_interaction_values(some[-2:-1])
    assert_allclose(pairs.sum(axis=2), values[-2:-1], rtol=0, atol=1e-9)
