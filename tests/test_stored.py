"""What any release has stored opens whole. The files under stored/ are never changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import napari_plaque as plaque
from napari_plaque.register.engine import Transform
from napari_plaque.session.case_session import CaseSession

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


@pytest.fixture
def answers(stored):
    with np.load(stored / "answers.npz") as arrays:
        return dict(arrays)


def test_a_case_opens_with_all_its_edits(stored, answers):
    session = CaseSession(plaque.Case(stored / "case"))
    edits, (artery,) = session.edits, session.arteries
    assert (session.case.subject, session.model.card.method) == ("s01", "context")
    for name in ("vessel", "corrections", "reviewed", "fluid"):
        assert np.array_equal(getattr(edits, name), answers[name])
    notes, last = edits.notes.on_artery(artery), edits.notes.on_slice(artery, 2)
    assert (edits.notes.grade, edits.notes.clicks) == (4, ((1, 2, 3),))
    assert (artery.side, notes.reference, notes.ulcer) == ("left", 0, "present")
    assert (last.grade, last.excluded, last.aha_type) == (2, "motion", "IV-V")
    assert "T2" in notes.slices[0].shifts
    assert np.array_equal(plaque.segment(session.case).tissue.data[1], answers["reviewed"][1])
    section = edits.histology.of("03")
    assert section.mirrored and section.pairs == ((1, 2, 3, 4, 5),)
    assert section.outlines[0].name == "necrotic core"


@pytest.mark.parametrize("stored", VERSIONS[1:], indirect=True, ids=lambda folder: folder.name)
def test_a_traced_outline_opens_with_the_tracers_notes(stored, answers):
    session = CaseSession(plaque.Case(stored / "traced"))
    assert np.array_equal(session.mask, answers["traced"])
    assert session.edits.unseen_slices(*session.arteries) == [0, 1, 2]


def test_every_model_gives_the_labels_that_it_gave(stored, answers):
    exam, models = plaque.Case(stored / "case").load(), sorted(stored.glob("*.plaque"))
    assert len(models) >= 6
    for path in models:
        labels, expected = plaque.segment_exam(exam, path).tissue.data, answers[path.stem]
        # Another processor or library version may tip a voxel at a border.
        assert (labels == expected)[expected > 0].mean() > 0.99, path.name


def test_a_transform_maps_points_as_it_did(stored, answers):
    ours = Transform.from_dict(json.loads((stored / "fixed_to_moving.json").read_text()))
    theirs = sitk.ReadTransform(stored / "fixed_to_moving.tfm")
    points, expected = answers["fixed_points"], answers["moving_points"]
    assert np.allclose(ours.map_points(points), expected, atol=1e-3)
    assert np.allclose(
        [theirs.TransformPoint(each) for each in points.tolist()], expected, atol=0.05
    )
