"""XGBoost's models give the same answers in Sapwood."""

import json
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import xgboost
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

import sapwood
from sapwood.interop import from_xgboost
from support import cases, reloaded

# XGBoost is retiring some of the boosters and estimators whose models people still have.
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*deprecated")

SMALL = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
THREE = {"objective": "multi:softprob", "num_class": 3}
MODELS = {
    "squared error": ("real", {}),
    "absolute error": ("real", {"objective": "reg:absoluteerror"}),
    "pseudo-Huber": ("real", {"objective": "reg:pseudohubererror", "huber_slope": 3}),
    "squared log": ("positive", {"objective": "reg:squaredlogerror"}),
    "quantile": ("real", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
    "quantiles": ("real", {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]}),
    "Poisson": ("positive", {"objective": "count:poisson"}),
    "gamma": ("positive", {"objective": "reg:gamma"}),
    "Tweedie": ("positive", {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}),
    "Cox": ("positive", {"objective": "survival:cox"}),
    "binary": ("binary", {"objective": "binary:logistic", "scale_pos_weight": 2}),
    "given base score": ("binary", {"objective": "binary:logistic", "base_score": 0.9}),
    "three classes": ("classes", THREE),
    "ranking": ("classes", {"objective": "rank:ndcg"}),
    "pairwise": ("classes", {"objective": "rank:pairwise"}),
    "map": ("binary", {"objective": "rank:map"}),
    "two targets": ("two reals", {}),
    "two labels": ("two labels", {"objective": "binary:logistic"}),
    "vector leaves": ("two reals", {"multi_strategy": "multi_output_tree"}),
    "vector leaves of classes": ("classes", THREE | {"multi_strategy": "multi_output_tree"}),
    "DART": ("classes", THREE | {"booster": "dart", "rate_drop": 0.6}),
    "parallel trees": ("classes", THREE | {"num_parallel_tree": 3, "subsample": 0.6}),
    "exact, pruned": ("real", {"tree_method": "exact", "gamma": 20, "max_depth": 6}),
    "leaf-wise": ("real", {"grow_policy": "lossguide", "max_leaves": 12, "max_depth": 0}),
    "some single leaves": ("real", {"gamma": 150, "eta": 1}),
}


def trained(kind, params, X=None, y=None, **more):
    if X is None:
        X, y = table()
    y = target(kind, y)
    more |= {"qid": QUERIES} if "rank" in params.get("objective", "") else {}
    rows = xgboost.DMatrix(X, y, nthread=1, enable_categorical=True, **more)
    return xgboost.train({"nthread": 1, "max_depth": 3} | params, rows, 4), X, y


def predicted(booster, X, missing=np.nan, **how):
    types = None if isinstance(X, pd.DataFrame) else booster.feature_types
    more = {"missing": missing, "feature_types": types, "enable_categorical": True}
    return booster.predict(xgboost.DMatrix(X, nthread=1, **more), **how)


def edges(booster, X):
    whole = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    found = [
        (column, value)
        for tree in whole.get("gbtree", whole)["model"]["trees"]
        for column, value, child in zip(
            tree["split_indices"], tree["split_conditions"], tree["left_children"], strict=True
        )
        if child >= 0
    ]
    return at_the_edges(X, found)


@cases(("kind", "params"), MODELS)
def test_predictions_agree_at_and_beside_every_threshold(kind, params):
    booster, X, _ = trained(kind, params)
    model, rows = reloaded(from_xgboost(booster)), edges(booster, X)
    for each in (rows, rows.astype(np.float32)):
        assert_close(answers(model, each), predicted(booster, each))


@cases(("kind", "params"), {k: x for k, x in MODELS.items() if "vector" not in k})
def test_shap_values_are_xgboosts(kind, params):
    booster, X, _ = trained(kind, params)
    assert_same_shap(from_xgboost(booster), X, predicted(booster, X, pred_contribs=True))


@pytest.mark.parametrize("name", [k for k in MODELS if k not in ("squared log", "Cox", "map")])
def test_a_warm_start_goes_on_from_the_imported_rounds(name):
    kind, params = MODELS[name]
    apart = {"quantile_alpha": [0.1, 0.9]} if name == "quantiles" else {}  # so that none cross
    booster, X, y = trained(kind, params | apart)
    model = reloaded(from_xgboost(booster)).set_params(min_split_gain=0)
    assert_goes_on(model, X, y, **({"qid": QUERIES} if hasattr(model, "max_rank") else {}))


