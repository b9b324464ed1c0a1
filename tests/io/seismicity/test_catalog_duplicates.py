"""Each event counts once, and distinct events are never merged."""

import numpy as np
import pandas as pd
import pytest

from fumarole import read_catalog


@pytest.fixture
def events():
    """200 events in a year, of which rows 100 and 101 are a doublet 0.6 s apart."""
    generator = np.random.default_rng(0)
    offsets = np.sort(generator.uniform(0, 3e7, 200)).round(2)
    offsets[101] = offsets[100] + 0.6
    table = pd.DataFrame(
        {
            "time": pd.Timestamp("2020-01-01") + pd.to_timedelta(offsets, "s").round("ms"),
            "latitude": (38 + generator.normal(0, 0.01, 200)).round(4),
            "longitude": -122.0,
            "mag": (1 + generator.exponential(0.43, 200)).round(1),
            "id": [f"aa{index}" for index in range(200)],
        }
    )
    table.loc[101, ["latitude", "mag"]] = table.loc[100, ["latitude", "mag"]] + [0.001, 0]
    return table


@pytest.fixture
def read_tables(tmp_path):
    def read(*tables):
        paths = [tmp_path / f"{index}.csv" for index in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False)
        return read_catalog(paths)

    return read


COPIES = {
    "same ids": lambda table: table,
    "other ids": lambda table: table.assign(id="b" + table["id"]),
    "no ids": lambda table: table.drop(columns="id"),
    "row numbers": lambda table: table.assign(id=range(len(table))),
    "another network": lambda table: table.assign(
        id="b" + table["id"],
        time=table["time"] + pd.Timedelta("1.8s"),
        latitude=table["latitude"] + 0.08,
        mag=table["mag"] + 0.4,
    ),
    "whole minutes": lambda table: table.drop(columns="id").assign(
        time=table["time"].dt.floor("min")
    ),
    "revised by minutes": lambda table: table.assign(time=table["time"] + pd.Timedelta("3min")),
}


@pytest.mark.parametrize("name", COPIES)
def test_overlapping_files_count_each_event_once(events, read_tables, name):
    later = COPIES[name](events[80:])
    catalog = read_tables(events[:150], later)
    assert len(catalog) == 200
    assert catalog["time"][80:].tolist() == later["time"].tolist()
    assert "Repeated events left out: 70." in catalog.attrs["notes"]


def test_three_overlapping_files_count_each_event_once(events, read_tables):
    tables = events[:150], COPIES["no ids"](events[50:]), COPIES["other ids"](events[90:120])
    assert len(read_tables(*tables)) == 200


def test_events_dated_to_the_day_keep_their_multiplicity(events, read_tables):
    days = events.drop(columns="id").assign(time=events["time"].dt.normalize())
    days.loc[101] = days.loc[100]
    assert len(read_tables(days)) == 200
    assert len(read_tables(days[:150], days[80:])) == 200


def test_a_doublet_split_between_consecutive_files_is_kept(events, read_tables):
    events.loc[101, "mag"] += 0.5
    assert len(read_tables(events[:101], events[101:])) == 200


def test_chance_coincidences_between_dense_files_are_kept(read_tables):
    generator = np.random.default_rng(1)
    offsets = pd.to_timedelta(generator.uniform(0, 86_400, 2000), "s").round("ms")
    table = pd.DataFrame({"time": pd.Timestamp("2020-01-01") + offsets, "lon": -122.0, "mag": 1.0})
    assert len(read_tables(table[:1000].assign(lat=38), table[1000:].assign(lat=38.1))) == 2000


@pytest.mark.parametrize("id_format", ["%Y%m%d%H", "%Y%m%d%H%M", "0"])
def test_events_that_share_a_truncated_id_are_kept(events, read_tables, id_format):
    events["time"] = pd.Timestamp("2020-01-01") + (events["time"] - events["time"][0]) / 5000
    events["time"] = events["time"].dt.round("us")
    events["id"] = events["time"].dt.strftime(id_format)
    assert len(read_tables(events)) == 200
    assert len(read_tables(events[:100], events[100:])) == 200


def test_distant_events_that_share_an_id_are_kept(events, read_tables):
    distant = events[:1].assign(time=events["time"][0] + pd.Timedelta("2min"), longitude=140.0)
    assert len(read_tables(pd.concat([events, distant]))) == 201
    assert len(read_tables(events, distant)) == 201


def test_a_revision_within_a_file_replaces_its_event(events, read_tables):
    revisions = events[:3].assign(time=events["time"][:3] + pd.Timedelta("1s"), mag=4.0)
    catalog = read_tables(pd.concat([events, revisions]))
    assert (len(catalog), catalog["magnitude"][:3].tolist()) == (200, [4, 4, 4])


def test_a_later_file_withdraws_an_event(events, read_tables):
    catalog = read_tables(events, events[:2].assign(status=["deleted", "reviewed"]))
    assert catalog["id"].tolist() == events["id"][1:].tolist()


def test_a_later_row_inherits_the_type_and_depth_that_it_lacks(events, read_tables):
    typed = events.assign(type=["quarry blast"] + ["earthquake"] * 199, depth=2.0)
    catalog = read_tables(typed, events.drop(columns="id"))
    assert catalog["depth_km"].tolist() == [2] * 199
