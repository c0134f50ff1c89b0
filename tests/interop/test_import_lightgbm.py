"""LightGBM's models give the same answers in Sapwood."""

import re
import sys
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
from importing import (
    QUERIES,
    answers,
    assert_close,
    assert_goes_on,
    assert_same_shap,
    at_the_edges,
    damaged,
    frame,
    table,
    target,
)
from scipy import sparse

from sapwood.interop import _missing_sentinel, from_lightgbm
from support import cases, reloaded

QUIET = {"n_jobs": 1, "verbose": -1}
SMALL = QUIET | {"num_leaves": 8, "min_child_samples": 5, "min_data_per_group": 5}
THREE = {"objective": "multiclass", "num_class": 3}
BAGS = {"bagging_fraction": 0.6, "bagging_freq": 1}
MODELS = {
    "squared error": ("real", {}),
    "absolute error": ("real", {"objective": "l1"}),
    "Huber": ("real", {"objective": "huber"}),
    "quantile": ("real", {"objective": "quantile", "alpha": 0.6}),
    "Poisson": ("positive", {"objective": "poisson"}),
    "gamma": ("positive", {"objective": "gamma"}),
    "Tweedie": ("positive", {"objective": "tweedie"}),
    "binary": ("binary", {"objective": "binary", "scale_pos_weight": 1.5}),
    "three classes": ("classes", THREE),
    "ranking": ("classes", {"objective": "lambdarank"}),
    "DART": ("real", {"boosting": "dart", "drop_rate": 0.6, "skip_drop": 0}),
    "GOSS": ("real", {"data_sample_strategy": "goss"}),
    "extra trees": ("real", {"extra_trees": True}),
    "zero as missing": ("real", {"zero_as_missing": True, "num_leaves": 31}),
    "nothing missing": ("real", {"use_missing": False}),
}
WITH_OTHER_LOSSES = {
    "fair": ("real", {"objective": "fair"}),
    "MAPE": ("positive", {"objective": "mape"}),
    "XE-NDCG": ("classes", {"objective": "rank_xendcg"}),
    "own loss": ("real", {"objective": lambda s, rows: (s - rows.get_label(), np.ones(len(s)))}),
}
RESCALED = {  # their raw scores are not LightGBM's
    "steep sigmoid": ("binary", {"objective": "binary", "sigmoid": 2.5}),
    "forest": ("real", BAGS | {"boosting": "rf"}),
    "forest of classes": ("classes", BAGS | THREE | {"boosting": "rf"}),
}


def trained(kind, params, X=None, y=None, **more):
    if X is None:
        X, y = table()
    y = target(kind, y)
    more |= {"group": np.bincount(QUERIES)} if "rank" in str(params.get("objective")) else {}
    return lightgbm.train(SMALL | params, lightgbm.Dataset(X, y, **more), 4), X, y


def predicted(booster, X, **how):
    return booster.predict(X, num_threads=1, **how)


def edges(booster, X):
    columns, values = (
        " ".join(re.findall(f"^{key}=(.*)", booster.model_to_string(), re.MULTILINE)).split()
        for key in ("split_feature", "threshold")
    )
    return at_the_edges(X, zip(map(int, columns), map(float, values), strict=True))


@cases(("kind", "params"), MODELS | WITH_OTHER_LOSSES | RESCALED)
def test_predictions_agree_at_and_beside_every_threshold(kind, params):
    booster, X, _ = trained(kind, params)
    model, rows = reloaded(from_lightgbm(booster)), edges(booster, X)
    rows[:4], rows[4:8] = np.diag([np.inf] * 4), np.diag([-np.inf] * 4)
    for each in (rows, rows.astype(np.float32), sparse.csr_matrix(X)):
        assert_close(answers(model, each), predicted(booster, each), 1e-12)


@cases(("kind", "params"), MODELS | WITH_OTHER_LOSSES)
def test_shap_values_are_lightgbms(kind, params):
    booster, X, _ = trained(kind, params)
    assert_same_shap(from_lightgbm(booster), X, predicted(booster, X, pred_contrib=True))


@cases(("kind", "params"), MODELS | RESCALED)
def test_a_warm_start_goes_on_from_the_imported_rounds(kind, params):
    booster, X, y = trained(kind, params)
    model = reloaded(from_lightgbm(booster))
    assert_goes_on(model, X, y, **({"qid": QUERIES} if hasattr(model, "max_rank") else {}))


def test_two_classes_by_softmax_get_one_score():
    booster, X, y = trained("binary", THREE | {"num_class": 2})
    assert_close((model := from_lightgbm(booster)).predict_proba(X), predicted(booster, X))
    assert_goes_on(model, X, y)


