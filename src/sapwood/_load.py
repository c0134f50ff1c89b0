"""Opens a saved model as the estimator that made it."""

import os
from typing import Any

from sapwood import _core
from sapwood._estimator import Fitted, TreeEstimator
from sapwood.ensemble._boosting import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood.tree._cart import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.tree._chaid import CHAIDClassifier, CHAIDRegressor
from sapwood.tree._quinlan import C45Classifier, ID3Classifier

# By a model's family, and whether it has classes.
_ESTIMATORS: dict[tuple[str, bool], type[TreeEstimator]] = {
    (_core.BOOSTING_FAMILY, True): GradientBoostingClassifier,
    (_core.BOOSTING_FAMILY, False): GradientBoostingRegressor,
    ("cart", True): DecisionTreeClassifier,
    ("cart", False): DecisionTreeRegressor,
    ("id3", True): ID3Classifier,
    ("c45", True): C45Classifier,
    ("chaid", True): CHAIDClassifier,
    ("chaid", False): CHAIDRegressor,
}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that an estimator's `save` wrote.

    Unlike a pickle, the file holds no code, so it is safe to load from any source.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Fitted, with the arguments that shaped the model.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer Sapwood.
    """
    fitted = Fitted(_core.Model.load(path))
    family = fitted.model.family()
    if (kind := _ESTIMATORS.get((family, bool(fitted.classes)))) is None:
        raise ValueError(f"the file holds a {family!r} model, which needs a newer Sapwood.")
    estimator = kind()
    known = estimator.get_params()
    estimator.set_params(**{k: v for k, v in kind._arguments_of(fitted).items() if k in known})
    estimator._fitted = fitted
    return estimator
