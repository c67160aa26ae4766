"""How often each block and machine instruction ran, over all of a session's runs."""

from __future__ import annotations

from collections import Counter

from irnb.ir.module import Module
from irnb.notebook.explorer.session import Scene, Session
from irnb.runtime.executable import Executable
from irnb.runtime.process import Limits, World
from irnb.runtime.profile import Profile, profile
from irnb.support.diagnostics import Error


def block_counts(scene: Scene, step: int, name: str | None = None) -> Counter[str]:
    """By block name, as the interpreter counts them in the module of that step."""
    found = _profiles(scene.session, scene.session.module(step))
    return sum((each.blocks[name or scene.name] for each in found), Counter())


def line_counts(scene: Scene, executable: Executable) -> list[int]:
    """One for each of the function's machine instructions."""
    found = _profiles(scene.session, executable)
    return [sum(counts) for counts in zip(*(each.lines[scene.name] for each in found), strict=True)]


def _profiles(session: Session, program: Module | Executable) -> list[Profile]:
    if program not in session.profiles:
        limits = Limits(session.max_instructions)
        try:
            session.profiles[program] = [
                profile(program, r.name, r.args, limits=limits, world=World(folder=session.folders.get(n)))
                for n, r in enumerate(session.runs)
            ]
        except Error as error:  # kept too, or each pane would wait for the same endless loop
            session.profiles[program] = Error(f"There is no profile, since a run failed.\n{error}")
    found = session.profiles[program]
    if isinstance(found, Error):
        raise found
    return found
