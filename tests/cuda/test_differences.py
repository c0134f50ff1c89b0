"""A comparison of two models names the first thing that differs, with both values."""

import numpy as np
import pytest

from differences import assert_same_model, differences
from sapwood import GradientBoostingRegressor
from support import base, cases

X = np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], 20, axis=0)
Y = X @ [8, 2]


def fitted(X=X, y=Y, **settings):
    plain = {"n_estimators": 2, "max_depth": 2, "learning_rate": 0.5, "l2_regularization": 0}
    return GradientBoostingRegressor(**plain | settings).fit(X, y)


def test_equal_models_have_no_differences():
    assert differences(fitted(*base()), fitted(*base())) == []


@cases(
    ("changed", "expected"),
    {
        "feature": ({"X": X[:, ::-1]}, "tree 0, node 0, feature: 1 on the GPU, 0 on the CPU"),
        "cut": ({"X": X * [1, 3]}, "tree 0, node 1, threshold: [1.5] on the GPU, [0.5] on the CPU"),
        "leaf": (
            {"learning_rate": 1.0},
            "tree 0, node 3, value: [-5.0] on the GPU, [-2.5] on the CPU",
        ),
        "trees": (
            {"n_estimators": 1},
            "the GPU has no more where the CPU has tree 1, node 0, rows",
        ),
        "base score": ({"y": Y + 1}, "base_scores[0]: 6.0 on the GPU, 5.0 on the CPU"),
        "setting": ({"max_bins": 9}, "settings['max_bins']: 9 on the GPU, 255 on the CPU"),
    },
)
def test_the_first_difference_is_named(changed, expected):
    with pytest.raises(AssertionError) as raised:
        assert_same_model(fitted(**changed), fitted())
    assert str(raised.value).splitlines()[0] == expected


def test_a_difference_in_the_history_alone_is_named():
    first, second = (
        GradientBoostingRegressor(n_estimators=2).fit(X, Y, X_val=X, y_val=y) for y in (Y, Y + 1)
    )
    assert differences(first, second)[0].startswith("history['validation_")
