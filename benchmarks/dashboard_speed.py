"""The dashboard against a bare Streamlit page: python -m benchmarks.dashboard_speed [PROJECT]

Each time runs until the script has ended and the page shows its new sentence. The first round,
which fills the cache on disk, is not counted.
"""

import sys
import time
from statistics import median

import numpy as np
import pandas as pd

from tests.support.browser import launch_chromium, open_page, run_server

_IS_RENDERED_SCRIPT = """([heading, previous_text]) => document.querySelector(
        '[data-testid=stDeckGlJsonChart] canvas, .st-key-scatter .point')
    && document.querySelector('[data-testid=stApp]').dataset.testScriptState == 'notRunning'
    && ![undefined, previous_text].includes(document.querySelector(heading)?.textContent)"""
_HEADING_SELECTOR = "[data-testid=stMain] :is(h2, h3)"


def wait_until_rendered(page, **options):
    """Wait until the run has ended, and the page has a heading and a map or scatter plot."""
    page.wait_for_function(_IS_RENDERED_SCRIPT, arg=[_HEADING_SELECTOR, ""], polling=10, **options)


def measure_response_seconds(page, action, watched_selector=_HEADING_SELECTOR):
    """Return the time from `action()` until the text at `watched_selector` has changed."""
    previous_text = page.locator(watched_selector).first.text_content()
    page.wait_for_timeout(1500)
    start = time.perf_counter()
    action()
    page.wait_for_function(_IS_RENDERED_SCRIPT, arg=[watched_selector, previous_text], polling=10)
    return time.perf_counter() - start


def measure_slider_seconds(page, slider=0):
    """Return the median response time of five steps of the slider with the index `slider`."""
    page.get_by_role("slider").nth(slider).focus()
    keys = ["ArrowLeft"] * 3 + ["ArrowRight"] * 2
    return median(
        measure_response_seconds(page, lambda key=key: page.keyboard.press(key)) for key in keys
    )


def measure_click_seconds(page, x, y):
    """Return the response time of a click at the page coordinates `x`, `y`."""
    # Drawn in software, a map may take so long to find a new pointer that a click counts as a hold.
    page.mouse.move(x, y)
    page.wait_for_timeout(1000)
    return measure_response_seconds(page, lambda: page.mouse.click(x, y))


def measure_round(browser, arguments, forecast_page, scenario_page):
    """Start `streamlit run ARGUMENTS`, and return the six durations that the table lists."""
    page = open_page(browser)
    start = time.perf_counter()
    command = (sys.executable, "-m", "streamlit", "run", "--server.port={port}")
    with run_server(*command, *arguments) as url:
        page.goto(url)
        wait_until_rendered(page, timeout=300_000)
        first = time.perf_counter() - start
        overview = measure_slider_seconds(page)
        page.goto(url + forecast_page)
        wait_until_rendered(page)
        widget = measure_slider_seconds(page)
        box = page.get_by_test_id("stDeckGlJsonChart").bounding_box()
        x = box["x"] + box["width"] / 2
        y = box["y"] + box["height"] / 2
        shifts = (-116, -58, 29, 87, 145)
        clicks = [measure_click_seconds(page, x + shift, y) for shift in shifts]
        page.goto(url + scenario_page)
        wait_until_rendered(page)
        scenario = measure_slider_seconds(page, slider=1 if scenario_page else 0)
        page.get_by_role("slider").last.press("ArrowLeft")
        page.wait_for_timeout(2000)
        # With two drivers changed, no move only rescales the last one's result.
        two_drivers = measure_slider_seconds(page, slider=1 if scenario_page else 0)
        page.close()
    return first, overview, widget, median(clicks), scenario, two_drivers


if __name__ == "__main__":
    bare = "benchmarks/bare_app.py"
    apps = {
        "Fumarole": (["app.py", "--", *sys.argv[1:]], "/forecast", "/scenarios"),
        "bare": ([bare, "--runner.postScriptGC=true"], "", ""),
        # Fumarole turns off Streamlit's garbage collection after each run. So does this one.
        "bare, tuned": ([bare], "", ""),
    }
    with launch_chromium() as browser:
        rounds = [[measure_round(browser, *app) for app in apps.values()] for _ in range(4)][1:]
    names = [
        "first page",
        "slider, first page",
        "slider, Forecast page",
        "map click",
        "slider, Scenarios",
        "the same, two drivers",
    ]
    times = pd.DataFrame(np.median(rounds, axis=0).T, names, list(apps))
    print(times.assign(ratio=times["Fumarole"] / times["bare"]).round(2))
