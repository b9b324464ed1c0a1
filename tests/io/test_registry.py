"""A format is added by one module, which this file plays, and one registry entry."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fumarole import InputError, read_catalog, read_motion, read_operations
from fumarole.ingest.discovery import discover_sources
from fumarole.ingest.entries import list_entries
from fumarole.ingest.importing import import_files
from fumarole.ingest.inspection import inspect_path
from fumarole.ingest.summaries import summarize_entry
from fumarole.io import registry
from fumarole.io.kinds import detect_kind
from fumarole.io.motion.layout import build_point_array
from fumarole.io.registry import FileFormat
from fumarole.io.sources import list_dependencies
from fumarole.io.tables import Table
from fumarole.project.config import open_project
from fumarole.project.editing import create_project
from tests.support.input_files import write_points, write_report


def read_levelling(path, options, crop):
    survey = json.loads(path.read_text())
    longitudes, latitudes = np.loadtxt(path.with_suffix(".marks.txt"), unpack=True)
    values = np.array(list(survey.values()), np.float32)
    times = pd.to_datetime(list(survey))
    points = build_point_array(values, times, (longitudes, latitudes), "EPSG:4326", {}, path.name)
    return points.assign_attrs(units=None, component="vertical")


def read_json_lines(path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return Table(path.name, pa.Table.from_pylist(rows))


NEW_FORMATS = (
    FileFormat(
        name="levelling",
        kind="motion",
        match=lambda probe: probe.suffix == ".lev",
        reader=f"{__name__}:read_levelling",
        suffixes=(".lev",),
        companions=("{stem}.marks.txt",),
    ),
    *(
        FileFormat(
            name=f"{kind} lines",
            kind=kind,
            match=lambda probe, key=key: probe.suffix == ".jsonl" and key in probe.head,
            reader=f"{__name__}:read_json_lines",
            suffixes=(".jsonl",),
        )
        for kind, key in (("operations", b"injection"), ("catalog", b"magnitude"))
    ),
)


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """A directory with a file in each of `NEW_FORMATS`, which are registered."""
    monkeypatch.setattr(registry, "FORMATS", (*registry.FORMATS, *NEW_FORMATS))
    survey = {"2020-01-01": [0, 0], "2020-02-01": [-1, -2], "2020-03-01": [-2, -5]}
    (tmp_path / "survey[1].lev").write_text(json.dumps(survey))
    (tmp_path / "survey[1].marks.txt").write_text("5.0 52.0\n5.1 52.1\n")
    (tmp_path / "plant.jsonl").write_text(
        '{"month": "2020-01", "injection (t)": "100"}\n'
        '{"month": "2020-02", "injection (t)": "50"}\n'
    )
    (tmp_path / "events.jsonl").write_text(
        '{"time": "2020-01-05T10:00:00", "latitude": "52", "longitude": "5", "magnitude": "1.5"}\n'
    )
    return tmp_path


def test_readers_open_registered_formats(directory):
    assert read_motion(directory / "survey[1].lev", unit="cm")[-1].to_numpy().tolist() == [-20, -50]
    assert read_operations(directory / "plant.jsonl")["amount"].tolist() == [100, 50]
    assert read_catalog(directory / "events.jsonl")["magnitude"].tolist() == [1.5]


def test_inspect_describes_registered_formats_and_checks_their_options(directory):
    facts = dict(inspect_path(directory / "survey[1].lev", unit="cm"))
    assert (facts["Kind"], facts["Unit in file"]) == ("ground motion (levelling)", "cm")
    facts = inspect_path(directory / "plant.jsonl")
    assert ("Amount", "injection: 150.00 t in all") in facts
    assert ("Note", "Read as operations lines.") in facts
    with pytest.raises(InputError, match="depth_unit does not apply"):
        inspect_path(directory / "survey[1].lev", depth_unit="km")


def test_discovery_offers_registered_formats_without_their_companions(directory):
    kinds = {source.name: source.kind for source in discover_sources(directory)}
    expected = {"survey[1].lev": "motion", "plant.jsonl": "operations", "events.jsonl": "catalog"}
    assert kinds == expected
    dependencies = list_dependencies(directory / "survey[1].lev")
    assert [path.name for path in dependencies] == ["survey[1].lev", "survey[1].marks.txt"]


def test_project_imports_registered_formats_and_asks_for_their_options(directory):
    project_file = create_project(directory)
    import_files(project_file, directory)
    project = open_project(project_file)
    summaries = {entry.name: summarize_entry(project, entry) for entry in list_entries(project)}
    required_options = {name: summary.required_option for name, summary in summaries.items()}
    assert required_options == {"survey[1].lev": "unit", "plant.jsonl": "", "events.jsonl": ""}
    assert summaries["plant.jsonl"].is_usable
    assert summaries["events.jsonl"].is_usable


def test_detect_kind_ignores_registry_order(directory, monkeypatch):
    write_points(directory / "track.csv")
    write_report(directory / "report.csv")
    paths = [directory / name for name in ("track.csv", "report.csv", "events.jsonl")]
    monkeypatch.setattr(registry, "FORMATS", registry.FORMATS[::-1])
    assert list(map(detect_kind, paths)) == ["motion", "operations", "catalog"]


def test_find_format_rejects_two_matches_of_equal_specificity(directory):
    (directory / "both.jsonl").write_text('{"injection": "1", "magnitude": "2"}\n')
    with pytest.raises(InputError, match="both catalog lines and operations lines"):
        registry.find_format(directory / "both.jsonl")
