import shutil

import pytest

from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.store.case import Case
from napari_plaque.study.histology.reconstruction import reconstruct
from napari_plaque.study.simulation import write_specimen


@pytest.fixture(scope="session")
def specimen():
    return simulate_specimen(1, slices=56, pixels=72, sections=5)


@pytest.fixture(scope="session")
def reconstructed(specimen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("specimen") / "s01"
    write_specimen(specimen, folder)
    reconstruct(folder)
    return folder


@pytest.fixture
def case(reconstructed, tmp_path):
    return Case(shutil.copytree(reconstructed, tmp_path / "s01"))
