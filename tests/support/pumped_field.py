"""A small project whose subsidence bowl has a known response to production."""

import json

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from benchmarks.scenario_fields import draw_step_factors
from fumarole.cli import cli
from fumarole.common.geo import build_geojson_feature, transform_coordinates
from fumarole.project.config import open_project
from fumarole.reports.lengths import LengthFormatter
from fumarole.reports.scenarios.query import ScenarioQuery
from fumarole.workflows.scenarios.analysis import ScenarioAnalysis
from fumarole.workflows.session import ProjectSession
from tests.support.planted import convert_to_years, make_irregular_dates, make_utm_grid

REPORT_MONTHS = pd.date_range("2015-01-01", "2023-03-01", freq="MS")
# The name of a point asset 500 m east of the bowl's center. Outputs must show it as plain text.
MARKUP_NAME = "<script>alert(1)</script> {{ 7 * 7 }} $x^$ =1+1"
# The velocity of the bowl's center when well A produces `BASELINE_RATE` t/day.
CENTER_MM_PER_YEAR = -20
BASELINE_RATE = 100
_PROJECT_FILE = """format = 1
[[motion]]
path = "bowl.nc"
[[assets]]
path = "assets.geojson"
[[operations]]
path = "made.csv"
"""


def convert_offsets(*offsets_m):
    """Return [longitude, latitude] for each (east, south) offset from the grid's first cell."""
    east_m, south_m = np.transpose(offsets_m)
    coordinates = transform_coordinates(330_050 + east_m, 4_409_950 - south_m, "EPSG:32611")
    return np.transpose(coordinates).tolist()


def simulate_rates(wells="AB"):
    """Return each well's production in t/day, which is `BASELINE_RATE` in the last year."""
    generator = np.random.default_rng(4)
    factors = {well: draw_step_factors(generator, len(REPORT_MONTHS)) for well in wells}
    rates = BASELINE_RATE * pd.DataFrame(factors, REPORT_MONTHS)
    rates["2022-04":] = BASELINE_RATE
    return rates


def write_pumped_project(directory, sign=1, wells="AB"):
    """Write the project to `directory`, and return that.

    The bowl's velocity is proportional to the production of well A. Other `wells` have no effect.
    The asset "Pipe" crosses its center. A `sign` of -1 turns subsidence into uplift.
    """
    rates = simulate_rates(wells)
    tonnes = rates.mul(REPORT_MONTHS.days_in_month, axis=0).rename_axis("month")
    reports = tonnes.melt(var_name="well", value_name="produced (t)", ignore_index=False)
    reports.to_csv(directory / "made.csv")

    dates = make_irregular_dates()
    days = pd.date_range(REPORT_MONTHS[0], dates[-1])
    excess_years = (rates["A"].reindex(days, method="ffill") / BASELINE_RATE - 1).cumsum() / 365.25
    row, column = np.mgrid[:31, :41]
    velocity = CENTER_MM_PER_YEAR * np.exp(-((row - 15) ** 2 + (column - 20) ** 2) / 50)
    values = (convert_to_years(dates) + excess_years[dates].to_numpy())[:, None, None] * velocity
    generator = np.random.default_rng(0)
    generator.standard_normal(len(dates))  # Skipped, to keep the noise that tolerances were set on.
    values += generator.normal(0, 1, values.shape)
    motion = make_utm_grid(sign * values, dates, units="mm", component="vertical")
    motion.rename("displacement").to_netcdf(directory / "bowl.nc")

    line = {"type": "LineString", "coordinates": convert_offsets((0, 1500), (6000, 1500))}
    point = {"type": "Point", "coordinates": convert_offsets((2500, 1500))[0]}
    write_assets(directory, {"Pipe": line, MARKUP_NAME: point})
    (directory / "fumarole.toml").write_text(_PROJECT_FILE)
    return directory


def write_assets(directory, geometries):
    """Write the project's assets: GeoJSON `geometries` keyed by name."""
    features = [build_geojson_feature(name, geometry) for name, geometry in geometries.items()]
    collection = {"type": "FeatureCollection", "features": features}
    (directory / "assets.geojson").write_text(json.dumps(collection))


def open_scenario_analysis(directory):
    """Return the `ScenarioAnalysis` of the default motion of the project in `directory`."""
    return ScenarioAnalysis(ProjectSession(open_project(directory)).get_analysis())


def build_query(scenario_analysis, scenario, limit_mm=30, asset_name=None):
    """Return the query for `scenario` at 24 months, in mm."""
    asset = scenario_analysis.get_asset(asset_name)
    return ScenarioQuery(scenario_analysis, scenario, asset, 24, limit_mm, LengthFormatter())


def run_command(*arguments):
    """Run the command line in this process, and return its standard output."""
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout
