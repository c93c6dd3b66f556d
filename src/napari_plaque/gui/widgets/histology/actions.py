"""What the buttons do that takes more than one edit."""

from functools import partial

from napari_plaque.classify.model import Model
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.gui.widgets import dialogs as questions
from napari_plaque.gui.widgets.histology import text as words
from napari_plaque.gui.widgets.histology.display import Screen
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.study.histology.views import export_labels
from napari_plaque.study.study_model import train_study_model


def reconstruct(screen: Screen) -> None:
    """Afterwards the first flagged section shows, if there is one."""
    bench = screen.bench

    def show() -> None:
        flagged = [row.name for row in bench.rows if words.is_flagged(bench, row)]
        row = screen.row
        is_kept = not flagged or (row and row.on_slice is not None)
        if screen.is_attended:
            screen.set(name=screen.look.name if is_kept else flagged[0], on_section=True)

    bench.reconstruct(show)


def put_on_slice(screen: Screen) -> None:
    """In a neck, the section goes to the artery that shows."""
    bench, desk = screen.bench, screen.desk
    name, index, artery = screen.look.name, desk.slice, desk.artery

    def place() -> None:
        if (session := bench.session) and bench.edit(HistologySession.put_on_slice, name, index):
            is_neck = session.case.settings.protocol != "ex-vivo"
            if is_neck and artery and not session.edits.of(name).artery:
                bench.edit(HistologySession.choose_artery, artery.name)
            reconstruct(screen)

    if bench.has_old_mask:
        bench.load(place)
    else:
        place()


def export(screen: Screen, vessel: bool) -> None:
    desk, session, row = screen.desk, screen.bench.session, screen.row
    if not (session and row and (reading := desk.reading)):
        return
    name = f"{row.name} {'vessel' if vessel else 'tissue'} from MRI.geojson"
    path = questions.ask_new_path(
        screen.workspace.window,
        "Save labels for the slide",
        str(reading.case.results / name),
        "GeoJSON (*.geojson)",
    )
    if path is None:
        return
    path = (
        path
        if path.suffix.lower() in (".geojson", ".json")
        else path.with_name(f"{path.name}.geojson")
    )
    labels = Volume(reading.mask if vessel else reading.labels(), reading.exam.grid)
    names = VESSEL_PARTS if vessel else reading.exam.settings.tissues
    doubt = "" if row.trusted else f" The fit of {row.name} is in doubt, and so is their place."
    fork = session.fork()
    desk.jobs.submit(
        "Saving the labels",
        lambda _: export_labels(fork, row.name, labels, names, path),
        lambda _: desk.say(f"Saved {path}.{doubt}"),
    )


def train(screen: Screen) -> None:
    desk, reading = screen.desk, screen.desk.reading
    if reading is None or not screen.workspace.autosave.flush():
        return
    screen.bench.finish_saving()
    own = reading.case.label_file("truth")
    is_other = own is not None and own.parent != reading.case.results
    remark = (
        f" This case has its own {own.name}, which was used instead." if own and is_other else ""
    )

    def done(model: Model) -> None:
        screen.set(on_section=False, truth=False)
        desk.use_model(model)
        if not desk.is_complaint:
            desk.segment()
            name = model.source.name if model.source else "the model"
            desk.say(f"Saved {name} ({model.summary}), and segmented this case with it.{remark}")

    desk.say("")
    folder = desk.study or reading.case.folder
    desk.jobs.submit("Training", partial(train_study_model, folder, False), done)
