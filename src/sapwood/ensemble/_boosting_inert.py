"""Warns of a boosting estimator's arguments that its others leave without effect."""

from typing import Any

import numpy as np

from sapwood import _core
from sapwood._losses import LOSSES
from sapwood._training import argument_defaults
from sapwood._validation import is_splitter
from sapwood.data._warnings import warn
from sapwood.ensemble._custom import is_custom

_OF_TREES = """max_depth max_leaf_nodes grow_policy split_method proposal criterion min_samples_leaf
min_child_weight min_split_gain prune subsample sampling top_fraction max_features max_bins
max_features_per_level max_features_per_node min_samples_bin interaction_cst split_noise
leaf_smoothing max_delta_step multi_strategy"""


def holds_out_rows(estimator: Any) -> bool:
    """Whether a fit with no X_val does so, for the tuner or for early stopping."""
    return bool(estimator.early_stopping or _tunes(estimator))


def _tunes(estimator: Any) -> bool:
    is_asked = estimator.n_estimators == "auto" and not estimator.early_stopping
    return bool(is_asked and estimator.booster == "tree" and not is_custom(estimator.loss))


def _ignores_validation(estimator: Any) -> bool:
    """Target statistics also hold rows out. With `settings_`, which leave no "auto", a refit must
    not warn of what the first fit used.
    """
    if holds_out_rows(estimator) or estimator.cold_start_rounds != "auto":
        return False
    return is_splitter(estimator.validation) or estimator.category_statistics in ("auto", False)


def warn_of_inert_settings(
    estimator: Any, settings: dict[str, Any], has_validation: bool, in_cv: bool = False
) -> None:
    def unless(name: str, value: str) -> tuple[bool, str]:
        return settings[name] != value, f"{name} is not {value!r}"

    method, is_leafwise = settings["split_method"], settings["grow_policy"] == "leafwise"
    # Groups and times are sought for the folds of cv, and for a regressor's intervals on X_val.
    searches = in_cv or (has_validation and estimator._task == "regression")
    skips_a_search = searches and estimator.validation == "shuffle"
    rules = [
        (_OF_TREES, settings["booster"] == "linear", "booster is 'linear'"),
        (
            "n_iter_no_change validation_fraction",
            not settings["early_stopping"],
            "early_stopping is False",
        ),
        (
            "validation",
            _ignores_validation(estimator) and not skips_a_search,
            "there is no tuning and no early stopping",
        ),
        (
            "effort",
            not _tunes(estimator) and estimator.cold_start_rounds == "auto",  # as in settings_
            "there is no tuning",
        ),
        ("validation_fraction", has_validation, "validation rows are given"),
        (
            "grow_policy",
            is_leafwise and settings["max_leaf_nodes"] is None,
            "max_leaf_nodes sets no limit",
        ),
        ("max_bins", method == "exact", "split_method is 'exact'"),
        ("min_samples_bin", *unless("split_method", "hist")),
        ("proposal", *unless("split_method", "approx")),
        ("sampling top_fraction", settings["subsample"] == 1, "subsample is 1"),
        ("top_fraction", *unless("sampling", "goss")),
        ("drop_rate skip_drop max_drop", *unless("booster", "dart")),
    ]
    for name in {loss.parameter for loss in LOSSES.values()} - {""}:
        users = [loss.name for loss in LOSSES.values() if loss.parameter == name]
        why = f"loss is not {' or '.join(map(repr, users))}"
        rules.append((name, settings["loss"] not in users, why))
    reasons = {
        name: why for names, holds, why in reversed(rules) if holds for name in names.split()
    }
    # A loaded linear model has these untuned values in place of "auto".
    picked = _core.check_settings(_core.BOOSTING_FAMILY, "regression", {})
    for name, default in argument_defaults(estimator).items():
        value, defaults = getattr(estimator, name), [default]
        defaults += [picked[name]] if name in picked and settings["booster"] == "linear" else []
        if name in reasons and (isinstance(value, np.ndarray) or value not in defaults):
            warn(f"{name}={value!r} has no effect, because {reasons[name]}.")
