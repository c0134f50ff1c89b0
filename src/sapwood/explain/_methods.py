"""The estimators' methods that export or plot one tree of a model."""

from typing import TYPE_CHECKING

from sapwood._model import Fitted
from sapwood.explain._arguments import checked_limit
from sapwood.explain._diagram import Style, TreeDiagram
from sapwood.explain._dot import dot_of
from sapwood.explain._inspection import Inspectable
from sapwood.explain._text import weka_text
from sapwood.explain._tree import Tree, tree_of
from sapwood.explain._tree_formatter import Names, TreeFormatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ShowsTrees(Inspectable):
    if TYPE_CHECKING:

        def _require_fitted(self) -> Fitted: ...

    def export_text(
        self,
        tree: int = 0,
        *,
        max_depth: int | None = None,
        feature_names: Names = None,
        class_names: Names = None,
        decimals: int | None = None,
    ) -> str:
        """Write a tree as indented text, with a line for each branch.

        A leaf ends its line with its prediction, its training weight and, after a slash, any
        misclassified weight.

        Parameters
        ----------
        tree : int, default=0
            Which tree of an ensemble, counted as the columns of `apply` are.
        max_depth : int, optional
            Deeper nodes are left out, and counted where they were cut off.
        feature_names : list of str, optional
            A name for each column, in place of those from training.
        class_names : list of str, optional
            A name for each of `classes_`; with several targets, a list for each.
        decimals : int, optional
            By default 6 for thresholds and 3 for other numbers. A number keeps more digits where
            rounding would mislead.

        Returns
        -------
        str

        Examples
        --------
        >>> import sapwood
        >>> model = sapwood.DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
        >>> print(model.export_text(feature_names=["size"]))
        size <= 5: low (2.0)
        size > 5: high (1.0)
        """
        formatter = self._formatter(tree, feature_names, class_names, decimals)
        return weka_text(formatter, checked_limit("max_depth", max_depth))

    def export_graphviz(
        self,
        tree: int = 0,
        *,
        max_depth: int | None = None,
        max_nodes: int | None = 255,
        feature_names: Names = None,
        class_names: Names = None,
        decimals: int | None = None,
    ) -> str:
        """Describe a picture of a tree in Graphviz's DOT language.

        Parameters
        ----------
        tree, max_depth, feature_names, class_names, decimals
            As for `export_text`.
        max_nodes : int or None, default=255
            The most boxes in the picture. Dashed boxes say what was left out.

        Returns
        -------
        str
            For ``graphviz.Source``, or for the ``dot`` program once saved as UTF-8.
        """
        formatter = self._formatter(tree, feature_names, class_names, decimals)
        return dot_of(TreeDiagram(formatter, Style(), max_depth, max_nodes))

    def plot_tree(
        self,
        tree: int = 0,
        *,
        max_depth: int | None = None,
        max_nodes: int | None = 63,
        feature_names: Names = None,
        class_names: Names = None,
        decimals: int | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a tree with matplotlib, which the ``plot`` extra installs.

        Parameters
        ----------
        tree, max_depth, feature_names, class_names, decimals
            As for `export_text`.
        max_nodes : int or None, default=63
            The most boxes in the picture. Dashed boxes say what was left out.
        ax : matplotlib Axes, optional
            They are cleared, and the picture is scaled to fit them. By default a new figure is
            made in the size that the tree needs.

        Returns
        -------
        matplotlib Axes
        """
        formatter = self._formatter(tree, feature_names, class_names, decimals)
        from sapwood.explain._plot import TreePlot

        plot = TreePlot(TreeDiagram(formatter, Style(), max_depth, max_nodes))
        plot.draw(ax := plot.axes() if ax is None else ax)
        return ax

    def _formatter(
        self, tree: int, feature_names: Names, class_names: Names, decimals: int | None
    ) -> TreeFormatter:
        return TreeFormatter(self._shown_tree(tree), feature_names, class_names, decimals)

    def _shown_tree(self, index: int) -> Tree:
        return tree_of(self._require_fitted(), index)
