"""A methods paragraph, from what was really run."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from napari_plaque.measure.composition import core_labels
from napari_plaque.measure.hemorrhage import LOCAL_RADIUS_MM, muscle_ratio
from napari_plaque.measure.slice_geometry import SliceGeometry
from napari_plaque.measure.slices import resolution_mm
from napari_plaque.pipeline.measuring.label_source import PAINTED
from napari_plaque.pipeline.measuring.measures import Measures
from napari_plaque.pipeline.measuring.notes import LUMEN_ONLY
from napari_plaque.study.measuring.inputs import MeasureInputs

_STEPS = {
    "align": {
        "shift": "aligned to the reference by one in-plane shift per slice and artery",
        "edges": "aligned by matching their edges to the vessel's outlines",
        "rigid": "aligned to the reference by a rigid 3D motion",
        "none": "not aligned beyond their headers",
    },
    "bias": {
        "coil": "corrected for the coil's profile",
        "n4": "corrected for shading with N4",
        "none": "not corrected for shading",
    },
    "normalize": {
        "median": "divided by their median in a {region_mm:g} mm square around the artery",
        "fluid": "divided by the level of the surrounding fluid",
        "zscore": "standardized to zero mean and unit variance",
        "none": "not normalized",
    },
}
_CLASSIFIERS = {
    "mepps": "morphology-enhanced probabilistic plaque segmentation (Liu et al. 2006)",
    "context": "a small neural network on each voxel's surroundings",
    "parzen": "a Parzen-window classifier on intensities",
    "gaussian": "a Gaussian classifier on intensities",
    "lda": "a linear discriminant (van Engelen et al.)",
    "qda": "a quadratic discriminant (van Engelen et al.)",
}


def describe_methods(inputs: MeasureInputs, measures: Measures, run: Mapping[str, Any]) -> str:
    """`run` is what provenance.json says of `segment`."""
    exam, source = inputs.exam, measures.source
    settings, limits = exam.settings, exam.settings.measure
    geometry = SliceGeometry(exam.grid)
    rows, columns = geometry.pixel_mm
    statuses = {row["status"] for row in measures.slices}
    sentences = [
        f"{'Simulated images' if settings.simulated else 'Images'} were analyzed with "
        f"napari-plaque {version('napari-plaque')}, on pixels of {columns:.2f} × {rows:.2f} mm "
        f"with {geometry.slice_distance:.2f} mm between slices."
    ]
    if statuses == {LUMEN_ONLY}:
        return f"{sentences[0]} No contrast showed the outer wall, so only the lumen was measured."
    if LUMEN_ONLY in statuses:
        sentences.append("Where no contrast showed the outer wall, only the lumen was measured.")
    if source.name is None:
        sentences.append("Only the lumen and the wall were measured.")
    elif source.is_given:
        sentences.append(f"Tissues were taken as given, from the {source.name}.")
    elif run and source is not PAINTED:
        sentences += _segmentation(run, inputs)
    else:
        sentences.append(f"The tissue labels were {source.name}.")
    if statuses & {"corrected", "reviewed"}:
        extent = "all" if statuses == {"reviewed"} else "some"
        sentences.append(f"A reader corrected or approved the labels of {extent} slices.")
    sentences.append(
        "Areas are pixel counts in the slice plane, and volumes their sums times the slice "
        "distance. Wall thickness is the distance from the sub-pixel outer contour to the nearest "
        "point of the lumen's contour."
    )
    if source.name and (core := [settings.tissues[label] for label in core_labels(settings)]):
        sentences.append(f"Cap thickness and lipid arc count {' and '.join(core)} as core.")
    if any(row["mprage_hemorrhage_area_mm2"] is not None for row in measures.slices):
        said = (inputs.edits.notes.on_artery(artery) for artery in inputs.arteries)
        level = " or ".join(
            f"{muscle_ratio(limits, kind):g} times the marked {kind} muscle"
            for kind in sorted({notes.muscle_kind or "adjacent" for notes in said if notes.muscle})
        )
        if limits.mprage_reference == "median":
            level = f"{limits.mprage_median_ratio:g} times the median within {LOCAL_RADIUS_MM:g} mm"
        sentences.append(f"Wall counts as bright on MPRAGE above {level}.")
    sentences.append(
        f"Lengths under {resolution_mm(settings, geometry):.2g} mm are flagged as below the "
        "resolution. Unless set by a reader, AHA types and Plaque-RADS grades are suggestions by "
        f"rule, with plaque from {limits.plaque_mm:g} mm and a tissue present from "
        f"{limits.least_area_mm2:g} mm² on a slice."
    )
    return " ".join(sentences)


def _segmentation(run: Mapping[str, Any], inputs: MeasureInputs) -> list[str]:
    model = run["model"]
    steps = run["settings"]["preprocess"]
    done = [
        words.get(steps[step], f"{step}: {steps[step]}").format(**steps)
        for step, words in _STEPS.items()
    ]
    names = model["contrasts"] if model else [name for name in run["inputs"] if name != "vessel"]
    used = ", ".join(name for name in names if inputs.exam.find(name))
    sentences = [
        f"{used} (reference {inputs.exam.reference}) were {done[0]}, {done[1]} and {done[2]}."
    ]
    if not model:
        return [*sentences, "The wall was classified from the reader's painted tissue alone."]
    method = _CLASSIFIERS.get(model["method"], f"the {model['method']} classifier")
    sentences.append(f"The wall was classified by {method}, with the model “{inputs.source.name}”.")
    if (
        run["settings"]["learn_from_corrections"]
        and {"corrections", "reviewed"} & run["edits"].keys()
    ):
        sentences.append("The classifier also learned from the reader's corrections.")
    return sentences
