"""The `irnb` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import irnb
from irnb.cli import compiling, doctor, lab, proving, running
from irnb.runtime.options import count, size
from irnb.runtime.process import Limits
from irnb.support.diagnostics import Error, Trap
from irnb.support.registry import DEFAULT_TARGET, PACKAGES

_C_FLAGS = """Several files are linked into one module. -O0 to -O3 choose the pipeline (default: -O2).
C takes a C compiler's flags, such as -I DIR, -D NAME=V, -U NAME, -include FILE, -std=c11, -fwrapv,
-ffast-math and -lm."""
_FAILED, _INTERRUPTED, _TRAPPED, _PIPE_CLOSED = 1, 130, 134, 141


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    options = argparse.Namespace(command=_cc, args=words[1:]) if words[:1] == ["cc"] else _options(words)
    try:
        try:
            status: int = options.command(options)
            return status
        finally:
            sys.stdout.flush()
    except Error as error:
        print(error, file=sys.stderr)
        return _TRAPPED if isinstance(error, Trap) else _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        # Python would try the unwritten output again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        print(f"irnb: {error}", file=sys.stderr)
        return _FAILED


def _cc(options: argparse.Namespace) -> int:
    from irnb.cli.cc import cc

    return cc(options.args)


def _options(words: list[str]) -> argparse.Namespace:
    """A C compiler's flags may stand anywhere among the files and our own options."""
    from irnb.frontend.project.flags import check_reads_only, parse_command, pick_flags

    cut = words.index("--") if "--" in words else len(words)
    flags, others = pick_flags(words[:cut], own=("-h", "-S", "-o"))
    parser = _parser()
    options, rest = parser.parse_known_args(others)
    options.args = words[cut + 1 :]
    if options.args and options.command not in (running.run, lab.lab):
        parser.error("only run and lab take arguments after --")
    if "files" in options:
        unknown = [word for word in rest if word != "-" and word.startswith("-")]
    else:
        unknown = rest + flags
    if unknown:
        parser.error("unrecognized arguments: " + " ".join(unknown))
    if options.command is compiling.compile_ and not (options.assembly or options.output):
        parser.error("compile needs -S or -o")
    if "files" in options:
        options.files += rest
        try:
            options.flags = parse_command(flags, Path.cwd())
            check_reads_only(options.flags)
        except Error as error:
            parser.error(str(error))
        if options.flags.libraries and not getattr(options, "native", False):
            parser.error(
                f"-l{options.flags.libraries[0]} is machine code, which needs run --native, or irnb cc"
            )
    if options.command is proving.equivalent and len(options.files) > 2:
        parser.error("equivalent takes one file or two")
    if options.command is proving.equivalent and options.flags.level:
        parser.error("equivalent judges functions as they are written, so it takes no -O")
    return options


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("irnb", description=irnb.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"irnb {irnb.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, body: Callable[[argparse.Namespace], int], help_: str) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=help_, description=help_, allow_abbrev=False)
        made.set_defaults(command=body)
        if body not in (lab.lab, doctor.doctor, _cc, proving.equivalent):
            made.epilog = _C_FLAGS
            kinds = (
                "a .c, .ll, .ir, .sea, .place or .bril file, or compile_commands.json; - for standard input"
            )
            made.add_argument("files", metavar="FILE", nargs="+", help=kinds)
            made.add_argument(
                "--passes",
                metavar="P",
                help="passes to run in place of the pipeline, such as ssa,fold,mine.py:name",
            )
            names = ["interp", *PACKAGES] if body is running.run else list(PACKAGES)
            engines = ", ".join(f"{name} (default)" if name == DEFAULT_TARGET else name for name in names)
            made.add_argument("--target", metavar="T", help=f"{engines}; C is compiled for its ABI")
        return made

    run = command("run", running.run, "Run a program. What follows -- is its arguments.")
    run.add_argument(
        "--native", action="store_true", help="run on this CPU, with the real C library and no sandbox"
    )
    run.add_argument(
        "--entry", metavar="NAME", default="main", help="call this function, and print its result"
    )
    run.add_argument(
        "--dir",
        metavar="DIR",
        help="the folder in which the program works, and outside which it has no files",
    )
    run.add_argument("--max-instructions", metavar="N", type=count, help="such as 5e9; not for --native")
    run.add_argument("--max-seconds", metavar="S", type=float, help="default: 60, unless the above is given")
    run.add_argument(
        "--max-memory", metavar="BYTES", type=size, default=Limits().memory, help="default: 512M"
    )
    run.add_argument("--max-output", metavar="BYTES", type=size, default=Limits().output, help="default: 16M")

    opt = command("opt", compiling.opt, "Print a module after optimizing it.")
    opt.add_argument(
        "--emit", choices=("ir", "sea", "llvm", "dot", "bril", "bril-json"), default="ir", help="default: ir"
    )

    output = command("compile", compiling.compile_, "Compile a module.")
    output.add_argument("-S", dest="assembly", action="store_true", help="write assembly, for GNU as")
    output.add_argument(
        "-o", dest="output", metavar="FILE.o", help="write an ELF object file, for gcc to link"
    )

    pair = command("equivalent", proving.equivalent, "Prove that the function tgt may replace src.")
    pair.add_argument("files", metavar="FILE", nargs="+", help="one file with both, or an old and a new file")
    pair.add_argument(
        "--timeout", metavar="S", type=float, default=10.0, help="for each function; default: 10"
    )
    pair.add_argument(
        "--unroll", metavar="N", type=int, default=8, help="iterations of each loop; default: 8"
    )
    pair.add_argument("--target", metavar="T", help="the ABI for which C is compiled")
    pair.epilog = "Exit status: " + ", ".join(f"{n} if {status}" for status, n in proving.STATUSES.items())

    for each in (opt, output):
        steps = "print the program after these steps, such as fold,select or all, on standard error"
        each.add_argument("--print-after", metavar="STEPS", help=steps)

    command("cc", _cc, 'A C compiler for make, CMake and configure: make CC="irnb cc".')

    tutorials = command(
        "lab", lab.lab, "Open JupyterLab on a copy of the tutorials. What follows -- goes to JupyterLab."
    )
    tutorials.add_argument(
        "folder", metavar="FOLDER", nargs="?", default="irnb-tutorials", help="default: %(default)s"
    )
    command("doctor", doctor.doctor, "Say what works on this machine, and how to get the rest.")
    return parser
