"""Projects made in the browser, with no text editor."""

import tomllib
import zipfile

import geopandas
import pytest
import shapely
from playwright.sync_api import expect

from fumarole.project.config import open_project
from fumarole.reports.lengths import LengthFormatter
from fumarole.workflows.exploration.prospectivity.config import ExperimentConfig, get_default_layers
from fumarole.workflows.exploration.prospectivity.evaluation import evaluate_site
from fumarole.workflows.exploration.sites.site import open_site
from fumarole.workflows.motion.forecast import MotionForecast
from fumarole.workflows.operations.reports import ProjectOperations
from fumarole.workflows.seismicity.records import read_events
from fumarole.workflows.session import ProjectSession
from tests.support.browser import (
    FUMAROLE_COMMAND,
    get_heading,
    navigate_to,
    run_server,
    select_option,
    wait_for_map,
    wait_until_idle,
)
from tests.support.input_files import write_points


@pytest.fixture
def project_directory(page, demo, tmp_path, monkeypatch):
    """The directory of a new project, which is open on the page."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    with run_server(*FUMAROLE_COMMAND) as address:
        page.goto(f"{address}/data")
        page.get_by_role("button", name="New project").click()
        page.get_by_label("Project name").fill("My **field**")
        page.get_by_label("Folder", exact=True).fill(str(tmp_path / "mine"))
        page.get_by_role("button", name="Create").click()
        expect(page.get_by_text("My **field**", exact=True)).to_be_visible()
        expect(page.get_by_label("Project name")).to_have_count(0)
        yield tmp_path / "mine"
    assert page.blocked == []


def upload_files(page, *files):
    wait_until_idle(page)
    page.locator("input[type=file]").set_input_files(files)
    page.get_by_role("button", name=f"Add {len(files)} file").click()
    expect(page.get_by_role("button", name=f"Add {len(files)} file")).to_have_count(0)
    wait_until_idle(page)


def undo_last_deletion(page):
    wait_until_idle(page)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    wait_until_idle(page)


def answer_question(page, file, label, option):
    question = page.locator("[class*=st-key-question]").filter(has_text=file)
    select_option(question, label, option)
    question.get_by_role("button", name="Save").click()
    expect(question.filter(has_text=label)).to_have_count(0)
    wait_until_idle(page)


def test_uploads_create_project_from_donana_and_oklahoma_files(
    page, project_directory, real_data, tmp_path
):
    with zipfile.ZipFile(tmp_path / "Asc.zip", "w") as archive:
        for part in (real_data / "donana").glob("Sentinel_Asc.*"):
            archive.write(part, part.name)
    upload_files(page, tmp_path / "Asc.zip")
    checklist = page.locator(".st-key-checklist")
    expect(checklist).to_contain_text("Forecast · needs Sentinel_Asc.shp to be settled")
    answer_question(page, "Sentinel_Asc.shp", "Unit of its values", "cm")
    expect(checklist).not_to_contain_text("Forecast · needs")

    upload_files(page, *sorted((real_data / "oklahoma").iterdir()))
    answer_question(page, "UIC volumes", "Unit of its values", "bbl")
    expect(page.get_by_text("km apart").first).to_be_visible()
    page.locator("summary").filter(has_text="UIC volumes").click()
    wait_until_idle(page)
    page.get_by_text("More settings").click()
    wait_until_idle(page)
    # Scrolling closes an open list, so it must finish before the click.
    page.get_by_role("button", name="Save").scroll_into_view_if_needed()
    wait_until_idle(page)
    page.get_by_role("combobox", name="Well types to keep").click()
    page.keyboard.type("2D*")
    page.get_by_role("option", name="2D*").click()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("table.facts")).to_contain_text("6,222,357,378 bbl")

    document = tomllib.loads((project_directory / "fumarole.toml").read_text())
    assert document["motion"][0]["unit"] == "cm"
    assert len(document["operations"][0]["path"]) == 5
    navigate_to(page, "Earthquakes")
    expect(page.get_by_text("Counting")).to_contain_text("over 60 months")
    expect(page.get_by_text("Counting")).to_contain_text("is 0.84")
    navigate_to(page, "Overview")
    wait_for_map(page)
    analysis = ProjectSession(open_project(project_directory)).get_analysis()
    worst = MotionForecast(analysis).get_maps(24)["expected"].min()
    expect(get_heading(page)).to_contain_text(
        f"a further {LengthFormatter().format_length(-float(worst))}"
    )


def test_uploads_create_site_from_brady_files(page, project_directory, real_data):
    names = ("minerals_merge.grd", "minerals_merge.gri", "fault_300m.tif", "Geothermal_19.tif")
    upload_files(page, *(real_data / "brady" / name for name in names))
    for name, use in (
        ("minerals_merge", "an indicator layer"),
        ("fault_300m", "an indicator layer"),
        ("Geothermal_19", "labels of known ground"),
    ):
        select_option(page, "File", name)
        select_option(page, "Use it as", use)
        page.get_by_role("button", name="Use it", exact=True).click()
        expect(page.locator("summary").filter(has_text=name).first).to_be_visible()
        wait_until_idle(page)
    navigate_to(page, "Indicators")
    page.get_by_label("Cell size (m)").fill("15")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Keep these in the project").click()
    expect(page.get_by_role("button", name="Keep these in the project")).to_have_count(0)
    site = open_site(project_directory, "Site 1")
    assert site.grid.cell_m == 15
    engine = evaluate_site(site, ExperimentConfig(layers=get_default_layers([site])))
    navigate_to(page, "Prospectivity")
    expect(page.get_by_test_id("stMain")).to_contain_text(f"{engine.metrics.auc:.2f}")


def test_block_model_upload_becomes_site_labels(page, project_directory, tmp_path):
    lease = shapely.box(500_000, 4_000_000, 500_600, 4_000_300)
    geopandas.GeoSeries([lease], crs="EPSG:32611").to_file(tmp_path / "lease.gpkg")
    (tmp_path / "model.csv").write_text("x,y,dx,dy,temp\n0,0,150,300,250\n150,0,450,300,90\n")
    upload_files(page, tmp_path / "lease.gpkg", tmp_path / "model.csv")
    select_option(page, "File", "lease")
    select_option(page, "Use it as", "its outline")
    page.get_by_role("button", name="Use it", exact=True).click()
    expect(page.locator("summary").filter(has_text="lease").first).to_be_visible()
    wait_until_idle(page)
    select_option(page, "Use it as", "labels of known ground")
    for label, option in (("Column of", "temp"), ("Unit of its", "m"), ("give a block", "corner")):
        select_option(page, label, option)
        wait_until_idle(page)
    typed = {"Geothermal from": "200", "Coordinate system": "EPSG:32611"}
    for label, text in (typed | {"Easting": "500000", "Northing": "4000000"}).items():
        page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")
        wait_until_idle(page)
    page.get_by_role("button", name="Use it", exact=True).click()
    expect(page.locator("summary").filter(has_text="model.csv").first).to_be_visible()
    assert open_site(project_directory).count_labels()["km2"].tolist() == pytest.approx(
        [0.045, 0.135, 0]
    )


def test_invalid_upload_shows_error_and_leaves_project_unchanged(page, project_directory, tmp_path):
    before = (project_directory / "fumarole.toml").read_bytes()
    (tmp_path / "empty.csv").touch()
    (tmp_path / "picture.xlsx").write_bytes(b"\x89PNG\r\n")
    upload_files(page, tmp_path / "empty.csv", tmp_path / "picture.xlsx")
    message = page.get_by_test_id("stAlertContentInfo")
    expect(message).to_contain_text("empty.csv is empty")
    expect(message).to_contain_text("picture.xlsx cannot be opened as a workbook")
    assert (project_directory / "fumarole.toml").read_bytes() == before
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_text("Files with no use yet (1)")).to_be_visible()


def test_monthly_reports_are_appended_corrected_and_taken_out(page, project_directory, tmp_path):
    def upload_report(heading, rows):
        (tmp_path / "report.csv").write_text(f"month,{heading}\n{rows}")
        upload_files(page, tmp_path / "report.csv")

    def get_amounts():
        return ProjectOperations(open_project(project_directory)).reports["amount"].tolist()

    page.reload()
    expect(page.get_by_text("My **field**", exact=True)).to_be_visible()
    message = page.get_by_test_id("stAlertContentInfo")
    upload_report("injection (t)", "2020-01-01,100\n2020-02-01,200\n")
    upload_report("injection (t)", "2020-03-01,300\n")
    expect(message).to_contain_text("It brings 1 new report.")
    assert get_amounts() == [100, 200, 300]

    upload_report("injection", "2020-02-01,250000\n")
    select_option(page, "Use it as", "An update of")
    page.get_by_role("button", name="Use it", exact=True).click()
    select_option(page, "Unit of its values", "kg")
    page.get_by_role("button", name="Use it", exact=True).click()
    expect(message).to_contain_text("comes to 650 t, where it was 600")
    assert get_amounts() == [100, 250, 300]

    page.locator("summary").filter(has_text="report.csv").click()
    page.get_by_role("button", name="Take it out").click()
    notices = page.locator(".st-key-notices")
    expect(notices).to_contain_text("is taken out")
    assert get_amounts() == [100, 200, 300]
    undo_last_deletion(page)
    assert get_amounts() == [100, 250, 300]

    page.locator("summary").filter(has_text="report.csv").click()
    page.get_by_role("button", name="Remove from the project").click()
    expect(notices).to_contain_text("was removed from the project")
    assert not open_project(project_directory).operations
    undo_last_deletion(page)
    assert get_amounts() == [100, 250, 300]


def test_reference_follows_project_settings_and_can_be_cleared(page, project_directory, tmp_path):
    def save_longitude(longitude, latitude="52"):
        form = page.get_by_test_id("stForm").filter(has_text="Zero date")
        form.get_by_label("Longitude").fill(longitude)
        form.get_by_label("Latitude").fill(latitude)
        form.get_by_role("button", name="Save").click()
        wait_until_idle(page)

    upload_files(page, write_points(tmp_path / "track.csv"))
    navigate_to(page, "Ground motion")
    sidebar = page.get_by_test_id("stSidebar")
    sidebar.get_by_text("Reference", exact=True).click()
    for label, value in (("Longitude", "5.0"), ("Latitude", "52")):
        sidebar.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        wait_until_idle(page)
    sidebar.get_by_role("button", name="Keep it in the project").click()
    wait_until_idle(page)
    assert open_project(project_directory).reference.longitude == 5

    navigate_to(page, "Data")
    page.get_by_text("Project settings").click()
    save_longitude("40")
    expect(page.get_by_test_id("stAlertContentError")).to_contain_text("the track track")
    save_longitude("5.01")
    navigate_to(page, "Ground motion")
    assert "ref_lon" not in page.url
    expect(sidebar.get_by_role("button", name="Keep it in the project")).to_have_count(0)
    assert open_project(project_directory).reference.longitude == 5.01

    navigate_to(page, "Data")
    page.get_by_text("Project settings").click()
    save_longitude("", "")
    assert open_project(project_directory).reference.area is None


def test_prompts_resolve_groningen_files_and_unknown_headings(
    page, project_directory, real_data, tmp_path
):
    def use_file(name, role):
        select_option(page, "File", name)
        select_option(page, "Use it as", role)
        page.get_by_role("button", name="Use it", exact=True).click()
        wait_until_idle(page)

    (workbook,) = (real_data / "groningen").glob("*.xlsx")
    upload_files(page, workbook, real_data / "groningen/well_locations.csv")
    question = page.locator("[class*=st-key-question]")
    wells = ProjectOperations(open_project(project_directory)).wells
    assert wells["latitude"].dropna().between(53.0, 53.5).sum() >= 20

    (tmp_path / "lijst.csv").write_text(
        "aa,bb,cc,dd\n2020-01-01 01:00,53.3,6.7,2.0\n2020-02-03 04:00,53.4,6.8,1.5\n"
    )
    upload_files(page, tmp_path / "lijst.csv")
    use_file("lijst", "Earthquake catalog")
    columns = {"times": "aa", "latitudes": "bb", "longitudes": "cc", "magnitudes": "dd"}
    while question.count():
        if question.get_by_label("Coordinate system").count():
            question.get_by_label("Coordinate system").fill("EPSG:4326")
            question.get_by_role("button", name="Save").click()
            expect(question.get_by_label("Coordinate system")).to_have_count(0)
            wait_until_idle(page)
            continue
        label = next(label for label in columns if question.get_by_label(f"of {label}").count())
        answer_question(page, "lijst.csv", f"Column of {label}", columns.pop(label))
    assert read_events(open_project(project_directory).catalog)["magnitude"].tolist() == [2.0, 1.5]
