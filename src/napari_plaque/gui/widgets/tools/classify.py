"""Classify the wall in any layers. They are copied into a case, so all of the Workbench applies."""

from collections.abc import Sequence
from pathlib import Path

import napari
import numpy as np
from magicgui.widgets import ComboBox, FileEdit, Select
from napari.layers import Image, Labels, Layer

from napari_plaque.classify.model import Model
from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import Preprocess, Settings
from napari_plaque.gui.layers.geometry import volume_of
from napari_plaque.gui.widgets.tools.tool import Tool
from napari_plaque.gui.widgets.unsaved_layers import adopt, unsaved_layers
from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.from_volumes import fingerprint, guess_contrast, is_taken_over
from napari_plaque.store.models import load_model
from napari_plaque.store.recovery import mark_spare
from napari_plaque.store.settings_file import STARTER

_MODELS = {"none: learn from paint": "", "starter (simulated data)": STARTER, "from a file": "file"}
_KINDS = {
    "in vivo": Settings(),
    "ex vivo": Settings(protocol="ex-vivo"),
    "signed or masked images": Settings(
        preprocess=Preprocess(align="none", bias="none", normalize="zscore")
    ),
}


class Classify(Tool):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self._adopted: tuple[Path, list[object]] | None = None
        self._seen: dict[str, LabelArray] = {}
        self.images = Select(
            label="Contrasts",
            choices=lambda _: [(each.name, each) for each in unsaved_layers(self.workspace, Image)],
            tooltip="One layer per contrast, named after it. With none selected, all are used.",
        )
        self.vessel, self.painted = (
            self.layer_choice(label, tip, self._is_unsaved_labels, optional)
            for label, tip, optional in (
                ("Vessel mask", "1 for lumen and 2 for wall.", False),
                ("Painted tissue", "Your own tissue labels. They win, and teach the rest.", True),
            )
        )
        self.model = ComboBox(
            label="Model", choices=[*_MODELS.items()], tooltip="What the tissue is learned from."
        )
        self.file = FileEdit(label="Model file", filter="*.plaque", tooltip="Made by training.")
        self.kind = ComboBox(
            label="Images are",
            choices=[*_KINDS],
            tooltip="How to prepare them when there is no model. A model brings its own way.",
        )
        self.model.changed.connect(self._offer_file)
        form = (self.images, self.vessel, self.painted, self.model, self.file)
        self.arrange(form, (self.kind,), "Segment", "Classify the wall. What you painted stays.")
        self._offer_file()

    def start(self) -> None:
        source = str(self.file.value) if self.model.value == "file" else self.model.value
        if not self.images.choices and self.state.session:
            self.state.segment()
        elif not self.images.choices or self.vessel.value is None:
            raise PlaqueError("Open the images and a vessel mask. To trace one, use the Workbench.")
        else:
            self.state.run(
                "Reading the model",
                lambda _: load_model(source) if source else None,
                self._classify,
            )

    def _classify(self, model: Model | None) -> None:
        chosen: Sequence[Layer] = self.images.value or self.images.choices
        images = {guess_contrast(layer.name): layer for layer in chosen}
        if len(images) < len(chosen):
            raise PlaqueError("Two of the layers are the same contrast. Select one of each.")
        settings = _KINDS[self.kind.value]
        if model:
            settings = Settings(protocol=model.card.protocol, tissues=model.card.tissues)
        self.ensure_sizes([*chosen, *(layer for _, layer in self._masks())])
        # The volumes say what is wrong with a layer before anything is copied.
        volumes = {name: volume_of(layer, self.viewer.layers) for name, layer in images.items()}
        inputs = [settings, *((name, fingerprint(volume)) for name, volume in volumes.items())]
        earlier = None
        vessel, painted, session = self.vessel.value, self.painted.value, self.state.session

        def segment() -> None:
            if now := self.state.session:
                if session and earlier and is_taken_over(session, earlier[1], now):
                    mark_spare(session.case.folder)
                self._adopted = (now.case.folder, inputs)
                self._seen = {role: self._on_grid(now, layer) for role, layer in self._masks()}
                self.state.use_model(model)
                if not self.state.is_error:
                    self.state.segment()

        if session and self._adopted and self._adopted[0] == session.case.folder:
            self._take_new_paint(session)
            if self._adopted[1] == inputs:
                segment()
                return
            edits, as_stored = session.edits, session.exam.as_stored
            vessel, earlier = as_stored(session.mask), (session.exam, edits)
            painted = None if edits.corrections is None else as_stored(edits.corrections)
        adopt(self.workspace, images, vessel, painted, settings, segment, earlier)

    def _take_new_paint(self, session: CaseSession) -> None:
        """What the user has changed in their own layers since the last run."""
        painters = {"vessel": editing.paint_vessel, "painted": editing.paint_tissue}
        for role, layer in self._masks():
            labels = self._on_grid(session, layer)
            if (voxels := np.nonzero(labels != self._seen.get(role, 0)))[0].size:
                self.state.edit(painters[role], voxels, labels[voxels])

    def _masks(self) -> list[tuple[str, Layer]]:
        chosen = {"vessel": self.vessel.value, "painted": self.painted.value}
        return [(role, layer) for role, layer in chosen.items() if layer is not None]

    def _on_grid(self, session: CaseSession, layer: Layer) -> LabelArray:
        return session.exam.on_grid(volume_of(layer, self.viewer.layers), f'"{layer.name}"')

    def _is_unsaved_labels(self, layer: Layer) -> bool:
        return layer in unsaved_layers(self.workspace, Labels)

    def _offer_file(self) -> None:
        self.file.visible = self.model.value == "file"
