"""The competing contours of Liu's Eq. 3, solved by convex relaxation.

Each tissue's region gains the log probability that it encloses and pays for its border. A softmax
gives every pixel to exactly one tissue, which is the limit of the paper's third term. The dual
problem is then smooth, and has no local optima and no starting contour.
"""

import numpy as np

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.progress import SILENT, Progress

# A region must gain this much log probability, in mm², for each mm of its border.
LENGTH_WEIGHT_MM = 0.05
# Keeps the memberships graded across a border, which places it between pixel centers.
SOFTNESS = 0.35
ITERATIONS = 40
# Enough for probabilities that come from smoothed features, whose borders have little way to go.
QUICK_ITERATIONS = 6
LEAST_PROBABILITY = 1e-4


def compete(
    probabilities: Floats,
    wall: Mask,
    spacing: Floats,
    length_weight_mm: float = LENGTH_WEIGHT_MM,
    progress: Progress = SILENT,
    *,
    iterations: int = ITERATIONS,
) -> Floats:
    """Memberships of the wall voxels, shaped like `probabilities`: the largest one is the label."""
    gain = np.log(np.maximum(probabilities.T, LEAST_PROBABILITY), dtype=np.float32, order="C")
    gain /= SOFTNESS
    ahead, behind = _neighbors(wall)
    count = gain.shape[1]
    per_mm = (1 / spacing[1:]).astype(np.float32)
    limit = np.float32(length_weight_mm / SOFTNESS)
    step = 1 / (2 * np.square(per_mm).sum())

    def memberships(flow: Floats) -> Floats:
        score = gain.copy()
        for along, before, scale in zip(flow, behind, per_mm, strict=True):
            score += scale * (along[:, :count] - along.take(before, axis=1))
        return softmax(score, axis=0)

    # The last column stays 0: it is the flow from beyond the wall.
    flow = lead = np.zeros((2, len(gain), count + 1), dtype=np.float32)
    for iteration, _ in progress.each(range(iterations if length_weight_mm > 0 else 0)):
        share = memberships(lead)
        moved = lead.copy()
        for along, after, scale in zip(moved, ahead, per_mm, strict=True):
            along[:, :count] += step * scale * (share.take(after, axis=1) - share)
        moved *= limit / np.maximum(np.sqrt(moved[0] ** 2 + moved[1] ** 2), limit)
        lead = moved + np.float32(iteration / (iteration + 3)) * (moved - flow)
        flow = moved
    return memberships(flow).T


def softmax(scores: Floats, axis: int) -> Floats:
    # The floor avoids denormal numbers, which are slow.
    shares = np.exp(np.maximum(scores - scores.max(axis=axis, keepdims=True), -40))
    return np.asarray(shares / shares.sum(axis=axis, keepdims=True))


def _neighbors(wall: Mask) -> tuple[list[Array], list[Array]]:
    """Per in-plane axis: each wall voxel's successor (else itself) and predecessor (else none)."""
    slices, rows, columns = np.nonzero(wall)
    own = np.arange(len(slices))
    numbers = np.full(np.add(wall.shape, (0, 1, 1)), len(own), dtype=np.int32)
    numbers[slices, rows, columns] = own
    ahead = numbers[slices, rows + 1, columns], numbers[slices, rows, columns + 1]
    behind = numbers[slices, rows - 1, columns], numbers[slices, rows, columns - 1]
    return [np.where(after < len(own), after, own) for after in ahead], [
        before.astype(np.intp) for before in behind
    ]
