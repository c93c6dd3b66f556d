"""Edits keep their place in the patient, also those that format 1 stored."""

import json
import shutil

import numpy as np
import pytest

import napari_plaque as plaque
from napari_plaque.core.grid import Grid
from napari_plaque.io.volumes import read_labels
from napari_plaque.pipeline.edits import Notes
from napari_plaque.pipeline.slice_numbers import renumber_notes
from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.editing import note_artery
from tests.geometry import rotation, stored_as
from tests.small_study import write_study


@pytest.fixture
def folder(tmp_path):
    return write_study(tmp_path, 1) / "s1"


def opened(folder):
    return CaseSession(plaque.Case(folder), saves_at_once=True)


def as_format_1(folder):
    for path in folder.glob("edits/*.json"):
        values = json.loads(path.read_text())
        del values["grid"]
        path.write_text(json.dumps(values | {"format": 1}))


@pytest.mark.parametrize("stored_format", [1, 2])
def test_notes_stay_with_the_anatomy_when_the_reference_runs_the_other_way(folder, stored_format):
    image = plaque.read_volume(folder / "T2.nii.gz")
    plaque.write_volume(stored_as(image, (0, 1, 2), (True, False, False)), folder / "T2.nii.gz")
    session = opened(folder)
    (artery,) = session.arteries
    editing.rate_slice(session, artery, 0, excluded="motion")
    note_artery(session, artery, bifurcation=1, reference=3)
    session.change(histology=session.edits.histology.changed("01", on_slice=1))
    plaque.segment(folder)
    if stored_format == 1:
        as_format_1(folder)
    for reference, expected in (("T2", ([3], 2, 0, 2)), ("T1", ([0], 1, 3, 1))):
        (folder / "case.toml").write_text(f'reference = "{reference}"')
        plaque.segment(folder)
        session = opened(folder)
        edits, (artery,) = session.edits, session.arteries
        notes, section = edits.notes.on_artery(artery), edits.histology.of("01")
        found = edits.excluded_slices(artery), notes.bifurcation, notes.reference, section.on_slice
        assert found == expected and not session.outdated_by()
        editing.rate_case(session, grade=len(edits.notes.arteries) + notes.reference)


def test_notes_follow_slices_of_another_thickness_and_refuse_another_direction():
    thick = Grid.axial((4, 9, 9), (3, 1, 1))
    thin = Grid.axial((9, 9, 9), (1, 1, 1), origin=(0, 0, 2))
    said = {0: {"grade": 2}, 2: {"excluded": "motion"}}
    notes = Notes(arteries={"1": {"anchor": (4, 4, 3), "slices": said}})
    moved = renumber_notes(notes, thick, thin)
    assert [index for _, index, *_ in moved.decisive] == [3, 4, 5]
    assert renumber_notes(moved, thin, thick) == notes
    with pytest.raises(plaque.PlaqueError, match="another direction"):
        renumber_notes(notes, thick, thick.moved(rotation((90, 0, 0))))


def test_an_outline_that_was_only_in_the_results_moves_into_the_edits(folder):
    (folder / "results").mkdir()
    traced = (folder / "vessel.nii.gz").rename(folder / "results/vessel.nii.gz")
    outline = read_labels(traced).volume
    plaque.segment(folder)
    shutil.rmtree(folder / "results")
    assert np.array_equal(plaque.segment(folder).tissue.data > 0, outline.data == 2)
    assert np.array_equal(read_labels(folder / "edits/vessel.nii.gz").volume.data, outline.data)

    own = outline.data * (np.arange(4) > 0)[:, None, None].astype(np.uint8)
    plaque.write_volume(plaque.Volume(own, outline.grid), folder / "vessel.nii.gz")
    session = opened(folder)
    assert np.array_equal(session.mask, own)
    voxel = tuple(axis[:1] for axis in np.nonzero(own))
    editing.paint_vessel(session, voxel, np.zeros(1, np.uint8))
    assert (opened(folder).mask != own).sum() == 1


@pytest.mark.parametrize("first_use", [opened, plaque.measure_case])
def test_a_model_that_was_only_in_the_results_moves_into_the_edits(folder, first_use):
    (folder.parent / "study.toml").unlink()
    expected = plaque.segment(folder, folder.parent / "small.plaque").tissue.data
    shutil.rmtree(folder / "edits")
    record = json.loads((path := folder / "results/provenance.json").read_text())
    del record["segment"]["version"]
    path.write_text(json.dumps(record))
    first_use(folder)
    shutil.rmtree(folder / "results")
    assert np.array_equal(plaque.segment(folder).tissue.data, expected)
