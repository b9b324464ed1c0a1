import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fumarole.operations.wells import locate_wells
from fumarole.seismicity.counts import CatalogHistogram
from fumarole.seismicity.declustering import find_aftershocks
from fumarole.seismicity.magnitudes import estimate_b_value, estimate_completeness
from fumarole.simulation.earthquakes import get_detection_magnitude


@pytest.fixture(scope="module")
def catalog(small_field):
    return small_field.simulate_catalog()


@pytest.mark.parametrize("decimals", [1, 2])
def test_b_value_is_unbiased_and_its_error_matches_its_scatter(decimals):
    generator = np.random.default_rng(0)
    fits = [
        estimate_b_value(generator.exponential(0.4343 / 1.2, 8000).round(decimals), 1.0)
        for _ in range(200)
    ]
    values, errors = np.array(fits)[:, :2].T
    assert values.mean() == pytest.approx(1.2, abs=0.015)
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)


@pytest.mark.parametrize("completeness_magnitude", [1.0, 1.1, 1.3])
@pytest.mark.parametrize(
    ("bin_widths", "shift"),
    [
        ([1e-9], 0),
        ([0.05], 0),
        ([0.2], 0),
        ([0.2], 0.1),
        ([0.25], 0),
        ([0.5], 0),
        ([0.1], -0.15),
        ([0.5, 0.1, 0.01], 0),
        ([0.25, 0.2], 0),
    ],
)
def test_b_value_is_recovered_at_any_bin_width(bin_widths, shift, completeness_magnitude):
    generator = np.random.default_rng(1)
    magnitudes = 0.5 + generator.exponential(1 / np.log(10), 100_000)
    widths = generator.choice(bin_widths, len(magnitudes))
    binned = np.rint(magnitudes / widths) * widths + shift
    assert estimate_b_value(binned, completeness_magnitude).b == pytest.approx(1, abs=0.025)


def test_completeness_tracks_detection_magnitude_and_truncation(catalog):
    windows = estimate_completeness(CatalogHistogram.from_catalog(catalog))
    margins = windows.magnitude - get_detection_magnitude(
        pd.Series(windows.start.astype("datetime64[s]"))
    )
    assert margins.between(0.15, 0.45).all()
    truncated = estimate_completeness(
        CatalogHistogram.from_catalog(catalog[catalog["magnitude"] >= 2])
    )
    assert set(truncated.magnitude) == {2.0}


def test_find_aftershocks_uses_windows_of_earlier_larger_events(catalog):
    hours = np.array([0, 1, 2, 3, 24 * 30, -1])
    events = pd.DataFrame(
        {
            "time": pd.Timestamp("2020") + pd.to_timedelta(hours, "h"),
            "magnitude": [4, 2, 2, np.nan, 2, 1],
            "longitude": [0, 0.05, 0.2, 0, 0, 0],
            "latitude": 0.0,
        }
    )
    assert find_aftershocks(events).tolist() == [False, True, False, False, False, False]
    is_aftershock = find_aftershocks(catalog)
    assert (
        is_aftershock[catalog["aftershock"]].mean()
        > 3 * is_aftershock[~catalog["aftershock"]].mean()
    )
    assert find_aftershocks(catalog[:5000]).tolist() == is_aftershock[:5000].tolist()


def test_locate_wells_ignores_leading_zeros_and_flags_bad_positions():
    names = ["03390001", "033-90002", "W-01", "1-23", "zero", "far", "absent"]
    positions = pd.DataFrame(
        {
            "well": ["3390001", "3390002.0", "w1", "12-3", "zero", "far"],
            "longitude": [-122.7, -122.71, -122.72, -122.73, 0, 122.7],
            "latitude": [38.8] * 4 + [0, 38.8],
        }
    )
    wells = locate_wells(pd.DataFrame({"well": names}), positions)
    assert_allclose(wells["longitude"], [-122.7, -122.71, -122.72, *[np.nan] * 4])
    assert wells["problem"].str[:2].tolist() == ["", "", "", "no", "im", "im", "no"]
