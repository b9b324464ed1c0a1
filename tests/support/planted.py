"""Small synthetic motion arrays with known parameters."""

import numpy as np
import pandas as pd
import xarray as xr

from fumarole.common.cells import build_grid

START_DATE = pd.Timestamp("2019-01-05")


def convert_to_years(dates):
    """Return the years from `START_DATE` to each of `dates`."""
    return np.asarray((pd.DatetimeIndex(dates) - START_DATE).days) / 365.25


def make_irregular_dates(count=90, pass_count=130, seed=0):
    """Return a random `count` of `pass_count` satellite passes, 12 days apart from `START_DATE`."""
    pass_indices = np.sort(np.random.default_rng(seed).choice(pass_count, count, replace=False))
    return START_DATE + pd.to_timedelta(12 * pass_indices, "D")


def make_future_dates(motion, *lead_days):
    """Return the dates that are `lead_days` after the last date of `motion`."""
    return pd.Timestamp(motion["time"].to_numpy().max()) + pd.to_timedelta(list(lead_days), "D")


def make_point_motion(values, dates, **coords):
    """Label `values` (time, point) with `dates`, and with `coords` along `point`."""
    point_coords = {name: ("point", np.asarray(coord)) for name, coord in coords.items()}
    return xr.DataArray(values, dims=("time", "point"), coords={"time": dates, **point_coords})


def make_noisy_trends(count=60, seed=0, dates=None):
    """Return `count` points, each a trend, an annual cycle, a random walk and white noise."""
    generator = np.random.default_rng(seed)
    dates = make_irregular_dates() if dates is None else dates
    years = convert_to_years(dates)[:, None]
    values = generator.normal(-4, 6, count) * years + 2 * np.sin(2 * np.pi * years)
    values += generator.normal(0, 0.4, values.shape).cumsum(axis=0)
    return make_point_motion(values + generator.normal(0, 1.5, values.shape), dates)


def make_utm_grid(values, dates, **attrs):
    """Label `values` (time, y, x) as 100 m cells in UTM 11N, the first at (330050, 4409950)."""
    _, row_count, column_count = values.shape
    x = 330_050.0 + 100 * np.arange(column_count)
    y = 4_409_950.0 - 100 * np.arange(row_count)
    return build_grid(values, x, y, "EPSG:32611", time=dates).assign_attrs(attrs)
