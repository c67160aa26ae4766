"""How long a real kernel takes to answer an interrupt: python -m benchmarks.interrupts

The work is that of the tests. Each kind is interrupted five times, a little later each time.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.speed import table
from tests.notebook.endless import WORK, interrupt, set_up
from tests.notebook.harness import Kernel


def rows(kernel: Kernel) -> Iterator[Sequence[object]]:
    for work in WORK:
        seconds = []
        for round_ in range(5):
            request, _ = interrupt(kernel, work, after=0.3 + 0.37 * round_)
            start = time.perf_counter()
            reply = kernel.client.get_shell_msg(timeout=60)
            seconds.append(time.perf_counter() - start)
            raised = None if work == "a study" else "KeyboardInterrupt"  # a study gives what it has
            if (reply["parent_header"]["msg_id"], reply["content"].get("ename")) != (request, raised):
                raise SystemExit(f"{work} was not interrupted: {reply['content']}")
        yield work, max(seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Kernel("irnb", Path(folder)) as kernel:
        set_up(kernel)
        table("Interrupts", ["Work", "Longest wait, s"], rows(kernel))


if __name__ == "__main__":
    main()
