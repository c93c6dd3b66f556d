"""Run the named benchmarks, or all, each in a process of its own, and print one Markdown table."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

HEADER = "Job | Front | Input | Time | Peak MB | Accuracy | Peer | Its time | Its accuracy | Faster"
FOLDER = Path(__file__).parent


def names():
    modules = (each.name for each in pkgutil.iter_modules([str(FOLDER)]) if not each.ispkg)
    return [name for name in modules if "\ndef run(" in (FOLDER / f"{name}.py").read_text("utf-8")]


def spell(timing):
    if timing is None:
        return ""
    seconds = timing.seconds
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def print_rows(name):
    for row in importlib.import_module(f"benchmarks.{name}").run():
        ours, theirs = row.ours, row.theirs
        peak = f"{ours.peak_mb:.0f}" if ours and ours.peak_mb else ""
        faster = f"{theirs.seconds / ours.seconds:.1f}×" if ours and theirs else ""
        cells = (*row[:3], spell(ours), peak, row.accuracy, row.peer, spell(theirs))
        print("|", " | ".join((*cells, row.peer_accuracy, faster)), "|", flush=True)


def main():
    chosen = sys.argv[1:] or names()
    if unknown := set(chosen) - set(names()):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(names())}.")
    print(f"| {HEADER} |\n|" + "---|" * len(HEADER.split("|")), flush=True)
    failed = []
    for name in chosen:
        code = f"from benchmarks.__main__ import print_rows; print_rows({name!r})"
        failed += [name] * bool(subprocess.run([sys.executable, "-c", code]).returncode)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
