"""Plan files on a field whose wells A and B each have a baseline of 100 t/day."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fumarole import InputError
from fumarole.workflows.scenarios.plan_reader import read_plans
from fumarole.workflows.scenarios.scenario import Scenario
from fumarole.workflows.scenarios.storage import ScenarioStore
from tests.support.pumped_field import run_command

BY_WELL = "date,well,produced (t)\n"
FIELD = "date,produced (t)\n"


@pytest.fixture(scope="module")
def planner(scenario_analysis):
    return scenario_analysis.planner


@pytest.fixture
def read_plan(planner, tmp_path):
    def read_text(text, **options):
        (tmp_path / "plan.csv").write_text(text)
        return Scenario(plan=read_plans(planner, tmp_path / "plan.csv", **options))

    return read_text


def get_changes(planner, scenario):
    """Return the non-zero changes of production in t/day, keyed by month."""
    changes = planner.compute_change(scenario).totals["production"]
    return {f"{month:%Y-%m}": change for month, change in changes[changes != 0].items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BY_WELL + "2024-03,A,3100\n2024-04,A,3000\n2024-05,b,3100\n2024-06,b,3000\n", {}),
        (BY_WELL + "2024-03,A,0\n2024-04,B,1500\n", {"2024-03": -100, "2024-04": -50}),
        (
            BY_WELL + "2024-03,A,0\n2024-03,B,0\n2024-04,B,\n2024-04,A,0\n",
            {"2024-03": -200, "2024-04": -100},
        ),
        (FIELD + "2024-06,0\n2025-06,0\n", {"2024-06": -200, "2025-06": -200}),
        (FIELD + "".join(f"2024-06-{day},0\n" for day in range(10, 16)), {"2024-06": -40}),
        (
            "start,end,well,produced (t)\n2024-06-16,2024-07-31,A,0\n",
            {"2024-06": -50, "2024-07": -100},
        ),
    ],
    ids=["usual amounts", "one well each", "blank", "two outages", "six days", "date range"],
)
def test_plan_changes_only_its_wells_and_periods(planner, read_plan, text, expected):
    assert get_changes(planner, read_plan(text)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-01-01", "2024-04-01", "2024-07-01", "2024-10-01"],
        ["2024-01", "2024-04", "2024-07", "2024-10"],
        ["2024-Q1", "2024-Q2", "2024-Q3", "2024-Q4"],
    ],
)
def test_quarterly_plan_is_spread_over_its_months(planner, read_plan, dates):
    rows = map("{},{}\n".format, dates, (9100, 9100, 9200, 9200), strict=True)
    expected = {f"2024-{month:02}": -100 for month in range(1, 13)}
    assert get_changes(planner, read_plan(FIELD + "".join(rows))) == pytest.approx(expected)


def test_plan_of_yearly_january_outages_asks_for_period(planner, read_plan):
    text = FIELD + "2024-01,0\n2025-01,0\n2026-01,0\n"
    with pytest.raises(InputError) as raised:
        read_plan(text)
    assert raised.value.asks == "period"
    assert list(get_changes(planner, read_plan(text, period="month"))) == [
        "2024-01",
        "2025-01",
        "2026-01",
    ]


def test_plan_with_negative_amounts_asks_whether_they_are_changes(planner, read_plan):
    text = FIELD + "2024-03,-1550\n2024-04,-1500\n"
    with pytest.raises(InputError) as raised:
        read_plan(text)
    assert raised.value.asks == "amounts"
    for amounts, change in (("changes", -50), ("totals", -150)):
        expected = {"2024-03": change, "2024-04": change}
        assert get_changes(planner, read_plan(text, amounts=amounts)) == pytest.approx(expected)


def test_plan_of_mixed_changes_keeps_each_sign(planner, read_plan):
    text = BY_WELL + "2024-03,A,-310\n2024-04,B,600\n"
    with pytest.raises(InputError, match="negative amounts"):
        read_plan(text)
    changes = get_changes(planner, read_plan(text, amounts="changes"))
    assert changes == pytest.approx({"2024-03": -10, "2024-04": 20})
    with pytest.raises(InputError, match="cuts more production in March 2024"):
        read_plan(text.replace("-310", "-31000"), amounts="changes")


def test_plan_notes_count_past_months(read_plan):
    scenario = read_plan(FIELD + "".join(f"2023-{month:02},0\n" for month in range(1, 13)))
    (source,) = scenario.plan_sources
    assert any(note.startswith("Months of production outside") for note in source.notes)


@pytest.mark.parametrize(
    "text",
    [
        "month;well;produced (kg)\n"
        + "".join(
            f"{month:%Y-%m};a;{50_000 * month.days_in_month}\n"
            for month in pd.date_range("2023-01", "2024-12", freq="MS")
        ),
        "year,well,produced (t)\n2023,A,18250\n2024,A,18300\n",
    ],
    ids=["monthly", "yearly"],
)
def test_plan_equals_equivalent_percentage(planner, read_plan, text):
    actual = planner.compute_change(read_plan(text))
    expected = planner.compute_change(Scenario(percent={"production": -50}, wells=("A",)))
    assert actual.groups == expected.groups
    assert_allclose(actual.columns[:"2024-12"], expected.columns[:"2024-12"], atol=1e-6)
    assert not actual.columns["2025":].any(axis=None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("month,well,produced (t)\n2024-01,C,5\n2024-02,C,5\n", "no well 'C'"),
        ("month,produced (t)\n2020-01,5\n2020-02,5\n", "Earlier months are past"),
        ("month,produced (bbl)\n2024-01,5\n2024-02,5\n", "in bbl/day, but the reports in t/day"),
        ("month,injected (t)\n2024-01,5\n2024-02,5\n", "no driver 'injection'"),
    ],
)
def test_inapplicable_plan_raises(read_plan, text, message):
    with pytest.raises(InputError, match=message):
        read_plan(text)


def test_command_answers_day_order_and_brief_repeats_it(project_directory, tmp_path):
    plan_path = tmp_path / "plan.csv"
    plan_path.write_text(FIELD + "01/02/2024,0\n01/03/2024,0\n")
    arguments = ["brief", project_directory, "--plan", plan_path, "--out", tmp_path / "output"]
    with pytest.raises(InputError, match="--plan-day-first or --plan-month-first"):
        run_command(*arguments)
    assert "as planned in plan.csv" in run_command(*arguments, "--plan-day-first")
    assert "--plan plan.csv --plan-day-first" in (tmp_path / "output/brief.html").read_text()


def test_saved_plan_keeps_its_omitted_months(planner, read_plan):
    scenario = read_plan(BY_WELL + "2024-03,A,0\n2024-04,B,0\n").replace_fields(name="Outages")
    ScenarioStore(planner.analysis.project).save(scenario)
    reopened = ScenarioStore(planner.analysis.project)["Outages"]
    assert get_changes(planner, reopened) == pytest.approx({"2024-03": -100, "2024-04": -100})


def test_stored_plan_without_shares_is_total_of_its_wells(planner):
    stored = {"unit": "kg/day", "wells": ["A", "B"], "values": {"2024-03-01": 100_000}}
    assert get_changes(planner, Scenario(plan={"production": stored})) == {"2024-03": -100}
