"""The inputs on which tree libraries fail their users, put to every single tree."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import sapwood
from sapwood import (
    C45Classifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from support import (
    DISTINCT_VALUES,
    SINGLE_TREES,
    assert_predicts,
    base,
    cases,
    levels,
    mixed,
    reloaded,
    saved_bytes,
    scores,
)

each_tree = pytest.mark.parametrize("kind", SINGLE_TREES)
each_but_id3 = pytest.mark.parametrize("kind", [x for x in SINGLE_TREES if x is not ID3Classifier])
each_regressor = pytest.mark.parametrize("kind", [DecisionTreeRegressor, CHAIDRegressor])


@each_but_id3
@cases("values", DISTINCT_VALUES)
def test_distinct_values_are_told_apart(kind, values, request):
    X, y = levels(values)
    name = request.node.callspec.id
    if kind is C45Classifier and any(x in name for x in ("adjacent doubles", "tiny", "subnormal")):
        with pytest.warns(UserWarning, match="0.00001 apart"):
            assert kind().fit(X, y).get_n_leaves() == 1
        return
    if kind is C45Classifier:  # it shares a missing value out, and so cannot learn from one
        X, y = X[pd.notna(X[:, 0])], y[pd.notna(X[:, 0])]
    model = kind().fit(X, y)
    assert_predicts(model, X, y)
    assert_predicts(reloaded(model), X, y)


@each_regressor
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e25, 0), (1e-99, 0), (1, 1e9)])
def test_the_targets_scale_and_offset_do_not_shape_the_tree(kind, scale, offset):
    X, y = base(kind)
    y = np.round(y * 1024) / 1024  # so that the offset costs no digits
    model, plain = (kind(min_samples_leaf=5).fit(X, x) for x in (y * scale + offset, y))
    np.testing.assert_array_equal(model.apply(X), plain.apply(X))
    np.testing.assert_allclose((model.predict(X) - offset) / scale, plain.predict(X), atol=1e-6)


@pytest.mark.parametrize("outlier", [1e4, 1e9, 1e30])
def test_one_outlier_does_not_blunt_the_other_splits(outlier):
    X, y = base(DecisionTreeRegressor, 2000)
    y[0] = outlier
    np.testing.assert_allclose(DecisionTreeRegressor().fit(X, y).predict(X), y, rtol=1e-12)


@each_tree
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_sparse_input_is_the_same_as_dense_and_is_left_alone(kind, index):
    X, y = levels([-1.0, 0, 1])
    rows = np.flatnonzero(X)
    starts = np.r_[0, np.cumsum(2 * (X[:, 0] != 0))].astype(index)
    halves = np.repeat(X[rows, 0] / 2, 2)  # each value is stored as two entries
    matrix = sparse.csr_array((halves.copy(), np.zeros(200, index), starts), X.shape)
    model = kind().fit(matrix, y)
    assert saved_bytes(model) == saved_bytes(kind().fit(X, y))
    assert_predicts(model, matrix, y)
    np.testing.assert_array_equal(matrix.data, halves)


@pytest.mark.parametrize("kind", SINGLE_TREES[2:])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_missing_value_first_seen_at_prediction_follows_most_rows(kind, sign):
    y = np.repeat([1, 2, 3], [30, 30, 200])
    model = kind().fit(sign * y[:, None], y)
    np.testing.assert_array_equal(scores(model, [[np.nan]]), scores(model, [[sign * 3]]))


@each_tree
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_levels_are_matched_by_name(kind, library):
    names = ["北京", "上海", "广州", "深圳"]
    column, y = levels(names)
    model = kind().fit(pd.DataFrame({"city": pd.Categorical(column[:, 0], names)}), y)
    assert_predicts(model, library({"city": names[::-1]}), [3, 2, 1, 0])
    assert_predicts(model, pd.DataFrame({"city": pd.Categorical(names[2:], names[:1:-1])}), [2, 3])
    assert np.isfinite(scores(model, library({"city": ["new", "北京"]}))).all()
    with pytest.raises(ValueError, match="'city'"):
        model.predict(library({"city": [0, 1]}))


@each_tree
@cases(
    "column",
    {
        "intervals": pd.Series(pd.cut([9, 1, 5, 7], 5)),
        "ids": pd.Series([5_000_000, -3, 0, 2**62], dtype="category"),
        "thousands": pd.Series([f"k{i}" for i in range(5000)]),
    },
)
def test_ordinary_categories_are_learnt_in_a_small_model(kind, column):
    X, y = column.repeat(8).to_frame("c"), np.repeat(np.arange(len(column)) % 2, 8)
    model = kind().fit(X, y)
    assert_predicts(reloaded(model), X, y)
    assert len(saved_bytes(model)) < 1000 + 100 * len(column)


@each_tree
def test_a_loaded_tree_matches_columns_by_name_and_can_fit_itself_again(kind):
    X, y = mixed(kind)
    model = kind().fit(X, y)
    for copy in (reloaded(model), pickle.loads(pickle.dumps(model))):
        assert type(copy) is kind
        assert copy.feature_names_in_.tolist() == list(X)
        np.testing.assert_array_equal(scores(copy, X[X.columns[::-1]]), scores(model, X))
        assert saved_bytes(clone(copy).fit(X, y)) == saved_bytes(model)


@each_tree
def test_rows_of_no_weight_are_as_if_absent(kind):
    X, y = mixed(kind)
    weighted = kind().fit(X, y, np.arange(400) >= 100)
    assert saved_bytes(weighted) == saved_bytes(kind().fit(X[100:], y[100:]))


@each_tree
@cases("weights", {"one heavy": np.r_[1e6, np.ones(99)], "all light": np.full(100, 1e-6)})
def test_extreme_weights_are_learnt_from(kind, weights):
    X, y = levels([0, 1])
    assert_predicts(kind().fit(X, y, weights), X, y)


@pytest.mark.parametrize("kind", SINGLE_TREES[2:])
def test_the_least_leaf_size_counts_rows(kind):
    X, y = base(kind)
    model = kind(min_samples_leaf=20).fit(X, y, np.random.default_rng(0).lognormal(0, 2, 400))
    _, sizes = np.unique(model.apply(X), return_counts=True)
    assert len(sizes) > 3
    assert sizes.min() >= 20


@each_tree
def test_a_bad_target_or_weight_is_named_and_the_earlier_tree_stays(kind):
    X, y = mixed(kind)
    model = kind().fit(X, y)
    before, at_row_7 = saved_bytes(model), np.arange(400) == 7
    with pytest.raises(ValueError, match=r"sample_weight.*row 7"):
        model.fit(X, y, np.where(at_row_7, -5, 1))
    with pytest.raises(ValueError, match=r"y .*row 7"):
        model.fit(X, np.where(at_row_7, np.inf if kind is C45Classifier else np.nan, y))
    assert saved_bytes(model) == before


@each_tree
@cases(
    ("X", "y"),
    {
        "constant target": (np.arange(40)[:, None] % 5, np.ones(40)),
        "constant columns": (np.ones((40, 2)), np.arange(40) % 4 == 0),
        "one row": ([[1]], [1]),
    },
)
def test_with_nothing_to_learn_the_tree_is_one_leaf(kind, X, y):
    model = kind().fit(X, y)
    assert (model.get_n_leaves(), model.get_depth()) == (1, 0)
    np.testing.assert_allclose(scores(model, X).reshape(len(y), -1)[:, -1], np.mean(y))
    assert not model.feature_importances_.any()


@each_tree
def test_a_damaged_file_raises(kind, tmp_path):
    data = saved_bytes(kind().fit(*levels([0, 1])))
    for place in range(0, len(data), 7):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            (tmp_path / "model").write_bytes(damaged)
            with pytest.raises(ValueError, match="model"):
                sapwood.load(tmp_path / "model")


@cases(
    "model",
    {kind.__name__: kind() for kind in SINGLE_TREES}
    | {
        "surrogates": DecisionTreeClassifier(max_surrogates=3, ccp_alpha="cv", cv=3),
        "random": DecisionTreeRegressor(max_features=2, splitter="random"),
        "best first": DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=20),
    },
)
def test_the_thread_count_does_not_change_the_tree(model):
    X, y = mixed(type(model), 40_000)
    weights = np.random.default_rng(0).lognormal(size=len(y))
    fits = [clone(model).set_params(n_jobs=n).fit(X, y, weights) for n in (1, 2, 5)]
    assert len({(saved_bytes(x), scores(x, X).tobytes()) for x in fits}) == 1


@each_tree
def test_concurrent_callers_get_the_serial_answers(kind):
    X, y = mixed(kind, 3000)
    model = kind(n_jobs=2).fit(X, y)

    def work(start):
        return scores(model, X[start:]).tobytes(), model.export_text(), model.apply(X).tobytes()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(work, range(8)))
    assert answers == list(map(work, range(8)))


def test_a_full_tree_of_many_classes_keeps_only_the_shares_that_are_not_zero():
    X, _ = base(rows=5000)
    model = DecisionTreeClassifier().fit(X, np.arange(5000) % 100)
    assert len(saved_bytes(model)) < model.tree_.node_count * 100 * 8 / 4


@pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier])
def test_class_weights_are_weights_on_the_rows(kind):
    X, y = mixed(kind)
    model = kind(class_weight={1: 3}).fit(X, y)
    np.testing.assert_array_equal(scores(model, X), scores(kind().fit(X, y, 1 + 2 * y), X))


@pytest.mark.parametrize("kind", [x for x in SINGLE_TREES if is_classifier(x())])
def test_a_class_whose_rows_have_no_weight_is_still_a_class(kind):
    X, y = levels([0, 1, 2])
    model = kind().fit(X, y, y != 1)
    assert model.predict_proba([[0], [2]]).tolist() == [[1, 0, 0], [0, 0, 1]]


@each_tree
def test_a_subclass_with_arguments_of_its_own_fits(kind):
    class Own(kind):
        def __init__(self, threads):
            self.threads = threads
            super().__init__(n_jobs=threads)

    X, y = levels([0, 1])
    assert Own(1).fit(X, y).candidates(X, y)["chosen"].all()


@each_tree
def test_candidates_match_columns_by_name(kind):
    X, y = mixed(kind)
    model = kind().fit(X, y)
    others = X[X.columns[::-1]].assign(extra=np.linspace(0, 1, len(X)))
    pd.testing.assert_frame_equal(model.candidates(others, y), model.candidates(X, y))
