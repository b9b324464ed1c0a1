import re

import rioxarray
from numpy.testing import assert_array_equal
from playwright.sync_api import expect

from fumarole.ingest.demo import get_demo_sites
from fumarole.workflows.exploration.sites.site import open_site
from tests.support.browser import (
    FUMAROLE_COMMAND,
    get_heading,
    run_server,
    select_option,
    wait_for_map,
    wait_until_idle,
)
from tests.support.sites import build_lines, create_site, write_shapes


def test_tabs_and_download_match_the_engine_after_a_setting_changes(page, tmp_path):
    site = open_site(get_demo_sites())
    rmse = site.probes.leave_one_out_errors.set_index("method")["rmse"]
    with run_server(*FUMAROLE_COMMAND) as url:
        page.goto(f"{url}/indicators?indicator=Faults")
        wait_for_map(page)
        page.get_by_test_id("stSidebar").get_by_text("Faults").click()
        page.get_by_label("Fault density radius (m)").fill("450")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Length of trace within 450 m")).to_be_visible()
        expect(page).to_have_url(re.compile("terrace_faults_radius_m=450"))
        wait_for_map(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="GeoTIFF").first.click()
        file = tmp_path / download.value.suggested_filename
        download.value.save_as(file)
        assert file.name == "simulated_terrace_fault_density.tif"
        with rioxarray.open_rasterio(file) as raster:
            assert "radius_m 450" in raster.attrs["settings_fault_density"]
            assert_array_equal(
                raster[0], site.replace_settings(faults={"radius_m": 450}).layer("fault_density")
            )

        wider = site.replace_settings(faults={"radius_m": 450})
        for tab, text in (
            ("Temperature", f"missed by {rmse['kriging']:.2f} °C"),
            (
                "Minerals",
                f"agrees with {site.minerals.compute_accuracy()['accuracy'].iloc[-1]:.0%} of 97",
            ),
            ("Other layers", "Gravity (mGal)"),
            ("Labels", f"{site.count_labels()['km2'][0]:.2f} km² geothermal"),
            ("Autocorrelation", f"at least {wider.suggested().unrelated_m:,.0f} m"),
            ("Overview", f"{site.grid.inside_mask.sum():,} cells of 30 m"),
        ):
            page.get_by_role("tab", name=tab).click()
            expect(page.get_by_text(text).first).to_be_visible()
        wait_for_map(page)
        expect(page.locator(".map-key", has_text="Simulated data")).to_have_count(5)
        page.get_by_role("button", name="Zoom").last.click()
        expect(page.get_by_role("dialog").locator("canvas").first).to_be_visible()

        # An emptied list of detectors is refused, also after a reload, until it is reset.
        page.goto(f"{url}/indicators?indicator=Minerals&terrace_minerals_detectors=ACE")
        wait_for_map(page)
        sidebar = page.get_by_test_id("stSidebar")
        sidebar.get_by_text("Minerals", exact=True).click()
        sidebar.get_by_role("button", name="Clear all").click()
        expect(page.get_by_text("No detector is chosen for Terrace")).to_be_visible()
        page.reload()
        expect(page.get_by_text("No detector is chosen for Terrace")).to_be_visible()
        expect(page.locator(".map-legend")).to_have_count(0)
        page.get_by_role("button", name="Back to the project's settings").click()
        expect(page.get_by_role("img", name="Mineral density")).to_be_visible()

        # Another site drops the clicked location, and each site keeps its own settings.
        query = "indicator=Faults&site_lon=-119&site_lat=39.8&terrace_faults_radius_m=450"
        page.goto(f"{url}/indicators?{query}")
        expect(page.get_by_text("Length of trace within 450 m")).to_be_visible()
        select_option(sidebar, "Site", "Blind")
        expect(page.get_by_text("Length of trace within 300 m")).to_be_visible()
        expect(page).not_to_have_url(re.compile("site_lon|site_lat"))
        wait_until_idle(page)
        select_option(sidebar, "Site", "Terrace")
        expect(page.get_by_text("Length of trace within 450 m")).to_be_visible()
    assert page.blocked == []


def test_missing_file_is_reported_beside_the_other_layers(page, tmp_path):
    write_shapes(tmp_path / "faults.gpkg", build_lines([(0, 0), (3000, 3000)]))
    layer = "[[sites.layers]]\nname = '<b>*x*'\npath = 'gone.tif'"
    create_site(tmp_path, f"[sites.faults]\nmaps = 'faults.gpkg'\n{layer}")
    with run_server(*FUMAROLE_COMMAND, tmp_path) as url:
        page.goto(f"{url}/indicators")
        expect(get_heading(page)).to_contain_text("9.0 km²")
        expect(page.get_by_text("gone.tif does not exist")).to_be_visible()
        expect(page.locator(".map-legend")).to_contain_text("Fault density")
        page.get_by_role("tab", name="Minerals").click()
        expect(page.get_by_text("has no spectral image")).to_be_visible()

        # Saved settings go into the project file and leave the URL.
        page.goto(f"{url}/indicators?a_faults_radius_m=450")
        page.get_by_role("button", name="Keep these in the project").click()
        expect(page).not_to_have_url(re.compile("radius_m"))
        assert open_site(tmp_path).settings.faults.radius_m == 450
