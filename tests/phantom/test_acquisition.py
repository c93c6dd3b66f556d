import numpy as np
import pytest

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.phantom.acquisition import acquire, shifted, slice_weights
from napari_plaque.phantom.artery import Artery
from napari_plaque.phantom.canvas import Canvas, draw_artery
from napari_plaque.phantom.randomness import stream
from napari_plaque.phantom.scanner import Scanner
from napari_plaque.phantom.signals import Signals


@pytest.mark.parametrize(("period_mm", "kept"), [(2.0, 1), (4 / 3, 1), (1.0, 0)])
def test_detail_beyond_the_resolution_is_lost(period_mm, kept):
    scanner = Scanner(noise=0)
    wave = 0.5 * np.cos(2 * np.pi * np.arange(64) * scanner.pixel_mm / period_mm) * np.ones((48, 1))
    for pattern in (wave, wave.T):
        image = acquire(1 + pattern, scanner, stream(0))
        assert np.abs(image - scanner.gain * (1 + kept * pattern)).max() <= 1


def test_noise_has_the_stated_size():
    image = acquire(np.ones((200, 300), np.float32), Scanner(noise=0.05, gain=1000), stream(0))
    assert (image.mean(), image.std()) == pytest.approx((1000, 50), rel=0.03)


def test_a_whole_pixel_shift_is_a_roll():
    image = stream(0).random((20, 31))
    assert np.allclose(
        shifted(image, np.array([2, -3])), np.roll(image, (2, -3), (0, 1)), atol=1e-5
    )


def test_the_slice_profile_is_centered_and_as_wide_as_the_slice():
    planes = np.arange(-5, 8, 0.01)
    (weights,) = slice_weights(np.array([1.5]), planes, 3.0)
    assert weights @ planes == pytest.approx(1.5, abs=1e-4)
    assert 0.01 * np.sum(weights > weights.max() / 2) == pytest.approx(3, abs=0.02)


def test_an_artery_lifted_by_one_slice_shows_in_the_next():
    canvas = Canvas.blank(Grid.axial((4, 64, 64), (2, 0.5, 0.5), (-16, -16, -4)), contrasts=2)
    signals = Signals.random(0, ("T1", "T1"), Scanner())
    draw_artery(canvas, Artery.random(stream(0)), signals, lifts_mm=np.array([0.0, 2.0]))
    level, lifted = canvas.values
    assert np.allclose(lifted[1:], level[:-1], atol=1e-5)
    assert not np.allclose(lifted, level, atol=0.3)


@pytest.mark.parametrize("setting", [{"pixel_mm": 0}, {"noise": -1}, {"slice_mm": float("nan")}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(PlaqueError, match=next(iter(setting))):
        Scanner(**setting)
