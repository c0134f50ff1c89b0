"""scikit-learn's three export functions, for code that was written for its trees.

They take its arguments and defaults. The text is in its format, and the pictures are those that the
estimators' own methods draw.
"""

import os
from typing import TYPE_CHECKING, Any, Literal, TextIO, TypeAlias

from sapwood._estimator import TreeEstimator
from sapwood._model import family_of
from sapwood._writing import require_writable, writing
from sapwood.explain._arguments import checked_count, checked_limit
from sapwood.explain._diagram import Colour, Style, TreeDiagram
from sapwood.explain._dot import dot_of
from sapwood.explain._text import scikit_learn_text
from sapwood.explain._tree import Tree
from sapwood.explain._tree_formatter import Names, TreeFormatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_Label: TypeAlias = Literal["all", "root", "none"]


def export_text(
    decision_tree: TreeEstimator,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Write a tree as indented text, in scikit-learn's format.

    The `export_text` method is shorter, rounds with more care, and says where missing values go.

    Parameters
    ----------
    decision_tree : fitted Sapwood estimator
    feature_names, class_names
        As for the method.
    max_depth : int or None, default=10
        The depth of the deepest split that is shown.
    spacing : int, default=3
        The spaces in each level of indentation.
    decimals : int, default=2
    show_weights : bool, default=False
        Whether a leaf also lists the weight of each of `classes_`.

    Returns
    -------
    str
    """
    tree, decimals = _tree_in(decision_tree), checked_count("decimals", decimals)
    if feature_names is None and not decision_tree._require_fitted().schema.named:
        feature_names = [f"feature_{place}" for place in range(len(tree.features))]
    formatter = TreeFormatter(tree, feature_names, class_names, decimals)
    depth, spacing = checked_limit("max_depth", max_depth), checked_count("spacing", spacing, 1)
    return scikit_learn_text(formatter, depth, spacing, decimals, bool(show_weights))


def export_graphviz(
    decision_tree: TreeEstimator,
    out_file: str | os.PathLike[str] | TextIO | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: _Label = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = 3,
    fontname: str = "helvetica",
    fill_colors: Any = None,
) -> str | None:
    """Describe a picture of a tree in Graphviz's DOT language. By default it has every node.

    Each node is named by its number in `tree_`.

    Parameters
    ----------
    decision_tree : fitted Sapwood estimator
    out_file : path or text file, optional
        Where to write the description, in place of returning it.
    leaves_parallel : bool, default=False
        Whether all the leaves are drawn in one row.
    rotate : bool, default=False
        Whether the tree grows from left to right.
    special_characters : bool, default=False
        Has no effect: every name is shown as it is written.
    fontname : str, default="helvetica"
    max_depth, feature_names, class_names, label, filled, impurity, node_ids, proportion, rounded, \
precision, fill_colors
        As for `plot_tree`.

    Returns
    -------
    str, or None if there is an `out_file`
    """
    if isinstance(out_file, str | os.PathLike):
        require_writable(out_file)
    formatter = _formatter(decision_tree, feature_names, class_names, precision)
    style = Style(label, filled, impurity, node_ids, proportion, rounded, _colours(fill_colors))
    dot = dot_of(TreeDiagram(formatter, style, max_depth, None), fontname, rotate, leaves_parallel)
    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        with writing(out_file) as file:
            file.write(dot.encode())
    else:
        out_file.write(dot)
    return None


def plot_tree(
    decision_tree: TreeEstimator,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: _Label = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: "Axes | None" = None,
    fontsize: float | None = None,
    fill_colors: Any = None,
) -> "list[Annotation]":
    """Draw a tree with matplotlib, as its `plot_tree` method does. By default it has every node.

    Parameters
    ----------
    decision_tree : fitted Sapwood estimator
    max_depth : int, optional
        The depth of the deepest node that is drawn.
    feature_names, class_names
        As for the method.
    label : {"all", "root", "none"}, default="all"
        The nodes whose statistics are labelled.
    filled, impurity, node_ids, rounded : bool
        Whether a node is coloured, shows its impurity, shows its number, and has round corners.
    proportion : bool, default=False
        Whether weights are shown as percentages.
    precision : int or None, default=3
        The method's `decimals`.
    ax : matplotlib Axes, optional
        By default the current axes or, if no figure is open, a new one that suits the tree.
    fontsize : float, optional
        The size of the text. By default it is fitted to the axes, so that no boxes overlap.
    fill_colors : list of matplotlib colours, optional
        One for each of `classes_`.

    Returns
    -------
    list of matplotlib Annotation
        One for each box, in the order of the nodes' numbers.
    """
    formatter = _formatter(decision_tree, feature_names, class_names, precision)
    style = Style(label, filled, impurity, node_ids, proportion, rounded, _colours(fill_colors))
    from sapwood.explain._plot import TreePlot, current_axes

    plot = TreePlot(diagram := TreeDiagram(formatter, style, max_depth, None))
    boxes = plot.annotate(ax or current_axes() or plot.axes(fontsize), fontsize)
    by_number = {box.number or 0: drawn for box, drawn in zip(diagram.boxes, boxes, strict=True)}
    return [by_number[number] for number in sorted(by_number)]


def _tree_in(model: TreeEstimator) -> Tree:
    if family_of(model) in (None, "stacking", "scanner"):
        kind = f"{type(model).__module__}.{type(model).__name__}"
        raise TypeError(f"decision_tree is a {kind}, but it must be one of Sapwood's estimators.")
    return model._shown_tree(0)


def _formatter(
    model: TreeEstimator, feature_names: Names, class_names: Names | bool, precision: int | None
) -> TreeFormatter:
    """scikit-learn's pictures ignore spare names, and the class names of several targets."""
    tree = _tree_in(model)
    if isinstance(class_names, bool) or len(tree.model_classes) != 1:
        class_names = None
    else:
        class_names = _first(class_names, len(tree.model_classes[0]))
    decimals = None if precision is None else checked_count("precision", precision)
    return TreeFormatter(tree, _first(feature_names, len(tree.features)), class_names, decimals)


def _first(names: Names, count: int) -> Names:
    return names if names is None or isinstance(names, str) else list(names)[:count]


def _colours(given: Any) -> list[Colour]:
    if given is None:
        return []
    from matplotlib.colors import to_rgb

    return list(map(to_rgb, given))
