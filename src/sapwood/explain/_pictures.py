"""The methods that show a model: its plots, its report and its trees. Every estimator has them."""

from typing import TYPE_CHECKING, Any

from sapwood._settings import Seed
from sapwood.explain import _curves as curves
from sapwood.explain import _importances as importance
from sapwood.explain._arguments import checked_limit, checked_seed
from sapwood.explain._diagram import Style, TreeDiagram
from sapwood.explain._dot import dot_of
from sapwood.explain._model_view import ModelView
from sapwood.explain._page import Report
from sapwood.explain._report import ReportBuilder
from sapwood.explain._text import weka_text
from sapwood.explain._tree_formatter import Names, TreeFormatter
from sapwood.explain._waterfall import waterfall_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sapwood.explain._results import DataFrame


def plot_importances(
    self: Any,
    importances: "DataFrame | None" = None,
    *,
    max_columns: int | None = 20,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw importances as bars, with matplotlib, which the ``plot`` extra installs.

    Parameters
    ----------
    importances : pandas DataFrame, optional
        From `permutation_importance`, `shap_importance` or, by default, `gain_importance`.
    max_columns : int or None, default=20
    ax : matplotlib Axes, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib Axes
    """
    view, most = ModelView(self), checked_limit("max_columns", max_columns, 1)
    if importances is None:
        found = importance.by_gain(view)
    else:
        found = importance.from_table(view, importances)
    from sapwood.explain._charts import draw_importances

    return draw_importances(found, most, ax)


def plot_learning_curve(
    self: Any,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    qid: Any = None,
    metric: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw how the model improved with each round, or with each layer of a deep forest.

    Parameters
    ----------
    X, y, sample_weight, offset, qid : optional
        Rows on which to score a booster or AdaBoost round by round. Without them, the curves
        are those that the fit recorded, or else that of the hyperparameter tuning trial.
    metric : str, optional
        Which recorded metric, such as "roc_auc", by default the first. A name such as
        "trial_log_loss" asks for the trial's curve.
    ax : matplotlib Axes, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib Axes
    """
    view = ModelView(self)
    if X is None:
        if any(x is not None for x in (y, sample_weight, offset, qid)):
            raise ValueError("y, sample_weight, offset and qid need X, which is None.")
        found = curves.chosen(view, metric)
    elif metric is not None:
        raise ValueError("metric picks one of the recorded curves, so it cannot go with X.")
    else:
        found = curves.staged(view, view.labelled(X, y, sample_weight, offset, qid))
    from sapwood.explain._charts import draw_curves

    return draw_curves(found, ax)


def plot_reasons(
    self: Any,
    X: Any,
    row: int = 0,
    *,
    output: Any = None,
    offset: Any = None,
    by: str = "column",
    max_columns: int | None = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a waterfall of the SHAP values, from `expected_value_` to one row's prediction.

    Parameters
    ----------
    X : table
    row : int, default=0
        Its position in `X`.
    output : optional
        A class label, by default the predicted one. With several targets or quantiles, the
        number of an output of `shap_values`, by default 0.
    offset : float or array-like, optional
        A booster's offset for the rows of `X`. It gets a bar of its own.
    by : {"column", "part", "word"}, default="column"
        As for `shap_table`.
    max_columns : int or None, default=10
        The other columns share one bar.
    ax : matplotlib Axes, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib Axes
    """
    most = checked_limit("max_columns", max_columns, 1)
    found = waterfall_of(ModelView(self), X, row, output, offset, most, by)
    from sapwood.explain._charts import draw_waterfall

    return draw_waterfall(found, ax)


def report(
    self: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    qid: Any = None,
    random_state: Seed = None,
) -> Report:
    """Make one HTML page of metrics, learning curves, importances, dependence and settings.

    Parameters
    ----------
    X, y, sample_weight, offset, qid, random_state
        As for `permutation_importance`. Large tables are sampled, and the page says how.

    Returns
    -------
    Report
        A notebook shows it. ``save(path)`` writes it, and ``html`` is its text.
    """
    view, seed = ModelView(self), checked_seed(random_state)
    return ReportBuilder(view, view.labelled(X, y, sample_weight, offset, qid), seed).build()


def export_text(
    self: Any,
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
    formatter = _formatter(self, tree, feature_names, class_names, decimals)
    return weka_text(formatter, checked_limit("max_depth", max_depth))


def export_graphviz(
    self: Any,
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
    formatter = _formatter(self, tree, feature_names, class_names, decimals)
    return dot_of(TreeDiagram(formatter, Style(), max_depth, max_nodes))


def plot_tree(
    self: Any,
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
    formatter = _formatter(self, tree, feature_names, class_names, decimals)
    from sapwood.explain._plot import TreePlot

    plot = TreePlot(TreeDiagram(formatter, Style(), max_depth, max_nodes))
    plot.draw(ax := plot.axes() if ax is None else ax)
    return ax


def _formatter(
    self: Any, tree: int, feature_names: Names, class_names: Names, decimals: int | None
) -> TreeFormatter:
    return TreeFormatter(self._shown_tree(tree), feature_names, class_names, decimals)
