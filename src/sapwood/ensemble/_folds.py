"""The folds that Sapwood picks for scikit-learn's splitters to make."""

from typing import Any

from sklearn.model_selection import check_cv


def shuffled_folds(count: Any, y: Any, classifies: bool, seed: int = 0) -> Any:
    """scikit-learn's own are stretches of rows, each unlike the rest if the table is sorted."""
    plain = check_cv(count, y, classifier=classifies)
    return type(plain)(plain.n_splits, shuffle=True, random_state=seed % 2**32)
