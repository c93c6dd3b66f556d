"""Real necks with model-labelled points in their vessels, for the tests and the benchmark."""

import csv
from typing import NamedTuple

import numpy as np

from napari_plaque import Case, Exam
from napari_plaque.core.orientation import stored_index
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.pipeline.tracing import trace_carotids, with_tracing
from tests.vessel.tracing_scenes import clicked

NECKS = ("dark-t2", "two-contrast", "three-contrast", "rescan-a1", "t1-3d")


class RealNeck(NamedTuple):
    """Points are voxels of the upright grid: by side in the carotids, and in other vessels."""

    exam: Exam
    carotids: dict[str, list[tuple]]
    others: list[tuple]

    @classmethod
    def read(cls, folder):
        exam, carotids, others = Case(folder).load(), {"left": [], "right": []}, []
        to_upright = exam.stored_grid.indices_to(exam.grid)
        for row in csv.DictReader((folder / "points.csv").read_text().splitlines()):
            at = stored_index(exam.stored_grid, *(int(row[k]) for k in ("column", "row", "slice")))
            voxel = tuple((to_upright @ [*at, 1])[:3].round().astype(int).tolist())
            is_carotid = row["vessel"] in ("common", "branch")
            (carotids[row["side"]] if is_carotid else others).append(voxel)
        return cls(exam, carotids, others)

    def clicked(self, share=0.25):
        """One click a side, this far along its points from the lowest to the highest."""
        edits = NO_EDITS
        for points in self.carotids.values():
            edits = clicked(self.exam, sorted(points)[int(share * (len(points) - 1))], edits)
        return edits

    def hits(self, edits):
        """Whether each carotid point is in its side's lumen, and each other one in the mask."""
        sides = {each.side: each.labels_in(each.grid.window) for each in edits.arteries(self.exam)}
        held = [
            side in sides and sides[side][at] == 1
            for side, points in self.carotids.items()
            for at in points
        ]
        return np.array(held), np.array([edits.mask(self.exam)[at] > 0 for at in self.others])


def unclicked(exam):
    edits = NO_EDITS
    for traced in trace_carotids(exam, edits):
        edits = with_tracing(exam, edits, traced)
    return edits


def measured(exam, edits):
    return Measurer(exam).measure(edits, edits.arteries(exam), None)
