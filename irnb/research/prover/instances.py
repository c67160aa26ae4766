"""A rule at particular types and constants, as two functions that the interpreter can run."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.layout import Layout
from irnb.ir.module import Module
from irnb.ir.origin.source_types import plain
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.semantics.meaning import Datum, all_poison, constant_of, datum_of
from irnb.ir.signature import Param, Signature
from irnb.ir.types import F32, F64, I1, I32, PTR, ByteType, Type, byte_type, int_type
from irnb.ir.values import TRUE, Value, const_bits, poison
from irnb.research.behaviour.nondeterminism import Chooser
from irnb.research.behaviour.outcome import Outcome, is_determined, stopped
from irnb.research.counterexample import Counterexample
from irnb.research.generator.numbers import interesting
from irnb.research.prover.replay import confirm, visible
from irnb.rules.facts import Computation
from irnb.rules.matcher import RuleSet
from irnb.rules.terms import (
    TYPE_CHECKS,
    Apply,
    Helper,
    Junction,
    Literal,
    Name,
    Rule,
    Sort,
    Term,
    Typing,
    UseTest,
)
from irnb.runtime import engines
from irnb.runtime.process import Limits, World
from irnb.support.diagnostics import Error, Trap

FUNCTION = "rule"
_MAX_TYPINGS = 50_000


@dataclass(frozen=True, slots=True)
class Instance:
    """`types` has one for each of the rule's sorts."""

    rule: Rule
    types: Typing
    pointer_bits: int = 64

    def __str__(self) -> str:
        types = self.rule.describe(self.types)
        return f"{types} with 32-bit pointers" if self.pointer_bits == 32 else types

    def type_of(self, term: Term) -> Type:
        sort: Sort = term.sort
        return sort.fixed or self.types[self.rule.sorts.index(sort)]

    @property
    def names(self) -> dict[str, Name]:
        return {term.name: term for term in self.rule.left.walk() if isinstance(term, Name)}

    def on_bytes(self) -> Instance:
        """An instance whose proof covers this one: it has bytes for the fields that are only moved."""
        moved = _moved_sorts(self.rule)
        types = zip(self.rule.sorts, self.types, strict=True)
        return replace(self, types=tuple(byte_type(t.bits) if sort in moved else t for sort, t in types))

    def is_possible(self) -> bool:
        """Whether every literal and field fits, and every cast goes the right way."""
        rule = self.rule
        added = [term for root in (rule.right, *rule.conditions) for term in root.walk()]
        added = [term for term in added if not (isinstance(term, Apply) and term.in_pattern)]
        return all(self._fits(term, is_matched=True) for term in rule.left.walk()) and all(
            self._fits(term, is_matched=False) for term in added
        )

    def _fits(self, term: Term, is_matched: bool) -> bool:
        if not isinstance(term, Apply):
            return not isinstance(term, Literal) or term.at(self.type_of(term)) is not None
        source, result = self.type_of(term.args[0]), self.type_of(term)
        if is_matched and term.op in (ops.BITEXTRACT, ops.BITINSERT):
            field = result if term.op is ops.BITEXTRACT else self.type_of(term.args[1])
            return (self.pointer_bits if field is PTR else field.bits) <= source.bits
        if term.op not in TYPE_CHECKS or TYPE_CHECKS[term.op](source, result):
            return True
        other = result if source is PTR else source if result is PTR else None
        return is_matched and isinstance(other, ByteType) and other.bits == self.pointer_bits


