"""Make the docs' pictures by working a real viewer, on simulated data.

    python -m scripts.screenshots [NAME...]

Each module in scripts/pictures is one NAME, and its `take(studio)` gets a fresh window.
With no display, put `xvfb-run -a -s "-screen 0 1920x1080x24"` in front.
"""

import argparse
import os
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

from scripts import pictures

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(pictures.__path__)]
    parser = argparse.ArgumentParser(description="Make the docs' pictures.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}")
    parser.add_argument("--out", type=Path, default=IMAGES)
    parser.add_argument("--size", type=int, nargs=2, default=(1366, 768), metavar=("W", "H"))
    arguments = parser.parse_args()
    if unknown := {*arguments.names} - {*known}:
        parser.error(f"no such pictures: {', '.join(sorted(unknown))}")
    # napari reads this on import. The pictures neither use nor change the user's preferences.
    os.environ["NAPARI_CONFIG"] = ""
    from scripts.screenshot_window import ScreenshotWindow

    for name in arguments.names or known:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["PLAQUE_RECOVERY_DIR"] = str(Path(scratch, "recovery"))
            os.environ["PLAQUE_KEY_DIR"] = str(Path(scratch, "keys"))
            with ScreenshotWindow(Path(scratch), arguments.out, arguments.size) as shots:
                import_module(f"{pictures.__name__}.{name}").take(shots)


if __name__ == "__main__":
    main()
