"""What is shipped, and what it costs before it is used."""

import subprocess
import sys
from pathlib import Path

import npe2

import napari_plaque

ROOT = Path(__file__).parents[1]


def test_the_sample_data_stays_small():
    files = [path for path in (ROOT / "sample_data").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 15_000_000


def test_discovery_and_help_import_nothing_heavy():
    code = (
        "import sys, npe2, napari_plaque.cli;"
        "assert npe2.PluginManifest.from_distribution('napari-plaque').contributions.widgets;"
        "assert not {'numpy', 'scipy', 'napari', 'qtpy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_contribution_and_public_name_exists():
    npe2.PluginManifest.from_file(ROOT / "napari.yaml").validate_imports()
    manual = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for name in napari_plaque.__all__:
        assert callable(getattr(napari_plaque, name))
        assert name in manual
