"""From Bril to linear IR: a variable is a register, and a label is a block."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Final

from irnb.frontend.bril import flow
from irnb.frontend.bril.checks import BINARY, UNARY, find_mistakes
from irnb.frontend.bril.json_form import parse_json
from irnb.frontend.bril.support import CELL, CHAR, PREFIX, ir_type, support_module
from irnb.frontend.bril.syntax import Instruction, Procedure, parse_text, pointee
from irnb.ir import ops
from irnb.ir.checks import verifier
from irnb.ir.edit.cursor import Cursor, Operand, type_operands
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Call, Instr
from irnb.ir.module import Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import I1, I32, I64, VOID
from irnb.ir.values import FALSE, TRUE, Reg, Symbol, Value, const, const_bits, symbol
from irnb.support.diagnostics import Diagnostic, Error, Source, did_you_mean, in_source_order
from irnb.support.source import plain_spaces

_CALLED_BY_BACK_ENDS: Final = ("memset", "memcpy", "memmove")


def read_bril(source: Source) -> Module:
    """The module that Bril's text or JSON spells, verified; else an `Error` with every mistake."""
    is_json = plain_spaces(source.text).lstrip().startswith("{")
    procedures = parse_json(source) if is_json else parse_text(source)
    mistakes = list(find_mistakes(procedures))
    if not mistakes:
        program = _Program(procedures)
        for procedure in procedures:
            _Lowering(program, procedure).run()
        mistakes = program.mistakes
    if mistakes:
        raise Error(in_source_order(mistakes))
    _remove_unused_support(program.module, program.functions.values())
    verifier.check(program.module)
    return program.module


def _remove_unused_support(module: Module, own: Iterable[Function]) -> None:
    used = [func.name for func in own]
    seen = set(used)
    for name in used:
        for instr in module.functions[name].instructions() if name in module.functions else ():
            found = {arg.name for arg in instr.args if isinstance(arg, Symbol)} - seen
            used += sorted(found)
            seen |= found
    module.functions = {name: module.functions[name] for name in used if name in module.functions}
    module.globals = {name: variable for name, variable in module.globals.items() if name in seen}


class _Program:
    def __init__(self, procedures: list[Procedure]) -> None:
        self.module = support_module()
        self.module.takes_poison = False
        self.procedures = {procedure.name: procedure for procedure in procedures}
        self.functions: dict[str, Function] = {}
        self.mistakes: list[Diagnostic] = []
        everything = [instr for procedure in procedures for instr in procedure.body]
        # Only the outermost call of main ends the program.
        self.checks_leaks = any(instr.op == "alloc" for instr in everything) and not any(
            "main" in instr.funcs for instr in everything
        )
        for procedure in procedures:
            name = procedure.name
            while name in self.module or name in _CALLED_BY_BACK_ENDS or name.startswith(PREFIX):
                name = "_" + name
            params = tuple(Param(ir_type(type_)) for _, type_ in procedure.params)
            signature = Signature(
                params=params, result=ir_type(procedure.result) if procedure.result else VOID
            )
            names = [param for param, _ in procedure.params]
            self.functions[procedure.name] = self.module.add_function(
                name, signature, names, (), procedure.location
            )


