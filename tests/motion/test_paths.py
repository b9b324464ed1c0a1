"""Sample paths of the default forecast."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import InputError, forecast, forecast_change, sample_paths
from tests.support.planted import (
    START_DATE,
    make_future_dates,
    make_noisy_trends,
    make_point_motion,
)


@pytest.mark.parametrize(
    ("quantity", "predict"), [("change", forecast_change), ("measurement", forecast)]
)
def test_sample_paths_quantiles_match_forecast_interval(quantity, predict):
    motion = make_noisy_trends(8)
    dates = make_future_dates(motion, 60, 700)
    paths = sample_paths(motion, dates, quantity=quantity, draws=6000)
    result = predict(motion, dates)
    assert_allclose((paths < result["lower"]).mean("draw"), 0.05, atol=0.012)
    assert_allclose((paths > result["upper"]).mean("draw"), 0.05, atol=0.012)


def test_sample_paths_keep_correlation_in_space_and_time():
    generator = np.random.default_rng(0)
    common_walk = generator.normal(size=(200, 1)).cumsum(0)
    independent_walks = generator.normal(size=(200, 60)).cumsum(0)
    values = np.hstack([np.tile(common_walk, 60), independent_walks])
    values += generator.normal(0, 0.3, values.shape)
    motion = make_point_motion(values, pd.date_range(START_DATE, periods=200, freq="12D"))
    paths = sample_paths(motion, make_future_dates(motion, 350, 365), draws=500).to_numpy()
    correlated = paths[:, 1, :60]
    independent = paths[:, 1, 60:]
    assert correlated.mean(axis=1).std() > 0.9 * correlated.std(axis=0).mean()
    assert independent.mean(axis=1).std() < 0.3 * independent.std(axis=0).mean()
    assert np.corrcoef(paths[:, 0, 0], paths[:, 1, 0])[0, 1] > 0.9


def test_sample_paths_depend_on_seed_but_not_on_selected_cells():
    motion = make_noisy_trends()
    dates = make_future_dates(motion, 100, 200)
    scene = sample_paths(motion, dates, draws=20, seed=4)
    subset = sample_paths(motion, dates, draws=20, seed=4, cells=[9, 2])
    assert_allclose(subset, scene[:, :, [9, 2]], atol=1e-4)
    assert_array_equal(sample_paths(motion, dates, draws=20, seed=4), scene)
    assert not np.allclose(sample_paths(motion, dates, draws=20, seed=5), scene)


def test_sample_paths_rejects_too_many_draws():
    motion = make_noisy_trends()
    with pytest.raises(InputError, match="too many"):
        sample_paths(motion, make_future_dates(motion, 10), draws=10**8)
