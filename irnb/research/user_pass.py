"""`@irnb.function_pass` and `@irnb.module_pass`: a Python function as a pass."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, TypeAlias, get_origin, overload

from irnb.ir.checks.verifier import verify_function, verify_global, verify_roots
from irnb.ir.edit.regions import unrepaired
from irnb.ir.function import Form, Function
from irnb.ir.module import Module
from irnb.passes.base import Change, Log, ModulePass, Pass
from irnb.passes.options import Option, configure
from irnb.support.diagnostics import Diagnostic, Error
from irnb.support.names import spell
from irnb.support.users_code import name_of, start_of, users_code

Edit: TypeAlias = Callable[..., object]
_Listing: TypeAlias = dict[tuple[str, int | None], str]  # by function, and by the id of an instruction


class UserPass:
    """A pass, after which the module is verified. `subject` is what it takes: `Function` or `Module`.

    Calling it with one of those edits that in place. Calling it with only options gives the pass with those.
    """

    def __init__(self, edit: Edit, form: Form, subject: type[Function | Module]) -> None:
        self.name = name_of(edit)
        self._edit, self._form, self._subject = edit, form, subject
        self.__doc__ = edit.__doc__

    def __repr__(self) -> str:
        return f"<pass {self.name}>"

    def __call__(self, *args: object, **options: object) -> object:
        if not args:
            return configure(self.as_pass(), options)
        if not isinstance(args[0], self._subject):
            hint = f"to run it on a module, write irnb.optimize(module, [{self.name}])"
            wanted = self._subject.__name__.lower()
            raise Error(f"{self.name} takes a {wanted}, not {type(args[0]).__name__}", hint=hint)
        return self._edit(*args, **options)

    def as_pass(self) -> Pass:
        """Even a function pass can reach the whole module, so the driver must treat it as a module pass."""
        run = partial(self._run)
        vars(run)["options"] = _options(self._edit)
        return ModulePass(self.name, (self._form,), run, inspect.getdoc(self._edit) or "")

    def _run(self, module: Module, log: Log, /, **options: object) -> None:
        before, what = _listing(module) if log.enabled else {}, f"the pass {self.name}, on the module"
        if self._subject is Module:
            self._call(module, what, options)
        else:
            for func in module:
                if module.functions.get(func.name) is func and func.form is self._form:
                    self._run_on(func, options)
        self._verify(module.functions.values(), what)
        self._verify_declarations(module, what)
        if log.enabled:
            after = _listing(module)
            for key, text in (after | before).items():
                if before.get(key) != after.get(key):
                    reason = "added" if key not in before else "changed" if key in after else "removed"
                    log.changes.append(Change(key[0], reason, text, key[1]))

    def _run_on(self, func: Function, options: dict[str, object]) -> None:
        what, functions = f"the pass {self.name}, on @{spell(func.name)}", func.module.functions
        versions = {other: other.version for other in functions.values()}
        self._call(func, what, options)
        edited = [
            other for other in functions.values() if other is func or other.version != versions.get(other)
        ]
        self._verify(edited, what, func)

    def _call(self, subject: Function | Module, what: str, options: dict[str, object]) -> None:
        with users_code(self._edit, what):
            returned = self._edit(subject, **options)
        if inspect.isgenerator(returned) or (isinstance(returned, self._subject) and returned is not subject):
            kind = self._subject.__name__.lower()
            raise Error(f"{what}, must edit the {kind} that it is given", start_of(self._edit))

    def _verify(self, functions: Iterable[Function], what: str, own: Function | None = None) -> None:
        for func in functions:
            func.graph_changed()  # it may have assigned to attributes, which no cache notices
            func.attributes = frozenset(func.attributes)
            if problems := _problems(func):
                other = "another function, " if own else ""
                victim = "the function" if func is own else f"{other}@{spell(func.name)}{',' if own else ''}"
                headline = Diagnostic(f"{what}, left {victim} unsound", start_of(self._edit))
                raise Error([headline, *problems])

    def _verify_declarations(self, module: Module, what: str) -> None:
        problems = [problem for each in module.globals.values() for problem in verify_global(each, module)]
        problems += verify_roots(module)
        problems += [
            Diagnostic(
                f"@{spell(func.name)} is entered in the module as @{spell(name)}, or belongs to another"
            )
            for name, func in module.functions.items()
            if func.name != name or func.module is not module
        ]
        if problems:
            raise Error([Diagnostic(f"{what}, left it unsound", start_of(self._edit)), *problems])


@overload
def function_pass(edit: Edit, /, *, form: str = "ssa") -> UserPass: ...
@overload
def function_pass(*, form: str = "ssa") -> Callable[[Edit], UserPass]: ...
def function_pass(edit: Edit | None = None, /, *, form: str = "ssa") -> UserPass | Callable[[Edit], UserPass]:
    """Make a pass of a function that edits one `irnb.ir.Function` in place.

    It is handed each function in `form`: "ssa", "linear" or "sea". Its further parameters are its options.
    """
    decorate = _decorator(form, Function)
    return decorate if edit is None else decorate(edit)


@overload
def module_pass(edit: Edit, /, *, form: str = "ssa") -> UserPass: ...
@overload
def module_pass(*, form: str = "ssa") -> Callable[[Edit], UserPass]: ...
def module_pass(edit: Edit | None = None, /, *, form: str = "ssa") -> UserPass | Callable[[Edit], UserPass]:
    """Make a pass of a function that edits a whole `irnb.ir.Module` in place. Its functions are in `form`."""
    decorate = _decorator(form, Module)
    return decorate if edit is None else decorate(edit)


def _decorator(form: str, subject: type[Function | Module]) -> Callable[[Edit], UserPass]:
    if form not in [each.value for each in Form]:
        raise Error(f"there is no form {form!r}", hint="the forms are ssa, linear and sea")

    def decorate(edit: Edit) -> UserPass:
        if not callable(edit):
            raise Error(f"a pass is made of a function, not of {type(edit).__name__}")
        return UserPass(edit, Form(form), subject)

    return decorate


def _problems(func: Function) -> list[Diagnostic]:
    if unrepaired(func):
        return [Diagnostic("it cloned blocks, and did not repair SSA", None, "call repair_ssa(func)")]
    try:
        return [] if func.is_external else verify_function(func)
    except (AttributeError, TypeError, AssertionError, LookupError, ValueError) as error:
        hint = "an operand is a register, or irnb.ir.const(type, number)"
        return [Diagnostic(f"it no longer reads as IR ({error})", None, hint)]


def _options(edit: Edit) -> dict[str, Option]:
    """The parameters whose default is a number, a truth value or a word. `Annotated` gives one its help."""
    found = {}
    for each in list(inspect.signature(edit).parameters.values())[1:]:
        if type(each.default) in (bool, int, float, str) and each.kind is not each.POSITIONAL_ONLY:
            notes = each.annotation.__metadata__ if get_origin(each.annotation) is Annotated else ()
            found[each.name] = Option(each.name, each.default, " ".join(map(str, notes)))
    return found


def _listing(module: Module) -> _Listing:
    listing: _Listing = {}
    for func in module:
        listing[func.name, None] = f"func @{func.name}"
        listing |= {(func.name, instr.id): str(instr) for instr in func.instructions()}
    return listing
