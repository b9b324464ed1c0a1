"""Processors' products and directories, built from the layouts in their source code."""

import subprocess
import sys
from itertools import pairwise

import h5py
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose

from fumarole import InputError, read_motion
from fumarole.common.cells import LOOK_VECTOR_COORDS, compute_cell_coordinates
from fumarole.ingest.discovery import discover_sources
from fumarole.io import registry
from fumarole.io.sources import list_dependencies
from tests.io.motion.test_processor_files import (
    DATES,
    GEO,
    MM,
    write_hdf5,
    write_licsbas,
    write_mintpy,
)
from tests.support import cubes
from tests.support.planted import make_utm_grid

TIMES = pd.to_datetime(DATES)
DESCENDING_LOOK = (0.594, -0.12, 0.795)
STATIC_NAME = "OPERA_L3_DISP-S1-STATIC_F{}_20140403_S1A_v1.0_line_of_sight_enu.tif"
UTM = {"X_FIRST": 420_000, "Y_FIRST": 5_720_000, "X_STEP": 80, "Y_STEP": -80, "X_UNIT": "meters"}


def assert_look(motion, expected=DESCENDING_LOOK):
    assert_allclose([motion[name].mean() for name in LOOK_VECTOR_COORDS], expected, atol=2e-3)


def write_raster(path, bands, corner=(330_000, 4_410_000)):
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = bands.shape
    transform = rasterio.Affine(100, 0, corner[0], 0, -100, corner[1])
    profile = {"count": count, "height": height, "width": width, "dtype": "float32"}
    with rasterio.open(path, "w", crs="EPSG:32611", transform=transform, **profile) as raster:
        raster.write(bands)


def write_static_geometry(directory, frame="11116", look=DESCENDING_LOOK):
    """Write a raster with a border of two cells, which has no data, around the planted grids."""
    bands = np.zeros((3, 14, 14))
    bands[:, 2:-2, 2:-2] = np.reshape(look, (3, 1, 1))
    write_raster(directory / STATIC_NAME.format(frame), bands, (329_800, 4_410_200))


def write_opera_stack(directory):
    """Write a stack whose virtual mask, if it were followed, would reject every cell."""
    source = directory / "OPERA_L3_DISP-S1_IW_F11116_VV_source.h5"
    write_hdf5(source, recommended_mask=np.zeros((4, 5), "f4"))
    stack = make_utm_grid(MM / 1000, TIMES, units="meters").to_dataset(name="displacement")
    stack["short_wavelength_displacement"] = 0 * stack["displacement"]
    stack["water_mask"] = ("y", "x"), np.arange(20).reshape(4, 5) > 0
    stack.to_netcdf(path := directory / "stack.nc", engine="h5netcdf")
    with h5py.File(path, "r+", libver="latest") as file:
        for name in ("recommended_mask", "temporal_coherence", "phase_similarity"):
            layout = h5py.VirtualLayout(MM.shape, "f4")
            for index in range(len(MM)):
                layout[index] = h5py.VirtualSource(source, "recommended_mask", (4, 5))
            dataset = file.create_virtual_dataset(name, layout, fillvalue=np.nan)
            for dimension, scale in zip(dataset.dims, ("time", "y", "x"), strict=True):
                dimension.attach_scale(file[scale])
    return path


@pytest.mark.parametrize(
    "name",
    [
        *("ERA5.h5", "GACOS.h5", "SET.h5", "geo_SET.h5", "ion.h5", "ionBurstRamp.h5", "TECjlr.h5"),
        *("timeseriesAz.h5", "timeseriesIon.h5", "timeseriesDecorStd.h5"),
    ],
)
def test_mintpy_corrections_are_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match="not ground motion"):
        read_motion(write_mintpy(tmp_path / name, GEO))


@pytest.mark.parametrize("name", ["timeseries_SET_ion_ERA5.h5", "timeseriesRg.h5", "settlement.h5"])
def test_mintpy_series_with_similar_names_are_read(tmp_path, name):
    assert_allclose(read_motion(write_mintpy(tmp_path / name, GEO)), MM, atol=1e-4)


@pytest.mark.parametrize(
    "metres",
    [MM / 100 - 2.4, MM / 1e5 + 0.1 * np.sin(np.arange(1, 41))[:, None, None]],
    ids=["delay", "tide"],
)
def test_renamed_mintpy_corrections_are_refused_by_their_values(tmp_path, metres):
    path = write_hdf5(tmp_path / "a.h5", GEO, timeseries=metres, date=DATES.to_numpy("S8"))
    with pytest.raises(InputError, match="not ground motion"):
        read_motion(path)


