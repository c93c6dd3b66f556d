import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from typer.testing import CliRunner

from napari_plaque.classify.engelen import LDA
from napari_plaque.classify.methods import METHODS
from napari_plaque.cli import app
from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.report.evaluation import evaluation_figures
from napari_plaque.report.evaluation_style import where
from napari_plaque.study.scoring.cohort import load_cohort
from napari_plaque.study.scoring.evaluation import evaluate_study
from napari_plaque.study.segmenting import segment
from napari_plaque.study.training import TrainingOptions, train
from tests.evaluate.rings import GRID, SETTINGS, ring, write_rings

TISSUES = {1: "fibrous", 2: "necrotic core", 3: "calcification", 4: "loose matrix"}


@pytest.fixture(scope="module")
def rings(tmp_path_factory):
    return write_rings(tmp_path_factory.mktemp("rings"), range(4))


@pytest.fixture(scope="module")
def whole(rings):
    options = TrainingOptions(erosion_mm=1.1)
    return evaluate_study(rings, ["mepps", "lda"], options=options, subsets=True, feature_sets=True)


@pytest.fixture
def others(tmp_path):
    return write_rings(tmp_path / "others", (10, 11))


def values(path):
    return read_volume(path).data


def dice_of(result, method):
    return [row["dice"] for row in where(result.tables["scores"], method=method)]


@pytest.mark.parametrize("method", METHODS)
def test_scores_are_those_of_the_labels_that_segment_writes(rings, others, method):
    model, cases = train(rings, method), sorted(others.glob("s?"))
    for case in cases:
        segment(case, model)
    true, found = (
        np.concatenate([values(case / name) for case in cases])
        for name in ("truth.nii.gz", "results/tissue.nii.gz")
    )
    result = evaluate_study(rings, method, test=others)
    for label, name in TISSUES.items():
        (row,) = where(result.tables["scores"], method=method, tissue=name)
        pair = true[true > 0] == label, found[true > 0] == label
        areas = [(each == label).sum(axis=(1, 2)) for each in (true, found)]
        file = f"results/probability_{name.replace(' ', '_')}.nii.gz"
        chances = np.concatenate([values(case / file) for case in cases])[true > 0]
        assert row["dice"] == pytest.approx(metrics.f1_score(*pair), abs=1e-12)
        assert row["area_r2"] == pytest.approx(np.corrcoef(*areas)[0, 1] ** 2)
        assert row["auc"] == pytest.approx(metrics.roc_auc_score(pair[0], chances), abs=1e-3)


def test_a_left_out_subject_is_scored_by_a_model_of_the_others_alone(rings, whole, tmp_path):
    rest, one = write_rings(tmp_path / "rest", range(3)), write_rings(tmp_path / "one", [3])
    apart = evaluate_study(rest, ["mepps", "lda"], test=one, options=whole.options)
    expected = [row["dice"] for row in apart.tables["subjects"]]
    assert [row["dice"] for row in where(whole.tables["subjects"], subject="s3")] == expected


def test_visits_and_copies_of_one_subject_stay_together(tmp_path):
    study = write_rings(tmp_path, (0, 1, 2, 2, 3))
    for case in ("s0", "s1"):
        (study / case / "case.toml").write_text('subject = "twice"')
    assert [fold.test for fold in load_cohort(study).folds] == [[0, 1], [2, 3], [4]]


def test_a_subject_may_not_both_train_and_test(rings, others, tmp_path):
    with pytest.raises(PlaqueError, match="are one subject"):
        evaluate_study(rings, "lda", test=rings / "s2")
    (others / "s0" / "case.toml").write_text('subject = "s3"')
    with pytest.raises(PlaqueError, match="are one subject"):
        evaluate_study(rings, "lda", test=others)


def test_corrections_are_ignored_and_reviews_are_not_independent(rings, others):
    before = evaluate_study(rings, "lda", test=others)
    assert all(row["independent"] for row in before.tables["scores"])
    (others / "s0" / "edits").mkdir()
    shutil.copy(others / "s0" / "truth.nii.gz", others / "s0" / "edits" / "corrections.nii.gz")
    shutil.move(others / "s0" / "truth.nii.gz", others / "s0" / "edits" / "reviewed.nii.gz")
    after = evaluate_study(rings, "lda", test=others)
    assert dice_of(after, "lda") == dice_of(before, "lda")
    assert not any(row["independent"] for row in after.tables["scores"])
    marks = {(row["subject"], row["independent"]) for row in after.tables["subjects"]}
    assert marks == {("s0", False), ("s1", True)}


def test_artifact_and_unknown_voxels_are_not_scored(rings, others):
    truth = ring(10)["truth"].data
    truth[0], truth[1] = 0, 255 * (truth[1] > 0)
    write_volume(Volume(truth, GRID), others / "s0" / "truth.nii.gz")
    rows = where(evaluate_study(rings, "lda", test=others / "s0").tables["scores"], method="lda")
    assert sum(row["true_voxels"] for row in rows) == np.count_nonzero(truth[2:])
    assert rows[0]["slices"] == 2


