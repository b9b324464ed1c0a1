"""Job tasks and a stored run for tests. A job's process imports this module."""

import os
import time
from pathlib import Path

import xarray as xr

from fumarole.common.errors import InputError
from fumarole.io.atomic import replace_atomically
from fumarole.project.config import Project
from fumarole.project.stored_runs import StoredRun


def wait_for_signal_file(report_progress, directory):
    """Report 50% progress until the file `continue` appears in `directory`."""
    while not (Path(directory) / "continue").exists():
        report_progress(0.5, "Waiting", [3, 2, 1])
        time.sleep(0.02)


def write_result_in_two_steps(report_progress, directory):
    """Write part of a result, record the process ID, and finish it after the signal file."""
    with replace_atomically(Path(directory) / "result") as temporary_path:
        temporary_path.write_text("partial")
        with (Path(directory) / "process_ids").open("a") as file:
            print(os.getpid(), file=file)
        wait_for_signal_file(report_progress, directory)
        temporary_path.write_text("complete")


def raise_input_error(report_progress):
    raise InputError("The file is empty.")


def divide_by_zero(report_progress):
    return 1 / 0


class PausingRun(StoredRun):
    """Writes one result and waits for the signal file. It is named by the text of `input`."""

    title = "Pausing run"
    description = "One dataset."
    estimated_seconds = 1

    def __init__(self, project_directory):
        self.project_directory = project_directory
        name = (project_directory / "input").read_text()
        super().__init__(Project(format=1), project_directory / "runs" / name)

    def to_arguments(self):
        return {"project_directory": str(self.project_directory)}

    @classmethod
    def from_arguments(cls, arguments):
        return cls(Path(arguments["project_directory"]))

    def compute_results(self, writer, report_progress):
        writer.write_dataset("values", xr.Dataset({"values": ("index", [1, 2])}))
        wait_for_signal_file(report_progress, self.project_directory)
