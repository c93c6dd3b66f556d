"""What is shipped, and what it costs before it is used."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import npe2
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import napari_plaque

ROOT = Path(__file__).parents[1]
IMPORT = r"(?m)^ *(?:import (\w+)[\w.]*(?: as \w+)?(?: +#.*)?$|from (\w+)[\w.]* import )"
OWN_MODULES = {"napari_plaque", "napari_plaque_resources", "tests", "benchmarks", "scripts"}
# Extras that the tests run without.
UNINSTALLED = {"itk": "itk-elastix"}
# napari draws shapes with bermuda, and OpenSlide's binding needs its library.
USED_BY_OTHERS = {"bermuda", "openslide-bin"}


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


def test_declared_and_imported_libraries_are_the_same():
    def names(requirements):
        return {canonicalize_name(Requirement(text).name) for text in requirements}

    def imported(*folders):
        files = (file for folder in folders for file in (ROOT / folder).rglob("*.py"))
        lines = (re.findall(IMPORT, file.read_text("utf-8")) for file in files)
        modules = {"".join(found) for each in lines for found in each} - OWN_MODULES
        return {
            module: names(providers.get(module, [UNINSTALLED.get(module, module)]))
            for module in modules - sys.stdlib_module_names
        }

    providers = packages_distributions()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    base = names(project["dependencies"])
    extras = {name: names(listed) for name, listed in project["optional-dependencies"].items()}
    source, others = imported("src"), imported("tests", "benchmarks", "scripts")
    for found, declared in (
        (source, base | extras["cluster"]),
        (others, base.union(*extras.values())),
    ):
        assert not [module for module, packages in found.items() if not packages & declared]
    assert base.difference(*source.values()) == USED_BY_OTHERS
