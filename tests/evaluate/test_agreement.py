import numpy as np
import pytest
from sklearn import metrics
from typer.testing import CliRunner

from napari_plaque import Grid, evaluate_study, train
from napari_plaque.cli import app
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.volume import Volume
from napari_plaque.evaluate.agreement import limits_of_agreement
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


def test_kappa_names_its_region_and_is_empty_for_two_rings(tmp_path):
    wall = (ONE > 0).astype(np.uint8)
    for row in agree(*files(tmp_path, wall, np.roll(wall, 1, axis=2))).tables["agreement"]:
        assert row["dice"] > 0.9 and np.isnan(row["kappa"]) and "both" in row["kappa_region"]


def test_limits_are_those_of_bland_and_altmans_worked_example():
    """Ejection fraction by two methods (J Biopharm Stat 17:571): each subject's differences."""
    subjects = [
        [126, 180, 99, 55, 153],
        [210, 297, 245, 245],
        [4, -26, -22, -24, 4, -25],
        [7, -59, -89, -81, -112],
        [10, 12, 8, 71, 77, 69],
        [2, 61, 22, 51],
        [204, 199, 197, 184],
        [-18, 20, 75, 109, 103, 137],
        [131, 180, 101],
        [-13, 3, 158, 91, 97],
        [-42, -2, -48, -68, -99, -104],
        [56, 52, 110, 100, 70, 60],
    ]
    owners = np.repeat(range(12), list(map(len, subjects)))
    row = limits_of_agreement(np.hstack(subjects) / 100, owners)
    found = row["sd"], row["lower_limit"], row["upper_limit"]
    assert found == pytest.approx((0.99062408, -1.3394565, 2.5437899), abs=1e-6)


def test_the_intervals_of_the_limits_cover_the_truth():
    rng, owners = np.random.default_rng(0), np.repeat(range(6), range(8, 20, 2))
    rows = [
        limits_of_agreement(rng.normal(0, 0.8, 6)[owners] + rng.normal(0, 0.6, 78), owners)
        for _ in range(600)
    ]
    for name, true in (("lower_limit", -1.96), ("upper_limit", 1.96)):
        covered = np.mean([row[f"{name}_low"] < true < row[f"{name}_high"] for row in rows])
        assert covered == pytest.approx(0.95, abs=0.03)


def test_a_tilted_section_is_one_pair_and_has_no_volume(tmp_path):
    grid, slope = Grid.axial((40, 50, 50), (0.2, 0.2, 0.2)), 0.3
    z, y, x = np.indices(grid.shape)
    radius = np.hypot(y - 24.5, x - 24.5) * 0.2
    dense = np.select([radius < 2, radius < 4.5], [2, 1]).astype(np.uint8)
    sheets = np.isin(np.round(z - slope * (x - 24.5)), (10, 19, 28)) * dense
    for seed, name in enumerate("ab"):
        image = (100 + 20.0 * dense + np.random.default_rng(seed).normal(0, 5, grid.shape)).astype(
            "f"
        )
        arrays = {"T1": image, "vessel": 2 * (dense > 0).astype(np.uint8), "truth": sheets}
        for key, data in arrays.items():
            write_volume(Volume(data, grid), tmp_path / "study" / name / f"{key}.nii.gz")
    area = pytest.approx([4 * np.pi * np.hypot(1, slope)] * 3, rel=0.02)
    result = agree(*files(tmp_path, Volume(dense, grid), Volume(sheets, grid)))
    core = where(result.tables["pairs"], tissue="necrotic core")
    assert [row["second"] for row in core] == area and {row["measure"] for row in core} == {
        "area_mm2"
    }
    tables = evaluate_study(tmp_path / "study", "gaussian").tables
    core = where(tables["areas"], method="gaussian", case="a", tissue="necrotic core")
    assert [row["true_mm2"] for row in core] == area
    assert all(np.isnan(row["true_mm3"]) and row["true_percent"] > 0 for row in tables["subjects"])


@pytest.mark.parametrize("names", [("P01", "p01"), ("Zo\u00eb", "Zoe\u0308")])
def test_two_spellings_are_one_subject(tmp_path, names):
    study = write_rings(tmp_path, range(3))
    for number, name in enumerate(names):
        (study / f"s{number}/case.toml").write_text(f'subject = "{name}"', encoding="utf-8")
    assert evaluate_study(study, "gaussian").design.startswith("2 subjects")
    assert train(study, "gaussian").card.trained_on.subjects == 2
