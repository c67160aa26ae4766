"""From any form of the IR to Bril without SSA, which every Bril tool reads."""

from __future__ import annotations

import json

from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.frontend.bril.computations import comparison, float_operation, inexpressible, integer_operation
from irnb.frontend.bril.emitter import Emitter, Names
from irnb.frontend.bril.json_form import to_json
from irnb.frontend.bril.pointers import Pointees, scalar_name
from irnb.frontend.bril.support import CELL, CHAR, PREFIX
from irnb.frontend.bril.syntax import parse_text, pointee
from irnb.ir import ops
from irnb.ir.checks.dominance import floating_behind
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Call, Instr, Phi, Terminator
from irnb.ir.module import Module
from irnb.ir.types import F64, I1, I64, PTR, VOID, IntType, Type
from irnb.ir.values import Const, Poison, Reg, Value, const_bits
from irnb.passes.base import SSA
from irnb.passes.ssa.conversion import convert
from irnb.passes.vector.scalarize import has_vectors, scalarize
from irnb.support.diagnostics import Diagnostic, Error, Source, in_source_order


def write_bril(module: Module) -> str:
    if any(has_vectors(instr) for func in module for instr in func.instructions()):
        module = module.copy()
        for func in module:
            convert(func, SSA)
            scalarize(func)
    functions = [func for func in module if not func.name.startswith(PREFIX)]
    pointees, names = Pointees(functions), Names()
    callees = {func: "@" + names.of(func, func.name) for func in functions}
    writers = [_Writer(func, pointees, callees) for func in functions]
    text = "\n".join(writer.function() for writer in writers)
    if mistakes := [mistake for writer in writers for mistake in writer.mistakes]:
        raise Error(in_source_order(mistakes))
    return text


def write_bril_json(module: Module) -> str:
    return json.dumps(to_json(parse_text(Source("Bril", write_bril(module)))), indent=2) + "\n"


def _is_expressible(type_: Type) -> bool:
    return isinstance(type_, IntType) or type_ in (F64, PTR, VOID)


