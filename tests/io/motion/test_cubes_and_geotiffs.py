import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from fumarole import InputError, read_motion
from fumarole.common.cells import compute_cell_coordinates
from tests.support.planted import make_utm_grid

DATES = pd.date_range("2021-02-01", periods=5, freq="24D")
MM = np.random.default_rng(0).integers(-90, 90, (5, 3, 4)).astype(float)


@pytest.fixture
def cube():
    return make_utm_grid(MM, DATES, units="mm").rename("displacement")


@pytest.mark.parametrize(
    "save",
    [
        lambda cube, path: cube.to_netcdf(path, engine="h5netcdf"),
        lambda cube, path: cube.to_netcdf(path, engine="scipy"),
        lambda cube, path: cube.to_zarr(path, consolidated=False),
        lambda cube, path: cube.to_zarr(path, zarr_format=2),
        lambda cube, path: cube[::-1, ::-1].transpose("x", "time", "y").to_netcdf(path),
        lambda cube, path: (cube / 1000).assign_attrs(units="meters").to_netcdf(path),
        lambda cube, path: (-cube).assign_attrs(units="mm", positive="down").to_netcdf(path),
        lambda cube, path: xr.merge(
            [cube, cube.rename("displacement_std")], compat="equals"
        ).to_netcdf(path),
        lambda cube, path: cube.rename(time="date").expand_dims("band").to_netcdf(path),
    ],
)
def test_cube_is_invariant_to_storage_layout(cube, tmp_path, save):
    save(cube, tmp_path / "cube")
    motion = read_motion(tmp_path / "cube")
    assert_allclose(motion, MM, atol=1e-4)
    assert_allclose(compute_cell_coordinates(motion), compute_cell_coordinates(cube))
    assert motion["time"].to_index().equals(DATES)


def test_longitudes_over_180_are_wrapped_in_grids_and_points(tmp_path):
    coords = {"time": DATES, "lat": [10.0, 10.1, 10.2], "lon": [240.0, 240.1, 240.2, 240.3]}
    cube = xr.DataArray(MM, coords, name="los", attrs={"units": "mm"})
    cube.to_netcdf(tmp_path / "grid.nc")
    grid = read_motion(tmp_path / "grid.nc")
    assert grid.sel(x=-119.9, y=10.0, method="nearest")[2] == MM[2, 0, 1]
    assert grid.attrs["component"] == "line_of_sight"
    cube.stack(space=("lat", "lon")).reset_index("space").to_netcdf(tmp_path / "points.nc")
    cloud = read_motion(tmp_path / "points.nc")
    assert (cloud.dims, cloud[2, 1], round(float(cloud["longitude"][1]), 6)) == (
        ("time", "point"),
        MM[2, 0, 1],
        -119.9,
    )


def test_cube_requests_each_missing_option_in_turn(cube, tmp_path):
    bare = xr.DataArray(
        MM, {"time": DATES, "y": cube["y"].data.astype(int), "x": cube["x"].data.astype(int)}
    )
    xr.Dataset({"a": bare, "subsidence": bare, "deformation": bare}).to_netcdf(
        path := tmp_path / "cube.nc"
    )
    answers = {}
    for question, answer in (
        ("which one is the displacement", {"variable": "subsidence"}),
        ("does not state its unit", {"unit": "cm"}),
        ("whether sinking is positive", {"positive": "away"}),
        ("where on Earth", {"crs": "EPSG:32611"}),
    ):
        with pytest.raises(InputError, match=question):
            compute_cell_coordinates(read_motion(path, **answers))
        answers |= answer
    motion = read_motion(path, **answers)
    assert_allclose(motion, -10 * MM)
    assert_allclose(compute_cell_coordinates(motion), compute_cell_coordinates(cube))


def test_cube_in_radians_is_rejected(cube, tmp_path):
    cube.assign_attrs(units="radians").to_netcdf(tmp_path / "cube.nc")
    with pytest.raises(InputError, match="'radians', which is not a length"):
        read_motion(tmp_path / "cube.nc")


def save_images(cube, directory, name):
    for date, image in zip(DATES, cube, strict=False):
        image.drop_attrs(deep=False).rio.to_raster(directory / name.format(date))


def test_geotiffs_apply_scale_and_nodata_and_skip_other_layers(cube, tmp_path):
    cube[1, 0, 0] = np.nan
    packed = cube.copy()
    packed.encoding = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -32000}
    save_images(packed, tmp_path, "20210120_{:%Y%m%d}_disp.tif")
    save_images(cube * 0, tmp_path, "20210120_{:%Y%m%d}_coh.tif")
    with pytest.raises(InputError, match="does not state its unit"):
        read_motion(tmp_path)
    motion = read_motion(tmp_path, unit="mm")
    assert_allclose(motion, cube)
    assert motion.rio.bounds() == (330_000, 4_409_700, 330_400, 4_410_000)
    assert motion["time"].to_index().equals(DATES)


def test_multiband_geotiff_is_dated_by_band_names(cube, tmp_path):
    cube.assign_attrs(long_name=tuple(DATES.strftime("%Y-%m-%d"))).rio.to_raster(tmp_path / "a.tif")
    assert_allclose(read_motion(tmp_path / "a.tif"), MM)


def test_mismatched_geotiffs_and_interferograms_are_rejected(cube, tmp_path):
    save_images(cube, tmp_path, "{:%Y%m%d}.tif")
    cube[0].assign_coords(x=cube["x"] + 50).drop_attrs(deep=False).rio.to_raster(
        tmp_path / "20220101.tif"
    )
    with pytest.raises(InputError, match="20220101 differs"):
        read_motion(tmp_path, unit="mm")
    (pairs_directory := tmp_path / "pairs").mkdir()
    save_images(cube, pairs_directory, "{:%Y%m%d}_20230101.tif")
    with pytest.raises(InputError, match="interferograms"):
        read_motion(pairs_directory, unit="mm")


@pytest.mark.parametrize(
    ("side", "noise", "decimals", "unmeasured"),
    [(6, 2, 3, 36), (5, 2, 3, 0), (6, 0, 9, 0), (6, 0.2, 0, 0)],
    ids=["a mask", "a reference", "no noise", "noise rounded away"],
)
def test_all_zero_cells_are_masked_only_in_noisy_data(tmp_path, side, noise, decimals, unmeasured):
    dates = pd.date_range("2020-01-01", periods=30, freq="12D")
    values = np.random.default_rng(0).normal(0, noise, (30, 10, 10))
    values[:, 8:] -= np.arange(30.0)[:, None, None]
    values[:, :side, :side] = 0
    cube = make_utm_grid(values.round(decimals), dates, units="mm").rename("displacement")
    cube.to_netcdf(tmp_path / "cube.nc")
    motion = read_motion(tmp_path / "cube.nc")
    assert motion.isnull().all("time").sum() == unmeasured
    assert ("read as unmeasured: 36" in motion.attrs["notes"]) == bool(unmeasured)
