"""Numbers that arrive as text never become categories in silence."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sapwood
from support import cases

CELLS = ["1.5", "2", "n/a", "40"] * 5
Y = [0, 1, 0, 1] * 5


@cases(
    "X",
    {
        "pandas": pd.DataFrame({"price": CELLS}),
        "objects": pd.DataFrame({"price": CELLS}, dtype=object),
        "polars": pl.DataFrame({"price": CELLS}),
        "arrow": pa.table({"price": CELLS}),
    },
)
@pytest.mark.parametrize("kind", [sapwood.GradientBoostingClassifier, sapwood.ID3Classifier])
def test_a_fit_names_the_column_the_cell_and_the_option(X, kind):
    with pytest.warns(UserWarning, match="'price'.*'n/a' in row 2.*categorical_features"):
        model = kind().fit(X, Y)
    np.testing.assert_array_equal(
        model.predict(X), kind(categorical_features=["price"]).fit(X, Y).predict(X)
    )


@pytest.mark.parametrize("style", ["{}", "{},5", "1,{}00.5", "${}.50", "{}%", "{}.5 kg", "({})"])
def test_numbers_are_known_however_they_are_written(style):
    X = np.array([[style.format(digit)] for digit in range(1, 5)])
    with pytest.warns(UserWarning, match="column 0 of X looks like numbers"):
        sapwood.Dataset(X, Y[:4])


@cases(
    "X",
    {
        "pandas type": pd.DataFrame({"price": CELLS}, dtype="category"),
        "polars type": pl.DataFrame({"price": CELLS}, {"price": pl.Categorical}),
        "arrow type": pa.table({"price": pa.array(CELLS).dictionary_encode()}),
        "mostly words": pd.DataFrame({"price": ["low", "mid", "top", "7"] * 5}),
        "places": pd.DataFrame({"seat": ["1st", "2nd", "12A", "12B"] * 5}),
        "addresses": pd.DataFrame({"host": [f"192.168.100.10{i}" for i in range(4)] * 5}),
    },
)
def test_real_categories_draw_no_warning(X):
    assert sapwood.DecisionTreeClassifier().fit(X, Y).is_categorical_.all()


def test_a_few_numbers_that_fill_most_rows_outweigh_as_many_stray_words():
    X = pd.DataFrame({"rooms": ["1", "2", "3"] * 99 + ["three", "tbd", "4+"]})
    with pytest.warns(UserWarning, match=r"'rooms' of X looks like numbers.*'4\+' in row 299"):
        sapwood.Dataset(X, np.arange(300))