@pytest.mark.parametrize("params", [{}, {"booster": "gblinear", "max_depth": None}])
def test_two_classes_by_softmax_get_one_score(params):
    booster, X, _ = trained("binary", THREE | {"num_class": 2} | params)
    assert_close(from_xgboost(booster).predict_proba(X), predicted(booster, X))


def test_a_loss_that_sapwood_lacks_must_be_replaced_to_go_on():
    booster, X, y = trained(*MODELS["squared log"])
    with pytest.raises(ValueError, match="imported with a loss that Sapwood lacks"):
        assert_goes_on(from_xgboost(booster), X, y)
    assert_goes_on(from_xgboost(booster).set_params(loss="squared_error"), X, y)


def test_the_settings_and_constraints_of_training_are_kept():
    X, y = table()
    given = {"learning_rate": 0.05, "reg_lambda": 7, "monotone_constraints": (1, 0, 0, 0)}
    model = from_xgboost(xgboost.XGBRegressor(**SMALL, **given).fit(X, y))
    assert (model.learning_rate, model.l2_regularization, model.max_depth) == (0.05, 7, 3)
    assert model.monotonic_cst == [1, 0, 0, 0]


@pytest.mark.parametrize("name", ["XGBRegressor", "XGBClassifier", "XGBRFClassifier", "XGBRanker"])
@pytest.mark.parametrize("suffix", [None, "json", "ubj"])
def test_estimators_and_their_files_become_the_like_estimator(name, suffix, tmp_path):
    X, y = frame()
    source = getattr(xgboost, name)(**SMALL, enable_categorical=True)
    source.fit(X, target("classes", y), **({"qid": QUERIES} if "Rank" in name else {}))
    if suffix:
        source.save_model(path := tmp_path / f"model.{suffix}")
    model = from_xgboost(path if suffix else source)
    assert type(model).__name__ == name.replace("RF", "").replace("XGB", "GradientBoosting")
    assert list(model.feature_names_in_) == list(X)
    assert_close(model.predict(X[X.columns[::-1]]), source.predict(X))


def test_an_estimator_ends_at_its_best_round_and_a_booster_does_not(tmp_path):
    (X, y), held = table(), table(seed=1)
    source = xgboost.XGBRegressor(learning_rate=1, early_stopping_rounds=3, n_jobs=1)
    source.fit(X, y, eval_set=[held], verbose=False).save_model(path := tmp_path / "model.json")
    for model in map(from_xgboost, (source, path)):
        assert model.n_estimators_ == source.best_iteration + 1
        assert_close(model.predict(X), source.predict(X))
    assert from_xgboost(source.get_booster()).n_estimators_ == source.best_iteration + 4


@pytest.mark.parametrize("one_hot", [1, 100])
def test_categories_are_matched_by_value(one_hot):
    booster, X, y = trained("real", {"max_cat_to_onehot": one_hot, "max_depth": 5}, *frame())
    model, raw = from_xgboost(booster), X.astype({"town": object, "shop": int})
    assert_close(model.predict(raw), predicted(booster, X))
    assert_same_shap(model, raw, predicted(booster, X, pred_contribs=True))
    blank = X.assign(town=X["town"].where(X["age"] < 0))
    assert_close(model.predict(raw.assign(town="Hull")), predicted(booster, blank))
    assert_goes_on(model, raw.replace({"town": {"Ely": "Hull"}}), y)


def test_categories_that_an_older_xgboost_garbled_are_taken_from_the_table(tmp_path):
    X, y = frame()
    X["town"] = X["town"].cat.rename_categories({"Ayr": "Zürich", "Cork": "北京"})
    booster, *_ = trained("real", {}, X, y)
    document = json.loads(booster.save_raw("json"))
    ends = np.cumsum([0, *map(len, towns := X["town"].cat.categories)]).tolist()
    garbled = {"offsets": ends, "values": list("".join(towns).encode()[: ends[-1]])}
    document["learner"]["gradient_booster"]["model"]["cats"]["enc"][1] = garbled
    (path := tmp_path / "model.json").write_text(json.dumps(document | {"version": [3, 2, 0]}))
    with pytest.raises(ValueError, match="garbles categories that are not ASCII"):
        from_xgboost(path)
    for source in (path, booster):
        assert_close(from_xgboost(source, X.head(1)).predict(X), predicted(booster, X))


def test_the_category_whose_code_stands_for_missing_is_missing():
    X, y = frame()
    source = xgboost.XGBRegressor(**SMALL, enable_categorical=True, missing=0).fit(X, y)
    assert_close(from_xgboost(source).predict(X), source.predict(X))


