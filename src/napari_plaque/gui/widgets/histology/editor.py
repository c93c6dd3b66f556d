"""From clicks and keys on a section to edits."""

from functools import partial

import numpy as np
from qtpy.QtCore import QObject

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.state.keys import REDO, UNDO
from napari_plaque.gui.state.navigation import following
from napari_plaque.gui.widgets.histology import messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.histology.mouse import SectionMouse
from napari_plaque.gui.widgets.histology.options import Tool
from napari_plaque.study.histology.session import HistologySession


class SectionEditor(QObject):
    def __init__(self, display: SectionDisplay) -> None:
        super().__init__(display)
        self.display, self.histology, self._overlay = display, display.histology, display.overlay
        # A place in the MRI is kept in patient mm, as a refit may move its picture meanwhile.
        self._begun: tuple[str, Floats, bool] | None = None
        mouse = SectionMouse(display.overlay)
        display.canvas.installEventFilter(mouse)
        mouse.clicked.connect(self._click)
        mouse.removed.connect(self._remove)
        mouse.drawn.connect(self._draw)
        mouse.erased.connect(self._erase)
        mouse.swiped.connect(self._swipe)
        display.changed.connect(self._refresh)
        self.histology.changed.connect(self._refresh)
        display.keys = {
            "Left": partial(display.step, -1),
            "Right": partial(display.step, 1),
            "C": lambda: display.set(
                backdrop=following(display.backdrops, display.options.backdrop)
            ),
            "O": lambda: display.set(outlines=not display.options.outlines),
            "G": lambda: display.set(mode="blend" if display.overlay.split else "side by side"),
            "Escape": lambda: display.set(tool=None),
            UNDO: self.undo,
            REDO: self.redo,
        }

    def pick(self, tool: Tool) -> None:
        """Take up a tool, or put it down."""
        options = self.display.options
        if tool == options.tool:
            self.display.set(tool=None)
        else:
            mode = "side by side" if tool == "landmarks" else options.mode
            self.display.set(tool=tool, on_section=True, mode=mode)

    def undo(self) -> None:
        if self._begun:
            self._begun = None
            self._refresh()
        else:
            self.histology.state.undo()

    def redo(self) -> None:
        self.histology.state.redo()

    def _click(self, pixel: Floats, in_mri: bool) -> None:
        view, begun = self.display.view, self._begun
        if not view or not view.placement or self.display.options.tool != "landmarks":
            return
        if not self._overlay.split:
            # One picture lies over the other, so the order of the clicks says which is meant.
            in_mri = bool(begun and not begun[2])
        place = view.placement.to_mri([pixel])[0] if in_mri else pixel
        self._begun = view.name, place, in_mri
        if begun and begun[2] != in_mri:
            self._begun, pair = None, (begun[1], place) if in_mri else (place, begun[1])
            self.histology.edit(HistologySession.add_pair, view.name, *pair)
        self._refresh()

    def _remove(self, index: int) -> None:
        if view := self.display.view:
            if index < len(view.file_pairs):
                self.histology.state.show_error(
                    f"This landmark is in the file {view.name}.csv. Edit it there."
                )
            else:
                self.histology.edit(
                    HistologySession.remove_pair, view.name, index - len(view.file_pairs)
                )

    def _draw(self, pixels: Floats) -> None:
        if view := self.display.view:
            self.histology.edit(
                HistologySession.add_outline, view.name, self.display.options.label, pixels
            )

    def _erase(self, pixel: Floats) -> None:
        if view := self.display.view:
            self.histology.edit(HistologySession.remove_outline, view.name, pixel)

    def _swipe(self, amount: float) -> None:
        self.display.set(amount=amount)

    def _refresh(self) -> None:
        view, options, overlay = self.display.view, self.display.options, self._overlay
        if self._begun and (options.tool != "landmarks" or not view or view.name != self._begun[0]):
            self._begun = None
        if view is None or (sections := self.histology.sections) is None:
            return
        overlay.pairs, overlay.begun = np.zeros((0, 2, 2)), None
        if placement := view.placement:
            pairs = np.reshape([*view.file_pairs, *sections.edits.of(view.name).pairs], (-1, 5))
            if len(pairs):
                overlay.pairs = np.stack([pairs[:, :2], placement.to_section(pairs[:, 2:])], axis=1)
            if self._begun:
                _, place, in_mri = self._begun
                overlay.begun = placement.to_section([place])[0] if in_mri else place, in_mri
        overlay.caption = messages.caption(self.histology, view, options)
        overlay.hint = messages.hint(options, view, self._begun[2] if self._begun else None)
        overlay.update()
