"""Tables that are binned once, and cross-validation round by round."""

import pickle
import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

import sapwood
from sapwood import (
    Dataset,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
)
from support import base, both_estimators, cases, mixed, saved_bytes

X, Y = mixed(GradientBoostingRegressor)
X["rare"] = np.where(np.arange(400) % 17 == 0, Y, 0)
WEIGHTS = np.arange(400) % 3


@cases(
    ("model", "y", "per_row"),
    {
        "numbers": (GradientBoostingRegressor(), Y, {"sample_weight": WEIGHTS, "offset": Y / 2}),
        "targets": (GradientBoostingRegressor(), np.c_[Y, -Y], {}),
        "text": (
            GradientBoostingClassifier(class_weight="balanced"),
            np.where(Y > 0, "up", "down"),
            {},
        ),
        "booleans": (GradientBoostingClassifier(), Y > 0, {"sample_weight": WEIGHTS}),
        "large labels": (GradientBoostingClassifier(), 2**62 + (Y > 0), {}),
        "objects": (GradientBoostingRegressor(grow_policy="symmetric"), Y.astype(object), {}),
        "queries": (GradientBoostingRanker(), Y.clip(0).round(), {"qid": np.arange(400) % 7}),
    },
)
def test_a_dataset_gives_the_model_of_its_table_also_after_saving(model, y, per_row, tmp_path):
    model = clone(model).set_params(n_estimators=3, min_samples_leaf=5)
    data = Dataset(X, y, max_bins=300, **per_row)
    data.save(tmp_path / "data")
    wanted = saved_bytes(clone(model).set_params(max_bins=300).fit(X, y, **per_row))
    for copy in (data, data, Dataset.load(tmp_path / "data"), pickle.loads(pickle.dumps(data))):
        assert saved_bytes(model.fit(copy)) == wanted


def test_a_dataset_does_not_depend_on_its_table_once_it_is_made():
    table, y = base()
    data, wanted = Dataset(table, y), saved_bytes(GradientBoostingRegressor().fit(table, y))
    table[:], y[:] = 0, 0
    assert saved_bytes(GradientBoostingRegressor().fit(data)) == wanted
    assert data.shape == (400, 4)


def test_a_dataset_serves_early_stopping_validation_rows_and_warm_starts():
    table = X.round(0).fillna({"b, km": "gap"})
    table["b, km"] = table["b, km"].str[:2]  # every fold has every value, so the same bins
    table[["a[0]", "年龄", "c<1", "rare"]] = table[["a[0]", "年龄", "c<1", "rare"]].clip(-1, 1)
    data = Dataset(table, Y)
    for given in ({}, {"X_val": table[:99], "y_val": Y[:99]}):
        model = GradientBoostingRegressor(n_estimators=9, early_stopping=True)
        resumed = (
            clone(model)
            .set_params(n_estimators=4, warm_start=True)
            .fit(data, **given)
            .set_params(n_estimators=9)
        )
        assert saved_bytes(resumed.fit(data, **given)) == saved_bytes(model.fit(table, Y, **given))


def test_what_a_dataset_cannot_do_is_refused_by_name():
    data, model = Dataset(X, Y), GradientBoostingRegressor(n_estimators=2).fit(X[:99], Y[:99])
    for settings, message in [
        ({"split_method": "exact"}, "only bins"),
        ({"booster": "linear"}, "only bins"),
        ({"max_bins": 9}, "max_bins is not what"),
        ({"categorical_features": ["rare"]}, "categorical_features is not what"),
    ]:
        with pytest.raises(ValueError, match=message):
            GradientBoostingRegressor(**settings).fit(data)
    with pytest.raises(ValueError, match="y must be given to that"):
        model.fit(data, Y)
    with pytest.raises(ValueError, match="warm_start cannot go on"):
        model.set_params(warm_start=True, n_estimators=4).fit(data)
    for call in (model.predict, lambda x: sapwood.DecisionTreeRegressor().fit(x, Y)):
        with pytest.raises(TypeError, match="only bins"):
            call(data)


def test_a_damaged_dataset_is_refused_or_harmless_even_under_a_correct_checksum(tmp_path):
    rows = np.arange(40)
    table = pd.DataFrame({"x": rows % 5, "rare": rows == 7, "city": np.array(["a", "b"])[rows % 2]})
    Dataset(table, np.array(["no", "yes"])[rows % 2]).save(path := tmp_path / "data")
    whole = path.read_bytes()
    with pytest.raises(ValueError, match="not a Sapwood model"):
        sapwood.load(path)
    refused = 0
    for place in range(len(whole) - 4):
        damaged = bytearray(whole)
        damaged[place] ^= 0x51
        for spoilt in (whole[:place], damaged):
            path.write_bytes(spoilt)
            with pytest.raises(ValueError, match="dataset file"):
                Dataset.load(path)
        path.write_bytes(damaged[:-4] + zlib.crc32(damaged[:-4]).to_bytes(4, "little"))
        try:
            GradientBoostingClassifier(n_estimators=1, min_samples_leaf=1).fit(Dataset.load(path))
        except ValueError:
            refused += 1
    assert refused > 100


