"""Every motion cube that Fumarole writes reads back."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fumarole import read_motion
from fumarole.common.cells import compute_cell_coordinates
from fumarole.project import cache as store
from tests.cli.test_outputs import run_command
from tests.support import cubes


@pytest.mark.parametrize(
    ("write", "is_lazy", "suffixes"),
    [
        (cubes.write_netcdf, False, {".nc", ".tif"}),
        (cubes.write_point_table, False, {".nc"}),
        (cubes.write_netcdf, True, {".zarr"}),
    ],
    ids=["grid", "points", "lazy grid"],
)
def test_augmented_cubes_read_back(tmp_path, monkeypatch, write, is_lazy, suffixes):
    cube = cubes.make_planted_cube(10, 12, 30)
    cube = cube.fillna(0) * 0 - 3.0 * np.arange(30)[:, None, None] * np.linspace(0, 1, 12)
    cube = cube.assign_attrs(units="mm").rename("disp")
    source = write(cube, tmp_path)
    monkeypatch.setenv("FUMAROLE_CACHE_DIR", str(tmp_path / "cache"))
    store.clear_memory_cache()
    if is_lazy:
        monkeypatch.setenv("FUMAROLE_CHUNK_MB", "0.001")
    output_directory = tmp_path / "results"
    options = ["--component", "east", "--inches", "--step-days", "12"]
    run_command("augment", source, *options, "--out", output_directory)
    paths = list(output_directory.glob("*augmented.*"))
    assert {path.suffix for path in paths} == suffixes
    for path in paths:
        motion = read_motion(path)
        assert len(motion) == 2 * (len(cube) - 1) + 1
        measured = motion.sel(time=cube["time"]).to_numpy().reshape(len(cube), -1)
        expected = cube.to_numpy().reshape(len(cube), -1)
        assert_allclose(measured - measured[:, :1], expected, atol=0.1)
        assert_allclose(compute_cell_coordinates(motion), compute_cell_coordinates(cube))
        assert motion.attrs["component"] == "east"
        assert motion.attrs["time_filter"]
        assert "Positive is taken" not in motion.attrs["notes"]
