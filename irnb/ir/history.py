"""A function's way through a pipeline, so that the cache can stand in for the passes.

A *state* is a number for all that a function consists of, and for the declarations around it. The
store maps a state and an edit to the next state, and a state and a question to its answer. While
these are found, the function stays deferred and its edits are only listed. When one is missing,
it wakes, makes the listed edits, and from then on is edited as if there were no cache.

A pass over the whole module goes through `recall` and `edit`, which work without a history too.
One that does not is still right, but wakes every function that it looks into.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence, Sized
from dataclasses import dataclass
from functools import partial, wraps
from typing import Generic, TypeVar, cast

from irnb.ir.cache import STORE
from irnb.ir.clone import copy_function
from irnb.ir.deferred import Deferred, detach
from irnb.ir.function import Form, Function, analysis
from irnb.ir.module import Module

_Fact = TypeVar("_Fact")
_Note = TypeVar("_Note")


@dataclass(slots=True)
class _Edit(Generic[_Note]):
    state: int
    version: int
    form: Form
    notes: tuple[_Note, ...]
    seconds: float


class History:
    """`scope` has every symbol that the module began with. `seconds_saved` is what the hits once took."""

    def __init__(self, func: Deferred, state: int, scope: Module) -> None:
        self.seconds_saved = 0.0
        self._func: Function = func
        self._state, self._scope = state, scope
        self._skipped: list[Callable[[], object]] = []
        self._version, self._used = 0, 0
        self._answers: dict[Hashable, object] = {}
        vars(func)["history"] = self

    @property
    def state(self) -> int:
        if self._version != self._func.version:  # something other than `edit` has changed it
            self._state, self._version = STORE.new_number(), self._func.version
        return self._state

    def recall(
        self, question: Hashable, compute: Callable[[], _Fact], weigh: Callable[[_Fact], int]
    ) -> _Fact:
        key = self.state, question
        if key not in self._answers:
            found = cast("tuple[_Fact, float] | None", STORE.find(key))
            if found is None:
                found = self._timed(compute)
                STORE.keep(key, found, weigh(found[0]))
            else:
                self.seconds_saved += found[1]
            self._answers[key] = found[0]
        return cast("_Fact", self._answers[key])

    def edit(self, name: Hashable, action: Callable[[], Sequence[_Note]]) -> Sequence[_Note]:
        """`name` stands for the action, and for all that it reads beyond the state. It gives notes."""
        func, state = self._func, self.state
        known: _Edit[_Note] | None = STORE.find((state, name))  # type: ignore[assignment]
        if known is not None and func.__class__ is Deferred:
            if known.state != state:
                self._skipped.append(action)
                vars(func).update(version=known.version, form=known.form, verified_version=-1)
            self.seconds_saved += known.seconds
        else:
            form = func.form
            notes, seconds = self._timed(action)
            used, self._used = self._used, _used_up(func)
            if known is None:
                is_same = func.version == self._version and func.form is form and used == self._used
                known = _Edit(
                    state if is_same else STORE.new_number(), func.version, func.form, tuple(notes), seconds
                )
                STORE.keep((state, name), known, 1 + len(notes))
        self._state, self._version = known.state, known.version
        return known.notes

    def catch_up(self) -> None:
        """Called when the function wakes."""
        func, module, start = self._func, self._func.module, time.perf_counter()
        func.module, func.history = self._scope, None
        for action in self._skipped:
            action()
        func.module, func.history = module, self
        self._skipped, self._used = [], _used_up(func)
        self.seconds_saved -= time.perf_counter() - start

    def _timed(self, work: Callable[[], _Fact]) -> tuple[_Fact, float]:
        """The state means nothing halfway through an edit, so `work` does not see the history."""
        func = self._func
        if isinstance(func, Deferred):
            func.wake()
        func.history, start = None, time.perf_counter()
        done = work(), time.perf_counter() - start
        func.history = self
        return done


def _used_up(func: Function) -> int:
    """A pass that gives up may have taken names and ids, which shows in those that come later."""
    return func.next_id + len(func.reg_names) + len(func.block_names) + len(func.local_names)


def recall(
    func: Function,
    question: Hashable,
    compute: Callable[[], _Fact],
    weigh: Callable[[_Fact], int] = lambda fact: 2 + len(fact) // 4 if isinstance(fact, Sized) else 2,
) -> _Fact:
    """An answer that holds no part of the function. `question` has all else that it depends on."""
    return compute() if func.history is None else func.history.recall(question, compute, weigh)


def summary(compute: Callable[[Function], _Fact]) -> Callable[[Function], _Fact]:
    """An `analysis` whose result holds no part of the function, and so can outlive it."""
    cached = analysis(compute)

    @wraps(compute)
    def lookup(func: Function) -> _Fact:
        return cached(func) if func.history is None else recall(func, compute, partial(cached, func))

    return lookup


def as_it_is(func: Function) -> tuple[int | None, Function]:
    """For an edit that copies from another function, and may be made late: a state, and its code."""
    if func.history is None:
        return None, func
    kept = recall(
        func, as_it_is, lambda: detach(copy_function(func, func.module)), lambda f: 10 + 2 * f.size()
    )
    return func.history.state, kept
