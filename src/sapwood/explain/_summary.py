"""A fitted model's summary: what its fit found and did, in a few plain lines.

The report, the notebook view and the command line all show these lines. They come from the model
alone, so a loaded model has the same ones. docs/file-format.md lists the findings that they read.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from xml.etree.ElementTree import tostring

from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from sapwood import _core
from sapwood._losses import METRICS
from sapwood._model import Fitted
from sapwood.data._messages import counted, shown
from sapwood.explain._formatting import statistic_text
from sapwood.explain._markup import Element, tag
from sapwood.explain._model_view import is_stack, sapwood_models
from sapwood.explain._summary_columns import Columns
from sapwood.explain._summary_tuning import tuning_lines

_Findings = Mapping[str, Any]

_MANY_LEVELS = 32
# A file from before format 6 has no findings, but its history may show that rows were held out.
_HELD_OUT_CURVES = "validation_", "trial_", "oob_score", "layer_scores", "cv_loss"
_OUT_OF_BAG = "fit with bootstrap=True and oob_score=True"
_HOW_TO_SCORE = {
    "gradient_boosting": "give X_val and y_val, or set early_stopping=True",
    "random_forest": _OUT_OF_BAG,
    "extra_trees": _OUT_OF_BAG,
    "bagging": _OUT_OF_BAG,
}


class Summary(str):
    """Text that a prompt shows without quotes, and a notebook as paragraphs."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def element(self) -> Element:
        """The styles are inline, since a notebook has no style sheet of ours."""
        lines = (
            tag("p", line, style="margin:.2em 0" + ";font-weight:600" * line.startswith("Warning"))
            for line in self.split("\n")
        )
        return tag("div.summary", *lines, style="max-width:110ch;overflow-wrap:anywhere")

    def _repr_html_(self) -> str:
        return tostring(self.element(), encoding="unicode", method="html")


def summary(self: Any) -> str:
    """Say in a few lines what the fit found in the table, and what it did.

    The lines give each column's kind and what was derived from it, the columns that were left
    out and why, how rows were held out, what tuning tried and chose, the held-out score beside a
    constant's, and a warning if one column alone predicts the target almost perfectly.

    Returns
    -------
    str
        A prompt or a notebook shows it as lines, without `print`.

    Examples
    --------
    >>> import pandas as pd, sapwood
    >>> days = pd.DataFrame({"sky": ["rain", "sun"] * 5, "wind": range(10)})
    >>> sapwood.DecisionTreeClassifier().fit(days, ["stay", "go"] * 5).summary()
    Numbers: wind.
    Categories: sky (2 levels).
    Left out: wind (never split on).
    Score: none was recorded on held-out rows. To get one, evaluate it on new rows.
    """
    return summary_of(self)


def summary_of(estimator: Any) -> Summary:
    check_is_fitted(estimator)
    return Summary("\n".join(_lines(estimator, sapwood_models(estimator))))


@property  # type: ignore[misc]
def notebook_html(self: Any) -> Callable[[], str]:
    """An estimator's `_repr_html_`: scikit-learn's diagram, and once it is fitted its summary."""
    if get_config()["display"] != "diagram":
        raise AttributeError("_repr_html_ is absent: scikit-learn's display is not 'diagram'.")
    return partial(_diagram_and_summary, self)


def notebook_bundle(self: Any, **_: Any) -> dict[str, Any]:
    """An estimator's `_repr_mimebundle_`."""
    if get_config()["display"] != "diagram":
        return {"text/plain": repr(self)}
    return {"text/plain": repr(self), "text/html": _diagram_and_summary(self)}


def _diagram_and_summary(estimator: Any) -> str:
    html: str = estimator_html_repr(estimator)
    with suppress(NotFittedError):
        html += summary_of(estimator)._repr_html_()
    return html


def column_lines(estimator: Any) -> list[str]:
    """Just the lines that give the columns' kinds and what was derived."""
    members = sapwood_models(estimator)
    columns = Columns(members[0].schema, [member.model for member in members])
    return [*columns.kinds(), *columns.derived()]


def _lines(estimator: Any, members: list[Fitted]) -> Iterator[str]:
    if not members:
        yield "Columns: not known, since no member of the stack is Sapwood's."
        yield _no_score(estimator._family)
        return
    columns = Columns(members[0].schema, [member.model for member in members])
    each = [member.model.findings() for member in members]
    findings, validation, sees_all = each[0], members[0].settings.get("validation"), True
    if is_stack(estimator):
        findings, validation = estimator._findings, estimator.validation
        sees_all = len(members) == len(estimator.estimators_) and not estimator.passthrough
    yield from columns.kinds()
    yield from columns.derived()
    left_out = columns.left_out() if sees_all else []
    if "groups_name" in findings:
        left_out.insert(0, f"{shown(findings['groups_name'])} (named as groups)")
    if left_out:
        yield f"Left out: {'; '.join(left_out)}."
    if estimator._family == "scanner":
        return
    yield from _related_rows(findings, columns)
    yield from _held_out(findings, estimator._task == "ranking", validation == "shuffle")
    if not is_stack(estimator):
        yield from tuning_lines(members[0], findings)
        yield from _ids(members[0], findings, columns)
    if "no_trials" in findings:
        yield f"Not tuned: {findings['no_trials']}."
    if "score" in findings:
        yield _score(findings)
    elif not findings and any(x.startswith(_HELD_OUT_CURVES) for x in members[0].model.history()):
        yield "Score: none was recorded beside a constant's. To get one, fit the model again."
    else:
        yield _no_score(estimator._family)
    if leaks := [x for x in each if _has_leak(x)]:
        yield _leak(leaks[0], columns)


