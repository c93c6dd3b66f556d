"""BigWarp's pairs of landmarks: name, active, moving point, fixed point, with no header."""

from napari_plaque.io.annotations.points import Landmarks
from napari_plaque.io.tables import Row, Table

_WIDTHS = (6, 8)
_UNPLACED = {"infinity", "inf", "nan", ""}


def is_pair(row: Row) -> bool:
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