def instances(rule: Rule, widths: Sequence[int]) -> list[Instance]:
    """Those at which the rule can match. The first are the best for a counterexample."""
    named = [sort.fixed.bits for sort in rule.sorts if sort.fixed and sort.fixed is not PTR]
    ordered = sorted({*widths, *(w for w in named if w > 1)}, key=lambda width: (width < 8, width))
    everything = [*map(int_type, ordered), F32, F64, *map(byte_type, ordered), PTR]
    offsets, raw = _offset_sorts(rule), _raw_sorts(rule)
    choices: list[list[Type]] = []
    for sort in rule.sorts:
        fitting = [t for t in everything if isinstance(t, sort.kinds) and not (t is PTR and sort in raw)]
        choices.append([sort.fixed or I32] if sort.fixed or sort in offsets else fitting)
    if math.prod(map(len, choices)) > _MAX_TYPINGS:
        raise Error(
            f"{rule.name} leaves too many types open to check", rule.location, "name some, as in x: i32"
        )
    has_pointer = any(term.sort.fixed is PTR for term in rule.right.walk())
    found = [
        Instance(rule, types, pointer_bits)
        for types in itertools.product(*choices)
        for pointer_bits in ((64, 32) if has_pointer or PTR in types else (64,))
    ]
    return sorted(filter(Instance.is_possible, found), key=lambda each: each.pointer_bits == 32)


def _offset_sorts(rule: Rule) -> set[Sort]:
    """Those of bit offsets and nothing else. Unless the rule names another type, they are i32."""
    fields = [t for t in rule.left.walk() if isinstance(t, Apply) and t.op in (ops.BITEXTRACT, ops.BITINSERT)]
    within = {term for field in fields for term in field.args[-1].walk()}
    others = {term.sort for term in rule.left.walk() if term not in within}
    return {field.args[-1].sort for field in fields} - others


def _raw_sorts(rule: Rule) -> set[Sort]:
    """Those that are turned into bits. A pointer loses its object there, so it is tried only if named."""
    terms = [term for root in (rule.left, rule.right) for term in root.walk() if isinstance(term, Apply)]
    casts = [term for term in terms if term.op in (ops.BITCAST, ops.BITEXTRACT, ops.BITINSERT)]
    return {each.sort for cast in casts for each in (cast, *cast.args)}


def _moved_sorts(rule: Rule) -> set[Sort]:
    """Those of fields that the rule only inserts, or only extracts as its result.

    An integer or float that is inserted is a special case of bytes. One that is extracted is made
    from bytes, in a way that keeps refinement. A NaN that is inserted twice may differ, though.
    """
    left, right = rule.left, rule.right
    terms = [term for root in (left, right, *rule.conditions) for term in root.walk()]
    places = Counter(term.sort for term in terms)
    for term in terms:
        if isinstance(term, Apply) and isinstance(term.op, Helper) and term.op.measures:
            if not isinstance(term.args[0], Apply):
                places[term.args[0].sort] -= 1
        elif isinstance(term, Apply) and term.op is ops.BITINSERT and isinstance(term.args[1], Name):
            places[term.args[1].sort] -= 1
    if isinstance(right, Apply) and left.op is right.op is ops.BITEXTRACT:
        places[left.sort] -= 2
    built = Counter(term.sort for term in right.walk())
    is_open = {sort for sort in rule.sorts if sort.fixed is None and ByteType in sort.kinds}
    return {sort for sort in is_open if places[sort] == 0 and built[sort] <= 1}


class _Maker:
    """It decides a fact by the parameters' values. Without them, it takes every fact as given."""

    def __init__(self, at: Cursor, params: Mapping[Value, Value | None] | None) -> None:
        self.make, self._params = at.make, params

    def can_pin(self) -> bool:
        return True

    def has_one_use(self, value: Value, root_args: list[Value]) -> bool:
        raise AssertionError("a rule is replayed without its tests of uses")

    def shows(self, test: Computation | Value) -> bool:
        return self._params is None or self._evaluate(test) in (TRUE, poison(I1))

    def _evaluate(self, asked: Computation | Value) -> Value | None:
        assert self._params is not None
        node = asked.instr if isinstance(asked, Value) else asked
        if node is None:
            assert isinstance(asked, Value)
            return self._params.get(asked, asked)
        args = [value for arg in node.args if (value := self._evaluate(arg)) is not None]
        return evaluate(node.op, node.type, args, node.flags) if len(args) == len(node.args) else None


def _without_use_tests(test: Term) -> Term:
    if isinstance(test, Junction):
        return replace(test, args=[_without_use_tests(arg) for arg in test.args])
    return Literal(test.location, test.sort, 1) if isinstance(test, UseTest) else test


