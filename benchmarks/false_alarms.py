"""The correlation tests' false positive rates at 5%: python -m benchmarks.false_alarms

Each pair is independent, but both series have a trend, a seasonal cycle and autocorrelation.
"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

from fumarole.seismicity.correlation import (
    SIGNIFICANCE_LEVEL,
    apply_sidak_correction,
    build_correlation_table,
    find_best_lag,
)
from fumarole.seismicity.counts import MAGNITUDE_BINS, CatalogHistogram
from fumarole.seismicity.magnitudes import estimate_completeness
from fumarole.simulation.earthquakes import LAG_MONTHS
from fumarole.simulation.field import SimulatedField

LAGS = range(25)
_BURN_IN_MONTHS = 100


def simulate_log_rate(generator, month_count, autocorrelation):
    """Return the logarithm of a monthly rate: a linear trend, a seasonal cycle and AR(1) noise."""
    months = np.arange(month_count)
    innovations = generator.normal(size=month_count + _BURN_IN_MONTHS)
    noise = lfilter([1], [1, -autocorrelation], innovations)[_BURN_IN_MONTHS:]
    season = np.sin(2 * np.pi * (months / 12 + generator.random())) * generator.uniform(0, 0.4)
    trend = generator.normal(0.6, 0.6) * months / month_count
    return trend + season + 0.25 * noise * np.sqrt(1 - autocorrelation**2)


def correlate_series(driver, counts, lags):
    """Return the correlation table of two monthly arrays: a row for each lag, then the annual."""
    months = np.datetime64("2000-01") + np.arange(len(counts))
    binned_counts = np.outer(counts, MAGNITUDE_BINS == 2).astype(int)
    coverage = np.array([[months[0], months[-1] + np.timedelta64(1, "M")]], "datetime64[D]")
    histogram = CatalogHistogram(months, binned_counts, coverage)
    monthly = pd.DataFrame({"injection": driver}, pd.DatetimeIndex(months))
    drivers = {"monthly": monthly, "annual": monthly.resample("YS").sum()}
    return build_correlation_table(histogram, drivers, [2.0], lags)


def measure_false_positive_rates(month_count, autocorrelation, trial_count=1000, lags=LAGS, seed=0):
    """Return the fraction of independent pairs that each test calls significant."""
    generator = np.random.default_rng([seed, month_count, int(100 * autocorrelation)])
    p_values = []
    for _ in range(trial_count):
        driver = np.exp(simulate_log_rate(generator, month_count, autocorrelation))
        rates = 30 * np.exp(simulate_log_rate(generator, month_count, autocorrelation))
        counts = generator.poisson(rates)
        table = correlate_series(driver, counts, lags)
        monthly = table.iloc[:-1]
        p_values.append(
            {
                "textbook": stats.spearmanr(driver, counts).pvalue,
                "Pearson": monthly["pearson_p"][0],
                "Spearman": monthly["spearman_p"][0],
                "annual Spearman": table["spearman_p"].iloc[-1],
                "lag scan": find_best_lag(apply_sidak_correction(monthly)).p_value,
            }
        )
    return (pd.DataFrame(p_values) < SIGNIFICANCE_LEVEL).mean()


def detect_lag(seed):
    """Return the significant lag that the scan finds in a simulated field, or None."""
    field = SimulatedField(seed)
    injection = field.reported_tonnes.filter(like="I-").sum(axis=1).to_frame("injection")
    histogram = CatalogHistogram.from_catalog(field.simulate_catalog())
    threshold = estimate_completeness(histogram).magnitude.max()
    table = build_correlation_table(histogram, {"monthly": injection}, [threshold], LAGS)
    best_lag = find_best_lag(apply_sidak_correction(table))
    return best_lag.lag if best_lag.significant else None


if __name__ == "__main__":
    rates_by_case = {
        (month_count, autocorrelation): measure_false_positive_rates(month_count, autocorrelation)
        for month_count in (60, 120, 360)
        for autocorrelation in (0, 0.6, 0.9)
    }
    print(pd.DataFrame(rates_by_case).T.rename_axis(["months", "autocorrelation"]).round(3))
    lag_counts = Counter(map(detect_lag, range(100)))
    print(f"Lags detected where the true lag is {LAG_MONTHS}: {lag_counts}")
