"""Register two pictures or two volumes that are in memory."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.volume import Volume
from napari_plaque.io.slides.pictures import Picture
from napari_plaque.register import engine
from napari_plaque.register.engine import Channel, Model, Pairs, Transform
from napari_plaque.register.engine.automatic import Start, find_start
from napari_plaque.register.engine.itk import lifted
from napari_plaque.register.rigid import find_rigid_motion
from napari_plaque.study.registering.images import OUTPUT_SIDE, Image, Side
from napari_plaque.study.registering.quality import Quality, judge

Kind: TypeAlias = Literal["rigid", "affine", "deformable"]
Similarity: TypeAlias = Literal["auto", "correlation", "mutual-information"]
# Points in the fixed image, and their partners in the moving one.
LandmarkPairs: TypeAlias = tuple[ArrayLike, ArrayLike]

_TERMS: dict[Similarity, dict[engine.Metric, float]] = {
    "auto": {"correlation": 0.75, "mutual-information": 0.3},
    "correlation": {"correlation": 1.0},
    "mutual-information": {"mutual-information": 0.6},
}


@dataclass(frozen=True, eq=False)
class Registration:
    """Points are (x, y) pixels in a picture and (x, y, z) patient mm in a volume."""

    fixed: Side
    moving: Side
    kind: Kind
    channel: Channel
    # In the engine's coordinates; see `Side`.
    fit: Transform
    quality: Quality
    metric: Similarity
    mirror: bool | None
    stiffness: float

    def __repr__(self) -> str:
        return f"<Registration, {self.kind}: {'; '.join(self.quality.doubts) or 'no doubts'}>"

    @property
    def fixed_to_moving(self) -> Transform:
        """As ITK has it: in patient mm for a volume, and in mm or else pixels for a picture."""
        if isinstance(self.fixed.image, Picture) and isinstance(self.moving.image, Picture):
            return self.fit
        from_space = Transform.linear(np.linalg.inv(self.fixed.to_space))
        return from_space.then(lifted(self.fit)).then(Transform.linear(self.moving.to_space))

    def map_fixed_to_moving(self, points: ArrayLike) -> Floats:
        places = self.fixed.to_engine(points, self.fit.ndim)
        return self.moving.from_engine(self.fit.map_points(places))

    def map_moving_to_fixed(self, points: ArrayLike) -> Floats:
        places = self.moving.to_engine(points, self.fit.ndim)
        return self.fixed.from_engine(self.fit.inverse().map_points(places))

    def registered(self, progress: Progress = SILENT) -> Picture | Volume:
        """The moving image on the fixed one's pixels, or on a level of at most 8192 across.

        A gray image on a volume gives a Volume, NaN where not covered; all else a Picture,
        filled there with the color of the moving picture's border.
        """
        ndim, image = self.fit.ndim, self.fixed.image
        onto = self.fixed.lattice(ndim, OUTPUT_SIDE)
        moving = self.moving.raster(ndim, OUTPUT_SIDE, progress.part(0, 0.3))
        rgb, part = moving.data.ndim > ndim, progress.part(0.3, 1)
        if isinstance(image, Volume) and not rgb:
            data = engine.warp_image(moving, self.fit, onto, progress=part)
            return Volume(data.reshape(image.grid.shape), image.grid)
        border = np.concatenate([moving.data[[0, -1]].ravel(), moving.data[:, [0, -1]].ravel()])
        fill = float(np.median(np.nan_to_num(border)))
        data = engine.warp_image(moving, self.fit, onto, fill, part)
        across, down = onto.spacing.tolist()
        return Picture([data], (down, across) if self.fixed.in_mm else None, rgb)

    def with_landmarks(
        self, landmarks: LandmarkPairs | None, progress: Progress = SILENT
    ) -> "Registration":
        """Fit again with these pairs: quickly from this fit, unless they contradict its pose."""
        pairs = _pairs(self.fixed, self.moving, landmarks, self.fit.ndim)
        width = float(np.ptp(self.channel.moving.box, axis=0).max())
        if pairs and np.median(pairs.errors(self.fit)) > 0.1 * width:
            return _fitted(self, pairs, None, progress)
        ambiguity = None if pairs and pairs.settle_pose else self.quality.ambiguity
        return _fitted(self, pairs, Start(self.fit, ambiguity), progress)


def register_images(
    fixed: Image | PathLike,
    moving: Image | PathLike,
    transform: Kind | Literal["auto"] = "auto",
    landmarks: LandmarkPairs | None = None,
    *,
    metric: Similarity = "auto",
    mirror: bool | None = None,
    stiffness: float = 1.0,
    names: tuple[str, str] = ("The fixed image", "The moving image"),
    progress: Progress = SILENT,
) -> Registration:
    """Register two images. Pictures may lie at any angle, and volumes nearly aligned.

    Args:
        fixed: A file, a `Volume`, or a gray or RGB array, which has no pixel size.
        moving: Likewise.
        transform: "rigid", "affine" or "deformable". "auto" is rigid for two volumes, unless a
            stiffness is given, and otherwise deformable.
        landmarks: Points in the fixed image, and their partners in the moving one.
        metric: "auto", "correlation" or "mutual-information".
        mirror: Whether the moving picture is mirrored; by default both ways are tried.
        stiffness: Larger makes a deformable fit smoother.
        names: What messages call the two images.
        progress: Hears how far the work is, and can cancel it.
    """
    for value, choices in ((transform, ("auto", *get_args(Kind))), (metric, get_args(Similarity))):
        if value not in choices:
            raise PlaqueError(f"{value!r} is not known. Choose from {', '.join(choices)}.")
    if not 1e-3 <= stiffness <= 1e3:
        raise PlaqueError(f"The stiffness is {stiffness}. Choose it between 0.001 and 1000.")
    sides = ours, theirs = Side.of(fixed, names[0]), Side.of(moving, names[1])
    ndim = 2 if ours.is_flat and theirs.is_flat else 3
    if ndim == 3 and any(isinstance(side.image, Picture) for side in sides):
        stack = theirs if ours.is_flat else ours
        raise PlaqueError(
            f"{stack.name} has {stack.shape[0]} slices, and the other image is a picture. "
            "Export the matching slice, or place sections in a scan with `reconstruct`."
        )
    if transform == "auto":
        # A patient moves between scans but hardly bends, so more freedom only adds error.
        are_scans = all(isinstance(side.image, Volume) for side in sides)
        transform = "rigid" if are_scans and stiffness == 1 else "deformable"
    pairs = _pairs(ours, theirs, landmarks, ndim)
    first, second = (side.gray(ndim, part) for side, part in progress.part(0, 0.2).each(sides))
    channel = Channel(first, second)
    unfitted = Registration(
        ours,
        theirs,
        transform,
        channel,
        Transform.identity(ndim),
        Quality(),
        metric,
        mirror,
        stiffness,
    )
    return _fitted(unfitted, pairs, None, progress.part(0.2, 1, "Registering"))


def _pairs(fixed: Side, moving: Side, landmarks: LandmarkPairs | None, ndim: int) -> Pairs | None:
    if landmarks is None or not any(np.size(side) for side in landmarks):
        return None
    return Pairs(fixed.to_engine(landmarks[0], ndim), moving.to_engine(landmarks[1], ndim))


@one_blas_thread()
def _fitted(
    job: Registration, pairs: Pairs | None, start: Start | None, progress: Progress
) -> Registration:
    model: Model = "affine"
    if job.kind == "rigid":
        # Where only one image has a pixel size, the other's comes from the fit.
        model = "rigid" if job.fixed.in_mm == job.moving.in_mm else "similarity"
    # A coil's shading misleads mutual information.
    metric = "correlation" if job.metric == "auto" and job.fit.ndim == 3 else job.metric
    channels = [job.channel.by(name, weight) for name, weight in _TERMS[metric].items()]
    fit = start.fixed_to_moving if start else None
    if start is None and job.fit.ndim == 3:
        start = _start_of_volumes(job, pairs, progress.part(0, 0.5))
    elif start is None:
        same_units = job.fixed.in_mm and job.moving.in_mm
        start = find_start(
            [job.channel], model, same_units, pairs, job.mirror, progress.part(0, 0.5)
        )
    is_final = job.kind == "rigid" and job.fit.ndim == 3 and not pairs
    if is_final and job.metric != "mutual-information":
        fit = start.fixed_to_moving
    elif fit is None or job.kind != "deformable":
        fit = engine.refine_linear(
            channels, start.fixed_to_moving, model, pairs, progress=progress.part(0.5, 0.6)
        )
    if job.kind == "deformable":
        part = progress.part(0.6, 1)
        fit = engine.fit_deformable(channels, fit, pairs, stiffness=job.stiffness, progress=part)
    quality = judge(job.channel, fit, start.ambiguity, pairs, job.fixed, job.moving)
    return replace(job, fit=fit, quality=quality)


def _start_of_volumes(job: Registration, pairs: Pairs | None, progress: Progress) -> Start:
    """From landmarks, else from the headers, else with the middles of the volumes together."""
    fixed, moving = job.fixed.image, job.moving.image
    assert isinstance(fixed, Volume) and isinstance(moving, Volume)
    to_patient, from_patient = (
        Transform.linear(job.fixed.to_space),
        Transform.linear(np.linalg.inv(job.moving.to_space)),
    )
    ambiguity = None
    if pairs and pairs.settle_pose:
        placed = Pairs(
            to_patient.map_points(pairs.fixed), from_patient.inverse().map_points(pairs.moving)
        )
        motion = engine.fit_landmarks(placed, "rigid", bool(job.mirror)).fixed_to_moving.matrix
    else:
        found = find_rigid_motion(fixed, moving, progress.part(0, 0.7))
        motion = found.fixed_to_moving
        if found.doubtful:
            ours, theirs = (
                grid.map_indices_to_patient(grid.corners.mean(axis=0))
                for grid in (fixed.grid, moving.grid)
            )
            shift = np.eye(4)
            shift[:3, 3] = ours - theirs
            centered = Volume(moving.data, moving.grid.moved(shift))
            found = find_rigid_motion(fixed, centered, progress.part(0.7, 1))
            if not found.doubtful:
                motion = np.linalg.solve(shift, found.fixed_to_moving)
        ambiguity = 1.0 if found.doubtful else None
    return Start(to_patient.then(Transform.linear(motion)).then(from_patient), ambiguity)
