"""Scanning and the cascade, against their forests applied to windows that are copied out."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits

from sapwood import DeepForestClassifier, DeepForestRegressor, MultiGrainedScanner
from sapwood._model import estimator_of
from sapwood.tree import export_text
from support import base, cases, mixed, reloaded, saved_bytes, scores

each_task = pytest.mark.parametrize("kind", [DeepForestClassifier, DeepForestRegressor])


def parts_of(model):
    return list(map(estimator_of, model._require_fitted().model.parts()))


@cases(
    ("settings", "features"),
    {
        "100": ({"windows": [100]}, 1806),
        "200": ({"windows": [200]}, 1206),
        "300": ({"windows": [300]}, 606),
        "all three": ({"windows": [100, 200, 300]}, 3618),
        "image": ({"windows": [10], "input_shape": (20, 20)}, 726),
        "default": ({}, 6 * (376 + 351 + 301)),
    },
)
def test_the_number_of_features_is_the_papers(settings, features):
    X, y = np.random.default_rng(0).random((6, 400)), [0, 1, 2] * 2
    scanner = MultiGrainedScanner(n_estimators=2, **settings).fit(X, y)
    assert scanner.transform(X).shape == (6, features)
    assert len(set(scanner.get_feature_names_out())) == features


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_each_feature_is_the_pooled_output_of_a_forest_on_real_windows(task):
    rng = np.random.default_rng(0)
    images, y = rng.normal(size=(40, 9, 8, 2)), rng.integers(0, 3, 40)
    images[rng.random(images.shape) < 0.05] = np.nan
    scanner = MultiGrainedScanner([(3, 2)], stride=2, pooling=2, n_estimators=3, task=task)
    found = scanner.fit(images, y).transform(images)
    windows = sliding_window_view(images, (3, 2, 2), (1, 2, 3))[:, ::2, ::2].reshape(-1, 12)
    each = [scores(forest, windows).reshape(40, 2, 2, 2, 2, -1) for forest in parts_of(scanner)]
    wanted = np.hstack([x.mean(axis=(2, 4)).reshape(40, -1) for x in each])
    np.testing.assert_allclose(found, wanted, atol=1e-6)
    np.testing.assert_array_equal(reloaded(scanner).transform(images.reshape(40, -1)), found)
    assert saved_bytes(clone(reloaded(scanner)).fit(images, y)) == saved_bytes(scanner)


@pytest.mark.parametrize("cv", ["oob", 3])
def test_no_training_row_sees_its_own_label_through_any_of_its_windows(cv):
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.random((200, 1)), 12, axis=1), rng.integers(0, 2, 200)  # windows are alike
    scanner = MultiGrainedScanner([4], cv=cv, min_samples_leaf=1, n_estimators=30)
    held_out, seen = scanner.fit_transform(X, y), scanner.transform(X)
    assert np.corrcoef(seen[:, 1], y)[0, 1] > 0.7
    assert abs(np.corrcoef(held_out[:, 1], y)[0, 1]) < 0.25


def test_scanning_finds_a_pattern_wherever_it_lies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(0, 0.3, (400, 60)), rng.integers(0, 2, 400)
    for row, label, start in zip(X, y, rng.integers(0, 58, 400), strict=True):
        row[start : start + 3] += [2, -2, 2] if label else [-2, 2, -2]
    plain = DeepForestClassifier(n_estimators=30, min_samples_leaf=1, max_layers=2)
    scanning = clone(plain).set_params(windows=[5], pooling=60)
    assert plain.fit(X[:100], y[:100]).score(X[100:], y[100:]) < 0.85
    assert scanning.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.97
    np.testing.assert_array_equal(reloaded(scanning).predict_proba(X), scanning.predict_proba(X))
    np.testing.assert_array_equal(scanning.predict(sparse.csr_array(X)), scanning.predict(X))


@each_task
@pytest.mark.parametrize("cv", ["oob", 2])
def test_the_answer_is_the_mean_of_the_last_layer_fed_by_the_one_before(kind, cv):
    X, y = load_digits(return_X_y=True)
    X, y = X[:600], np.digitize(y[:600], [8, 9])  # shallow trees miss rare classes, and layers help
    model = kind(n_estimators=15, n_forests=3, cv=cv, max_depth=3, max_layers=4).fit(X, y)
    assert model.n_layers_ == model.layer_scores_.argmax() + 1 > 1
    forests, table = parts_of(model), np.tile(X, (9, 1))
    assert len(forests) == 3 * model.n_layers_
    columns = table
    for first in range(0, len(forests), 3):
        leaves = np.hstack([forest.apply(columns) for forest in forests[first : first + 3]])
        vectors = [scores(forest, columns) for forest in forests[first : first + 3]]
        columns = np.column_stack([table, *vectors])
    np.testing.assert_allclose(scores(model, table), np.mean(vectors, axis=0))
    np.testing.assert_array_equal(model.apply(table), leaves)
    assert model.export_text(leaves.shape[1] - 1) == forests[-1].estimators_[-1].export_text()
    assert export_text(model) == export_text(forests[-3])


@each_task
def test_layers_stop_when_they_stop_helping_and_noise_scores_as_noise(kind):
    X, _ = base(kind, 300)
    y = np.random.default_rng(1).integers(0, 2, 300)
    model = kind(n_estimators=30, n_iter_no_change=1, min_samples_leaf=1).fit(X, y)
    assert len(model.layer_scores_) == model.n_layers_ + 1
    assert model.layer_scores_.max() < (0.62 if is_classifier(model) else -0.22)


@each_task
def test_importances_pass_down_to_the_columns_of_a_raw_frame(kind):
    X, y = mixed(kind)
    model = kind(n_estimators=20).fit(X, y)
    assert model.feature_importances_.argmax() == 0
    assert model.feature_importances_.sum() == pytest.approx(1)


@cases(
    ("settings", "message"),
    {
        "folds": ({"cv": 1}, "cv is 1"),
        "too large": ({"windows": [5]}, "does not fit"),
        "one number": ({"windows": 2}, "list of sizes"),
        "shape": ({"windows": [2], "input_shape": (3, 3)}, "4 columns"),
        "stride": ({"windows": [2], "stride": 0}, "stride"),
        "categories": ({"windows": [2], "categorical_features": ["b"]}, "'b'.*need numbers"),
        "layers": ({"max_layers": 0}, "max_layers"),
    },
)
def test_a_bad_setting_is_named(settings, message):
    X, y = base(DeepForestClassifier)
    with pytest.raises(ValueError, match=message):
        DeepForestClassifier(**settings).fit(pd.DataFrame(X, columns=[*"abcd"]), y)


def test_a_stride_with_no_windows_is_pointed_out():
    with pytest.warns(UserWarning, match="stride=2 has no effect"):
        DeepForestRegressor(n_estimators=3, stride=2).fit(*base(rows=50))


@pytest.mark.parametrize("cv", ["oob", 3])
def test_rows_that_repeat_do_not_give_their_labels_away(cv):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (600, 3)), rng.integers(0, 2, 600)
    model = DeepForestClassifier(n_estimators=100, cv=cv).fit(X, y)
    assert model.layer_scores_.max() < 0.6
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.2


@pytest.mark.parametrize("kind", [MultiGrainedScanner, DeepForestClassifier])
def test_images_of_another_shape_are_refused(kind):
    images = np.random.default_rng(0).random((20, 4, 9))
    model = kind(windows=[2], n_estimators=3).fit(images, np.arange(20) % 2)
    with pytest.raises(ValueError, match=r"shape \(9, 4\), but training had \(4, 9\)"):
        getattr(model, "predict", getattr(model, "transform", None))(images.transpose(0, 2, 1))


def test_a_scanning_deep_forest_is_inspected_on_images_as_on_their_rows():
    images = np.random.default_rng(0).random((30, 3, 3))
    y = images[:, 0, 0] > 0.5
    model = DeepForestClassifier(windows=[2], n_estimators=3, max_layers=1).fit(images, y)
    found, wanted = (model.permutation_importance(X, y) for X in (images, images.reshape(30, 9)))
    pd.testing.assert_frame_equal(found, wanted)
