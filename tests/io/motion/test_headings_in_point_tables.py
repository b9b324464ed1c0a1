"""Dates, positions, units and angles in the headings of point tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyproj import Transformer

from fumarole import InputError, read_motion
from fumarole.common.cells import LOOK_VECTOR_COORDS, get_notes
from fumarole.io.motion.dated_names import DateOrder, group_dated_names

DATES = pd.date_range("2019-01-05", periods=14, freq="24D")
VALUES = np.random.default_rng(0).normal(0, 9, (14, 4)).round(2)
LONGITUDE = np.array([-70.51, -70.52, -70.53, -70.54])
LATITUDE = np.array([-33.11, -33.12, -33.13, -33.14])
POSITIONS = {"lon": LONGITUDE, "lat": LATITUDE}
EASTING, NORTHING = Transformer.from_crs(4326, 32719, always_xy=True).transform(LONGITUDE, LATITUDE)


@pytest.fixture
def write_table(tmp_path):
    def write(headings="%Y%m%d_mm", columns=POSITIONS, name="points.csv"):
        names = DATES.strftime(headings) if isinstance(headings, str) else headings
        table = pd.concat([pd.DataFrame(columns), pd.DataFrame(VALUES.T, columns=names)], axis=1)
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def assert_positions(motion):
    assert_allclose([motion["longitude"], motion["latitude"]], [LONGITUDE, LATITUDE], atol=1e-6)


def parse_dates(names, **order):
    (members,) = group_dated_names(names, "a.csv", DateOrder(**order)).values()
    return [member.date for member in members]


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y%m%d053012", "%Y%m%d0530", "%Y%m%d_05%m%d", "%Y-%m-%dT05:30:12+02:00", "%Y年%m月%d日"),
        *("%Y-%b-%d", "%Y%b%d", "%b-%d-%Y", "%dth %B %Y", "%Y%j", "%Y-%j", "disp_%Y%j"),
        *("%y-%m-%d", "%d-%m-%y", "%m/%d/%y", "%y/%m/%d", "%y%b%d", "%d%b%y", "D%y%m%d"),
    ],
)
def test_date_headings_are_parsed(write_table, date_format):
    motion = read_motion(write_table(date_format), unit="mm")
    assert motion["time"].to_index().equals(DATES)
    assert_allclose(motion, VALUES, rtol=1e-6)


@pytest.mark.parametrize("separator", [",", ".", " "])
def test_date_headings_with_thousands_separators(separator):
    names = [f"{int(name):,}".replace(",", separator) for name in DATES.strftime("%Y%m%d")]
    assert parse_dates(names) == list(DATES)


@pytest.mark.parametrize("date_format", ["%Y-%m", "%Y%m", "%b %Y"])
def test_month_headings_are_first_days(write_table, date_format):
    months = pd.date_range("2019-01-01", periods=len(DATES), freq="MS")
    motion = read_motion(write_table(months.strftime(date_format)), unit="mm")
    assert motion["time"].to_index().equals(months)


@given(
    start=st.dates(pd.Timestamp("1992-01-01").date(), pd.Timestamp("2025-01-01").date()),
    step=st.sampled_from(["1D", "6D", "12D", "35D", "MS", "ME", "QS", "YS"]),
    count=st.integers(6, 30),
    date_format=st.sampled_from(["%y-%m-%d", "%d-%m-%y", "%m-%d-%y"]),
    is_sorted_as_text=st.booleans(),
)
def test_two_digit_years_are_right_or_asked(start, step, count, date_format, is_sorted_as_text):
    dates = pd.Series(pd.date_range(start, periods=count, freq=step))
    names = dates.dt.strftime(date_format)
    if is_sorted_as_text:
        names = names.sort_values()
    try:
        actual = parse_dates(list(names), names_are_ordered=not is_sorted_as_text)
    except InputError as error:
        assert error.asks == "day_first"  # noqa: PT017
    else:
        assert actual == list(dates[names.index])


def test_undecidable_year_position_is_asked(write_table):
    days = pd.date_range("2019-03-13", periods=len(DATES))
    path = write_table(days.strftime("%y-%m-%d"))
    with pytest.raises(InputError) as error:
        read_motion(path, unit="mm")
    assert error.value.asks == "year_first"
    assert read_motion(path, unit="mm", year_first=True)["time"].to_index().equals(days)


def test_dates_from_two_satellites_are_one_series(write_table):
    headings = [f"S1{'AB'[index % 2]}_{date:%Y%m%d}" for index, date in enumerate(DATES)]
    assert_allclose(read_motion(write_table(headings), unit="mm"), VALUES, rtol=1e-6)


def test_date_named_unlike_the_others_is_reported(write_table):
    headings = ["E20190105", *DATES[1:].strftime("D%Y%m%d")]
    assert "left out: 1 ('E20190105')" in read_motion(write_table(headings), unit="mm").notes


@pytest.mark.parametrize(
    ("index", "heading"), [(-1, "20531220"), (0, "19190105"), (-1, "20991231"), (5, "20170505")]
)
def test_stray_date_is_left_out_with_a_note(write_table, index, heading):
    headings = list(DATES.strftime("%Y%m%d"))
    headings[index] = heading
    motion = read_motion(write_table(headings), unit="mm")
    assert motion["time"].to_index().equals(DATES.delete(index))
    assert f"far from all others left out: 1 ({pd.Timestamp(heading):%Y-%m-%d})" in motion.notes


def test_two_campaigns_with_a_long_gap_are_kept(write_table):
    dates = DATES[:10].append(DATES[10:] + pd.DateOffset(years=5))
    assert len(read_motion(write_table(dates.strftime("%Y%m%d")), unit="mm")) == len(DATES)


@pytest.mark.parametrize(
    ("headings", "factor"),
    [
        ("%Y%m%d (feet)", 304.8),
        ("Displacement in centimetres %Y-%m-%d", 10),
        ("%Y%m%d subsidence (m, positive down)", -1000),
        ("%Y%m%d [mm] negative up", -1),
    ],
)
def test_unit_and_sign_in_headings_are_applied(write_table, headings, factor):
    assert_allclose(read_motion(write_table(headings)), factor * VALUES, rtol=1e-5)


def test_unit_option_accepts_feet(write_table):
    assert_allclose(read_motion(write_table("%Y%m%d"), unit="ft"), 304.8 * VALUES, rtol=1e-5)


@pytest.mark.parametrize(
    ("headings", "option"), [("%Y%m%d (mm/yr)", "unit"), ("coh_%Y%m%d", "variable")]
)
def test_other_quantities_are_not_read_as_displacement(write_table, headings, option):
    with pytest.raises(InputError) as error:
        read_motion(write_table(headings))
    assert error.value.asks == option


@pytest.mark.parametrize(
    ("columns", "crs"),
    [
        ({"Longitude (°W)": -LONGITUDE, "Latitude (°S)": -LATITUDE}, None),
        ({"Lon W": LONGITUDE, "Lat S": LATITUDE}, None),
        ({"LONG_WGS84": LONGITUDE, "LAT_WGS84": LATITUDE, "lat_error": 1.0}, None),
        ({"Benchmark longitude": LONGITUDE, "Benchmark latitude": LATITUDE}, None),
        ({"lon (rad)": np.radians(LONGITUDE), "lat (rad)": np.radians(LATITUDE)}, None),
        ({"X (deg)": LONGITUDE, "Y (deg)": LATITUDE}, None),
        ({"x (EPSG:32719)": EASTING, "y (EPSG:32719)": NORTHING}, None),
        ({"Easting (km)": EASTING / 1000, "Northing (km)": NORTHING / 1000}, "EPSG:32719"),
        ({"POINT_X": EASTING, "POINT_Y": NORTHING}, "EPSG:32719"),
        ({"lon": EASTING, "lat": NORTHING}, "EPSG:32719"),
        (POSITIONS | {"x": EASTING, "y": NORTHING}, "EPSG:32719"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_position_headings_with_qualifiers(write_table, columns, crs):
    assert_positions(read_motion(write_table(columns=columns), crs=crs))


def test_datum_in_a_heading_is_transformed(write_table):
    longitude = LONGITUDE - 48
    latitude = -LATITUDE
    motion = read_motion(write_table(columns={"LON_NAD27": longitude, "LAT_NAD27": latitude}))
    expected = Transformer.from_crs(4267, 4326, always_xy=True).transform(longitude, latitude)
    assert_allclose([motion["longitude"], motion["latitude"]], expected, atol=1e-7)
    assert abs(motion["longitude"] - longitude).min() > 5e-4


def test_unidentified_position_columns_are_asked_one_at_a_time(write_table):
    path = write_table(columns={"id": [1, 2, 3, 4], "Länge": LONGITUDE, "Breite": LATITUDE})
    answers = {}
    for option, answer in (("longitude_column", "Länge"), ("latitude_column", "Breite")):
        with pytest.raises(InputError) as error:
            read_motion(path, **answers)
        assert error.value.asks == option
        assert answer in error.value.choices[:2]
        answers[option] = answer
    assert_positions(read_motion(path, **answers))
    assert "longitude" not in read_motion(path, longitude_column="none").coords


def test_table_without_coordinates_is_read_without_a_question(write_table):
    columns = {"station": list("abcd"), "velocity": [-1.5, 0.2, 3.1, -8.0], "id": [1, 2, 3, 4]}
    assert "longitude" not in read_motion(write_table(columns=columns)).coords


@pytest.mark.parametrize(
    "angles",
    [
        {"incidence_angle": 37.31, "track_angle": 191.42},
        {"incidence_angle": np.radians(37.31), "track_angle": np.radians(191.42)},
        {"Inc. (deg)": 37.31, "Heading (rad)": np.radians(191.42)},
        {"LOS_E": -0.594, "LOS_N": 0.12, "LOS_U": -0.795},
    ],
)
def test_viewing_geometry_in_any_unit(write_table, angles):
    motion = read_motion(write_table(columns=POSITIONS | angles))
    assert_allclose(
        [motion[name][0] for name in LOOK_VECTOR_COORDS], [0.594, -0.12, 0.795], atol=1e-3
    )


def test_heading_option_completes_an_incidence_column(write_table):
    motion = read_motion(write_table(columns=POSITIONS | {"incidence": 37.31}), heading=191.42)
    assert_allclose(
        [motion[name][0] for name in LOOK_VECTOR_COORDS], [0.594, -0.12, 0.795], atol=1e-3
    )


def test_impossible_incidence_is_not_used(write_table):
    motion = read_motion(write_table(columns=POSITIONS | {"incidence": 142.0}))
    assert "look_up" not in motion.coords
    assert "viewing angles are impossible" in motion.notes


def test_vertical_headings_outrank_an_incidence_column(write_table):
    path = write_table("vertical_%Y%m%d_mm", POSITIONS | {"incidence": 37.31})
    assert read_motion(path).attrs["component"] == "vertical"


@pytest.mark.parametrize(
    ("name", "component"),
    [("tile_U.csv", "vertical"), ("tile_E.csv", "east"), ("zone_E_2020.csv", "unknown")],
)
def test_component_letter_ends_the_file_name(write_table, name, component):
    assert read_motion(write_table(name=name)).attrs["component"] == component


def test_stated_unit_and_sign_leave_no_note(write_table):
    assert get_notes(read_motion(write_table(), positive="toward")) == []


def test_misspelt_keyword_is_a_type_error(write_table):
    with pytest.raises(TypeError, match="'incidense'"):
        read_motion(write_table(), incidense=39)
