"""From a lab's label numbers and segment names to ours."""

from collections.abc import Mapping

import numpy as np

from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.label_names import IGNORE, map_names, match_tissue
from napari_plaque.core.tissues import ARTIFACT, LUMEN, VESSEL_PARTS, WALL, Tissues
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import bounding_window, grow
from napari_plaque.io.volumes import NamedLabels


def renumber(
    labels: NamedLabels, role: str, tissues: Tissues, chosen: Mapping[str, str], source: str
) -> Volume:
    """Apply the `[labels]` table to the vessel mask or the truth, as `role` says.

    A key is a segment's name, a number, or the role and a number ("vessel 1"). Numbers keep our
    meaning unless the table gives one of them another; then it has to explain them all.
    """
    data = labels.volume.data
    present = np.unique(data[data > 0]).tolist()
    answers = {key: answer for key, answer in chosen.items() if _concerns(answer, role)}
    numbered = {f"{role} {key}": answer for key, answer in answers.items() if key.isdigit()}
    numbered |= {
        key.lower(): value for key, value in chosen.items() if key.lower().startswith(role)
    }
    ours = {**tissues, ARTIFACT: "artifact"} if role != "vessel" else tissues
    if all(answer.lower() == IGNORE for answer in numbered.values()):
        numbered = {f"{role} {label}": name for label, name in ours.items()} | numbered
    names = {label: labels.names.get(label, f"{role} {label}") for label in present}
    meaning = map_names(names.values(), tissues, answers | numbered, source)
    table = np.zeros(256, dtype=np.uint8)
    table[present] = [meaning[name] for name in names.values()]
    if (table[present] != present).any():
        data = table[data]
    if role == "vessel" and {LUMEN, WALL} <= set(meaning.values()) and _is_inside_out(data):
        opposite = {LUMEN: "wall", WALL: "lumen"}
        lines = [f'"{name}" = "{opposite[to]}"' for name, to in meaning.items() if to in opposite]
        raise PlaqueError(
            f"In {source} the lumen surrounds the wall, so their labels are swapped. "
            "Put these lines into case.toml or study.toml.\n" + "\n".join(["[labels]", *lines])
        )
    return labels.volume if data is labels.volume.data else Volume(data, labels.volume.grid)


def _is_inside_out(mask: LabelArray) -> bool:
    """Whether, along two axes, the outside meets lumen and hardly ever wall."""
    window = bounding_window(mask)
    near = mask[grow(window, 1, mask.shape)] if window else mask
    votes = 0
    for axis in range(3):
        rows = near.swapaxes(0, axis)
        # With the labels 0, 1 and 2, the sum of two that differ tells the pair.
        pairs = (rows[1:] + rows[:-1])[rows[1:] != rows[:-1]]
        bare_lumen, bare_wall, contact = np.bincount(pairs, minlength=4)[1:4]
        votes += 4 * bare_wall < contact < 2 * bare_lumen
    return bool(votes >= 2)


def _concerns(answer: str, role: str) -> bool:
    is_vessel_part = match_tissue(answer, VESSEL_PARTS) in VESSEL_PARTS
    return answer.lower() == IGNORE or is_vessel_part == (role == "vessel")
