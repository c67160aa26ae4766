"""One line of a function's body, read but not yet typed."""

from __future__ import annotations

from dataclasses import dataclass, field

from irnb.frontend.linear.syntax import WORD_LITERALS, Syntax
from irnb.ir import ops
from irnb.ir.places import Deref, Field, Index, Place, Projection, Subslice, project
from irnb.ir.signature import Passing
from irnb.ir.types import StructType, Type
from irnb.ir.values import Value
from irnb.support.diagnostics import Error, Location, did_you_mean
from irnb.support.names import decode
from irnb.support.tokens import END, NEWLINE, Token

_FOREIGN_OPS = {
    "icmp": "comparisons are opcodes: eq, ne, slt, ult and so on",
    "fcmp": "comparisons are opcodes: foeq, fune, folt and so on",
    "getelementptr": "use ptradd, or address_of with a place",
    "neg": "write sub 0, %x",
    "not": "write xor %x, -1",
    **{
        name: f"did you mean s{name} or u{name}?"
        for name in ("div", "rem", "lt", "le", "gt", "ge", "min", "max")
    },
    **{name: f"did you mean f{name}?" for name in ("oeq", "one", "olt", "ole", "ogt", "oge", "une", "ueq")},
    **{f"f{name}": f"did you mean fo{name} or fu{name}?" for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **dict.fromkeys(("mov", "move", "const"), "did you mean copy?"),
    **dict.fromkeys(("goto", "jump"), "did you mean jmp?"),
    "mod": "did you mean srem or urem?",
    "shr": "did you mean lshr or ashr?",
    "return": "did you mean ret?",
}


@dataclass(slots=True)
class Operand:
    """A register or literal, whose type may be unknown yet, or else a finished `value`."""

    token: Token
    type: Type | None = None
    value: Value | None = None
    lanes: list[Token] | None = None  # of a constant vector, whose `token` is the opening <


@dataclass(slots=True)
class Statement:
    op: ops.Op
    location: Location
    result: Operand | None
    flags: int = 0
    operands: list[Operand] = field(default_factory=list)
    labels: list[Token] = field(default_factory=list)  # targets, or the blocks of a phi
    cases: list[Token] = field(default_factory=list)
    weights: list[int] = field(default_factory=list)
    passing: list[Passing] = field(default_factory=list)
    place: Place | None = None
    message: str = ""


class StatementReader:
    """`bases` gives, for each `$name`, its address and the type that it holds."""

    def __init__(self, text: Syntax, bases: dict[str, tuple[Value, Type]]) -> None:
        self.text = text
        self.bases = bases

    def read(self) -> Statement:
        text, first = self.text, self.text.next
        result = None
        if first.kind == "reg":
            result = Operand(text.take(), text.type() if text.accept(":") else None)
            text.expect("=")
        if text.next.kind != "word":
            hint = "write copy before a plain value" if result and text.next.kind in ("reg", "number") else ""
            raise text.expected("an opcode", hint)
        op, flags = self._opcode(text.take())
        statement = Statement(op, text.location(first), result, flags)
        self._operands(statement)
        if op in (ops.BR, ops.SWITCH) and text.accept("weights"):
            text.expect("(")
            statement.weights = text.separated(text.count, ")")
        text.end_line()
        last = text.tokens[text.position - 1]
        if last.line == first.line:
            statement.location.length = last.column + len(last.text) - first.column
        return statement

    def _opcode(self, token: Token) -> tuple[ops.Op, int]:
        text = self.text
        name, *flag_names = token.text.split(".")
        if name not in ops.TABLE:
            hint = _FOREIGN_OPS.get(name) or did_you_mean(name.lower(), [*ops.TABLE, "local"])
            if text.next.kind in (NEWLINE, END) and not hint:
                hint = f"a label ends in a colon: {name}:"
            raise text.error(token, f"unknown opcode {name}", hint)
        op, flags = ops.TABLE[name], 0
        while op.flags & ops.FLAG_NAMES.get(text.next.text, 0):
            flag_names.append(text.take().text)
        for flag in flag_names:
            if not op.flags & ops.FLAG_NAMES.get(flag, 0):
                allowed = ops.spell_flags(op.flags).replace(".", " ") or " none"
                raise text.error(token, f"{op} has no flag {flag}", f"its flags:{allowed}")
            flags |= ops.FLAG_NAMES[flag]
        return op, flags

    def _operands(self, statement: Statement) -> None:
        text, operands, labels = self.text, statement.operands, statement.labels
        at_end = text.next.kind in (NEWLINE, END) or text.next.text == "}"
        match statement.op:
            case ops.PHI:
                while not labels or self._comma():
                    text.expect("[")
                    if text.next.kind == "reg":
                        raise text.expected("a block's name", "an input is written [block: %value]")
                    labels.append(text.label())
                    text.expect(":")
                    operands.append(self._operand())
                    text.expect("]")
            case ops.CALL:
                operands.append(self._operand())
                text.expect("(")
                for operand, passing in text.separated(lambda: (self._operand(), text.passing()), ")"):
                    operands.append(operand)
                    statement.passing.append(passing)
            case ops.PLACE_READ | ops.PLACE_WRITE | ops.ADDRESS_OF:
                statement.place = self._place(operands)
                if statement.op is ops.PLACE_WRITE:
                    text.expect(",")
                    operands.append(self._operand())
            case ops.JMP:
                labels.append(text.label())
            case ops.BR:
                if text.next.kind == "word" and text.next.text not in WORD_LITERALS and not text.at_type():
                    raise text.expected("a condition", "without one, write jmp")
                operands.append(self._operand())
                for _ in range(2):
                    text.expect(",")
                    labels.append(text.label())
            case ops.SWITCH:
                self._switch(statement)
            case ops.TRAP if text.next.kind == "string":
                statement.message = decode(text.string(text.take()))
            case ops.TRAP | ops.UNREACHABLE:
                pass
            case _ if not at_end:
                while not operands or text.accept(","):
                    operands.append(self._operand())
                if text.next.kind in ("reg", "number"):
                    raise text.expected("',' between operands")

    def _comma(self) -> bool:
        found = self.text.accept(",")
        if found:
            self.text.skip_newlines()
        return found

    def _switch(self, statement: Statement) -> None:
        text = self.text
        statement.operands.append(self._operand())
        text.expect(",")
        statement.labels.append(text.label("the default block"))
        while self._comma():
            text.expect("[")
            if text.next.kind != "number" and text.next.text not in ("true", "false"):
                raise text.expected("a constant", "a case is written [3: block]")
            statement.cases.append(text.take())
            text.expect(":")
            statement.labels.append(text.label())
            text.expect("]")

    def _operand(self) -> Operand:
        text = self.text
        type_ = text.type() if text.at_type() else None
        token = text.next
        if token.kind in ("reg", "number") or token.text in WORD_LITERALS:
            return Operand(text.take(), type_ or WORD_LITERALS.get(token.text))
        if token.text == "<":
            return Operand(token, type_, lanes=text.lane_tokens())
        if token.kind == "symbol":
            return Operand(token, type_, text.address())
        if token.kind == "local":
            return Operand(token, type_, self._base(text.take())[0])
        raise text.expected("an operand", f"did you mean %{token.text}?" if token.kind == "word" else "")

    def _base(self, token: Token) -> tuple[Value, Type]:
        name = self.text.name(token)
        if name not in self.bases:
            hint = did_you_mean(name, self.bases, "$") or f"declare it first: local {token.text}: i32"
            raise self.text.error(token, f"{token.text} is not declared", hint)
        return self.bases[name]

    def _place(self, operands: list[Operand]) -> Place:
        text, token = self.text, self.text.next
        steps: list[Projection] = []
        if token.kind == "local":
            base, root = self._base(text.take())
            operands.append(Operand(token, None, base))
        elif not text.accept("("):
            raise text.expected("a place, such as $x or (*%p: i32)")
        elif text.accept("*") and text.next.kind not in ("local", "mark"):
            operands.append(self._operand())
            root = self._closing_type(":")
        elif text.tokens[text.position - 1].text != "*":
            operands.append(self._operand())
            root = self._closing_type("as")
        else:
            with text.nested():
                inner = self._place(operands)
            root, steps = inner.root, [*inner.steps, Deref(self._closing_type(":"))]
            self._project(inner.type, steps[-1], token)
        current = Place(root, tuple(steps)).type
        while (token := text.next).kind == "field" or token.text == "[":
            steps.append(self._step(current, operands))
            current = self._project(current, steps[-1], token)
        return Place(root, tuple(steps))

    def _closing_type(self, separator: str) -> Type:
        self.text.expect(separator)
        type_ = self.text.type()
        self.text.expect(")")
        return type_

    def _step(self, whole: Type, operands: list[Operand]) -> Projection:
        text = self.text
        token = text.take()
        if token.kind == "field":
            names = whole.field_names if isinstance(whole, StructType) else ()
            if text.name(token) not in names:
                hint = did_you_mean(text.name(token), names, ".")
                raise text.error(token, f"{whole} has no field {text.name(token)}", hint)
            return Field(names.index(text.name(token)))
        step: Projection = Index()
        if text.peek(1).text == "..":
            start = text.count()
            text.take()
            step = Subslice(start, text.count())
        else:
            operands.append(self._operand())
        text.expect("]")
        return step

    def _project(self, whole: Type, step: Projection, token: Token) -> Type:
        try:
            return project(whole, step)
        except Error as error:
            raise self.text.error(token, error.diagnostics[0].message) from None
