"""Sort the frames of one series into volumes, and find where each volume lies."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import TypeVar

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.io.dicom.frames import Frame

Item = TypeVar("Item")

# Headers round what they state. Differences up to these sizes are rounding.
SAME_COSINE = 1e-3
SAME_PIXEL_MM = 1e-4
SAME_SLICE_MM = 0.002
ROUNDED_POSITION_MM = 0.1
# The shortest echo time that a scanner can reach may vary a little from slice to slice.
SAME_ECHO_RATIO = 0.1

_ALWAYS_SPLIT = attrgetter("size", "image_type", "component", "echo_number", "is_gray")
# In gated and multi-slab scans these vary within one volume, so they split only repeated slices.
_SPLIT_REPEATS = ("echo_time", "time_point", "b_value", "inversion_time", "acquisition_number")


def group_by(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def split_volumes(frames: Iterable[Frame]) -> list[list[Frame]]:
    """The volumes in a series, echo by echo, each with its frames in slice order."""
    unique = sorted(dict.fromkeys(frames), key=_stored_order)
    alike = chain.from_iterable(map(_split_by_plane_and_echo, group_by(unique, _ALWAYS_SPLIT)))
    return sorted(chain.from_iterable(map(_split_stacks, alike)), key=_volume_order)


def grid_of(frames: list[Frame]) -> Grid:
    """The grid of a volume. The error's message goes on from the name of the series."""
    first = frames[0]
    if "MOSAIC" in first.image_type:
        raise PlaqueError(
            "is a Siemens mosaic, with many slices tiled in one picture. "
            "Convert it to NIfTI with dcm2niix."
        )
    if not first.is_gray:
        raise PlaqueError("holds color pictures. Choose the gray series that they were made from.")
    if not _is_placed(first):
        raise PlaqueError(
            "does not state the position, direction and pixel size of its slices. "
            "Export the original series again."
        )
    across, down = np.reshape(first.orientation, (2, 3))
    affine = np.eye(4)
    affine[:3, 0] = _slice_step(frames)
    affine[:3, 1] = down * first.pixel_spacing[0]
    affine[:3, 2] = across * first.pixel_spacing[1]
    affine[:3, 3] = first.position
    has_thickness = len(frames) > 1 or bool(first.slice_spacing)
    return Grid((len(frames), *first.size), affine, has_thickness=has_thickness)


def _stored_order(frame: Frame) -> tuple[float, int, str]:
    return frame.instance_number, frame.index, frame.acquired


def _volume_order(frames: list[Frame]) -> tuple[object, ...]:
    first = min(frames, key=_stored_order)
    echo = first.echo_time or 0
    return first.component != "magnitude", echo, first.time_point or 0, _stored_order(first)


def _is_placed(frame: Frame) -> bool:
    if (len(frame.position), len(frame.orientation), len(frame.pixel_spacing)) != (3, 6, 2):
        return False
    axes = np.reshape(frame.orientation, (2, 3))
    is_square = np.abs(axes @ axes.T - np.eye(2)).max() < 0.01
    return bool(is_square) and min(*frame.pixel_spacing, *frame.size) > 0


