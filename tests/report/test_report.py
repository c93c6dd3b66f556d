import base64
import io
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from napari_plaque.cli import app
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import DEFAULT_TISSUES, rgb, tissue_colors
from napari_plaque.report.study import report_study, write_report
from napari_plaque.study.histology.reconstruction import reconstruct
from napari_plaque.study.segmenting import segment
from tests.measure.test_measuring import PLAIN, edit, plaque


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.images = set(), "", {}
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        values = dict(attrs)
        assert values.get("href", "#").startswith("#")
        if "src" in values:
            content = base64.b64decode(values["src"].partition(";base64,")[2])
            self.images[values["alt"]] = np.asarray(Image.open(io.BytesIO(content)), dtype=int)

    def handle_data(self, data):
        self.text += data


def test_a_case_is_shown_as_it_lies_with_the_methods_used(tmp_path):
    scene = plaque()
    folder = scene.save(tmp_path / "Jane Doe" / "s", PLAIN + "[measure]\nresolution_mm = 0.8")
    edit(folder, lambda edits, _: replace(edits, corrections=scene.tissue))
    edit(folder, lambda e, a: replace(e, notes=e.notes.with_slice(a, 1, excluded="<b>motion")))
    segment(folder)
    page = Page(write_report(folder, tmp_path / "r.html"))
    for words in (
        "not corrected for shading",
        "under 0.8 mm",
        "excluded: <b>motion",
        "Plaque-RADS 3",
    ):
        assert words in page.text
    assert "Jane" not in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert not any(alt.startswith("Slice 1") for alt in page.images)
    strip = page.images["Slice 2 of artery 1 in every contrast"]
    labels = strip[:, -len(strip) :]
    is_core = np.abs(labels - rgb(tissue_colors(DEFAULT_TISSUES)[2])).sum(axis=2) < 40
    # The core lies toward the patient's left, which is the picture's right.
    assert np.argwhere(is_core).mean(axis=0) / len(strip) == pytest.approx([0.5, 0.73], abs=0.03)


def test_a_study_keeps_names_as_text_and_carries_on(tmp_path):
    study, out = tmp_path / "study", tmp_path / "r.html"
    toml = 'visit = "<script>alert(1)</script>"\n[tissues]\n1 = "fibrous"\n2 = "<script>$a^$ 脂"'
    for name in ("<script>", "=1+1", "bad", "z"):
        plaque(2).save(study / name, toml)
    (study / "bad/vessel.nii.gz").write_bytes(b"broken")

    def run():
        return [str(each.status) for each in report_study(study, out, "truth", details=2)]

    assert run() == ["done", "done", "failed", "done"]
    page, first = Page(out), out.read_bytes()
    assert "script" not in page.tags and "<script>alert(1)" in page.text and "=1+1" in page.text
    assert "Failed:" in page.text and str(tmp_path) not in page.text
    assert "Pictures follow for 2 of 3 cases" in page.text
    assert run() == ["up to date", "up to date", "failed", "up to date"]
    assert out.read_bytes() == first
    plaque(3).save(study / "z", toml)
    assert run()[-1] == "done"


def test_a_mask_alone_can_be_reported(tmp_path):
    folder = plaque(1).save(tmp_path / "s", names=["vessel"])
    result = CliRunner().invoke(app, ["report", str(folder), "--out", str(tmp_path / "r.html")])
    assert result.exit_code == 0
    assert "Only the lumen and the wall were measured" in Page(tmp_path / "r.html").text
    with pytest.raises(PlaqueError, match=r"\.html"):
        write_report(folder, folder / "vessel.nii.gz")


@pytest.mark.real_data
def test_histology_is_shown_until_it_is_stale(real_data, tmp_path):
    case = shutil.copytree(
        real_data / "carotid-slice", tmp_path / "s", copy_function=shutil.copyfile
    )
    for folder in (case, case / "histology"):
        folder.chmod(0o755)
    (row,) = reconstruct(case)
    page = Page(write_report(case, tmp_path / "r.html"))
    assert "Section 00 beside the MRI" in page.images
    assert f"{row.quality.wall_dice:.2f}" in page.text
    (case / "histology/00.png").rename(case / "histology/01.png")
    page = Page(write_report(case, tmp_path / "r.html"))
    assert "sections are not shown" in page.text and "Section 00 beside the MRI" not in page.images


def test_a_mask_without_labels_is_reported_as_the_wall_or_the_lumen_alone(tmp_path):
    folder = plaque().save(tmp_path / "s", PLAIN, ["T1", "vessel"])
    write_report(folder, tmp_path / "wall.html")
    page = Page(tmp_path / "wall.html")
    assert "wall only" in page.text and "Plaque-RADS 3" in page.text

    def unseen(edits, artery):
        # The tracer's notes go with an outline among the edits, never with the case's own mask.
        edits = replace(edits, vessel=artery.labels_in(artery.grid.window))
        for index in artery.slices:
            notes = edits.notes.with_slice(artery, index, traced=True, wall_unseen=True)
            edits = replace(edits, notes=notes)
        return edits

    edit(folder, unseen)
    write_report(folder, tmp_path / "lumen.html")
    page = Page(tmp_path / "lumen.html")
    assert "only the lumen was measured" in page.text and "Plaque-RADS 3" not in page.text
