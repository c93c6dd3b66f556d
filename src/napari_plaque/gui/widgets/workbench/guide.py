"""What is done in the open case, and what comes next."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from napari.layers import Image

from napari_plaque.gui.state import actions
from napari_plaque.gui.state.navigation import following, next_doubtful_slice
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.unsaved_layers import ask_and_adopt, unsaved_layers
from napari_plaque.gui.workspace import Workspace
from napari_plaque.session.review import review_counts
from napari_plaque.store.view import Step


class Advice(NamedTuple):
    """A line of text, and perhaps a button that acts on it."""

    text: str
    button: str = ""
    action: Callable[[], object] = lambda: None


def finished_steps(workspace: Workspace) -> set[Step]:
    if (session := workspace.state.session) is None:
        return set()
    done, total = review_counts(session.arteries, session.edits)
    states: dict[Step, object] = {
        "Open": True,
        "Vessel": total,
        "Prepare": session.prepared,
        "Classify": session.has_result,
        "Review": total and done == total,
    }
    return {step for step, is_done in states.items() if is_done}


def next_step(workspace: Workspace) -> Advice:
    state, session = workspace.state, workspace.state.session
    if session is None and unsaved_layers(workspace, Image):
        return Advice(
            "Next: work on these images.", "Use layers", partial(ask_and_adopt, workspace)
        )
    if session is None:
        return Advice("Next: open a case, or drop a case or images on the window.")
    if state.view.armed == "trace":
        is_specimen = session.exam.settings.protocol == "ex-vivo"
        return Advice(f"Next: click in the {'specimen' if is_specimen else 'lumen of an artery'}.")
    done, total = review_counts(session.arteries, session.edits)
    if not total:
        return Advice("Next: outline the vessel.", "Trace", partial(_trace, workspace))
    if not session.has_result and session.model:
        return Advice("Next: classify the wall.", "Segment", state.segment)
    if not session.has_result:
        return Advice(
            "Next: paint two tissues, or choose a model under Classify.",
            "Paint",
            partial(_paint, workspace),
        )
    if (changes := session.outdated_by()) and not state.jobs.is_busy:
        return Advice(
            f"Results are stale: {' and '.join(changes)} changed.", "Segment", state.segment
        )
    if done < total:
        return Advice(
            f"Next: review. {done} of {total} slices done.",
            "Next slice",
            partial(_review, workspace),
        )
    if len(state.cases) > 1:
        return Advice("All slices are reviewed.", "Next case", partial(next_case, workspace))
    return Advice("All slices are reviewed.", "Measure", partial(state.set_view, step="Measure"))


def ask_and_save_as(workspace: Workspace) -> None:
    if folder := dialogs.ask_new_path(workspace.window, "Name the new case folder", "case"):
        workspace.save_as(folder)


def warning(workspace: Workspace) -> Advice | None:
    """What threatens the work or its result, if anything does."""
    session = workspace.state.session
    if workspace.autosave.problem:
        save_as = partial(ask_and_save_as, workspace)
        return Advice(workspace.autosave.problem, "Save as…" * bool(session), save_as)
    if session and session.changed_on_disk():
        return Advice(
            "Images, settings, edits or the model have changed on disk.", "Reload", workspace.reopen
        )
    return None


def next_case(workspace: Workspace) -> None:
    if session := workspace.state.session:
        workspace.open_case(following(workspace.state.cases, session.case))


def _trace(workspace: Workspace) -> None:
    workspace.state.set_view(step="Vessel")
    actions.await_click(workspace.state)


def _paint(workspace: Workspace) -> None:
    workspace.state.set_view(step="Review")
    if workspace.case_view:
        workspace.case_view.pick_tool("tissue", "paint")


def _review(workspace: Workspace) -> None:
    workspace.state.set_view(step="Review")
    next_doubtful_slice(workspace.state)
