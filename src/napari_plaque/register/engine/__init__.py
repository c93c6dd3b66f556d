"""One engine for pictures and sections; all but the pose search also works on volumes.

Points are (x, y) or (x, y, z) in a raster's own units, usually mm. Every fit gives a `Transform`
from FIXED points to MOVING points, which is the direction that pulls the moving image onto the
fixed one. The usual order:

    channels = [Channel(Raster(mri, 0.1), Raster(gray, 0.02)), Channel(wall, walls, "distance")]
    found = search_pose(channels, scales=scales_between(0.8, 1.1))    # or fit_landmarks(...)
    linear = refine_linear(channels, found.best.fixed_to_moving, "affine")
    fit = fit_deformable(channels, linear)
    fit = fit_deformable(channels, fit, Pairs(here, there))           # quick: it starts from `fit`
    warp_image(Raster(rgb, 0.02), fit, onto=channels[0].fixed)

Keep the same `Channel` objects between fits: they remember their reduced copies.
"""

from napari_plaque.register.engine.channels import Channel, Metric
from napari_plaque.register.engine.deformable import fit_deformable
from napari_plaque.register.engine.itk import write_itk_transform
from napari_plaque.register.engine.landmarks import LandmarkFit, Model, Pairs, fit_landmarks
from napari_plaque.register.engine.linear import agreement, refine_linear
from napari_plaque.register.engine.raster import Raster
from napari_plaque.register.engine.search import Pose, PoseSearch, scales_between, search_pose
from napari_plaque.register.engine.transform import Transform
from napari_plaque.register.engine.warp import warp_image, warp_labels

__all__ = [
    "Channel",
    "LandmarkFit",
    "Metric",
    "Model",
    "Pairs",
    "Pose",
    "PoseSearch",
    "Raster",
    "Transform",
    "agreement",
    "fit_deformable",
    "fit_landmarks",
    "refine_linear",
    "scales_between",
    "search_pose",
    "warp_image",
    "warp_labels",
    "write_itk_transform",
]
