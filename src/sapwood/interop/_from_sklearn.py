"""Reads scikit-learn's trees and ensembles of trees, each as Sapwood's estimator of that kind."""

import inspect
import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from sapwood import _core
from sapwood._model import ESTIMATOR_CLASSES, estimator_of
from sapwood.data._columns import Array
from sapwood.data._targets import Doubles, class_fields
from sapwood.interop._contents import Blend, Link
from sapwood.interop._foreign_trees import Unsupported
from sapwood.interop._imported import ImportedBooster, plain_labels, recorded_lists
from sapwood.interop._params import CUSTOM_LOSS, EXTRAS_OFF, Arguments
from sapwood.interop._sklearn_trees import cart_nodes, columns_of, histogram_nodes

_TREES = DecisionTreeClassifier, DecisionTreeRegressor  # the extra trees subclass these
_FAMILIES = {
    "cart": _TREES,
    "random_forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    "extra_trees": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    "bagging": (ensemble.BaggingClassifier, ensemble.BaggingRegressor),
    "adaboost": (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor),
}
_EXACT = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
_HISTOGRAM = ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor

# Constructor arguments are copied by name, except these.
_NOT_CARRIED = ("estimator", "categorical_features", "oob_score", "random_state", "warm_start")


def from_sklearn(model: Any) -> Any:
    """Turn a scikit-learn tree model into a fitted Sapwood one that gives the same predictions.

    Parameters
    ----------
    model : fitted estimator
        A decision tree or an extra tree, a random forest or extra trees, bagging or AdaBoost over
        trees, or either kind of gradient boosting.

    Returns
    -------
    estimator
        Sapwood's of the same name. An extra tree becomes a decision tree, and the histogram
        booster a `GradientBoostingRegressor` or a `GradientBoostingClassifier`.

    Raises
    ------
    ValueError
        If a member is not a tree, or boosting started from an estimator that is not a constant.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sapwood.interop import from_sklearn
    >>> X, y = load_iris(return_X_y=True)
    >>> from_sklearn(RandomForestClassifier(10).fit(X, y)).shap_values(X).shape
    (150, 4, 3)
    """
    family = next((name for name, kinds in _FAMILIES.items() if isinstance(model, kinds)), None)
    if family is None and not isinstance(model, _EXACT + _HISTOGRAM):
        raise TypeError(
            f"model is a {type(model).__name__} from {type(model).__module__}, but it must be one "
            "of scikit-learn's trees, forests or boosters, or bagging or AdaBoost over trees."
            + (" For a pipeline, import its last step." if isinstance(model, Pipeline) else "")
        )
    check_is_fitted(model)
    if family is not None:
        return _tree_model(model, family)
    return (_exact_booster if isinstance(model, _EXACT) else _histogram_booster)(model).estimator()


def _tree_model(model: Any, family: str) -> Any:
    members = [model] if family == "cart" else list(model.estimators_)
    if others := [type(x).__name__ for x in members if not isinstance(x, _TREES)]:
        raise Unsupported(f"The ensemble's members are of {others[0]}, but they must be trees.")
    every = [np.arange(model.n_features_in_)] * len(members)
    drawn = model.estimators_features_ if family == "bagging" else every
    members_columns = list(zip(members, drawn, strict=True))
    has_any_tree = family in ("bagging", "adaboost")
    columns = columns_of(model, members_columns if has_any_tree else ())
    labels = model.classes_ if is_classifier(model) else []
    classes = list(map(plain_labels, labels if isinstance(labels, list) else [labels]))

    unfitted = _unfitted_like(model, family)
    if has_any_tree:
        unfitted.estimator = _unfitted_like(members[0], "cart")
    settings = _core.check_settings(family, unfitted._task, unfitted._settings())
    lists = (unfitted.estimator if has_any_tree else unfitted).get_params()
    if lists.get("class_weight") == "balanced_subsample":
        settings["balanced_subsample"], lists["class_weight"] = True, None
    if has_any_tree:  # a member's weights and constraints use its own class and column numbers
        lists = {"class_weight": "balanced"} if lists.get("class_weight") == "balanced" else {}
    settings |= recorded_lists(lists, columns, classes)

    facts = {"max_features": [members[0].max_features_], "ccp_alpha": [members[0].ccp_alpha]}
    outputs = sum(map(len, classes)) or members[0].n_outputs_
    more: dict[str, Any] = {"base_scores": [0.0] * outputs, "history": facts}
    if family != "cart":
        more["history"] = {"rows": []} | {f"estimator__{name}": x for name, x in facts.items()}
        more["blend"] = Blend.MEAN
    if family == "adaboost":
        weights = model.estimator_weights_[: len(members)]
        more["tree_weights"] = (weights if weights.any() else weights + 1).tolist()
        more["history"]["errors"] = model.estimator_errors_[: len(members)].tolist()
        more |= {"blend": Blend.VOTE, "link": Link.SAMME} if classes else {"blend": Blend.MEDIAN}
    trees = (
        cart_nodes(tree.tree_, _values(tree, family, outputs), positions).arrays(columns)
        for tree, positions in members_columns
    )
    described = columns.fields, list(map(class_fields, classes))
    return estimator_of(_core.Model.of_trees(family, settings, *described, trees, more))


