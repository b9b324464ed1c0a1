import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks.correlation_speed import correlate_with_scipy, make_random_records
from benchmarks.false_alarms import detect_lag, measure_false_positive_rates
from fumarole import InputError, correlate
from fumarole.operations.drivers import build_driver_tables
from fumarole.seismicity.counts import CatalogHistogram


def count_monthly_events(times):
    """Return the monthly counts of events at `times`, with NaN outside the inferred coverage."""
    catalog = pd.DataFrame({"time": pd.DatetimeIndex(times), "magnitude": 1.0})
    return CatalogHistogram.from_catalog(catalog).get_count_series(0)


def make_reports(starts, duration, well="a", amount=1.0):
    starts = pd.DatetimeIndex(starts)
    reports = pd.DataFrame({"start": starts, "end": starts + duration})
    return reports.assign(well=well, quantity="injection", amount=amount, unit="t")


def test_correlate_matches_scipy_at_every_lag_and_threshold():
    records = make_random_records(20_000, month_count=96)
    actual = correlate(*records, lags=range(25)).query("interval == 'monthly'")
    expected = correlate_with_scipy(*records).sort_values(["lag", "magnitude"])
    assert_allclose(actual[expected.columns], expected, atol=1e-10)


def test_correlate_matches_regression_residuals_with_gaps():
    catalog, operations = make_random_records(9000, month_count=84)
    operations = operations.drop([30, 31])
    monthly, annual = correlate(catalog, operations, thresholds=[1]).to_dict("records")
    assert (monthly["periods"], annual["periods"]) == (82, 6)

    counts = catalog.query("magnitude >= 1").resample("MS", on="time").size()
    pairs = operations.assign(events=counts[operations["start"]].to_numpy(), step=operations.index)
    years = pairs.resample("YS", on="start")[["amount", "events"]].sum().drop(pd.Timestamp("1987"))
    assert annual["spearman"] == pytest.approx(stats.spearmanr(years["amount"], years["events"])[0])
    for suffix, terms in (("detrended", "step"), ("adjusted", "step + I(step**2) + C(step % 12)")):
        residuals = [
            smf.ols(f"{name} ~ {terms}", pairs).fit().resid for name in ("amount", "events")
        ]
        assert monthly[f"pearson_{suffix}"] == pytest.approx(stats.pearsonr(*residuals)[0])


@given(st.integers(0, 99), st.floats(1e-3, 1e6))
def test_correlate_is_invariant_to_row_order_time_zone_and_unit(seed, factor):
    catalog, operations = make_random_records(2000, month_count=48, seed=seed)
    shuffled = catalog.sample(frac=1, random_state=seed)
    shuffled["time"] = shuffled["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    rescaled = operations.assign(amount=operations["amount"] * factor)[::-1]
    pd.testing.assert_frame_equal(
        correlate(shuffled, rescaled), correlate(catalog, operations), atol=1e-5
    )


@pytest.mark.parametrize(("month_count", "autocorrelation"), [(60, 0.9), (180, 0.6)])
def test_false_positive_rate_is_bounded_for_independent_series(month_count, autocorrelation):
    rates = measure_false_positive_rates(month_count, autocorrelation, trial_count=1000, lags=[0])
    assert rates["textbook"] > 0.4
    assert rates.drop("textbook").max() <= 0.08


def test_lag_scan_false_positive_rate_is_bounded():
    assert measure_false_positive_rates(120, 0.3, trial_count=200)["lag scan"] <= 0.08


def test_lag_scan_recovers_simulated_lag():
    assert [detect_lag(seed) for seed in range(3)] == [3, 3, 3]


def test_correlate_returns_nan_for_constant_series():
    catalog, operations = make_random_records(3000, month_count=48)
    table = correlate(catalog, operations.assign(amount=0.1))
    assert table.query("interval == 'monthly'")["pearson"].isna().all()
    assert correlate(catalog, operations, thresholds=[9])["spearman"].isna().all()


def test_correlate_rejects_records_without_overlap():
    catalog, operations = make_random_records(3000, month_count=48)
    with pytest.raises(InputError, match="too few to correlate"):
        correlate(catalog[catalog["time"] < "1986"], operations[20:])


def test_coverage_excludes_empty_interval_of_dense_catalog():
    hours = pd.date_range("2015-01-01", "2018-06-10", freq="h")
    counts = count_monthly_events(hours[(hours < "2016-03-20") | (hours >= "2016-06-01")])
    counts = counts[:"2018-06"]
    gap_months = counts.index[counts.isna()].strftime("%y-%m").tolist()
    assert gap_months == ["16-03", "16-04", "16-05", "18-06"]


def test_coverage_includes_empty_interval_of_sparse_catalog():
    times = pd.date_range("2015-01-20", "2018-12-01", freq="20D")
    counts = count_monthly_events(times[(times < "2016") | (times > "2016-09")])
    assert counts.notna().all()
    assert counts["2016-01":"2016-08"].sum() == 0


def test_coverage_includes_quiescence_after_swarm():
    background = pd.date_range("2010", "2020", freq="25D")
    swarm = pd.date_range("2014-01-01", periods=3000, freq="10min")
    times = background[(background < "2014") | (background > "2014-07")].append(swarm)
    assert count_monthly_events(times)["2014"].notna().all()


def test_correlate_prefers_declared_to_inferred_coverage():
    catalog, operations = make_random_records(9000, month_count=48)
    catalog = catalog[catalog["time"].dt.year != 1986]
    assert correlate(catalog, operations)["periods"][0] == 36
    coverage = [("1985-01-01", "1989-01-01")]
    assert correlate(catalog, operations, coverage=coverage)["periods"][0] == 48


@pytest.mark.parametrize(("report_days", "report_count"), [(1, 75), (7, 9)])
def test_driver_table_is_nan_in_partly_reported_month(report_days, report_count):
    duration = pd.Timedelta(days=report_days)
    starts = pd.date_range("2020-01-01", periods=report_count, freq=duration)
    reports = make_reports(starts, duration, amount=float(report_days))
    assert_allclose(build_driver_tables(reports)["monthly"]["injection"], [31, 29, np.nan])


def test_driver_table_is_nan_while_most_reports_are_outstanding():
    months = pd.date_range("2020-01-01", periods=12, freq="MS")
    reports = pd.concat(
        make_reports(months[:month_count], pd.offsets.MonthBegin(), str(index))
        for index, month_count in enumerate([12, 11, 11, 11, 11])
    )
    assert_allclose(build_driver_tables(reports)["monthly"]["injection"], [5] * 11 + [np.nan])


def test_driver_table_has_no_monthly_values_from_annual_totals():
    tables = build_driver_tables(make_reports(["2019-01-01", "2020-01-01"], pd.offsets.YearBegin()))
    assert tables["monthly"]["injection"].count() == 0
    assert tables["annual"]["injection"].tolist() == [1, 1]
