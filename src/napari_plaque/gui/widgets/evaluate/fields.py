"""The choices that scoring and training have in common."""

from collections.abc import Callable
from pathlib import Path

from magicgui.widgets import Container, FloatSpinBox
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_plaque.classify.engelen_features import GROUPS
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.controls import (
    check_box,
    choice,
    column,
    grid,
    ignore_wheel,
    require,
    set_options,
    text_label,
)
from napari_plaque.study.training import DISCRIMINANTS, MAX_EROSION_MM, TrainingOptions

METHOD_TIPS = {
    "context": "The default: learns from each voxel's surroundings in the wall.",
    "mepps": "Liu's method: intensities, and the place in the wall.",
    "parzen": "Liu's densities, from intensities alone.",
    "gaussian": "One Gaussian for each tissue, from intensities alone.",
    "lda": "van Engelen's linear discriminant.",
    "qda": "van Engelen's quadratic discriminant.",
}
GROUP_TIPS = {
    "original": "The normalized images.",
    "smoothed": "The images, smoothed at three scales.",
    "gradient": "The gradient magnitude of each smoothed image, per mm.",
    "laplacian": "The Laplacian of each smoothed image, per mm².",
    "distances": "The distances to the lumen and to the outer wall, in mm.",
}
_USUAL, _CHOSEN, _BROWSE = "usual", "chosen", "browse"


class StudyChoice:
    """`path` is a folder that the user chose, or else the usual one."""

    def __init__(self, tip: str, changed: Callable[[], object]) -> None:
        self.box, self._changed = choice(tip, self._choose), changed
        self._usual: Path | None = None
        self._chosen: Path | None = None

    @property
    def path(self) -> Path | None:
        return self._chosen or self._usual

    def refresh(self, usual: Path | None, without: str) -> None:
        self._usual = usual
        options = {_USUAL: f"{usual.name} (open)" if usual else without}
        options |= {_CHOSEN: self._chosen.name} if self._chosen else {}
        set_options(self.box, options | {_BROWSE: "Choose a folder…"}, [*options][-1])

    def _choose(self, key: str) -> None:
        if key == _BROWSE:
            self._chosen = dialogs.ask_folder(self.box, "Choose a study") or self._chosen
        elif key == _USUAL:
            self._chosen = None
        self._changed()


class OptionFields(QWidget):
    def __init__(self, changed: Callable[[], object]) -> None:
        super().__init__()
        self._takes_groups = False
        self.groups = {x: check_box(x, GROUP_TIPS[x], lambda _: changed()) for x in GROUPS}
        for box in self.groups.values():
            box.setChecked(True)
        self.erosion = FloatSpinBox(
            label="Erosion (mm)",
            max=MAX_EROSION_MM,
            step=0.1,
            tooltip="Erode the training truth by a ball this wide. van Engelen uses 0.5 mm.",
        )
        self.sample = FloatSpinBox(
            label="Sample (%)",
            value=100,
            min=0.01,
            max=100,
            tooltip="The share of the voxels to train on. van Engelen uses 1%.",
        )
        self._numbers = Container(widgets=[self.erosion, self.sample])
        self._numbers.margins = (0, 0, 0, 0)
        for number in self._numbers:
            ignore_wheel(number.native)
        groups = grid(self.groups.values(), 3)
        column(self._numbers.native, text_label("Features of lda and qda"), groups, holder=self)

    @property
    def lacking(self) -> str | None:
        return "Tick a group of features." if self._takes_groups and not self._ticked() else None

    def refresh(self, methods: list[str]) -> None:
        self._takes_groups = not set(methods).isdisjoint(DISCRIMINANTS)
        for box in self.groups.values():
            require(box, None if self._takes_groups else "Only lda and qda take these features.")

    def value(self) -> TrainingOptions:
        is_narrowed = self._takes_groups and len(self._ticked()) < len(GROUPS)
        share = round(self.sample.value / 100, 4)
        return TrainingOptions(self._ticked() if is_narrowed else None, self.erosion.value, share)

    def _ticked(self) -> list[str]:
        return [group for group, box in self.groups.items() if box.isChecked()]


def form(fields: dict[str, QWidget]) -> QWidget:
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, field in fields.items():
        layout.addRow(name, field)
    return holder
