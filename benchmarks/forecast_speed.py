"""The forecast against statsforecast's AutoETS: python -m benchmarks.forecast_speed

Both give 30 steps with 90% intervals. AutoETS is timed on a sample of the series, and scaled.
"""

from statsforecast.models import AutoETS

from benchmarks.timing import list_next_year_dates, measure_median_seconds, simulate_points
from fumarole import forecast

SAMPLE_SIZE = 500

if __name__ == "__main__":
    motion = simulate_points(150, 10_000)
    sample = motion.to_numpy().T[:SAMPLE_SIZE].astype(float)
    fumarole_seconds = measure_median_seconds(
        lambda: forecast(motion, list_next_year_dates(motion)), repeats=15
    )
    ets_seconds = measure_median_seconds(
        lambda: [AutoETS().forecast(series, 30, level=[90]) for series in sample], repeats=3
    )
    ets_seconds *= motion.sizes["point"] / SAMPLE_SIZE
    print(
        f"Fumarole {fumarole_seconds:.3f} s, AutoETS {ets_seconds:.1f} s (scaled): "
        f"{ets_seconds / fumarole_seconds:.0f} times"
    )
