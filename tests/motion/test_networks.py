"""The CNN-LSTM models, and the binning of cells into their images."""

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import InputError
from fumarole.motion.networks.architecture import NetworkLayout, WideLSTM, build_keras_model
from fumarole.motion.networks.forecaster import NetworkForecaster
from fumarole.motion.networks.images import PixelGrid
from fumarole.motion.networks.network import TrainedNetwork
from fumarole.motion.networks.settings import NetworkSettings, NetworkVariant
from fumarole.motion.record import MotionRecord
from tests.support.planted import START_DATE, make_noisy_trends, make_point_motion, make_utm_grid

SETTINGS = NetworkSettings(epochs=60, learning_rate=0.01)
ROWS, COLUMNS = np.divmod(np.arange(64), 8)
BOWL = np.exp(-((ROWS - 3) ** 2 + (COLUMNS - 4) ** 2) / 8).astype(np.float32)
TWO_DATES = pd.date_range(START_DATE, periods=2)


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_weight_counts_match_published_architecture():
    def count_weights(driver_count):
        layout = NetworkLayout(1, 121, 201, driver_count, direct=False)
        return build_keras_model(layout).count_params()

    convolution_count = 16 * (9 + 1)
    lstm_count = 4 * 64 * (59 * 99 + 64 + 1)
    assert count_weights(0) == convolution_count + lstm_count + 24_321 * (64 + 1)
    assert count_weights(2) == convolution_count + lstm_count + 2 * 200 + 24_321 * (64 + 200 + 1)


def test_wide_lstm_matches_keras_lstm():
    sequence = np.random.default_rng(0).normal(size=(3, 16, 40)).astype(np.float32)
    wide_lstm = WideLSTM()
    actual = wide_lstm(sequence)
    keras_lstm = keras.layers.LSTM(64)
    keras_lstm.build(sequence.shape)
    keras_lstm.set_weights(wide_lstm.get_weights())
    assert_allclose(np.asarray(actual), np.asarray(keras_lstm(sequence)), atol=1e-5)


@pytest.mark.parametrize("driver_count", [0, 1], ids=["A", "B"])
@pytest.mark.parametrize("direct", [False, True], ids=["recursive", "direct"])
def test_network_learns_planted_travelling_wave(driver_count, direct):
    step_indices = np.arange(276)[:, None]
    images = (10 * np.sin(2 * np.pi * (step_indices / 60.9 + COLUMNS / 8))).astype(np.float32)
    random_drivers = np.random.default_rng(0).random((len(images), driver_count))
    layout = NetworkLayout(1, 8, 8, driver_count, direct)
    network = TrainedNetwork.fit(layout, images[:256], random_drivers[:256], SETTINGS)
    expected = images[255:] - images[255]
    actual = network.predict_changes(images[:256], random_drivers, 20)
    assert compute_rms(actual - expected) < 0.3 * compute_rms(expected)


@pytest.mark.parametrize("direct", [False, True], ids=["recursive", "direct"])
def test_only_model_b_responds_to_planted_driver(direct):
    pumping = np.repeat(np.random.default_rng(3).normal(size=140), 2)[:, None]
    amplitude = np.zeros(len(pumping))
    for step in range(1, len(amplitude)):
        amplitude[step] = 0.8 * amplitude[step - 1] - 3 * pumping[step - 1, 0]
    images = np.outer(amplitude, BOWL).astype(np.float32)[:256]

    def predict_effect(driver_count):
        """Return the third step's change with future pumping of 1, minus that with -1."""
        layout = NetworkLayout(1, 8, 8, driver_count, direct)
        network = TrainedNetwork.fit(layout, images, pumping[:256, :driver_count], SETTINGS)
        plans = [np.vstack([pumping[:255], np.full((4, 1), rate)]) for rate in (1, -1)]
        changes = [network.predict_changes(images, plan[:, :driver_count], 3)[3] for plan in plans]
        return changes[0] - changes[1]

    actual = predict_effect(driver_count=1)
    expected = -2 * 3 * (1 + 0.8 + 0.64) * BOWL
    assert np.corrcoef(actual, expected)[0, 1] > 0.95
    assert 0.5 < compute_rms(actual) / compute_rms(expected) < 1.5
    assert_array_equal(predict_effect(driver_count=0), 0)


def test_network_forecast_with_look_back_is_determined_by_seed():
    motion = make_noisy_trends(40)
    record = MotionRecord.from_motion(motion)
    pixel_grid = PixelGrid.from_motion(motion, 100)

    def fit_and_forecast(seed):
        settings = NetworkSettings(epochs=2, look_back=3, seed=seed)
        variant = NetworkVariant("A", direct=False)
        forecaster = NetworkForecaster.fit(record, pixel_grid, pd.DataFrame(), variant, settings)
        return forecaster.forecast(motion, ["2023-09-01"])

    first, other_seed, same_seed = map(fit_and_forecast, (0, 1, 0))
    assert_array_equal(first, same_seed)
    assert compute_rms(first - other_seed) > 0.01


def test_pixel_grid_bins_points_by_position():
    east, north = np.random.default_rng(0).random((2, 5000))
    values = np.stack([east, north])
    motion = make_point_motion(values, TWO_DATES, longitude=10 + east / 50, latitude=north / 100)
    pixel_grid = PixelGrid.from_motion(motion, 200)
    images = pixel_grid.average_cells(values).reshape(2, *pixel_grid.shape)
    assert pixel_grid.shape == pytest.approx((10, 20), abs=1)
    assert (np.diff(np.nanmean(images[0], axis=0)) > 0).all(), "east is to the right"
    assert (np.diff(np.nanmean(images[1], axis=1)) < 0).all(), "north is up"


def test_pixel_grid_bins_grid_by_blocks():
    grid = make_utm_grid(np.arange(240.0).reshape(2, 10, 12), TWO_DATES)
    images = PixelGrid.from_motion(grid, 30).average_cells(grid.to_numpy().reshape(2, -1))
    assert_allclose(images, grid.coarsen(x=2, y=2).mean().to_numpy().reshape(2, -1))
    assert_array_equal(PixelGrid.from_motion(grid, 500).pixel_of_cell, range(120))


def test_network_settings_reject_input_above_memory_limit():
    with pytest.raises(InputError, match="at most 300,000"):
        NetworkSettings().replace_fields(cells=100_000, look_back=6)
