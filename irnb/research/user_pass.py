"""`@irnb.function_pass`: a Python function as a pass."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, get_origin, overload

from irnb.ir.checks.verifier import verify_function
from irnb.ir.function import Form, Function
from irnb.passes.base import Change, FunctionPass, Log, Pass
from irnb.passes.options import Option, configure
from irnb.support.diagnostics import Diagnostic, Error
from irnb.support.names import spell
from irnb.support.users_code import name_of, start_of, users_code

Edit = Callable[..., object]


class UserPass:
    """A pass, which is verified each time it runs.

    Calling it with a function edits that in place. Calling it with only options gives the pass with those.
    """

    def __init__(self, edit: Edit, form: Form) -> None:
        self.name = name_of(edit)
        self._edit, self._form = edit, form
        self.__doc__ = edit.__doc__

    def __repr__(self) -> str:
        return f"<pass {self.name}>"

    def __call__(self, *args: object, **options: object) -> object:
        if not args:
            return configure(self.as_pass(), options)
        if not isinstance(args[0], Function):
            hint = f"to run it on a module, write irnb.optimize(module, [{self.name}])"
            raise Error(f"{self.name} takes a function, not {type(args[0]).__name__}", hint=hint)
        return self._edit(*args, **options)

    def as_pass(self) -> Pass:
        run = partial(self._run)
        vars(run)["options"] = _options(self._edit)
        return FunctionPass(self.name, (self._form,), run, inspect.getdoc(self._edit) or "")

    def _run(self, func: Function, log: Log, /, **options: object) -> None:
        before = _listing(func) if log.enabled else {}
        what = f"the pass {self.name}, on @{spell(func.name)}"
        with users_code(self._edit, what):
            returned = self._edit(func, **options)
        if inspect.isgenerator(returned) or (isinstance(returned, Function) and returned is not func):
            raise Error(f"{what}, must edit the function that it is given", start_of(self._edit))
        func.graph_changed()  # it may have assigned to attributes, which no cache notices
        try:
            problems = verify_function(func)
        except (AttributeError, TypeError, AssertionError, LookupError, ValueError) as error:
            hint = "an operand is a register, or irnb.ir.const(type, number)"
            problems = [Diagnostic(f"it no longer reads as IR ({error})", None, hint)]
        if problems:
            raise Error([Diagnostic(f"{what}, left the function unsound", start_of(self._edit)), *problems])
        if log.enabled:
            after = _listing(func)
            for id_, text in (after | before).items():
                if before.get(id_) != after.get(id_):
                    reason = "added" if id_ not in before else "changed" if id_ in after else "removed"
                    log.changes.append(Change(func.name, reason, text, id_))


@overload
def function_pass(edit: Edit, /, *, form: str = "ssa") -> UserPass: ...
@overload
def function_pass(*, form: str = "ssa") -> Callable[[Edit], UserPass]: ...
def function_pass(edit: Edit | None = None, /, *, form: str = "ssa") -> UserPass | Callable[[Edit], UserPass]:
    """Make a pass of a function that edits one `irnb.ir.Function` in place.

    It is handed each function in `form`: "ssa", "linear" or "sea". Its further parameters are its options.
    """
    if form not in [each.value for each in Form]:
        raise Error(f"there is no form {form!r}", hint="the forms are ssa, linear and sea")
    if edit is None:
        return partial(function_pass, form=form)
    if not callable(edit):
        raise Error(f"a pass is made of a function, not of {type(edit).__name__}")
    return UserPass(edit, Form(form))


def _options(edit: Edit) -> dict[str, Option]:
    """The parameters whose default is a number, a truth value or a word. `Annotated` gives one its help."""
    found = {}
    for each in list(inspect.signature(edit).parameters.values())[1:]:
        if type(each.default) in (bool, int, float, str) and each.kind is not each.POSITIONAL_ONLY:
            notes = each.annotation.__metadata__ if get_origin(each.annotation) is Annotated else ()
            found[each.name] = Option(each.name, each.default, " ".join(map(str, notes)))
    return found


def _listing(func: Function) -> dict[int, str]:
    return {instr.id: str(instr) for instr in func.instructions()}
