"""scikit-learn's stacking, with trees for defaults and a model file."""

import copy
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NoReturn, Self, TypeVar, cast

import narwhals.stable.v2 as nw
import numpy as np
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils import Bunch, Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sapwood import _core
from sapwood._dask import lazy_on_dask, replicated_on_dask, with_predictions
from sapwood._docstrings import Argument, document_parameters
from sapwood._estimator import TreeEstimator
from sapwood._model import ESTIMATOR_CLASSES, Fitted, Task, register_estimator
from sapwood._scoring import accuracy, r_squared
from sapwood._settings import Value
from sapwood._transform_settings import TransformColumns
from sapwood._validation import Validation
from sapwood.data._alignment import require_aligned
from sapwood.data._columns import Column
from sapwood.data._frames import is_ordered
from sapwood.data._gpu import is_on_gpu
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import for_scikit_learn
from sapwood.ensemble._stack_columns import with_transform_settings
from sapwood.ensemble._stack_final import FinalClassifier, FinalRegressor
from sapwood.ensemble._stack_folds import StackFolds
from sapwood.ensemble._stack_model import model_of_stack, restore_stack, stack_as_one
from sapwood.explain._shap import not_additive

_Method = TypeVar("_Method", bound=Callable[..., Any])

_DEFAULT_MEMBERS = {
    "forest": "random_forest",
    "extra_trees": "extra_trees",
    "boosting": _core.BOOSTING_FAMILY,
}

_ARGUMENTS = {
    "estimators": Argument(
        ["list of (str, estimator)"],
        "The members, by default a random forest, extra trees and gradient boosting, with 100 "
        "trees or rounds each. Any estimator will do, but `save` needs Sapwood's.",
    ),
    "final_estimator": Argument(
        ["estimator"],
        "It learns from the members' predictions. The default is logistic regression for a "
        "classifier, and ridge regression for a regressor.",
    ),
    "cv": Argument(
        ["int", "splitter", "iterable of (train, test)", '"prefit"'],
        "The folds whose held-out predictions the final estimator learns from. A number, by "
        "default 5, is how many folds `validation` makes, the same way each time.",
    ),
    "validation": Argument(
        ['{"auto", "shuffle"}', "splitter", "iterable of (train, test)"],
        'How the folds are made. "auto" keeps each group whole, or else each period of time, by '
        '`fit`\'s ``groups`` and ``time`` or by those that it finds in the table. "shuffle" takes '
        "the rows to be independent. A splitter takes the place of `cv`, and need not hold out "
        "every row. The members go by their own `validation`.",
    ),
    "calendar_features": Argument(
        ["bool", '"auto"', "list of str, int or bool"],
        'As in a booster. Any value but "auto" is given to each member that has this argument.',
    ),
    "text_features": Argument(
        ["bool", '"auto"', "list of str, int or bool"],
        'The same for free text. Under "auto", all the rows decide which columns are free text, '
        'for every fold of each member that has "auto" itself.',
    ),
    "stack_method": Argument(
        ['{"auto", "predict_proba", "decision_function", "predict"}'],
        'The method that is called on each member. "auto" is the first of these that it has.',
    ),
    "n_jobs": Argument(
        ["int"], "How many processes fit members in parallel. Each member has threads of its own."
    ),
    "passthrough": Argument(["bool"], "Whether the final estimator also gets the columns of `X`."),
    "verbose": Argument(["int"], "If not 0, scikit-learn reports on the folds as it fits them."),
}

_ATTRIBUTES = """\
estimators_, named_estimators_ : list and Bunch
    The fitted members: in order, and by name.
final_estimator_ : estimator
    The fitted final estimator.
stack_method_ : list of str
    The method that is called on each member.
n_features_in_, feature_names_in_ : int and ndarray
    The number of columns in training, and their names if they had any.
"""
_CLASSES = "classes_ : ndarray\n    The class labels, sorted.\n"


def _if_final_estimator_has(method: _Method) -> _Method:
    """scikit-learn's own check would hide the method until a default final estimator is fitted."""

    def is_there(stack: Any) -> bool:
        default = LogisticRegression if isinstance(stack, ClassifierMixin) else RidgeCV
        given = getattr(stack, "final_estimator_", stack.final_estimator)
        return hasattr(default if given is None else given, method.__name__)

    return cast(_Method, available_if(is_there)(lazy_on_dask(method)))


def _with_orders(joined: Any, given: Table) -> Any:
    """The last columns of `joined` are those of `given`. The ordered ones are read from there."""
    if (native := given.native_column) is None:
        return joined
    table = open_table(joined)
    first = table.width - given.width
    ordered = {first + i: native(i) for i in range(given.width) if is_ordered(native(i))}

    def read_column(title: str, place: int) -> Column:
        return given.column(place - first) if place in ordered else table.read_column(title, place)

    own = replace(table, read_column=read_column, matrix=None, native_column=ordered.get)
    return own if ordered else joined


