"""van Engelen's features as volumes, to look at."""

from collections.abc import Iterable, Sequence

import numpy as np

from napari_plaque.classify.engelen_features import GROUPS, list_features, slab_features
from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.pipeline.prepare import PreparedArtery


def feature_names(contrasts: Sequence[str], groups: Iterable[str] = GROUPS) -> list[str]:
    wanted = set(groups)
    return [feature.name for feature in list_features(contrasts) if feature.group in wanted]


def feature_volumes(
    prepared: PreparedArtery, names: Iterable[str], progress: Progress = SILENT
) -> dict[str, Volume]:
    """The named features in the artery's box of the upright grid, NaN outside the wall.

    Args:
        prepared: An artery, such as `segmentation.arteries[0].prepared`.
        names: Such as "T2 laplacian 0.2 mm".
        progress: Hears how far the work is, and can cancel it.
    """
    every, wanted = feature_names(prepared.contrasts), set(names)
    if strange := wanted.difference(every):
        raise PlaqueError(f'There is no feature "{min(strange)}". Try one like "{every[-3]}".')
    wall, grid = prepared.wall, prepared.artery.grid.crop(prepared.artery.window)
    columns = {name: index for index, name in enumerate(every) if name in wanted}
    volumes = {name: Volume(np.full(grid.shape, np.nan, np.float32), grid) for name in columns}
    for slab, _ in progress.each(wall.surroundings.slabs):
        features = slab_features(wall, slab)
        for name, index in columns.items():
            volumes[name].data[slab.slices][wall.mask[slab.slices]] = features[:, index]
    return volumes


def feature_map(
    arteries: Sequence[PreparedArtery], name: str, progress: Progress = SILENT
) -> Floats:
    """One feature of all arteries on the whole upright grid, NaN outside the walls."""
    whole = np.full(arteries[0].artery.grid.shape, np.nan, dtype=np.float32)
    for prepared, part in progress.each(arteries):
        artery, volume = prepared.artery, feature_volumes(prepared, [name], part)[name]
        whole[artery.window][artery.wall] = volume.data[artery.wall]
    return whole