@pytest.mark.parametrize("name", ["forest", "forest of classes"])
def test_the_first_trees_of_a_forest_give_their_mean(name):
    booster, X, y = trained(*RESCALED[name])
    model = reloaded(from_lightgbm(booster))
    for _ in ("as imported", "after more rounds"):
        predict = getattr(model, "predict_proba", model.predict)
        stages = list(getattr(model, "staged_predict_proba", model.staged_predict)(X))
        for count in (1, 3, 4):
            theirs = predicted(booster, X, num_iteration=count)
            assert_close(predict(X, n_estimators=count), theirs, 1e-9)
            assert_close(stages[count - 1], theirs, 1e-9)
        model.set_params(warm_start=True, n_estimators=model.n_estimators_ + 1).fit(X, y)


@pytest.mark.parametrize("objective", ["regression", "poisson", "huber"])
def test_a_classifier_whose_objective_gives_no_probabilities_is_refused(objective):
    X, y = table()
    source = lightgbm.LGBMClassifier(objective=objective, n_estimators=4, **SMALL).fit(X, y > 0)
    with pytest.raises(ValueError, match="Import its Booster"):
        from_lightgbm(source)
    assert_close(from_lightgbm(source.booster_).predict(X), source.predict_proba(X)[:, 1])


def test_scale_pos_weight_stays_with_the_second_class():
    X, y = table()
    source = lightgbm.LGBMClassifier(scale_pos_weight=3, n_estimators=2, **SMALL)
    assert from_lightgbm(source.fit(X, 1 + (y > 0))).class_weight == {1: 1, 2: 3}


def test_going_on_here_is_as_good_as_going_on_in_lightgbm():
    booster, X, y = trained("real", {"lambda_l2": 5, "learning_rate": 0.2})
    params = SMALL | {"lambda_l2": 5, "learning_rate": 0.2}
    theirs = lightgbm.train(params, lightgbm.Dataset(X, y), 10, init_model=booster)
    ours = from_lightgbm(booster).set_params(warm_start=True, n_estimators=14).fit(X, y)
    errors = [np.std(x - y) for x in (ours.predict(X), predicted(theirs, X))]
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("binary", {"objective": "cross_entropy"}),
        ("classes", THREE | {"objective": "multiclassova", "sigmoid": 2}),
    ],
)
def test_objectives_with_no_like_estimator_say_where_their_predictions_are(kind, params):
    booster, X, _ = trained(kind, params)
    with pytest.warns(UserWarning, match="becomes a classifier.*predict_proba"):
        assert_close(answers(from_lightgbm(booster), X), predicted(booster, X))


def test_a_classifier_keeps_its_labels_and_their_weights():
    X, y = frame()
    y, weights = target("words", y), {"low": 1, "mid": 2, "high": 3}
    source = lightgbm.LGBMClassifier(n_estimators=4, class_weight=weights, **SMALL).fit(X, y)
    model = reloaded(from_lightgbm(source))
    np.testing.assert_array_equal(model.predict(X), source.predict(X))
    assert_close(model.predict_proba(X), source.predict_proba(X))
    assert model.class_weight == weights
    assert_goes_on(model, X, y)


def test_a_file_needs_no_lightgbm_and_ends_at_the_best_round(tmp_path, monkeypatch):
    (X, y), held = frame(), frame(seed=1)
    params = SMALL | {"learning_rate": 1, "early_stopping_round": 3}
    sets = [lightgbm.Dataset(*held)]
    booster = lightgbm.train(params, lightgbm.Dataset(X, y), 99, sets, keep_training_booster=True)
    assert from_lightgbm(booster).n_estimators_ == booster.best_iteration < booster.num_trees()
    path, theirs = tmp_path / "model.txt", predicted(booster, X)
    path.write_bytes(booster.model_to_string().replace("\n", "\r\n").encode())
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert_close(from_lightgbm(str(path)).predict(X), theirs)


@pytest.mark.parametrize("one_hot", [1, 100])
def test_categories_are_matched_by_value_and_unseen_ones_go_right(one_hot):
    booster, X, y = trained("real", {"max_cat_to_onehot": one_hot}, *frame())
    model, raw = from_lightgbm(booster), X.astype({"town": object, "shop": int})
    raw = raw.replace({"town": {"Ely": "Hull"}, "shop": {70: 71}})
    X = raw.astype({"town": "category", "shop": "category"})
    assert_close(model.predict(raw[raw.columns[::-1]]), predicted(booster, X))
    assert_same_shap(model, raw, predicted(booster, X, pred_contrib=True))
    assert_goes_on(model, raw, y)


