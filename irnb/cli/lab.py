"""`irnb lab`: JupyterLab on a copy of the tutorials."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import irnb
from irnb.support.diagnostics import Error

_FIRST_TUTORIAL = "*tour*.ipynb"


def lab(options: argparse.Namespace) -> int:
    from importlib.util import find_spec

    if find_spec("jupyterlab") is None:
        raise Error("JupyterLab is not installed", hint="pip install jupyterlab")
    folder = Path(options.folder).expanduser()
    copy_tutorials(folder)
    os.chdir(folder)
    first = [path.name for path in sorted(Path().glob(_FIRST_TUTORIAL))[:1]]
    command = [sys.executable, "-P", "-m", "jupyterlab", *first, *options.args]
    # On Windows, exec would hand the console back to the shell, and split words at spaces.
    return subprocess.call(command) if sys.platform == "win32" else os.execv(sys.executable, command)


def copy_tutorials(folder: Path) -> None:
    """A file that is there already is the user's, and stays as it is."""
    package = Path(irnb.__file__).parent
    originals = next((p for p in (package / "notebooks", package.parent / "notebooks") if p.is_dir()), None)
    if originals is None:
        raise Error("this installation of irnb has no tutorials")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for original in sorted(originals.rglob("*")):
            relative = original.relative_to(originals)
            is_clutter = any(part.startswith((".", "__")) for part in relative.parts)
            if original.is_file() and not is_clutter and not os.path.lexists(folder / relative):
                (folder / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, folder / relative)
    except OSError as error:
        raise Error(f"cannot copy the tutorials to {folder}: {error.strerror}") from None
