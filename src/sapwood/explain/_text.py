"""A tree as indented text: in the form that Weka gives for C4.5, and in scikit-learn's."""

from collections.abc import Iterator

import numpy as np

from sapwood.data._columns import Kind
from sapwood.explain._conditions import Condition, Levels, Path
from sapwood.explain._formatting import half_up
from sapwood.explain._tree import Step, Tree
from sapwood.explain._tree_formatter import TreeFormatter

_MIN_ERROR = 1e-6  # Weka's tolerance


def weka_text(formatter: TreeFormatter, max_depth: float) -> str:
    """A line for each branch. A branch to a leaf ends with the prediction."""
    tree = formatter.tree
    lines = [title] if (title := formatter.title()) else []
    if not (tree.children[0] and max_depth):
        lines.append(_ending(formatter, 0))
    for node, branch, _ in tree.walk(max_depth, _steps):
        line = "|   " * (tree.depth[node] - 1) + formatter.condition(branch)
        goes_on = tree.children[node] and tree.depth[node] < max_depth
        lines.append(line if goes_on else line + _ending(formatter, node))
    return "\n".join(lines)


def scikit_learn_text(
    formatter: TreeFormatter, max_depth: float, spacing: int, decimals: int, show_weights: bool
) -> str:
    """A line for each branch, and another for each leaf. `max_depth` is that of the last split."""
    tree, heights = formatter.tree, _heights(formatter.tree)

    def line(depth: int, text: str) -> str:
        return f"|{' ' * spacing}" * depth + f"|{'-' * spacing} {text}\n"

    def listed(numbers: list[float]) -> str:
        return f"[{', '.join(f'{number:.{decimals}f}' for number in numbers)}]"

    def leaf(node: int) -> str:
        if tree.children[node]:
            return f"truncated branch of depth {heights[node]}"
        if not tree.classes:
            return f"value: {listed(tree.means[node].tolist())}"
        weights = " ".join(map(listed, _class_weights(tree, node))) if show_weights else ""
        return f"weights: {weights} " * show_weights + f"class: {formatter.prediction(node)}"

    def test(node: int, branch: Condition) -> str:
        feature = branch.feature
        is_plain = tree.features[feature].kind == Kind.NUMBER and not tree.origins[feature]
        if not is_plain or tree.children[tree.parent[node]] > 2:
            return formatter.condition(branch)
        sign, cut = ("<=", branch.high) if branch.low is None else ("> ", branch.low)
        return f"{formatter.columns[feature]} {sign} {cut:.{decimals}f}"

    lines = [] if tree.children[0] else [line(0, leaf(0))]
    for node, branch, _ in tree.walk(max_depth + 1, _steps):
        depth = int(tree.depth[node])
        lines.append(line(depth - 1, test(node, branch)))
        if depth > max_depth or not tree.children[node]:
            lines.append(line(depth, leaf(node)))
    return "".join(lines)


def _steps(tree: Tree, node: int, path: Path) -> list[Step]:
    """In ID3 and C4.5 the levels with no rows share one child, but each gets its own line."""
    steps = tree.steps(node, path)
    total = len(tree.features[tree.feature[node]].levels)
    if not (tree.is_quinlan and total):
        return steps
    by_level = {level: step for step in steps for level in step.branch.levels.members(total)}
    return [
        step._replace(branch=step.branch._replace(levels=Levels(frozenset([level]), negated=False)))
        for level, step in sorted(by_level.items())
    ]


def _ending(formatter: TreeFormatter, node: int) -> str:
    """The prediction, the weight, and any weight that is misclassified."""
    tree, weight = formatter.tree, float(formatter.tree.weight[node])
    is_light = tree.weight[0] < tree.rows[0] / 2  # two decimals could show every leaf as empty

    def weight_text(weight: float) -> str:
        return formatter.number(weight) if is_light else repr(half_up(weight, 2))

    errors = [weight * (1 - float(shares[node])) for _, shares in tree.majority_classes]
    wrong = "/" + ", ".join(map(weight_text, errors)) if max(errors, default=0) > _MIN_ERROR else ""
    ending = f": {formatter.prediction(node)} ({weight_text(weight)}{wrong})"
    return ending + (f" ... {tree.descendants[node]} more nodes" if tree.children[node] else "")


def _class_weights(tree: Tree, node: int) -> Iterator[list[float]]:
    """For each target, the weight of each of `classes_`."""
    for target, ranks in enumerate(tree.class_ranks):
        classes, shares = tree.shares_at(node, target)
        yield np.bincount(ranks[classes], shares * tree.weight[node], len(ranks)).tolist()


def _heights(tree: Tree) -> list[int]:
    """The most nodes on a path from each node down to a leaf."""
    heights, parents = [1] * tree.size, tree.parent.tolist()
    for node in range(tree.size - 1, 0, -1):
        heights[parents[node]] = max(heights[parents[node]], heights[node] + 1)
    return heights
