"""Property tests: a table's CSV style does not change its result, and corruption is reported."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fumarole import InputError, read_catalog, read_operations
from fumarole.io.operations.wells import read_wells
from fumarole.io.tables import read_table

_RANDOM = np.random.default_rng(0)
# The 13th and later settle whether the day comes first.
_DAYS = pd.date_range("2019-03-05", periods=30)
_POSITIONS = {
    "latitude": _RANDOM.uniform(38, 39, 30).round(4),
    "longitude": _RANDOM.uniform(-123, -122, 30).round(4),
}
_NAMES = [f"Peña {number}" for number in range(30)]
KINDS = {
    "catalog": (
        {"time": _DAYS, **_POSITIONS, "magnitude": _RANDOM.uniform(1, 4, 30).round(2)},
        lambda path: read_catalog(path)[["time", "latitude", "longitude", "magnitude"]],
    ),
    "operations": (
        {"well": "Peña", "date": _DAYS, "injection (t)": _RANDOM.uniform(1, 3e6, 30).round(1)},
        read_operations,
    ),
    "wells": ({"name": _NAMES, **_POSITIONS}, lambda path: read_wells(path).sort_values("well")),
    "any": (
        {"name": _NAMES, "value": _RANDOM.uniform(-3e4, 3e4, 30).round(2)},
        lambda path: pd.DataFrame(np.sort(read_table(path).parse_numbers(1))),
    ),
}
STYLES = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";,", "\t.", "\t,", ";."]),
        "grouped": st.booleans(),
        "dates": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "case": st.sampled_from([str, str.upper, lambda name: f" {name.title()}  "]),
        "extras": st.sets(st.sampled_from(["title", "blank", "total", "shuffled"])),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n"]),
    }
)


def encode_table(table, marks, grouped, dates, case, extras, encoding, newline):
    """Return `table` as CSV in one of `STYLES`. `marks` is the delimiter and the decimal mark."""

    def format_cell(value):
        if isinstance(value, float):
            text = f"{value:,}" if grouped else str(value)
            return text.translate(str.maketrans(".,", ",.")) if marks[1] == "," else text
        return value.strftime(dates) if isinstance(value, pd.Timestamp) else value

    rows = [[*map(format_cell, row)] for row in table.to_numpy()]
    blanks = [""] * (table.shape[1] - 1)
    if "shuffled" in extras:
        random.Random(0).shuffle(rows)
    if "blank" in extras:
        rows[7:7] = [[], ["", *blanks]]
    if "total" in extras:
        rows.append(["TOTAL", *blanks[1:], format_cell(9876543.5)])
    title_rows = [["Report to the county", *blanks], []] if "title" in extras else []
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=marks[0], lineterminator=newline)
    writer.writerows([*title_rows, [*map(case, table.columns)], *rows])
    return buffer.getvalue().encode(encoding)


@pytest.fixture(scope="module", params=KINDS)
def kind(request, tmp_path_factory):
    columns, read = KINDS[request.param]
    table = pd.DataFrame(columns)
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    table.to_csv(path, index=False)
    return table, path, read, read(path).reset_index(drop=True)


@settings(max_examples=60)
@given(style=STYLES)
def test_readers_are_invariant_to_csv_style(kind, style):
    table, path, read, expected = kind
    path.write_bytes(encode_table(table, **style))
    assert_frame_equal(read(path).reset_index(drop=True), expected)


def test_readers_give_same_result_for_workbook(kind):
    table, path, read, expected = kind
    table.to_excel(path.with_suffix(".xlsx"), index=False, startrow=2, startcol=1)
    assert_frame_equal(read(path.with_suffix(".xlsx")).reset_index(drop=True), expected)


@settings(max_examples=60)
@given(position=st.floats(0, 1), junk=st.binary(max_size=6), cut=st.booleans())
def test_corrupt_table_is_read_or_named_in_input_error(kind, position, junk, cut):
    table, path, read, expected = kind
    content = table.to_csv(index=False).encode()
    offset = int(position * len(content))
    path.write_bytes(content[:offset] + junk + (b"" if cut else content[offset:]))
    try:
        outcome = len(read(path)) <= len(expected)
    except InputError as error:
        outcome = path.name in str(error)
    assert outcome


def test_readers_apply_units_row(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("time,lat,lon,depth,mag\nUTC,deg,deg,[m],-\n2020-01-05,38,-122,2500,1.5\n")
    assert read_catalog(path)["depth_km"].tolist() == [2.5]
    path.write_text("month,injection\n,kg\n2020-01-01,5\n2020-02-01,6\n")
    assert read_operations(path)["unit"].tolist() == ["kg", "kg"]


def test_readers_parse_minus_variants_and_full_width_text(tmp_path):
    path = tmp_path / "table.csv"
    to_full_width = {ord(character): ord(character) + 0xFEE0 for character in "0125./-"}
    cells = ["1.5-", "(1.5)", "−1.5", "-1.5".translate(to_full_width), "--", "10²", "-1.5-"]
    path.write_text("a,b\n" + "".join(f"x,{cell}\n" for cell in cells), "utf-8")
    numbers = read_table(path).parse_numbers(1, lenient=True)
    np.testing.assert_array_equal(numbers, [-1.5] * 4 + [np.nan] * 3)
    path.write_text(
        f"time,lat,lon,mag\n{'2020/01/05'.translate(to_full_width)},38,-122,1.5\n", "utf-8"
    )
    assert read_catalog(path)["time"].tolist() == [pd.Timestamp("2020-01-05")]
    path.write_text("month,produced \uff08t\uff09\n2020-01-01,5\n2020-02-01,6\n", "utf-8")
    assert read_operations(path)["unit"].tolist() == ["t", "t"]
