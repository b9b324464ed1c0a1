import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fumarole import InputError, read_operations
from fumarole.io.kinds import detect_kind
from fumarole.operations.drivers import build_driver_tables
from fumarole.operations.well_names import compute_well_keys

MONTHS = pd.date_range("2019-01-01", periods=24, freq="MS")
TONNES = pd.DataFrame(
    np.random.default_rng(0).integers(1, 9000, (24, 2)) * 1.5, MONTHS, ["007", "A-2"]
)
LONG = (
    TONNES.rename_axis("date")
    .melt(var_name="well", value_name="Injected (t)", ignore_index=False)
    .reset_index()
)


def read_monthly_totals(path, **options):
    return build_driver_tables(read_operations(path, **options))["monthly"]


def format_dates(date_format):
    return LONG.assign(date=LONG["date"].dt.strftime(date_format))


def make_daily_table(heading, per_tonne_a_day):
    rates = TONNES.div(MONTHS.days_in_month, axis=0).reindex(
        pd.date_range("2019", "2020-12-31"), method="ffill"
    )
    return (
        (rates * per_tonne_a_day)
        .rename_axis("Day")
        .melt(var_name="Well", value_name=heading, ignore_index=False)
        .reset_index()
    )


def make_yearly_table():
    wide = LONG.assign(
        Year=LONG["date"].dt.year, month=LONG["date"].dt.strftime("%B injection (t)")
    )
    wide = wide.pivot(index=["well", "Year"], columns="month", values="Injected (t)")
    return wide.assign(Total=wide.sum(axis=1)).reset_index()


def append_totals(label):
    return pd.concat(
        [LONG, LONG.groupby("date", as_index=False)["Injected (t)"].sum().assign(well=label)]
    )


LAYOUTS = {
    "long": lambda: LONG,
    "year and month": lambda: format_dates("%Y-%m").rename(columns={"date": "Month"}),
    "month names": lambda: format_dates("%b-%y"),
    "first of the month": lambda: format_dates("%m/%d/%Y"),
    "month's end": lambda: LONG.assign(date=LONG["date"] + pd.offsets.MonthEnd()),
    "start and last day": lambda: LONG.assign(end=LONG["date"] + pd.offsets.MonthEnd()),
    "parts": lambda: LONG.assign(
        Year=LONG["date"].dt.year, Month=LONG["date"].dt.month_name()
    ).drop(columns="date"),
    "field": lambda: LONG.groupby("date", as_index=False)["Injected (t)"].sum(),
    "daily kg": lambda: make_daily_table("injection_kg", 1000),
    "daily rate": lambda: make_daily_table("Injection rate (kg/s)", 1000 / 86400),
    "a column a month": lambda: (
        TONNES.T.set_axis(MONTHS.strftime("Inj %Y-%m (t)"), axis=1).rename_axis("API").reset_index()
    ),
    "a row a year": make_yearly_table,
    "totals": lambda: append_totals("All wells"),
    "unnamed totals": lambda: append_totals(None),
    "copied rows": lambda: pd.concat([LONG, LONG[:5].assign(well="7")]),
    "Total the company": lambda: LONG.assign(Operator="TOTAL"),
    "a column of kinds": lambda: LONG.rename(columns={"Injected (t)": "amount"}).assign(
        type="Injector", unit="tonnes"
    ),
    "spot readings": lambda: LONG.assign(
        **{"Injection rate (t/h)": 3, "Injection pressure (bar)": 9, "Cumulative injected (t)": 1e9}
    ),
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_monthly_totals_are_invariant_to_layout(tmp_path, layout, suffix):
    table = LAYOUTS[layout]()
    path = tmp_path / f"report.{suffix}"
    (table.to_csv if suffix == "csv" else table.to_excel)(path, index=False)
    result = read_monthly_totals(path)
    assert result.index.tolist() == MONTHS.tolist()
    assert_allclose(
        result["injection"] / (1000 if result.attrs["units"]["injection"] == "kg" else 1),
        TONNES.sum(axis=1),
    )
    assert detect_kind(path) == "operations"


def test_yearly_sheets_are_concatenated(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"note": ["by year"], "from": ["the field office"]}).to_excel(
            workbook, sheet_name="About"
        )
        for year, rows in LONG.groupby(LONG["date"].dt.year):
            rows.to_excel(workbook, sheet_name=str(year), index=False)
    assert_allclose(read_monthly_totals(tmp_path / "a.xlsx")["injection"], TONNES.sum(axis=1))
    assert "Not read: About" in read_operations(tmp_path / "a.xlsx").attrs["notes"]


