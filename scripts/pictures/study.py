"""From a DICOM export to an evaluated model and the study's report."""

import shutil

from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.io.volumes import read_volume
from napari_plaque.study.simulation import simulate_study
from scripts.reader import Reader
from tests.dicom_builder import write_series
from tests.gui.user import pause

_SERIES = {
    "T1": "t1_tse",
    "T2": "t2_tse",
    "PD": "pd_tse",
    "TOF": "tof_3d",
    "CET1": "t1_tse post",
    "MPRAGE": "mprage",
}


def take(shots):
    user, study = shots.user, shots.folder / "practice"
    *cases, last = simulate_study(study, 6, pixels=256)
    scanned = shutil.move(last, shots.folder / "scanned")
    _import(shots, scanned, study)

    for number, case in enumerate(cases[:3]):
        user.press(user.workbench.next_case)
        if number == 0:
            user.pick(user.page.model, "Starter")
            user.key("G")
        user.press(user.workbench.next.button)
        reader = Reader(user, case)
        for turn in range(3):
            user.key("N")
            reader.paint(2, 3)
            user.key("Y")
            if number == turn == 0:
                shots.shoot("study-review")

    user.step("Classify")
    user.press(user.page.train)
    user.step("Open")
    while any(user.page.cases.topLevelItem(at).text(1) == "…" for at in range(6)):
        pause(100)
    shots.shoot("study-cases")

    user.step("Measure")
    user.press(user.page.folds["study"].toggleButton())
    batch = user.page.study
    for control in (batch.segment, batch.measure, batch.report):
        user.press(control)
        assert not user.state.is_error, user.state.message
    shots.shoot("study-batch")

    user.press(batch.evaluate)
    user.press(show_dock(shots.viewer, "Evaluate").scoring.run)
    shots.shoot("study-evaluate")


def _import(shots, scanned, study):
    user, export = shots.user, shots.folder / "export"
    for number, (name, description) in enumerate(_SERIES.items(), 1):
        write_series(export / name, read_volume(scanned / f"{name}.nii.gz"), number, description)
    user.open(study)
    user.step("Open")
    user.press(user.page.dicom)
    widget = show_dock(shots.viewer, "Import")
    with shots.choosing(export):
        user.press(widget.folder)
    widget.thumbnails.jobs.wait()
    shots.shoot("study-import")
    user.press(widget.go)
    shots.viewer.window.remove_dock_widget(widget)
