"""Ranking and insurance losses beside XGBoost's and LightGBM's, under matched settings.

The folder holds mq2008, lgbm_rank, insurance_claim_counts and insurance_claim_amounts as Parquet
files. Each has a column "target" and a column "split" that says "train" or "test", and the first
two a column "qid" whose rows are together. Each figure is a mean over several seeds.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import mean_tweedie_deviance, ndcg_score

import sapwood

RANKING = ("mq2008", "lgbm_rank")
INSURANCE = {
    "insurance_claim_counts": ("poisson", 1.0),
    "insurance_claim_amounts": ("tweedie", 1.5),
}
SHARED = {
    "n_estimators": 100,
    "learning_rate": 0.05,
    "max_depth": 4,
    "min_child_weight": 1,
    "subsample": 0.8,
}


def models(name: str, seed: int) -> Iterator[Any]:
    shared = SHARED | {"random_state": seed}
    ours = shared | {"min_samples_leaf": 1}
    light = shared | {"min_child_samples": 1, "reg_lambda": 1, "subsample_freq": 1, "verbose": -1}
    if name in RANKING:
        yield sapwood.GradientBoostingRanker(**ours)
        yield xgboost.XGBRanker(**shared)
        yield lightgbm.LGBMRanker(**light)
        return
    loss = INSURANCE[name][0]
    objective = "count:poisson" if loss == "poisson" else "reg:tweedie"
    yield sapwood.GradientBoostingRegressor(loss=loss, **ours)
    yield xgboost.XGBRegressor(objective=objective, enable_categorical=True, **shared)
    yield lightgbm.LGBMRegressor(objective=loss, **light)


def ndcg_at_10(model: Any, X: pd.DataFrame, y: Any, train: Any) -> float:
    """A query with nothing relevant scores 1, as it does in all three libraries."""
    qid, X = pd.factorize(X["qid"])[0], X.drop(columns="qid")
    by_size = isinstance(model, lightgbm.LGBMRanker)
    queries = (
        {"group": np.unique(qid[train], return_counts=True)[1]} if by_size else {"qid": qid[train]}
    )
    scores = model.fit(X[train], y[train], **queries).predict(X)
    groups = [qid == query for query in np.unique(qid[~train])]
    return float(
        np.mean(
            [ndcg_score([2.0 ** y[x] - 1], [scores[x]], k=10) if y[x].any() else 1 for x in groups]
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()

    print("| Data | Measure | Sapwood | XGBoost | LightGBM |")
    print("|---|---|--:|--:|--:|")
    for name in (*RANKING, *INSURANCE):
        X = pd.read_parquet(options.folder / f"{name}.parquet")
        y, train = X.pop("target").to_numpy(), (X.pop("split") == "train").to_numpy()
        X = X.apply(lambda x: x if pd.api.types.is_numeric_dtype(x) else x.astype("category"))
        figures = [
            ndcg_at_10(model, X, y, train)
            if name in RANKING
            else mean_tweedie_deviance(
                y[~train],
                model.fit(X[train], y[train]).predict(X[~train]),
                power=INSURANCE[name][1],
            )
            for seed in range(options.seeds)
            for model in models(name, seed)
        ]
        means = " | ".join(f"{x:.4f}" for x in np.reshape(figures, (-1, 3)).mean(axis=0))
        print(f"| {name} | {'NDCG@10' if name in RANKING else 'deviance'} | {means} |", flush=True)


if __name__ == "__main__":
    main()
