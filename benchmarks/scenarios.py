"""Coverage of a scenario's 90% interval: python -m benchmarks.scenarios [FIRST_SEED [FIELDS]]

In each simulated field, injection is reduced by 20%. "held" is the fraction of intervals that
contain the truth: at the effect's peak, over all cells, and over the cells whose interval excludes
zero ("if told"). "sign" is the fraction that exclude zero on the correct side, at the peak.
"placebo" is the fraction that exclude zero at 24 months for a driver that has no effect. The last
rows group the fields by the true effect at 12 months. The demo's reservoir without steps is
reported separately.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.scenario_fields import (
    LEAD_MONTHS,
    RESERVOIR,
    STEP_RESPONSES,
    simulate_planted_field,
    simulate_reservoir_field,
)
from fumarole import scenario_effect

# Lower seeds were used to choose the method.
FIRST_HELD_OUT_SEED = 3000
EFFECT_BINS_MM = [0, 3, 5, 8, np.inf]


def compute_bounds(case, driver, columns):
    """Return the lower and upper bounds (lead, cell) for reducing `driver`, given `columns`."""
    reduced = case.with_reduced_driver(driver)
    result = scenario_effect(case.motion, case.dates, case.drivers[columns], reduced[columns])
    return [result[name].to_numpy().reshape(len(LEAD_MONTHS), -1) for name in ("lower", "upper")]


def score_case(case):
    """Return the scores of one field, keyed by (group, column)."""
    peak = case.peak_cell
    is_valid = ~np.isnan(case.truth[0])
    lower, upper = compute_bounds(case, "injection", ["injection", "production"])
    is_covered = (lower <= case.truth) & (case.truth <= upper)
    has_correct_sign = np.where(case.truth < 0, upper < 0, lower > 0)
    has_wrong_sign = np.where(case.truth < 0, lower > 0, upper < 0)
    is_significant = (lower > 0) | (upper < 0)
    placebo_lower, placebo_upper = compute_bounds(case, "placebo", list(case.drivers))
    is_false_positive = (placebo_lower[-1] > 0) | (placebo_upper[-1] < 0)

    def label_leads(group, values):
        leads = zip(LEAD_MONTHS, values[:, peak], strict=True)
        return {(group, f"{months} mo"): value for months, value in leads}

    return {
        **label_leads("held", is_covered),
        ("held", "all cells"): is_covered[:, is_valid].mean(),
        ("told", "cells"): is_significant[:, is_valid].mean(),
        ("told", "and held"): (is_significant & is_covered)[:, is_valid].mean(),
        **label_leads("sign", has_correct_sign),
        ("sign", "wrong"): has_wrong_sign[1, peak],
        ("size", "mm"): abs(case.truth[1, peak]),
        ("placebo", "centre"): is_false_positive[peak],
        ("placebo", "all cells"): is_false_positive[is_valid].mean(),
    }


def parse_seeds(default_count):
    """Return the range of seeds that the command line asks for."""
    parser = argparse.ArgumentParser()
    parser.add_argument("first_seed", type=int, nargs="?", default=FIRST_HELD_OUT_SEED)
    parser.add_argument("fields", type=int, nargs="?", default=default_count)
    arguments = parser.parse_args()
    return range(arguments.first_seed, arguments.first_seed + arguments.fields)


def main():
    """Print the mean scores by response shape, overall, and by effect size."""
    seeds = parse_seeds(default_count=480)
    shapes = [*STEP_RESPONSES, RESERVOIR]
    rows = {}
    for seed in seeds:
        shape = shapes[seed % len(shapes)]
        if shape == RESERVOIR:
            rows[shape, seed] = score_case(simulate_reservoir_field(seed))
        else:
            rows[shape, seed] = score_case(simulate_planted_field(seed, shape))
    scores = pd.DataFrame(rows).T.astype(float)
    effect_bins = pd.cut(scores.pop(("size", "mm")), EFFECT_BINS_MM).to_numpy()
    groupings = (
        scores.groupby(level=0, sort=False),
        scores.groupby(lambda _: "all"),
        scores.groupby(effect_bins),
    )
    summary = pd.concat([grouping.mean() for grouping in groupings])
    summary["fields", ""] = pd.concat([grouping.size() for grouping in groupings])
    steady_seeds = seeds[: len(seeds) // 4]
    steady_rows = [score_case(simulate_reservoir_field(seed, steps=False)) for seed in steady_seeds]
    steady_means = pd.DataFrame(steady_rows).mean().to_dict()
    summary.loc["apart: no steps"] = steady_means | {("fields", ""): len(steady_seeds)}
    summary["held", "if told"] = summary.pop(("told", "and held")) / summary.pop(("told", "cells"))
    print(f"{len(seeds)} simulated fields\n{summary.round(2).to_string()}")


if __name__ == "__main__":
    main()