@pytest.mark.parametrize(
    ("incidence", "azimuth"),
    [
        (37.31, np.radians(-101.42)),
        (37.31, np.radians(-11.42)),
        (np.radians(37.31), -101.42),
        (np.radians(90 - 37.31), np.radians(-11.42)),
    ],
    ids=["radians from north", "radians from east", "incidence in radians", "elevation angle"],
)
def test_mintpy_angles_in_radians(tmp_path, incidence, azimuth):
    angles = {
        "incidenceAngle": np.full((4, 5), incidence),
        "azimuthAngle": np.full((4, 5), azimuth),
    }
    write_hdf5(tmp_path / "geometryGeo.h5", GEO, **angles)
    assert_look(read_motion(write_mintpy(tmp_path / "timeseries.h5", GEO | {"PROCESSOR": "hyp3"})))


@pytest.mark.parametrize(
    ("attributes", "epsg"),
    [
        (GEO | {"UTM_ZONE": "10N", "EPSG": 32610}, 4326),
        (UTM | {"UTM_ZONE": "60", "EPSG": 32760}, 32760),
        (UTM | {"UTM_ZONE": "60S", "EPSG": 4326, "X_UNIT": "degrees"}, 32760),
        (UTM | {"UTM_ZONE": "60H"}, 32760),
        (UTM | {"UTM_ZONE": "11N", "EPSG": 26911}, 26911),
    ],
)
def test_mintpy_crs_fits_the_coordinates(tmp_path, attributes, epsg):
    assert (
        read_motion(write_mintpy(tmp_path / "timeseries.h5", attributes)).rio.crs.to_epsg() == epsg
    )


@pytest.mark.parametrize("attributes", [{"UTM_ZONE": "60"}, {"UTM_ZONE": "60S", "EPSG": 32660}])
def test_mintpy_open_hemisphere_is_asked(tmp_path, attributes):
    path = write_mintpy(tmp_path / "timeseries.h5", UTM | attributes)
    with pytest.raises(InputError) as error:
        read_motion(path)
    assert (error.value.asks, error.value.choices) == ("crs", ("EPSG:32660", "EPSG:32760"))
    assert compute_cell_coordinates(read_motion(path, crs="EPSG:32760"))[1].max() < -38


def test_mintpy_archive_uses_its_own_mask_and_geometry(tmp_path):
    mask = np.arange(20).reshape(4, 5) != 7
    datasets = {
        "observation/displacement": MM / 1000,
        "observation/date": DATES.to_numpy("S8"),
        "quality/mask": mask,
        "geometry/incidenceAngle": np.full((4, 5), 37.31),
        "geometry/azimuthAngle": np.full((4, 5), -101.42),
    }
    datasets = {f"HDFEOS/GRIDS/timeseries/{name}": values for name, values in datasets.items()}
    motion = read_motion(write_hdf5(tmp_path / "S1_IW1_064.he5", GEO, **datasets))
    assert_allclose(motion, np.where(mask, MM, np.nan), atol=1e-4)
    assert_allclose(motion.rio.bounds(), (-122.9, 38.896, -122.89, 38.9))
    assert_look(motion)


def test_licsbas_netcdf_uses_mask_coherence_and_incidence(tmp_path):
    mask = (np.arange(20).reshape(4, 5) != 7).astype("i1")
    plane = ("lat", "lon")
    xr.Dataset(
        {
            "cum": (("time", *plane), MM, {"unit": "mm"}),
            "mask": (plane, mask),
            "coh": (plane, mask / 2),
        },
        {"time": TIMES, "lat": 38.9 - 0.001 * np.arange(4), "lon": 0.001 * np.arange(5)},
        {"filtered_version": 1, "inc_angle": 37.31},
    ).to_netcdf(tmp_path / "output.nc")
    motion = read_motion(tmp_path / "output.nc")
    assert_allclose(motion, np.where(mask, MM, np.nan))
    assert_allclose([motion["coherence"][0, 0], motion["look_up"]], [0.5, 0.795], atol=1e-3)
    assert motion.attrs["component"] == "line_of_sight"
    assert "filtered" in motion.attrs["time_filter"]


@pytest.mark.parametrize("has_flags", [True, False])
def test_cube_mask_is_applied_only_if_its_flags_are_stated(tmp_path, has_flags):
    cube = make_utm_grid(MM, TIMES, units="mm").to_dataset(name="displacement")
    mask = (np.arange(20).reshape(4, 5) == 7).astype("i1")
    flags = {"flag_values": [0, 1], "flag_meanings": "good bad"} if has_flags else {}
    cube.assign(mask=(("y", "x"), mask, flags)).to_netcdf(tmp_path / "cube.nc")
    motion = read_motion(tmp_path / "cube.nc")
    assert_allclose(motion, np.where(mask & has_flags, np.nan, MM))
    assert ("mask was not applied" in motion.notes) != has_flags


