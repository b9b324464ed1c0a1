"""Target patches, their stability, and the capture curve."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fumarole import InputError
from fumarole.exploration.prospectivity.targets import (
    TargetCriteria,
    TargetPatches,
    compute_capture_curve,
)
from tests.support.prospects import make_planted_layers
from tests.support.sites import NORTH, WEST, build_square_grid

GRID = build_square_grid(side=1800)
ALL_OPEN = np.ones((60, 60), bool)


def make_scores(small_patch=0.9, large_patch=0.7):
    """Return scores with two patches, and one top-scoring cell that is too small for a target."""
    scores = np.full((60, 60), 0.1, np.float32)
    scores[5:10, 5:10] = small_patch
    scores[30:40, 20:30] = large_patch
    scores[50, 50] = 1
    return scores


def test_planted_patches_have_the_expected_rank_area_and_position():
    patches = TargetPatches.from_scores(make_scores(), ALL_OPEN, 30, TargetCriteria())
    expected = [
        [1, 2.25, 0.9, 0.9, WEST + 225, NORTH - 225],
        [2, 9, 0.7, 0.7, WEST + 735, NORTH - 1035],
    ]
    assert_allclose(patches.build_table(make_scores(), GRID), expected, rtol=1e-7)
    expected_polygon = shapely.box(WEST + 150, NORTH - 300, WEST + 300, NORTH - 150)
    assert patches.build_polygons(GRID)[0].equals(expected_polygon)
    stability = patches.compute_stability([make_scores(), make_scores(0.2, 0.8)])
    assert stability.to_numpy().tolist() == [[1, 2, 0.5], [1, 2, 1]]


def test_patches_below_the_threshold_are_not_targets():
    patches = TargetPatches.from_scores(make_scores(0.4, 0.3), ALL_OPEN, 30, TargetCriteria())
    assert not patches.ranks.any()


def test_criteria_reject_a_zero_area_fraction():
    with pytest.raises(InputError, match="share"):
        TargetCriteria(area_fraction=0)


@given(st.integers(0, 1000), st.floats(0.01, 0.5))
def test_polygons_contain_their_best_cell_and_no_excluded_cell(seed, area_fraction):
    layers, _ = make_planted_layers(seed)
    scores = 1 / (1 + np.exp(-layers["heat"]))
    open_mask = layers["idle"] < 1
    patches = TargetPatches.from_scores(
        scores, open_mask, 30, TargetCriteria(9, area_fraction, 0, 0)
    )
    table = patches.build_table(scores, GRID)
    polygons = patches.build_polygons(GRID)
    assert table["score"].is_monotonic_decreasing
    assert_allclose(shapely.area(polygons) / 1e4, table["area_ha"])
    assert shapely.contains_xy(polygons, table["x"], table["y"]).all()
    assert open_mask[GRID.rasterize_mask(polygons)].all()
    assert len(patches.cells) <= area_fraction * open_mask.sum() + 1


def test_capture_curve_ignores_unlabelled_cells():
    scores = np.arange(3600, dtype=np.float32).reshape(60, 60)
    labels = np.where(scores < 1600, np.nan, (scores >= 3400) | (scores < 1800))
    curve = compute_capture_curve(scores, labels)
    area_fractions = [0.05, 0.1, 0.5, 0.95]
    caught = np.interp(area_fractions, curve["area"], curve["caught"])
    assert_allclose(caught, [0.25, 0.5, 0.5, 0.75], atol=0.01)
    best_possible = np.interp(area_fractions, curve["area"], curve["best_possible"])
    assert_allclose(best_possible, [0.25, 0.5, 1, 1])
