"""The arguments that the gradient boosting estimators share: their types, and what they mean."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from sapwood import compiled
from sapwood.ensemble._custom import Metric

Auto: TypeAlias = Literal["auto"]
Loss: TypeAlias = Callable[..., tuple[Any, Any]] | compiled.Loss
Booster: TypeAlias = Literal["tree", "dart", "linear"]
Limit: TypeAlias = int | Auto | None
Policy: TypeAlias = Literal["auto", "depthwise", "leafwise", "symmetric"]
Method: TypeAlias = Literal["hist", "approx", "exact"]
Monotone: TypeAlias = Sequence[int] | Mapping[Any, int] | None
Interactions: TypeAlias = (
    Sequence[Any] | Mapping[str, Any] | Literal["pairwise", "no_interactions"] | None
)
Metrics: TypeAlias = str | Metric | Sequence[str | Metric] | None

BOOSTING_PARAMETERS = """\
    booster : {"tree", "dart", "linear"}, default="tree"
        "dart" drops some earlier rounds while it fits each new one. "linear" fits a linear model
        by coordinate descent, a pass in each round.
    n_estimators : int or "auto", default="auto"
        The number of rounds; with `warm_start`, counting the earlier ones. Under "auto", trial fits
        on held-out rows pick it and every other "auto", and `settings_` shows what they picked.
        There are no trials with a number, `early_stopping`, another `booster` or a loss of your
        own. Each "auto" then has its plain value, here 100, or up to 1000 under early stopping.
    learning_rate : float or "auto", default="auto"
        Multiplies each tree's values. Its plain value is 0.1.
    max_depth, max_leaf_nodes : int, None or "auto", default="auto"
        Limits on each tree; None lifts one. A limit that you give is the only one. The plain
        limit is 31 leaves, or depth 6 under the other two policies.
    grow_policy : {"auto", "depthwise", "leafwise", "symmetric"}, default="auto"
        Whether to split a level at a time, or always the leaf with the largest gain. The plain
        policy is leaf-wise if the leaves are limited. "symmetric" gives a whole level one split.
    split_method : {"hist", "approx", "exact"}, default="hist"
        Splits are found from histograms of values that are binned once; among `max_bins` quantiles
        that are weighted by the Hessians; or among all the values.
    proposal : {"tree", "node"}, default="tree"
        How often "approx" finds its quantiles.
    criterion : {"newton", "friedman"}, default="newton"
        "friedman" shapes each tree by least squares on the gradients, ignoring the Hessians.
    min_samples_leaf : int or "auto", default="auto"
        The fewest rows in a leaf, whatever their weights. Its plain value is 20, or less in a small
        table.
    min_child_weight : float, default=0.001
        The least sum of Hessians in a leaf.
    min_split_gain : float, default=0.0
        What a split's gain must exceed, on the scale of XGBoost's ``gamma``.
    prune : bool or "auto", default="auto"
        Whether to grow past splits that miss `min_split_gain`, and then undo them from the leaves
        up. "auto" does so for the exact method, as XGBoost does.
    l1_regularization : float, default=0.0
        Shrinks each leaf's sum of gradients towards 0.
    l2_regularization : float or "auto", default="auto"
        Is added to each leaf's sum of Hessians. Its plain value is 1.
    max_delta_step : float, default=0.0
        If not 0, each leaf's step is clipped to plus or minus this, before the learning rate.
    split_noise : float or "auto", default="auto"
        Adds noise to the choice among splits. At 1 it is as large as chance alone would make a
        split's merit vary. Its plain value is 0.
    leaf_smoothing : float or "auto", default="auto"
        Draws each node's value towards its parent's, as so many more rows would. Its plain value
        is 0.
    category_statistics : bool or "auto", default="auto"
        Whether trees may split on the counts and mean targets of categories, and of pairs of
        them. Its plain value is False.
    subsample : float, default=1.0
        The share of rows that each round learns from.
    sampling : {"uniform", "goss", "mvs"}, default="uniform"
        How those rows are chosen. The last two prefer large gradients, and reweigh what they keep.
    top_fraction : float or "auto", default="auto"
        The share of all rows that "goss" keeps for their gradients. It is part of `subsample`, and
        "auto" is two thirds of that.
    max_features : float, int, None or "auto", default="auto"
        The columns that each tree may split on: a float is a share, and an integer a number. Its
        plain value is 1.0.
    max_features_per_level : float, int, None or "auto", default="auto"
        Likewise, of the tree's columns for each level.
    max_features_per_node : float, int or None, default=1.0
        Likewise, of the level's columns for each node.
    drop_rate : float, default=0.1
        The chance that "dart" drops each earlier round.
    skip_drop : float, default=0.5
        The chance that a round of "dart" drops none.
    max_drop : int or None, default=50
        The most that it drops.
    max_bins : int, default=255
        The most bins for a numeric column's values, from 2 to 65535. Categories are not limited.
    min_samples_bin : int, default=1
        The fewest rows in a bin.
    monotonic_cst : list or dict, optional
        1 where the raw score must not fall as a column rises, -1 where it must not rise, and
        otherwise 0: for each column, or in a dict by name.
    interaction_cst : list of groups, dict, "pairwise" or "no_interactions", optional
        The columns on any path of a tree must all be in one group. Those that no group lists make
        one more. With ``{"groups": [...], "unlisted": "alone"}`` each is a group of its own, and
        with "unused" no tree splits on them.
    early_stopping : bool, default=False
        Stop once the first metric no longer improves on the validation rows, and keep the best
        round.
    n_iter_no_change : int, default=10
        How many rounds early stopping waits for an improvement.
    validation_fraction : float, default=0.1
        The share of rows that early stopping holds out when `fit` gets no ``X_val``.
    warm_start : bool, default=False
        Whether `fit` adds rounds to the model that it has, on the same rows or on new ones.
    max_time : float, optional
        Seconds, from the start of `fit`, after which no new round is begun.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train. It never changes the model. Prediction runs wherever its input is.
    random_state : int, RandomState or Generator, optional
        Seeds sampling, noise, rounding and the held-out rows. None is the same as 0.
    verbose : int, default=0
        If not 0, show a progress bar.
"""