class _Stacking:
    """An inherited method that reads `estimators` is run on a copy that has the default ones."""

    cv: Any
    estimators: Any
    estimators_: list[Any]
    final_estimator: Any
    final_estimator_: Any
    passthrough: bool
    stack_method_: list[str]
    validation: Any = "auto"  # these three serve a pickle that is older than the arguments
    calendar_features: Any = "auto"
    text_features: Any = "auto"
    _findings: Mapping[str, Value] = {}
    _folds: StackFolds | None = None  # during a fit in which they give the held-out predictions
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False, "time": False}
    _family: ClassVar[str] = "stacking"
    _task: ClassVar[Task]

    # A stack keeps its state as scikit-learn does, so it is not a TreeEstimator. These methods of
    # that class need only `_tree_shap` or a ModelView, so they serve a stack too.
    shap_values: Any = TreeEstimator.shap_values
    shap_table: Any = TreeEstimator.shap_table
    shap_interaction_values: Any = TreeEstimator.shap_interaction_values
    expected_value_: Any = TreeEstimator.expected_value_
    explain: Any = TreeEstimator.explain
    permutation_importance: Any = TreeEstimator.permutation_importance
    shap_importance: Any = TreeEstimator.shap_importance
    plot_importances: Any = TreeEstimator.plot_importances
    plot_learning_curve: Any = TreeEstimator.plot_learning_curve
    plot_reasons: Any = TreeEstimator.plot_reasons
    report: Any = TreeEstimator.report
    summary: Any = TreeEstimator.summary
    _repr_html_: Any = TreeEstimator._repr_html_
    _repr_mimebundle_: Any = TreeEstimator._repr_mimebundle_

    @replicated_on_dask
    def fit(
        self, X: Any, y: Any, *, groups: Any = None, time: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the members, and then the final estimator on their out-of-fold predictions.

        If that fails, any earlier model is kept. `fit_params` may hold ``sample_weight``. `groups`
        and `time` are as in `GradientBoostingRegressor.fit`. The folds honour them, and the
        members that are Sapwood's are given them too.
        """
        require_aligned({"X": X, "y": y} | fit_params)
        stack, y = self._with_members(), for_scikit_learn(y)
        stack.__dict__.pop("feature_names_in_", None)
        if self.final_estimator is None:
            members = sum(member != "drop" for _, member in stack.estimators)
            classifies = isinstance(self, ClassifierMixin)
            stack.final_estimator = FinalClassifier() if classifies else FinalRegressor(members)
        stack.estimators = with_transform_settings(
            stack, X, fit_params.get("sample_weight"), groups
        )
        related = {k: x for k, x in {"groups": groups, "time": time}.items() if x is not None}
        folds = StackFolds(copy.copy(stack), X, y, fit_params, related)
        if folds.fits_members:
            stack._fit_final_estimator(folds, y)
        else:
            stack.cv = folds.cv
            self._inherited(stack).fit(folds.features, y, **fit_params)
        if self.final_estimator is None:
            stack.final_estimator_ = stack.final_estimator_.estimator_
        stack._findings = folds.findings
        self.__dict__ = vars(stack) | {
            name: getattr(self, name) for name in ("estimators", "final_estimator", "cv")
        }
        return self

    def _fit_final_estimator(self, folds: StackFolds, y: Any) -> None:
        """scikit-learn takes the members as prefit, and is handed their held-out predictions."""
        self.estimators, self.cv, self._folds = folds.fitted_members(), "prefit", folds
        if isinstance(self.final_estimator, FinalClassifier):
            self.final_estimator.has_counts = folds.findings["validation"] == "counts"
        weights = {} if folds.final_weights is None else {"sample_weight": folds.final_weights}
        with config_context(enable_metadata_routing=False):  # the members have had theirs
            self._inherited(self).fit(folds.features, y, **weights)
        del self._folds

    @_if_final_estimator_has
    def predict(self, X: Any, **predict_params: Any) -> Any:
        """Give the final estimator's predictions. It is passed `predict_params`."""
        check_is_fitted(self)
        return self._inherited(self).predict(X, **predict_params)

    @_if_final_estimator_has
    def predict_proba(self, X: Any) -> Any:
        """Give the final estimator's probability of each of `classes_`, if it has this method."""
        check_is_fitted(self)
        return self._inherited(self).predict_proba(X)

    @_if_final_estimator_has
    def decision_function(self, X: Any) -> Any:
        """Give the final estimator's raw scores, if it has this method."""
        check_is_fitted(self)
        return self._inherited(self).decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy on these rows, or for a regressor R squared."""
        score = accuracy if self._task == "classification" else r_squared
        return score(X, *with_predictions(self, X, y, sample_weight))

    def predict_one(self, record: Any) -> Any:
        """Give what `predict` would for one row: a dict, or a sequence of raw values.

        The stack must be one that `save` can hold.
        """
        return self._as_one().predict_one(record)

    @lazy_on_dask
    def transform(self, X: Any) -> Any:
        """Give the members' predictions, which the final estimator reads."""
        if is_on_gpu(X):
            raise ValueError("a GPU cannot predict with a stack. Copy X to the host.")
        frame, names = nw.from_native(X, pass_through=True), getattr(self, "feature_names_in_", [])
        if isinstance(frame, nw.DataFrame) and len(names):  # passthrough goes by position
            places = {str(name): place for place, name in enumerate(frame.columns)}
            if places.keys() >= set(names):
                X = frame[:, [places[name] for name in names]].to_native()
        return self._inherited(self).transform(X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole stack to one file, which `sapwood.load` reads.

        Raises
        ------
        ValueError
            If a member is not Sapwood's, or the file cannot hold the stack for another reason.
        """
        self._as_model().save(path)

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members, by name."""
        return Bunch(**dict(self._with_members().estimators))

    @property
    def is_categorical_(self) -> Any:
        """Whether any member reads each column as categorical, or None if none does."""
        check_is_fitted(self)
        each = (getattr(member, "is_categorical_", None) for member in self.estimators_)
        marks = [x for x in each if x is not None]
        return np.any(marks, axis=0) if marks else None

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the columns that `transform` gives."""
        return self._inherited(self._with_members()).get_feature_names_out(input_features)

    def get_metadata_routing(self) -> Any:
        """Say how metadata gets to the members, and whether `fit` takes groups and time."""
        own = MetadataRequest(owner=type(self).__name__)
        own.fit = BaseEstimator.get_metadata_routing(self).fit
        return self._inherited(self._with_members()).get_metadata_routing().add_self_request(own)

    def _sk_visual_block_(self) -> Any:
        return self._inherited(self._with_members())._sk_visual_block_()

    def __sklearn_tags__(self) -> Tags:
        return self._inherited(self._with_members()).__sklearn_tags__()

    def _concatenate_predictions(self, X: Any, predictions: Any) -> Any:
        """Joining into an array loses X's ordered types, so they are restored for the final fit."""
        if self._folds:
            predictions = self._folds.held_out_predictions(self.stack_method_)
        joined = self._inherited(self)._concatenate_predictions(X, predictions)
        final = self.final_estimator_
        learns = isinstance(final, TreeEstimator) and not final.__sklearn_is_fitted__()
        return _with_orders(joined, open_table(X)) if learns and self.passthrough else joined

    def _tree_shap(self) -> NoReturn:
        raise not_additive(self)

    def _as_model(self) -> _core.Model:
        check_is_fitted(self)
        return model_of_stack(self)

    def _as_one(self) -> Any:
        if not hasattr(self, "final_estimator_"):
            check_is_fitted(self)
        return stack_as_one(self)

    @classmethod
    def _restored(cls, fitted: Fitted) -> Any:
        return restore_stack(cls, fitted)

    def _with_members(self) -> Self:
        stack = copy.copy(self)
        if self.estimators is None:
            stack.estimators = [
                (k, ESTIMATOR_CLASSES[x, self._task](n_estimators=100))
                for k, x in _DEFAULT_MEMBERS.items()
            ]
        return stack

    @staticmethod
    def _inherited(stack: "_Stacking") -> Any:
        return super()


@register_estimator
@document_parameters(_ATTRIBUTES + _CLASSES, **_ARGUMENTS)
class StackingClassifier(_Stacking, ensemble.StackingClassifier):  # type: ignore[misc]
    """A classifier that learns from the out-of-fold predictions of others.

    Examples
    --------
    >>> import sapwood
    >>> sapwood.StackingClassifier().fit([["rain"], ["sun"]] * 30, [0, 1] * 30).predict([["sun"]])
    array([1])
    """

    _task = "classification"

    def __init__(
        self,
        estimators: Any = None,
        final_estimator: Any = None,
        *,
        cv: Any = None,
        validation: Validation = "auto",
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        stack_method: str = "auto",
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            estimators,
            final_estimator,
            cv=cv,
            stack_method=stack_method,
            n_jobs=n_jobs,
            passthrough=passthrough,
            verbose=verbose,
        )
        self.validation = validation
        self.calendar_features, self.text_features = calendar_features, text_features

    def predict_proba_one(self, record: Any) -> Any:
        """Give the row that `predict_proba` would, for a record as `predict_one` takes it."""
        return self._as_one().predict_proba_one(record)


@register_estimator
@document_parameters(_ATTRIBUTES, **_ARGUMENTS)
class StackingRegressor(_Stacking, ensemble.StackingRegressor):  # type: ignore[misc]
    """A regressor that learns from the out-of-fold predictions of others.

    Examples
    --------
    >>> import sapwood
    >>> model = sapwood.StackingRegressor().fit([["rain"], ["sun"]] * 30, [2, 7] * 30)
    >>> model.predict([["sun"]]).round()
    array([7.])
    """

    _task = "regression"

    def __init__(
        self,
        estimators: Any = None,
        final_estimator: Any = None,
        *,
        cv: Any = None,
        validation: Validation = "auto",
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            estimators,
            final_estimator,
            cv=cv,
            n_jobs=n_jobs,
            passthrough=passthrough,
            verbose=verbose,
        )
        self.validation = validation
        self.calendar_features, self.text_features = calendar_features, text_features
