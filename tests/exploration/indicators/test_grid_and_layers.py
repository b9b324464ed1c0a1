import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from fumarole import InputError
from fumarole.common.geo import transform_coordinates
from tests.support.sites import (
    NORTH,
    SOUTH,
    UTM,
    WEST,
    build_lines,
    create_site,
    get_value_at,
    translate_to_site,
    write_raster,
    write_shapes,
)


def read_prepared_layer(directory, file, extra_settings="", **changes):
    return create_site(
        directory,
        f"[[sites.layers]]\nname = 'My map'\npath = '{file}'\n{extra_settings}",
        **changes,
    ).layer("my_map")


def evaluate_plane(x, y):
    return (x - WEST) / 100 + (y - SOUTH) / 300


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:3423", UTM])
def test_site_grid_has_true_metres_for_an_outline_in_any_crs(tmp_path, crs):
    ring = translate_to_site(
        [shapely.Point(1500, 1500).buffer(1400) - shapely.Point(1500, 1500).buffer(500)]
    )
    write_shapes(tmp_path / "lease.gpkg", ring, crs)
    grid = create_site(tmp_path, extent="outline = 'lease.gpkg'", cell_m=10).grid
    assert grid.crs == UTM
    assert grid.inside_mask.sum() * 100 == pytest.approx(ring[0].area, rel=0.002)


@pytest.mark.parametrize(
    ("extent", "message"),
    [
        ("cell_m = 30", "give an outline or bounds"),
        (
            "bounds = [-119, 39, -118.9, 39.1]\ncrs = 'EPSG:4326'\ncell_m = 0.5",
            "Choose larger cells",
        ),
        ("bounds = [330000, 4401000, 333000, 4404000]", "is not on the Earth"),
        ("bounds = [-13247000, 4830000, -13240000, 4840000]\ncrs = 'EPSG:3857'", "EPSG:32611"),
        (f"bounds = [-119, 39, -118.9, 39.1]\ncrs = '{UTM}'", "fewer than four cells"),
        ("outline = 'gone.shp'", "gone.shp does not exist"),
        ("bounds = [1, 1, 2, 2]\n[[sites]]\nname = 'a'\nbounds = [1, 1, 2, 2]", "same name"),
        (
            "bounds = [1, 1, 2, 2]\n[sites.faults]\nmaps = 'a'\nradius = 3",
            "radius is not a known key",
        ),
    ],
)
def test_invalid_site_extent_is_refused(tmp_path, extent, message):
    with pytest.raises(InputError, match=message):
        create_site(tmp_path, extent=extent)


@pytest.mark.parametrize(
    ("name", "crs", "affine", "options"),
    [
        ("fine.tif", UTM, (7, 0, WEST - 99, 0, -7, NORTH + 99), {}),
        ("south_up.tif", UTM, (90, 0, WEST - 999, 0, 90, SOUTH - 999), {}),
        ("turned.tif", UTM, (40, 15, WEST - 3000, 15, -40, NORTH), {}),
        ("degrees.tif", "EPSG:4326", (0.001, 0, -119.1, 0, -0.001, 39.9), {}),
        ("east.tif", "EPSG:4326", (0.001, 0, 240.9, 0, -0.001, 39.9), {}),
        ("surfer.grd", UTM, (50, 0, WEST - 999, 0, -50, NORTH + 999), {"driver": "GS7BG"}),
        ("ascii.asc", UTM, (50, 0, WEST - 999, 0, -50, NORTH + 999), {"driver": "AAIGrid"}),
        ("envi.dat", UTM, (50, 0, WEST - 999, 0, -50, NORTH + 999), {"driver": "ENVI"}),
    ],
)
def test_resampling_preserves_a_plane_from_any_raster_format(tmp_path, name, crs, affine, options):
    affine = rasterio.Affine(*affine)
    x, y = affine @ np.meshgrid(np.arange(0.5, 460), np.arange(0.5, 460))
    write_raster(
        tmp_path / name,
        evaluate_plane(*transform_coordinates(x, y, crs, UTM)),
        crs=crs,
        transform=affine,
        **options,
    )
    layer = read_prepared_layer(tmp_path, name, f"crs = '{crs}'" if name.endswith(".grd") else "")
    assert_allclose(layer, evaluate_plane(layer["x"], layer["y"]).T, atol=0.02)


