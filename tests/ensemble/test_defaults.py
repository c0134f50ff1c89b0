"""What a booster picks when it is given no settings."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRanker, GradientBoostingRegressor
from support import as_words, base, both_estimators, cases, mixed, reloaded, saved_bytes, scores


def paired(rows=3000, seed=0):
    """Only the pair of a row's user and item says anything."""
    rng, world = np.random.default_rng(seed), np.random.default_rng(99)
    users, items = world.integers(40, size=(2, 700))[:, rng.integers(700, size=rows)]
    chances = world.choice([0.05, 0.95], (40, 40))[users, items]
    X = pd.DataFrame({"user": as_words(users), "item": as_words(items), "x": rng.random(rows)})
    return X, (rng.random(rows) < chances).astype(int)


@both_estimators
def test_the_picked_settings_give_the_same_model_with_no_trials(kind):
    X, y = mixed(kind, classes=3)
    model = kind().fit(X, y)
    picked = model.settings_
    assert (picked["n_estimators"], picked["learning_rate"]) == (
        model.n_estimators_,
        model.learning_rate_,
    )
    for again in (kind(**picked), reloaded(model)):
        np.testing.assert_array_equal(scores(again.fit(X, y), X), scores(model, X))
        assert again.history_ == {}
    assert [name[:6] for name in model.history_] == ["trial_"]


def test_every_row_is_learnt_from_in_the_end():
    model = GradientBoostingRegressor().fit(*base())
    assert model._fitted.model.tree(0)["rows"][0] == 400


@pytest.mark.parametrize("noise", [0, 1, 8])
def test_the_picked_settings_beat_the_plain_ones(noise):
    X, y = make_friedman1(6000, noise=noise, random_state=0)
    picked, plain = (
        1 - GradientBoostingRegressor(n_estimators=x).fit(X[:800], y[:800]).score(X[800:], y[800:])
        for x in ("auto", 100)
    )
    assert picked < 0.95 * plain


def test_pure_noise_gives_hardly_more_than_the_constant_model():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 5)), rng.random(1000) < 0.5
    assert GradientBoostingClassifier().fit(X, y).predict_proba(X).std() < 0.05


@cases(
    "given",
    {
        str(given): given
        for given in [
            {"learning_rate": 0.07},
            {"max_depth": 3},
            {"max_leaf_nodes": 5, "l2_regularization": 9.0},
            {"grow_policy": "depthwise", "min_samples_leaf": 7},
            {"split_method": "exact"},
            {"max_features_per_node": 0.5, "split_noise": 0.0},
            {"max_bins": 16, "subsample": 0.8},
        ]
    },
)
def test_a_given_setting_is_kept_and_the_others_are_picked(given):
    X, y = base(rows=200)
    model = GradientBoostingRegressor(**given).fit(X, y)
    assert model.settings_.items() >= given.items()
    assert list(model.history_) == ["trial_root_mean_squared_error"]
    again = GradientBoostingRegressor(**model.settings_).fit(X, y)
    np.testing.assert_array_equal(again.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "given", [{"n_estimators": 7}, {"early_stopping": True}, {"booster": "dart"}], ids=str
)
def test_these_settings_mean_no_trials(given):
    model = GradientBoostingRegressor(**given).fit(*base())
    assert (model.learning_rate_, model.settings_["max_leaf_nodes"]) == (0.1, 31)
    assert not any(name.startswith("trial_") for name in model.history_)


def test_metrics_are_only_logged():
    X, y = base(GradientBoostingClassifier, 100)
    plain, logged = (GradientBoostingClassifier(metrics=x).fit(X, y) for x in (None, "accuracy"))
    np.testing.assert_array_equal(logged.predict_proba(X), plain.predict_proba(X))


def test_a_loss_of_the_users_sees_all_the_rows_or_none():
    (X, y), weights = base(GradientBoostingClassifier), np.linspace(1, 2, 400)
    model = GradientBoostingClassifier(loss=lambda y, raw: ((raw - y) * weights, weights))
    assert model.fit(X, y).n_estimators_ == 100


@cases(
    "spoil",
    {
        "few rows": lambda X, y: (X[:9], y[:9]),
        "an outlier": lambda X, y: (X, np.append(1e4, y[1:])),
        "a heavy row": lambda X, y: (X, y, np.append(1e4, np.ones(399))),
        "squares that underflow": lambda X, y: (X, y * 1e-170),
    },
)
def test_rows_that_cannot_judge_give_the_plain_settings(spoil):
    model = GradientBoostingRegressor().fit(*spoil(*base()))
    assert (model.n_estimators_, model.history_) == (100, {})


def test_validation_rows_judge_copied_rows_from_a_table_and_a_dataset_alike():
    X, y = base()
    rows, held = (
        (np.tile(X[:100], (2, 1)), np.tile(y[:100], 2)),
        {"X_val": X[100:], "y_val": y[100:]},
    )
    model = GradientBoostingRegressor().fit(sapwood.Dataset(*rows), **held)
    assert saved_bytes(model) == saved_bytes(GradientBoostingRegressor().fit(*rows, **held))
    assert model.n_estimators_ != 100


def test_rows_that_are_alike_by_chance_can_judge():
    X, y = base(GradientBoostingClassifier)
    assert GradientBoostingClassifier().fit(X[:, :1].round(), y).history_


