"""A synthetic cube, and writers for each format in which large cubes are stored."""

import h5py
import numpy as np
import pandas as pd
import rasterio
from pyproj import CRS

from fumarole.common.cells import compute_cell_coordinates
from tests.support.planted import make_noisy_trends, make_utm_grid


def make_planted_cube(rows=24, columns=31, dates=40):
    days = pd.date_range("2019-01-05", periods=dates, freq="24D")
    values = make_noisy_trends(rows * columns, dates=days).to_numpy().astype(np.float32)
    values[np.random.default_rng(1).random(values.shape) < 0.03] = np.nan
    values = values.reshape(dates, rows, columns)
    values[:, 3:6, 4:9] = np.nan
    return make_utm_grid(values, days, units="mm", positive="up", component="vertical").rename(
        "disp"
    )


def write_netcdf(cube, directory, **encoding):
    cube.to_netcdf(directory / "cube.nc", engine="h5netcdf", encoding={"disp": encoding})
    return directory / "cube.nc"


def write_zarr_cube(cube, directory, chunks):
    cube.to_zarr(directory / "cube.zarr", encoding={"disp": {"chunks": chunks}}, consolidated=False)
    return directory / "cube.zarr"


def write_geotiffs(cube, directory):
    (directory / "images").mkdir()
    layout = {"width": cube.shape[2], "height": cube.shape[1], "count": 1, "dtype": "float32"}
    for image in cube:
        name = directory / "images" / f"disp_{pd.Timestamp(image['time'].item()):%Y%m%d}_mm.tif"
        georeference = {"crs": cube.rio.crs, "transform": cube.rio.transform()}
        with rasterio.open(name, "w", driver="GTiff", **layout, **georeference) as raster:
            raster.write(image.to_numpy(), 1)
    return directory / "images"


def write_multiband_geotiff(cube, directory):
    names = tuple(cube["time"].dt.strftime("%Y-%m-%d").to_numpy())
    tiling = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}
    cube.assign_attrs(long_name=names).rio.to_raster(directory / "cube.tif", **tiling)
    return directory / "cube.tif"


def write_mintpy(cube, directory, *, geocoded=True, **storage):
    with h5py.File(directory / "timeseries.h5", "w") as file:
        file.create_dataset("timeseries", data=np.nan_to_num(cube) / 1000, **storage)
        file["date"] = cube["time"].dt.strftime("%Y%m%d").to_numpy().astype("S8")
        if geocoded:
            corner = {"X_FIRST": 330_000, "Y_FIRST": 4_410_000, "X_STEP": 100, "Y_STEP": -100}
            file.attrs.update({name: str(value) for name, value in corner.items()}, EPSG="32611")
    if not geocoded:
        with h5py.File(directory / "geometryRadar.h5", "w") as file:
            for name, values in zip(
                ("longitude", "latitude"), compute_cell_coordinates(cube), strict=True
            ):
                file[name] = values.reshape(cube.shape[1:])
    return directory / "timeseries.h5"


def write_point_table(cube, directory, name="points.csv", **style):
    names = cube["time"].dt.strftime("D%Y%m%d_mm").to_numpy()
    table = pd.DataFrame(cube.to_numpy().reshape(len(cube), -1).T, columns=names).fillna(-9999)
    table["lon"], table["lat"] = compute_cell_coordinates(cube)
    table.to_csv(directory / name, index=False, **style)
    return directory / name


def write_opera(cube, directory, reference_indices=(12, 25)):
    """Write a file per date, each with a random offset and tide, and a changing reference date."""
    (directory := directory / "opera").mkdir()
    generator = np.random.default_rng(2)
    metres = cube.to_numpy() / 1000
    stamps = cube["time"].dt.strftime("%Y%m%dT140755Z").to_numpy()
    for row in range(1, len(cube)):
        start = max(index for index in (0, *reference_indices) if index < row)
        change = metres[row] - metres[start]
        tide = generator.normal(0, 0.01, cube.shape[1:])
        name = f"OPERA_L3_DISP-S1_IW_F11116_VV_{stamps[start]}_{stamps[row]}_v1.0_20250101T000000Z"
        with h5py.File(directory / f"{name}.nc", "w") as file:
            file["x"] = cube["x"]
            file["y"] = cube["y"]
            file["spatial_ref"] = 0
            file["spatial_ref"].attrs["crs_wkt"] = CRS(32611).to_wkt()
            file["displacement"] = (np.nan_to_num(change) + tide + generator.normal()).astype("f4")
            file["recommended_mask"] = np.where(np.isnan(change), 255 * (row % 2), 1).astype("u1")
            file["corrections/solid_earth_tide"] = tide.astype("f4")
    return directory
