"""Background jobs and stored runs, with real processes."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from fumarole import InputError
from fumarole.io.writers.datasets import load_dataset
from fumarole.project import jobs
from fumarole.project.jobs import Job, JobRequest, list_jobs
from tests.support.browser import REPOSITORY_ROOT
from tests.support.tasks import PausingRun


class PausingJob(NamedTuple):
    job: Job
    request: JobRequest
    output_directory: Path

    def start(self):
        return self.job.start(self.request)

    def resume(self):
        (self.output_directory / "continue").touch()


@pytest.fixture
def queue_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY_ROOT), prepend=os.pathsep)
    yield tmp_path / "jobs"
    for job in list_jobs(tmp_path / "jobs"):
        job.cancel()


@pytest.fixture
def paused_run(queue_directory, tmp_path):
    (tmp_path / "input").write_text("first")
    run = PausingRun(tmp_path)
    assert run.start()
    wait_until(run.job, is_paused)
    yield run
    run.job.cancel()
    wait_until(run.job, has_ended)
    run.job.dismiss()


def create_pausing_job(queue_directory, name):
    output_directory = queue_directory.parent / name
    arguments = {"directory": str(output_directory)}
    request = JobRequest("tests.support.tasks:write_result_in_two_steps", arguments, name, "owner")
    return PausingJob(Job(queue_directory / name), request, output_directory)


def wait_until(job, condition):
    for _ in range(3000):
        status = job.get_status()
        if condition(status):
            return status
        time.sleep(0.02)
    raise TimeoutError(status)


def is_paused(status):
    return status.fraction == 0.5


def has_ended(status):
    return not status.is_active


def test_concurrent_starts_launch_one_process(queue_directory):
    pausing = create_pausing_job(queue_directory, "one")
    job, request, output_directory = pausing
    assert job.get_status().state == "absent"
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: Job(job.directory).start(request), range(4))) == 1
    assert wait_until(job, is_paused)[:3] == ("running", 0.5, "Waiting")
    assert job.get_status().curve == [3, 2, 1]
    pausing.resume()
    assert wait_until(job, has_ended).state == "done"
    assert (output_directory / "result").read_text() == "complete"
    assert len((output_directory / "process_ids").read_text().split()) == 1


def test_job_continues_after_its_parent_process_exits(queue_directory):
    pausing = create_pausing_job(queue_directory, "one")
    job = pausing.job
    code = (
        "from fumarole.project.jobs import *; "
        f"Job(Path({str(job.directory)!r})).start({pausing.request!r})"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert list_jobs(queue_directory, "owner") == [job]
    assert list_jobs(queue_directory, "another") == []
    wait_until(job, is_paused)
    pausing.resume()
    assert wait_until(job, has_ended).state == "done"


def test_queue_is_first_in_first_out_and_bounded(queue_directory, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_QUEUED_JOBS", 2)
    first, second, third, fourth = (create_pausing_job(queue_directory, name) for name in "cbad")
    for pausing in (first, second, third):
        pausing.start()
    with pytest.raises(InputError, match="already waiting"):
        fourth.start()
    wait_until(first.job, is_paused)
    assert second.job.get_status().state == third.job.get_status().state == "queued"
    first.resume()
    wait_until(second.job, is_paused)
    assert third.job.get_status().state == "queued"
    third.job.cancel()
    assert wait_until(third.job, has_ended).state == "cancelled"
    assert not third.output_directory.exists()


@pytest.mark.parametrize("expected_state", ["cancelled", "failed"])
def test_interrupted_job_leaves_no_result_and_can_restart(queue_directory, expected_state):
    pausing = create_pausing_job(queue_directory, "one")
    job, _, output_directory = pausing
    pausing.start()
    wait_until(job, is_paused)
    if expected_state == "cancelled":
        job.cancel()
    else:
        os.kill(int((output_directory / "process_ids").read_text()), signal.SIGKILL)
    status = wait_until(job, has_ended)
    assert status.state == expected_state
    assert ("killed" in status.message) == (expected_state == "failed")
    assert not (output_directory / "result").exists()
    pausing.resume()
    assert pausing.start()
    assert wait_until(job, has_ended).state == "done"


@pytest.mark.parametrize(
    ("task", "expected_message"),
    [("raise_input_error", "file is empty"), ("divide_by_zero", "ZeroDivision")],
)
def test_failed_job_reports_its_exception(queue_directory, task, expected_message):
    job = Job(queue_directory / task)
    job.start(JobRequest(f"tests.support.tasks:{task}", {}, "", ""))
    status = wait_until(job, has_ended)
    assert status.state == "failed"
    assert expected_message in status.message
    job.dismiss()
    assert list_jobs(queue_directory) == []


def test_stored_run_appears_only_when_complete(paused_run, tmp_path):
    assert not paused_run.is_finished
    assert paused_run.job.request.description == "One dataset."
    (tmp_path / "continue").touch()
    assert wait_until(paused_run.job, has_ended).state == "done"
    assert list((tmp_path / "runs").iterdir()) == [paused_run.directory]
    assert load_dataset(paused_run.directory / "values.npz")["values"].data.tolist() == [1, 2]
    assert not paused_run.start()


def test_cancelled_run_leaves_no_draft_directory(paused_run, tmp_path):
    assert list(tmp_path.glob("runs/.*/values.npz"))
    paused_run.job.cancel()
    assert wait_until(paused_run.job, has_ended).state == "cancelled"
    assert list((tmp_path / "runs").iterdir()) == []


def test_run_is_discarded_if_its_input_changes_meanwhile(paused_run, tmp_path):
    (tmp_path / "input").write_text("second")
    (tmp_path / "continue").touch()
    assert "files changed" in wait_until(paused_run.job, has_ended).message
    assert list((tmp_path / "runs").iterdir()) == []
