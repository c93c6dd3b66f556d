"""The Python API takes what a scientist has at hand, and its results feed the next call."""

import inspect
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import napari_plaque as plaque
from tests.small_study import small_model, write_study


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_study(Path("study"), 2)


@pytest.fixture
def result(study):
    return plaque.segment(study / "s1")


@pytest.mark.parametrize("given", [str, Path, plaque.Case])
def test_a_case_goes_as_text_path_or_case(study, given):
    case = given("study/s1")
    model = plaque.train(case, "gaussian")
    labels = plaque.segment(case, model).tissue.data
    assert np.array_equal(plaque.segment_exam(case).tissue.data, labels)
    assert plaque.measure_case(case).arteries[0]["case"] == "s1"
    assert all(path.is_file() for path in plaque.export_case(case))
    assert plaque.agree(case, "study/s1/truth.nii.gz").tables
    assert plaque.find_cases(case) == [plaque.Case("study/s1")]
    assert [each.status for each in plaque.segment_study(case, model)] == ["up to date"]


def test_out_is_heeded_for_a_case_and_stays_with_it(study):
    before = sorted(study.rglob("*"))
    plaque.segment(plaque.Case("study/s1"), small_model("lda"), out="out")
    case = plaque.Case("study/s1", out="out")
    assert "lda" in plaque.measure_case(case).arteries[0]["model"]
    assert plaque.export_case(case)[0].parent == Path("out/export").absolute()
    assert "lda" in plaque.write_report(case, "report.html").read_text("utf-8")
    assert sorted(study.rglob("*")) == before


def test_a_study_is_done_without_a_loop_and_a_list_of_cases_serves_as_one(study):
    outcomes = plaque.segment_study("study")
    assert (study / "s2/results/tissue.nii.gz").is_file()
    assert outcomes.to_dataframe()["status"].tolist() == ["done", "done"]
    table = plaque.measure_study("study").to_dataframe()
    assert (study / "results/arteries.csv").is_file()
    assert table["case"].tolist() == ["s1", "s2"] and (table["wall_volume_mm3"] > 0).all()
    cases = plaque.find_cases("study")[1:]
    assert plaque.train(cases, "gaussian").card.trained_on.subjects == 1
    assert set(plaque.measure_study(cases).to_dataframe("slices")["case"]) == {"s2"}
    assert "Plaque-RADS" in plaque.write_report(cases, "report.html").read_text("utf-8")


def test_a_value_of_the_wrong_kind_is_refused_with_the_remedy(result):
    with pytest.raises(plaque.PlaqueError, match="Exam is no case"):
        plaque.segment(result.exam)
    with pytest.raises(plaque.PlaqueError, match="read_volume"):
        plaque.Exam({"T1": "study/s1/T1.nii.gz"})


def test_a_tissue_goes_by_name_or_number_and_an_unknown_one_is_refused(result):
    for name in ("necrotic core", "Necrotic_Core", "LRNC"):
        assert np.array_equal(result.probability(name).data, result.probability(2).data)
    assert result.probability(2).data.any()
    assert np.array_equal(result.mask("fibrous").data, result.tissue.data == 1)
    for unknown in (9, 0, "cap"):
        with pytest.raises(plaque.PlaqueError, match="Choose from 1 fibrous, 2 necrotic core"):
            result.probability(unknown)


def test_a_segmentation_feeds_the_next_call(result):
    stored = plaque.measure_case("study/s1")
    in_memory = plaque.measure_case(result)
    assert (in_memory.arteries, in_memory.slices) == (stored.arteries, stored.slices)
    assert result.to_dataframe("slices")["slice"].tolist() == [
        row["slice"] for row in stored.slices
    ]
    assert stored.to_dataframe()["wall_volume_mm3"][0] == stored.arteries[0]["wall_volume_mm3"]
    with pytest.raises(plaque.PlaqueError, match="arteries, slices"):
        stored.to_dataframe("scores")
    (kinds,) = plaque.agree(result, "study/s1").disagreements.values()
    assert not kinds.data.any()
    exported = plaque.export_case(result, "exported", "nii.gz")[0]
    assert np.array_equal(plaque.read_volume(str(exported)).data, result.tissue.data)


def test_results_print_briefly(result):
    corrected = plaque.correct_bias("study/s1/T1.nii.gz")
    aligned = plaque.align_image("study/s1/T1.nii.gz", corrected.image, "shift")
    assert aligned.largest_move_mm < 0.2
    agreement, measures = plaque.agree(result, result.tissue), plaque.measure_case(result)
    shown = [result, result.exam, result.model, result.contours[0], result.arteries, corrected]
    shown += [aligned, agreement, measures, measures.by_artery, plaque.segment_study("study")]
    for each in (*shown, result.arteries[0].prepared):
        assert len(repr(each)) < 200 and "\n" not in repr(each)
    assert "artery 1" in repr(result) and "4 x 96 x 96" in repr(result.tissue)


def test_there_is_a_version():
    assert plaque.__version__ == version("napari-plaque")


@pytest.mark.parametrize("name", plaque.__all__)
def test_each_public_name_documents_its_parameters(name):
    value = getattr(plaque, name)
    is_error = isinstance(value, type) and issubclass(value, Exception)
    assert value.__doc__
    for parameter in () if is_error else inspect.signature(value).parameters:
        assert f"{parameter}: " in value.__doc__
