"""Tables and comparisons that the tests of importers share."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

ROWS = 300
QUERIES = np.arange(ROWS) // 10
TOWNS = ["York", "Ayr", "Bath", "Cork", "Derby", "Ely", "Fife"]


def table(seed=0, gaps=True):
    """Columns of several scales, and a target. A fifth of the last column is 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 4))
    X[:, 3] *= rng.random(ROWS) > 0.2
    y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * (X[:, 3] == 0) + X[:, 3]
    X[:, 1], X[:, 2] = X[:, 1] * 1e-3, (X[:, 2] * 1e9).round()
    if gaps:
        X[:, :2][rng.random((ROWS, 2)) < 0.1] = np.nan
    return X, y + rng.normal(0, 0.3, ROWS)


def frame(seed=0):
    """Numbers, and categories of text and of numbers whose declared order is not sorted."""
    rng = np.random.default_rng(seed)
    town, shop = rng.integers(-1, 7, ROWS), rng.integers(0, 3, ROWS)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS)),
            "town": pd.Categorical.from_codes(town, TOWNS),
            "age": rng.integers(0, 90, ROWS),
            "shop": pd.Categorical.from_codes(shop, [70, -3, 5_000_000]),
        }
    )
    y = X["size"].fillna(1) + 2 * np.sin(2 * town) + 2 * (shop == 1) + X["age"] / 50
    return X, y.to_numpy() + rng.normal(0, 0.3, ROWS)


def target(kind, y):
    grades = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    return {
        "real": y,
        "positive": np.exp(y / 3),
        "binary": (y > np.quantile(y, 0.7)).astype(int),
        "classes": grades,
        "words": np.array(["low", "mid", "high"])[grades],
        "two reals": np.c_[y, np.cos(y)],
        "two labels": np.c_[y > 0, np.cos(y) > 0].astype(int),
    }[kind]


def at_the_edges(X, thresholds):
    """Rows with each (column, threshold), and the floats beside it in both precisions.

    The values halfway between two float32 are where rounding a double changes its mind.
    """
    rng, blocks = np.random.default_rng(0), [X]
    special = [(j, x) for j in range(X.shape[1]) for x in (0, 1e-35, -1e-35, np.nan)]
    for column, value in [*sorted(set(thresholds)), *special]:
        if abs(value) > 1e38:
            continue
        singles = beside(np.float32(value)).astype(float)
        centres = [value, *singles, *(singles[1:] + singles[:-1]) / 2]
        values = np.repeat([beside(np.float64(x)) for x in centres], 2)
        blocks.append(X[rng.integers(len(X), size=len(values))])
        blocks[-1][:, column] = values
    return np.vstack(blocks)


def beside(x):
    return np.array([np.nextafter(x, type(x)(-np.inf)), x, np.nextafter(x, type(x)(np.inf))])


def answers(model, X):
    """Shaped as a Booster's predictions are."""
    if not is_classifier(model):
        return model.predict(X)
    shares = model.predict_proba(X)
    return shares[:, 1] if model.decision_function(X[:1]).ndim == 1 else shares


def assert_close(ours, theirs, within=1e-5):
    """Near 0, a sum of float32 is only as exact as its terms."""
    assert np.shape(ours) == np.shape(theirs)
    assert np.ptp(theirs) > 0
    np.testing.assert_allclose(ours, theirs, within, within / 10 * np.abs(theirs).max())


def assert_same_shap(model, X, contributions):
    """`contributions` is by row, output and column, with the expected value last."""
    theirs = contributions.reshape(len(X), -1, X.shape[1] + 1).transpose(0, 2, 1)
    assert_close(model.shap_values(X).reshape(len(X), X.shape[1], -1), theirs[:, :-1])
    np.testing.assert_allclose(np.ravel(model.expected_value_), theirs[0, -1], 1e-5, 1e-6)


def assert_goes_on(model, X, y, **more):
    """A warm start keeps the first rounds, and improves on them."""
    if model.booster == "dart":  # which would rescale the first rounds
        model.set_params(booster="tree", drop_rate=0.1, skip_drop=0.5, max_drop=50)
    rounds, before, score = model.n_estimators_, model.predict(X), model.score(X, y, **more)
    model.set_params(warm_start=True, n_estimators=rounds + 20).fit(X, y, **more)
    assert model.n_estimators_ == rounds + 20
    np.testing.assert_array_equal(model.predict(X, n_estimators=rounds), before)
    assert model.score(X, y, **more) > score


def damaged(data, count):
    """Copies that are cut short, or have a few bytes changed or left out."""
    rng = np.random.default_rng(0)
    for at in rng.integers(len(data), size=count).tolist():
        yield data[:at]
        for filler in (b"", b"-", b"99999999999", b"7", b"nan", b"[", b"\xff"):
            yield data[:at] + filler + data[at + 1 :]
