"""Every export gives `predict`'s answers in its own engine, or names what its format lacks.

A seed draws a family's settings, the kinds of its columns, and its target. Half the tables are
small and balanced, with next to nothing to learn, so that classes tie.
"""

from decimal import Decimal
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import sapwood as sw
from exporting import RUNNERS, assert_agrees, probes, strict_json
from sapwood.interop import to_json


def picked(values, dtype=None):
    return lambda codes: pd.Series(values, dtype=dtype).take(codes % len(values))


GRADES = pd.CategoricalDtype(["poor", "fair", "unused", "good", "fine", "best", "beyond"], True)

# Each makes a column from whole numbers.
NUMERIC = {
    "size": lambda codes: pd.Series(codes / 10 - 0.2),
    "single": lambda codes: pd.Series(codes / 3, dtype="float32"),
    "price": lambda codes: pd.Series([Decimal(code) / 100 for code in codes.tolist()]),
    "serial": lambda codes: pd.Series(2**60 + codes, dtype="Int64"),
    "flag": picked([False, True], "boolean"),
    "day": lambda codes: pd.Series(pd.to_datetime(17 * 10**17 + codes * 86_400 * 10**9 + 1)),
    "zoned": lambda codes: pd.Series(pd.to_datetime(codes * 1000, unit="us", utc=True)),
    "wait": lambda codes: pd.Series(pd.to_timedelta(codes - 2, "s")),
}
CATEGORICAL = {
    "town": picked(["Ayr", "O'Bath", "", "年", "ayr"]),
    "shop": lambda codes: pd.Series([f"shop {code}" for code in codes]),
    "blob": picked([b"a", "thé".encode(), b"th\xe9", b"\\'", b"\0"], object),
    "zip": picked([-3, 0.1, 5e6, 0], "category"),
    "grade": picked(["poor", "fair", "good", "fine", "best"], GRADES),
    "stars": picked([5, 4, 2, 1], pd.CategoricalDtype([5, 4, 3, 2, 1], True)),
}
KINDS = NUMERIC | CATEGORICAL

# Each makes a target from a signal, and from the third of it that each row is in.
TARGETS = {
    "number": lambda signal, _: signal,
    "count": lambda _, third: third + 1.0,
    "numbers": lambda signal, third: np.column_stack([signal, third]),
    "two": lambda signal, _: signal > np.median(signal),
    "three": lambda _, third: np.array(["low", "it's", "high"])[third],
    "declared": lambda _, third: pd.Series(pd.Categorical.from_codes(third, ["z", "a", "m"])),
    "labels": lambda signal, third: np.column_stack([signal > 0, third == 1]).astype(int),
    "targets": lambda signal, third: np.column_stack([signal > 0, third * 5]),
}
CLASSES, NUMBERS = ["two", "three", "declared"], ["number", "numbers"]

FEW = {"n_estimators": 4}
BOOSTED = FEW | {"max_depth": 4, "min_samples_leaf": 3, "learning_rate": 0.5}
VECTOR = {"multi_strategy": "multi_output_tree"}
C45, UNPRUNED = sw.C45Classifier(), sw.C45Classifier(prune=False)
CHAID = {"min_samples_split": 6, "min_samples_leaf": 2, "alpha_split": 0.9}


def regressor(**settings):
    return sw.GradientBoostingRegressor(**BOOSTED | settings)


def classifier(**settings):
    return sw.GradientBoostingClassifier(**BOOSTED | settings)


BOOSTING = [
    {},
    {"grow_policy": "symmetric"},
    {"booster": "dart"},
    {"split_method": "exact"},
    {"category_statistics": True, "n_estimators": 8},
]
CART = [{}, {"max_depth": 3}, {"max_surrogates": 3, "max_depth": 4}, {"splitter": "random"}]
FOREST = [{"max_depth": 3}, {"min_samples_leaf": 3}]

