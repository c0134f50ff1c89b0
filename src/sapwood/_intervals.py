"""Prediction intervals, from the error bands that cpp/train/calibration.hpp describes."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from sapwood.data._targets import Doubles


class Band(NamedTuple):
    """As the core's ErrorBand."""

    output: int
    top: float
    errors: list[float]
    shares: list[float]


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
