"""Where a reader would click in a simulated case, taken from its truth."""

import numpy as np

from napari_plaque.io.volumes import read_volume
from tests.gui.necks import deepest


class Reader:
    def __init__(self, user, simulated_case):
        self._user = user
        self._truth = read_volume(simulated_case / "truth.nii.gz").data

    def go_to_plaque(self):
        """The slice of the chosen artery that holds the most kinds of tissue."""
        counts = np.array([np.bincount(each.ravel(), minlength=6) for each in self._tissue()])
        self._user.go_to_slice(int(np.sqrt(counts[:, 2:]).sum(axis=1).argmax()))

    def paint(self, *labels):
        """One short stroke in each of these tissues that the slice shows."""
        user = self._user
        tissue = self._tissue()[user.state.slice]
        for label in labels:
            if (tissue == label).sum() > 10:
                user.press(user.page.tissues.buttons[label])
                start = deepest(tissue == label)
                user.drag([start, np.add(start, (0, 1))])

    def _tissue(self):
        artery, tissue = self._user.state.artery, np.zeros_like(self._truth)
        tissue[artery.window] = self._truth[artery.window] * artery.wall
        return tissue
