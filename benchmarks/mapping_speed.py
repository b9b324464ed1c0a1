"""Mapping against the paper's network run patch by patch: `python -m benchmarks.mapping_speed`.

The baseline is timed on 128 patches, with oneDNN on and off, and the faster counts. Each case runs
in a separate process. CPU time is given too, since a busy machine disturbs it less.
"""

import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter, zoom

from fumarole import prospect
from fumarole.exploration.prospectivity.features import FeatureStack


def simulate_layers(side_cells):
    """Return three smooth random layers of `side_cells` × `side_cells`, by name."""
    coarse = gaussian_filter(np.random.default_rng(0).normal(size=(3, 100, 100)), (0, 2, 2))
    return {
        name: zoom(values.astype(np.float32), side_cells / 100, order=1)
        for name, values in zip("abc", coarse, strict=True)
    }


def measure_rates(cell_count, function):
    """Return the cells that `function` scores per second of wall time, and of CPU time."""
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    function()
    wall_seconds = time.perf_counter() - wall_start
    cpu_seconds = time.process_time() - cpu_start
    return cell_count / wall_seconds, cell_count / cpu_seconds


def measure_patch_network():
    """Return the rates of the network with one patch for each cell, as in the paper."""
    import keras

    from fumarole.exploration.prospectivity.network.architecture import InceptionNetwork

    class PatchNetwork(InceptionNetwork):
        def call(self, batch):
            return self.predict_patches(batch)

    network = PatchNetwork(3, 19)
    batch = keras.random.uniform((32, 19, 19, 3))
    network.predict_on_batch(batch)
    return measure_rates(128, lambda: [network.predict_on_batch(batch) for _ in range(4)])


def measure_tile_network():
    """Return the rates of the network on entire tiles."""
    from fumarole.exploration.prospectivity.network.architecture import InceptionNetwork
    from fumarole.exploration.prospectivity.network.training import TrainedNetwork

    scaling = np.repeat([[-1.0], [0], [1]], 3, axis=1)
    weights = InceptionNetwork(3, 19).get_weights()
    model = TrainedNetwork("network", tuple("abc"), 3, 19, scaling, weights)
    model.predict_map(FeatureStack.from_arrays(simulate_layers(10), 3))
    stack = FeatureStack.from_arrays(simulate_layers(256), 3)
    return measure_rates(256**2, lambda: model.predict_map(stack))


def measure_default_model(side_cells):
    """Return the rates of the default model, including its fit and its smoothing."""
    arrays = simulate_layers(int(side_cells))
    layers = xr.Dataset({name: (("y", "x"), values) for name, values in arrays.items()})
    labels = (layers["a"] + layers["b"] > 0.1).astype(np.float32)
    return measure_rates(labels.size, lambda: prospect(layers, labels, cell_m=3))


CASES = {
    "patches": measure_patch_network,
    "tiles": measure_tile_network,
    "default": measure_default_model,
}


def run_case_in_subprocess(*arguments, **environment):
    """Return a case's two rates and its peak memory in GB."""
    command = [sys.executable, "-m", "benchmarks.mapping_speed", *arguments]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return np.array(json.loads(result.stdout))


def compare_cases():
    """Print each case's rate beside that of the patch network."""
    baselines = [run_case_in_subprocess("patches", TF_ENABLE_ONEDNN_OPTS=flag)[:2] for flag in "01"]
    baseline = np.max(baselines, axis=0)
    print(f"patch by patch: {baseline[0]:.0f} cells a second, {baseline[1]:.0f} by processor")
    for arguments in (["tiles"], ["default", "1200"], ["default", "3795"]):
        *rates, memory_gb = run_case_in_subprocess(*arguments)
        wall_speedup, cpu_speedup = rates / baseline
        print(
            f"{' '.join(arguments)}: {rates[0]:,.0f} cells a second, {wall_speedup:,.0f} times as "
            f"fast ({cpu_speedup:,.0f} by processor time), {memory_gb:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        case_rates = CASES[sys.argv[1]](*sys.argv[2:])
        print(json.dumps([*case_rates, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))
    else:
        compare_cases()
