"""What many tests need: finding tools and outside programs, and running a module everywhere."""

import contextlib
import os
import shutil

import pytest

import irnb
from irnb.codegen.emit.encoder import Clang
from irnb.codegen.target import target_named
from irnb.frontend.runs import find_runs
from irnb.support.source import make_source

TARGETS = ("x86_64", "aarch64", "x86")
ENGINES = ("interp", *TARGETS)


def missing(what):
    """Skip for want of a system tool, except in CI, where everything must be installed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def tool(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


_running_playwright = []


@contextlib.contextmanager
def playwright():
    """A thread can run only one, so an inner user shares that of the outer one."""
    from playwright.sync_api import sync_playwright

    with contextlib.ExitStack() as stack:
        if not _running_playwright:
            _running_playwright.append(stack.enter_context(sync_playwright()))
            stack.callback(_running_playwright.clear)
        yield _running_playwright[0]


def run_everywhere(module, name, *args, **options):
    """A dict from engine to `Result`, compiling the module as it is."""
    return {engine: irnb.run(module, name, *args, target=engine, **options) for engine in ENGINES}


def check_runs(text, format=None, pipelines=("O0", "O1", "O2")):  # noqa: A002
    """Every `run:` line must hold after every pass on the interpreter, and at the end on each target."""
    module, runs = irnb.parse(text, format), find_runs(make_source(text))
    assert any(run.checks for run in runs), "nothing is checked"
    for pipeline in pipelines:
        trace = irnb.trace(module, pipeline)
        final = dict.fromkeys(ENGINES, trace.module)
        if format == "c":  # which is compiled for one width of pointer
            final["x86"] = irnb.optimize(irnb.parse(text, format, target="x86"), pipeline)
        stages = {id(step.module): (step.name, step.module) for step in reversed(trace.steps)}
        for run in runs:
            func = module[run.name]
            reference = irnb.run(module, run.name, *run.args)
            results = {name: irnb.run(each, run.name, *run.args) for name, each in stages.values()}
            if reference.value is not irnb.POISON:
                results |= {on: irnb.run(each, run.name, *run.args, target=on) for on, each in final.items()}
                for where, result in results.items():
                    assert run.accepts(result.value, func), (
                        f"{run.text} gave {result.value}: {pipeline}, {where}"
                    )
                    assert result.stdout == reference.stdout, f"{run.text}: {pipeline}, {where}"
            assert run.accepts(reference.value, func), f"{run.text} gave {reference.value}"


def opcodes(func):
    return [instr.opcode for instr in func.instructions()]


def disagreements(target, known):
    """Where clang's assembler makes another instruction of a text than the bytes that are `known` for it."""
    import capstone

    reader = capstone.Cs(*(getattr(capstone, name) for name in target_named(target).encoding.capstone))

    def reading(code):
        found = list(reader.disasm_lite(code, 0))
        return found[0][2:] if [size for _, size, *_ in found] == [len(code)] else code

    return [
        f"{target}: `{text}` is {ours.hex()}, but {theirs.hex()} to clang"
        for (text, ours), theirs in zip(known.items(), Clang(target).encode(known), strict=True)
        if ours != theirs and reading(ours) != reading(theirs)
    ]
