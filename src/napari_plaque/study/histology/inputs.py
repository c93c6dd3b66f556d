"""A case's files and edits as the values that the registration takes, each read once."""

import threading
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.files import comparable_name
from napari_plaque.core.label_names import map_names
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import ARTIFACT, LUMEN, VESSEL_PARTS, WALL
from napari_plaque.core.volume import Volume
from napari_plaque.histology.microct import standardize
from napari_plaque.histology.mri_fields import MriFields, axes_around
from napari_plaque.histology.photographs import Photograph, stack_photographs, tie_to_photograph
from napari_plaque.histology.section import Area, Section, SectionImage
from napari_plaque.io.annotations.drawings import enclosed
from napari_plaque.io.outlines import Outline
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.section_edits import HistologyEdits, SectionEdits
from napari_plaque.register.engine import Raster, Transform
from napari_plaque.store.case import Case
from napari_plaque.store.folders import find_volume
from napari_plaque.study.histology.cut_numbers import cut_positions
from napari_plaque.study.histology.files import (
    Slide,
    follow_slides,
    list_slides,
    read_microct,
    volume_landmarks,
)

# Lumen and wall get numbers that no tissue can have.
_LUMEN, _WALL = -LUMEN, -WALL


class HistologyInputs:
    def __init__(self, case: Case, exam: Exam, edits: Edits) -> None:
        self.case, self._edits = case, edits
        self.slides = list_slides(case)
        followed = follow_slides(edits.histology, self.slides)
        for name, slide in self.slides.items():
            if (chosen := followed.of(name)).has_pixels:
                self.slides[name] = replace(slide, upright=chosen.upright)
        if not self.slides:
            raise PlaqueError(
                f"{case.folder} has no sections. Put their pictures into a folder named "
                "histology, numbered in cutting order: 01.tif, 02.tif and so on."
            )
        # A model may have brought in further contrasts, on which no fit is to depend.
        self.exam = replace(
            exam,
            images={name: exam.images[name] for name in map(exam.find, case.image_files()) if name},
        )
        self.vessel = Volume(self._edits.mask(self.exam), self.exam.grid)
        self.microct_file = find_volume(case.folder, "microct")
        self._overviews: dict[Slide, Raster] = {}
        self._cuts: dict[tuple[str, bool], SectionImage] = {}
        self._keeping = threading.Lock()
        self._anatomies: dict[str | None, MriFields] = {}
        self._microct: Volume | None = None
        self._with_microct: tuple[MriFields, bytes, MriFields] | None = None

    def positions(self, edits: HistologyEdits) -> dict[str, float]:
        settings = self.case.settings.histology
        found = cut_positions(list(self.slides), settings.section_spacing_mm, settings.positions_mm)
        chosen = {name: edits.of(name).position_mm for name in found}
        return found | {name: mm for name, mm in chosen.items() if mm is not None}

    def slice_plane(self, chosen: SectionEdits) -> Floats | None:
        """The MRI slice on which a section must lie, if there is one."""
        grid = self.exam.grid
        index = 0 if chosen.on_slice is None and grid.shape[0] == 1 else chosen.on_slice
        if index is None:
            return None
        if not 0 <= index < grid.shape[0] or not (self.vessel.data[index] == WALL).any():
            raise PlaqueError(f"MRI slice {index} has no wall. Choose a slice with a vessel mask.")
        plane = np.eye(4)
        plane[:3, :3] = axes_around(np.cross(grid.affine[:3, 2], grid.affine[:3, 1]))
        plane[:3, 3] = grid.map_indices_to_patient([index, 0, 0])
        return plane

    def anatomy(self, artery: str | None, progress: Progress = SILENT) -> MriFields:
        if artery not in self._anatomies:
            images = list(self.exam.images.values())
            is_specimen = self.case.settings.protocol == "ex-vivo"
            self._anatomies[artery] = MriFields.build(
                self.artery_mask(artery), images, progress, is_specimen=is_specimen
            )
        return self._anatomies[artery]

    def artery_mask(self, name: str | None) -> Volume:
        """All of a specimen; in a neck, the one artery that the sections come from."""
        if not (self.vessel.data == WALL).any():
            raise PlaqueError(
                f"{self.case.folder} has no vessel mask. Add vessel.nii.gz, or trace the wall."
            )
        if name is None and self.case.settings.protocol == "ex-vivo":
            return self.vessel
        arteries = self._edits.arteries(self.exam)
        chosen = [each for each in arteries if name in (None, each.name, each.side)]
        if len(chosen) != 1:
            raise PlaqueError(
                "Say which artery the sections come from, with --artery or in the Histology "
                f"widget: {' or '.join(each.title for each in arteries)}."
            )
        return Volume(chosen[0].labels_in(self.exam.grid.window), self.exam.grid)

    def microct(self, progress: Progress = SILENT) -> Volume | None:
        """Standardized, in its own coordinates."""
        if self._microct is None and self.microct_file:
            with about(self.microct_file.name):
                self._microct = standardize(read_microct(self.microct_file, progress))
        return self._microct

    def with_microct(self, anatomy: MriFields, aligned: Volume) -> MriFields:
        """The scan as one more texture: it shows where the sections have lost their calcium."""
        key = anatomy, aligned.grid.affine.tobytes()
        if self._with_microct is None or self._with_microct[:2] != key:
            self._with_microct = *key, anatomy.with_images([aligned])
        return self._with_microct[2]

    def overview(self, slide: Slide, progress: Progress = SILENT) -> Raster:
        if slide not in self._overviews:
            self._overviews[slide] = slide.overview(progress)
        return self._overviews[slide]

    def outlines(self, name: str, chosen: SectionEdits) -> list[Outline]:
        """The file's and the drawn ones. A drawn lumen or wall replaces the file's."""
        drawn = [Outline(each.name, enclosed(each.points)) for each in chosen.outlines]
        saved = self.slides[name].outlines() or []
        labels = self._labels([*drawn, *saved], self.slides[name])
        replaced = {labels[each.name] for each in drawn} & {_LUMEN, _WALL}
        return [each for each in saved if labels[each.name] not in replaced] + drawn

    def section(self, name: str, edits: HistologyEdits, progress: Progress = SILENT) -> Section:
        slide, chosen = self.slides[name], edits.of(name)
        saved = self.outlines(name, SectionEdits())
        cut, tissues = self._cut(slide, saved, progress)
        size, marks = slide.picture.pixel_mm, slide.landmarks()
        pairs = [
            np.r_[at, self._in_mri[mark]] for mark, at in marks.items() if mark in self._in_mri
        ]
        unedited = Section(
            name,
            self.positions(edits)[name],
            self._kept((name, False), cut),
            pixel_mm=float(np.sqrt(size[0] * size[1])) if size else None,
            pairs=np.reshape(pairs, (-1, 5)),
        )
        if chosen.outlines:
            cut, tissues = self._cut(slide, self.outlines(name, chosen), progress)
        is_redrawn = not _same_vessel(cut, unedited.cut)
        is_steered = is_redrawn or bool(chosen.pairs) or chosen.mirrored is not None
        # Whoever draws only lumen, wall or artifacts has not called the rest fibrous.
        is_read = bool({*tissues} - {ARTIFACT}) or chosen.complete
        return replace(
            unedited,
            cut=self._kept((name, True), cut) if is_redrawn else unedited.cut,
            tissues=tissues if is_read else None,
            pairs=np.reshape([*pairs, *chosen.pairs], (-1, 5)),
            mirrored=chosen.mirrored,
            unedited=unedited if is_steered else None,
        )

    def lone_landmarks(self, name: str) -> list[str]:
        """Those in a section's file that are neither in the MRI's nor on its photograph."""
        photograph = self._faces.get(name)
        partners = {*self._in_mri, *(photograph.landmarks() if photograph else ())}
        return [mark for mark in self.slides[name].landmarks() if mark not in partners]

    def photographed(self, section: Section, progress: Progress = SILENT) -> Section:
        if section.name not in self._photographs:
            return section
        marks = self.slides[section.name].landmarks()
        return tie_to_photograph(
            section, marks, *self._photographs[section.name], self._in_mri, progress
        )

    @cached_property
    def _in_mri(self) -> dict[str, Floats]:
        return volume_landmarks(self.case, "mri")

    @cached_property
    def _faces(self) -> dict[str, Slide]:
        """The block-face photographs, under their sections' names."""
        names = {comparable_name(name): name for name in self.slides}
        found = list_slides(self.case, "blockface")
        return {names.get(comparable_name(name), name): slide for name, slide in found.items()}

    @cached_property
    def _photographs(self) -> dict[str, tuple[Photograph, Transform | None]]:
        slides = self._faces
        photographs = [
            Photograph(self._cut(slide, slide.outlines() or [], SILENT)[0], slide.landmarks())
            for slide in slides.values()
        ]
        return dict(
            zip(slides, zip(photographs, stack_photographs(photographs), strict=True), strict=True)
        )

    def _kept(self, key: tuple[str, bool], cut: SectionImage) -> SectionImage:
        """Reading a picture's stain takes longer than fitting it, so an equal cut is reused."""
        with self._keeping:
            if key not in self._cuts or not _same_vessel(self._cuts[key], cut):
                self._cuts[key] = cut
            return self._cuts[key]

    def _cut(
        self, slide: Slide, outlines: list[Outline], progress: Progress
    ) -> tuple[SectionImage, dict[int, Area]]:
        labels = self._labels(outlines, slide)
        areas = {
            label: shapely.union_all(
                [each.shape for each in outlines if labels[each.name] == label]
            )
            for label in set(labels.values()) - {0}
        }
        areas = {label: area for label, area in areas.items() if not area.is_empty}
        wall, lumen = areas.pop(_WALL, None), areas.pop(_LUMEN, None)
        return SectionImage(self.overview(slide, progress), wall, lumen), areas

    def _labels(self, outlines: list[Outline], slide: Slide) -> dict[str, int]:
        settings, source = self.case.settings, str(slide.outline_file or slide.path)
        known = {**settings.tissues, _LUMEN: VESSEL_PARTS[LUMEN], _WALL: VESSEL_PARTS[WALL]}
        return map_names((each.name for each in outlines), known, settings.labels, source)


def _same_vessel(first: SectionImage, second: SectionImage) -> bool:
    return (first.wall, first.lumen) == (second.wall, second.lumen)
