"""Recursion that does not use Python's stack.

A sum of ten thousand terms, or as many `else if`s, is a tree that deep. So the parser, the
checker and the lowering are coroutines: `await` reads as an ordinary call, and a function marked
`@stackless` is run from the explicit stack in `finish`. Nothing here is concurrent.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Generator
from functools import wraps
from typing import Generic, ParamSpec, TypeVar, cast

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")


class _Call(Generic[_Result]):
    __slots__ = ("body",)

    def __init__(self, body: Coroutine[object, object, _Result]) -> None:
        self.body = body

    def __await__(self) -> Generator[object, object, _Result]:
        return cast("_Result", (yield self.body))


def stackless(
    function: Callable[_Params, Coroutine[object, object, _Result]],
) -> Callable[_Params, Awaitable[_Result]]:
    """Every cycle of calls must pass through a function that is marked with this."""

    @wraps(function)
    def call(*args: _Params.args, **options: _Params.kwargs) -> Awaitable[_Result]:
        return _Call(function(*args, **options))

    return call


def finish(root: Coroutine[object, object, _Result]) -> _Result:
    """Run `root` to its end. Results and exceptions go to the caller, as with plain calls."""
    stack: list[Coroutine[object, object, object]] = [root]
    result: object = None
    raised: Exception | None = None
    while stack:
        try:
            callee = stack[-1].send(result) if raised is None else stack[-1].throw(raised)
        except StopIteration as stop:
            del stack[-1]
            result, raised = stop.value, None
        except Exception as exception:
            del stack[-1]
            if not stack:
                raise
            raised = exception
        else:
            stack.append(cast("Coroutine[object, object, object]", callee))
            result = raised = None
    return cast("_Result", result)
