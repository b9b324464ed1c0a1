"""Choices, links, downloads and undo in a browser, on a small app that uses only those."""

import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    get_heading,
    navigate_to,
    run_server,
    select_option,
    wait_until_idle,
)


@pytest.fixture(scope="module")
def url():
    script = Path(__file__).with_name("choices_app") / "app.py"
    command = (sys.executable, "-m", "streamlit", "run", script, "--server.port={port}")
    with run_server(*command) as server_url:
        yield server_url


def expect_values(page, *texts):
    for text in texts:
        expect(get_heading(page)).to_contain_text(text)
    wait_until_idle(page)


def test_choices_survive_early_stop_page_change_back_and_reload(page, url):
    page.goto(f"{url}/?area=2&ahead=12+months&wells=&date=&units=in&tab=Two")
    expected = ["area=2.0", "months=12", "wells=[]", "date=None", "units=in", "magnitude=4"]
    select_option(page, "Magnitude", "4")
    page.get_by_text("Stop early").click()
    expect_values(page, "stopped")
    page.reload()
    page.get_by_text("Stop early").click()
    expect_values(page, *expected)
    expect(page.get_by_role("spinbutton", name="Area")).to_have_value("2.00")

    navigate_to(page, "other")
    expect_values(page, "other area=all")
    expect(page.get_by_test_id("stAlert")).to_have_count(0)
    page.reload()
    expect_values(page, "other")
    page.go_back()
    expect_values(page, *expected)
    expect(page.get_by_role("combobox", name="Magnitude")).to_have_value("4")
    expect(page.get_by_text("tab two")).to_be_visible()
    page.get_by_role("tab", name="One").click()
    expect(page.get_by_text("tab one")).to_be_visible()


def test_unavailable_option_is_reported_and_restored(page, url):
    page.goto(f"{url}/?magnitude=4&limit=nan")
    expect(page.get_by_text("Limit: “nan” is not available here, so “30” is used.")).to_be_visible()
    page.get_by_role("button", name="Dismiss").click()
    expect(page).not_to_have_url(re.compile("limit"))
    page.get_by_text("Deep only").click()
    expect(page.get_by_text("Magnitude: “4” is not available here")).to_be_visible()
    expect_values(page, "magnitude=0")
    page.get_by_text("Deep only").click()
    expect_values(page, "magnitude=4")
    expect(page.get_by_role("combobox", name="Magnitude")).to_have_value("4")
    expect(page.get_by_test_id("stAlert")).to_have_count(0)


def test_site_change_switches_scoped_choices_and_clears_dependent_ones(page, url):
    page.goto(f"{url}/?area=2")
    page.get_by_role("slider", name="Cell").press("ArrowLeft")
    expect_values(page, "cell=4", "area=2.0")
    select_option(page, "Site", "B")
    expect_values(page, "cell=5", "area=None")
    expect(page.get_by_role("spinbutton", name="Area")).to_have_value("")
    select_option(page, "Site", "A")
    expect_values(page, "cell=4")
    expect(page.get_by_role("slider", name="Cell")).to_have_value("4")


def test_uploads_accumulate_survive_reload_and_are_not_paths(page, url, tmp_path):
    page.goto(url)
    for name in ("first", "second"):
        upload = {"name": f"{name}.txt", "mimeType": "text/plain", "buffer": name.encode()}
        page.locator("input[type=file]").set_input_files(upload)
        expect_values(page, name)
    page.reload()
    expect_values(page, "zones=['first', 'second']")
    page.get_by_role("button", name="Remove first.txt").click()
    expect_values(page, "zones=['second']")

    (tmp_path / "zone.txt").write_text("from a path")
    page.goto(f"{url}/?zones={tmp_path}")
    expect(page.get_by_text("Zones: an uploaded file is no longer here")).to_be_visible()
    expect_values(page, "zones=[]")


def test_download_includes_typed_value_and_links_carry_it(page, url):
    page.goto(f"{url}/?area=2")
    expect_values(page, "limit=30.0")
    page.get_by_role("spinbutton", name="Limit").fill("150")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert Path(download.value.path()).read_text() == "150.0"

    navigation_link = page.get_by_test_id("stSidebarNavLink").filter(has_text="other")
    navigation_link.hover()
    expect(navigation_link).to_have_attribute("href", f"{url}/other?limit=150")
    link = page.get_by_role("link", name="To the other page")
    expect(link).to_have_attribute("href", "other?limit=150&lon=1.5")
    link.click()
    expect_values(page, "other area=all limit=150.0 lon=1.5")


def test_undo_calls_restore_once(page, url):
    page.goto(url)
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Undo").click()
    expect_values(page, "limit=7.0")
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
