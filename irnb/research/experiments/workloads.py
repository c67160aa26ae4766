"""The programs of a study, as text that can go to another process."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from irnb import api
from irnb.driver.own_steps import own_steps
from irnb.frontend import formats
from irnb.frontend.runs import find_runs
from irnb.ir.module import Module
from irnb.ir.origin.recipe import CFile, intact_recipe
from irnb.research.behaviour.invocation import Invocation
from irnb.runtime.engines import make_world
from irnb.runtime.retarget import for_target
from irnb.support.diagnostics import Error, Source
from irnb.support.names import encode
from irnb.support.source import make_source, read_source

# A `Program`, module, text or path; or a tuple of one of the last three, a function's name and its arguments.
Runnable: TypeAlias = "Program | Module | str | os.PathLike[str] | tuple[object, ...]"
Programs: TypeAlias = "Runnable | Iterable[Runnable] | Mapping[str, Runnable] | None"

_SHIPPED = Path(__file__).with_name("programs")


@dataclass(frozen=True, slots=True)
class Program:
    """A whole program for a study, with what its `main` is given on every run.

    `source` is a module, or what `irnb.load` takes: a path or several. The rest is as for `load` and `run`.
    """

    source: Module | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    _: KW_ONLY
    cflags: str | Sequence[str] = ()
    argv: Sequence[str] = ()
    stdin: str | bytes = ""
    files: Mapping[str, str | bytes] | None = None


@dataclass(frozen=True, slots=True)
class Workload:
    """`source` is what went wrong instead, if the program could not even be found.

    A module from C has another source for each target of another ABI, in `retargeted`.
    `c_files` are what a module was read from, for another compiler.
    """

    name: str
    source: Source | str
    calls: tuple[Invocation, ...] = ()
    retargeted: Mapping[str, Source | str] = field(default_factory=dict)
    c_files: tuple[CFile, ...] = ()

    @property
    def description(self) -> dict[str, object]:
        """For the record of a result."""
        sources: list[Source | str] = [source for source, _ in self.c_files]
        sources = sources or [self.source, *self.retargeted.values()]
        text = "".join(each.text for each in sources if isinstance(each, Source))
        calls = [f"{call.name}({', '.join(map(repr, call.argv or call.args)):.200})" for call in self.calls]
        flags = sorted({" ".join(flags) for _, flags in self.c_files if flags})
        return {"sha256": hashlib.sha256(encode(text)).hexdigest(), "calls": calls, "cflags": flags}

    def load(self, target: str) -> tuple[Module, tuple[Invocation, ...]]:
        """Unless calls were given, they are the text's `run:` lines, or else one of main."""
        source = self.retargeted.get(target, self.source)
        if isinstance(source, str):
            raise Error(source)
        module = formats.read(source, None, target)
        calls = self.calls or _calls_in(source)
        if not calls and not module.defines("main"):
            raise Error("there is nothing to run", hint="give it a run: line, or pass (program, name, *args)")
        return module, calls or (Invocation("main"),)


def labelled_programs(programs: Programs) -> list[tuple[str, object]]:
    """Each program, unread, with the label that it was given, if any."""
    if programs is None:
        programs = sorted(_SHIPPED.glob("*.ir"))
    is_call = isinstance(programs, tuple) and len(programs) > 1 and _is_name(programs[1])
    found: list[tuple[str, object]]
    if isinstance(programs, Mapping):
        found = [(str(name), program) for name, program in programs.items()]
    elif is_call or isinstance(programs, Module | str | os.PathLike) or not isinstance(programs, Iterable):
        found = [("", programs)]
    else:
        found = [("", program) for program in programs]
    if not found:
        raise Error("there are no programs to measure")
    return found


def workloads(programs: Programs, targets: Sequence[str] = ()) -> list[Workload]:
    found = [_workload(program, name, targets) for name, program in labelled_programs(programs)]
    names = distinct(each.name for each in found)
    return [replace(each, name=name) for each, name in zip(found, names, strict=True)]


def distinct(names: Iterable[str]) -> list[str]:
    """A name that is taken gets a number, as in "sort (2)"."""
    taken: list[str] = []
    for name in names:
        unique, number = name, 1
        while unique in taken:
            number += 1
            unique = f"{name} ({number})"
        taken.append(unique)
    return taken


def _is_name(word: object) -> bool:
    return isinstance(word, str) and word.removeprefix("@").isidentifier()


def _calls_in(source: Source) -> tuple[Invocation, ...]:
    return tuple(Invocation(run.name, run.args) for run in find_runs(source))


def _c_files(module: Module) -> tuple[CFile, ...]:
    recipe = intact_recipe(module)
    return () if recipe is None else recipe.files


def _text_for(module: Module, target: str) -> Source | str:
    try:
        return Source("module.ir", str(for_target(module, target)))
    except Error as error:
        return str(error)


def _whole(program: Program, name: str, targets: Sequence[str]) -> Workload:
    """A mistake in its files becomes a row, as that of any other program does."""
    source = program.source
    world = make_world(Module(), program.stdin, None, files=program.files)
    if isinstance(program.argv, str):
        raise Error("argv must be a list of strings", hint=f"write argv={program.argv.split()!r}")
    call = Invocation("main", argv=list(program.argv), stdin=world.stdin, files=world.files)
    if isinstance(source, Module):
        if program.cflags:
            raise Error("a module has been compiled already", hint="give cflags to irnb.load")
        return replace(_workload(source, name or "main", targets), calls=(call,))
    texts: dict[str, Source | str] = {}
    files: tuple[CFile, ...] = ()
    for target in targets:
        try:
            module = api.load(source, target=target, cflags=program.cflags)
            texts[target], files = Source("module.ir", str(module)), _c_files(module)
        except Error as error:
            texts[target] = str(error)
    first = source[0] if isinstance(source, list | tuple) and source else source
    name = name or (Path(first).stem if isinstance(first, str | os.PathLike) else "main")
    return Workload(name, "it was not read for this target", (call,), texts, files)


def _workload(program: object, name: str, targets: Sequence[str]) -> Workload:
    if isinstance(program, Program):
        return _whole(program, name, targets)
    calls: tuple[Invocation, ...] = ()
    if isinstance(program, tuple) and len(program) > 1 and isinstance(program[1], str):
        program, calls = program[0], (Invocation(program[1], program[2:]),)
    if isinstance(program, Module):
        if steps := own_steps(program):
            problem = f"a program for a study would lose {steps[0].row.name}, its step of the back end"
            raise Error(problem, hint="give the module without it, and that step in a pipeline")
        sources = {func.location.source: None for func in program if func.location}
        calls = calls or tuple(call for source in sources for call in _calls_in(source))
        texts = {
            target: _text_for(program, target) for target in targets if program.abi not in (None, target)
        }
        name = name or (calls[0].name if calls else "main")
        return Workload(name, Source("module.ir", str(program)), calls, texts, _c_files(program))
    if isinstance(program, str) and ("{" in program or "\n" in program):
        return Workload(name or (calls[0].name if calls else "text"), make_source(program), calls)
    if not isinstance(program, str | os.PathLike):
        hint = "give several files as irnb.Program([...])" if isinstance(program, list) else ""
        raise Error(f"a program is a module, text or a path, not {type(program).__name__}", hint=hint)
    path = Path(program)
    if not path.exists() and (shipped := _SHIPPED / f"{path.name}.ir").exists() and _is_name(program):
        path = shipped
    try:
        return Workload(name or path.stem, read_source(path), calls)
    except Error as error:
        return Workload(name or path.stem, str(error))
