"""The setting `validation`, and the booster's `id_feature` and `cold_start_rounds`."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold

import sapwood
from sapwood import DecisionTreeRegressor as Tree
from sapwood import GradientBoostingRegressor as Regressor
from support import cases, reloaded, saved_bytes, shop

X, Y = shop(120)
WHO = np.arange(120) // 6
TAKE_A_SPLITTER = {
    "early stopping": Regressor(n_estimators=4, early_stopping=True),
    "a pruned tree": Tree(ccp_alpha="cv"),
    "a deep forest": sapwood.DeepForestRegressor(n_estimators=6, max_layers=2, n_forests=2),
}
OUT_OF_BAG = {
    "a forest": sapwood.RandomForestRegressor(30, oob_score=True),
    "bagging": sapwood.BaggingRegressor(n_estimators=30, oob_score=True),
}
STACK = {"a stack": sapwood.StackingRegressor([("tree", Tree(max_depth=3))])}


def with_validation(model, validation):
    return clone(model).set_params(validation=validation)


@cases("model", TAKE_A_SPLITTER | OUT_OF_BAG | STACK)
def test_shuffle_ignores_the_groups_and_the_time(model):
    shuffles = with_validation(model, "shuffle")
    given = saved_bytes(found := clone(shuffles).fit(X, Y, groups=WHO, time=WHO % 7))
    assert given == saved_bytes(shuffles.fit(X, Y))
    assert reloaded(found).validation == "shuffle"


@cases("model", TAKE_A_SPLITTER | STACK)
def test_a_splitter_is_given_the_groups(model):
    folds = list(GroupKFold(3).split(X, Y, WHO))
    found, listed, other = (
        with_validation(model, each).fit(X, Y, groups=WHO)
        for each in (GroupKFold(3), folds, [(b, a) for a, b in folds])
    )
    assert saved_bytes(found) == saved_bytes(listed) != saved_bytes(other)


@cases("model", TAKE_A_SPLITTER)
def test_a_splitter_is_kept_by_all_but_a_model_file(model):
    found = with_validation(model, KFold(3)).fit(X, Y)
    for each in (found, pickle.loads(pickle.dumps(found))):
        assert each.settings_["validation"].n_splits == 3
        for again in (clone(each), type(model)(**each.settings_)):
            np.testing.assert_array_equal(again.fit(X, Y).predict(X), found.predict(X))
    loaded = reloaded(found)
    assert loaded.validation == loaded.settings_["validation"] == "auto"
    np.testing.assert_array_equal(loaded.predict(X), found.predict(X))


@pytest.mark.parametrize("validation", ["shuffle", KFold(2)], ids=str)
def test_the_settings_of_a_tuned_booster_refit_it_with_no_warning(validation):
    found = Regressor(validation=validation, learning_rate=0.7, max_depth=2).fit(X, Y)
    assert found.settings_["validation"] is validation or validation == "shuffle"
    again = Regressor(**found.settings_).fit(X, Y)
    np.testing.assert_array_equal(again.predict(X), found.predict(X))


@cases(
    ("model", "given", "message"),
    {
        "a word": (Regressor(validation="kfold"), {}, "must be 'auto', 'shuffle', or a splitter"),
        "a number": (Tree(validation=5), {}, "validation is 5, but it must be"),
        "X_val": (Regressor(validation=KFold()), {"X_val": X, "y_val": Y}, "X_val is given"),
        "no folds": (Regressor(validation=[]), {}, "validation gave no folds"),
        "a far row": (Regressor(validation=[([0], [120])]), {}, "row numbers below 120"),
        "no groups": (Regressor(validation=GroupKFold()), {}, "'groups' parameter"),
        "two splitters": (Tree(ccp_alpha="cv", cv=KFold(), validation=KFold()), {}, "one or the"),
        "layers": (sapwood.DeepForestRegressor(cv=3, validation=KFold()), {}, "one or the other"),
    },
)
def test_a_bad_or_conflicting_validation_is_refused(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y, **given)


@pytest.mark.parametrize(
    "model",
    [
        Regressor(n_estimators=2, validation="shuffle"),
        Regressor(n_estimators=2, validation=KFold()),
        Tree(validation=KFold()),
        sapwood.RandomForestRegressor(2, validation="shuffle"),
    ],
    ids=str,
)
def test_validation_warns_if_no_rows_are_held_out(model):
    with pytest.warns(UserWarning, match="validation=.* has no effect"):
        model.fit(X, Y)


def test_id_feature_is_recorded_by_position_and_shown_by_name():
    by_name, by_position = (
        Regressor(n_estimators=3, id_feature=x, cold_start_rounds=1).fit(X, Y) for x in ("town", 1)
    )
    assert saved_bytes(by_name) == saved_bytes(by_position)
    assert by_name._fitted.settings["id_feature"] == 1
    assert by_position.settings_["id_feature"] == reloaded(by_name).id_feature == "town"
    plain = Regressor(n_estimators=3).fit(X, Y).settings_
    assert plain["id_feature"] is plain["cold_start_rounds"] is None


@cases(
    ("changes", "message"),
    {
        "no rounds": ({"cold_start_rounds": "auto"}, "Give both, or neither"),
        "no column": ({"id_feature": None}, "Give both, or neither"),
        "negative rounds": ({"cold_start_rounds": -1}, "cold_start_rounds is -1"),
        "an unknown name": ({"id_feature": "city"}, "id_feature needs columns that X lacks"),
        "a far position": ({"id_feature": 4}, "positions from 0 to 3"),
        "a list": ({"id_feature": ["town"]}, "a column's name or position"),
        "the groups": ({"id_feature": "noise"}, "the column that groups names"),
        "dart": ({"booster": "dart"}, "a booster other than 'tree'"),
        "interactions": ({"interaction_cst": "pairwise"}, "cannot go with interaction_cst"),
        "a sign": ({"id_feature": "size", "monotonic_cst": {"size": 1}}, "monotonic_cst on that"),
    },
)
def test_bad_or_conflicting_cold_start_settings_are_refused(changes, message):
    model = Regressor(n_estimators=3, id_feature="town", cold_start_rounds=1).set_params(**changes)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y, groups="noise")


def test_a_pickle_that_lacks_the_arguments_takes_their_defaults():
    names = ("validation", "id_feature", "cold_start_rounds")
    state = Regressor(n_estimators=2).fit(X, Y).__getstate__()
    (old := Regressor.__new__(Regressor)).__setstate__(
        {name: value for name, value in state.items() if name not in names}
    )
    assert [old.get_params()[name] for name in names] == ["auto"] * 3