def test_numbers_that_were_marked_as_categories_still_are():
    X, y = frame()
    X = np.c_[X["size"], X["town"].cat.codes.where(X["town"].notna()) * 40]
    booster, *_ = trained("real", {}, X, y, categorical_feature=[1])
    for code in (0, 40, 41, 5000, -1, np.nan):
        X[::2, 1] = code
        assert_close(from_lightgbm(booster).predict(X), predicted(booster, X))


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_an_ordered_categorical_is_found_though_it_was_split_as_numbers(zero_as_missing):
    X, y = frame()
    X["town"] = X["town"].cat.as_ordered()
    booster, *_ = trained("real", {"zero_as_missing": zero_as_missing}, X, y)
    assert_close(from_lightgbm(booster).predict(X), predicted(booster, X))


def test_a_table_settles_which_columns_were_categoricals():
    X, y = frame()
    X = X.assign(size=X["age"] % 7, town=X["town"].cat.as_ordered())
    booster, *_ = trained("real", {}, X, y)
    with pytest.raises(ValueError, match="does not show which of its columns"):
        from_lightgbm(booster)
    with pytest.raises(ValueError, match="X has 1 categorical columns, but the model had 2"):
        from_lightgbm(booster, X.astype({"shop": int}))
    assert_close(from_lightgbm(booster, X.head(0)).predict(X), predicted(booster, X))


@pytest.mark.parametrize(
    ("levels", "ordered", "marked"),
    [
        ([10, 20, 30, 40, 50], True, "auto"),
        (list("abcde"), True, "auto"),
        ([10, 20, 30, 40, 50], False, ["rooms"]),
    ],
)
def test_levels_are_not_given_to_a_column_of_numbers_that_they_also_fit(levels, ordered, marked):
    X, y = frame()
    kind = pd.Categorical.from_codes(1 + X["town"].cat.codes % 3, levels, ordered)
    X = pd.DataFrame({"rooms": X["age"] % 5, "kind": kind})
    booster, *_ = trained("real", {}, X, y, categorical_feature=marked)
    with pytest.raises(ValueError, match="does not show which of its columns"):
        from_lightgbm(booster)
    assert_close(from_lightgbm(booster, X).predict(X), predicted(booster, X))


def test_ordinary_categoricals_are_found_among_flags():
    X, y = frame()
    X = X.assign(size=X["age"] % 2, flag=X["age"] > 50)
    booster, *_ = trained("real", {}, X, y)
    assert_close(from_lightgbm(booster).predict(X), predicted(booster, X))


def test_a_table_restores_the_spaces_in_names():
    X, y = table()
    X = pd.DataFrame(X, columns=["living area", "a_b c", "年龄", "d=1"])
    booster, *_ = trained("real", {}, X, y)
    assert from_lightgbm(booster).feature_names_in_[0] == "living_area"
    model = from_lightgbm(booster, X)
    assert list(model.feature_names_in_) == list(X)
    assert_close(model.predict(X[X.columns[::-1]]), predicted(booster, X))
    with pytest.raises(ValueError, match="'d=1' where the model has 'living_area'"):
        from_lightgbm(booster, X[X.columns[::-1]])


@pytest.mark.parametrize(("kind", "params"), [MODELS["squared error"], MODELS["three classes"]])
def test_trees_of_one_leaf_are_constants(kind, params):
    booster, X, _ = trained(kind, params | {"min_gain_to_split": 1e9})
    np.testing.assert_allclose(answers(from_lightgbm(booster), X), predicted(booster, X))


@pytest.mark.parametrize(
    ("kind", "params", "cause"),
    [
        ("real", {"linear_tree": True}, "linear_tree"),
        ("positive", {"reg_sqrt": True}, "reg_sqrt"),
        ("binary", {"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
        ("real", {"zero_as_missing": True, "num_leaves": 31}, "zero_as_missing a tree would need"),
    ],
)
def test_what_cannot_be_represented_is_named(kind, params, cause, monkeypatch):
    monkeypatch.setattr(_missing_sentinel, "MAX_NODES", 61)
    with pytest.raises(ValueError, match=cause):
        from_lightgbm(trained(kind, params)[0])


def test_what_is_no_model_is_named(tmp_path):
    with pytest.raises(TypeError, match="model is a dict"):
        from_lightgbm({})
    with pytest.raises(ValueError, match="fit"):
        from_lightgbm(lightgbm.LGBMRegressor())
    (path := tmp_path / "train.conf").write_text("task = train\n")
    with pytest.raises(ValueError, match=r"train\.conf' is not a model of LightGBM's"):
        from_lightgbm(path)


def test_a_damaged_file_gives_a_model_or_a_value_error(tmp_path):
    booster, *_ = trained("binary", {"objective": "binary", "zero_as_missing": True}, *frame())
    path, refused = tmp_path / "model.txt", 0
    for data in damaged(booster.model_to_string(2).encode(), 70):
        path.write_bytes(data)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                from_lightgbm(path)
        except ValueError:
            refused += 1
    assert refused > 150
