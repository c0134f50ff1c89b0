"""Prints a digest of each of a wide spread of fits, to show that a refactoring changed no model.

    python benchmarks/digests.py > before.txt    # on the old commit
    python benchmarks/digests.py | diff before.txt -

Each line has a digest of the saved model, of its predictions and of its SHAP values. Arguments
select the fits whose names contain any of them.
"""

import hashlib
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold

import sapwood as sw

Fits = Iterator[tuple[str, Callable[[], Any], Any]]  # a name, the fit, and rows to predict

ROWS = 600
rng = np.random.default_rng(0)
numbers = rng.normal(size=(ROWS, 6))
shop = rng.integers(60, size=ROWS)
frame = pd.DataFrame(
    {
        "a": np.where(rng.random(ROWS) < 0.1, np.nan, numbers[:, 0]),
        "b": numbers[:, 1].astype(np.float32),
        "colour": rng.choice(np.array(["red", "grün", "blue", None]), ROWS),
        "shop": [f"s{i}" for i in shop],
        "size": pd.Categorical(rng.choice(list("SML"), ROWS), ["S", "M", "L", "XL"], ordered=True),
        "kind": pd.Categorical(rng.choice(list("xy"), ROWS), list("zyx")),
        "code": rng.choice([-3, 2, 10, 2**60 + 1, 2**60 + 2], ROWS),
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D"),
    }
)
signal = numbers[:, 0] * numbers[:, 1] + 2 * rng.normal(size=60)[shop] + numbers[:, 2] / 2
TARGETS = {
    "number": signal,
    "binary": signal > 1,
    "classes": np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 1])],
}
counts = rng.poisson(np.exp(signal / 4)).astype(float)
weights = rng.choice([0, 0.3, 1, 2.5], ROWS)
queries = rng.integers(40, size=ROWS)
relevance = np.digitize(signal, [-1, 0, 2])
TABLES = {"frame": frame, "array": numbers, "sparse": sparse.csr_array(numbers * (numbers > 0.3))}


def booster(y: Any, **settings: Any) -> Any:
    kind = sw.GradientBoostingRegressor if y.dtype.kind == "f" else sw.GradientBoostingClassifier
    return kind(n_jobs=1, **settings)


def fit(name: str, model: Any, X: Any, y: Any, **arguments: Any) -> tuple[str, Any, Any]:
    return name, lambda: model.fit(X, y, **arguments), X


def tuned_boosters() -> Fits:
    binary, learnt, held = TARGETS["binary"], slice(400), slice(400, None)
    for task, y in TARGETS.items():
        yield fit(f"tuned {task} frame", booster(y), frame, y)
        yield fit(f"tuned {task} weighted", booster(y), numbers, y, sample_weight=weights)
        rows = {"X_val": frame[held], "y_val": y[held], "sample_weight_val": weights[held]}
        yield fit(f"tuned {task} validation", booster(y), frame[learnt], y[learnt], **rows)
    for size in (8, 25, 40, 120):
        rows = frame[:size], binary[:size]
        yield fit(f"tuned {size} balanced rows", booster(binary, class_weight="balanced"), *rows)
        yield fit(f"tuned {size} rows", booster(signal), numbers[:size], signal[:size])
    for settings in (
        {"learning_rate": 0.05},
        {"max_depth": 3},
        {"grow_policy": "symmetric"},
        {"split_method": "exact"},
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "quantile", "quantile": [0.1, 0.9]},
        {"max_features_per_node": 0.5, "random_state": 7},
        {"interaction_cst": "pairwise", "metrics": ["r2"]},
    ):
        yield fit(f"tuned {settings}", booster(signal, **settings), frame[:200], signal[:200])
    yield fit("tuned sparse", booster(signal), TABLES["sparse"], signal)
    yield fit("tuned class weights", booster(binary, class_weight={True: 3}), numbers, binary)
    yield fit("tuned targets", booster(signal), numbers[:200], np.c_[signal, counts][:200])
    yield fit("tuned labels", booster(binary), numbers[:200], np.c_[binary, signal < 0][:200])
    yield fit(
        "tuned copies", booster(signal), np.tile(numbers[:50], (6, 1)), np.tile(signal[:50], 6)
    )
    yield fit("tuned ranker", sw.GradientBoostingRanker(n_jobs=1), frame, relevance, qid=queries)
    yield "tuned dataset", lambda: booster(signal).fit(sw.Dataset(frame, signal, weights)), frame
    yield "tuned cv", lambda: sw.cv(booster(binary), frame, binary).estimators[1], frame
    wide = np.random.default_rng(1).normal(size=(60, 150))
    yield fit("tuned wide", booster(signal), wide, wide[:, 0])
    tall = np.random.default_rng(2).normal(size=(340_000, 2))
    model = booster(binary, learning_rate=1.0, max_depth=1)
    yield fit("tuned on a sample", model, tall, tall.sum(axis=1) + np.sin(tall[:, 0] * 1e4) * 9 > 0)