def _split_by_plane_and_echo(frames: list[Frame]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    for equal in group_by(
        frames, lambda f: (f.orientation, f.pixel_spacing, f.echo_time, len(f.position))
    ):
        near = next((group for group in groups if _are_alike(group[0], equal[0])), None)
        if near is None:
            groups.append(equal)
        else:
            near.extend(equal)
    return groups


def _are_alike(a: Frame, b: Frame) -> bool:
    def near(first: tuple[float, ...], second: tuple[float, ...], tolerance: float) -> bool:
        gaps = (abs(x - y) for x, y in zip(first, second, strict=True))
        return len(first) == len(second) and max(gaps, default=0) <= tolerance

    echo = a.echo_time or 0
    return (
        len(a.position) == len(b.position)
        and near(a.orientation, b.orientation, SAME_COSINE)
        and near(a.pixel_spacing, b.pixel_spacing, SAME_PIXEL_MM)
        and near((echo,), (b.echo_time or 0,), SAME_ECHO_RATIO * echo)
    )


def _normal(frame: Frame) -> Floats:
    normal = np.cross(frame.orientation[:3], frame.orientation[3:])
    return np.asarray(normal / np.linalg.norm(normal))


def _by_slice(frames: list[Frame]) -> list[list[Frame]]:
    """The frames at each position, in the direction of the normal."""
    depths = np.array([frame.position for frame in frames]) @ _normal(frames[0])
    order = np.argsort(depths)
    cuts = np.flatnonzero(np.diff(depths[order]) > SAME_SLICE_MM) + 1
    return [sorted((frames[i] for i in part), key=_stored_order) for part in np.split(order, cuts)]


def _split_stacks(frames: list[Frame]) -> list[list[Frame]]:
    """Stacks that abut or interleave are one volume. Others stay apart."""
    stacks = group_by(frames, attrgetter("stack"))
    apart = [volume for stack in stacks for volume in _split_repeats(stack)]
    # Any two slices are evenly spaced.
    if len(stacks) > 1 and 2 * len(joined := _split_repeats(frames)) < len(frames):
        with suppress(PlaqueError):
            if len(joined) < len(apart) and all(map(grid_of, joined)):
                return joined
    return apart


def _split_repeats(frames: list[Frame]) -> list[list[Frame]]:
    if not _is_placed(frames[0]):
        return [frames]
    slices = _by_slice(frames)
    repeats = max(map(len, slices))
    is_even = len(frames) == repeats * len(slices)
    for name in _SPLIT_REPEATS if repeats > 1 else ():
        groups = group_by(frames, attrgetter(name))
        are_overlapping_slabs = not is_even and min(map(len, groups)) > 1
        if (len(groups) <= repeats or are_overlapping_slabs) and all(
            max(map(len, _by_slice(group))) < repeats for group in groups
        ):
            return [volume for group in groups for volume in _split_repeats(group)]
    if is_even:
        return [list(volume) for volume in zip(*slices, strict=True)]
    # Nothing says which volume lacks a slice. `grid_of` refuses the lot.
    return [list(chain.from_iterable(slices))]


def _slice_step(frames: list[Frame]) -> Floats:
    """From one slice to the next. Under a tilted gantry that is not along the normal."""
    normal = _normal(frames[0])
    if len(frames) == 1:
        return normal * abs(frames[0].slice_spacing or 1.0)
    positions = np.array([frame.position for frame in frames])
    depths = positions @ normal
    steps = np.diff(depths)
    if steps.min() <= SAME_SLICE_MM:
        raise PlaqueError(
            "has more pictures at some slice positions than at others, and nothing tells which "
            "belong together. Export the whole series again, into an empty folder."
        )
    errors = positions - np.linspace(positions[0], positions[-1], len(frames))
    tolerance = min(ROUNDED_POSITION_MM, 0.2 * steps.min())
    if np.abs(errors @ normal).max() > tolerance:
        widest = int(np.argmax(steps))
        # Along the patient's nearest axis, as scanners and viewers show a slice's location.
        axis = int(np.argmax(np.abs(normal)))
        before, after = positions[widest : widest + 2, axis].round(2) + 0.0
        raise PlaqueError(
            f"has a gap of {steps[widest]:.3g} mm between the slices at {'xyz'[axis]} = {before:g} "
            f"and {after:g} mm, where others are {steps.min():.3g} mm apart. "
            "Files may be missing: export the whole series again."
        )
    if np.abs(errors).max() > ROUNDED_POSITION_MM:
        raise PlaqueError(
            "has slices that are shifted sideways against each other. "
            "Export each stack as a series of its own."
        )
    return np.asarray((positions[-1] - positions[0]) / (len(frames) - 1))