def coded():
    X, y = frame()
    codes = X.assign(town=X["town"].cat.codes.where(X["town"].notna()), shop=X["shop"].cat.codes)
    types = {"feature_types": ["q", "c", "q", "c"]}
    return trained("real", {"max_depth": 5}, codes.to_numpy(float), y, **types)[:2]


def test_a_code_that_no_split_lists_goes_left_and_a_missing_one_its_own_way():
    booster, X = coded()
    with pytest.warns(UserWarning, match="only codes for the categories of column 'x[13]'"):
        model = from_xgboost(booster)
    for code in (0, 6, 7, 200, -1, np.nan):
        X[::2, 1] = code
        assert_close(model.predict(X), predicted(booster, X))
    X[::2, 1] = 5000
    assert_close(from_xgboost(booster, X).predict(X), predicted(booster, X))


def test_a_table_names_the_categories_of_a_model_that_has_only_codes():
    booster, codes = coded()
    X, _ = frame()
    assert_close(from_xgboost(booster, X.head(1)).predict(X), predicted(booster, codes))


@pytest.mark.parametrize("missing", [0, -999, 0.1])
def test_a_value_that_stands_for_missing_still_does(missing):
    X, y = table()
    X[np.random.default_rng(0).random(X.shape) < 0.2] = missing
    source = xgboost.XGBRegressor(**SMALL | {"max_depth": 5}, missing=missing).fit(X, y)
    model, booster = from_xgboost(source), source.get_booster()
    rows = np.vstack([edges(booster, X), at_the_edges(X, [(j, missing) for j in range(4)])])
    assert_close(model.predict(rows), source.predict(rows))
    assert_same_shap(model, X, predicted(booster, X, missing, pred_contribs=True))
    plain = from_xgboost(booster)
    assert_close(model.feature_importances_, plain.feature_importances_)
    assert_goes_on(model, X, y)


def test_absent_entries_are_missing_on_request_and_otherwise_refused():
    X, y = table(gaps=False)
    X = sparse.csr_matrix(X * (np.random.default_rng(0).random(X.shape) < 0.6))
    source = xgboost.XGBRegressor(**SMALL).fit(X, y)
    for model in (from_xgboost(source, missing=0), from_xgboost(source, X)):
        assert_close(model.predict(X), source.predict(X))
    model = reloaded(from_xgboost(source))
    for use in (model.predict, model.apply, model.shap_values, model.staged_predict):
        with pytest.raises(ValueError, match="absent entry to be missing"):
            list(use(X))
    assert_close(from_xgboost(source, missing=np.nan).predict(X), source.predict(X.toarray()))


@pytest.mark.parametrize(
    ("objective", "constant"),
    [("binary:logistic", 0), ("binary:logistic", 1), ("count:poisson", 0)],
)
def test_a_target_that_never_varies_has_xgboosts_base_score(objective, constant):
    X, y = table()
    rows = xgboost.DMatrix(X, np.c_[y > 0, np.full(len(y), constant)], nthread=1)
    booster = xgboost.train({"objective": objective, "nthread": 1}, rows, 2)
    ours = answers(reloaded(from_xgboost(booster)), X)
    np.testing.assert_allclose(ours, booster.predict(rows), 1e-5, 1e-30)


@pytest.mark.parametrize("objective", ["reg:squarederror", "count:poisson", "binary:logitraw"])
def test_a_classifier_whose_objective_gives_no_probabilities_is_refused(objective, tmp_path):
    X, y = table()
    source = xgboost.XGBClassifier(objective=objective, **SMALL).fit(X, y > 0)
    source.save_model(path := tmp_path / "model.json")
    for model in (source, path):
        with pytest.raises(ValueError, match="Import its Booster"):
            from_xgboost(model)


def test_objectives_that_give_no_probabilities_become_classifiers():
    booster, X, _ = trained("binary", {"objective": "binary:logitraw"})
    assert_close(from_xgboost(booster).decision_function(X), predicted(booster, X))
    for kind, params in [
        ("binary", {"objective": "binary:hinge"}),
        ("classes", THREE | {"objective": "multi:softmax"}),
    ]:
        booster, X, _ = trained(kind, params)
        assert_close(from_xgboost(booster).predict(X), predicted(booster, X))
    booster, X, _ = trained("binary", {"objective": "reg:logistic"})
    with pytest.warns(UserWarning, match="becomes a classifier"):
        assert_close(answers(from_xgboost(booster), X), predicted(booster, X))