def plain_boosters() -> Fits:
    for task, y in TARGETS.items():
        for name, X in TABLES.items():
            yield fit(f"booster {task} {name}", booster(y, n_estimators=8), X, y)
        for settings in (
            {"early_stopping": True, "learning_rate": 0.5},
            {"booster": "dart"},
            {"booster": "linear"},
            {"split_method": "approx"},
            {"grow_policy": "symmetric", "split_noise": 1.0},
            {"category_statistics": True, "categorical_features": ["code"]},
            {"cross_features": ["a", "b"], "blend": [{"max_depth": 2}, {"cross_features": 0}]},
            {"subsample": 0.5, "sampling": "goss", "max_features": 0.5},
            {"subsample": 0.5, "sampling": "mvs", "metrics": ["loss"]},
            {"interaction_cst": {"groups": [["a", "b"], ["shop"]], "unlisted": "unused"}},
            {"interaction_cst": [["a", "shop"]]},
        ):
            model = booster(y, n_estimators=12, **settings)
            yield fit(f"booster {task} {settings}", model, frame, y, sample_weight=weights)

        def resume(y: Any = y) -> Any:
            model = booster(y, n_estimators=4, warm_start=True).fit(frame[:80], y[:80])
            return model.set_params(n_estimators=9).fit(frame, y)

        def from_batches(y: Any = y) -> Any:
            parts = [(frame[i : i + 250], y[i : i + 250]) for i in range(0, ROWS, 250)]
            return booster(y, n_estimators=5).fit(sw.Dataset.from_batches(lambda: iter(parts)))

        yield f"booster {task} warm start", resume, frame
        yield f"booster {task} batches", from_batches, frame
    losses = [
        "absolute_error",
        "huber",
        "huber_gradient",
        "quantile",
        "poisson",
        "gamma",
        "tweedie",
    ]
    for loss in losses:
        for name, settings in {"plain": {}, "monotone": {"monotonic_cst": {"a": 1}}}.items():
            model = booster(counts, n_estimators=8, loss=loss, metrics=["loss"], **settings)
            yield fit(f"loss {loss} {name}", model, frame, counts + 0.5, sample_weight=weights)
    model = booster(counts, n_estimators=5, loss="poisson")
    yield "loss offset", lambda: model.fit(frame, counts, offset=numbers[:, 3]), None
    own = booster(signal, n_estimators=5, loss=lambda y, raw: (raw - y, 1.0))
    yield fit("loss custom", own, frame, signal)
    for loss in ("lambdarank", "pairwise"):
        ranker = sw.GradientBoostingRanker(loss=loss, early_stopping=True, n_jobs=1)
        yield fit(f"loss {loss}", ranker, frame, relevance, qid=queries, sample_weight=weights)


