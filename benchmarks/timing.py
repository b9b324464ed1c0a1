"""Timers and simulated inputs that the speed benchmarks share."""

import re
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import xarray as xr


def measure_median_seconds(function, repeats=5):
    """Return the median duration of `repeats` calls of `function`, after one warm-up call."""
    durations = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations[1:])


def read_server_peak_gb():
    """Return the peak resident memory of the dashboard that this process started, on Linux."""
    (server,) = (child for child in psutil.Process().children() if "streamlit" in child.cmdline())
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9


def simulate_points(dates, points, missing=0.0, seed=0):
    """Return (`dates`, `points`) series in mm of trend, season, random walk and white noise.

    Dates are twelve days apart. The fraction `missing` of the values is NaN.
    """
    generator = np.random.default_rng(seed)
    years = np.arange(dates, dtype=np.float32)[:, None] * 12 / 365.25
    rate, amplitude = generator.laplace(0, 3, (2, points)).astype(np.float32)
    values = rate * years + amplitude * np.sin(2 * np.pi * years)
    values += 0.4 * generator.standard_normal(values.shape, np.float32).cumsum(axis=0)
    values += 2 * generator.standard_normal(values.shape, np.float32)
    values[generator.random(values.shape, np.float32) < missing] = np.nan
    times = pd.date_range("2018-01-01", periods=dates, freq="12D")
    return xr.DataArray(values, {"time": times}, ("time", "point"))


def list_next_year_dates(motion):
    """Return the 30 dates, twelve days apart, that follow the last date of `motion`."""
    return pd.date_range(motion["time"].to_numpy()[-1], periods=31, freq="12D")[1:]
