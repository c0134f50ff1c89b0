"""Every family gives the same answers in onnxruntime, Treelite and DuckDB, and from its JSON."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import sapwood as sw
from exporting import RUNNERS, assert_agrees, probes, strict_json
from sapwood.interop import to_json


def table(rows=300):
    """Every kind of column, with gaps, and a signal to which they all add."""
    rng = np.random.default_rng(0)
    size, town, shop = rng.normal(size=rows), rng.integers(0, 5, rows), rng.integers(0, 70, rows)
    day, serial, flag = rng.integers(0, 9, rows), rng.integers(0, 4, rows), rng.random(rows) < 0.5
    code = rng.integers(0, 3, rows)
    X = pd.DataFrame(
        {
            "size": size.round(1),
            "twin": (rng.normal(0, 0.3, rows) - size).round(1),
            "town": np.array(["Ayr", "O'Bath", "", "年", "ayr"])[town],
            "shop": [f"shop {x}" for x in shop],
            "zip": np.array([-3, 0.1, 5e6])[code],
            "day": pd.to_datetime(1_700_000_000 * 10**9 + day * 86_400 * 10**9 + 1),
            "serial": pd.array(2**60 + serial, "Int64"),
            "flag": pd.array(flag, "boolean"),
        }
    )
    signal = size + town % 2 + (shop % 3) / 2 + (code == 1) + (day > 4) + serial / 2 + flag
    return X.mask(rng.random(X.shape) < 0.08), signal - signal.mean()


X, SIGNAL = table()
THIRDS = np.digitize(SIGNAL, [-0.7, 0.7])
TARGETS = {
    "number": SIGNAL,
    "count": np.exp(SIGNAL / 2).round(),
    "numbers": np.column_stack([SIGNAL, SIGNAL**2]),
    "two": SIGNAL > 0,
    "three": np.array(["low", "it's", "high"])[THIRDS],
    "declared": pd.Series(pd.Categorical.from_codes(THIRDS, ["z", "a", "m"])),
    "labels": np.column_stack([SIGNAL > 0, THIRDS == 1, THIRDS == 2]).astype(int),
    "targets": np.column_stack([SIGNAL > 0, THIRDS * 5]),
    "grade": THIRDS,
}
FEW, C45 = {"n_estimators": 4}, sw.C45Classifier(min_samples_leaf=4)
SMALL = FEW | {"max_depth": 4}
BOOSTED = SMALL | {"min_samples_leaf": 5, "learning_rate": 0.5}
COUNTED = BOOSTED | {"category_statistics": True, "n_estimators": 8}
SHARES, MEDIAN, PARTS = "share a row among branches", "weighted median", "outputs of others"


def regressor(**settings):
    return sw.GradientBoostingRegressor(**BOOSTED | settings)


def classifier(**settings):
    return sw.GradientBoostingClassifier(**BOOSTED | settings)


# An estimator, its target, and what Treelite lacks for it, if anything.
MODELS = {
    "boosted": (regressor(), "number"),
    "symmetric": (regressor(grow_policy="symmetric"), "number"),
    "dart": (regressor(booster="dart"), "number"),
    "exact": (regressor(split_method="exact"), "number"),
    "poisson": (regressor(loss="poisson"), "count"),
    "quantile": (regressor(loss="quantile", quantile=[0.3]), "number"),
    "quantiles": (regressor(loss="quantile", quantile=[0.45, 0.5, 0.55]), "number", "in order"),
    "boosted targets": (regressor(), "numbers"),
    "logistic": (classifier(), "two"),
    "softmax": (classifier(), "three"),
    "multilabel": (classifier(), "labels"),
    "ranker": (sw.GradientBoostingRanker(**BOOSTED), "grade"),
    "statistics": (regressor(**COUNTED), "number"),
    "statistics of classes": (classifier(**COUNTED), "three"),
    "linear": (sw.GradientBoostingRegressor(booster="linear", **FEW), "number", "linear terms"),
    "linear softmax": (sw.GradientBoostingClassifier(booster="linear", **FEW), "three", "linear"),
    "id3": (sw.ID3Classifier(), "declared"),
    "c45": (C45, "declared", SHARES),
    "unpruned c45": (sw.C45Classifier(prune=False), "two", SHARES),
    "chaid": (sw.CHAIDClassifier(min_samples_split=10, min_samples_leaf=3), "three"),
    "chaid regressor": (sw.CHAIDRegressor(min_samples_split=10, min_samples_leaf=3), "number"),
    "cart": (sw.DecisionTreeClassifier(), "three"),
    "cart targets": (sw.DecisionTreeClassifier(max_depth=5), "targets"),
    "cart numbers": (sw.DecisionTreeRegressor(max_depth=5), "numbers"),
    "surrogates": (sw.DecisionTreeRegressor(max_surrogates=3, max_depth=5), "number"),
    "surrogate classes": (sw.DecisionTreeClassifier(max_surrogates=1, max_depth=7), "three"),
    "forest": (sw.RandomForestClassifier(**FEW), "three"),
    "forest regressor": (sw.RandomForestRegressor(**SMALL), "number"),
    "forest vote": (sw.RandomForestClassifier(voting="hard", **SMALL), "three"),
    "forest vote on targets": (sw.RandomForestClassifier(voting="hard", **SMALL), "targets"),
    "extra trees": (sw.ExtraTreesClassifier(**SMALL), "two"),
    "bagged c45": (sw.BaggingClassifier(C45, max_features=0.7, **FEW), "three", SHARES),
    "adaboost": (sw.AdaBoostClassifier(n_estimators=40), "three"),
    "adaboost of two": (sw.AdaBoostClassifier(n_estimators=10), "two"),
    "adaboost of c45": (sw.AdaBoostClassifier(C45, **FEW), "three", SHARES),
    "adaboost regressor": (sw.AdaBoostRegressor(n_estimators=7), "number", MEDIAN),
    "deep forest": (sw.DeepForestClassifier(n_estimators=2, n_forests=2), "three", PARTS),
    "stack": (
        sw.StackingClassifier([("c45", C45), ("boosted", classifier())], cv=2),
        "three",
        PARTS,
    ),
    "stack with passthrough": (
        sw.StackingRegressor(
            [("boosted", regressor(**COUNTED))], regressor(), cv=2, passthrough=True
        ),
        "number",
        PARTS,
    ),
}


@cache
def fitted(name):
    model, y = clone(MODELS[name][0]), TARGETS[MODELS[name][1]]
    more = {"qid": np.arange(len(y)) % 10} if name == "ranker" else {}
    rows, known = X, X
    if name == "id3":
        rows = X[["town", "shop", "zip"]]
        known = rows.fillna({"town": "Ayr", "shop": "shop 0", "zip": -3})
    if "categorical_features" in model.get_params():
        model.set_params(categorical_features=["zip"])
    model.fit(known, y, **more)
    return model, probes(model, rows)


@pytest.mark.parametrize("form", RUNNERS)
@pytest.mark.parametrize("name", MODELS)
def test_an_export_agrees_at_and_beside_every_threshold_or_says_what_it_lacks(name, form):
    model, rows = fitted(name)
    if form == "treelite" and MODELS[name][2:]:
        with pytest.raises(ValueError, match=f"{MODELS[name][2]}.*to_onnx or to_sql"):
            RUNNERS[form](model, rows)
    else:
        assert_agrees(RUNNERS[form], model, rows)


def test_those_models_have_every_kind_of_node_link_and_blend():
    seen = set()
    for name in MODELS:
        model = strict_json(to_json(fitted(name)[0]))
        seen |= {model["link"], model["blend"]}
        width = len(model["features"])
        for node in (x for tree in model["trees"] for x in tree["nodes"] if "rules" in x):
            rule, ways = node["rules"][-1], "multiway" if node["children"][2:] else "binary"
            seen |= {
                node["unplaced"],
                (ways, "levels" in rule),
                ("surrogate", len(node["rules"]) > 1),
            }
            seen |= {("reversed", rule.get("reversed")), ("others", rule.get("others") is not None)}
            if rule["feature"] >= width:
                own = (rule["feature"] - width) // len(model["statistics"][0]["other"])
                seen.add(("statistics", len(model["statistics"][own]["columns"])))
    links = {"identity", "logistic", "softmax", "samme", "exponential", "sorted", "logistic_each"}
    assert seen >= links | {"sum", "mean", "vote", "median", "stop", "share"}
    assert seen >= {(ways, of_levels) for ways in ("binary", "multiway") for of_levels in (0, 1)}
    assert seen >= {("surrogate", True), ("reversed", True), ("others", True)}
    assert seen >= {("statistics", 1), ("statistics", 2)}


def test_the_default_booster_is_exported_with_the_statistics_that_it_picks():
    rng = np.random.default_rng(0)
    user, item = rng.integers(40, size=(2, 300))[:, rng.integers(300, size=1200)]
    rows = pd.DataFrame({"user": user, "item": item}).astype(str)
    y = rng.random(1200) < rng.choice([0.05, 0.95], (40, 40))[user, item]
    model = sw.GradientBoostingClassifier().fit(rows, y)
    assert model.settings_["category_statistics"]
    rows = pd.concat([probes(model, rows), rows[:50].assign(item=rows["item"][50:100].values)])
    for run in RUNNERS.values():
        assert_agrees(run, model, rows)


@pytest.mark.parametrize("form", RUNNERS)
@pytest.mark.parametrize(
    "model",
    [
        regressor(),
        classifier(),
        sw.C45Classifier(),
        sw.DecisionTreeRegressor(),
        sw.RandomForestClassifier(**FEW),
    ],
    ids=lambda model: type(model).__name__,
)
def test_trees_of_one_leaf_give_their_constant(model, form):
    rows = np.ones((9, 2))
    model = clone(model).fit(rows, np.arange(9) % 4 // 3 if is_classifier(model) else np.arange(9))
    assert_agrees(RUNNERS[form], model, probes(model, rows))


@pytest.mark.parametrize("form", RUNNERS)
def test_a_tie_goes_to_the_class_that_the_model_puts_first(form):
    y = pd.Series(pd.Categorical(["a", "z"] * 4, ["z", "a"]))
    model = sw.ID3Classifier().fit(np.ones((8, 1)), y)
    assert model.predict([[1]]) == ["z"]
    assert_agrees(RUNNERS[form], model, np.ones((1, 1)), atol=0)


def images():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 5, (60, 16)) * 1.0
    return pixels, np.digitize(pixels[:, 5] + pixels[:, 10], [3, 5])


@pytest.mark.parametrize("form", ["onnx", "json"])
def test_windows_are_scanned_and_pooled(form):
    pixels, y = images()
    settings = {"input_shape": (4, 4), "windows": [2, 3], "n_estimators": 2}
    scanner = sw.MultiGrainedScanner(pooling=2, **settings).fit(pixels, y)
    np.testing.assert_allclose(RUNNERS[form](scanner, pixels)[1], scanner.transform(pixels), 1e-6)
    forest = sw.DeepForestRegressor(n_forests=2, max_layers=2, **settings).fit(pixels, y)
    assert_agrees(RUNNERS[form], forest, pixels)
    with pytest.raises(ValueError, match=r"each window that it scans.*to_onnx"):
        RUNNERS["sql"](forest, pixels)
