"""The reader of a kernel's text. After a mistake it goes on at the next statement."""

from __future__ import annotations

from collections.abc import Callable

from irnb.gpu.descriptor import BindingSlot, BindingVisibility, DataType, MemoryClass, MemoryOrdering
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.text import words
from irnb.gpu.text.expressions import Expr, Expressions
from irnb.gpu.tree import Body, Buffer, Node
from irnb.gpu.verifier import MAX_THREADS, verify
from irnb.support.diagnostics import Error, Source, did_you_mean, in_source_order
from irnb.support.tokens import END, NEWLINE, Token

_TYPES = {type_.value: type_ for type_ in DataType}
_ORDERINGS = {ordering.value: ordering for ordering in MemoryOrdering}
_UPDATES = {mark + "=": words.INFIX[mark] for mark in "+ - * / % & | ^ << >>".split()}
_NOT_HERE = {
    "while": "loops are counted: for i in 0..n { ... }",
    "break": "put the rest of the loop under an if",
    "continue": "put the rest of the loop under an if",
}
_EXAMPLE = "kernel double(x: inout f32[]) workgroup(64) { x[global_id.x] *= 2.0 }"


def read_kernel(source: Source) -> KernelDescriptor:
    return _Reader(source).read()


class _Reader(Expressions):
    def read(self) -> KernelDescriptor:
        try:
            self._header()
            self._block(self.tree.body)
            self._skip_separators()
            if self.next.kind != END:
                raise self.expected("the end of the text", "a text holds one kernel")
        except Error as error:
            self.mistakes += error.diagnostics
        if self.mistakes:
            self.tree.body = Body()  # the bindings can still be checked
        descriptor = KernelDescriptor(*self.tree.fields())
        if mistakes := [*self.mistakes, *verify(descriptor)]:
            raise Error(in_source_order(mistakes))
        return descriptor

    def _header(self) -> None:
        self.skip_newlines()
        if not self.accept("kernel"):
            raise self.expected("'kernel'", f"for example: {_EXAMPLE}")
        self.tree.name = self.name("the kernel's name")
        self.expect("(")
        self.separated(self._binding, ")")
        self.skip_newlines()
        token = self.next
        if not self.accept("workgroup"):
            if token.text != "{":
                raise self.expected("'workgroup(...)' or '{'")
            return
        self.expect("(")
        sizes = self.separated(self._size, ")")
        x, y, z, *_ = *sizes, 1, 1, 1
        if 1 <= len(sizes) <= 3 and 1 <= x * y * z <= MAX_THREADS:
            self.tree.size = (x, y, z)
        else:
            self.report(token, f"a workgroup has one to three sizes, and from 1 to {MAX_THREADS} threads")

    def _size(self) -> int:
        """A whole number, or a product such as `32 * 33`."""
        size = self.integer(self.expect_kind("integer", "a size"))
        while self.accept("*"):
            size = min(size * self.integer(self.expect_kind("integer", "a size")), 1 << 64)
        return size

    def _type(self) -> DataType:
        token = self.expect_kind("word", "a type")
        if token.text not in _TYPES:
            hint = did_you_mean(token.text, [*_TYPES, *words.MODES]) or "there are u32, i32, f32 and vec4f"
            raise self.error(token, f"unknown type {token.text}", hint)
        return _TYPES[token.text]

    def _binding(self, memory: MemoryClass | None = None) -> None:
        token, name = self.next, self.name("a buffer's name")
        self.expect(":")
        mode = self.take().text if memory is None and self.next.text in words.MODES else ""
        type_ = self._type()
        count: int | None = 1
        if self.accept("["):
            count = None if self.next.text == "]" else self._size()
            self.expect("]")
        elif memory or mode not in ("", "uniform"):
            raise self.expected("'['", f"a buffer of one element is {type_}[1]")
        else:
            mode = "uniform"
        class_, visibility = (
            (memory, BindingVisibility.READ_WRITE) if memory else words.MODES[mode or "inout"]
        )
        slot = BindingSlot(len(self.tree.buffers), type_, count, class_, visibility, name)
        slot.location = self.location(token)
        self.names[name] = buffer = Buffer(slot)
        self.tree.buffers.append(buffer)

    def _skip_separators(self) -> None:
        while self.next.kind == NEWLINE or self.next.text == ";":
            self.take()

    def _block(self, body: Body, loop: Node | None = None) -> Body:
        self.skip_newlines()
        opener = self.expect("{")
        outer, self.body, self.names = self.body, body, self.names.new_child()
        if loop is not None:
            self.names[str(loop.detail)] = loop
        try:
            self._skip_separators()
            while not self.accept("}"):
                if self.next.kind == END:
                    raise Error([]) if self.mistakes else self.error(opener, "this { is never closed")
                try:
                    self._statement()
                    if self.next.kind not in (NEWLINE, END) and self.next.text not in (";", "}"):
                        raise self.expected("the end of the statement")
                except Error as error:
                    self.mistakes += error.diagnostics
                    self._skip_statement()
                self._skip_separators()
        finally:
            self.body, self.names = outer, self.names.parents
        return body

    def _skip_statement(self) -> None:
        depth = 0
        while self.next.kind != END and (depth or (self.next.kind != NEWLINE and self.next.text != "}")):
            depth += {"{": 1, "}": -1}.get(self.take().text, 0)

    def _statement(self) -> None:
        token, following = self.next, self.peek(1)
        if token.text in ("let", "var"):
            self._declaration(self.take())
        elif token.text in ("if", "for", "{"):
            with self.nested():
                {"if": self._if, "for": self._for, "{": self._scope}[token.text](token)
        elif token.text == "return":
            self.make(self.take(), Kind.RETURN, [])
        elif token.text in ("shared", "scratch") and following.kind in ("word", "string"):
            self._binding(MemoryClass(self.take().text))
        elif token.text == "barrier" and following.text == "(":
            self.position += 2
            ordering = _ORDERINGS[self.take().text] if self.next.text in _ORDERINGS else None
            self.expect(")")
            self.make(token, Kind.BARRIER, [], ordering)
        elif token.text in _NOT_HERE and token.text not in self.names:
            raise self.error(token, f"kernels have no {token.text}", _NOT_HERE[token.text])
        elif token.kind == "word" and following.text == "(":
            if self.expression().node.kind is not Kind.ATOMIC:
                raise self.error(token, "this value is never used", "name it with let, or store it")
        elif token.kind in ("word", "string") and token.text not in words.RESERVED:
            self._assignment(token)
        else:
            raise self.expected("a statement")

    def _declaration(self, keyword: Token) -> None:
        token, name = self.next, self.name("a name")
        try:
            type_ = self._type() if self.accept(":") else None
            self.expect("=")
            self.skip_newlines()
            start = len(self.body.nodes)
            value = self.settle(self.expression(), type_ and type_.scalar)
            if type_ not in (None, value.type):
                raise self.error(token, f"{name} is declared {type_}, and its value is {value.type}")
        except Error:
            self.names[name] = None
            raise
        if keyword.text == "var":
            value = self.make(token, Kind.LOOP_CARRIER_INIT, [value], name)
        else:
            if len(self.body.nodes) == start:
                value = self.make(token, Kind.COPY, [value])
            value.name = name
        self.names[name] = value

    def _assignment(self, token: Token) -> None:
        target = self.look_up()
        if isinstance(target, Buffer):
            at = self.element(token, target)
            value = self._assigned(lambda: self.access(at, at.buffer.load_kind))
            self.access(at, target.store_kind, value)
        elif target.kind is Kind.LOOP_CARRIER_INIT:
            value = self._assigned(lambda: self.make(token, Kind.LOOP_CARRIER, [], link=target))
            self.make(token, Kind.LOOP_CARRIER_END, [self.settle(value, target.type)], link=target)
        else:
            hint = "" if target.kind is Kind.FOR_LOOP else "declare it with var"
            raise self.error(token, f"{token.text} cannot change", hint)

    def _assigned(self, read_old: Callable[[], Node]) -> Expr:
        mark = self.next
        if mark.text != "=" and mark.text not in _UPDATES:
            raise self.expected("'=', or an update such as '+='")
        self.take()
        self.skip_newlines()
        if mark.text == "=":
            return self.expression()
        return self.binary(mark, _UPDATES[mark.text], Expr(read_old()), self.expression())

    def _control(self, token: Token, kind: Kind, read_operands: Callable[[], list[Node]]) -> Node:
        """After a mistake in the operands, it goes on to the body, where there may be more."""
        try:
            return self.make(token, kind, read_operands())
        except Error as error:
            while self.next.kind not in (NEWLINE, END) and self.next.text not in ("{", "}"):
                self.take()
            if self.next.text != "{":
                raise
            self.mistakes += error.diagnostics
            return Node(kind)

    def _if(self, token: Token) -> None:
        self.take()
        node = self._control(token, Kind.IF_THEN, lambda: [self.settle(self.expression())])
        node.bodies.append(self._block(Body()))
        after_block = self.position
        self.skip_newlines()
        if not self.accept("else"):
            self.position = after_block
            return
        node.kind = Kind.IF_THEN_ELSE
        node.bodies.append(Body())
        if self.next.text != "if":
            self._block(node.bodies[1])
            return
        outer, self.body = self.body, node.bodies[1]
        try:
            self._statement()
        finally:
            self.body = outer

    def _for(self, token: Token) -> None:
        self.take()
        if self.next.text == "(":
            raise self.expected("the loop's variable", _NOT_HERE["while"])
        name = self.name("the loop's variable")
        self.expect("in")
        node = self._control(token, Kind.FOR_LOOP, self._range)
        node.detail = name
        node.bodies.append(self._block(Body(), node))

    def _range(self) -> list[Node]:
        low = self.expression()
        self.expect("..")
        return self.alike(low, self.expression())

    def _scope(self, token: Token) -> None:
        self.make(token, Kind.BLOCK, []).bodies.append(self._block(Body()))
