"""Opens a saved model as the estimator that made it."""

import os
from typing import Any

from sapwood import _core
from sapwood._model import estimator_of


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
    return estimator_of(_core.Model.load(path))
