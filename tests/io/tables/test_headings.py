"""Column headings and unit expressions."""

import random
from datetime import datetime, timedelta

import pytest

from fumarole.common.units import AMOUNT_UNITS, Unit, is_level, parse_length_unit, parse_unit
from fumarole.common.units.definitions import DEFINITIONS
from fumarole.io.tables.headings import find_columns, parse_heading


@pytest.mark.parametrize(
    ("text", "words", "unit"),
    [
        ("Depth in metres", "depth", Unit("m")),
        ("depth_ft", "depth", Unit("ft")),
        ("Diepte_km", "diepte", Unit("km")),
        ("Depth/km", "depth", Unit("km")),
        ("DEPTHKM", "depth", Unit("km")),
        ("depthInKilometers", "depth", Unit("km")),
        ("Élévation (m a.s.l.)", "elevation", Unit("m")),
        ("Level masl", "level", Unit("m")),
        ("Injection (t/month)", "injection", Unit("t", 1, "month")),
        ("inj_m3_per_day", "inj", Unit("m3", 1, "day")),
        ("Injection per day (m³)", "injection", Unit("m3", 1, "day")),
        ("BWPD", "", Unit("bbl", 1, "day")),
        ("Gas Nm³", "gas", Unit("Nm3")),
        ("Volume 1000 m3", "volume", Unit("m3", 1e3)),
        ("Volume ('000 m3)", "volume", Unit("m3", 1e3)),
        ("Volume (m3) x 1000", "volume", Unit("m3", 1e3)),
        ("Volume (e3m3)", "volume", Unit("m3", 1e3)),
        ("Volume (×10³ bbl)", "volume", Unit("bbl", 1e3)),
        ("Cum. water inj. x10^3 bbl/d", "water inj", Unit("bbl", 1e3, "day")),
        ("Water, millions of gallons", "water", Unit("gal", 1e6)),
        ("Thousand barrels injected", "injected", Unit("bbl", 1e3)),
        ("Q (m3 s⁻¹)", "q", Unit("m3", 1, "second")),
        ("Q l/s", "q", Unit("l", 1, "second")),
        ("Pumped acre-feet", "pumped", Unit("acre-ft")),
        ("Volume (cu m)", "volume", Unit("m3")),
        ("Mass (1000kg)", "mass", Unit("t")),
        ("Pressure MPa", "pressure", Unit("mpa")),
        ("vel_mm_yr", "vel", Unit("mm", 1, "year")),
        ("注入量\uff08m³\uff09", "注入量", Unit("m3")),
        ("Well 10 m3", "well 10", Unit("m3")),
        ("Injection 2019 m3", "injection 2019", Unit("m3")),
    ],
)
def test_parse_heading_separates_words_and_unit(text, words, unit):
    heading = parse_heading(text)
    assert heading.words == tuple(words.split())
    assert heading.unit == unit


@pytest.mark.parametrize("text", ["Injection days", "mm", "Well E3", "Water in", "Meter number"])
def test_parse_heading_finds_no_unit_in_plain_words(text):
    assert parse_heading(text).unit_text is None


@pytest.mark.parametrize(
    ("text", "unit_text", "candidate_count"),
    [
        ("Volume Mbbl", "Mbbl", 2),
        ("Steam (tons)", "tons", 3),
        ("Depth (furlongs)", "furlongs", 0),
        ("Depth in furlongs", "furlongs", 0),
        ("Volume (m3/fortnight)", "m3/fortnight", 0),
        ("Volume (lakh m3)", "lakh m3", 0),
        ("Density kg/m3", "kg/m3", 0),
        ("Volume 100 gal", "100 gal", 0),
        ("Volume k m3", "k m3", 2),
        ("TDS mg/l", "mg/l", 0),
    ],
)
def test_parse_heading_reports_unresolved_unit(text, unit_text, candidate_count):
    heading = parse_heading(text)
    assert heading.has_unresolved_unit
    assert heading.unit_text == unit_text
    assert len(heading.unit_candidates) == candidate_count


