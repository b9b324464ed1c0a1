"""Reading a file lazily gives the same values and notes as reading it into memory."""

import gc
import shutil
from functools import partial

import h5py
import numpy as np
import pytest
import xarray as xr

from fumarole import InputError, read_motion
from fumarole.common.cells import compute_cell_coordinates, get_notes
from fumarole.common.geo import Box
from tests.io.motion import test_increments as increments
from tests.support import cubes

WRITERS = {
    "netcdf": cubes.write_netcdf,
    "packed netcdf": partial(cubes.write_netcdf, zlib=True, chunksizes=(5, 8, 8)),
    "zarr in tiles": partial(cubes.write_zarr_cube, chunks=(7, 5, 9)),
    "zarr by date": partial(cubes.write_zarr_cube, chunks=(1, 24, 31)),
    "geotiffs": cubes.write_geotiffs,
    "multiband geotiff": cubes.write_multiband_geotiff,
    "mintpy": cubes.write_mintpy,
    "packed mintpy": partial(cubes.write_mintpy, compression="gzip", chunks=(1, 24, 31)),
    "mintpy in radar coordinates": partial(cubes.write_mintpy, geocoded=False),
    "csv": cubes.write_point_table,
    "packed csv": partial(cubes.write_point_table, name="points.csv.gz"),
    "european csv": partial(cubes.write_point_table, sep=";", decimal=",", encoding="utf-16"),
    "opera": cubes.write_opera,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_lazy_read_matches_in_memory(kind, cube, tmp_path, small_chunks):
    path = WRITERS[kind](cube, tmp_path)
    in_memory = read_motion(path)
    small_chunks()
    lazy = read_motion(path)
    assert in_memory.chunks is None
    assert lazy.data.npartitions > 3
    xr.testing.assert_equal(lazy.compute(), in_memory)
    assert get_notes(lazy) == get_notes(in_memory)


@pytest.mark.parametrize("write", [increments.write_images, increments.write_table])
def test_large_increments_are_summed_lazily(tmp_path, small_chunks, write):
    path = write(tmp_path, increments.PAIR_NAMES, np.tile(increments.INCREMENTS, (1, 4, 6)))
    small_chunks()
    motion = read_motion(path, unit="mm")
    assert motion.chunks is not None
    increments.assert_cumulative(motion, np.tile(increments.CUMULATIVE, (1, 4, 6)))


@pytest.mark.parametrize("kind", ["netcdf", "geotiffs", "multiband geotiff", "csv"])
def test_crop_covers_box_with_small_margin(kind, cube, tmp_path):
    path = WRITERS[kind](cube, tmp_path)
    longitude, latitude = compute_cell_coordinates(cube[:, 10:15, 12:20])
    box = Box(longitude.min() - 1e-5, latitude.min() - 1e-5, longitude.max(), latitude.max())
    cropped = read_motion(path, crop=box)
    assert (
        box.contains_points(*compute_cell_coordinates(cropped)).sum()
        == box.contains_points(*compute_cell_coordinates(cube)).sum()
        > 30
    )
    if cropped.ndim == 3:
        np.testing.assert_array_equal(cropped, cube.sel(x=cropped["x"], y=cropped["y"]))
    assert cropped[0].size < cube[0].size / 5
    with pytest.raises(InputError, match="holds no measured cell"):
        read_motion(path, crop=(-118, 39, -117.9, 39.1))


def test_invalid_value_in_chunked_table_reports_its_row(cube, tmp_path, small_chunks):
    path = cubes.write_point_table(cube, tmp_path)
    lines = path.read_text().splitlines()
    lines[700] = "oops," + lines[700].partition(",")[2]
    path.write_text("\n".join(lines))
    small_chunks()
    with pytest.raises(InputError, match="'oops' in data row 700,"):
        read_motion(path)


def test_scratch_copy_is_deleted_with_its_array(cube, tmp_path, small_chunks):
    small_chunks()
    abandoned_directory = tmp_path / "cache" / "scratch" / "old"
    abandoned_directory.mkdir(parents=True)
    abandoned_directory.with_suffix(".lock").touch()
    first, second = (read_motion(cubes.write_point_table(cube, tmp_path)) for _ in range(2))
    assert len(list(abandoned_directory.parent.glob("*/"))) == 2
    del second
    gc.collect()
    assert len(list(abandoned_directory.parent.glob("*/"))) == 1
    assert first.count() == cube.count()


def test_opera_files_are_joined_across_reference_dates(cube, tmp_path):
    motion = read_motion(cubes.write_opera(cube, tmp_path)).to_numpy()
    truth = (cube - cube[0]).to_numpy()
    complete_mask = ~np.isnan(truth).any(axis=0)
    truth -= np.median(truth[:, complete_mask], axis=1)[:, None, None]
    for change in (12, 25):
        truth[change:, np.isnan(truth[change])] = np.nan
    np.testing.assert_allclose(motion, truth, atol=2e-3)


def test_opera_prefers_newest_file_and_reports_missing_reference(cube, tmp_path):
    directory = cubes.write_opera(cube, tmp_path)
    files = sorted(directory.iterdir())
    before = read_motion(directory)
    older = shutil.copy(files[3], str(files[3]).replace("_20250101T", "_20240101T"))
    with h5py.File(older, "r+") as file:
        file["displacement"][0] = 5
    xr.testing.assert_equal(read_motion(directory), before)
    files[11].unlink()
    with pytest.raises(
        InputError, match=f"lacks the file that ends on {str(cube.time.data[12])[:10]}"
    ):
        read_motion(directory)
