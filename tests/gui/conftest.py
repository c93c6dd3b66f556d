import gc

import napari
import pytest
from qtpy.QtWidgets import QDialog

from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.store.view import View
from tests.gui.user import User


@pytest.fixture(scope="module")
def window(qapp):
    """One real viewer serves a whole file of tests, as it serves a day of cases."""
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    # napari collects all garbage for each layer that a test removes.
    gc.freeze()
    yield viewer
    gc.unfreeze()
    viewer.close()


@pytest.fixture
def user(window, qtbot, monkeypatch):
    """A dialog that a test does not answer fails it, instead of waiting for ever."""
    monkeypatch.setattr(QDialog, "exec", lambda dialog: pytest.fail(dialog.windowTitle()))
    user = User(window)
    yield user
    user.settle()
    user.workspace.autosave.flush()
    window.layers.clear()
    user.settle()
    assert user.session is None
    user.state.set_view(**dict(View()))
    user.state.show_message("")
    show_dock(window, "Workbench")
