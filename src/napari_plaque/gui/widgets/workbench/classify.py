"""Choose a model, segment, and look at the probabilities."""

from napari_plaque.classify.model import Model
from napari_plaque.gui.widgets import dialogs as questions
from napari_plaque.gui.widgets.controls import button, choice, note, offer, require, row, tell
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.workspace import Workspace
from napari_plaque.store.models import load_model, starter_file
from napari_plaque.store.settings_file import STARTER
from napari_plaque.study.study_model import train_study_model

MODEL_FILES = "Plaque models (*.plaque);;All files (*)"
_PAINTED, _CURRENT, _BROWSE = "painted", "current", "browse"


class ClassifyPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        desk = self.desk
        self.model = choice(
            "What the tissue is learned from. Paint adapts any model.", self._choose
        )
        self.about = note()
        self.segment = button(
            "Segment", "Classify the wall of every artery. What you painted stays.", desk.segment
        )
        self.map = choice(
            "A map to lay over the image.", lambda key: desk.look(map=key, side_by_side=False)
        )
        self.flags = note()
        self.train = button(
            "Train on reviewed slices",
            "Build this study's model from the reviewed slices of all its cases.",
            self._train,
        )
        self.arrange(
            row("Model", self.model),
            self.about,
            self.segment,
            row("Show", self.map),
            self.flags,
            self.train,
        )

    def refresh(self) -> None:
        reading = self.desk.reading
        model, run = (reading.model, reading.segmentation) if reading else (None, None)
        options = {_PAINTED: "None: learn from paint", STARTER: "Starter (simulated data)"}
        current = STARTER if model else _PAINTED
        if model and model.source != starter_file():
            options[current := _CURRENT] = model.source.name if model.source else model.summary
        offer(self.model, options | {_BROWSE: "Choose a file…"}, current)
        about = "Paint two tissues or more in the Review step, and the rest is learned from them."
        if model:
            about = f"{model.summary}, on {', '.join(model.card.contrasts)}."
        self.about.setText(about)
        require(self.model, self.lacking_case)
        may_train = self.desk.study or (reading and reading.edits.reviewed is not None)
        unreviewed = None if may_train else "Mark a slice as reviewed first, in the Review step."
        require(self.train, self.lacking_case or unreviewed)
        require(self.segment, self.lacking_artery)
        maps = {"": "Tissue labels", "picture": "Tissue and confidence"}
        for label in run.labels if run else ():
            maps[str(label)] = f"Probability of {run and run.exam.settings.tissues[label]}"
        offer(self.map, maps, self.desk.view.map if self.desk.view.map in maps else "")
        require(self.map, None if run else "Segment first.")
        tell(self.flags, "\n".join(f"⚠ {flag.message}" for flag in (run.flags if run else ())))

    def _choose(self, key: str) -> None:
        source = key
        if key == _BROWSE:
            source = str(questions.ask_file(self, "Choose a model", MODEL_FILES) or "")
        if key == _PAINTED:
            self.desk.use_model(None)
        elif source and key != _CURRENT:
            self.desk.jobs.submit(
                "Reading the model", lambda _: load_model(source), self.desk.use_model
            )
        self.refresh()

    def _train(self) -> None:
        desk, reading = self.desk, self.desk.reading
        if reading is None or not self.workspace.autosave.flush():
            return
        folder = desk.study if desk.study and reading.case in desk.cases else reading.case.folder

        def done(model: Model) -> None:
            desk.use_model(model)
            if not desk.is_complaint:
                desk.say(
                    f"Saved {model.source and model.source.name} in {folder.name}: {model.summary}."
                )
                desk.refit()

        desk.say("")
        desk.jobs.submit(
            "Training", lambda progress: train_study_model(folder, True, progress), done
        )
