"""Edits and saves a case for ever, and says when each save is complete."""

import numpy as np

from napari_plaque.study.case import Case
from napari_plaque.study.reading import editing
from napari_plaque.study.reading.open_case import Reading


def painted_count(reading):
    corrections = reading.edits.corrections
    return 0 if corrections is None else np.count_nonzero(corrections)


def edit_until_killed(folder, pipe):
    reading = Reading(Case(folder))
    reading.adopt(reading.run(classify=True)[0])
    wall = np.nonzero(reading.mask == 2)
    pipe.send(painted_count(reading))
    while True:
        count = painted_count(reading)
        voxel = tuple(axis[count : count + 1] for axis in wall)
        editing.paint_tissue(reading, voxel, np.array([255], dtype=np.uint8))
        editing.rate_case(reading, excluded=str(count + 1))
        reading.saver()()
        pipe.send(count + 1)
