"""The files that a run sees. They all live in memory, and names are resolved as Linux resolves them.

A folder that the user hands over appears at its own path, and is read as it is needed. Nothing else
of the host has a name here, so neither `..` nor a link can lead to it.
"""

from __future__ import annotations

import itertools
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from irnb.runtime.folder import Folder, Kind, Written
from irnb.runtime.libc import errors
from irnb.runtime.libc.errors import Errno
from irnb.runtime.process import Fault, Process
from irnb.support.names import decode

WORKING_FOLDER: Final = b"/work"  # unless a folder is handed over
DEVICES: Final = (b"null", b"zero", b"full", b"stdin", b"stdout", b"stderr", b"random", b"urandom")
_NAME_COST: Final = 512  # what an empty file counts against the memory cap
_NAME_MAX, _PATH_MAX, _MAX_LINKS = 255, 4096, 40


@dataclass(eq=False, slots=True)
class Node:
    """A file, directory, link or device. `data` is a file's contents, a link's target or a device's name.

    `origin` is its name in the user's folder, if it came from there, and `unread` its size while its
    contents are still only there. `modified` is None until someone asks when it was changed.
    """

    kind: Kind
    number: int
    permissions: int
    data: bytearray = field(default_factory=bytearray)
    readable: bool = True
    writable: bool = True
    origin: bytes | None = None
    unread: int | None = None
    modified: int | None = None
    is_changed: bool = False
    is_named: bool = True
    users: int = 0  # the open files that refer to it

    @property
    def size(self) -> int:
        return len(self.data) if self.unread is None else self.unread


