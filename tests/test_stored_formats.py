"""Artifacts stored by a release open, and give the released numbers.

The files in tests/stored were made from simulated data. They must never be regenerated.
"""

from pathlib import Path

from numpy.testing import assert_allclose

from fumarole import load_network, open_site
from fumarole.project.config import open_project
from fumarole.workflows.exploration.prospectivity.config import ExperimentConfig
from fumarole.workflows.exploration.prospectivity.evaluation import evaluate_site
from fumarole.workflows.exploration.prospectivity.saved_models import SavedModel
from fumarole.workflows.motion.forecast import MotionForecast
from fumarole.workflows.motion.network_model import list_network_models
from fumarole.workflows.motion.trainings import list_trainings
from fumarole.workflows.session import ProjectSession
from tests.support.prospects import write_prospectivity_project

FORMAT_1_DIRECTORY = Path(__file__).parent / "stored" / "format-1"


def test_format_1_training_gives_released_forecast():
    analysis = ProjectSession(open_project(FORMAT_1_DIRECTORY)).get_analysis()
    forecasts = [
        float(MotionForecast(analysis, model).get_maps(6)["expected"][0])
        for model in list_network_models(analysis)
    ]
    assert_allclose(forecasts, [0.258393, -1.858928], atol=1e-5)
    network = load_network(next(FORMAT_1_DIRECTORY.glob("models/*/a-direct.network.npz")))
    expected = network.forecast(analysis.motion, ["2022-06-01"])
    assert_allclose(expected[0, :3], [-2.91334, -9.28698, -3.10238], atol=1e-3)


def test_stored_extrapolated_line_is_labelled_as_such():
    (training,), _ = list_trainings(open_project(FORMAT_1_DIRECTORY))
    models = list(training.get_published_errors()["model"].unique())
    assert models == ["persistence", "line, extrapolated from the training part", "A"]


def test_format_1_prospectivity_model_gives_released_scores(tmp_path):
    saved_model = SavedModel(FORMAT_1_DIRECTORY / "prospectivity" / "stored.npz")
    evaluation = evaluate_site(
        open_site(write_prospectivity_project(tmp_path), "New"),
        ExperimentConfig(),
        saved_model=saved_model,
    )
    assert_allclose(evaluation.scores[::25, 30], [0.086874, 0.002048, 0.998231], atol=1e-5)
    assert_allclose(evaluation.outside_applicability.mean(), 0.065833, atol=1e-3)
    assert_allclose(next(evaluation.iter_fold_scores())[30, 30], 0.012461, atol=1e-5)
