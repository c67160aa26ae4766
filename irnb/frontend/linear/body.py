"""A function's body: its lines are read, then typed, built and verified.

A line with a mistake is reported and left out, so that the others are still checked.
"""

from __future__ import annotations

from collections import Counter

from irnb.frontend.linear.inference import Inference
from irnb.frontend.linear.statements import Operand, Statement, StatementReader
from irnb.frontend.linear.syntax import Syntax
from irnb.ir import ops
from irnb.ir.checks.typecheck import complaints
from irnb.ir.checks.verifier import undeclared_symbol, verify_function
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Call, Instr, Phi, PlaceInstr, Terminator
from irnb.ir.signature import PLAIN
from irnb.ir.types import VOID, Type
from irnb.ir.values import Const, Reg, Symbol, Value, poison
from irnb.support.diagnostics import Diagnostic, Error, did_you_mean
from irnb.support.tokens import Token


class _ReportedError(Exception):
    """A line cannot be built, for a reason that has been reported already."""


def read_body(text: Syntax, func: Function, end: int, unreadable: set[str]) -> None:
    """Fill `func` from the tokens up to `end`, adding its mistakes to those of `text`."""
    _BodyReader(text, func, unreadable).read(end)


class _BodyReader:
    def __init__(self, text: Syntax, func: Function, unreadable: set[str]) -> None:
        self.text, self.func, self.unreadable = text, func, unreadable
        self.bases: dict[str, tuple[Value, Type]] = {
            reg.name: (reg, param.pointee)
            for reg, param in zip(func.params, func.signature.params, strict=True)
            if param.mode
        }
        self.blocks: dict[str, Block] = {}
        self.lines: list[tuple[Block | None, Statement]] = []
        self.regs = {param.name: param for param in func.params}
        self.defined = Counter(list(self.regs))
        self.graph_is_whole = True
        self.mistakes_before = len(text.mistakes)

    def read(self, end: int) -> None:
        text, func = self.text, self.func
        self._read_lines(end)
        types = Inference(text, func, [statement for _, statement in self.lines])
        if max(self.defined.values(), default=0) > 1 and func.form is not Form.SEA:
            func.form = Form.LINEAR
        skipped = []
        for block, statement in self.lines:
            try:
                instr = self._build(statement, types)
            except (Error, _ReportedError) as error:
                text.mistakes += error.diagnostics if isinstance(error, Error) else []
                self.graph_is_whole &= statement.op.effect is not ops.Effect.CONTROL
                self._stand_in(statement, block, types)
                skipped.append(statement)
                continue
            if block is None:
                func.add_floating(instr)
            else:
                block.append(instr)
        if skipped and len(text.mistakes) == self.mistakes_before and not self.unreadable:
            text.mistakes.append(
                Diagnostic("the types here are not known", skipped[0].location, "write one: %x: i32 = ...")
            )
        if self.graph_is_whole:
            text.mistakes += verify_function(func)
        else:
            for instr in func.instructions():
                text.mistakes += [Diagnostic(m, instr.location, hint) for m, hint in complaints(instr)]

    # Reading

    def _read_lines(self, end: int) -> None:
        text, func = self.text, self.func
        reader = StatementReader(text, self.bases)
        block: Block | None = None
        floating = False
        while True:
            text.skip_newlines()
            token = text.next
            if text.position >= end:
                text.mistakes.append(Diagnostic("this function's closing } is missing", func.location))
                break
            if text.accept("}"):
                if not floating:
                    break
                floating = False
                continue
            try:
                if text.peek(1).text == ":" and token.kind in ("word", "number", "string"):
                    block = self._start_block(text.take())
                    text.take()
                elif text.accept("local"):
                    self._local()
                elif token.text == "float" and text.peek(1).text == "{":
                    text.position += 2
                    floating, func.form = True, Form.SEA
                else:
                    if block is None and not floating:
                        block = self.blocks["entry"] = func.new_block("entry", text.location(token))
                    self._note_definition(token)
                    self.lines.append((None if floating else block, reader.read()))
            except Error as error:
                text.mistakes += error.diagnostics
                self.graph_is_whole = False
                text.skip_line()
                if text.tokens[text.position - 1].text == "}" and self._only_newlines_until(end):
                    break
        if not func.blocks:
            func.new_block("entry", func.location)
        if not self._only_newlines_until(end):
            text.skip_newlines()
            text.mistakes += text.expected("func, extern, global, const or struct").diagnostics

    def _only_newlines_until(self, end: int) -> bool:
        return all(token.text == "\n" for token in self.text.tokens[self.text.position : end])

    def _note_definition(self, first: Token) -> None:
        if first.kind == "reg":
            self.defined[self.text.name(first)] += 1

    def _start_block(self, token: Token) -> Block:
        name = self.text.name(token)
        if name in self.blocks:
            self.text.report(token, f"there are two blocks named {name}")
        block = self.func.new_block(name, self.text.location(token))
        self.blocks.setdefault(name, block)
        return block

    def _local(self) -> None:
        text = self.text
        token = text.expect_kind("local", "a local's name, such as $x")
        if text.name(token) in self.bases:
            raise text.error(token, f"{token.text} is declared twice")
        text.expect(":")
        content = text.type()
        frozen = text.accept("frozen")
        align = text.alignment() if text.accept("align") else 0
        local = self.func.new_local(content, text.name(token), align, frozen or text.accept("frozen"))
        self.bases[local.name] = (local, content)
        text.end_line()

    # Building

    def _build(self, statement: Statement, types: Inference) -> Instr:
        func, op, location, flags = self.func, statement.op, statement.location, statement.flags
        args = [self._value(operand, types) for operand in statement.operands]
        blocks = [self._block(label) for label in statement.labels]
        result = self._result(statement, args, types)
        if op is ops.PHI and result is not None:
            phi = Phi(func, result, location)
            for pred, value in zip(blocks, args, strict=True):
                phi.add_input(pred, value)
            return phi
        if op is ops.CALL:
            call = Call(func, args, result, tuple(statement.passing), flags, location)
            if call.callee is not None:
                declared = call.callee.signature.passing(len(call.passing))
                pairs = zip(call.passing, declared, strict=True)
                call.passing = tuple(default if own == PLAIN else own for own, default in pairs)
            return call
        if statement.place is not None:
            return PlaceInstr(func, op, statement.place, args, result, flags, location)
        if op.effect is not ops.Effect.CONTROL:
            return Instr(func, op, args, result, flags, location)
        keys = [self.text.literal(token, args[0].type) for token in statement.cases]
        cases = [key.bits for key in keys if isinstance(key, Const)]
        return Terminator(
            func,
            op,
            args,
            blocks,
            location,
            cases=cases,
            message=statement.message,
            weights=statement.weights,
        )

    def _stand_in(self, statement: Statement, block: Block | None, types: Inference) -> None:
        """Define the register of a line that was left out, so that its users can be checked."""
        type_ = types.type_of(statement.result) if statement.result else None
        if statement.result is None or type_ is None or block is None:
            return
        if statement.op is ops.PHI:
            self.graph_is_whole = False
        reg = self._reg(statement.result.token, type_)
        block.append(Instr(self.func, ops.COPY, [poison(type_)], reg, 0, statement.location))

    def _reg(self, token: Token, type_: Type) -> Reg:
        name = self.text.name(token)
        if name not in self.regs:
            self.regs[name] = self.func.new_reg(type_, name)
        return self.regs[name]

    def _result(self, statement: Statement, args: list[Value], types: Inference) -> Reg | None:
        result, op = statement.result, statement.op
        if result is None:
            return None
        callee = None
        if op is ops.CALL and isinstance(args[0], Symbol) and not statement.flags & ops.INDIRECT:
            callee = self.func.module.functions.get(args[0].name)
        if op.result is None or (callee and callee.signature.result is VOID):
            raise self.text.error(
                result.token, f"{args[0] if callee else op} gives no value for {result.token.text}"
            )
        type_ = types.type_of(result)
        if type_ is None:
            name, example = result.token.text, "<4 x i32>" if op is ops.SPLAT else "i32"
            raise self.text.error(
                result.token, f"the type of {name} is not known", f"write {name}: {example} = {op} ..."
            )
        self._check_annotation(result, type_)
        return self._reg(result.token, type_)

    def _check_annotation(self, operand: Operand, actual: Type) -> None:
        if operand.type not in (None, actual):
            raise self.text.error(operand.token, f"{operand.token.text} is {actual}, not {operand.type}")

    def _value(self, operand: Operand, types: Inference) -> Value:
        text, token, type_ = self.text, operand.token, types.type_of(operand)
        if operand.value is not None:
            if isinstance(operand.value, Symbol) and operand.value.name not in text.module:
                if operand.value.name in self.unreadable:
                    raise _ReportedError
                raise Error([undeclared_symbol(operand.value.name, text.module, text.location(token))])
            self._check_annotation(operand, operand.value.type)
            return operand.value
        if token.kind != "reg":
            if type_ is None and operand.lanes is not None:
                hint = f"write <{len(operand.lanes)} x i32> before it"
                raise text.error(token, "the type of this vector is not known", hint)
            if type_ is None:
                raise text.error(
                    token, f"the type of {token.text} is not known", f"write it as i32 {token.text}"
                )
            if operand.lanes is not None:
                return text.vector_literal(token, operand.lanes, type_)
            return text.literal(token, type_)
        if text.name(token) not in self.defined:
            text.report(
                token, f"{token.text} is not defined", did_you_mean(text.name(token), self.defined, "%")
            )
            if type_ is not None:
                return poison(type_)
        if type_ is None:
            raise _ReportedError
        self._check_annotation(operand, type_)
        return self._reg(token, type_)

    def _block(self, label: Token) -> Block:
        name = self.text.name(label)
        if name not in self.blocks:
            raise self.text.error(label, f"there is no block {name}", did_you_mean(name, self.blocks))
        return self.blocks[name]
