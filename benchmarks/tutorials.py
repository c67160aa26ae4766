"""The time and memory that each tutorial takes from a new kernel to its last cell.

    python -m benchmarks.tutorials

Both figures include the kernel's child processes. Memory is the peak of their summed resident sizes.
"""

import os
import shutil
import tempfile
import threading
import time
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient

from tests.notebook.harness import ROOT, environment

MAX_SECONDS, MAX_BYTES = 60, 1e9


def measure(path: Path) -> tuple[float, float, int]:
    """Wall seconds, CPU seconds and bytes. Processes are sampled, since workers are killed unreaped."""
    finished, cpu, peak = threading.Event(), {}, 0

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.05):
            resident = 0
            for process in psutil.Process().children(recursive=True):
                try:
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                    resident += process.memory_info().rss
                except psutil.NoSuchProcess:
                    continue
            peak = max(peak, resident)

    client = NotebookClient(
        nbformat.read(path, 4), timeout=600, resources={"metadata": {"path": path.parent}}
    )
    watcher, start = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    try:
        client.execute()
    finally:
        finished.set()
        watcher.join()
    return time.perf_counter() - start, sum(cpu.values()), peak


def main() -> int:
    is_over = False
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= environment(Path(folder))
        copy = shutil.copytree(ROOT / "notebooks", Path(folder, "course"))
        print("| Tutorial | Wall, s | CPU, s | Memory, MB |\n|---|---|---|---|")
        for path in sorted(copy.glob("*.ipynb")):
            wall, cpu, peak = measure(path)
            print(f"| {path.stem} | {wall:.1f} | {cpu:.1f} | {peak / 1e6:.0f} |", flush=True)
            is_over |= wall > MAX_SECONDS or peak > MAX_BYTES
    return is_over


if __name__ == "__main__":
    raise SystemExit(main())
