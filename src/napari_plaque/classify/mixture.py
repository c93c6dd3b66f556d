"""One Gaussian per tissue, fitted to a single case from each voxel's share in each tissue."""

from typing import NamedTuple

import numpy as np

from napari_plaque.classify.discriminant import Gaussians
from napari_plaque.classify.surroundings import FINE, GEOMETRY, NEIGHBORS, RELATIVE, SPREAD, by_kind
from napari_plaque.core.arrays import Floats

FITTED_KINDS = [RELATIVE.start, FINE, NEIGHBORS, SPREAD]
RIDGE = 0.1
GEOMETRY_WEIGHT = 0.4
# A tissue of this many voxels has half a spread of its own, and half that of all tissues.
HALF_SPREAD = 30
LEAST = 1e-6


class MaskedFeatures(NamedTuple):
    """Values with 0 where they are missing, and a 1 where they are not."""

    filled: Floats
    known: Floats

    @classmethod
    def of(cls, values: Floats) -> "MaskedFeatures":
        known = np.isfinite(values)
        return cls(np.where(known, values, np.float32(0)), known.astype(np.float32))


class Mixture:
    """`features` are a sample of the wall. `deviations` are each contrast's, within it."""

    def __init__(self, features: Floats) -> None:
        relative = MaskedFeatures.of(by_kind(features)[:, RELATIVE.start])
        counts = relative.known.sum(axis=0)
        self.deviations = np.sqrt(np.square(relative.filled).sum(axis=0) / np.maximum(counts, 1))
        self.deviations[self.deviations == 0] = 1
        scale = np.full(features.shape[1], np.nan, dtype=np.float32)
        by_kind(scale[None])[:, FITTED_KINDS] = np.where(counts > 0, self.deviations, np.nan)
        scale[-GEOMETRY:] = (features[:, -GEOMETRY:].std(axis=0) + 1e-3) / GEOMETRY_WEIGHT
        self.columns = np.flatnonzero(np.isfinite(scale))
        self._ridge = np.diag(RIDGE * np.square(scale[self.columns]))
        self._values = MaskedFeatures.of(features[:, self.columns])
        self._center = self._values.filled.sum(axis=0) / self._values.known.sum(axis=0)

    def means(self, shares: Floats, features: Floats | None = None) -> tuple[Floats, Floats]:
        """Each tissue's mean in the wall or in other `features`, and how many voxels gave it."""
        values = self._values if features is None else MaskedFeatures.of(features[:, self.columns])
        seen = shares @ values.known
        return (shares @ values.filled + LEAST * self._center) / (seen + LEAST), seen

    def gaussians(self, shares: Floats, own_spread: float = 0) -> Gaussians:
        """`shares` come tissue first. With `own_spread` 0, all tissues have one covariance."""
        means, seen = self.means(shares)
        gaps = (self._values.filled - means[:, None]) * self._values.known
        gaps *= np.sqrt(shares)[:, :, None]
        scatter = (gaps.transpose(0, 2, 1) @ gaps).astype(float)
        pooled = _per_voxel(scatter.sum(axis=0, keepdims=True), seen.sum(axis=0, keepdims=True))
        if own_spread:
            own = _per_voxel(scatter + HALF_SPREAD * pooled, seen + HALF_SPREAD)
            pooled = pooled + own_spread * (own - pooled)
        return Gaussians(means, pooled + self._ridge)


def _per_voxel(scatter: Floats, counts: Floats) -> Floats:
    """Scaling each feature by its own count keeps the matrices positive definite despite gaps."""
    roots = np.sqrt(counts)
    return np.asarray(scatter / (roots[:, :, None] * roots[:, None, :]))
