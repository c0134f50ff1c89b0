"""Statistics, bags, layers, stacks and pruning hold related rows out together.

Each held-out figure is compared with the score on new customers, or on later days.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit

import sapwood
from sapwood import DecisionTreeRegressor as Tree
from sapwood import GradientBoostingRegressor as Booster
from sapwood import RandomForestRegressor as Forest
from sapwood import StackingRegressor as Stack
from support import as_words, cases, reloaded, saved_bytes


def customers(count, size=5, seed=0):
    """Three columns tell customers apart, and most of the target is each one's own level."""
    rng = np.random.default_rng(seed)
    who, people = np.arange(count).repeat(size), rng.normal(size=(count, 3))
    y = (people[:, 0] + rng.normal(size=count))[who] + 0.2 * rng.normal(size=len(who))
    order = rng.permutation(len(who))
    return np.c_[people[who], rng.normal(size=len(who))][order], y[order], who[order]


def days(count, seed=0):
    """The columns drift, and neighbouring days share most of their noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count + 99, 4))).ewm(alpha=0.1).mean()[99:].to_numpy() * 4
    noise = np.convolve(rng.normal(size=count + 14), np.ones(15), "valid") / 15**0.5
    return np.c_[X, np.arange(count)], X[:, 0] + noise, np.arange(count)


X, Y, WHO = customers(120)
NEW = customers(1500, 1, seed=1)[:2]
DAILY = days(1400, seed=4)
# The training rows, the argument that relates them, and the rows that come next.
TABLES = {
    "groups": (X, Y, {"groups": WHO}, NEW),
    "time": (
        *(each[:800] for each in DAILY[:2]),
        {"time": DAILY[2][:800]},
        [each[800:] for each in DAILY[:2]],
    ),
}
on_both_tables = cases(("X", "y", "related", "new"), TABLES)


def error(model, X, y):
    return root_mean_squared_error(y, model.predict(X))


def findings(model):
    return model._as_model().findings()


FITS = {
    "forest": Forest(30, oob_score=True),
    "bagging": sapwood.BaggingRegressor(n_estimators=30, oob_score=True),
    "deep forest": sapwood.DeepForestRegressor(n_estimators=20, n_forests=2, max_layers=1),
    "deep forest, folds": sapwood.DeepForestRegressor(
        n_estimators=6, n_forests=2, max_layers=2, cv=3, min_samples_leaf=1
    ),
    "pruning": Tree(ccp_alpha="cv"),
}


@on_both_tables
@cases("model", FITS)
def test_the_held_out_score_is_that_of_the_next_rows(model, X, y, related, new):
    honest = clone(model).fit(X, y, **related)
    shuffled = clone(model).set_params(validation="shuffle").fit(X, y, **related)
    assert findings(honest)["score"] == pytest.approx(error(honest, *new), rel=0.2)
    assert findings(shuffled)["score"] < 0.7 * error(shuffled, *new)
    assert findings(honest).items() >= dict.fromkeys(related, "given").items()
    assert not findings(shuffled).keys() & related.keys()
    again = type(model)(**honest.settings_).fit(X, y, **related)
    np.testing.assert_array_equal(again.predict(new[0]), honest.predict(new[0]))


@on_both_tables
def test_a_forest_finds_related_rows_and_keeps_its_trees(X, y, related, new):
    found, plain = Forest(30, oob_score=True).fit(X, y), Forest(30).fit(X, y)
    assert findings(found).keys() >= related.keys()
    assert findings(found)["score"] == pytest.approx(error(found, *new), rel=0.2)
    np.testing.assert_array_equal(found.predict(X), plain.predict(X))
    assert "validation" not in findings(plain)


@on_both_tables
def test_a_forests_intervals_cover_the_next_rows(X, y, related, new):
    def coverage(**settings):
        model = Forest(30, oob_score=True, **settings).fit(X, y, **related)
        low, high = model.predict_interval(new[0], 0.9).T
        return np.mean((low <= new[1]) & (new[1] <= high))

    assert coverage(validation="shuffle") < 0.7 < 0.8 < coverage() < 0.98


def test_a_column_that_only_tells_customers_apart_has_no_importance():
    model = Forest(30, oob_importances=True)
    honest = model.fit(X, Y, groups=WHO).oob_importances_
    shuffled = model.set_params(validation="shuffle").fit(X, Y).oob_importances_
    assert honest[1:].max() < 0.15 < 0.5 < min(honest[0], shuffled[1:3].min())


WEIGHTS = (1 + WHO % 4 * 3 + np.arange(len(WHO)) % 2) * (np.arange(len(WHO)) % 9 > 0)


@cases(
    ("model", "weights"),
    {
        "forest": (Forest(25), None),
        "weights": (Forest(25), WEIGHTS),
        "a share": (sapwood.ExtraTreesRegressor(25, bootstrap=True, max_samples=0.5), None),
        "bagging": (sapwood.BaggingRegressor(n_estimators=25, max_samples=100), WEIGHTS),
    },
)
def test_out_of_bag_predictions_come_from_trees_that_lack_the_group(model, weights):
    model = clone(model).set_params(oob_score=True).fit(X, Y, weights, groups=WHO)
    kept = np.full(len(Y), True) if weights is None else weights > 0
    lacks = []
    for rows in pickle.loads(pickle.dumps(model)).estimators_samples_:
        times = np.bincount(rows, minlength=len(Y))
        assert pd.Series(times[kept]).groupby(WHO[kept]).nunique().max() == 1
        lacks.append(~np.isin(WHO, WHO[rows]))
    each = [tree.predict(X) for tree in model.estimators_]
    expected = np.average(each, axis=0, weights=lacks)
    np.testing.assert_allclose(model.oob_prediction_[kept], expected[kept])
    errors = [root_mean_squared_error(Y, x, sample_weight=weights) for x in (expected, 0 * Y)]
    assert findings(model)["score"] == pytest.approx(errors[0])
    assert findings(model)["constant_score"] == pytest.approx(errors[1], rel=0.03)
    assert findings(model)["held_out_rows"] == kept.sum()
    with pytest.raises(AttributeError, match="weights or groups"):
        reloaded(model).estimators_samples_  # noqa: B018


@pytest.mark.parametrize("replaces", [False, True])
@pytest.mark.parametrize(("max_samples", "rows"), [(0.25, 150), (52, 50), (1, 5)])
def test_max_samples_counts_the_rows_of_whole_groups(max_samples, rows, replaces):
    model = sapwood.BaggingRegressor(n_estimators=3, max_samples=max_samples, bootstrap=replaces)
    assert [len(x) for x in model.fit(X, Y, groups=WHO).estimators_samples_] == [rows] * 3


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_class_weights_draw_the_groups_of_a_rare_class_more_often(class_weight):
    y = WHO < 20
    model = sapwood.RandomForestClassifier(40, class_weight=class_weight, oob_score=True)
    drawn = np.concatenate(model.fit(X, y, groups=WHO).estimators_samples_)
    assert y[drawn].mean() == pytest.approx(0.5, abs=0.05)
    assert findings(model)["metric"] == "accuracy"
    right = model.oob_decision_function_.argmax(axis=1) == y
    assert right[y].mean() < 0.3  # the classes have nothing to do with the columns


@on_both_tables
def test_rows_of_weight_0_and_threads_change_nothing(X, y, related, new):
    kept, model = np.arange(len(y)) % 7 > 0, Forest(25, oob_score=True, n_jobs=1)
    some = {name: values[kept] for name, values in related.items()}
    expected = saved_bytes(clone(model).fit(X[kept], y[kept], **some))
    assert saved_bytes(model.set_params(n_jobs=3).fit(X, y, kept, **related)) == expected


@on_both_tables
def test_a_warm_start_gives_what_one_fit_would(X, y, related, new):
    model = Forest(5, warm_start=True).fit(X, y, **related)
    model.set_params(n_estimators=25, oob_score=True).fit(X, y, **related)
    assert saved_bytes(model) == saved_bytes(Forest(25, oob_score=True).fit(X, y, **related))


def test_a_warm_start_with_other_groups_has_no_out_of_bag_results():
    model = Forest(3, warm_start=True).fit(X, Y, groups=WHO).set_params(n_estimators=30)
    with pytest.raises(ValueError, match="same weights and groups"):
        model.set_params(oob_score=True).fit(X, Y, groups=WHO // 2)


def test_with_a_time_each_quarter_is_predicted_from_one_side():
    time = np.random.default_rng(0).permutation(400)
    table, quarter = time[:, None], time // 100
    model = Forest(8, oob_score=True).fit(table, quarter, time=time)
    np.testing.assert_array_equal(model.oob_prediction_, np.array([1, 2, 1, 2])[quarter])
    np.testing.assert_array_equal(
        model.predict(table), Forest(8).fit(table, quarter).predict(table)
    )


def test_with_groups_and_time_a_row_is_predicted_without_either():
    time = np.arange(len(Y)) // 20
    table, y = np.c_[X, time], Y + 3 * np.sin(time * 7)
    model = Forest(25, oob_score=True)
    each = [{"groups": WHO}, {"time": time}, {"groups": WHO, "time": time}]
    *single, both = (findings(model.fit(table, y, **given)) for given in each)
    assert both["validation"] == "groups and time"
    assert both["score"] > max(x["score"] for x in single)


def test_a_splitter_gives_a_forests_out_of_bag_results():
    model = Forest(30, oob_score=True, validation=GroupKFold(4)).fit(X, Y, groups=WHO)
    assert (findings(model)["validation"], findings(model)["folds"]) == ("splitter", 4)
    assert findings(model)["score"] == pytest.approx(error(model, *NEW), rel=0.2)
    with pytest.warns(UserWarning, match="no tree held out 150"):
        model.set_params(validation=TimeSeriesSplit(3)).fit(X, Y)
    assert np.isnan(model.oob_prediction_).tolist() == [True] * 150 + [False] * 450


@pytest.mark.parametrize("cv", ["oob", 3])
def test_a_scanners_training_features_know_nothing_of_the_rows_group(cv):
    y = np.random.default_rng(0).normal(size=120)[WHO]
    scanner = sapwood.MultiGrainedScanner([4], n_estimators=25, min_samples_leaf=1, cv=cv)
    honest = scanner.fit_transform(X, y, groups=WHO)[:, 0]
    shuffled = scanner.set_params(validation="shuffle").fit_transform(X, y)[:, 0]
    assert np.corrcoef(honest, y)[0, 1] < 0.2 < 0.6 < np.corrcoef(shuffled, y)[0, 1]


def test_a_single_tree_searches_for_nothing():
    plain, honest = (Tree(ccp_alpha="cv").fit(X, Y, groups=x) for x in (None, WHO))
    assert findings(plain)["validation"] == "shuffle"
    assert honest.get_n_leaves() < 10 < 30 < plain.get_n_leaves()
    assert error(honest, *NEW) < 0.9 * error(plain, *NEW)


@pytest.mark.parametrize("size", [6, 120], ids=["small cells", "large cells"])
@pytest.mark.parametrize("argument", ["groups", "time"])
def test_statistics_come_from_other_groups_or_periods(argument, size):
    """A level of "who" occurs in only one group or period, and a level of "town" in all of them."""
    rng, who = np.random.default_rng(0), np.arange(100).repeat(size)
    town = rng.integers(0, 40, len(who))
    own, shared = rng.normal(size=100)[who], rng.normal(size=40)[town]
    table = pd.DataFrame({"who": as_words(who), "town": as_words(town)})
    model = Booster(n_estimators=20, learning_rate=0.3, max_depth=2, category_statistics=True)
    model.set_params(metrics="root_mean_squared_error")

    def training_error(**related):
        history = model.fit(table, own + shared, **related).history_
        return history["train_root_mean_squared_error"][-1]

    assert training_error() < 0.7 * own.std()
    assert training_error(**{argument: who}) == pytest.approx(own.std(), rel=0.15)
    assert "mean(who)" not in "".join(model.export_text(tree=i) for i in range(20))


def test_statistics_need_no_second_group_beside_a_hold_out():
    table = pd.DataFrame({"town": as_words(WHO % 40)})
    model = Booster(n_estimators=9, category_statistics=True, early_stopping=True)
    assert model.fit(table, WHO % 2, groups=WHO < 40).feature_importances_.any()


def counts():
    """Each of 64 cells has a row for each class, weighted by its count. Also the true rates."""
    rng, (a, b, y) = np.random.default_rng(0), np.indices((8, 8, 2)).reshape(3, -1)
    rate = 1 / (1 + np.exp(1 - rng.normal(size=8)[a] - rng.normal(size=8)[b]))
    yes = rng.binomial(200, rate[::2]).repeat(2)
    return np.c_[a, b], y, np.where(y, yes, 200 - yes), rate


def test_counts_are_out_of_bag_case_by_case():
    table, y, weights, rate = counts()
    model = sapwood.RandomForestClassifier(60, oob_score=True)
    found = findings(model.fit(table, y, weights))
    expected = np.where(model.predict(table), rate, 1 - rate).mean()
    assert (found["validation"], found["score"]) == ("counts", pytest.approx(expected, abs=0.03))
    assert findings(model.set_params(validation="shuffle").fit(table, y, weights))["score"] < 0.6


@cases(
    "model",
    {
        "deep forest": sapwood.DeepForestClassifier(n_estimators=40, n_forests=2, max_layers=2),
        "stack": sapwood.StackingClassifier([("tree", sapwood.DecisionTreeClassifier())]),
    },
)
def test_layers_on_counts_give_each_cells_rate(model):
    table, y, weights, rate = counts()
    found = clone(model).fit(table, y, sample_weight=weights).predict_proba(table)[:, 1]
    assert root_mean_squared_error(rate, found) < 0.4 * rate.std()


def stack(**settings):
    return Stack([("memory", Tree()), ("line", Ridge())], **settings)


@on_both_tables
@pytest.mark.parametrize("is_given", [True, False])
def test_a_stack_does_not_trust_a_member_that_memorises(is_given, X, y, related, new):
    honest = stack().fit(X, y, **related if is_given else {})
    shuffled = stack(validation="shuffle").fit(X, y, **related)
    assert honest.final_estimator_.coef_[0] < 0.25 < 0.5 < shuffled.final_estimator_.coef_[0]
    assert error(honest, *new) < 0.92 * error(shuffled, *new)


def test_a_stack_with_groups_is_the_plain_stack_on_the_same_folds():
    members = [("tree", sapwood.DecisionTreeClassifier(max_depth=3)), ("none", "drop")]
    y = np.array(["z", "y", "x"])[np.digitize(Y, [-1, 1])]
    found = sapwood.StackingClassifier(members, cv=GroupKFold(3), passthrough=True)
    expected = clone(found).set_params(cv=list(GroupKFold(3).split(X, y, WHO)))
    found.fit(X, y, groups=WHO, sample_weight=WEIGHTS)
    expected.fit(X, y, sample_weight=WEIGHTS)
    np.testing.assert_array_equal(found.predict_proba(X), expected.predict_proba(X))
    assert found.classes_.tolist() == ["x", "y", "z"]
    assert isinstance(found.cv, GroupKFold)


def test_a_stacks_members_get_the_groups_and_none_learns_from_them():
    table = pd.DataFrame(X, columns=[*"abcd"]).assign(who=as_words(WHO))
    model = Stack([("forest", Forest(5)), ("line", Ridge())], passthrough=True)
    model.fit(table, Y, groups="who", time="d", sample_weight=WEIGHTS)
    alone = Forest(5).fit(table, Y, WEIGHTS, groups="who", time="d")
    assert saved_bytes(model.estimators_[0]) == saved_bytes(alone)
    np.testing.assert_array_equal(model.predict(table), model.predict(table[[*"abcd"]]))
    found = findings(reloaded(model.set_params(line="drop").fit(table, Y, groups="who")))
    assert found.items() >= {"validation": "groups", "folds": 5, "groups_name": "who"}.items()


def test_with_groups_and_time_a_stacks_folds_share_neither():
    seen, time = [], np.arange(len(Y))

    class Spy(Ridge):
        def fit(self, X, y):
            self.rows_ = X[:, 0].astype(int)
            return super().fit(X, y)

        def predict(self, X):
            seen.append((self.rows_, X[:, 0].astype(int)))
            return super().predict(X)

    Stack([("spy", Spy())], cv=3).fit(np.c_[time, X], Y, groups=WHO, time=time)
    folds = [(learnt, held) for learnt, held in seen if len(learnt) < len(Y)]
    assert sorted(np.concatenate([held for _, held in folds])) == time.tolist()
    for learnt, held in folds:
        assert not set(WHO[learnt]) & set(WHO[held])
        assert learnt.max() < held.min() or held.max() < learnt.min()


def test_a_stack_finds_a_time_in_dates_that_are_text():
    X, y, *_ = TABLES["time"]
    dates = pd.date_range("2020-01-01", periods=len(y)).strftime("%Y-%m-%d")
    table = (
        pd.DataFrame(X[:, :4], columns=[*"abcd"]).assign(day=dates).sample(frac=1, random_state=0)
    )
    found = findings(Stack([("forest", Forest(3))], cv=2).fit(table, y[table.index]))
    assert (found["time"], found["time_column"]) == ("column", 4)


def test_a_stack_takes_two_groups():
    model = Stack([("forest", Forest(5))]).fit(X, Y, groups=WHO % 2)
    assert findings(model)["folds"] == 2


def test_a_stacks_splitter_need_not_hold_out_every_row():
    folds = list(TimeSeriesSplit(2).split(X))
    model = Stack([("line", Ridge())], Ridge(), validation=TimeSeriesSplit(2)).fit(X, Y)
    held = np.concatenate([Ridge().fit(X[a], Y[a]).predict(X[b]) for a, b in folds])
    np.testing.assert_allclose(
        model.final_estimator_.coef_, Ridge().fit(held[:, None], Y[200:]).coef_
    )


@pytest.mark.parametrize(
    "settings", [{"validation": KFold(2), "cv": 3}, {"validation": "shuffle", "cv": KFold(2)}]
)
def test_a_stack_refuses_two_kinds_of_folds(settings):
    with pytest.raises(ValueError, match="Give one or the other"):
        stack(**settings).fit(X, Y)


def test_a_stack_routes_groups_to_another_librarys_member_that_asks():
    search = GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=True):
        model = Stack([("search", search), ("forest", Forest(3))]).fit(X, Y, groups=WHO)
    expected = clone(search).fit(X, Y, groups=WHO)
    assert model.estimators_[0].best_score_ == expected.best_score_
