"""Cross features: arithmetic on pairs of numeric columns, as derived columns."""

import json
from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from exporting import RUNNERS, assert_agrees, probes
from sapwood import GradientBoostingRegressor
from sapwood.interop import to_json, to_treelite
from support import cases, reloaded, saved_bytes, splits_of


def houses(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "rooms": rng.integers(1, 200, rows) * 1.0,
            "people": rng.integers(1, 100, rows) * 1.0,
            "north": rng.normal(50, 2, rows),
            "east": rng.normal(0, 300, rows),
        }
    )
    coast = (X["north"] - 50) / 2 + X["east"] / 300
    return X, np.log(X["rooms"] / X["people"]) + np.sin(2 * coast) + rng.normal(0, 0.1, rows)


X, Y = houses()
NEW, NEW_Y = houses(seed=1)
GAPS = X.mask(np.random.default_rng(0).random(X.shape) < 0.05).assign(people=X["people"] - 1)


def booster(**settings):
    few = {"n_estimators": 12, "learning_rate": 0.5, "max_depth": 4, "cross_features": list(X)}
    return GradientBoostingRegressor(**few | settings)


def inputs_of_features(model):
    derived = json.loads(to_json(model))["derived"]
    pairs = [set(each["columns"]) for each in derived for _ in each["names"]]
    return [{i} for i in range(model.n_features_in_)] + pairs


@cases(
    ("operation", "function"),
    {
        "difference": ("difference", np.subtract),
        "ratio": ("ratio", np.divide),
        "product": ("product", np.multiply),
    },
)
def test_one_split_learns_a_threshold_on_the_operation(operation, function):
    grid = np.array([(a, b) for a in range(1, 13) for b in range(1, 13)], float)
    y = function(*grid.T) > np.median(function(*grid.T))
    model = booster(n_estimators=1, learning_rate=1, max_depth=1, l2_regularization=0)
    model.set_params(cross_features=[(0, 1, operation)]).fit(grid, y)
    np.testing.assert_allclose(model.predict(grid), y, atol=1e-6)
    assert f"{operation}(x0, x1)" in model.export_text()


def test_they_beat_axis_aligned_splits_on_a_ratio_and_a_diagonal():
    crosses = [("rooms", "people", "ratio"), ("north", "east", "scaled_sum")]
    errors = [
        np.std(booster(cross_features=x).fit(X, Y).predict(NEW) - NEW_Y) for x in (crosses, False)
    ]
    assert errors[0] < 0.6 * errors[1]


def test_training_computes_what_prediction_does():
    far = NEW * np.random.default_rng(0).choice([1, 1, -1, 0, 1e200, np.inf, np.nan], NEW.shape)
    model = booster(metrics="root_mean_squared_error").fit(GAPS, Y, X_val=far, y_val=NEW_Y)
    for name, rows, y in [("train", GAPS, Y), ("validation", far, NEW_Y)]:
        error = np.sqrt(np.mean((model.predict(rows) - y) ** 2))
        assert model.history_[f"{name}_root_mean_squared_error"][-1] == pytest.approx(error, 1e-9)
    singly = [model.predict_one(record) for record in far[:50].to_dict("records")]
    np.testing.assert_array_equal(singly, reloaded(model).predict(far)[:50])


@pytest.mark.parametrize("name", ["onnx", "sql", "json"])
def test_exports_agree_at_the_edges_of_the_bins(name):
    model = booster().fit(GAPS, Y)
    edges = json.loads(to_json(model))["derived"][-1]["edges"]
    at_edges = X[:257].assign(north=edges[0][:257] + [0] * (257 - len(edges[0])))
    assert_agrees(RUNNERS[name], model, pd.concat([probes(model, GAPS), at_edges]))


def test_treelite_names_the_way_out():
    with pytest.raises(ValueError, match=r"cross features, such as .*cross_features=False"):
        to_treelite(booster().fit(X, Y))


def test_shap_values_are_exact_by_input_column():
    model, row, other = booster().fit(X, Y), NEW[:1], X[:1]

    def worth(known):
        return model.predict(other.assign(**{name: row[name].to_numpy() for name in known}))[0]

    wanted = [
        sum(
            factorial(size) * factorial(3 - size) / 24 * (worth([*known, name]) - worth(known))
            for size in range(4)
            for known in combinations(X.columns.drop(name), size)
        )
        for name in X
    ]
    np.testing.assert_allclose(model.explain(row, background=other).values[0], wanted, atol=1e-9)


