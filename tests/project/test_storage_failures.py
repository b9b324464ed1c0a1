"""No fault loses the project, or leaves a stale or partial result."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fumarole import InputError
from fumarole.ingest import entries, roles
from fumarole.io.cache_directory import get_cache_directory
from fumarole.project.cache import clear_memory_cache
from fumarole.project.config import open_project
from fumarole.project.editing import create_project, edit_project_file, update_section
from fumarole.workflows.motion.forecast import MotionForecast
from fumarole.workflows.operations.reports import ProjectOperations
from fumarole.workflows.scenarios.scenario import Scenario
from fumarole.workflows.scenarios.storage import ScenarioStore
from fumarole.workflows.session import ProjectSession
from tests.support.browser import REPOSITORY_ROOT
from tests.support.faults import RESULT, WRITES
from tests.support.input_files import write_points, write_report

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")


def create_project_with_scenario(directory):
    file = create_project(directory, "Field")
    ScenarioStore(open_project(file)).save(Scenario(name="Plan"))
    return file


def read_visible_sizes(directory):
    """Return the size of each file, apart from hidden drafts and locks, which are never read."""
    names = [path.relative_to(directory) for path in directory.rglob("*") if path.is_file()]
    visible_names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    return {name: len((directory / name).read_bytes()) for name in visible_names}


def run_with_fault(fault, write, directory):
    command = [sys.executable, "-m", "tests.support.faults", directory, write, fault]
    return subprocess.run(
        command, cwd=REPOSITORY_ROOT, check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("FUMAROLE_CACHE_DIR", str(tmp_path / "project" / ".cache"))
    return create_project_with_scenario(tmp_path / "project")


@pytest.mark.parametrize("write", WRITES)
def test_kill_during_write_leaves_old_or_new_state(tmp_path, write):
    directories = [
        create_project_with_scenario(tmp_path / f"{step:02}").parent for step in range(60)
    ]
    old = read_visible_sizes(create_project_with_scenario(tmp_path / "warm-up").parent)
    step_count = int(run_with_fault("kill", write, tmp_path))
    assert step_count > 4
    new = read_visible_sizes(directories[step_count])
    assert (new == old) is (write == "cache")
    for directory in directories[:step_count]:
        assert read_visible_sizes(directory) in (old, new)
        retried = WRITES[write](directory) if read_visible_sizes(directory) == old else None
        assert read_visible_sizes(directory) == new
        assert write != "cache" or retried.identical(RESULT)


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize(
    ("fault", "cause"), [("full", "File too large"), ("read-only", "Read-only file system")]
)
def test_full_or_read_only_disk_is_reported(file, write, fault, cause):
    before = read_visible_sizes(file.parent)
    message = run_with_fault(fault, write, file.parent)
    # A result that cannot be cached is simply not cached.
    assert message == "" if write == "cache" else f"cannot be written: {cause}" in message
    assert read_visible_sizes(file.parent) == before
    assert not list(file.parent.glob(".cache/results/[!.]*"))


@pytest.mark.parametrize("corruption", ["cut", "flip", "empty"])
def test_corrupt_cache_gives_same_results(file, corruption):
    def compute_results():
        clear_memory_cache()
        project = open_project(file)
        forecast = MotionForecast(ProjectSession(project).get_analysis())
        return forecast.get_maps(12), ProjectOperations(project).get_monthly_drivers()

    entries.add_entry(file, roles.MOTION, (write_points(file.parent / "track.csv"),))
    entries.add_entry(file, roles.OPERATIONS, (write_report(file.parent / "report.csv"),))
    expected = compute_results()
    cache_files = [path for path in get_cache_directory().rglob("*") if path.is_file()]
    assert len(cache_files) > 3
    for path in cache_files:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 4
        path.write_bytes(
            {"cut": content[: len(content) // 2], "flip": content}.get(corruption, b"")
        )
    assert all(
        result.equals(other) for result, other in zip(compute_results(), expected, strict=True)
    )


def test_concurrent_edits_are_all_saved(file):
    def add_well_and_scenario(index):
        entries.add_entry(file, roles.WELLS, (file.parent / f"{index}.csv",))
        ScenarioStore(open_project(file)).save(Scenario(name=str(index)))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_well_and_scenario, range(16)))
    project = open_project(file)
    assert sorted(int(well.path.stem) for well in project.wells) == list(range(16))
    assert len(ScenarioStore(project).by_name) == 17


def test_edit_of_outdated_entry_is_refused(file):
    entries.add_entry(file, roles.MOTION, (file.parent / "track.csv",))
    (outdated_entry,) = entries.list_entries(open_project(file))
    entries.change_entry(file, outdated_entry, unit="cm")
    with pytest.raises(InputError, match="Someone else has just changed"):
        entries.change_entry(file, outdated_entry, unit="m")
    assert open_project(file).motion[0].unit == "cm"


def test_external_save_during_edit_is_preserved(file):
    def edit_meanwhile():
        with edit_project_file(file) as document:
            document["name"] = "From the page"
            file.write_text('format = 1\nname = "By hand"\n')

    with pytest.raises(InputError, match="saved by another program"):
        edit_meanwhile()
    update_section(file, None, {"about": "later"})
    assert (open_project(file).name, open_project(file).about) == ("By hand", "later")
