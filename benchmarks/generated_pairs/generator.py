"""Random small functions, and for each a second one that is rewritten and perhaps mutated.

Nothing here knows whether a pair is right. Some rewrites are wrong on purpose, and the oracle decides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Final, Literal, TypeAlias

Family: TypeAlias = Literal["arithmetic", "memory", "calls"]
Scope: TypeAlias = dict[str, int]  # the width of each value that may be used

BINARY: Final = "add sub mul and or xor shl lshr ashr udiv sdiv urem srem".split()
EXTREMA: Final = "smin smax umin umax".split()
UNARY: Final = "abs ctlz cttz ctpop freeze".split()
COMPARISONS: Final = "eq ne slt sle sgt sge ult ule ugt uge".split()
_KINDS: Final = (BINARY + EXTREMA, UNARY, COMPARISONS, ["zext", "sext"])
_FLAGS: Final = {
    **dict.fromkeys(("add", "sub", "mul", "shl", "trunc"), ("nsw", "nuw")),
    **dict.fromkeys(("lshr", "ashr", "udiv", "sdiv"), ("exact",)),
    **dict.fromkeys(("ctlz", "cttz"), ("nonzero",)),
    **dict.fromkeys(COMPARISONS, ("samesign",)),
    "or": ("disjoint",),
    "zext": ("nneg",),
    "abs": ("nsw",),
}
_COMMUTED: Final = {
    **{op: op for op in ("add", "mul", "and", "or", "xor", "eq", "ne", *EXTREMA)},
    **{op: op.replace("l", "g") if "l" in op else op.replace("g", "l") for op in COMPARISONS[2:]},
}
_MAY_PROMISE: Final = ("load", "unknown", "helper")
_ON_POINTERS: Final = ("noundef", "nonnull", "dereferenceable(1)", "noalias", "readonly")
_MAX_CHOICES: Final = {"arithmetic": 4, "memory": 1, "calls": 4}


@dataclass(frozen=True, slots=True)
class Promises:
    """Attributes or metadata. A `range` is the half-open interval that an integer is in, and may wrap."""

    words: frozenset[str] = frozenset()
    range: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class Statement:
    """`args` have the widths in `widths`, where a pointer's is 0. A statement without a result has no `bits`.

    An "if" runs one of its `arms`, and then selects as a "select" does. "unknown" calls an external
    function, and "helper" one whose body is a `sub nsw`.
    """

    name: str
    op: str
    bits: int
    args: tuple[str, ...]
    widths: tuple[int, ...]
    flags: frozenset[str] = frozenset()
    promises: Promises = Promises()
    arms: tuple[tuple[Statement, ...], ...] = ()


@dataclass(frozen=True, slots=True)
class Program:
    """One function. Its last statement is a "ret". `promises` go by parameter, and "ret" is the result."""

    family: Family
    is_llvm: bool
    bits: int
    integers: tuple[str, ...]
    pointers: tuple[str, ...]  # parameters, and the global @g
    promises: dict[str, Promises]
    body: tuple[Statement, ...]

    @property
    def params(self) -> list[str]:
        return [name for name in self.integers + self.pointers if name != "@g"]

    def count(self, op: str) -> int:
        return sum(each.op == op for each in flattened(self.body))


def flattened(body: tuple[Statement, ...]) -> Iterator[Statement]:
    for statement in body:
        for arm in statement.arms:
            yield from flattened(arm)
        yield statement


def pair(seed: int) -> tuple[Program, Program, str]:
    """The two functions, and what was mutated: nothing for an even seed."""
    maker = _Maker(Random(seed))
    while True:
        source = target = maker.program()
        for _ in range(3):
            target = maker.edited(target, maker.rewritten) or target
        kinds = ["flag", "operand", "opcode", *(["attribute"] * 2 if source.is_llvm else [])]
        kind = maker.random.choice(kinds) if seed % 2 else ""
        sides: list[Program | None] = [source, target]
        if kind:
            which = maker.random.choice((0, 1, 1))
            sides[which] = maker.mutated((source, target)[which], kind)
        one, other = sides
        if (
            one
            and other
            and one != other
            and max(_choices(one), _choices(other)) <= _MAX_CHOICES[maker.family]
        ):
            return one, other, kind


def _choices(program: Program) -> int:
    """The bits that are left open by freezes and unknown calls. Each doubles the oracle's work."""
    written = program.count("unknown") if program.pointers else 0
    return written + sum(each.bits for each in flattened(program.body) if each.op in ("freeze", "unknown"))


