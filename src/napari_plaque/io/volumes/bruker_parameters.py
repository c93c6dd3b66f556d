"""ParaVision's JCAMP-DX parameter files, and where its images lie in a study folder."""

import re
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.io.small_files import read_bytes

MAX_PARAMETERS_MB = 50
MAX_FRAMES = 200_000
_RUN = re.compile(r"@(\d+)\*\(([^()]{1,40})\)")
# From a reconstruction's own folder up to a study's.
_PLACES = ("2dseq", "*/2dseq", "pdata/*/2dseq", "*/pdata/*/2dseq")


class Parameters(dict[str, str]):
    """The text of each parameter, without the array size that precedes it."""

    def numbers(self, name: str, default: str | None = None) -> Floats:
        text = self[name] if default is None else self.get(name, default)
        # ParaVision 360 writes three zeros as @3*(0).
        if sum(int(count) for count, _ in _RUN.findall(text)) > 9 * MAX_FRAMES:
            raise ValueError("more numbers than any scan has")
        text = _RUN.sub(lambda run: f"{run[2]} " * int(run[1]), text)
        return np.array(text.split(), dtype=float)

    def words(self, name: str) -> str:
        return self.get(name, "").strip("<>")


def read_parameters(path: Path) -> Parameters:
    text = read_bytes(path, MAX_PARAMETERS_MB).decode("latin-1").replace("\r", "")
    text = re.sub(r"(?m)^\$\$.*\n", "", text)
    records = re.findall(r"(?ms)^##\$(\w+)=(?:\( [\d, ]+ \)\s*?\n)?(.*?)(?=^##)", text)
    return Parameters((name, " ".join(value.split())) for name, value in records)


def find_images(path: Path) -> list[Path]:
    """The 2dseq files that a file, scan or study stands for, by scan number."""
    if not path.is_dir():
        return [path.with_name("2dseq")] if path.name in ("2dseq", "visu_pars") else []
    found = next(filter(None, (list(path.glob(place)) for place in _PLACES)), [])
    return sorted(found, key=lambda file: [part.zfill(12) for part in file.parts])
