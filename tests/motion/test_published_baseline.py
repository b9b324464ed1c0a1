"""The linear baseline of the paper's evaluation protocol."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.testing import assert_allclose

from fumarole import read_motion
from fumarole.motion.networks.images import PixelGrid
from fumarole.motion.networks.published import PublishedProtocol
from fumarole.motion.networks.settings import PRESETS
from fumarole.motion.record import MotionRecord


def build_protocol(motion):
    return PublishedProtocol(
        MotionRecord.from_motion(motion), PixelGrid.from_motion(motion, PRESETS["quick"].cells), 1
    )


def test_line_matches_polyfit_over_all_time_steps():
    times = pd.date_range("2018-01-01", periods=90, freq="12D")
    acceleration = np.random.default_rng(0).uniform(-0.01, 0, (4, 4))
    values = np.arange(90)[:, None, None] ** 2 * acceleration
    coordinates = {"time": times, "y": np.arange(4.0)[::-1], "x": np.arange(4.0)}
    protocol = build_protocol(xr.DataArray(values, coordinates, ("time", "y", "x")))
    step_indices = np.arange(len(protocol.steps))
    slope, intercept = np.polyfit(step_indices, protocol.images, 1)
    expected = step_indices[:, None] * slope + intercept
    for actual, scored_steps in zip(
        protocol.predict_linear_trend(), protocol.scored_slices, strict=True
    ):
        assert_allclose(actual, expected[scored_steps], atol=1e-3)


def test_line_test_error_on_donana(real_data):
    protocol = build_protocol(read_motion(real_data / "donana/Sentinel_Asc.shp", unit="cm"))
    assert_allclose(protocol.compute_mse(protocol.predict_linear_trend())[1], 3.26, atol=0.02)
