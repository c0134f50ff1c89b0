"""A fitted stack as one model: a part for each member, and last the final estimator."""

import json
from numbers import Integral
from typing import Any, NoReturn, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils import Bunch

from sapwood import _core
from sapwood._estimator import TreeEstimator
from sapwood._model import Fitted, estimator_of, family_of
from sapwood._tasks import Classifier, Regressor
from sapwood._validation import validation_word
from sapwood.data._columns import Kind
from sapwood.data._schema import Schema
from sapwood.data._targets import class_fields

# A cache, keyed by a stack's final estimator, which each fit replaces. It is kept outside the
# stack so that it stays out of pickles.
_AS_ONE: WeakKeyDictionary[Any, TreeEstimator] = WeakKeyDictionary()


def model_of_stack(stack: Any) -> _core.Model:
    classes = [stack.classes_] if is_classifier(stack) else []
    if classes and isinstance(stack.classes_, list):
        _refuse("it has several targets")
    names = [name for name, member in stack.named_estimators_.items() if member != "drop"]
    members = [fitted_of(f"member {name!r}", stack.named_estimators_[name]) for name in names]
    schema = _shared_schema(names, [member.schema for member in members])

    columns = list(range(len(schema.features)))
    vectors, first = [], len(columns)
    for name, member, method in zip(names, members, stack.stack_method_, strict=True):
        if member.classes and method != "predict_proba":
            _refuse(f"member {name!r} gives {method}, and not predict_proba")
        width = member.model.width(False)
        order = np.argsort(np.hstack(member.classes)) if member.classes else np.arange(width)
        vectors += (first + order[bool(member.classes) and len(stack.classes_) == 2 :]).tolist()
        first += width

    final = _final(stack)
    kinds = [Kind.NUMBER] * len(vectors) + [x.kind for x in schema.features] * stack.passthrough
    final_kinds = [feature.kind for feature in final.schema.features]
    if len(final_kinds) != len(kinds) or any(
        read != kind and (read, kind) != (Kind.TEXT, Kind.FREE_TEXT)
        for read, kind in zip(final_kinds, kinds, strict=True)
    ):
        _refuse("the final estimator reads its columns as other kinds than the members give")
    inputs = [columns] * len(members) + [vectors + columns * stack.passthrough]
    parts = [(x.model, own, [0], [0]) for x, own in zip([*members, final], inputs, strict=True)]
    settings = {
        "names": json.dumps(names),
        "cv": int(stack.cv) if isinstance(stack.cv, Integral) else None,
        "passthrough": bool(stack.passthrough),
        "validation": validation_word(stack.validation),
    }
    fields = schema.fields(), list(map(class_fields, classes))
    return _core.Model.of_parts("stacking", settings, *fields, parts, 1, {}, stack._findings)


def stack_as_one(stack: Any) -> TreeEstimator:
    """An estimator that predicts as the stack does, from one model."""
    if (whole := _AS_ONE.get(stack.final_estimator_)) is None:
        try:
            model = model_of_stack(stack)
        except ValueError as error:
            raise ValueError(
                "Only a stack that `save` can hold predicts single records."
            ) from error
        whole = (Classifier if is_classifier(stack) else Regressor)()._adopt(model)
        whole.n_jobs = 1
        _AS_ONE[stack.final_estimator_] = whole
    return whole


class _NoOpClassifier(DummyClassifier):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        return self


def restore_stack(kind: Any, fitted: Fitted) -> Any:
    *parts, last = fitted.model.parts()
    settings = fitted.settings
    members = dict(zip(json.loads(settings["names"]), map(estimator_of, parts), strict=True))
    final = _linear_estimator(last) if last.family() == "linear" else estimator_of(last)

    # Stacking stand-ins is the public way to give scikit-learn's class its own state.
    def stand_in(like: Any) -> Any:
        own = np.arange(len(like.classes_) if is_classifier(like) else 1)
        return (DummyClassifier if is_classifier(like) else DummyRegressor)().fit(own[:, None], own)

    # One row is enough, and scikit-learn warns unless each class occurs twice.
    y = fitted.classes[0].repeat(2) if fitted.classes else np.zeros(1)
    top = _NoOpClassifier() if fitted.classes else DummyRegressor()
    stack = kind([(k, stand_in(x)) for k, x in members.items()], top, cv="prefit")
    stack.fit(np.zeros((1, 1)), y).set_params(
        estimators=[(name, clone(member)) for name, member in members.items()],
        final_estimator=None if last.family() == "linear" else clone(final),
        cv=settings["cv"],
        passthrough=settings["passthrough"],
        validation=settings.get("validation", "auto"),
    )
    stack.estimators_, stack.named_estimators_ = list(members.values()), Bunch(**members)
    stack.final_estimator_, stack._findings = final, fitted.model.findings()
    if fitted.schema.named:
        stack.feature_names_in_ = stack.estimators_[0].feature_names_in_
    return stack


def _refuse(why: str) -> NoReturn:
    raise ValueError(f"This stack cannot be saved to a model file, because {why}. Pickle it.")


def fitted_of(title: str, estimator: Any) -> Fitted:
    if isinstance(estimator, TreeEstimator):
        return estimator._require_fitted()
    if not family_of(estimator):
        kind = type(estimator)
        _refuse(f"{title} is a {kind.__module__}.{kind.__name__}, which is not one of Sapwood's")
    return Fitted(estimator._as_model())


def _shared_schema(names: list[str], schemas: list[Schema]) -> Schema:
    """It has every level that any member has. Text is free text if it is for any member."""
    columns = [
        [(x.name, Kind.TEXT if x.kind == Kind.FREE_TEXT else x.kind) for x in schema.features]
        for schema in schemas
    ]
    for name, own in zip(names, columns, strict=True):
        if own != columns[0]:
            _refuse(f"members {names[0]!r} and {name!r} read the columns as different kinds")
    features = [
        next((each for each in same if each.kind == Kind.FREE_TEXT), None)
        or same[0]._replace(levels=list(dict.fromkeys(x for each in same for x in each.levels)))
        for same in zip(*(schema.features for schema in schemas), strict=True)
    ]
    return Schema(features, schemas[0].named)


def _final(stack: Any) -> Fitted:
    """The default, which is linear, becomes a model with slopes and no trees."""
    final = stack.final_estimator_
    if stack.final_estimator is not None:
        return fitted_of("the final estimator", final)
    schema = Schema.of_numbers(final.n_features_in_)
    classes = [class_fields(final.classes_)] if is_classifier(final) else []
    terms = (np.ravel(x).tolist() for x in (final.intercept_, final.coef_.T))
    return Fitted(_core.Model.linear({}, schema.fields(), classes, *terms))


def _linear_estimator(model: _core.Model) -> Any:
    classes, intercepts = Fitted(model).classes, np.array(model.base_scores())
    slopes = np.reshape(model.slopes(), (-1, len(intercepts))).T.copy()
    final = LogisticRegression() if classes else RidgeCV()
    final.coef_, final.intercept_ = (slopes, intercepts) if classes else (slopes[0], intercepts[0])
    final.n_features_in_ = slopes.shape[1]
    if classes:
        final.classes_ = classes[0]
    return final
