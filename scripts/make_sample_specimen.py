"""Rebuild sample_data/simulated-specimen."""

import shutil
from pathlib import Path

from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.study.samples import SPECIMEN_NAME
from napari_plaque.study.simulation import write_specimen

SEED = 7


def main():
    case = Path(__file__).parents[1] / "sample_data" / SPECIMEN_NAME
    shutil.rmtree(case, ignore_errors=True)
    write_specimen(simulate_specimen(SEED, slices=72, pixels=96), case)
    # The reconstruction supplies the truth, as it would for a real specimen.
    (case / "truth.nii.gz").replace(case / "expected" / "truth.nii.gz")


if __name__ == "__main__":
    main()
