"""Each library's learner, set to grow the same shape of tree."""

import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Shape:
    rounds: int | None  # None for a single tree
    depth: int | None = None
    leaves: int | None = None
    peer: str | None = None  # one of scikit-learn's families, with its defaults; else boosting
    exact: bool = False
    symmetric: bool = False


def _kind(module: str, prefix: str, classifies: bool) -> Any:
    return getattr(import_module(module), prefix + ("Classifier" if classifies else "Regressor"))


def _estimator(module: str, prefix: str, classifies: bool, shape: Shape, **settings: Any) -> Any:
    return _kind(module, prefix, classifies)(
        n_estimators=shape.rounds, learning_rate=0.1, **settings
    )


def _sapwood(classifies: bool, shape: Shape, threads: int, **more: Any) -> Any:
    limits = {"max_depth": shape.depth, "max_leaf_nodes": shape.leaves}
    return _estimator(
        "sapwood", "GradientBoosting", classifies, shape, n_jobs=threads, **limits, **more
    )


def _like_xgboost(shape: Shape) -> dict[str, Any]:
    return {
        "max_depth": shape.depth or 0,
        "max_leaves": shape.leaves or 0,
        "grow_policy": "lossguide" if shape.leaves else "depthwise",
    }


def _hessboost(classifies: bool, shape: Shape, threads: int) -> Any:
    settings = _like_xgboost(shape) | {"tree_method": "hist", "n_jobs": threads}
    return _estimator("hessboost.sklearn", "Hessboost", classifies, shape, **settings)


def _xgboost(classifies: bool, shape: Shape, threads: int, **more: Any) -> Any:
    settings = _like_xgboost(shape) | {"enable_categorical": True}
    return _estimator("xgboost", "XGB", classifies, shape, n_jobs=threads, **settings | more)


def _lightgbm(classifies: bool, shape: Shape, threads: int, **more: Any) -> Any:
    settings = {
        "max_depth": shape.depth or -1,
        "num_leaves": shape.leaves or 2 ** (shape.depth or 0),
        "reg_lambda": 1.0,
        "verbose": -1,
    }
    return _estimator("lightgbm", "LGBM", classifies, shape, n_jobs=threads, **settings, **more)


def _catboost(classifies: bool, shape: Shape, threads: int) -> Any:
    plain = {"bootstrap_type": "No", "leaf_estimation_iterations": 1, "random_strength": 0}
    quiet = {"verbose": 0, "allow_writing_files": False}
    settings = {"depth": shape.depth, "l2_leaf_reg": 1, "thread_count": threads}
    return _estimator("catboost", "CatBoost", classifies, shape, **settings, **plain, **quiet)


def _like_peer(module: str, classifies: bool, shape: Shape, threads: int) -> Any:
    model = _kind(module, str(shape.peer), classifies)(random_state=0)
    settings = {"n_estimators": shape.rounds, "n_jobs": threads}
    return model.set_params(**{k: x for k, x in settings.items() if k in model.get_params()})


LIBRARIES: dict[str, Callable[..., Any]] = {
    "Sapwood": _sapwood,
    "XGBoost": _xgboost,
    "LightGBM": _lightgbm,
    "LightGBM, quantised": partial(_lightgbm, use_quantized_grad=True),
}
if sys.version_info >= (3, 12):  # which it needs
    LIBRARIES["hessboost"] = _hessboost


def libraries_for(shape: Shape) -> dict[str, Callable[..., Any]]:
    if shape.exact:
        ours = partial(_sapwood, split_method="exact", min_samples_leaf=1, min_child_weight=1)
        return {
            "Sapwood": ours,
            "XGBoost": partial(_xgboost, tree_method="exact", enable_categorical=False),
        }
    if shape.symmetric:
        ours = partial(_sapwood, grow_policy="symmetric", min_samples_leaf=1)
        return {"Sapwood": ours, "CatBoost": _catboost}
    if shape.peer is None:
        return LIBRARIES
    theirs = "sklearn.ensemble" if shape.rounds else "sklearn.tree"
    modules = {"Sapwood": "sapwood", "scikit-learn": theirs}
    if shape.peer in ("RandomForest", "ExtraTrees") and platform.machine() == "x86_64":
        modules["oneDAL"] = "sklearnex.ensemble"
    return {name: partial(_like_peer, module) for name, module in modules.items()}
