"""Points in a table: ours, ImageJ's results, 3D Slicer's CSV export and BigWarp's pairs."""

from itertools import takewhile

from napari_plaque.core.tissues import slug
from napari_plaque.io.annotations.points import RAS_TO_LPS, Landmarks, check_one_slice
from napari_plaque.io.tables import Row, Table

_PIXELS, _MM = ("_px", "_pixel", "_pixels"), ("_mm",)
# The first of the rows that ImageJ's Summarize and spreadsheets put below the points.
_SUMMARIES = {"mean", "average", "sum", "total"}
_WIDTHS = (6, 8)
_UNPLACED = {"infinity", "inf", "nan", ""}


def is_point_header(row: Row) -> bool:
    axes = {key.partition("_")[0] for key in row.keys}
    return any(axes.issuperset(names) for names in ("xy", "lps", "ras"))


def _row_numbers(table: Table) -> int | None:
    """ImageJ numbers its rows in a column with no name, which people may move."""
    header = table.header
    # A decimal comma also makes a row too long, but does not count the rows.
    for column in range(len(header.cells) + ("X" in header.cells or "Y" in header.cells)):
        numbers = [row[column] for row in table.rows if row[column][:1].isdigit()]
        counts = {*numbers} == {str(at + 1) for at in range(len(numbers))}
        if not header[column] and numbers and (counts or column < len(header.cells)):
            return column
    return None


def table_points(table: Table) -> Landmarks:
    numbering = _row_numbers(table)
    table.check_widths(unnamed=int(numbering == len(table.header.cells)))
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
    from_imagej = numbering is not None or {"Area", "X", "Y"} <= {*table.header.cells}
    # ImageJ's Label is the image's title, which may name the patient.
    label = table.column("name", *["label"] * (not from_imagej), "landmark", "point", "id")
    if numbering is not None and table.column("name") is None:
        label = numbering

    def is_summary(row: Row, words: set[str]) -> bool:
        places = (0, 1, numbering, table.column("label"))
        return any(slug(row[at]) in words for at in places if at is not None)

    rows = list(takewhile(lambda row: not is_summary(row, _SUMMARIES), table.rows))
    summaries = table.rows[len(rows) :]
    for row in summaries:
        if not is_summary(row, {*_SUMMARIES, "sd", "min", "max"}):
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


def is_pair(row: Row) -> bool:
    """BigWarp writes name, active, moving point and fixed point, with no header."""
    return len(row.cells) in _WIDTHS and row[1].casefold() in ("true", "false")


def bigwarp_pairs(table: Table) -> Landmarks:
    """Coordinates as BigWarp has them: along the image's own axes, in its own unit."""
    width = len(table.header.cells)
    # With no header to go by, a damaged first pair must not pass for a title.
    above = [row for row in table.title if any(cell[-1:].isdigit() for cell in row.cells[2:])]
    used, left_out = [], []
    for row in (*above, table.header, *table.rows):
        if not is_pair(row) or len(row.cells) != width:
            raise table.error(
                row,
                f"a BigWarp pair has a name, true or false, and {width - 2} coordinates. "
                "Export the landmarks again.",
            )
        if row.keys[1] == "true" and _UNPLACED.isdisjoint(row.keys[2:]):
            used.append(row)
        else:
            left_out.append(row[0])
    both = table.numbers(range(2, width), used)
    axes = both.shape[1] // 2
    return Landmarks(both[:, axes:], tuple(row[0] for row in used), both[:, :axes], tuple(left_out))