_Edit: TypeAlias = Callable[[Statement, Scope], list[Statement] | None]


class _Maker:
    def __init__(self, random: Random) -> None:
        self.random, self.names = random, 0
        self.family: Family = random.choice(("arithmetic", "arithmetic", "arithmetic", "memory", "calls"))
        self.is_llvm = random.random() < 0.6
        self.bits = random.choice((2, 2, 3, 3, 3, 4) if self.family == "arithmetic" else (1, 1, 2))
        self.integers = ("%x", "%y") if self.family == "arithmetic" else ("%x",)
        self.pointers: tuple[str, ...] = ()
        if self.family == "memory":
            self.pointers = ("%p", random.choice(("%q", "@g")))
        elif self.family == "calls" and self.bits == 1:
            self.pointers = ("@g",)

    def program(self) -> Program:
        scope = dict.fromkeys(self.integers, self.bits)
        body = self.statements(scope, self.random.randint(2, 5), depth=0)
        used = {arg for each in flattened(body) for arg in each.args}
        ending = self.ending([each for each in body if each.bits and each.name not in used])
        promises = {
            name: self.promises(name in self.pointers) for name in (*self.integers, *self.pointers, "ret")
        }
        return Program(
            self.family, self.is_llvm, self.bits, self.integers, self.pointers, promises, (*body, *ending)
        )

    def ending(self, unused: list[Statement]) -> Iterator[Statement]:
        """Every value goes into the result, so that few mutations are in dead code."""
        bits, result = self.bits, ""
        for each in unused:
            value = each.name
            if each.bits != bits:
                op, value = "zext" if each.bits < bits else "trunc", self.name()
                yield Statement(value, op, bits, (each.name,), (each.bits,))
            if result:
                yield (mixed := Statement(self.name(), "xor", bits, (result, value), (bits, bits)))
                value = mixed.name
            result = value
        yield Statement("", "ret", 0, (result or "%x",), (bits,))

    def promises(self, is_pointer: bool = False) -> Promises:
        made = Promises()
        while self.is_llvm and self.random.random() < 0.35:
            made = self.toggled(made, is_pointer)
        return made

    def toggled(self, promises: Promises, is_pointer: bool) -> Promises:
        word = self.random.choice(_ON_POINTERS if is_pointer else ("noundef", "range"))
        if word != "range":
            return replace(promises, words=promises.words ^ {word})
        low, high = self.random.sample(range(1 << self.bits), 2)
        return replace(promises, range=None if promises.range == (low, high) else (low, high))

    def name(self) -> str:
        self.names += 1
        return f"%v{self.names}"

    def operand(self, scope: Scope, bits: int) -> str:
        if not bits:
            return self.random.choice((*self.pointers, *self.pointers, "%local"))
        names, chance = [name for name in scope if scope[name] == bits], self.random.random()
        if names and chance < 0.78:
            return self.random.choice(names + names[-1:] * 2)
        return "poison" if chance > 0.99 else str(self.random.randrange(1 << bits))

    def statements(self, scope: Scope, count: int, depth: int) -> tuple[Statement, ...]:
        made = []
        for _ in range(count):
            made.append(statement := self.statement(scope, depth))
            if statement.bits:
                scope[statement.name] = statement.bits
        return tuple(made)

    def statement(self, scope: Scope, depth: int) -> Statement:
        random, bits = self.random, self.bits
        menu = [(random.choice(BINARY + EXTREMA), bits, [bits, bits])] * 5
        menu += [
            (random.choice(UNARY), bits, [bits]),
            ("freeze", bits, [bits]),
            ("helper", bits, [bits, bits]),
        ]
        menu += [
            (random.choice(("zext", "sext")), bits + 1, [bits]),
            ("store", 0, [0, bits]),
            ("load", bits, [0]),
        ]
        if bits + 1 in scope.values():
            menu += [("trunc", bits, [bits + 1]), (random.choice(BINARY), bits + 1, [bits + 1] * 2)] * 3
        menu += [(random.choice(COMPARISONS), 1, [bits, bits])] * (2 if 1 in scope.values() else 8)
        if 1 in scope.values():
            menu += [("select", bits, [1, bits, bits])] * 4 + [("assume", 0, [1]), ("select", 1, [1, 1, 1])]
            menu += [("if", bits, [1, bits, bits])] * (4 if depth < 2 else 0)
        if self.pointers:
            menu += [("store", 0, [0, bits]), ("load", bits, [0])] * 6 + [("is_null", 1, [0])]
        if self.family == "calls":
            menu += [("unknown", bits, [bits])] * 9
        op, result, widths = random.choice(menu)
        scopes, arms = [scope] * len(widths), []
        if op == "if":
            scopes = [scope, dict(scope), dict(scope)]
            arms = [self.statements(each, random.randint(0, 2), depth + 1) for each in scopes[1:]]
        return Statement(
            self.name(),
            op,
            result,
            tuple(map(self.operand, scopes, widths)),
            tuple(widths),
            frozenset(flag for flag in _FLAGS.get(op, ()) if random.random() < 0.25),
            self.promises() if op in _MAY_PROMISE else Promises(),
            tuple(arms),
        )

    # Changing a function

    def edited(self, program: Program, edit: _Edit) -> Program | None:
        """With the edit made to one statement, or None if it applies to none."""

        def visit(body: tuple[Statement, ...], scope: Scope, chosen: Statement) -> tuple[Statement, ...]:
            made = []
            for each in body:
                arms = tuple(visit(arm, dict(scope), chosen) for arm in each.arms)
                made += (each is chosen and edit(each, scope)) or [replace(each, arms=arms)]
                scope |= {each.name: each.bits} if each.bits else {}
            return tuple(made)

        statements = list(flattened(program.body))
        for chosen in self.random.sample(statements, len(statements)):
            if (body := visit(program.body, dict.fromkeys(self.integers, self.bits), chosen)) != program.body:
                return replace(program, body=body)
        return None

    def rewritten(self, old: Statement, scope: Scope) -> list[Statement] | None:
        bits, args, extra = old.bits, old.args, self.name()
        bare = replace(old, flags=frozenset(), promises=Promises())
        options = [[bare]] if bare != old else []
        if old.op in _COMMUTED:
            options.append([replace(old, op=_COMMUTED[old.op], args=args[::-1])])
        match old.op:
            case "sub":
                negated = replace(bare, name=extra, args=("0", args[1]))
                options.append([negated, replace(bare, op="add", args=(args[0], extra))])
            case "smin" | "smax" | "umin" | "umax":
                test = Statement(extra, old.op[0] + ("lt" if "min" in old.op else "gt"), 1, args, old.widths)
                options.append([test, Statement(old.name, "select", bits, (extra, *args), (1, bits, bits))])
            case "select":
                negated = Statement(extra, "xor", 1, (args[0], "1"), (1, 1))
                options.append([negated, replace(old, args=(extra, args[2], args[1]))])
                frozen = Statement(extra, "freeze", 1, args[:1], (1,))
                options.append([frozen, replace(old, op="if", args=(extra, *args[1:]), arms=((), ()))])
                options.append([replace(old, op="if", arms=((), ()))])
            case "if":
                options.append([*old.arms[0], *old.arms[1], replace(old, op="select", arms=())])
            case "helper":
                options.append([replace(bare, op="sub", flags=frozenset({"nsw"}))])
            case "store":
                options.append(
                    [replace(old, name=extra, args=(args[0], self.operand(scope, self.bits))), old]
                )
            case "load":
                options.append([replace(old, name=extra), old])
                options.append([old, Statement(extra, "store", 0, (args[0], old.name), (0, bits))])
            case "freeze":
                options.append([replace(old, op="or", args=(args[0], "0"), widths=(bits, bits))])
            case "ret":
                options.append(
                    [Statement(extra, "freeze", self.bits, args, old.widths), replace(old, args=(extra,))]
                )
        return self.random.choice(options) if options else None

    def mutated(self, program: Program, kind: str) -> Program | None:
        random = self.random
        if kind == "attribute" and random.random() < 0.7:
            name = random.choice([*program.params, "ret"])
            changed = self.toggled(program.promises[name], name in self.pointers)
            return replace(program, promises=program.promises | {name: changed})

        def mutate(old: Statement, scope: Scope) -> list[Statement] | None:
            if kind == "flag" and old.op in _FLAGS:
                return [replace(old, flags=old.flags ^ {random.choice(_FLAGS[old.op])})]
            if kind == "attribute" and old.op in _MAY_PROMISE:
                return [replace(old, promises=self.toggled(old.promises, is_pointer=False))]
            if kind == "operand":
                args, n = list(old.args), random.randrange(len(old.args))
                args[n] = self.operand(scope, old.widths[n])
                return [replace(old, args=tuple(args))]
            if kind == "opcode" and (alike := next((each for each in _KINDS if old.op in each), None)):
                op = random.choice(alike)
                return [replace(old, op=op, flags=old.flags.intersection(_FLAGS.get(op, ())))]
            return None

        return self.edited(program, mutate)
