"""Prediction intervals, from a regressor's errors on rows that it did not learn from.

This is split conformal prediction. The rows are put in bands by their predictions, and each band
keeps its own errors, so that an interval widens and leans where the errors do.
"""

from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np

from sapwood.data._targets import Doubles

_LEAST_BAND_ROWS = 400
_MOST_BANDS = 20
_MOST_KNOTS = 200  # errors that a band keeps


class Band(NamedTuple):
    """As the core's ErrorBand."""

    output: int
    top: float
    errors: list[float]
    shares: list[float]


class Errors(NamedTuple):
    """Held-out rows: by row and output, and their weights if they have any."""

    predicted: Doubles
    targets: Doubles
    weights: Doubles | None

    @classmethod
    def joined(cls, some: list["Errors"]) -> "Errors":
        predicted, targets, weights = zip(*some, strict=True)
        return cls(
            np.vstack(predicted),
            np.vstack(targets),
            None if weights[0] is None else np.concatenate(weights),
        )

    def bands(self) -> list[Band]:
        """Rows of weight 0, or with no finite prediction, are left out."""
        errors = self.targets - self.predicted
        weights = np.ones(len(errors)) if self.weights is None else self.weights
        kept = np.isfinite(errors).all(axis=1) & (weights > 0)
        return [
            Band(output, top, *_knots(errors[kept, output][rows], weights[kept][rows]))
            for output in range(errors.shape[1] if kept.any() else 0)
            for top, rows in _divided(self.predicted[kept, output])
        ]


def intervals(bands: list[Band], predicted: Doubles, coverage: float) -> Doubles:
    """`predicted` is by row and output. The result adds an axis, for the two ends."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise ValueError(f"coverage is {coverage!r}, but it must be between 0 and 1, such as 0.9.")
    most = min(1 - 2 * max(band.shares[0], 1 - band.shares[-1]) for band in bands)
    if coverage > most + 1e-12:
        raise ValueError(
            f"coverage is {coverage}, but the held-out rows can vouch for at most "
            f"{max(np.floor(most * 1e4) / 1e4, 0):g}. Call calibrate(X, y) with more rows."
        )
    ends = np.empty((*predicted.shape, 2))
    shares = [(1 - coverage) / 2, (1 + coverage) / 2]
    for output, own in enumerate(predicted.T):
        some = [band for band in bands if band.output == output]
        errors = np.array([np.interp(shares, band.shares, band.errors) for band in some])
        ends[:, output] = own[:, None] + errors[np.searchsorted([x.top for x in some[:-1]], own)]
    return ends


def _divided(predicted: Doubles) -> Iterator[tuple[float, np.ndarray]]:
    """Each band's top, and its rows. Equal predictions share a band."""
    order = np.argsort(predicted, kind="stable")
    rising, count = predicted[order], len(order)
    size, start = count // min(max(count // _LEAST_BAND_ROWS, 1), _MOST_BANDS), 0
    while start < count:
        end = int(rising.searchsorted(rising[min(start + size, count) - 1], "right"))
        end = end if count - end >= _LEAST_BAND_ROWS else count
        yield (float(rising[end - 1]) if end < count else np.inf), order[start:end]
        start = end


def _knots(errors: Doubles, weights: Doubles) -> tuple[list[float], list[float]]:
    """The i-th of n errors is at least a new one with chance i / (n + 1)."""
    order, count = np.argsort(errors, kind="stable"), len(errors)
    weights = weights[order] / weights.max()
    through = np.cumsum(weights)
    shares = ((through - weights / 2) / through[-1] * count + 0.5) / (count + 1)
    steps = np.arange(_MOST_KNOTS) / (_MOST_KNOTS - 1)
    spread = steps * steps * (3 - 2 * steps)  # closest in the tails
    places = np.unique(np.rint(spread * (count - 1)).astype(np.intp))
    return errors[order][places].tolist(), np.maximum.accumulate(shares[places]).tolist()
