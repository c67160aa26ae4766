"""Recursive descent, with precedence climbing for the operators, which bind as Rust's do.

After a mistake it skips to the end of the statement or item, so that the rest is still checked.
Nesting is limited, and chains such as `a + b + c` or `else if`, which may be any length, are loops.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Final

from irnb.frontend.place import syntax as s
from irnb.frontend.place.lexer import KEYWORDS, Words
from irnb.support.diagnostics import Diagnostic, Error, Location, Source, did_you_mean
from irnb.support.tokens import END, Token

_LEVELS = ("||", "&&", "== != < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / %", "as")
_PRECEDENCE: Final = {word: level for level, words in enumerate(_LEVELS, 1) for word in words.split()}
_COMPARISON: Final = _PRECEDENCE["=="]
_ASSIGNMENTS: Final = frozenset("= += -= *= /= %= &= |= ^= <<= >>=".split())
_BLOCK_LIKE: Final = ("{", "if", "while", "loop", "for")
_ITEM_ENDS: Final = ("fn", "struct", "")


def parse(source: Source) -> tuple[s.Program, list[Diagnostic]]:
    parser = _Parser(source)
    return parser.program(), parser.mistakes


class _Parser(Words):
    # Items

    def program(self) -> s.Program:
        program = s.Program()
        while self.next.kind != END:
            start = self.position
            try:
                if self.accept("fn"):
                    program.functions.append(self._function())
                elif self.accept("struct"):
                    program.declared.append(self._struct())
                else:
                    raise self._not_an_item()
            except Error as error:
                self.mistakes += error.diagnostics
                program.unreadable.update(token.text for token in self.tokens[start + 1 : start + 2])
                self.position = start + 1
                while self.next.text not in _ITEM_ENDS:
                    self.take()
        return program

    def _not_an_item(self) -> Error:
        word = self.next.text
        hint = did_you_mean(word, ("fn", "struct"))
        if word == "}":
            hint = "there is one } too many"
        elif word in KEYWORDS or word == "print":
            hint = "statements go inside a function: fn main() { ... }"
        return self.expected(
            "fn or struct", hint or "a function looks like fn twice(x: i32) -> i32 { x * 2 }"
        )

    def _struct(self) -> s.StructSyntax:
        name = self.name("the struct's name")
        self.expect("{")
        fields = []
        for _ in self.listed("}"):
            field = self.name("a field's name")
            self.expect(":")
            type_ = self.type()
            width = self.count("the bitfield's width") if self.accept(":") else None
            fields.append(s.FieldSyntax(self.location(field), field.text, type_, width))
        self.accept(";")
        return s.StructSyntax(self.location(name), name.text, fields)

    def _function(self) -> s.Function:
        name = self.name("the function's name")
        self.expect("(")
        params = [self._parameter() for _ in self.listed(")")]
        result = self.type() if self.accept("->") else None
        if self.next.text != "{":
            raise self.expected("'{'", "" if result else "a result's type comes after ->")
        return s.Function(self.location(name), name.text, params, result, self._block())

    def _mode(self) -> s.Mode:
        return "inout" if self.accept("inout") else "borrow" if self.accept("borrow") else ""

    def _parameter(self) -> s.Variable:
        mode, mutable = self._mode(), self.next.text == "mut"
        if mutable:
            hint = "copy it with let mut, or make it inout to change the caller's"
            self.report(self.take(), "a parameter cannot be mut", hint)
        name = self.name("a parameter's name")
        if not self.accept(":"):
            raise self.expected("':'", "a parameter is written as name: type")
        at = self.location(name)
        return s.Variable(at, name.text, mode or ("let mut" if mutable else "parameter"), self.type())

    # Statements

    def _block(self) -> s.Block:
        opener = self.expect("{")
        block = s.Block(self.location(opener), [], None)
        while not self.accept("}"):
            start, token = self.position, self.next
            if token.text in _ITEM_ENDS:
                hint = "functions and structs cannot be declared inside a function" if token.text else ""
                if not self.mistakes or "never closed" not in self.mistakes[-1].message:
                    self.report(opener, "this { is never closed", hint)
                block.statements.append(s.Broken(block.at))
                break
            try:
                if not self.accept(";"):
                    self._statement(block)
            except Error as error:
                self.mistakes += error.diagnostics
                block.statements.append(self._skip_statement(start))
        block.end = self.location(self.previous)
        return block

    def _statement(self, block: s.Block) -> None:
        start = self.next
        if self.accept("let"):
            block.statements.append(self._let(start))
            self._semicolon()
            return
        # As in Rust, a statement that starts like a block ends with that block.
        block_like = start.text in _BLOCK_LIKE
        value = self._primary(True) if block_like else self._expression()
        if self.next.text == "}":
            block.tail = value
        elif block_like and self.next.text != ";":
            if self.next.text in _PRECEDENCE and self.next.text not in "-*&":
                raise self.expected("a statement", f"put the {start.text} ... before it in parentheses")
            block.statements.append(value)
        else:
            if isinstance(value, s.Name) and self.next.text != ";" and self.next.line == start.line:
                hint = "declare a variable with let: let x: i32 = 0;" if self.next.kind == "word" else ""
                raise self.lacking(start) or self.expected("';'", did_you_mean(start.text, KEYWORDS) or hint)
            self._semicolon()
            block.statements.append(s.Discard(value.at, value))

    def _semicolon(self) -> None:
        last = self.previous
        if self.accept(";") or self.next.text in _ITEM_ENDS:
            return
        if self.next.line == last.line or self.next.kind == "stray":
            raise self.expected("';'")
        after = Location(self.source, last.line, last.column + len(last.text))
        self.mistakes.append(Diagnostic("expected ';' at the end of this statement", after))

    def _let(self, start: Token) -> s.Let:
        mutable = self.accept("mut")
        name = self.name("a variable's name")
        written = self.type() if self.accept(":") else None
        variable = s.Variable(self.location(name), name.text, "let mut" if mutable else "let", written)
        value = self._expression() if self.accept("=") else None
        return s.Let(self.since(start), variable, value)

    def _skip_statement(self, start: int) -> s.Expr:
        """Go past the statement that has a mistake, and give what stands for it."""
        failed, depth = self.position, 0
        self.position = start
        first, name = self.next, self.peek(2 if self.peek(1).text == "mut" else 1)
        while self.next.text not in _ITEM_ENDS and (depth or self.next.text != "}"):
            if self.position > start and self.position >= failed and not depth and self.next.text == "let":
                break
            text = self.take().text
            depth += {"{": 1, "}": -1}.get(text, 0)
            if self.position > failed and not depth:
                if text == ";" and self.peek(1).text != "]":
                    break
                if text == "}" and self.next.line > self.previous.line and self.next.text != "else":
                    break
        broken = s.Broken(self.location(first))
        if first.text in ("let", "const", "var") and name.kind == "word":
            return s.Let(broken.at, s.Variable(self.location(name), name.text, "let mut"), broken)
        return broken

    # Expressions. In a condition, `name {` starts the body, so no struct literal may stand there.

    def _expression(self, structs: bool = True) -> s.Expr:
        start = self.next
        left = self._binary(1, structs)
        if self.next.text not in _ASSIGNMENTS:
            return left
        operator = self.take()
        with self.nested():
            value = self._expression(structs)
        return s.Assign(self.since(start), operator.text[:-1], self.location(operator), left, value)

    def _binary(self, least: int, structs: bool) -> s.Expr:
        start = self.next
        left = self._unary(structs)
        while (level := _PRECEDENCE.get(self.next.text, 0)) >= least:
            operator = self.take()
            if operator.text == "as":
                target = self.type()
                left = s.Cast(self.since(start), left, target)
                continue
            right = self._binary(level + 1, structs)
            left = s.Binary(self.since(start), operator.text, self.location(operator), left, right)
            if level == _COMPARISON == _PRECEDENCE.get(self.next.text):
                raise self.error(self.next, "comparisons cannot be chained", "write a < b && b < c")
        return left

    def _unary(self, structs: bool) -> s.Expr:
        prefixes = []
        while self.next.text in ("-", "!", "~", "*", "&"):
            prefixes.append(self.take())
            if prefixes[-1].text == "&" and self.next.text == "mut":
                hint = "a pointer is &place, and an argument that the callee changes is `inout place`"
                raise self.error(self.next, "there is no &mut", hint)
        value = self._postfix(structs)
        for prefix in reversed(prefixes):
            at = self.since(prefix)
            if prefix.text == "*":
                value = s.Star(at, value)
            elif prefix.text == "&":
                value = s.AddressOf(at, value)
            elif prefix.text == "-" and isinstance(value, s.Number) and _is_positive(value.value):
                value = s.Number(
                    at, -value.value if isinstance(value.value, int) else "-" + value.value, value.suffix
                )
            else:
                value = s.Unary(at, prefix.text, value)
        return value

    def _postfix(self, structs: bool) -> s.Expr:
        start = self.next
        value = self._primary(structs)
        while True:
            if self.accept("."):
                name = self.name("a field's name")
                if self.next.text == "(":
                    raise self.error(name, "the place language has no methods", self._instead_of(name.text))
                value = s.Dot(self.since(start), value, name.text, self.location(name))
            elif self.accept("["):
                low = None if self.next.text == ".." else self._expression()
                if low is not None and self.accept("]"):
                    value = s.Subscript(self.since(start), value, low)
                    continue
                if not self.accept(".."):
                    raise self.expected("']'", "write a[i][j]" if self.next.text == "," else "")
                high = None if self.next.text == "]" else self._expression()
                self.expect("]")
                value = s.Slice(self.since(start), value, low, high)
            else:
                return value

    def _instead_of(self, method: str) -> str:
        """It suggests a call only of a function that exists."""
        if method == "len":
            return "an array's length is in its type"
        if method in s.NUMERIC_FUNCTIONS:
            return f"write {method}({', '.join('xy'[: s.NUMERIC_FUNCTIONS[method]])})"
        declared = (name.text for word, name in pairwise(self.tokens) if word.text == "fn")
        if method == "print" or method in declared:
            return f"write {method}(x)"
        return f"define a function {method}; the built-in ones are print, {', '.join(s.NUMERIC_FUNCTIONS)}"

    def _primary(self, structs: bool) -> s.Expr:
        token, at = self.next, self.location(self.next)
        if token.kind == "number":
            return self.number()
        if token.text == "{":
            return self._block()
        if token.kind == "word" and token.text not in KEYWORDS:
            return self._named(structs)
        if self.accept("true") or self.accept("false"):
            return s.Truth(at, token.text == "true")
        if self.accept("("):
            inner = s.Block(at, [], None) if self.next.text == ")" else self._expression()
            if not self.accept(")"):
                raise self.expected(
                    "')'", "there are no tuples; use a struct" if self.next.text == "," else ""
                )
            return inner
        if self.accept("["):
            return self._array(token)
        if self.accept("if"):
            return self._if(at)
        if self.accept("while"):
            return s.While(at, self._expression(False), self._block())
        if self.accept("loop"):
            return s.While(at, None, self._block())
        if self.accept("for"):
            return self._for(at)
        if self.accept("return"):
            bare = self.next.text in (";", "}", ")", "]", ",")
            with self.nested():
                return s.Return(at, None if bare else self._expression(structs))
        if self.accept("break") or self.accept("continue"):
            if self.next.kind in ("word", "number") and self.next.line == token.line:
                raise self.error(self.next, f"{token.text} takes no value", "assign it to a variable first")
            return s.Jump(at, token.text)
        marker = token.text in ("inout", "borrow")
        raise self.expected("an expression", f"{token.text} marks an argument of a call" if marker else "")

    def _if(self, at: Location) -> s.If:
        first = last = s.If(at, self._expression(False), self._block(), None)
        while self.accept("else"):
            at = self.location(self.next)
            if self.next.text == "{":
                last.otherwise = self._block()
                break
            if not self.accept("if"):
                raise self.expected("'{' or if")
            last.otherwise = s.If(at, self._expression(False), self._block(), None)
            last = last.otherwise
        return first

    def _for(self, at: Location) -> s.For:
        hint = "a for loop counts: for i in 0..n { ... }"
        if self.next.text == "(":
            raise self.expected("the counter's name", hint)
        name = self.name("the counter's name")
        self.expect("in")
        start = self._expression(False)
        if not self.accept(".."):
            raise self.expected("'..'", hint)
        end = self._expression(False)
        return s.For(at, s.Variable(self.location(name), name.text, "counter"), start, end, self._block())

    def _named(self, structs: bool) -> s.Expr:
        name = self.take()
        at = self.location(name)
        if self.next.text == "!" and self.peek(1).text == "(":
            raise self.error(name, "the place language has no macros", "to print a value, write print(x)")
        if self.accept("("):
            arguments = [s.Argument(self._mode(), self._expression()) for _ in self.listed(")")]
            return s.Call(self.since(name), name.text, at, arguments)
        if self.next.text != "{" or not (structs or self.peek(2).text == ":"):
            return s.Name(at, name.text)
        self.take()
        fields = []
        for _ in self.listed("}"):
            field = self.name("a field's name")
            where = self.location(field)
            value = self._expression() if self.accept(":") else s.Name(where, field.text)
            fields.append(s.FieldValue(where, field.text, value))
        return s.StructLiteral(self.since(name), s.TypeName(at, name.text), fields)

    def _array(self, start: Token) -> s.Expr:
        elements: list[s.Expr] = []
        for _ in self.listed("]"):
            elements.append(self._expression())
            if len(elements) == 1 and self.accept(";"):
                length = self.count("the array's length")
                self.expect("]")
                return s.Repeat(self.since(start), elements[0], length)
        return s.ArrayLiteral(self.since(start), elements)


def _is_positive(literal: int | str) -> bool:
    return literal > 0 if isinstance(literal, int) else literal[0] != "-"
