import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images. Unset, these tests are skipped; set wrongly, they fail."""
    folder = os.environ.get("PLAQUE_TEST_DATA")
    if not folder:
        pytest.skip("PLAQUE_TEST_DATA is not set")
    assert Path(folder).is_dir(), f"PLAQUE_TEST_DATA names no folder: {folder}"
    return Path(folder)


@pytest.fixture(autouse=True)
def recovery_folder(tmp_path_factory, monkeypatch):
    """No test writes to the user's own recovery folder."""
    folder = tmp_path_factory.mktemp("recovery")
    monkeypatch.setenv("PLAQUE_RECOVERY_DIR", str(folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    return folder


@pytest.fixture(scope="session", autouse=True)
def key_folder(tmp_path_factory):
    """No test, and no fixture of a whole module, writes among the user's own pseudonym keys."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLAQUE_KEY_DIR", str(folder := tmp_path_factory.mktemp("keys")))
        yield folder
