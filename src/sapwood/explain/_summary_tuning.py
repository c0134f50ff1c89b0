"""The lines of a summary about tuning: which candidates were tried, and what the model is."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sapwood._model import Fitted
from sapwood.data._messages import counted
from sapwood.explain._formatting import statistic_text

_Settings = Mapping[str, Any]
_SHAPE = "grow_policy", "max_depth", "max_leaf_nodes"


def tuning_lines(fitted: Fitted, findings: Mapping[str, Any]) -> Iterator[str]:
    settings = fitted.settings
    if tried := json.loads(findings.get("candidates", "[]")):
        # A candidate lacks the settings that the caller gave.
        tried = [{name: settings[name] for name in _SHAPE} | each for each in tried]
        scored = "; ".join(
            f"{_candidate(each, tried[0])} ({_score(each['score'])})" for each in tried
        )
        yield f'Tried, with effort="{settings["effort"]}" and by held-out score: {scored}.'
    crosses = len(json.loads(settings.get("cross_features") or "[]"))
    whole = {**settings, "cross_features": crosses}
    if members := json.loads(settings.get("blend") or "[]"):
        shares = "; ".join(
            f"{each['weight']:.0%} {_booster(_member(whole, each))}" for each in members
        )
        yield f"{'Chosen: a blend of' if tried else 'Blend:'} {shares}."
    elif tried:
        yield f"Chosen: {_booster(whole)}."


def _member(whole: _Settings, own: _Settings) -> _Settings:
    """A member that has any setting of the trees' shape inherits none."""
    shape = dict.fromkeys(_SHAPE)
    return {**whole, **(shape if shape.keys() & own.keys() else {}), **own}


def _score(score: float | None) -> str:
    return "none" if score is None else statistic_text(score)


def _candidate(candidate: _Settings, first: _Settings) -> str:
    if members := candidate.get("blend"):
        return f"a blend of {members}"
    text = _booster(candidate)
    if candidate.get("multi_strategy") != first.get("multi_strategy"):
        text += ", a tree for each class"
    if (trend := candidate.get("trend_interactions")) != first.get("trend_interactions"):
        text += f", trend_interactions={trend}"
    return text + ", for known and new ids" * ("id_feature" in candidate)


def _booster(settings: _Settings) -> str:
    policy, leaves = settings.get("grow_policy"), settings.get("max_leaf_nodes")
    if leaves:
        text = f"{'depth-wise' if policy == 'depthwise' else 'leaf-wise'} {leaves} leaves"
    elif depth := settings.get("max_depth"):
        text = f"{'symmetric' if policy == 'symmetric' else 'depth-wise'} depth {depth}"
    else:
        text = "trees of any size"
    share = settings.get("max_features_per_level")
    if isinstance(share, float) and share < 1:
        text += f", {share:.0%} of the columns"
    if crosses := settings.get("cross_features"):
        text += f", {counted(crosses, 'cross feature')}"
    return text + ", category statistics" * bool(settings.get("category_statistics"))
