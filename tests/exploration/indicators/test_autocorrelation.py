import warnings

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from fumarole.exploration.indicators.autocorrelation import (
    compute_correlogram,
    find_correlation_range,
)


def simulate_smooth_field(shape, sigma, seed=0):
    return gaussian_filter(np.random.default_rng(seed).standard_normal(shape), sigma, mode="wrap")


def test_correlogram_matches_esda():
    with warnings.catch_warnings(action="ignore"):
        import esda
        from libpysal.weights import full2W

    values = 100 + simulate_smooth_field((14, 23), 2)
    values[3:7, 5:9] = values[0] = np.nan
    valid_mask = ~np.isnan(values)
    correlogram = compute_correlogram(values, 30)
    distances_m = cdist(*[30 * np.argwhere(valid_mask)] * 2)
    assert len(correlogram) == 11
    for row in correlogram.itertuples():
        is_in_class = (distances_m > row.from_m) & (distances_m <= row.to_m)
        with warnings.catch_warnings(action="ignore"):
            weights = full2W(is_in_class.astype(float), silence_warnings=True)
            peer = esda.Moran(values[valid_mask], weights, transformation="B", permutations=0)
        assert (row.morans_i, 2 * row.pairs) == pytest.approx(
            (peer.I, is_in_class.sum()), abs=1e-10
        )


@pytest.mark.parametrize("side", [600, 1300])
def test_correlation_range_recovers_a_gaussian_covariance(side):
    """Noise blurred by s correlates as exp(−d² / 4s²)."""
    correlation_range = find_correlation_range(
        compute_correlogram(simulate_smooth_field((side, side), 5), 10)
    )
    assert correlation_range[:2] == pytest.approx(100 * np.sqrt(np.log([2, 10])), rel=0.08)
    assert (correlation_range.reached, correlation_range.compute_patch_size(10)) == (True, 17)


def test_correlogram_of_white_noise_and_of_a_constant_layer():
    assert (
        find_correlation_range(
            compute_correlogram(simulate_smooth_field((99, 99), 0), 30)
        ).unrelated_m
        < 30
    )
    assert compute_correlogram(np.full((9, 9), 0.1, np.float32), 30).empty
