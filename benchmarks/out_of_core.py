"""Commands on large inputs, under a memory limit: python -m benchmarks.out_of_core [CASE...]

Each runs in a new process with an empty cache, on Linux. The limit is on all the memory that the
process asks for (RLIMIT_DATA), used or not. It needs 20 GB of free disk.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.large_files import write_frame, write_project_file, write_tile

MEMORY_LIMIT_BYTES = 3 * 10**9
CASES = {
    "frame": lambda directory: write_frame(directory / "timeseries.h5", 3660, 150),
    "tenth": lambda directory: write_frame(directory / "timeseries.h5", 1157, 150),
    "tile": lambda directory: write_tile(directory / "tile.csv", 2_000_000, 150),
}


def run_with_memory_limit(directory, *arguments, limit_bytes=MEMORY_LIMIT_BYTES):
    """Run `fumarole ARGUMENTS`, which must succeed; return its time and peak memory as text."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "fumarole", *map(str, arguments), "--out", directory / "results"],
        env=os.environ | {"FUMAROLE_CACHE_DIR": str(directory / "cache")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{arguments[0]} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def measure_site_mapping():
    """Print the time and peak memory of `prospect` on the demo's volcanic site at 3 m cells."""
    from fumarole.ingest.demo import write_sites

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_sites(directory)
        options = "--site", "Volcanic", "--cell", 3
        print(
            "== coso:",
            run_with_memory_limit(
                directory, "prospect", directory, *options, limit_bytes=4 * 10**9
            ),
        )


if __name__ == "__main__":
    for case in sys.argv[1:] or [*CASES, "coso"]:
        if case == "coso":
            measure_site_mapping()
            continue
        with tempfile.TemporaryDirectory() as name:
            path = CASES[case](Path(name))
            project = write_project_file(path)
            cold, warm = (run_with_memory_limit(project, "forecast", project) for _ in range(2))
            for command in ("backtest", "augment") if case == "tenth" else ():
                print(
                    f"== {case}, then {command}:", run_with_memory_limit(project, command, project)
                )
            print(
                f"== {case}, {path.stat().st_size / 1e9:.2f} GB: {cold}; again: {warm}", flush=True
            )
