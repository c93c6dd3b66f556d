"""From a DICOM export to an evaluated model and the study's report."""

import shutil

from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.io.volumes import read_volume
from napari_plaque.study.simulation import simulate_study
from scripts.reader import Reader
from tests.dicom_builder import write_series
from tests.hands import pause

_SERIES = {
    "T1": "t1_tse",
    "T2": "t2_tse",
    "PD": "pd_tse",
    "TOF": "tof_3d",
    "CET1": "t1_tse post",
    "MPRAGE": "mprage",
}


def take(studio):
    hands, study = studio.hands, studio.folder / "practice"
    *cases, last = simulate_study(study, 6, pixels=256)
    scanned = shutil.move(last, studio.folder / "scanned")
    _import(studio, scanned, study)
    Reader(hands, scanned).click_lumen("left")

    for number, case in enumerate(cases[:3]):
        hands.press(hands.bench.next_case)
        if number == 0:
            hands.pick(hands.page.model, "Starter")
            hands.key("G")
        hands.press(hands.bench.next.button)
        reader = Reader(hands, case)
        for turn in range(3):
            hands.key("N")
            reader.paint(2, 3)
            hands.key("Y")
            if number == turn == 0:
                studio.shoot("study-review")

    hands.step("Classify")
    hands.press(hands.page.train)
    hands.step("Open")
    while any(hands.page.cases.topLevelItem(at).text(1) == "…" for at in range(6)):
        pause(100)
    studio.shoot("study-cases")

    hands.step("Measure")
    hands.press(hands.page.folds["study"].toggleButton())
    batch = hands.page.study
    for control in (batch.segment, batch.measure, batch.report):
        hands.press(control)
        assert not hands.desk.is_complaint, hands.desk.message
    studio.shoot("study-batch")

    hands.press(batch.evaluate)
    hands.press(show_dock(studio.viewer, "Evaluate").scoring.run)
    studio.shoot("study-evaluate")


def _import(studio, scanned, study):
    hands, export = studio.hands, studio.folder / "export"
    for number, (name, description) in enumerate(_SERIES.items(), 1):
        write_series(export / name, read_volume(scanned / f"{name}.nii.gz"), number, description)
    hands.open(study)
    hands.step("Open")
    hands.press(hands.page.dicom)
    widget = show_dock(studio.viewer, "Import")
    with studio.choosing(export):
        hands.press(widget.folder)
    widget.thumbnails.jobs.wait()
    studio.shoot("study-import")
    hands.press(widget.go)
    studio.viewer.window.remove_dock_widget(widget)