def _unfitted_like(model: Any, family: str) -> Any:
    """An unfitted estimator of Sapwood's with the model's arguments."""
    kind = ESTIMATOR_CLASSES[family, "classification" if is_classifier(model) else "regression"]
    names = inspect.signature(kind).parameters.keys() - set(_NOT_CARRIED)
    arguments = {k: x for k, x in model.get_params(deep=False).items() if k in names}
    if family == "bagging":  # each tree is renumbered to read all the columns
        arguments |= {"max_features": 1.0, "bootstrap_features": False}
    criterion = arguments.get("criterion", "")
    if not isinstance(criterion, str) or criterion == "deprecated":
        del arguments["criterion"]
    return kind(**arguments, random_state=_seed(model))


def _seed(model: Any) -> int:
    return int(model.random_state) if isinstance(model.random_state, Integral) else 0


def _values(tree: Any, family: str, outputs: int) -> Doubles:
    """By node and output. Several targets' classes follow one another."""
    values = tree.tree_.value
    found = np.hstack([values[:, k, :count] for k, count in enumerate(tree.tree_.n_classes)])
    if family != "bagging" or found.shape[1] == outputs:
        return found
    widened = np.zeros((len(found), outputs))  # the tree's bag lacked some classes
    widened[:, tree.classes_] = found
    return widened


def _exact_booster(model: Any) -> ImportedBooster:
    # Under the exponential loss, the log-odds are twice the score.
    rate = model.learning_rate * (2 if model.loss == "exponential" else 1)
    rounds = [
        [replace(cart_nodes(x.tree_, x.tree_.value[:, 0, 0] * rate), notes={}) for x in each]
        for each in model.estimators_.T
    ]
    first = model.estimators_[0, 0]
    least = model.min_samples_leaf
    if not isinstance(least, Integral):
        least = math.ceil(least * first.tree_.n_node_samples[0])
    arguments = _shared_arguments(model) | {
        "grow_policy": "depthwise" if model.max_leaf_nodes is None else "leafwise",
        "split_method": "exact",
        "criterion": "friedman",
        "min_samples_leaf": int(least),
        "l2_regularization": 0.0,
        "subsample": float(model.subsample),
        "max_features_per_node": first.max_features_ / model.n_features_in_,
        "quantile": 0.5 if is_classifier(model) else float(model.alpha),
    }
    base = _initial_scores(model, len(rounds))
    return ImportedBooster(
        columns_of(model), _link(model), base.tolist(), rounds, arguments, _labels(model)
    )


def _initial_scores(model: Any, outputs: int) -> Doubles:
    start = model.init_
    if isinstance(start, str):
        return np.zeros(outputs)
    if isinstance(start, DummyRegressor):
        return np.ravel(start.constant_).astype(np.float64)
    if not (isinstance(start, DummyClassifier) and start.strategy == "prior"):
        raise Unsupported(
            f"The booster starts from init={start!r}, but Sapwood's start from a constant."
        )
    least = np.finfo(np.float64).eps  # as in scikit-learn, for a class of no weight
    logs: Doubles = np.log(start.class_prior_.clip(least, 1 - least))
    return logs[1:] - logs[:1] if outputs == 1 else logs - logs.mean()


def _histogram_booster(model: Any) -> ImportedBooster:
    if not isinstance(model.loss, str):
        raise Unsupported(f"The booster's loss is {model.loss!r}, but it must be a name.")
    arguments = _shared_arguments(model) | {
        "grow_policy": "depthwise" if model.max_leaf_nodes is None else "leafwise",
        "min_samples_leaf": int(model.min_samples_leaf),
        "l2_regularization": float(model.l2_regularization),
        "max_features_per_node": float(model.max_features),
        "max_bins": int(model.max_bins),
        "quantile": None if is_classifier(model) else model.quantile and float(model.quantile),
        "monotonic_cst": model.monotonic_cst,
        "interaction_cst": model.interaction_cst,
        "class_weight": model.class_weight if is_classifier(model) else None,
    }
    base, trees = model._baseline_prediction.ravel().tolist(), histogram_nodes(model)
    return ImportedBooster(columns_of(model), _link(model), base, trees, arguments, _labels(model))


def _shared_arguments(model: Any) -> Arguments:
    return EXTRAS_OFF | {
        "loss": CUSTOM_LOSS if model.loss == "exponential" else model.loss,
        "learning_rate": float(model.learning_rate),
        "max_depth": model.max_depth and int(model.max_depth),
        "max_leaf_nodes": model.max_leaf_nodes and int(model.max_leaf_nodes),
        "random_state": _seed(model),
    }


def _labels(model: Any) -> Array | None:
    return model.classes_ if is_classifier(model) else None


def _link(model: Any) -> Link:
    if not is_classifier(model):
        return Link.EXPONENTIAL if model.loss in ("poisson", "gamma") else Link.IDENTITY
    if len(model.classes_) < 2:
        raise Unsupported("The classifier has only one class.")
    return Link.LOGISTIC if len(model.classes_) == 2 else Link.SOFTMAX
