"""The IR's pointers have no pointee and Bril's do, so the writer infers them by unification."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr
from irnb.ir.types import F64, I1, PTR, Type
from irnb.ir.values import Reg, Value
from irnb.support.diagnostics import Error


def scalar_name(type_: Type) -> str:
    return "bool" if type_ is I1 else "float" if type_ is F64 else "int"


class Pointees:
    """Union-find over pointers. A register stands for itself, and a function for its result."""

    def __init__(self, functions: Iterable[Function]) -> None:
        self._parent: dict[Hashable, Hashable] = {}
        self._pointee: dict[Hashable, Hashable] = {}
        functions = list(functions)
        for func in functions:
            for instr in func.instructions():
                self._constrain(instr, functions)

    def name(self, pointer: Hashable) -> str:
        chain = [self._find(pointer)]
        while not isinstance(chain[-1], str):
            chain.append(self._find(self._pointee.get(chain[-1], "int")))
            if chain[-1] in chain[:-1]:
                raise Error("Bril cannot express a pointer to its own type")
        return "ptr<" * (len(chain) - 1) + chain[-1] + ">" * (len(chain) - 1)

    def _constrain(self, instr: Instr, functions: list[Function]) -> None:
        args, op = instr.args, instr.op
        pairs: list[tuple[Hashable, Value]] = []
        if op in (ops.LOAD, ops.STORE):
            value = instr.reg if op is ops.LOAD else args[1]
            content = value if isinstance(value, Reg) else object()
            content = content if value.type is PTR else scalar_name(value.type)
            self._unify(self._pointee.setdefault(self._find(args[0]), content), content, instr)
        elif op in (ops.MEMCPY, ops.MEMMOVE):
            pairs = [(args[0], args[1])]
        elif op is ops.RET:
            pairs = [(instr.func, arg) for arg in args]
        elif isinstance(instr, Call):
            if instr.callee is not None and instr.callee in functions:
                pairs = list(zip(instr.callee.params, args[1:], strict=False))
                pairs += [(instr.callee, instr.result)] if instr.result else []
        elif instr.type is PTR:
            pairs = [(instr.reg, arg) for arg in args]
        for key, value in pairs:
            if value.type is PTR and isinstance(value, Reg):
                self._unify(key, value, instr)

    def _find(self, key: Hashable) -> Hashable:
        while key in self._parent:
            key = self._parent[key]
        return key

    def _unify(self, first: Hashable, second: Hashable, instr: Instr) -> None:
        while (first := self._find(first)) != (second := self._find(second)):
            if isinstance(first, str) or isinstance(second, str):
                raise Error("Bril cannot express memory that holds values of two types", instr.location)
            self._parent[second] = first
            if second not in self._pointee:
                return
            first, second = self._pointee.setdefault(first, self._pointee[second]), self._pointee[second]
