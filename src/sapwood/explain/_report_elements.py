"""The HTML elements of a report. Each presents results that the caller has computed."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from sapwood.data._columns import Categories, Kind
from sapwood.data._messages import counted
from sapwood.data._targets import Doubles
from sapwood.explain._curves import Curves
from sapwood.explain._dependence import Dependence
from sapwood.explain._formatting import level_text, statistic_text, time_text
from sapwood.explain._importances import Importances
from sapwood.explain._markup import Element, Node, bars, name, note, table, tag
from sapwood.explain._metrics import metrics_for
from sapwood.explain._model_view import EvalSet, ModelView
from sapwood.explain._profile import ColumnProfile
from sapwood.explain._svg import Line, Tick, legend, line_chart, round_ticks

MAX_BARS = 15
_MAX_CLASSES, _MAX_LINES, _MAX_LISTED_LEVELS, _MIN_LINE_POINTS = 12, 3, 4, 3
_TICK_CHARACTERS = 25
_DAY = 86_400 * 10**9
_KINDS = "number", "date or time", "zoned time", "duration", "text", "category", "free text"


def metrics(view: ModelView, sample: EvalSet, outputs: Doubles, seed: int) -> Element:
    baseline = None
    if view.ranks:
        baseline = np.random.default_rng(seed).random(outputs.shape)
    elif view.classes:
        pairs = zip(sample.targets.T.astype(np.intp), view.classes, strict=True)
        totals = [np.bincount(y, sample.weights, len(labels)) for y, labels in pairs]
        baseline = np.broadcast_to(np.hstack([x / x.sum() for x in totals]), outputs.shape)
    tiles = []
    for title, of, higher_is_better in metrics_for(view):
        caption = f"{'higher' if higher_is_better else 'lower'} is better"
        if baseline is not None:
            caption = f"baseline {statistic_text(of(sample, baseline))}"
        value = tag("dd.value", statistic_text(of(sample, outputs)))
        tiles.append(tag("div", tag("dt", title), value, tag("dd.note", caption)))
    return tag("dl.tiles", *tiles)


def classes(view: ModelView, sample: EvalSet, outputs: Doubles) -> Element:
    labels = view.output_names(outputs.shape[1])
    y, predicted = sample.targets[:, 0].astype(np.intp), view.predicted_classes(outputs)[:, 0]
    weights = np.ones(len(y)) if sample.weights is None else sample.weights
    counts = np.bincount(y, minlength=len(labels))
    rows: list[list[Node]] = []
    for k in np.sort(np.argsort(-counts, kind="stable")[:_MAX_CLASSES]).tolist():
        answers = np.bincount(predicted[y == k], weights[y == k], len(labels))
        totals = weights[predicted == k].sum(), answers.sum()
        shares = [f"{answers[k] / total:.1%}" if total else "none" for total in totals]
        answers[k] = 0
        confused_with = name(labels[answers.argmax()]) if answers.any() else ""
        rows.append([name(labels[k]), f"{counts[k]:,}", *shares, confused_with])
    headings = ["class", "rows", "precision", "recall", "most mistaken for"]
    headings = headings if labels[2:] else headings[:-1]
    caption = f"The {len(rows)} commonest of {len(labels):,}." if len(rows) < len(labels) else None
    cells = (row[: len(headings)] for row in rows)
    return _card("By class", caption, table("figures", headings, cells))


def quantiles(view: ModelView, sample: EvalSet, outputs: Doubles) -> Element:
    below = np.average(sample.targets <= outputs, axis=0, weights=sample.weights)
    labels = [f"{quantile:g}" for quantile in view.quantiles]
    if (targets := sample.targets.shape[1]) > 1:  # several targets share one quantile
        labels = [f"{labels[0]} of target {target}" for target in range(targets)]
    rows = ([label, f"{share:.1%}"] for label, share in zip(labels, below, strict=True))
    headings = [view.settings["loss"], "targets at or below it"]
    return _card("Coverage", None, table("figures", headings, rows))


def curve(curves: Curves) -> Element:
    lines = [Line(label, *points) for label, points in curves.lines.items()]
    x_labels = {x: f"{x:,.0f}" for line in lines for x in line.x.tolist()}
    ticks = round_ticks(1, max(x_labels), 5, 1) if len(x_labels) > 1 else list(x_labels.items())
    kept = curves.kept
    mark = None if kept is None else (kept, f"{counted(kept, curves.step)} kept")
    chart = line_chart(lines, ticks, x_labels, curves.step, curves.metric, mark)
    return _card(name(f"{curves.metric} by {curves.step}"), curves.caveat, legend(lines), chart)


def importances(title: str, found: Importances, caption: str) -> Element:
    means = found.means[:MAX_BARS]
    spreads = np.zeros_like(means) if found.spreads is None else found.spreads[:MAX_BARS]
    reach, scale = np.hstack([means - spreads, means + spreads]), np.abs(means).max()
    cells = bars([statistic_text(mean, scale) for mean in means], means, reach, spreads)
    rows = zip((name(found.names[column]) for column in found.columns), cells, strict=False)
    return _card(title, None, table("bars", ["column", found.measure], rows), note(caption))


def partial_dependence(view: ModelView, found: Dependence, baseline: Doubles) -> Element:
    """`baseline` is the mean of each output over the unmodified rows."""
    profile, grid_rows, means, if_missing = found
    texts = profile.texts(grid_rows.tolist())
    every = means if if_missing is None else np.vstack([means, if_missing])
    shown, caption = _shown_outputs(view, every)
    labels = np.array(view.output_names(len(baseline)), object)[shown].tolist()
    title = profile.feature.name
    scale = np.ptp(np.vstack([every, baseline])[:, shown], axis=0).max()
    if isinstance(profile.column, Categories) or len(grid_rows) < _MIN_LINE_POINTS:
        changes = every[:, shown] - baseline[shown]
        columns = [
            bars([statistic_text(y, scale) for y in every[:, k]], changes[:, hue], changes, hue=hue)
            for hue, k in enumerate(shown)
        ]
        rows = list(zip([*map(name, texts), tag("em", "missing")], *columns, strict=False))
        if isinstance(profile.column, Categories):
            keys = profile.ranks(grid_rows) if profile.feature.ordered else -means[:, shown[0]]
            rows[: len(grid_rows)] = [rows[i] for i in np.argsort(keys, kind="stable")]
        kind = "bars.several" if labels[1:] else "bars"
        return _card(name(title), caption, table(kind, ["value", *map(name, labels)], rows))
    x, ticks = _axis(profile, grid_rows.tolist(), texts)
    lines = [Line(label, x, y) for label, y in zip(labels, means.T[shown], strict=True)]
    chart = line_chart(lines, ticks, dict(zip(x.tolist(), texts, strict=True)), title, caption)
    body = [legend(lines), chart] if len(baseline) > 1 else [chart]
    if if_missing is not None:
        values = "; ".join(statistic_text(y, scale) for y in if_missing[shown])
        body.append(note(f"If missing: {values}"))
    return _card(name(title), caption, *body)


def schema(profiles: Sequence[ColumnProfile]) -> Element:
    rows = (
        (name(x.feature.name), _KINDS[x.kind], _values(x), _share(x.is_missing.mean()))
        for x in profiles
    )
    return tag("div.card", table("schema", ["column", "kind", "values", "missing"], rows))


def settings(view: ModelView) -> Element:
    found = view.settings
    if view.is_stack:
        members = dict(view.model.named_estimators_)
        fitted = {"estimators": list(members), "final_estimator": view.model.final_estimator_}
        found = view.model.get_params(deep=False) | fitted | members
    pairs = (
        tag("div", tag("dt", name(key)), tag("dd", name(" ".join(repr(value).split()), 200)))
        for key, value in found.items()
    )
    return tag("div.card", tag("dl.settings", *pairs))


def _card(title: Node, caption: str | None, *body: Node) -> Element:
    return tag("div.card", tag("h3", title), note(caption) if caption else None, *body)


def _shown_outputs(view: ModelView, means: Doubles) -> tuple[list[int], str]:
    """The outputs that vary most, and a caption. A binary target shows its positive class only."""
    candidates = np.arange(means.shape[1])
    if view.classes and all(len(labels) == 2 for labels in view.classes):
        candidates = candidates[1::2]
    moving = np.argsort(-np.ptp(means[:, candidates], axis=0), kind="stable")[:_MAX_LINES]
    caption = "probability" if view.gives_probabilities else "share predicted"
    caption = f"mean {caption if view.classes else 'score' if view.ranks else 'prediction'}"
    if len(moving) < len(candidates):
        things = "classes" if view.classes else "outputs"
        caption += f" of the {len(moving)} {things} that move most"
    return np.sort(candidates[moving]).tolist(), caption


def _axis(profile: ColumnProfile, rows: list[int], texts: list[str]) -> tuple[Doubles, list[Tick]]:
    """Positions in [0, 1], and ticks. Fractions keep large integers apart; doubles would not."""
    numbers = [profile.number(row) for row in rows]
    low, high = numbers[0], numbers[-1]

    def place(number: float) -> float:
        return float((Fraction(number) - Fraction(low)) / (Fraction(high) - Fraction(low)))

    ticks: list[Tick] = [(low, texts[0]), (high, texts[-1])]
    if profile.kind == Kind.NUMBER:
        whole = all(number == int(number) for number in numbers)
        for most in (2, 3, 5):  # as many as fit a narrow chart
            found = round_ticks(float(low), float(high), most, whole)
            if found[1:] and len(found) * max(len(x) for _, x in found) <= _TICK_CHARACTERS:
                ticks = found
    elif high - low > 4 * _DAY:
        first, last = -(-int(low) // _DAY), int(high) // _DAY
        days = [day * _DAY for day in (first, (first + last) // 2, last)]
        kind = Kind.DURATION if profile.kind == Kind.DURATION else Kind.TIMESTAMP
        ticks = [(day, time_text(day, kind)) for day in days]
    return np.array(list(map(place, numbers))), [(place(x), text) for x, text in ticks]


def _values(profile: ColumnProfile) -> Element:
    if profile.kind == Kind.FREE_TEXT:
        return tag("span", counted(len(profile.distinct()[0]), "distinct text"))
    rows, (_, kind, levels, *_) = profile.distinct()[0].tolist(), profile.feature
    if not isinstance(profile.column, Categories) and not levels:
        return tag("span", " to ".join(profile.texts(rows[:1] + rows[1:][-1:])))
    parts: list[Node] = [counted(len(levels) or len(rows), "level")]
    for place, level in enumerate(levels[:_MAX_LISTED_LEVELS]):
        parts += [", " if place else ": ", name(level_text(level, kind), 24)]
    parts += [", …"] * (len(levels) > _MAX_LISTED_LEVELS)
    if unseen := profile.unseen():
        parts += [" ", tag("em", f"({counted(unseen, 'row')} with a new level)")]
    return tag("span", *parts)


def _share(share: float) -> str:
    return "none" if not share else "<0.1%" if share < 0.001 else f"{share:.1%}"
