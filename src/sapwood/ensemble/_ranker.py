"""The gradient boosting ranker."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import RegressorTags, Tags

from sapwood._dask import eager_on_dask, lazy_on_dask, with_predictions
from sapwood._docstrings import document_parameters
from sapwood._losses import evaluate
from sapwood._model import register_estimator
from sapwood._settings import Seed
from sapwood._training import coded_targets
from sapwood._transform_settings import TransformColumns
from sapwood._validation import Validation
from sapwood.data._alignment import require_aligned
from sapwood.data._targets import Doubles
from sapwood.data._training_set import TrainingSet
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.ensemble._boosting_parameters import (
    Auto,
    Booster,
    Crosses,
    Effort,
    Interactions,
    Limit,
    Loss,
    Members,
    Method,
    Metrics,
    Monotone,
    Policy,
    boosting_arguments,
)
from sapwood.ensemble._progress import Callback


@register_estimator
@document_parameters(**boosting_arguments("ranking"))
class GradientBoostingRanker(GradientBoosting):
    """Gradient-boosted trees that put each query's rows in order of relevance.

    Examples
    --------
    >>> import numpy as np, sapwood
    >>> X = np.random.default_rng(0).random((1000, 3))
    >>> relevance, qid = (4 * X[:, 0]).astype(int), np.arange(1000) % 50
    >>> model = sapwood.GradientBoostingRanker().fit(X, relevance, qid=qid)
    >>> model.score(X, relevance, qid=qid) > 0.99
    True
    """

    _task = "ranking"

    def __init__(
        self,
        *,
        loss: Literal["lambdarank", "pairwise"] | Loss = "lambdarank",
        relevance_gain: Literal["exponential", "linear"] = "exponential",
        max_rank: int | None = 30,
        booster: Booster = "tree",
        effort: Effort = "auto",
        n_estimators: int | Auto = "auto",
        learning_rate: float | Auto = "auto",
        max_depth: Limit = "auto",
        max_leaf_nodes: Limit = "auto",
        grow_policy: Policy = "auto",
        split_method: Method = "hist",
        proposal: Literal["tree", "node"] = "tree",
        criterion: Literal["newton", "friedman"] = "newton",
        min_samples_leaf: int | Auto = "auto",
        min_child_weight: float = 1e-3,
        min_split_gain: float = 0.0,
        prune: bool | Auto = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float | Auto = "auto",
        max_delta_step: float = 0.0,
        split_noise: float | Auto = "auto",
        leaf_smoothing: float | Auto = "auto",
        category_statistics: bool | Auto = "auto",
        cross_features: Crosses = "auto",
        blend: Members = "auto",
        trend_interactions: bool | Auto = "auto",
        id_feature: str | int | None = "auto",
        cold_start_rounds: Limit = "auto",
        subsample: float = 1.0,
        sampling: Literal["uniform", "goss", "mvs"] = "uniform",
        top_fraction: float | Auto = "auto",
        max_features: float | Auto | None = "auto",
        max_features_per_level: float | Auto | None = "auto",
        max_features_per_node: float | None = 1.0,
        drop_rate: float = 0.1,
        skip_drop: float = 0.5,
        max_drop: int | None = 50,
        max_bins: int = 255,
        min_samples_bin: int = 1,
        monotonic_cst: Monotone = None,
        interaction_cst: Interactions = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        early_stopping: bool = False,
        n_iter_no_change: int = 10,
        validation: Validation = "auto",
        validation_fraction: float = 0.1,
        metrics: Metrics = None,
        warm_start: bool = False,
        max_time: float | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        groups: Any = None,
        time: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        qid_val: Any = None,
        offset_val: Any = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> Self:
        """Fit the model. The arguments are those of `GradientBoostingRegressor.fit`, and these.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Each row's relevance, from 0 up. Some query must have rows that differ in it.
        qid, qid_val : array-like of shape (n_samples,)
            Each row's query, by number or by name. A query's rows need not be together.

        Returns
        -------
        self
        """
        per_row = {"y": y, "sample_weight": sample_weight, "offset": offset, "qid": qid}
        per_row |= {"groups": groups, "time": time}
        for_val = {
            "y": y_val,
            "sample_weight": sample_weight_val,
            "offset": offset_val,
            "qid": qid_val,
        }
        return self._fit(X, per_row, X_val, for_val, callbacks)

    @lazy_on_dask
    def predict(self, X: Any, *, offset: Any = None, n_estimators: int | None = None) -> Doubles:
        """Give each row a score. Within a query, the highest is the most relevant.

        Parameters
        ----------
        X : table
        offset : float or array-like, optional
            A term added to the scores.
        n_estimators : int, optional
            Use only this many of the first rounds.
        """
        return self._predict(self._require_fitted(), X, True, offset, n_estimators)[:, 0]

    @eager_on_dask
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Doubles]:
        """Give what `predict` would with each number of rounds."""
        return (each[:, 0] for each in self._stages(self._require_fitted(), X, True, offset))

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any,
        offset: Any = None,
        metric: str = "ndcg@10",
    ) -> float:
        """Give a metric's mean over these rows' queries."""
        if qid is None:
            raise ValueError("qid is None, but a score needs the query of each row.")
        require_aligned({"X": X, "y": y, "sample_weight": sample_weight, "qid": qid})
        settings = self._require_fitted().settings
        y, weights, qid, scores = with_predictions(self, X, y, sample_weight, qid, offset=offset)
        scores = scores[:, None]
        keep, rows = coded_targets(TrainingSet(scores, y, weights, False, "score", qid=qid), [])
        scores = scores if keep is None else scores[keep]
        return evaluate(
            metric,
            settings,
            rows.targets,
            scores,
            rows.weights,
            queries=rows.queries,
            n_jobs=self.n_jobs,
        )

    @lazy_on_dask
    def apply(self, X: Any) -> NDArray[np.int32]:
        """Find each row's leaf in each tree. Nodes are numbered level by level, from 0."""
        return self._leaves(self._require_fitted(), X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.positive_only = True
        # scikit-learn knows of no rankers, and its partial dependence refuses what it cannot place.
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags(poor_score=True)
        return tags
