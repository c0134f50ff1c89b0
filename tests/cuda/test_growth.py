"""Trees grown on the GPU are the CPU's, and cost few waits and little memory."""

import numpy as np
import pytest
from sklearn.base import clone

from differences import assert_same_model
from emulator import counted
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import cases


def table(rows, columns=6):
    """Column 1 has gaps on one side of column 0, and columns 2 to 4 may serve as categories."""
    rng = np.random.default_rng(rows)
    X = rng.standard_normal((rows, columns), np.float32)
    X[:, 2:5] = rng.integers(0, (5, 40, 300), (rows, 3))
    y = X[:, 0] + np.sin(X[:, 1:5] * 2).sum(axis=1) + X[:, 5] * X[:, 0] + rng.standard_normal(rows)
    gaps = (X[:, 0] > 0) & (rng.random(rows) < 0.3)
    X[gaps, 1] = X[gaps & (y > 2), 3] = np.nan
    return X, y + 2 * gaps


def assert_same_fit(model, X, y, **more):
    assert_same_model(
        clone(model).set_params(device="cuda").fit(X, y, **more), model.fit(X, y, **more)
    )
    assert model.feature_importances_.any()


@pytest.mark.parametrize("split_noise", [0.0, 2.0])
@cases(
    "settings",
    {
        "plain": {},
        "categories": {"categorical_features": [2, 3, 4]},
        "nodes that skip levels": {"min_samples_leaf": 150, "categorical_features": [3]},
        "monotone": {"monotonic_cst": [1, -1, 0, 0, 0, 0], "max_delta_step": 0.5},
        "sampled": {"max_features": 0.9, "max_features_per_level": 0.4, "subsample": 0.7},
        "interactions": {"interaction_cst": [[0, 1], [2, 3, 4]], "categorical_features": [2, 4]},
        "two-byte bins": {"max_bins": 700},
    },
)
def test_a_symmetric_tree_is_the_cpus(cupy, settings, split_noise):
    model = GradientBoostingRegressor(
        n_estimators=3, grow_policy="symmetric", max_depth=5, split_noise=split_noise, **settings
    )
    assert_same_fit(model, *table(1500))


@cases(
    ("kind", "weighted", "columns"),
    {
        "narrow": (GradientBoostingClassifier, False, 28),
        "unit Hessian": (GradientBoostingRegressor, False, 6),
        "wide": (GradientBoostingRegressor, True, 6),
    },
)
def test_cells_that_fill_up_between_flushes_lose_nothing(cupy, kind, weighted, columns):
    """The rows are enough for a block to flush twice, and most of them share a few bins."""
    X, y = table(270_000 if columns > 6 else 12_000, columns)
    X[:, 0] = X[:, 0] > 1
    model = kind(n_estimators=1, max_depth=2, categorical_features=[4])
    weights = 1.0 + np.arange(len(y)) % 3 if weighted else None
    assert_same_fit(model, X, y > 0 if columns > 6 else y, sample_weight=weights)


def counts_of(X, y, **settings):
    with counted() as counts:
        GradientBoostingClassifier(device="cuda", **settings).fit(X, y > 0)
    return counts


@pytest.mark.parametrize("policy", ["depthwise", "symmetric"])
@pytest.mark.parametrize("depth", [2, 5])
def test_a_tree_waits_once_a_level_and_three_times_besides(emulated_cupy, policy, depth):
    """The three are for the gradients' bounds, their quantized totals, and the leaves' sums."""
    shape = {"grow_policy": policy, "max_depth": depth, "categorical_features": [2]}
    before, after = (counts_of(*table(2000), n_estimators=n, **shape) for n in (2, 3))
    assert 0 < after.waits - before.waits <= depth + 3
    assert after.launches - before.launches <= 7 * depth + 4
    assert after.pageable_uploads == before.pageable_uploads
    assert after.allocations == before.allocations
    assert after.bytes_downloaded - before.bytes_downloaded < 300 * 2**depth


def test_trials_take_the_memory_of_earlier_ones_and_free_it(emulated_cupy):
    X, y = table(100)
    before = counts_of(X, y, n_estimators=1)
    one_trial = counts_of(X, y, learning_rate=1.0, max_time=1e-9)
    all_trials = counts_of(X, y, learning_rate=1.0, blend=None)
    assert all_trials.allocations < 1.5 * one_trial.allocations
    blended = counts_of(X, y, learning_rate=1.0)
    assert all_trials.bytes_in_use == blended.bytes_in_use == before.bytes_in_use


def test_a_fit_of_28_columns_takes_under_70_bytes_a_row_and_frees_them(emulated_cupy):
    before = counts_of(*table(100), n_estimators=1)
    few, many = (counts_of(*table(n, 28), n_estimators=1, max_depth=2) for n in (66_000, 96_000))
    assert 0 < many.peak_bytes - few.peak_bytes < 70 * 30_000
    assert many.bytes_in_use == few.bytes_in_use <= before.bytes_in_use
