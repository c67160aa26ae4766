"""The answers that a run has had from outside, so that it can be made again without asking anyone."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Final, ParamSpec, TypeVar, cast

_ROOM: Final = 16 << 20  # bytes; later answers are not kept
_Params = ParamSpec("_Params")
_Answer = TypeVar("_Answer")


class OutOfAnswers(BaseException):
    """A replay has asked more than was written down. No handler of a program's faults may catch it."""


class Journal:
    """It writes answers down, or with `earlier` it reads back those of another journal."""

    def __init__(self, earlier: Journal | None = None) -> None:
        self._answers: list[object] = []
        self._room = _ROOM
        self._replay: Iterator[object] | None = None if earlier is None else iter(earlier._answers)

    def ask(
        self, source: Callable[_Params, _Answer], *args: _Params.args, **kwargs: _Params.kwargs
    ) -> _Answer:
        if self._replay is not None:
            recorded = next(self._replay, OutOfAnswers())
            if isinstance(recorded, OSError | OutOfAnswers):
                raise recorded
            return cast("_Answer", recorded)
        try:
            answer = source(*args, **kwargs)
        except OSError as error:
            self._note(error)
            raise
        self._note(answer)
        return answer

    def _note(self, answer: object) -> None:
        self._room -= sys.getsizeof(answer)
        if self._room > 0:
            self._answers.append(answer)
