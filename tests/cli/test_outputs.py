"""Commands replace only their own earlier outputs, and replace them as one set."""

import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import typer
from typer.testing import CliRunner

from fumarole import InputError
from fumarole.cli import cli
from fumarole.cli.output import collect_outputs, stage_outputs
from fumarole.common.cells import build_grid
from fumarole.io import renames
from fumarole.io.atomic import create_temporary_directory
from fumarole.io.inputs import would_change_input
from fumarole.io.writers.exports import encode_geopackage, encode_kml
from fumarole.io.writers.map_exports import encode_geotiff
from fumarole.reports.files import merge_files
from fumarole.reports.plotting.plots import render_report_html
from tests.support.input_files import write_points

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and modes")
TABLE = pd.DataFrame({"longitude": [1.0], "latitude": [2.0], "name": ["a"]})
GRID = build_grid(np.ones((2, 2)), np.array([1.0, 2]), np.array([2.0, 1]), "EPSG:4326")


def run_command(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).output


def write_outputs(contents, output_directory, *, overwrite=False):
    files = {name: content.__bytes__ for name, content in contents.items()}
    with collect_outputs(overwrite=overwrite):
        stage_outputs(files, output_directory)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def test_every_command_with_an_output_directory_is_guarded():
    commands = typer.main.get_command(cli).commands
    options = {name: {option.name for option in commands[name].params} for name in commands}
    unguarded = [name for name in options if options[name] & {"out", "overwrite"} == {"out"}]
    assert unguarded == ["sample"]  # It accepts only an empty directory.


@pytest.mark.parametrize(
    "route", ["argument", "project", "unused project file", "other project", "symlink"]
)
def test_command_refuses_to_replace_input_even_with_overwrite(tmp_path, route):
    source = write_points(tmp_path / "withheld_errors.csv")
    options = ["--unit", "mm"]
    if route == "symlink":
        source = tmp_path / "link.csv"
        source.symlink_to("withheld_errors.csv")
    elif route != "argument":
        write_points(tmp_path / "track.csv")
        motion_name = "track.csv" if route == "unused project file" else source.name
        (tmp_path / "fumarole.toml").write_text(
            f'format = 1\n[[motion]]\npath = "{motion_name}"\nunit = "mm"\n'
            '[catalog]\npath = ["other.csv", "withheld_errors.csv"]\n'
        )
        source = tmp_path / "track.csv" if route == "other project" else tmp_path
        options = []
    files_before = read_files(tmp_path)
    with pytest.raises(InputError, match="would change the input"):
        run_command("augment", source, *options, "--out", tmp_path, "--overwrite")
    assert read_files(tmp_path) == files_before


