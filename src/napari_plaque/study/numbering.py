"""From a lab's label numbers and segment names to ours."""

from collections.abc import Mapping

import numpy as np

from napari_plaque.core.label_names import IGNORE, map_names, match_tissue
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS, Tissues
from napari_plaque.core.volume import Volume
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
    if (table[present] == present).all():
        return labels.volume
    return Volume(table[data], labels.volume.grid)


def _concerns(answer: str, role: str) -> bool:
    is_vessel_part = match_tissue(answer, VESSEL_PARTS) in VESSEL_PARTS
    return answer.lower() == IGNORE or is_vessel_part == (role == "vessel")
