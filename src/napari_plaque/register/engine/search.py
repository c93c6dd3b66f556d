"""Find a section's pose with no first guess: every turn, mirror image, scale and shift.

Edge directions, which neither stain nor modality alters, are correlated by FFT in thumbnails.
The best few poses are then refined and judged on finer detail.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.register.engine.channels import Channel, Level, Pyramid, shared_box
from napari_plaque.register.engine.landmarks import Model
from napari_plaque.register.engine.linear import optimize_linear
from napari_plaque.register.engine.raster import Raster, gradient
from napari_plaque.register.engine.transform import Transform

# Above this, the runner-up may well be the true pose.
AMBIGUOUS = 0.8

_SCALE_STEP = 1.15
_HALF_TURN_STEPS = 18
# Thumbnail pixels across the smaller content, and at most across the larger.
_SMALL, _LARGE = 32, 72
# Poses that enter each round, its pixels across, and its steps.
_ROUNDS = ((16, 48, 6), (6, 96, 7))


@dataclass(frozen=True, eq=False)
class Pose:
    fixed_to_moving: Transform
    score: float


@dataclass(frozen=True, eq=False)
class PoseSearch:
    """Distinct poses, best first."""

    poses: tuple[Pose, ...]

    @classmethod
    def of(cls, poses: Sequence[Pose], channel: Channel) -> "PoseSearch":
        """Of poses that nearly coincide, the best stands for all."""
        return cls(tuple(_distinct(poses, channel, len(poses))))

    @property
    def best(self) -> Pose:
        return self.poses[0]

    @property
    def ambiguity(self) -> float:
        """The runner-up's score as a share of the best: 0 is clear, 1 a toss-up."""
        if self.best.score <= 0:
            return 1.0
        return max([0.0, *(pose.score / self.best.score for pose in self.poses[1:])])


def scales_between(low: float, high: float) -> list[float]:
    """Scales close enough together that the search misses none in this range."""
    count = int(np.ceil(np.log(high / low) / np.log(_SCALE_STEP))) or 1
    return [low * (high / low) ** ((index + 0.5) / count) for index in range(count)]


def search_pose(
    channels: Sequence[Channel],
    scales: Sequence[float] = (1.0,),
    mirror: bool | None = None,
    model: Model = "affine",
    progress: Progress = SILENT,
    likely: Sequence[float] = (),
) -> PoseSearch:
    """`scales` are moving lengths per fixed length; `mirror` None tries both sides.

    Poses far from all `likely` scales must score higher to win.
    """
    poses = [
        Pose(pose.fixed_to_moving, pose.score * _prior(scale, likely))
        for scale, _ in progress.part(0, 0.4).each(scales)
        for pose in _correlate(channels, scale, mirror)
    ]
    for (count, across, steps), part in progress.part(0.4, 1).each(_ROUNDS):
        starts, poses = _distinct(poses, channels[0], count), []
        for pose, _ in part.each(starts):
            found = polish(channels, pose, model, across, steps, likely)
            # So coarse a level sees little but the outline, so the edges keep a say.
            say = pose.score**2 if across < _ROUNDS[-1][1] else 1
            poses.append(Pose(found.fixed_to_moving, found.score * say))
    return PoseSearch.of(poses, channels[0])


def polish(
    channels: Sequence[Channel],
    pose: Pose,
    model: Model,
    across: int,
    steps: int,
    likely: Sequence[float],
) -> Pose:
    start = pose.fixed_to_moving
    level = Level(channels, shared_box(channels, start), across, start.scale)
    found = optimize_linear(level, start, model, None, steps, SILENT)
    return Pose(found, merit(channels[0], level, found, likely))


def merit(
    channel: Channel, level: Level, fixed_to_moving: Transform, likely: Sequence[float]
) -> float:
    """Evidence per area of the smaller content, lowered for an unlikely scale or stretch."""
    places = fixed_to_moving.map_lattice(level.lattice.axes)
    scale = fixed_to_moving.scale
    radius = min(channel.fixed_levels.content.radius, channel.moving_levels.content.radius / scale)
    evidence = level.evidence(np.eye(3), places) * min(level.width / radius / 2, 1.5) ** 2
    stretch = np.log(np.linalg.cond(fixed_to_moving.matrix[:2, :2]))
    return evidence * _prior(scale, likely) * float(np.exp(-0.7 * max(stretch - 0.15, 0)))


def _prior(scale: float, likely: Sequence[float]) -> float:
    """Magnified enough, some part of any picture resembles another."""
    off = min((abs(np.log(scale / each)) for each in likely), default=0)
    return float(np.exp(-0.7 * max(off - 0.1, 0)))