@cases(
    ("constraint", "is_allowed"),
    {
        "groups": ([[0, 1], [2, 3]], lambda used: used <= {0, 1} or used <= {2, 3}),
        "pairwise": ("pairwise", lambda used: len(used) <= 2),
        "none": ("no_interactions", lambda used: len(used) == 1),
    },
)
def test_a_cross_counts_as_both_its_columns_under_interaction_constraints(constraint, is_allowed):
    model = booster(interaction_cst=constraint).fit(X, Y)
    inputs = inputs_of_features(model)
    paths = [(*path, own) for tree in range(12) for path, own, _ in splits_of(model, tree)]
    assert all(is_allowed(set().union(*(inputs[i] for i in path))) for path in paths)
    assert (max(map(max, paths)) > 3) == (constraint != "no_interactions")


def test_a_warm_start_keeps_them_on_any_rows():
    model = reloaded(booster(n_estimators=5).fit(X, Y))
    model.set_params(n_estimators=12, warm_start=True, cross_features="auto")
    assert saved_bytes(model.fit(X, Y)) == saved_bytes(booster().fit(X, Y))
    before = model.predict(X)
    model.set_params(n_estimators=15, metrics="root_mean_squared_error").fit(NEW, NEW_Y)
    np.testing.assert_array_equal(model.predict(X, n_estimators=12), before)
    error = np.sqrt(np.mean((model.predict(NEW) - NEW_Y) ** 2))
    assert model.history_["train_root_mean_squared_error"][-1] == pytest.approx(error, 1e-9)
    with pytest.raises(ValueError, match="the first fit with cross_features=False"):
        model.set_params(n_estimators=20, split_method="exact").fit(X, Y)
    model.set_params(split_method="hist")
    with pytest.raises(ValueError, match="warm_start cannot change cross_features"):
        model.set_params(n_estimators=20, cross_features=False).fit(X, Y)


def test_a_dataset_gives_the_model_of_its_table():
    assert saved_bytes(booster().fit(sapwood.Dataset(GAPS, Y))) == saved_bytes(
        booster().fit(GAPS, Y)
    )


def test_the_settings_name_each_cross_once():
    model = booster(cross_features=[("east", "north"), ("north", "east", "ratio")]).fit(X, Y)
    operations = ["difference", "ratio", "product", "scaled_sum", "scaled_difference"]
    assert model.settings_["cross_features"] == [("north", "east", x) for x in operations]
    assert "Cross features: north with east." in model.summary()
    assert saved_bytes(clone(model).set_params(**model.settings_).fit(X, Y)) == saved_bytes(model)


def test_a_constant_or_huge_column_is_not_crossed():
    model = booster().fit(X.assign(rooms=1.0, people=X["people"] * 1e200), Y)
    assert [each["columns"] for each in json.loads(to_json(model))["derived"]] == [[2, 3]]


@cases(
    ("settings", "message"),
    {
        "text": ({"cross_features": ["rooms", "town"]}, "'town', which does not hold numbers"),
        "unknown column": ({"cross_features": [("rooms", "beds")]}, "beds"),
        "one column": ({"cross_features": ["rooms"]}, "makes no pair"),
        "itself": ({"cross_features": [("east", "east")]}, "with itself"),
        "operation": ({"cross_features": [(0, 1, "power")]}, "'power', but it must be 'differ"),
        "shape": ({"cross_features": [(0, 1), 2]}, "list of items such as"),
        "word": ({"cross_features": "all"}, "list of items such as"),
        "monotone": ({"monotonic_cst": {"rooms": 1}}, "'rooms', which monotonic_cst constrains"),
        "method": ({"split_method": "exact"}, "needs trees, with split_method='hist'"),
    },
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        booster(**settings).fit(X.assign(town=["Ayr", "Cork"] * 750), Y)


def test_too_many_are_refused():
    with pytest.raises(ValueError, match="over 1000 columns"):
        booster(cross_features=range(3000)).fit(np.eye(4, 3000), range(4))
