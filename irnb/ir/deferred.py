"""Functions whose body is copied out of the cache only when somebody looks at it.

That makes a hit cost nothing for each instruction. It also keeps the cache apart from what users
edit: a function that is still deferred has not been touched, and one that has been is their own.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Final, TypeAlias

from irnb.ir import cache
from irnb.ir.cache import STORE
from irnb.ir.clone import copy_function
from irnb.ir.content import Declarations, content_of
from irnb.ir.diagnostics import Location, Source
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.ir.values import Symbol, Value
from irnb.ir.verifier import verify_function

Locations: TypeAlias = Sequence[Location | None]  # one for each of `located(func)`

_NOWHERE: Final = Module()
_waking = threading.RLock()


def located(func: Function) -> list[Function | Block | Instr]:
    return [func, *func.blocks, *func.instructions()]


def detach(func: Function) -> Function:
    """Cut a function off from its module, which the cache must not keep alive."""
    func.module, func.history = _NOWHERE, None
    func.analyses.clear()
    return func


class Body:
    """A function that is in no module, has no locations, and is never edited."""

    def __init__(self, func: Function) -> None:
        self.func, self.size = detach(func), func.size()
        self.weight = 10 + 2 * self.size
        self.answers: dict[Hashable, bool] = {}

    @cached_property
    def content(self) -> tuple[Hashable, ...]:
        return content_of(self.func)

    @cached_property
    def number(self) -> int:
        """The same for equal bodies."""
        return STORE.number(self.content, 3 + self.size // 2)

    @cached_property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys([part.name for part in self.content if isinstance(part, Symbol)]))


def take_apart(func: Function) -> tuple[Body, Locations]:
    """The function must not be used afterwards."""
    parts = located(func)
    locations = [part.location for part in parts]
    for part in parts:
        part.location = None
    return Body(func), locations


class LazyLocations(Sequence[Location | None]):
    """Most functions of a trace never wake, so their locations are worked out on demand."""

    def __init__(self, count: int, at: Callable[[int], Location | None]) -> None:
        self._count, self._at = count, at

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: int) -> Location | None:  # type: ignore[override]
        return self._at(position)

    def __iter__(self) -> Iterator[Location | None]:
        return map(self._at, range(self._count))


def stand_ins(name: str, locations: Locations) -> Locations:
    """For each of a function's locations, one whose source is its name and whose line is the position."""
    source = Source(name)
    return LazyLocations(len(locations), lambda position: locations[position] and Location(source, position))


def exchanged(stand_ins: Locations, real: Mapping[str, Locations]) -> Locations:
    """What they stand for, given the locations of each function."""
    return LazyLocations(len(stand_ins), lambda n: (at := stand_ins[n]) and real[at.source.name][at.line])


class Deferred(Function):
    """It has only a header. Any other use turns it into a plain `Function`, in place.

    An `exact` one stands for the body itself, and any other for a copy of it, in which users and
    predecessors are listed in the order of the code.
    """

    body: Body
    locations: Locations
    exact: bool

    def __init__(self, module: Module, body: Body, locations: Locations, exact: bool = False) -> None:
        model = body.func
        vars(self).update(
            module=module, name=model.name, signature=model.signature, attributes=model.attributes,
            location=locations[0], form=model.form, version=0,
            verified_version=0 if model.verified_version == model.version else -1,
            body=body, locations=locations, exact=exact,
        )  # fmt: skip

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name.startswith("_"):  # Python and IPython ask for such things
                raise AttributeError(name)
            Deferred.wake(self)
            return getattr(self, name)

        def __setattr__(self, name: str, value: object) -> None:
            Deferred.wake(self)
            setattr(self, name, value)

    def __dir__(self) -> Iterable[str]:
        Deferred.wake(self)
        return dir(self)

    @property
    def is_external(self) -> bool:
        return False

    def size(self) -> int:
        return self.body.size if self.history is None else Function.size(self)

    def copy(self, module: Module) -> Function:
        if self.history is not None:
            return copy_function(self, module)
        twin = Deferred(module, self.body, self.locations)
        vars(twin)["verified_version"] = self.verified_version
        return twin

    def wake(self) -> None:
        """An interrupt, or another thread, finds it either as it was or whole."""
        with _waking:
            if not isinstance(self, Deferred):
                return
            twin = copy_function(self.body.func, self.module)
            twin.verified_version = self.verified_version
            for part, location in zip(located(twin), self.locations, strict=True):
                part.location = location
                if not isinstance(part, Function):
                    part.func = self
            if self.exact:
                _order_as(self.body.func, twin)
            vars(self).update(vars(twin))
            object.__setattr__(self, "__class__", Function)
            del self.body, self.locations, self.exact
        if self.history is not None:
            self.history.catch_up()


Deferred.__name__ = Function.__name__  # for messages such as "expected a module, not Function"


def _order_as(model: Function, twin: Function) -> None:
    for block, copy in zip(model.blocks, twin.blocks, strict=True):
        copy.preds = {twin.blocks[pred.id]: count for pred, count in block.preds.items()}
    copies = dict(zip(model.instructions(), twin.instructions(), strict=True))
    pairs: list[tuple[Value | None, Value | None]] = [(old.result, new.result) for old, new in copies.items()]
    pairs += zip([*model.params, *model.locals], [*twin.params, *twin.locals], strict=True)
    for old, new in pairs:
        if old and new and old.uses and len(old.uses) > 1:
            new.uses = {copies[user]: count for user, count in old.uses.items() if user in copies}


def holds(func: Function, test: Callable[[Instr], bool]) -> bool:
    """Whether an instruction passes a test, which reads no location and no module. It wakes nothing."""
    if not isinstance(func, Deferred):
        return any(map(test, func.instructions()))
    if test not in func.body.answers:
        func.body.answers[test] = holds(func.body.func, test)
    return func.body.answers[test]


def share_a_body(a: Function, b: Function) -> bool:
    return isinstance(a, Deferred) and isinstance(b, Deferred) and a.body is b.body


def is_worth_caching(module: Module) -> bool:
    return cache.enabled() and module.size() <= cache.LARGEST_MODULE


def parts_of(func: Function) -> tuple[Body, Locations]:
    """The function as it is now. It stays as it is."""
    if isinstance(func, Deferred):
        return func.body, list(func.locations)
    return take_apart(copy_function(func, func.module))


def key_of(body: Body, locations: Locations, declarations: Declarations) -> Hashable:
    """Passes and the back end hand locations on, and only ever ask whether there is one."""
    return body.number, bytes(map(bool, locations)), declarations.of(body.symbols)


def fingerprint(module: Module) -> object:
    """It shows any edit of the module, however that was made."""
    bodies = [f.body.content if isinstance(f, Deferred) else content_of(f) for f in module.functions.values()]
    return module.abi, module.layout, list(module.globals.values()), bodies


def mark_sound(module: Module) -> None:
    """Verify the deferred functions without waking them. `verifier.check` reports any that fail."""
    declarations = Declarations(module)
    for func in module if cache.enabled() else ():
        if isinstance(func, Deferred) and func.verified_version != func.version:
            key = "is sound", func.body.number, declarations.of(func.body.symbols)
            if STORE.find(key) or not verify_function(copy_function(func.body.func, module)):
                STORE.keep(key, True, 1 + len(func.body.symbols) // 32)
                vars(func)["verified_version"] = func.version
