import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import forecast_change
from fumarole.motion.reference import apply_reference_area
from fumarole.simulation import reservoir
from fumarole.simulation.field import SimulatedField

HALF_SPACE = reservoir.HalfSpace(np.arange(-50, 51) * 200.0, np.arange(30, -31, -1) * 200.0)


def test_point_source_motion_matches_nucleus_of_strain():
    source = 1e6 * HALF_SPACE.compute_source_spectra(np.array([1000.0]), np.array([-600.0]))
    east, north = np.meshgrid(HALF_SPACE.east - 1000, HALF_SPACE.north + 600)
    gain = -1e9 * (1 - reservoir.POISSON_RATIO) / np.pi
    gain /= (east**2 + north**2 + reservoir.DEPTH_M**2) ** 1.5
    for direction, offset in zip(np.eye(3), (east, north, reservoir.DEPTH_M), strict=True):
        assert_allclose(
            HALF_SPACE.compute_surface_motion(source, direction)[0], gain * offset, atol=1
        )


def test_compaction_lags_withdrawal_by_months():
    withdrawal_tonnes = np.zeros((24, 1))
    withdrawal_tonnes[2] = 1e6
    history = reservoir.compute_compaction_history(
        HALF_SPACE, np.zeros(1), np.zeros(1), withdrawal_tonnes
    )
    center_motion = HALF_SPACE.compute_surface_motion(history, (0, 0, 1))[:, 30, 50]
    assert_array_equal(center_motion[:3], 0)
    assert center_motion[12] < 2 * center_motion[3] < 0


def test_field_is_determined_by_seed(small_field):
    assert_array_equal(
        SimulatedField(3, (31, 51)).simulate_track("ascending"),
        small_field.simulate_track("ascending"),
    )
    assert not SimulatedField(4, (31, 51)).wells.equals(small_field.wells)


def test_demo_track_has_expected_shape_and_gaps(demo):
    motion = demo.get_analysis("line-of-sight:descending").motion
    gaps = np.diff(motion["time"]) / np.timedelta64(1, "D")
    assert motion.shape == (88, 121, 201)
    assert (gaps.sum(), (gaps > 130).sum()) == (298 * 6, 2)
    assert 0.005 < motion.isnull().mean() < 0.1


def test_demo_vertical_motion_matches_truth_only_with_both_tracks(demo):
    field = SimulatedField()
    truth = apply_reference_area(field.compute_true_motion(field.dates), field.reference)
    truth = truth[-10:].mean("time") - truth[:10].mean("time")
    errors = []
    for key in ("vertical", "vertical:descending"):
        motion = demo.get_analysis(key).motion
        errors.append(
            float(abs(motion[-10:].mean("time") - motion[:10].mean("time") - truth).mean())
        )
    assert errors[0] < 3 < 6 < errors[1]


def test_forecast_intervals_cover_true_motion_of_simulated_fields():
    coverages = []
    for seed in range(8):
        field = SimulatedField(seed, (16, 26))
        dates = pd.DatetimeIndex([field.dates[-1], field.dates[-1] + pd.Timedelta(days=365)])
        motion = field.simulate_track("descending")
        look_vector = tuple(float(motion[f"look_{axis}"]) for axis in ("east", "north", "up"))
        truth = field.compute_true_motion(dates, look_vector).diff("time")
        truth -= truth.sel(x=491_200, y=4_295_100, method="nearest")
        result = forecast_change(motion, dates[1:])
        is_covered = (result["lower"] <= truth) & (truth <= result["upper"])
        coverages.append(is_covered.sum() / result["expected"].count())
    assert np.mean(coverages) == pytest.approx(0.92, abs=0.07)
