"""Smoothing splines on a regular time step."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

from fumarole import InputError, augment
from fumarole.motion.augmentation import compute_holdout_errors
from fumarole.motion.splines import count_extrema
from tests.support.planted import (
    START_DATE,
    convert_to_years,
    make_irregular_dates,
    make_noisy_trends,
    make_point_motion,
)


def compute_true_motion(dates):
    years = convert_to_years(dates)
    return -9 * years + 6 * np.sin(2 * np.pi * years)


def simulate_motion(missing_fraction):
    """Return 200 points with the true motion, and white noise of standard deviation 2."""
    dates = make_irregular_dates()
    generator = np.random.default_rng(1)
    values = compute_true_motion(dates)[:, None] + generator.normal(0, 2, (len(dates), 200))
    values[generator.random(values.shape) < missing_fraction] = np.nan
    return make_point_motion(values, dates)


def test_augment_of_demo_has_published_step_count_and_marks_filled_steps(small_field):
    track = small_field.simulate_track("descending")
    result = augment(track)
    assert result.shape == (299, *track.shape[1:])
    assert result["time"][0] == track["time"][0]
    assert result["time"][~result["filled"]].to_index().equals(track["time"].to_index())
    assert (result.notnull() == track.notnull().any("time")).all()
    assert result.rio.crs == track.rio.crs


@pytest.mark.parametrize("missing_fraction", [0, 0.15])
def test_augment_recovers_planted_curve(missing_fraction):
    result = augment(simulate_motion(missing_fraction))
    errors = result.to_numpy() - compute_true_motion(result["time"].to_numpy())[:, None]
    assert np.sqrt(np.mean(errors**2)) < 1.3


def test_augment_matches_scipy_gcv_spline_below_extrema_limit():
    dates = make_irregular_dates()
    years = convert_to_years(dates)
    values = -20 * years + 8 * np.sin(2 * years) + np.random.default_rng(2).normal(0, 1, len(years))
    actual = augment(make_point_motion(values[:, None], dates))
    expected = make_smoothing_spline(years, values)(convert_to_years(actual["time"].to_numpy()))
    assert_allclose(actual[:, 0], expected, atol=0.15)


@given(st.integers(0, 1000), st.sampled_from([1, 6, 11, 30]))
def test_augment_has_at_most_two_extrema_per_year(seed, step_days):
    dates = make_irregular_dates(seed=seed)
    random_walks = np.random.default_rng(seed).normal(0, 3, (len(dates), 30)).cumsum(axis=0)
    result = augment(make_point_motion(random_walks, dates), step_days=step_days)
    max_extrema = round(2 * np.ptp(convert_to_years(dates)))
    assert max_extrema - 2 <= count_extrema(result.to_numpy()).max() <= max_extrema
    assert set(result["time"].to_index().diff()[1:].days) == {step_days}


def test_augment_is_invariant_to_unit_order_and_reference_date():
    motion = make_noisy_trends()
    transformed = (motion - motion[7].to_numpy())[::-1, ::-1] / 1000
    restored = augment(transformed)[:, ::-1] * 1000 + motion[7].to_numpy()
    assert_allclose(restored, augment(motion), atol=1e-3)


def test_augment_extends_trend_across_trailing_gap():
    dates = make_irregular_dates()
    values = np.outer(convert_to_years(dates), [-30, -30, -30])
    values[-12:, 1] = np.nan
    values[3:, 2] = np.nan
    result = augment(make_point_motion(values, dates))
    assert_allclose(result[:, 1], -30 * convert_to_years(result["time"].to_numpy()), atol=1e-2)
    assert result[:, 2].isnull().all()


def test_holdout_error_of_spline_is_between_noise_and_linear_interpolation():
    errors = compute_holdout_errors(simulate_motion(0.05)).set_index("withheld")
    assert 2 < errors.loc["single dates", "spline"] < errors.loc["single dates", "straight_line"]
    assert errors.loc["five-month gaps", "spline"] > errors.loc["single dates", "spline"]


@pytest.mark.parametrize(
    ("date_count", "step_days", "message"),
    [(3, 6, "4 dates"), (20, 0, "step"), (20, np.nan, "step")],
)
def test_augment_rejects_short_record_or_invalid_step(date_count, step_days, message):
    motion = make_noisy_trends(dates=pd.date_range(START_DATE, periods=date_count, freq="12D"))
    with pytest.raises(InputError, match=message):
        augment(motion, step_days=step_days)


def test_augment_reproduces_line_on_four_dates():
    dates = pd.date_range(START_DATE, periods=4, freq="6D")
    result = augment(make_point_motion(np.arange(4.0)[:, None], dates))
    assert_allclose(result[:, 0], range(4), atol=1e-4)