class _Lowering:
    """A variable has a register for each of its types, and a doubtful one a flag beside each register."""

    def __init__(self, program: _Program, procedure: Procedure) -> None:
        self.program, self.procedure = program, procedure
        self.func = program.functions[procedure.name]
        self.func.form = Form.LINEAR
        self.nodes = flow.basic_blocks(procedure)
        self.states = flow.types_on_entry(procedure, self.nodes[0])
        self.state: flow.Types = {}
        self.blocks = {n: self.func.new_block(n.label or "entry") for n in self.nodes if n in self.states}
        self.at = Cursor(self.func.entry, procedure.location)
        self.order: list[Block] = []
        self.traps: list[Block] = []
        self.regs: dict[str, dict[str, Reg]] = {}
        self.flags: dict[str, dict[str, Reg]] = {}
        for (name, type_), reg in zip(procedure.params, self.func.params, strict=True):
            self.regs[name] = {type_: reg}
        definitions = [instr for node in self.nodes for instr in node.body if instr.dest]
        for instr in definitions:
            regs = self.regs.setdefault(instr.dest, {})
            if instr.type not in regs:
                regs[instr.type] = self.func.new_reg(ir_type(instr.type), instr.dest)
        counts = Counter([*(instr.dest for instr in definitions), *dict(procedure.params)])
        self.constants = {i.dest: i.value for i in definitions if i.op == "const" and counts[i.dest] == 1}

    def run(self) -> None:
        for name in sorted(flow.doubtful_variables(self.states)):
            self.flags[name] = {}
            for type_, reg in self.regs.get(name, {}).items():
                flag = self.flags[name][type_] = self.func.new_reg(I1, f"{name}.defined")
                self.emit(ops.COPY, flag, TRUE if reg in self.func.params else FALSE)
                if reg not in self.func.params:
                    self.emit(ops.COPY, reg, 0)
        for node, block in self.blocks.items():
            self.at.block, self.state = block, dict(self.states[node])
            self.order.append(block)
            block.location = node.body[0].location
            for instr in node.body:
                self.at.location = instr.location
                try:
                    self.instruction(instr, [self.blocks[succ] for succ in node.succs])
                except Error as error:
                    self.program.mistakes += error.diagnostics
                flow.transfer(instr, self.state)
        self.func.set_blocks(self.order + self.traps)

    def instruction(self, instr: Instruction, succs: list[Block]) -> None:
        args = instr.args
        match instr.op:
            case "jmp":
                self.at.jump(*succs)
            case "br":
                self.at.branch(self.read(args[0], "bool"), *succs)
            case "ret":
                self.leave([self.read(name, self.procedure.result) for name in args])
            case "print":
                self.print(args)
            case "call":
                callee = self.program.procedures[instr.funcs[0]]
                values = [
                    self.read(name, type_) for name, (_, type_) in zip(args, callee.params, strict=True)
                ]
                result = self.regs[instr.dest][instr.type] if instr.dest else None
                self.call(self.program.functions[callee.name].name, result, *values)
            case "free":
                self.call("free", None, self.read(args[0], self.pointer_type(args[0])))
                self.call(PREFIX + "count_free", None)
            case "store":
                type_ = self.pointer_type(args[0])
                address, value = self.read(args[0], type_), self.read(args[1], pointee(type_))
                self.at.effect(
                    ops.STORE, address, self.at.resize(value, I64) if value.type in (I1, CHAR) else value
                )
            case "move" | "undef":
                self.move(instr)
                return
            case _:
                self.compute(instr, self.regs[instr.dest][instr.type])
        self.mark(instr, TRUE)

    def compute(self, instr: Instruction, dest: Reg) -> None:
        op, args = instr.op, instr.args
        if op in BINARY:
            left, right = (self.read(name, BINARY[op].operand) for name in args)
            divisor = self.constants.get(args[1])
            if op == "div" and (not isinstance(divisor, int) or divisor in (0, -1)):
                self.divide(dest, left, right)
            else:
                self.emit(BINARY[op].op, dest, left, right)
        elif op in UNARY:
            self.convert(op, dest, self.read(args[0], UNARY[op][0]))
        elif op == "const":
            assert instr.value is not None
            number = ord(instr.value) if isinstance(instr.value, str) else instr.value
            self.emit(ops.COPY, dest, number if instr.type == "float" else math.floor(number))
        elif op == "id":
            self.emit(ops.COPY, dest, self.read(args[0], instr.type))
        elif op == "alloc":
            count = self.read(args[0], "int")
            self.trap_if(self.at.value(ops.SLE, count, 0), "alloc needs a positive number of elements")
            self.call(PREFIX + "alloc", dest, count)
        elif op == "ptradd":
            base, index = self.read(args[0], instr.type), self.read(args[1], "int")
            self.emit(ops.PTRADD, dest, base, self.at.value(ops.MUL, index, CELL))
        else:
            address = self.read(args[0], f"ptr<{instr.type}>")
            if dest.type in (I1, CHAR):
                self.emit(ops.TRUNC, dest, self.at.value(ops.LOAD, address, type=I64))
            else:
                self.emit(ops.LOAD, dest, address)

    def divide(self, dest: Reg, left: Value, right: Value) -> None:
        """MIN / -1 wraps in Bril and is undefined in the IR, so x / -1 is computed as -x / 1."""
        at = self.at
        self.trap_if(at.value(ops.EQ, right, 0), "division by zero")
        negates = at.value(ops.EQ, right, -1)
        dividend = at.value(ops.SELECT, negates, at.value(ops.SUB, 0, left), left)
        self.emit(ops.SDIV, dest, dividend, at.value(ops.SELECT, negates, 1, right))

    def convert(self, op: str, dest: Reg, value: Value) -> None:
        at = self.at
        if op == "not":
            self.emit(ops.XOR, dest, value, TRUE)
        elif op == "int2char":
            too_large = at.value(ops.UGT, value, 0x10FFFF)
            surrogate = at.value(ops.ULT, at.value(ops.SUB, value, 0xD800), 0x800)
            self.trap_if(at.value(ops.OR, too_large, surrogate), "int2char of a number that is no character")
            self.emit(ops.TRUNC, dest, value)
        else:
            self.emit(ops.ZEXT if op == "char2int" else ops.BITCAST, dest, value)

    def move(self, instr: Instruction) -> None:
        dest, name = self.regs[instr.dest][instr.type], instr.args[0] if instr.args else ""
        types = self.state.get(name, flow.UNDEFINED)
        if types != flow.UNDEFINED:
            self.expect(name, instr.type)
            self.emit(ops.COPY, dest, self.regs[name][instr.type])
            self.mark(instr, TRUE if len(types) == 1 else self.flags[name][instr.type])
        else:
            self.emit(ops.COPY, dest, 0)
            self.mark(instr, FALSE)

    def print(self, names: list[str]) -> None:
        values = [(self.read(name, self.type_of(name)), self.type_of(name)) for name in names]
        for number, (value, type_) in enumerate(values, start=1):
            end = const(I32, ord("\n" if number == len(values) else " "))
            self.call(f"{PREFIX}print_{'pointer' if pointee(type_) else type_}", None, value, end)
        if not names:
            self.call(PREFIX + "print_line", None)

    def leave(self, values: list[Value]) -> None:
        is_main = self.procedure.name == "main"
        if is_main and self.program.checks_leaks:
            leaks = self.func.new_reg(I1, "leaks")
            self.call(PREFIX + "leaks", leaks)
            self.trap_if(leaks, "some memory has not been freed by the end of the program")
        if values or not self.procedure.result:
            self.at.ret(*values)
        elif is_main:
            self.at.ret(const_bits(ir_type(self.procedure.result), 0))
        else:
            self.at.trap(f"@{self.procedure.name} ends without returning a value")

    # Variables

    def type_of(self, name: str) -> str:
        if name not in self.regs:
            raise Error(
                f"the variable {name} is never defined", self.at.location, did_you_mean(name, self.regs)
            )
        types = sorted(self.state.get(name, flow.UNDEFINED) - flow.UNDEFINED) or list(self.regs[name])[:1]
        if len(types) > 1:
            raise Error(
                f"{name} may be {' or '.join(types)} here", self.at.location, "use a variable for each type"
            )
        return types[0]

    def pointer_type(self, name: str) -> str:
        if not pointee(type_ := self.type_of(name)):
            raise Error(f"{name} is {type_}, but a pointer is needed", self.at.location)
        return type_

    def expect(self, name: str, type_: str) -> None:
        if type_ not in self.state.get(name, ()) and self.type_of(name) != type_:
            raise Error(f"{name} is {self.type_of(name)}, but {type_} is needed", self.at.location)

    def read(self, name: str, type_: str) -> Value:
        self.expect(name, type_)
        if not flow.is_surely(name, type_, self.state):
            missing = self.at.value(ops.XOR, self.flags[name][type_], TRUE)
            self.trap_if(missing, f"the variable {name} is undefined, or is no {type_}")
        return self.regs[name][type_]

    def mark(self, instr: Instruction, defined: Value) -> None:
        for type_, flag in self.flags.get(instr.dest, {}).items():
            self.emit(ops.COPY, flag, defined if type_ == instr.type else FALSE)

    # Instructions

    def emit(self, op: ops.Op, dest: Reg, *operands: Operand) -> None:
        """Assign a register that exists already. The cursor makes the temporaries."""
        args, _ = type_operands(op, operands, dest.type)
        self.at.insert(Instr(self.func, op, args, dest, 0, self.at.location))

    def call(self, name: str, result: Reg | None, *args: Value) -> None:
        passing = self.program.module.functions[name].signature.passing(len(args))
        self.at.insert(Call(self.func, [symbol(name), *args], result, passing, 0, self.at.location))

    def trap_if(self, condition: Value, message: str) -> None:
        trap, rest = (self.func.new_block(name, self.at.location) for name in ("error", "ok"))
        self.at.branch(condition, trap, rest)
        Cursor(trap, self.at.location).trap(message)
        self.at.block = rest
        self.traps.append(trap)
        self.order.append(rest)
