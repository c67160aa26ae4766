"""A program of several files: read each with its flags, and link them.

`flags` sorts a compiler's command line, and `database` reads `compile_commands.json`. `linker` joins
the modules, with `clashes` to compare their types and `renaming` to keep their private names apart.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from irnb.frontend import formats
from irnb.frontend.llvm.abi import check_abi
from irnb.frontend.project.database import is_database, read_database
from irnb.frontend.project.linker import Unit, link
from irnb.ir.module import Module
from irnb.ir.origin.recipe import Recipe, certify
from irnb.support.diagnostics import Diagnostic, Error, Source
from irnb.support.source import read_source


@dataclass(frozen=True, slots=True)
class File:
    """A text, the flags for it if it is C, and its format if its name does not tell."""

    source: Source
    flags: tuple[str, ...] = ()
    format: str | None = None

    @property
    def is_c(self) -> bool:
        return (self.format or formats.detect(self.source)) == "c"


def read_sources(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Source]:
    if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable):
        return [read_source(paths)]
    return [read_source(path) for path in paths]


def project_files(sources: Sequence[Source], flags: Sequence[str] = ()) -> list[File]:
    """A database stands for all the files that it lists, unless some of them are named beside it."""
    listed: dict[Path, tuple[str, ...] | Error] = {}
    for database in filter(is_database, sources):
        listed = read_database(database) | listed
    named = [(source, Path(os.path.realpath(source.name))) for source in sources if not is_database(source)]
    if not any(path in listed for _, path in named):
        named = [(_read_listed(path), path) for path in listed] + named
    files = []
    for source, path in named:
        if isinstance(own := listed.get(path, ()), Error):
            raise own
        files.append(File(source, (*own, *flags)))
    return files


def read_project(files: Sequence[File], target: str) -> Module:
    """The linked module, with every file's mistakes at once if there are any."""
    if not files:
        raise Error("there is no file to read")
    if len(files) == 1:
        return formats.read(files[0].source, files[0].format, target, files[0].flags)
    module = _link_for(tuple(files), target)
    if any(file.is_c for file in files):
        in_c = tuple((f.source, f.flags) for f in files) if all(file.is_c for file in files) else ()
        certify(module, Recipe(partial(_link_for, tuple(files)), files=in_c))
    return module


def _read_listed(path: Path) -> Source:
    if path.suffix not in (".c", ".i", ".ll", ".ir"):
        raise Error(f"{path} is not C", hint="name the files that you want beside the database")
    return read_source(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _link_for(files: Sequence[File], target: str) -> Module:
    units, mistakes = [], list[Diagnostic]()
    for file in files:
        try:  # -fcommon marks tentative definitions, which the linker merges
            module = formats.read(file.source, file.format, target, ("-fcommon", *file.flags))
            units.append(Unit(file.source.name, module))
        except Error as error:
            mistakes += error.diagnostics
    if mistakes:
        raise Error({str(each): each for each in mistakes}.values())  # a header's mistake counts once
    from_c = [unit for unit, file in zip(units, files, strict=True) if file.is_c]
    leader = next((unit for unit in (*from_c, *units) if unit.module.abi is not None), units[0])
    for unit in units:
        _check_fits(unit, leader)
    linked = link(units, leader.module.abi)
    if from_c and not any("-fcommon" in file.flags for file in files):
        for name, variable in linked.globals.items():
            linked.globals[name] = replace(variable, common=False) if variable.common else variable
    return linked


def _check_fits(unit: Unit, leader: Unit) -> None:
    ours, theirs = unit.module, leader.module
    if ours.layout != theirs.layout:
        sizes = (
            f"{ours.layout.pointer_size}-byte pointers, and {leader.name} {theirs.layout.pointer_size}-byte"
        )
        raise Error(f"these files lay out data differently: {unit.name} has {sizes} ones")
    if theirs.abi is not None and ours.abi not in (None, theirs.abi):
        check_abi(ours, theirs.abi)
