"""The log that SkyScan's reconstruction leaves beside its slices."""

from pathlib import Path
from typing import NamedTuple

from napari_plaque.io.small_files import read_bytes

MAX_LOG_MB = 10


class Reconstruction(NamedTuple):
    log: Path
    prefix: str
    # Rows and columns.
    size: tuple[int, int]
    pixel_mm: float
    section_step: int
    undersampling: int

    def spacing(self, size: tuple[int, ...], number_step: int) -> tuple[float, float, float] | None:
        """For slices of this size whose numbers rise by this step; None if the log cannot tell."""
        step = max(self.section_step, number_step)
        # Resized copies keep the old log. And with undersampling, the log does not say whether
        # section numbers count fine or coarse pixels.
        if size != self.size or not self.pixel_mm > 0 or (self.undersampling > 1 and step > 1):
            return None
        return self.pixel_mm * step, self.pixel_mm, self.pixel_mm


def read_log(path: Path) -> dict[str, dict[str, str]]:
    """Fields by section, in lower case. Comments that users typed make it no strict INI file."""
    sections: dict[str, dict[str, str]] = {}
    fields: dict[str, str] = {}
    for line in read_bytes(path, MAX_LOG_MB).decode("utf-8-sig", "replace").lower().splitlines():
        name, _, value = (" ".join(part.split()) for part in line.partition("="))
        if name.startswith("["):
            fields = sections.setdefault(name.strip("[]"), {})
        else:
            fields[name] = value
    return sections


def projection_prefix(path: Path) -> str | None:
    """How the names of the X-ray projections begin, if this is a scanner's log."""
    fields = read_log(path).get("acquisition")
    return None if fields is None else fields.get("filename prefix", path.stem.lower())


def read_reconstruction(path: Path) -> Reconstruction | None:
    sections = read_log(path)
    if "reconstruction" not in sections:
        return None
    fields = sections["reconstruction"]

    def number(name: str, default: str = "0") -> float:
        return float(fields.get(name, default).replace(",", "."))

    rows, columns = (int(number(f"result image {side} (pixels)")) for side in ("height", "width"))
    usual_prefix = path.stem.lower().partition("_rec")[0] + "_rec"
    return Reconstruction(
        log=path,
        prefix=sections.get("file name convention", {}).get("filename prefix", usual_prefix),
        size=(rows, columns),
        pixel_mm=number("pixel size (um)") / 1000,
        section_step=int(number("section to section step", "1")),
        undersampling=int(number("undersampling factor", "1")),
    )
