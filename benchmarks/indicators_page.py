"""The Indicators page: python -m benchmarks.indicators_page [SITE [CELL_M]]

It starts with an empty cache, and every change is to a map that has not been computed before.
"""

import os
import sys
import tempfile
import time
from statistics import median

from tests.support.browser import FUMAROLE_COMMAND, launch_chromium, open_page, run_server

_IS_RENDERED_SCRIPT = """text => document.body.textContent.includes(text)
    && document.querySelector('[data-testid=stApp]').dataset.testScriptState == 'notRunning'"""


def wait_for_text(page, text, start):
    """Wait until `page` is idle and shows `text`, and return the seconds since `start`."""
    page.wait_for_function(_IS_RENDERED_SCRIPT, arg=text, polling=10, timeout=300_000)
    return time.perf_counter() - start


def time_radius_change(page, label, radius_m):
    """Return the seconds from entering a density radius to seeing its map."""
    page.get_by_label(f"{label} density radius (m)").fill(radius_m)
    page.wait_for_timeout(1000)
    start = time.perf_counter()
    page.keyboard.press("Enter")
    return wait_for_text(page, f"within {radius_m} m", start)


if __name__ == "__main__":
    site, cell = [*sys.argv[1:], *["Volcanic", "30"][len(sys.argv) - 1 :]]
    with (
        tempfile.TemporaryDirectory() as os.environ["FUMAROLE_CACHE_DIR"],
        launch_chromium() as browser,
    ):
        for run in ("first start", "next start"):
            page = open_page(browser)
            start = time.perf_counter()
            with run_server(*FUMAROLE_COMMAND) as url:
                page.goto(f"{url}/indicators?site={site}&{site.lower()}_cell={cell}")
                times = {"page": wait_for_text(page, "the bands of one file", start)}
                for tab in ("Faults", "Minerals") if run == "next start" else ():
                    page.get_by_role("tab", name=tab).click()
                    page.get_by_test_id("stSidebar").get_by_text(tab, exact=True).click()
                    times[f"radius, {tab}"] = median(
                        time_radius_change(page, tab[:-1], radius_m)
                        for radius_m in ("200", "400", "500")
                    )
            page.close()
            print(
                f"{run}: " + ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items())
            )
