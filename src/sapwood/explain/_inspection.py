"""The estimators' methods for feature importances, plots and the HTML report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood._dask import together_on_dask
from sapwood._settings import Seed
from sapwood.data._schema import marked_columns
from sapwood.explain import _curves as curves
from sapwood.explain import _importances as importance
from sapwood.explain._arguments import checked_count, checked_limit, checked_seed
from sapwood.explain._model_view import ModelView
from sapwood.explain._page import Report
from sapwood.explain._report import ReportBuilder
from sapwood.explain._waterfall import waterfall_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sapwood.explain._results import DataFrame


class Inspectable:
    @together_on_dask
    def permutation_importance(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        qid: Any = None,
        columns: Any = None,
        scoring: Any = None,
        n_repeats: int = 5,
        max_rows: int | None = None,
        random_state: Seed = None,
    ) -> "DataFrame":
        """Measure how much worse the model does when each column is shuffled.

        Parameters
        ----------
        X, y, sample_weight
            Held-out rows. Rows of weight 0 are ignored.
        offset, qid : array-like, optional
            For a booster that was fitted with them. They stay with their rows.
        columns : list of str, int or bool, optional
            The columns to try: by name, by position in training, or as a mask. By default all.
        scoring : str or callable, optional
            A scorer of scikit-learn's, or for a ranker a metric such as "ndcg@5". By default a
            booster's own loss, and for other models the Brier score or the mean squared error.
        n_repeats : int, default=5
            How many times each column is shuffled.
        max_rows : int, optional
            Use a random sample of at most this many rows. A ranker's queries are kept whole.
        random_state : int, RandomState or Generator, optional
            None is the same as 0.

        Returns
        -------
        pandas DataFrame
            The ``mean`` and ``std`` over the shuffles, by column name, most important first.

        Examples
        --------
        >>> import sapwood
        >>> X, y = [[1, 5], [2, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> model = sapwood.DecisionTreeClassifier().fit(X, y)
        >>> float(model.permutation_importance(X, y).loc["x1", "mean"])
        0.0
        """
        view, seed = ModelView(self), checked_seed(random_state)
        repeats = checked_count("n_repeats", n_repeats, 1)
        most = checked_limit("max_rows", max_rows, 2)
        places = np.arange(len(view.names))
        if columns is not None:
            places = places[sorted(marked_columns(view.schema.heading(), "columns", columns))]
        sample = view.labelled(X, y, sample_weight, offset, qid).at_most(most, seed)
        found = importance.by_permutation(view, sample, places, scoring, repeats, seed)
        return importance.as_table(view, found)

    @together_on_dask
    def shap_importance(self, X: Any, sample_weight: Any = None) -> "DataFrame":
        """Give each column's mean absolute SHAP value, over these rows and all the outputs.

        Returns
        -------
        pandas DataFrame
            The ``mean`` by column name, most important first.
        """
        view = ModelView(self)
        found = importance.by_shap(view, view.unlabelled(X, sample_weight))
        return importance.as_table(view, found)

    def plot_importances(
        self,
        importances: "DataFrame | None" = None,
        *,
        max_columns: int | None = 20,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw importances as bars, with matplotlib, which the ``plot`` extra installs.

        Parameters
        ----------
        importances : pandas DataFrame, optional
            From `permutation_importance` or `shap_importance`. By default `feature_importances_`.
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

        return draw_importances(found, view.names, most, ax)

    @together_on_dask
    def plot_learning_curve(
        self,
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

    @together_on_dask
    def plot_reasons(
        self,
        X: Any,
        row: int = 0,
        *,
        output: Any = None,
        offset: Any = None,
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
        max_columns : int or None, default=10
            The other columns share one bar.
        ax : matplotlib Axes, optional
            By default a new figure is made.

        Returns
        -------
        matplotlib Axes
        """
        most = checked_limit("max_columns", max_columns, 1)
        found = waterfall_of(ModelView(self), X, row, output, offset, most)
        from sapwood.explain._charts import draw_waterfall

        return draw_waterfall(found, ax)

    @together_on_dask
    def report(
        self,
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
