import errno
import multiprocessing
import os
import random
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import digest_files
from napari_plaque.pipeline.edits import EDIT_VOLUMES
from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case
from napari_plaque.store.edit_store import ChangedElsewhere
from napari_plaque.store.recovery import recovered_work
from napari_plaque.study.measuring.cases import measure_case
from napari_plaque.study.segmenting import segment
from tests.killed_editor import edit_until_killed, painted_count
from tests.small_study import run_command, stored_labels, write_study


@pytest.fixture
def folder(tmp_path):
    return write_study(tmp_path, 1) / "s1"


def paint(session, label, start=0, count=5):
    voxels = tuple(axis[start : start + count] for axis in np.nonzero(session.mask == 2))
    editing.paint_tissue(session, voxels, np.full(count, label, dtype=np.uint8))
    return voxels


def test_a_hundred_kills_never_damage_a_case_or_lose_a_completed_save(folder):
    method = "forkserver" if os.name == "posix" else "spawn"
    context, moments = multiprocessing.get_context(method), random.Random(0)
    context.set_forkserver_preload(["tests.killed_editor"])
    for _ in range(100):
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=edit_until_killed, args=(folder, sender))
        process.start()
        sender.close()
        completed = receiver.recv()
        time.sleep(moments.uniform(0, 0.06))
        process.kill()
        process.join()
        with receiver, pytest.raises(EOFError):
            while True:
                completed = receiver.recv()
        session = CaseSession(Case(folder))
        assert completed <= painted_count(session) <= completed + 1
        assert int(session.edits.notes.excluded or 0) >= completed
    assert completed > 10
    assert (segment(folder).tissue.data == 255).sum() == painted_count(session)


def test_two_windows_cannot_overwrite_each_other(folder):
    first, second = CaseSession(Case(folder)), CaseSession(Case(folder))
    voxels = paint(first, 2)
    first.saver()()
    paint(second, 3)
    with pytest.raises(ChangedElsewhere, match="recovery folder"):
        second.saver()()
    assert (CaseSession(Case(folder)).edits.corrections[voxels] == 2).all()
    assert not second.is_saved


def test_a_full_disk_keeps_the_old_file_and_the_work(folder, monkeypatch):
    session = CaseSession(Case(folder))
    voxels = paint(session, 2)
    session.saver()()
    paint(session, 3)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(PlaqueError, match=r"No space left.*keep it open"):
            session.saver()()
    assert (CaseSession(Case(folder)).edits.corrections[voxels] == 2).all()
    session.saver()()
    assert (CaseSession(Case(folder)).edits.corrections[voxels] == 3).all()


def test_work_never_changes_an_input_and_results_follow_it(folder):
    inputs = sorted(path for path in folder.iterdir() if path.is_file())
    before = digest_files(inputs)
    session = CaseSession(Case(folder))
    voxels = paint(session, 3)
    editing.paint_vessel(session, tuple(axis[:1] for axis in voxels), np.zeros(1, dtype=np.uint8))
    session.adopt(session.run(classify=True)[0])
    session.saver()()
    assert digest_files(inputs) == before
    assert np.array_equal(stored_labels(folder / "results").data, session.labels())
    assert np.array_equal(segment(folder).tissue.data, session.labels())
    assert CaseSession(Case(folder)).outdated_by() == []


@pytest.fixture(scope="module")
def shared_case(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("study"), 1) / "s1"
    segment(folder)
    return Case(folder)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 400)), max_size=6))
def test_undo_and_redo_pass_through_every_state(shared_case, steps):
    session = CaseSession(shared_case)
    states = [session.edits]
    for kind, number in steps:
        artery = session.arteries[0]
        index = artery.slices[number % len(artery.slices)]
        voxel = tuple(axis[number : number + 1] for axis in np.nonzero(session.mask))
        change, *arguments = [
            (paint, 1 + number % 5, number),
            (editing.paint_vessel, voxel, np.array([number % 3], dtype=np.uint8)),
            (editing.set_reviewed, artery, index, number % 3 > 0),
            (editing.set_side, artery, "right"),
            (editing.erase_corrections, artery, index),
        ][kind]
        try:
            change(session, *arguments)
        except PlaqueError:
            assert session.edits is states[-1]
        states += [session.edits] * (session.edits is not states[-1])
    for move, expected in ((session.undo, states[-2::-1]), (session.redo, states[1:])):
        for state in expected:
            move()
            assert session.edits.notes == state.notes
            for name in EDIT_VOLUMES:
                assert np.array_equal(getattr(session.edits, name), getattr(state, name))


