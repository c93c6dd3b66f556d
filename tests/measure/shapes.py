"""Vessels drawn from formulas, in mm."""

from dataclasses import replace

import numpy as np

from napari_plaque.core.grid import Grid
from napari_plaque.core.settings import parse_settings
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import write_volume
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.measuring.measurer import Measurer


class Scene:
    """`x`, `y` and `z` are patient coordinates; the first two are 0 near the middle of a slice."""

    def __init__(self, slices=3, pixel=(0.1, 0.1), size=24.0, step=2.0, shear=(0, 0)):
        shape = (slices, round(size / pixel[0]), round(size / pixel[1]))
        affine = Grid.axial(shape, (step, *pixel), (0.013 - size / 2, 0.027 - size / 2, 0)).affine
        affine = affine.copy()
        affine[0, :2] += shear[0] * step, shear[1] * pixel[0]
        self.grid = Grid(shape, affine)
        points = self.grid.map_indices_to_patient(np.moveaxis(np.indices(shape), 0, -1))
        self.x, self.y, self.z = np.moveaxis(points, -1, 0)
        self.index = np.indices(shape)[0]
        self.vessel = np.zeros(shape, np.uint8)
        self.tissue = np.zeros(shape, np.uint8)

    def disc(self, radius, x=0.0, y=0.0):
        return np.hypot(self.x - x, self.y - y) <= radius

    def sector(self, inner, outer, degrees, toward=0.0):
        turn = (np.degrees(np.arctan2(self.y, self.x)) - toward + 180) % 360 - 180
        return self.disc(outer) & ~self.disc(inner) & (np.abs(turn) <= degrees / 2)

    def draw(self, outer, lumen):
        self.vessel = np.where(lumen, 1, np.where(outer, 2, 0)).astype(np.uint8)
        self.tissue = (self.vessel == 2).astype(np.uint8)
        return self

    def ring(self, outer=5.0, lumen=3.0):
        return self.draw(self.disc(outer), self.disc(lumen))

    def fork(self, last_common=3):
        """The internal carotid lies behind, and is the larger branch."""
        above = self.index > last_common
        outer = np.where(above, self.disc(4, y=3.5) | self.disc(3, y=-3.2), self.disc(5))
        lumen = np.where(above, self.disc(2.5, y=3.5) | self.disc(2, y=-3.2), self.disc(3.5))
        return self.draw(outer, lumen)

    def measure(
        self, notes=None, slices=None, images=None, store=lambda volume: volume, **settings
    ):
        """`notes` are those of the artery, and `slices` those of its slices by number."""
        vessel = store(Volume(self.vessel, self.grid))
        extra = {name: store(Volume(data, self.grid)) for name, data in (images or {}).items()}
        exam = Exam({"T1": vessel, **extra}, vessel, parse_settings(settings))
        edits = Edits()
        arteries = edits.arteries(exam)
        said = edits.notes.with_artery(arteries[0], **(notes or {}))
        for index, values in (slices or {}).items():
            said = said.with_slice(arteries[0], index, **values)
        labels = exam.on_grid(store(Volume(self.tissue, self.grid)), "The labels")
        return Measurer(exam).measure(replace(edits, notes=said), arteries, labels)

    def save(self, folder, toml="", names=("T1", "vessel", "truth")):
        noise = np.random.default_rng(0).normal(100, 5, self.grid.shape)
        image = (noise + 40 * self.tissue - 80 * (self.vessel == 1)).astype(np.float32)
        for name in names:
            data = {"vessel": self.vessel, "truth": self.tissue}.get(name, image)
            write_volume(Volume(data, self.grid), folder / f"{name}.nii.gz")
        (folder / "case.toml").write_text(toml, encoding="utf-8")
        return folder
