"""A function as the prover judges it: with all that its text says, or as irnb now holds it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

from irnb.frontend.llvm import vocabulary
from irnb.frontend.llvm.annotations import READ, Attribute, Attributes, Prototype, find
from irnb.frontend.llvm.exact import Exact, read_exactly
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr
from irnb.ir.module import Module
from irnb.ir.text.printer import format_global
from irnb.ir.unsupported import unsupported_traps
from irnb.ir.values import Local
from irnb.research.behaviour.outcome import symbols_reached
from irnb.research.prover.values import Unsupported
from irnb.runtime.libc.table import FUNCTIONS
from irnb.support.diagnostics import Error

_STACK_ALIGN: Final = 16
_FROM_CALLERS: Final = vocabulary.ON_VALUES | {"noalias"}


@dataclass(frozen=True, slots=True)
class Subject:
    """`exact` has what the text says of `func` and its module. It is empty for a function of irnb's own.

    `is_llvm` is whether LLVM's rules for `undef` and NaNs apply, which they do not to irnb's C.
    `reached` are the symbols that a call may touch.
    """

    func: Function
    exact: Exact
    is_llvm: bool = False
    reached: list[str] = field(default_factory=list)

    @property
    def module(self) -> Module:
        return self.func.module

    @property
    def functions(self) -> list[Function]:
        """Those that a call may reach, with a body or without."""
        return [self.module.functions[name] for name in self.reached if name in self.module.functions]

    def prototype(self, func: Function) -> Prototype:
        """irnb's own attributes are put in LLVM's words."""
        found = self.exact.prototypes.get(func.name, Prototype())
        if found.function:
            return found
        own = [
            Attribute(name, location=func.location) for name in func.attributes & {"noreturn", "nobuiltin"}
        ]
        for name in sorted(func.attributes & {"pure", "readonly"})[:1]:
            access = 0 if name == "pure" else READ
            own.append(Attribute("memory", (access,) * 3, name, func.location))
            implied = (
                ["willreturn", "nounwind", "speculatable"] if name == "pure" else ["willreturn", "nounwind"]
            )
            own += [Attribute(each, (), name, func.location) for each in implied]
        return Prototype(found.params, found.result, tuple(own))

    def variable(self, name: str) -> Attributes:
        return self.exact.variables.get(name, ())

    def alignment(self, thing: Local | Instr | str) -> int:
        """Of a local, an alloca or a global."""
        if thing in self.exact.alignments:
            return self.exact.alignments[thing]
        if isinstance(thing, Instr):
            return _STACK_ALIGN
        if isinstance(thing, Local):
            return thing.align or self.module.layout.align(thing.content)
        variable = self.module.globals[thing]
        return variable.align or self.module.layout.align(variable.type)

    def is_read_only(self, name: str) -> bool:
        return self.module.globals[name].constant or find(self.variable(name), "constant") is not None

    @property
    def promises(self) -> set[str]:
        """The names of all that the interpreter does not check, and that may make a run undefined."""
        instrs = [instr for func in self.functions for instr in func.instructions()]
        prototypes = []
        for func in self.functions:
            own = self.prototype(func)
            is_real = func.name in FUNCTIONS or not func.attributes.isdisjoint(
                ("pure", "readonly", "noreturn")
            )
            if not func.is_external or not is_real:
                prototypes.append(own)
            elif func.name not in FUNCTIONS:
                prototypes.append(Prototype(own.params, own.result))
        for instr in instrs:
            callee = instr.callee if isinstance(instr, Call) else None
            is_library = callee is not None and callee.is_external and callee.name in FUNCTIONS
            if instr in self.exact.calls and not is_library:
                prototypes.append(self.exact.calls[instr])
        found = [each for p in prototypes for part in (*p.params, p.result, p.function) for each in part]
        found += [each for instr in instrs for each in self.exact.marks.get(instr, ())]
        return {each.name for each in found} | {"tail" for instr in instrs if instr.flags & ops.TAIL}


def subjects(before: Function, after: Function) -> tuple[Subject, Subject]:
    """A function and what passes made of it are both judged as irnb's, since that is what passes work on."""
    if ignored := (*before.module.ignored, *after.module.ignored):
        word, location = ignored[0]
        raise Unsupported(f"it has no model of {word} at {location}")
    own = [_functions_reached(func) for func in (before, after)]
    for functions in own:
        if trap := next(unsupported_traps(functions), None):
            raise Unsupported(trap.message + (f" at {trap.location}" if trap.location else ""))
        _refuse_unknown(functions)
    is_edited = not all(func.is_as_imported for functions in own for func in functions)
    is_linked = len({func.imported and func.imported.text for func in own[0]}) > 1
    is_derived = have_one_origin(before, after) and (is_edited or is_linked)
    old = (not is_derived and _as_written(own[0])) or _as_held(before, trusts_callers=True)
    new = (not is_derived and _as_written(own[1])) or _as_held(after, trusts_callers=False)
    types = [[*(reg.type for reg in each.func.params), each.func.signature.result] for each in (old, new)]
    if types[0] != types[1]:
        raise Unsupported("the two functions were written with different types")
    return old, new