@pytest.mark.parametrize(
    ("text", "attribute", "expected"),
    [
        ("Injection to date", "is_cumulative", True),
        ("cum_inj", "is_cumulative", True),
        ("Volume (cu m)", "is_cumulative", False),
        ("Flow rate", "is_rate", True),
        ("Nitrate", "is_rate", False),
        ("depthError", "is_uncertainty", True),
        ("Daily injection", "interval", "day"),
        ("Volume (thousands)", "multiplier", 1000),
        ("Longitude (°W)", "hemisphere", "W"),
        ("Longitude (west negative)", "hemisphere", "E"),
        ("lat_deg_S", "hemisphere", "S"),
        ("Longitude (E/W)", "hemisphere", None),
        ("LATITUDE_NAD83", "datum", "EPSG:4269"),
        ("Level (ft below land surface)", "vertical_direction", "down"),
        ("Level m a.s.l.", "vertical_reference", "sea_level"),
        ("Local time", "time_zone_text", "Local"),
        ("Local time", "time_zone", None),
        ("Time (Kenya time)", "time_zone_text", "Kenya time"),
        ("Date (est.)", "time_zone", None),
        ("Flow lt/hour", "time_zone_text", None),
        ("Time (CST)", "time_zone", None),
        ("Local magnitude", "time_zone_text", None),
    ],
)
def test_parse_heading_recognizes_qualifier(text, attribute, expected):
    assert getattr(parse_heading(text), attribute) == expected


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("Time (UTC+2)", 2),
        ("Local time (GMT−03:30)", -3.5),
        ("Time (+0900)", 9),
        ("time_pst", -8),
        ("Time (Japan Standard Time)", 9),
        ("Time (Pacific Daylight Time)", -7),
        ("Philippine Standard Time", 8),
        ("Time (Kenya time) UTC+3", 3),
        ("originTimeUTC", 0),
        ("Time (Europe/Rome)", 1),
    ],
)
def test_parse_heading_resolves_time_zone(text, hours):
    zone = parse_heading(text).time_zone
    assert zone.utcoffset(datetime(2020, 1, 1)) == timedelta(hours=hours)


def test_parse_heading_accepts_any_text():
    rng = random.Random(0)
    parts = [*"()[/xm3d°Was_-井", "1000", "10^3", "per", "in", "time", "UTC+2", "cum", "of", "e9"]
    for _ in range(1000):
        text = rng.choice(["", " "]).join(rng.choices(parts, k=rng.randint(0, 6)))
        assert parse_heading(text).text == text


def test_find_columns_ranks_matches_and_skips_uncertainties():
    names = ["Depth error", "Event depth", "Dpth_km", "Depth (m)", "Depth type", "Deployed"]
    assert find_columns(names, ["depth"], ignore=["event"]) == [3, 2, 1]


def test_classify_matches_words_and_not_substrings():
    vocabulary = {"in": ["injection"], "out": ["production"], "rain": ["rain"]}
    assert parse_heading("WtrInjected").classify(vocabulary) == ["in"]
    assert parse_heading("Gross prod.").classify(vocabulary) == ["out"]
    assert parse_heading("Drain product").classify(vocabulary) == []


@pytest.mark.parametrize("symbol", DEFINITIONS)
def test_parse_unit_reads_formatted_unit(symbol):
    for unit in (Unit(symbol), Unit(symbol, 1e6, "month"), Unit(symbol, 1e-3, "second")):
        assert parse_unit(str(unit)) == unit


def test_amount_units_are_defined():
    assert set(AMOUNT_UNITS) <= set(DEFINITIONS)


def test_get_factor_converts_only_within_a_dimension():
    assert parse_unit("million gallons").get_factor("m3") == pytest.approx(3785.411784)
    assert parse_unit("Mcf").get_factor("Nm3") == pytest.approx(26.79, abs=0.005)
    assert parse_unit("Nm3").get_factor("m3") is None


def test_length_unit_accepts_feet_and_rejects_rates():
    assert parse_length_unit("Feet") == "ft"
    assert parse_length_unit("mm/yr") is None


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [("Drain level", True), ("terrain", True), ("rainfall", False), ("Precipitation", False)],
)
def test_is_level_matches_whole_words(quantity, expected):
    assert is_level(quantity, "m") is expected