def test_opera_stack_is_read_without_its_virtual_datasets(tmp_path):
    path = write_opera_stack(tmp_path)
    write_static_geometry(tmp_path)
    write_static_geometry(tmp_path, "36541", (-0.6, -0.1, 0.794))
    motion = read_motion(path)
    expected = MM.copy()
    expected[:, 0, 0] = np.nan
    assert_allclose(motion, expected, atol=1e-4)
    assert_look(motion)
    assert tmp_path / STATIC_NAME.format("11116") in list_dependencies(path)
    with pytest.raises(InputError, match="keeps 'temporal_coherence' in another file"):
        read_motion(path, variable="temporal_coherence")


@pytest.mark.parametrize(("frame", "has_geometry"), [("11116", True), ("36541", False)])
def test_opera_directory_uses_the_static_file_of_its_frame(tmp_path, frame, has_geometry):
    directory = cubes.write_opera(cubes.make_planted_cube(8, 10, 4), tmp_path)
    write_static_geometry(directory, frame)
    motion = read_motion(directory)
    if has_geometry:
        assert_look(motion)
        assert motion["look_up"].notnull().all()
    else:
        assert "look_up" not in motion.coords
        assert "none was used" in motion.notes


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_gmtsar_directory_prefers_geocoded_grids(tmp_path, engine):
    axes = {"lat": 38.0 + 0.001 * np.arange(4), "lon": 241.0 + 0.001 * np.arange(5)}
    for time, image in zip(TIMES[28:33], MM, strict=False):
        grid = xr.DataArray(image, axes, name="z")
        grid.to_netcdf(tmp_path / f"disp_{time:%Y%j}_ll.grd", engine=engine)
        grid.rename(lat="y", lon="x").to_netcdf(tmp_path / f"disp_{time:%Y%j}.grd", engine=engine)
    motion = read_motion(tmp_path)
    assert_allclose(motion, MM[:5, ::-1])
    assert motion["time"].to_index().equals(TIMES[28:33])
    assert_allclose([axis[0] for axis in compute_cell_coordinates(motion)], [-119, 38.003])
    assert [item.paths for item in discover_sources(tmp_path)] == [(tmp_path,)]


def test_day_zero_makes_gmtsar_days_zero_based(tmp_path):
    for name, image in zip(("2019353", "2020000", "2020012"), MM, strict=False):
        write_raster(tmp_path / f"disp_{name}.tif", image[None])
    times = read_motion(tmp_path, unit="mm")["time"].to_index()
    assert list(times.strftime("%Y-%m-%d")) == ["2019-12-20", "2020-01-01", "2020-01-13"]


def test_licsbas_frame_yields_only_its_time_series(tmp_path):
    for start, end in pairwise(DATES[:4]):
        for layer in ("unw", "cc"):
            write_raster(tmp_path / f"GEOC/{start}_{end}/{start}_{end}.geo.{layer}.tif", MM[:1])
        write_raster(tmp_path / f"GACOS/{start}.sztd.geo.tif", MM[:1])
    path = write_licsbas(tmp_path / "TS_GEOCml10" / "cum.h5")
    assert [item.paths for item in discover_sources(tmp_path)] == [(path,)]
    with pytest.raises(InputError, match=r"TS_GEOCml10/cum\.h5"):
        read_motion(tmp_path)


def test_mintpy_run_yields_its_most_corrected_series_first(tmp_path):
    names = ["timeseries_ERA5_demErr.h5", "timeseries_ERA5.h5", "timeseries.h5"]
    for name in names:
        write_mintpy(tmp_path / name, GEO)
    write_hdf5(tmp_path / "maskTempCoh.h5", GEO, mask=np.ones((4, 5), bool))
    assert [item.name for item in discover_sources(tmp_path)] == names


def test_registry_order_does_not_decide_the_format(tmp_path, monkeypatch):
    paths = [write_mintpy(tmp_path / "timeseries.h5", GEO), write_licsbas(tmp_path / "cum.h5")]
    paths.append(write_opera_stack(tmp_path))
    monkeypatch.setattr(registry, "FORMATS", registry.FORMATS[::-1])
    names = [registry.find_format(path).name for path in paths]
    assert names == ["MintPy", "LiCSBAS", "NetCDF or Zarr cube"]


def test_reading_a_table_imports_no_raster_library(tmp_path):
    (path := tmp_path / "points.csv").write_text("lon,lat,20200101,20200201\n1,2,3,4\n")
    code = (
        "import sys, fumarole; fumarole.read_motion(sys.argv[1], unit='mm');"
        "print({'h5py', 'rasterio', 'pyogrio', 'zarr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["cube.nc", "timeseries.h5"])
def test_crop_of_the_whole_earth_keeps_every_cell(tmp_path, name):
    make_utm_grid(MM, TIMES, units="mm").rename("displacement").to_netcdf(tmp_path / "cube.nc")
    write_mintpy(tmp_path / "timeseries.h5", GEO)
    assert read_motion(tmp_path / name, crop=(-180, -90, 180, 90)).shape == MM.shape
