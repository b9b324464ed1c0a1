"""Prospectivity on entire projects: planted sites, the Brady sample, and the commands."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rioxarray
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from fumarole import InputError, open_site, prospect
from fumarole.exploration.prospectivity import validation
from fumarole.exploration.prospectivity.controls import build_noise_stack
from fumarole.exploration.prospectivity.folds import BlockFolds
from fumarole.exploration.prospectivity.metrics import compute_metrics
from fumarole.exploration.prospectivity.validation import FoldModels
from fumarole.ingest.demo import get_demo_sites
from fumarole.ingest.samples import write_sample
from fumarole.io.writers.exports import encode_kml
from fumarole.project.stored_runs import execute_run
from fumarole.reports.exploration.prospectivity import build_summary, describe_verdict
from fumarole.reports.exploration.transfer import TransferReport
from fumarole.workflows.exploration.prospectivity import comparisons
from fumarole.workflows.exploration.prospectivity.config import NETWORK_PRESETS, ExperimentConfig
from fumarole.workflows.exploration.prospectivity.evaluation import (
    evaluate_site,
    get_default_training_sites,
)
from fumarole.workflows.exploration.prospectivity.experiment import Experiment
from fumarole.workflows.exploration.prospectivity.runs import NetworkRun
from fumarole.workflows.exploration.prospectivity.saved_models import SavedModel
from fumarole.workflows.exploration.prospectivity.targets import TargetCriteria, TargetRanking
from fumarole.workflows.exploration.prospectivity.transfer import run_transfer_tests
from tests.cli.test_commands import run_command
from tests.support.prospects import make_planted_layers, write_prospectivity_project
from tests.support.sites import NORTH, UTM, WEST, write_raster, write_shapes

DEFAULT = ExperimentConfig()


@pytest.fixture
def project_directory(tmp_path):
    return write_prospectivity_project(tmp_path)


@pytest.fixture(scope="module")
def brady_directory(real_data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples") / "brady"
    write_sample("brady", directory)
    return directory


def open_two_site_experiment(project_directory, config=DEFAULT):
    return Experiment([open_site(project_directory, name) for name in "AB"], config)


def build_transfer_report(experiment):
    return TransferReport(experiment, run_transfer_tests(experiment), 0.5)


def replace_in_project_file(project_directory, old_text, new_text):
    path = project_directory / "fumarole.toml"
    path.write_text(path.read_text().replace(old_text, new_text))


def test_default_model_has_held_out_skill_at_brady(brady_directory):
    site = open_site(brady_directory, "Brady")
    layers = site.stack()
    labels = site.labels
    rows = np.arange(site.grid.rows)[:, None]
    scores = np.zeros(site.grid.shape)
    for top in range(0, site.grid.rows, 232):
        training_mask = (rows < top - 50) | (rows >= top + 282)
        scores[top : top + 232] = prospect(layers, labels.where(training_mask))[top : top + 232]
    is_labelled = labels.notnull().data
    assert roc_auc_score(labels.data[is_labelled], scores[is_labelled]) >= 0.9


def test_noise_has_no_held_out_skill_at_brady(brady_directory):
    site = evaluate_site(open_site(brady_directory, "Brady", cell_m=12), DEFAULT).training_site
    site = site._replace(folds=BlockFolds(site.stack.shape, (58, 147), 13))
    aucs = []
    # One seed's AUC has a standard deviation near 0.1, so a mean of five is too noisy to test.
    for seed in range(20):
        noise_site = site._replace(stack=build_noise_stack(site.stack, 160, seed))
        models = FoldModels(ExperimentConfig(samples=1000), [noise_site])
        scores = models.predict_held_out(noise_site)
        aucs.append(compute_metrics(scores, site.labels, site.folds).auc)
    assert np.mean(aucs) <= 0.6


def test_summary_cautions_only_where_position_alone_wins(brady_directory, project_directory):
    caution = "Position alone does as well or better"
    brady = evaluate_site(open_site(brady_directory, "Brady", cell_m=30), DEFAULT)
    assert caution in " ".join(build_summary(brady))
    planted = evaluate_site(open_site(project_directory, "A"), DEFAULT)
    assert caution not in " ".join(build_summary(planted))


def test_verdict_cautions_when_the_auc_is_below_chance(project_directory):
    site = open_site(project_directory, "A")
    config = ExperimentConfig(model="overlay", layers=["heat"], favours={"heat": "low"})
    assert "worse than chance" in describe_verdict(evaluate_site(site, config))
    assert "chance" not in describe_verdict(evaluate_site(site, DEFAULT))


def test_transfer_at_brady_uses_its_disjoint_halves(brady_directory, tmp_path):
    output = run_command("transfer", brady_directory, "--cell", 9, "--out", tmp_path)
    tests = pd.read_csv(tmp_path / "transfer_tests.csv")
    assert set(tests["site"]) == {"Brady North", "Brady South"}
    assert len(tests) == 6
    assert "Cross-compatible pairs" in output
    with pytest.raises(InputError, match="overlap"):
        run_command("transfer", brady_directory, "--site", "Brady", "--site", "Brady North")


def test_brady_heat_model_scores_desert_peak(brady_directory, tmp_path):
    site = open_site(brady_directory, "Desert Peak")
    default_names = [default.name for default in get_default_training_sites(site)]
    assert default_names == ["Brady North", "Brady South"]
    evaluation = evaluate_site(site, DEFAULT, [open_site(brady_directory, "Brady")])
    experiment = evaluation.experiment
    assert (experiment.layers, experiment.cell_m) == (("landsat_heat",), 30)
    heat = site.layer("landsat_heat").data
    assert np.corrcoef(heat.ravel(), evaluation.scores.ravel())[0, 1] > 0.6
    training_heat = experiment.sites["Brady"].layer("landsat_heat").data
    assert evaluation.outside_applicability[heat < training_heat.min() - 0.1].mean() == 1
    assert evaluation.outside_applicability.mean() < 0.5
    evaluation.save_model("heat")
    options = ("--site", "Desert Peak", "--use", "heat", "--out", tmp_path)
    output = run_command("targets", brady_directory, *options)
    auc, _, _ = evaluation.training_site_aucs["Brady"]
    assert f"{auc:.2f} at Brady (no better than chance)" in output
    assert "So many cells tie" in output


def test_transfer_fits_each_model_once_and_ignores_test_labels(project_directory, monkeypatch):
    fit_calls = []
    fit_model = validation.fit_model

    def record_fit(*arguments):
        fit_calls.append(arguments)
        return fit_model(*arguments)

    monkeypatch.setattr(validation, "fit_model", record_fit)
    config = ExperimentConfig(seed=1)
    original = open_two_site_experiment(project_directory, config)
    table = build_transfer_report(original).table
    assert (len(table), len(fit_calls)) == (6, 3 * 6)
    assert table["auc"].min() > 0.9
    corner = (original.sites["B"].grid.west, NORTH)
    inverted_labels = 1 - make_planted_layers(1)[1]
    write_raster(project_directory / "B" / "labels.tif", inverted_labels, corner=corner)
    inverted = open_two_site_experiment(project_directory, config)
    for predict in (Experiment.predict_held_out, Experiment.predict_full):
        assert_array_equal(predict(inverted, ("A",), "B"), predict(original, ("A",), "B"))
    assert run_transfer_tests(inverted)[1].held_out.auc == pytest.approx(1 - table["auc"][1])


def test_transfer_cautions_about_a_layer_with_disjoint_ranges(project_directory):
    assert not build_transfer_report(open_two_site_experiment(project_directory)).cautions
    corner = (open_site(project_directory, "B").grid.west, NORTH)
    kelvin = make_planted_layers(1)[0]["heat"] + 273
    write_raster(project_directory / "B" / "heat.tif", kelvin, corner=corner)
    (caution,) = build_transfer_report(open_two_site_experiment(project_directory)).cautions
    assert caution.lower().startswith("heat is lower nearly everywhere at a than anywhere at b")


def test_training_excludes_the_buffer_of_an_adjacent_site(tmp_path):
    write_prospectivity_project(tmp_path, gap_m=0)
    sites = open_two_site_experiment(tmp_path, ExperimentConfig(buffer_m=90)).training_sites
    site = sites["A"]
    assert np.flatnonzero(site.excluded_mask.all(axis=0)).tolist() == [57, 58, 59]
    changed_site = site._replace(labels=np.where(site.excluded_mask, 1 - site.labels, site.labels))
    assert_array_equal(
        FoldModels(DEFAULT, [changed_site]).predict_held_out(sites["B"]),
        FoldModels(DEFAULT, [site]).predict_held_out(sites["B"]),
    )


def test_saved_model_reproduces_scores_at_another_site(project_directory, tmp_path):
    run_command("prospect", project_directory, "--save", "First try", "--out", tmp_path / "first")
    options = ("--site", "New", "--use", "first try", "--out", tmp_path / "second")
    run_command("prospect", project_directory, *options)
    training_site = open_site(project_directory, "A")
    new_site = open_site(project_directory, "New")
    expected = evaluate_site(new_site, DEFAULT, [training_site])
    with rioxarray.open_rasterio(tmp_path / "second" / "new_prospectivity.tif") as raster:
        assert_array_equal(raster[0], expected.scores)
        assert_array_equal(raster[-1], expected.outside_applicability)
        assert raster.attrs["training_sites"] == "A"
    assert roc_auc_score(make_planted_layers(2)[1].ravel(), expected.scores.ravel()) > 0.94

    saved_model = SavedModel.from_name(new_site.project, "first try")
    fine_site = new_site.replace_settings(cell_m=10)
    resampled = evaluate_site(fine_site, DEFAULT, saved_model=saved_model)
    assert_array_equal(resampled.scores, expected.scores)
    assert not evaluate_site(training_site, DEFAULT, saved_model=saved_model).is_testable


def test_saved_model_rejects_other_layers_bad_names_and_a_truncated_file(project_directory):
    evaluation = evaluate_site(open_site(project_directory, "A"), DEFAULT)
    saved_model = evaluation.save_model("First try")
    new_site = open_site(project_directory, "New")
    layers = new_site.settings.model_dump()["layers"]
    for changed_layers, expected_message in (
        (layers[1:], "no layer 'heat'"),
        ([layer | {"unit": "°F"} for layer in layers], "°F"),
    ):
        changed_site = new_site.replace_settings(layers=changed_layers)
        with pytest.raises(InputError, match=expected_message):
            evaluate_site(changed_site, DEFAULT, saved_model=saved_model)
    with pytest.raises(InputError, match="already exists"):
        evaluation.save_model("first try")
    with pytest.raises(InputError, match="at most 80 characters"):
        evaluation.save_model("x" * 300)
    saved_model.path.write_bytes(saved_model.path.read_bytes()[:-500])
    with pytest.raises(InputError, match="damaged"):
        run_command("targets", project_directory, "--use", saved_model.path)


def test_targets_avoid_exclusion_zones_in_every_export(project_directory, tmp_path):
    evaluation = evaluate_site(open_site(project_directory, "New"), DEFAULT)
    unrestricted = TargetRanking(evaluation, TargetCriteria())
    assert make_planted_layers(2)[1][unrestricted.patches.ranks > 0].mean() > 0.95
    assert unrestricted.table["supported_by"].str.contains("heat").all()
    assert not unrestricted.table["supported_by"].str.contains("idle").any()

    spring = unrestricted.polygons[0].representative_point()
    write_shapes(project_directory / "spring.geojson", [spring], "EPSG:4326")
    exclusions = "exclusions = [{ path = 'spring.geojson', buffer_m = 120 }]\n"
    replace_in_project_file(project_directory, "name = 'New'\n", f"name = 'New'\n{exclusions}")
    output_directory = tmp_path / "output"
    run_command("targets", project_directory, "--site", "New", "--out", output_directory)
    table = pd.read_csv(output_directory / "new_targets.csv")
    geopackage = geopandas.read_file(output_directory / "new_targets.gpkg")
    kml = geopandas.read_file(output_directory / "new_targets.kml").to_crs(UTM)
    assert 120 <= geopackage.distance(spring).min() < 165
    assert_allclose(geopackage.area / 1e4, table["area_ha"])
    best_cells = geopandas.points_from_xy(table["longitude"], table["latitude"], crs=4326)
    assert geopackage.contains(geopandas.GeoSeries(best_cells.to_crs(UTM))).all()
    assert kml["Name"].tolist() == [f"Target {rank}" for rank in table["rank"]]
    assert_allclose(kml.area, geopackage.area, rtol=1e-4)
    for export in (table, geopackage, kml):
        assert "training sites: A, B" in export["about"][0]
        assert "spring.geojson (setback 120 m)" in export["about"][0]


def test_targets_command_writes_an_empty_layer_if_none_qualifies(project_directory, tmp_path):
    options = ("--threshold", 1, "--out", tmp_path / "output")
    assert "No patch" in run_command("targets", project_directory, *options)
    assert geopandas.read_file(tmp_path / "output" / "a_targets.gpkg").empty


def test_kml_escapes_html_in_names():
    content = encode_kml(pd.DataFrame({"name": ["<b>"]}), "a", [shapely.Point(WEST, NORTH)], UTM)
    assert b"&amp;lt;b&amp;gt;" in content


def test_resource_within_one_block_gives_targets_but_no_test(project_directory):
    labels = np.zeros((60, 60), np.float32)
    labels[3:8, 3:8] = 1
    write_raster(project_directory / "A" / "labels.tif", labels)
    training_site = open_site(project_directory, "A")
    with pytest.raises(InputError, match="no cell labelled geothermal"):
        _ = evaluate_site(training_site, DEFAULT).metrics
    evaluation = evaluate_site(open_site(project_directory, "New"), DEFAULT, [training_site])
    ranking = TargetRanking(evaluation, TargetCriteria(threshold=0))
    assert "folds_agreement" not in ranking.table
    assert "could not be checked across folds" in ranking.notes[0]


def test_demo_has_nine_combinations_and_is_marked_as_simulated(tmp_path):
    output = run_command("prospect", "--combinations", "--threshold", 0.4, "--out", tmp_path)
    assert output.startswith("Simulated")
    assert all(path.name.startswith("simulated_terrace_") for path in tmp_path.iterdir())
    evaluation = evaluate_site(open_site(get_demo_sites()), DEFAULT)
    metrics = pd.read_csv(tmp_path / "simulated_terrace_metrics.csv")
    labels = evaluation.training_site.labels
    is_labelled = ~np.isnan(labels)
    for row, scores in ((0, evaluation.held_out_scores), (3, evaluation.scores)):
        expected_accuracy = np.mean((scores[is_labelled] >= 0.4) == labels[is_labelled])
        assert metrics["accuracy"][row] == pytest.approx(expected_accuracy, abs=0.001)
    assert metrics["given"].tolist() == ["these layers", "smooth noise", "position alone"] * 2
    assert pd.read_csv(tmp_path / "simulated_terrace_combinations.csv")["layers"].nunique() == 9


def test_importance_and_ranking_separate_an_uninformative_layer(project_directory):
    evaluation = evaluate_site(open_site(project_directory, "A"), DEFAULT)
    importance = evaluation.compute_importance().set_index("layer")
    assert importance.loc["heat", "lost_low"] > 0.05
    assert abs(importance.loc["idle", "auc_lost"]) < 0.01
    metrics = {name: evaluation.replace_config(layers=[name]).metrics for name in ("idle", "heat")}
    table = comparisons.rank_by_auc(metrics | {"heat again": metrics["heat"]}, 0.5)
    assert table["within_noise"].tolist() == [True, True, False]
    with pytest.raises(InputError, match="no fault or temperature layer"):
        comparisons.build_combinations(evaluation)


def test_network_runs_store_every_result_that_is_read(project_directory, tmp_path, monkeypatch):
    replace_in_project_file(project_directory, "favours = 'high'", "indicator = 'temperature'")
    options = ("--model", "network", "--kernel", 3, "--steps", 2, "--layer", "heat")
    options = (project_directory, *options, "--out", tmp_path)
    assert "on two cores" in run_command("prospect", *options, "--save", "net")
    site = open_site(project_directory)
    config = NETWORK_PRESETS["quick"].replace_fields(kernel=3, steps=2, layers=["heat"])
    run = NetworkRun.from_evaluation(evaluate_site(site, config))
    assert "Learning from A for 2 steps, with a kernel of 3 cells" in run.job.request.description
    evaluation = run.evaluation
    ranking = TargetRanking(evaluation, TargetCriteria(threshold=0, min_area_m2=0))
    assert "folds_agreement" in ranking.table
    other_seed = evaluate_site(site, config.replace_fields(seed=1))
    assert not NetworkRun.from_evaluation(other_seed).is_finished

    # The other tasks run in this process, which avoids starting TensorFlow for each.
    monkeypatch.setattr(
        "fumarole.project.jobs.Job.start",
        lambda _, request: execute_run(lambda *_: None, **request.arguments),
    )
    monkeypatch.setattr("fumarole.cli.prospectivity.wait_for_job", lambda *_, **__: None)
    monkeypatch.setattr(comparisons, "KERNEL_SIZES", (3,))
    run_command("prospect", *options, "--kernels", "--combinations")
    run_command("transfer", *options)
    for name in ("a_metrics", "a_kernels", "a_combinations", "transfer_tests"):
        auc = pd.read_csv(tmp_path / f"{name}.csv")["auc"][0]
        assert auc == pytest.approx(evaluation.metrics.auc, abs=0.002)
    kernel_row = pd.read_csv(tmp_path / "a_kernels.csv").iloc[0]
    assert kernel_row["seconds"] > 0
    training_auc = evaluation.compute_training_metrics().auc
    assert kernel_row["auc_training"] == pytest.approx(training_auc, abs=0.002)
    run_command("targets", project_directory, "--use", "net", "--out", tmp_path / "saved")
    with rioxarray.open_rasterio(tmp_path / "saved" / "a_prospectivity.tif") as raster:
        assert_allclose(raster[0], evaluation.scores, atol=1e-5)
