"""van Engelen's features of the open case, one at a time as a layer."""

from functools import partial

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_plaque.core.progress import Progress
from napari_plaque.gui.layers.geometry import LayerData, on_case
from napari_plaque.gui.layers.overlays import Overlay
from napari_plaque.gui.widgets.controls import choice, column, require, set_options, text_label
from napari_plaque.gui.widgets.evaluate.fields import GROUP_TIPS, form
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.display import gray_window
from napari_plaque.session.case_session import CaseSession
from napari_plaque.study.features import feature_map, feature_names

_JOB = "Computing the feature"


class FeatureView(QWidget):
    """The layer follows the outline and the alignment while it is visible."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._state, self.overlay = workspace.state, Overlay.named(workspace, "feature")
        self._group, self._name = "", ""
        self._sources: tuple[object, ...] = ()
        self.group = choice("The kind of feature to lay over the wall.", self._choose_group)
        self.name = choice("The contrast and the scale.", self._choose)
        fields = form({"Group": self.group, "Feature": self.name})
        column(text_label("van Engelen's features of the open case"), fields, holder=self)
        self.overlay.toggled.connect(self.refresh)
        workspace.viewer.layers.events.removed.connect(self._notice_removal)

    def refresh(self) -> None:
        session, layer = self._state.session, self.overlay.layer
        if not self._sources or session is not self._sources[0]:
            self._group, self._name, self._sources = "", "", ()
        set_options(self.group, {"": "None", **{each: each for each in GROUP_TIPS}}, self._group)
        set_options(self.name, {name: name for name in self._names(self._group)}, self._name)
        lacking = None if session and session.arteries else "Open a case with an outlined artery."
        require(self.group, lacking)
        require(self.name, lacking or (None if self._group else "Choose a group."))
        is_outdated = [*map(id, self._sources)] != [*map(id, self._made_from())]
        if self._name and is_outdated and layer is not None and layer.visible:
            self._choose(self._name)

    def _made_from(self) -> tuple[object, ...]:
        if (session := self._state.session) is None:
            return ()
        edits = session.edits
        return session, session.model, edits.vessel, edits.fluid, edits.notes

    def _names(self, group: str) -> list[str]:
        if (session := self._state.session) is None:
            return []
        exam = session.exam
        contrasts = session.model.card.contrasts if session.model else exam.images
        return feature_names([name for name in contrasts if exam.find(name)], [group])

    def _choose_group(self, group: str) -> None:
        """The contrast and the scale stay, where the new group has them."""
        names, alike = self._names(group), self._name.replace(f" {self._group} ", f" {group} ")
        self._group = group
        self._choose(alike if alike in names else next(iter(names), ""))

    def _choose(self, name: str) -> None:
        state, session = self._state, self._state.session
        self._name, self._sources = name, self._made_from()
        state.jobs.cancel(_JOB)
        if session and session.arteries and name:

            def show(made: LayerData) -> None:
                if session is state.session:
                    state.set_view(side_by_side=False)
                    self.overlay.show(made)

            state.jobs.submit(_JOB, partial(_feature_layer, session, name), show, key=_JOB)
        else:
            self.overlay.remove()
        self.refresh()

    def _notice_removal(self) -> None:
        if self._name and self.overlay.layer is None:
            self._sources = ()
            self.refresh()


def _feature_layer(session: CaseSession, name: str, progress: Progress) -> LayerData:
    _, arteries = session.run(False, progress.part(0, 0.7))
    values = feature_map(arteries, name, progress.part(0.7, 1))
    window = gray_window(values[np.isfinite(values)])
    style = {"colormap": "viridis", "contrast_limits": window, "rgb": False}
    return values, {"name": f"feature: {name}", **style, **on_case(session.exam)}, "image"
