"""What prospectivity results depend on: saved settings, unused layers, zones and readers' notes."""

import geopandas
import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from fumarole import InputError, open_site
from fumarole.exploration.prospectivity.sampling import TrainingSample
from fumarole.ingest.demo import get_demo_sites
from fumarole.reports.exploration.prospectivity import describe_saved_model
from fumarole.reports.exploration.transfer import TransferReport
from fumarole.workflows.exploration.prospectivity import comparisons
from fumarole.workflows.exploration.prospectivity.config import ExperimentConfig
from fumarole.workflows.exploration.prospectivity.evaluation import SiteEvaluation, evaluate_site
from fumarole.workflows.exploration.prospectivity.experiment import Experiment
from fumarole.workflows.exploration.prospectivity.results import RecordedResults, StoredResults
from fumarole.workflows.exploration.prospectivity.saved_models import SavedModel
from fumarole.workflows.exploration.prospectivity.targets import TargetCriteria, TargetRanking
from fumarole.workflows.exploration.prospectivity.transfer import run_transfer_tests
from fumarole.workflows.exploration.sites.preview import SitePreview
from tests.cli.test_commands import run_command
from tests.support.prospects import make_planted_layers, write_prospectivity_project
from tests.support.sites import NORTH, UTM, WEST, write_raster, write_shapes

LOGISTIC = ExperimentConfig(model="logistic")


@pytest.fixture
def project_directory(tmp_path):
    return write_prospectivity_project(tmp_path)


def apply_saved_model(saved_model, site):
    return evaluate_site(site, ExperimentConfig(), saved_model=saved_model)


def change_first_layer(site, **changes):
    first_layer, *other_layers = site.settings.model_dump()["layers"]
    return site.replace_settings(layers=[first_layer | changes, *other_layers])


def test_saved_model_restores_the_method_settings_of_its_layers(tmp_path):
    site = open_site(get_demo_sites(), "Terrace")
    changed_site = site.replace_settings(minerals={"sigmas": 1}, faults={"radius_m": 500})
    config = LOGISTIC.replace_fields(layers=["fault_density", "mineral_density"])
    original = evaluate_site(changed_site, config)
    saved_model = SavedModel(original.save_model(str(tmp_path / "model.npz")).path)
    reopened = apply_saved_model(saved_model, site)
    assert_array_equal(reopened.scores, original.scores)
    assert describe_saved_model(reopened) == [
        "The layers use the settings saved with the model: faults radius_m = 500; "
        "minerals sigmas = 1."
    ]
    other_site = apply_saved_model(saved_model, open_site(get_demo_sites(), "Blind")).site
    assert other_site.settings.minerals.sigmas == 1


def test_saved_model_restores_a_files_settings_only_at_its_own_site(project_directory):
    heat = make_planted_layers(0)[0]["heat"]
    heat[:20] = np.nan
    write_raster(project_directory / "A" / "heat.tif", heat)
    site = open_site(project_directory, "A")
    original = evaluate_site(change_first_layer(site, missing_as=-2), LOGISTIC)
    saved_model = original.save_model("model")
    assert_array_equal(apply_saved_model(saved_model, site).scores, original.scores)
    other_site = apply_saved_model(saved_model, open_site(project_directory, "B")).site
    assert other_site.settings.layers[0].missing_as is None


def test_saved_model_reports_data_that_changed_since(project_directory):
    saved_model = evaluate_site(open_site(project_directory, "A"), LOGISTIC).save_model("model")
    assert not describe_saved_model(apply_saved_model(saved_model, open_site(project_directory)))
    write_raster(project_directory / "A" / "heat.tif", make_planted_layers(5)[0]["heat"])
    (caution,) = describe_saved_model(apply_saved_model(saved_model, open_site(project_directory)))
    assert "have changed since the model was saved (heat)" in caution


def test_faulty_layers_that_are_switched_off_do_not_stop_the_model(project_directory):
    (project_directory / "A" / "idle.tif").write_bytes(b"not a raster")
    faults_path = project_directory / "faults.geojson"
    faults_path.write_text("{")
    site = open_site(project_directory, "A", faults={"maps": [str(faults_path)]})
    assert (
        evaluate_site(site, LOGISTIC.replace_fields(layers=["heat", "distance"])).metrics.auc > 0.9
    )
    assert list(SitePreview(site).collect_overlays("faults")) == ["outline"]
    with pytest.raises(InputError, match=r"idle\.tif"):
        _ = evaluate_site(site, LOGISTIC.replace_fields(layers=["heat", "idle"])).metrics


