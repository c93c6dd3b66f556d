import copy
import tomllib

import pytest

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.label_names import UnknownNames, map_names, match_tissue
from napari_plaque.core.tissues import DEFAULT_TISSUES, VESSEL_PARTS


@pytest.mark.parametrize(
    ("label", "names"),
    [
        (1, ["Fibrous", "fibrous_tissue"]),
        (2, ["LRNC", "LR/NC", "nc", "Lipid core", "lipid-rich necrotic core", "NecroticCore"]),
        (3, ["calcium", " Ca ", "CALCIFICATION"]),
        (4, ["LM", "loose_matrix"]),
        (5, ["IPH", "Haemorrhage", "intraplaque hemorrhage"]),
        (255, ["artifact", "Artefact"]),
        (None, ["", "3", "core", "fibrous cap", "thrombus", "non-calcified", "lumen", "Ignore*"]),
    ],
)
def test_usual_spellings(label, names):
    assert {match_tissue(name, DEFAULT_TISSUES) for name in names} == {label}


def test_vessel_parts():
    names = ["Lumen", "wall", "Outer wall", "vessel_wall", "inner wall"]
    assert [match_tissue(name, VESSEL_PARTS) for name in names] == [1, 2, 2, 2, None]


def test_a_list_of_the_users_own():
    tissues = {1: "lipid core", 2: "necrotic core", 3: "CD68+", 4: "CD68-", 7: "IPH"}
    names = ["Lipid_Core", "LRNC", "CD68-", "cd68", "hemorrhage"]
    assert [match_tissue(name, tissues) for name in names] == [1, None, 4, None, 7]


def test_answers_outrank_spellings():
    chosen = {"lipid": "loose matrix", "7": "Ca", "Other stuff": "Ignore", "unused": "nonsense"}
    names = ["Lipid", "7", "other_stuff", "IPH"]
    assert list(map_names(names, DEFAULT_TISSUES, chosen).values()) == [4, 3, 0, 5]


def test_qupaths_ignore_class_needs_no_answer():
    assert map_names(["Ignore*"], DEFAULT_TISSUES, {}) == {"Ignore*": 0}
    assert map_names(["Ignore*"], DEFAULT_TISSUES, {"Ignore*": "artifact"}) == {"Ignore*": 255}


def test_the_message_can_be_pasted_into_the_settings():
    names = ['the "cap"', "", "NC", ""]
    with pytest.raises(UnknownNames, match=r"03\.geojson") as caught:
        map_names(names, DEFAULT_TISSUES, {}, "03.geojson")
    assert copy.copy(caught.value).names == ('the "cap"', "")
    settings = tomllib.loads(str(caught.value).split("\n", 1)[1].replace("...", "fibrous"))
    assert list(map_names(names, DEFAULT_TISSUES, settings["labels"]).values()) == [1, 1, 2]


def test_an_answer_that_is_no_tissue_is_refused():
    with pytest.raises(PlaqueError, match=r'"cap" is "fibre".*fibrous, necrotic core'):
        map_names(["cap"], DEFAULT_TISSUES, {"cap": "fibre"})