class _Writer:
    def __init__(self, func: Function, pointees: Pointees, callees: dict[Function, str]) -> None:
        self.func, self.pointees, self.callees = func, pointees, callees
        self.out, self.mistakes = Emitter(), list[Diagnostic]()
        self.known_bits = KnownBitsAnalysis()
        self.placed: set[Instr] = set()  # the floating nodes that this block has computed
        self.printed: list[str] = []  # the values of a line that has not ended yet
        for reg in (*func.params, *(instr.result for instr in func.instructions() if instr.result)):
            self.name(reg)

    def function(self) -> str:
        func, out, params = self.func, self.out, []
        result = func.signature.result
        if func.signature.variadic or not all(map(_is_expressible, [result, *(p.type for p in func.params)])):
            self.mistakes.append(
                Diagnostic(f"Bril cannot express the signature of @{func.name}", func.location)
            )
        for param in func.params:
            params.append(f"{self.name(param)}: {'char' if param.type is CHAR else self.type(param)}")
            if param.type is CHAR:
                params[-1] = f"{out.names.of((param, 'char'), param.name)}: char"
                out.assign(self.name(param), "int", "char2int", out.names.of((param, "char"), ""))
            elif isinstance(param.type, IntType) and param.type not in (I1, I64):
                out.assign(self.name(param), "int", "id", out.low_bits(self.name(param), param.type.bits))
        for block in func.blocks:
            out.label(self.label(block))
            self.placed.clear()
            for instr in block.instrs:
                try:
                    self.place_operands([] if isinstance(instr, Phi) else instr.args)
                    self.instruction(instr)
                except Error as error:
                    self.mistakes += error.diagnostics
        header = self.callees[func] + (f"({', '.join(params)})" if params else "")
        header += "" if result is VOID else f": {self.result_type(func)}"
        return "\n".join([header + " {", *out.lines, "}\n"])

    def name(self, reg: Reg) -> str:
        return self.out.names.of(reg, reg.name)

    def label(self, block: Block) -> str:
        return "." + self.out.names.of(block, block.name)

    def type(self, value: Value) -> str:
        return self.pointees.name(value) if value.type is PTR else scalar_name(value.type)

    def result_type(self, func: Function) -> str:
        result = func.signature.result
        return self.pointees.name(func) if result is PTR else scalar_name(result)

    def place_operands(self, values: list[Value]) -> None:
        """A floating node is computed in each block that needs it, after its own operands."""
        for node in floating_behind(values, self.placed):
            self.instruction(node)

    def operand(self, value: Value, user: Instr, type_: str = "") -> str:
        """`type_` is the type of a null or poison pointer. Bril has neither, so a freed one stands in."""
        if isinstance(value, Reg):
            return self.name(value)
        if not isinstance(value, Const | Poison):
            raise inexpressible(user, f"the address {value}")
        number = value.value if isinstance(value, Const) else 0
        if value.type is PTR:
            stale = self.out.value(type_ or "ptr<int>", "alloc", 1)
            self.out.effect("free", stale)
            return stale
        if value.type is I1:
            return self.out.value("bool", "const", "true" if number else "false")
        if value.type is F64:
            return self.out.real(float(number))
        return self.out.integer(int(number) & value.type.mask)

    def instruction(self, instr: Instr) -> None:
        for type_ in (instr.type, *(arg.type for arg in instr.args)):
            if not _is_expressible(type_):
                raise inexpressible(instr, f"the type {type_}")
        if instr.result is not None and (name := self.name(instr.result)) in self.printed:
            kept = self.out.value(self.type(instr.result), "id", name)
            self.printed = [kept if each == name else each for each in self.printed]
        if isinstance(instr, Terminator):
            self.terminator(instr)
        elif isinstance(instr, Call):
            self.call(instr)
        elif isinstance(instr, Phi):
            self.define(instr, self.out.names.of(instr, instr.reg.name + ".in"))
        elif instr.op in (ops.LOAD, ops.STORE, ops.MEMSET, ops.MEMCPY, ops.MEMMOVE):
            self.access(instr)
        elif instr.result is not None:
            self.define(instr, self.computation(instr), len(self.out.lines))
        elif instr.op is not ops.ASSUME:
            raise inexpressible(instr)

    def define(self, instr: Instr, variable: str, end: int = 0) -> None:
        """If the line before `end` made a temporary just for this, it assigns the register itself."""
        lines, name = self.out.lines, self.name(instr.reg)
        is_temporary = all(not isinstance(arg, Reg) or self.name(arg) != variable for arg in instr.args)
        if end and is_temporary and lines[end - 1].startswith(f"  {variable}:"):
            lines[end - 1] = lines[end - 1].replace(variable, name, 1)
        else:
            self.out.assign(name, self.type(instr.reg), "id", variable)

    def computation(self, instr: Instr) -> str:
        out, op, type_ = self.out, instr.op, self.type(instr.reg)
        args = [self.operand(arg, instr, type_ if instr.type is PTR else "") for arg in instr.args]
        if op in (ops.COPY, ops.FREEZE):
            return args[0]
        if op is ops.SELECT:
            return out.select(type_, *args)
        if op is ops.PTRADD:
            return out.value(type_, "ptradd", args[0], self.elements(instr.args[1], args[1], instr))
        given = instr.args[0].type if instr.args else PTR
        if PTR in (given, instr.type):
            raise inexpressible(instr, f"{op.name} with a pointer")
        if given is F64:
            return float_operation(out, instr, op, args)
        if op is ops.BITCAST and instr.type is F64:
            return out.value("float", "bits2float", args[0])
        if given is I1 and op in (ops.AND, ops.OR):
            return out.binary(op.name, *args)
        if op is ops.XOR and instr.args[1] is const_bits(I1, 1):
            out.lines.pop()  # the constant
            return out.negation(args[0])
        args = [out.select("int", arg, 1, 0) for arg in args] if given is I1 else args
        if op in ops.INT_COMPARISONS:
            return comparison(out, op, given.bits, *args)
        result = out.low_bits(integer_operation(out, instr, args), instr.type.bits)
        return out.binary("eq", result, 1) if instr.type is I1 else result

    def elements(self, size: Value, variable: str, user: Instr) -> str:
        """Bytes as a number of Bril's elements. The program stops if they are not a whole number."""
        if size.type is I1 or (isinstance(size, Const) and size.bits % CELL):
            raise inexpressible(user, "an offset within an element")
        out, count = self.out, self.out.signed(variable, size.type.bits)
        elements = out.binary("div", count, CELL)
        if not self.is_whole(size):
            with out.when(out.negation(out.binary("eq", out.binary("mul", elements, CELL), count))):
                self.stop("an offset within an element")
        return elements

    def is_whole(self, size: Value) -> bool:
        """Whether it is certain to be a multiple of an element's size. The linear form has no known bits."""
        if isinstance(size, Reg) and self.func.form is Form.LINEAR:
            return False
        return self.known_bits.of(size).umax % CELL == 0

    def stop(self, reason: str) -> None:
        self.out.lines.append(f"  # This stops the program: {reason}")
        self.out.binary("div", 0, 0)

    def access(self, instr: Instr) -> None:
        out, op, args = self.out, instr.op, instr.args
        address, type_ = self.operand(args[0], instr), self.type(args[0])
        content = pointee(type_)
        if op in (ops.LOAD, ops.STORE):
            if (held := instr.type if op is ops.LOAD else args[1].type) not in (I64, F64, PTR):
                raise inexpressible(instr, f"{held} in memory")
            if op is ops.LOAD:
                out.assign(self.name(instr.reg), content, "load", address)
            else:
                out.effect("store", address, self.operand(args[1], instr, content))
            return
        count = self.elements(args[2], self.operand(args[2], instr), instr)
        if op is ops.MEMSET:
            if not isinstance(args[1], Const):
                raise inexpressible(instr, "memset with a variable byte")
            cell = {"int": I64, "float": F64}.get(content, PTR)
            value = self.operand(const_bits(cell, args[1].bits * 0x0101010101010101), instr, content)
            with out.repeat(count) as index:
                out.effect("store", out.value(type_, "ptradd", address, index), value)
            return
        # Bril cannot compare pointers to see how they overlap, so the copy goes through a buffer.
        with out.when(out.binary("gt", count, 0)):
            buffer = out.value(type_, "alloc", count)
            for target, source in ((buffer, self.operand(args[1], instr, type_)), (address, buffer)):
                with out.repeat(count) as index:
                    value = out.value(content, "load", out.value(type_, "ptradd", source, index))
                    out.effect("store", out.value(type_, "ptradd", target, index), value)
            out.effect("free", buffer)

    def call(self, call: Call) -> None:
        callee, out = call.callee, self.out
        if callee is None or (callee.is_external and callee.name != "free"):
            raise inexpressible(call, f"a call of the external or indirect {call.args[0]}")
        if callee not in self.callees:
            self.support_call(call, callee.name.removeprefix(PREFIX))
            return
        args = []
        for arg, param in zip(call.args[1:], callee.params, strict=False):
            variable = self.operand(arg, call, self.type(param))
            args.append(out.value("char", "int2char", variable) if arg.type is CHAR else variable)
        if call.result is not None:
            out.assign(self.name(call.result), self.type(call.result), "call", self.callees[callee], *args)
        elif callee.signature.result is not VOID:
            out.value(self.result_type(callee), "call", self.callees[callee], *args)
        else:
            out.effect("call", self.callees[callee], *args)

    def support_call(self, call: Call, name: str) -> None:
        out, args = self.out, [self.operand(arg, call) for arg in call.args[1:2]]
        if name == "alloc":
            dest = call.result or Reg(PTR, "unused")
            out.assign(self.name(dest), self.type(dest), "alloc", *args)
        elif name == "free":
            out.effect("free", *args)
        elif name == "count_free":  # Bril's interpreter looks for leaks itself.
            pass
        elif name == "leaks":
            out.assign(self.name(call.result or Reg(I1, "unused")), "bool", "const", "false")
        elif name == "print_line":
            out.effect("print")
        elif name.startswith("print_") and isinstance(end := call.args[-1], Const):
            ends_line = end.bits == ord("\n")
            if name == "print_char":
                args = [out.value("char", "int2char", *args)]
            self.printed += args
            if ends_line:
                out.effect("print", *self.printed)
                self.printed = []
        else:
            raise inexpressible(call, f"this call of {call.args[0]}")

    def terminator(self, instr: Terminator) -> None:
        out, block = self.out, instr.parent
        if self.printed:
            self.printed = []
            raise inexpressible(instr, "a printed line that spans blocks")
        # Each phi has a variable of its own for its input, so no edge needs splitting.
        for phi in (phi for succ in block.succs for phi in succ.phis):
            self.place_operands([phi.input(block)])
            value = self.operand(phi.input(block), phi, self.type(phi.reg))
            out.assign(out.names.of(phi, phi.reg.name + ".in"), self.type(phi.reg), "id", value)
        args = [self.operand(arg, instr, self.result_type(self.func)) for arg in instr.args]
        labels = [self.label(target) for target in instr.targets]
        if instr.op is ops.SWITCH:
            chosen = out.select("int", args[0], 1, 0) if instr.args[0].type is I1 else args[0]
            for case, label in zip(instr.cases, labels[1:], strict=True):
                with out.when(out.binary("eq", chosen, case)):
                    out.effect("jmp", label)
            out.effect("jmp", labels[0])
        elif instr.op in (ops.TRAP, ops.UNREACHABLE):
            self.stop(" ".join(instr.message.split()) or instr.op.name)
            out.effect("jmp", self.label(block))
        else:
            out.effect(instr.op.name, *args, *labels)
