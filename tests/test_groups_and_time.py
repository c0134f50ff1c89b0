"""The arguments `groups` and `time` of `fit`, `cv` and `Dataset`."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sapwood
from sapwood import Dataset, DecisionTreeRegressor
from sapwood import GradientBoostingRegressor as Regressor
from support import FAMILIES, as_words, cases, reloaded, saved_bytes, scores, shop

ROWS = 200
RNG = np.random.default_rng(0)
WHO, WHEN = RNG.integers(0, 25, ROWS), RNG.integers(0, 40, ROWS)
DAYS = pd.Series(pd.Timestamp("2024-03-10") + pd.to_timedelta(WHEN, "D"))
X = pd.DataFrame({"a": RNG.normal(size=ROWS), "who": as_words(WHO), "when": WHEN, "b": WHO % 3})
Y = (X["a"] - X["b"] + WHEN / 10).to_numpy()
LEARNT = X.drop(columns="who")
STOPS = Regressor(n_estimators=3, early_stopping=True, n_jobs=1)
FEW = Regressor(n_estimators=3, n_jobs=1)
EVERY = FAMILIES | {"scanner": sapwood.MultiGrainedScanner([1], n_estimators=3)}


def sides(fit):
    """The training rows and the held-out rows of each booster that `fit(model, y)` runs."""
    seen = []

    def note(y_true, *_, **__):
        seen.append(y_true.astype(int))
        return 0.0

    model = clone(STOPS).set_params(
        n_estimators=1, metrics=[sapwood.Metric(note, higher_is_better=True)]
    )
    fit(model, np.arange(ROWS))
    return list(zip(seen[1::2], seen[::2], strict=True))


def held_out(table=LEARNT, **related):
    ((_, held),) = sides(lambda model, y: model.fit(table, y, **related))
    return held.tolist()


def test_early_stopping_holds_out_whole_groups_and_the_latest_rows():
    held = np.isin(np.arange(ROWS), held_out(groups=WHO))
    assert 10 < held.sum() < 35
    assert not set(WHO[held]) & set(WHO[~held])
    held = np.isin(np.arange(ROWS), held_out(time=WHEN))
    assert 10 < held.sum() < 35
    assert WHEN[held].min() > WHEN[~held].max()


@cases(
    "groups",
    {
        "text": as_words(WHO),
        "floats": WHO / -7,
        "a list": WHO.tolist(),
        "long ids": [10**30 + int(x) for x in WHO],
        "tuples": [(x // 5, str(x % 5)) for x in WHO],
        "mixed types": np.array([x if x % 2 else str(x) for x in WHO.tolist()], object),
        "a MultiIndex": pd.MultiIndex.from_arrays([WHO // 5, WHO % 5]),
        "categories": pd.Series(WHO, dtype="category"),
        "dates": WHO.astype("M8[D]"),
        "polars": pl.Series(as_words(WHO)),
        "Arrow": pa.array(WHO),
    },
)
def test_groups_of_any_kind_hold_out_the_same_rows(groups):
    assert held_out(groups=groups) == held_out(groups=WHO)


LEVELS = [f"week {x}" for x in range(40)]  # in which 10 comes after 9
ZONED = DAYS.dt.tz_localize("UTC")
TIMES = {
    "floats": WHEN / 3 - 5,
    "integers past a double": WHEN + 2**60,
    "dates": DAYS,
    "an index": pd.DatetimeIndex(DAYS),
    "date objects": [x.date() for x in DAYS],
    "zoned": ZONED.dt.tz_convert("America/New_York"),
    "periods": pd.Period("2020-01", "M") + pd.Series(WHEN),
    "durations": WHEN.astype("m8[h]"),
    "ordered categories": pd.Categorical.from_codes(WHEN, LEVELS, ordered=True),
    "numbered categories": pd.Series(WHEN, dtype="category"),
    "ISO text": DAYS.dt.strftime("%Y-%m-%d"),
    "ISO text in several zones": [
        x.astimezone(dt.timezone(dt.timedelta(hours=23 - row % 47))).isoformat()
        for row, x in enumerate(ZONED)
    ],
    "polars": pl.Series(DAYS.to_numpy()),
    "a polars Enum": pl.Series(np.array(LEVELS)[WHEN], dtype=pl.Enum(LEVELS)),
    "Arrow": pa.array(DAYS),
}


@cases("time", TIMES)
def test_a_time_of_any_kind_holds_out_the_same_rows(time):
    assert held_out(time=time) == held_out(time=WHEN)


@cases("convert", {"pandas": pd.DataFrame, "polars": pl.from_pandas, "Arrow": pa.table})
@pytest.mark.parametrize("kind", ["dates", "ISO text", "ordered categories"])
def test_named_columns_hold_out_the_rows_that_their_values_do(convert, kind):
    table = X.assign(when=TIMES[kind])
    if kind == "ordered categories" and convert is pl.from_pandas:
        table = pl.from_pandas(X).with_columns(when=TIMES["a polars Enum"])
    else:
        table = convert(table)
    assert held_out(table, groups="who", time="when") == held_out(groups=WHO, time=WHEN)


@cases("model", EVERY)
def test_a_column_of_groups_is_not_learnt_from_and_not_needed(model):
    table, y = shop(120)
    table = table[["size", "noise"]] if model is EVERY["scanner"] else table
    y = np.where(y > 10, "dear", "cheap") if is_classifier(model) else y
    more = {"qid": np.arange(120) // 4} if hasattr(model, "max_rank") else {}
    whole = table.copy()
    whole.insert(1, "who", who := as_words(np.arange(120) // 8))
    named = clone(model).fit(whole, y, groups="who", time="noise", **more)
    given = clone(model).fit(table, y, groups=who, time=table["noise"], **more)
    assert named.feature_names_in_.tolist() == list(table)
    outputs = type(model).transform if model is EVERY["scanner"] else scores
    for found in (outputs(named, whole), outputs(reloaded(named), table)):
        np.testing.assert_array_equal(found, outputs(given, table))
    findings = named._as_model().findings()
    assert (findings["groups_name"], findings["time_column"]) == ("who", table.shape[1] - 1)


def test_a_column_of_groups_is_harmless_wherever_rows_are_given():
    model = clone(STOPS).fit(X, Y, groups="who", X_val=X, y_val=Y)
    assert saved_bytes(model) == saved_bytes(
        clone(STOPS).fit(X, Y, groups="who", X_val=LEARNT, y_val=Y)
    )
    assert model.score(X, Y) == model.score(LEARNT, Y)
    assert model.predict_one(X.iloc[0].to_dict()) == model.predict(LEARNT)[0]
    np.testing.assert_array_equal(model.shap_values(X), model.shap_values(LEARNT))
    model.set_params(warm_start=True, n_estimators=5, early_stopping=False)
    assert model.fit(X, Y, groups="who").n_estimators_ == 5


BY_NAME = {"monotonic_cst": {"b": 1}, "categorical_features": ["when"]}


@cases(
    ("model", "by_name", "as_passed"),
    {
        "positions": (
            FEW,
            BY_NAME | {"interaction_cst": [["a", "b"]]},
            {"monotonic_cst": {3: 1}, "categorical_features": [2], "interaction_cst": [[0, 1, 3]]},
        ),
        "masks": (
            DecisionTreeRegressor(max_depth=4),
            BY_NAME,
            {"monotonic_cst": [0, 0, 0, 1], "categorical_features": [False, True, True, False]},
        ),
        "a forest": (
            sapwood.RandomForestRegressor(3),
            BY_NAME,
            {"monotonic_cst": [0, 0, 0, 1], "categorical_features": ["who", "when"]},
        ),
        "an id": (
            clone(FEW).set_params(cold_start_rounds=1),
            {"id_feature": "b"},
            {"id_feature": 3},
        ),
    },
)
def test_settings_count_the_columns_as_they_were_passed(model, by_name, as_passed):
    found = clone(model).set_params(**as_passed).fit(X, Y, groups="who")
    wanted = clone(model).set_params(**by_name).fit(LEARNT, Y, groups=WHO)
    again = type(model)(**found.settings_).fit(X, Y, groups="who")
    for each in (wanted, again):
        np.testing.assert_array_equal(found.predict(X), each.predict(X))


GAP = np.arange(ROWS) == 7
BAD = {
    "short groups": ({"groups": WHO[1:]}, r"groups has shape \(199,\)"),
    "short time": ({"time": DAYS[1:]}, r"time has shape \(199,\)"),
    "two columns": ({"groups": np.c_[WHO, WHO]}, r"groups has shape \(200, 2\)"),
    "a missing group": ({"groups": np.where(GAP, np.nan, WHO)}, "groups holds NaN in row 7"),
    "a missing name": ({"groups": X["who"].mask(GAP)}, "groups holds .* in row 7"),
    "a missing time": ({"time": DAYS.mask(GAP)}, "time has a missing value in row 7"),
    "one group": ({"groups": np.zeros(ROWS)}, "only one group"),
    "one time": ({"time": np.zeros(ROWS)}, "only one time"),
    "one group with weight": ({"groups": GAP, "sample_weight": ~GAP}, "only one group"),
    "an unknown name": ({"groups": "whom"}, "groups needs columns that X lacks: 'whom'"),
    "an unknown time": ({"time": "then"}, "time needs columns that X lacks: 'then'"),
    "no names": ({"X": LEARNT.to_numpy(), "time": "when"}, "columns of X have no names"),
    "the only column": ({"X": X[["who"]], "groups": "who"}, "the only column of X"),
    "plain text": ({"time": "who"}, "time column 'who' holds text that is not dates"),
    "misaligned groups": ({"groups": X["who"][::-1]}, "same index in different orders"),
    "a misaligned time": ({"time": DAYS[::-1]}, "same index in different orders"),
}


@cases(("given", "message"), BAD)
@cases(
    "fit",
    {
        "a booster": FEW.fit,
        "a tree": DecisionTreeRegressor().fit,
        "a stack": FAMILIES["StackingRegressor"].fit,
        "a Dataset": Dataset,
        "cv": lambda **given: sapwood.cv(FEW, **given),
    },
)
def test_bad_groups_and_times_are_refused(fit, given, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "y": Y} | given)


def test_cv_keeps_groups_whole_and_holds_out_each_row_once():
    folds = sides(lambda model, y: sapwood.cv(model, X, y, 4, groups="who"))
    assert len(folds) == 4
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(ROWS))
    assert not any(set(WHO[learnt]) & set(WHO[held]) for learnt, held in folds)


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("groups", [None, WHO], ids=["time", "both"])
def test_each_fold_of_cv_learns_from_earlier_rows(count, groups):
    folds = sides(lambda model, y: sapwood.cv(model, LEARNT, y, count, groups=groups, time="when"))
    assert len(folds) == count
    for learnt, held in folds:
        assert WHEN[learnt].max() < WHEN[held].min()
        assert groups is None or not set(WHO[learnt]) & set(WHO[held])


def test_cv_finds_a_time_in_text_as_it_does_in_dates_unless_it_shuffles():
    rng = np.random.default_rng(1)
    day = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(400), "D"))
    y = rng.normal(size=400).cumsum()[day.rank().astype(int) - 1]
    dated, written = (pd.DataFrame({"day": x}) for x in (day, day.dt.strftime("%Y-%m-%d")))
    model = clone(FEW).set_params(learning_rate=1.0)
    wanted = sapwood.cv(model, dated, y, 3, time="day").mean["validation_root_mean_squared_error"]
    found, in_text, shuffled = (
        sapwood.cv(each, table, y, 3).mean["validation_root_mean_squared_error"]
        for each, table in [
            (model, dated),
            (model, written),
            (clone(model).set_params(validation="shuffle"), dated),
        ]
    )
    np.testing.assert_array_equal(in_text, found)
    assert found[-1] == pytest.approx(wanted[-1], rel=0.1)
    assert shuffled[-1] < found[-1] / 2


def test_cv_gives_a_splitter_the_values_of_a_named_column():
    folds = sides(lambda model, y: sapwood.cv(model, X, y, GroupKFold(3), groups="who"))
    wanted = [held.tolist() for _, held in GroupKFold(3).split(X, Y, X["who"])]
    assert [held.tolist() for _, held in folds] == wanted


def test_cv_says_if_there_are_fewer_folds_than_were_asked_for():
    with pytest.warns(UserWarning, match="cv is 4, but .* only 3 fold"):
        assert len(sapwood.cv(FEW, X, Y, 4, groups="b").estimators) == 3


def in_batches(table, **extras):
    cuts = [slice(0, 10), slice(10, 150), slice(150, ROWS)]
    return lambda: ((table[x], Y[x], {k: v[x] for k, v in extras.items()}) for x in cuts)


def test_every_kind_of_dataset_keeps_named_groups_and_time(tmp_path):
    names, table = {"groups": "who", "time": "when"}, X.assign(when=TIMES["ISO text"])
    model = clone(STOPS).set_params(monotonic_cst=[0, 0, 0, 1])
    (data := Dataset(table, Y, **names)).save(tmp_path / "bins")
    table.assign(y=Y).to_parquet(tmp_path / "rows.parquet", row_group_size=64)
    wanted = saved_bytes(found := clone(model).fit(data))
    assert found.feature_names_in_.tolist() == list(LEARNT)
    assert found.settings_["monotonic_cst"] == {"b": 1}
    for other in (
        Dataset.load(tmp_path / "bins"),
        pickle.loads(pickle.dumps(data)),
        Dataset.from_batches(in_batches(table), **names),
        Dataset.from_parquet(tmp_path / "rows.parquet", "y", **names),
    ):
        assert saved_bytes(clone(model).fit(other)) == wanted


def test_a_dataset_holds_out_the_rows_that_its_table_does():
    given = {"groups": WHO, "time": WHEN, "sample_weight": np.arange(ROWS) % 5}
    ((_, held),) = sides(lambda model, y: model.fit(Dataset(LEARNT, y, **given)))
    assert held.tolist() == held_out(**given)


def test_a_dataset_takes_arrays_in_its_batches_or_whole_or_in_fit():
    given = {"groups": WHO, "time": DAYS}
    wanted = saved_bytes(clone(STOPS).fit(Dataset(LEARNT, Y, **given)))
    for data, later in [
        (Dataset.from_batches(in_batches(LEARNT, **given)), {}),
        (Dataset.from_batches(in_batches(LEARNT), **given), {}),
        (Dataset(LEARNT, Y), given),
    ]:
        assert saved_bytes(clone(STOPS).fit(data, **later)) == wanted


def test_a_dataset_refuses_groups_that_are_given_twice_or_in_some_batches():
    with pytest.raises(ValueError, match="groups must be given to that"):
        FEW.fit(Dataset(X, Y, groups="who"), groups=WHO)
    with pytest.raises(ValueError, match="Give groups to the Dataset"):
        FEW.fit(Dataset(X, Y), groups="who")
    with pytest.raises(ValueError, match="groups is given both to from_batches and in batch 0"):
        Dataset.from_batches(in_batches(X, groups=WHO), groups="who")
    with pytest.raises(ValueError, match=r"batch 1 has .* but the first has .*groups"):
        Dataset.from_batches(lambda: [(X, Y, {"groups": WHO}), (X, Y)])


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
def test_groups_and_time_are_routed_to_an_estimator_that_requests_them():
    table, given = LEARNT.to_numpy(), {"groups": WHO, "time": WHEN}
    model = clone(STOPS).set_fit_request(groups=True, time=True)
    scaled = StandardScaler().fit_transform(table)
    wanted = saved_bytes(clone(STOPS).fit(scaled, Y, **given))
    assert saved_bytes(make_pipeline(StandardScaler(), model).fit(table, Y, **given)[-1]) == wanted
    search = GridSearchCV(model, {"n_estimators": [3]}, cv=GroupKFold(2)).fit(scaled, Y, **given)
    assert saved_bytes(search.best_estimator_) == wanted


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(
    "name", ["GradientBoostingRegressor", "DecisionTreeRegressor", "StackingRegressor"]
)
@pytest.mark.parametrize("requests", [False, True])
def test_routed_groups_reach_the_splitter_and_only_an_estimator_that_asks(name, requests):
    model = clone(FAMILIES[name])
    model = model.set_fit_request(groups=True) if requests else model
    options = {"cv": GroupKFold(2), "return_estimator": True, "return_indices": True}
    found = cross_validate(model, LEARNT, Y, params={"groups": WHO}, error_score="raise", **options)
    rows = found["indices"]["train"][0]
    given = {"groups": WHO[rows]} if requests else {}
    wanted = clone(model).fit(LEARNT.iloc[rows], Y[rows], **given)
    assert saved_bytes(found["estimator"][0]) == saved_bytes(wanted)
