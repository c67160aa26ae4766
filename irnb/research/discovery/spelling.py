"""Write a rewrite in the rule language."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import Final

from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.values import to_signed
from irnb.research.discovery.expressions import CASTS, INSTRUCTION, Expr, Fact, Rewrite, apply, cost, literal
from irnb.rules.syntax import read_rules
from irnb.support.diagnostics import Error, Source

_INFIX: Final = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "shl": "<<"}
_RELATIONS: Final = {"eq": "==", "ne": "!="}


class Typing(Enum):
    """How much a rule says about types, from least to most."""

    LOOSE = auto()  # only what the replacement needs
    ALIKE = auto()  # any widths, but terms that had the same width still have
    EXACT = auto()


def spell(rewrite: Rewrite, typing: Typing, single: Sequence[Expr] = ()) -> str:
    """The operations in `single` must have one use. Types that the reader can infer are left out."""
    roots = [rewrite.left, rewrite.right, *rewrite.tests, *(fact.mask for fact in rewrite.facts)]
    nodes = dict.fromkeys(node for root in roots for node in root.nodes())
    typed = [node for node in nodes if node.name or node.op in (*CASTS, "select")]
    wanted = _open_types(_Writer(rewrite, typing, single, typed).text())
    for node in reversed(typed):
        fewer = [each for each in typed if each != node]
        count = _open_types(_Writer(rewrite, typing, single, fewer).text())
        if count is not None and (count == wanted or typing is Typing.LOOSE):
            typed = fewer
    return _Writer(rewrite, typing, single, typed).text()


def _open_types(text: str) -> int | None:
    try:
        (rule,) = read_rules(Source("rule", text))
    except Error:
        return None
    return sum(sort.fixed is None for sort in rule.sorts)


def with_usual_names(rewrite: Rewrite) -> Rewrite:
    """Variables become x, y, z and so on, and symbols A, B and so on, or C for a single one."""
    leaves = _in_reading_order(rewrite.left)
    variables, symbols = ([each for each in leaves if each.op == kind] for kind in ("variable", "symbol"))
    names = zip(variables, [*"xyzuvwabcdefghij", *(f"x{n}" for n in range(len(variables)))], strict=False)
    capitals = zip(symbols, "ABCDEFGH" if symbols[1:] else "C", strict=False)
    return rewrite.replaced({old: old._replace(name=name) for old, name in (*names, *capitals)})


def _in_reading_order(root: Expr) -> list[Expr]:
    return list(dict.fromkeys([root, *(node for arg in root.args for node in _in_reading_order(arg))]))


def must_die(rewrite: Rewrite, target: Target) -> list[Expr]:
    """Enough operations that the rule costs nothing, wherever nothing else reads them."""
    old, new = rewrite.left.operations(), rewrite.right.operations()
    reads = Counter(arg for node in old for arg in node.args)
    needed, dying = cost(set(new) - set(old), target) // INSTRUCTION, [rewrite.left]
    for node in old[1:]:
        is_free = not node.shared and node not in new and all(u in dying for u in old if node in u.args)
        if is_free and cost(dying, target) // INSTRUCTION < needed:
            dying.append(node)
    return [node for node in dying if reads[node] == 1]


class _Writer:
    def __init__(
        self, rewrite: Rewrite, typing: Typing, single: Sequence[Expr], typed: Collection[Expr]
    ) -> None:
        self.rewrite, self.single, self.typed = rewrite, single, set(typed)
        left = _in_reading_order(rewrite.left)
        # An operation of the pattern gets a name if anything mentions it again.
        others = [rewrite.right, *rewrite.tests, *(fact.mask for fact in rewrite.facts)]
        users = {node for root in (rewrite.left, *others) for node in root.operations()}
        mentions = Counter([rewrite.right, *single, *(arg for user in users for arg in user.args)])
        named = [node for node in left if node.args and mentions[node] > 1]
        self.names = {node: f"t{n}" if named[1:] else "t" for n, node in enumerate(named, 1)}
        widths = dict.fromkeys(node.bits for node in left if node.bits > 1 and typing is not Typing.EXACT)
        self.types = dict(zip(widths, "TUVWXYZ", strict=False))
        self.written: set[Expr] = set()

    def text(self) -> str:
        rewrite = self.rewrite
        text = f"{self._term(rewrite.left)} => {self._term(rewrite.right)}"
        conditions = [*map(self._test, rewrite.tests), *map(self._fact, rewrite.facts)]
        conditions += [f"one_use({self.names[node]})" for node in self.single]
        return f"{text} if {' and '.join(conditions)}" if conditions else text

    def _test(self, test: Expr) -> str:
        if test.op not in _RELATIONS:
            return self._term(test)
        return f" {_RELATIONS[test.op]} ".join(map(self._term, test.args))

    def _fact(self, fact: Fact) -> str:
        if fact.mask.op == "int_min" and fact.mask.args[0].bits == fact.subject.bits:
            return f"{'negative' if fact.bit else 'nonneg'}({fact.subject.name})"
        return f"known_{'one' if fact.bit else 'zero'}({fact.subject.name}, {self._term(fact.mask)})"

    def _term(self, node: Expr, in_brackets: bool = False) -> str:
        is_first = node not in self.written
        self.written.add(node)
        if node in self.names and not is_first:
            return self.names[node]
        text = self._untyped(node, in_brackets)
        if node in self.typed and (is_first or not node.name):
            text += f": {self.types.get(node.bits, f'i{node.bits}')}"
        return f"{self.names[node]} = {text}" if node in self.names else text

    def _untyped(self, node: Expr, in_brackets: bool) -> str:
        if node.op == "literal":
            return _number(node)
        if not node.args:
            return node.name
        if node.op in _INFIX and node.is_constant() and node not in self.rewrite.left.nodes():
            a, b = (self._term(arg, in_brackets=True) for arg in node.args)
            if node.op == "xor" and node.args[1] == literal(-1, node.bits):
                return f"~{a}"
            if node.op == "sub" and b == "-1":
                return self._untyped(apply("add", node.args[0], literal(1, node.bits)), in_brackets)
            if node.op == "sub" and a in ("0", "-1"):
                return f"-{b}" if a == "0" else f"~{b}"
            return f"({a} {_INFIX[node.op]} {b})" if in_brackets else f"{a} {_INFIX[node.op]} {b}"
        return f"{node.op}{ops.spell_flags(node.flags)}({', '.join(map(self._term, node.args))})"


def _number(node: Expr) -> str:
    if node.bits == 1:
        return "true" if node.value else "false"
    signed = to_signed(node.value, node.bits)
    return str(signed) if abs(signed) < 1 << 16 else hex(signed)
