"""Cut the integer expressions of a function into fragments.

    %a = or %x, %y;  %b = add %a, %z;  %c = and %x, %y;  %d = sub %b, %c
    =>
    sub(u, v),  sub(add(u, z), v),  sub(add(or(x, y), z), and(x, y)),  and so on

A cut is a set of instructions that hang together under one root, and what they read are its variables.
Every small cut is taken. There are too many large ones, but a large expression seldom simplifies unless
some value reaches its root along two paths. So those paths make the large cuts.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate, combinations
from typing import Final, TypeAlias

from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import IntType
from irnb.ir.values import Const, Value
from irnb.research.discovery.evaluation import OPCODES
from irnb.research.discovery.expressions import SMALL, Expr, Fact, Fragment, literal, variable

_Cut: TypeAlias = frozenset[Instr]

_LARGEST: Final = 16  # operations, as is the next
_REGION: Final = 48
_MAX_TERMS: Final = 40  # with each shared operation written out, as a rule counts them
_MAX_PATHS: Final = 5


def harvest(func: Function, counts: Mapping[str, float]) -> dict[Fragment, float]:
    """Its fragments, with how often each is computed. `counts` are those of its blocks, by name."""
    found: dict[Fragment, float] = {}
    known = KnownBitsAnalysis()
    for block in func.blocks:
        for root in block.instrs if counts.get(block.name) else ():
            for cut in dict.fromkeys(_cuts(root)) if _is_harvested(root) else ():
                if len(cut) <= _LARGEST and (fragment := _fragment(root, cut, known, counts)):
                    found[fragment] = found.get(fragment, 0) + counts[block.name]
    return found


def _is_harvested(instr: Instr) -> bool:
    return instr.op in OPCODES and isinstance(instr.args[-1].type, IntType)


def _operands(instr: Instr) -> list[Instr]:
    return [arg.instr for arg in instr.args if arg.instr is not None and _is_harvested(arg.instr)]


def _cuts(root: Instr) -> Iterator[_Cut]:
    grown = [[root]]
    for cut in grown:
        yield frozenset(cut)
        if len(cut) < SMALL:
            grown += [[*cut, each] for user in cut for each in _operands(user) if each not in cut]
    region = _region(root)
    if len(region) <= SMALL:
        return
    own, inner = _reconvergences(root, region)
    unions = accumulate([*own, *inner], operator.or_) if own or _is_unary(root) else ()
    for paths in (*own, *(a | b for a, b in combinations(own, 2)), *unions):
        yield paths
        yield paths | {each for user in paths for each in _operands(user) if _is_unary(each)}
    yield from (frozenset(region[:size]) for size in (4, 6))


def _region(root: Instr) -> list[Instr]:
    """The nearest instructions under the root, in breadth-first order."""
    region = [root]
    for user in region:
        region += [each for each in dict.fromkeys(_operands(user)) if each not in region]
        if len(region) >= _REGION:
            break
    return region


def _is_unary(instr: Instr) -> bool:
    return sum(not isinstance(arg, Const) for arg in instr.args) == 1


def _reconvergences(root: Instr, region: list[Instr]) -> tuple[list[_Cut], list[_Cut]]:
    """For each value that is read twice, the paths to it: those that part at the root, and the others."""
    users: dict[Value, list[Instr]] = {}
    for instr in region:
        for arg in instr.args:
            users.setdefault(arg, []).append(instr)
    own: list[_Cut] = []
    inner: list[_Cut] = []
    for value, direct in users.items():
        if direct[1:] and not (isinstance(value, Const) and abs(value.signed) <= 1):
            paths = list(dict.fromkeys(direct))
            for instr in paths:
                paths += [each for each in dict.fromkeys(users.get(instr.reg, ())) if each not in paths]
            ways = sum(arg is value or arg.instr in paths for arg in root.args)
            if len(paths) <= _LARGEST:
                (own if ways > 1 else inner).append(frozenset(paths))
    own, inner = (sorted(dict.fromkeys(cuts), key=len)[:_MAX_PATHS] for cuts in (own, inner))
    return own, inner


def _fragment(
    root: Instr, cut: _Cut, known: KnownBitsAnalysis, counts: Mapping[str, float]
) -> Fragment | None:
    """Variables are numbered as they appear, so that equal expressions give equal fragments."""
    made: dict[Value, Expr] = {}
    sizes: Counter[Value] = Counter()
    variables: list[Value] = []

    def convert(value: Value) -> Expr:
        instr, bits = value.instr, value.type.bits
        if value in made:
            return made[value]
        if isinstance(value, Const):
            made[value] = literal(value.bits, bits)
        elif instr is None or instr not in cut:
            made[value] = variable(f"v{len(variables)}", bits)
            variables.append(value)
        else:
            # Little is gained by removing what runs less often than the root, as before its loop.
            is_colder = counts.get(instr.parent.name, 0) < counts[root.parent.name] / 2
            shared = instr is not root and (is_colder or not cut.issuperset(instr.reg.uses))
            made[value] = Expr(
                instr.op.name, bits, tuple(map(convert, instr.args)), instr.flags, shared=shared
            )
            sizes[value] = sum(1 + sizes[arg] for arg in instr.args)
        return made[value]

    expr = convert(root.reg)
    facts = [
        Fact(made[value], bit, literal(mask, value.type.bits))
        for value in variables
        for bit, mask in enumerate((known.of(value).zeros, known.of(value).ones))
        if mask
    ]
    return Fragment(expr, tuple(facts)) if variables and sizes[root.reg] < _MAX_TERMS else None
