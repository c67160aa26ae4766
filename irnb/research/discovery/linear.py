"""Simplify sums of bitwise terms, which are too large for enumeration.

    a + (x | y) + b - (x & y)
    =>
    a + (x ^ y) + b

Every bit of a bitwise term is the same function of the variables' bits. So the term is a sum of
conjunctions in just one way, as x | y is x + y - (x & y), and two sums are equal if they have the same
coefficient for each conjunction. This follows Reichenwallner and Meerwald-Stadler's SiMBA (2022).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import product
from typing import Final, TypeAlias

from irnb.ir.values import to_signed
from irnb.research.discovery.expressions import Expr, apply, literal, variable

_Sum: TypeAlias = dict[Expr, int]  # the coefficient of each term. That of the literal -1 gives the constant
_Coefficients: TypeAlias = tuple[int, ...]  # of each conjunction, whose atoms are the bits of the index

_BITWISE: Final = {"and": int.__and__, "or": int.__or__, "xor": int.__xor__}
_MAX_OPERATIONS: Final = {1: 1, 2: 2, 3: 4, 4: 3}  # in a new bitwise term, by its number of atoms


def simplify_sum(root: Expr) -> Expr:
    """An equal expression. Terms that have atoms in common are replaced together, by fewer if possible."""
    ones, terms = literal(-1, root.bits), Counter[Expr]()
    _collect(root, 1, terms)
    result = Counter({ones: terms.pop(ones, 0)})
    for atoms, group in _groups(terms):
        group[ones] = result.pop(ones, 0)
        options = [_tidied(each, root.bits) for each in (group, *_equal_sums(group, atoms))]
        shortest = min(options, key=_length)
        result.update(shortest)
    return _written(_tidied(result, root.bits), root.bits)


def _collect(node: Expr, factor: int, terms: Counter[Expr]) -> None:
    ones = literal(-1, node.bits)
    match node.op, node.args:
        case "literal", _:
            terms[ones] -= factor * node.value
        case "add" | "sub", (a, b):
            _collect(a, factor, terms)
            _collect(b, factor if node.op == "add" else -factor, terms)
        case "mul", (a, Expr("literal", value=value)):
            _collect(a, factor * value, terms)
        case "shl", (a, Expr("literal", value=value)) if value < node.bits:
            _collect(a, factor << value, terms)
        case "xor", (a, b) if b == ones and a.op not in _BITWISE:
            _collect(a, -factor, terms)
            terms[ones] += factor
        case _:
            terms[node] += factor


def _atoms(term: Expr) -> list[Expr]:
    if term.op in _BITWISE:
        return list(dict.fromkeys(atom for arg in term.args for atom in _atoms(arg)))
    return [] if term == literal(-1, term.bits) else [term]


def _groups(terms: _Sum) -> list[tuple[list[Expr], _Sum]]:
    groups: list[tuple[list[Expr], _Sum]] = []
    for term, factor in terms.items():
        atoms, group = _atoms(term), {term: factor}
        for other in [each for each in groups if set(each[0]) & set(atoms)]:
            groups.remove(other)
            atoms, group = list(dict.fromkeys(other[0] + atoms)), other[1] | group
        groups.append((atoms, group))
    return groups


def _truth_table(term: Expr, atoms: Sequence[Expr]) -> int:
    """Bit n is the term's value where the atoms are the bits of n."""
    if term.op in _BITWISE:
        return _BITWISE[term.op](*(_truth_table(arg, atoms) for arg in term.args))
    rows = range(1 << len(atoms))
    return sum(1 << n for n in rows if term not in atoms or n >> atoms.index(term) & 1)


def _coefficients(table: int, count: int) -> _Coefficients:
    """The Möbius transform of a truth table."""
    row = [table >> n & 1 for n in range(1 << count)]
    for atom, n in product(range(count), range(1 << count)):
        if n >> atom & 1:
            row[n] -= row[n ^ 1 << atom]
    return tuple(row)