class Replayer:
    """The second function is made by the same matcher that applies the rule in a pipeline."""

    def __init__(self, rule: Rule) -> None:
        self._rules = RuleSet([replace(rule, conditions=tuple(map(_without_use_tests, rule.conditions)))])
        self.fired = 0

    def replay(
        self,
        instance: Instance,
        data: Mapping[str, Datum],
        choose: tuple[Chooser | None, Chooser | None] = (None, None),
        cautious: bool = False,
    ) -> Counterexample | None:
        """Be `cautious` with data that no solver chose.

        The rule's facts are then checked, and a difference counts only where the pattern leaves
        nothing to choose.
        """
        after = self._module(instance, data, rewritten=True, checks_facts=cautious)
        before = None if after is None else self._module(instance, data)
        if before is None or after is None:
            return None
        self.fired += 1
        names = instance.names
        args = [data[name] for name, term in names.items() if not term.is_constant]

        def observe(module: Module) -> Outcome:
            try:
                result = engines.start(module, Limits(), World()).call(FUNCTION, args)
            except Trap as trap:
                return stopped(module, trap)
            return Outcome(visible(result, module[FUNCTION].signature.result))

        inputs = {name: visible(data[name], instance.type_of(term)) for name, term in names.items()}
        found = confirm(inputs, (before, after), (observe, observe), choose)
        if found is None or (cautious and not is_determined(before, observe(before), observe)):
            return None
        types = {name: plain(instance.type_of(term), before.layout) for name, term in names.items()}
        return replace(
            found, _types=types, _result_type=plain(before[FUNCTION].signature.result, before.layout)
        )

    def sample(self, instance: Instance, count: int) -> Counterexample | None:
        """Try boundary values, for where Z3 has no answer."""
        random = Random(0)
        for _ in range(count):
            data = dict(self._draw(instance, random))
            if (found := self.replay(instance, data, cautious=True)) is not None:
                return found
        return None

    def _draw(self, instance: Instance, random: Random) -> Iterator[tuple[str, Datum]]:
        for name, term in instance.names.items():
            type_ = instance.type_of(term)
            if not term.is_constant and random.random() < 0.03:
                yield name, all_poison(type_)
            elif type_ is PTR:
                yield name, interesting(random, int_type(instance.pointer_bits)).bits
            elif term.is_constant and random.random() < 0.3:
                yield name, datum_of(const_bits(type_, random.randrange(type_.bits + 1)))
            else:
                yield name, datum_of(interesting(random, type_))

    def _module(
        self,
        instance: Instance,
        data: Mapping[str, Datum],
        rewritten: bool = False,
        checks_facts: bool = False,
    ) -> Module | None:
        """An instruction's id is the number of those made before it, as the prover counts too."""
        size, left = instance.pointer_bits // 8, instance.rule.left
        module = Module(layout=Layout(size, size))
        variables = {name: term for name, term in instance.names.items() if not term.is_constant}
        params = tuple(Param(instance.type_of(term)) for term in variables.values())
        func = module.add_function(FUNCTION, Signature(params, instance.type_of(left)), list(variables))
        values: dict[str, Value] = dict(zip(variables, func.params, strict=True))
        at = Cursor(func.new_block("entry"))
        computed: dict[Term, Value] = {}

        def make(term: Term) -> Value:
            type_ = instance.type_of(term)
            if isinstance(term, Apply):
                assert isinstance(term.op, ops.Op)
                if term not in computed:
                    computed[term] = at.make(term.op, [make(arg) for arg in term.args], type_, term.flags)
                return computed[term]
            if isinstance(term, Name):
                made = values.get(term.name) or constant_of(data[term.name], type_)
            else:
                assert isinstance(term, Literal)
                made = term.at(type_)
            assert made is not None
            return made

        result = make(left)
        if rewritten:
            root = result.instr
            rewrite = self._rules.for_op(root.op) if root else None
            assert root is not None and rewrite is not None
            given = {param: constant_of(data[name], param.type) for name, param in values.items()}
            maker = _Maker(at, given if checks_facts else None)
            if (found := rewrite(maker, root.args, root.type, root.flags)) is None:
                return None
            result = found[1]
        at.ret(result)
        return module
