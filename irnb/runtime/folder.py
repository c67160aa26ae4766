"""A folder of the host that the user has handed to a run. This is the only code that touches it."""

from __future__ import annotations

import os
import stat
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from pathlib import Path

from irnb.support.diagnostics import Error


class Kind(IntEnum):
    """What a name stands for. The numbers are those of Linux's `st_mode`."""

    PIPE = 0o010000
    DEVICE = 0o020000
    DIRECTORY = 0o040000
    FILE = 0o100000
    LINK = 0o120000


@dataclass(frozen=True, slots=True)
class Entry:
    """What the host says of a name. `modified` is in nanoseconds, and `target` is a link's."""

    kind: Kind
    size: int
    permissions: int
    modified: int
    readable: bool
    writable: bool
    target: bytes = b""


@dataclass(frozen=True, slots=True)
class Written:
    """A file that a run made or changed, or with no `contents` a directory that it made."""

    contents: bytes | None
    permissions: int


class Folder:
    """Runs only read it. Each proposes its changes when it ends, and `save` writes one proposal.

    It remembers what it has read, so that all the runs that share it start from the same files, even
    after `save`. It follows no link: the run's file system does that, among its own names.
    A name is bytes with `/` between its parts, such as b"logs/today.txt"; b"" is the folder itself.
    """

    def __init__(self, path: str | os.PathLike[str], saves_at_once: bool = True) -> None:
        if not isinstance(path, str | os.PathLike):
            raise Error(f"dir must be the path of a folder, not {type(path).__name__}")
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir may raise, and takes "" for ".")
            raise Error(f"there is no folder {os.fspath(path)!r}")
        self.path = Path(path).resolve()
        self._saves_at_once = saves_at_once
        self._entries: dict[bytes, Entry] = {}
        self._added: set[bytes] = set()  # by `save`, and so unknown to the runs
        self._contents: dict[bytes, bytes] = {}
        self._listings: dict[bytes, list[bytes]] = {}
        self._proposal: Mapping[bytes, Written | None] = {}
        self._is_settled = False

    def entry(self, name: bytes) -> Entry | None:
        """The parts of `name` before its last must be directories, and not links to them."""
        if name not in self._entries and name not in self._added:
            with suppress(FileNotFoundError):
                self._entries[name] = _describe(self._locate(name))
        return self._entries.get(name)

    def contents(self, name: bytes) -> bytes:
        if name not in self._contents:
            self._contents[name] = self._locate(name).read_bytes()
        return self._contents[name]

    def listing(self, name: bytes) -> list[bytes]:
        if name not in self._listings:
            self._listings[name] = [os.fsencode(each.name) for each in self._locate(name).iterdir()]
        return self._listings[name]

    def _locate(self, name: bytes) -> Path:
        path = self.path
        for part in map(os.fsdecode, filter(None, name.split(b"/"))):
            if (path := path / part).name != part:  # Windows also parts names at a backslash or a drive
                raise PermissionError(part)
        return path

    def propose(self, changes: Mapping[bytes, Written | None], is_complete: bool) -> None:
        """`changes` has None for a name that was removed. The first run that did not trap settles it."""
        if not self._is_settled:
            self._proposal, self._is_settled = changes, is_complete
            if self._saves_at_once:
                self.save()

    def save(self) -> None:
        """Files are removed last, so a failure cannot lose one that the program only renamed."""
        changes, self._proposal, self._is_settled = self._proposal, {}, True
        written = {name: change for name, change in sorted(changes.items()) if change is not None}
        removed = {name for name in changes if name not in written}
        self._added.update(written)
        try:
            for name, change in written.items():
                old = self._entries.get(name)
                if old is not None and (old.kind is Kind.DIRECTORY) == (change.contents is None):
                    if change.contents is None:  # it was removed and made again
                        continue
                elif old is not None:
                    in_the_way = {name, *(each for each in changes if each.startswith(name + b"/"))}
                    self._remove(in_the_way)
                    removed -= in_the_way
                _write(self._locate(name), change)
            self._remove(removed - self._respelled(removed, written))
        except OSError as error:
            raise Error(f"cannot save what the program wrote in {self.path}: {error}") from None

    def _respelled(self, removed: set[bytes], written: Iterable[bytes]) -> set[bytes]:
        """On a host that ignores case, a file that was renamed from a to A still has its old name too."""
        new = {os.fsdecode(name).casefold(): self._locate(name) for name in written}
        return {
            name
            for name in removed
            if (other := new.get(os.fsdecode(name).casefold()))
            and self._locate(name).exists()
            and os.path.samestat(self._locate(name).lstat(), other.lstat())
        }

    def _remove(self, names: set[bytes]) -> None:
        for name in sorted(names, reverse=True):
            if (old := self._entries.get(name)) is None:
                continue
            if old.kind is Kind.DIRECTORY:
                self._locate(name).rmdir()
            else:
                self._locate(name).unlink(missing_ok=True)


def _describe(path: Path) -> Entry:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(path.readlink().as_posix())
        return Entry(Kind.LINK, len(target), 0o777, status.st_mtime_ns, True, True, target)
    kinds = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.DIRECTORY}
    kind = kinds.get(stat.S_IFMT(status.st_mode), Kind.DEVICE)
    # A pipe, a socket or a device leads out of the folder, so none may be opened.
    readable, writable = (kind is not Kind.DEVICE and os.access(path, mode) for mode in (os.R_OK, os.W_OK))
    return Entry(kind, status.st_size, stat.S_IMODE(status.st_mode), status.st_mtime_ns, readable, writable)


def _write(path: Path, change: Written) -> None:
    """A file is replaced in one step, which also leaves alone whatever a hard link shares with it."""
    if change.contents is None:
        path.mkdir(change.permissions & 0o777 | 0o700, parents=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)  # `files=` may have made it, in memory only
    draft = path.with_name(f".irnb-{uuid.uuid4().hex}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=change.permissions & 0o777)) as file:
            file.write(change.contents)
        if path.is_file() and stat.S_IMODE(path.lstat().st_mode) == change.permissions:
            draft.chmod(change.permissions & 0o777)  # the umask is only for new files
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
