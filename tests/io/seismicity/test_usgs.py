from datetime import date

import pandas as pd
import pytest

from fumarole import InputError, read_catalog
from fumarole.common.geo import Box
from fumarole.io.seismicity.coverage import read_download_spans
from fumarole.io.seismicity.usgs import Query, fetch_catalog
from tests.support.event_service import make_events, serve_events

QUERY = Query(Box(-123, 38, -122, 39), date(2018, 1, 1), date(2020, 12, 31))


@pytest.fixture
def service(monkeypatch):
    events = make_events(66_000)
    # On the very edges of the windows, where an event is easily lost or doubled.
    edges = ["2018-01-01", "2019-01-01", "2018-07-02 12:00", "2020-12-31 23:59:59.999"]
    events.loc[:3, "time"] = pd.to_datetime(edges, format="ISO8601")
    with serve_events(events, monkeypatch) as server:
        yield server


def test_fetch_catalog_splits_windows_and_retries_failed_responses(service, tmp_path):
    service.faults = ["unavailable", "truncated", None, "truncated"]
    output_path = tmp_path / "catalog.csv"
    assert fetch_catalog(QUERY, output_path) == 66_000
    assert sorted(read_catalog(output_path)["id"]) == sorted(service.events["id"])
    assert read_download_spans([output_path]) == [("2018-01-01", "2021-01-01")]
    assert {file.name for file in tmp_path.iterdir()} == {
        output_path.name,
        f"{output_path.name}.download",
    }
    output_path.write_text(output_path.read_text()[:9000])
    assert read_download_spans([output_path]) is None, (
        "an edited file no longer covers what was asked for"
    )
    with pytest.raises(InputError, match="edited after its download"):
        fetch_catalog(QUERY, output_path)


def test_fetch_catalog_keeps_the_last_second_of_each_window_and_nothing_after(
    monkeypatch, tmp_path
):
    events = make_events(5)
    times = ["2018-12-31 23:59:59.500", "2019-01-01", "2019-12-31 23:59:59.001"]
    times += ["2020-12-31 23:59:59.999", "2021-01-01"]
    events["time"] = pd.to_datetime(times, format="ISO8601")
    monkeypatch.setattr("fumarole.io.seismicity.usgs.MAX_EVENTS_PER_REQUEST", 3)
    with serve_events(events, monkeypatch):
        assert fetch_catalog(QUERY, tmp_path / "catalog.csv") == 4
    assert read_catalog(tmp_path / "catalog.csv")["id"].tolist() == events["id"][:4].tolist()


def test_fetch_catalog_resumes_after_interruption(service, tmp_path):
    output_path = tmp_path / "catalog.csv"
    service.faults = [None, None, *["unavailable"] * 3]
    with pytest.raises(InputError, match="try again"):
        fetch_catalog(QUERY, output_path)
    assert not output_path.exists()
    service.start_times.clear()
    assert fetch_catalog(QUERY, output_path) == 66_000
    assert min(service.start_times).startswith("2019")


def test_fetch_catalog_rejects_invalid_queries_and_unrelated_files(service, tmp_path):
    for overrides, message in (
        ({"box": Box(122, 38, 123, 39)}, "no event in that box"),
        ({"box": Box(38, -123, 39, -122)}, "is not a box"),
        ({"start": date(2999, 1, 1)}, "is after the end date"),
        ({"start": date(2999, 1, 1), "end": None}, "no past day"),
    ):
        with pytest.raises(InputError, match=message):
            fetch_catalog(QUERY._replace(**overrides), tmp_path / "catalog.csv")
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(InputError, match="not an earlier download"):
        fetch_catalog(QUERY, tmp_path / "mine.csv")
