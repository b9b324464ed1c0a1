"""Duplicates, refusals and undoable changes of a project's entries."""

import datetime
import json

import numpy as np
import pytest
import rasterio

from fumarole import InputError
from fumarole.ingest import entries, importing, roles
from fumarole.ingest.dismissals import dismiss_files, restore_files
from fumarole.ingest.references import save_reference
from fumarole.ingest.series import save_answers
from fumarole.ingest.summaries import summarize_entry
from fumarole.ingest.unused import list_roles
from fumarole.workflows.motion.tracks import read_track
from tests.support.input_files import write_points

WELLS = "well,longitude,latitude\nA,5.0,52.0\nB,5.01,52.0\n"
LINE = {"type": "LineString", "coordinates": [[5, 52], [5.01, 52]]}
PIPELINE = json.dumps({"type": "Feature", "properties": {"name": "P"}, "geometry": LINE})


def create_raster(value=1.0):
    transform = rasterio.Affine(0.001, 0, 5, 0, -0.001, 52.02)
    profile = {"width": 20, "height": 20, "count": 1, "dtype": "float32", "crs": "EPSG:4326"}
    with rasterio.MemoryFile() as file:
        with file.open(driver="GTiff", transform=transform, **profile) as raster:
            raster.write(value * np.arange(400, dtype="float32").reshape(1, 20, 20))
        return file.read()


def add_site(driver, name="North"):
    driver.upload_files({"gravity.tif": create_raster()})
    importing.add_with_role(driver.file, driver.list_unused()[-1], roles.LAYER, name)


@pytest.mark.parametrize(("name", "content"), [("wells.csv", WELLS), ("pipe.geojson", PIPELINE)])
@pytest.mark.parametrize("prefix", ["", "copy of "])
def test_identical_file_is_not_added_twice(driver, name, content, prefix):
    driver.upload_files({name: content})
    assert "is already here" in driver.upload_files({prefix + name: content})
    assert len(driver.entries) == 1
    assert driver.list_unused() == []


def test_identical_file_is_refused_for_the_same_role_only(driver):
    driver.upload_files({"a.geojson": PIPELINE, "b.geojson": PIPELINE})
    first, second = driver.list_unused()
    importing.add_with_role(driver.file, first, roles.ASSETS)
    with pytest.raises(InputError, match=r"already here, as a\.geojson"):
        importing.add_with_role(driver.file, second, roles.ASSETS)
    importing.add_with_role(driver.file, second, roles.FAULTS)


def test_tracks_whose_names_differ_by_a_number_are_both_added(driver, tmp_path):
    for name, date_count in (
        ("orbit_022.csv", 60),
        ("orbit_117.csv", 61),
        ("orbit_117 v2.csv", 62),
    ):
        importing.import_files(driver.file, write_points(tmp_path / name, date_count))
    assert [track.label for track in driver.project.motion] == ["orbit_022", "orbit_117"]


def test_updated_track_that_states_its_unit_does_not_inherit_another(driver, tmp_path):
    driver.upload_files({"track.csv": write_points(tmp_path / "1.csv", unit="").read_bytes()})
    save_answers(driver.file, driver.entries[0], {"unit": "cm"})
    centimetres = read_track(driver.project.motion[0])
    driver.upload_files({"track.csv": write_points(tmp_path / "2.csv", 63).read_bytes()})
    driver.confirm_update()
    np.testing.assert_allclose(read_track(driver.project.motion[0])[:60] * 10, centimetres, 1e-5)


@pytest.mark.parametrize(
    "initial_text", ["", "sites = []\n", "sites = [{name = 'X', like = 'x'}]\n"]
)
def test_site_can_be_added_after_the_only_one_is_removed(driver, initial_text):
    driver.file.write_text(driver.file.read_text() + initial_text)
    add_site(driver)
    for site in driver.project.sites:
        entries.remove_site(driver.file, site.name)
    add_site(driver, "South")
    assert [(site.name, len(site.layers)) for site in driver.project.sites] == [("South", 1)]


def test_restored_site_equals_the_removed_one(driver):
    add_site(driver)
    entries.add_entry(driver.file, roles.TRACES, (driver.file.parent / "faults.gpkg",), "North")
    expected = driver.project.sites
    entries.restore_site(driver.file, entries.remove_site(driver.file, "North"))
    assert driver.project.sites == expected


