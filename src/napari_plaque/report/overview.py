"""A picture of a result that needs no display."""

from pathlib import Path

from PIL import Image, ImageDraw

from napari_plaque.core.files import atomic_write
from napari_plaque.core.tissues import tissue_colors
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.pipeline.segmentation import Segmentation, with_edits
from napari_plaque.report.overlays import PANEL_PIXELS, Overlays

CAPTION_PIXELS = 28


def write_overview(segmentation: Segmentation, path: Path) -> None:
    """Each artery's slice with the most wall, as the report shows it."""
    settings, arteries = segmentation.exam.settings, [x.prepared for x in segmentation.arteries]
    labels = with_edits(segmentation.prediction, segmentation.exam, segmentation.edits)
    measurer = Measurer(segmentation.exam)
    width = max(len(arteries[0].images) + 1, 4) * PANEL_PIXELS
    sheet = Image.new("RGB", (width, len(arteries) * PANEL_PIXELS + CAPTION_PIXELS))
    pen = ImageDraw.Draw(sheet)
    for row, prepared in enumerate(arteries):
        artery, top = prepared.artery, row * PANEL_PIXELS
        index = int(artery.wall.sum(axis=(1, 2)).argmax()) + artery.window[0].start
        (measures,) = measurer.measure(NO_EDITS, [artery], labels, hurried=True).by_artery
        sheet.paste(Overlays(measures, prepared, labels, settings).strip(index), (0, top))
        for column, name in enumerate([*prepared.images, f"{artery.title}, slice {index}"]):
            corner = column * PANEL_PIXELS + 6, top + 4
            pen.text(corner, name, font_size=14, stroke_width=2, stroke_fill="black")
    colors, left = tissue_colors(settings.tissues), 6.0
    legend = {settings.tissues[label]: colors[label] for label in segmentation.labels}
    if segmentation.is_simulated:
        legend["from simulated data"] = "white"
    for text, color in legend.items():
        pen.text((left, sheet.height - CAPTION_PIXELS + 4), text, color, font_size=16)
        left += pen.textlength(text, font_size=16) + 20
    with atomic_write(path) as draft:
        sheet.save(draft)
