"""An ordered categorical gives the model that its codes would, and is matched by value."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier

import sapwood as sw
from support import cases, reloaded, saved_bytes, scores

RATINGS = ["D", "CCC", "B", "BB", "BBB", "A", "AA", "AAA"]
SEEN = [1, 2, 3, 5, 6]  # so the lowest, the highest and one between are only declared
FEW = {"n_estimators": 6, "random_state": 0}
BOOSTS = {"max_depth": 3, "learning_rate": 0.5, **FEW}


def frame(codes, debt):
    rating = pd.Categorical.from_codes(codes, RATINGS, ordered=True)
    return pd.DataFrame({"rating": rating, "debt": debt})


def as_codes(X):
    return X.assign(rating=X["rating"].cat.codes.where(X["rating"].notna()))


RNG = np.random.default_rng(0)
CODES = RNG.choice([*SEEN, -1], 300)
X = frame(CODES, CODES + RNG.normal(0, 3, 300))
Y = np.where(CODES < 0, 4, CODES + 3 * (CODES == 2)) + X["debt"].to_numpy() / 9
NEW = frame(np.arange(45) % 9 - 1, np.arange(45) % 5 * 2.0)

MODELS = {
    "booster": sw.GradientBoostingRegressor(monotonic_cst={"rating": 1}, **BOOSTS),
    "symmetric": sw.GradientBoostingClassifier(grow_policy="symmetric", **BOOSTS),
    "exact": sw.GradientBoostingRegressor(split_method="exact", **BOOSTS),
    "dart": sw.GradientBoostingRegressor(booster="dart", drop_rate=0.5, **BOOSTS),
    "statistics": sw.GradientBoostingRegressor(category_statistics=True, **BOOSTS),
    "cart": sw.DecisionTreeRegressor(max_depth=4, monotonic_cst={"rating": 1}),
    "surrogates": sw.DecisionTreeClassifier(max_surrogates=1, ccp_alpha="cv", cv=3),
    "forest": sw.RandomForestRegressor(max_depth=4, oob_score=True, n_estimators=30),
    "extra trees": sw.ExtraTreesClassifier(max_depth=4, **FEW),
    "bagging": sw.BaggingRegressor(max_features=1, **FEW),
    "adaboost": sw.AdaBoostClassifier(**FEW),
}


def fit(model, table):
    return clone(model).fit(table, Y > 4.5 if is_classifier(model) else Y)


@cases("model", MODELS)
def test_it_learns_and_explains_as_its_codes_do(model):
    ordered, numbers = fit(model, X), fit(model, as_codes(X))
    assert ordered.feature_importances_[0] > 0
    wanted = scores(numbers, as_codes(NEW))
    np.testing.assert_array_equal(scores(ordered, NEW), wanted)
    np.testing.assert_array_equal(scores(reloaded(ordered), NEW), wanted)
    records = NEW.to_dict("records")
    assert list(map(ordered.predict_one, records)) == numbers.predict(as_codes(NEW)).tolist()
    np.testing.assert_array_equal(
        ordered.explain(NEW).values, numbers.explain(as_codes(NEW)).values
    )


@pytest.mark.parametrize("name", ["symmetric", "surrogates", "extra trees"])
@pytest.mark.parametrize("run", ["run_onnx", "run_treelite", "run_sql", "run_json"])
def test_exports_place_every_level(name, run):
    exporting = pytest.importorskip("exporting")
    exporting.assert_agrees(getattr(exporting, run), fit(MODELS[name], X), NEW)


def test_a_deep_forest_learns_as_from_the_codes():
    model = sw.DeepForestRegressor(n_estimators=5, max_layers=2, random_state=0)
    wanted = fit(model, as_codes(X)).predict(as_codes(NEW))
    np.testing.assert_array_equal(fit(model, X).predict(NEW), wanted)


@pytest.mark.parametrize("step", [1, -1])
def test_a_saved_stack_hands_each_member_the_column_as_it_takes_it(step):
    members = [("c45", sw.C45Classifier()), ("cart", sw.DecisionTreeClassifier(max_depth=4))]
    stack = fit(sw.StackingClassifier(members[::step], cv=2), X)
    wanted = stack.predict_proba(NEW)
    np.testing.assert_allclose(reloaded(stack).predict_proba(NEW), wanted)
    assert list(map(stack.predict_one, NEW.to_dict("records"))) == stack.predict(NEW).tolist()


def test_a_stack_passes_the_order_through_to_its_final_estimator():
    members = [("stump", sw.DecisionTreeRegressor(max_depth=1))]
    final = sw.GradientBoostingRegressor(monotonic_cst=[0, 1, 0], **BOOSTS)
    stack = sw.StackingRegressor(members, final, passthrough=True, cv=2)
    wanted, stack = fit(stack, as_codes(X)).predict(as_codes(NEW)), fit(stack, X)
    np.testing.assert_array_equal(stack.predict(NEW), wanted)
    np.testing.assert_array_equal(reloaded(stack).predict(NEW), wanted)


def test_levels_are_matched_by_value_and_an_undeclared_one_is_missing():
    model = fit(sw.GradientBoostingRegressor(**BOOSTS), X)
    words = [None if pd.isna(x) else x for x in NEW["rating"]]
    for table in (
        NEW.assign(rating=words),
        NEW.assign(rating=[x or "unrated" for x in words]),
        NEW.assign(rating=NEW["rating"].cat.reorder_categories(RATINGS[::-1])),
        pl.DataFrame(
            {"debt": NEW["debt"], "rating": pl.Series(words, dtype=pl.Enum(sorted(RATINGS)))}
        ),
        pa.table({"rating": pa.array(words).dictionary_encode(), "debt": NEW["debt"]}),
    ):
        np.testing.assert_array_equal(model.predict(table), model.predict(NEW))


def test_numbered_levels_keep_their_declared_order_and_not_that_of_their_values():
    months = pd.CategoricalDtype([10, 11, 12, 1, 2, 3], ordered=True)
    table = pd.DataFrame({"month": [10, 11, 12, 1] * 5}).astype(months)
    model = sw.DecisionTreeRegressor().fit(table, [0, 1, 2, 3] * 5)
    assert model.predict(pd.DataFrame({"month": [3, 10, 2]})).tolist() == [3, 0, 3]
    assert model.is_categorical_.tolist() == [True]


def test_a_column_with_no_values_still_takes_its_levels():
    model = fit(sw.DecisionTreeRegressor(max_depth=2), frame([-1] * len(X), X["debt"]))
    assert model.predict(NEW).tolist() == model.predict(NEW.assign(rating=None)).tolist()


def test_splits_read_as_comparisons_of_levels():
    table = frame([0, 1, 2, 3, 4, 5, 6, 7], 0.0)
    model = sw.DecisionTreeRegressor().fit(table, [0, 0, 0, 5, 5, 9, 9, 9])
    text = model.export_text()
    for phrase in ("rating <= B", "rating >= BB", "BB <= rating <= BBB", "rating >= A"):
        assert phrase in text
    assert model.tree_.threshold[0] == 2.5


@pytest.mark.parametrize("settings", [{}, {"split_method": "exact"}, {"booster": "dart"}], ids=str)
def test_a_warm_start_goes_on_in_the_first_order(settings):
    model = sw.GradientBoostingRegressor(**BOOSTS, **settings)
    resumed = fit(clone(model).set_params(n_estimators=3, warm_start=True), X)
    turned = X.assign(rating=X["rating"].cat.reorder_categories(RATINGS[::-1]))
    resumed.set_params(n_estimators=6).fit(turned, Y)
    np.testing.assert_array_equal(resumed.predict(NEW), fit(model, X).predict(NEW))
    with pytest.raises(ValueError, match="'rating' holds 'NR', which has no place"):
        resumed.set_params(n_estimators=7).fit(X.assign(rating="NR"), Y)


def test_a_linear_booster_has_a_term_for_each_level_and_no_constraint():
    model = sw.GradientBoostingRegressor(booster="linear", n_estimators=20)
    unordered = fit(model, X.assign(rating=X["rating"].cat.as_unordered()))
    in_turn = fit(model, X.assign(rating=X["rating"].cat.reorder_categories(sorted(RATINGS))))
    np.testing.assert_allclose(in_turn.predict(NEW), unordered.predict(NEW))
    with pytest.raises(ValueError, match="each category a term of its own"):
        fit(model.set_params(monotonic_cst={"rating": 1}), X)


def test_c45_gives_each_level_a_branch_as_it_does_without_the_order():
    unordered = X.assign(rating=X["rating"].cat.as_unordered())
    for model in (sw.C45Classifier(), sw.BaggingClassifier(sw.C45Classifier(), **FEW)):
        assert saved_bytes(fit(model, X)) == saved_bytes(fit(model, unordered))


def batches_of(*ratings):
    tables = [pd.DataFrame({"rating": each}) for each in ratings]
    return sw.Dataset.from_batches(lambda: ((x, np.arange(len(x))) for x in tables))


def ordered(*levels):
    return pd.Categorical(levels, levels, ordered=True)


def test_a_dataset_keeps_the_order(tmp_path):
    model, data = sw.GradientBoostingRegressor(**BOOSTS), sw.Dataset(X, Y)
    data.save(tmp_path / "data")
    wanted = saved_bytes(fit(model, X))
    for same in (
        sw.Dataset.load(tmp_path / "data"),
        pickle.loads(pickle.dumps(data)),
        sw.Dataset(X.astype({"rating": object}), Y, reference=data),
        sw.Dataset.from_batches(
            lambda: ((X[i : i + 70], Y[i : i + 70]) for i in range(0, 300, 70))
        ),
    ):
        assert saved_bytes(model.fit(same)) == wanted


def test_batches_that_list_some_levels_each_are_joined_into_one_order():
    model = sw.GradientBoostingRegressor(min_samples_leaf=1, **BOOSTS)
    gaps = pd.array([None], "Int64")
    data = batches_of(gaps, ordered("mid", "top"), ["low", "top"], ordered("base", "low", "mid"))
    levels = ["base", "low", "mid", "top"]
    joined = pd.Categorical([None, "mid", "top", "low", "top", *levels[:3]], levels, ordered=True)
    wanted = saved_bytes(model.fit(pd.DataFrame({"rating": joined}), [0, 0, 1, 0, 1, 0, 1, 2]))
    assert saved_bytes(model.fit(data)) == wanted


@cases(
    ("second", "message"),
    {
        "a conflict": (ordered("top", "low"), "disagree on whether"),
        "a tie": (ordered("mid", "top"), "no part says whether '(low|mid)' is below '(low|mid)'"),
        "an undeclared level": (["mid"], "no part says whether"),
    },
)
def test_batches_that_leave_no_one_order_are_refused(second, message):
    with pytest.raises(ValueError, match=f"column 'rating' of X is ordered, but .*{message}"):
        batches_of(ordered("low", "top"), second)
