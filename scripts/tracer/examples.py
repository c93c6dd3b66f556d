"""One question to the network and its right answer, cut from a scene."""

import cv2
import numpy as np

from napari_plaque.vessel.tracing.network import PATCH, click_mask, network_input, relative_signal
from scripts.tracer.scenes import SIZE


def is_forked(labels):
    """Whether the slice holds two lumens that do not touch."""
    main, branch = (labels == 1).view(np.uint8), labels == 3
    return main.any() and branch.any() and not cv2.dilate(main, None)[branch].any()


def roughened(rng, lumen, shift):
    """A lumen as the tracer might have found it."""
    blurred = cv2.GaussianBlur(lumen.astype(np.float32), (0, 0), 1.2)
    moved = np.array([[1, 0, rng.normal(0, shift)], [0, 1, rng.normal(0, shift)]])
    return cv2.warpAffine(blurred, moved, (SIZE, SIZE)) > rng.uniform(0.25, 0.7) * blurred.max()


def example(rng, scene, contrasts):
    """Input channels, and labels on pixels of half the size."""
    count = len(scene.labels)
    index = rng.integers(count) if rng.random() < 0.25 else rng.integers(1, count - 1)
    step = rng.choice([-1, 1])
    before, after = np.clip([index - step, index + step], 0, count - 1)
    asks = rng.choice(["previous", "click", "rough"], p=(0.62, 0.18, 0.2))
    if before == index and asks == "previous":
        before, after = after, before
    named, labels = scene.labels[before if asks == "previous" else index], scene.labels[index]
    lumen = named % 2 == 1
    if is_forked(named) and (asks == "click" or rng.random() < 0.55):
        own = rng.choice([1, 3])
        lumen = named == own
        if is_forked(labels):
            labels = labels * ((labels == own) | (labels == own + 1))
    lumen = lumen[::2, ::2] | lumen[1::2, 1::2]
    if not lumen.any():
        return None
    target = np.where(labels > 0, 2 - labels % 2, 0) * scene.is_drawn[index]

    center = np.argwhere(lumen).mean(axis=0)
    if asks == "click":
        places = np.argwhere(lumen)
        center = places[rng.integers(len(places))] + rng.uniform(-0.5, 0.5, 2)
        if rng.random() < 0.3:
            # Beside the artery, where a click must find nothing.
            center = rng.uniform(PATCH / 2 - 4, SIZE - PATCH / 2 + 4, 2)
            row, column = (2 * center).round().astype(int)
            if (scene.labels[index, row - 7 : row + 8, column - 7 : column + 8] % 2).any():
                return None
            if scene.is_vessel[index, row // 2, column // 2]:
                return None
            target = target * 0
    corner = (center - PATCH / 2 + rng.normal(0, 1.5, 2)).round().astype(int).clip(0, SIZE - PATCH)
    rows, columns = (slice(start, start + PATCH) for start in corner)
    previous = here = None
    if asks == "click":
        here = click_mask(*(center - corner))
    elif asks == "rough":
        here = roughened(rng, lumen, 1.0)[rows, columns]
    else:
        previous = roughened(rng, lumen, 0.8)[rows, columns]
    images = scene.images[..., rows, columns][np.ix_(contrasts, [before, index, after])]
    images = images.astype(np.float32)
    for image in images[1:]:
        # What is left of the motion after alignment.
        moved = np.array([[1, 0, rng.normal(0, 0.3)], [0, 1, rng.normal(0, 0.3)]])
        for each in image:
            each[:] = cv2.warpAffine(each, moved, (PATCH, PATCH), borderMode=cv2.BORDER_REPLICATE)
    images += rng.standard_normal(images.shape, np.float32) * np.float32(rng.uniform(0, 0.03))
    if rng.random() < 0.06:
        images[..., : rng.integers(1, PATCH // 3)] = np.nan
    if rng.random() < 0.03:
        images[:, rng.choice([0, 2])] = np.nan
    if rng.random() < 0.004:
        images[:, 1], target = np.nan, target * 0
    channels = network_input(
        relative_signal(images), scene.is_dark[contrasts], scene.gap_mm, previous, here
    )
    target = target[2 * rows.start : 2 * rows.stop, 2 * columns.start : 2 * columns.stop]
    if rng.random() < 0.5:
        channels, target = channels.swapaxes(1, 2), target.T
    turns = rng.integers(4)
    return np.rot90(channels, turns, (1, 2)), np.rot90(target, turns)
