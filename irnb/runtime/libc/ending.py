"""What becomes of a run's output and files when it ends, however it ends."""

from __future__ import annotations

from contextlib import suppress

from irnb.runtime.libc.filesystem import FileSystem
from irnb.runtime.libc.streams import Streams
from irnb.runtime.process import Fault, Process


def finish(process: Process, is_complete: bool) -> dict[str, bytes]:
    """The run's files. Its changes are also proposed to the user's folder, if it has one."""
    if process.has_state(Streams):
        with suppress(Fault):  # only a run that has trapped already has anything left to write
            process.state(Streams).flush_at_end()
    if not process.world.files and not process.has_state(FileSystem):
        return {}
    system = process.state(FileSystem)
    if process.world.folder is not None:
        process.world.folder.propose(system.changes(), is_complete)
    return system.files()
