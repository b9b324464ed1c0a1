"""Site layers from files whose headers, headings or geometry change how they must be read."""

import tarfile

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import InputError, heat_persistence, krige
from fumarole.common.geo import transform_coordinates
from fumarole.exploration.indicators.areas import find_enclosed_areas
from fumarole.exploration.indicators.faults import compute_line_density
from fumarole.io.exploration.imagery import read_image
from fumarole.io.exploration.landsat import find_products, read_product
from fumarole.io.exploration.spectral_library import read_library
from fumarole.io.exploration.surveys import read_mineral_presence, read_survey
from fumarole.io.exploration.temperatures import read_temperatures
from fumarole.io.tables import read_table
from tests.support.sites import (
    SOUTH,
    UTM,
    WEST,
    build_lines,
    build_square_grid,
    create_site,
    get_value_at,
    translate_to_site,
    write_raster,
    write_shapes,
)

CORNERS = [(600, 600), (1800, 600), (1800, 1800), (600, 1800)]
OUTLINES = {
    "closed": [[*CORNERS, CORNERS[0]]],
    "nearly closed": [[*CORNERS, (600, 603)]],
    "in pieces": [CORNERS[:3], [CORNERS[0], CORNERS[3], CORNERS[2]]],
}


def write_text(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("paths", OUTLINES.values(), ids=OUTLINES)
def test_closed_line_gives_the_same_layers_as_its_polygon(tmp_path, paths):
    write_shapes(tmp_path / "line.gpkg", build_lines(*paths), kind=["tuff"] * len(paths))
    write_shapes(
        tmp_path / "area.gpkg", translate_to_site([shapely.Polygon(CORNERS)]), kind=["tuff"]
    )
    write_raster(tmp_path / "ones.tif", np.ones((100, 100), np.float32))
    results = []
    for name in ("line.gpkg", "area.gpkg"):
        site = create_site(
            tmp_path,
            f"labels = {{ path = '{name}', barren_beyond_m = 0 }}\n"
            f"layers = [{{ name = 'near', path = '{name}' }},"
            f"{{ name = 'rock', path = '{name}', column = 'kind', kind = 'classes' }}]",
        )
        masked = create_site(tmp_path, f"labels = {{ path = 'ones.tif', mask = '{name}' }}")
        outlined = create_site(tmp_path, extent=f"outline = '{name}'")
        assert outlined.grid.outline.area == pytest.approx(1200**2)
        results.append([site.labels, site.layer("near"), site.layer("rock"), masked.labels])
    assert results[0][0].sum() == 40 * 40
    assert_allclose(results[0], results[1], atol=1)
    assert_array_equal(results[0][0], results[1][0])
    assert get_value_at(results[0][1], 1200, 1200) == 0


def test_network_of_lines_encloses_no_area():
    streets = [[(0, y), (100, y), (200, y), (300, y)] for y in (100, 200)]
    avenues = [[(x, 0), (x, 100), (x, 200), (x, 300)] for x in (100, 200)]
    assert not len(find_enclosed_areas(build_lines(*streets, *avenues)))
    segments = [path[index : index + 2] for path in streets + avenues for index in range(3)]
    assert not len(find_enclosed_areas(build_lines(*segments)))


def test_ring_fault_stays_a_line(tmp_path):
    write_shapes(tmp_path / "ring.gpkg", build_lines(*OUTLINES["closed"]))
    site = create_site(
        tmp_path, "layers = [{ name = 'd', path = 'ring.gpkg', indicator = 'faults' }]"
    )
    assert get_value_at(site.layer("d"), 1215, 1215) == pytest.approx(585, abs=1)


def test_kernel_density_matches_the_quartic_kernels_line_integral():
    grid = build_square_grid()
    density = compute_line_density(
        build_lines([(1515, -900), (1515, 3900)]), grid, 300, kernel="quartic"
    )
    offsets = (grid.x - WEST - 1515) / 300
    expected = 1000 * 16 / (5 * np.pi * 300) * (1 - offsets**2).clip(0) ** 2.5
    assert_allclose(density[50], expected, atol=0.02)


@pytest.mark.parametrize(
    ("raster_west", "width", "site_west"),
    [(179, 200, 179.97), (-181, 200, 179.97), (179, 200, -180.03), (-180, 36000, 179.97),
     (0, 36000, -0.03), (0, 36000, -119.03)],
)  # fmt: skip
def test_geographic_raster_covers_a_site_on_any_longitude_convention(
    tmp_path, raster_west, width, site_west
):
    def get_offsets(longitudes):
        return (longitudes - site_west + 180) % 360 - 180

    values = get_offsets(raster_west + 0.01 * (np.arange(width) + 0.5)).astype(np.float32)
    write_raster(tmp_path / "a.tif", [values] * 20, 0.01, (raster_west, -16.7), "EPSG:4326")
    bounds = [site_west, -16.82, site_west + 0.06, -16.78]
    site = create_site(
        tmp_path, "layers = [{ name = 'a', path = 'a.tif' }]", f"cell_m = 200\nbounds = {bounds}"
    )
    longitudes, _ = transform_coordinates(*np.meshgrid(site.grid.x, site.grid.y), site.grid.crs)
    inside = site.grid.inside_mask
    assert_allclose(site.layer("a").data[inside], get_offsets(longitudes)[inside], atol=0.002)


def test_outline_split_at_the_antimeridian_is_one_site(tmp_path):
    halves = [shapely.box(179.98, -16.82, 180, -16.78), shapely.box(-180, -16.82, -179.98, -16.78)]
    geopandas.GeoDataFrame(geometry=halves, crs=4326).to_file(tmp_path / "site.geojson")
    grid = create_site(tmp_path, extent="outline = 'site.geojson'").grid
    assert grid.outline.area == pytest.approx(4264 * 4427, rel=0.01)


def test_krige_places_degrees_named_x_and_y_and_refuses_remote_points():
    grid = build_square_grid(100)
    like = grid.to_data_array(np.zeros(grid.shape))
    east, north = np.random.default_rng(0).uniform(0, 3000, (2, 40))
    points = pd.DataFrame({"x": WEST + east, "y": SOUTH + north, "t": np.sin(east / 500)})
    longitudes, latitudes = transform_coordinates(points["x"], points["y"], UTM)
    actual = krige(points.assign(x=longitudes, y=latitudes), "t", like)
    assert_allclose(actual["estimate"], krige(points, "t", like)["estimate"], atol=1e-3)
    assert "longitude and latitude" in actual.attrs["notes"]
    with pytest.raises(InputError, match="far from the grid"):
        krige(points.assign(x=points["y"], y=points["x"]), "t", like)


def test_unknown_variogram_model_and_fractional_cluster_count_are_refused():
    grid = build_square_grid(300)
    generator = np.random.default_rng(0)
    east, north, values = generator.uniform(0, 3000, (3, 40))
    points = pd.DataFrame({"x": WEST + east, "y": SOUTH + north, "t": values})
    with pytest.raises(InputError, match="Unknown variogram model 'Spherical'"):
        krige(points, "t", grid.to_data_array(np.zeros(grid.shape)), variogram="Spherical")
    with pytest.raises(InputError, match="whole number"):
        heat_persistence(grid.to_data_array(generator.random((2, *grid.shape)), time=[0, 1]), k=2.5)


def test_envi_reflectance_gains_and_offsets_are_applied_per_band(tmp_path):
    stored = np.full((3, 4, 4), 20000, np.int16)
    path = write_raster(tmp_path / "image.img", stored, driver="ENVI")
    with path.with_suffix(".hdr").open("a") as header:
        header.write(
            "wavelength = {500, 600, 700}\nbbl = {1, 0, 1}\ndata gain values = {9, 9, 9}\n"
            "data reflectance gain values = {2e-5, 1, 3e-5}\n"
            "data reflectance offset values = {-0.1, 0, -0.2}\n"
        )
    assert_allclose(read_image(path, None).rasters[0].values[:, 0, 0], [0.3, 0.4], rtol=1e-6)


def test_wavelengths_are_read_from_gdals_imagery_tags(tmp_path):
    path = write_raster(tmp_path / "image.tif", np.ones((2, 4, 4), np.float32))
    with rasterio.open(path, "r+") as raster:
        for band, centre in enumerate((0.56, 2.2), 1):
            raster.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=centre, FWHM_UM=0.01)
    assert_allclose(read_image(path, None).wavelengths, [[0.56, 2.2], [0.01, 0.01]])


