"""Place a scan whose positions count from another origin, as after the patient left the table."""

import numpy as np

from napari_plaque.core.progress import Progress
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.volume import Volume
from napari_plaque.register.rigid import find_rigid_motion


@one_blas_thread()
def into_frame_of(reference: Volume, volume: Volume, progress: Progress) -> Volume | None:
    """The same voxels, placed where the reference shows their anatomy; None if that is in doubt."""
    # A new landmark on the table moves all positions at once, often beyond the search.
    centered = np.eye(4)
    centered[:3, 3] = reference.grid.center - volume.grid.center
    for start, part in progress.each([np.eye(4), centered]):
        fit = find_rigid_motion(reference, Volume(volume.data, volume.grid.moved(start)), part)
        if not fit.doubtful:
            motion = np.linalg.solve(fit.fixed_to_moving, start)
            return Volume(volume.data, volume.grid.moved(motion))
    return None