def test_baselines_follow_from_the_shares_of_the_tissues(rings, others):
    taught, true = (
        np.bincount(np.ravel([ring(seed)["truth"].data for seed in seeds]))[1:]
        for seeds in (range(4), (10, 11))
    )
    result = evaluate_study(rings, "lda", test=others)
    accuracy = {row["method"]: row["accuracy"] for row in result.tables["summary"]}
    assert accuracy["all fibrous"] == pytest.approx(true[0] / true.sum())
    assert accuracy["chance"] == pytest.approx(taught @ true / taught.sum() / true.sum())
    assert accuracy["geometry only"] < accuracy["lda"]
    assert {row["auc"] for row in where(result.tables["scores"], method="chance")} == {0.5}
    shares = [row["percent_of_wall"] for row in where(result.tables["makeup"], set="training")]
    assert shares == pytest.approx(100 * taught / taught.sum())


def test_merging_loose_matrix_into_fibrous_leaves_the_other_tissues(whole):
    rows = where(whole.tables["scores_merged"], method="lda")
    assert rows[0]["tissue"] == "fibrous + loose matrix"
    assert [row["dice"] for row in rows[1:]] == dice_of(whole, "lda")[1:3]


def test_a_subset_scores_like_a_study_that_has_only_those_contrasts(whole, tmp_path):
    study = write_rings(tmp_path, range(4), 'contrasts = ["T1", "T2"]\n' + SETTINGS)
    rows = where(
        evaluate_study(study, "mepps", options=whole.options).tables["scores"], method="mepps"
    )
    (subset,) = where(whole.tables["subsets"], contrasts="T1 + T2")
    assert subset["summed_r2"] == pytest.approx(sum(row["area_r2"] for row in rows), abs=0.01)
    assert subset["rank_without_cet1"] == 1
    last = whole.tables["subsets"][-1]
    assert (last["contrasts"], last["rank"], last["appearances_T1"]) == ("CET1", 7, 4)


def test_the_feature_set_table_agrees_with_a_scikit_learn_loop(rings, whole):
    arteries = [case.arteries[0] for case in load_cohort(rings).cases]
    features = [LDA.features(each.wall)[:, :3].astype(float) for each in arteries]
    labels = [each.truth[each.wall.mask] for each in arteries]
    expected = []
    for held in range(4):
        rest = (np.concatenate(part[:held] + part[held + 1 :]) for part in (features, labels))
        expected.append(LinearDiscriminantAnalysis().fit(*rest).score(features[held], labels[held]))
    table = whole.tables["feature_sets"]
    (row,) = where(table, erosion_mm=0, method="lda", feature_set="original images")
    assert row["accuracy"] == pytest.approx(np.mean(expected), abs=5e-4)
    assert row["accuracy_sd"] == pytest.approx(np.std(expected, ddof=1), abs=5e-4)
    (row,) = where(table, erosion_mm=1.1, method="lda", feature_set="all features")
    (summary,) = where(whole.tables["summary_eroded"], method="lda")
    assert row["accuracy"] == pytest.approx(summary["subject_accuracy"], abs=5e-4)


def test_every_figure_draws_on_a_worker_thread(whole):
    drawers = evaluation_figures(whole)
    assert {"subsets", "feature_sets", "intensity", "morphology", "roc_lda_eroded"} < set(drawers)
    chosen = [draw for name, draw in drawers.items() if "mepps" not in name]
    with ThreadPoolExecutor(1) as pool:
        for figure in pool.map(lambda draw: draw(), chosen):
            assert all(axes.has_data() for axes in figure.axes)
            assert "simulated" not in figure.get_suptitle()


def test_the_command_writes_tidy_tables_and_clears_its_old_ones(tmp_path):
    tissues = '[tissues]\n1 = "=wall"\n2 = "$\\\\bad$"\n3 = "c"\n4 = "d"\n'
    study = write_rings(tmp_path / "study", range(2), "simulated = true\n" + SETTINGS + tissues)
    out = tmp_path / "out"
    line = ["evaluate", str(study), "--out", str(out), "--method", "lda"]
    first = CliRunner().invoke(app, line, catch_exceptions=False)
    assert first.output.startswith("Simulated data")
    assert (out / "bland_altman_lda.pdf").is_file()
    (out / "mine.png").touch()
    CliRunner().invoke(app, [*line, "qda", "--no-figures"], catch_exceptions=False)
    assert [path.name for path in out.glob("*.p??")] == ["mine.png"]
    with (out / "scores.csv").open() as file:
        header, row, *_ = csv.reader(file)
    assert ",".join(header[:9]) == "method,tissue,dice,sensitivity,specificity,ppv,npv,auc,area_r2"
    assert (row[1], row[-1]) == ("'=wall", "TRUE")
    assert json.loads((out / "evaluation.json").read_text())["methods"] == ["lda", "qda"]


def test_bad_requests_are_refused_and_a_run_can_be_cancelled(rings):
    with pytest.raises(PlaqueError, match="two subjects"):
        evaluate_study(rings / "s0", "lda")
    with pytest.raises(PlaqueError, match="no method"):
        evaluate_study(rings, "svm")
    with pytest.raises(PlaqueError, match="Erode less"):
        evaluate_study(rings, "lda", options=TrainingOptions(erosion_mm=5))
    seen = []
    progress = Progress(lambda done, _: seen.append(done), lambda: max(seen, default=0) > 0.5)
    with pytest.raises(Cancelled):
        evaluate_study(rings, "lda", progress=progress)
