"""The result cache: checksums, eviction and memory accounting."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fumarole.io.writers.datasets import CORRUPTION_ERRORS, load_dataset, save_dataset
from fumarole.motion.record import MotionRecord
from fumarole.project.cache import ResultCache, clear_memory_cache, compute_digest
from fumarole.project.disk_cache import account_for_entry
from fumarole.project.memory_cache import MemoryCache, measure_buffers

MEGABYTE = 10**6


def test_digest_value_is_stable():
    assert compute_digest("a", (1, 2.5), None).startswith("6dba4fe76454548b")


# NumPy warns about some corrupt headers before the checksum fails.
@pytest.mark.filterwarnings("ignore")
def test_bit_flip_in_any_header_is_detected_or_harmless(tmp_path):
    dataset = xr.Dataset({"a": ("b", np.arange(2000.0))})
    path = tmp_path / "entry.npz"
    save_dataset(path, dataset)
    content = path.read_bytes()
    header_offset = content.rindex(b"\x93NUMPY")
    offsets = [*range(header_offset - 55, header_offset + 80), *range(-135, 0)]
    detected_count = 0
    for offset in offsets:
        for bit_mask in (1, 16):
            corrupt_content = bytearray(content)
            corrupt_content[offset] ^= bit_mask
            path.write_bytes(corrupt_content)
            try:
                assert load_dataset(path).identical(dataset)
            except CORRUPTION_ERRORS:
                detected_count += 1
    assert detected_count >= 160


def test_corrupt_zarr_metadata_is_recomputed(tmp_path, monkeypatch):
    monkeypatch.setenv("FUMAROLE_CACHE_DIR", str(tmp_path))
    dataset = xr.Dataset({"a": (("time", "point"), np.arange(12.0).reshape(3, 4))})
    cache = ResultCache.from_paths([], str(tmp_path))
    cache.get_or_compute_dataset("cube", dataset.chunk)
    (metadata_path,) = tmp_path.glob("results/*/0.zarr/zarr.json")
    metadata_path.write_bytes(metadata_path.read_bytes().replace(b"little", b"big"))
    clear_memory_cache()
    assert cache.get_or_compute_dataset("cube", dataset.chunk).equals(dataset)


def add_entry(directory, index, max_bytes):
    entry = directory / str(index)
    entry.write_bytes(bytes(100))
    os.utime(entry, (index, index))
    account_for_entry(entry, max_bytes, pinned_names={"0"})


def test_disk_cache_evicts_oldest_unpinned_entries(tmp_path):
    directory = tmp_path / "results"
    directory.mkdir()
    for index in range(15):
        add_entry(directory, index, max_bytes=1000)
        assert len(list(directory.iterdir())) <= 10
    assert sorted(int(entry.name) for entry in directory.iterdir()) == [0, *range(7, 15)]


def test_disk_cache_under_its_limit_is_scanned_once(tmp_path, monkeypatch):
    directory = tmp_path / "results"
    directory.mkdir()
    add_entry(directory, 0, MEGABYTE)
    monkeypatch.setattr(Path, "glob", pytest.fail)
    for index in range(1, 20):
        add_entry(directory, index, MEGABYTE)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda array: pd.DataFrame({"magnitude": array}),
        lambda array: pd.Series(["12345678" * 124] * 1000),
        lambda array: (pd.Series(array), "note"),
        lambda array: {"view": array[:1]},
        lambda array: xr.Dataset({"a": ("b", array), "shared": ("b", array)}),
        lambda array: xr.DataArray(array),
        lambda array: MotionRecord(np.zeros(1), array),
    ],
)
def test_measure_buffers_counts_nested_data(wrap):
    buffer_sizes = measure_buffers(wrap(np.zeros(MEGABYTE // 8)))
    assert sum(buffer_sizes.values()) == pytest.approx(MEGABYTE, rel=0.06)


def test_memory_cache_evicts_least_recently_used_table():
    cache = MemoryCache(max_bytes=int(2.5 * MEGABYTE), min_entries=1, max_entries=10)
    for key in "abc":
        cache[key] = pd.DataFrame({"magnitude": np.zeros(MEGABYTE // 8)})
        cache["shared"] = cache["a"]
    assert [key in cache for key in ("a", "b", "c", "shared")] == [True, False, True, True]
