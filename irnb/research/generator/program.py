"""A whole random program: its types, globals and functions, and the inputs to run it on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from random import Random
from typing import Final

from irnb import api
from irnb.ir.module import Module
from irnb.ir.signature import PLAIN, Param, Passing, Signature
from irnb.ir.types import (
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    PTR,
    VOID,
    AggregateType,
    ArrayType,
    IntType,
    Type,
    VectorType,
    array_of,
    byte_type,
    int_type,
    struct_of,
)
from irnb.research.generator.accesses import BUFFER, REACH
from irnb.research.generator.expressions import literal
from irnb.research.generator.numbers import interesting
from irnb.research.generator.statements import UNNAMED_BY_VALUE, Callee, Statements
from irnb.research.generator.vectors import vector_types
from irnb.research.generator.writer import Operand

ENTRY: Final = "test"
_INPUTS = 3


@dataclass(frozen=True, slots=True)
class Generated:
    """`inputs` are argument lists for the function `ENTRY`. `text` has a `run:` line for each."""

    seed: int
    text: str
    inputs: tuple[tuple[object, ...], ...]

    def module(self) -> Module:
        return api.parse(self.text, "ir")


def generate(seed: int, size: int = 100, pointer_size: int = 8) -> Generated:
    """The program of this seed. `size` is about half the number of its instructions."""
    program = _Program(seed).write(size)
    layout = f"layout pointer {pointer_size}, align 8\n" if pointer_size != 8 else ""
    return replace(program, text=layout + program.text)


class _Program:
    """Each program leaves some features out, so that the others meet more often. One in four has vectors."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = random = Random(seed)
        self.integers = [int_type(seed % 64 + 1), random.choice((I32, I64))]
        self.integers += random.sample((I8, I16, I32, I64, int_type(random.randint(1, 64))), 2)
        self.scalars = [
            *self.integers,
            *self.integers,
            F32,
            F64,
            byte_type(random.choice(self.integers).bits),
        ]
        self.uses_memory = random.random() < 0.7
        self.vectors = vector_types(random, self.integers) if seed % 4 == 3 else []
        self.aggregates: list[Type] = []
        self.objects: list[Operand] = []
        self.constants: list[Operand] = []
        self.callees: list[Callee] = []
        self.lines = [f"; seed {seed}"]

    def write(self, size: int) -> Generated:
        random = self.random
        if self.uses_memory:
            self._data()
        helpers = random.choice((0, 0, 1, 1, 2))
        for n in range(helpers):
            self._function(self._helper(f"f{n}"), random.randint(0, size // 4))
        types = [I64, *self.integers, random.choice((F32, F64))]
        self._function(Callee(ENTRY, Signature(tuple(map(Param, types)), I64)), size // (1 + helpers))
        for callee in self.callees:
            if any(f"@{callee.name}.address" in line for line in self.lines):
                self.lines.append(f"global @{callee.name}.address: ptr = @{callee.name}")
        inputs = tuple(tuple(interesting(random, type_).value for type_ in types) for _ in range(_INPUTS))
        self.lines += [f"; run: {ENTRY}({', '.join(map(repr, args))})" for args in inputs]
        return Generated(self.seed, "\n".join(self.lines) + "\n", inputs)

    def _data(self) -> None:
        random = self.random
        for n in range(random.randint(1, 3)):
            members = self.scalars + [type_ for type_ in self.aggregates if type_.leaves <= 4] * 4
            members += self.vectors
            made: Type = array_of(random.choice(members), random.randint(1, 4))
            if random.random() < 0.6:
                fields = random.choices(members, k=random.randint(1, 4))
                made = struct_of(fields, f"S{n}", "abcd"[: len(fields)], random.random() < 0.15)
                self.lines.append(made.declaration())
            self.aggregates.append(made)
        self.lines += ['const @format = "%ld %d\\n"', "extern func @printf(ptr, ...) -> i32"]
        self.lines.append(f"global @buffer: {BUFFER} = {self._initializer(BUFFER)}")
        for n in range(random.randint(0, 2)):
            type_ = random.choice([*self.aggregates, *self.scalars[:2], *self.vectors])
            kind = random.choice(("global", "internal global", "const"))
            self.lines.append(f"{kind} @g{n}: {type_} = {self._initializer(type_)}")
            (self.constants if kind == "const" else self.objects).append(Operand(f"(*@g{n}: {type_})", type_))

    def _initializer(self, type_: Type) -> str:
        if not isinstance(type_, AggregateType):
            return str(interesting(self.random, type_))
        members = ", ".join(self._initializer(type_.member(n)) for n in range(len(type_)))
        if isinstance(type_, VectorType):
            return f"<{members}>"
        return f"[{members}]" if isinstance(type_, ArrayType) else f"{{{members}}}"

    def _helper(self, name: str) -> Callee:
        random = self.random
        recurses, many = random.random() < 0.2, random.random() < 0.25
        types = self.scalars + [F32, F64] * random.choice((0, 6) if many else (0,))
        types += self.vectors
        if self.uses_memory:
            types += [PTR, PTR, *self.aggregates]
        params = [Param(I32 if recurses else random.choice(self.integers))]
        params += [
            self._param(random.choice(types)) for _ in range(random.randint(*(7, 14) if many else (0, 3)))
        ]
        unnamed: list[Type] = []
        if not recurses and random.random() < 0.12:
            unnamed = random.choices((I32, I64, F64), k=random.randint(1, 12))
        result = random.choice([I64, I64, VOID, *self.scalars, *self.aggregates * 2, *self.vectors])
        return Callee(name, Signature(tuple(params), result, bool(unnamed)), tuple(unnamed), recurses)

    def _param(self, type_: Type) -> Param:
        if self.random.random() < 0.3:
            if type_ is PTR:
                return Param(PTR, Passing(byval=REACH))
            if type_ in (I8, I16):
                return Param(type_, Passing("signext" if self.random.random() < 0.5 else "zeroext"))
            if isinstance(type_, AggregateType) and self.uses_memory:
                return Param(PTR, PLAIN, "inout", type_)
        return Param(type_)

    def _function(self, callee: Callee, room: int) -> None:
        random, signature = self.random, callee.signature
        body = Statements(random, random.random() < 0.4, self.integers)
        body.callees, body.uses_memory = self.callees[:], self.uses_memory
        body.objects, body.constants = self.objects[:], self.constants
        body.buffers = [Operand("@buffer", PTR)] if self.uses_memory else []
        body.vector_types = self.vectors
        params = self._prologue(body, callee)
        body.statements(room // 2)
        if self.callees:
            body.keep(body.call(self.callees[-1]))
        body.statements(room // 2)
        self._epilogue(body, callee)
        attributes = "" if callee.name == ENTRY else random.choice(("", "internal ", "noinline ", "inline "))
        returns = "" if signature.result is VOID else f" -> {signature.result}"
        self.lines += ["", f"{attributes}func @{callee.name}({', '.join(params)}){returns} {{"]
        self.lines += [*body.declarations, *body.lines(), "}"]
        self.callees.append(replace(callee, cost=body.cost * (4 if callee.recurses else 1)))

    def _prologue(self, body: Statements, callee: Callee) -> list[str]:
        """Make the variables, and give the text of the parameters."""
        random, params = self.random, []
        for n, param in enumerate(callee.signature.params):
            if param.mode:
                params.append(f"inout $a{n}: {param.pointee}")
                body.objects.append(Operand(f"$a{n}", param.pointee))
            else:
                params.append(f"%a{n}: {param.type} {param.passing}".rstrip())
                body.temporaries.append(Operand(f"%a{n}", param.type))
        if callee.unnamed:
            params.append("...")
            rest = body.local(BUFFER)
            body.effect("va_start", rest)
            for position, type_ in enumerate(callee.unnamed):
                if body.chance(0.1):
                    rest, before = body.local(BUFFER), rest
                    body.effect("va_copy", rest, before)
                if position == UNNAMED_BY_VALUE:
                    value = body.compute(type_, "load", body.compute(PTR, "va_byval", rest, 8, 16))
                else:
                    value = body.compute(type_, "va_arg", rest)
                body.temporaries.append(value)
        given = body.temporaries[:]
        body.assign(body.digest, literal(I64, 0))
        if callee.name != ENTRY:
            for value in given:
                body.observe(value)
        if self.uses_memory:
            for _ in range(random.randint(0, 2)):
                body.objects.append(
                    body.new_object(random.choice([*self.aggregates * 3, *self.scalars, *self.vectors * 2]))
                )
            if body.chance(0.5):
                body.new_buffer()
        types = [*self.scalars, I1]
        if self.uses_memory:
            types += [PTR, *(t for t in self.aggregates if t.leaves < 5)]
        count = random.randint(2, 4) if callee.name == ENTRY else random.randint(1, 2)
        body.variables = [body.declare(body.anything(type_)) for type_ in random.choices(types, k=count)]
        if self.vectors:
            body.variables += [body.declare(body.anything(type_)) for type_ in random.sample(self.vectors, 2)]
        if callee.name == ENTRY and body.chance(0.12):  # more than any target has registers for
            type_, opcode = random.choice(((self.integers[0], "mul"), (I64, "mul"), (F64, "fadd")))
            for _ in range(random.randint(16, 36)):
                body.variables.append(body.declare(body.compute(type_, opcode, *body.pair(type_, 0))))
        return params

    def _epilogue(self, body: Statements, callee: Callee) -> None:
        result = callee.signature.result
        for variable in body.variables:
            body.observe(body.held[variable])
        for place in body.objects:
            part = body.part(place)
            body.observe(body.compute(part.type, "place_read", part))
        for buffer in body.buffers:
            if callee.name == ENTRY or buffer.text != "@buffer":
                base = buffer.text if buffer.text.startswith("$") else f"(*{buffer}: {BUFFER})"
                for n in range(3):
                    body.observe(body.compute(I64, "place_read", f"{base}[{n}]"))
        if self.uses_memory and not isinstance(result, IntType):
            body.effect("store", "@buffer", body.held[body.digest])
        if callee.recurses:
            again, done = body.label("again"), body.label("done")
            body.branch(body.compute(I1, "sgt", "%a0", 0), again, done)
            with body.scope():
                body.enter(again)
                inner = body.call(callee, body.compute(I32, "sub", "%a0", 1))
                if body.chance(0.5):
                    body.effect("ret", *([inner] if inner is not None else []))
                else:
                    body.keep(inner)
                    body.jump(done)
            body.enter(done)
        body.effect("ret", *([] if result is VOID else [body.result(result)]))
