"""A picture of a result that needs no display."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from napari_plaque.core.files import atomic_write
from napari_plaque.core.tissues import ARTIFACT, tissue_colors
from napari_plaque.pipeline.segmentation import Segmentation

PANEL_PIXELS = 280
PANEL_MM = 24.0
CAPTION_PIXELS = 28


def write_overview(segmentation: Segmentation, path: Path) -> None:
    """Each artery's slice with the most wall: every contrast, with the tissue contours on it."""
    tissues = segmentation.exam.settings.tissues
    colors = tissue_colors(tissues)
    arteries = [each.prepared for each in segmentation.arteries]
    width = max(len(arteries[0].images), 3) * PANEL_PIXELS
    sheet = Image.new("RGB", (width, len(arteries) * PANEL_PIXELS + CAPTION_PIXELS))
    for row, prepared in enumerate(arteries):
        artery = prepared.artery
        within = int(artery.wall.sum(axis=(1, 2)).argmax())
        index = within + artery.window[0].start
        grid = artery.grid.crop(prepared.region)
        extent = PANEL_MM / grid.spacing[1:]
        corner = artery.center(index) - [part.start for part in prepared.region[1:]] - extent / 2
        box = tuple(np.concatenate([corner[::-1], (corner + extent)[::-1]]) + 0.5)
        for column, (name, image) in enumerate(prepared.images.items()):
            plane = np.nan_to_num(image[within])
            gray = np.interp(plane, np.percentile(plane, [0.5, 98]), (0, 255)).astype(np.uint8)
            size = (PANEL_PIXELS, PANEL_PIXELS)
            panel = Image.fromarray(gray).convert("RGB")
            panel = panel.transform(size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
            pen = ImageDraw.Draw(panel)
            for contour in segmentation.contours:
                on_slice = (contour.artery, contour.slice) == (artery.name, index)
                if on_slice and not contour.is_hole and contour.label != ARTIFACT:
                    points = grid.map_patient_to_indices(contour.points)[:, 1:] - corner
                    outline = (points / extent * PANEL_PIXELS)[:, ::-1].ravel().tolist()
                    pen.line([*outline, *outline[:2]], colors[contour.label], width=2)
            caption = f"{name}, {artery.title}, slice {index}"
            pen.text((6, 4), caption, font_size=14, stroke_width=2, stroke_fill="black")
            sheet.paste(panel, (column * PANEL_PIXELS, row * PANEL_PIXELS))
    legend = {tissues[label]: colors[label] for label in segmentation.labels}
    if segmentation.is_simulated:
        legend["from simulated data"] = "white"
    pen, left = ImageDraw.Draw(sheet), 6.0
    for text, color in legend.items():
        pen.text((left, sheet.height - CAPTION_PIXELS + 4), text, color, font_size=16)
        left += pen.textlength(text, font_size=16) + 20
    with atomic_write(path) as draft:
        sheet.save(draft)
