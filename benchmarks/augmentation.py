"""Augmentation against the paper's loop over pixels: python -m benchmarks.augmentation

The loop is timed on 300 cells, and scaled. Errors are on the same held-out dates of the same cells.
"""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.interpolate import UnivariateSpline

from benchmarks.real_sets import read_benchmark_sets
from benchmarks.timing import measure_median_seconds
from fumarole import augment
from fumarole.common.cells import compute_measured_mask
from fumarole.motion.augmentation import (
    STEP_DAYS,
    build_holdout_folds,
    build_regular_times,
    smooth_record,
)
from fumarole.motion.record import MotionRecord
from fumarole.motion.splines import MAX_EXTREMA_PER_YEAR, count_extrema
from fumarole.simulation.field import SimulatedField

SAMPLE_SIZE = 300


def smooth_as_published(record, times):
    """Fill each series, then raise s from 100 in steps of 50 until it has few enough extrema."""
    days, step_days, target_days = (
        (dates - record.times[0]) / np.timedelta64(1, "D")
        for dates in (record.times, build_regular_times(record.times, STEP_DAYS), times)
    )
    max_extrema = round(MAX_EXTREMA_PER_YEAR * record.years[-1])
    curves = []
    for values in record.values.T:
        if np.isnan(values).any():
            series = pd.Series(values, days).interpolate("polynomial", order=2)
            values = series.ffill().bfill().to_numpy()
        smoothing = 100
        spline = UnivariateSpline(days, values, s=smoothing)
        while count_extrema(spline(step_days)) > max_extrema:
            smoothing += 50
            spline = UnivariateSpline(days, values, s=smoothing)
        curves.append(spline(target_days))
    return np.transpose(curves)


def sample_cells(motion):
    """Return `SAMPLE_SIZE` random measured cells of `motion`, as a record."""
    record = MotionRecord.from_motion(motion)
    measured_indices = np.flatnonzero(compute_measured_mask(motion))
    cell_indices = np.random.default_rng(0).choice(measured_indices, SAMPLE_SIZE, replace=False)
    return MotionRecord(record.times, record.values[:, cell_indices].astype(float))


def compute_holdout_rmse(record):
    """Return the RMSE on every second fold of `record`, by hold-out scheme and method."""
    rmse = {}
    for scheme, folds in build_holdout_folds(record.times).items():
        for label, smooth in (("Fumarole", smooth_record), ("paper", smooth_as_published)):
            errors = []
            for fold in folds[::2]:
                training_values = np.delete(record.values, fold, axis=0)
                training = MotionRecord(np.delete(record.times, fold), training_values)
                errors.append(smooth(training, record.times[fold]) - record.values[fold])
            rmse[scheme, label] = np.sqrt(np.nanmean(np.vstack(errors) ** 2))
    return rmse


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    track = SimulatedField().simulate_track("descending")
    fumarole_seconds = measure_median_seconds(lambda: augment(track))
    sample = sample_cells(track)
    start = time.perf_counter()
    smooth_as_published(sample, build_regular_times(sample.times, STEP_DAYS))
    loop_seconds = (time.perf_counter() - start) / SAMPLE_SIZE * compute_measured_mask(track).sum()
    print(
        f"{track.shape}: Fumarole {fumarole_seconds:.3f} s, the loop {loop_seconds:.0f} s, "
        f"{loop_seconds / fumarole_seconds:.0f}×"
    )
    motions = {"Demo (simulated)": track} | read_benchmark_sets()
    scores = {name: compute_holdout_rmse(sample_cells(motion)) for name, motion in motions.items()}
    print("Root-mean-square error on held-out measurements, mm")
    print(pd.DataFrame(scores).T.round(2))
