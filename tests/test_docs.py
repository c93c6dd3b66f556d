"""The examples in the docs run, and their links lead somewhere."""

import ast
import atexit
import re
import shlex
import shutil
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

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
from napari_plaque.study.simulation import write_neck
from tests.dicom_builder import write_series
from tests.small_study import run_command, small_model, small_neck, write_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Its example needs a window, and tests/gui runs it.
IN_THE_VIEWER = "layers"


# The examples of the first release, by page.
_, *_parts = re.split(r"(?m)^## (.*)$", (ROOT / "tests/released_manual.md").read_text("utf-8"))
RELEASED = dict(zip(_parts[::2], _parts[1::2], strict=True))


def blocks(page, language):
    text = page if isinstance(page, str) else page.read_text("utf-8")
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```$", text, re.M | re.S)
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


@cache
def reconstructed():
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    plaque.reconstruct(plaque.copy_sample(folder.name, SPECIMEN_NAME))
    return folder.name


def a_specimen():
    shutil.copytree(reconstructed(), "study/s01")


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


def python_examples():
    """The released ones, and today's unless they differ from those only in their imports."""
    released = {name: blocks(page, ["python"]) for name, page in RELEASED.items()}
    found = [pytest.param(name, texts, id=f"released {name}") for name, texts in released.items()]
    for page in PAGES:
        texts = blocks(page, ["python"])
        if statements(texts) != statements(released.get(page.stem, [])):
            found.append(pytest.param(page.stem, texts, id=page.stem))
    return [each for each in found if each.values[1] and each.values[0] != IN_THE_VIEWER]


def statements(texts):
    nodes = ast.parse("\n".join(texts)).body
    return [ast.dump(node) for node in nodes if not isinstance(node, ast.ImportFrom)]


def test_the_manual_shows_only_names_of_the_package_itself():
    for page in PAGES:
        for node in ast.parse("\n".join(blocks(page, ["python"]))).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("napari_plaque"):
                assert node.module == "napari_plaque", page
                assert {each.name for each in node.names} <= set(plaque.__all__), page


@pytest.mark.parametrize(("page", "texts"), python_examples())
def test_python_examples_run(page, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = GIVEN.get(page, dict)() or {}
    before = set(names)
    for text in texts:
        exec(compile(text, page, "exec"), names)
    assert names.keys() > before | {"__builtins__"}


def studies_to_score():
    for name, count in (("STUDY", 2), ("OTHER", 1), ("STUDY1", 1), ("STUDY2", 1)):
        write_study(Path(name), count)
    shutil.rmtree("OTHER/s1")
    write_neck(small_neck(1), Path("OTHER/s9"))
    for name in ("reader1.nii.gz", "reader2.nrrd"):
        plaque.write_volume(small_neck(1).truth, name)


def a_neck_and_a_model():
    a_neck()
    Path("s01/vessel.nii.gz").unlink()
    small_model().save("site.plaque")


def two_exports():
    an_export()
    write_series(Path("export/7"), small_neck(1).images["TOF"], 7, "PD")


def files_to_convert():
    an_export()
    pictures = two_pictures()
    for name in ("slide", "he", "cd68"):
        rgb = pictures["moving_rgb" if name == "cd68" else "fixed_rgb"]
        rgb = np.interp(rgb, (rgb.min(), rgb.max()), (0, 255)).astype(np.uint8)
        tifffile.imwrite(f"{name}.svs", rgb, description="Aperio Image|MPP = 2", tile=(128, 128))
    Path("slices").mkdir()
    for number in range(3):
        tifffile.imwrite(f"slices/{number}.tif", np.full((8, 8), number, np.uint8))
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in ((0, 0), (9, 0), (0, 9)))
    Path("03.xml").write_text(
        '<Annotations><Annotation Name="core"><Regions><Region Type="0"><Vertices>'
        f"{vertices}</Vertices></Region></Regions></Annotation></Annotations>"
    )
    Path("points.fcsv").write_text("# CoordinateSystem = LPS\n# columns = id,x,y,z\n1,1,2,3\n")
    Path("lesions.csv").write_text("x,y\n100,120\n")


def a_placed_specimen():
    for name in ("CASE", "CASE_OR_STUDY"):
        shutil.copytree(reconstructed(), name)
    Path("pixels.csv").write_text("x,y\n100,120\n")


# By page: what its reader has, and which of its commands are run. The others open a window, need
# a cluster or take minutes, and are only parsed.
RELEASED_COMMANDS = {
    "batch": (a_study, [0]),
    "dicom": (two_exports, range(3)),
    "evaluation": (studies_to_score, [1, 4, 5]),
    "formats": (files_to_convert, range(6)),
    "histology": (a_placed_specimen, [0, 2]),
    "measures": (a_study, [0, 1]),
    "registration": (files_to_convert, [0]),
    "report": (a_study, [0, 1]),
    "tracing": (a_neck_and_a_model, [0, 1]),
}


@pytest.mark.parametrize("page", [name for name, text in RELEASED.items() if commands(text)])
def test_the_released_commands_work_unchanged(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = commands(RELEASED[page])
    test_commands_in_the_docs_are_understood(RELEASED[page])
    give, chosen = RELEASED_COMMANDS.get(page, (dict, []))
    if page == "commands" and lines != commands(ROOT / "docs/commands.md"):
        chosen = range(len(lines))
    give()
    for number in chosen:
        # It stands for a new folder each time.
        shutil.rmtree("DIR", ignore_errors=True)
        assert run_command(*lines[number]) == 0, lines[number]


def test_the_names_of_the_released_manual_stay_in_their_modules():
    for module, names in {
        "io.label_tables": "read_label_table",
        "io.landmarks": "read_landmarks write_points",
        "report.evaluation": "agreement_figures write_agreement",
        "study.batch": "run_batch",
        "study.case": "only_case",
        "study.features": "feature_volumes",
        "study.scoring.agreement": "agree",
        "study.training": "TrainingOptions",
    }.items():
        found = import_module(f"napari_plaque.{module}")
        assert {getattr(found, name).__module__ for name in names.split()} == {found.__name__}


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
