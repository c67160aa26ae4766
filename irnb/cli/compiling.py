"""`irnb opt` and `irnb compile`, and the steps that `irnb run` shares with them."""

from __future__ import annotations

import argparse
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import irnb
from irnb.ir.module import Module
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Error, Source
from irnb.support.names import encode
from irnb.support.registry import DEFAULT_TARGET
from irnb.support.source import MAX_TEXT, make_source, read_source

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable

_QUIET_SECONDS = 1
_TICK_SECONDS = 0.25
_SOURCES = (".c", ".h", ".ir", ".ll", ".place", ".sea", ".bril")


def opt(options: argparse.Namespace) -> int:
    text = irnb.dump(optimized(options, options.target or DEFAULT_TARGET), options.emit)
    write(text if text.endswith("\n") else text + "\n")
    return 0


def compile_(options: argparse.Namespace) -> int:
    from irnb.driver.objects import compile_assembly, compile_object

    target, output = options.target or DEFAULT_TARGET, options.output or "-"
    check_output(output, options.files)
    module = optimized(options, target)
    with collector_paused(), _progress() as report:
        if options.assembly:
            data = encode(compile_assembly(module, target, report))
        else:
            data = compile_object(module, target, report)
    write_output(output, data)
    return 0


def check_output(output: str, sources: Sequence[str]) -> None:
    path = Path(output)
    if path.suffix.lower() in _SOURCES or any(_is_same_file(path, source) for source in sources):
        raise Error(f"the output would take the place of the source {path}", hint="name it FILE.o")


def write_output(output: str, data: bytes) -> None:
    if output == "-":
        sys.stdout.buffer.write(data)
        return
    try:
        Path(output).write_bytes(data)
    except OSError as error:
        raise Error(f"cannot write {output}: {error.strerror}") from None


def _is_same_file(path: Path, other: str) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return False


def optimized(options: argparse.Namespace, target: str) -> Module:
    from irnb.cli.passes import chosen_passes
    from irnb.codegen.target import target_named
    from irnb.driver.manager import run_passes
    from irnb.frontend.project import project_files, read_project

    passes = chosen_passes(options.passes, options.flags.level or "O2", options.flags.without)
    target = target_named(target).name
    with collector_paused(), _progress() as report:
        report("reading", 0)
        module = read_project(project_files([*map(source_at, options.files)], options.flags.c_flags), target)
        if steps := getattr(options, "print_after", None):
            from irnb.cli.steps import print_steps

            is_compile = options.command is compile_
            chosen = target_named(target).for_objects if is_compile else target_named(target)
            return print_steps(module, passes, steps, chosen, is_compile or options.target is not None)
        run_passes(module, passes, report)
    return module


def source_at(path: str) -> Source:
    return make_source(sys.stdin.buffer.read(MAX_TEXT + 1), "<stdin>") if path == "-" else read_source(path)


def compiled(module: Module, target: str) -> Executable:
    from irnb.runtime.executable import Executable

    with collector_paused(), _progress() as report:
        return Executable(module, target, progress=report)


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on the terminal, which appears only if the work takes more than a second."""
    if not sys.stderr.isatty():
        yield lambda _, __: None
        return
    from tqdm import tqdm

    layout = "{desc:<14}{percentage:3.0f}% |{bar}| {elapsed}"
    with tqdm(total=1000, delay=_QUIET_SECONDS, leave=False, miniters=0, bar_format=layout) as bar:

        def report(doing: str, fraction: float) -> None:
            bar.set_description_str(doing, refresh=False)
            bar.update(max(0, int(1000 * fraction) - bar.n))

        def tick() -> None:
            """One step may be long, as reading a large C file is."""
            while not finished.wait(_TICK_SECONDS):
                bar.update(0)

        finished = threading.Event()
        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield report
        finally:
            finished.set()
            ticker.join()


def write(text: str) -> None:
    sys.stdout.buffer.write(encode(text))
