"""What blood and wall look like, learned from the images at hand."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, Mask

SHADING_MM = 8.0
IN_PLANE_MM = 0.25
THROUGH_PLANE_MM = 0.7
# A contrast is used on a slice when it covers this share of the artery's surroundings.
COVERED_SHARE = 0.9
EXAMPLES = 3000
PROTOTYPES = 40


def relative_signal(stack: Floats, spacing: Floats) -> Floats:
    """Lightly smoothed, with nearby soft tissue at 1 whatever the coil. Missing stays NaN."""
    known = np.isfinite(stack)
    if not known.any():
        return stack
    values = np.where(known, stack - min(float(np.percentile(stack[known][::7], 1)), 0.0), 0)
    values = values.astype(np.float32)
    rows, columns = (
        np.exp(-0.5 * (np.subtract.outer(places, places) / SHADING_MM) ** 2).astype(np.float32)
        for places in (np.arange(stack.shape[axis]) * spacing[axis] for axis in (1, 2))
    )
    tissue = known
    for _ in range(3):
        weights = tissue + np.float32(1e-3) * known
        level = (rows @ (values * weights) @ columns + 1e-12) / (rows @ weights @ columns + 1e-12)
        tissue = (values > 0.5 * level) & (values < 2 * level)
    sigma = np.array([THROUGH_PLANE_MM, IN_PLANE_MM, IN_PLANE_MM]) / spacing
    total, weight = (
        ndimage.gaussian_filter(part, sigma, truncate=2.5, output=np.float32)
        for part in (values / level, known.astype(np.float32))
    )
    return np.divide(total, weight, out=np.full_like(total, np.nan), where=known)


def blood_map(signals: Floats, lumen: Mask, lining: Mask) -> Floats:
    """1 in blood and 0 in the wall beside it: Fisher's blend of the (contrast, ...) signals.

    The blend is linear, so a blurred border still lies at one half.
    """
    blood = np.zeros(lumen.shape, dtype=np.float32)
    for slices, values, known in _by_coverage(signals, lumen | lining):
        inside, outside = (_some(values[mask & known]) for mask in (lumen, lining))
        if min(len(inside), len(outside)) < 2:
            continue
        scatter = np.atleast_2d(np.cov(inside.T) + np.cov(outside.T))
        scatter += np.diag(0.1 * np.diag(scatter) + 1e-4)
        wall = np.median(outside, axis=0)
        step = np.median(inside, axis=0) - wall
        weights = np.linalg.solve(scatter, step)
        blend = (values[slices] - wall) @ weights / max(step @ weights, 1e-6)
        blood[slices] = blend * known[slices]
    return blood


def wall_map(signals: Floats, wall: Mask, around: Mask, trust: Floats) -> Floats:
    """From 0 to 1, how much more each voxel looks like `wall` than like what lies `around` it.

    Both hold several tissues, so this is a regression on nearness to prototypes. `trust` weighs
    the examples of each slice.
    """
    likeness = np.full(wall.shape, 0.5, dtype=np.float32)
    for slices, values, known in _by_coverage(signals, wall | around):
        places = [_some(np.argwhere(mask & known)) for mask in (wall, around)]
        if min(map(len, places)) < PROTOTYPES:
            continue
        examples = values[tuple(np.concatenate(places).T)]
        weights = np.concatenate([trust[at[:, 0]] / trust[at[:, 0]].sum() for at in places])
        is_wall = np.arange(len(examples)) < len(places[0])
        scale = examples.std(axis=0) + 1e-3
        prototypes = _some(examples, PROTOTYPES) / scale
        basis = _nearness(examples / scale, prototypes)
        weighted = basis.T * weights
        ridge = 1e-3 * np.eye(len(prototypes))
        fit = np.linalg.solve(weighted @ basis + ridge, weighted @ (is_wall - 0.5))
        for index in slices:
            guess = _nearness(values[index] / scale, prototypes) @ fit.astype(np.float32)
            likeness[index] += guess * known[index]
    return likeness.clip(0, 1)


def _nearness(values: Floats, prototypes: Floats) -> Floats:
    closeness = values @ prototypes.T - 0.5 * np.square(prototypes).sum(axis=1)
    closeness *= 3 / values.shape[-1]
    shares = np.exp((closeness - closeness.max(axis=-1, keepdims=True)).clip(min=-30))
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def _some(rows: Array, count: int = EXAMPLES) -> Array:
    return rows.take(np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int), axis=0)


def _by_coverage(signals: Floats, near: Mask) -> Iterator[tuple[Array, Floats, Mask]]:
    """Slices that share their contrasts; those, last, for all slices; and where they are known."""
    known = np.isfinite(signals)
    region = np.where(near.any(axis=(1, 2), keepdims=True), near, near.any(axis=0))
    covered = (known & region).sum(axis=(2, 3)) >= COVERED_SHARE * region.sum(axis=(1, 2))
    for chosen in np.unique(covered.T, axis=0):
        if chosen.any():
            slices = np.flatnonzero((chosen == covered.T).all(axis=1))
            values = np.moveaxis(np.nan_to_num(signals[chosen], nan=1), 0, -1)
            yield slices, values, np.asarray(known[chosen].all(axis=0))
