"""Prediction intervals, from the calibrations that cpp/train/calibration.hpp describes."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from sapwood._model import Band, Fitted
from sapwood.data._gpu import array_module
from sapwood.data._targets import Doubles


def intervals(
    fitted: Fitted, predicted: Doubles, coverage: float, outputs_of: Callable[[Fitted], Doubles]
) -> Doubles:
    """`predicted` is by row and output. The result adds an axis, for the two ends.

    `outputs_of` gives another model's outputs for the same rows.
    """
    _check_coverage(coverage, [band for each in fitted.calibrations for band in each.bands])
    xp = array_module(predicted)
    ends: Doubles = xp.empty((*predicted.shape, 2), np.float64)
    for bands, scale, indicator in fitted.calibrations:
        errors = _error_quantiles(bands, predicted, coverage)
        if scale is not None:
            errors *= outputs_of(scale)[:, :, None]
        own = predicted[:, :, None] + errors
        ends = own if indicator is None else xp.where(outputs_of(indicator)[:, None] > 0, own, ends)
    return ends


def _check_coverage(coverage: float, bands: list[Band]) -> None:
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise ValueError(f"coverage is {coverage!r}, but it must be between 0 and 1, such as 0.9.")
    most = min(1 - 2 * max(band.shares[0], 1 - band.shares[-1]) for band in bands)
    if coverage > most + 1e-12:
        raise ValueError(
            f"coverage is {coverage}, but the held-out rows can vouch for at most "
            f"{max(np.floor(most * 1e4) / 1e4, 0):g}. Call calibrate(X, y) with more rows."
        )


def _error_quantiles(bands: list[Band], predicted: Doubles, coverage: float) -> Doubles:
    xp = array_module(predicted)
    quantiles: Doubles = xp.empty((*predicted.shape, 2), np.float64)
    shares = [(1 - coverage) / 2, (1 + coverage) / 2]
    for output in range(predicted.shape[1]):
        some = [band for band in bands if band.output == output]
        errors = xp.array(np.array([np.interp(shares, x.shares, x.errors) for x in some]))
        tops = xp.array([band.top for band in some])  # the last is infinite
        quantiles[:, output] = errors[xp.searchsorted(tops, predicted[:, output])]
    return quantiles
