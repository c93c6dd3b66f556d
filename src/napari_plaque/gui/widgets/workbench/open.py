"""Open a case, a study or open layers, and take work elsewhere."""

from functools import partial
from pathlib import Path

from napari_plaque.gui.files.reader import open_path, own_sample
from napari_plaque.gui.layers.geometry import axes_in
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.unsaved_layers import as_painted, ask_and_adopt
from napari_plaque.gui.widgets.workbench.case_list import CaseList
from napari_plaque.gui.widgets.workbench.guide import ask_and_save_as
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.widgets.workbench.slices_to_check import SlicesToCheck
from napari_plaque.gui.workspace import Workspace
from napari_plaque.store.folders import children, is_case
from napari_plaque.store.recovery import discard, recovered_work, recovery_root
from napari_plaque.study.samples import SAMPLE_NAME


class OpenPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        viewer = workspace.viewer
        self.open = ui.button(
            "Open a case or study…",
            "A case is a folder with one image per contrast; a study is a folder of cases.",
            self._open,
        )
        self.dicom = ui.button(
            "Import DICOM…",
            "Make a case from a scanner's export.",
            lambda: show_dock(viewer, "Import"),
        )
        self.layers = ui.button(
            "Use open layers…",
            "Work on images that are in the layer list. No case folder is needed.",
            lambda: ask_and_adopt(workspace),
        )
        self.sample = ui.button(
            "Try the sample",
            "A simulated neck with six contrasts.",
            lambda: self.state.run(
                "Copying the sample", lambda _: own_sample(SAMPLE_NAME), workspace.open
            ),
        )
        self.roles = ui.button(
            "Give images a role…",
            "Say which contrast or mask an image in the case's folder is, where its name does not.",
            self._give_roles,
        )
        self.cases = CaseList(workspace)
        self.doubts = SlicesToCheck(workspace)
        self.to_check = ui.folded("Slices to check", self.doubts)
        self.save_as = ui.button(
            "Save as a case…",
            "Copy the images and your work to a new folder.",
            lambda: ask_and_save_as(workspace),
        )
        self.recovered = ui.choice(
            f"Work that has no case folder is kept in {recovery_root()}.", lambda _: self.refresh()
        )
        self.recover = ui.button("Open", "Carry on with this work.", self._recover)
        self.discard = ui.button("Delete", "Delete this work for good.", self._discard)
        self.recovery = ui.folded(
            "Recovered work", self.recovered, ui.row(self.recover, self.discard)
        )
        self.arrange(
            self.open,
            ui.row(self.dicom, self.layers),
            ui.row(self.sample, self.save_as),
            self.roles,
            self.cases,
            self.to_check,
            self.recovery,
        )

    def refresh(self) -> None:
        session = self.state.session
        ui.require(self.save_as, self.lacking_case)
        self.cases.setVisible(self.state.study is not None)
        self.to_check.setVisible(self.state.study is not None)
        self.cases.refresh()
        self.roles.setVisible(bool(self.state.unused_images))
        open_folder = session and session.case.folder
        folders = {str(path): path.name for path in recovered_work() if path != open_folder}
        chosen = self.recovered.currentData()
        ui.set_options(
            self.recovered, folders, chosen if chosen in folders else next(iter(folders), None)
        )
        self.recovery.setText(f"Recovered work ({len(folders)})")
        self.recovery.setVisible(bool(folders))

    def _open(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose a case or a study"):
            self.workspace.open(folder)

    def _give_roles(self) -> None:
        if session := self.state.session:
            self.workspace.give_roles(session.case, self.state.unused_images)

    def _recover(self) -> None:
        folder = Path(self.recovered.currentData())
        adjust = partial(as_painted, has_axes=axes_in(self.workspace.viewer.layers) is not None)
        for path in [folder] if is_case(folder) else children(folder):
            open_path(self.workspace, path, adjust)

    def _discard(self) -> None:
        folder = Path(self.recovered.currentData())
        if dialogs.confirm(self, "Delete recovered work", f"Delete {folder.name} for good?"):
            self.state.run("Deleting", lambda _: discard(folder), lambda _: self.refresh())
