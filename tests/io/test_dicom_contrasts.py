"""Which series is proposed for which contrast."""

import numpy as np
import pytest

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.io.dicom.contrasts import find_doubts, propose_contrasts, signature
from napari_plaque.io.dicom.series import list_series
from tests.dicom_builder import as_enhanced, save, slice_datasets, write_series

T1 = {"RepetitionTime": 800, "EchoTime": 10}
T2 = {"RepetitionTime": 4000, "EchoTime": 60}
PD = {"RepetitionTime": 4000, "EchoTime": 9}
GRE = {"RepetitionTime": 21, "EchoTime": 3.5, "ScanningSequence": "GR"}
AGENT = {"ContrastBolusAgent": "Gadovist"}


def exam(folder, *scans, **shared):
    """Each scan is (number, description, attributes)."""
    for number, description, attributes in scans:
        attributes = shared | attributes
        grid = Grid.axial((4, 4, 4), (2, 1, 1), attributes.pop("origin", (0, 0, 0)))
        volume = Volume(np.ones(grid.shape, np.int16), grid)
        write_series(folder / str(number), volume, number, description, **attributes)
    return list_series(folder)


def proposed(series, remembered=None):
    return {name: one.key for name, one in propose_contrasts(series, remembered or {}).items()}


def test_a_whole_exam(tmp_path):
    series = exam(
        tmp_path,
        (1, "t1_localizer", T1),
        (2, "TOF_3D_multi-slab", GRE),
        (3, "TOF_3D_multi-slab_MIP_SAG", GRE),
        (4, "TOF_3D_multi-slab", GRE | {"ImageType": ["DERIVED", "SECONDARY"]}),
        (5, "t1_tse_db_fs", T1),
        (6, "pd+t2_tse", PD),
        (6, "pd+t2_tse", T2),
        (7, "t1_mpr_cor", GRE),
        (8, "t1_mpr_cor", GRE | {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
        (9, "t2_flair", T2),
        (10, "t1_tse_db_fs", T1),
        **AGENT,
    )
    expected = {"TOF": "2", "T1": "5", "PD": "6.1", "T2": "6.2", "MPRAGE": "7", "CET1": "10"}
    assert proposed(series) == expected


@pytest.mark.parametrize(
    ("description", "attributes", "contrast"),
    [
        ("Ax T1 FSE +C", {}, "CET1"),
        ("T1W_TSE_Gd", {}, "CET1"),
        ("T1 QIR PostGad", {}, "CET1"),
        ("T1 presat post", {}, "CET1"),
        ("T1 pre-contrast", AGENT, "T1"),
        ("T1 non contrast", {}, "T1"),
        ("T1 FOV 16cm", AGENT, "T1"),
        ("eT2W_TSE", {}, "T2"),
        ("PDW BB", {}, "PD"),
        ("3D_TOF_FFE", {}, "TOF"),
        ("3D T1 GRE", {}, "GRE"),
        ("carotid", T1, "T1"),
        ("carotid", T2 | {"InversionTime": 600}, "T2"),
        ("carotid", PD, "PD"),
        ("carotid", GRE | {"InversionTime": 500}, "MPRAGE"),
        ("carotid", GRE, None),
        ("T1 map", T1, None),
        ("T1", {"Modality": "CT"}, None),
    ],
)
def test_one_series(tmp_path, description, attributes, contrast):
    assert list(proposed(exam(tmp_path, (1, description, attributes)))) == [contrast] * bool(
        contrast
    )


@pytest.mark.parametrize(
    ("scans", "expected"),
    [
        ([("T1", {}), ("T1", AGENT)], {"T1": "1", "CET1": "2"}),
        ([("T1", {}), ("T1", {}), ("T1", AGENT)], {"T1": "2", "CET1": "3"}),
        ([("T1 pre/post", {}), ("T1 pre/post", {})], {"T1": "1", "CET1": "2"}),
        ([("T1 pre", {}), ("T1", {})], {"T1": "1", "CET1": "2"}),
        ([("T2", {}), ("T1", AGENT)], {"T2": "1", "CET1": "2"}),
        ([("T2", AGENT), ("T1", AGENT)], {"T2": "1", "T1": "2"}),
        ([("T1", {}), ("T1 repeat", {})], {"T1": "2"}),
        ([("T1", {}), ("T1", {"origin": (60, 0, 0)})], {"T1": "2"}),
        ([("T1", {"AcquisitionTime": "0000"})] * 2, {"T1": "1", "CET1": "2"}),
        (
            [("T1", {"AcquisitionTime": "0930"})] * 2 + [("T2", {"AcquisitionTime": "0940"})],
            {"T1": "1", "T2": "3"},
        ),
        (
            [("T1", {"AcquisitionTime": "0950"}), ("T1", {"AcquisitionTime": "0930"})],
            {"T1": "2", "CET1": "1"},
        ),
        ([("T1", {}), ("T2", {"PatientID": "OTHER77"})], {}),
    ],
)
def test_before_and_after_gadolinium(tmp_path, scans, expected):
    numbered = [(number, *scan) for number, scan in enumerate(scans, start=1)]
    assert proposed(exam(tmp_path, *numbered)) == expected


def test_a_broken_t1_does_not_make_the_enhanced_one_plain(tmp_path):
    exam(tmp_path, (1, "T1", T1), (2, "T1", T1))[0].files[1].unlink()
    assert proposed(list_series(tmp_path)) == {"CET1": "2"}


def test_a_remembered_mapping_carries_to_the_next_patient(tmp_path):
    def protocol(start, name):
        scans = [("wall", T1), ("wall", T1), (f"duo {name}", PD), ("T2", T2)]
        numbered = [(start + index, *scan) for index, scan in enumerate(scans)]
        return exam(tmp_path / name, *numbered, (start + 2, f"duo {name}", T2), PatientName=name)

    first = protocol(1, "Abernathy")
    by_key = {one.key: signature(one, first) for one in first}
    remembered = {"t1w": by_key["2"], "T2": by_key["3.2"], "Wall": by_key["1"], "TOF": "absent"}
    expected = {"T1": "12", "T2": "13.2", "Wall": "11", "PD": "13.1"}
    assert proposed(protocol(11, "Okonkwo"), remembered) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t1_tse_dixon_{}", ["opp", "in", "F", "W"]),
        ("t1_tse_{}", ["opp", "in", "F", "W"]),
        ("t1_dixon_tra_{}_ND", ["opp", "in", "F", "W"]),
        ("{}: Ax T1 IDEAL", ["OutPhase", "InPhase", "FAT", "WATER"]),
        ("T1 mDIXON {}", ["OP", "IP", "fat", "water"]),
    ],
)
def test_dixon_series_are_named_and_water_is_proposed(tmp_path, text, words):
    series = exam(tmp_path, *((at, text.format(word), T1) for at, word in enumerate(words, 1)))
    assert [one.dixon for one in series] == ["opposed phase", "in-phase", "fat", "water"]
    assert proposed(series) == {"T1": "4"}
    assert not find_doubts(series, propose_contrasts(series), {})
    assert proposed(series[:3]) == {"T1": "2"}
    assert proposed(series[:3:2]) == {}


@pytest.mark.parametrize("origin", ["ORIGINAL", "DERIVED"])
@pytest.mark.parametrize("words", [("FAT", "WATER", "FAT_FRACTION"), ("F", "W", "FF")])
def test_dixon_images_in_one_enhanced_file(tmp_path, origin, words):
    volume = Volume(np.ones((3, 4, 4), np.int16), Grid.axial((3, 4, 4), (2, 1, 1)))
    types = ([origin, "PRIMARY", "DIXON", word] for word in words)
    frames = [
        one for kind in types for one in slice_datasets(volume, 7, "T1 mDIXON", ImageType=kind)
    ]
    save(tmp_path, [as_enhanced(frames)])
    series = list_series(tmp_path)
    assert [one.kind for one in series] == ["fat", "water", "fat fraction"]
    assert proposed(series) == {"T1": "7.2"}


@pytest.mark.parametrize(
    "text", ["T1 fat sat", "T1_W", "T1 post op", "T1 in vivo", "T1 w/o fat sat"]
)
def test_words_that_only_look_like_dixon(tmp_path, text):
    (series,) = exam(tmp_path, (1, text, T1))
    assert not series.dixon
