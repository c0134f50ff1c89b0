"""Metrics, early stopping, callbacks and the progress bar."""

import numpy as np
import pytest
from sklearn import config_context, metrics
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import base, both_estimators, reloaded, scores

EAGER = {"n_estimators": 500, "learning_rate": 0.5, "early_stopping": True}
REFERENCES = {
    "root_mean_squared_error": metrics.root_mean_squared_error,
    "mean_squared_error": metrics.mean_squared_error,
    "mean_absolute_error": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "log_loss": metrics.log_loss,
    "accuracy": lambda y, p, **more: metrics.accuracy_score(y, p.argmax(axis=1), **more),
    "roc_auc": lambda y, p, **more: metrics.roc_auc_score(y, p[:, 1], **more),
    "average_precision": lambda y, p, **more: metrics.average_precision_score(y, p[:, 1], **more),
}
NAMES = list(REFERENCES)


def assert_scores_its_best(model, history, X, y):
    ((name, values),) = history.items()
    reference = REFERENCES[name.removeprefix("validation_")]
    assert reference(y, scores(model, X)) == pytest.approx(values.min(), rel=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "names"), [(0, NAMES[:4]), (2, NAMES[4:]), (3, NAMES[4:6])])
def test_logged_metrics_equal_those_of_scikit_learn(classes, names, weighted):
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor
    sets = {
        name: (*base(kind, seed=seed, classes=classes), np.arange(400) % 4 if weighted else None)
        for seed, name in enumerate(["train", "validation"])
    }
    checks = dict(zip(["X_val", "y_val", "sample_weight_val"], sets["validation"], strict=True))
    history = kind(n_estimators=6, metrics=names).fit(*sets["train"], **checks).history_
    assert len(history) == 2 * len(names)
    for rounds in (1, 6):
        model = kind(n_estimators=rounds).fit(*sets["train"])
        for prefix, (X, y, weights) in sets.items():
            for name in names:
                wanted = REFERENCES[name](y, scores(model, X), sample_weight=weights)
                assert history[f"{prefix}_{name}"][rounds - 1] == pytest.approx(wanted, rel=1e-6)


@both_estimators
def test_validation_rows_alone_neither_stop_nor_change_the_fit(kind):
    (X, y), (X_val, y_val) = base(kind), base(kind, seed=1)
    plain = kind(n_estimators=100).fit(X, y)
    watched = kind(n_estimators=100).fit(X, y, X_val=X_val, y_val=y_val)
    np.testing.assert_array_equal(scores(watched, X), scores(plain, X))
    assert plain.history_ == {}


@both_estimators
def test_early_stopping_keeps_the_best_round(kind):
    X_val, y_val = base(kind, seed=1)
    model = kind(**EAGER, n_iter_no_change=4).fit(*base(kind), X_val=X_val, y_val=y_val)
    for each in (model, reloaded(model)):
        (values,) = each.history_.values()
        assert each.n_estimators_ == values.argmin() + 1 == len(values) - 4
        assert_scores_its_best(each, each.history_, X_val, y_val)


@both_estimators
def test_early_stopping_follows_the_first_metric_upwards_if_higher_is_better(kind):
    name = "r2" if kind is GradientBoostingRegressor else "roc_auc"
    model = kind(**EAGER, metrics=[name, "loss"]).fit(*base(kind))
    values = model.history_[f"validation_{name}"]
    assert model.n_estimators_ == values.argmax() + 1 == len(values) - 10


def test_early_stopping_holds_out_the_share_asked_for():
    X, y = np.arange(200)[:, None], np.arange(200)
    model = GradientBoostingRegressor(
        n_estimators=1, max_leaf_nodes=None, min_samples_leaf=1, l2_regularization=0,
        early_stopping=True, validation_fraction=0.25,
    )  # fmt: skip
    assert len(np.unique(model.fit(X, y).apply(X))) == 150  # a leaf for each training row


@both_estimators
def test_a_pipeline_scales_the_validation_rows_too(kind):
    (X, y), (X_val, y_val) = base(kind), base(kind, seed=1)
    X, X_val = 100 * X + 50, 100 * X_val + 50
    with config_context(enable_metadata_routing=True):
        model = kind(**EAGER).set_fit_request(X_val=True, y_val=True)
        steps = [("scale", StandardScaler()), ("model", model)]
        pipeline = Pipeline(steps, transform_input=["X_val"]).fit(X, y, X_val=X_val, y_val=y_val)
        assert_scores_its_best(pipeline, model.history_, X_val, y_val)


@both_estimators
def test_early_stopping_holds_out_its_own_rows_in_a_pipeline(kind):
    X, y = base(kind)
    pipeline, alone = make_pipeline(StandardScaler(), kind(**EAGER)).fit(X, y), kind(**EAGER)
    assert pipeline[-1].n_estimators_ == alone.fit(X, y).n_estimators_ < 100


@both_estimators
def test_every_callback_hears_every_round_until_one_returns_true(kind):
    heard = []
    callbacks = [lambda progress: progress.rounds_done == 3, heard.append]
    model = kind(n_estimators=9, metrics="loss").fit(*base(kind), callbacks=callbacks)
    assert model.n_estimators_ == 3
    assert [(p.rounds_done, p.n_estimators) for p in heard] == [(1, 9), (2, 9), (3, 9)]
    ((name, values),) = model.history_.items()
    assert [p.metrics[name] for p in heard] == values.tolist()


@pytest.mark.parametrize("callbacks", [print, [1]])
def test_callbacks_must_be_a_list_of_functions(callbacks):
    with pytest.raises(ValueError, match="callbacks is"):
        GradientBoostingRegressor().fit(*base(), callbacks=callbacks)


def test_a_fit_is_silent_unless_a_progress_bar_is_asked_for(capfd):
    model = GradientBoostingRegressor(n_estimators=7, metrics="r2")
    model.fit(*base())
    assert capfd.readouterr() == ("", "")
    model.set_params(verbose=1).fit(*base())
    bar = capfd.readouterr().err
    assert "7/7" in bar
    assert "train_r2" in bar


@pytest.mark.parametrize(("verdict", "rounds"), [(True, 1), (np.True_, 1), (7, 3), ("done", 3)])
def test_only_true_from_a_callback_ends_the_fit(verdict, rounds):
    model = GradientBoostingRegressor(n_estimators=3).fit(*base(), callbacks=[lambda _: verdict])
    assert model.n_estimators_ == rounds
