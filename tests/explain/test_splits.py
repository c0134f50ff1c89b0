"""`candidates` gives the figures that a textbook or SciPy gives."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from references import weather
from sapwood import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from support import base


def test_id3s_second_step_is_the_textbooks():
    """The second step is among the sunny days."""
    X, y = weather()
    model = ID3Classifier().fit(X, y)
    root = model.candidates(X, y).iloc[0]
    assert [root["impurity"], root["impurity_after"]] == pytest.approx([0.9403, 0.6935], abs=1e-4)
    sunny = model.decision_path(X[:1]).indices[1]
    found = model.candidates(X, y, sunny)
    np.testing.assert_allclose(found["gain"], [np.nan, 0.571, 0.971, 0.020], atol=1e-3)
    assert found.loc[found["chosen"], "split"].tolist() == ["high | normal"]


def test_c45_scales_the_gain_down_for_missing_values():
    """The textbook example, in which one overcast day loses its outlook."""
    X, y = weather()
    X.loc[11, "outlook"] = None
    outlook = C45Classifier().fit(X, y).candidates(X, y).iloc[0]
    found = outlook[["gain", "split_information", "gain_ratio"]].tolist()
    assert found == pytest.approx([0.199, 1.809, 0.110], abs=1e-3)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("node", [0, 1])
def test_carts_candidates_are_the_best_that_brute_force_finds(kind, node):
    X, y = base(kind, rows=80)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = kind(max_depth=2).fit(X, y, weights)
    found = model.candidates(X, y, node, weights)
    own = np.repeat(np.arange(len(y)), weights * model.decision_path(X).toarray()[:, node])
    X, y = X[own], y[own]

    def total(part):
        return len(part) * part.var() * (2 if kind is DecisionTreeClassifier else 1)  # Gini

    least = [min(total(y[x <= t]) + total(y[x > t]) for t in np.unique(x)[:-1]) for x in X.T]
    np.testing.assert_allclose(found["impurity"], total(y) / len(y))
    np.testing.assert_allclose(found["impurity_after"], np.divide(least, len(y)))
    np.testing.assert_allclose(found["gain"], found["impurity"] - found["impurity_after"])
    np.testing.assert_allclose(found["improvement"], total(y) - least)
    assert found["chosen"].argmax() == np.argmin(least)


@pytest.mark.parametrize("kind", [CHAIDClassifier, CHAIDRegressor])
def test_chaids_tests_are_scipys(kind):
    rng = np.random.default_rng(0)
    x = pd.Series(rng.choice(list("abcde"), 400))
    group = x.map({"a": 0, "b": 1, "c": 0, "d": 2, "e": 1})
    y = (group + rng.normal(size=400)).round().clip(0, 2)
    found = kind(alpha_merge=0.001).fit(x.to_frame(), y).candidates(x.to_frame(), y).iloc[0]
    assert found["split"] == "a, c | b, e | d"
    if kind is CHAIDClassifier:
        name, test = "chi_square", stats.chi2_contingency(pd.crosstab(group, y))
    else:
        name, test = "f_statistic", stats.f_oneway(*(part for _, part in y.groupby(group)))
    wanted = [test.statistic, test.pvalue, 25 * test.pvalue]  # five levels make three groups so
    np.testing.assert_allclose(found[[name, "p_value", "p_adjusted"]].tolist(), wanted)


def test_columns_are_matched_by_name():
    X, y = weather()
    model = C45Classifier().fit(X, y)
    shuffled = X[X.columns[::-1]].assign(extra="x")
    pd.testing.assert_frame_equal(model.candidates(shuffled, y), model.candidates(X, y))


def test_a_surrogate_that_runs_backwards_is_described_so():
    X = pd.DataFrame({"up": np.arange(10.0), "down": [9, 8, 7, 6, 0, 4, 3, 2, 1, 0]})
    model = DecisionTreeClassifier(max_surrogates=2).fit(X, X["up"] > 4)
    assert model.surrogates().to_numpy().tolist() == [
        ["down", "down > 5", "down <= 5", pytest.approx(0.9), pytest.approx(0.8)]
    ]
    assert model.surrogates(1).empty


@pytest.mark.parametrize("node", [-1, 8, 0.5, "root"])
def test_a_node_that_does_not_exist_is_refused(node):
    with pytest.raises(ValueError, match=r"node is .* from 0 to 7"):
        ID3Classifier().fit(*weather()).candidates(*weather(), node)
