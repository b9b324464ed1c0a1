"""The amounts and event counts that result from adding files to a series."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from fumarole import InputError
from fumarole.ingest import entries, importing
from fumarole.ingest.discovery import discover_sources
from fumarole.ingest.initialization import initialize_project
from fumarole.ingest.series import remove_series_file, save_answers
from fumarole.ingest.summaries import summarize_entry
from fumarole.project.config import open_project
from fumarole.workflows.operations.reports import ProjectOperations

FIRST_QUARTER = {"2020-01": 100, "2020-02": 200, "2020-03": 300}


def format_totals(totals, heading="injection (m3)"):
    return f"month,{heading}\n" + "".join(
        f"{month}-01,{total}\n" for month, total in totals.items()
    )


def format_wells(totals):
    rows = (
        f"{well},{month}-01,{total * fraction}\n"
        for month, total in totals.items()
        for well, fraction in (("A", 0.25), ("B", 0.75))
    )
    return "well,month,injection (m3)\n" + "".join(rows)


def format_days(totals):
    days = [
        (day, total / day.days_in_month)
        for month, total in totals.items()
        for day in pd.date_range(month, periods=pd.Period(month).days_in_month)
    ]
    return "date,injection (m3)\n" + "".join(f"{day:%Y-%m-%d},{value}\n" for day, value in days)


def format_events(indices, header="time,latitude,longitude,depth,mag", date_format="%Y-%m-%d"):
    times = (pd.Timestamp("2020-01-01 03:00") + pd.Timedelta(hours=29 * i) for i in indices)
    rows = (
        f"{time:{date_format} %H:%M:%S},{38 + index / 1000},-122.5,3,{1 + index % 20 / 10}\n"
        for index, time in zip(indices, times, strict=True)
    )
    return f"{header}\n" + "".join(rows)


def add_by_upload(driver, directory, name, content):
    return driver.upload_files({name: content})


def add_by_directory_upload(driver, directory, name, content):
    return driver.upload_files({f"exports/{name}": content})


def add_by_archive_upload(driver, directory, name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return driver.upload_files({"export.zip": buffer.getvalue()})


def add_by_path(driver, directory, name, content):
    directory.mkdir()
    (directory / name).write_text(content)
    return " ".join(importing.import_files(driver.file, directory / name))


def add_by_archive_path(driver, directory, name, content):
    directory.mkdir()
    with zipfile.ZipFile(directory / "export.zip", "w") as archive:
        archive.writestr(name, content)
    return " ".join(importing.import_files(driver.file, directory / "export.zip"))


ADDERS = [
    add_by_upload,
    add_by_directory_upload,
    add_by_archive_upload,
    add_by_path,
    add_by_archive_path,
]


@pytest.mark.parametrize("add_file", ADDERS)
def test_next_month_under_the_same_name_is_appended(driver, tmp_path, add_file):
    add_file(driver, tmp_path / "1", "report.csv", format_totals(FIRST_QUARTER))
    message = add_file(driver, tmp_path / "2", "report.csv", format_totals({"2020-04": 400}))
    assert message == "report.csv joins report.csv. It brings 1 new report."
    assert driver.get_monthly_totals() == FIRST_QUARTER | {"2020-04": 400}


def test_correction_needs_confirmation_and_then_supersedes(driver):
    driver.upload_files({"report.csv": format_wells(FIRST_QUARTER)})
    assert "not used yet" in driver.upload_files({"report.csv": format_wells({"2020-02": 240})})
    assert driver.get_monthly_totals() == FIRST_QUARTER
    message = driver.confirm_update()
    assert "brings 2 new reports, and replaces 2 earlier ones" in message
    assert "comes to 640 m" in message
    assert driver.get_monthly_totals() == FIRST_QUARTER | {"2020-02": 240}


def test_field_totals_extend_a_series_by_well(driver):
    driver.upload_files({"report 2020-03.csv": format_wells(FIRST_QUARTER)})
    driver.upload_files({"report 2020-04.csv": format_totals({"2020-04": 400})})
    assert driver.get_monthly_totals() == FIRST_QUARTER | {"2020-04": 400}


def test_daily_rows_for_an_existing_month_count_once(driver):
    driver.upload_files({"report 2020-03.csv": format_totals(FIRST_QUARTER)})
    driver.upload_files({"report 2020-04.csv": format_days({"2020-03": 300, "2020-04": 400})})
    assert driver.get_monthly_totals() == pytest.approx(FIRST_QUARTER | {"2020-04": 400})


def test_single_report_dated_at_month_end_joins_a_monthly_series(driver):
    driver.upload_files({"report 2020-03.csv": format_totals(FIRST_QUARTER)})
    driver.upload_files({"report 2020-04.csv": "month,injection (m3)\n2020-04-30,400\n"})
    assert driver.get_monthly_totals() == FIRST_QUARTER | {"2020-04": 400}


def test_file_of_another_plant_never_supersedes_unasked(driver):
    driver.upload_files({"plant 1.csv": format_totals(FIRST_QUARTER)})
    driver.upload_files({"plant 2.csv": format_totals({"2020-03": 7, "2020-04": 8})})
    assert driver.get_monthly_totals()["2020-03"] in (300, 307)


def test_overlap_with_another_section_is_asked_about(driver):
    driver.upload_files({"report.csv": format_totals(FIRST_QUARTER)})
    driver.upload_files({"latest.csv": format_totals({"2020-04": 400})})
    driver.upload_files({"report.csv": format_totals({"2020-04": 410, "2020-05": 500})})
    assert driver.get_monthly_totals() == FIRST_QUARTER | {"2020-04": 400}
    with pytest.raises(InputError, match=r"latest\.csv") as caught:
        driver.confirm_update()
    driver.confirm_update(**{caught.value.asks: "same"})
    assert driver.get_monthly_totals() == FIRST_QUARTER | {"2020-04": 410, "2020-05": 500}


def test_stated_unit_is_inherited_only_by_files_without_one(driver):
    driver.upload_files({"report.csv": format_totals(FIRST_QUARTER, "injection")})
    save_answers(driver.file, driver.entries[0], {"unit": "m3"})
    driver.upload_files({"report.csv": format_totals({"2020-04": 1000}, "injection (bbl)")})
    driver.upload_files({"report.csv": format_totals({"2020-05": 500}, "injection")})
    expected = FIRST_QUARTER | {"2020-04": 158.987, "2020-05": 500}
    assert driver.get_monthly_totals() == pytest.approx(expected, rel=1e-5)


def test_answer_for_one_file_does_not_override_the_others(driver):
    driver.upload_files({
        "report 1.csv": format_totals(FIRST_QUARTER),
        "report 2.csv": format_totals({"2020-04": 1000}, "injection"),
    })  # fmt: skip
    (entry,) = driver.entries
    assert summarize_entry(driver.project, entry).required_option == "unit"
    save_answers(driver.file, entry, {"unit": "bbl"})
    expected = FIRST_QUARTER | {"2020-04": 158.987}
    assert driver.get_monthly_totals() == pytest.approx(expected, rel=1e-5)


def test_file_without_a_unit_waits_for_its_own_answer(driver):
    driver.upload_files({"report.csv": format_totals(FIRST_QUARTER)})
    driver.upload_files({"report.csv": format_totals({"2020-04": 1000}, "injection")})
    assert driver.get_monthly_totals() == FIRST_QUARTER
    driver.confirm_update(unit="bbl")
    expected = FIRST_QUARTER | {"2020-04": 158.987}
    assert driver.get_monthly_totals() == pytest.approx(expected, rel=1e-5)


def test_stated_column_is_not_required_of_a_file_that_lacks_it(driver):
    driver.upload_files({"report.csv": format_totals(FIRST_QUARTER)})
    entries.change_entry(driver.file, driver.entries[0], columns=["injection (m3)"])
    driver.upload_files({"report.csv": format_totals({"2020-04": 400}, "injected volume (m3)")})
    assert driver.get_monthly_totals() == FIRST_QUARTER | {"2020-04": 400}


def test_stated_quantity_is_not_imposed_on_a_file_that_names_another(driver):
    driver.upload_files({"report.csv": format_totals(FIRST_QUARTER, "volume (m3)")})
    save_answers(driver.file, driver.entries[0], {"quantity": "injection"})
    driver.upload_files({"report.csv": format_totals({"2020-04": 400}, "production (m3)")})
    totals = ProjectOperations(driver.project).reports.groupby("quantity")["amount"].sum()
    assert totals.to_dict() == {"injection": 600, "production": 400}


def test_stated_date_order_is_not_imposed_on_a_file_that_contradicts_it(driver):
    driver.upload_files({"events.csv": format_events(range(5), date_format="%d/%m/%Y")})
    save_answers(driver.file, driver.entries[0], {"day_first": True})
    driver.upload_files({"events.csv": format_events(range(5, 20), date_format="%m/%d/%Y")})
    times = driver.read_events()["time"]
    assert times.diff().dropna().tolist() == [pd.Timedelta(hours=29)] * 19


def test_overlapping_catalogs_without_ids_count_each_event_once(driver):
    driver.upload_files({"events.csv": format_events(range(30))})
    message = driver.upload_files({"events.csv": format_events(range(20, 45))})
    assert "brings 15 new earthquakes. Already covered, and not counted again: 10." in message
    assert "adds nothing" in driver.upload_files({"events.csv": format_events(range(5, 9))})
    assert len(driver.read_events()) == 45


def test_removing_a_correction_restores_the_earlier_amounts(driver):
    driver.upload_files({"report.csv": format_totals(FIRST_QUARTER)})
    driver.upload_files({"report.csv": format_totals({"2020-03": 9999, "2020-04": 9999})})
    (entry,) = driver.entries
    remove_series_file(driver.file, entry, entry.paths[1])
    assert driver.get_monthly_totals() == FIRST_QUARTER
    assert entry.paths[1].exists()
    assert driver.list_unused() == []


def test_init_counts_copies_and_archives_once(tmp_path):
    for name, totals in (("a", FIRST_QUARTER), ("b", {"2020-04": 400}), ("c", FIRST_QUARTER)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "report.csv").write_text(format_totals(totals))
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        archive.writestr("report.csv", format_totals({"2020-04": 400, "2020-05": 500}))
    initialize_project(tmp_path)
    assert ProjectOperations(open_project(tmp_path)).reports["amount"].tolist() == [
        100,
        200,
        300,
        400,
        500,
    ]


@pytest.mark.parametrize("seed", range(4))
def test_random_additions_yield_the_latest_amount_of_each_month(driver, tmp_path, seed):
    generator = np.random.default_rng(seed)
    months = pd.period_range("2020-01", periods=12, freq="M").strftime("%Y-%m")
    expected = {}
    for step in range(6):
        start = generator.integers(len(expected) + 1)
        totals = {month: expected.get(month) for month in months[start : start + 2]}
        for month, total in totals.items():
            if total is None or generator.random() < 0.4:
                totals[month] = int(generator.integers(1, 1000)) * 4
        format_report = generator.choice(
            [format_totals, format_days] if seed % 2 else [format_wells]
        )
        name = generator.choice(["report.csv", "report (1).csv"])
        message = generator.choice(ADDERS)(
            driver, tmp_path / str(step), name, format_report(totals)
        )
        if "not used yet" in message:
            assert driver.get_monthly_totals() == pytest.approx(expected)
            if not (unused_files := driver.list_unused()):
                unused_files = discover_sources(tmp_path / str(step))
            importing.update_entry(driver.file, driver.entries[0], unused_files[-1])
        expected |= totals
        assert driver.get_monthly_totals() == pytest.approx(expected), message


@pytest.mark.parametrize("seed", range(2))
def test_random_additions_yield_the_union_of_events(driver, tmp_path, seed):
    generator = np.random.default_rng(seed)
    expected = set()
    for step in range(6):
        start = int(generator.integers(60))
        indices = range(start, start + int(generator.integers(1, 30)))
        add_file = generator.choice(ADDERS)
        message = add_file(driver, tmp_path / str(step), "events.csv", format_events(indices))
        if expected and (new_count := len(set(indices) - expected)):
            assert f"brings {new_count} new" in message
        expected |= set(indices)
        assert len(driver.read_events()) == len(expected)