@pytest.mark.parametrize(("setback_m", "margin_m"), [(0, -300), (50, -300), (50, 5000)])
def test_closed_line_excludes_its_inside(project_directory, setback_m, margin_m):
    area = shapely.box(WEST, NORTH - 1800, WEST + 1800, NORTH).buffer(margin_m)
    masks = []
    for name, shape in (("line.gpkg", area.boundary), ("area.gpkg", area)):
        path = project_directory / name
        write_shapes(path, [shape])
        exclusions = [{"path": str(path), "buffer_m": setback_m}]
        site = open_site(project_directory, "A", exclusions=exclusions)
        masks.append(TargetRanking(evaluate_site(site, LOGISTIC), TargetCriteria()).excluded_mask)
    assert masks[0][30, 30]
    assert_array_equal(*masks)


def test_exclusion_file_with_several_layers_excludes_them_all(project_directory):
    path = project_directory / "zones.gpkg"
    for name, west in (("parks", WEST + 10), ("springs", WEST + 910)):
        zone = shapely.box(west, NORTH - 290, west + 280, NORTH - 10)
        frame = geopandas.GeoDataFrame(geometry=[zone], crs=UTM)
        frame.to_file(path, layer=name)
    frame.iloc[:0].to_file(path, layer="empty")
    site = open_site(project_directory, "A", exclusions=[str(path)])
    assert TargetRanking(evaluate_site(site, LOGISTIC), TargetCriteria()).excluded_mask.sum() == 200


def test_kernel_run_stored_without_training_scores_still_opens(project_directory, monkeypatch):
    monkeypatch.setattr(comparisons, "KERNEL_SIZES", (3,))
    site = open_site(project_directory, "A")
    logistic = evaluate_site(site, LOGISTIC)
    network = evaluate_site(site, ExperimentConfig(model="network", kernel=23)).experiment
    # Store only what format 1 held: each size's held-out scores and training time.
    key = network.replace_config(kernel=3).key
    recorder = RecordedResults(project_directory)
    recorder.get_array(key, ("held out", ("A",), "A"), lambda: logistic.held_out_scores)
    recorder.get_array(key, ("seconds", ("A",), "A"), lambda: np.array(1.0))
    stored = network.with_stored_results(StoredResults(project_directory))
    table = comparisons.compare_kernel_sizes(SiteEvaluation(stored, "A", ("A",)), 0.5)
    assert table["auc"].tolist() == [logistic.metrics.auc]
    assert table["auc_training"].isna().all()


def test_commands_print_the_readers_notes(project_directory, tmp_path):
    heat = make_planted_layers(0)[0]["heat"]
    heat[0, :7] = -9999
    write_raster(project_directory / "A" / "heat.tif", heat)
    for command in ("prospect", "targets", "transfer"):
        output = run_command(
            command, project_directory, "--model", "logistic", "--out", tmp_path / "out"
        )
        assert "heat at A: Placeholder values read as missing: 7." in output


def test_published_precision_and_recall_match_scikit_learn(project_directory):
    experiment = Experiment([open_site(project_directory, name) for name in "AB"], LOGISTIC)
    row = TransferReport(experiment, run_transfer_tests(experiment), 0.5).table.iloc[1]
    predictions = experiment.predict_full((row["model"],), row["site"]).ravel() >= 0.5
    labels = experiment.training_sites[row["site"]].labels.ravel() == 1
    for name, label in (("geothermal", True), ("not_geothermal", False)):
        for metric, compute in (("precision", precision_score), ("recall", recall_score)):
            expected = compute(labels, predictions, pos_label=label)
            assert row[f"{metric}_{name}_as_published"] == pytest.approx(expected)


def test_training_score_covers_only_the_training_samples(project_directory):
    evaluation = evaluate_site(
        open_site(project_directory, "A"), LOGISTIC.replace_fields(samples=30)
    )
    sample = TrainingSample.from_site(evaluation.training_site, None, evaluation.config)
    expected = roc_auc_score(sample.targets, evaluation.scores.ravel()[sample.cells])
    assert evaluation.compute_training_metrics().auc == pytest.approx(expected)
