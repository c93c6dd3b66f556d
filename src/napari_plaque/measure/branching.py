"""How an artery runs through the slices: its bifurcation, its branches and their slant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_plaque.core.arrays import Floats
from napari_plaque.measure.cross_section import Vessel
from napari_plaque.measure.slice_geometry import SliceGeometry

Vessels: TypeAlias = Mapping[int, Sequence[Vessel]]
BRANCHES = ("common", "internal", "external", "other", "unknown")
MAIN_BRANCHES = ("common", "internal", "unknown")
SLANT_REACH_MM = 4.0
# A trunk lies between its two branches; a branch that merely outlasts the other does not.
_LEAST_BETWEEN = 0.1
_CLEARLY_LARGER = 1.15


@dataclass
class Branching:
    """`distal` is 1 if slice numbers grow with the flow and -1 if they fall."""

    bifurcation: int | None = None
    distal: int | None = None
    branches: dict[int, dict[str, tuple[int, ...]]] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)


def find_branching(
    vessels: Vessels,
    geometry: SliceGeometry,
    in_vivo: bool,
    bifurcation: int | None,
    internal: Floats | None,
) -> Branching:
    """`bifurcation` and `internal`, a patient point, are the reader's and overrule the geometry."""
    headward = geometry.headward if in_vivo else None
    branching = Branching(distal=headward)
    split = _longest_split(vessels)
    if split:
        branching.bifurcation, branching.distal = _find_fork(vessels, split, headward)
        if headward and branching.distal != headward:
            branching.flags.append("the branches point to the feet")
    if bifurcation is not None:
        branching.bifurcation = bifurcation
        if branching.distal is None:
            branching.distal = 1
            branching.flags.append("slice numbers are assumed to grow with the flow")
    distal, fork = branching.distal or 1, branching.bifurcation
    beyond = [at for at in sorted(vessels)[::distal] if fork is None or (at - fork) * distal > 0]
    for index, found in vessels.items():
        name = "unknown" if fork is None else "internal" if index in beyond else "common"
        branching.branches[index] = {name: tuple(vessel.number for vessel in found)}
    first = next((at for at, index in enumerate(beyond) if len(vessels[index]) > 1), None)
    if first is not None and (split or fork is not None):
        chains = _follow(vessels, beyond[first:])
        inner = _internal(chains, geometry, headward is not None, internal, branching.flags)
        for index in beyond[first:]:
            names = {"internal": chains[inner], "external": chains[1 - inner]}
            named = {
                name: (chain[index].number,) for name, chain in names.items() if index in chain
            }
            rest = tuple(v.number for v in vessels[index] if (v.number,) not in named.values())
            branching.branches[index] = {**named, "other": rest} if rest else dict(named)
    return branching


def find_slopes(centers: Mapping[int, Floats], geometry: SliceGeometry) -> dict[int, Floats]:
    """How far a branch's center moves per mm of height, from a line through the nearby slices."""
    if len(centers) < 2:
        return {}
    places = np.array([geometry.place(index, center) for index, center in centers.items()])
    rise = places[None, :, 2] - places[:, None, 2]
    reach = np.maximum(np.sort(np.abs(rise), axis=1)[:, 1:2], SLANT_REACH_MM) * 1.001
    near = np.abs(rise) <= reach
    rise = (rise - rise.mean(axis=1, where=near, keepdims=True)) * near
    slopes = rise @ places[:, :2] / np.square(rise).sum(axis=1, keepdims=True)
    return dict(zip(centers, slopes.round(6), strict=True))


def _longest_split(vessels: Vessels) -> list[int]:
    """The longest run of slices with several vessels. One slice in mid-artery is a pocket."""
    order = sorted(vessels)
    runs = [list(run) for many, run in groupby(order, lambda at: len(vessels[at]) > 1) if many]
    kept = [run for run in runs if len(run) > 1 or run[0] in (order[0], order[-1])]
    return max(kept, key=len, default=[])


def _find_fork(
    vessels: Vessels, split: list[int], headward: int | None
) -> tuple[int | None, int | None]:
    """The last slice before the split, and the way in which the flow runs."""
    trunks = {
        1: max((at for at in vessels if at < split[0]), default=None),
        -1: min((at for at in vessels if at > split[-1]), default=None),
    }
    if headward and trunks[headward] is not None:
        return trunks[headward], headward
    between = {
        way: _betweenness(vessels[trunk][0], vessels[split[::way][0]])
        for way, trunk in trunks.items()
        if trunk is not None
    }
    way = max(between, key=between.__getitem__, default=None)
    if way is None or (headward and between[way] < _LEAST_BETWEEN):
        return None, headward
    return trunks[way], way


def _betweenness(trunk: Vessel, branches: Sequence[Vessel]) -> float:
    first, second = (vessel.center for vessel in _two_largest(branches))
    span = second - first
    along = float((trunk.center - first) @ span / max(float(span @ span), 1e-9))
    return min(along, 1 - along)


def _two_largest(vessels: Sequence[Vessel]) -> list[Vessel]:
    return sorted(vessels, key=lambda vessel: -vessel.area)[:2]


def _follow(vessels: Vessels, order: list[int]) -> list[dict[int, Vessel]]:
    """Two branches from slice to slice, each to the vessel most like it in place and size."""
    last = _two_largest(vessels[order[0]])
    chains: list[dict[int, Vessel]] = [{}, {}]
    for index in order:
        costs = [
            [
                np.hypot(*(a.center - b.center)) + abs(a.area**0.5 - b.area**0.5)
                for b in vessels[index]
            ]
            for a in last
        ]
        for chain, found in zip(*linear_sum_assignment(costs), strict=True):
            chains[chain][index] = last[chain] = vessels[index][int(found)]
    return chains


def _internal(
    chains: list[dict[int, Vessel]],
    geometry: SliceGeometry,
    in_neck: bool,
    point: Floats | None,
    flags: list[str],
) -> int:
    """The internal carotid is the larger branch, and usually lies behind the external one."""
    paths = [
        {
            index: geometry.grid.map_indices_to_patient([index, *geometry.to_pixels(vessel.center)])
            for index, vessel in chain.items()
        }
        for chain in chains
    ]
    if point is not None:
        gaps = [np.linalg.norm(list(path.values()) - point, axis=1).min() for path in paths]
        return int(np.argmin(gaps))
    shared = sorted(chains[0].keys() & chains[1].keys())
    areas = [sum(chain[index].area for index in shared) for chain in chains]
    larger, is_clear = int(np.argmax(areas)), max(areas) >= _CLEARLY_LARGER * min(areas)
    # In LPS, y grows toward the back.
    behind = int(np.argmax([sum(path[index][1] for index in shared) for path in paths]))
    if not is_clear or (in_neck and behind != larger):
        flags.append("internal and external carotid may be swapped")
    return behind if in_neck and not is_clear else larger
