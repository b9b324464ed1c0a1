"""Significant effects at assets: python -m benchmarks.scenario_assets [FIRST_SEED [FIELDS]]

The planted fields of `benchmarks.scenarios` are opened as projects, with a well at the peak of
injection's effect and a pipeline through it. The table gives the fraction of fields with a
significant difference at 12 months: for 20% less injection, which increases subsidence, and for a
head that has no effect. Each field is repeated with uniform subsidence that ignores every driver.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.scenario_fields import GRID_SIZE, STEP_RESPONSES, simulate_planted_field
from benchmarks.scenarios import parse_seeds
from fumarole.common.cells import compute_cell_coordinates
from fumarole.workflows.scenarios.scenario import Scenario
from tests.support.planted import convert_to_years, make_utm_grid
from tests.support.pumped_field import open_scenario_analysis, write_assets

_PROJECT_FILE = """format = 1
motion = [{ path = "motion.nc" }]
assets = [{ path = "assets.geojson" }]
operations = [{ path = "operations.csv" }, { path = "heads.csv" }]
"""


def write_project(case, directory):
    """Write `case` as a project, with each of its cells as 2 by 2 cells of a grid."""
    times = case.motion["time"].to_index()
    images = case.motion.to_numpy().reshape(-1, GRID_SIZE, GRID_SIZE)
    images = images.repeat(2, axis=1).repeat(2, axis=2)
    motion = make_utm_grid(images, times, units="mm", component="vertical").rename("displacement")
    motion.to_netcdf(directory / "motion.nc")
    row, column = divmod(case.peak_cell, GRID_SIZE)
    cell_indices = 4 * GRID_SIZE * row + np.array([0, 2 * GRID_SIZE - 1, 2 * column])
    *endpoints, peak = zip(*compute_cell_coordinates(motion, cell_indices), strict=True)
    geometries = {
        "Pipeline": {"type": "LineString", "coordinates": endpoints},
        "Well": {"type": "Point", "coordinates": peak},
    }
    write_assets(directory, geometries)
    drivers = case.drivers[: times[-1]].rename_axis("month")
    drivers.columns = ["injection (t/day)", "production (t/day)", "head (m)"]
    drivers.iloc[:, :2].to_csv(directory / "operations.csv")
    drivers.iloc[:, 2].to_csv(directory / "heads.csv")
    (directory / "fumarole.toml").write_text(_PROJECT_FILE)


def make_uniform_case(case, seed):
    """Return `case` with motion of -5 mm a year everywhere, plus white noise."""
    years = convert_to_years(case.motion["time"].to_index())[:, None]
    noise = np.random.default_rng(seed).normal(0, 2, case.motion.shape)
    return case._replace(motion=case.motion.copy(data=noise - 5 * years))


def score_assets(case, ground_label):
    """Yield a row for each asset of `case`, which says which differences are significant."""
    with tempfile.TemporaryDirectory() as directory:
        write_project(case, Path(directory))
        analysis = open_scenario_analysis(Path(directory))
        for name in ("Well", "Pipeline"):
            asset = analysis.get_asset(name)
            reduced = analysis.compute_outcome(Scenario(percent={"injection": -20}), asset, 12, 30)
            placebo = analysis.compute_outcome(Scenario(shift={"head": -10}), asset, 12, 30)
            yield {
                "ground": ground_label,
                "asset": name,
                "sinks more": reduced.difference.upper < 0,
                "sinks less": reduced.difference.lower > 0,
                "head": placebo.difference.excludes_zero,
                "head, at the worst station": placebo.station_effect.excludes_zero,
            }


def main():
    """Print the fraction of significant differences for each kind of ground and asset."""
    seeds = parse_seeds(default_count=280)
    shapes = list(STEP_RESPONSES)
    rows = []
    for seed in seeds:
        case = simulate_planted_field(seed, shapes[seed % len(shapes)])
        rows += score_assets(case, "planted")
        rows += score_assets(make_uniform_case(case, seed), "even")
    fractions = pd.DataFrame(rows).groupby(["ground", "asset"], sort=False).mean()
    print(f"{len(seeds)} simulated fields\n{fractions.round(2).to_string()}")


if __name__ == "__main__":
    main()
