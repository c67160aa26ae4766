"""The files of a native run: some that live in memory, and the folder in which the program works."""

from __future__ import annotations

import ctypes
import os
import stat
import tempfile
from contextlib import ExitStack
from pathlib import Path

from irnb.runtime.process import World
from irnb.support.diagnostics import Trap

_CLOSE_ON_EXEC = 1


def memory_file(name: str) -> int:
    """Its descriptor. conda's Python is built for an old glibc, and so has no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class WorkingFolder:
    """The user's folder, or a temporary one for the files handed in. It does not confine the program."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._before = self._stamps()

    @staticmethod
    def of(world: World, cleanup: ExitStack) -> WorkingFolder | None:
        """With neither, the program works where its caller does."""
        if world.folder is not None:
            return WorkingFolder(world.folder.path)
        if world.files is None:
            return None
        temporary = cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="irnb-", ignore_cleanup_errors=True)
        )
        folder = WorkingFolder(Path(temporary))
        for name, contents in world.files.items():
            path = folder.path / os.fsdecode(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
        return folder

    def files(self, most: int) -> dict[str, bytes]:
        """Those that are new or changed."""
        changed = {path: stamp for path, stamp in self._stamps().items() if stamp != self._before.get(path)}
        if sum(size for size, *_ in changed.values()) > most:
            raise Trap(f"the run's files do not fit in {most >> 20} MB of memory", hint="raise max_memory")
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in sorted(changed)}

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for folder, _, names in os.walk(self.path):
            for path in (Path(folder, name) for name in names):
                if os.access(path, os.R_OK) and stat.S_ISREG((status := path.lstat()).st_mode):
                    stamps[path] = status.st_size, status.st_ino, status.st_mtime_ns
        return stamps
