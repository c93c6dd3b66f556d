"""What is done in the open case, and what comes next."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from napari.layers import Image

from napari_plaque.gui.state import actions
from napari_plaque.gui.state.navigation import following, next_doubtful_slice
from napari_plaque.gui.state.view import Step
from napari_plaque.gui.widgets import dialogs as questions
from napari_plaque.gui.widgets.unsaved_layers import ask_and_adopt, loose_layers
from napari_plaque.gui.workspace import Workspace
from napari_plaque.session.review import review_counts


class Advice(NamedTuple):
    """A line of text, and perhaps a button that acts on it."""

    text: str
    button: str = ""
    action: Callable[[], object] = lambda: None


def finished_steps(workspace: Workspace) -> set[Step]:
    if (reading := workspace.desk.reading) is None:
        return set()
    done, total = review_counts(reading.arteries, reading.edits)
    states: dict[Step, object] = {
        "Open": True,
        "Vessel": total,
        "Prepare": reading.prepared,
        "Classify": reading.has_result,
        "Review": total and done == total,
    }
    return {step for step, is_done in states.items() if is_done}


def next_step(workspace: Workspace) -> Advice:
    desk, reading = workspace.desk, workspace.desk.reading
    if reading is None and loose_layers(workspace, Image):
        return Advice(
            "Next: work on these images.", "Use layers", partial(ask_and_adopt, workspace)
        )
    if reading is None:
        return Advice("Next: open a case, or drop a case or images on the window.")
    if desk.view.armed == "trace":
        is_specimen = reading.exam.settings.protocol == "ex-vivo"
        return Advice(f"Next: click in the {'specimen' if is_specimen else 'lumen of an artery'}.")
    done, total = review_counts(reading.arteries, reading.edits)
    if not total:
        return Advice("Next: outline the vessel.", "Trace", partial(_trace, workspace))
    if not reading.has_result and reading.model:
        return Advice("Next: classify the wall.", "Segment", desk.segment)
    if not reading.has_result:
        return Advice(
            "Next: paint two tissues, or choose a model under Classify.",
            "Paint",
            partial(_paint, workspace),
        )
    if (changes := reading.outdated_by()) and not desk.jobs.is_busy:
        return Advice(
            f"Results are stale: {' and '.join(changes)} changed.", "Segment", desk.segment
        )
    if done < total:
        return Advice(
            f"Next: review. {done} of {total} slices done.",
            "Next slice",
            partial(_review, workspace),
        )
    if len(desk.cases) > 1:
        return Advice("All slices are reviewed.", "Next case", partial(next_case, workspace))
    return Advice("All slices are reviewed.", "Measure", partial(desk.look, step="Measure"))


def ask_and_save_as(workspace: Workspace) -> None:
    if folder := questions.ask_new_path(workspace.window, "Name the new case folder", "case"):
        workspace.save_as(folder)


def warning(workspace: Workspace) -> Advice | None:
    """What threatens the work or its result, if anything does."""
    reading = workspace.desk.reading
    if workspace.autosave.problem:
        save_as = partial(ask_and_save_as, workspace)
        return Advice(workspace.autosave.problem, "Save as…" * bool(reading), save_as)
    if reading and reading.changed_on_disk():
        return Advice("Images or settings have changed on disk.", "Reload", workspace.reopen)
    return None


def next_case(workspace: Workspace) -> None:
    if reading := workspace.desk.reading:
        workspace.open_case(following(workspace.desk.cases, reading.case))


def _trace(workspace: Workspace) -> None:
    workspace.desk.look(step="Vessel")
    if workspace.scene:
        workspace.scene.pick_tool("vessel", "pan_zoom")
    actions.await_click(workspace.desk)


def _paint(workspace: Workspace) -> None:
    workspace.desk.look(step="Review")
    if workspace.scene:
        workspace.scene.pick_tool("tissue", "paint")


def _review(workspace: Workspace) -> None:
    workspace.desk.look(step="Review")
    next_doubtful_slice(workspace.desk)