@cache
def _shortest_terms(count: int, bits: int) -> tuple[list[Expr], dict[Expr, _Coefficients]]:
    """Some variables, and the shortest term for each bitwise function of them that has a short one."""
    atoms = [variable(f"atom{n}", bits) for n in range(count)]
    levels = [{_truth_table(each, atoms): each for each in (*atoms, literal(-1, bits))}]
    known = dict(levels[0])
    for size in range(_MAX_OPERATIONS[count]):
        levels.append({})
        for part, (op, meaning) in product(range(size, -1, -1), _BITWISE.items()):
            for (a, first), (b, second) in product(levels[part].items(), levels[size - part].items()):
                if (table := meaning(a, b)) not in known:
                    known[table] = levels[-1][table] = apply(op, first, second)
    return atoms, {term: _coefficients(table, count) for table, term in known.items() if table and term.args}


def _equal_sums(group: _Sum, atoms: list[Expr]) -> Iterator[_Sum]:
    """Those that have at most two bitwise terms, beside multiples of the atoms and a constant."""
    if len(atoms) not in _MAX_OPERATIONS or not any(term.op in _BITWISE for term in group):
        return
    bits, count = atoms[0].bits, len(atoms)
    rows = [[factor * n for n in _coefficients(_truth_table(t, atoms), count)] for t, factor in group.items()]
    wanted = [to_signed(sum(column) % (1 << bits), bits) for column in zip(*rows, strict=True)]
    plain = {0: literal(-1, bits), **{1 << n: atom for n, atom in enumerate(atoms)}}
    mixed = [n for n in range(1 << count) if n not in plain]
    names, table = _shortest_terms(count, bits)
    factors = sorted({sign * n for n in (1, *wanted) if n for sign in (1, -1)}, key=abs)[:8]
    # What each choice of one term, or of none, adds to the conjunctions of several atoms.
    choices: dict[_Coefficients, list[_Sum]] = {(0,) * len(mixed): [{}]}
    for (term, row), factor in product(table.items(), factors):
        choices.setdefault(tuple([factor * row[n] for n in mixed]), []).append({term: factor})

    def completed(chosen: _Sum) -> _Sum:
        rest = {
            t: wanted[n] - sum(k * table[each][n] for each, k in chosen.items()) for n, t in plain.items()
        }
        return chosen | {term: factor for term, factor in rest.items() if factor}

    found = [
        completed(first | second)
        for part, firsts in choices.items()
        for second in choices.get(tuple([wanted[n] - k for n, k in zip(mixed, part, strict=True)]), ())
        for first in (firsts[:1] if count > 3 else firsts[:4])
        if first.keys().isdisjoint(second)
    ]
    renaming = dict(zip(names, atoms, strict=True))
    for best in sorted(found, key=_length)[:4]:
        yield {term.replaced(renaming) if term in table else term: factor for term, factor in best.items()}


def _tidied(terms: _Sum, bits: int) -> _Sum:
    """With one constant, and with coefficients that are signed and not zero."""
    merged = Counter[Expr]()
    for term, factor in terms.items():
        if term.op == "literal":
            _collect(term, factor, merged)
        else:
            merged[term] += factor
    return {term: to_signed(n % (1 << bits), bits) for term, n in merged.items() if n % (1 << bits)}


def _length(terms: _Sum) -> int:
    """About twice the number of operations that the sum takes."""
    scaled = {abs(factor) for term, factor in terms.items() if term.op != "literal"} - {1}
    return sum(term.size() + 1 for term in terms) + 2 * len(scaled)


def _written(terms: _Sum, bits: int) -> Expr:
    """Terms whose coefficients have the same magnitude are added up before they are multiplied."""
    constant = literal(-terms.pop(literal(-1, bits), 0), bits)
    parts: list[tuple[Expr, int]] = []
    for scale in sorted({abs(factor) for factor in terms.values()}):
        alike = [(term, factor) for term, factor in terms.items() if abs(factor) == scale]
        if scale == 1:
            parts += alike
            continue
        sign = 1 if any(factor > 0 for _, factor in alike) else -1
        total = _added([(term, sign * factor) for term, factor in alike])
        op, operand = ("shl", scale.bit_length() - 1) if scale.bit_count() == 1 else ("mul", scale)
        parts.append((apply(op, total, literal(operand, bits)), sign))
    if constant.value or all(sign < 0 for _, sign in parts):
        parts.append((constant, 1))
    return _added(parts)


def _added(parts: list[tuple[Expr, int]]) -> Expr:
    """The sum or difference of the parts, of which one at least must be positive."""
    first = next(part for part in parts if part[1] > 0)
    rest = [part for part in parts if part is not first]
    return reduce(lambda total, part: apply("add" if part[1] > 0 else "sub", total, part[0]), rest, first[0])