def test_command_replaces_its_own_outputs_after_options_change(tmp_path):
    source = write_points(tmp_path / "track.csv")
    run_command("augment", source, "--unit", "mm", "--out", tmp_path)
    run_command("augment", source, "--unit", "mm", "--out", tmp_path, "--inches")
    assert "spline_in" in pd.read_csv(tmp_path / "withheld_errors.csv")
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("input_name", "output_name", "expected"),
    [
        ("reports/*.csv", "reports/monthly.csv", True),
        ("reports/2020_*.csv", "reports/monthly.csv", False),
        ("reports", "reports/monthly.csv", True),
        ("reports", "reports/brief.html", False),
        ("reports", "reports/results/monthly.csv", False),
        ("reports/2020_1.csv", "cube.zarr/../reports/2020_1.csv", True),
        ("cube.zarr", "cube.zarr/results/monthly.csv", True),
        ("cube.zarr/notes.csv", "cube.zarr", True),
        ("missing.csv", "missing.csv", True),
    ],
)
def test_would_change_input_covers_patterns_and_directories(
    tmp_path, input_name, output_name, expected
):
    for name in ("reports/2020_1.csv", "cube.zarr/zarr.json"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert would_change_input(tmp_path / output_name, tmp_path / input_name) is expected


ENCODERS = {
    "a.csv": lambda value: f'"x"\n{value}\n'.encode(),
    "a.tif": lambda value: encode_geotiff((GRID * value).to_dataset(name="band"), {}),
    "a.gpkg": lambda value: encode_geopackage(TABLE.assign(value=value), "layer", {}),
    "a.kml": lambda value: encode_kml(TABLE, "layer", shapely.points([[value, 0]]), "EPSG:4326"),
    "a.html": lambda value: render_report_html(str(value), [], []).encode(),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_output_from_another_computer_is_replaced(tmp_path, name):
    (tmp_path / name).write_bytes(ENCODERS[name](1))
    new_content = ENCODERS[name](2)
    write_outputs({name: new_content}, tmp_path)
    assert read_files(tmp_path) == {name: new_content}


@pytest.mark.parametrize("name", ENCODERS)
def test_users_file_is_replaced_only_with_overwrite(tmp_path, name):
    contents = {"first.csv": b"new", name: ENCODERS[name](1)}
    write_outputs({name: contents[name]}, tmp_path)
    (tmp_path / name).write_bytes(b"x\n<title>Field notes</title>")
    files_before = read_files(tmp_path)
    with pytest.raises(InputError, match="not an earlier result"):
        write_outputs(contents, tmp_path)
    assert read_files(tmp_path) == files_before
    write_outputs(contents, tmp_path, overwrite=True)
    assert read_files(tmp_path) == contents


def test_users_valid_gis_files_are_not_taken_for_outputs(tmp_path):
    import geopandas

    GRID.rio.to_raster(tmp_path / "a.tif")
    layer = geopandas.GeoDataFrame(TABLE, geometry=shapely.points([[1, 2]]), crs="EPSG:4326")
    layer.to_file(tmp_path / "a.kml", layer="leases")
    (tmp_path / "a.gpkg").write_bytes(ENCODERS["a.gpkg"](1))
    layer.to_file(tmp_path / "a.gpkg", layer="added_by_user")
    for name in ("a.tif", "a.kml", "a.gpkg"):
        with pytest.raises(InputError, match="not an earlier result"):
            write_outputs({name: ENCODERS[name](1)}, tmp_path)


def test_users_directory_is_never_replaced(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        write_outputs({"a.zarr": b""}, tmp_path, overwrite=True)


def test_colliding_names_are_numbered(tmp_path):
    with collect_outputs(overwrite=False):
        stage_outputs(merge_files({"é.csv": lambda: b"1"}, {"é.csv": lambda: b"2"}), tmp_path)
        stage_outputs({"E\u0301.csv": lambda: b"3"}, tmp_path)
    assert read_files(tmp_path) == {"é.csv": b"1", "é-2.csv": b"2", "E\u0301-3.csv": b"3"}


KILLED_COMMAND = """
import os, signal, subprocess, sys
from pathlib import Path
from fumarole.cli.output import collect_outputs, stage_outputs

def kill(*_):
    os.killpg(0, signal.SIGKILL)

files = {name: lambda: b"x\\nnew" for name in ("a.csv", "b.csv", "c.csv")}
if sys.argv[2] == "drafting":
    files["c.csv"] = kill
else:
    subprocess.Popen.communicate = kill
with collect_outputs(overwrite=False):
    stage_outputs(files, Path(sys.argv[1]))
"""


@posix_only
@pytest.mark.parametrize(("phase", "expected"), [("drafting", b"x\nold"), ("moving", b"x\nnew")])
def test_kill_leaves_old_or_new_output_set(tmp_path, phase, expected):
    names = ["a.csv", "b.csv", "c.csv"]
    write_outputs(dict.fromkeys(names, b"x\nold"), tmp_path)
    command = [sys.executable, "-c", KILLED_COMMAND, tmp_path, phase]
    assert subprocess.run(command, start_new_session=True).returncode == -signal.SIGKILL
    deadline = time.monotonic() + 20
    while phase == "moving" and any(tmp_path.glob(".*/new/*")) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert read_files(tmp_path) == dict.fromkeys(names, expected)


@pytest.mark.parametrize("failing_move_index", range(4))
def test_locked_file_rolls_back_all_moves(tmp_path, monkeypatch, failing_move_index):
    directories = [tmp_path / name for name in ("new", "output", "backup")]
    for directory in directories:
        directory.mkdir()
    for name in "ab":
        (tmp_path / "new" / name).write_bytes(b"new")
        (tmp_path / "output" / name).write_bytes(b"old")
    sources = []

    def replace(source, target):
        sources.append(source)
        if len(sources) == failing_move_index + 1:
            raise PermissionError
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(renames, "RETRY_DELAYS_SECONDS", ())
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(PermissionError):
        renames.move_all_entries(*directories)
    assert read_files(tmp_path / "output") == {"a": b"old", "b": b"old"}


@posix_only
def test_drafts_and_outputs_have_default_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain" / "a.csv").touch()
    write_outputs({"a.csv": b"x"}, tmp_path)
    assert (tmp_path / "a.csv").stat().st_mode == (tmp_path / "plain" / "a.csv").stat().st_mode
    with create_temporary_directory(tmp_path) as draft_directory:
        modes = [
            stat.S_IMODE(path.stat().st_mode) for path in (draft_directory, tmp_path / "plain")
        ]
    assert modes[0] == modes[1]


@posix_only
def test_full_disk_is_one_line_and_keeps_old_outputs(tmp_path):
    import resource

    source = write_points(tmp_path / "track.csv")
    (tmp_path / "forecast.csv").write_bytes(b"old")
    files_before = read_files(tmp_path)
    process = subprocess.run(
        [sys.executable, "-m", "fumarole", "forecast", source, "--out", tmp_path, "--overwrite"],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert process.returncode == 1
    assert process.stderr.decode().splitlines() == [
        f"Error: {tmp_path / 'forecast.html'} cannot be written: File too large."
    ]
    assert read_files(tmp_path) == files_before