@pytest.mark.parametrize("stored", [np.int16(300), np.float32(300), np.float32(0.3)])
def test_ast_07_is_read_as_reflectance_whether_or_not_it_was_scaled(tmp_path, stored):
    path = write_raster(tmp_path / "AST_07XT_00306152004.tif", np.full((9, 4, 4), stored))
    assert_allclose(read_image(path, None).rasters[0].values, 0.3, rtol=1e-6)
    assert_allclose(read_image(path, None, scale=0.0001).rasters[0].values, 0.3, rtol=1e-6)


def test_library_channels_marked_bad_are_missing(tmp_path):
    np.array([0.5, 0, 0.25], "<f4").tofile(tmp_path / "library.sli")
    write_text(
        tmp_path / "library.hdr",
        "ENVI\nfile type = ENVI Spectral Library\ndata type = 4\nspectra names = {opal}\n"
        "wavelength = {1, 1.9, 2}\nbbl = {1, 0, 1}\n",
    )
    write_text(tmp_path / "library.csv", "wavelength,bbl,opal\n1,1,0.5\n1.9,0,0\n2,1,0.25\n")
    for name in ("library.sli", "library.csv"):
        (spectrum,) = read_library(tmp_path / name)
        assert_array_equal(spectrum, [0.5, np.nan, 0.25])