class FileSystem:
    """`nodes` is by absolute path, and has None where the run has removed a name."""

    def __init__(self, process: Process) -> None:
        self._world, self._room = process.world, process.limits.memory
        self._folder = process.world.folder
        self._numbers = itertools.count(2)
        self._stored = 0
        self.nodes: dict[bytes, Node | None] = {}
        self.working = WORKING_FOLDER if self._folder is None else _mount_point(self._folder)
        for path in (b"/dev", posixpath.dirname(self.working)):
            self._make_directories(path, writable=False)
        for name in DEVICES:
            self.nodes[b"/dev/" + name] = Node(Kind.DEVICE, next(self._numbers), 0o666, bytearray(name))
        self.nodes[b"/tmp"] = Node(Kind.DIRECTORY, next(self._numbers), 0o1777)
        if self._folder is None:
            self._make_directories(self.working, writable=True)
        else:
            self.nodes[self.working] = self._from_folder(b"")
        for name, contents in (process.world.files or {}).items():
            self._hand_in(name, contents)

    def _make_directories(self, path: bytes, writable: bool) -> bool:
        """Whether it could, with nothing else in the way."""
        parts = path.split(b"/")
        for count in range(1, len(parts) + 1):
            if (node := self._lookup(each := b"/".join(parts[:count]) or b"/")) is None:
                self.nodes[each] = Node(Kind.DIRECTORY, next(self._numbers), 0o755, writable=writable)
            elif node.kind is not Kind.DIRECTORY:
                return False
        return True

    def _hand_in(self, name: bytes, contents: bytes) -> None:
        path = posixpath.normpath(posixpath.join(self.working, name))
        has_parent = self._make_directories(posixpath.dirname(path), writable=True)
        if not has_parent or ((old := self._lookup(path)) is not None and old.kind is Kind.DIRECTORY):
            raise Fault(f"files cannot give {decode(name)!r}: a folder or a file of the run is in the way")
        self._charge(len(contents) + _NAME_COST)
        self.nodes[path] = Node(Kind.FILE, next(self._numbers), 0o644, bytearray(contents))

    # Names

    def resolve(self, name: bytes, follows_last: bool = True) -> tuple[bytes, Node | None]:
        """The absolute path that a name leads to, and what is there. Only its last part may be missing."""
        if not name or len(name) >= _PATH_MAX:
            raise Errno(errors.ENAMETOOLONG if name else errors.ENOENT)
        path, links = b"/" if name.startswith(b"/") else self.working, 0
        node, parts = self.nodes[path], _parts(name)
        while parts:
            if node is None or node.kind is not Kind.DIRECTORY:
                raise Errno(errors.ENOENT if node is None else errors.ENOTDIR)
            if len(part := parts.pop()) > _NAME_MAX:
                raise Errno(errors.ENAMETOOLONG)
            parent, path = path, posixpath.normpath(posixpath.join(path, part))
            node = self._lookup(path)
            if node is not None and node.kind is Kind.LINK and (parts or follows_last):
                if (links := links + 1) > _MAX_LINKS:
                    raise Errno(errors.ELOOP)
                parts += _parts(bytes(node.data))
                path = b"/" if node.data.startswith(b"/") else parent
                node = self.nodes[path]
        if name.endswith(b"/") and node is not None and node.kind is not Kind.DIRECTORY:
            raise Errno(errors.ENOTDIR)
        return path, node

    def resolve_entry(self, name: bytes) -> tuple[bytes, Node | None]:
        """For a call that makes or moves the last part itself, be it a link or followed by a slash."""
        return self.resolve(name.rstrip(b"/") or name, follows_last=False)

    def find(self, name: bytes, follows_last: bool = True) -> tuple[bytes, Node]:
        path, node = self.resolve(name, follows_last)
        if node is None:
            raise Errno(errors.ENOENT)
        return path, node

    def find_to_read(self, name: bytes, follows_last: bool = True) -> Node:
        """As `find`, but a file that the user surely meant to hand over stops the program."""
        try:
            return self.find(name, follows_last)[1]
        except Errno as error:
            if error.number == errors.ENOENT:
                self.stop_if_withheld(name)
            raise

    def stop_if_withheld(self, name: bytes) -> None:
        if posixpath.normpath(posixpath.join(self.working, name)) in self.nodes:
            return  # the run has removed a file of that name
        with _on_the_host():
            is_plain = not name.startswith(b"/") and b".." not in name.split(b"/")
            if not (is_plain or name in self._world.named) or not os.path.isfile(name):  # noqa: PTH113
                return
            real = Path(os.fsdecode(name)).resolve()
            is_here = real.is_relative_to(Path.cwd().resolve())
        shown = decode(name)
        if self._folder is not None:
            if real.is_relative_to(self._folder.path):
                hint = f"call the file {real.relative_to(self._folder.path).as_posix()!r}"
                raise Fault(f"the program looks for {shown!r} inside {self._folder.path}", hint)
        elif is_here or name in self._world.named:
            option = "--dir ." if is_here else f"--dir {real.parent}"
            hint = (
                f"hand it over with {option} on the command line or in a cell; in Python, with files= or dir="
            )
            raise Fault(f"the program reads {shown!r}, a file of yours that it was not given", hint)

    def _lookup(self, path: bytes) -> Node | None:
        if path not in self.nodes:
            parent = self.nodes.get(posixpath.dirname(path))
            if parent is None or parent.origin is None or parent.kind is not Kind.DIRECTORY:
                return None
            if (node := self._from_folder(posixpath.join(parent.origin, posixpath.basename(path)))) is None:
                return None
            self.nodes[path] = node
        return self.nodes[path]

    def _from_folder(self, origin: bytes) -> Node | None:
        assert self._folder is not None
        with _on_the_host():
            entry = self._folder.entry(origin)
        if entry is None:
            return None
        self._charge(_NAME_COST)
        node = Node(entry.kind, next(self._numbers), entry.permissions, bytearray(entry.target))
        node.readable, node.writable, node.origin = entry.readable, entry.writable, origin
        node.unread, node.modified = None if entry.kind is Kind.LINK else entry.size, entry.modified
        return node

    def create(self, path: bytes, kind: Kind, permissions: int) -> Node:
        """`path` is as `resolve` gave it, with nothing there."""
        self._check_parent(path)
        self._name(path, node := self.nameless(permissions))
        node.kind, node.is_named = kind, True
        node.readable, node.writable = bool(permissions & 0o400), bool(permissions & 0o200)
        return node

    def nameless(self, permissions: int) -> Node:
        self._charge(_NAME_COST)
        return Node(Kind.FILE, next(self._numbers), permissions, is_changed=True, is_named=False)

    def remove(self, path: bytes, node: Node) -> None:
        self._check_parent(path)
        if node.kind is Kind.DIRECTORY and self._has_entries(path, node):
            raise Errno(errors.ENOTEMPTY)
        self.nodes[path] = None
        node.is_named = False
        self.release(node)

    def rename(self, old: bytes, new: bytes) -> None:
        """The checks are in Linux's order, which decides errno."""
        (source, node), (target, replaced) = self.resolve_entry(old), self.resolve_entry(new)
        if node is None:
            raise Errno(errors.ENOENT)
        is_directory = node.kind is Kind.DIRECTORY
        if not is_directory and (old.endswith(b"/") or new.endswith(b"/")):
            raise Errno(errors.ENOTDIR)
        if node is replaced:
            return
        self._check_parent(source)
        self._check_parent(target)
        if node.origin is not None and not target.startswith(self._prefix):
            raise Errno(errors.EXDEV)  # a file of the user's must not move to where it would vanish
        if target.startswith(source + b"/"):
            raise Errno(errors.EINVAL)
        if source.startswith(target + b"/"):
            raise Errno(errors.ENOTEMPTY)
        if replaced is not None and is_directory != (replaced.kind is Kind.DIRECTORY):
            raise Errno(errors.ENOTDIR if is_directory else errors.EISDIR)
        moved = self._below(source) if is_directory else {}
        if node.kind is not Kind.FILE and any(each.origin is not None for each in (node, *moved.values())):
            raise Fault(
                f"irnb can rename a file of your folder, but not a directory or link: {decode(old)!r}"
            )
        if node.kind is Kind.FILE:
            self.load(node)
        if replaced is not None:
            self.remove(target, replaced)
        for path, each in (moved | {source: node}).items():
            self.nodes[path] = None
            self._name(target + path.removeprefix(source), each)
            each.is_changed = True

    def _name(self, path: bytes, node: Node) -> None:
        """A name is remembered even after it is removed, so its room is never given back."""
        self._charge(0 if path in self.nodes else len(path) + _NAME_COST // 4)
        self.nodes[path] = node

    def _check_parent(self, path: bytes) -> None:
        if path in (self.working, b"/"):
            raise Errno(errors.EBUSY)
        parent = self.nodes[posixpath.dirname(path)]
        if parent is None or not parent.writable:
            raise Errno(errors.EACCES)

    def _has_entries(self, path: bytes, directory: Node) -> bool:
        if self._folder is not None and directory.origin is not None:
            with _on_the_host():
                names = self._folder.listing(directory.origin)
            if any(posixpath.join(path, name) not in self.nodes for name in names):
                return True
        return bool(self._below(path))

    def _below(self, directory: bytes) -> dict[bytes, Node]:
        return {path: node for path, node in self.nodes.items() if node and path.startswith(directory + b"/")}

    # Contents

    def load(self, node: Node) -> None:
        """Fetch a file of the user's folder, unless that has been done."""
        if self._folder is not None and node.origin is not None and node.unread is not None:
            self._charge(node.unread)
            with _on_the_host():
                node.data[:] = self._folder.contents(node.origin)
            self._stored += len(node.data) - node.unread
            node.unread = None

    def resize(self, node: Node, size: int) -> None:
        self._charge(size - len(node.data))
        node.data[size:] = b""
        node.data += bytes(size - len(node.data))
        node.unread, node.modified, node.is_changed = None, None, True

    def write(self, node: Node, position: int, data: bytes) -> None:
        self.resize(node, max(len(node.data), position + len(data)))
        node.data[position : position + len(data)] = data

    def release(self, node: Node) -> None:
        """Give back the room of a file that has neither a name nor a user."""
        if not node.is_named and not node.users:
            self._stored -= len(node.data) + _NAME_COST

    def _charge(self, size: int) -> None:
        if self._stored + size > self._room:
            raise Fault(f"the run's files do not fit in {self._room >> 20} MB of memory", "raise max_memory")
        self._stored += size

    # The end of the run

    def files(self) -> dict[str, bytes]:
        """All but the unchanged files of the user's folder, by their names from the working folder."""
        return {
            decode(path.removeprefix(self._prefix)): bytes(node.data)
            for path, node in sorted(self.nodes.items())
            if node is not None and node.kind is Kind.FILE and (node.is_changed or node.origin is None)
        }

    def changes(self) -> dict[bytes, Written | None]:
        """What is to be done to the user's folder."""
        changes: dict[bytes, Written | None] = {}
        for path, node in self.nodes.items():
            if not path.startswith(self._prefix) or path == self.working:
                continue
            name = path.removeprefix(self._prefix)
            if node is None:
                changes[name] = None
            elif node.is_changed:
                changes[name] = Written(
                    bytes(node.data) if node.kind is Kind.FILE else None, node.permissions
                )
        return changes

    @property
    def _prefix(self) -> bytes:
        return posixpath.join(self.working, b"")


def _mount_point(folder: Folder) -> bytes:
    return posixpath.join(b"/", os.fsencode(folder.path.as_posix()).lstrip(b"/"))


def _parts(name: bytes) -> list[bytes]:
    """The last is first."""
    return [part for part in reversed(name.split(b"/")) if part]


@contextmanager
def _on_the_host() -> Iterator[None]:
    """Whatever the host refuses, the program is refused."""
    try:
        yield
    except (OSError, ValueError):
        raise Errno(errors.EACCES) from None
