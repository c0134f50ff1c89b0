"""Code that reads scikit-learn's trees reads Sapwood's, and finds the same."""

import inspect
import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import tree as theirs

from references import weather
from sapwood import tree as ours
from support import cases


def pair(name, targets=1, **settings):
    """The same tree from each library. Large leaves and random weights leave no ties."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)).astype(np.float32)
    y = (X[:, :targets] + np.sin(2 * X[:, 2:3]) + rng.normal(0, 0.7, (400, targets))).squeeze()
    y = np.digitize(y, [-0.5, 0.5]) if name.endswith("Classifier") else y
    settings = {"max_depth": 4, "min_samples_leaf": 20} | settings
    weights = rng.uniform(1, 2, 400)
    return X, *(getattr(x, name)(**settings).fit(X, y, weights) for x in (ours, theirs))


each_kind = pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])


@each_kind
@pytest.mark.parametrize("targets", [1, 2])
def test_the_structure_is_scikit_learns(name, targets):
    X, own, other = pair(name, targets)
    wanted = {x for x in dir(other.tree_) if x[0] != "_" and not callable(getattr(other.tree_, x))}
    for field in wanted & set(dir(own.tree_)) - {"capacity", "missing_go_to_left"}:
        found = getattr(own.tree_, field)
        np.testing.assert_allclose(found, getattr(other.tree_, field), 1e-6, 1e-9, err_msg=field)
        assert np.asarray(found).dtype == np.asarray(getattr(other.tree_, field)).dtype
    assert {"children_left", "threshold", "value", "n_node_samples"} <= set(dir(own.tree_))
    for ask in [
        lambda x: x.apply(X),
        lambda x: x.decision_path(X).toarray(),
        lambda x: x.tree_.apply(X),
        lambda x: x.tree_.predict(X),
        lambda x: x.tree_.decision_path(X).toarray(),
        lambda x: x.tree_.compute_node_depths(),
        lambda x: x.tree_.compute_feature_importances(),
        lambda x: x.tree_.compute_feature_importances(normalize=False),
        lambda x: [x.get_depth(), x.get_n_leaves()],
    ]:
        np.testing.assert_allclose(ask(own), ask(other), atol=1e-9, strict=True)


def test_walking_the_structure_by_hand_places_missing_values_as_apply_does():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((200, 3)) < 0.3, np.nan, rng.normal(size=(200, 3)))
    model = ours.DecisionTreeRegressor().fit(X, rng.normal(size=200))
    tree = model.tree_
    for row, leaf in zip(X, model.apply(X), strict=True):
        node = 0
        while tree.children_left[node] >= 0:
            x = row[tree.feature[node]]
            left = tree.missing_go_to_left[node] if np.isnan(x) else x <= tree.threshold[node]
            node = (tree.children_left if left else tree.children_right)[node]
        assert node == leaf


def test_the_structure_is_a_read_only_snapshot_that_pickles():
    model = ours.DecisionTreeClassifier()
    assert not hasattr(model, "tree_")
    tree = model.fit([[0], [2]], [0, 1]).tree_
    assert model.fit([["a"], ["b"]], [0, 1]).tree_.split_kind.tolist() == [1, -1, -1]
    for kept in (tree, pickle.loads(pickle.dumps(tree))):
        assert kept.threshold.tolist() == [1, -2, -2]
        assert kept.apply([[2]]).tolist() == [2]
    with pytest.raises(ValueError, match="read-only"):
        tree.children_left[0] = -1
    with pytest.raises(AttributeError, match="read-only"):
        tree.value = 0


@pytest.mark.parametrize("name", ["export_text", "export_graphviz", "plot_tree"])
def test_the_functions_take_scikit_learns_arguments(name):
    own, other = (inspect.signature(getattr(x, name)).parameters for x in (ours, theirs))
    for argument in other.values():
        assert (own[argument.name].kind, own[argument.name].default) == (
            argument.kind,
            argument.default,
        )


@each_kind
@cases(
    "options",
    {
        "defaults": {},
        "names": {"feature_names": np.array(list("abcd")), "class_names": ["x", "y", "z"]},
        "cut short": {"max_depth": 1, "spacing": 1},
        "root only": {"max_depth": 0, "spacing": 5, "decimals": 0},
        "weights": {"show_weights": True, "decimals": 4},
    },
)
def test_export_text_is_scikit_learns(name, options):
    _, own, other = pair(name)
    assert ours.export_text(own, **options) == theirs.export_text(other, **options)


@cases("settings", {"two targets": {"targets": 2}, "one leaf": {"min_samples_leaf": 300}})
def test_export_text_is_scikit_learns_for_unusual_trees(settings):
    _, own, other = pair("DecisionTreeRegressor", **settings)
    assert ours.export_text(own) == theirs.export_text(other)


def test_export_text_extends_the_format_to_categories():
    lines = ours.export_text(ours.ID3Classifier().fit(*weather()), max_depth=0).splitlines()
    assert lines[:4] == [
        "|--- outlook = overcast",
        "|   |--- class: yes",
        "|--- outlook = rain",
        "|   |--- truncated branch of depth 2",
    ]


@each_kind
def test_graphviz_nodes_have_scikit_learns_names_and_edges(name, tmp_path):
    _, own, other = pair(name)
    options = {"filled": True, "rounded": True, "proportion": True, "leaves_parallel": True}
    dot = ours.export_graphviz(own, **options)
    edges = re.compile(r"(\d+) -> (\d+)")
    assert set(edges.findall(dot)) == set(edges.findall(theirs.export_graphviz(other, **options)))
    assert ours.export_graphviz(own, file := io.StringIO(), **options) is None
    ours.export_graphviz(own, str(tmp_path / "tree.dot"), **options)
    assert file.getvalue() == (tmp_path / "tree.dot").read_text("utf-8") == dot


def test_plot_tree_gives_a_framed_annotation_for_each_node_on_the_current_axes():
    _, own, _ = pair("DecisionTreeClassifier")
    ax = pyplot.figure().gca()
    boxes = ours.plot_tree(own, node_ids=True, filled=True, fontsize=9, fill_colors=["red"] * 3)
    assert len(boxes) == own.tree_.node_count
    for node, box in enumerate(boxes):
        assert (box.axes, box.get_fontsize()) == (ax, 9)
        assert f"#{node} " in box.get_text()
        assert box.get_bbox_patch().get_facecolor()[0] == 1


def test_pictures_ignore_spare_names_as_scikit_learns_do():
    names = {"feature_names": pd.Index([*"abcd", "target"]), "class_names": ["w", "x", "y", "z"]}
    for targets in (1, 2):
        assert ours.plot_tree(pair("DecisionTreeClassifier", targets)[1], max_depth=1, **names)


def test_a_tree_from_another_library_is_refused():
    with pytest.raises(TypeError, match="must be one of Sapwood's estimators"):
        ours.export_text(pair("DecisionTreeRegressor")[2])
