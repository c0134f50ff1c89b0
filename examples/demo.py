"""Train on scikit-learn's handwritten digits, and print the test score and the time taken."""

import time

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import sapwood


def main() -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

    start = time.perf_counter()
    model = sapwood.GradientBoostingClassifier().fit(X_train, y_train)
    seconds = time.perf_counter() - start

    print(f"Trained {model.n_estimators_} rounds on {len(y_train)} digits in {seconds:.2f} s.")
    print(f"Test accuracy: {model.score(X_test, y_test):.3f}")


if __name__ == "__main__":
    main()
