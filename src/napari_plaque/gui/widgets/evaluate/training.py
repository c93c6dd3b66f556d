"""The tab that learns a model from a study."""

from napari_plaque.classify.methods import DEFAULT_METHOD, METHODS
from napari_plaque.classify.model import Model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.controls import (
    button,
    check_box,
    choice,
    folded,
    require,
    set_options,
    set_text,
    text_label,
)
from napari_plaque.gui.widgets.evaluate.features import FeatureView
from napari_plaque.gui.widgets.evaluate.fields import METHOD_TIPS, OptionFields, StudyChoice, form
from napari_plaque.gui.widgets.evaluate.tab import Tab
from napari_plaque.gui.widgets.workbench.classify import MODEL_FILES
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.models import check_fit
from napari_plaque.store.models import load_model
from napari_plaque.study.study_model import free_model_path
from napari_plaque.study.training import describe_training, train


class TrainingTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model: Model | None = None
        self.study = StudyChoice("Cases with truth or reviewed slices.", self.refresh)
        self.method = choice("The classifier to train.", lambda _: self.refresh())
        set_options(self.method, {name: name for name in METHODS}, DEFAULT_METHOD)
        self.reviewed_only = check_box(
            "Reviewed slices only", "Leave the cases' truth files out.", lambda _: None
        )
        self.options = OptionFields(self.refresh)
        self.advanced = folded("Advanced", self.reviewed_only, self.options)
        self.run = button(
            "Train and save…", "Learn from the study's truth and reviewed slices.", self._train
        )
        self.use = button(
            "Use for the open case", "Segment it with this model. Your paint stays.", self._use
        )
        self.about_method, self.about = text_label(), text_label()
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
        require(self.run, self.busy or lacking)
        require(self.use, self._unfit())
        set_text(self.about, describe_training(self.model) if self.model else "")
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
