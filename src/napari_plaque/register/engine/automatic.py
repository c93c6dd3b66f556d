"""The linear pose of two pictures, from landmarks if they suffice and else by search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.register.engine.channels import Channel, Level, shared_box
from napari_plaque.register.engine.deformable import fit_deformable
from napari_plaque.register.engine.landmarks import Model, Pairs, fit_landmarks
from napari_plaque.register.engine.search import (
    Pose,
    PoseSearch,
    merit,
    polish,
    scales_between,
    search_pose,
)
from napari_plaque.register.engine.transform import Transform

# Below this ambiguity a pose needs no second look.
_CLEAR = 0.6
# The same after a look at finer detail, where luck is rarer and scores are lower.
_PLAIN = 0.5
_NEAR, _FAR = 1.23, 2.5


class Start(NamedTuple):
    """`ambiguity` is None where landmarks gave the pose."""

    fixed_to_moving: Transform
    ambiguity: float | None


def find_start(
    channels: Sequence[Channel],
    model: Model,
    same_units: bool,
    pairs: Pairs | None = None,
    mirror: bool | None = None,
    progress: Progress = SILENT,
) -> Start:
    """Without `same_units`, the scale is sought near 1 and near the ratio of the contents."""
    if pairs and pairs.settle_pose:
        simple: Model = "rigid" if model == "rigid" else "similarity"
        return Start(fit_landmarks(pairs, simple, mirror).fixed_to_moving, None)
    ours, theirs = channels[0].fixed_levels.content, channels[0].moving_levels.content
    ratio = theirs.radius / ours.radius
    guesses = [1.0] if same_units else [1.0, ratio]
    near = [1.0] if model == "rigid" else _scales(guesses, ratio, _NEAR) or [ratio]
    found = search_pose(channels, near, mirror, model, progress.part(0, 0.3), guesses)
    if found.ambiguity > _CLEAR:
        closer = _closer_look(channels, found, model, guesses)
        found = closer if closer.ambiguity < _PLAIN else found
    if found.ambiguity > _CLEAR:
        poses = found.poses
        if model != "rigid":
            # A file's pixel size may be wrong, too.
            far = _scales(guesses, ratio, 1.6 if same_units else _FAR, near)
            far += _scales([ratio], ratio, _NEAR, near + far)
            guesses = [*guesses, ratio]
            # A small crop at its own scale needs a search of its own to get past the thumbnails.
            own = [scale for scale in near if 1 / _NEAR < scale < _NEAR]
            searches = [far, own] if 0 < len(own) < len(near) - 1 else [far]
            for scales, part in progress.part(0.3, 0.7).each(searches):
                poses += search_pose(channels, scales, mirror, model, part, guesses).poses
        found = _second_look(
            channels, PoseSearch.of(poses, channels[0]), guesses, progress.part(0.7, 1)
        )
    if pairs:
        misses = [pairs.errors(pose.fixed_to_moving).mean() for pose in found.poses]
        near_enough = np.array(misses) < min(misses) + 0.2 * theirs.radius
        found = PoseSearch(tuple(found.poses[at] for at in np.flatnonzero(near_enough)))
    return Start(found.best.fixed_to_moving, found.ambiguity)


def _scales(
    guesses: list[float], ratio: float, reach: float, done: Sequence[float] = ()
) -> list[float]:
    scales = list(done)
    for guess in guesses:
        for scale in scales_between(guess / reach, guess * reach):
            # A picture a tenth as wide as the other cannot be placed within it.
            hopeless = abs(np.log10(scale / ratio)) > 1
            if not hopeless and all(abs(np.log(scale / other)) > 0.07 for other in scales):
                scales.append(scale)
    return scales[len(done) :]


def _closer_look(
    channels: Sequence[Channel], found: PoseSearch, model: Model, likely: list[float]
) -> PoseSearch:
    poses = [polish(channels, pose, model, 180, 3, likely) for pose in found.poses]
    return PoseSearch.of(poses, channels[0])


def _second_look(
    channels: Sequence[Channel], found: PoseSearch, likely: list[float], progress: Progress
) -> PoseSearch:
    """Let each pose bend: a warped section matches in fine detail only from the true one."""
    if found.ambiguity <= _CLEAR:
        return found
    poses = []
    for pose, part in progress.each(found.poses[:5]):
        bent = fit_deformable(channels, pose.fixed_to_moving, rough=True, progress=part)
        level = Level(channels, shared_box(channels, bent), 200, bent.scale)
        poses.append(Pose(bent, merit(channels[0], level, bent, likely) + pose.score / 2))
    distinct = PoseSearch.of(poses, channels[0]).poses
    return PoseSearch(
        tuple(Pose(Transform.linear(p.fixed_to_moving.matrix), p.score) for p in distinct)
    )
