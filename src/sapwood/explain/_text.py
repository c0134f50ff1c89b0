"""A tree as indented text, in the form that Weka gives for C4.5."""

from sapwood.explain._conditions import Levels, Path
from sapwood.explain._spelling import half_up
from sapwood.explain._tree import Step, Tree, checked_limit
from sapwood.explain._wording import Wording

_LEAST_ERROR = 1e-6  # Weka's tolerance


def text_of(
    wording: Wording, max_depth: int | None, spacing: int = 3, show_weights: bool = False
) -> str:
    tree, limit = wording.tree, checked_limit("max_depth", max_depth)
    lines = [title] if (title := wording.title()) else []
    if not (tree.children[0] and limit):
        return "\n".join([*lines, _ending(wording, 0, show_weights)])
    pending = _steps(tree, 0, {})[::-1]
    while pending:
        node, branch, path = pending.pop()
        line = ("|" + " " * spacing) * (tree.depth[node] - 1) + wording.condition(branch)
        if tree.children[node] and tree.depth[node] < limit:
            pending += _steps(tree, node, path)[::-1]
        else:
            line += _ending(wording, node, show_weights)
        lines.append(line)
    return "\n".join(lines)


def _steps(tree: Tree, node: int, path: Path) -> list[Step]:
    """In ID3 and C4.5 the levels with no rows share a child, but each gets a line in its place."""
    steps = tree.steps(node, path)
    total = len(tree.features[tree.feature[node]].levels)
    if not (tree.is_quinlan and total):
        return steps
    by_level = {level: step for step in steps for level in step.branch.levels.members(total)}
    return [
        step._replace(branch=step.branch._replace(levels=Levels(frozenset([level]), negated=False)))
        for level, step in sorted(by_level.items())
    ]


def _ending(wording: Wording, node: int, show_weights: bool) -> str:
    """The prediction, the weight, and any weight that is misclassified."""
    tree, weight = wording.tree, float(wording.tree.weight[node])
    is_light = tree.weight[0] < tree.rows[0] / 2  # two decimals could show every leaf as empty

    def spell(weight: float) -> str:
        return wording.figure(weight) if is_light else repr(half_up(weight, 2))

    errors = [weight * (1 - float(shares[node])) for _, shares in tree.winners]
    wrong = "/" + ", ".join(map(spell, errors)) if max(errors, default=0) > _LEAST_ERROR else ""
    ending = f": {wording.prediction(node)} ({spell(weight)}{wrong})"
    if show_weights:
        for labels, shares in zip(tree.classes, tree.shares, strict=True):
            weights = weight * shares[[node]].toarray()[0, labels.argsort()]
            ending += f" [{', '.join(map(spell, weights.tolist()))}]"
    return ending + (f" ... {tree.descendants[node]} more nodes" if tree.children[node] else "")
