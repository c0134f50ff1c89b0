"""`export_text` says what the tree does, in the user's own terms, at any size."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from references import weather
from sapwood import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    ID3Classifier,
    tree,
)
from support import base, cases


def first_test(values):
    """The first condition of a tree that tells the first value from the second."""
    X = pd.DataFrame({"x": values})
    return DecisionTreeClassifier().fit(X, ["p", "q"]).export_text().split(": p")[0]


@cases(
    ("values", "wanted"),
    {
        "float32": (np.float32([2.4, 2.5]), "x <= 2.45"),
        "tiny": ([1e-12, 3e-12], "x <= 2e-12"),
        "nearly round": ([1, 1 + 2e-9], "x <= 1.000000001"),
        "huge integers": ([2**60, 2**60 + 2], f"x <= {2**60 + 1}"),
        "dates": (pd.to_datetime(["2024-01-01", "2024-01-03"]), "x <= 2024-01-02"),
        "zoned": (
            pd.to_datetime(["2024-01-01 10:00+02:00", "2024-01-01 12:00+02:00"]),
            "x <= 2024-01-01 09:00:00 UTC",
        ),
        "durations": (pd.to_timedelta([1, 2], "D"), "x <= 1 day 12:00:00"),
        "only missing differs": ([1, np.nan], "x is not missing"),
        "line break": (["a\nb", "c"], r"x = a\nb"),
        "empty text": (["", "c"], "x = ''"),
    },
)
def test_a_value_is_written_in_the_terms_of_its_column(values, wanted):
    assert first_test(values).splitlines()[-1] == wanted


def test_few_decimals_never_make_two_thresholds_look_alike():
    model = DecisionTreeRegressor().fit([[1.000], [1.002], [1.004]], [0, 1, 5])
    assert [line.split(":")[0] for line in model.export_text(decimals=1).splitlines()] == [
        "x0 <= 1.003",
        "|   x0 <= 1.001",
        "|   x0 > 1.001",
        "x0 > 1.003",
    ]


def test_thresholds_that_differ_by_a_rounding_error_read_alike_only_on_different_paths():
    X = [[0, 0.1], [0, 0.7], [1, 0.3], [1, 0.5]]  # the midpoints are 0.39999999999999997 and 0.4
    assert DecisionTreeRegressor().fit(X, [0, 1, 8, 9]).export_text().count("x1 <= 0.4:") == 2
    X = 1 + np.arange(3)[:, None] * 2.0**-52
    rules = DecisionTreeRegressor().fit(X, [0, 1, 2]).rules()
    assert rules["rule"][1] == "if 1.0 < x0 <= 1.0000000000000002"


def test_what_is_cut_off_is_counted():
    assert ID3Classifier().fit(*weather()).export_text(max_depth=1).splitlines() == [
        "outlook = overcast: yes (4.0)",
        "outlook = rain: yes (5.0/2.0) ... 2 more nodes",
        "outlook = sunny: no (5.0/2.0) ... 2 more nodes",
    ]


def test_given_class_names_follow_the_sorted_classes():
    y = pd.Categorical(["b", "b", "a", "a"], ["b", "a"])
    model = C45Classifier().fit([[0], [0], [1], [1]], y)
    found = model.export_text(feature_names=["年龄"], class_names=["A", "B"])
    assert found == "年龄 <= 0: B (2.0)\n年龄 > 0: A (2.0)"


def test_a_boosters_text_adds_up_to_its_prediction():
    X, y = np.repeat([[0], [1]], 50, axis=0), np.repeat([0.0, 8.0], 50)
    model = GradientBoostingRegressor(n_estimators=3).fit(X, y)
    texts = [model.export_text(i, decimals=9).splitlines() for i in range(3)]
    assert texts[2][0] == "tree 2 of 3, which adds to the prediction"
    values = [[float(line.split(": ")[1].split()[0]) for line in text[1:]] for text in texts]
    np.testing.assert_allclose(4 + np.sum(values, axis=0), model.predict([[0], [1]]))


def test_a_boosters_text_names_the_class_that_it_scores():
    X, y = base(GradientBoostingClassifier, classes=3)
    model = GradientBoostingClassifier(n_estimators=2).fit(X, np.array(["a", "b", "c"])[y])
    assert model.export_text(4).startswith("tree 4 of 6, which adds to the score of class b\n")


def test_a_shared_row_passes_through_every_branch_that_takes_a_share():
    X, y = weather()
    model, row = C45Classifier().fit(X, y), X[:1].assign(outlook=None)
    visited = [model.decision_path(row.assign(outlook=x)).toarray() for x in set(X["outlook"])]
    np.testing.assert_array_equal(model.decision_path(row).toarray(), np.max(visited, axis=0))
    assert model.apply(row).tolist() == [0]


def test_no_depth_breaks_any_way_of_reading():
    X, y = np.arange(1500)[:, None], np.arange(1500) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == model.tree_.max_depth == 1499
    assert model.export_text().count("\n") + 1 == 2998
    assert tree.export_text(model, max_depth=None).count("class: ") == 1500
    assert tree.export_graphviz(model).count(" -> ") == 2998
    assert model.rules(X, y)["rule"].str.len().max() == len("if 1497.5 < x0 <= 1498.5")
    assert model.decision_path(X).sum(axis=1).max() == 1500
    assert model.candidates(X, y, 2996)["chosen"].tolist() == [True]
    assert model._repr_mimebundle_()["image/png"]


@cases(
    ("arguments", "message"),
    {
        "tree": ({"tree": 1}, "tree is 1, but .* from 0 to 0"),
        "depth": ({"max_depth": -1}, "max_depth is -1"),
        "decimals": ({"decimals": 1.5}, "decimals is 1.5"),
        "few names": ({"feature_names": ["a"]}, "1 names, but there are 4 columns"),
        "a word for names": ({"class_names": "ny"}, "must be a list of names"),
    },
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ID3Classifier().fit(*weather()).export_text(**arguments)


@pytest.mark.parametrize("method", ["export_text", "export_graphviz", "plot_tree", "rules"])
def test_there_is_nothing_to_read_before_a_fit(method):
    with pytest.raises(NotFittedError):
        getattr(C45Classifier(), method)()
