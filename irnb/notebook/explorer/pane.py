"""What a pane of the explorer is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

from irnb.notebook.explorer.session import Scene, Session
from irnb_widgets.specs import Spec


class Follows(Enum):
    """When a pane must be made again as the user steps."""

    NOTHING = "never"
    FUNCTION = "when the function has changed"
    DIFF = "also on reaching and leaving the pass that changed it"
    STEP = "at every step"


@dataclass(frozen=True, slots=True)
class Pane:
    """`build` is first called when the pane opens, and again when what it `depends` on is set.

    `uses` names its components, and `answer` serves their own requests, which hold `"pane": id`.
    At a step of the back end, a pane shows the result of the passes, unless it `follows_back_end`.
    """

    id: str
    title: str
    about: str
    build: Callable[[Scene], Spec]
    follows: Follows = Follows.NOTHING
    depends: Sequence[str] = ()
    controls: Sequence[Spec] = ()
    wide: bool = False
    uses: Sequence[str] = ("table", "group")
    answer: Callable[[Session, Spec], Spec] | None = None
    follows_back_end: bool = False
