"""Edits and saves a case for ever, and says when each save is complete."""

import numpy as np

from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case


def painted_count(session):
    corrections = session.edits.corrections
    return 0 if corrections is None else np.count_nonzero(corrections)


def edit_until_killed(folder, pipe):
    session = CaseSession(Case(folder))
    session.adopt(session.run(classify=True)[0])
    wall = np.nonzero(session.mask == 2)
    pipe.send(painted_count(session))
    while True:
        count = painted_count(session)
        voxel = tuple(axis[count : count + 1] for axis in wall)
        editing.paint_tissue(session, voxel, np.array([255], dtype=np.uint8))
        editing.rate_case(session, excluded=str(count + 1))
        session.saver()()
        pipe.send(count + 1)
