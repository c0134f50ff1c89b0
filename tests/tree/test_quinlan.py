"""ID3 and C4.5 give Weka's trees, and the textbook's figures."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from references import declared_probabilities, masked, record, table, weather
from sapwood import C45Classifier, ID3Classifier
from sapwood.explain._tree import tree_of
from support import base, cases, saved_bytes

SETS = [
    "contact-lenses",
    "credit-g",
    "glass",
    "glass-blanked",
    "iris",
    "labor",
    "soybean",
    "threshold-snap",
    "vote",
    "weather-nominal",
    "weather-numeric",
]
OPTIONS = {
    "pruned": {},
    "unpruned": {"prune": False},
    "no_raising": {"subtree_raising": False},
    "cf10_min5": {"confidence": 0.1, "min_samples_leaf": 5},
}


def thresholds_in(node):
    own = [node["threshold"]] if "threshold" in node else []
    return own + [x for child in node.get("children", []) for x in thresholds_in(child)]


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("run", OPTIONS)
def test_c45_gives_the_tree_and_the_probabilities_of_j48(name, run):
    (X, y), wanted = table(name), record(name)["j48"][run]
    model = C45Classifier(**OPTIONS[run]).fit(X, y)
    assert model.export_text() == wanted["text"].split("-\n")[1].split("\n\nNumber")[0].strip()
    assert model.get_n_leaves() == wanted["leaves"]
    found = tree_of(model._require_fitted()).thresholds
    assert sorted(found) == sorted(thresholds_in(wanted["tree"]))
    for key, rows in {"proba": X, "proba_masked": masked(X)}.items():
        if key in wanted:
            found = declared_probabilities(model, rows, y)
            np.testing.assert_allclose(found, wanted[key], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["contact-lenses", "weather-nominal"])
def test_id3_gives_wekas_tree(name):
    lines = ID3Classifier().fit(*table(name)).export_text().replace("|   ", "|  ").splitlines()
    wanted = record(name)["id3"]["text"].splitlines()[3:]
    assert [line.split(" (")[0] for line in lines] == wanted


@pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier])
def test_the_weather_table_gives_the_textbooks_figures(kind):
    X, y = weather()
    model = kind().fit(X, y)
    found = model.candidates(X, y).set_index("column").round(4)
    assert found["gain"].tolist() == [0.2467, 0.0292, 0.1518, 0.0481]
    assert found.loc["outlook", ["split_information", "gain_ratio"]].tolist() == [1.5774, 0.1564]
    assert found["chosen"].tolist() == [True, False, False, False]
    assert model.score(X, y) == 1
    assert model.get_n_leaves() == 5


@cases(
    ("column", "message"),
    {
        "continuous": ([0.5, 1.5, 2.5, 3.5], "'size' of X is continuous.*C45Classifier, bin"),
        "large numbers": ([100, 200, 300, 400], "'size' of X is continuous"),
        "dates": (pd.date_range("2024", periods=4), "'size' of X is continuous"),
        "missing text": (["a", "b", None, "a"], "'size' of X is missing .* row 2"),
        "missing code": ([1, np.nan, 0, 1], "'size' of X is missing .* row 1"),
    },
)
def test_id3_refuses_what_it_has_no_rule_for(column, message):
    with pytest.raises(ValueError, match=message):
        ID3Classifier().fit(pd.DataFrame({"size": column}), [0, 1, 0, 1])


def test_id3_takes_any_number_as_a_category_if_told_to():
    X, y = pd.DataFrame({"zip": [10115, 75001, 10115, 20095]}), [0, 1, 0, 2]
    assert ID3Classifier(categorical_features=["zip"]).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier])
def test_a_level_with_no_rows_gets_its_parents_shares(kind):
    X = pd.DataFrame({"x": pd.Categorical(["b"] * 15 + ["a"] * 5, ["b", "never", "a"])})
    model = kind().fit(X, ["p"] * 15 + ["q"] * 5)
    assert model.export_text() == "x = b: p (15.0)\nx = never: p (0.0)\nx = a: q (5.0)"
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame({"x": ["never"]})), [[0.75, 0.25]])


def test_the_declared_order_of_a_polars_enum_is_kept():
    X = pl.DataFrame({"x": pl.Series(["low", "high"] * 10, dtype=pl.Enum(["low", "high"]))})
    assert C45Classifier().fit(X, [0, 1] * 10).export_text().startswith("x = low")


def test_rounding_does_not_settle_a_tie():
    model = C45Classifier().fit(np.zeros((3, 1)), ["a", "b", "b"], [3.3, 1.1, 2.2])
    assert 1.1 + 2.2 > 3.3
    assert model.predict([[0]]) == ["a"]


def test_the_first_declared_class_wins_a_tie():
    X, y = np.zeros((4, 1)), pd.Categorical(["no", "yes"] * 2, ["yes", "no"])
    model = C45Classifier().fit(X, y)
    assert model.predict(X[:1]).tolist() == ["yes"]
    assert model.classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize("value", [None, "unseen"])
def test_c45_shares_out_a_row_that_it_cannot_place(value):
    X, y = weather()
    row = X[:1].assign(outlook=value)  # humid, so "no" if sunny; calm, so "yes" otherwise
    np.testing.assert_allclose(C45Classifier().fit(X, y).predict_proba(row), [[5 / 14, 9 / 14]])


@cases(
    "spell",
    {
        "numbers": lambda y: y,
        "text": lambda y: pd.Series(y).map({0: "a", 1: "b"}),
        "categories": lambda y: pd.Categorical(y, [1, 0]).rename_categories(["b", "a"]),
    },
)
def test_c45_leaves_out_rows_with_no_class_and_says_so(spell):
    X, y = base(C45Classifier)
    y = np.where(np.arange(len(y)) % 9 == 0, np.nan, y)
    with pytest.warns(UserWarning, match="y has no class in row 0.* 45 in all"):
        model = C45Classifier().fit(X, spell(y))
    known = ~np.isnan(y)
    assert saved_bytes(model) == saved_bytes(C45Classifier().fit(X[known], spell(y)[known]))


def test_c45_says_when_a_columns_values_are_too_close_to_cut():
    X = pd.DataFrame({"tiny": np.repeat([0, 1e-7], 20)})
    with pytest.warns(UserWarning, match="cannot split on 'tiny'"):
        assert C45Classifier().fit(X, np.repeat([0, 1], 20)).get_n_leaves() == 1


@pytest.mark.parametrize("confidence", [0, 0.51, -1, np.nan])
def test_c45_refuses_a_confidence_out_of_range(confidence):
    with pytest.raises(ValueError, match="confidence"):
        C45Classifier(confidence=confidence).fit(*weather())
