import numpy as np

from napari_plaque.core.grid import map_points
from napari_plaque.study.histology.reconstruction import locate


def error_mm(case, section, moved=None):
    exact = section.locate(section.interior())
    exact = exact if moved is None else map_points(moved, exact)
    return np.median(np.linalg.norm(locate(case, section.name, section.interior()) - exact, axis=1))
