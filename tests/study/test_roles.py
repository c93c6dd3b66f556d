"""Which file of a case is what, and where its masks lie."""

import os

import nibabel
import numpy as np
import pytest
import tifffile

from napari_plaque import Case, PlaqueError, Volume, find_cases, read_volume, write_volume
from napari_plaque.core.contrasts import contrast_in
from napari_plaque.core.orientation import reorder
from napari_plaque.store.folders import find_volume
from napari_plaque.store.roles import give_role, images_without_role
from tests.geometry import oblique_grid, rotation, stored_as
from tests.io.oracles import nifti_affine, noise

NAMES = {
    "T1": "sub-01_T1w sub-f_ses-t2_run-1_T1w t1_space 005_t1_tse_tra_fs_db P7_T1_pre_gd",
    "CET1": "sub-01_ce-gad_T1w t1_space_fs_post T1_TSE+C",
    "T2": "sub-01_acq-space_T2w Ax_T2_FSE",
    "PD": "sub-01_PDw",
    "TOF": "sub-01_angio TOF_fl3d_tra",
    "MPRAGE": "sub-01_acq-mprage_T1w t1_mprage_sag",
    "GRE": "sub-01_T2starw t1_vibe",
    "MERGE": "3D_MERGE_cor",
    "T2map": "sub-01_T2map t2_mapping_tra",
    "R2star": "sub-01_R2starmap s1_R2*_map",
    None: "T1_mask T1_seg t2_flair sub-01_part-phase_T2starw pd_t2_tse T1_old t1_vibe_post t12",
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def roles(folder):
    return {name: path.name for name, path in Case(folder).image_files().items()}


@pytest.mark.parametrize("contrast", NAMES)
def test_longer_names(contrast):
    names = NAMES[contrast].split()
    assert {name: contrast_in(name) for name in names} == dict.fromkeys(names, contrast)


def test_a_bids_data_set_is_a_study(tmp_path):
    touch(tmp_path, "sub-01/anat/sub-01_T1w.nii.gz", "sub-02/MERGE.nii.gz", "mean_T1.nii.gz")
    touch(tmp_path, "sub-02/T2_map.nii", "sub-02/R2S.nii", "sub-02/microCT_Rec/a.png", "snap/a")
    assert [case.name for case in find_cases(tmp_path)] == ["sub-01", "sub-02"]
    assert roles(tmp_path / "sub-01") == {"T1": "sub-01_T1w.nii.gz"}
    expected = {"MERGE": "MERGE.nii.gz", "T2map": "T2_map.nii", "R2star": "R2S.nii"}
    assert roles(tmp_path / "sub-02") == expected
    assert find_volume(tmp_path / "sub-02", "microct").name == "microCT_Rec"


def test_a_plain_name_wins_and_rivals_wait_for_a_role(tmp_path):
    touch(tmp_path, "T1.nii", "t1_space.nii", "a_T2w.nii", "b_T2w.nii", "scan7.mha", "drawn.nrrd")
    assert roles(tmp_path) == {"T1": "T1.nii"}
    case = Case(tmp_path)
    assert len(images_without_role(case)) == 5
    for name, role in [("b_T2w.nii", "PD"), ("b_T2w.nii", "t2"), ("scan7.mha", "DWI")]:
        case = give_role(case, tmp_path / name, role)
    case = give_role(case, tmp_path / "drawn.nrrd", "vessel")
    assert roles(tmp_path) == {"T1": "T1.nii", "T2": "b_T2w.nii", "DWI": "scan7.mha"}
    assert case.label_file("vessel").name == "drawn.nrrd"
    assert [path.name for path in images_without_role(case)] == ["a_T2w.nii", "t1_space.nii"]
    (tmp_path / "scan7.mha").unlink()
    with pytest.raises(PlaqueError, match=r'case\.toml gives "scan7\.mha" as DWI'):
        roles(tmp_path)


def test_a_role_joins_the_listed_contrasts(tmp_path):
    touch(tmp_path, "a/T1.nii", "a/x.nii")
    (tmp_path / "study.toml").write_text('contrasts = ["T1"]')
    assert [*give_role(Case(tmp_path / "a"), tmp_path / "a/x.nii", "PD").image_files()] == [
        "T1",
        "PD",
    ]


@pytest.mark.real_data
def test_every_real_neck_is_an_in_vivo_case(real_data):
    cases = find_cases(real_data / "necks")
    assert len(cases) == len(list((real_data / "necks").glob("*/")))
    for case in cases:
        assert case.settings.protocol == "in-vivo"
        assert set(case.image_files().values()) == set(case.folder.glob("*.nii.gz"))


def truth_on(scan):
    return Volume(np.uint8(scan.data % 3), scan.grid)


@pytest.mark.parametrize("form", ["analyze", "no size", "identity", "tiff"])
def test_a_mask_with_no_position_lies_on_its_scan(tmp_path, form):
    write_volume(noise(oblique_grid((3, 9, 9))), tmp_path / "T1.nii")
    write_volume(scan := stored_as(noise(), (0, 1, 2), (0, 1, 1)), tmp_path / "T2.nii")
    labels = truth_on(scan).data
    if form == "tiff":
        tifffile.imwrite(tmp_path / "truth.tif", labels)
    elif form == "identity":
        nibabel.save(nibabel.Nifti1Image(labels.T, np.eye(4)), tmp_path / "truth.nii")
    else:
        image = nibabel.AnalyzeImage(labels.T, None)
        image.header.set_zooms(scan.grid.spacing[::-1] if form == "analyze" else (1, 1, 1))
        nibabel.save(image, tmp_path / "truth.hdr")
    truth = Case(tmp_path).read_truth()
    assert truth.grid.matches(scan.grid) and truth.grid.anatomical
    np.testing.assert_array_equal(truth.data, labels)


@pytest.mark.parametrize(
    ("shape", "sizes"), [((24, 20, 5), (0.3, 0.6, 2)), ((24, 20, 6), (2, 2, 2))]
)
def test_another_scans_mask_with_no_position_is_refused(tmp_path, shape, sizes):
    write_volume(noise(), tmp_path / "T1.nii")
    image = nibabel.AnalyzeImage(np.ones(shape, np.uint8), None)
    image.header.set_zooms(sizes)
    nibabel.save(image, tmp_path / "truth.hdr")
    with pytest.raises(PlaqueError, match=r"truth\.hdr does not say where it lies"):
        Case(tmp_path).read_truth()


@pytest.mark.parametrize("on_qform", [True, False])
@pytest.mark.parametrize("window", [np.s_[0:6, 0:20, 0:24], np.s_[1:4, 5:15, 2:9]])
def test_a_mask_follows_its_scan_from_the_qform_to_the_sform(tmp_path, on_qform, window):
    scan = noise()
    moved = scan.grid.moved(rotation((2, -3, 4), (1.1, 2, -3)))
    image = nibabel.Nifti1Image(scan.data.T, None)
    image.set_qform(nifti_affine(scan.grid), 1)
    image.set_sform(nifti_affine(moved), 2)
    nibabel.save(image, tmp_path / "T1.nii")
    drawn = truth_on(scan if on_qform else Volume(scan.data, moved)).crop(window)
    write_volume(stored_as(drawn, (2, 0, 1), (1, 0, 0)), tmp_path / "truth.nrrd")
    truth = reorder(Case(tmp_path).read_truth(), moved.directions)
    assert truth.grid.matches(read_volume(str(tmp_path / "T1.nii")).grid.crop(window))
    np.testing.assert_array_equal(truth.data, drawn.data)


def test_a_scan_past_the_size_limit_is_refused_unread(tmp_path, monkeypatch):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 1001))
    (tmp_path / "T1.nii").write_bytes(header.binaryblock)
    os.truncate(tmp_path / "T1.nii", 10**8)
    monkeypatch.delattr("hashlib.file_digest")
    with pytest.raises(PlaqueError, match="at most 4,000,000,000"):
        Case(tmp_path).image_digests()
