"""The examples in the docs run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
import typer
from scipy import ndimage
from shapely import box

import napari_plaque as plaque
from napari_plaque.cli import app
from napari_plaque.io.outlines import Outline, write_outlines
from napari_plaque.study.samples import SPECIMEN_NAME
from tests.dicom_builder import write_series
from tests.small_study import run_command, small_model, small_neck, write_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Its example needs a window, and tests/gui runs it.
IN_THE_VIEWER = "layers"


def blocks(page, language):
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text("utf-8"), re.M | re.S)
    return [text for name, text in fenced if name in language]


def commands(page):
    lines = (line.strip() for text in blocks(page, ("", "sh")) for line in text.splitlines())
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("napari-plaque ")
    ]


def a_study():
    for folder in sorted(write_study(Path("study"), 3).glob("s?")):
        folder.rename(folder.with_name(f"s0{folder.name[1]}"))
    small_model().save("site.plaque")
    plaque.segment("study/s01")


def an_export():
    for number, name, image in ((5, "T1", "T1"), (11, "T1 post", "T2")):
        write_series(Path("export", str(number)), small_neck(1).images[image], number, name)


def a_specimen():
    plaque.reconstruct(plaque.copy_sample("study/s01", SPECIMEN_NAME))


def two_pictures():
    picture = ndimage.gaussian_filter(np.random.default_rng(0).random((400, 400, 3)), (4, 4, 0))
    points = np.array([(50, 60), (300, 80), (200, 330)])
    moved = np.roll(picture, 7, axis=1)
    return {
        "fixed_rgb": picture,
        "moving_rgb": moved,
        "fixed_points": points,
        "moving_points": points + np.array([7, 0]),
    }


def a_slide():
    tifffile.imwrite("03.scn", np.zeros((4, 4), np.uint8))
    write_outlines([Outline("LRNC", box(0, 0, 2, 2))], Path("03.geojson"), {})


def a_neck():
    plaque.copy_sample("s01")


# What a page's reader is assumed to have. A function may return names that the example uses.
GIVEN = {
    "annotations": a_slide,
    "batch": a_study,
    "dicom": an_export,
    "evaluation": a_study,
    "histology": a_specimen,
    "measures": a_study,
    "registration": two_pictures,
    "tracing": a_neck,
}


def stem(page):
    return page.stem


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, ["python"]) and page.stem != IN_THE_VIEWER],
    ids=stem,
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = GIVEN.get(page.stem, dict)() or {}
    before = set(names)
    for text in blocks(page, ["python"]):
        exec(compile(text, page.name, "exec"), names)
    assert names.keys() > before | {"__builtins__"}


def test_the_whole_study_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments in commands(ROOT / "docs/commands.md"):
        assert run_command(*arguments) == 0, arguments
    assert "simulated" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=stem)
def test_commands_in_the_docs_are_understood(page):
    known = typer.main.get_command(app).commands
    for name, *arguments in commands(page):
        assert known[name].make_context(name, arguments).params


@pytest.mark.parametrize("page", PAGES, ids=stem)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.is_file(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings
            ], link
