"""Dates and times in table cells."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fumarole import InputError
from fumarole.io.tables import Table
from fumarole.io.tables.times import (
    assemble_times,
    find_date_column,
    find_date_part_columns,
    parse_times,
)


def parse_cells(cells, day_first=None, **options):
    times = parse_times(pd.Series(cells, dtype="string"), "a.csv", day_first, **options)
    return list(pd.DatetimeIndex(times))


def build_table(names, *rows):
    return Table("a.csv", pa.table(list(map(list, zip(*rows, strict=True))), names))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2021-01-31 20:00:00 UTC+09:00", "2021-01-31 11:00"),
        ("2021-01-31 20:00:00 UTC-8", "2021-02-01 04:00"),
        ("2021-01-31T20:00:00+09:00", "2021-01-31 11:00"),
        ("31 Jan 2021 20:00:00 GMT-0800 (Pacific Standard Time)", "2021-02-01 04:00"),
        ("1/31/2021 8:00 PM PST", "2021-02-01 04:00"),
        ("1/31/2021 8:00 PM", "2021-01-31 20:00"),
        ("Sun Jan 31 20:00:00 JST 2021", "2021-01-31 11:00"),
        ("31.01.2021 20:00:00,5 +0530", "2021-01-31 14:30:00.5"),
        ("20210131T200000Z", "2021-01-31 20:00"),
        ("2021/01/31 20:00:05.96", "2021-01-31 20:00:05.96"),
        ("202101312000", "2021-01-31 20:00"),
        ("20210131200005.5", "2021-01-31 20:00:05.5"),
        ("20210131", "2021-01-31"),
        ("2021031", "2021-01-31"),
        ("1612123200", "2021-01-31 20:00"),
        ("1612123200000", "2021-01-31 20:00"),
        ("44227.5", "2021-01-31 12:00"),
        ("2021-01-31 24:00", "2021-02-01"),
        ("2016-12-31 23:59:60", "2017-01-01"),
        ("2021年1月31日", "2021-01-31"),
        ("31 de enero de 2021", "2021-01-31"),
        ("3. März 2021", "2021-03-03"),
        ("31JAN21", "2021-01-31"),
        ("Jan-21", "2021-01-01"),
        ("01/2021", "2021-01-01"),
    ],
)
def test_parse_times_returns_utc(text, expected):
    assert parse_cells([text, None]) == [pd.Timestamp(expected), pd.NaT]


@pytest.mark.parametrize(
    "cells",
    [
        ["074751.00"],
        ["07:47:51.1234"],
        ["May"],
        ["2021-13-01"],
        ["2021-01-01", "9999-12-31"],
        ["0001-01-01T00:00:00Z"],
        ["20210131", "20210231"],
        ["13/01/2021", "01/14/2021"],
    ],
)
def test_parse_times_names_invalid_cell(cells):
    with pytest.raises(InputError, match=cells[-1]):
        parse_cells(cells)


def test_parse_times_rejects_date_that_contradicts_day_first():
    with pytest.raises(InputError, match="13/01/2021"):
        parse_cells(["13/01/2021"], day_first=False)


def test_parse_times_applies_default_zone_only_to_cells_without_one():
    cells = ["2021-01-31 20:00", "2021-07-31 20:00", "2021-07-31 20:00Z"]
    expected = pd.to_datetime(["2021-01-31 19:00", "2021-07-31 18:00", "2021-07-31 20:00"])
    assert parse_cells(cells, time_zone="Europe/Rome") == list(expected)
    assert parse_cells(cells[:2], time_zone="Europe/Rome") == list(expected[:2])
    assert parse_cells(["1612123200"], time_zone="JST") == [pd.Timestamp("2021-01-31 20:00")]


def test_parse_times_asks_about_ambiguous_zone():
    with pytest.raises(InputError, match="CST") as error:
        parse_cells(["2021-01-31 20:00 CST"])
    assert error.value.asks == "time_zone"
    actual = parse_cells(["2021-01-31 20:00 CST"], time_zone="UTC+8")
    assert actual == [pd.Timestamp("2021-01-31 12:00")]


def test_parse_times_keeps_written_date_if_local():
    actual = parse_cells(["2021-02-01T00:00:00+09:00"], keep_local=True)
    assert actual == [pd.Timestamp("2021-02-01")]


@pytest.mark.parametrize("pattern", ["%d-%b-%y", "%b-%y", "%d/%m/%y", "%m/%d/%y", "%Y.%m"])
@pytest.mark.parametrize("first_year", [1958, 1998, 2019, date.today().year + 9])
def test_parse_times_reads_monthly_series_in_right_century(pattern, first_year):
    months = pd.date_range(f"{first_year}-01-01", periods=60, freq="MS")
    assert parse_cells(months.strftime(pattern)) == list(months)


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%d-%m-%y", "%m-%d-%y"])
def test_parse_times_infers_position_of_two_digit_year(pattern):
    days = pd.date_range("2019-01-05", periods=92, freq="12D")
    assert parse_cells(days.strftime(pattern)) == list(days)


@pytest.mark.parametrize("frequency", ["MS", "ME", "5D"])
def test_parse_times_keeps_year_last_in_any_row_order(frequency):
    days = pd.date_range("2005-01-01", periods=120, freq=frequency)
    shuffled = days[np.random.default_rng(0).permutation(len(days))]
    sorted_as_text = pd.DatetimeIndex(sorted(days, key=lambda day: f"{day:%d/%m/%y}"))
    for ordered in (shuffled, sorted_as_text):
        assert parse_cells(ordered.strftime("%d/%m/%y"), day_first=True) == list(ordered)


def test_parse_times_reads_serial_numbers_among_dates():
    assert parse_cells(["2021-01-30", "44227"]) == list(pd.date_range("2021-01-30", periods=2))


def test_times_from_parts_reads_second_mm_as_minute():
    table = build_table(["YY", "MM", "DD", "HH", "MM"], ["98", "Okt", "2", "3", "45"])
    assert assemble_times(table, find_date_part_columns(table)) == [
        np.datetime64("1998-10-02T03:45")
    ]


def test_first_dated_column_skips_identifiers():
    table = build_table(["a", "b", "c"], ["Marble 12", "2019-00123", "31-Jan-20"])
    assert find_date_column(table) == 2
