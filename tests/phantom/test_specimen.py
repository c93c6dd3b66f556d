from pathlib import Path

import numpy as np
import pytest

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import map_points
from napari_plaque.core.interpolation import sample_volume
from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.store.case import Case
from napari_plaque.study.samples import SPECIMEN_NAME
from napari_plaque.study.simulation import simulate_study
from napari_plaque.study.training import train


def test_sections_and_microct_agree_with_the_truth():
    specimen = simulate_specimen(2, slices=56, pixels=64, sections=3)
    for section in specimen.sections:
        columns, rows = section.interior().astype(int).T
        there = sample_volume(specimen.truth, section.locate(section.interior()), labels=True)
        assert np.mean(there == section.labels[rows, columns]) > 0.85
    points = specimen.truth.grid.map_indices_to_patient(np.argwhere(specimen.truth.data == 3))
    values = sample_volume(
        specimen.microct, map_points(np.linalg.inv(specimen.microct_to_mri), points)
    )
    assert np.nanmedian(values) > 1.5 * np.percentile(specimen.microct.data, 95)
    plain = simulate_specimen(2, slices=56, pixels=64, histology=False)
    assert np.array_equal(plain.images["T2"].data, specimen.images["T2"].data)
    assert plain.images["T2"].grid.spacing[0] == pytest.approx(0.6)


def test_a_simulated_study_trains(tmp_path):
    simulate_study(tmp_path, 2, protocol="ex-vivo", slices=16, pixels=48)
    card = train(tmp_path, "lda").card
    assert (card.protocol, card.trained_on.simulated) == ("ex-vivo", True)


def test_the_sample_is_small_and_marked():
    case = Case(Path(__file__).parents[2] / "sample_data" / SPECIMEN_NAME)
    assert case.settings.simulated
    assert sum(path.stat().st_size for path in case.folder.rglob("*")) < 4e6


def test_sizes_are_limited():
    with pytest.raises(PlaqueError, match="32 to 400"):
        simulate_specimen(0, pixels=4000)