# An estimator, the settings to draw from, and the targets.
FAMILIES = {
    "boosted regressor": (regressor(), BOOSTING, NUMBERS),
    "boosted classifier": (classifier(), BOOSTING, ["two", "three", "declared"]),
    "boosted labels": (classifier(), BOOSTING, ["labels"]),
    "vector leaves of classes": (classifier(**VECTOR), BOOSTING, ["three", "declared"]),
    "vector leaves of labels": (classifier(**VECTOR), BOOSTING, ["labels"]),
    "vector leaves of targets": (regressor(**VECTOR), BOOSTING, ["numbers"]),
    "vector leaves of quantiles": (
        regressor(loss="quantile", quantile=[0.45, 0.5, 0.55], **VECTOR),
        BOOSTING,
        ["number"],
    ),
    "statistics": (regressor(), BOOSTING[-1:], NUMBERS),
    "log link": (regressor(), [{"loss": x} for x in ("poisson", "gamma", "tweedie")], ["count"]),
    "quantile": (regressor(loss="quantile", quantile=0.3), BOOSTING, NUMBERS),
    "expectile": (regressor(loss="expectile", quantile=0.8), BOOSTING, NUMBERS),
    "quantiles": (regressor(loss="quantile", quantile=[0.45, 0.5, 0.55]), BOOSTING, ["number"]),
    "ranker": (sw.GradientBoostingRanker(**BOOSTED), BOOSTING, ["count"]),
    "linear regressor": (sw.GradientBoostingRegressor(booster="linear", **FEW), [{}], NUMBERS),
    "linear classifier": (sw.GradientBoostingClassifier(booster="linear", **FEW), [{}], CLASSES),
    "id3": (sw.ID3Classifier(), [{}], CLASSES),
    "c45": (C45, [{}, {"min_samples_leaf": 4}], CLASSES),
    "unpruned c45": (UNPRUNED, [{}, {"min_samples_leaf": 1}], CLASSES),
    "chaid classifier": (sw.CHAIDClassifier(**CHAID), [{}, {"max_depth": 2}], CLASSES),
    "chaid regressor": (sw.CHAIDRegressor(**CHAID), [{}, {"max_depth": 2}], ["number"]),
    "cart classifier": (sw.DecisionTreeClassifier(), CART, [*CLASSES, "targets"]),
    "cart regressor": (sw.DecisionTreeRegressor(), CART, NUMBERS),
    "surrogates": (sw.DecisionTreeClassifier(), CART[2:3], CLASSES),
    "forest": (sw.RandomForestClassifier(7), FOREST, [*CLASSES, "targets"]),
    "forest vote": (sw.RandomForestClassifier(4, voting="hard"), FOREST, [*CLASSES, "targets"]),
    "forest regressor": (sw.RandomForestRegressor(4), FOREST, NUMBERS),
    "extra trees": (sw.ExtraTreesClassifier(7), FOREST, CLASSES),
    "bagged c45": (sw.BaggingClassifier(UNPRUNED, 3), [{}, {"max_features": 0.7}], CLASSES),
    "adaboost": (sw.AdaBoostClassifier(), [{"n_estimators": x} for x in (10, 40)], CLASSES),
    "adaboost of c45": (sw.AdaBoostClassifier(**FEW), [{"estimator": UNPRUNED}], CLASSES),
    "adaboost regressor": (sw.AdaBoostRegressor(n_estimators=7), [{"loss": "square"}], ["number"]),
    "deep forest": (sw.DeepForestClassifier(n_estimators=2, n_forests=2), [{}], CLASSES),
    "stack": (
        sw.StackingClassifier([("c45", C45), ("boosted", classifier())], cv=2),
        [{}],
        CLASSES,
    ),
    "stack of regressors": (
        sw.StackingRegressor([("boosted", regressor())], regressor(), cv=2),
        [{"passthrough": True}],
        ["number"],
    ),
}
ONLY_KINDS = {
    "id3": CATEGORICAL,
    "statistics": CATEGORICAL,
    "stack of regressors": ["size", "single", "serial", "day", "town", "shop"],
}
SEEDS = range(2)


def table(rng, kinds, is_balanced):
    """Columns of some of these kinds, with gaps, and a signal."""
    rows, names = (36 if is_balanced else 150), rng.choice(list(kinds), 4, replace=False)
    codes = {x: rng.integers(0, 70 if x == "shop" and not is_balanced else 5, rows) for x in names}
    if is_balanced:
        codes = {name: rng.permutation(rows) % rng.choice([3, 6]) for name in names}
    X = pd.DataFrame({name: KINDS[name](x).reset_index(drop=True) for name, x in codes.items()})
    signal = rng.normal(0, 0.3, rows) + sum(x % 5 + x % 2 for x in codes.values()) * ~is_balanced
    gaps = rng.random(X.shape) < rng.choice([0, 0.1])
    return X, gaps, signal - np.median(signal)


