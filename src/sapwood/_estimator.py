"""The base class of the estimators: the fitted model, and the methods that every family has.

All that a fit learns is in one immutable object, which a fit replaces in a single assignment. So a
fit that fails changes nothing, and threads may predict while another thread refits.
"""

import inspect
import os
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from sapwood import _core
from sapwood._class_weights import class_weight_from
from sapwood._dask import eager_on_dask, lazy_on_dask
from sapwood._model import Fitted, Task
from sapwood._one_row import predict_by_table
from sapwood._settings import Seed
from sapwood._transform_settings import transform_arguments
from sapwood._validation import with_splitter
from sapwood.data._schema import marked_columns
from sapwood.data._targets import Doubles
from sapwood.explain import _importances as importance
from sapwood.explain import _pictures, _summary
from sapwood.explain._arguments import checked_count, checked_limit, checked_seed
from sapwood.explain._model_view import ModelView
from sapwood.explain._shap import TreeShap, not_additive
from sapwood.explain._tree import Tree, tree_of

if TYPE_CHECKING:
    from sapwood.explain._results import DataFrame

_MODEL_KEY = "sapwood_model"  # in a pickle's state

# With more rows than this, the block predictor is faster than predicting row by row.
FEW_ROWS = 11


class TreeEstimator(BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None
    _family: ClassVar[str]
    _task: ClassVar[Task]
    _fitted: Fitted | None = None
    # With scikit-learn's default, None, groups that are meant for a splitter alone would raise.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False, "time": False}

    plot_importances = _pictures.plot_importances
    plot_learning_curve = eager_on_dask(_pictures.plot_learning_curve)
    plot_reasons = eager_on_dask(_pictures.plot_reasons)
    report = eager_on_dask(_pictures.report)
    export_text = _pictures.export_text
    export_graphviz = _pictures.export_graphviz
    plot_tree = _pictures.plot_tree
    summary = _summary.summary
    _repr_html_: Any = _summary.notebook_html
    _repr_mimebundle_ = _summary.notebook_bundle

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's `locals()` unchanged, as scikit-learn requires."""
        for name in arguments.keys() - {"self", "__class__"}:
            setattr(self, name, arguments[name])

    def _adopt(self, model: _core.Model) -> Self:
        self._fitted = Fitted(model)
        return self

    @classmethod
    def _unfitted(cls, fitted: Fitted) -> Self:
        known = inspect.signature(cls).parameters
        arguments = with_splitter(cls._arguments_of(fitted))
        return cls(**{k: v for k, v in arguments.items() if k in known})

    @classmethod
    def _restored(cls, fitted: Fitted) -> Self:
        estimator = cls._unfitted(fitted)
        estimator._fitted = fitted
        return estimator

    def _require_fitted(self) -> Fitted:
        if (fitted := self._fitted) is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return fitted

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return len(self._require_fitted().schema.features)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns in training, as text. Absent if they had none."""
        schema = self._require_fitted().schema
        if not schema.named:
            raise AttributeError("feature_names_in_ is absent: the training columns had no names.")
        return np.array([feature.name for feature in schema.features], object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Whether each column is categorical, or None if none is."""
        schema = self._require_fitted().schema
        marks = np.zeros(len(schema.features), bool)
        marks[[i for i, feature in schema.categorical.items() if feature.levels]] = True
        return marks if marks.any() else None

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the total gain of all splits. All 0 if there is no split."""
        gains = np.array(self._require_fitted().model.feature_gains())
        return gains / gains.sum() if gains.any() else gains

    @property
    def settings_(self) -> dict[str, Any]:
        """The arguments that shaped the model, with the value picked for each "auto"."""
        return with_splitter(self._arguments_of(self._require_fitted()), vars(self))

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = fitted.settings | transform_arguments(fitted)
        if (text := arguments.get("class_weight")) is not None:
            arguments["class_weight"] = class_weight_from(text, fitted.classes)
        return arguments | {"categorical_features": fitted.schema.number_categories()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `sapwood.load` reads.

        The file is replaced in one step: if saving fails, any earlier file is left whole.
        """
        self._as_model().save(path)

    def predict_one(self, record: Any, *, offset: Any = None) -> Any:
        """Give what `predict` would for one row, in a few microseconds.

        Parameters
        ----------
        record : dict or sequence
            Raw values, by column name or in the training order. None and NaN are missing.
        offset : float or sequence of float, optional
            For a booster: is added to the raw scores.

        Returns
        -------
        label, float or ndarray
            An array only if the model has several targets or quantiles.

        Examples
        --------
        >>> import pandas as pd, sapwood
        >>> days = pd.DataFrame({"sky": ["rain", "sun"] * 5, "wind": range(10)})
        >>> model = sapwood.DecisionTreeClassifier().fit(days, ["stay", "go"] * 5)
        >>> model.predict_one({"sky": "sun", "wind": None})
        'go'
        """
        fitted = self._require_fitted()
        if offset is None and fitted.has_one_answer:
            answer = fitted.records.answer(record, fitted.is_booster)
            if answer is not None:
                return answer
        answer = predict_by_table(self.predict, fitted, record, offset)[0]
        return answer.item() if isinstance(answer, np.generic) else answer

    @lazy_on_dask
    def shap_values(self, X: Any, *, background: Any = None) -> Doubles:
        """Give each column's exact SHAP value for each row's prediction, by TreeSHAP.

        Boosters, AdaBoost among them, are explained in raw scores, without any offset. Trees and
        forests are explained in their predictions or probabilities.

        Parameters
        ----------
        X : table
            Any that `predict` takes.
        background : table, optional
            Reference rows for interventional TreeSHAP. The time grows with their number, and a
            hundred are usual. By default TreeSHAP is path-dependent: it uses the training weights.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            The columns are in the order of training. A row sums to its prediction minus
            `expected_value_`, or minus the mean prediction for `background` if that is given. It
            is a CuPy array if `X` is on a GPU.

        Raises
        ------
        ValueError
            For a deep forest, a stack, a scanner or `AdaBoostRegressor`.

        Examples
        --------
        >>> import sapwood
        >>> model = sapwood.DecisionTreeRegressor().fit([[0, 7], [1, 7]], [10, 20])
        >>> model.expected_value_, model.shap_values([[1, 7]])
        (15.0, array([[5., 0.]]))
        """
        return self._tree_shap().values(X, background)

    @eager_on_dask
    def shap_table(self, X: Any, *, by: str = "column", background: Any = None) -> "DataFrame":
        """Give SHAP values with their names, for the columns or for what is derived from them.

        Parameters
        ----------
        X, background
            As for `shap_values`.
        by : {"column", "part", "word"}, default="column"
            With "part", each derived column, such as a date's hour, has a value of its own. With
            "word", the values of a text's scores are also divided among the words of each row.

        Returns
        -------
        pandas DataFrame
            A row sums as one of `shap_values` does. With several outputs, the columns have two
            levels: the name, and the output's number.
        """
        return self._tree_shap().table(X, background, by)

    def shap_interaction_values(self, X: Any) -> Doubles:
        """Divide each of `shap_values` into a main effect and the interactions with other columns.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of shape (n_samples, n_features, n_features), or with n_outputs last
            Entries (i, j) and (j, i) each hold half the interaction. Main effects are on the
            diagonal, so a sum over either axis of features gives `shap_values`.
        """
        return self._tree_shap().values(X, None, interactions=True)

    @property
    def expected_value_(self) -> Any:
        """The base value of `shap_values`: a number, or an array with one for each output.

        Absent from deep forests, stacks, scanners and `AdaBoostRegressor`, which have none.
        """
        return self._tree_shap().expected_value(None)

    def explain(self, X: Any, *, background: Any = None, by: str = "column") -> Any:
        """Give `shap_values` with the rows' own values and names, for the shap package's plots.

        It takes the arguments of `shap_table`, and needs that package.

        Returns
        -------
        shap.Explanation
        """
        return self._tree_shap().explanation(X, background, by)

    @eager_on_dask
    def permutation_importance(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        qid: Any = None,
        columns: Any = None,
        by: str = "column",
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
        by : {"column", "part"}, default="column"
            With "part", each column that is derived from those is shuffled on its own.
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
        found = importance.by_permutation(view, sample, places, scoring, repeats, seed, by)
        return importance.as_table(found, by)

    @eager_on_dask
    def shap_importance(
        self, X: Any, sample_weight: Any = None, *, by: str = "column"
    ) -> "DataFrame":
        """Give each column's mean absolute SHAP value, over these rows and all the outputs.

        `by` is as for `shap_table`.

        Returns
        -------
        pandas DataFrame
            The ``mean`` by column name, most important first.
        """
        view = ModelView(self)
        found = importance.by_shap(view, view.unlabelled(X, sample_weight), by)
        return importance.as_table(found, by)

    def gain_importance(self, *, by: str = "column") -> "DataFrame":
        """Give `feature_importances_` by name. With by="part", each derived column has its own.

        Returns
        -------
        pandas DataFrame
            The share of the gain, as ``mean``, most important first.
        """
        return importance.as_table(importance.by_gain(ModelView(self), by), by)

    def _shown_tree(self, index: int) -> Tree:
        return tree_of(self._require_fitted(), index)

    def _tree_shap(self) -> TreeShap:
        if not _core.is_additive((fitted := self._require_fitted()).model):
            raise not_additive(self)
        return TreeShap(fitted, type(self).__name__, self.n_jobs, self._explained_scores)

    def _explained_scores(self, fitted: Fitted, raw: Doubles) -> Doubles:
        """Maps the core's raw scores to the outputs that SHAP explains. It must be affine."""
        return raw

    def _as_model(self) -> _core.Model:
        return self._require_fitted().model

    def _history(self, name: str, why_absent: str) -> NDArray[np.float64]:
        if (values := self._require_fitted().model.history().get(name)) is None:
            raise AttributeError(f"{name}_ is absent: {why_absent}.")
        return np.array(values)

    def _scores(self, fitted: Fitted, X: Any, *, raw: bool) -> NDArray[np.float64]:
        is_few = type(X) is np.ndarray and X.ndim == 2 and len(X) <= FEW_ROWS
        if is_few and (scores := fitted.records.scores(X, raw)) is not None:
            return scores
        model, table = fitted.model, fitted.open_to_predict(X)
        record = fitted.schema.record_in(table) if table.rows == 1 else None
        if record is not None and (scores := fitted.records.scores([record], raw)) is not None:
            return scores
        fill = fitted.model_for(table.gpu_array).predict
        return fitted.fill_by_batch(self, table, model.width(raw), np.float64, fill, raw)

    def _leaves(self, fitted: Fitted, X: Any) -> NDArray[np.int32]:
        model, table = fitted.model, fitted.open_to_predict(X)
        fill = fitted.model_for(table.gpu_array).apply
        return fitted.fill_by_batch(self, table, model.trees(), np.uint32, fill).view(np.int32)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if fitted := state.pop("_fitted", None):
            state[_MODEL_KEY] = fitted.model.to_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An argument that is newer than the pickle takes its default.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                setattr(self, name, parameter.default)
        for name, value in state.items():
            if name == _MODEL_KEY:
                self._adopt(_core.Model.from_bytes(value))
            else:
                setattr(self, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
