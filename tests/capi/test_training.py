"""A model that is trained from C is the one that Python trains, byte for byte."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import sapwood as sw
from capi_support import ApiError
from support import base, cases, saved_bytes, scores

ROWS = 300
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.normal(size=ROWS)),
        "年龄": RNG.integers(0, 90, ROWS).astype(np.uint8),
        "town": RNG.choice(np.array(["Oslo", "北京", "Zürich", "", None]), ROWS),
        "grade": pd.Categorical(
            RNG.choice(["low", "high", "mid"], ROWS), ["low", "mid", "none", "high"]
        ),
        "shop": RNG.choice([5_000_000, -3, 2**60 + 1, 2**60], ROWS),
        "dose": RNG.choice(np.array([0.1, 1e-5, 1e-4, 2, -0.0, 1e20, np.inf], np.float32), ROWS),
        "when": np.datetime64("2024-01-01", "ns") + RNG.integers(0, 50, ROWS).astype("m8[ns]"),
        "rooms": pd.array(RNG.choice(np.array([1, 2, 3, None]), ROWS), "Int64"),
    }
)
Y = np.asarray(
    X["size"].fillna(1)
    + X["年龄"] / 40
    + 2 * (X["town"] == "北京")
    + (X["grade"] == "mid")
    + (X["shop"] == 2**60)
    + (X["dose"] < 1)
    + X["when"].dt.nanosecond / 25
    + X["rooms"].fillna(0)
    + 4,
    float,
)
LABELS = np.array(["mid", "é", "Top"], object)[np.digitize(Y, np.quantile(Y, [0.5, 0.8]))]
WEIGHTS = RNG.choice([0, 0.5, 1, 2], ROWS)
MARKED = {"categorical_features": ["shop", "dose"]}
FEW = {"n_estimators": 8, **MARKED}
SIGNS = [1, -1, 0, 0, 0, 0, 0, 0]

MODELS = [
    sw.C45Classifier(**MARKED),
    sw.C45Classifier(confidence=0.1, subtree_raising=False, class_weight="balanced"),
    sw.DecisionTreeClassifier(**MARKED),
    sw.DecisionTreeClassifier(ccp_alpha="cv", cv=3, max_surrogates=2, class_weight="balanced"),
    sw.DecisionTreeRegressor(monotonic_cst=SIGNS, max_features=0.5, min_samples_leaf=5),
    sw.CHAIDClassifier(ordinal_features=[3, 4], class_weight="balanced", **MARKED),
    sw.CHAIDRegressor(alpha_split=0.2),
    sw.RandomForestClassifier(),
    sw.RandomForestClassifier(class_weight="balanced_subsample", voting="hard", **FEW),
    sw.RandomForestRegressor(max_depth=4, max_samples=0.5, max_bins=None, random_state=3, **FEW),
    sw.ExtraTreesClassifier(class_weight="balanced", max_features=1, **FEW),
    sw.ExtraTreesRegressor(monotonic_cst=SIGNS, **FEW),
    sw.BaggingClassifier(),
    sw.BaggingClassifier(sw.C45Classifier(prune=False), max_features=0.5, **FEW),
    sw.BaggingRegressor(sw.CHAIDRegressor(max_depth=2), max_samples=100, **FEW),
    sw.AdaBoostClassifier(),
    sw.AdaBoostClassifier(sw.DecisionTreeClassifier(max_depth=2, class_weight="balanced"), **FEW),
    sw.AdaBoostRegressor(loss="square", **FEW),
    sw.DeepForestClassifier(max_layers=2, cv=2, class_weight="balanced", **FEW),
    sw.GradientBoostingClassifier(class_weight="balanced", subsample=0.7, **FEW),
    sw.GradientBoostingClassifier(early_stopping=True, learning_rate=0.5, metrics="accuracy"),
    sw.GradientBoostingClassifier(category_statistics=True, grow_policy="symmetric", **FEW),
    sw.GradientBoostingClassifier(
        blend=[{"max_depth": 2}, {"grow_policy": "symmetric", "max_depth": 3, "cross_features": 0}],
        **FEW,
    ),
    sw.GradientBoostingClassifier(multi_strategy="multi_output_tree", **FEW),
    sw.GradientBoostingRegressor(monotonic_cst=SIGNS, interaction_cst=[[2, 0], [1]], **FEW),
    sw.GradientBoostingRegressor(interaction_cst="pairwise", split_method="exact", **FEW),
    sw.GradientBoostingRegressor(loss="quantile", quantile=[0.00001, 0.0001, 0.9], **FEW),
    sw.GradientBoostingRegressor(loss="quantile", booster="dart", n_jobs=2, **FEW),
    sw.GradientBoostingRegressor(loss="expectile", quantile=[0.2, 0.9], **FEW),
    sw.GradientBoostingRegressor(loss="poisson", booster="linear", **FEW),
]


def assert_same(api, tmp_path, model, X, y, validation=None, **by_row):
    trained = api.fit_like(model, X, y, validation, **by_row)
    more = dict(zip(["X_val", "y_val"], validation or (), strict=False))
    model = clone(model).fit(X, y, **by_row, **more)
    api.model_save(trained, str(tmp_path / "model"))
    assert sw.load(tmp_path / "model").settings_.keys() == model.settings_.keys()
    assert api.bytes_of(trained) == saved_bytes(model)
    return trained, model


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["", "weighted"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_family_gives_python_s_bytes(api, tmp_path, model, weights):
    y = LABELS if is_classifier(model) else Y
    trained, model = assert_same(api, tmp_path, model, X, y, sample_weight=weights)
    np.testing.assert_array_equal(api.scores(trained, X).squeeze(), scores(model, X))


@pytest.mark.parametrize(
    "model",
    [
        sw.GradientBoostingRegressor(n_estimators=8, monotonic_cst=[0, 1]),
        sw.RandomForestRegressor(n_estimators=8, monotonic_cst=[0, 1]),
        sw.DecisionTreeRegressor(max_surrogates=1),
        sw.CHAIDRegressor(),
        sw.C45Classifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_ordered_dictionary_gives_python_s_bytes(api, tmp_path, model):
    table = X[["size"]].assign(grade=X["grade"].cat.as_ordered().where(X["年龄"] > 9))
    trained, model = assert_same(api, tmp_path, model, table, LABELS if is_classifier(model) else Y)
    table["grade"] = np.resize(np.array(["none", "other", None, "low", "high"]), ROWS)
    np.testing.assert_array_equal(api.scores(trained, table).squeeze(), scores(model, table))


def test_only_a_dictionary_can_be_ordered(api):
    for column in (0, 1):
        with pytest.raises(ApiError, match="lists no levels to order"):
            api.table_set_ordered(api.table(X[["size", "town"]]), column)


def test_id3_gives_python_s_bytes_and_refuses_what_it_does(api, tmp_path):
    model = sw.ID3Classifier(**MARKED)
    assert_same(api, tmp_path, model, X[["grade", "shop", "dose"]], LABELS)
    with pytest.raises(
        ApiError, match=f"'town' .* is missing .* in row {X['town'].isna().argmax()},"
    ):
        api.fit_like(model, X[["grade", "town"]], LABELS)
    with pytest.raises(ApiError, match="'年龄' is continuous"):
        api.fit_like(model, X[["grade", "年龄"]], LABELS)


@pytest.mark.parametrize("stops", [False, True])
def test_a_ranker_gives_python_s_bytes(api, tmp_path, stops):
    model = sw.GradientBoostingRanker(early_stopping=stops, **FEW)
    queries = np.arange(ROWS) * 7 % 30 * 1000 - 5000
    assert_same(api, tmp_path, model, X, Y.round() - 3, qid=queries, sample_weight=WEIGHTS)


CUSTOMERS, DAYS = np.arange(ROWS) * 7 % 30 * 1000 - 5000, np.arange(ROWS) * 11 % 50 - 20


@cases(
    "related",
    {
        "groups": {"groups": CUSTOMERS},
        "text groups": {"groups": np.array([f"c{x}" for x in CUSTOMERS], object)},
        "time": {"time": DAYS},
        "both": {"groups": CUSTOMERS, "time": DAYS},
    },
)
@pytest.mark.parametrize("validation", ["auto", "shuffle"])
def test_groups_and_time_give_python_s_bytes(api, tmp_path, related, validation):
    model = sw.GradientBoostingRegressor(early_stopping=True, validation=validation, **FEW)
    assert_same(api, tmp_path, model, X, Y, sample_weight=WEIGHTS, **related)


@cases(
    ("related", "message"),
    {
        "one group": ({"groups": np.zeros(ROWS)}, "all have one group"),
        "one time with weight": ({"time": WEIGHTS > 0, "sample_weight": WEIGHTS}, "have one time"),
        "a gap": ({"groups": np.array(["a", None] * 150)}, "the group of row 1 is NULL"),
    },
)
def test_bad_groups_and_times_are_refused_by_a_fit_that_holds_no_rows_out(api, related, message):
    with pytest.raises(ApiError, match=message):
        api.fit_like(sw.DecisionTreeRegressor(), X, Y, **related)


def test_validation_rows_are_matched_by_name_and_stop_training(api, tmp_path):
    model = sw.GradientBoostingClassifier(early_stopping=True, learning_rate=0.5, **MARKED)
    validation = X[200:].iloc[:, ::-1], LABELS[200:]
    trained, _ = assert_same(api, tmp_path, model, X[:200], LABELS[:200], validation)
    assert 0 < api.model_tree_count(trained) < 3 * 100


def test_offsets_are_learnt_with_and_then_needed(api, tmp_path):
    offset = np.random.default_rng(1).normal(size=(ROWS, 3))
    model = sw.GradientBoostingClassifier(**FEW)
    trained, model = assert_same(
        api, tmp_path, model, X, LABELS, offset=offset, sample_weight=WEIGHTS
    )
    found = api.scores(trained, X, offset=offset)
    np.testing.assert_array_equal(found, model.predict_proba(X, offset=offset))
    with pytest.raises(ApiError, match="trained with offsets"):
        api.scores(trained, X)


@cases(
    ("model", "y"),
    {
        "boosted targets": (sw.GradientBoostingRegressor(**FEW), np.c_[Y, -Y]),
        "boosted labels": (sw.GradientBoostingClassifier(**FEW), np.c_[Y > 9, Y > 0] * 1),
        "forest targets": (sw.RandomForestRegressor(**FEW), np.c_[Y, -Y]),
        "tree labels": (
            sw.DecisionTreeClassifier(class_weight="balanced"),
            np.c_[Y, -Y / 3].astype(int),
        ),
    },
)
def test_several_targets_give_python_s_bytes(api, tmp_path, model, y):
    assert_same(api, tmp_path, model, X, y)


def untidy(matrix):
    """With each entry in two halves, and the indices descending."""
    lines = np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))
    order = np.repeat(np.lexsort([-matrix.indices, lines]), 2)
    arrays = (
        matrix.data[order] / 2,
        matrix.indices[order].astype(int),
        2 * matrix.indptr.astype(int),
    )
    return type(matrix)(arrays, matrix.shape)


@cases(
    "form",
    {
        "by row": np.ascontiguousarray,
        "by column": lambda x: np.asfortranarray(x, np.float32),
        "integers": lambda x: x.astype(np.int16),
        "CSR": sparse.csr_array,
        "CSC": lambda x: sparse.csc_array(x.astype(np.float32)),
        "untidy CSR": lambda x: untidy(sparse.csr_array(x)),
        "untidy CSC": lambda x: untidy(sparse.csc_array(x)),
    },
)
@pytest.mark.parametrize("kind", [sw.GradientBoostingRegressor, sw.RandomForestRegressor])
def test_any_form_of_a_matrix_means_the_same(api, kind, form):
    dense, y = base(rows=ROWS)
    dense = (dense * 10).round() * (np.abs(dense) > [0, 1, 2, 9])
    model = kind(n_estimators=5).fit(dense, y, WEIGHTS)
    trained = api.fit_like(model, form(dense), y, sample_weight=WEIGHTS)
    assert api.bytes_of(trained) == saved_bytes(model)
    np.testing.assert_array_equal(api.scores(trained, form(dense))[:, 0], model.predict(dense))


@pytest.mark.parametrize("kind", [sw.GradientBoostingRegressor, sw.GradientBoostingClassifier])
def test_no_settings_give_the_bytes_of_python_s_tuned_default(api, tmp_path, kind):
    _, model = assert_same(api, tmp_path, kind(), X, LABELS if is_classifier(kind()) else Y)
    assert any(name.startswith("trial_") for name in model.history_)


def test_a_regressor_is_tuned_and_calibrated_on_its_validation_rows(api, tmp_path):
    assert_same(api, tmp_path, sw.GradientBoostingRegressor(), X[:200], Y[:200], (X[200:], Y[200:]))
    assert sw.load(tmp_path / "model").predict_interval(X).shape == (ROWS, 2)


@pytest.mark.parametrize("kind", [sw.GradientBoostingClassifier, sw.RandomForestClassifier])
def test_a_warm_start_gives_python_s_bytes(api, kind):
    is_early = (X["town"] != "Oslo") & (X["shop"] != -3)  # so that later rows bring new categories
    model = kind(n_estimators=3, warm_start=True, **MARKED).fit(X[is_early], LABELS[is_early])
    first = api.fit_like(kind(n_estimators=3, **MARKED), X[is_early], LABELS[is_early])
    table = api.table(X, LABELS, labels=True, marked=MARKED["categorical_features"])
    second = api.fit(kind._family, {"n_estimators": 7}, table, earlier=first)
    assert api.bytes_of(second) == saved_bytes(model.set_params(n_estimators=7).fit(X, LABELS))


@pytest.mark.parametrize(
    ("family", "message"), [("cart", "has no warm start"), ("bagging", "from a model of cart")]
)
def test_a_warm_start_that_cannot_go_on_is_refused(api, family, message):
    table = api.table(X, Y)
    with pytest.raises(ApiError, match=message):
        api.fit(family, {}, table, earlier=api.fit("cart", {}, table))


def test_a_warm_start_cannot_turn_a_regressor_into_a_classifier(api):
    settings = {"estimator": "chaid", "n_estimators": 2}
    regressor = api.fit("bagging", settings, api.table(X, Y))
    settings["estimator__class_weight"] = "balanced"
    with pytest.raises(ApiError, match="1 targets of class labels, but the model has 0"):
        api.fit("bagging", settings, api.table(X, LABELS, labels=True), earlier=regressor)


def test_a_scanning_deep_forest_gives_python_s_bytes(api, tmp_path):
    model = sw.DeepForestRegressor(
        n_estimators=3, max_layers=2, windows=[2, [1, 2]], input_shape=[2, 2]
    )
    assert_same(api, tmp_path, model, *base(rows=60))


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("stacking", {}, "family is 'stacking', but it must be 'gradient_boosting' or"),
        ("c45", {}, "there is no 'c45' regressor"),
        ("cart", {"max_dpeth": 3}, "no parameter named 'max_dpeth'"),
        ("cart", {"max_depth": "3 "}, "max_depth is '3 ', but it must be an integer"),
        ("cart", {"class_weight": "balanced"}, "no parameter named 'class_weight'"),
        ("cart", {"monotonic_cst": [1]}, "for each of the 8 columns"),
        ("cart", {"monotonic_cst": "[1,"}, "monotonic_cst must be a list such as"),
        ("cart", {"n_jobs": 0}, "n_jobs is 0"),
        ("chaid", {"ordinal_features": [2]}, "'town' of the training table, but plain text has no"),
        ("deep_forest", {"stride": 2}, "stride needs windows"),
        ("chaid", {"ordinal_features": [8]}, "the columns are from 0 to 7"),
        ("random_forest", {"oob_score": True}, "oob_score can be set only in Python"),
        ("random_forest", {"estimator": "chaid"}, "no parameter named 'estimator'"),
        ("extra_trees", {"max_samples": 10}, "max_samples needs bootstrap=True"),
        ("bagging", {"estimator": 3}, "estimator is 3, but it must be 'cart' or"),
        ("bagging", {"estimator__random_state": 3}, "seed comes from the ensemble's"),
        ("gradient_boosting", {"learning_rate": "0,1"}, "learning_rate is '0,1'"),
        ("gradient_boosting", {"quantile": 0.9}, "quantile needs loss='quantile'"),
        ("gradient_boosting", {"loss": "quantile", "quantile": [0.9, 0.1]}, "a rising list"),
        ("gradient_boosting", {"categorical_features": [1]}, "sapwood_table_set_kind"),
    ],
)
def test_a_setting_that_cannot_be_used_is_named(api, family, settings, message):
    with pytest.raises(ApiError, match=message):
        api.fit(family, settings, api.table(X, Y))


def test_validation_rows_may_fill_a_column_that_is_empty_in_training(api):
    X, y = pd.DataFrame({"note": np.nan, "x": np.arange(60.0)}), np.arange(60.0)
    filled, model = X.assign(note="late"), sw.GradientBoostingRegressor(n_estimators=3)
    found = api.scores(api.fit_like(model, X, y, (filled, y)), filled)
    np.testing.assert_array_equal(found[:, 0], model.fit(X, y).predict(X))


def test_a_ranker_with_no_pair_is_refused(api):
    rows = np.arange(60)
    with pytest.raises(ApiError, match="no query of the training rows has two rows"):
        api.fit_like(sw.GradientBoostingRanker(n_estimators=3), rows[:, None], rows % 3, qid=rows)