def test_a_model_replaces_a_model_and_nothing_else(folder):
    image, model = folder / "T1.nii.gz", folder / "site.model"
    before = image.read_bytes()
    assert run_command("train", folder, "--model", image, "--method", "gaussian") == 2
    assert image.read_bytes() == before
    for _ in range(2):
        assert run_command("train", folder, "--model", model, "--method", "gaussian") == 0


def test_labels_put_into_the_results_by_hand_are_not_credited_to_the_model(folder):
    segment(folder)
    assert "gaussian" in measure_case(folder).arteries[0]["model"]
    (folder / "truth.nii.gz").replace(folder / "results/tissue.nii.gz")
    assert measure_case(folder).arteries[0]["model"] == "of unknown origin"


@pytest.mark.parametrize("is_name_taken", [False, True])
def test_work_on_a_renamed_case_reaches_the_recovery_folder(folder, is_name_taken):
    session = CaseSession(Case(folder))
    session.adopt(session.run(classify=True)[0])
    folder.rename(folder.with_name("renamed"))
    if is_name_taken:
        write_study(folder.parent, 1)
    with pytest.raises(PlaqueError, match=r"renamed|no longer"):
        session.saver()()
    voxels = paint(session, 3)
    with pytest.raises(PlaqueError, match="kept in the recovery folder"):
        session.saver()()
    assert folder.exists() == is_name_taken and not session.is_saved
    assert not (folder / "edits").exists() and not (folder / "results").exists()
    assert (CaseSession(Case(recovered_work()[0])).edits.corrections[voxels] == 3).all()


def test_a_stroke_that_runs_off_a_reviewed_artery_is_refused_whole(shared_case):
    session = CaseSession(shared_case)
    (artery,) = session.arteries
    editing.set_reviewed(session, artery, 1, True)
    columns = np.arange(round(artery.center(1)[1]))
    rows, wall = np.full_like(columns, artery.center(1)[0]), np.full_like(columns, 2, np.uint8)
    assert not artery.is_near(np.column_stack([rows, columns])).all()
    with pytest.raises(PlaqueError, match="reviewed"):
        editing.paint_vessel(session, (np.full_like(rows, 1), rows, columns), wall)
    assert session.edits.vessel is None
    editing.paint_vessel(session, (np.full_like(rows, 2), rows, columns), wall)
    assert session.mask[2, rows, columns].all()


def test_a_second_reader_has_edits_and_results_of_their_own(folder):
    first, second = CaseSession(Case(folder)), CaseSession(Case(folder, reader="Ann"))
    for session, label in ((first, 2), (second, 3)):
        voxels = paint(session, label)
        session.adopt(session.run(classify=True)[0])
        session.saver()()
    for place, label in ((folder, 2), (folder / "readers/Ann", 3)):
        assert (stored_labels(place / "results").data[voxels] == label).all()
        assert (place / "edits/corrections.nii.gz").is_file()
    with pytest.raises(PlaqueError, match="cannot name a reader"):
        Case(folder, reader="../s2")


def test_one_history_serves_mri_and_histology_and_says_what_changed(folder):
    session = CaseSession(Case(folder))
    paint(session, 2)
    session.change(histology=session.edits.histology.changed("01", mirrored=True))
    session.saver()()
    assert CaseSession(Case(folder)).edits.histology.of("01").mirrored
    for expected in ({"histology"}, {"corrections"}, set()):
        before = session.edits
        session.undo()
        assert session.edits.changes_from(before) == expected
    assert session.edits.corrections is None and not session.edits.histology.sections


def test_work_on_the_sections_elsewhere_does_not_stop_a_stroke(folder):
    painter, other = CaseSession(Case(folder)), CaseSession(Case(folder), saves_at_once=True)
    other.change(histology=other.edits.histology.changed("01", mirrored=True))
    paint(painter, 2)
    painter.saver()()
    saved = CaseSession(Case(folder)).edits
    assert saved.corrections.any() and saved.histology.of("01").mirrored