def test_two_dated_rasters_can_be_site_layers(driver):
    driver.upload_files(
        {"heat_20200101.tif": create_raster(), "heat_20210101.tif": create_raster(2)}
    )
    for _ in range(2):
        source = next(source for source in driver.list_unused() if source.kind == "raster")
        importing.add_with_role(driver.file, source, roles.LAYER, "North")
    assert [entry.role for entry in driver.entries] == [roles.LAYER, roles.LAYER, roles.GRID]
    assert driver.list_unused() == []


def test_every_folder_of_a_kml_becomes_a_zone(driver):
    kml_folders = "".join(
        f"<Folder><name>{name}</name><Placemark><Polygon><outerBoundaryIs><LinearRing><coordinates>"
        f"{west},52.001 {west + 0.002},52.001 {west},52.003 {west},52.001"
        "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Folder>"
        for name, west in (("park", 5.001), ("town", 5.01))
    )
    add_site(driver)
    kml = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{kml_folders}</Document></kml>'
    driver.upload_files({"zones.kml": kml})
    importing.add_with_role(driver.file, driver.list_unused()[0], roles.EXCLUDED, "North")
    zones = [entry for entry in driver.entries if entry.role is roles.EXCLUDED]
    boxes = np.array([summarize_entry(driver.project, zone).metadata.bounds for zone in zones])
    assert (boxes[:, 0].min(), boxes[:, 2].max()) == pytest.approx((5.001, 5.012))


def test_lone_shp_names_its_missing_parts_and_can_be_dismissed(driver):
    assert ".shx and .dbf did not come" in driver.upload_files({"wells.shp": b"\0\0\x27\x0a"})
    (source,) = driver.list_unused()
    dismiss_files(driver.file, source.paths)
    assert driver.list_unused() == []
    restore_files(driver.file, source.paths)
    assert driver.list_unused() == [source]


def test_overlong_names_are_shortened_or_refused(driver):
    assert "is added as: well positions" in driver.upload_files({"w" * 300 + ".csv": WELLS})
    with pytest.raises(InputError, match="up to 80 characters"):
        add_site(driver, "s" * 300)


def test_table_with_unknown_headings_can_be_declared_a_catalog(driver):
    driver.upload_files({"x.csv": "a,b,c,d\n2020-01-01 01:00,38.1,-122.5,2.0\n"})
    for entry in driver.entries:
        entries.remove_entry(driver.file, entry)
    assert roles.CATALOG in list_roles(driver.list_unused()[0])


@pytest.mark.parametrize(
    ("changes", "track"),
    [
        ({"longitude": 40.0}, "west"),
        ({"longitude": 5.0}, "east"),
        ({"date": datetime.date(1999, 1, 1)}, "west"),
    ],
)
def test_reference_that_a_track_cannot_use_is_refused(driver, tmp_path, changes, track):
    for name, west in (("west", 5.0), ("east", 5.009)):
        importing.import_files(driver.file, write_points(tmp_path / f"{name}.csv", west=west))
    save_reference(driver.file, {"longitude": 5.0095, "latitude": 52.0})
    expected = driver.project.reference
    with pytest.raises(InputError, match=f"the track {track}"):
        save_reference(driver.file, changes)
    assert driver.project.reference == expected
    save_reference(driver.file, {"longitude": None, "latitude": None})
    assert driver.project.reference.area is None


def test_restore_entry_recovers_settings_and_order_of_every_role(driver):
    add_site(driver)
    paths = tuple(driver.file.parent / name for name in ("a.csv", "b.csv", "c.csv"))
    for path in paths:
        entries.add_entry(driver.file, roles.OPERATIONS, (path,), unit="t")
        entries.add_entry(driver.file, roles.TRACES, (path,), "North")
    entries.add_entry(driver.file, roles.CATALOG, paths, files=[{"path": "a.csv", "crs": "4326"}])
    entries.add_entry(driver.file, roles.LABELS, paths[:1], "North")
    entries.add_entry(driver.file, roles.MASK, paths[:1], "North")
    expected = driver.project
    for entry in driver.entries:
        if entry.role is not roles.GRID:  # A site cannot be without its extent.
            index = entries.remove_entry(driver.file, entry)
            assert driver.project != expected
            entries.restore_entry(driver.file, entry, index)
            assert driver.project == expected
    with pytest.raises(InputError, match="already in the project"):
        entries.restore_entry(driver.file, driver.entries[0], 0)
