"""Choose a model, segment, and look at the probabilities."""

from functools import partial

from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.workspace import Workspace
from napari_plaque.store.models import starter_file
from napari_plaque.store.settings_file import STARTER
from napari_plaque.study.study_model import Retrained, train_study_model

MODEL_FILES = "Plaque models (*.plaque);;All files (*)"
_PAINTED, _CURRENT, _BROWSE = "painted", "current", "browse"


class ClassifyPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        state = self.state
        self.model = ui.choice(
            "What the tissue is learned from. Paint adapts any model.", self._choose
        )
        self.about = ui.label()
        self.segment = ui.button(
            "Segment", "Classify the wall of every artery. What you painted stays.", state.segment
        )
        self.map = ui.choice(
            "A map to lay over the image.", lambda key: state.set_view(map=key, side_by_side=False)
        )
        self.flags = ui.label()
        self.train = ui.button(
            "Train on reviewed slices",
            "Build this study's model from the reviewed slices of all its cases. "
            "It replaces the model in use only if it does better on slices that it has not seen.",
            partial(retrain, workspace, True),
        )
        self.arrange(
            ui.row("Model", self.model),
            self.about,
            self.segment,
            ui.row("Show", self.map),
            self.flags,
            self.train,
        )

    def refresh(self) -> None:
        session = self.state.session
        model, run = (session.model, session.segmentation) if session else (None, None)
        options = {_PAINTED: "None: learn from paint", STARTER: "Starter (simulated data)"}
        current = STARTER if model else _PAINTED
        if model and model.source != starter_file():
            options[current := _CURRENT] = model.source.name if model.source else model.summary
        ui.set_options(self.model, options | {_BROWSE: "Choose a file…"}, current)
        about = "Paint two tissues or more in the Review step, and the rest is learned from them."
        if model:
            about = f"{model.summary}, on {', '.join(model.card.contrasts)}."
        self.about.setText(about)
        ui.require(self.model, self.lacking_case)
        may_train = self.state.study or (session and session.edits.reviewed is not None)
        unreviewed = None if may_train else "Mark a slice as reviewed first, in the Review step."
        ui.require(self.train, self.lacking_case or unreviewed)
        ui.require(self.segment, self.lacking_artery)
        maps = {"": "Tissue labels", "picture": "Tissue and confidence"}
        for label in run.labels if run else ():
            maps[str(label)] = f"Probability of {run and run.exam.settings.tissues[label]}"
        ui.set_options(self.map, maps, self.state.view.map if self.state.view.map in maps else "")
        ui.require(self.map, None if run else "Segment first.")
        ui.set_text(
            self.flags, "\n".join(f"⚠ {flag.message}" for flag in (run.flags if run else ()))
        )

    def _choose(self, key: str) -> None:
        source = key
        if key == _BROWSE:
            source = str(dialogs.ask_file(self, "Choose a model", MODEL_FILES) or "")
        if key == _PAINTED:
            self.state.use_model(None)
        elif source and key != _CURRENT:
            self.state.load_model(source)
        self.refresh()


def retrain(workspace: Workspace, reviewed_only: bool, remark: str = "") -> None:
    """Train the study's model, and segment with it if it is better than the one in use."""
    state, session = workspace.state, workspace.state.session
    if session is None:
        return

    def done(found: Retrained) -> None:
        if found.is_adopted:
            state.use_model(found.model)
        if not state.is_error:
            if found.is_adopted:
                (state.refit if reviewed_only else state.segment)()
            state.show_message(found.message + remark)

    folder = state.study if state.study and session.case in state.cases else session.case.folder
    work = partial(train_study_model, folder, reviewed_only, session.model)
    workspace.once_saved(partial(state.run, "Training", work, done))
