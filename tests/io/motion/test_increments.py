"""Series that hold the change since the previous date, in every container."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose

from fumarole import InputError, read_motion
from fumarole.io.motion.increments import is_probably_incremental
from tests.support.planted import make_utm_grid

DATES = pd.date_range("2019-01-05", periods=50, freq="12D")
YEARS = np.arange(50) * 12 / 365.25
CUMULATIVE = -20 * YEARS[:, None, None] + np.random.default_rng(0).normal(0, 1, (50, 6, 5))
CUMULATIVE -= CUMULATIVE[0].copy()
INCREMENTS = np.diff(CUMULATIVE, axis=0)
PAIR_NAMES = [f"{start:%Y%m%d}_{end:%Y%m%d}" for start, end in pairwise(DATES)]


def write_images(directory, names, images=INCREMENTS, **tags):
    _, height, width = images.shape
    profile = {"width": width, "height": height, "count": 1, "dtype": "float32", "crs": "EPSG:4326"}
    transform = rasterio.Affine(0.001, 0, 30, 0, -0.001, 10)
    for name, image in zip(names, images, strict=False):
        with rasterio.open(directory / f"{name}.tif", "w", transform=transform, **profile) as file:
            file.write(image, 1)
            file.update_tags(**tags)
    return directory


def write_table(directory, names, images=INCREMENTS):
    table = pd.DataFrame(images.reshape(len(images), -1).T, columns=names)
    table.to_csv(directory / "points.csv", index=False)
    return directory / "points.csv"


def write_cube(directory, name, images=INCREMENTS, **attributes):
    make_utm_grid(images, DATES[1:], **attributes).rename(name).to_netcdf(directory / "cube.nc")
    return directory / "cube.nc"


def assert_cumulative(motion, expected=CUMULATIVE[1:]):
    assert_allclose(motion.to_numpy().reshape(expected.shape), expected, atol=1e-3)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_images(path, DATES[1:].strftime("tsincr_%Y-%m-%d")),
        lambda path: write_images(
            path, DATES[1:].strftime("%Y%m%d"), DATA_TYPE="INCREMENTAL_TIME_SLICE"
        ),
        lambda path: write_table(path, DATES[1:].strftime("Increment %Y-%m-%d")),
        lambda path: write_cube(path, "incrementalDisplacement"),
        lambda path: write_cube(path, "d", long_name="displacement since the previous acquisition"),
    ],
    ids=["file names", "tags", "headings", "variable name", "long name"],
)
def test_stated_increments_are_summed(tmp_path, write):
    motion = read_motion(write(tmp_path), unit="mm")
    assert_cumulative(motion)
    assert "added up" in motion.notes


@pytest.mark.parametrize("write", [write_images, write_table])
def test_chain_of_date_pairs_is_summed_from_its_first_date(tmp_path, write):
    motion = read_motion(write(tmp_path, PAIR_NAMES), unit="mm")
    assert_cumulative(motion, CUMULATIVE)
    assert motion["time"].to_index().equals(DATES)


@pytest.mark.parametrize(
    "names", [[f"{name}.geo.unw" for name in PAIR_NAMES[:4]], PAIR_NAMES[:2] + PAIR_NAMES[3:5]]
)
def test_phase_pairs_and_broken_chains_are_refused(tmp_path, names):
    with pytest.raises(InputError, match="interferograms"):
        read_motion(write_images(tmp_path, names), unit="mm")


def test_cumulative_files_are_preferred_to_increments_beside_them(tmp_path):
    write_images(tmp_path, DATES[1:5].strftime("tsincr_%Y-%m-%d"), 0 * INCREMENTS)
    write_images(
        tmp_path, DATES[1:5].strftime("tscuml_%Y-%m-%d"), CUMULATIVE[1:], DATA_UNITS="MILLIMETRES"
    )
    assert_cumulative(read_motion(tmp_path), CUMULATIVE[1:5])


def test_unlabelled_increments_are_asked_about(tmp_path):
    path = write_cube(tmp_path, "displacement", units="mm")
    with pytest.raises(InputError) as error:
        read_motion(path)
    assert error.value.asks == "increments"
    assert_cumulative(read_motion(path, increments=True))
    assert_cumulative(read_motion(path, increments=False), INCREMENTS)


def test_cumulative_series_do_not_look_incremental():
    generator = np.random.default_rng(1)
    for date_count in range(16, 200, 7):
        years = np.cumsum(generator.choice([6, 12, 24], date_count)) / 365.25
        values = -20 * years[:, None] + generator.normal(size=(date_count, 10))
        assert not is_probably_incremental(years, values)


def test_cell_is_unknown_after_a_missing_increment(tmp_path):
    increments = INCREMENTS.copy()
    increments[20, 2, 3] = np.nan
    motion = read_motion(write_cube(tmp_path, "increment", increments, units="mm"))
    expected = CUMULATIVE[1:].copy()
    expected[20:, 2, 3] = np.nan
    assert_cumulative(motion, expected)
    assert "unknown after a missing change: 1." in motion.notes
