"""A model's report. Each section reads a seeded sample of bounded size, and says how large."""

import numpy as np

from sapwood.data._tables import open_table
from sapwood.explain import _cards as cards
from sapwood.explain import _curves as curves
from sapwood.explain._dependence import MOST_LEVELS, MOST_POINTS, dependence
from sapwood.explain._importances import Importances, by_gain, by_permutation, by_shap
from sapwood.explain._markup import Element, Node, note, tag
from sapwood.explain._page import Report
from sapwood.explain._profile import Profile
from sapwood.explain._spelling import counted
from sapwood.explain._subject import Sample, Subject

_METRIC_ROWS, _CURVE_ROWS, _SHUFFLED_ROWS = 100_000, 5_000, 2_000
_SHAP_ROWS, _DEPENDENCE_ROWS = 500, 200
_CELLS = 10_000_000  # in any one table or array of outputs
_SHAP_NODES = 30_000_000  # rows times the model's nodes, to which SHAP's time is proportional
_LEAST_ROWS = 20
_SHUFFLED_COLUMNS, _SHUFFLES, _DEPENDENCE_COLUMNS, _SCHEMA_COLUMNS = 30, 3, 6, 100


def report_of(subject: Subject, given: Sample, seed: int) -> Report:
    return _Writer(subject, given, seed).report()


class _Writer:
    def __init__(self, subject: Subject, given: Sample, seed: int) -> None:
        self._subject, self._given, self._seed = subject, given, seed
        self._outputs = max(sum(map(len, subject.classes)), given.targets.shape[1])
        self._row_cells = max(given.rows.cells_per_row, self._outputs)
        self._pool = subject.coded(given.at_most(self._limit(_METRIC_ROWS, self._row_cells), seed))
        self._table, self._by_gain = open_table(self._pool.rows.table), subject.by_gain()

    def report(self) -> Report:
        subject = self._subject
        importances, shuffled = self._importances()
        return Report(
            f"Report on a {subject.title}",
            tag("header", tag("h1", subject.title), note(self._summary())),
            self._metrics(),
            *self._learning(),
            importances,
            self._dependence(shuffled),
            self._schema(),
            _section("Settings", None, cards.settings(subject)),
        )

    def _summary(self) -> str:
        subject = self._subject
        task = "Ranking" if subject.ranks else "Regression"
        if (targets := self._given.targets.shape[1]) > 1:
            task = f"{'Classification' if subject.classes else task} of {targets} targets"
        elif subject.classes:
            task = f"Classification into {counted(len(subject.classes[0]), 'class')}"
        rows = counted(len(self._given), "row" if self._given.weights is None else "weighted row")
        return (
            f"{task} from {counted(len(subject.names), 'column')}, judged on {rows}. "
            "If the model learnt from these rows, the figures flatter it."
        )

    def _metrics(self) -> Element:
        subject, pool = self._subject, self._pool
        outputs = subject.outputs(pool.rows.table, pool)
        more = cards.classes(subject, pool, outputs) if len(subject.classes) == 1 else None
        more = cards.quantiles(subject, pool, outputs) if subject.quantiles else more
        words = f"On {self._rows(pool)}."
        words += " Each is a mean over the targets." * (pool.targets.shape[1] > 1)
        words += " The baseline gives every row the classes' shares." * bool(subject.classes)
        words += " The baseline is a random order." * subject.ranks
        section = _section("Metrics", words, more)
        section.insert(2, cards.metrics(subject, pool, outputs, self._seed))
        return section

    def _learning(self) -> list[Element]:
        subject = self._subject
        found, words = curves.recorded(subject), "As recorded in training."
        if curves.has_stages(subject) and not (found and subject.is_booster):
            sample = self._sample(_CURVE_ROWS, 20 * self._outputs)
            found = [curves.staged(subject, sample)]
            words = f"The model is scored round by round, on {self._rows(sample)}."
        found += curves.of_trial(subject)
        return [_section("Learning curve", words, *map(cards.curve, found))] if found else []

    def _importances(self) -> tuple[Element, Importances]:
        subject, width = self._subject, len(self._subject.names)
        sample, columns = self._sample(_SHUFFLED_ROWS), self._by_gain[:_SHUFFLED_COLUMNS]
        shuffled = by_permutation(subject, sample, columns, None, _SHUFFLES, self._seed)
        words = f"{_SHUFFLES} shuffles of {self._rows(sample)}. Lines span ±1 standard deviation."
        if len(columns) < width:
            which = "of most gain" if subject.knows_kinds else "that come first"
            words += f" Only the {len(columns)} columns {which} were tried."
        found = [cards.importances(subject, "By permutation", shuffled, words)]
        if subject.has_shap:
            rows = min(_SHAP_ROWS, _SHAP_NODES / subject.nodes())
            sample = self._pool.at_most(self._limit(rows, width * self._outputs / 10), self._seed)
            words = f"What a column adds to the {subject.shap_unit}, on {self._rows(sample)}."
            found += [cards.importances(subject, "By SHAP", by_shap(subject, sample), words)]
        if not subject.is_stack:
            words = "In training. It favours columns with many values."
            found += [cards.importances(subject, "By gain", by_gain(subject), words)]
        words = f"The {cards.MOST_BARS} leading columns. " * (width > cards.MOST_BARS)
        words += "" if subject.has_shap else "SHAP does not apply to this model."
        return _section("Importances", words, *found), shuffled

    def _dependence(self, leading: Importances) -> Element:
        subject, pool = self._subject, self._pool
        base = self._sample(_DEPENDENCE_ROWS, (MOST_POINTS + 1) * self._row_cells)
        usual = np.average(subject.outputs(base.rows.table, base), axis=0, weights=base.weights)
        profiles = map(self._profile, leading.columns[:_DEPENDENCE_COLUMNS].tolist())
        found = [cards.effect(subject, dependence(subject, x, pool, base), usual) for x in profiles]
        words = (
            f"The mean prediction for {self._rows(base)} when all are given one value of a column, "
            f"for the leading columns by permutation. Each has its own scale. Lines leave out the "
            f"extremes. Bars start from the mean for the rows as they are, and show at most "
            f"the {MOST_LEVELS} commonest levels."
        )
        return _section("Dependence", words, *found)

    def _schema(self) -> Element:
        shown = np.sort(self._by_gain[:_SCHEMA_COLUMNS]).tolist()
        words = f"Levels are those of training. Ranges and gaps are of {self._rows(self._pool)}."
        if len(shown) < (width := len(self._subject.names)):
            words += f" Only {len(shown)} leading columns of the {width:,} are listed."
        return _section("Schema", words, cards.schema(list(map(self._profile, shown))))

    def _profile(self, position: int) -> Profile:
        return Profile(self._subject, self._table, position)

    def _sample(self, rows: int, row_cells: float = 1) -> Sample:
        return self._pool.at_most(self._limit(rows, row_cells), self._seed)

    @staticmethod
    def _limit(rows: float, row_cells: float) -> float:
        return max(min(rows, _CELLS / row_cells), _LEAST_ROWS)

    def _rows(self, sample: Sample) -> str:
        rows = counted(len(sample), "row")
        return f"the {rows}" if len(sample) == len(self._given) else f"a sample of {rows}"


def _section(title: str, words: str | None, *found: Node) -> Element:
    grid = tag("div.cards", *found) if any(x is not None for x in found) else None
    return tag("section", tag("h2", title), note(words) if words else None, grid)
