"""Maps, charts and sentences show the values that they are given."""

import base64
import io
import json

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
import xarray as xr
from PIL import Image
from pyproj import Transformer

from fumarole.common.canvas import MAX_CLICK_TARGETS, build_canvas
from fumarole.common.cells import build_grid, compute_cell_coordinates, compute_measured_mask
from fumarole.reports.lengths import LengthFormatter
from fumarole.reports.motion import charts
from fumarole.reports.motion.text import describe_headline
from fumarole.reports.plotting import maps, scales
from fumarole.workflows.motion.forecast import MotionForecast
from tests.support.planted import make_point_motion

DATES = pd.date_range("2020", periods=2)


def get_color_at_cell(motion, color_layer, cell):
    """Return the color that a web map shows at a cell's true position."""
    deck = maps.build_field_map(
        build_canvas(motion, compute_measured_mask(motion)), color_layer, maps.MapAnnotations({})
    )
    layer = json.loads(deck.to_json())["layers"][0]
    image = Image.open(io.BytesIO(base64.b64decode(layer["image"].split(",")[1]))).convert("RGB")
    project = Transformer.from_crs(4326, 3857, always_xy=True).transform
    (west, east), (south, north) = project(layer["bounds"][::2], layer["bounds"][1::2])
    x, y = project(*(axis[cell] for axis in compute_cell_coordinates(motion)))
    pixel = (x - west) / (east - west) * image.width, (north - y) / (north - south) * image.height
    return image.getpixel(tuple(map(int, pixel)))


@pytest.mark.parametrize(
    ("crs", "x", "y"),
    [
        ("EPSG:4326", np.linspace(-20, -16, 90), np.linspace(66, 62, 120)),
        ("EPSG:3035", 6e6 + 100.0 * np.arange(90), 2e6 - 100.0 * np.arange(120)),
    ],
)
def test_field_map_draws_cell_at_its_coordinates(crs, x, y):
    motion = build_grid(np.zeros((2, 120, 90)), x, y, crs, time=DATES)
    motion[1, 61, 17] = -5
    motion[1, 61, 19] = np.nan
    color_layer = scales.build_motion_layer(
        motion[1], "vertical", "", LengthFormatter(), limit_mm=4
    )
    sinking, still, missing = (
        get_color_at_cell(motion, color_layer, 61 * 90 + n) for n in (17, 18, 19)
    )
    assert (sinking, still, missing) == ((127, 39, 4), (248, 246, 242), scales.NO_DATA_RGB)


def test_field_map_rasterizes_many_points_and_limits_click_targets():
    longitude, latitude = np.random.default_rng(0).uniform(10, 10.2, (2, 20_000))
    motion = make_point_motion(
        np.tile(longitude - 10.1, (2, 1)), DATES, longitude=longitude, latitude=latitude
    )
    assert (
        MAX_CLICK_TARGETS / 2
        < build_canvas(motion, compute_measured_mask(motion)).sizes["target"]
        <= MAX_CLICK_TARGETS
    )
    color_layer = scales.build_motion_layer(
        motion[1], "vertical", "", LengthFormatter(), limit_mm=0.01
    )
    assert get_color_at_cell(motion, color_layer, longitude.argmin()) == (127, 39, 4)


@pytest.mark.parametrize(
    ("component", "values", "unit", "expected_text"),
    [
        ("vertical", (-41, -55, -28), "mm", "sink a further 41 mm (90% range: 28 to 55 mm)"),
        ("vertical", (50.8, 25.4, 76.2), "in", "rise a further 2.0 in (90% range: 1.0 to 3.0 in)"),
        ("vertical", (-2, -7, 3), "mm", "up to 7.0 mm, or as much as 3.0 mm the other way"),
        ("line_of_sight", (-41, -55, -28), "mm", "move away from the satellite a further 41 mm"),
    ],
)
def test_describe_headline_orients_interval_by_direction(component, values, unit, expected_text):
    fields = dict(zip(("expected", "lower", "upper"), values, strict=True))
    cell_forecast = xr.Dataset(
        fields, {"time": pd.Timestamp("2026-06-15")}, {"component": component, "level": 0.9}
    )
    sentence = describe_headline(cell_forecast, LengthFormatter(unit))
    assert sentence.startswith("By June 2026")
    assert expected_text in sentence
    assert ("sink" in sentence) == (component == "vertical" and values[0] < 0)


def test_charts_plot_input_in_selected_unit(demo):
    analysis = demo.get_analysis()
    forecast = MotionForecast(analysis)
    inches = LengthFormatter("in")
    cell = forecast.locate_extreme_cell(60)
    scores = forecast.get_scores().query("area == 'all cells'")
    fan = forecast.build_fan_table(cell.cell, 60)
    series = analysis.compute_cells_series(np.array([cell.cell]))
    profile = analysis.extract_profile(analysis.velocity["rate"], cell.location, 90)
    station = analysis.get_gnss_series(0)
    for figure, expected_values in (
        (charts.plot_fan(fan, "vertical", inches), fan["measured"].dropna() / 25.4),
        (charts.plot_series(series, "vertical", inches), series / 25.4),
        (charts.plot_profile(profile, "vertical", inches, ""), profile["value"] / 25.4),
        (
            charts.plot_station_series(station, "vertical", inches),
            station["gnss_aligned"] / 25.4,
        ),
        (charts.plot_errors(scores, inches), scores.query("model == 'forecast'")["rmse"] / 25.4),
        (charts.plot_coverage(scores, 0.9), 100 * scores["coverage"].dropna()),
    ):
        go.Figure(figure.to_dict())
        np.testing.assert_allclose(figure.data[0]["y"], expected_values)
    names = [trace["name"] for trace in charts.plot_fan(fan, "vertical", inches).data]
    assert names == ["Measured", "90% range", "90% range, untested", "Expected"]


def test_get_clicked_location_accepts_unnamed_layer(demo):
    canvas = demo.get_analysis().canvas
    named, unnamed = (
        maps.get_clicked_location(
            canvas, {"indices": {layer: [7]}, "objects": {layer: [[3, 4, "1.5"]]}}
        )
        for layer in ("cells 0", "null")
    )
    assert named == unnamed
    assert (
        named.latitude
        == compute_cell_coordinates(demo.get_analysis().motion)[1][canvas["targets"][7]]
    )


@pytest.mark.parametrize(
    ("unit", "limit_mm", "expected"),
    [
        ("mm", 12.5, "12.5 mm"),
        ("mm", 1500, "1,500 mm"),
        ("mm", 1.181102 * 25.4, "30 mm"),
        ("in", 1.25 * 25.4, "1.25 in"),
        ("in", 30, "1.18 in"),
    ],
)
def test_format_limit_keeps_typed_digits(unit, limit_mm, expected):
    assert LengthFormatter(unit).format_limit(limit_mm) == expected