def test_a_regressor_of_probabilities_says_that_it_becomes_a_classifier(tmp_path):
    X, y = table()
    source = xgboost.XGBRegressor(objective="binary:logistic", **SMALL).fit(X, y > 0)
    source.save_model(path := tmp_path / "model.json")
    for model in (source, path):
        with pytest.warns(UserWarning, match="becomes a classifier"):
            assert_close(answers(from_xgboost(model), X), source.predict(X))


def test_a_survival_time_is_the_exponential_of_the_score():
    X, y = table()
    bounds = dict.fromkeys(["label_lower_bound", "label_upper_bound"], target("positive", y))
    booster, *_ = trained("positive", {"objective": "survival:aft"}, X, y, **bounds)
    assert_close(from_xgboost(booster).predict(X), predicted(booster, X))


def test_a_base_margin_is_an_offset():
    booster, X, y = trained("positive", {"objective": "count:poisson"}, base_margin=np.ones(300))
    theirs = booster.predict(xgboost.DMatrix(X, base_margin=y / 9, nthread=1))
    model = from_xgboost(booster)
    base = np.log(model.predict(X, n_estimators=0))
    assert_close(model.predict(X, offset=y / 9 - base), theirs)


def test_a_linear_model_keeps_its_coefficients():
    X, y = frame()
    X, y = X[["size", "age"]], target("classes", y)
    source = xgboost.XGBClassifier(booster="gblinear", n_estimators=5, n_jobs=1).fit(X, y)
    model = reloaded(from_xgboost(source))
    assert_close(model.predict_proba(X), source.predict_proba(X))
    assert model.set_params(warm_start=True, n_estimators=30).fit(X, y).n_estimators_ == 30


def test_a_model_of_no_rounds_is_its_base_score():
    X, y = table()
    booster = xgboost.train({"base_score": 3, "nthread": 1}, xgboost.DMatrix(X, y, nthread=1), 0)
    np.testing.assert_array_equal(from_xgboost(booster).predict(X), 3)


def test_the_trees_can_be_read_and_drawn():
    model = from_xgboost(trained("real", {}, *frame())[0])
    assert "town" in model.export_text()
    assert "no rows" not in str(model.export_graphviz())


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("name", ["DART", "vector leaves", "quantiles"])
def test_a_file_needs_no_xgboost(name, suffix, tmp_path, monkeypatch):
    booster, X, _ = trained(*MODELS[name])
    theirs = predicted(booster, X)
    booster.save_model(path := tmp_path / f"model.{suffix}")
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert_close(answers(from_xgboost(path), X), theirs)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("kind", ["int8", "uint8", "uint16", "uint32", "int64"])
def test_numbered_categories_keep_their_values_in_any_type(kind, suffix, tmp_path):
    if kind in ("uint16", "uint32") and xgboost.__version__.startswith(("3.1.", "3.2.", "3.3.")):
        pytest.skip("this XGBoost cannot train on such categories")
    X, y = frame()
    X["shop"] = X["shop"].cat.rename_categories(np.array([1, np.iinfo(kind).max, 2], kind))
    booster, *_ = trained("real", {}, X, y)
    booster.save_model(path := tmp_path / f"model.{suffix}")
    assert_close(from_xgboost(path).predict(X), predicted(booster, X))


def test_what_is_no_model_or_cannot_be_one_here_is_named(tmp_path):
    booster, X, _ = trained("real", {})
    with pytest.raises(TypeError, match="model is a GradientBoostingRegressor"):
        from_xgboost(sapwood.GradientBoostingRegressor())
    with pytest.raises(ValueError, match="X has 3 columns, but the model has 4"):
        from_xgboost(booster, X[:, :3])
    text, path = booster.save_raw("json").decode(), tmp_path / "model.json"
    for old, new, message in [
        ("reg:squarederror", "reg:future", "as reg:future does"),
        ('"num_feature":"4"', '"num_feature":"4000000000"', "4,000,000,000 columns"),
        ('"left_children":[1,', '"left_children":[0,', "damaged: a tree's nodes do not form"),
        ('"tree_info"', '"other"', "damaged: it lacks 'tree_info'"),
    ]:
        path.write_text(text.replace(old, new))
        with pytest.raises(ValueError, match=message):
            from_xgboost(path)


@pytest.mark.parametrize("form", ["json", "ubj"])
def test_a_damaged_file_gives_a_model_or_a_value_error(form, tmp_path):
    booster, *_ = trained("binary", {"objective": "binary:logistic", "max_depth": 2}, *frame())
    path, refused = tmp_path / "model", 0
    for data in damaged(bytes(booster[:1].save_raw(form)), 80):
        path.write_bytes(data)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                from_xgboost(path)
        except ValueError:
            refused += 1
    assert refused > 300
