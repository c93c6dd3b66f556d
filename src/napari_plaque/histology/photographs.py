"""Block-face photographs, which show each section before it was turned and warped."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import LUMEN
from napari_plaque.histology.section import Section, SectionImage, look_up, places_of
from napari_plaque.register.engine import (
    Channel,
    Pairs,
    Transform,
    fit_deformable,
    fit_landmarks,
    refine_linear,
    search_pose,
)
from napari_plaque.register.engine.search import AMBIGUOUS

Named = Mapping[str, Floats]
# A photograph is used if this share of the section's lumen and wall lands on the same in it.
_AGREEING = 0.88


@dataclass(frozen=True, eq=False)
class Photograph:
    cut: SectionImage
    landmarks: Named


def shared(first: Named, second: Named) -> Pairs:
    """Landmarks of the same name are the same place."""
    names = [name for name in first if name in second]
    return Pairs([first[name] for name in names], [second[name] for name in names])


def stack_photographs(photographs: Sequence[Photograph]) -> list[Transform | None]:
    """From each one to the pixels of the first; None where too few landmarks tie it in."""
    known: dict[str, Floats] = {}
    stacked: list[Transform | None] = []
    for photograph in photographs:
        to_block = None if known or len(photograph.landmarks) < 2 else Transform.identity()
        with suppress(PlaqueError):
            pairs = shared(photograph.landmarks, known)
            to_block = fit_landmarks(pairs, "rigid", mirror=False).fixed_to_moving
        if to_block:
            known = {
                name: to_block.map_points(at) for name, at in photograph.landmarks.items()
            } | known
        stacked.append(to_block)
    return stacked


def tie_to_photograph(
    section: Section,
    landmarks: Named,
    photograph: Photograph,
    photograph_to_block: Transform | None,
    in_mri: Named,
    progress: Progress,
) -> Section:
    """With `to_block` and the photograph's MRI landmarks; unchanged if the fit is poor."""
    try:
        to_section = _match(
            photograph.cut, section.cut, shared(photograph.landmarks, landmarks), progress
        )
    except PlaqueError:
        return section
    to_photograph = to_section.inverse()
    ours, theirs = (cut.density.like(cut.vessel) for cut in (section.cut, photograph.cut))
    places = places_of(ours.data > 0, ours)[::7]
    if (
        np.mean(look_up(theirs, to_photograph.map_points(places)) == look_up(ours, places))
        < _AGREEING
    ):
        return section
    further = [
        np.r_[to_section.map_points(at), in_mri[name]]
        for name, at in photograph.landmarks.items()
        if name in in_mri and name not in landmarks and look_up(theirs, at)
    ]
    return replace(
        section,
        pairs=np.vstack([section.pairs, *further]),
        to_block=to_photograph.then(photograph_to_block or Transform.identity()),
        stacked=photograph_to_block is not None,
    )


def _match(
    photograph: SectionImage, section: SectionImage, pairs: Pairs, progress: Progress
) -> Transform:
    outer, lumen = zip(photograph.distances, section.distances, strict=True)
    channels = [Channel(*outer, "distance")]
    if all((cut.vessel == LUMEN).any() for cut in (photograph, section)):
        channels.append(Channel(*lumen, "distance"))
    channels.append(Channel(photograph.density, section.density, "mutual-information"))
    if len(pairs) >= 3:
        start = fit_landmarks(pairs, "similarity").fixed_to_moving
    else:
        areas = [
            (cut.vessel > 0).sum() * cut.density.spacing.prod() for cut in (photograph, section)
        ]
        found = search_pose(
            channels, [np.sqrt(areas[1] / areas[0])], progress=progress.part(0, 0.4)
        )
        if found.ambiguity > AMBIGUOUS:
            raise PlaqueError("The section fits its photograph in more than one way.")
        start = found.best.fixed_to_moving
    # Clicks are less exact than the outlines, so they only guide.
    guides = Pairs(pairs.fixed, pairs.moving, 0.05) if pairs else None
    start = refine_linear(channels, start, "affine", guides, across=(56,))
    return fit_deformable(channels, start, guides, progress=progress.part(0.4, 1))
