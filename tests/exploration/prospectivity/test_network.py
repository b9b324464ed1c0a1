"""The paper's network: its architecture, training and tiled prediction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from fumarole.exploration.prospectivity.config import ModelConfig
from fumarole.exploration.prospectivity.fitting import deserialize_model, fit_model
from tests.support.prospects import make_planted_site

CONFIG = ModelConfig(model="network", kernel=5, steps=20)


@pytest.fixture(scope="module")
def trained_model():
    return fit_model(CONFIG, [make_planted_site()], fold=0)


def test_tile_prediction_matches_the_papers_patch_network():
    from fumarole.exploration.prospectivity.network.architecture import InceptionNetwork

    network = InceptionNetwork(3, 19)
    assert network.count_params() == 6_479_074
    generator = np.random.default_rng(0)
    # Biases start at zero, which would hide an error in them.
    network.set_weights(
        [
            weights + 0.05 * generator.normal(size=weights.shape) * (weights.ndim == 1)
            for weights in network.get_weights()
        ]
    )
    tile = generator.random((1, 38, 39, 3), np.float32)
    log_odds = np.asarray(network(tile))[0]
    features = network.compute_branch_features(tile, has_margin=True)
    for row, column in ((0, 0), (1, 2)):
        patch = tile[:, row + 9 : row + 28, column + 9 : column + 28]
        patch_features = features[:, row : row + 19, column : column + 19]
        expected = network.predict_patches(patch, patch_features)
        assert_allclose(expected, log_odds[row, column], atol=1e-4)
        # The paper's branches see zeros beyond the patch, so they agree only at its center.
        padded_features = network.compute_branch_features(patch, has_margin=False)
        assert_allclose(padded_features[0, 9, 9], patch_features[0, 9, 9], atol=1e-5)


def test_map_has_skill_and_is_invariant_to_tiling_and_serialization(trained_model, monkeypatch):
    new_site = make_planted_site(1, (40, 50))
    scores = trained_model.predict_map(new_site.stack)
    assert roc_auc_score(new_site.labels.ravel(), scores.ravel()) > 0.88
    module_name = "fumarole.exploration.prospectivity.network.training"
    monkeypatch.setattr(f"{module_name}.PREDICTION_TILE_CELLS", 17)
    restored_model = deserialize_model(trained_model.to_dataset())
    assert_allclose(restored_model.predict_map(new_site.stack), scores, atol=1e-5)


def test_weights_do_not_depend_on_held_out_labels(trained_model):
    site = make_planted_site()
    labels = np.where(site.folds.build_training_mask(0), site.labels, 1 - site.labels)
    retrained = fit_model(CONFIG, [site._replace(labels=labels)], fold=0)
    assert_array_equal(retrained.to_dataset()["weights"], trained_model.to_dataset()["weights"])
