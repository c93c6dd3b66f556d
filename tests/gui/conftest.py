import napari
import pytest
from qtpy.QtWidgets import QDialog

from napari_plaque.gui.state.view import View
from napari_plaque.gui.widgets.docks import show_dock
from tests.hands import Hands


@pytest.fixture(scope="module")
def window(qapp):
    """One real viewer serves a whole file of tests, as it serves a day of cases."""
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield viewer
    viewer.close()


@pytest.fixture
def hands(window, qtbot, monkeypatch):
    """A dialog that a test does not answer fails it, instead of waiting for ever."""
    monkeypatch.setattr(QDialog, "exec", lambda dialog: pytest.fail(dialog.windowTitle()))
    hands = Hands(window)
    yield hands
    hands.settle()
    hands.workspace.autosave.flush()
    window.layers.clear()
    hands.settle()
    assert hands.reading is None
    hands.desk.view = View()
    hands.desk.say("")
    show_dock(window, "Workbench")
