"""Picks the settings that were left at "auto", by trial fits on part of the rows.

A few recipes race at a high learning rate. The winner's rounds show how far the rate can be lowered
within a budget, and one more trial at that rate finds the rounds. The caller then fits all the
rows. Every choice follows from the sizes and from the held-out loss, so it is the same anywhere.
"""

import math
import time
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from sapwood import _core
from sapwood._intervals import Errors
from sapwood._losses import LOSSES
from sapwood._settings import Value
from sapwood.data._examples import Given
from sapwood.ensemble._boosting_folds import Folds
from sapwood.ensemble._boosting_plan import SHAPE, Notes, Plan
from sapwood.ensemble._pilot_rows import (
    can_judge,
    effective_rows,
    folds_of,
    has_many_copies,
    sample_of,
    scores_of,
)
from sapwood.ensemble._progress import run_rounds

_RACE_RATE, _LEAST_RATE, _MOST_RATE = 0.2, 0.03, 0.3
_PATIENCE = 4.0  # in rounds times the learning rate
# Rounds grow a little faster than the rate falls, and a little slower than the rows rise.
_RATE_POWER, _ROWS_POWER = 1.2, 0.75

# A round's work is about its trees, times their columns, times this many more than their rows.
_ROWS_PER_SCAN = 20_000
_WORK, _LEAST_BUDGET, _MOST_BUDGET = 4e9, 300, 1500
_MOST_ROUNDS = 10_000  # at a rate that the user gave
_FULL_WIDTH = 100  # in a wider table, a tree gets only some of the columns
_MANY_LEVELS = 32
_MOST_DENSE_COLUMNS = 2000  # past this, symmetric trees cost too many scans
# Deeper trees are worth a trial with so many rows, if the rounds times the rate came to so much.
_ROWS_FOR_DEPTH, _LEARNING_FOR_DEPTH = 10_000, 20.0
_MARGIN = 0.3  # the share by which a challenger must win, times the root of the evidence

Recipe = dict[str, Value]

_SYMMETRIC: Recipe = {
    "grow_policy": "symmetric",
    "max_depth": 6,
    "max_leaf_nodes": None,
    "l2_regularization": 3.0,
    "split_noise": 1.0,
}
_LEAFWISE: Recipe = {"grow_policy": "leafwise", "max_depth": None, "leaf_smoothing": 10.0}


class Trial(NamedTuple):
    recipe: Recipe
    rate: float
    loss: float
    rounds: int
    history: dict[str, list[float]]
    errors: Errors | None


def run_pilot(plan: Plan, training: Given, validation: Given | None) -> Notes:
    """Settles the plan's settings, and returns what the trials showed that the model keeps."""
    if validation is None:
        training = plan.in_bins(training)
    seed, workers = plan.settings["random_state"], training.table.workers
    sample, rows = sample_of(training, plan.class_weight, seed)
    data = plan.prepared(copy(sample), None, None)
    if not can_judge(data.training, data.classes, plan.settings["loss"], sample.table.workers):
        return Notes()
    if validation:
        return _Pilot(plan, training, rows, [validation]).run()
    if has_many_copies(data.training):
        return Notes()
    # Trials on a sample are quicker on one worker than the exchanges between several would be.
    notes = Notes()
    if workers.rank == 0:
        folds = folds_of(copy(sample), plan.class_weight, seed)
        notes = _Pilot(plan, sample, rows, folds).run()
    picked, notes = workers.share((plan.given, notes))[0]
    plan.settle(picked)
    return notes


