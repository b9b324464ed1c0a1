"""A project's training, from the command to the stored networks."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

from fumarole import InputError, augment, backtest, load_network, read_motion
from fumarole.cli import cli
from fumarole.motion.backtest import build_score_table
from fumarole.motion.networks.evaluation import NetworkEvaluation
from fumarole.motion.networks.settings import NetworkSettings
from fumarole.project.config import open_project
from fumarole.workflows.motion.forecast import MotionForecast
from fumarole.workflows.motion.network_model import list_network_models
from fumarole.workflows.motion.trainer import TrainingRun
from fumarole.workflows.motion.trainings import list_trainings
from fumarole.workflows.operations.reports import ProjectOperations
from fumarole.workflows.session import ProjectSession
from tests.support.projects import write_small_project

MINIMAL_SETTINGS = NetworkSettings(
    epochs=3, cells=64, origins=1, drivers=("injection", "production")
)


def run_command(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    return result.stdout


def open_analysis(directory):
    return ProjectSession(open_project(directory)).get_analysis()


@pytest.fixture(scope="module")
def trained(tmp_path_factory, small_field):
    directory = write_small_project(tmp_path_factory.mktemp("trained"), small_field)
    options = ("--epochs=3", "--cells=64", "--origins=2", "--repeats=2", "--without=production")
    output = run_command("train", directory, *options, "--out", directory / "out")
    return directory, output, options


def test_backtest_of_every_model_ignores_data_after_origin(tmp_path, small_field):
    def compute_biases(directory):
        analysis = open_analysis(directory)
        evaluation = NetworkEvaluation(
            analysis.motion,
            ProjectOperations(analysis.project).get_monthly_drivers,
            MINIMAL_SETTINGS,
        )
        scores = build_score_table(backtest(analysis.motion, origins=1))
        for variant in MINIMAL_SETTINGS.variants:
            variant_scores = build_score_table(evaluation.backtest_variant(variant, 0)[0]).query(
                "model == 'forecast'"
            )
            scores = pd.concat([scores, variant_scores.assign(model=variant.name)])
        return scores.set_index(["area", "lead", "model"])["bias"]

    directory = write_small_project(tmp_path / "as measured", small_field)
    origin = backtest(open_analysis(directory).motion, origins=1)["origin"].to_numpy()[0]
    altered = write_small_project(tmp_path / "altered", small_field)
    track = xr.load_dataarray(altered / "track.nc", decode_coords="all")
    track.copy(data=track + 500 * (track["time"] > origin)).to_netcdf(altered / "track.nc")
    reports = pd.read_csv(altered / "operations.csv", parse_dates=["month"])
    # The last month before the origin was not yet on file.
    reports.loc[reports["month"] > origin - np.timedelta64(58, "D"), "mass (t)"] *= 9
    reports.to_csv(altered / "operations.csv", index=False)
    before = compute_biases(directory)
    after = compute_biases(altered)
    assert len(before.index.unique("model")) == 8
    # A bias is measured less forecast, so the same forecasts move it by just the jump.
    assert_allclose(after - before, 500, atol=1e-2)


def test_train_command_scores_all_models_on_same_measurements(trained):
    directory, output, _ = trained
    table = pd.read_csv(directory / "out" / "simulated_leaderboard.csv")
    default = build_score_table(backtest(open_analysis(directory).motion, origins=2))
    networks = table["model"].str.match("[AB], ")
    assert_allclose(table["rmse_mm"][~networks], default["rmse"], atol=1e-3)
    assert table["model"][networks].nunique() == 4
    assert (table["rmse_deviation_mm"].notna() == networks).all()
    assert "Model B was given injection as reported" in output
    assert "Simulated data" in output


def test_published_protocol_understates_persistence_error(trained):
    published = pd.read_csv(trained[0] / "out" / "simulated_as_published.csv")
    test = published.query("part == 'test'").set_index("model")["mse_mm2"]
    leaderboard = pd.read_csv(trained[0] / "out" / "simulated_leaderboard.csv")
    assert list(test.index) == ["persistence", "line", "A", "B"]
    assert test["persistence"] < 0.05 * leaderboard["rmse_mm"].min() ** 2


def test_load_network_reproduces_stored_forecast(trained):
    analysis = open_analysis(trained[0])
    (training,), _ = list_trainings(analysis.project)
    last = analysis.motion["time"].to_numpy()[-1]
    drivers = ProjectOperations(analysis.project).get_monthly_drivers(last)
    default_maps = MotionForecast(analysis).get_maps(12)
    variants = training.metadata.settings.variants
    for variant, model in zip(variants, list_network_models(analysis), strict=True):
        forecast = MotionForecast(analysis, model)
        network = load_network(training.directory / f"{variant.key}.network.npz")
        ends = network.forecast(
            analysis.motion, [last, analysis.get_horizon_date(12)], drivers=drivers
        )
        maps = forecast.get_maps(12)
        assert_allclose(maps["expected"], ends[1] - ends[0], atol=1e-3)
        assert not np.allclose(maps["expected"], default_maps["expected"], equal_nan=True)
        cell = forecast.find_extreme_cell(12)
        fan = forecast.build_fan_table(cell, 12)
        assert fan["expected"].iloc[-1] == pytest.approx(ends[1].values.flat[cell], abs=1e-3)


def test_network_deviation_matches_backtest_and_grows_beyond_it(trained):
    analysis = open_analysis(trained[0])
    (training,), _ = list_trainings(analysis.project)
    forecast = MotionForecast(analysis, list_network_models(analysis)[0])
    scores = training.load_result("scores").sel(model="A, fed back", area="all cells")
    backtest_rmse = float(scores["rmse"].sel(lead="6 to 12 months")[0])
    near = forecast.get_maps(9)
    far = forecast.get_maps(60)
    assert backtest_rmse <= np.sqrt((near["deviation"] ** 2).mean()) < 1.5 * backtest_rmse
    assert (near["tested"], far["tested"]) == (True, False)
    assert (far["deviation"] > near["deviation"]).sum() == near["expected"].count()


def test_networks_stay_available_until_their_own_inputs_change(trained, tmp_path):
    moved = shutil.copytree(trained[0], tmp_path / "moved")
    assert len(list_network_models(open_analysis(moved))) == 4
    run_command("train", moved, *trained[2], "--out", tmp_path / "again")
    assert len(list_trainings(open_project(moved))[0]) == 1, (
        "the same settings must reuse the training"
    )
    with (moved / "operations.csv").open("a") as file:
        file.write("2026-12-01,I-1,5,injection\n")
    models = list_network_models(open_analysis(moved))
    assert [model.variant.model for model in models] == ["A", "A"]
    assert models[0].training.find_mismatch(open_analysis(moved)) == "operations"
    track = xr.load_dataarray(moved / "track.nc", decode_coords="all")
    track.copy(data=track * 2).to_netcdf(moved / "track.nc")
    assert list_network_models(open_analysis(moved)) == []
    assert len(list_trainings(open_project(moved))[0]) == 1


def test_pickled_network_and_newer_format_are_rejected(trained, tmp_path):
    directory = shutil.copytree(trained[0], tmp_path / "copy")
    (training,), _ = list_trainings(open_project(directory))
    path = training.directory / "a-direct.network.npz"
    np.savez(path, _layout=np.array([{"needs": "pickle"}], dtype=object))
    with pytest.raises(InputError, match="cannot be read"):
        load_network(path)
    metadata_path = training.directory / "training.json"
    metadata_path.write_text(json.dumps(json.loads(metadata_path.read_text()) | {"format": 99}))
    assert "newer Fumarole" in list_trainings(open_project(directory))[1][0]


def test_training_job_fails_if_inputs_change(tmp_path, small_field):
    directory = write_small_project(tmp_path, small_field)
    run = TrainingRun(open_analysis(directory), MINIMAL_SETTINGS)
    with (directory / "operations.csv").open("a") as file:
        file.write("2026-12-01,I-1,5,injection\n")
    run.start()
    while run.job.get_status().is_active:
        time.sleep(0.05)
    status = run.job.get_status()
    assert (status.state, run.is_finished) == ("failed", False)
    assert "files changed" in status.message


def test_pages_show_training_without_tensorflow(trained):
    code = f"""