def classic_trees() -> Fits:
    few, small = {"n_estimators": 5}, {"n_estimators": 4, "max_layers": 2}
    declared = pd.Series(
        TARGETS["classes"], dtype=pd.CategoricalDtype(["mid", "low", "none", "high"])
    )
    for model in (
        sw.DecisionTreeClassifier(class_weight="balanced"),
        sw.DecisionTreeRegressor(ccp_alpha="cv", monotonic_cst={"b": -1}),
        sw.DecisionTreeRegressor(ccp_alpha="cv", cv=KFold(3)),
        sw.C45Classifier(class_weight={"low": 2}),
        sw.CHAIDClassifier(class_weight="balanced"),
        sw.CHAIDRegressor(ordinal_features=["kind"]),
        sw.RandomForestClassifier(oob_score=True, class_weight="balanced_subsample", **few),
        sw.RandomForestRegressor(oob_score=True, oob_importances=True, **few),
        sw.ExtraTreesClassifier(class_weight="balanced", **few),
        sw.ExtraTreesRegressor(max_bins=None, categorical_features=["code"], **few),
        sw.BaggingClassifier(sw.C45Classifier(), max_features=0.6, **few),
        sw.BaggingRegressor(sw.CHAIDRegressor(), **few),
        sw.AdaBoostClassifier(
            sw.DecisionTreeClassifier(max_depth=2, class_weight={"mid": 2}), **few
        ),
        sw.AdaBoostRegressor(**few),
        sw.DeepForestClassifier(class_weight="balanced", **small),
        sw.DeepForestRegressor(cv=2, **small),
    ):
        name, y = " ".join(repr(model).split()), declared if is_classifier(model) else signal
        yield fit(name, clone(model), frame, y)
        yield fit(f"{name} weighted", clone(model), frame, y, sample_weight=weights)
    y, codes = TARGETS["classes"], frame[["size", "kind"]].assign(n=shop % 4)
    yield fit("ID3", sw.ID3Classifier(), codes, y, sample_weight=weights)
    yield fit("forest sparse", sw.RandomForestClassifier(**few), TABLES["sparse"], y)
    yield fit(
        "forest targets", sw.RandomForestClassifier(**few), numbers, np.c_[relevance, shop % 2]
    )
    yield fit("scanner", sw.MultiGrainedScanner([2, 4], pooling=2, **few), numbers, y)
    scanned = sw.DeepForestRegressor(windows=[2], input_shape=(3, 2), **small)
    yield fit("scanning cascade", scanned, numbers, signal, sample_weight=weights)
    members = [("forest", sw.RandomForestRegressor(**few)), ("boost", booster(signal, **few))]
    yield fit("stack", sw.StackingRegressor(members), frame, signal)

    def resume() -> Any:
        model = sw.RandomForestClassifier(3, warm_start=True).fit(frame[:300], y[:300])
        return model.set_params(n_estimators=6).fit(frame, y)

    yield "forest warm start", resume, frame


def dates_and_text() -> Fits:
    draws = np.random.default_rng(3)
    hours = pd.to_timedelta(draws.integers(20_000, size=(3, ROWS)).ravel(), "h")
    start, end, paid = (pd.Timestamp("2022-01-01") + hours).to_numpy().reshape(3, ROWS)
    words = draws.choice([f"word{letter}" for letter in "abcdefghijklmnopqrst"], (ROWS, 8))
    X = pd.DataFrame({"start": start, "end": end, "paid": paid, "note": list(map(" ".join, words))})
    X["seen"] = X.start.dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo")
    X["day"] = X.end.dt.strftime("%Y-%m-%d")
    y = (X.start.dt.hour / 8 + (end > start) + 2 * (words == "worda").any(axis=1)).to_numpy()
    few = {"n_estimators": 6}
    for name, model in {
        "tuned": booster(y),
        "monotone": booster(y, monotonic_cst={"end": 1}, interaction_cst="pairwise", **few),
        "exact": booster(y, split_method="exact", **few),
        "forest": sw.RandomForestRegressor(oob_score=True, oob_importances=True, **few),
        "bagging": sw.BaggingRegressor(max_features=0.7, **few),
        "tree": sw.DecisionTreeRegressor(calendar_features="auto", text_features=["note"]),
        "cascade": sw.DeepForestRegressor(max_layers=2, **few),
    }.items():
        yield fit(f"derived {name}", model, X, y)
    yield "derived dataset", lambda: booster(y, **few).fit(sw.Dataset(X, y)), X


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def digest_of_call(model: Any, methods: list[str], X: Any) -> str:
    """A dash if the model has none of the methods, or refuses the call."""
    found = [name for name in methods if hasattr(model, name)]
    if X is None or not found:
        return "-"
    try:
        return digest(np.asarray(getattr(model, found[0])(X[:40]), float).tobytes())
    except ValueError:
        return "-"


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        for name, run, X in (
            *tuned_boosters(),
            *plain_boosters(),
            *classic_trees(),
            *dates_and_text(),
        ):
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            (model := run()).save(path)
            predictions = digest_of_call(model, ["predict_proba", "predict", "transform"], X)
            shap = digest_of_call(model, ["shap_values"], X)
            print(digest(path.read_bytes()), predictions, shap, name, flush=True)


if __name__ == "__main__":
    main()
