"""Distances, reference, selection and components."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyproj import Geod

from fumarole import InputError
from fumarole.common.cells import LOOK_VECTOR_COORDS, compute_cell_coordinates
from fumarole.common.geo import Box, Circle, Location, compute_ecef_coordinates, compute_look_vector
from fumarole.common.neighbors import compute_distances_m
from fumarole.motion import selection
from fumarole.motion.components import decompose_tracks, project_to_vertical
from fumarole.motion.reference import apply_reference_area, apply_reference_date
from tests.support.planted import START_DATE, make_point_motion, make_utm_grid

DATES = pd.date_range(START_DATE, periods=6, freq="12D")


@pytest.fixture
def grid():
    """Each cell moves by (10 × row + column) mm a step."""
    return make_utm_grid(
        np.arange(6.0)[:, None, None] * (10 * np.arange(5)[:, None] + np.arange(7)), DATES
    )


def get_cell_location(grid, row, column):
    return Location(
        *(axis[row * grid.sizes["x"] + column] for axis in compute_cell_coordinates(grid))
    )


@given(st.floats(-180, 180), st.floats(-70, 70), st.floats(0, 360), st.floats(10, 300_000))
def test_distances_match_geodesic(longitude, latitude, bearing, distance_m):
    x, y, _ = Geod(ellps="WGS84").fwd(longitude, latitude, bearing, distance_m)
    assert compute_distances_m(
        Location(longitude, latitude), np.array(x), np.array(y)
    ) == pytest.approx(distance_m, rel=1e-3)
    ends = np.array(compute_ecef_coordinates(np.array([longitude, x]), np.array([latitude, y])))
    assert np.linalg.norm(np.diff(ends)) == pytest.approx(distance_m, rel=2e-4)


def test_look_vector_matches_egms_example():
    assert_allclose(compute_look_vector(37.31, 191.42), (0.594, -0.120, 0.795), atol=1e-3)


def test_apply_reference_area_subtracts_mean(grid):
    referenced = apply_reference_area(grid, Circle(get_cell_location(grid, 2, 3), 110))
    assert_allclose(referenced[1], grid[1] - 23)


def test_apply_reference_area_has_no_step_at_missing_value():
    values = np.array([[100.0, -100, 0]] * 6) + np.arange(6)[:, None]
    values[3, 0] = np.nan
    motion = make_point_motion(values, DATES, longitude=[5, 5, 6], latitude=[50] * 3)
    assert_allclose(apply_reference_area(motion, Circle(Location(5, 50), 10))[:, 2], 0, atol=1e-9)


def test_apply_reference_date_interpolates_missing_value(grid):
    expected = grid - grid[2]
    grid[2, 1, 1] = np.nan
    referenced = apply_reference_date(grid, np.datetime64("2019-01-30"))
    assert_allclose(referenced[[0, 5]], expected[[0, 5]])
    assert referenced.attrs["reference_date"] == "2019-01-29"


def test_reference_outside_data_is_rejected(grid):
    with pytest.raises(InputError, match=r"the nearest is [\d,]+ m away"):
        apply_reference_area(grid, Circle(Location(-119, 39), 100))
    with pytest.raises(InputError, match="outside the record"):
        apply_reference_date(grid, np.datetime64("2001-01-01"))


def test_crop_polygon_and_profile_select_expected_cells(grid):
    west, north = get_cell_location(grid, 1, 2)
    east, south = get_cell_location(grid, 3, 4)
    box = Box(west - 3e-4, south - 3e-4, east + 3e-4, north + 3e-4)
    assert_allclose(selection.crop_motion(grid, box), grid[:, 1:4, 2:5])
    cell_indices = selection.find_cells_in_area(grid, shapely.box(*box))
    assert_allclose(selection.compute_mean_series(grid, cell_indices), 23 * np.arange(6))
    profile = selection.extract_profile(
        grid[1], get_cell_location(grid, 2, 0), get_cell_location(grid, 2, 6)
    )
    assert profile["distance_m"].iloc[-1] == pytest.approx(600, abs=1)
    assert_allclose(profile["value"], 20 + profile["distance_m"] / 100, atol=0.51)
    southward = selection.extract_transect(grid[1], get_cell_location(grid, 2, 3), 180)
    assert southward["value"].iloc[[0, -1]].tolist() == [3, 43]
    with pytest.raises(InputError, match="holds no measured cell"):
        selection.crop_motion(grid, Box(0, 0, 1, 1))


def test_compute_mean_series_has_no_step_at_missing_value(grid):
    grid[3, 4, 6] = np.nan
    assert_allclose(selection.compute_mean_series(grid, np.array([0, 34])), 23 * np.arange(6))


def test_apply_quality_mask_drops_low_coherence_and_coverage():
    motion = make_point_motion(np.ones((6, 3)), DATES, coherence=[0.9, 0.4, 0.8])
    motion[:4, 2] = np.nan
    masked = selection.apply_quality_mask(motion, min_coherence=0.5, min_coverage=0.5)
    assert masked["coherence"].to_numpy().tolist() == [0.9]
    with pytest.raises(InputError, match="no coherence"):
        selection.apply_quality_mask(motion.drop_vars("coherence"), min_coherence=0.5)


def simulate_track(up, east, heading, delay_days=0):
    look_vector = compute_look_vector(38, heading)
    track = (east * look_vector[0] + up * look_vector[2]).assign_coords(
        dict(zip(LOOK_VECTOR_COORDS, look_vector, strict=True))
    )
    track["time"] = track["time"] + np.timedelta64(delay_days, "D")
    return track.assign_attrs(component="line_of_sight")


def test_project_to_vertical_recovers_vertical_and_states_assumption(grid):
    vertical = project_to_vertical(simulate_track(-grid, 0 * grid, 192))
    assert_allclose(vertical, -grid)
    assert "does not move sideways" in vertical.attrs["assumption"]
    with pytest.raises(InputError, match="incidence"):
        project_to_vertical(grid)


def test_decompose_tracks_recovers_components_despite_reference_drift(grid):
    up = -grid
    east = grid**0.5
    drift = grid["time"].copy(data=[3.0, 1, 4, 1, 5, 9])
    ascending = (simulate_track(up + drift, east, 348, delay_days=5)).isel(x=slice(0, 5))
    vertical, eastward = decompose_tracks(
        simulate_track(up, east, 192), ascending, Circle(get_cell_location(grid, 0, 0), 20)
    )
    assert_allclose(vertical, up[:, :, :5], atol=1e-9)
    assert_allclose(eastward, east[:, :, :5], atol=1e-9)
    assert (vertical["time"] == ascending["time"]).all(), "no value may precede its acquisitions"


def test_decompose_tracks_rejects_similar_geometry_or_distant_dates(grid):
    reference = Circle(get_cell_location(grid, 0, 0), 20)
    with pytest.raises(InputError, match="too similar"):
        decompose_tracks(
            simulate_track(grid, grid, 192), simulate_track(grid, grid, 190), reference
        )
    with pytest.raises(InputError, match="within 18 days"):
        decompose_tracks(
            simulate_track(grid, grid, 192),
            simulate_track(grid, grid, 348, delay_days=400),
            reference,
        )
