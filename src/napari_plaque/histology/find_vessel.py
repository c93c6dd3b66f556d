"""Lumen and wall on a section that has no outlines."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.tissues import LUMEN, WALL

_PIXELS = 320
# Radii of the gaps that are bridged in turn, as shares of the vessel's width.
_TEARS = (0.0, 0.03, 0.07, 0.16)
# Likewise, of the necks at which lumps are cut off.
_NECKS = (0.06, 0.07, 0.09)
# A further piece of wall, or a further lumen, is at least this share of the largest.
_BRANCH = 0.08
# A bay of this share of the best closed space makes the lumen doubtful.
_RIVAL_BAY = 0.35
_RECTANGLE = 0.96


def stain_density(picture: Array) -> Floats:
    """How far each pixel's color is from the background, be that glass, paraffin or black."""
    colors = np.nan_to_num(np.atleast_3d(picture).astype(np.float32))
    gray = colors.mean(axis=2)
    rim = np.concatenate([gray[0], gray[-1], gray[:, 0], gray[:, -1]])
    low, high = np.percentile(gray, (1, 99))
    # Tissue may fill most of the rim, so the background is its lightest or darkest part.
    light = np.percentile(rim, 80) - low >= high - np.percentile(rim, 20)
    plain = gray >= np.percentile(rim, 70) if light else gray <= np.percentile(rim, 30)
    change = (np.median(colors[plain], axis=0) - colors) * (1 if light else -1)
    return np.asarray(change.clip(0).mean(axis=2) / ((high - low) or 1), dtype=np.float32)


def locate_tissue(picture: Array) -> Floats | None:
    """The lowest and highest (x, y) pixel of the tissue, if it lies on a plain background."""
    small = np.atleast_3d(_reduced(np.nan_to_num(picture.astype(np.float32))))
    gray = small.mean(axis=2)
    low, glass, high = np.percentile(gray, (0.02, 50, 99.98))
    if min(glass - low, high - glass) >= 0.25 * (high - low):
        return None
    away = np.abs(small - np.median(small, axis=(0, 1))).mean(axis=2)
    levels = (away * 255 / away.max()).astype(np.uint8)
    level = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]
    pieces, _ = ndimage.label(_opened(ndimage.binary_fill_holes(levels > 0.55 * level), 1.5))
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        # No artery fills a rectangle, but a slide's label does.
        if np.mean(pieces[box] == number) > _RECTANGLE:
            pieces[pieces == number] = 0
    places = np.argwhere(_largest(pieces > 0))[:, ::-1] * max(picture.shape) / max(gray.shape)
    return np.array([places.min(axis=0), places.max(axis=0)]) if len(places) else None


def _reduced(data: Floats) -> Floats:
    shrink = min(1, _PIXELS / max(data.shape))
    size = [max(1, round(side * shrink)) for side in data.shape[1::-1]]
    return np.asarray(cv2.resize(data, size, interpolation=cv2.INTER_AREA))


class Found(NamedTuple):
    """`open_lumen` says that a bay in the tissue may be the lumen, as in an opened plaque."""

    labels: LabelArray
    open_lumen: bool


