"""Every front gives the same answer to whether results are up to date, and to which model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_plaque as plaque
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.review import case_state
from napari_plaque.store.freshness import stale_reasons
from tests.small_study import run_command, small_model, stored_labels, write_study
from tests.study.test_safe_work import paint


@pytest.fixture
def folder(tmp_path):
    return write_study(tmp_path, 1) / "s1"


@pytest.fixture
def other_model(tmp_path):
    small_model("lda").save(tmp_path / "other.plaque")
    return tmp_path / "other.plaque"


def name_another_model(folder):
    (folder.parent / "study.toml").write_text('model = "other.plaque"')


def replace_the_model(folder):
    shutil.copy(folder.parent / "other.plaque", folder.parent / "small.plaque")


def lose_the_model(folder):
    (folder.parent / "small.plaque").unlink()


def forget_the_version(folder):
    record = json.loads((path := folder / "results/provenance.json").read_text())
    del record["segment"]["version"], record["measure"]["version"]
    path.write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (name_another_model, "model"),
        (replace_the_model, "model"),
        (lose_the_model, "model"),
        (forget_the_version, "version"),
    ],
)
def test_every_front_calls_the_same_results_stale(folder, other_model, change, reason):
    plaque.segment(folder)
    assert "stale" not in (plaque.measure_case(folder).arteries[0]["flags"] or "")
    truth = folder / "truth.nii.gz"
    assert not plaque.agree(folder, truth).to_dataframe()["stale"].any()
    before = CaseSession(plaque.Case(folder))
    change(folder)
    case, words = plaque.Case(folder), f"stale: segmented before the last change of {reason}"
    assert stale_reasons(case) == CaseSession(case).outdated_by() == [reason]
    assert before.changed_on_disk() == (change in (name_another_model, replace_the_model))
    assert "stale" in case_state(case)
    assert [each.status for each in plaque.measure_study(folder)] == ["done"]
    assert words in (folder / "results/arteries.csv").read_text("utf-8")
    report = plaque.write_report(folder, folder.parent / "report.html")
    assert words in report.read_text("utf-8").lower()
    assert "labels of 1 artery are stale" in report.read_text("utf-8")
    for labels in (folder, folder / "results/../results/tissue.nii.gz"):
        agreement = plaque.agree(truth, labels)
        assert f"s1: the second set is {words}." in agreement.notes
        assert agreement.to_dataframe()["stale"].all()
    with pytest.raises(plaque.PlaqueError, match=words):
        plaque.export_case(case)
    assert [each.status for each in plaque.segment_study(folder)] != ["up to date"]


def test_a_change_between_visits_is_stale_if_either_visit_is(tmp_path, other_model):
    write_study(tmp_path, 2)
    with (tmp_path / "study.toml").open("a") as file:
        file.write('subject = "one"')
    plaque.segment_study(tmp_path)
    plaque.measure_study(tmp_path)
    assert "stale" not in (tmp_path / "results/visits.csv").read_text("utf-8")
    (tmp_path / "s1/case.toml").write_text('model = "../other.plaque"')
    plaque.measure_study(tmp_path)
    assert (tmp_path / "results/visits.csv").read_text("utf-8").count("stale: a visit") == 2
    page = plaque.write_report(tmp_path, tmp_path / "report.html").read_text("utf-8")
    assert page.count("stale: a visit") == 2


def test_a_model_given_once_is_current_until_the_settings_change(folder, other_model):
    plaque.segment(folder, other_model)
    assert stale_reasons(plaque.Case(folder)) == []
    assert CaseSession(plaque.Case(folder)).model.card.method == "lda"
    (folder.parent / "study.toml").write_text('model = "starter"')
    assert stale_reasons(plaque.Case(folder)) == ["model"]
    (folder.parent / "study.toml").write_text('model = "small.plaque"')
    assert [each.status for each in plaque.segment_study(folder)] == ["done"]
    assert CaseSession(plaque.Case(folder)).model.card.method == "gaussian"


@pytest.mark.parametrize("is_saved", [True, False])
def test_the_model_outlasts_the_results(folder, other_model, is_saved):
    (folder.parent / "study.toml").unlink()
    plaque.segment(folder, other_model if is_saved else small_model("lda"))
    session = CaseSession(plaque.Case(folder))
    paint(session, 2), paint(session, 3, start=50)
    session.saver()()
    expected = plaque.segment(folder).tissue.data
    shutil.rmtree(folder / "results")
    again = plaque.segment(folder)
    assert again.model.sha256 == small_model("lda").sha256
    assert np.array_equal(again.tissue.data, expected)


def test_the_labels_of_a_moved_model_stay_until_one_is_chosen(folder, other_model):
    (folder.parent / "study.toml").unlink()
    expected = plaque.segment(folder, other_model).tissue.data
    moved = other_model.rename(other_model.with_name("moved.plaque"))
    session = CaseSession(plaque.Case(folder), small_model())
    paint(session, 2), paint(session, 3, start=50)
    with pytest.raises(plaque.PlaqueError, match=r"other\.plaque.*Choose a model"):
        session.run(classify=True)
    session.saver()()
    assert run_command("segment", folder) == 2
    assert np.array_equal(stored_labels(folder / "results").data, expected)
    assert (session.labels() != expected).sum() <= 10
    session.use_model(plaque.load_model(moved))
    assert session.run(classify=True)[0].model.source == moved
    assert CaseSession(plaque.Case(folder)).model.source == moved


def test_a_session_follows_a_command_and_never_overwrites_it(folder, other_model):
    session = CaseSession(plaque.Case(folder))
    paint(session, 3)
    session.adopt(session.run(classify=True)[0])
    session.saver()()
    assert not session.has_newer_results() and not session.changed_on_disk()
    expected = plaque.segment(folder, other_model).tissue.data
    session.adopt(session.run(classify=True)[0])
    session.saver()()
    assert session.has_newer_results() and not np.array_equal(session.labels(), expected)
    session.adopt_results(session.read_results())
    assert np.array_equal(session.labels(), expected)
    assert session.model.source == other_model and session.history.can_undo
    assert not (session.outdated_by() or session.has_newer_results() or session.changed_on_disk())


def test_a_stroke_without_a_new_run_is_stale_until_it_is_undone(folder):
    session = CaseSession(plaque.Case(folder))
    session.adopt(session.run(classify=True)[0])
    paint(session, 255)
    for expected in (["edits"], []):
        session.saver()()
        assert stale_reasons(session.case) == session.outdated_by() == expected
        assert np.array_equal(stored_labels(folder / "results").data, session.labels())
        session.undo()


def test_checking_a_case_never_lists_its_study(folder, monkeypatch):
    plaque.segment(folder)
    (folder.parent / "study.toml").rename(folder.parent / "Study.TOML")
    listed, iterdir = [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda path: listed.append(path) or iterdir(path))
    assert stale_reasons(plaque.Case(folder)) == []
    assert folder in listed and folder.parent not in listed
