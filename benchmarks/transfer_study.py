"""The 21 tests on the demo sites: `python -m benchmarks.transfer_study [quick]`.

With a preset, it is the network's job that is timed. The layers are made before the clock starts.
"""

import os
import sys
import tempfile
import time

from fumarole.cli.output import wait_for_job
from fumarole.ingest.demo import get_demo_sites
from fumarole.project.config import open_project
from fumarole.workflows.exploration.prospectivity.config import NETWORK_PRESETS, ExperimentConfig
from fumarole.workflows.exploration.prospectivity.experiment import Experiment
from fumarole.workflows.exploration.prospectivity.runs import NetworkRun
from fumarole.workflows.exploration.prospectivity.transfer import (
    build_test_table,
    run_transfer_tests,
)
from fumarole.workflows.exploration.sites.site import Site


def measure_transfer_study(config):
    """Print the duration of the study with `config`, and each group's mean metrics."""
    project = open_project(get_demo_sites())
    sites = [Site(project, settings) for settings in project.sites]
    run = NetworkRun(Experiment(sites, config), "transfer")
    start_time = time.perf_counter()
    if not run.is_finished:
        print(f"Stated beforehand: {run.estimated_seconds:.0f} s", flush=True)
        wait_for_job(run.job, cancel_on_interrupt=run.start())
    table = build_test_table(run_transfer_tests(run.experiment), 0.5)
    print(f"{len(table)} tests in {time.perf_counter() - start_time:.1f} s")
    print(table.groupby("group")[["auc", "auc_as_published", "accuracy"]].mean().round(3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(FUMAROLE_CACHE_DIR=directory, XDG_DATA_HOME=directory)
        measure_transfer_study(NETWORK_PRESETS[sys.argv[1]] if sys.argv[1:] else ExperimentConfig())
