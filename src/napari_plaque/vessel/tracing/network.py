"""The tracer's network: what it is shown of one slice, and what it answers."""

from importlib.resources import files

import cv2
import numpy as np

from napari_plaque.core.arrays import Floats, Mask

PIXEL_MM = 0.5
PATCH = 64
# The neighbors shown with a slice lie about this far from it, or one slice if that is more.
CONTEXT_MM = 2.0
CLICK_RADIUS_MM = 0.8
INPUT_CHANNELS = 12
WEIGHTS = "tracer.onnx"


def relative_signal(patches: Floats) -> Floats:
    """Each patch against its own mean, so that no scale matters. A patch with no signal is NaN."""
    known = np.isfinite(patches)
    signal = np.where(known, patches, 0).clip(min=0)
    counts = known.sum(axis=(-2, -1), keepdims=True, dtype=np.float32)
    level = signal.sum(axis=(-2, -1), keepdims=True) / counts.clip(min=1)
    return np.asarray(np.log1p(np.where(known, signal, level) / np.where(level > 0, level, np.nan)))


def network_input(
    signal: Floats, is_dark: Mask, gap_mm: float, previous: Mask | None, here: Mask | None
) -> Floats:
    """One patch as channels, which depend on neither the names nor the number of contrasts.

    `signal` is (contrast, 3 slices, row, column) of `relative_signal`, with the reference first.
    The vessel is named by its lumen on the `previous` slice, or by places `here` on the middle one.
    """
    is_blank = np.isnan(signal[:, :, :1, :1])
    if is_blank.any():
        signal = np.where(is_blank, np.float32(np.log(2)), signal)
    is_other = ~is_blank[:, 1, 0, 0] & (np.arange(len(signal)) > 0)
    channels = np.zeros((INPUT_CHANNELS, PATCH, PATCH), dtype=np.float32)
    channels[:3] = signal[0]
    if len(dark := signal[is_other & is_dark]):
        channels[3:6] = dark.mean(axis=0)
        channels[6], channels[7] = dark[:, 1].min(axis=0), dark[:, 1].max(axis=0)
    if len(bright := signal[is_other & ~is_dark]):
        channels[8] = bright[:, 1].mean(axis=0)
    channels[9] = 0 if previous is None else previous
    channels[10] = 0 if here is None else here
    channels[11] = min(gap_mm, 8) / 8
    return channels


def click_mask(row: float, column: float) -> Mask:
    """A click at this place of a patch, as the network is told of it."""
    rows, columns = np.ogrid[:PATCH, :PATCH]
    return np.asarray(np.hypot(rows - row, columns - column) * PIXEL_MM <= CLICK_RADIUS_MM)


class Network:
    """One thread at a time may call it."""

    def __init__(self) -> None:
        weights = files(__package__).joinpath(WEIGHTS).read_bytes()
        self._net = cv2.dnn.readNetFromONNX(np.frombuffer(weights, dtype=np.uint8))

    def __call__(self, channels: Floats, view: int = 0) -> Floats:
        """Logits of background, lumen and wall. Each `view` turns the patch, and so errs anew."""
        self._net.setInput(np.ascontiguousarray(np.rot90(channels, view, axes=(1, 2))[None]))
        return np.array(np.rot90(self._net.forward()[0], -view, axes=(1, 2)))
