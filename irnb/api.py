"""The functions of the `irnb` namespace. Each imports what it needs, so that starting is quick."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from irnb.ir.module import Module
from irnb.runtime.process import Limits, Result
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Diagnostic, Error
from irnb.support.registry import DEFAULT_TARGET
from irnb.support.source import make_source

if TYPE_CHECKING:
    from irnb.driver.pipelines import Pipeline, Step
    from irnb.driver.trace import Trace
    from irnb.passes.profile.counts import Profile
    from irnb.runtime.executable import Executable
    from irnb.runtime.model.parameters import Model

_DEFAULTS = Limits()


def parse(
    text: str | bytes,
    format: str | None = None,  # noqa: A002
    *,
    target: str = DEFAULT_TARGET,
    cflags: str | Sequence[str] = (),
) -> Module:
    """Read and verify a module. With no `format`, the text shows which it is.

    C takes `target`'s ABI, and a C compiler's `cflags`, such as ["-Iinclude", "-DN=4"].
    """
    from irnb.frontend import formats
    from irnb.frontend.project.flags import c_flags

    with collector_paused():
        return formats.read(make_source(text), format, target, c_flags(cflags))


def load(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    target: str = DEFAULT_TARGET,
    cflags: str | Sequence[str] = (),
) -> Module:
    """Read and verify a module from a file, or link one from several files or a compile_commands.json.

    C takes `target`'s ABI, and a C compiler's `cflags`, such as ["-Iinclude", "-DN=4"].
    """
    from irnb.frontend.project import project_files, read_project, read_sources
    from irnb.frontend.project.flags import c_flags

    with collector_paused():
        return read_project(project_files(read_sources(path), c_flags(cflags)), target)


def dump(module: Module, format: str = "ir") -> str:  # noqa: A002
    """The module as text."""
    from irnb.frontend import formats

    return formats.write(_module(module), format)


def verify(module: Module) -> list[Diagnostic]:
    """Every violation in the module; an empty list when it is sound."""
    from irnb.ir.checks import verifier

    return verifier.verify(_module(module))


def pipeline(
    passes: Pipeline = "O2", /, **options: Mapping[str, object] | Callable[..., object]
) -> list[Step]:
    """The steps as a new list, to edit and to give wherever passes are taken. Built-in passes are names.

    A keyword sets options on each pass of that name: `inline={"threshold": 200}`, or `inline=policy`
    for a function that makes its decisions.
    """
    from irnb.driver.pipelines import as_list

    return as_list(passes, options)


def optimize(module: Module, passes: Pipeline = "O2", *, profile: Profile | None = None) -> Module:
    """An optimized copy. `passes` is "O0", "O1", "O2", "ssa,fold,dce", or a list.

    A `profile` of this module guides the passes, and the back end that later compiles the copy.
    """
    from irnb.driver.manager import run_passes

    with collector_paused():
        result = _sound(module).copy()
        run_passes(result, guided(passes, profile))
        return result


def trace(
    module: Module,
    passes: Pipeline = "O2",
    *,
    target: str | None = None,
    registers: int | None = None,
    profile: Profile | None = None,
) -> Trace:
    """As `optimize`, but keeping the module after each pass, and what that pass changed.

    With a `target`, it goes on through that back end's steps. `registers` is as for `compile`.
    """
    from irnb.driver.memo import active_memo
    from irnb.driver.tracing import trace_passes

    passes = guided(passes, profile)
    with collector_paused():
        if target is None:
            if registers is not None:
                raise Error("registers limits a back end, so it needs a target")
            return trace_passes(_sound(module), passes, active_memo())
        from irnb.codegen.target import target_named
        from irnb.driver.back_end_trace import trace_back_end
        from irnb.runtime.retarget import before_passes

        chosen = target_named(target)
        done = trace_passes(before_passes(_sound(module), chosen.name), passes, active_memo())
        steps = trace_back_end(done.module, chosen, registers)
        return replace(done, target=chosen.name, registers=registers, back_end=steps)


def compile(  # noqa: A001
    module: Module,
    target: str = DEFAULT_TARGET,
    *,
    registers: int | None = None,
    profile: Profile | None = None,
) -> Executable:
    """Machine code for the module as it is. `registers` limits the allocator to so many of each kind.

    C that was read for another ABI is read again, and optimized again if that gives other code.
    A `profile` of this very module guides the layout of its blocks, and the choice of what to spill.
    """
    from irnb.runtime.executable import executable_for

    with collector_paused():
        weighted = _sound(module) if profile is None else optimize(module, (), profile=profile)
        return executable_for(weighted, target, registers)


def run(
    module: Module,
    name: str = "main",
    /,
    *args: object,
    target: str | None = None,
    argv: Sequence[str] | None = None,
    stdin: str | bytes = "",
    files: Mapping[str, str | bytes] | None = None,
    dir: str | os.PathLike[str] | None = None,  # noqa: A002 - as the option --dir
    externs: Mapping[str, Callable[..., object]] | None = None,
    native: bool = False,
    profile: Profile | None = None,
    libraries: Sequence[str | os.PathLike[str]] = (),
    model: Model | None = None,
    max_instructions: int | None = None,
    max_seconds: float | None = None,
    max_memory: int = _DEFAULTS.memory,
    max_output: int = _DEFAULTS.output,
) -> Result:
    """Call a function of the module as it is.

    `target` is "interp" (the default), or a CPU to emulate. With `native`, the code runs on this
    machine's CPU in a child process, with the real C library and any further shared `libraries`.

    Arguments and the result have their types from C or the place language. In plain IR, an integer
    may be given signed or unsigned. A NumPy array or bytearray passes as a pointer, and shows the
    writes afterwards. `argv` gives a C `main` its command line, and `stdin` its
    input. `externs` gives external functions, by name, as Python callables.

    `files` hands files in, by name, and the result's `files` gives them back. With `dir`, the program
    works in that folder of yours, and reads and writes there.

    A `profile` guides the back end, as for `compile`.

    With a `model`, an emulated run also estimates its cycles, cache misses and mispredictions.

    Unless told otherwise, a run stops after 30 million IR or 2 billion machine instructions, or
    after 60 seconds.
    """
    from irnb.runtime import engines
    from irnb.runtime.calling import callable_function, run_function

    if target is None:
        target = engines.host_target() if native else "interp"
    limits = Limits(max_instructions, max_memory, max_output, max_seconds)
    world = engines.make_world(_sound(module), stdin, externs, libraries, files, dir)
    engines.check_choice(target, native, limits, world, model)
    callable_function(module, name)
    if profile is not None:
        module = optimize(module, (), profile=profile)
    program = module if target == "interp" else compile(module, target)
    return run_function(engines.start(program, limits, world, native, model), name, args, argv)


def profile(
    module: Module,
    name: str = "main",
    /,
    *args: object,
    target: str | None = None,
    argv: Sequence[str] | None = None,
    stdin: str | bytes = "",
    files: Mapping[str, str | bytes] | None = None,
    dir: str | os.PathLike[str] | None = None,  # noqa: A002 - as the option --dir
    externs: Mapping[str, Callable[..., object]] | None = None,
    max_instructions: int | None = None,
    max_seconds: float | None = None,
    max_memory: int = _DEFAULTS.memory,
    max_output: int = _DEFAULTS.output,
) -> Profile:
    """Run a function in the emulator, and count how often each block, edge and call of the module runs.

    The options are those of `run`. The counting takes instructions of its own, which `max_instructions`
    includes. `target` is the CPU to emulate, by default that of the module's ABI.
    """
    from irnb.codegen.target import default_targets, target_named
    from irnb.runtime import engines
    from irnb.runtime.calling import callable_function
    from irnb.runtime.retarget import for_target
    from irnb.runtime.training import train

    own = default_targets(_sound(module))[0]
    target = own if target in (None, "interp") else target_named(str(target)).name  # the counts are the same
    limits = Limits(max_instructions, max_memory, max_output, max_seconds)
    world = engines.make_world(module, stdin, externs, (), files, dir)
    engines.check_choice(target, False, limits, world)
    callable_function(module, name)
    with collector_paused():
        return train(for_target(module, target), target, name, args, argv, limits, world)


def guided(passes: Pipeline, profile: Profile | None) -> Pipeline:
    """The passes, after the one that writes the profile's counts into the module."""
    if profile is None:
        return passes
    from irnb.driver.pipelines import as_list
    from irnb.passes.profile.counts import Profile

    if not isinstance(profile, Profile):
        raise Error(f"expected a profile, not {type(profile).__name__}", hint="make one with irnb.profile")
    return [profile, *as_list(passes, {})]


def _module(module: object) -> Module:
    if not isinstance(module, Module):
        hint = "read text with irnb.parse first" if isinstance(module, str) else ""
        raise Error(f"expected a module, not {type(module).__name__}", hint=hint)
    return module


def _sound(module: Module) -> Module:
    from irnb.ir.checks import verifier

    verifier.check(_module(module))
    return module
