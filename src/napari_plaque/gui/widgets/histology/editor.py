"""From clicks and keys on a section to edits."""

from functools import partial

import numpy as np
from qtpy.QtCore import QObject

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.state.navigation import following
from napari_plaque.gui.widgets.histology import text as words
from napari_plaque.gui.widgets.histology.display import Screen
from napari_plaque.gui.widgets.histology.mouse import Pointer
from napari_plaque.gui.widgets.histology.options import Tool
from napari_plaque.study.histology.session import HistologySession


class Marking(QObject):
    def __init__(self, screen: Screen) -> None:
        super().__init__(screen)
        self.screen, self.bench, self._glass = screen, screen.bench, screen.glass
        # A place in the MRI is kept in patient mm, as a refit may move its picture meanwhile.
        self._begun: tuple[str, Floats, bool] | None = None
        pointer = Pointer(screen.glass)
        screen.canvas.installEventFilter(pointer)
        pointer.clicked.connect(self._click)
        pointer.removed.connect(self._remove)
        pointer.drawn.connect(self._draw)
        pointer.erased.connect(self._erase)
        pointer.swiped.connect(self._swipe)
        screen.changed.connect(self._refresh)
        self.bench.changed.connect(self._refresh)
        screen.keys = {
            "Left": partial(screen.step, -1),
            "Right": partial(screen.step, 1),
            "C": lambda: screen.set(backdrop=following(screen.backdrops, screen.look.backdrop)),
            "O": lambda: screen.set(outlines=not screen.look.outlines),
            "G": lambda: screen.set(mode="blend" if screen.glass.split else "side by side"),
            "Escape": lambda: screen.set(tool=None),
            "Control-Z": self.undo,
            "Control-Shift-Z": self.redo,
        }

    def pick(self, tool: Tool) -> None:
        """Take up a tool, or put it down."""
        look = self.screen.look
        if tool == look.tool:
            self.screen.set(tool=None)
        else:
            mode = "side by side" if tool == "landmarks" else look.mode
            self.screen.set(tool=tool, on_section=True, mode=mode)

    def undo(self) -> None:
        if self._begun:
            self._begun = None
            self._refresh()
        else:
            self.bench.edit(HistologySession.undo)

    def redo(self) -> None:
        self.bench.edit(HistologySession.redo)

    def _click(self, pixel: Floats, in_mri: bool) -> None:
        view, begun = self.screen.view, self._begun
        if not view or not view.placement or self.screen.look.tool != "landmarks":
            return
        if not self._glass.split:
            # One picture lies over the other, so the order of the clicks says which is meant.
            in_mri = bool(begun and not begun[2])
        place = view.placement.to_mri([pixel])[0] if in_mri else pixel
        self._begun = view.name, place, in_mri
        if begun and begun[2] != in_mri:
            self._begun, pair = None, (begun[1], place) if in_mri else (place, begun[1])
            self.bench.edit(HistologySession.add_pair, view.name, *pair)
        self._refresh()

    def _remove(self, index: int) -> None:
        if view := self.screen.view:
            if index < len(view.file_pairs):
                self.bench.desk.complain(
                    f"This landmark is in the file {view.name}.csv. Edit it there."
                )
            else:
                self.bench.edit(
                    HistologySession.remove_pair, view.name, index - len(view.file_pairs)
                )

    def _draw(self, pixels: Floats) -> None:
        if view := self.screen.view:
            self.bench.edit(HistologySession.add_outline, view.name, self.screen.look.label, pixels)

    def _erase(self, pixel: Floats) -> None:
        if view := self.screen.view:
            self.bench.edit(HistologySession.remove_outline, view.name, pixel)

    def _swipe(self, amount: float) -> None:
        self.screen.set(amount=amount)

    def _refresh(self) -> None:
        view, look, glass = self.screen.view, self.screen.look, self._glass
        if self._begun and (look.tool != "landmarks" or not view or view.name != self._begun[0]):
            self._begun = None
        if view is None or (session := self.bench.session) is None:
            return
        glass.pairs, glass.begun = np.zeros((0, 2, 2)), None
        if placement := view.placement:
            pairs = np.reshape([*view.file_pairs, *session.edits.of(view.name).pairs], (-1, 5))
            if len(pairs):
                glass.pairs = np.stack([pairs[:, :2], placement.to_section(pairs[:, 2:])], axis=1)
            if self._begun:
                _, place, in_mri = self._begun
                glass.begun = placement.to_section([place])[0] if in_mri else place, in_mri
        glass.caption = words.caption(self.bench, view, look)
        glass.hint = words.hint(look, view, self._begun[2] if self._begun else None)
        glass.update()
