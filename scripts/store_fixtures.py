"""Store a small simulated case, edits, models and a transform as this version writes them.

    python scripts/store_fixtures.py tests/stored/format-2

Run it once for each new format version. Later versions must open these files as they are.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

import napari_plaque as plaque
from napari_plaque.classify.methods import METHODS
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.pipeline.section_edits import HistologyEdits
from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.models import remember_model
from napari_plaque.study.registering.files import save_registration
from napari_plaque.study.simulation import neck_example, write_neck
from napari_plaque.study.training import train_on

CONTRASTS = ("T1", "T2")


def neck(seed):
    return simulate_neck(seed, slices=3, pixels=96, contrasts=CONTRASTS, sides=["left"])


def store_models(folder, exam):
    examples = [neck_example(neck(seed), str(seed)) for seed in (1, 2)]
    answers = {}
    for method in METHODS:
        model = train_on(examples, CONTRASTS, method)
        model.save(folder / f"{method}.plaque")
        answers[method] = plaque.segment_exam(exam, model).tissue.data
    return answers


def store_edits(case):
    session = CaseSession(case)
    (artery,) = session.arteries
    wall = np.nonzero(session.mask == 2)

    def some(start, label):
        return tuple(axis[start : start + 4] for axis in wall), np.full(4, label, dtype=np.uint8)

    editing.paint_tissue(session, *some(20, 3))
    editing.paint_tissue(session, *some(40, 255))
    editing.paint_vessel(session, *some(0, 0))
    editing.paint_fluid(session, *some(0, 1))
    session.adopt(session.run(classify=True)[0])
    session.adopt_prepared(session.run(classify=False)[1])
    editing.nudge(session, artery, 0, "T2", (0.5, -0.25))
    editing.set_reviewed(session, session.arteries[0], 1, True)
    editing.rate_slice(session, artery, 2, grade=2, excluded="motion", aha_type="IV-V")
    editing.rate_case(session, grade=4, clicks=[(1, 2, 3)])
    notes = session.edits.notes.with_artery(artery, side="left", reference=0, ulcer="present")
    session.change(notes=notes)
    outline = {"name": "necrotic core", "points": [(0, 0), (9, 0), (0, 9)]}
    section = {"mirrored": True, "pairs": [(1, 2, 3, 4, 5)], "outlines": [outline]}
    session.change(histology=HistologyEdits().changed("03", **section))
    session.saver(with_results=False)()
    # A model that replaces another is remembered in the edits.
    for method in ("lda", "context"):
        remember_model(case, plaque.load_model(case.folder.parent / f"{method}.plaque"))
    (case.folder / "edits/.lock").unlink(missing_ok=True)
    return {
        name: getattr(session.edits, name)
        for name in ("vessel", "corrections", "reviewed", "fluid")
    }


def store_tracing(folder):
    """Bright blood alone, so that the notes hold a wall that is only a guess."""
    made = simulate_neck(4, slices=3, pixels=96, contrasts=["TOF"], sides=["left"])
    plaque.write_volume(made.images["TOF"], folder / "TOF.nii.gz")
    image = made.images["TOF"].data[0]
    point = (*np.unravel_index(image.argmax(), image.shape)[::-1], 0)
    traced = plaque.read_volume(plaque.trace(folder, [point]).file).data
    shutil.rmtree(folder / "results")
    (folder / "edits/.lock").unlink(missing_ok=True)
    return {"traced": traced}


def store_transform(folder):
    fixed = ndimage.gaussian_filter(np.random.default_rng(0).random((96, 96)), 2)
    result = plaque.register_images(fixed, ndimage.rotate(fixed, 20, reshape=False, mode="mirror"))
    save_registration(result, scratch := folder / "scratch")
    for name in ("fixed_to_moving.json", "fixed_to_moving.tfm"):
        shutil.move(scratch / name, folder / name)
    shutil.rmtree(scratch)
    points = np.array([(30.0, 40.0), (60.0, 55.0)])
    return {"fixed_points": points, "moving_points": result.map_fixed_to_moving(points)}


def main(folder):
    folder.mkdir(parents=True)
    write_neck(neck(3), folder / "case")
    with (folder / "case/case.toml").open("a") as settings:
        settings.write('subject = "s01"\nvisit = "baseline"\nmodel = "../context.plaque"\n')
    case = plaque.Case(folder / "case")
    answers = store_models(folder, case.load()) | store_edits(case) | store_transform(folder)
    answers |= store_tracing(folder / "traced")
    np.savez_compressed(folder / "answers.npz", **answers)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
