"""Least-squares velocities and their standard errors."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter

from fumarole import InputError, velocity
from tests.support.planted import (
    convert_to_years,
    make_irregular_dates,
    make_noisy_trends,
    make_point_motion,
)


def test_velocity_matches_statsmodels_with_gaps():
    motion = make_noisy_trends(5)
    motion[10:40, 1] = np.nan
    motion[20:, 2] = np.nan
    motion[4:, 3] = np.nan
    rates = velocity(motion)["rate"]
    years = convert_to_years(motion["time"])
    design = np.c_[np.ones(90), years, np.sin(2 * np.pi * years), np.cos(2 * np.pi * years)]
    # Cell 2 is too short for the annual terms.
    for cell_index, term_count in ((0, 4), (1, 4), (2, 2)):
        fit = sm.OLS(motion.to_numpy()[:, cell_index], design[:, :term_count], missing="drop").fit()
        assert rates[cell_index] == pytest.approx(fit.params[1])
    assert np.isnan(rates[3])


@pytest.mark.parametrize("autocorrelation", [0, 0.8, 1])
def test_velocity_error_matches_spread_of_rates_under_ar1_noise(autocorrelation):
    generator = np.random.default_rng(0)
    dates = make_irregular_dates()
    years = convert_to_years(dates)
    ar1_noise = lfilter([1], [1, -autocorrelation], generator.normal(size=(130, 1000)), axis=0)
    pass_indices = np.rint(years * 365.25 / 12).astype(int)
    noise = ar1_noise[pass_indices] + generator.normal(size=(90, 1000))
    rates = generator.normal(0, 10, 1000)
    result = velocity(make_point_motion(rates * years[:, None] + noise, dates))
    assert 0.75 < float(((result["rate"] - rates) / result["error"]).std()) < 1.25


def test_velocity_rejects_fewer_than_five_dates():
    with pytest.raises(InputError, match="at least 5 dates"):
        velocity(make_noisy_trends()[:4])