def learnt(estimator, table):
    """All of a booster but its findings, which say where its validation rows came from."""
    model = estimator._fitted.model
    trees = list(map(model.tree, range(model.trees())))
    ends = estimator.predict_interval(table) if not model.classes() else None
    fields = model.settings(), model.schema(), model.classes(), model.base_scores(), model.history()
    return *fields, trees, ends


@both_estimators
@pytest.mark.parametrize(
    "splitter",
    [
        3,
        ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0),
        TimeSeriesSplit(3),
        GroupKFold(2),
    ],
    ids=lambda x: type(x).__name__,
)
def test_cv_gives_the_mean_and_spread_of_separate_fits(kind, splitter):
    table, y = mixed(kind)
    groups = np.arange(400) % 6 if isinstance(splitter, GroupKFold) else None
    model = kind(n_estimators=25, learning_rate=0.4, subsample=0.8, metrics="loss")
    result = sapwood.cv(model, table, y, splitter, sample_weight=WEIGHTS, groups=groups)
    if splitter == 3:
        splitter = (StratifiedKFold if kind is GradientBoostingClassifier else KFold)(
            3, shuffle=True, random_state=0
        )
    fits = [
        clone(model).fit(
            table.iloc[a],
            y[a],
            WEIGHTS[a],
            X_val=table.iloc[b],
            y_val=y[b],
            sample_weight_val=WEIGHTS[b],
        )
        for a, b in (map(np.sort, pair) for pair in splitter.split(table, y, groups))
    ]
    np.testing.assert_equal(
        *([learnt(x, table) for x in each] for each in (result.estimators, fits))
    )
    for name in fits[0].history_:
        np.testing.assert_allclose(
            result.mean[name], np.mean([x.history_[name] for x in fits], axis=0)
        )
        np.testing.assert_allclose(
            result.std[name], np.std([x.history_[name] for x in fits], axis=0)
        )
    assert result.best_round == next(iter(result.mean.values())).argmin() + 1 < 25
    assert not hasattr(model, "n_estimators_")


def test_cv_stops_all_folds_together_when_their_mean_stops_rising():
    table, y = base(GradientBoostingClassifier)
    model = GradientBoostingClassifier(
        n_estimators=999, early_stopping=True, n_iter_no_change=5, metrics="roc_auc"
    )
    heard = []
    result = sapwood.cv(model, Dataset(sparse.csr_array(table), y), callbacks=[heard.append])
    mean = result.mean["validation_roc_auc"]
    assert result.best_round == mean.argmax() + 1 == len(mean) - 5
    assert {each.n_estimators_ for each in result.estimators} == {len(mean)}
    np.testing.assert_allclose([x.metrics["validation_roc_auc"] for x in heard], mean)


def test_cv_keeps_a_rankers_queries_whole():
    rows = {"X": X, "y": Y.clip(0).round(), "qid": np.arange(400) % 20}
    assert (
        sapwood.cv(GradientBoostingRanker(n_estimators=9), **rows).mean["validation_ndcg@10"][-1]
        > 0.8
    )
    with pytest.raises(ValueError, match="one query on both sides"):
        sapwood.cv(GradientBoostingRanker(), cv=[(range(200), range(200, 400))], **rows)


@pytest.mark.parametrize(
    "folds", [[], [([0, 0], [1])], [([0], [400])], [([0], [])], [([0.5], [1])]], ids=str
)
def test_bad_folds_are_refused(folds):
    with pytest.raises(ValueError, match=r"cv (gave|must give)"):
        sapwood.cv(GradientBoostingRegressor(), X, Y, folds)


def test_cv_balances_classes_on_each_folds_training_rows_alone():
    y, fold = Y > 1, (np.arange(300), np.arange(300, 400))
    model = GradientBoostingClassifier(n_estimators=3, class_weight="balanced")
    found = sapwood.cv(model, X, y, [fold]).estimators[0]
    np.testing.assert_array_equal(
        found.predict_proba(X), model.fit(X[:300], y[:300]).predict_proba(X)
    )
    with pytest.raises(ValueError, match="all have weight 0"):
        sapwood.cv(model, X, y, [fold], sample_weight=np.arange(400) < 300)


def test_a_dataset_with_a_reference_serves_for_validation_and_for_going_on():
    first = Dataset(X[:300], Y[:300], max_bins=40)
    rest = pickle.loads(pickle.dumps(Dataset(X[300:][X.columns[::-1]], Y[300:], reference=first)))
    model = GradientBoostingRegressor(n_estimators=5)
    wanted = saved_bytes(model.fit(first, X_val=X[300:], y_val=Y[300:]))
    assert saved_bytes(model.fit(first, X_val=rest)) == wanted
    model.set_params(warm_start=True, n_estimators=8, metrics="r2").fit(rest)
    assert model.history_["train_r2"][-1] == pytest.approx(model.score(X[300:], Y[300:]))
    with pytest.raises(ValueError, match="as its reference"):
        clone(model).fit(first, X_val=Dataset(X[300:], Y[300:]))


def test_the_default_folds_are_not_misled_by_sorted_rows():
    model, name = GradientBoostingRegressor(n_estimators=40), "validation_root_mean_squared_error"
    found, expected = (
        sapwood.cv(model, X.iloc[order], Y[order]).mean[name][-1]
        for order in (np.argsort(Y), np.arange(len(Y)))
    )
    assert found == pytest.approx(expected, rel=0.1)
