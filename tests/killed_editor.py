"""Edits and saves a case for ever, and says when each save is complete."""

import numpy as np

from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case


def painted_count(reading):
    corrections = reading.edits.corrections
    return 0 if corrections is None else np.count_nonzero(corrections)


def edit_until_killed(folder, pipe):
    reading = CaseSession(Case(folder))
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
