import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fumarole import InputError, read_motion
from fumarole.io.tables import read_table

DATES = pd.date_range("2020-01-03", periods=6, freq="24D")
MM = np.random.default_rng(0).normal(0, 900, (4, 6)).round(2)
MM[1, 2] = np.nan
LONGITUDE = [-6.51, -6.52, -6.53, -6.54]
LATITUDE = [37.11, 37.12, 37.13, 37.14]


def make_table(date_format="%Y%m%d", **columns):
    key_columns = {"name": ["Doñana", "b", "c", "d"], "Longitude": LONGITUDE, " LAT ": LATITUDE}
    names = DATES.strftime(date_format) if isinstance(date_format, str) else date_format
    return pd.concat([pd.DataFrame(key_columns | columns), pd.DataFrame(MM, columns=names)], axis=1)


def assert_planted_values(motion):
    assert_allclose(motion, MM.T, rtol=1e-6)
    assert_allclose([motion["longitude"], motion["latitude"]], [LONGITUDE, LATITUDE])
    assert motion["time"].to_index().equals(DATES)


@given(
    marks=st.sampled_from([",.", ";,", ";.", "\t,", "\t.", "|.", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    date_format=st.sampled_from(
        [
            "%Y%m%d",
            "D%Y%m%d",
            "D_%Y%m%d",
            "%Y-%m-%d",
            "%d.%m.%Y",
            "%m/%d/%Y",
            "%d-%b-%y",
            "%B %d, %Y",
        ]
    ),
    missing=st.sampled_from(["", "NaN", "N/A", "-9999"]),
    title=st.sampled_from(["", "Export of 2021\n\n", "# a comment, with a comma\n"]),
    footer=st.sampled_from(["", "\n\n", "Source: survey\n"]),
    order=st.permutations(range(9)),
)
def test_point_table_is_invariant_to_csv_style(
    tmp_path_factory, marks, encoding, newline, date_format, missing, title, footer, order
):
    text = (
        make_table(date_format)
        .iloc[:, order]
        .to_csv(sep=marks[0], decimal=marks[1], na_rep=missing, index=False)
    )
    path = tmp_path_factory.mktemp("table") / "points.csv"
    path.write_text(title + text + footer, encoding, newline=newline)
    assert_planted_values(read_motion(path, unit="mm"))


@pytest.mark.parametrize("names", [DATES, (DATES - pd.Timestamp("1899-12-30")).days])
def test_workbook_title_and_totals_are_skipped(tmp_path, names):
    sheet = make_table(names)
    sheet.loc[4] = ["Total", *sheet.iloc[:, 1:].sum()]
    sheet.to_excel(tmp_path / "points.xlsx", startrow=2, startcol=1, index=False)
    assert_planted_values(read_motion(tmp_path / "points.xlsx", unit="mm"))


def test_date_headings_in_scientific_notation_are_parsed(tmp_path):
    names = [f"{int(date):.7E}" for date in DATES.strftime("%Y%m%d")]
    make_table(names).to_csv(path := tmp_path / "points.csv", index=False)
    assert_planted_values(read_motion(path, unit="mm"))
    make_table([*names[:-1], "2020052"]).to_csv(path, index=False)
    assert "no dates: '2020052'" in str(read_motion(path, unit="mm").attrs["notes"])


def test_full_width_digits_are_parsed(tmp_path):
    wide = {ord(character): ord(character) + 0xFEE0 for character in "0123456789.-"}
    (tmp_path / "points.csv").write_text(make_table().to_csv(index=False).translate(wide), "utf-8")
    assert_planted_values(read_motion(tmp_path / "points.csv", unit="mm"))


def test_grouped_thousands_and_fixed_width_are_parsed(tmp_path):
    make_table().to_csv(tmp_path / "grouped.csv", index=False, float_format="{:,.2f}".format)
    (tmp_path / "aligned.txt").write_text(make_table().to_string(index=False), "utf-8")
    for name in ("grouped.csv", "aligned.txt"):
        assert_planted_values(read_motion(tmp_path / name, unit="mm"))


def test_identifiers_keep_their_leading_zeros(tmp_path):
    (tmp_path / "wells.csv").write_text("api,depth\n03390001,1.5\n")
    assert read_table(tmp_path / "wells.csv").cells["api"].to_pylist() == ["03390001"]


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson", "shp.zip"])
def test_sarvey_layer_is_transformed_from_utm(tmp_path, suffix):
    columns = make_table("D%Y%m%d", velocity=1.0, omega=0.5, dem_error=2.0).drop(
        columns=["Longitude", " LAT "]
    )
    shapes = geopandas.points_from_xy(LONGITUDE, LATITUDE, crs=4326).to_crs(32629)
    geopandas.GeoDataFrame(columns, geometry=shapes).to_file(path := tmp_path / f"points.{suffix}")
    assert_planted_values(motion := read_motion(path))
    assert motion.attrs["format"] == "SARvey points"


def test_egms_table_gives_look_vector(tmp_path):
    egms = {
        "pid": "x",
        "easting": 1,
        "northing": 1,
        "mean_velocity": 0,
        "los_east": 0.594,
        "los_north": -0.12,
        "los_up": 0.795,
    }
    make_table(**egms).to_csv(
        path := tmp_path / "EGMS_L2b_117_0227_IW2_VV.csv", sep=";", index=False
    )
    assert_planted_values(motion := read_motion(path))
    assert (motion.attrs["component"], motion["look_east"][0]) == ("line_of_sight", 0.594)


def test_heading_unit_and_positive_option_are_applied(tmp_path):
    make_table("%Y-%m-%d (cm)").to_csv(tmp_path / "points.csv", index=False)
    assert_allclose(read_motion(tmp_path / "points.csv", positive="away"), -10 * MM.T, rtol=1e-6)


def test_points_with_impossible_positions_are_reported(tmp_path):
    make_table(Longitude=[0, *LONGITUDE[1:]], **{" LAT ": [0, *LATITUDE[1:]]}).to_csv(
        tmp_path / "a.csv"
    )
    motion = read_motion(tmp_path / "a.csv", unit="mm")
    assert_allclose(motion, MM[1:].T, rtol=1e-6)
    assert "impossible position left out: 1" in motion.attrs["notes"]


def test_sentinel_near_real_values_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text("lon,lat,20200101,20200201,20200301\n1,2,-980.5,-999,-1020\n")
    assert read_motion(tmp_path / "a.csv", unit="mm")[1, 0] == -999


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("lon,lat,20200101,20200201\n", "no rows"),
        ("lon,lat,01/02/2020,01/03/2020\n1,2,3,4\n", "day or its month first"),
        ("lon;lat;20200101;20200201\n1;2;3,125;4,250\n", "decimal mark or a thousands"),
        ("lon,lat,20200101,20200201\n1,2,3,about 4\n", "'about 4' in data row 1"),
        ("lon,lat,20200101,20200230\n1,2,3,4\n", "not a date"),
        ("lon,lat,20200101,20200101,20200201\n1,2,3,4,5\n", "2020-01-01 twice"),
        ("lon,lat,20200101,20200201\n1,2,3,4\n1,3,3,4\n1,4,3", "cut short"),
        ("lon,lat,a20200101,a20200201,b20200101,b20200201\n1,2,3,4,5,6\n", "which one"),
        ("lon,lat,20200101,20200201\n330000,4409000,3,4\n", "most positions"),
    ],
)
def test_ambiguous_table_raises_specific_error(tmp_path, text, message):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_motion(tmp_path / "points.csv", unit="mm")