@cache
def drawn(family, seed):
    """A fitted model, rows that probe it, and any offset for them."""
    rng = np.random.default_rng([seed, *family.encode()])
    model, settings, targets = FAMILIES[family]
    model = clone(model).set_params(**rng.choice(settings))
    kinds = ONLY_KINDS.get(family, KINDS)
    X, gaps, signal = table(rng, kinds, np.bool_(seed % 2))
    y = TARGETS[rng.choice(targets)](signal, signal.argsort().argsort() * 3 // len(X))
    X = X if family == "id3" else X.mask(gaps)
    more = {"qid": np.arange(len(X)) % 4} if family == "ranker" else {}
    if rng.random() < 0.3 and "stack" not in family:
        more["sample_weight"] = rng.choice([0.7, 1, 3], len(X))
    model.fit(X, y, **more)
    if not type(model).__name__.startswith("GradientBoosting") or rng.random() < 0.6:
        return model, probes(model, X), {}
    scores = len(strict_json(to_json(model))["base_scores"])
    model.fit(X, y, offset=rng.normal(size=(len(X), scores)), **more)
    rows = probes(model, X)
    return model, rows, {"offset": rng.normal(size=(len(rows), scores))}


def used_transforms(document):
    """The kind of each transform that a rule reads, and its number of columns."""
    by_output = [(x["kind"], len(x["columns"])) for x in document["derived"] for _ in x["names"]]
    rules = (
        x for tree in document["trees"] for node in tree["nodes"] for x in node.get("rules", [])
    )
    width = len(document["features"])
    return {by_output[rule["feature"] - width] for rule in rules if rule["feature"] >= width}


def lacked_by_treelite(document):
    """The first that applies, in the words of its refusal."""
    nodes = (node for tree in document["trees"] for node in tree["nodes"])
    lacks = {
        "offset": document["needs_offset"],
        "outputs of others": document["parts"],
        "linear terms": np.any(document["slopes"]) or not document["trees"],
        "weighted median": document["blend"] == "median",
        "quantiles in order": document["link"] == "sorted" and document["base_scores"][1:],
        "calendar features": used_transforms(document) & {("calendar", 1), ("days_between", 2)},
        "share a row": any(node.get("unplaced") == "share" for node in nodes),
    }
    return next((words for words, applies in lacks.items() if applies), None)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_export_equals_predict_or_says_what_it_lacks(family, seed):
    model, rows, offset = drawn(family, seed)
    document = strict_json(to_json(model))
    # Only the last bit of a tie's shares picks its label.
    exactly = is_classifier(model) and document["link"] == "identity" and family != "stack"
    for form, run in RUNNERS.items():
        if form == "treelite" and (lack := lacked_by_treelite(document)):
            with pytest.raises(ValueError, match=f"{lack}.*to_onnx or to_sql"):
                run(model, rows)
        else:
            assert_agrees(run, model, rows, exactly, **offset)
    if hasattr(model, "rules"):
        rules, whole = model.rules().set_index("node").filter(regex="^prediction"), rows.dropna()
        nodes = model.apply(whole)
        has_rule = np.isin(nodes, rules.index)
        wanted = model.predict(whole[has_rule]).reshape(has_rule.sum(), -1)
        np.testing.assert_array_equal(rules.loc[nodes[has_rule]], wanted)


def test_those_models_have_every_kind_of_column_node_link_and_blend():
    seen = set()
    for family, seed in product(FAMILIES, SEEDS):
        model = strict_json(to_json(drawn(family, seed)[0]))
        seen |= {model["link"], model["blend"], ("offset", model["needs_offset"])}
        seen |= {feature["name"] for feature in model["features"]}
        seen |= used_transforms(model)
        for node in (x for tree in model["trees"] for x in tree["nodes"] if "rules" in x):
            rule, ways = node["rules"][-1], "multiway" if node["children"][2:] else "binary"
            seen |= {
                node["unplaced"],
                (ways, "levels" in rule),
                ("surrogate", len(node["rules"]) > 1),
            }
            seen |= {("reversed", rule.get("reversed")), ("others", rule.get("others") is not None)}
    links = {"identity", "logistic", "softmax", "samme", "exponential", "sorted", "logistic_each"}
    assert seen >= links | {"sum", "mean", "vote", "median", "stop", "share"}
    assert seen >= {(ways, of_levels) for ways in ("binary", "multiway") for of_levels in (0, 1)}
    assert seen >= {("surrogate", True), ("reversed", True), ("others", True), ("offset", True)}
    assert seen >= KINDS.keys()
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
    assert_agrees(RUNNERS[form], model, np.ones((1, 1)), exactly=True)


@pytest.mark.parametrize("form", ["onnx", "sql"])
def test_a_tie_that_rounding_settles_is_settled_as_predict_does(form):
    rng, y, rounded = np.random.default_rng(0), np.arange(90) % 3, 0
    rows = pd.DataFrame({"shop": ["new", None] * 30})
    for _ in range(3):
        X = pd.DataFrame({"shop": [f"shop {label}.{rng.integers(6)}" for label in y]})
        for model in (sw.AdaBoostClassifier(C45, n_estimators=1), clone(C45)):
            assert_agrees(RUNNERS[form], model.fit(X, y), rows)
        rounded += 0 < np.ptp(model.predict_proba(rows)) < 1e-15
    assert rounded


@pytest.mark.parametrize("form", ["onnx", "sql"])
def test_boosted_classes_that_always_come_together_stay_tied(form):
    X = np.repeat(np.arange(20.0), 12)[:, None]
    y = np.where(X[:, 0] % 3, np.arange(240) % 2 + 1, 0)
    model = classifier(n_estimators=15, learning_rate=0.1).fit(X, y)
    assert np.array_equal(*model.predict_proba(X).T[1:])
    assert_agrees(RUNNERS[form], model, X)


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
