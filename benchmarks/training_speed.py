"""An epoch of models A and B against the authors' layout: python -m benchmarks.training_speed

Both take the paper's 269 training images of 121 × 201 pixels, after an epoch that is not counted.
"""

import os

import numpy as np

from benchmarks.timing import measure_median_seconds
from fumarole.workflows.motion.trainer import TENSORFLOW_SETTINGS


def measure_epoch_seconds(driver_count, *, step_through_pixels):
    """Return the median duration of an epoch on random images of the paper's size."""
    # Keras must be imported after TENSORFLOW_SETTINGS is applied.
    from fumarole.motion.networks.architecture import CompiledModel, NetworkLayout
    from fumarole.motion.networks.network import TrainingExamples, train_epoch

    generator = np.random.default_rng(0)
    images = generator.random((269, 121 * 201), np.float32)
    examples = TrainingExamples(images, generator.random((269, driver_count)), look_back=1)
    layout = NetworkLayout(1, 121, 201, driver_count, direct=False)
    model = CompiledModel(layout, step_through_pixels=step_through_pixels)
    repeat_count = 1 if step_through_pixels else 5
    return measure_median_seconds(lambda: train_epoch(model, examples, generator), repeat_count)


if __name__ == "__main__":
    os.environ.update(TENSORFLOW_SETTINGS)
    for model_name, driver_count in (("A", 0), ("B", 2)):
        fumarole_seconds = measure_epoch_seconds(driver_count, step_through_pixels=False)
        authors_seconds = measure_epoch_seconds(driver_count, step_through_pixels=True)
        print(
            f"{model_name}: {fumarole_seconds:.2f} s, the authors' layout {authors_seconds:.1f} s, "
            f"{authors_seconds / fumarole_seconds:.0f}×"
        )
