"""Share the functions of a large module among the cores.

A helper process is a fork, so it starts with the whole module and sends back only its results. It is
never relied on: if it fails or hangs, this process does its share too. So a mistake in the program is
always reported from here, and the results are the same however many processes there are.
"""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Final, TypeVar, cast

from irnb.driver.transport import locations_in, pack, unpack
from irnb.ir.function import Function
from irnb.support.diagnostics import Error, Location

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Result = TypeVar("_Result")

MIN_SHARE: Final = 4000  # instructions, below which a process costs more than it saves
_HELPER_COST: Final = 1.2  # against 1 here, since a helper must also pack what it has made
# A fork has copies of the locks that other threads held, and may wait for one of them forever.
_PATIENCE: Final = 4  # times as long as our own share took
_MIN_PATIENCE: Final = 5.0  # seconds


def share_out(
    functions: Sequence[Function],
    work: Callable[[Sequence[Function]], list[_Result]],
    work_elsewhere: Callable[[Sequence[Function]], list[_Result]],
) -> dict[Function, _Result]:
    """`work` gives a result for each function of a share. A helper does `work_elsewhere` instead."""
    own, *others = _shares(functions)
    with ExitStack() as stack:
        locations = [locations_in(share) for share in others]
        pipes = [
            stack.enter_context(_helper(partial(work_elsewhere, share), known))
            for share, known in zip(others, locations, strict=True)
        ]
        start = time.monotonic()
        results = dict(zip(own, work(own), strict=True))
        patience = max(_PATIENCE * (time.monotonic() - start), _MIN_PATIENCE)
        for share, pipe, known in zip(others, pipes, locations, strict=True):
            data = _received(pipe, patience)
            found = work(share) if data is None else cast("list[_Result]", unpack(data, known))
            results.update(zip(share, found, strict=True))
    return results


def _shares(functions: Sequence[Function]) -> list[list[Function]]:
    """One for each process that is worth having, with about equal work. Each keeps the module's order."""
    sizes = {func: func.size() for func in functions}
    count = min(sum(sizes.values()) // MIN_SHARE, len(functions))
    if count < 2 or (count := min(count, _processes())) < 2:
        return [list(functions)]
    loads, owners = [0.0] * count, {}
    for func in sorted(functions, key=sizes.__getitem__, reverse=True):
        owners[func] = least = loads.index(min(loads))
        loads[least] += sizes[func] * (_HELPER_COST if least else 1)
    return [[func for func in functions if owners[func] == n] for n in range(count)]


def _processes() -> int:
    """Windows cannot fork, and the system libraries of macOS do not survive it."""
    wanted = os.environ.get("IRNB_JOBS", "")
    if wanted and not (wanted.isdecimal() and int(wanted)):
        raise Error(f"IRNB_JOBS must be a number of processes, not {wanted!r}")
    if sys.platform != "linux":
        return 1
    if wanted:
        return int(wanted)
    import loky

    return int(loky.cpu_count())


@contextmanager
def _helper(task: Callable[[], object], locations: Sequence[Location | None]) -> Iterator[Connection]:
    """The end of a pipe, which gets the task's result or is closed without one."""
    from multiprocessing.connection import Pipe

    reader, writer = Pipe(duplex=False)
    pid = None
    with reader:
        try:
            with writer, suppress(OSError):  # there may be no memory for another process
                if (pid := os.fork()) == 0:
                    try:
                        writer.send_bytes(pack(task(), locations))
                    finally:
                        os._exit(0)
            yield reader
        finally:
            if pid:
                with suppress(ProcessLookupError, ChildProcessError):  # the caller may ignore SIGCHLD
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _received(pipe: Connection, seconds: float) -> bytes | None:
    try:
        return pipe.recv_bytes() if pipe.poll(seconds) else None
    except (EOFError, OSError):
        return None
