import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import InputError, read_motion
from fumarole.common.cells import build_grid, compute_cell_coordinates
from fumarole.common.geo import Box, Circle, Location
from fumarole.io.writers import map_exports
from fumarole.io.writers.exports import encode_csv, encode_geopackage
from fumarole.io.writers.output_identity import is_earlier_output
from tests.support.planted import make_noisy_trends

TIMES = ["2020-01-02T03:04:05Z", None]
DATES = ["2020-01-02", None]


@pytest.mark.parametrize(
    ("values", "field_type", "stored_value"),
    [
        (TIMES, "DATETIME", "2020-01-02T03:04:05Z"),
        (pd.to_datetime(TIMES).tz_convert("Asia/Tokyo"), "DATETIME", "2020-01-02T03:04:05Z"),
        (pd.to_datetime(TIMES).tz_localize(None), "DATETIME", "2020-01-02T03:04:05Z"),
        (pd.to_datetime(DATES, utc=True), "DATETIME", "2020-01-02T00:00:00Z"),
        (DATES, "DATE", "2020-01-02"),
        (pd.to_datetime(DATES), "DATE", "2020-01-02"),
        (["2020-01-02", "later"], "TEXT", "2020-01-02"),
    ],
)
def test_geopackage_field_type_follows_column_values(tmp_path, values, field_type, stored_value):
    table = pd.DataFrame({"longitude": [1.0, 2], "latitude": [3.0, 4], "end": values})
    path = tmp_path / "layer.gpkg"
    path.write_bytes(encode_geopackage(table, "layer", {}))
    with closing(sqlite3.connect(path)) as database:
        field_types = dict(database.execute("SELECT name, type FROM pragma_table_info('layer')"))
        stored_values = [row[0] for row in database.execute('SELECT "end" FROM layer')]
    assert field_types["end"] == field_type
    assert stored_values == [stored_value, "later" if field_type == "TEXT" else None]


def test_csv_keeps_time_of_day_of_timezone_aware_column():
    table = pd.DataFrame({"time": pd.to_datetime(["2020-01-02T12:04:05+09:00"])})
    assert encode_csv(table).decode().split() == ['"time"', '"2020-01-02T03:04:05Z"']


@pytest.mark.parametrize(
    ("west", "east", "expected"),
    [
        (-180, 180, [-180, -175, 0, 175, 180, 185]),
        (0, 360, [-180, -175, 0, 175, 180, 185]),
        (170, -170, [-180, -175, 175, 180, 185]),
        (170, 190, [-180, -175, 175, 180, 185]),
        (-10, 10, [0]),
    ],
)
def test_box_holds_longitudes_before_and_after_extension(west, east, expected):
    longitudes = np.array([-180, -175, 0, 175, 180, 185])
    box = Box(west, -60, east, 60)
    for tested_box in (box, box.expand_to_include(Circle(Location(east, 60), 1000))):
        assert longitudes[tested_box.contains_points(longitudes, np.zeros(6))].tolist() == expected


def test_box_extended_over_pole_spans_all_longitudes():
    assert Box(0, 80, 10, 90).expand_to_include(Circle(Location(10, 90), 1000)) == (
        -180,
        80,
        180,
        90,
    )


def write_cube(cube, path):
    cube = cube.assign_attrs(units="mm", positive="toward")
    dataset = xr.Dataset({"displacement": cube, "filled": (cube > 0).drop_attrs(deep=False)})
    if path.suffix == ".nc":
        path.write_bytes(map_exports.encode_netcdf(dataset))
        return f'NETCDF:"{path}":displacement'
    map_exports.write_zarr(dataset.chunk(time=20), path)
    return f'ZARR:"{path}":/displacement:0'


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize(
    ("epsg_code", "west", "north", "step", "x_name"),
    [
        (32611, 420_000, 4_400_000, 80, "projection_x_coordinate"),
        (3035, 4_000_000, 3_000_000, 100, "projection_x_coordinate"),  # Its first axis is north.
        (2227, 6_000_000, 2_000_000, 300, "projection_x_coordinate"),  # In US survey feet.
        (4326, -119, 40, 0.001, "longitude"),
    ],
)
def test_gdal_and_reader_place_cropped_grid(tmp_path, suffix, epsg_code, west, north, step, x_name):
    lines = make_noisy_trends(20)
    x = west + step * (np.arange(5) - 0.5)
    y = north - step * (np.arange(4) + 0.5)
    values = lines.to_numpy().reshape(-1, 4, 5)
    cube = build_grid(values, x, y, f"EPSG:{epsg_code}", time=lines["time"].to_numpy())
    cube = cube.rio.write_transform().isel(x=slice(1, None))
    path = tmp_path / f"cube{suffix}"
    with rasterio.open(write_cube(cube, path)) as raster:
        assert raster.crs.to_epsg() == epsg_code
        assert_allclose(raster.transform[:6], (step, 0, west, 0, -step, north), atol=1e-9)
        assert_allclose(raster.read(1), cube[0])
    motion = read_motion(path)
    assert_allclose(motion, cube, atol=1e-4)
    assert_allclose(compute_cell_coordinates(motion), compute_cell_coordinates(cube))
    assert_array_equal(motion["time"], cube["time"])
    assert "taken as" not in motion.attrs.get("notes", "")
    options = {"engine": "zarr", "consolidated": False} if suffix == ".zarr" else {}
    stored = xr.load_dataset(path, **options)
    assert stored["x"].attrs["standard_name"] == x_name
    assert stored["filled"].dtype == bool


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_points_are_cf_time_series_and_read_back(tmp_path, suffix):
    cube = make_noisy_trends(3).assign_coords(
        longitude=("point", [5.0, 5.1, 5.3]), latitude=("point", [52.0, 52.2, 52.1])
    )
    path = tmp_path / f"cube{suffix}"
    write_cube(cube, path)
    motion = read_motion(path)
    assert_allclose(motion, cube, atol=1e-4)
    assert_allclose(compute_cell_coordinates(motion), compute_cell_coordinates(cube))
    options = {"engine": "zarr", "consolidated": False} if suffix == ".zarr" else {}
    stored = xr.load_dataset(path, **options)
    assert stored.attrs["featureType"] == "timeSeries"
    assert stored["latitude"].attrs["units"] == "degrees_north"
    assert "positive" not in stored["displacement"].attrs


def test_large_geotiff_equals_small_one_or_reports_full_disk(monkeypatch):
    grid = build_grid(np.eye(3), np.arange(3.0), -np.arange(3.0), "EPSG:4326").to_dataset(name="a")
    expected = map_exports.encode_geotiff(grid, {})
    monkeypatch.setattr(map_exports, "_MAX_IN_MEMORY_BYTES", 0)
    assert map_exports.encode_geotiff(grid, {}) == expected
    monkeypatch.setattr(map_exports, "_SCRATCH_BYTES_PER_BYTE", np.inf)
    with pytest.raises(InputError, match="No space left"):
        map_exports.encode_geotiff(grid, {})


def test_is_earlier_output_accepts_csv_without_provenance_column(tmp_path):
    (tmp_path / "old.csv").write_text('"date","rate"\n')
    (tmp_path / "new.csv").write_text('"date","rate","about"\n')
    assert is_earlier_output(tmp_path / "old.csv", tmp_path / "new.csv")
