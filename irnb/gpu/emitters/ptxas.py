"""NVIDIA's assembler, where it is installed. It needs no GPU."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

from irnb.support.diagnostics import Error

_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Usage:
    registers: int
    spill_bytes: int


def find() -> str | None:
    """On PATH, or from one of NVIDIA's wheels."""
    wheels = sorted(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin"))
    return shutil.which("ptxas") or shutil.which("ptxas", path=os.pathsep.join(map(str, wheels)))


def assemble(text: str) -> Usage:
    if (program := find()) is None:
        raise Error("ptxas is not installed", hint="pip install nvidia-cuda-nvcc-cu12")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(text, "utf-8")
        command = [program, "-v", "-arch=sm_75", "kernel.ptx", "-o", "kernel.cubin"]
        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace", timeout=_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Error(f"ptxas did not finish: {error}") from None
    log = done.stdout + done.stderr
    registers, spills = re.search(r"Used (\d+) registers", log), re.search(r"(\d+) bytes spill stores", log)
    if done.returncode or registers is None:
        raise Error(f"ptxas refused the kernel:\n{log.strip()}")
    return Usage(int(registers[1]), int(spills[1]) if spills else 0)
