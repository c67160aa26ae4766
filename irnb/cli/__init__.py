"""The `irnb` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence

import irnb
from irnb.cli import compiling, doctor, lab, running
from irnb.runtime.options import count, size
from irnb.runtime.process import Limits
from irnb.support.diagnostics import Error, Trap

_FAILED, _INTERRUPTED, _TRAPPED, _PIPE_CLOSED = 1, 130, 134, 141


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    cut = words.index("--") if "--" in words else len(words)
    parser = _parser()
    options = parser.parse_args(words[:cut])
    options.args = words[cut + 1 :]
    if options.args and options.command not in (running.run, lab.lab):
        parser.error("only run and lab take arguments after --")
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("irnb", description=irnb.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"irnb {irnb.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, body: Callable[[argparse.Namespace], int], help_: str) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=help_, description=help_, allow_abbrev=False)
        made.set_defaults(command=body)
        if body not in (lab.lab, doctor.doctor):
            made.add_argument(
                "file", metavar="FILE", help="a .ir, .sea, .ll, .place or .c file; - for standard input"
            )
            made.add_argument(
                "-O", dest="level", choices="012", default="2", help="the pipeline (default: -O2)"
            )
            made.add_argument(
                "--passes", metavar="P", help="passes to run in place of it, such as ssa,fold,dce"
            )
            engines = "interp, " * (body is running.run) + "x86_64 (default), aarch64 or x86"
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

    output = command("compile", compiling.compile_, "Compile a module.").add_mutually_exclusive_group(
        required=True
    )
    output.add_argument("-S", dest="assembly", action="store_true", help="print the assembly")
    output.add_argument(
        "-o", dest="output", metavar="FILE.o", help="write an ELF object file, for gcc to link"
    )

    tutorials = command(
        "lab", lab.lab, "Open JupyterLab on a copy of the tutorials. What follows -- goes to JupyterLab."
    )
    tutorials.add_argument(
        "folder", metavar="FOLDER", nargs="?", default="irnb-tutorials", help="default: %(default)s"
    )
    command("doctor", doctor.doctor, "Say what works on this machine, and how to get the rest.")
    return parser
