import tarfile
from itertools import combinations

import numpy as np
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans

from benchmarks.indicator_speed import compute_inertia
from fumarole import InputError, heat_persistence
from fumarole.exploration.indicators.kmeans import fit_kmeans
from fumarole.exploration.indicators.som import compute_som_heat
from tests.support.sites import build_square_grid, create_site, get_value_at, write_raster

CLEAR = 21824
WATER = 21952
SHADOW = 23888
CLOUD = 22280
SNOW = 30048
CIRRUS = 54596


@pytest.mark.parametrize("shape", ["normal", "lognormal", "standard_cauchy", "uniform"])
def test_kmeans_inertia_is_no_worse_than_scikit_learn(shape):
    values = getattr(np.random.default_rng(0), shape)(size=3000)
    solutions = fit_kmeans(values)
    for k in (2, 5, 12, 20):
        peer = KMeans(k, n_init=3, random_state=0).fit(values[:, None])
        assert solutions.inertia[k - 1] == pytest.approx(
            compute_inertia(values, solutions.assign_clusters(k)), rel=1e-6
        )
        assert solutions.inertia[k - 1] <= 1.001 * peer.inertia_


@given(st.lists(st.integers(0, 200), min_size=4, max_size=11))
def test_kmeans_matches_exhaustive_search(numbers):
    values = np.array(numbers, float)
    solutions = fit_kmeans(values)
    distinct = np.unique(values)
    assert len(solutions.inertia) == len(distinct)
    for k in range(2, min(len(distinct), 4) + 1):
        all_breaks = combinations(distinct[1:], k - 1)
        best = min(compute_inertia(values, np.digitize(values, breaks)) for breaks in all_breaks)
        assert compute_inertia(values, solutions.assign_clusters(k)) == pytest.approx(
            best, abs=1e-6
        )


