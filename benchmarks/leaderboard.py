"""The networks against the other forecasts, with the quick preset: python -m benchmarks.leaderboard

The last column of the summary is for networks trained without the record's last year: the fraction
of that year's measurements inside their prediction interval.
"""

import numpy as np
import pandas as pd

from benchmarks.real_sets import read_benchmark_sets
from fumarole.common.cells import load_matrix
from fumarole.common.uncertainty import INTERVAL_LEVEL
from fumarole.common.units import compute_elapsed_years
from fumarole.ingest.demo import get_demo_project
from fumarole.motion.backtest import build_score_table
from fumarole.motion.forecasting.distribution import compute_critical_value
from fumarole.motion.networks.evaluation import NetworkEvaluation
from fumarole.motion.networks.intervals import interpolate_stored_forecast
from fumarole.motion.networks.settings import PRESETS
from fumarole.project.config import open_project
from fumarole.reports.lengths import LengthFormatter
from fumarole.reports.motion.models import compute_overall_rmse, format_leaderboard
from fumarole.workflows.operations.reports import ProjectOperations
from fumarole.workflows.session import ProjectSession

QUICK_SETTINGS = PRESETS["quick"]


def get_no_drivers(_):
    """Return the drivers of a data set that has none."""
    return pd.DataFrame()


def evaluate_networks(name, motion, get_drivers=get_no_drivers, settings=QUICK_SETTINGS):
    """Print the scores of all models on `motion`, and return their RMSE over all lead times."""
    results = NetworkEvaluation(motion, get_drivers, settings).run().results
    scores = build_score_table(results["scores"]).query("area == 'all cells'")
    published_mse = results["published"]["mse"].sel(part="test").mean("repeat").to_series()
    print(f"\n{name}\n{format_leaderboard(scores, LengthFormatter()).to_string()}")
    print("As published, test MSE:", published_mse.round(2).to_dict(), flush=True)
    return compute_overall_rmse(scores)


def compute_coverage(motion):
    """Return each variant's interval coverage of the last year, which it is trained without."""
    times = motion["time"].to_numpy()
    training_count = np.searchsorted(times, times[-1] - np.timedelta64(365, "D"))
    evaluation = NetworkEvaluation(motion[:training_count], get_no_drivers, QUICK_SETTINGS)
    results = evaluation.run().results
    lead_years = compute_elapsed_years(times[training_count - 1], times[training_count:])
    critical_value = compute_critical_value(INTERVAL_LEVEL)
    coverage = {}
    for variant in QUICK_SETTINGS.variants:
        expected, deviation = interpolate_stored_forecast(
            results[variant.key], lead_years, "measurement", slice(None)
        )
        z_scores = np.abs(load_matrix(motion)[training_count:] - expected) / deviation
        coverage[variant.name] = np.mean(z_scores[~np.isnan(z_scores)] <= critical_value)
    return pd.Series(coverage)


if __name__ == "__main__":
    demo = ProjectSession(open_project(get_demo_project()))
    evaluate_networks(
        "Demo (simulated)",
        demo.get_analysis().motion,
        ProjectOperations(demo.project).get_monthly_drivers,
        QUICK_SETTINGS.replace_fields(repeats=3, drivers=("injection", "production")),
    )
    motions = read_benchmark_sets().items()
    rmse = pd.DataFrame({name: evaluate_networks(name, motion) for name, motion in motions})
    coverage = pd.DataFrame({name: compute_coverage(motion) for name, motion in motions})
    summary = rmse.assign(coverage=coverage.mean(axis=1))
    print(f"\nOver all leads, mm\n{summary.round(2)}\n{coverage.round(2)}")
