"""Tables of a node's candidate splits and of its surrogate splits."""

from typing import Any

import numpy as np

from sapwood._model import Fitted
from sapwood.explain._results import table_of
from sapwood.explain._tree import Tree
from sapwood.explain._tree_formatter import TreeFormatter


def candidates_table(tree: Tree, node: int, stumps: Fitted) -> Any:
    """`stumps` has a tree for each column."""
    names = [feature.name for feature in tree.features]
    splits, scores = [], []
    for place in range(len(names)):
        stump = Tree(stumps, place)
        splits.append(_split_text(stump))
        scores.append(_scores(stump))
    offered = np.array(list(map(bool, splits)))
    statistics = {name: np.where(offered, [x[name] for x in scores], np.nan) for name in scores[0]}
    chosen = np.arange(len(names)) == tree.feature[node]
    return table_of({"column": names, "split": splits} | statistics | {"chosen": chosen})


def surrogates_table(tree: Tree, node: int) -> Any:
    formatter, rules = TreeFormatter(tree), tree.rules(node)[1:]
    sides = [tree.placed(node, rule) for rule in rules]
    notes = tree.arrays["rule_notes"]
    table: dict[str, Any] = {
        "column": [tree.features[left.feature].name for left, _ in sides],
        "left": [formatter.condition(left) for left, _ in sides],
        "right": [formatter.condition(right) for _, right in sides],
    }
    for name in ("agreement", "adjusted_agreement"):
        table[name] = np.array([notes[name][rule] for rule in rules], np.float64)
    return table_of(table)


def _split_text(stump: Tree) -> str:
    if not stump.children[0]:
        return ""
    formatter = TreeFormatter(stump)
    branches = zip(stump.branches(0, None), stump.rows[1:], strict=True)
    return " | ".join(formatter.edge_label(branch) for branch, rows in branches if rows)


def _scores(stump: Tree) -> dict[str, float]:
    def note(name: str) -> float:
        return float(stump.notes[name][0]) if name in stump.notes else np.nan

    if stump.family == "chaid":
        return {
            "chi_square" if stump.classes else "f_statistic": note("statistic"),
            "dof": note("dof"),
            "p_value": np.exp(note("log_p")),
            "p_adjusted": np.exp(note("log_p_adjusted")),
            "log_p_adjusted": note("log_p_adjusted"),
        }
    weights, impurities = stump.weight, stump.notes["impurity"]
    after = weights[1:] @ impurities[1:] / (weights[1:].sum() or 1)
    scores = {"impurity": impurities[0], "impurity_after": after}
    if stump.is_quinlan:
        ratio = {name: note(name) for name in ("split_information", "gain_ratio")}
        return scores | {"gain": note("information_gain")} | ratio
    improvement = stump.arrays["gain"][0]
    return scores | {"gain": improvement / weights[0], "improvement": improvement}
