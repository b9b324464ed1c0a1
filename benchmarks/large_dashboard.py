"""The dashboard on a large input: python -m benchmarks.large_dashboard tile|frame|PROJECT"""

import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.dashboard_speed import measure_response_seconds, wait_until_rendered
from benchmarks.large_files import write_project_file
from benchmarks.out_of_core import CASES
from benchmarks.timing import read_server_peak_gb
from tests.support.browser import (
    FUMAROLE_COMMAND,
    launch_chromium,
    open_page,
    run_server,
    wait_until_idle,
)


def measure_session(browser, project, label):
    """Serve `project`, use three pages, and print the time, traffic and memory of each step."""
    page = open_page(browser)
    frame_sizes = []

    def record_frame_sizes(websocket):
        websocket.on("framereceived", lambda frame: frame_sizes.append(len(frame)))

    page.on("websocket", record_frame_sizes)

    def print_step(step, seconds):
        usage = f"{sum(frame_sizes) / 1e6:.2f} MB usage, peak {read_server_peak_gb():.2f} GB"
        print(f"{label}, {step}: {seconds:.1f} s, {usage}", flush=True)
        frame_sizes.clear()

    with run_server(*FUMAROLE_COMMAND, project) as url:
        for name in ("ground_motion", "", "forecast"):
            start = time.perf_counter()
            page.goto(f"{url}/{name}")
            wait_until_rendered(page, timeout=3_600_000)
            print_step(name or "overview", time.perf_counter() - start)
        page.get_by_role("slider").focus()
        print_step(
            "slider", measure_response_seconds(page, lambda: page.keyboard.press("ArrowLeft"))
        )
        box = page.get_by_test_id("stDeckGlJsonChart").bounding_box()
        click_position = box["x"] + box["width"] / 2 + 40, box["y"] + box["height"] / 2
        print_step(
            "click",
            measure_response_seconds(
                page, lambda: page.mouse.click(*click_position), ".st-key-place p"
            ),
        )
        start = time.perf_counter()
        page.get_by_role("radio", name="2 km").click()
        wait_until_idle(page)
        print_step("2 km around it", time.perf_counter() - start)
    page.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        os.environ["FUMAROLE_CACHE_DIR"] = f"{directory}/cache"
        case = sys.argv[1]
        project = write_project_file(CASES[case](Path(directory))) if case in CASES else case
        measure_session(browser, project, "first ever")
        measure_session(browser, project, "next start")
