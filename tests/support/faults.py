"""Run one of the product's writes in a process of its own, under a fault.

python -m tests.support.faults DIRECTORY WRITE FAULT
"""

import errno
import io
import os
import resource
import signal
import sys
from itertools import count
from pathlib import Path

import numpy as np
import xarray as xr

from fumarole import InputError
from fumarole.ingest import uploads
from fumarole.io.atomic import replace_atomically
from fumarole.io.writers.datasets import save_dataset
from fumarole.project.cache import ResultCache
from fumarole.project.config import open_project
from fumarole.project.editing import update_section
from fumarole.workflows.scenarios.scenario import Scenario
from fumarole.workflows.scenarios.storage import ScenarioStore

RESULT = xr.Dataset({"a": ("b", np.arange(900.0))})
_FILE_AUDIT_EVENTS = ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.chmod")


def _write_result_directory(directory):
    with replace_atomically(directory / "models" / "one") as draft:
        draft.mkdir()
        for name in "ab":
            save_dataset(draft / f"{name}.npz", RESULT)


WRITES = {
    "project": lambda directory: update_section(
        directory / "fumarole.toml", None, {"about": "x" * 900}
    ),
    "scenario": lambda directory: ScenarioStore(open_project(directory)).save(
        Scenario(name="Plan", asset="x" * 900)
    ),
    "upload": lambda directory: uploads.save_uploads(
        directory, [(f"{name}.csv", io.BytesIO(b"x" * 900)) for name in "ab"]
    ),
    "training": _write_result_directory,
    "cache": lambda directory: ResultCache.from_paths([], str(directory)).get_or_compute_dataset(
        "result", lambda: RESULT
    ),
}


def kill_at_each_step(write, directories):
    """In directory n, kill `write` before its nth file operation. Return the first n to finish."""
    for step, directory in enumerate(directories):
        child_pid = os.fork()
        if not child_pid:
            event_counter = count()

            def kill(event, _, event_counter=event_counter, step=step):
                if event in _FILE_AUDIT_EVENTS and next(event_counter) == step:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(kill)
            write(directory)
            os._exit(0)
        if os.waitpid(child_pid, 0)[1] == 0:
            return step
    raise AssertionError("the write never finished")


def deny_writes_under(directory):
    """Simulate a read-only `directory` by an audit hook, since permissions do not bind root."""

    def deny_write(event, arguments):
        is_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (
            event in _FILE_AUDIT_EVENTS
            and not is_read
            and str(arguments[0]).startswith(str(directory))
        ):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    sys.addaudithook(deny_write)


def main(directory, write, fault):
    """Run `write` under `fault`: "kill", "full" or "read-only". Print the outcome."""
    if fault == "kill":
        write(directory / "warm-up")  # Imports, which also open files, happen here.
        print(kill_at_each_step(write, sorted(directory.glob("[0-9]*"))))
        return
    if fault == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    else:
        deny_writes_under(directory)
    try:
        write(directory)
    except InputError as error:
        print(error)


if __name__ == "__main__":
    main(Path(sys.argv[1]), WRITES[sys.argv[2]], sys.argv[3])
