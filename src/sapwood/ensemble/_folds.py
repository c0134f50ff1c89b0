"""The folds that Sapwood picks for scikit-learn's splitters to make."""

from typing import Any

from sklearn.model_selection import check_cv


def shuffled_folds(count: Any, y: Any, classifies: bool, seed: int = 0) -> Any:
    """scikit-learn's default folds are runs of rows, which differ if the table is sorted."""
    unshuffled = check_cv(count, y, classifier=classifies)
    return type(unshuffled)(unshuffled.n_splits, shuffle=True, random_state=seed % 2**32)
