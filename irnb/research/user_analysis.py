"""`irnb.dataflow`: a user's analysis, solved round by round as textbooks do, with every round kept."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr
from irnb.support.diagnostics import Error
from irnb.support.names import spell
from irnb.support.users_code import users_code

Fact = TypeVar("Fact")
_NOT_GIVEN = object()


@dataclass(frozen=True, slots=True)
class Round(Generic[Fact]):
    """The facts just `before` and just `after` each block and instruction, in program order."""

    before: dict[Block | Instr, Fact]
    after: dict[Block | Instr, Fact]


@dataclass(frozen=True, slots=True)
class Facts(Generic[Fact]):
    """`before` and `after` are the fixed point: the last of `rounds`, which changed nothing."""

    function: Function
    name: str
    backward: bool
    rounds: list[Round[Fact]]

    @property
    def before(self) -> dict[Block | Instr, Fact]:
        return self.rounds[-1].before

    @property
    def after(self) -> dict[Block | Instr, Fact]:
        return self.rounds[-1].after

    def __repr__(self) -> str:
        lines = [f"{self.name} of @{spell(self.function.name)}, after {len(self.rounds)} rounds"]
        for block in self.function.blocks:
            if block in self.before:
                lines.append(
                    f"{block}: in {format_fact(self.before[block])}, out {format_fact(self.after[block])}"
                )
        return "\n".join(lines)


def dataflow(
    function: Function,
    transfer: Callable[[Instr, Fact], Fact],
    *,
    bottom: Fact | object = frozenset(),
    join: Callable[[Fact, Fact], Fact] = operator.or_,
    boundary: Fact | object = _NOT_GIVEN,
    backward: bool = False,
    edge: Callable[[Block, Block, Fact], Fact] | None = None,
    max_rounds: int = 100,
) -> Facts[Fact]:
    """Solve a dataflow problem. `transfer(instr, fact)` gives the fact on the other side of it.

    The lattice is `bottom` and `join`: by default, sets and their union. `boundary` holds at the
    entry, or at the exits if `backward`. `edge(pred, succ, fact)` is where phis read their inputs.
    """
    if not isinstance(function, Function) or function.is_external:
        raise Error("dataflow takes a function that has a body", hint="take one from a module, as m['f']")
    if function.form is Form.SEA:
        raise Error("floating instructions have no order to follow", hint='run the pass "gcm" first')
    if not isinstance(max_rounds, int):
        raise Error(f"max_rounds must be a whole number, not {max_rounds!r}")
    least, name = cast("Fact", bottom), getattr(transfer, "__name__", "").strip("<>") or "facts"
    start = least if boundary is _NOT_GIVEN else cast("Fact", boundary)
    order = reverse_postorder(function)[:: -1 if backward else 1]
    leaving: dict[Block | Instr, Fact] = dict.fromkeys(order, least)
    rounds: list[Round[Fact]] = []

    def call(callback: Callable[..., Fact], *args: object) -> Fact:
        """Facts are copied first, so that a callback may change a set or a dict in place."""
        with users_code(callback, f"the analysis {name}, in {block}"):
            result = callback(*(arg if isinstance(arg, Block | Instr) else copy.copy(arg) for arg in args))
            if result is None and None not in (least, start):
                raise Error("it gave None for a fact", hint="is a return missing?")
        return result

    while len(rounds) < max_rounds:
        leaving = dict(leaving)
        entering: dict[Block | Instr, Fact] = {}
        for block in order:
            sources = [each for each in (block.succs if backward else block.preds) if each in leaving]
            fact = least if sources else start
            for number, source in enumerate(sources):
                given = leaving[source]
                if edge is not None:
                    given = call(edge, *((block, source) if backward else (source, block)), given)
                fact = call(join, fact, given) if number else given
            entering[block] = fact
            for instr in block.instrs[:: -1 if backward else 1]:
                entering[instr] = fact
                leaving[instr] = fact = call(transfer, instr, fact)
            leaving[block] = fact
        rounds.append(Round(leaving, entering) if backward else Round(entering, leaving))
        now, then = rounds[-1], rounds[-2] if rounds[1:] else Round({}, {})
        moving = [
            block
            for block in order
            if block not in then.before
            or (now.before[block], now.after[block]) != (then.before[block], then.after[block])
        ]
        if not moving:
            return Facts(function, name, backward, rounds)
    where = f", in {moving[0]}" if rounds else ""
    hint = "is the transfer function monotone, and the lattice of finite height? If so, raise max_rounds"
    raise Error(f"the analysis {name} still changes after {max_rounds} rounds{where}", hint=hint)


def format_fact(fact: object) -> str:
    """Sets in a fixed order, and instructions by their registers."""
    if isinstance(fact, set | frozenset):
        return "{" + ", ".join(sorted(map(format_fact, fact))) + "}"
    if isinstance(fact, Mapping):
        return "{" + ", ".join(sorted(f"{format_fact(k)}: {format_fact(v)}" for k, v in fact.items())) + "}"
    if isinstance(fact, Instr) and fact.result is not None:
        return f"{fact.result} in {fact.block}"
    return str(fact)
