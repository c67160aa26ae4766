"""Calls, to functions and to intrinsics."""

from __future__ import annotations

from typing import Final

from irnb.frontend.llvm.computations import ComputationReader
from irnb.frontend.llvm.expansion import expand, find_intrinsic
from irnb.frontend.llvm.intrinsics import is_remark
from irnb.frontend.llvm.prototypes import Argument
from irnb.frontend.llvm.scanner import name_of
from irnb.frontend.llvm.types import LlvmType, holds_vector
from irnb.frontend.llvm.vectors import Misuse
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Phi
from irnb.ir.signature import PLAIN
from irnb.ir.types import F32, F64, I64, PTR, VOID
from irnb.ir.values import Reg, Symbol, Value, const
from irnb.support.diagnostics import Source

_SQUARE_ROOTS: Final = {"sqrt": F64, "sqrtf": F32}


class CallReader(ComputationReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.defined: set[str] = set()  # the functions that have a body, read yet or not
        self.opcodes |= dict.fromkeys(("call", "tail", "musttail", "notail"), self._call)

    def _call(self, word: str) -> Value | None:
        if word not in ("call", "invoke"):
            self.expect("call")
        fast_math = self.flags(ops.FAST)
        leading = self.leading_attributes()
        is_tail = ("tailcc" in leading and word == "tail") or word == "musttail"
        start = self.position
        result = self.type()
        if result.refusal:
            self.require_value(result, start)
        is_variadic = False
        if self.next == "(":
            self.skip_group()  # the callee's type, which says little more than the arguments do
            is_variadic = self.words[self.position - 2] == "..."
        if self.next == "asm":
            raise self.unsupported("inline assembly")
        if not self.next.startswith(("@llvm.", '@"llvm.')):
            return self._function(result, ops.TAIL if is_tail else fast_math, is_variadic)
        value = self._intrinsic(result, fast_math)
        self._trailing_attributes(is_intrinsic=True)
        return value

    def _trailing_attributes(self, is_intrinsic: bool) -> set[str]:
        """Only the end of the line tells an unknown attribute from a misspelt opcode."""
        line, found = self.line_of(self.position - 1), set[str]()
        while (word := self.next)[0] in '#"[' or (word[0].isalpha() and word not in self.opcodes):
            if word.startswith("#dbg_") or word == "to":
                break
            if word[0] != "#" and (word[-1] == ":" or self.line_of(self.position) != line):
                break
            if word != "[":
                found |= self.attributes()
            elif is_intrinsic:
                self.skip_group()  # what llvm.assume assumes
            else:
                raise self.unsupported("operand bundles")
        return found

    def _heed_call_site(self, callee: Function | None) -> None:
        """What a call says of its callee, we can say only of all calls to it."""
        found = self._trailing_attributes(is_intrinsic=False)
        if callee is None and "returns_twice" in found:
            raise self.unsupported("returns_twice on a call through a pointer", back=1)
        if callee is not None:
            callee.attributes |= found & {"returns_twice"}
            if "nobuiltin" in found and callee.name not in self.defined:
                callee.attributes |= {"nobuiltin"}

    def _arguments(self) -> tuple[list[Argument], list[Value]]:
        self.expect("(")
        arguments, values = [], []
        for _ in self.listed(")"):
            if self.next == "...":
                raise self.unsupported("passing on the unnamed arguments")
            arguments.append(self.argument(self.value_type()))
            values.append(self.operand(arguments[-1].type))
        return arguments, values

    def _function(self, result: LlvmType, flags: int, is_variadic: bool) -> Value | None:
        """`flags` are those of fast math, or that of a tail call."""
        at, promises = self.at, flags & (ops.NNAN | ops.NINF)
        target = self.operand(self.simple("ptr"))
        arguments, values = self._arguments()
        if is_variadic and any(holds_vector(argument.type.passed) for argument in arguments):
            raise self.unsupported("passing a vector to a variadic function", back=1)
        if promises:
            values = [at.promise(value, promises) for value in values]
        callee = self.module.functions.get(target.name) if isinstance(target, Symbol) else None
        self._heed_call_site(callee)
        order = self.arranged(arguments)
        args = [const(I64, 0) if n is None else at.to_passed(values[n], arguments[n].type) for n in order]
        passing = [PLAIN if n is None else arguments[n].passing for n in order]
        if callee is not None:  # what only the declaration says holds too
            for n, (arg, param) in enumerate(zip(args, callee.signature.params, strict=False)):
                if passing[n] is PLAIN and arg.type is param.type:
                    passing[n] = param.passing
        reg = None if result.passed is VOID else Reg(result.passed, "")
        call = Call(at.func, [target, *args], reg, tuple(passing), flags & ops.TAIL, at.location)
        if callee is None or not call.matches(callee.signature):
            call.flags |= ops.INDIRECT
        elif (
            callee.name in _SQUARE_ROOTS
            and callee.name not in self.defined
            and "nobuiltin" not in callee.attributes
        ):
            if [arg.type for arg in args] == [call.type] == [_SQUARE_ROOTS[callee.name]]:
                return at.promise(self._square_root(call), flags & ops.FAST)
        at.insert(call)
        return None if reg is None else at.promise(at.from_passed(reg, result), flags & ops.FAST)

    def _square_root(self, call: Call) -> Value:
        """C calls the library for the sake of errno, which only a negative operand sets."""
        at, x = self.at, call.args[1]
        before, root = at.block, at.value(ops.FSQRT, x)
        negative, after = (at.func.new_block(name, at.location) for name in ("sqrt.negative", "sqrt.done"))
        at.branch(at.value(ops.FOLT, x, 0.0), negative, after)
        at.block = negative
        at.insert(call)
        at.jump(after)
        at.block = after
        phi = at.insert(Phi(at.func, Reg(x.type, ""), at.location))
        phi.add_input(before, root)
        phi.add_input(negative, call.reg)
        return phi.reg

    def _intrinsic(self, result: LlvmType, fast_math: int) -> Value | None:
        start, name = self.position, name_of(self.next)
        intrinsic = find_intrinsic(name)
        if intrinsic is None and not is_remark(name):
            raise self.unsupported(f"the intrinsic @{name}")
        self.position += 1
        if intrinsic is None:
            if self.next != "(":
                raise self.expected("'('")
            self.skip_group()
            return None
        if name.startswith("llvm.load.relative") and self.relative_tables:
            return self._table_entry()
        arguments, values = self._arguments()
        try:
            return expand(self.at, intrinsic, [each.type for each in arguments], values, result, fast_math)
        except Misuse:
            raise self.error(f"@{name} does not have these types", back=self.position - start) from None

    def _table_entry(self) -> Value:
        """The table has become one of pointers, whose entries may be further apart."""
        at = self.at
        self.expect("(")
        self.argument(self.value_type())
        if self.next[0] != "@" or name_of(self.next) not in self.relative_tables:
            raise self.unsupported("llvm.load.relative on anything but a table of relative addresses")
        table = self.address()
        self.expect(",")
        offset = self.operand(self.argument(self.value_type()).type)
        self.expect(")")
        layout = self.module.layout
        offset = at.value(ops.MUL, at.convert(offset, layout.intptr, signed=True), layout.pointer_size // 4)
        return at.value(ops.LOAD, at.value(ops.PTRADD, table, offset), type=PTR)
