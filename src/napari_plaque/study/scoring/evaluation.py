"""Score methods on subjects that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_plaque.classify.engelen import LDA
from napari_plaque.classify.erosion import PAPER_EROSION_MM
from napari_plaque.classify.methods import DEFAULT_METHOD, method_name
from napari_plaque.classify.model import Model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tables import HasTables
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.tissues import Tissues
from napari_plaque.evaluate import feature_sets as sets
from napari_plaque.evaluate.baselines import CHANCE, GEOMETRY
from napari_plaque.evaluate.counts import Table, join_counts
from napari_plaque.evaluate.scores import classes_of
from napari_plaque.evaluate.subsets import list_subsets, rank_subsets
from napari_plaque.evaluate.tables import makeup_rows, tabulate
from napari_plaque.study.case import Cases
from napari_plaque.study.scoring.cohort import Cohort, load_cohort
from napari_plaque.study.scoring.cross_validation import CrossValidation, Scorer
from napari_plaque.study.training import EVERY_VOXEL, TrainingOptions, fit_model, training_samples

DENSITY_METHODS = ("mepps", "parzen")


@dataclass(frozen=True, eq=False)
class Evaluation(HasTables):
    """`tables` are lists of rows, by file name.

    `model` is there to be drawn: MEPPS or Parzen, if scored, trained on the whole training study.
    """

    tables: dict[str, Table]
    methods: Sequence[str]
    tissues: Tissues
    design: str
    simulated: bool
    notes: Sequence[str]
    options: TrainingOptions
    model: Model | None = None

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(self.methods)}; {self.design}; {self._spell_tables()}>"


def evaluate_study(
    study: Cases,
    methods: str | Sequence[str] = DEFAULT_METHOD,
    *,
    test: Cases | None = None,
    options: TrainingOptions = EVERY_VOXEL,
    subsets: bool = False,
    feature_sets: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    """Score methods on subjects that they have not seen. Nothing is written.

    Args:
        study: A study, a case, or a list of cases.
        methods: One name, or several.
        test: A study to score after training on `study`. By default each subject is left out in
            turn.
        options: Erosion, sampling and features; every voxel by default.
        subsets: Also rank every subset of the contrasts, with the first method.
        feature_sets: Also score both discriminants on each of van Engelen's sets.
        progress: Hears how far the work is, and can cancel it.
    """
    named = [methods] if isinstance(methods, str) else methods or [DEFAULT_METHOD]
    methods = list(dict.fromkeys(map(method_name, named)))
    options.check(methods)
    cohort = load_cohort(study, test, progress.part(0, 0.3))
    return evaluate_cohort(cohort, methods, options, subsets, feature_sets, progress.part(0.3, 1))


@one_blas_thread()
def evaluate_cohort(
    cohort: Cohort,
    methods: Sequence[str],
    options: TrainingOptions = EVERY_VOXEL,
    subsets: bool = False,
    feature_sets: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    settings = cohort.cases[0].settings
    erosion = options.erosion_mm or PAPER_EROSION_MM * (settings.protocol == "ex-vivo")
    erosions = sorted({0.0, erosion})
    chosen = list_subsets(cohort.contrasts) if subsets else []
    validation = CrossValidation(cohort.cases, cohort.folds, cohort.contrasts, options, erosions)
    end = 0.5 if feature_sets else 0.85
    for method, part in progress.part(0, end).each(methods):
        validation.run(
            method, chosen * (method == methods[0]), part.part(0, 1, f"Scoring {method}")
        )
    major, constant = None, "all commonest"
    if settings.remainder:
        major, constant = list(settings.tissues).index(settings.remainder), "all fibrous"
    validation.run_baselines(constant, major, progress.part(end, end + 0.05, "Scoring baselines"))
    if major is None:
        major = int(validation.count(CHANCE).confusions.sum(axis=(0, 2)).argmax())
    tables, notes = {"makeup": _makeup(cohort)}, list(cohort.notes)
    for each, part in progress.part(end + 0.05, end + 0.1, "Resampling subjects").each(erosions):
        all_counts = {
            key: validation.count(key, each) for key in (*methods, GEOMETRY, constant, CHANCE)
        }
        if all_counts[CHANCE].places:
            for name, table in tabulate(all_counts, major, part).items():
                tables[name + "_eroded" * (each > 0)] = table
    if "scores_eroded" in tables:
        kept = validation.count(methods[0], erosion).confusions.sum()
        lost = 1 - kept / validation.count(methods[0]).confusions.sum()
        notes.append(f"Eroding the truth by {erosion:g} mm removes {lost:.0%} of its voxels.")
    if subsets:
        ranking = progress.part(end + 0.1, end + 0.1, "Ranking subsets")
        ranked = rank_subsets({subset: validation.count(subset) for subset in chosen}, ranking)
        tables["subsets"] = [{"method": methods[0]} | row for row in ranked]
    if feature_sets:
        comparing = progress.part(end + 0.1, 0.95, "Comparing feature sets")
        tables["feature_sets"] = _feature_set_table(cohort, options, erosions, comparing)
    simulated = any(case.settings.simulated for case in cohort.cases)
    for table in tables.values():
        for row in table:
            dependent = row["subject"] in cohort.dependent if "subject" in row else cohort.dependent
            row |= {"independent": not dependent, "simulated": simulated}
    model = _model_to_draw(cohort, methods, options, progress.part(0.95, 1))
    tables = {name: table for name, table in tables.items() if table}
    return Evaluation(
        tables, methods, settings.tissues, _design(cohort), simulated, notes, options, model
    )


def _sides(cohort: Cohort) -> dict[str, Sequence[int]]:
    if len(cohort.folds) == 1:
        return {"training": cohort.folds[0].training, "test": cohort.folds[0].test}
    return {"all": range(len(cohort.cases))}


def _design(cohort: Cohort) -> str:
    counts = [len({cohort.cases[i].subject for i in side}) for side in _sides(cohort).values()]
    if len(counts) == 1:
        return f"{counts[0]} subjects, each left out in turn"
    return "subjects: {} to train, {} to test".format(*counts)


def _makeup(cohort: Cohort) -> Table:
    rows: Table = []
    for name, side in _sides(cohort).items():
        cases = [cohort.cases[index] for index in side]
        truths = [Scorer(case, known).truth() for case in cases for known in case.arteries]
        rows += [{"set": name} | row for row in makeup_rows(join_counts(truths))]
    return rows


def _feature_set_table(
    cohort: Cohort, options: TrainingOptions, erosions: Sequence[float], progress: Progress
) -> Table:
    """As in the paper, an erosion applies to training and test alike."""
    tissues, columns = cohort.cases[0].settings.tissues, sets.feature_sets(cohort.contrasts)
    known = {
        id(k): k.wall.to_working(k.truth[k.wall.mask]) > 0 for c in cohort.cases for k in c.arteries
    }
    features = [
        np.vstack([LDA.features_at(k.wall.working, known[id(k)], part) for k in case.arteries])
        for case, part in progress.part(0, 0.3).each(cohort.cases)
    ]
    rows: Table = []
    for erosion, part in progress.part(0.3, 1).each(erosions):
        choices = replace(options, erosion_mm=erosion), TrainingOptions(erosion_mm=erosion)
        samples = []
        for case, table in zip(cohort.cases, features, strict=True):
            part.report(0)
            taught, true = (
                np.hstack(
                    [k.wall.to_working(c.answers(k, tissues))[known[id(k)]] for k in case.arteries]
                )
                for c in choices
            )
            classes = classes_of(taught, tissues), classes_of(true, tissues)
            samples.append(sets.Sample(case.subject, table, *classes))
        for fold in cohort.folds:
            if not any((samples[index].taught >= 0).any() for index in fold.training):
                raise PlaqueError(f"Eroding by {erosion:g} mm leaves no truth. Erode less.")
        found = sets.cross_validate(samples, cohort.folds, columns, part)
        if any(map(len, found.values())):
            rows += [{"erosion_mm": erosion} | row for row in sets.feature_set_rows(found, columns)]
    return rows


def _model_to_draw(
    cohort: Cohort, methods: Sequence[str], options: TrainingOptions, progress: Progress
) -> Model | None:
    if not (method := next((name for name in DENSITY_METHODS if name in methods), None)):
        return None
    training, *_ = _sides(cohort).values()
    samples = [
        each for i in training for each in training_samples(cohort.cases[i], method, options)
    ]
    return fit_model(samples, cohort.contrasts, method, options, progress)