def simulate_zones(count, scenes=6, seed=0):
    """Return scenes of stripes 5 K apart, each with its own offset and gain, and the levels."""
    generator = np.random.default_rng(seed)
    stripes = np.tile(np.arange(60) * count // 60, (60, 1))
    shift, stretch = generator.uniform((270, 0.5), (320, 2), (scenes, 2)).T[..., None, None]
    values = shift + stretch * (5 * stripes + generator.normal(0, 0.2, (scenes, 60, 60)))
    return build_square_grid(50).to_data_array(values, time=np.arange(scenes)), stripes / (
        count - 1
    )


@pytest.mark.parametrize("count", [3, 4, 5])
def test_heat_persistence_finds_the_zone_count_and_ignores_missing_values(count):
    scenes, levels = simulate_zones(count)
    scenes[0, :20] = scenes[1] = scenes[:, 59, 59] = levels[59, 59] = np.nan
    scenes[2] = 300
    heat = heat_persistence(scenes.transpose("y", "time", "x"))
    assert_allclose(heat, levels, atol=1e-6)
    assert heat.attrs["k"] == [count, 0, 0, count, count, count]
    assert heat.rio.crs == scenes.rio.crs


def test_heat_persistence_is_the_mean_level_over_scenes():
    scenes = xr.DataArray(np.tile(np.arange(5.0), (4, 2, 1)), dims=("time", "y", "x"))
    scenes[0, 0, 0] = 4
    assert_allclose(heat_persistence(scenes, k=5)[0], [0.25, 0.25, 0.5, 0.75, 1])


def test_som_ranks_zones_by_temperature():
    scenes, levels = simulate_zones(9, scenes=10)
    scenes[:4, :30] = scenes[:, 0, 0] = np.nan
    heat = compute_som_heat(scenes).to_numpy()
    assert np.isnan(heat).sum() == 1
    assert set(heat.ravel()[1:] * 8) <= set(range(9))
    assert np.corrcoef(heat[1:].ravel(), levels[1:].ravel())[0, 1] > 0.97
    assert_array_equal(np.median(heat[1:30], axis=0), np.median(heat[30:], axis=0))


def write_scene(
    directory, day, flag=CLEAR, flagged_row_count=0, uncertainty=200, row="032", hot_count=45_000
):
    """The site's 100 × 100 pixels, warmer to the east, in a rim of cloud."""
    name = f"LC08_L2SP_042{row}_202001{day:02}_20200823_02_T1"
    flags = np.full((120, 120), CLOUD, np.uint16)
    errors = np.full((120, 120), 900, np.int16)
    flags[10:110, 10:110] = CLEAR
    errors[10:110, 10:110] = 200
    flags[10 : 10 + flagged_row_count, 10:110] = flag
    errors[100, 50] = uncertainty
    counts = np.where(np.arange(120) < 60, 44_000, hot_count).astype(np.uint16) * (flags != 1)
    counts[10 : 10 + flagged_row_count] //= 2
    for part, values in (("ST_B10", counts), ("ST_QA", errors), ("QA_PIXEL", flags)):
        write_raster(directory / f"{name}_{part}.TIF", values, corner=(329_700, 4_404_300))
    return name


def test_screening_limits_apply_at_their_boundaries(tmp_path):
    cases = [
        ({"uncertainty": 500}, ""),
        ({"uncertainty": 501}, "uncertainty is over 5 K in 0.01% (up to 5.01 K)"),
        ({"uncertainty": -9999}, ""),
        ({"flag": WATER, "flagged_row_count": 30}, ""),
        ({"flag": SHADOW, "flagged_row_count": 31}, "only 69% is clear"),
        ({"flag": 1, "flagged_row_count": 40}, "only 60% is clear (it covers 60%)"),
        ({"flag": CLOUD, "flagged_row_count": 4}, ""),
        ({"flag": CLOUD, "flagged_row_count": 5}, "5% is cloud"),
        ({"flag": SNOW, "flagged_row_count": 5}, "5% is snow"),
        ({"flag": CIRRUS, "flagged_row_count": 5}, "5% is cirrus"),
    ]
    for day, (options, _) in enumerate(cases, 1):
        write_scene(tmp_path / "scenes", day, **options)
    site = create_site(tmp_path, "[sites.landsat]\npath = 'scenes'")
    assert site.landsat.get_screening_table()["reason"].tolist() == [reason for _, reason in cases]
    heat = site.layer("heat_persistence")
    assert_array_equal(heat, np.tile(np.arange(100) >= 50, (100, 1)))
    assert "From 4 of 10" in heat.attrs["notes"]
    relaxed = site.replace_settings(landsat={"max_cloud": 6, "max_uncertain": 1}, cell_m=10)
    assert relaxed.landsat.get_scene_table()["clusters"].count() == 6
    assert relaxed.layer("heat_som").attrs["coverage"] == 1


def test_screening_reports_bundles_duplicates_and_corrupt_scenes(tmp_path):
    bundled = write_scene(tmp_path / "unpacked", 1)
    directory = tmp_path / "scenes"
    write_scene(directory / "inner", 1, WATER, 9, row="033", hot_count=43_000)
    with tarfile.open(directory / f"{bundled}.tar", "w") as bundle:
        bundle.add(tmp_path / "unpacked", ".")
    (directory / f"{write_scene(directory, 2)}_ST_QA.TIF").unlink()
    (directory / f"{write_scene(directory, 3)}_ST_B10.TIF").write_bytes(b"II*\0 cut short")
    site = create_site(tmp_path, "[sites.landsat]\npath = 'scenes'")
    reasons = site.landsat.get_screening_table()["reason"].tolist()
    assert reasons[:3] == ["", "another scene of the same pass is used", "it lacks ST_QA"]
    assert reasons[3].startswith("ST_B10.TIF cannot be read")
    assert get_value_at(site.layer("heat_persistence"), 2000, 100) == 1
    write_scene(directory, 4)
    assert site.replace_settings().landsat.get_screening_table()["kept"].sum() == 2


@pytest.mark.parametrize(
    ("scene", "present", "absent"),
    [
        ("005009_20150710_20200908_02_T2", ["is clear", "is snow", "is cloud", "uncertainty"], []),
        ("008059_20191201_20200825_02_T1", ["is clear", "is cloud", "uncertainty"], ["snow"]),
    ],
)
def test_screening_rejects_both_real_scenes(real_data, tmp_path, scene, present, absent):
    flags = real_data / "landsat" / f"LC08_L2SP_{scene}_QA_PIXEL.TIF"
    site = create_site(tmp_path, f"[sites.landsat]\npath = '{flags.parent}'", f"like = '{flags}'")
    table = site.landsat.get_screening_table().set_index("scene")
    row = table.loc[f"LC08_L2SP_{scene}"]
    other = table.drop(f"LC08_L2SP_{scene}").iloc[0]
    assert [text for text in present + absent if text in row["reason"]] == present
    assert "does not cover the site" in other["reason"]
    with rasterio.open(flags) as raster:
        values = raster.read(1)
    # The USGS's own count of cloud, from before these copies were shrunk.
    stated = flags.with_name(f"LC08_L2SP_{scene}_MTL.txt").read_text().split("CLOUD_COVER = ")[1]
    assert row["cloud"] == pytest.approx(float(stated.split()[0]), abs=4)
    assert row["clear"] == pytest.approx(100 * np.mean(values % 256 == 64), abs=0.1)
    with pytest.raises(InputError, match="None of the 2 Landsat scenes"):
        site.layer("heat_persistence")