def test_field_total_of_other_quantity_is_kept_beside_wells(tmp_path):
    LONG.to_csv(tmp_path / "injection.csv", index=False)
    pd.DataFrame({"date": MONTHS, "Steam (t)": 50.0}).to_csv(tmp_path / "steam.csv", index=False)
    assert_allclose(read_monthly_totals(tmp_path)["net injection"], TONNES.sum(axis=1) - 50)


def test_calgem_workbook_gives_expected_total(real_data):
    reports = read_operations(real_data / "geysers" / "WellInjectionReports_03390001.xlsx")
    assert (len(reports), reports["amount"].sum()) == (300, 19_297_337)
    assert reports.iloc[0][["well", "quantity", "unit"]].tolist() == ["03390001", "injection", "t"]


def test_heads_are_averaged_and_rain_is_summed(real_data):
    directory = real_data / "donana"
    heads = read_monthly_totals(directory / "bd_piezo.txt", unit="m", quantity="head")["head"]
    table = pd.read_csv(directory / "bd_piezo.txt", sep="\t", parse_dates=["Fechas"])
    complete = table.pivot(index="Fechas", columns="Nombre", values="Valores").dropna()
    assert_allclose(heads[complete.index], complete.mean(axis=1))
    assert heads.diff().abs().max() < 1.5, "a well that falls silent makes no step"
    rain = read_monthly_totals(directory / "bd_precipi.txt", unit="mm", quantity="rainfall")[
        "rainfall"
    ]
    assert 450 < 12 * rain.mean() < 700


def test_repeated_wells_follow_the_stated_rule(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "well,date,produced_t\n1,2020-01,5\n01,2020-01,7\n1,2020-02,1\n"
    )
    totals = [
        read_monthly_totals(path, repeats=rule)["production"].iloc[0]
        for rule in ("first", "last", "sum")
    ]
    assert totals == [5, 7, 12]
    assert "the first stands. Left out: 1 " in read_operations(path, repeats="first").attrs["notes"]
    with pytest.raises(InputError, match="for well 01") as error:
        read_operations(path)
    assert error.value.asks == "repeats"


def test_labels_are_unicode_normalized(tmp_path):
    rows = ["Pe\xf1a 1,2020-01,5,production", "Pen\u0303a 1,2020-02,7,\uff50roduction"]
    text = "\n".join(["well,date,mass (t),operation", *rows, "Pe\xf1a 1,2020-03,1,production"])
    (path := tmp_path / "a.csv").write_text(text, "utf-8-sig")
    assert len(set(compute_well_keys(read_operations(path)["well"]))) == 1
    assert read_monthly_totals(path)["production"].tolist() == [5, 7, 1]


def test_net_injection_of_volume_and_mass_requires_density(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "date,Injected (bbl),Steam (klb)\n2020-01,1000,100\n2020-02,0,0\n"
    )
    assert list(read_monthly_totals(path)) == ["injection", "production"]
    assert read_monthly_totals(path, density=1.0)["net injection"].iloc[0] == pytest.approx(
        158.987 - 45.359, abs=1e-3
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,injected\n2020-01,1\n2020-02,2\n", "does not state its unit"),
        ("date,Injected (tons)\n2020-01,1\n2020-02,2\n", "gives its unit as 'tons'"),
        ("date,Injection rate (t)\n2020-01,1\n2020-02,2\n", "for a rate"),
        ("date,Steam (t),Water produced (t)\n2020-01,1,1\n2020-02,2,2\n", "not clear which column"),
        ("date,remark,Injected (t)\n2020-01,a,1\n2020-01,b,2\n2020-02,b,2\n", "no column of wells"),
        ("well,Jan (t),Feb (t)\na,1,2\n", "no year"),
        ("year,month,Injected (t)\n2020,13,1\n", "month 13"),
        ("well,Injected (t)\na,1\n", "no column of dates"),
    ],
)
def test_ambiguous_report_raises_specific_error(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_operations(tmp_path / "a.csv")


def test_negative_flow_is_negated_and_corrections_are_not(tmp_path):
    months = pd.date_range("2020-01-01", periods=4, freq="MS")
    report = {"month": months, "injected (t)": [5, 6, -1, 7], "produced (t)": [-8, -9, 0, -7]}
    pd.DataFrame(report).to_csv(tmp_path / "model.csv", index=False)
    reports = read_operations(tmp_path / "model.csv")
    amounts = reports.groupby("quantity")["amount"].agg(list).to_dict()
    assert amounts == {"injection": [5, 6, -1, 7], "production": [8, 9, 0, 7]}
    assert "production is written as negative" in reports.attrs["notes"]
    (tmp_path / "note.csv").write_text("month,injected (t)\n2020-05-01,-2\n2020-06-01,-3\n")
    both = read_operations(tmp_path / "*.csv").query("quantity == 'injection'")
    assert both["amount"].tolist()[-2:] == [-2, -3], "a file of corrections keeps its sign"
