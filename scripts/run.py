"""Set up napari-plaque in .venv and run it. This needs nothing but Python 3.11 or later.

python scripts/run.py demo [OPTIONS]    open the segmented sample
python scripts/run.py test [OPTIONS]    run the tests; options go to pytest
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Debian's and Ubuntu's names for what Qt and OpenGL need.
WINDOW_PACKAGES = """libgl1-mesa-dri libglx-mesa0 libegl1 libgl1 libglib2.0-0 libxkbcommon-x11-0
libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0
libxcb-xinerama0 libxcb-shape0 libdbus-1-3 libfontconfig1 fonts-dejavu-core"""
VIRTUAL_SCREEN_PACKAGES = "xvfb xauth"


def has_display():
    on_screen = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    return on_screen or sys.platform != "linux"


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def missing_packages(wanted):
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"]
    lines = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines()
    present = {word for line in lines if line.startswith("installed ") for word in line.split()}
    return [name for name in wanted if name not in present]


def install_system_packages(wanted):
    """Whether all is in place. What may not be installed is left to the user, in one line."""
    if sys.platform != "linux" or not shutil.which("apt-get"):
        return True
    if not (missing := missing_packages(wanted)):
        return True
    install = ["apt-get", "install", "--yes", "--no-install-recommends", *missing]
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if not as_root or (shutil.which("sudo") and succeeds(*as_root, "true")):
        print("Installing system libraries:", *missing, flush=True)
        quiet = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive"]
        succeeds(*quiet, "apt-get", "update")
        if succeeds(*quiet, *install):
            return True
    print("napari needs system libraries that are missing. Install them with:\n")
    print(f"  sudo apt-get update && sudo {shlex.join(install)}\n", flush=True)
    return False


def install_project(extras):
    """Again whenever a file changes of which an editable install keeps a copy."""
    copied = [ROOT / "pyproject.toml", ROOT / "napari.yaml", *sorted(ROOT.glob("sample_data/**/*"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in copied if path.is_file()))
    stamp = VENV / f"installed-{extras}"
    if stamp.is_file() and stamp.read_text() == digest.hexdigest():
        return
    print(f"Installing napari-plaque into {VENV}. The first time takes a few minutes.", flush=True)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*pip, "--editable", f".[{extras}]"], cwd=ROOT).returncode:
        sys.exit("The installation failed; see pip's message above.")
    stamp.write_text(digest.hexdigest())


def run(*arguments, on_virtual_screen, cwd=None):
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24"]
    command = [*screen * on_virtual_screen, PYTHON, "-m", *arguments]
    return subprocess.run(command, cwd=cwd).returncode


def main():
    action, *options = sys.argv[1:] or [""]
    if action not in ("demo", "test") or sys.version_info < (3, 11):
        sys.exit(__doc__)
    is_headless = not has_display()
    wanted = f"{WINDOW_PACKAGES} {VIRTUAL_SCREEN_PACKAGES * is_headless}".split()
    is_ready = install_system_packages(wanted) and (not is_headless or shutil.which("xvfb-run"))
    if action == "test":
        if not is_ready:
            sys.exit("The tests open a real viewer, which needs those libraries and xvfb-run.")
        install_project("all,dev")
        # A file's tests share one viewer, so they stay in one process.
        parallel = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
        return run("pytest", *parallel, *options, on_virtual_screen=is_headless, cwd=ROOT)
    install_project("all")
    how = ["--no-viewer"] if not is_ready else ["--screenshot"] if is_headless else []
    use_screen = bool(is_ready and is_headless)
    return run("napari_plaque", "demo", *how, *options, on_virtual_screen=use_screen)


if __name__ == "__main__":
    sys.exit(main())
