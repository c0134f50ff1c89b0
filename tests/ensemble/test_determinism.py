"""Neither the thread count nor the instruction set changes a model or a prediction."""

import numpy as np
import pandas as pd
import pytest

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor, _core
from support import saved_bytes, scores

WIDENING = ["portable", "avx2", "avx512"]


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (0, {"max_depth": 7}),
        (2, {"subsample": 0.7, "max_features": 0.8, "metrics": ["roc_auc", "loss"]}),
        (3, {"early_stopping": True, "class_weight": "balanced"}),
    ],
    ids=["regression", "two classes", "three classes"],
)
def test_saved_bytes_are_the_same_on_any_threads_and_instructions(classes, settings, monkeypatch):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(140_000, 10))
    y = numbers @ rng.normal(size=10) + rng.normal(size=len(numbers))
    X = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.05, np.nan, numbers))
    X["category"] = pd.Categorical((numbers[:, 0] * 80).round())
    y = np.digitize(y, [0, 2][: classes - 1]) if classes else y
    weights = None if classes else rng.lognormal(size=len(y))
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor

    monkeypatch.delenv("SAPWOOD_SIMD", raising=False)
    runnable = WIDENING[: WIDENING.index(_core.instruction_set()) + 1]
    results = set()
    for simd, threads in [(runnable[-1], 1), (runnable[-1], 5), *((x, 2) for x in runnable)]:
        monkeypatch.setenv("SAPWOOD_SIMD", simd)
        assert _core.instruction_set() == simd
        model = kind(n_estimators=5, n_jobs=threads, **settings).fit(X, y, weights)
        results.add((saved_bytes(model), scores(model, X).tobytes()))
    assert len(results) == 1


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("SAPWOOD_SIMD", "sse")
    with pytest.raises(ValueError, match="SAPWOOD_SIMD is 'sse'"):
        GradientBoostingRegressor().fit([[0], [1]], [0, 1])
