"""What the buttons do that takes more than one edit."""

from collections.abc import Callable
from functools import partial

from napari_plaque.classify.model import Model
from napari_plaque.core.label_names import UnknownNames
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.histology import messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.histology.files import outline_colors
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.study.histology.views import export_labels
from napari_plaque.study.study_model import train_study_model


def load(display: SectionDisplay, then: Callable[[], object] = lambda: None) -> None:
    display.workspace.once_saved(partial(display.histology.load, then, partial(_failed, display)))


def _failed(display: SectionDisplay, error: Exception) -> None:
    session = display.state.session
    if session and isinstance(error, UnknownNames):
        meanings = [*outline_colors(session.case.settings.tissues), "artifact"]
        if answers := dialogs.ask_meanings(display.workspace.window, error.names, meanings):
            update_settings(session.case.settings_file, {"labels": answers})
            display.workspace.reopen()
            return
    if not display.histology.problem:
        display.state.jobs.show_error(error)


def reconstruct(display: SectionDisplay) -> None:
    """Afterwards the first flagged section shows, if there is one."""
    histology = display.histology

    def show() -> None:
        flagged = [row.name for row in histology.rows if messages.is_flagged(histology, row)]
        row = display.row
        is_kept = not flagged or (row and row.on_slice is not None)
        if display.is_visible:
            display.set(name=display.options.name if is_kept else flagged[0], on_section=True)

    display.workspace.once_saved(partial(histology.reconstruct, show, partial(_failed, display)))


def put_on_slice(display: SectionDisplay) -> None:
    """In a neck, the section goes to the artery that shows."""
    histology, state = display.histology, display.state
    name, index, artery = display.options.name, state.slice, state.artery

    def place() -> None:
        if (sections := histology.sections) and histology.edit(
            HistologySession.put_on_slice, name, index
        ):
            is_neck = sections.case.settings.protocol != "ex-vivo"
            if is_neck and artery and not sections.edits.of(name).artery:
                histology.edit(HistologySession.choose_artery, artery.name)
            reconstruct(display)

    if histology.has_old_mask:
        load(display, place)
    else:
        place()


def export(display: SectionDisplay, vessel: bool) -> None:
    state, sections, row = display.state, display.histology.sections, display.row
    if not (sections and row and (session := state.session)):
        return
    name = f"{row.name} {'vessel' if vessel else 'tissue'} from MRI.geojson"
    path = dialogs.ask_new_path(
        display.workspace.window,
        "Save labels for the slide",
        str(session.case.results / name),
        "GeoJSON (*.geojson)",
    )
    if path is None:
        return
    path = (
        path
        if path.suffix.lower() in (".geojson", ".json")
        else path.with_name(f"{path.name}.geojson")
    )
    labels = Volume(session.mask if vessel else session.labels(), session.exam.grid)
    names = VESSEL_PARTS if vessel else session.exam.settings.tissues
    doubt = "" if row.trusted else f" The fit of {row.name} is in doubt, and so is their place."
    fork = sections.fork()
    state.jobs.submit(
        "Saving the labels",
        lambda _: export_labels(fork, row.name, labels, names, path),
        lambda _: state.show_message(f"Saved {path}.{doubt}"),
    )


def train(display: SectionDisplay) -> None:
    state, session = display.state, display.state.session
    if session is None or not display.workspace.autosave.flush():
        return

    own = session.case.label_file("truth")
    is_other = own is not None and own.parent != session.case.results
    remark = (
        f" This case has its own {own.name}, which was used instead." if own and is_other else ""
    )

    def done(model: Model) -> None:
        display.set(on_section=False, truth=False)
        state.use_model(model)
        if not state.is_error:
            state.segment()
            name = model.source.name if model.source else "the model"
            state.show_message(
                f"Saved {name} ({model.summary}), and segmented this case with it.{remark}"
            )

    state.show_message("")
    folder = state.study or session.case.folder
    state.jobs.submit("Training", partial(train_study_model, folder, False), done)
