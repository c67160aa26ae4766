"""The reader of expressions. It appends a node to the current body for each operation."""

from __future__ import annotations

import math
from collections import ChainMap
from dataclasses import dataclass, field
from itertools import chain

from irnb.gpu.arithmetic import BOOL, F32, I32, IR_TYPES, PRIMITIVES, U32
from irnb.gpu.descriptor import AtomicOp, BinOp, DataType, Detail, LiteralValue, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import ACCESSES
from irnb.gpu.text import words
from irnb.gpu.tree import Body, Buffer, Node, Tree, literal_node
from irnb.gpu.typecheck import COMPARISONS, INTEGERS, SHIFTS, Misfit, check_access, type_of
from irnb.ir.semantics.floats import from_decimal
from irnb.support.diagnostics import Error, Source, did_you_mean, plural
from irnb.support.names import decode
from irnb.support.tokens import STRING, Lexer, Token, Tokens

_EXPONENT = r"[eE][-+]?[0-9]++"
_LEXER = Lexer(
    {
        "comment": r"(?://|#)[^\n]*+",
        "real": rf"(?:[0-9]++\.(?!\.)[0-9]*+|\.[0-9]++)(?:{_EXPONENT})?f?|[0-9]++(?:{_EXPONENT}f?|f)",
        "integer": r"[0-9]\w*+",
        "word": words.WORD,
        "string": STRING,
        "mark": r"\.\.|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=?|[~()\[\]{},:;.]",
    },
    newlines=True,
)
_CONSTANTS = {
    "true": LiteralValue.bool(True),
    "false": LiteralValue.bool(False),
    "inf": LiteralValue.f32(math.inf),
    "nan": LiteralValue.f32(math.nan),
}
_CASTS = {type_.value: type_ for type_ in IR_TYPES}
_CALLS = [*words.FUNCTIONS, *words.ATOMICS, *_CASTS, "fma", "select", "len"]
_FOREIGN = {"threadIdx": "local_id", "blockIdx": "workgroup_id", "blockDim": "workgroup_size"}


@dataclass(slots=True)
class Expr:
    """`loose` holds its nodes if it is made of bare integers, which take the type of their context."""

    node: Node
    loose: list[Node] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Element:
    """`buffer[index]`, or one component of it."""

    token: Token
    buffer: Buffer
    index: Expr
    component: int