def _group_columns(findings: _Findings) -> list[int]:
    return list(json.loads(findings.get("group_columns", "[]")))


def _related_rows(findings: _Findings, columns: Columns) -> Iterator[str]:
    if (how := findings.get("groups")) is not None:
        names = columns.names(positions) if (positions := _group_columns(findings)) else "columns"
        given = f"from {shown(findings['groups_name'])}" if "groups_name" in findings else "given"
        why = {
            "id": f"found from the ids in {names}",
            "columns": f"found from rows that agree on {names}",
            "copies": "found from rows that are copies or near copies of others",
            "neighbours": "blocks of consecutive rows, since neighbours' errors move together",
        }.get(how, given)
        count = f"{findings['group_count']:,}, " if "group_count" in findings else ""
        yield f"Groups: {count}{why}."
    if (how := findings.get("time")) is not None:
        name = columns.name(findings["time_column"]) if "time_column" in findings else None
        why = {
            "column": f"found in {name}",
            "row order": "found in the order of the rows, since neighbours' errors move together",
        }.get(how, f"from {name}" if name else "given")
        yield f"Time: {why}."


def _held_out(findings: _Findings, ranks: bool, is_forced: bool) -> Iterator[str]:
    if (how := findings.get("validation")) is None:
        return
    rows = counted(findings["held_out_rows"], "row") if "held_out_rows" in findings else "rows"
    if findings.get("folds", 1) > 1:
        rows += f" in {findings['folds']} folds"
    text = {
        "shuffle": f"{rows}, {'by whole queries' if ranks else 'at random'}",
        "groups": f"{rows}, by whole groups, so that the score is for new groups",
        "time": f"{rows}, by time, so that the score is for other times",
        "groups and time": f"{rows}, by groups and time",
        "counts": f"a share of the weight of {rows}, since the weights are counts",
        "splitter": f"{rows}, as the splitter in validation chose",
        "X_val": f"the {rows} of X_val",
        "out of bag": f"{rows}, each from the trees that did not draw it"
        + " or its group" * ("groups" in findings),
    }.get(how, rows)
    sources = {findings[x] for x in ("groups", "time") if x in findings}
    if is_forced and how != "X_val":
        text += ', as validation="shuffle" asks'
    elif sources - {"given"} or how == "counts":
        text += '. To override this, give groups or time, or set validation="shuffle"'
    elif sources and how != "splitter":
        text += '. To override this, set validation="shuffle"'
    elif how in ("shuffle", "out of bag") and not ranks:
        text += ". If rows are related, give groups or time"
    yield f"Held out: {text}."


def _ids(fitted: Fitted, findings: _Findings, columns: Columns) -> Iterator[str]:
    if (position := fitted.settings.get("id_feature")) is not None:
        name, rounds = columns.name(position), _core.rounds_of(fitted.model)
        if (first := fitted.settings["cold_start_rounds"]) >= rounds:
            yield f"Ids: {name} is not learnt from, so known and new values are treated alike."
        else:
            yield (
                f"Ids: a value of {name} that was in training gets all {counted(rounds, 'round')}. "
                f"A new one gets the first {first:,}, which do without that column."
            )
    elif "id_column" in findings:
        name = columns.name(findings["id_column"])
        yield f"Ids: the same rounds serve known and new values of {name}."


def _no_score(family: str) -> str:
    how = _HOW_TO_SCORE.get(family, "evaluate it on new rows")
    return f"Score: none was recorded on held-out rows. To get one, {how}."


def _score(findings: _Findings) -> str:
    name, at, places = findings["metric"].partition("@")
    metric = METRICS.get(name)
    title = f"{metric.title}{at}{places}" if metric else shown(findings["metric"])
    score, constant = findings["score"], findings.get("constant_score")
    known = findings.get("known_score")
    rows = "rows" if known is None else "new ids"
    text, verdict = f"Score: {title} {statistic_text(score)} on held-out {rows}", ""
    if constant is not None and metric:
        text += f", against {statistic_text(constant)} for a constant"
        is_better = score > constant if metric.higher_is_better else score < constant
        if not is_better or statistic_text(score) == statistic_text(constant):
            where = "" if known is None else " for new ids"
            verdict = f". By this metric the model is no better than a constant{where}"
    if known is not None:
        text += f", and {statistic_text(known)} on known ids"
    text += verdict
    if "shuffled_score" in findings:
        text += f". Shuffled rows would have claimed {statistic_text(findings['shuffled_score'])}"
    return f"{text}."


def _has_leak(findings: _Findings) -> bool:
    """An id may predict the targets of its own rows, which is why it was taken for groups."""
    ids = _group_columns(findings) if findings.get("groups") == "id" else []
    return "leak_column" in findings and findings["leak_column"] not in ids


def _leak(findings: _Findings, columns: Columns) -> str:
    target = f"target {findings['leak_target']}" if "leak_target" in findings else "the target"
    position = findings["leak_column"]
    may_be_id = len(columns.schema.features[position].levels) > _MANY_LEVELS
    return (
        f"Warning: {columns.name(position)} alone predicts {target} almost "
        f"perfectly (R² {findings['leak_score']:.3f}). If it is not known at the time of "
        "prediction, it is a leak: drop it."
    ) + " If it is an id, give it as groups." * may_be_id
