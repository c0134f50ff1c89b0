"""An imported model serves its source's answers from C, and a record at a time."""

import lightgbm
import numpy as np
import pytest
import xgboost
from importing import assert_close, frame
from sklearn.ensemble import HistGradientBoostingRegressor

from sapwood.interop import from_lightgbm, from_sklearn, from_xgboost


@pytest.mark.parametrize(
    ("convert", "source"),
    [
        (from_xgboost, xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1)),
        (from_lightgbm, lightgbm.LGBMRegressor(min_data_per_group=5, n_jobs=1, verbose=-1)),
        (from_sklearn, HistGradientBoostingRegressor(max_iter=5)),
    ],
    ids=["XGBoost", "LightGBM", "scikit-learn"],
)
def test_raw_rows_get_the_sources_predictions(api, convert, source):
    X, y = frame()
    model, theirs = convert(source.fit(X, y)), source.predict(X)
    raw = X.astype({"town": object, "shop": int})
    assert_close(api.scores(api.adopt(model), raw)[:, 0], theirs)
    assert_close(np.array([model.predict_one(x) for x in raw.to_dict("records")]), theirs)
