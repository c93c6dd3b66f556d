"""Files that are read whole: outlines, landmarks and tables."""

from pathlib import Path
from xml.etree import ElementTree

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.entries import reading


def check_megabytes(path: Path, size: int, limit_mb: int) -> None:
    if size > limit_mb * 10**6:
        raise PlaqueError(
            f"{path} holds {size / 10**6:,.1f} MB; the limit for such a file is {limit_mb} MB. "
            "Check that it is the right file, or export less."
        )


def read_bytes(path: Path, limit_mb: int) -> bytes:
    with reading(path):
        check_megabytes(path, path.stat().st_size, limit_mb)
        return path.read_bytes()


def read_text(path: Path, limit_mb: int) -> str:
    try:
        return read_bytes(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PlaqueError(
            f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel: "CSV UTF-8").'
        ) from error


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise PlaqueError("XML with a DOCTYPE is not read. Export the file again.")


def parse_xml(content: bytes | str) -> ElementTree.Element:
    """Without a DOCTYPE there are no entities to expand or to fetch."""
    return ElementTree.fromstring(content, ElementTree.XMLParser(target=_NoDoctype()))
