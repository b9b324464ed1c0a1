"""An asset's result must not depend on its size, its name, other assets or a stray vertex."""

import json

import numpy as np
import pytest

from fumarole import InputError
from fumarole.common.geo import Box, build_geojson_feature
from fumarole.motion.stations import remove_stray_vertices, sample_geometry
from fumarole.workflows.map_features import build_overlays
from fumarole.workflows.motion.assets import EXTREME_GROUND_NAME
from fumarole.workflows.scenarios.analysis import ScenarioAnalysis
from tests.support.pumped_field import write_pumped_project
from tests.workflows.motion.test_assets import (
    convert_offsets_to_coordinates,
    make_bowl_motion,
    make_square_polygon,
    write_asset_project,
)

PIPE = convert_offsets_to_coordinates((0, 1500), (2500, 1500), (4000, 1500))
SCENE = Box(-119.1, 39.7, -118.9, 39.9)


def compute_ranking(assets):
    return assets.build_ranking(24, 30).set_index("asset")


def test_ranking_ignores_stray_vertices(tmp_path):
    (ring,) = make_square_polygon(2000, 1500, 900)
    shapes = [
        ("Pipe", "LineString", PIPE),
        ("Zero first", "LineString", [[0, 0], *PIPE]),
        ("Zero inside", "LineString", [PIPE[0], [0, 0], *PIPE[1:]]),
        ("Mostly zeros", "LineString", [*PIPE, *[[0, 0]] * 4]),
        ("Lost sign", "MultiLineString", [[*PIPE, [-PIPE[2][0], PIPE[2][1]]]]),
        ("Plant", "Polygon", [ring]),
        *((f"Plant {n}", "Polygon", [[*ring[:n], [0, 0], *ring[n:]]]) for n in range(1, 5)),
    ]
    assets = write_asset_project(tmp_path, make_bowl_motion(), shapes)
    ranking = compute_ranking(assets)
    assert ranking["expected"].tolist() == pytest.approx([-40] * len(shapes), abs=2)
    assert not ranking["unseen"].any()
    assert ranking["along_m"].dropna().tolist() == pytest.approx([2000] * 5, abs=110)
    assert [note.source for note in assets.notes if "1,000 km" in note.text] == ["assets.geojson"]
    assert "[0.0, 0.0]" not in json.dumps(build_overlays(assets.analysis.project))


@pytest.mark.parametrize(
    "coordinates",
    [
        [[60, 55], [60.01, 55], [45, 54], [30, 52], [14, 54]],
        [[-119, 39], [-90, 30]],
        [[0, 0], [1.5, 0.5], [2, 2]],
        [[179.9, -16], [-179.9, -16], [-179.8, -16]],
    ],
    ids=["continental", "two vertices", "near the origin", "antimeridian"],
)
def test_remove_stray_vertices_keeps_valid_lines(coordinates):
    line = {"type": "LineString", "coordinates": coordinates}
    assert remove_stray_vertices(line) == (line, 0)


def test_ranking_finds_bowl_under_assets_far_larger_than_scene(tmp_path):
    distant_lines = [[[-110 + n, 30], [-110 + n, 45]] for n in range(8)]
    state = [[[-122, 36], [-114, 36], [-114, 43], [-122, 43], [-122, 36]]]
    shapes = [("Network", "MultiLineString", [*distant_lines, PIPE]), ("State", "Polygon", state)]
    ranking = compute_ranking(write_asset_project(tmp_path, make_bowl_motion(), shapes))
    assert ranking["expected"].tolist() == pytest.approx([-40, -40], abs=2)
    state_area_km2 = 8 * 111.3 * np.cos(np.radians(39.5)) * 7 * 111
    seen_area_km2 = (1 - ranking.loc["State", "unseen"]) * state_area_km2
    assert seen_area_km2 == pytest.approx(4.1 * 3.1, rel=0.15)


def test_asset_notes_name_polygon_sampled_at_wider_spacing(tmp_path, monkeypatch):
    monkeypatch.setattr("fumarole.motion.stations._MAX_MESH_POINTS", 9)
    assets = write_asset_project(
        tmp_path, make_bowl_motion(), [("Basin", "Polygon", make_square_polygon(2000, 1500, 1500))]
    )
    assert "Basin is so large that it is read only every 1,0" in assets.notes[0].text


def test_sample_geometry_crosses_antimeridian_the_short_way():
    line = {"type": "LineString", "coordinates": [[179.99, 0], [-179.99, 0]]}
    assert sample_geometry(line, 200, SCENE).stations.along_m[-1] == pytest.approx(2226, rel=0.01)


def test_sample_geometry_accepts_degenerate_and_nested_parts():
    point = [-119, 39.8]
    members = [
        {"type": "LineString", "coordinates": [point, point]},
        {"type": "Polygon", "coordinates": [[point] * 4]},
        {"type": "GeometryCollection", "geometries": [{"type": "LineString", "coordinates": []}]},
    ]
    collection = {"type": "GeometryCollection", "geometries": members}
    assert sample_geometry(collection, 200, SCENE).stations.longitude == pytest.approx([-119] * 2)


def test_listed_assets_keep_distinct_names_in_any_order(tmp_path):
    names = ["Pad (3)", "Pad", "Pad", "Pad", "Pad (4)", "Pad (5)", EXTREME_GROUND_NAME]
    shapes = [
        (name, "Point", convert_offsets_to_coordinates((100 * n, 0))[0])
        for n, name in enumerate(names)
    ]
    listed_names = [
        asset.name
        for asset in write_asset_project(tmp_path, make_bowl_motion(), shapes).definitions
    ]
    assert len({*listed_names, EXTREME_GROUND_NAME}) == len(names) + 1
    assert [listed_names[n] for n in (0, 1, 4, 5)] == [names[n] for n in (0, 1, 4, 5)]


@pytest.mark.parametrize("house_settings", ["", "tolerance_mm = 25\n"])
def test_strict_asset_is_ranked_among_many_that_sink_more(tmp_path, monkeypatch, house_settings):
    monkeypatch.setattr("fumarole.workflows.motion.assets.MAX_RANKED_ASSETS", 5)
    write_pumped_project(tmp_path)
    dam = build_geojson_feature(
        "Dam", {"type": "Point", "coordinates": convert_offsets_to_coordinates((2800, 1500))[0]}
    )
    (tmp_path / "dam.geojson").write_text(json.dumps(dam))
    houses = [
        (f"House {n}", "Point", convert_offsets_to_coordinates((2000 + 40 * n, 1500))[0])
        for n in range(12)
    ]
    houses.append(("Remote house", "Point", convert_offsets_to_coordinates((9000, 9000))[0]))
    sections = (
        '[[assets]]\npath = "dam.geojson"\ntolerance_mm = 2\n[[operations]]\npath = "made.csv"'
    )
    assets = write_asset_project(tmp_path, make_bowl_motion(), houses, house_settings + sections)
    ranking = compute_ranking(assets)
    assert ranking.index[0] == "Dam"
    assert "House 11" not in ranking.index

    scenario_analysis = ScenarioAnalysis(assets.analysis)
    assert scenario_analysis.get_asset("House 11").unseen_fraction == 0
    with pytest.raises(InputError, match="InSAR sees no part of 'Remote house'"):
        scenario_analysis.get_asset("Remote house")
    with pytest.raises(InputError, match="no asset named 'Barn'"):
        scenario_analysis.get_asset("Barn")