def test_landsat_ard_tile_is_read_loose_and_bundled(tmp_path):
    name = "LC08_CU_003008_20200131_20210504_02"
    with tarfile.open(tmp_path / f"{name}_ST.tar", "w") as bundle:
        for part, count in (("ST_B10", 44000), ("ST_QA", 200), ("QA_PIXEL", 21824)):
            path = tmp_path / "loose" / f"{name}_{part}.TIF"
            bundle.add(write_raster(path, np.full((4, 4), count, np.uint16)), path.name)
    for source in (path, path.parent, tmp_path / f"{name}_ST.tar"):
        (product,) = find_products(source)
        assert product.date == pd.Timestamp("2020-01-31")
        assert_allclose(read_product(product, None).values[:, 0, 0], [299.393, 2, 21824], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "crs", "expected_position", "expected_crs"),
    [
        ("Longitude (°W),Latitude (°S)\n70.5,23.25", None, (-70.5, -23.25), "EPSG:4326"),
        ("Longitude (°W),Latitude (°N)\n-119,39.5", None, (-119, 39.5), "EPSG:4326"),
        ("lon,lat\n119°30'36\"W,39°45'N", None, (-119.51, 39.75), "EPSG:4326"),
        ("Longitude (°W),Latitude\n119 30 36,39 45 00", None, (-119.51, 39.75), "EPSG:4326"),
        ("Longitude (°W),Latitude\n119.5W,23.25S", None, (-119.5, -23.25), "EPSG:4326"),
        ("LONG_NAD27,LAT_NAD27\n-119,39.5", None, (-119, 39.5), "EPSG:4267"),
        ("lat_nad27,lon_nad27,lat_wgs84,lon_wgs84\n1,2,3,4", None, (4, 3), "EPSG:4326"),
        ("Easting (km),Northing (km)\n330,4400", UTM, (330e3, 4400e3), UTM),
        ("UTM_E_ft,UTM_N_ft\n1000000,10000000", UTM, (304_800, 3_048_000), UTM),
        ("POINT_X,POINT_Y\n330000,4400000", UTM, (330e3, 4400e3), UTM),
        ("X (EPSG:32611),Y (EPSG:32611)\n330000,4400000", None, (330e3, 4400e3), UTM),
    ],
)
def test_survey_positions_follow_their_headings(
    tmp_path, text, crs, expected_position, expected_crs
):
    survey = read_survey(write_text(tmp_path / "probes.csv", f"{text}\n"), crs)
    assert_allclose(survey.coordinates, [expected_position])
    assert survey.crs == expected_crs


def test_survey_crs_on_another_datum_than_the_headings_is_refused(tmp_path):
    path = write_text(tmp_path / "probes.csv", "UTM E (NAD27),UTM N (NAD27)\n330000,4400000\n")
    with pytest.raises(InputError, match="on NAD27") as error:
        read_survey(path, UTM)
    assert error.value.asks == "crs"
    assert read_survey(path, "EPSG:26711").crs == "EPSG:26711"


@pytest.mark.parametrize(
    ("column", "background", "unit", "expected"),
    [
        ("Temp (°F)", None, "°C", 20),
        ("Temp (°F)", None, "°F", 68),
        ("T2m_F", None, "°C", 20),
        ("Temp (K)", None, "°C", 20),
        ("Temp (°F)", "background", "°C", 5),
        ("Anomaly (deg F)", None, "°C", 5),
        ("F2m", None, "°C", 68),
    ],
)
def test_probe_temperatures_follow_their_headings(tmp_path, column, background, unit, expected):
    text = "Temp (°F),T2m_F,Temp (K),background,Anomaly (deg F),F2m\n68,68,293.15,59,9,68\n"
    table = read_table(write_text(tmp_path / "probes.csv", text))
    assert_allclose(read_temperatures(table, column, background, unit), [expected])


def test_mineral_column_is_found_beside_its_unit(tmp_path):
    text = "id,Kaolinite error,Kaolinite wt%,opal_pct\na,1,0,3\nb,1,12,0\n"
    table = read_table(write_text(tmp_path / "samples.csv", text))
    assert_array_equal(read_mineral_presence(table, ["kaolinite", "opal"]), [[0, 1], [1, 0]])
