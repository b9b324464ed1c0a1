"""A real scheduler and worker processes, on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import rasterio
import xarray as xr
from distributed import Client

from tests.support import cubes

DASK = (sys.executable, "-m", "dask")
FUMAROLE = (sys.executable, "-m", "fumarole")


@contextmanager
def run_process(*command, **options):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    loopback_options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        stack.enter_context(run_process(*DASK, "scheduler", "--port", port, *loopback_options))
        worker = (*DASK, "worker", address, "--no-nanny", "--nthreads=1", *loopback_options)
        workers = {name: stack.enter_context(run_process(*worker, "--name", name)) for name in "ab"}
        client = stack.enter_context(Client(address, timeout=90, set_as_default=False))
        client.wait_for_workers(2, timeout=90)
        yield client, workers


def find_busy_worker(client):
    """Return the name of a worker that is processing a task, or None."""
    names = {
        address: worker["name"] for address, worker in client.scheduler_info()["workers"].items()
    }
    return next((names[address] for address, tasks in client.processing().items() if tasks), None)


def test_cluster_forecast_matches_local_after_worker_is_killed(cluster, cube, tmp_path):
    client, workers = cluster
    path = cubes.write_zarr_cube(cube, tmp_path, (40, 8, 8))
    subprocess.run([*FUMAROLE, "forecast", path, "--out", tmp_path / "local"], check=True)
    environment = os.environ | {
        "FUMAROLE_CACHE_DIR": str(tmp_path / "cache"),
        "FUMAROLE_CHUNK_MB": "0.01",
    }
    options = "--out", tmp_path / "remote", "--scheduler", client.scheduler.address
    with run_process(*FUMAROLE, "forecast", path, *options, env=environment) as command:
        # Not before the first results are being written, so that it dies with work half done.
        while True:
            is_writing = any(tmp_path.glob("cache/results/.draft*/*/0.zarr/c"))
            name = find_busy_worker(client) if is_writing else None
            if name:
                break
            assert command.poll() is None, "it ended before a worker could be killed"
            time.sleep(0.005)
        workers[name].kill()
        assert command.wait(240) == 0
    assert len(client.nthreads()) == 1
    with (
        rasterio.open(tmp_path / "local/forecast.tif") as local,
        rasterio.open(tmp_path / "remote/forecast.tif") as remote,
    ):
        assert remote.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        expected = local.read()
        np.testing.assert_allclose(remote.read(), expected, rtol=1e-5, atol=1e-4)
    stored = xr.open_zarr(
        tmp_path / "remote/forecast.zarr", consolidated=False, decode_coords="all"
    )
    np.testing.assert_allclose(stored["expected_mm"], expected[0], rtol=1e-5, atol=1e-4)
    assert stored.rio.crs == cube.rio.crs


def test_cluster_matches_local_for_other_commands_and_functions(cluster, cube, tmp_path):
    from fumarole import augment, heat_persistence, prospect, read_motion
    from fumarole.common.chunks.execution import connect_to_cluster

    address = cluster[0].scheduler.address
    path = cubes.write_geotiffs(cube, tmp_path)
    for command in ("augment", "backtest"):
        options = "--out", tmp_path, "--scheduler", address
        subprocess.run([*FUMAROLE, command, path, *options], check=True)
    motion = read_motion(path)
    expected = augment(motion)
    augmented = read_motion(tmp_path / "augmented.zarr")
    np.testing.assert_allclose(augmented - augmented[0], expected - expected[0], atol=1e-3)
    assert (tmp_path / "residuals.zarr" / "zarr.json").is_file()
    layers = xr.Dataset({"a": motion[-1].drop_vars("time")})
    labels = (motion[-2] > 0).astype(float)
    local = heat_persistence(motion[:3]), prospect(layers, labels)
    with connect_to_cluster(address):
        remote = heat_persistence(motion[:3]), prospect(layers, labels)
    for pair in zip(local, remote, strict=True):
        xr.testing.assert_allclose(*pair)
