"""7 thresholds × 25 lags on a million events: python -m benchmarks.correlation_speed

The baseline filters and resamples with pandas for each threshold, and calls SciPy for each cell. It
gives the raw coefficients only; Fumarole also finds coverage and completeness, and tests each.
"""

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.timing import measure_median_seconds
from fumarole import correlate
from fumarole.seismicity.correlation import DEFAULT_THRESHOLDS

LAGS = range(25)


def make_random_records(event_count, month_count=480, seed=0):
    """Return a catalog with a b-value of 1, and independent monthly injection, from 1985."""
    generator = np.random.default_rng(seed)
    edges = pd.date_range("1985-01-01", periods=month_count + 1, freq="MS")
    times = edges[0] + (edges[-1] - edges[0]) * np.sort(generator.random(event_count))
    magnitudes = generator.exponential(0.434, event_count).round(2)
    amounts = generator.gamma(9, 1e5, month_count)
    catalog = pd.DataFrame({"time": times, "magnitude": magnitudes})
    operations = pd.DataFrame({"start": edges[:-1], "end": edges[1:], "amount": amounts})
    return catalog, operations.assign(well="", quantity="injection", unit="t")


def correlate_with_scipy(catalog, operations):
    """Return the raw monthly coefficients for each lag and threshold, from pandas and SciPy."""
    injection = operations.set_index("start")["amount"]
    rows = []
    for threshold in DEFAULT_THRESHOLDS:
        counts = catalog[catalog["magnitude"] >= threshold].resample("MS", on="time").size()
        counts = counts.reindex(injection.index, fill_value=0)
        for lag in LAGS:
            x = injection.iloc[: len(injection) - lag].to_numpy()
            y = counts.iloc[lag:].to_numpy()
            rows.append((lag, threshold, stats.pearsonr(x, y)[0], stats.spearmanr(x, y)[0]))
    return pd.DataFrame(rows, columns=["lag", "magnitude", "pearson", "spearman"])


if __name__ == "__main__":
    records = make_random_records(1_000_000)
    seconds = measure_median_seconds(lambda: correlate(*records, lags=LAGS), repeats=15)
    baseline_seconds = measure_median_seconds(lambda: correlate_with_scipy(*records))
    print(
        f"Fumarole {seconds:.3f} s, pandas and SciPy {baseline_seconds:.3f} s: "
        f"{baseline_seconds / seconds:.1f} times"
    )