def _distinct(poses: Sequence[Pose], channel: Channel, count: int) -> list[Pose]:
    ours, theirs = channel.fixed_levels.content, channel.moving_levels.content
    kept: list[Pose] = []
    for pose in sorted(poses, key=lambda pose: -pose.score):
        transform = pose.fixed_to_moving
        inverse = np.linalg.inv(transform.matrix)
        radius = min(ours.radius, theirs.radius / transform.scale)
        center = ours.center if radius == ours.radius else (inverse @ [*theirs.center, 1])[:2]
        samples = np.vstack([center[:, None] + radius * np.c_[np.eye(2), -np.eye(2)], np.ones(4)])
        gaps = (inverse @ other.fixed_to_moving.matrix @ samples - samples for other in kept)
        if all(np.abs(gap).max() > 0.3 * radius for gap in gaps):
            kept.append(pose)
            if len(kept) == count:
                break
    return kept


def _correlate(channels: Sequence[Channel], scale: float, mirror: bool | None) -> Iterator[Pose]:
    """The best shift for each turn and side at one scale."""
    ours, theirs = channels[0].fixed_levels.content, channels[0].moving_levels.content
    small, large = sorted((2 * ours.radius, 2 * theirs.radius / scale))
    pixel = max(small / _SMALL, large / _LARGE)
    size = cv2.getOptimalDFTSize(int((1.25 * large + 0.35 * small) / pixel))
    middle = (size - 1) / 2
    # Flipping the fixed thumbnail gives the half turn and the mirror images for free.
    flips = [(x, y) for x in (1, -1) for y in (1, -1) if mirror in (None, x != y)]
    to_fixed = _placement(ours.center, pixel, 0, middle)
    fields, spectra, energy = [], [], 1e-9
    for channel in channels:
        fixed = _thumbnail(_edge_field(channel.fixed_levels, pixel), to_fixed, 0, size)
        moving = _edge_field(channel.moving_levels, pixel * scale)
        fields.append(moving)
        spectra.append(
            [
                cv2.dft(fixed[::y, ::x] * np.array((1, x * y), np.float32) * channel.weight)
                for x, y in flips
            ]
        )
        energy += channel.weight * float(np.linalg.norm(fixed) * np.linalg.norm(moving.data))
    for angle in np.arange(_HALF_TURN_STEPS) * np.pi / _HALF_TURN_STEPS:
        to_moving = _placement(theirs.center, pixel * scale, angle, middle)
        turned = [cv2.dft(_thumbnail(field, to_moving, angle, size)) for field in fields]
        for index, (x, y) in enumerate(flips):
            products = [
                cv2.mulSpectrums(each, fixed[index], 0, conjB=True)
                for each, fixed in zip(turned, spectra, strict=True)
            ]
            match = cv2.idft(sum(products[1:], products[0]))[..., 0]
            row, column = divmod(int(match.argmax()), size)
            right, down = ((at + size // 2) % size - size // 2 for at in (column, row))
            between = np.diag([x, y, 1.0])
            between[:2, 2] = middle * (1 - x) + right, middle * (1 - y) + down
            matrix = to_moving @ between @ np.linalg.inv(to_fixed)
            yield Pose(Transform((matrix,)), float(match[row, column]) / size**2 / energy)


def _placement(center: Floats, pixel: float, angle: float, middle: float) -> Floats:
    """From a thumbnail's pixels to the image's points."""
    cos, sin = pixel * np.cos(angle), pixel * np.sin(angle)
    x, y = center - middle * np.array([cos - sin, sin + cos])
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def _thumbnail(field: Raster, to_point: Floats, angle: float, size: int) -> Floats:
    to_index = np.linalg.solve(field.index_to_point, to_point)[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turned = cv2.warpAffine(field.data, to_index, (size, size), flags=flags)
    return (turned.view(np.complex64) * np.complex64(np.exp(-2j * angle))).view(np.float32)


def _edge_field(levels: Pyramid, pixel: float) -> Raster:
    """Twice the gradient's angle as two channels, so that an inverted contrast gives the same."""
    image = levels.at(pixel / 2).crop(levels.content.box)
    values = np.tanh(image.data / pixel) if levels.is_distance else image.data
    right, down = gradient(values, image.spacing / pixel)
    strength = right**2 + down**2
    doubled = np.dstack([right**2 - down**2, 2 * right * down])
    doubled /= (strength + 0.5 * strength.mean() + 1e-12)[..., None]
    field = Raster(doubled, image.spacing, image.origin).resized(pixel)
    return Raster(cv2.GaussianBlur(field.data, (3, 3), 0.6), field.spacing, field.origin)
