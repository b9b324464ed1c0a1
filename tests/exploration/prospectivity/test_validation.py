"""Spatial cross-validation, metrics, controls, transfer tables and the area of applicability."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import distance_transform_edt, gaussian_filter
from sklearn import metrics

from fumarole import InputError
from fumarole.exploration.prospectivity.applicability import AreaOfApplicability
from fumarole.exploration.prospectivity.config import ModelConfig
from fumarole.exploration.prospectivity.controls import build_noise_stack
from fumarole.exploration.prospectivity.features import FeatureStack
from fumarole.exploration.prospectivity.folds import FOLD_COUNT, BlockFolds
from fumarole.exploration.prospectivity.metrics import classify_outcomes, compute_metrics
from fumarole.exploration.prospectivity.transfer import (
    TEST_GROUPS,
    TransferTest,
    build_pair_table,
    list_training_sets,
)
from fumarole.exploration.prospectivity.validation import FoldModels
from tests.support.prospects import make_planted_layers, make_planted_site

SHAPE = (60, 60)
FOLDS = BlockFolds(SHAPE, (15, 15), 0)


@given(st.integers(20, 70), st.integers(20, 70), st.integers(3, 25), st.integers(0, 6))
def test_training_mask_excludes_the_buffer_of_its_fold(rows, columns, side, buffer):
    folds = BlockFolds((rows, columns), (side, side), buffer)
    fold_map = folds.get_fold_indices(np.arange(rows * columns)).reshape(rows, columns)
    for fold in np.unique(fold_map):
        distances = distance_transform_edt(fold_map != fold)
        training_mask = folds.build_training_mask(fold)
        assert (distances[training_mask] > buffer).all()
        assert training_mask[distances > buffer * 2**0.5 + 1e-9].all()


@pytest.mark.parametrize("kind", ["default", "logistic", "overlay"])
def test_fold_scores_do_not_depend_on_its_labels_or_its_buffers(kind):
    config = ModelConfig(model=kind, samples=300)
    site = make_planted_site(0)
    other_site = make_planted_site(1)
    expected = FoldModels(config, [site, other_site]).predict_held_out(site)
    fold_map = site.folds.get_fold_indices(site.stack.valid_cells).reshape(SHAPE)
    corrupted_labels = np.where(np.arange(60) % 4, 1 - site.labels, np.nan)
    for fold in (0, FOLD_COUNT - 1):
        labels = np.where(site.folds.build_training_mask(fold), site.labels, corrupted_labels)
        changed_site = site._replace(labels=labels)
        actual = FoldModels(config, [changed_site, other_site]).predict_held_out(changed_site)
        assert_array_equal(actual[fold_map == fold], expected[fold_map == fold])
        assert kind == "overlay" or (actual != expected)[fold_map != fold].mean() > 0.9


def test_untestable_site_is_reported_with_its_cause():
    site = make_planted_site()
    corner_labels = np.zeros(SHAPE, np.float32)
    corner_labels[:5, :5] = 1
    for untestable_site, expected_message in (
        (make_planted_site(block=60), r"One validation block covers all of site 0 \(1,800 × 1,800"),
        (site._replace(labels=corner_labels), "held out, there is no cell labelled geothermal"),
        (
            site._replace(labels=0 * corner_labels),
            "training ground has no cell labelled geothermal",
        ),
    ):
        with pytest.raises(InputError, match=expected_message):
            FoldModels(ModelConfig(), [untestable_site]).predict_held_out(untestable_site)


def test_metrics_match_scikit_learn():
    layers, labels = make_planted_layers()
    scores = np.round(1 / (1 + np.exp(-layers["heat"])), 2)
    labels[:7] = np.nan
    scores[:, :3] = np.nan
    result = compute_metrics(scores, labels, FOLDS)
    valid_mask = ~np.isnan(scores + labels)
    valid_labels = labels[valid_mask]
    valid_scores = scores[valid_mask]
    predictions = valid_scores >= 0.62
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        valid_labels, predictions, average=None
    )
    fold_indices = FOLDS.get_fold_indices(np.flatnonzero(valid_mask))
    fold_aucs = [
        metrics.roc_auc_score(
            valid_labels[fold_indices == fold], valid_scores[fold_indices == fold]
        )
        for fold in range(FOLD_COUNT)
    ]
    expected = {
        "auc": metrics.roc_auc_score(valid_labels, valid_scores),
        "auc_fold_mean": np.mean(fold_aucs),
        "accuracy": metrics.accuracy_score(valid_labels, predictions),
        "precision_geothermal": precision[1],
        "recall_geothermal": recall[1],
        "precision_not_geothermal": precision[0],
        "recall_not_geothermal": recall[0],
        "f1": f1[1],
    }
    summary = result.summarize(0.62)
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    assert metrics.auc(*result.roc) == pytest.approx(result.auc, abs=1e-3)
    counts = np.bincount(classify_outcomes(scores, labels, 0.62)[valid_mask].astype(int))
    assert_array_equal(counts, metrics.confusion_matrix(valid_labels, predictions).ravel())
    assert np.isnan(result.summarize(1)["precision_geothermal"])


def test_auc_interval_has_about_its_nominal_coverage():
    folds = BlockFolds((90, 90), (15, 15), 0)
    results = []
    for seed in range(60):
        layers, labels = make_planted_layers(seed, folds.shape)
        results.append(compute_metrics(layers["heat"], labels, folds))
    true_auc = np.mean([result.auc for result in results])
    intervals = [result.auc_interval for result in results]
    assert 0.75 <= np.mean([low < true_auc < high for low, high in intervals]) < 1
    better = compute_metrics(1.5 * layers["heat"] - layers["distance"], labels, folds)
    assert better.compute_auc_difference_interval(results[-1])[0] > 0
    assert better.compute_auc_difference_interval(better) == (0, 0)
    two_blocks = BlockFolds((90, 90), (45, 90), 0)
    assert np.isnan(compute_metrics(layers["heat"], labels, two_blocks).auc_interval).all()


def test_noise_inflates_the_published_auc_and_not_the_held_out_auc():
    site = make_planted_site()
    aucs = []
    for seed in range(10, 16):
        noise_site = site._replace(stack=build_noise_stack(site.stack, 150, seed))
        models = FoldModels(ModelConfig(samples=500), [noise_site])
        maps = [
            models.predict_held_out(noise_site),
            models.full_model.predict_map(noise_site.stack),
        ]
        aucs.append([compute_metrics(scores, site.labels, site.folds).auc for scores in maps])
    held_out_auc, published_auc = np.mean(aucs, axis=0)
    assert held_out_auc < 0.58 < 0.63 < published_auc


def test_noise_has_the_requested_autocorrelation():
    stack = build_noise_stack(make_planted_site(shape=(300, 300)).stack, 150, seed=0)
    values = stack.layers["heat"].values
    correlation = np.corrcoef(values[5:].ravel(), values[:-5].ravel())[0, 1]
    assert correlation == pytest.approx(0.5, abs=0.06)


def test_three_sites_give_21_transfer_tests():
    groups = [
        TransferTest(trained_on, site_name, None, None).group
        for trained_on in list_training_sets("ABC")
        for site_name in "ABC"
    ]
    assert [groups.count(group) for group in TEST_GROUPS] == [3, 9, 9]


def test_compatible_pair_needs_both_metrics_in_both_directions():
    _, labels = make_planted_layers()
    scores = gaussian_filter(labels, 1)
    accurate = compute_metrics(scores, labels, FOLDS)
    miscalibrated = compute_metrics(scores / 4, labels, FOLDS)
    assert miscalibrated.auc > 0.99
    for reverse, expected in ((accurate, True), (miscalibrated, False)):
        tests = [
            TransferTest(("B",), "A", reverse, accurate),
            TransferTest(("A",), "B", accurate, accurate),
        ]
        pair = build_pair_table(tests, 0.5).iloc[0]
        assert (pair["first"], pair["compatible"]) == ("A", expected)
        assert pair["accuracy_on_first"] == reverse.summarize()["accuracy"]


def test_extreme_or_missing_values_are_outside_the_area_of_applicability():
    applicability = AreaOfApplicability.from_sites([make_planted_site(0), make_planted_site(2)])
    layers, _ = make_planted_layers(1)
    layers["heat"][:10] += 10
    layers["idle"][10:12] = np.nan
    outside_mask = applicability.compute_outside_mask(FeatureStack.from_arrays(layers, 30))
    assert_allclose(outside_mask[:12], 1)
    assert outside_mask[12:].mean() < 0.15
