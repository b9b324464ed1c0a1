import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fumarole import InputError, read_catalog

TIMES = pd.to_datetime(["2020-01-13 04:05:06", "2020-02-01 23:00:00", "2021-03-20 00:00:30"])
LOCATION = {
    "Lat": [38.1, 38.2, 38.3],
    "LON": [-122.1, -122.2, -122.3],
    "Magnitude": [0.0, -0.4, 2.5],
}


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("all_week.csv", 1897 - 37, ("2023-06-09 01:43:04.121", 36.7274, -116.2772, 6.1, -0.4)),
        ("all_day.geojson", 146 - 1, ("2014-04-13 11:52:56", 61.0659, -149.3925, 28.2, 1.2)),
        ("SearchResults.txt", 2150, ("2000-01-26 11:02:03.9", 35.747, -118.006, 7.5, 3.6)),
        ("events.txt", 2, ("1960-05-22 19:11:14", -38.17, -72.57, 0, 8.5)),
        ("query.xml", 4, ("2021-12-21 08:56:46.30756", 47.0753, 6.6136, 5.1367, 2.9088)),
    ],
)
def test_read_catalog_reads_real_formats(real_data, name, count, first):
    catalog = read_catalog(real_data / "catalogs" / name)
    assert (len(catalog), catalog["time"][0]) == (count, pd.Timestamp(first[0]))
    assert_allclose(catalog.iloc[0, 1:5].astype(float), first[1:], atol=1e-4)


def test_read_catalog_handles_geysers_placeholders_and_invalid_bytes(real_data, tmp_path):
    catalog = read_catalog(path := real_data / "geysers" / "ncss_catalog.csv.gz")
    assert (len(catalog), catalog["magnitude"].isna().sum()) == (258_155 - 6, 7792)
    assert (catalog["magnitude"] == 0).any(), "real zeros stay"
    for count in ("left out: 6", "unknown type kept: 12,310", "missing: 7,792"):
        assert count in catalog.attrs["notes"]
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    (tmp_path / "2026.ehpcsv").write_bytes(b"".join([lines[0], *lines[-9000:]]))
    assert (
        read_catalog(tmp_path / "2026.ehpcsv")["time"].tolist() == catalog["time"][-9000:].tolist()
    )


@pytest.mark.parametrize(
    "times",
    [
        {"time": TIMES.strftime("%Y-%m-%dT%H:%M:%S.000Z")},
        {"DateTime": TIMES.strftime("%Y/%m/%d %H:%M:%S.00")},
        {"Origin Time": (TIMES + pd.Timedelta(hours=2)).strftime("%Y-%m-%d %H:%M:%S+02:00")},
        {"Date": TIMES.strftime("%d.%m.%Y"), "Time": TIMES.strftime("%H:%M:%S")},
        {"Date": TIMES.strftime("%m/%d/%Y %I:%M:%S %p")},
        {"when": TIMES.strftime("%Y-%m-%d %H:%M:%S")},
        {"time": (TIMES - pd.Timestamp("1970")) // pd.Timedelta(milliseconds=1)},
        {"time": (TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)},
        {
            part: getattr(TIMES, part)
            for part in ("year", "month", "day", "hour", "minute", "second")
        },
    ],
)
def test_read_catalog_parses_time_formats(tmp_path, times):
    table = pd.DataFrame(times | LOCATION | {"Depth (m)": 1500.0})
    table[::-1].to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    catalog = read_catalog(tmp_path / "a.csv")
    assert catalog["time"].tolist() == TIMES.tolist()
    assert_allclose(
        catalog[["latitude", "longitude", "magnitude", "depth_km"]].T,
        [*LOCATION.values(), [1.5] * 3],
    )


def test_read_catalog_converts_depths_in_metres(tmp_path):
    pd.DataFrame({"time": TIMES, **LOCATION, "dep (m)": 450.0}).to_csv(tmp_path / "a.csv")
    assert_allclose(read_catalog(tmp_path / "a.csv")["depth_km"], 0.45)


def test_overlapping_files_count_each_event_once(tmp_path):
    table = pd.DataFrame({"time": TIMES, **LOCATION, "id": ["1", "2", "1"]})
    table[:2].to_csv(tmp_path / "a.csv")
    table[1:].assign(Magnitude=[1.1, 99]).to_csv(tmp_path / "b.csv")
    assert_allclose(read_catalog(tmp_path)["magnitude"], [0, 1.1, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,lat,lon\n2020-01-01,1,2\n", "no column of magnitude"),
        ("time,lat,lon,mag\n01/02/2020,1,2,3\n", "day or its month first"),
        (
            "time,lat,lon,mag\n2020-01-01,1,2,3\nyesterday,1,2,3\n",
            "'yesterday', which is not a date",
        ),
        ("time,lat,lon,mag,depth\n2020-01-01,1,2,3,2500\n", "too deep for km"),
        ("time,lat,lon,mag\n2020-01-01,4409000,330000,3\n", "in degrees"),
        ("time,lat,lon,mag,type\n2020-01-01,1,2,3,quarry_blast\n", "holds no earthquakes"),
    ],
)
def test_read_catalog_names_cause_of_rejection(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_catalog(tmp_path / "a.csv")