def find_vessel(density: Floats) -> Found:
    """Dust and loose tissue are left out, tears are bridged, and small holes count as wall."""
    small = cv2.GaussianBlur(_reduced(density), (0, 0), 1)
    levels = (small * 200).clip(0, 255).astype(np.uint8)
    dense = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]
    # Pale plaque belongs to the wall, so the threshold lies well below that of dense tissue.
    tissue = _largest(_opened(levels > max(0.55 * dense, 4), 2))
    labels, open_lumen = np.zeros(small.shape, np.uint8), False
    if tissue.any():
        width = float(np.ptp(np.argwhere(tissue), axis=0).mean())
        lumen, bay = _lumen(tissue, width), _bay(tissue, width)
        open_lumen = bool((bay & ~lumen).sum() > _RIVAL_BAY * lumen.sum())
        if _likeness(bay) > _likeness(lumen):
            lumen = bay
        whole = ndimage.binary_fill_holes(_closed(tissue | lumen, 0.03 * width))
        for neck in _NECKS:
            whole &= ~_lobes(whole, lumen, neck * width)
        whole = _largest(_opened(whole, 0.06 * width))
        labels[whole | (_grown(lumen, 1.5) & (lumen | tissue))] = WALL
        labels[lumen] = LUMEN
    full = cv2.resize(labels, density.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Found(np.asarray(full, dtype=np.uint8), open_lumen)


def mend_tears(vessel: LabelArray) -> LabelArray:
    """With wall in the narrow gaps through which the lumen opens to the outside."""
    filled = vessel > 0
    gaps, _ = ndimage.label(_closed(filled, 0.2 * np.sqrt(filled.sum())) & ~filled)
    torn = np.isin(gaps, gaps[_grown(vessel == LUMEN, 1.5)]) & (gaps > 0)
    return np.where(torn, WALL, vessel).astype(np.uint8)


def _bay(tissue: Mask, width: float) -> Mask:
    """The largest roomy space that one piece of tissue reaches around without closing."""
    pieces, _ = ndimage.label(tissue)
    main = pieces == np.bincount(pieces[tissue]).argmax()
    hull = np.zeros(tissue.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.argwhere(main)[:, ::-1].astype(np.int32)), 1)
    bays, _ = ndimage.label(_opened((hull > 0) & ~ndimage.binary_fill_holes(tissue), 0.08 * width))
    return np.asarray(bays == np.bincount(bays[bays > 0], minlength=2)[1:].argmax() + 1)


def _lobes(whole: Mask, lumen: Mask, radius: float) -> Mask:
    """Small lumps without a lumen that hang on the vessel by a neck: fat, nerves, lymph nodes."""
    cores, _ = ndimage.label(~_grown(~whole, radius))
    sizes = np.bincount(cores.ravel(), weights=cores.ravel() > 0)
    kept = sizes > _BRANCH * sizes.max()
    kept[cores[_grown(lumen, radius)]] = True
    kept[0] = False
    return _grown((cores > 0) & ~kept[cores], 1.5 * radius) & ~_grown(kept[cores], radius + 1)


def _likeness(space: Mask) -> float:
    """To a lumen, which is large and round."""
    pieces, count = ndimage.label(space)
    return sum((pieces == n).sum() * _roundness(pieces == n) ** 2 for n in range(1, count + 1))


def _lumen(tissue: Mask, width: float) -> Mask:
    """The largest smooth, round space; holes left by lost calcium or core are ragged."""
    spaces: list[tuple[float, float, Mask]] = []
    taken = np.zeros_like(tissue)
    for tear in _TEARS:
        radius = tear * width
        # Space that a ball of this radius can reach from outside is no lumen.
        sealed = _grown(tissue, radius)
        holes = _grown(ndimage.binary_fill_holes(sealed) & ~sealed, radius + 1) & ~tissue
        holes = _opened(ndimage.binary_fill_holes(_closed(holes, 2)), 0.03 * width)
        pieces, count = ndimage.label(holes)
        for piece in (pieces == number for number in range(1, count + 1)):
            if not (piece & taken).any():
                spaces.append((_likeness(piece) * (1 - 2 * tear), _roundness(piece), piece))
                taken |= piece
    best = max((score for score, _, _ in spaces), default=0)
    lumen = np.zeros_like(tissue)
    for score, roundness, piece in spaces:
        if score == best or (score > _BRANCH * best and roundness > 0.78):
            lumen |= piece
    return lumen


def _roundness(piece: Mask) -> float:
    contours, _ = cv2.findContours(piece.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return 4 * np.pi * cv2.contourArea(contours[0]) / (cv2.arcLength(contours[0], True) ** 2 or 1)


def _largest(mask: Mask) -> Mask:
    """The main piece, and any sizable one that the picture's edge does not cut."""
    pieces, _ = ndimage.label(mask)
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    kept = sizes > _BRANCH * sizes.max()
    kept[pieces[[0, -1]]] = kept[pieces[:, [0, -1]]] = False
    kept[sizes.argmax()] = sizes.any()
    return np.asarray(kept[pieces])


def _grown(mask: Mask, radius: float) -> Mask:
    away = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(away <= radius)


def _opened(mask: Mask, radius: float) -> Mask:
    return _grown(~_grown(~mask, radius), radius)


def _closed(mask: Mask, radius: float) -> Mask:
    rim = int(radius) + 2
    return ~_grown(~_grown(np.pad(mask, rim), radius), radius)[rim:-rim, rim:-rim]