def test_a_median_is_learnt_from_few_rows():
    model = GradientBoostingRegressor(loss="absolute_error").fit(*base(rows=42))
    assert model.score(*base(seed=1)) > 0.5


def test_validation_rows_take_the_place_of_the_folds():
    X, y = base()
    assert GradientBoostingRegressor().fit(X, y, X_val=X, y_val=-y).n_estimators_ == 1


def test_rows_of_no_weight_and_the_threads_change_nothing():
    X, y = mixed(GradientBoostingRegressor)
    weights = np.random.default_rng(0).integers(3, size=400)
    kept = weights > 0
    whole = GradientBoostingRegressor(n_jobs=2).fit(X, y, weights)
    assert saved_bytes(whole) == saved_bytes(
        GradientBoostingRegressor(n_jobs=1).fit(X[kept], y[kept], weights[kept])
    )


@pytest.mark.parametrize("policy", ["symmetric", "leafwise"])
def test_a_column_of_ids_gains_nothing(policy):
    X, y = base(rows=1500)
    X[:, 3] = np.arange(1500)
    model = GradientBoostingRegressor(grow_policy=policy, categorical_features=[3]).fit(X, y)
    assert model.feature_importances_[3] == 0


def test_a_class_of_one_row_is_kept():
    X, y = base(GradientBoostingClassifier, 120)
    y[0] = 2
    assert GradientBoostingClassifier(class_weight="balanced").fit(X, y).classes_.size == 3


def test_a_ranker_picks_its_settings_on_whole_queries():
    X, y = base(GradientBoostingClassifier, classes=4)
    model = GradientBoostingRanker().fit(X, y, qid=np.arange(400) // 10)
    assert list(model.history_) == ["trial_ndcg@10"]
    assert model.score(X, y, qid=np.arange(400) // 10) > 0.95


def test_a_warm_start_goes_on_with_what_was_picked():
    X, y = base()
    model = GradientBoostingRegressor().fit(X, y)
    more = {"n_estimators": model.n_estimators_ + 10}
    wanted = GradientBoostingRegressor(**model.settings_ | more).fit(X, y).predict(X)
    np.testing.assert_array_equal(
        model.set_params(warm_start=True, **more).fit(X, y).predict(X), wanted
    )
    assert model.history_ == {}


def test_callbacks_hear_only_the_final_fit():
    heard = []
    model = GradientBoostingRegressor().fit(*base(rows=100), callbacks=[heard.append])
    assert [x.rounds_done for x in heard] == list(range(1, model.n_estimators_ + 1))


def test_statistics_are_picked_where_pairs_of_categories_matter():
    (X, y), (X_new, y_new) = paired(), paired(seed=1)
    model = GradientBoostingClassifier().fit(X, y)
    assert model.settings_["category_statistics"]
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.4
    assert model.feature_importances_[:2].sum() > 0.9
    assert "mean(u, i)" in model.export_text(feature_names=["u", "i", "x"])
    for copy in (reloaded(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(X_new), model.predict_proba(X_new))
    assert saved_bytes(GradientBoostingClassifier().fit(sapwood.Dataset(X, y))) == saved_bytes(
        model
    )


@pytest.mark.parametrize("levels", [3000, 1000, 300, 40])
def test_statistics_of_ids_or_of_noise_give_no_target_away(levels):
    rng = np.random.default_rng(0)
    X, y = rng.permuted(np.tile(np.arange(3000) % levels, (2, 1)), axis=1).T, rng.random(3000) < 0.5
    model = GradientBoostingClassifier(
        n_estimators=30, max_depth=2, category_statistics=True, categorical_features=[0, 1]
    )
    fitted = model.set_params(metrics="loss").fit(X, y).history_["train_log_loss"][-1]
    assert fitted > (0.67 if levels > 40 else 0.65)  # a coin gives 0.693


@pytest.mark.parametrize(
    "conflict", [{"interaction_cst": "pairwise"}, {"split_method": "exact"}, {"booster": "linear"}]
)
def test_statistics_refuse_what_they_cannot_serve(conflict):
    with pytest.raises(ValueError, match="category_statistics"):
        GradientBoostingClassifier(category_statistics=True, **conflict).fit(*paired())


def test_statistics_warn_of_a_warm_start_on_some_of_their_rows():
    X, y = paired()
    model = GradientBoostingClassifier(n_estimators=1, category_statistics=True).fit(X, y)
    with pytest.warns(UserWarning, match="own targets"):
        model.set_params(warm_start=True, n_estimators=2).fit(X[1:], y[1:])


def test_statistics_go_on_with_new_rows_and_new_levels():
    (X, y), (X_new, y_new) = paired(), paired(seed=1)
    X_new.loc[:99, "user"] = "newcomer"
    model = GradientBoostingClassifier(n_estimators=20, category_statistics=True).fit(X, y)
    before = model.predict_proba(X_new)
    model.set_params(warm_start=True, n_estimators=30, metrics="loss").fit(X_new, y_new)
    np.testing.assert_array_equal(model.predict_proba(X_new, n_estimators=20), before)
    assert model.history_["train_log_loss"][-1] == pytest.approx(
        log_loss(y_new, model.predict_proba(X_new))
    )
