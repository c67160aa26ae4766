"""The answers that a run has had from outside, so that it can be made again without asking anyone."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Final, ParamSpec, TypeVar, cast

_MAX_ANSWERS: Final = 100_000
_Params = ParamSpec("_Params")
_Answer = TypeVar("_Answer")


class OutOfAnswers(BaseException):
    """A replay has asked more than was written down. No handler of a program's faults may catch it."""


class Journal:
    """It writes answers down, or with `earlier` it reads back those of another journal."""

    def __init__(self, earlier: Journal | None = None) -> None:
        self._answers: list[object] = []
        self._replay: Iterator[object] | None = None if earlier is None else iter(earlier._answers)

    def ask(self, source: Callable[_Params, _Answer], *args: _Params.args, **kwargs: _Params.kwargs) -> _Answer:
        if self._replay is not None:
            try:
                return cast("_Answer", next(self._replay))
            except StopIteration:
                raise OutOfAnswers from None
        answer = source(*args, **kwargs)
        if len(self._answers) < _MAX_ANSWERS:
            self._answers.append(answer)
        return answer
