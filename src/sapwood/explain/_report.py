"""Builds a model's report. Each section uses a seeded sample of bounded size, and states it."""

import numpy as np

from sapwood.data._columns import Kind
from sapwood.data._messages import counted
from sapwood.data._tables import Table, open_table
from sapwood.explain import _curves as curves
from sapwood.explain import _report_elements as elements
from sapwood.explain._dependence import MAX_LEVELS, MAX_POINTS, dependence
from sapwood.explain._importances import Importances, by_gain, by_permutation, by_shap
from sapwood.explain._markup import Element, Node, note, tag
from sapwood.explain._model_view import EvalSet, ModelView
from sapwood.explain._page import Report
from sapwood.explain._profile import ColumnProfile
from sapwood.explain._summary import summary_of

_METRIC_ROWS, _CURVE_ROWS, _SHUFFLED_ROWS = 100_000, 5_000, 2_000
_SHAP_ROWS, _DEPENDENCE_ROWS = 500, 200
_CELLS = 10_000_000  # in any one table or array of outputs
_SHAP_NODES = 30_000_000  # rows times the model's nodes, to which SHAP's time is proportional
_MIN_ROWS, _DEPENDENCE_PARTS = 20, 3
_SHUFFLED_COLUMNS, _SHUFFLES, _DEPENDENCE_COLUMNS, _SCHEMA_COLUMNS = 30, 3, 6, 100


