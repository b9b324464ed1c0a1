import geopandas
import numpy as np
import pandas as pd
import pykrige
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from fumarole import InputError, krige
from fumarole.common.cells import build_grid
from fumarole.common.geo import transform_coordinates
from fumarole.exploration.indicators import interpolation
from fumarole.exploration.indicators.kriging import OrdinaryKriging
from fumarole.exploration.indicators.variogram import (
    Variogram,
    compute_empirical_variogram,
    fit_variogram,
)
from tests.support.sites import (
    NORTH,
    SOUTH,
    UTM,
    WEST,
    build_square_grid,
    create_site,
    get_value_at,
)

GRID = build_square_grid(20)
LIKE = GRID.to_data_array(np.zeros(GRID.shape))


def simulate_survey(count=60, seed=0):
    generator = np.random.default_rng(seed)
    east, north = generator.uniform(0, 3000, (2, count))
    heat = 5 * np.sin(east / 400) * np.cos(north / 500) + generator.normal(0, 0.5, count)
    return pd.DataFrame({"x": WEST + east, "y": SOUTH + north, "t": heat})


def test_variogram_of_meuse_matches_gstat(real_data):
    meuse = pd.read_csv(real_data / "meuse/meuse.txt")
    lags = compute_empirical_variogram(
        meuse[["x", "y"]].to_numpy(float), np.log(meuse["zinc"].to_numpy())
    )
    assert lags["pairs"][:3].tolist() == [57, 299, 419]
    assert_allclose(lags["semivariance"][:3], [0.1234479, 0.2162185, 0.3027859], atol=1e-7)
    fitted = fit_variogram(lags)
    assert fitted.model == "spherical"
    assert_allclose(fitted[1:], (0.0507, 0.5906, 897), rtol=1e-3)


@pytest.mark.parametrize(
    "variogram",
    [
        Variogram("spherical", 0, 4, 900),
        Variogram("spherical", 0.5, 4, 150),
        Variogram("exponential", 0.3, 4, 1500),
        Variogram("gaussian", 0.3, 4, 900),
    ],
)
def test_krige_matches_pykrige(variogram):
    points = simulate_survey()
    points.loc[0, ["x", "y"]] = GRID.x[7], GRID.y[9]
    points.loc[1, ["x", "y"]] = points.loc[2, ["x", "y"]] + 1
    # PyKrige's Gaussian model has another constant.
    range_m = variogram.range_m * (7 / 4 / np.sqrt(3) if variogram.model == "gaussian" else 1)
    settings = {"psill": variogram.partial_sill, "nugget": variogram.nugget, "range": range_m}
    peer = pykrige.OrdinaryKriging(points["x"], points["y"], points["t"], variogram.model, settings)
    estimate, variance = peer.execute("grid", GRID.x, GRID.y)
    actual = krige(points, "t", LIKE, variogram=variogram)
    assert_allclose(actual["estimate"], estimate, atol=1e-5)
    assert_allclose(actual["variance"], variance, atol=1e-5)
    estimate_only = krige(points, "t", LIKE, variogram=variogram, variance=False)
    assert_allclose(estimate_only["estimate"], estimate, atol=1e-4)
    assert (actual.rio.crs, actual["estimate"].rio.bounds()) == (LIKE.rio.crs, LIKE.rio.bounds())


@pytest.mark.parametrize("x", [np.geomspace(1, 3000, 40), np.array([1500.0])])
def test_krige_matches_pykrige_on_an_irregular_or_narrow_grid(x):
    points = simulate_survey()
    y = np.linspace(SOUTH, NORTH, 45)
    like = xr.DataArray(np.zeros((len(y), len(x))), {"y": y, "x": WEST + x})
    actual = krige(points, "t", like, variogram=Variogram("spherical", 1, 4, 900))
    peer = pykrige.OrdinaryKriging(
        *points.T.to_numpy(), "spherical", {"psill": 4, "nugget": 1, "range": 900}
    )
    assert_allclose(actual["estimate"], peer.execute("grid", WEST + x, y)[0], atol=3e-5)


def test_fit_variogram_recovers_the_simulated_model():
    generator = np.random.default_rng(1)
    truth = Variogram("exponential", 1, 4, 500)
    coordinates = generator.uniform(0, 2500, (600, 2))
    covariance = 5 - truth.compute_semivariance(cdist(coordinates, coordinates)) + np.eye(600)
    draws = np.linalg.cholesky(covariance) @ generator.standard_normal((600, 30))
    lags = sum(compute_empirical_variogram(coordinates, draw) for draw in draws.T) / 30
    fitted = fit_variogram(lags)
    assert fitted.model == "exponential"
    assert_allclose(fitted[1:], truth[1:], rtol=0.15)