def have_one_origin(before: Function, after: Function) -> bool:
    """Whether both were read as the same function of the same text."""
    one, other = (
        func.imported and (func.imported.name, func.imported.text.llvm.text) for func in (before, after)
    )
    return one is not None and one == other


def _functions_reached(func: Function) -> list[Function]:
    functions = (func.module.functions.get(name) for name in symbols_reached(func))
    return [each for each in functions if each is not None and not each.is_external]


def _read(func: Function) -> Exact:
    assert func.imported is not None
    try:
        return read_exactly(func.imported.text)
    except Error as error:
        first = error.diagnostics[0]
        raise Unsupported(f"it cannot read {first.location or 'the text'} exactly: {first.message}") from None


def _refuse_unknown(functions: list[Function]) -> None:
    for func in functions:
        if func.imported is None or not func.is_as_imported:
            continue
        exact = _read(func)
        if not exact.unknown:
            continue
        for name in ("", *symbols_reached(exact.module[func.imported.name])):
            if (word := exact.unknown.get(name)) is not None:
                raise Unsupported(
                    f"it has no model of {word}" + (f" at {word.location}" if word.location else "")
                )


def _as_written(functions: list[Function]) -> Subject | None:
    """None if the text no longer describes the first function, or one that it calls."""
    func = functions[0]
    if func.imported is None or not all(each.is_as_imported for each in functions):
        return None
    if any(each.imported is None or each.imported.text is not func.imported.text for each in functions):
        raise Unsupported("it calls a function that was read from another file")
    exact = _read(func)
    written = exact.module[func.imported.name]
    reached = symbols_reached(written)
    subject = Subject(written, exact, not exact.is_c, reached)
    own = [instr for each in subject.functions for instr in each.instructions()]
    listed = [find(exact.calls[instr].function, "callees") for instr in own if instr in exact.calls]
    reached += [name for each in listed if each for name in each.symbols if name not in reached]
    for name in exact.module.globals.keys() & reached:
        now = func.module.globals.get(name)
        if now is None or format_global(now) != format_global(exact.module.globals[name]):
            raise Unsupported(f"@{name} is no longer as its text defines it")
    return subject


def _as_held(func: Function, trusts_callers: bool) -> Subject:
    exact = Exact(func.module, func.imported is not None and func.imported.text.c is not None)
    if func.imported is not None and trusts_callers:
        text = _read(func)
        written = text.module[func.imported.name]
        if written.signature.params == func.signature.params:
            params = text.prototypes.get(written.name, Prototype()).params  # the reader's helpers have none
            kept = tuple(tuple(each for each in param if each.name in _FROM_CALLERS) for param in params)
            exact.prototypes[func.name] = Prototype(kept)
    return Subject(func, exact, False, symbols_reached(func))
