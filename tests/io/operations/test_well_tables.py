"""Tables of well positions."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyproj import Transformer

from fumarole import InputError
from fumarole.io.operations.wells import is_well_table, read_wells
from fumarole.io.tables import read_table
from fumarole.operations.wells import add_aliases, locate_wells


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "wells.csv").write_text(text, "utf-8")
        return read_wells(tmp_path / "wells.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "well;longitude;latitude\nA-1;-119.125;39.875\n",
        "well;longitude;latitude\nA-1;-119,125;39,875\n",
        "Well No.,Longitude (°W),Latitude (°N)\nA-1,119.125,39.875\n",
        "Well No.,Long W,Lat N\nA-1,-119.125,39.875\n",
        "WELL_NAME,SURFACE_LONGITUDE_WGS84,SURFACE_LATITUDE_WGS84\nA-1,-119.125,39.875\n",
        "well,lon,lat\nA-1,119°07\u203230″W,39°52\u203230″N\n",
    ],
)
def test_degrees_are_read_in_any_notation(read_text, text):
    assert read_text(text).to_numpy().tolist() == [["A-1", -119.125, 39.875]]


def test_datum_in_heading_is_applied(read_text):
    wells = read_text("well,Longitude NAD27,Latitude NAD27\nA,-119.1,39.8\nB,0,0\n")
    expected = Transformer.from_crs(4267, 4326, always_xy=True).transform(-119.1, 39.8)
    assert_allclose(wells[["longitude", "latitude"]], [expected, (0, 0)], rtol=1e-9)
    assert abs(wells["longitude"][0] + 119.1) > 5e-4


@pytest.mark.parametrize(("unit", "metres"), [("m", 1), ("km", 1000), ("ft", 0.3048)])
def test_projected_positions_need_crs(read_text, unit, metres):
    text = f"well,Easting ({unit}),Northing ({unit})\nA,{500_000 / metres},{4e6 / metres}\n"
    with pytest.raises(InputError) as error:
        read_text(text)
    assert error.value.asks == "crs"
    assert_allclose(read_text(text, crs="EPSG:32611").iloc[0, 1:].tolist(), [-117, 36.14472])


def test_unrecognised_columns_are_asked_for_in_turn(read_text):
    options = {}
    for option, answer in (("well_column", "p"), ("x_column", "q"), ("y_column", "r")):
        with pytest.raises(InputError) as error:
            read_text("p,q,r\nA,10.5,45.5\n", **options)
        assert error.value.asks == option
        options[option] = answer
    assert read_text("p,q,r\nA,10.5,45.5\n", **options).iloc[0].tolist() == ["A", 10.5, 45.5]


def test_reports_find_positions_under_any_identifier(read_text):
    listed = read_text(
        "API,Well name,lon,lat\n033-90001,Nieuwscheemda,10.1,45\n033-90002,De Eeker 1,10.2,45\n"
        "033-90003,7,10.3,45\n033-90004,1-23,10.4,45\n"
    )
    reports = pd.DataFrame({"well": ["3390001", "NIEUW SCHEEMDA", "DE EEKER", "well_7", "12-3"]})
    longitudes = locate_wells(reports, add_aliases([listed]))["longitude"]
    assert longitudes.fillna(0).tolist() == [10.1, 10.1, 10.2, 10.3, 0]


def test_groningen_positions_lie_in_the_field(real_data):
    wells = read_wells(real_data / "groningen" / "well_locations.csv").set_index("well")
    assert is_well_table(read_table(real_data / "groningen" / "well_locations.csv"))
    assert_allclose(wells.loc["Amsweer"], [6.906, 53.302], atol=0.005)
    assert wells["latitude"].dropna().between(53.0, 53.5).all()