import sys
from streamlit.testing.v1 import AppTest
sys.argv[1:] = [{str(trained[0])!r}]
app = AppTest.from_file("app.py", default_timeout=120).switch_page("pages/models.py").run()
assert not app.exception and len(app.dataframe) == 1
assert any("trained for the lead" in html.proto.body for html in app.get("html"))
app.switch_page("pages/forecast.py").run().selectbox("model").select_index(2).run()
assert not app.exception and any("Model A" in caption.value for caption in app.main.caption)
assert not {{"tensorflow", "keras"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_augment_command_marks_filled_steps(tmp_path, small_field):
    directory = write_small_project(tmp_path, small_field)
    assert "five-month gaps" in run_command("augment", directory, "--out", tmp_path, "--inches")
    motion = open_analysis(directory).motion
    path = tmp_path / "simulated_augmented.nc"
    reloaded = read_motion(path)
    assert_allclose(reloaded, augment(motion), atol=1e-3)
    assert "spline" in reloaded.attrs["time_filter"]
    assert reloaded.attrs["simulated"]
    filled = xr.load_dataset(path)["filled"]
    assert_array_equal(filled, motion.reindex(time=reloaded["time"]).isnull())
    with rasterio.open(tmp_path / "simulated_augmented.tif") as raster:
        assert sum(not name.endswith(" filled") for name in raster.descriptions) == 88
        assert_allclose(raster.read(), reloaded / 25.4, atol=1e-3)
