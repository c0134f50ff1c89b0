"""Partial dependence: the mean prediction when every row is given one value of a column.

Each value is taken from a row that has it, so dates, categories and large integers stay exact.
"""

from typing import NamedTuple

import numpy as np

from sapwood._tree_arrays import Indices
from sapwood.data._columns import Categories
from sapwood.data._targets import Doubles
from sapwood.explain._model_view import EvalSet, ModelView
from sapwood.explain._profile import ColumnProfile

MAX_POINTS, MAX_LEVELS = 20, 10
_FEW_POINTS = 5


class Dependence(NamedTuple):
    profile: ColumnProfile
    grid_rows: Indices  # for each grid value, a row of the profile that has it
    means: Doubles  # by value and output
    if_missing: Doubles | None  # by output, if the column has missing values


def dependence(view: ModelView, profile: ColumnProfile, pool: EvalSet, base: EvalSet) -> Dependence:
    """Takes the grid from `pool`, which the profile describes, and averages over `base`."""
    known = (_common_levels if isinstance(profile.column, Categories) else _quantile_grid)(profile)
    grid_rows = np.append(known, np.flatnonzero(profile.is_missing)[:1])

    def mean_with(grid_row: int) -> Doubles:
        values = pool.rows.values(profile.position, np.full(len(base), grid_row))
        with base.rows.with_column(profile.position, values) as table:
            return np.asarray(np.average(view.outputs(table, base), 0, base.weights))

    means = np.array(list(map(mean_with, grid_rows.tolist())))
    if_missing = means[-1] if profile.is_missing.any() else None
    return Dependence(profile, known, means[: len(known)], if_missing)


def _common_levels(profile: ColumnProfile) -> Indices:
    """Ties are broken by row order, because category codes differ between frame libraries."""
    rows, counts = profile.distinct()
    return rows[np.lexsort((rows, -counts))[:MAX_LEVELS]]


def _quantile_grid(profile: ColumnProfile) -> Indices:
    """A row for each finite value or, if too many, for even quantiles from 2.5% to 97.5%."""
    rows, counts = profile.distinct()
    if (finite := np.isfinite(profile.keys[rows])).any():
        rows, counts = rows[finite], counts[finite]
    if len(rows) <= MAX_POINTS:
        return rows
    shares = np.linspace(0.025, 0.975, MAX_POINTS)
    places = np.unique(counts.cumsum().searchsorted(shares * counts.sum()))
    if len(places) < _FEW_POINTS:  # nearly all rows have one value, as in a sparse column
        places = np.union1d(places, (shares * len(rows)).astype(np.intp))
    spread: Indices = rows[places]
    return spread