class ReportBuilder:
    def __init__(self, view: ModelView, given: EvalSet, seed: int) -> None:
        self._subject, self._given, self._seed = view, given, seed
        self._outputs = max(sum(map(len, view.classes)), given.targets.shape[1])
        self._row_cells = max(given.rows.cells_per_row, self._outputs)
        self._pool = view.coded(given.at_most(self._limit(_METRIC_ROWS, self._row_cells), seed))
        self._table, self._by_gain = open_table(self._pool.rows.table), view.columns_by_gain()

    def build(self) -> Report:
        view = self._subject
        importances, shuffled = self._importances()
        return Report(
            f"Report on a {view.title}",
            tag(
                "header",
                tag("h1", view.title),
                note(self._scope()),
                summary_of(view.model).element(),
            ),
            self._metrics(),
            *self._learning(),
            importances,
            self._dependence(shuffled),
            self._parts() if view.has_parts else None,
            self._schema(),
            _section("Settings", None, elements.settings(view)),
        )

    def _scope(self) -> str:
        view = self._subject
        task = "Ranking" if view.ranks else "Regression"
        if (targets := self._given.targets.shape[1]) > 1:
            task = f"{'Classification' if view.classes else task} of {targets} targets"
        elif view.classes:
            task = f"Classification into {counted(len(view.classes[0]), 'class')}"
        rows = counted(len(self._given), "row" if self._given.weights is None else "weighted row")
        return (
            f"{task} from {counted(len(view.names), 'column')}, judged on {rows}. "
            "If the model learnt from these rows, the figures flatter it."
        )

    def _metrics(self) -> Element:
        view, pool = self._subject, self._pool
        outputs = view.outputs(pool.rows.table, pool)
        more = elements.classes(view, pool, outputs) if len(view.classes) == 1 else None
        more = elements.quantiles(view, pool, outputs) if view.quantiles else more
        caption = f"On {self._rows(pool)}."
        caption += " Each is a mean over the targets." * (pool.targets.shape[1] > 1)
        caption += " The baseline gives every row the classes' shares." * bool(view.classes)
        caption += " The baseline is a random order." * view.ranks
        section = _section("Metrics", caption, more)
        section.insert(2, elements.metrics(view, pool, outputs, self._seed))
        return section

    def _learning(self) -> list[Element]:
        view = self._subject
        found, caption = curves.recorded(view), "As recorded in training."
        if curves.has_stages(view) and not (found and view.is_booster):
            sample = self._sample(_CURVE_ROWS, 20 * self._outputs)
            found = [curves.staged(view, sample)]
            caption = f"The model is scored round by round, on {self._rows(sample)}."
        found += curves.of_trial(view)
        return [_section("Learning curve", caption, *map(elements.curve, found))] if found else []

    def _importances(self) -> tuple[Element, Importances]:
        view, width = self._subject, len(self._subject.names)
        sample, columns = self._sample(_SHUFFLED_ROWS), self._by_gain[:_SHUFFLED_COLUMNS]
        shuffled = by_permutation(view, sample, columns, None, _SHUFFLES, self._seed)
        caption = f"{_SHUFFLES} shuffles of {self._rows(sample)}. Lines span ±1 standard deviation."
        if len(columns) < width:
            which = "of most gain" if view.has_own_schema else "that come first"
            caption += f" Only the {len(columns)} columns {which} were tried."
        found = [elements.importances("By permutation", shuffled, caption)]
        if view.has_shap:
            rows = min(_SHAP_ROWS, _SHAP_NODES / view.nodes())
            sample = self._pool.at_most(self._limit(rows, width * self._outputs / 10), self._seed)
            caption = f"What a column adds to the {view.shap_unit}, on {self._rows(sample)}."
            found += [elements.importances("By SHAP", by_shap(view, sample), caption)]
        if not view.is_stack:
            caption = "In training. It favours columns with many values."
            found += [elements.importances("By gain", by_gain(view), caption)]
        caption = f"The {elements.MAX_BARS} leading columns. " * (width > elements.MAX_BARS)
        caption += "" if view.has_shap else "SHAP does not apply to this model."
        return _section("Importances", caption, *found), shuffled

    def _dependence(self, leading: Importances) -> Element:
        base = self._sample(_DEPENDENCE_ROWS, (MAX_POINTS + 1) * self._row_cells)
        features = self._subject.schema.features
        columns = [i for i in leading.columns.tolist() if features[i].kind != Kind.FREE_TEXT]
        found = _dependences(self._subject, columns[:_DEPENDENCE_COLUMNS], self._pool, base)
        caption = (
            f"The mean prediction for {self._rows(base)} when all are given one value of a column, "
            f"for the leading columns by permutation. Each has its own scale. Lines leave out the "
            f"extremes. Bars start from the mean for the rows as they are, and show at most "
            f"the {MAX_LEVELS} commonest levels."
        )
        return _section("Dependence", caption, *found)

    def _parts(self) -> Element:
        view, width = self._subject, len(self._subject.names)
        by_part, gains = view.by_part(np.arange(width))[0], by_gain(view, "part")
        rows = min(_SHAP_ROWS, _SHAP_NODES / view.nodes())
        sample = self._sample(rows, len(gains.names) * self._outputs)
        found = [elements.importances("By gain", gains, "In training.")]
        if view.has_shap:
            shared = " A text's scores are divided among its words." * view.schema.has_free_text
            caption = f"What each adds to the {view.shap_unit}.{shared}"
            found.insert(0, elements.importances("By SHAP", by_shap(view, sample, "word"), caption))
        leading = gains.columns[(gains.columns >= width) & (gains.means > 0)][:_DEPENDENCE_PARTS]
        rows_with_parts = view.with_parts(sample)
        found += _dependences(by_part, leading.tolist(), rows_with_parts, rows_with_parts)
        caption = (
            f"Importances with each derived column on its own, and the mean prediction when a "
            f"leading one is changed alone, on {self._rows(sample)}."
        )
        return _section("Derived columns", caption, *found)

    def _schema(self) -> Element:
        shown = np.sort(self._by_gain[:_SCHEMA_COLUMNS]).tolist()
        caption = f"Levels are those of training. Ranges and gaps are of {self._rows(self._pool)}."
        if len(shown) < (width := len(self._subject.names)):
            caption += f" Only {len(shown)} leading columns of the {width:,} are listed."
        profiles = [_profile(self._subject, self._table, position) for position in shown]
        return _section("Schema", caption, elements.schema(profiles))

    def _sample(self, rows: float, row_cells: float = 1) -> EvalSet:
        return self._pool.at_most(self._limit(rows, row_cells), self._seed)

    @staticmethod
    def _limit(rows: float, row_cells: float) -> float:
        return max(min(rows, _CELLS / row_cells), _MIN_ROWS)

    def _rows(self, sample: EvalSet) -> str:
        rows = counted(len(sample), "row")
        return f"the {rows}" if len(sample) == len(self._given) else f"a sample of {rows}"


def _profile(view: ModelView, table: Table, position: int) -> ColumnProfile:
    return ColumnProfile(view.schema.features[position], table, position, view.has_own_schema)


def _dependences(
    view: ModelView, columns: list[int], pool: EvalSet, base: EvalSet
) -> list[Element]:
    baseline = np.average(view.outputs(base.rows.table, base), axis=0, weights=base.weights)
    table = open_table(pool.rows.table)
    grids = (dependence(view, _profile(view, table, i), pool, base) for i in columns)
    return [elements.partial_dependence(view, each, baseline) for each in grids]


def _section(title: str, caption: str | None, *found: Node) -> Element:
    grid = tag("div.cards", *found) if any(x is not None for x in found) else None
    return tag("section", tag("h2", title), note(caption) if caption else None, grid)
