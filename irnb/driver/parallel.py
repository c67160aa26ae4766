"""Share the functions of a large module among the cores.

The functions go in batches. Helper processes start with the largest batches, this process starts with the
smallest, and the work ends where they meet. A helper is a fork, so it has the whole module and sends back
only its results. Nobody waits for it: if it fails or hangs, this process gets to its batches in the end.
So a mistake in the program is always reported from here, and the results are the same however many
processes there are.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Final, TypeAlias, TypeVar, cast

from irnb.driver.progress import Progress, part_of
from irnb.driver.transport import locations_in, pack, unpack
from irnb.ir.function import Function
from irnb.support.diagnostics import Error

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Result = TypeVar("_Result")
_Work: TypeAlias = Callable[[Sequence[Function], Progress | None], list[_Result]]

MIN_SHARE: Final = 4000  # instructions, below which a process costs more than it saves
_BATCHES: Final = 16  # for each process
_PIPE_SIZE: Final = 1 << 20  # bytes, so that a helper need not stop until we have finished a batch


def share_out(
    functions: Sequence[Function],
    work: _Work[_Result],
    work_elsewhere: _Work[_Result],
    progress: Progress | None = None,
) -> dict[Function, _Result]:
    """`work` gives a result for each function of a batch. A helper does `work_elsewhere` instead."""
    sizes = {func: func.size() for func in functions}
    count = min(sum(sizes.values()) // MIN_SHARE, len(functions))
    if count < 2 or (count := min(count, _processes())) < 2:
        return dict(zip(functions, work(functions, progress), strict=True))
    batches, locations = _batches(sizes, count * _BATCHES), locations_in(functions)

    def packed(share: range) -> Iterator[bytes]:
        numbers = {location: n for n, location in enumerate(locations)}
        for n in share:
            yield pack((n, work_elsewhere(batches[n], None)), numbers)

    results: dict[int, list[_Result]] = {}
    with ExitStack() as stack:
        # The very largest is ours, since it may be most of the module.
        shares = [range(first, len(batches), count - 1) for first in range(1, count)]
        pipes = [stack.enter_context(_helper(packed(share))) for share in shares]
        for n in (0, *reversed(range(1, len(batches)))):
            for data in _received(pipes):
                number, found = cast("tuple[int, list[_Result]]", unpack(data, locations))
                results.setdefault(number, found)
            if n not in results:
                results[n] = work(batches[n], part_of(progress, len(results), 1, len(batches)))
    return {func: result for n in results for func, result in zip(batches[n], results[n], strict=True)}


def _batches(sizes: dict[Function, int], count: int) -> list[list[Function]]:
    """At most `count` of about equal size, with the largest functions first."""
    wanted, filled = sum(sizes.values()) / count, 0
    batches: list[list[Function]] = [[]]
    for func in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if filled >= wanted:
            batches.append([])
            filled = 0
        batches[-1].append(func)
        filled += sizes[func]
    return batches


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
def _helper(messages: Iterator[bytes]) -> Iterator[Connection]:
    """The end of a pipe, to which a fork sends each message that it has made."""
    import fcntl
    from multiprocessing.connection import Pipe

    reader, writer = Pipe(duplex=False)
    pid = None
    with reader:
        try:
            with suppress(OSError):  # the system may allow no more
                fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
            with writer, suppress(OSError):  # there may be no memory for another process
                if (pid := os.fork()) == 0:
                    try:
                        for message in messages:
                            writer.send_bytes(message)
                    finally:
                        os._exit(0)
            yield reader
        finally:
            if pid:
                with suppress(ProcessLookupError, ChildProcessError):  # the caller may ignore SIGCHLD
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _received(pipes: Sequence[Connection]) -> list[bytes]:
    """What has come so far."""
    messages = []
    for pipe in pipes:
        with suppress(EOFError, OSError):
            while pipe.poll():
                messages.append(pipe.recv_bytes())
    return messages