class _Pilot:
    def __init__(self, plan: Plan, training: Given, rows: int, folds: list[Any]) -> None:
        self._plan, self._training, self._rows, self._folds = plan, training, rows, folds
        now = time.monotonic()
        self._deadline = now + (plan.deadline - now) / 2
        data = plan.prepared(copy(training), copy(folds[0]), None)
        assert data.validation is not None
        self._workers = training.table.workers
        self._learnt_rows = self._workers.total(len(data.training.targets))
        self._effective_rows = effective_rows(data.training, self._workers)
        self._held_rows = effective_rows(data.validation, self._workers) * len(folds)
        self._targets = scores_of(data.classes, training)
        self._width = len(data.schema.features)
        self._levels = [len(x.levels) for x in data.schema.categorical.values() if not x.ordered]
        self._column_share = min(1, _rounded(max(math.sqrt(_FULL_WIDTH / self._width), 0.1)))
        columns = self._width * self._column_share
        work = self._targets * columns * (self._rows + _ROWS_PER_SCAN) * (len(folds) + 1) / 2
        budget = min(max(_WORK / work, _LEAST_BUDGET), _MOST_BUDGET, max(self._rows, 100))
        self._budget = round(budget)

    def run(self) -> Notes:
        plan = self._plan
        picks_rate = "learning_rate" in plan.left_open
        rate = _RACE_RATE if picks_rate else plan.settings["learning_rate"]
        best = self._race(rate, self._budget if picks_rate else self._most_rounds(rate))
        (curve,) = best.history.values()
        if not min(curve) < max(curve):  # the loss shows nothing, as when it underflows
            return Notes()
        growth = (self._rows / self._learnt_rows) ** _ROWS_POWER
        rounds = best.rounds * growth
        if picks_rate:
            fitting = rate * (rounds / self._budget) ** (1 / _RATE_POWER)
            rate = _rounded(min(max(fitting, _LEAST_RATE), _MOST_RATE))
            if rate < 0.7 * _RACE_RATE and not self._is_late():
                slow = self._trial(best.recipe, rate, self._budget * 4 // 3)
                best = best if self._is_late() else slow
            rate = max(rate, best.rate)
            rounds = best.rounds * growth * (best.rate / rate) ** _RATE_POWER
            rounds = min(rounds, 2 * self._budget)
        plan.settle(best.recipe | {"learning_rate": rate, "n_estimators": max(round(rounds), 1)})
        return Notes(best.history, best.errors)

    def _is_late(self) -> bool:
        return self._workers.any(time.monotonic() >= self._deadline)

    def _most_rounds(self, rate: float) -> int:
        return min(math.ceil(self._budget * max(_RACE_RATE / rate, 1)), _MOST_ROUNDS)

    def _race(self, rate: float, rounds: int) -> Trial:
        """The recipes that overfit least come first, and a later one must clearly beat them."""
        tried: list[Recipe] = []

        def better(best: Trial | None, recipe: Recipe) -> Trial:
            recipe = {k: v for k, v in recipe.items() if k in self._plan.left_open}
            if best and (recipe in tried or self._is_late()):
                return best
            tried.append(recipe)
            new = self._trial(recipe, rate, rounds)
            return new if best is None or self._beats(new, best) else best

        first, *others = self._shapes()
        is_symmetric = first["grow_policy"] == "symmetric"
        varied = {"max_features_per_level": 0.25} if is_symmetric and self._targets > 2 else {}
        best = better(None, first | varied)
        is_rich = self._rows >= _ROWS_FOR_DEPTH and best.rounds * rate >= _LEARNING_FOR_DEPTH
        deeper = {"max_depth": 8, "l2_regularization": 1.0} if is_symmetric and is_rich else {}
        for recipe in (first | deeper, *others):
            best = better(best, recipe)
        for recipe in (best.recipe, first) if self._may_use_statistics() else ():
            best = better(best, recipe | {"category_statistics": True})
        return best

    def _beats(self, new: Trial, old: Trial) -> bool:
        """A small log loss rests on the few rows that were missed."""
        share = min(old.loss, 1) if "trial_log_loss" in old.history else 1
        margin = _MARGIN / math.sqrt(max(self._held_rows * share, 1))
        return new.loss < old.loss - abs(old.loss) * margin

    def _shapes(self) -> list[Recipe]:
        settings = self._plan.settings
        is_dense = settings["split_method"] == "hist" and self._width <= _MOST_DENSE_COLUMNS
        # A leaf that takes its rows' median gets no shrinkage from the L2 penalty.
        least = min(20, self._learnt_rows // 4) if LOSSES[settings["loss"]].refits_leaves else 1
        symmetric = _SYMMETRIC | {"min_samples_leaf": least}
        # A node of 32 rows or fewer would be free to memorise a column of ids.
        leaf_rows = 20 if max(self._levels, default=0) > _MANY_LEVELS else 10
        # In a small table, or one whose weight lies in a rare class, leaves must be smaller.
        leaf_rows = min(leaf_rows, math.ceil(self._effective_rows / 10))
        leafwise = _LEAFWISE | {
            "min_samples_leaf": max(least, leaf_rows),
            "max_leaf_nodes": 127 if self._rows > 30_000 else 31 if self._rows > 1000 else 8,
        }
        for recipe in (symmetric, leafwise):
            recipe["max_features"] = float(self._column_share)
        if not self._plan.left_open >= set(SHAPE):
            own = symmetric if settings["grow_policy"] == "symmetric" else leafwise
            return [own | {name: settings[name] for name in SHAPE}]
        per_node = settings["max_features_per_node"]
        is_whole = per_node is None or (isinstance(per_node, float) and per_node == 1)
        return [symmetric, leafwise] if is_dense and is_whole else [leafwise]

    def _may_use_statistics(self) -> bool:
        return (
            any(_MANY_LEVELS < count < self._learnt_rows // 2 for count in self._levels)
            and self._targets <= _core.MOST_STATISTIC_TARGETS
            and self._plan.settings["split_method"] == "hist"
            and not self._plan.constrains_interactions
        )

    def _trial(self, recipe: Recipe, rate: float, rounds: int) -> Trial:
        plan = copy(self._plan)
        plan.settle(recipe | {"learning_rate": rate, "n_estimators": rounds, "metrics": None})
        patience = max(_PATIENCE / rate, 10)
        folds = Folds(
            [plan.start(copy(self._training), copy(x), None) for x in self._folds], patience
        )
        run_rounds(
            folds, rounds, [], plan.verbose, self._deadline, title="trial", workers=self._workers
        )
        name = folds.figures()[0][0].replace("validation", "trial", 1)
        history = {name: np.mean(folds.by_round, axis=1)[:, 0].tolist()}
        each = [errors for run in folds.runs if (errors := run.errors())]
        errors = Errors.joined(each) if each else None
        return Trial(recipe, rate, folds.best, folds.best_round, history, errors)


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")
