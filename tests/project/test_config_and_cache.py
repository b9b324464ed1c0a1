"""Project files and cached results, from the file on disk to the number."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from fumarole import InputError
from fumarole.io.atomic import replace_atomically
from fumarole.io.cache_directory import get_cache_directory
from fumarole.project.cache import ResultCache, clear_memory_cache
from fumarole.project.config import open_project
from fumarole.workflows.session import ProjectSession
from tests.support.planted import make_noisy_trends, make_utm_grid


def write_project(directory, text):
    (directory / "fumarole.toml").write_text(text)
    return open_project(directory)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name = 'a'", "format is missing"),
        ("format = 2", "newer Fumarole"),
        ("format = 1\n[[motion]]\npath = 'a'\nunits = 'cm'", "motion 1 units is not a known key"),
        ("format = 1\n[reference]\nlatitude = 3", "both longitude and latitude"),
        ("format = 1\n[[motion]]\npath = 'a/x.h5'\n[[motion]]\npath = 'b/x.h5'", "same name"),
        ("format = ", "cannot be read as TOML"),
        ("format = 1", "no ground motion yet"),
        ("format = 1\n[[motion]]\npath = 'gone.h5'", "gone.h5 does not exist"),
    ],
)
def test_invalid_project_error_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ProjectSession(write_project(tmp_path, text)).get_analysis()


def test_results_follow_changed_settings_and_files(tmp_path):
    series = make_noisy_trends(12)
    grid = make_utm_grid(series.to_numpy().reshape(-1, 3, 4), series["time"].to_numpy()).rename(
        "cum"
    )

    def compute_rates(settings):
        text = f"format = 1\n[[motion]]\npath = 'cube.nc'\n{settings}"
        return ProjectSession(write_project(tmp_path, text)).get_analysis().velocity["rate"]

    grid.to_netcdf(tmp_path / "cube.nc")
    baseline = compute_rates("unit = 'mm'")
    assert_allclose(compute_rates("unit = 'cm'\nincidence = 60"), 20 * baseline, rtol=1e-4)
    corner = "[reference]\nlongitude = -118.98560\nlatitude = 39.82250\nradius_m = 60"
    assert_allclose(compute_rates(f"unit = 'mm'\n{corner}"), baseline - baseline[0, 0], atol=1e-4)
    cropped = compute_rates(f"unit = 'mm'\n{corner}\n[cells]\ncrop = [-118.9838, 39, -118, 40]")
    assert_allclose(cropped, (baseline - baseline[0, 0])[:, 2:], atol=1e-4)
    (-grid).to_netcdf(tmp_path / "cube.nc")
    assert_allclose(compute_rates("unit = 'mm'"), -baseline)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUMAROLE_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "input.shp").write_text("a")
    return ResultCache.from_paths([tmp_path / "input.shp"], tmp_path.name)


def test_dataset_round_trips_through_disk_and_is_recomputed_if_corrupt(cache):
    result = xr.Dataset(
        {"a": ("b", np.arange(900.0))},
        {"label": "é", "time": np.datetime64("2020", "ns")},
        {"n": 1},
    )
    cache.get_or_compute_dataset("x", lambda: result)
    clear_memory_cache()
    assert cache.get_or_compute_dataset("x", pytest.fail).identical(result)
    (entry,) = get_cache_directory().glob("results/*")
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)
    clear_memory_cache()
    assert cache.get_or_compute_dataset("x", lambda: result + 1).equals(result + 1)


def test_result_is_not_stored_if_companion_file_changes_meanwhile(cache, tmp_path):
    def add_companion_file():
        (tmp_path / "input.prj").write_text("b")
        return xr.Dataset()

    with pytest.raises(InputError, match="changed during the work"):
        cache.get_or_compute_dataset("x", add_companion_file)
    assert not list(get_cache_directory().glob("results/*"))


def test_concurrent_requests_compute_once(cache):
    calls = []

    def compute():
        calls.append(1)
        time.sleep(0.05)

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda _: cache.get_or_compute("x", compute), range(5)))
    assert calls == [1]


def test_failed_write_preserves_old_file(tmp_path):
    def write_until_disk_is_full():
        with replace_atomically(tmp_path / "a.csv") as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(InputError, match="No space left"):
        write_until_disk_is_full()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
