"""The tab that learns a model from a study, and shows van Engelen's features as a layer."""

from functools import partial

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_plaque.classify.methods import DEFAULT_METHOD, METHODS
from napari_plaque.classify.model import Model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.layers.geometry import LayerData, on_case
from napari_plaque.gui.layers.overlays import Overlay
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.evaluate.tab import (
    GROUP_TIPS,
    METHOD_TIPS,
    OptionFields,
    StudyChoice,
    Tab,
    form,
)
from napari_plaque.gui.widgets.workbench.classify import MODEL_FILES
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.display import gray_window
from napari_plaque.pipeline.models import check_fit
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.models import load_model
from napari_plaque.study.features import feature_map, feature_names
from napari_plaque.study.study_model import free_model_path
from napari_plaque.study.training import describe_training, train

_JOB = "Computing the feature"


class TrainingTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model: Model | None = None
        self.study = StudyChoice("Cases with truth or reviewed slices.", self.refresh)
        self.method = ui.choice("The classifier to train.", lambda _: self.refresh())
        ui.set_options(self.method, [*METHODS], DEFAULT_METHOD)
        self.reviewed_only = ui.check_box(
            "Reviewed slices only", "Leave the cases' truth files out.", lambda _: None
        )
        self.options = OptionFields(self.refresh)
        self.advanced = ui.folded("Advanced", self.reviewed_only, self.options)
        self.run = ui.button(
            "Train and save…", "Learn from the study's truth and reviewed slices.", self._train
        )
        self.use = ui.button(
            "Use for the open case", "Segment it with this model. Your paint stays.", self._use
        )
        self.about_method, self.about = ui.label(), ui.label()
        self.features = FeatureView(workspace)
        self.features.setContentsMargins(0, 14, 0, 0)
        fields = form({"Study": self.study.box, "Method": self.method})
        self.arrange(
            fields, self.about_method, self.advanced, self.run, self.about, self.use, self.features
        )

    def refresh(self) -> None:
        session, method = self.state.session, self.method.currentData()
        usual = self.state.study or (session.case.folder if session else None)
        self.study.refresh(usual, "No study is open")
        self.about_method.setText(METHOD_TIPS[method])
        self.options.refresh([method])
        lacking = self.options.lacking if self.study.path else "Open a study, or choose one above."
        ui.require(self.run, self.busy or lacking)
        ui.require(self.use, self._unfit())
        ui.set_text(self.about, describe_training(self.model) if self.model else "")
        self.features.refresh()

    def _unfit(self) -> str | None:
        if self.model is None or self.state.session is None:
            return "Open a case first." if self.model else "Train a model first."
        try:
            check_fit(self.state.session.exam, self.model)
        except PlaqueError as error:
            return str(error)
        return "The open case uses it." if self.state.session.model is self.model else None

    def _train(self) -> None:
        if (study := self.study.path) is None:
            return
        path = dialogs.ask_new_path(
            self, "Save the model", str(free_model_path(study)), MODEL_FILES
        )
        if path is None:
            return
        method, options = self.method.currentData(), self.options.value()
        reviewed_only = self.reviewed_only.isChecked()

        def work(progress: Progress) -> Model:
            model = train(
                study, method, reviewed_only=reviewed_only, options=options, progress=progress
            )
            progress.report(1)
            model.save(path)
            return load_model(path)

        self.start("Training", work, self._keep)

    def _keep(self, model: Model) -> None:
        self.model = model
        self.state.show_message(f"Saved {model.source}")
        self.refresh()

    def _use(self) -> None:
        self.state.use_model(self.model)
        if not self.state.is_error:
            self.state.segment()


class FeatureView(QWidget):
    """The layer follows the outline and the alignment while it is visible."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._state, self.overlay = workspace.state, Overlay.named(workspace, "feature")
        self._group, self._name = "", ""
        self._sources: tuple[object, ...] = ()
        self.group = ui.choice("The kind of feature to lay over the wall.", self._choose_group)
        self.name = ui.choice("The contrast and the scale.", self._choose)
        fields = form({"Group": self.group, "Feature": self.name})
        ui.column(ui.label("van Engelen's features of the open case"), fields, holder=self)
        self.overlay.toggled.connect(self.refresh)
        workspace.viewer.layers.events.removed.connect(self._notice_removal)

    def refresh(self) -> None:
        session, layer = self._state.session, self.overlay.layer
        if not self._sources or session is not self._sources[0]:
            self._group, self._name, self._sources = "", "", ()
        ui.set_options(self.group, {"": "None", **{each: each for each in GROUP_TIPS}}, self._group)
        ui.set_options(self.name, self._names(self._group), self._name)
        lacking = None if session and session.arteries else "Open a case with an outlined artery."
        ui.require(self.group, lacking)
        ui.require(self.name, lacking or (None if self._group else "Choose a group."))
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
