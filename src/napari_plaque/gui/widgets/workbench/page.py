"""What the pages share: their layout, and the buttons that pick a label or a tool."""

from collections.abc import Callable, Mapping
from functools import partial

from qtpy.QtWidgets import QPushButton, QVBoxLayout, QWidget

from napari_plaque.gui.widgets import ui
from napari_plaque.gui.workspace import Workspace

NO_CASE = "Open a case first."
NO_VESSEL = "Outline an artery first, in the Vessel step."


class Page(QWidget):
    """`refresh` is called while the page shows, whenever the case, view or slice changes."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.state = workspace, workspace.state

    def arrange(self, *parts: QWidget) -> None:
        layout = ui.column(*parts, holder=self).layout()
        assert isinstance(layout, QVBoxLayout)
        layout.addStretch()

    @property
    def lacking_case(self) -> str | None:
        return None if self.state.session else NO_CASE

    @property
    def lacking_artery(self) -> str | None:
        return self.lacking_case or (None if self.state.artery else NO_VESSEL)

    def refresh(self) -> None:
        raise NotImplementedError

    def _refresh_if_shown(self) -> None:
        if self.isVisible():
            self.refresh()


class LabelButtons(QWidget):
    """One button per label, with its name and color."""

    def __init__(self, pick: Callable[[int], object]) -> None:
        super().__init__()
        self.buttons: dict[int, QPushButton] = {}
        self._pick = pick
        self._names: Mapping[int, str] = {}
        self._grid = QWidget()
        self._layout = ui.column(self._grid, holder=self).layout()

    def refresh(self, names: Mapping[int, str], colors: Mapping[int, str], current: int) -> None:
        if names != self._names and self._layout:
            self._names, self.buttons = names, {}
            for label, name in names.items():
                tip = f"Paint and draw {name}. T picks the next."
                text = name.replace("&", "&&")
                self.buttons[label] = ui.button(
                    text, tip, partial(self._pick, label), checkable=True
                )
                self.buttons[label].setIcon(ui.swatch(colors[label]))
            old, self._grid = self._grid, ui.grid(self.buttons.values(), 2)
            self._layout.replaceWidget(old, self._grid)
            old.hide()
            old.deleteLater()
        for label, control in self.buttons.items():
            control.setChecked(label == current)


class ToolButtons(QWidget):
    """napari's own tools by name, each on the right layer, with undo and redo."""

    def __init__(self, workspace: Workspace, contours: str, erase_tip: str) -> None:
        super().__init__()
        self._workspace = workspace
        # A tool without a role works on the labels that are being edited.
        self._tools = {
            "Brush": ("", "paint", "Paint. [ and ] change the size; hold Space to pan."),
            "Fill": ("", "fill", "Click a region to give all of it the chosen label."),
            "Erase": ("", "erase", erase_tip),
            "Draw": (contours, "add_polygon_lasso", "Drag around a region to outline it."),
            "Drag": (contours, "direct", "Drag the points of a clicked contour, or press Delete."),
            "Look": ("", "pan_zoom", "Drag to pan, scroll to zoom."),
        }
        self.buttons = {
            name: ui.button(name, tip, partial(self.pick, name), checkable=True)
            for name, (_, _, tip) in self._tools.items()
        }
        self.undo = ui.button("Undo", "Take back the last edit (Ctrl+Z).", workspace.state.undo)
        self.redo = ui.button("Redo", "Do it again (Ctrl+Shift+Z).", workspace.state.redo)
        *tools, look = self.buttons.values()
        ui.column(ui.row(*tools[:3], self.undo), ui.row(*tools[3:], look, self.redo), holder=self)

    def pick(self, name: str) -> None:
        if case_view := self._workspace.case_view:
            role, mode, _ = self._tools[name]
            case_view.pick_tool(role or case_view.panels.edited_role, mode)
        self.refresh()

    def ensure_marking(self) -> None:
        """Whoever picks a label means to use it."""
        if self._current() not in ("Brush", "Fill", "Draw"):
            self.pick("Brush")

    def refresh(self) -> None:
        session, current = self._workspace.state.session, self._current()
        for name, control in self.buttons.items():
            control.setChecked(name == current)
            is_fluid = self._tools[name][0] and self._workspace.state.view.marking_fluid
            ui.require(
                control,
                NO_CASE if not session else "Fluid is marked by brush." if is_fluid else None,
            )
        ui.require(self.undo, None if session and session.history.can_undo else "Nothing to undo.")
        ui.require(self.redo, None if session and session.history.can_redo else "Nothing to redo.")

    def _current(self) -> str | None:
        if (case_view := self._workspace.case_view) is None or case_view.state.view.armed:
            return None
        panels, active = case_view.panels, case_view.viewer.layers.selection.active
        for name, (role, mode, _) in self._tools.items():
            if (
                active
                and active.mode == mode
                and active is panels.layer_for(role or panels.edited_role)
            ):
                return name
        return None