def test_resampling_of_measurements_classes_and_missing_values(tmp_path):
    codes = np.tile(np.array([1, 9, 9], np.int16), (300, 50))
    codes[:30] = -9999
    write_raster(tmp_path / "half.tif", codes, 10)
    classes = read_prepared_layer(tmp_path, "half.tif")
    measurements = read_prepared_layer(tmp_path, "half.tif", "kind = 'measurement'")
    assert (get_value_at(classes, 100, 100), get_value_at(measurements, 100, 100)) == pytest.approx(
        (9, 19 / 3)
    )
    assert measurements.attrs["coverage"] == classes.attrs["coverage"] == 0.45
    filled = read_prepared_layer(tmp_path, "half.tif", "missing_as = 0")
    assert_array_equal(
        [get_value_at(filled, 100, 2900), get_value_at(filled, 2900, 2900)], [0, np.nan]
    )


@pytest.mark.parametrize(("kind", "fill"), [(np.uint16, 65535), (np.int32, -(2**31))])
def test_undeclared_integer_fill_value_is_missing(tmp_path, kind, fill):
    values = np.tile(np.arange(3000, 3100, dtype=kind), (100, 1))
    values[:25] = fill
    write_raster(tmp_path / "filled.tif", values)
    assert read_prepared_layer(tmp_path, "filled.tif").attrs["coverage"] == 0.75


def test_changed_header_invalidates_the_cache_and_invalid_rasters_are_refused(tmp_path):
    write_raster(tmp_path / "a.dat", np.full((100, 100), 2.5), driver="ENVI")
    assert read_prepared_layer(tmp_path, "a.dat").attrs["coverage"] == 1
    header = tmp_path / "a.hdr"
    header.write_text(header.read_text().replace(str(WEST), str(WEST + 1500)))
    assert read_prepared_layer(tmp_path, "a.dat").attrs["coverage"] == 0.5
    write_raster(tmp_path / "far.tif", np.ones((9, 9)), corner=(500_000, NORTH))
    write_raster(tmp_path / "bare.tif", np.ones((9, 9)), crs=None)
    write_raster(tmp_path / "two.tif", np.arange(2.0)[:, None, None] * np.ones((9, 9)))
    (tmp_path / "linked.tif").write_text('<VRTDataset rasterXSize="9" rasterYSize="9"/>')
    for name, message in (
        ("far.tif", "around longitude -117.00"),
        ("bare.tif", "no coordinate system"),
        ("two.tif", "Say which one"),
        ("linked.tif", "cannot be read"),
    ):
        with pytest.raises(InputError, match=message):
            read_prepared_layer(tmp_path, name)
    assert read_prepared_layer(tmp_path, "two.tif", "band = 2").attrs["least"] == 1


def test_prepared_layer_from_points_polygons_and_lines(tmp_path):
    east, north = np.random.default_rng(0).uniform(300, 2700, (2, 500))
    longitude, latitude = transform_coordinates(WEST + east, SOUTH + north, UTM)
    table = pd.DataFrame(
        {"lon": longitude, "lat": latitude, "mGal": evaluate_plane(WEST + east, SOUTH + north)}
    )
    table.to_csv(tmp_path / "gravity.csv")
    layer = read_prepared_layer(tmp_path, "gravity.csv", "column = 'mgal'")
    assert abs(layer - evaluate_plane(layer["x"], layer["y"])).max() < 0.21
    assert 0.6 < layer.attrs["coverage"] < 0.66

    boxes = translate_to_site([shapely.box(600, 600, 900, 900), shapely.box(0, 0, 1500, 3000)])
    write_shapes(tmp_path / "rocks.gpkg", boxes, rock=["tuff", "basalt"])
    rocks = read_prepared_layer(tmp_path, "rocks.gpkg", "column = 'rock'\nkind = 'classes'")
    assert_array_equal(
        [get_value_at(rocks, offset_m, offset_m) for offset_m in (100, 700, 2000)], [1, 2, np.nan]
    )
    assert [
        get_value_at(read_prepared_layer(tmp_path, "rocks.gpkg"), offset_m, offset_m)
        for offset_m in (700, 2025)
    ] == [
        0,
        525,
    ]
    write_shapes(tmp_path / "dikes.geojson", build_lines([(0, -100), (3000, -100)]), "EPSG:4326")
    assert get_value_at(read_prepared_layer(tmp_path, "dikes.geojson"), 1500, 15) == pytest.approx(
        115, abs=0.1
    )