class Expressions(Tokens):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _LEXER)
        self.tree = Tree("", [], (64, 1, 1), Body())
        self.body = self.tree.body
        # A value, a loop, a carrier's init or a buffer. None where the definition was a mistake.
        self.names: ChainMap[str, Node | Buffer | None] = ChainMap()
        self._atomics = 0

    def name(self, what: str) -> str:
        if self.next.kind == "string":
            return decode(self.string(self.take()))
        if self.next.text in words.RESERVED:
            raise self.error(self.next, f"{self.next.text} is a reserved word, and cannot be {what}")
        return self.expect_kind("word", what).text

    def add(self, node: Node) -> Node:
        self.body.nodes.append(node)
        return node

    def make(
        self, token: Token, kind: Kind, args: list[Node], detail: Detail = None, link: Node | None = None
    ) -> Node:
        return self.checked(self.add(Node(kind, args, U32, detail, link=link, location=self.location(token))))

    def checked(self, node: Node) -> Node:
        try:
            if node.kind in ACCESSES:
                check_access(node)
            node.type = type_of(node)
        except Misfit as misfit:
            raise Error(misfit.message, node.location, misfit.hint) from None
        return node

    def settle(self, expr: Expr, type_: DataType | None = None) -> Node:
        """Give bare integers `type_`, or with none u32, or i32 if one of them is negative."""
        if type_ is None or type_ is BOOL:
            type_ = I32 if any(node.number < 0 or node.detail is UnOp.NEGATE for node in expr.loose) else U32
        for node in expr.loose:
            if node.is_literal:
                try:
                    node.type, node.number = type_, getattr(LiteralValue, type_)(node.number).bits
                except Error as error:
                    raise Error(error.diagnostics[0].message, node.location) from None
            else:
                self.checked(node)
        expr.loose = []
        return expr.node

    def alike(self, *exprs: Expr) -> list[Node]:
        typed = [expr.node.type for expr in exprs if not expr.loose]
        joined = Expr(exprs[0].node, [node for expr in exprs for node in expr.loose])
        self.settle(joined, typed[0] if typed else None)
        return [expr.node for expr in exprs]

    def expression(self) -> Expr:
        """Operator precedence on explicit stacks, so that only brackets cost Python frames."""
        operands: list[Expr] = []
        operators: list[tuple[Token, int]] = []
        with self.nested():
            while True:
                prefixes = []
                while self.next.text in words.PREFIX:
                    prefixes.append(self.take())
                negative = (
                    bool(prefixes) and prefixes[-1].text == "-" and self.next.kind in ("integer", "real")
                )
                operand = self._number(prefixes.pop()) if negative else self._primary()
                for prefix in reversed(prefixes):
                    operand = self._operation(prefix, Kind.UN_OP, [operand], words.PREFIX[prefix.text])
                operands.append(operand)
                rank = words.PRECEDENCE[words.INFIX[self.next.text]] if self.next.text in words.INFIX else -1
                while operators and words.PRECEDENCE[op := words.INFIX[operators[-1][0].text]] >= rank:
                    token, atomics = operators.pop()
                    if op in (BinOp.AND, BinOp.OR) and atomics != self._atomics:
                        raise self.error(
                            token, f"{token.text} always computes both sides", "put the atomic in an if"
                        )
                    if op in COMPARISONS and rank == words.PRECEDENCE[op]:
                        raise self.error(self.next, "comparisons cannot be chained", "join them with &&")
                    operands[-2:] = [self.binary(token, op, *operands[-2:])]
                if rank < 0:
                    return operands[0]
                operators.append((self.take(), self._atomics))
                self.skip_newlines()

    def binary(self, token: Token, op: BinOp, left: Expr, right: Expr) -> Expr:
        if op in COMPARISONS:
            return Expr(self.make(token, Kind.BIN_OP, self.alike(left, right), op))
        if op not in SHIFTS:
            return self._operation(token, Kind.BIN_OP, [left, right], op)
        count = self.settle(right)
        if not left.loose:
            return Expr(self.make(token, Kind.BIN_OP, [left.node, count], op))
        shift = self._operation(token, Kind.BIN_OP, [left], op)
        shift.node.args.append(count)
        return shift

    def _operation(self, token: Token, kind: Kind, operands: list[Expr], detail: Detail, *lead: Node) -> Expr:
        """An op whose result has the type of its `operands`, and so is loose if they all are."""
        if not all(operand.loose for operand in operands):
            return Expr(self.make(token, kind, [*lead, *self.alike(*operands)], detail))
        args = [*lead, *(operand.node for operand in operands)]
        node = self.add(Node(kind, args, U32, detail, location=self.location(token)))
        loose = operands[0].loose
        loose += [each for operand in operands[1:] for each in operand.loose] + [node]
        return Expr(node, loose)

    def _primary(self) -> Expr:
        token = self.next
        if token.kind in ("integer", "real"):
            return self._number(None)
        if self.accept("("):
            self.skip_newlines()
            inner = self.expression()
            self.skip_newlines()
            self.expect(")")
            return inner
        if token.text in words.RESERVED:
            return Expr(self._built_in(token))
        if token.kind not in ("word", "string"):
            raise self.expected("a value")
        if self.peek(1).text == "(" and token.text not in words.ATOMICS and token.text != "len":
            self.position += 2
            return self._call(token, self.separated(self.expression, ")"))
        if self.peek(1).text == "(":
            return Expr(self._length() if token.text == "len" else self._atomic())
        named = self.look_up()
        if isinstance(named, Buffer):
            return Expr(self.access(self.element(token, named), named.load_kind))
        if named.kind is Kind.LOOP_CARRIER_INIT:
            return Expr(self.make(token, Kind.LOOP_CARRIER, [], link=named))
        return Expr(
            self.make(token, Kind.LOOP_INDEX, [], link=named) if named.kind is Kind.FOR_LOOP else named
        )

    def look_up(self) -> Node | Buffer:
        token, name = self.next, self.name("a name")
        if name not in self.names:
            close = did_you_mean(name, chain(self.names, words.RESERVED))
            hint = f"it is called {_FOREIGN[name]} here" if name in _FOREIGN else close
            raise self.error(token, f"unknown name {name}", hint)
        if (named := self.names[name]) is None:
            raise Error([])
        return named

    def _literal(self, token: Token, literal: LiteralValue) -> Node:
        return self.add(literal_node(literal.type, literal.bits, self.location(token)))

    def _number(self, minus: Token | None) -> Expr:
        token, sign = self.take(), -1 if minus else 1
        if token.kind == "real":
            literal = LiteralValue.f32(sign * from_decimal(token.text.removesuffix("f"), 32))
            if math.isinf(literal.value):
                raise self.error(token, f"{token} does not fit in f32", "infinity is written inf")
            return Expr(self._literal(token, literal))
        type_ = {"u": U32, "i": I32}.get(token.text[-1])
        value = sign * self.integer(token._replace(text=token.text[:-1]) if type_ else token)
        node = self.add(literal_node(U32, value, self.location(token)))
        expr = Expr(node, [node])
        return Expr(self.settle(expr, type_)) if type_ else expr

    def _built_in(self, token: Token) -> Node:
        if token.text not in (*_CONSTANTS, *words.SUBGROUP, *words.THREAD_IDS, "workgroup_size"):
            raise self.expected("a value")
        self.take()
        if token.text in _CONSTANTS:
            return self._literal(token, _CONSTANTS[token.text])
        if token.text in words.SUBGROUP:
            return self.make(token, words.SUBGROUP[token.text], [])
        axis = self._member(token, words.AXES)
        if token.text == "workgroup_size":
            return self._literal(token, LiteralValue.u32(self.tree.size[axis]))
        return self.add(Node(words.THREAD_IDS[token.text], number=axis, location=self.location(token)))

    def _member(self, token: Token, members: tuple[str, ...]) -> int:
        if not self.accept(".") or self.next.text not in members:
            raise self.error(token, f"say which part of {token.text}: " + ", ".join("." + m for m in members))
        return members.index(self.take().text)

    def element(self, token: Token, buffer: Buffer) -> Element:
        if self.accept("["):
            index = self.expression()
            self.expect("]")
        elif buffer.uniform and buffer.count == 1:
            index = Expr(self._literal(token, LiteralValue.u32(0)))
        else:
            raise self.error(token, f"{buffer.name} is a buffer", f"index it, as in {token.text}[i]")
        if self.next.text == "[":
            raise self.error(
                self.next, "a buffer has one dimension", f"write {token.text}[row * width + column]"
            )
        self.settle(index)
        component = self._member(token, words.COMPONENTS[: buffer.width]) if buffer.width > 1 else 0
        return Element(token, buffer, index, component)

    def access(self, at: Element, kind: Kind, *values: Expr, op: AtomicOp | None = None) -> Node:
        args = [at.index.node, *(self.settle(value, at.buffer.scalar) for value in values)]
        node = Node(kind, args, U32, op, at.component, at.buffer, location=self.location(at.token))
        return self.checked(self.add(node))

    def _buffer_argument(self) -> tuple[Token, Buffer]:
        function = self.take()
        self.expect("(")
        token, named = self.next, self.look_up()
        if not isinstance(named, Buffer):
            raise self.error(token, f"{function.text} works on a buffer, and {token.text} is none")
        return token, named

    def _length(self) -> Node:
        token, buffer = self._buffer_argument()
        self.expect(")")
        return self.add(Node(Kind.BUFFER_LENGTH, memory=buffer, location=self.location(token)))

    def _atomic(self) -> Node:
        op = words.ATOMICS[self.next.text]
        at, values = self.element(*self._buffer_argument()), []
        for _ in range(2 if op is AtomicOp.COMPARE_EXCHANGE else 1):
            self.expect(",")
            self.skip_newlines()
            values.append(self.expression())
        self.expect(")")
        self._atomics += 1
        return self.access(at, Kind.ATOMIC, *values, op=op)

    def _call(self, token: Token, args: list[Expr]) -> Expr:
        name, op = token.text, words.FUNCTIONS.get(token.text)
        if name not in _CALLS:
            raise self.error(token, f"unknown function {name}", did_you_mean(name, [*_CALLS, "barrier"]))
        wanted = 3 if name in ("fma", "select") else 2 if isinstance(op, BinOp) else 1
        if len(args) != wanted:
            raise self.error(token, f"{name} takes {plural(wanted, 'argument')}, not {len(args)}")
        if name == "fma":
            return Expr(self.make(token, Kind.FMA, [self.settle(arg, F32) for arg in args]))
        if name == "select":
            return self._operation(token, Kind.SELECT, args[1:], None, self.settle(args[0]))
        if op is None:
            return Expr(self.make(token, Kind.CAST, [self.settle(args[0])], _CASTS[name]))
        if not any(type_ in INTEGERS for type_ in PRIMITIVES[op]):
            self.settle(args[0], F32)
        return self._operation(token, Kind.BIN_OP if isinstance(op, BinOp) else Kind.UN_OP, args, op)
