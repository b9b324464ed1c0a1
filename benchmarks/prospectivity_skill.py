"""Skill on the real Brady layers: `python -m benchmarks.prospectivity_skill [network STEPS]`.

Five folds of 232 rows, with 50 rows on each side left out of training; one AUC over the pooled
scores. Other folds follow, to show how much the figure depends on these.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fumarole.exploration.prospectivity.config import ModelConfig
from fumarole.exploration.prospectivity.controls import build_noise_stack, build_position_stack
from fumarole.exploration.prospectivity.features import FeatureStack
from fumarole.exploration.prospectivity.folds import BlockFolds
from fumarole.exploration.prospectivity.metrics import compute_metrics
from fumarole.exploration.prospectivity.sampling import TrainingSite
from fumarole.exploration.prospectivity.validation import FoldModels
from fumarole.ingest.samples import write_sample
from fumarole.workflows.exploration.sites.site import open_site


def load_brady(directory):
    """Return the Brady site with its strip folds, and its half-correlation distance in meters."""
    write_sample("brady", directory / "brady")
    site = open_site(directory / "brady", "Brady")
    arrays = {name: layer.to_numpy() for name, layer in site.stack().items()}
    stack = FeatureStack.from_arrays(arrays, 3)
    folds = BlockFolds(stack.shape, (232, stack.shape[1]), 50)
    return TrainingSite("Brady", stack, site.labels.to_numpy(), folds), site.suggested().alike_m


def cross_validate(site, **settings):
    """Return the held-out metrics at `site` of a model with `settings`."""
    scores = FoldModels(ModelConfig(**settings), [site]).predict_held_out(site)
    return compute_metrics(scores, site.labels, site.folds)


def print_skill(title, site, **settings):
    """Print the held-out AUC at `site` of a model with `settings`, and the time taken."""
    start_time = time.perf_counter()
    summary = cross_validate(site, **settings).summarize()
    elapsed_seconds = time.perf_counter() - start_time
    print(
        f"{title:<34}AUC {summary['auc']:.3f} ({summary['auc_low']:.2f} to "
        f"{summary['auc_high']:.2f}), mean over folds {summary['auc_fold_mean']:.3f}, "
        f"{elapsed_seconds:.1f} s",
        flush=True,
    )


def compare_additive_models(site, half_correlation_m):
    """Print the skill of each additive model, under other folds, and of the controls."""
    for model in ("default", "logistic", "overlay"):
        print_skill(model, site, model=model)
    position_site = site._replace(stack=build_position_stack(site.stack))
    print_skill("position alone", position_site, model="logistic")
    shape = site.stack.shape
    for title, folds in (
        ("columns of 118", BlockFolds(shape, (shape[0], 118), 50)),
        ("rows of 116", BlockFolds(shape, (116, shape[1]), 50)),
        ("squares of 600 m", BlockFolds.from_block_size(shape, 3, 600, 150)),
    ):
        print_skill(f"default, {title}", site._replace(folds=folds))
    for distance_m in (50, half_correlation_m):
        stacks = (build_noise_stack(site.stack, distance_m, seed) for seed in range(10))
        aucs = [cross_validate(site._replace(stack=stack)).auc for stack in stacks]
        print(
            f"noise alike over {distance_m:.0f} m: mean {np.mean(aucs):.3f}, most {max(aucs):.3f}"
        )


def main():
    """Run the network's case if the arguments name it, and otherwise all the others."""
    with tempfile.TemporaryDirectory() as directory:
        site, half_correlation_m = load_brady(Path(directory))
    if sys.argv[1:2] == ["network"]:
        print_skill("network", site, model="network", steps=int(sys.argv[2]))
    else:
        compare_additive_models(site, half_correlation_m)


if __name__ == "__main__":
    main()
