"""With surrogates, CART gives rpart's splits, surrogates, pruning and predictions."""

import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit

from references import declared_probabilities, masked, record, table
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.explain._tree import tree_of

each_set = pytest.mark.parametrize("name", ["cpu", "credit-g", "glass-blanked", "vote"])


def fit(name, **settings):
    (X, y), wanted = table(name), record(f"{name}.rpart")
    kind = DecisionTreeRegressor if wanted["method"] == "anova" else DecisionTreeClassifier
    defaults = {
        "min_samples_split": 20,
        "min_samples_leaf": 7,
        "max_surrogates": 5,
        "ccp_risk": "error",
        "ccp_alpha": 0.01 * wanted["nodes"][0]["risk"] / len(X),
    }
    return kind(**defaults | settings).fit(X, y), X, y, wanted


def sides_of(tree, node, rule):
    """The rule's column, and what sends a row to each of the node's children."""
    sides = tree.placed(node, rule)
    feature = tree.features[sides[0].feature]
    if feature.levels:
        return feature.name, [{feature.levels[i] for i in x.levels.listed} for x in sides]
    cut = round(min(x.high for x in sides), 9)
    return feature.name, [("<" if x.low is None else ">=", cut) for x in sides]


def sides_in(split):
    if "left" in split:
        return split["feature"], [set(split["left"]), set(split["right"])]
    sides = [(sign, round(split["threshold"], 9)) for sign in ("<", ">=")]
    return split["feature"], sides if split["less_goes"] == "left" else sides[::-1]


@each_set
def test_every_node_has_rparts_split_and_surrogates(name):
    model, _, _, wanted = fit(name)
    tree, nodes = tree_of(model._require_fitted()), {x["id"]: x for x in wanted["nodes"]}
    assert tree.size == len(nodes)
    pending = [(0, 1)]
    while pending:
        node, theirs = pending.pop()
        other = nodes[theirs]
        assert tree.rows[node] == other["n"]
        if "primary" not in other:
            assert not tree.children[node]
            continue
        ours = [sides_of(tree, node, rule) for rule in tree.rules(node)]
        splits = list(map(sides_in, [other["primary"], *other["surrogates"]]))
        order = 1 if ours[0] == splits[0] else -1  # rpart puts the lower mean on the left
        assert [(column, sides[::order]) for column, sides in ours] == splits
        scale = other["risk"] if wanted["method"] == "anova" else 1
        assert tree.arrays["gain"][node] == pytest.approx(other["primary"]["improve"] * scale)
        found = model.surrogates(tree.numbers[node])[["agreement", "adjusted_agreement"]]
        agreements = [[x["agree"], x["adj"]] for x in other["surrogates"]]
        np.testing.assert_allclose(found, np.reshape(agreements, (-1, 2)))
        children = tree.first_child[node] + np.arange(2)
        pending += zip(children[::order], [2 * theirs, 2 * theirs + 1], strict=True)


@each_set
def test_predictions_and_importances_are_rparts(name):
    model, X, y, wanted = fit(name)
    for key, rows in {"predictions": X, "predictions_masked": masked(X)}.items():
        is_mean = wanted["method"] == "anova"
        found = model.predict(rows) if is_mean else declared_probabilities(model, rows, y)
        np.testing.assert_allclose(found, wanted[key], rtol=0, atol=1e-9)
    importances = np.array([wanted["importance"].get(column, 0) for column in X])
    np.testing.assert_allclose(model.feature_importances_, importances / importances.sum())


@each_set
def test_the_one_standard_error_rule_picks_rparts_tree(name):
    rows = len(table(name)[0])
    model, _, _, wanted = fit(name, ccp_alpha="cv", cv=PredefinedSplit(np.arange(rows) % 10))
    assert model.get_n_leaves() == wanted["one_se"]["nsplit"] + 1
    chosen = model.cv_results_["leaves"] == model.get_n_leaves()
    theirs = next(x for x in wanted["cp_table"] if x["nsplit"] == wanted["one_se"]["nsplit"])
    scale = wanted["nodes"][0]["risk"] / rows
    assert model.cv_results_["loss"][chosen] == pytest.approx([theirs["xerror"] * scale])
    assert model.cv_results_["standard_error"][chosen] == pytest.approx([theirs["xstd"] * scale])
