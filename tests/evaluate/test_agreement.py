import numpy as np
import pytest
from sklearn import metrics
from typer.testing import CliRunner

from napari_plaque.cli import app
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.pipeline.edits import NO_EDITS, Edits
from napari_plaque.report.evaluation_style import where
from napari_plaque.store.case import Case
from napari_plaque.study.scoring.agreement import agree
from tests.evaluate.rings import GRID, ring, write_rings
from tests.geometry import rotation, stored_as

ONE, OTHER = ring(0)["truth"].data, ring(1)["truth"].data
TILTED = GRID.moved(rotation((10, -7, 15)))


def files(folder, first, second, name="b"):
    paths = folder / "a.nii.gz", folder / f"{name}.nrrd"
    for labels, path in zip((first, second), paths, strict=True):
        write_volume(labels if isinstance(labels, Volume) else Volume(labels, TILTED), path)
    return paths


def test_two_files_agree_with_scikit_learn_in_any_axis_order(tmp_path):
    flipped = stored_as(Volume(OTHER, TILTED), (2, 0, 1), (True, False, True))
    result = agree(*files(tmp_path, ONE, flipped))
    *tissues, overall = result.tables["agreement"]
    pair = ONE[ONE > 0], OTHER[ONE > 0]
    assert [row["dice"] for row in tissues] == pytest.approx(metrics.f1_score(*pair, average=None))
    assert overall["kappa"] == pytest.approx(metrics.cohen_kappa_score(*pair))
    assert np.array_equal(result.disagreements["labels"].data, ONE != OTHER)
    (core,) = where(result.tables["bland_altman"], measure="area_mm2", tissue="necrotic core")
    assert core["bias"] == pytest.approx(((OTHER == 2).sum() - (ONE == 2).sum()) * 0.2 / 4)


def test_areas_and_volumes_hold_for_a_sheared_stack_stored_sideways(tmp_path):
    shear = np.eye(4)
    shear[1, 2] = 0.5
    first, second = (Volume(each, GRID.moved(shear)) for each in (ONE, OTHER))
    first = stored_as(first, (2, 1, 0), (True, False, False))
    result = agree(*files(tmp_path, first, second))
    core = where(result.tables["pairs"], tissue="necrotic core")
    areas = (ONE == 2).sum(axis=(1, 2)) * 0.2
    assert [row["first"] for row in core] == pytest.approx([*areas, areas.sum() * 2], rel=1e-4)
    assert result.disagreements["labels"].grid.matches(first.grid)


def test_an_excluded_slice_is_not_compared(tmp_path):
    first, second = write_rings(tmp_path / "a", [0]), write_rings(tmp_path / "b", [1])
    case = Case(second / "s0")
    exam = case.load()
    notes = NO_EDITS.notes.with_slice(NO_EDITS.arteries(exam)[0], 2, excluded="motion")
    case.edit_store().save(Edits(notes=notes), exam)
    core = where(agree(first, second).tables["pairs"], tissue="necrotic core")
    assert [row["slice"] for row in core] == [0, 1, 3, None]
    assert core[-1]["first"] == pytest.approx((ONE[[0, 1, 3]] == 2).sum() * 0.4)


def test_a_thinner_wall_disagrees_unless_zero_means_unknown(tmp_path):
    part = ONE.copy()
    part[:, :12] = part[0] = 0
    part[1, 20] = 255
    lacking = (part == 0) & (ONE > 0)
    lacking[0] = False
    result = agree(*files(tmp_path, ONE, part))
    assert np.array_equal(result.disagreements["labels"].data, 2 * lacking)
    assert "left out (1)" in result.notes[0]
    for same in (
        agree(*files(tmp_path, ONE, part), overlap=True),
        agree(*files(tmp_path, ONE, part, "truth")),
    ):
        assert {row["dice"] for row in same.tables["agreement"]} == {1}


def test_a_rescan_elsewhere_still_compares_volumes(tmp_path):
    far = Volume(ONE, TILTED.moved(rotation((0, 0, 0), (100, 0, 0))))
    result = agree(*files(tmp_path, ONE, far))
    assert "agreement" not in result.tables
    assert [row["bias"] for row in result.tables["bland_altman"]] == pytest.approx(
        [0] * 4, abs=0.01
    )


def test_the_command_pairs_the_cases_of_two_studies(tmp_path):
    first, second = write_rings(tmp_path / "a", (0, 1, 2)), write_rings(tmp_path / "b", (0, 5))
    line = ["agree", str(first), str(second), "--out", str(tmp_path / "out")]
    output = CliRunner().invoke(app, line, catch_exceptions=False).output
    assert "ICC(2,1)" in output
    assert "left out: s2" in output
    assert not read_volume(tmp_path / "out" / "disagreement_s0.nii.gz").data.any()
    assert read_volume(tmp_path / "out" / "disagreement_s1.nii.gz").data.any()
    assert (tmp_path / "out" / "bland_altman_volume_mm3.png").is_file()


def test_bad_input_is_named(tmp_path):
    with pytest.raises(PlaqueError, match="nothing in common"):
        agree(*files(tmp_path, ONE, 0 * ONE))
    with pytest.raises(PlaqueError, match=r"b\.nrrd"):
        agree(*files(tmp_path, ONE, 9 * ONE))
    with pytest.raises(PlaqueError, match="There is no"):
        agree(tmp_path / "a.nii.gz", tmp_path / "gone.nii")


def test_vessel_masks_are_compared_as_lumen_and_wall(tmp_path):
    one, other = (write_rings(tmp_path / name, [0]) / "s0" for name in "ab")
    rows = agree(one / "vessel.nii.gz", other / "vessel.nii.gz").tables["agreement"]
    assert {row["tissue"]: row["dice"] for row in rows} == {"lumen": 1, "wall": 1, "all": 1}
    with pytest.raises(PlaqueError, match="two of a kind"):
        agree(one / "vessel.nii.gz", other / "truth.nii.gz")


def test_an_agreement_does_not_overwrite_an_evaluation(tmp_path):
    study, out = str(write_rings(tmp_path / "study", [0, 1])), tmp_path / "out"
    ending = ["--no-figures", "--out", str(out)]
    assert CliRunner().invoke(app, ["evaluate", study, "--method", "lda", *ending]).exit_code == 0
    before = (out / "confusion.csv").read_bytes()
    refusal = CliRunner().invoke(app, ["agree", study, study, *ending]).exception
    assert "holds an evaluation" in str(refusal)
    assert (out / "confusion.csv").read_bytes() == before
