"""The Earthquakes page's response times on a project: python -m benchmarks.earthquakes_page PROJECT

Every change requests a result that is not yet cached.
"""

import sys
import time
from statistics import median

from benchmarks.dashboard_speed import measure_response_seconds
from tests.support.browser import FUMAROLE_COMMAND, launch_chromium, open_page, run_server

_EVIDENCE_SELECTOR = "[data-testid=stMain] [data-testid=stElementContainer]:has(h2) + div p"


def measure_threshold_change(page, label):
    """Select the magnitude `label`, and return the seconds until the evidence changes."""
    page.get_by_role("combobox", name="From magnitude").click()
    option = page.get_by_role("option", name=label, exact=True)
    return measure_response_seconds(page, option.click, _EVIDENCE_SELECTOR)


def measure_depth_change(page, depth_km):
    """Enter a maximum depth, and return the seconds until the evidence changes."""
    page.get_by_label("Deepest (km)").fill(str(depth_km))
    return measure_response_seconds(page, lambda: page.keyboard.press("Enter"), _EVIDENCE_SELECTOR)


def measure_session(browser, arguments):
    """Start a server, and describe the times to open the page and to change it."""
    page = open_page(browser)
    start = time.perf_counter()
    with run_server(*FUMAROLE_COMMAND, *arguments) as url:
        page.goto(f"{url}/earthquakes")
        page.locator(".st-key-scatter .point").first.wait_for(timeout=120_000)
        open_seconds = time.perf_counter() - start
        labels = ("0", "1", "2.5", "3")
        threshold_seconds = median(measure_threshold_change(page, label) for label in labels)
        page.get_by_text("Filters").click()
        depth_seconds = median(measure_depth_change(page, depth_km) for depth_km in (5, 4, 3, 2))
    return (
        f"page {open_seconds:.1f} s, threshold {threshold_seconds:.2f} s, "
        f"filter {depth_seconds:.2f} s"
    )


if __name__ == "__main__":
    with launch_chromium() as browser:
        for name in ("first start", "next start"):
            print(f"{name}: {measure_session(browser, sys.argv[1:])}")
