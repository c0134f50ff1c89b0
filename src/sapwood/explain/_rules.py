"""A single tree as if-then rules, with their statistics from training or from other rows."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from sapwood._tree_arrays import Indices
from sapwood.data._columns import Array
from sapwood.data._targets import Doubles
from sapwood.explain._conditions import Condition
from sapwood.explain._decision_paths import NodeAssignments
from sapwood.explain._results import table_of
from sapwood.explain._tree import Tree
from sapwood.explain._tree_formatter import TreeFormatter

_Statistics = dict[str, Array]  # each has an entry for every node


class ScoringRows(NamedTuple):
    """Rows to score the rules on."""

    assignments: NodeAssignments
    targets: Doubles  # by row and target; a class is given by its index in `classes`
    classes: list[Array]  # by target, the classes that occur in these rows
    weights: Doubles | None


def rules_table(tree: Tree, scoring: ScoringRows | None) -> Any:
    leaves, texts = zip(*_rules(TreeFormatter(tree)), strict=True)
    targets = zip(tree.classes, tree.majority_classes, strict=True)
    predictions = [_compact(x)[majority] for x, (majority, _) in targets] or list(tree.means.T)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = _trained(tree)
        if scoring is not None:
            statistics = _scored(tree, scoring) | {f"train_{k}": x for k, x in statistics.items()}
    nodes, statistics = list(leaves), _by_target("prediction", predictions) | statistics
    by_leaf = {name: values[nodes] for name, values in statistics.items()}
    return table_of({"node": tree.numbers[nodes], "rule": texts} | by_leaf)


def _compact(labels: Array) -> Array:
    """Text becomes objects: NumPy's fixed-width strings pad every label to the longest."""
    return labels.astype(object) if labels.dtype.kind == "U" else labels


def _rules(formatter: TreeFormatter) -> list[tuple[int, str]]:
    """Each leaf that has training rows, depth first, with the conditions on its path."""
    tree, rules = formatter.tree, []
    text_of = cache(formatter.condition)

    def phrase(condition: Condition, is_alone: bool) -> str:
        text = text_of(condition)
        return f"({text})" if text.endswith(" or missing") and not is_alone else text

    for node, _, path in tree.walk(math.inf):
        if tree.rows[node] and not tree.children[node]:
            tests = [phrase(condition, len(path) == 1) for condition in path.values()]
            rules.append((node, f"if {' and '.join(tests)}"))
    return rules or [(0, "if true")]


def _trained(tree: Tree) -> _Statistics:
    statistics = {"rows": tree.rows, "support": tree.weight / tree.weight[0]}
    if not tree.classes:
        lifts = list((tree.means / tree.means[0]).T)
        return statistics | _error(tree, tree.notes["impurity"]) | _by_target("lift", lifts)
    targets = zip(tree.shares, tree.majority_classes, strict=True)
    priors = [shares[[0]].toarray()[0, majority] for shares, (majority, _) in targets]
    return statistics | _confidence([shares for _, shares in tree.majority_classes], priors)


def _scored(tree: Tree, scoring: ScoringRows) -> _Statistics:
    _, rows, nodes, weights = scoring.assignments
    if scoring.weights is not None:
        weights = weights * (scoring.weights / scoring.weights.max())[rows]
    y, totals = scoring.targets[rows], np.bincount(nodes, weights, tree.size)

    def mean_by_node(values: Array) -> Array:
        return np.bincount(nodes, weights * values, tree.size) / totals

    statistics: _Statistics = {"rows": np.bincount(nodes, minlength=tree.size)}
    statistics["support"] = totals / totals.sum()
    if tree.classes:
        confidences, priors = [], []
        for own, theirs, (majority, _), found in zip(
            tree.classes, scoring.classes, tree.majority_classes, y.T.astype(np.intp), strict=True
        ):
            predicted = _places(own, theirs)[majority]
            confidences.append(mean_by_node(found == predicted[nodes]))
            priors.append(np.bincount(found, weights, len(theirs) + 1)[predicted] / totals.sum())
        return statistics | _confidence(confidences, priors)

    if tree.impurity_name == "absolute_error":
        observed = [_medians(nodes, values, weights, tree.size) for values in y.T]
        overall = [_medians(0 * nodes, values, weights, 1) for values in y.T]
    else:
        observed, overall = list(map(mean_by_node, y.T)), list(np.average(y, 0, weights))
    losses = _losses(tree.impurity_name, y, tree.means[nodes]).mean(axis=1)
    lifts = [part / whole for part, whole in zip(observed, overall, strict=True)]
    statistics |= _by_target("observed", observed) | _error(tree, mean_by_node(losses))
    return statistics | _by_target("lift", lifts)


def _confidence(confidences: list[Array], priors: list[Array]) -> _Statistics:
    lifts = [share / prior for share, prior in zip(confidences, priors, strict=True)]
    return _by_target("confidence", confidences) | _by_target("lift", lifts)


def _error(tree: Tree, mean_losses: Array) -> _Statistics:
    is_squared = tree.impurity_name == "squared_error"
    return {"error": np.sqrt(np.maximum(mean_losses, 0)) if is_squared else mean_losses}


def _losses(criterion: str, y: Doubles, predicted: Doubles) -> Doubles:
    if criterion == "poisson":
        return np.asarray(xlogy(y, y) - xlogy(y, predicted) - y + predicted)
    return np.abs(y - predicted) ** (1 if criterion == "absolute_error" else 2)


def _by_target(name: str, statistics: list[Array]) -> _Statistics:
    return {f"{name}_{i}" if statistics[1:] else name: x for i, x in enumerate(statistics)}


def _places(own: Array, theirs: Array) -> Indices:
    """The index in `theirs` of each of the model's classes, or `len(theirs)` if it is absent."""
    places = {label: place for place, label in enumerate(theirs.tolist())}
    if places.keys().isdisjoint(own.tolist()):
        raise ValueError(
            f"y holds labels such as {next(iter(places))!r}, but none of the classes in "
            f"training, which are {own.tolist()}."
        )
    return np.array([places.get(label, len(places)) for label in own.tolist()])


def _medians(groups: Indices, values: Doubles, weights: Doubles, count: int) -> Doubles:
    """The weighted median of each group, which is a midpoint where the weight divides evenly."""
    order, totals = np.lexsort((values, groups)), np.bincount(groups, weights, count)
    progress = np.cumsum((weights / totals[groups])[order])  # each group in turn adds 1
    halves = np.arange(np.count_nonzero(totals)) + 0.5
    low, high = (values[order[progress.searchsorted(halves + x)]] for x in (-1e-9, 1e-9))
    medians = np.full(count, np.nan)
    medians[totals > 0] = low / 2 + high / 2
    return medians
