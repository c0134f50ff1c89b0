"""A model that came from another library is exported as any other is."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble

from exporting import RUNNERS, assert_agrees, probes
from sapwood.interop import from_lightgbm, from_sklearn, from_xgboost

FEW = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
XGBOOST, LIGHTGBM = FEW | {"n_jobs": 1}, FEW | {"n_jobs": 1, "verbose": -1, "min_data_per_group": 5}

# Each with whether it takes categories.
SOURCES = {
    "xgboost": (xgboost.XGBClassifier(enable_categorical=True, **XGBOOST), from_xgboost, True),
    "xgboost vectors": (
        xgboost.XGBClassifier(multi_strategy="multi_output_tree", **XGBOOST),
        from_xgboost,
        False,
    ),
    "lightgbm": (lightgbm.LGBMClassifier(**LIGHTGBM), from_lightgbm, True),
    "lightgbm zeros": (
        lightgbm.LGBMRegressor(zero_as_missing=True, **LIGHTGBM),
        from_lightgbm,
        True,
    ),
    "histograms": (ensemble.HistGradientBoostingRegressor(max_iter=3), from_sklearn, True),
    "forest": (ensemble.RandomForestClassifier(**FEW), from_sklearn, False),
}


@pytest.mark.parametrize("name", SOURCES)
def test_an_imported_model_gives_its_answers_in_every_format(name):
    source, convert, takes_categories = SOURCES[name]
    rng = np.random.default_rng(0)
    a, b, town = rng.normal(size=300).round(), rng.normal(size=300), rng.integers(0, 6, 300)
    X = pd.DataFrame({"a": a, "b": b, "town": pd.Categorical.from_codes(town, list("uvwxyz"))})
    X = X.mask(rng.random(X.shape) < 0.1).iloc[:, : 2 + takes_categories]
    model = convert(source.fit(X, np.digitize(a + b + 2 * (town % 2), [0, 2])))
    assert model.feature_importances_.all()
    rows = probes(model, X)
    for run in RUNNERS.values():
        assert_agrees(run, model, rows)
