"""The package, installed into a clean environment outside the checkout."""

import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import REPOSITORY_ROOT, get_heading, open_page, run_server, wait_for_map

pytestmark = pytest.mark.install


def run_uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def check_reduced_injection_scenario(page):
    expect(page.get_by_text("where it is worst")).to_contain_text("Pipeline")
    page.get_by_role("link", name="What if operations change?").click()
    expect(get_heading(page)).to_contain_text("Under business as usual")
    for percent in (5, 10, 15, 20):
        wait_for_map(page)
        page.get_by_role("slider", name="Change of injection").press("ArrowLeft")
        expect(get_heading(page)).to_contain_text(f"{percent}% less injection")
    wait_for_map(page)
    with page.expect_download(timeout=180_000) as download:
        page.get_by_role("button", name="Download the brief").click()
    assert "20% less injection" in download.value.path().read_text()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_dashboard_has_pages_theme_and_safe_defaults(source, browser, tmp_path):
    package = f"git+{REPOSITORY_ROOT.as_uri()}"
    if source == "wheel":
        run_uv("build", REPOSITORY_ROOT, "--out-dir", tmp_path)
        (package,) = tmp_path.glob("*.whl")
    pins = (REPOSITORY_ROOT / "requirements.txt").read_text().replace("-e .", "")
    (tmp_path / "pins.txt").write_text(pins)
    run_uv("venv", "--python", sys.executable, tmp_path / "env")
    run_uv(
        "pip",
        "install",
        "--python",
        tmp_path / "env",
        "--constraints",
        tmp_path / "pins.txt",
        package,
    )
    page = open_page(browser)
    with run_server(tmp_path / "env/bin/fumarole", "app", "--port={port}", cwd=tmp_path) as url:
        for path, legend in (
            ("ground_motion", "Velocity"),
            ("forecast", "Expected"),
            ("", "Expected"),
        ):
            page.goto(f"{url}/{path}")
            wait_for_map(page)
            expect(page.locator(".map-legend")).to_contain_text(legend)
        if source == "git":
            check_reduced_injection_scenario(page)
        expect(page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(255, 254, 252)")
        # A server that listened on every interface would answer on this other loopback url.
        with socket.socket() as client:
            assert client.connect_ex(("127.0.0.2", urlsplit(url).port)) != 0
    assert page.blocked == [], "usage statistics and basemaps are off"
