"""Prediction intervals, from the error bands that cpp/train/calibration.hpp describes."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from sapwood.data._gpu import array_module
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
    xp = array_module(predicted)
    ends: Doubles = xp.empty((*predicted.shape, 2), np.float64)
    shares = [(1 - coverage) / 2, (1 + coverage) / 2]
    for output in range(predicted.shape[1]):
        own, some = predicted[:, output], [band for band in bands if band.output == output]
        errors = xp.array(np.array([np.interp(shares, x.shares, x.errors) for x in some]))
        tops = xp.array([band.top for band in some])  # the last is infinite
        ends[:, output] = own[:, None] + errors[xp.searchsorted(tops, own)]
    return ends
