"""Points in a table with a header: ours, ImageJ's results and 3D Slicer's CSV export."""

from itertools import takewhile

from napari_plaque.io.annotations.points import RAS_TO_LPS, Landmarks, check_one_slice
from napari_plaque.io.tables import Row, Table

_PIXELS, _MM = ("_px", "_pixel", "_pixels"), ("_mm",)
# The first of the rows that ImageJ's Summarize and spreadsheets put below the points.
_SUMMARIES = {"mean", "average", "sum", "total"}


def is_point_header(row: Row) -> bool:
    axes = {key.partition("_")[0] for key in row.keys}
    return any(axes.issuperset(names) for names in ("xy", "lps", "ras"))


def table_points(table: Table) -> Landmarks:
    table.check_widths()
    axes = {key.partition("_")[0] for key in table.header.keys}
    names = next(names for names in ("xyz", "xy", "lps", "ras") if axes.issuperset(names))
    units = ("", *(_PIXELS if names == "xy" else _MM))
    found = [table.column(*(axis + unit for unit in units)) for axis in names]
    columns = [column for column in found if column is not None]
    if len(columns) < len(names):
        raise table.error(
            table.header,
            "points need the columns x and y in pixels, or x, y and z in patient mm. "
            "Convert them, and name the columns so.",
        )
    # ImageJ numbers its rows in a first column with no name.
    from_imagej = not table.header[0] and any(row[0][:1].isdigit() for row in table.rows)
    # Its Label is the image's title, which may name the patient.
    label = table.column("name", "" if from_imagej else "label", "landmark", "point", "id")
    rows = list(takewhile(lambda row: _SUMMARIES.isdisjoint(row.keys[:2]), table.rows))
    summaries = table.rows[len(rows) :]
    for row in summaries:
        if {*_SUMMARIES, "sd", "min", "max"}.isdisjoint(row.keys[:2]):
            raise table.error(row, "a point follows a row of means or totals. Delete that row.")
    points = table.numbers(columns, rows)
    if names == "ras":
        points *= RAS_TO_LPS
    if names == "xy" and (column := table.column("slice")) is not None:
        check_one_slice({row[column] for row in rows})
    if names == "xy" and from_imagej and (column := table.column("area")) is not None:
        # The centroid of an area counts from the pixel's corner; a point has no area.
        points -= 0.5 * (table.numbers([column], rows) > 0)
    return Landmarks(
        points,
        tuple("" if label is None else row[label] for row in rows),
        left_out=tuple(" ".join(row.cells[:2]).strip() for row in summaries),
    )
