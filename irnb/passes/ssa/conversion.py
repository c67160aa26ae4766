"""Conversion between the linear, SSA and sea forms. Every way leads through SSA."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irnb.ir.function import Form, Function
from irnb.passes.base import Log
from irnb.passes.ssa import construction, destruction, floating, gcm
from irnb.passes.ssa.setjmp import DEMOTE, clobbered_by_longjmp


def convert(func: Function, forms: Sequence[Form]) -> None:
    """Bring one function into one of `forms`, in place, for a back end or a writer."""
    if clobbered_by_longjmp(func):
        change_form(func, DEMOTE.forms)
        DEMOTE.run(func, Log())
    change_form(func, forms)


def change_form(func: Function, forms: Sequence[Form]) -> None:
    while func.form not in forms:
        next_conversion(func.form, forms)(func, Log())


def next_conversion(form: Form, forms: Sequence[Form]) -> Callable[[Function, Log], None]:
    """The pass that leads from `form` towards `forms`, which do not include it."""
    if form is Form.SSA:
        return floating.float_nodes if forms[0] is Form.SEA else destruction.destruct
    return gcm.pin if form is Form.SEA else construction.construct
