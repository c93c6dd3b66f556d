"""Liu's Table 1 and the alignment rate on simulated necks, and the same scores on a real study.

python benchmarks/accuracy.py [--seed N] [--real STUDY]
"""

import argparse
from pathlib import Path

import numpy as np

from napari_plaque.classify.methods import METHODS
from napari_plaque.core.settings import Preprocess, Settings
from napari_plaque.evaluate.scores import score_tissues, slice_confusions
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.study.case import find_cases
from napari_plaque.study.edits import NO_EDITS
from napari_plaque.study.pipeline import Pipeline
from napari_plaque.study.simulation import neck_example
from napari_plaque.study.training import Example, train_on

LIU_CONTRASTS = ("T1", "T2", "PD", "TOF", "CET1")
LIU_TISSUES = {1: "fibrous", 2: "necrotic core", 3: "calcification", 4: "loose matrix"}


def simulate(seeds):
    """One artery per subject, as in the paper, alternating between the sides."""
    return [
        simulate_neck(
            seed,
            pixels=192,
            contrasts=LIU_CONTRASTS,
            sides=[("left", "right")[seed % 2]],
            hemorrhage=False,
        )
        for seed in seeds
    ]


def examples_of(necks):
    settings = Settings(tissues=LIU_TISSUES)
    return [neck_example(neck, str(index), settings) for index, neck in enumerate(necks)]


def confusions_of(model, pipelines, examples):
    tissues = examples[0].exam.settings.tissues
    return np.concatenate(
        [
            slice_confusions(
                example.exam.on_grid(example.truth, "truth"),
                pipeline.segment(model).prediction,
                tissues,
            )
            for pipeline, example in zip(pipelines, examples, strict=True)
        ]
    )


def print_scores(name, confusions):
    scores = score_tissues(confusions)
    accuracy = confusions.sum(axis=0).trace() / confusions.sum()
    r2 = " ".join(f"{each.area_r2:.2f}" for each in scores)
    dice = " ".join(f"{each.dice:.2f}" for each in scores)
    print(f"{name:>14}  area R² {r2}   Dice {dice}   accuracy {accuracy:.3f}")


def compare_methods(training, test, contrasts):
    print("Tissues:", ", ".join(test[0].exam.settings.tissues.values()))
    pipelines = [Pipeline(example.exam) for example in test]
    for method in METHODS:
        model = train_on(training, contrasts, method)
        confusions = confusions_of(model, pipelines, test)
        print_scores(method, confusions)
    commonest = max(model.labels, key=model.card.trained_on.voxels.get)
    guess = np.zeros_like(confusions)
    guess[:, :, list(model.card.tissues).index(commonest)] = confusions.sum(axis=2)
    print_scores("most frequent", guess)


def compare_alignment(necks):
    for method in ("shift", "edges"):
        errors, flags = [], []
        for neck, example in zip(necks, examples_of(necks), strict=True):
            steps = Preprocess(align=method)
            (prepared,) = Pipeline(example.exam).prepare(NO_EDITS, LIU_CONTRASTS, steps)
            (true_shifts,) = neck.shifts_mm.values()
            for name in LIU_CONTRASTS[1:]:
                found = prepared.alignments[name]
                gap = found.shifts_mm - true_shifts[name][prepared.region[0]]
                errors += list(np.linalg.norm(gap / found.grid.spacing[1:], axis=1))
                flags += list(found.doubtful)
        errors, flags = np.array(errors), np.array(flags)
        print(
            f"{method:>14}  {np.mean(errors <= 1):.1%} of {len(errors)} slices within a pixel, "
            f"median {np.median(errors):.2f} px, {flags.mean():.1%} flagged, "
            f"{np.sum((errors > 2) & ~flags)} unflagged beyond 2 px"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=5000, help="the first of 26 subjects")
    parser.add_argument("--real", type=Path, help="a study; its last two cases are the test")
    options = parser.parse_args()
    if options.real:
        cases = find_cases(options.real)
        examples = [Example(case.name, case.load(), case.read_truth()) for case in cases]
        compare_methods(examples[:-2], examples[-2:], list(examples[0].exam.images))
        return
    necks = simulate(range(options.seed, options.seed + 26))
    examples = examples_of(necks)
    print("Simulated: 14 subjects train, 12 others test.")
    compare_methods(examples[:14], examples[14:], LIU_CONTRASTS)
    compare_alignment(necks[14:])


if __name__ == "__main__":
    main()
