"""LiCSBAS and MintPy files, laid out as those programs write them."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d

from fumarole import InputError, read_motion
from fumarole.common.cells import compute_cell_coordinates

DATES = pd.date_range("2020-01-03", periods=40, freq="12D").strftime("%Y%m%d")
MM = np.random.default_rng(0).normal(0, 5, (40, 4, 5)).astype(np.float32)
GEO = {"X_FIRST": -122.9, "Y_FIRST": 38.9, "X_STEP": 0.002, "Y_STEP": -0.001, "X_UNIT": "degrees"}


def write_hdf5(path, attrs=(), **datasets):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update({name: str(value) for name, value in dict(attrs).items()})
        file.update(datasets)
    return path


def write_licsbas(path, cum=MM, **more):
    corner = {"corner_lon": -122.9, "corner_lat": 38.9, "post_lon": 0.002, "post_lat": -0.001}
    return write_hdf5(
        path, cum=cum, imdates=DATES.astype("int32"), refarea="1:2/3:4", **corner, **more
    )


def write_mintpy(path, attrs, metres=MM / 1000):
    attrs = {"FILE_TYPE": "timeseries", "UNIT": "m", "REF_X": 1, "REF_Y": 2, "EPSG": None} | attrs
    return write_hdf5(path, attrs, timeseries=metres, date=DATES.to_numpy().astype("S8"))


def test_licsbas_uses_mm_and_cell_centres(tmp_path):
    up = np.full((4, 5), 0.8)
    up[0, 0] = 0
    motion = read_motion(write_licsbas(tmp_path / "cum.h5", **{"U.geo": up}))
    assert_allclose(motion, MM)
    assert_allclose(motion.rio.bounds(), (-122.901, 38.8965, -122.891, 38.9005))
    assert motion.rio.crs.to_epsg() == 4326
    assert np.isnan(motion["look_up"][0, 0])
    assert "time_filter" not in motion.attrs
    assert "No mask" in motion.attrs["notes"]


def test_licsbas_mask_is_applied_and_filter_is_reported(tmp_path):
    mask = np.ones((4, 5), np.float32)
    mask[0, 1] = 0
    mask[3, 4] = np.nan
    filtered = read_motion(write_licsbas(tmp_path / "renamed.h5", mask=mask, filtwidth_yr=0.1))
    assert "filtered" in filtered.attrs["time_filter"]
    (tmp_path / "results").mkdir()
    mask.tofile(tmp_path / "results" / "mask")
    for motion in (filtered, read_motion(write_licsbas(tmp_path / "cum.h5"))):
        assert_allclose(motion, np.where(mask == 1, MM, np.nan))
    mask[1:].tofile(tmp_path / "results" / "mask")
    with pytest.raises(InputError, match="another run"):
        read_motion(tmp_path / "cum.h5")


def test_temporal_smoothing_is_detected_from_values(tmp_path):
    motion = read_motion(write_licsbas(tmp_path / "cum.h5", gaussian_filter1d(MM, 1, axis=0)))
    assert "smoothed" in motion.attrs["time_filter"]


def test_mintpy_uses_metres_and_cell_corners(tmp_path):
    values = MM - MM[7]
    values[:, 2, 1] = values[:, 0, 0] = 0
    keep, land = np.ones((2, 4, 5), bool)
    keep[3, 3] = land[3, 4] = False
    angles = {"incidenceAngle": np.full((4, 5), 37.31), "azimuthAngle": np.full((4, 5), -101.42)}
    write_hdf5(tmp_path / "inputs" / "geometryGeo.h5", GEO, waterMask=land, **angles)
    write_hdf5(tmp_path / "maskTempCoh.h5", GEO, mask=keep)
    motion = read_motion(write_mintpy(tmp_path / "timeseries_ERA5.h5", GEO, values / 1000))
    values[:, 0, 0] = values[:, 3, 3:] = np.nan
    assert_allclose(motion, values, atol=1e-5)
    assert_allclose(motion.rio.bounds(), (-122.9, 38.896, -122.89, 38.9))
    assert_allclose(
        [motion[f"look_{a}"][1, 1] for a in ("east", "north", "up")],
        (0.594, -0.12, 0.795),
        atol=1e-3,
    )
    assert motion.attrs["reference_date"] == "2020-03-27"


def test_mintpy_ignores_a_mask_from_another_subset(tmp_path):
    write_hdf5(tmp_path / "maskTempCoh.h5", GEO | {"X_FIRST": -122.8}, mask=np.zeros((4, 5), bool))
    motion = read_motion(write_mintpy(tmp_path / "timeseries.h5", GEO))
    assert motion.notnull().all()
    assert "another grid" in motion.attrs["notes"]


def test_mintpy_utm_zone_letter_gives_hemisphere(tmp_path):
    grid = {"X_FIRST": 300000, "Y_FIRST": 6000000, "X_STEP": 80, "Y_STEP": -80, "UTM_ZONE": "19S"}
    longitude, latitude = compute_cell_coordinates(
        read_motion(write_mintpy(tmp_path / "timeseries.h5", grid))
    )
    assert_allclose([longitude[0], latitude[0]], [-71.2219, -36.1244], atol=2e-4)


def test_mintpy_in_radar_coordinates_becomes_points(tmp_path):
    path = write_mintpy(tmp_path / "timeseries.h5", {})
    with pytest.raises(InputError, match="where on Earth"):
        compute_cell_coordinates(read_motion(path))
    longitude, latitude = np.random.default_rng(1).uniform(10, 11, (2, 4, 5))
    write_hdf5(tmp_path / "inputs" / "geometryRadar.h5", longitude=longitude, latitude=latitude)
    motion = read_motion(path)
    assert_allclose(motion, MM.reshape(40, 20), atol=1e-5)
    assert_allclose(compute_cell_coordinates(motion), [longitude.ravel(), latitude.ravel()])


def test_read_motion_rejects_residual_velocity_and_truncated_files(tmp_path):
    with pytest.raises(InputError, match="not ground motion"):
        read_motion(write_mintpy(tmp_path / "timeseriesResidual.h5", GEO))
    with pytest.raises(InputError, match="no displacement time series"):
        read_motion(write_hdf5(tmp_path / "velocity.h5", GEO, velocity=MM[0]))
    (tmp_path / "cut.h5").write_bytes(write_licsbas(tmp_path / "cum.h5").read_bytes()[:3000])
    with pytest.raises(InputError, match=r"cut\.h5 cannot be read"):
        read_motion(tmp_path / "cut.h5")