def test_leave_one_out_matches_refitting_without_the_point():
    points = simulate_survey(25)
    variogram = Variogram("spherical", 0.4, 6, 1200)
    coordinates = points[["x", "y"]].to_numpy()
    values = points["t"].to_numpy()
    table = interpolation.compute_leave_one_out_estimates(
        OrdinaryKriging.fit(coordinates, values, variogram)
    )
    for index in (0, 11, 24):
        is_other = np.arange(25) != index
        refitted = OrdinaryKriging.fit(
            coordinates[is_other], values[is_other], variogram
        ).predict_grid(*coordinates[index, :, None])
        weights = np.hypot(*(coordinates[is_other] - coordinates[index]).T) ** -2
        expected = {
            "kriging": refitted["estimate"].item(),
            "kriging_error": np.sqrt(refitted["variance"].item()),
            "inverse distance": np.average(values[is_other], weights=weights),
            "nearest neighbour": values[is_other][weights.argmax()],
        }
        assert_allclose(table.loc[index, list(expected)], list(expected.values()), atol=1e-6)


def test_inverse_distance_and_nearest_match_their_definitions():
    points = simulate_survey()
    points.loc[0, ["x", "y"]] = GRID.x[7], GRID.y[9]
    coordinates = points[["x", "y"]].to_numpy()
    values = points["t"].to_numpy()
    cells = np.stack(np.meshgrid(GRID.x, GRID.y), axis=-1).reshape(-1, 2)
    weights = 1 / (cdist(cells, coordinates, "sqeuclidean") + 1e-20)
    actual = interpolation.interpolate_inverse_distance(coordinates, values, GRID).ravel()
    assert_allclose(actual, weights @ values / weights.sum(axis=1), atol=1e-4)
    actual = interpolation.interpolate_nearest(coordinates, values, GRID).ravel()
    assert_allclose(actual, values[weights.argmax(axis=1)], atol=1e-6)


@given(st.integers(0, 1000), st.floats(0.01, 100), st.floats(-300, 300))
def test_krige_is_invariant_to_order_units_duplicates_and_blanks(seed, scale, shift):
    points = simulate_survey(30, seed)
    like = LIKE[::10, ::10]
    expected = krige(points, "t", like)
    duplicated = pd.concat([points.assign(t=points["t"] + offset) for offset in (-1, 1, np.nan)])
    duplicated = duplicated.sample(frac=1, random_state=seed).assign(
        t=lambda table: table["t"] * scale + shift
    )
    actual = krige(duplicated, "t", like)
    assert_allclose((actual["estimate"] - shift) / scale, expected["estimate"], atol=1e-3)
    assert_allclose(actual["variance"] / scale**2, expected["variance"], atol=1e-3)


def test_krige_gives_the_same_map_from_geographic_coordinates():
    points = simulate_survey()
    expected = krige(points, "t", LIKE)
    longitude, latitude = transform_coordinates(points["x"], points["y"], UTM)
    degrees = pd.DataFrame({"Longitude": longitude, "Latitude": latitude, "t": points["t"]})
    shapes = geopandas.points_from_xy(longitude, latitude, crs=4326)
    for table in (degrees, geopandas.GeoDataFrame(points[["t"]], geometry=shapes)):
        assert_allclose(krige(table, "t", LIKE)["estimate"], expected["estimate"], atol=1e-4)
    x, y = (np.linspace(axis.min(), axis.max(), 30) for axis in (longitude, latitude))
    actual = krige(degrees, "t", build_grid(np.zeros((30, 30)), x, y, "EPSG:4326"))
    east, north = (
        xr.DataArray(axis) for axis in transform_coordinates(*np.meshgrid(x, y), "EPSG:4326", UTM)
    )
    assert actual.attrs["range_m"] == pytest.approx(expected.attrs["range_m"], rel=0.1)
    assert (
        np.nanmax(abs(actual["estimate"].data - expected["estimate"].interp(x=east, y=north))) < 0.3
    )


def test_krige_on_constant_values_and_on_invalid_points():
    flat = krige(simulate_survey().assign(t=7.0), "t", LIKE)
    assert_allclose(flat["estimate"], 7)
    assert_allclose(flat["variance"], 0)
    for points, column, message in (
        (pd.concat([simulate_survey(3)] * 5), "t", "there are 3"),
        (simulate_survey(), "heat", "no column 'heat'"),
        (simulate_survey().drop(columns="x"), "t", "columns x and y"),
    ):
        with pytest.raises(InputError, match=message):
            krige(points, column, LIKE)


def test_probe_source_subtracts_background_and_drops_distant_probes(tmp_path):
    points = simulate_survey().assign(season=[20, 10] * 30)
    outliers = pd.DataFrame({"x": [WEST + 90_000, 0], "y": [SOUTH, 0], "t": 0, "season": 9})
    pd.concat([points, outliers]).eval("t = t + season").to_csv(tmp_path / "p.csv", index=False)
    text = "[sites.probes]\npath = 'p.csv'\ncolumn = 't'\n"
    with pytest.raises(InputError, match="does not say which coordinate system"):
        create_site(tmp_path, text).layer("probes_kriging")
    raw = create_site(tmp_path, f"{text}crs = '{UTM}'")
    assert "different seasons" in raw.layer("probes_kriging").attrs["notes"]
    layer = raw.replace_settings(probes={"background": "season"}).layer("probes_kriging")
    assert_allclose(layer, krige(points, "t", layer)["estimate"], atol=1e-3)
    assert "left out: 1." in layer.attrs["notes"]
    assert get_value_at(layer, 630, 60) > 3
