"""Rules, indexed by opcode and compiled to Python, with their commuted forms spelled out.

For `add_sub: add(y, sub(x, y)) => x`, the function for `add` gets, in effect:

    if o1 is SUB and n1.args[1] is a0: return rule, n1.args[0]
    if o0 is SUB and n0.args[1] is a1: return rule, n0.args[0]

Nothing that a user typed appears in that code: it refers to objects by generated names.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias, cast

from irnb.ir import ops
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import PTR, FloatType, Type
from irnb.ir.values import TRUE, Const, Constant, Value
from irnb.rules.facts import Computation
from irnb.rules.terms import TYPE_CHECKS, Apply, Helper, Junction, Literal, Name, Rule, Sort, Term, UseTest
from irnb.support.diagnostics import Diagnostic, Error, Location

MAX_FORMS = 256


class Maker(Protocol):
    """Whatever builds the replacement, and knows the program around the match."""

    def shows(self, test: Computation | Value) -> bool:
        """Whether an i1 is known to be true, unless it is poison."""

    def has_one_use(self, value: Value, root_args: list[Value]) -> bool:
        """Whether it is read once, if the computation on `root_args` that is being matched counts."""

    def can_pin(self) -> bool:
        """Whether there is a block for an instruction that cannot float."""

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0) -> Value: ...


Rewrite: TypeAlias = Callable[[Maker, list[Value], Type, int], "tuple[Rule, Value] | None"]
Admits: TypeAlias = Callable[[Rule, dict[Sort, Type]], bool]


class EndlessError(Exception):
    """A maker raises it when replacements nest too deeply. It collects the rules on its way out."""

    def __init__(self) -> None:
        self.rules: list[Rule] = []

    def explain(self, location: Location | None) -> Error:
        cycle = list(dict.fromkeys(reversed(self.rules[: len(self.rules) // 2])))
        names = " and ".join(rule.name for rule in cycle)
        problem = (
            f"the rules {names} undo each other" if cycle[1:] else f"the rule {names} matches its own result"
        )
        notes = [Diagnostic(f"this is {rule.name}", rule.location) for rule in cycle]
        return Error([Diagnostic(f"{problem}, so rewriting would never stop", location), *notes])


@dataclass(frozen=True, slots=True)
class _Form:
    """One way to order the operands of a pattern."""

    term: Term
    op: ops.Op | None = None
    args: tuple[_Form, ...] = ()


class RuleSet:
    """`admits`, if given, has the last word on whether a rule fires, at the types of its pattern's terms.

    Rules that `terminate` are known not to undo each other. The first of a rule's forms is as it is written.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        admits: Admits | None = None,
        terminate: bool = False,
        max_forms: int = MAX_FORMS,
    ) -> None:
        self.rules, self.terminate = list(rules), terminate
        self._admits = admits
        self._forms: dict[ops.Op | None, list[tuple[Rule, _Form]]] = {}
        self._compiled: dict[ops.Op, Rewrite | None] = {}
        for rule in self.rules:
            for form in itertools.islice(_forms(rule.left), max_forms):
                self._forms.setdefault(form.op, []).append((rule, form))

    def for_op(self, op: ops.Op) -> Rewrite | None:
        """Given an instruction's operands, type and flags, it builds the first match's replacement."""
        if op not in self._compiled:
            forms = self._forms.get(op)
            self._compiled[op] = _compile(op, forms, self._admits) if forms else None
        return self._compiled[op]


def _forms(term: Term) -> Iterator[_Form]:
    if not isinstance(term, Apply):
        yield _Form(term)
        return
    assert isinstance(term.op, ops.Op)
    choices = [list(itertools.islice(_forms(arg), MAX_FORMS)) for arg in term.args]
    for args in itertools.product(*choices):
        yield _Form(term, term.op, args)
        if term.op.swapped is not None:
            yield _Form(term, term.op.swapped, args[::-1])


def _compute(op: ops.Op, type_: Type, args: list[Value], flags: int) -> Const | None:
    if PTR in (type_, args[0].type, args[-1].type):  # its width depends on the module
        return None
    result = evaluate(op, type_, args, flags)
    return result if isinstance(result, Const) else None


def _help(helper: Helper, type_: Type, args: list[Const]) -> Constant | None:
    return helper.apply(type_, args[0].type, [] if helper.measures else [arg.bits for arg in args])


class _Scope:
    """The names that the generated function can read."""

    def __init__(self) -> None:
        self.globals: dict[str, object] = {
            "Const": Const,
            "TRUE": TRUE,
            "EndlessError": EndlessError,
            "Computation": Computation,
            "compute": _compute,
            "helper": _help,
        }
        self._temporaries = itertools.count()

    def ref(self, thing: object) -> str:
        name = f"k{len(self.globals)}"
        self.globals[name] = thing
        return name

    def temporary(self) -> str:
        return f"t{next(self._temporaries)}"


def _compile(op: ops.Op, forms: list[tuple[Rule, _Form]], admits: Admits | None) -> Rewrite:
    scope, lines = _Scope(), ["def rewrite(maker, args, type_, flags):"]
    for i in range(len(op.operands or ())):
        lines.append(f" a{i} = args[{i}]; n{i} = a{i}.instr; o{i} = n{i} and n{i}.op")
        lines.append(f" c{i} = a{i}.__class__ is Const")
    lines.append(" try:")
    for rule, form in forms:
        tests, replacement = _FormCompiler(scope, rule).compile(form, admits)
        lines.append(f"  if {' and '.join(tests) or True}:")
        lines.append(f"   return (rule := {scope.ref(rule)}), {replacement}")
    lines.append(" except EndlessError as error: error.rules.append(rule); raise")
    exec("\n".join(lines), scope.globals)  # noqa: S102
    return cast("Rewrite", scope.globals["rewrite"])


class _FormCompiler:
    """Writes the tests for one form of a rule, and the expression that builds its replacement."""

    def __init__(self, scope: _Scope, rule: Rule) -> None:
        self.rule, self._ref, self._temporary = rule, scope.ref, scope.temporary
        self.tests: list[str] = []
        self.values: dict[str | Term, str] = {}
        self.types: dict[Sort, str] = {}

    def compile(self, form: _Form, admits: Admits | None) -> tuple[list[str], str]:
        rule = self.rule
        later = [] if not rule.left.flags else [f"flags & {rule.left.flags} == {rule.left.flags}"]
        if rule.only_adds_flags and isinstance(rule.right, Apply):
            later.append(f"flags & {rule.right.flags} != {rule.right.flags}")
        # The tests on opcodes and constants that the prologue has prepared come first.
        for i, arg in enumerate(form.args):
            if arg.op is not None:
                self.tests.append(f"o{i} is {self._ref(arg.op)}")
            elif arg.term.is_constant and not (isinstance(arg.term, Literal) and arg.term.value is None):
                self.tests.append(f"c{i}")
        self._bind_type(rule.left, "type_", later)
        for i, arg in enumerate(form.args):
            self._match(arg, f"a{i}", later)
        self.tests += later
        for condition in rule.conditions:
            self.tests.append(self._condition(condition))
        replacement = self._build(rule.right)
        if admits is not None:
            pairs = ", ".join(f"{self._ref(sort)}: {type_}" for sort, type_ in self.types.items())
            self.tests.append(f"{self._ref(admits)}({self._ref(rule)}, {{{pairs}}})")
        return self.tests, replacement

    def _keep(self, expression: str, tests: list[str]) -> str:
        """Test that an expression is not None, and give a name for its value."""
        name = self._temporary()
        tests.append(f"({name} := {expression}) is not None")
        return name

    def _bind_type(self, term: Term, type_: str, later: list[str]) -> None:
        sort = term.sort
        if sort in self.types:
            later.append(f"{type_} is {self.types[sort]}")
            return
        self.types[sort] = type_
        if sort.fixed is not None:
            later.append(f"{type_} is {self._ref(sort.fixed)}")
        elif sort.kinds != ops.KINDS["any"]:
            later.append(f"isinstance({type_}, {self._ref(sort.kinds)})")

    def _match(self, form: _Form, value: str, later: list[str]) -> None:
        term = form.term
        key = term.name if isinstance(term, Name) else term
        if key in self.values:
            self.tests.append(f"{value} is {self.values[key]}")
            return
        self.values[key] = value
        self._bind_type(term, f"{value}.type", later)
        if isinstance(term, Name):
            if term.is_constant:
                self.tests.append(f"{value}.__class__ is Const")
        elif isinstance(term, Literal):
            if isinstance(term.value, int) and FloatType not in term.sort.kinds:  # a quick way out
                self.tests.append(
                    f"{value}.__class__ is Const and {value}.bits == {term.value} & {value}.type.mask"
                )
            self.tests.append(f"{value} is {self._ref(term)}.at({value}.type)")
        elif isinstance(term, Apply):
            node = self._keep(f"{value}.instr", self.tests)
            self.tests.append(f"{node}.op is {self._ref(form.op)}")
            if term in self.rule.frozen_terms:
                self.tests.append(f"{node}.flags == {term.flags}")
            elif term.flags:
                self.tests.append(f"{node}.flags & {term.flags} == {term.flags}")
            for i, arg in enumerate(form.args):
                self._match(arg, f"{node}.args[{i}]", later)

    def _value(self, term: Term) -> str:
        return self.values[term.name if isinstance(term, Name) else term]

    def _type(self, term: Term) -> str:
        return self.types.get(term.sort) or self._ref(term.sort.fixed)

    def _check_widths(self, term: Apply) -> None:
        if (check := TYPE_CHECKS.get(term.op)) is not None:
            self.tests.append(f"{self._ref(check)}({self._type(term.args[0])}, {self._type(term)})")

    def _condition(self, term: Term) -> str:
        """A test whose constants have no value is false, whatever stands beside it."""
        if isinstance(term, Junction):
            return "(" + f" {term.word} ".join(map(self._condition, term.args)) + ")"
        if isinstance(term, UseTest):
            test = f"maker.has_one_use({self._value(term.subject)}, args)"
            return f"(not {test})" if term.negated else test
        tests: list[str] = []
        if term.is_constant:
            test = f"{self._constant(term, tests)} is TRUE"
        else:
            test = f"maker.shows({self._computation(term, tests)})"
        return f"({' and '.join([*tests, test])})"

    def _computation(self, term: Term, tests: list[str]) -> str:
        if term.is_constant:
            return self._constant(term, tests)
        if not isinstance(term, Apply) or term in self.rule.reusable_terms:
            return self._value(term)
        self._check_widths(term)
        args = ", ".join(self._computation(arg, tests) for arg in term.args)
        return f"Computation({self._ref(term.op)}, {self._type(term)}, [{args}], {term.flags})"

    def _constant(self, term: Term, tests: list[str]) -> str:
        """Compute a constant among `tests`, which fail if there is none.

        What depends only on types is tested for the whole rule, which is not proved at other types.
        """
        if isinstance(term, Name):
            return self.values[term.name]
        if isinstance(term, Literal):
            return self._keep(f"{self._ref(term)}.at({self._type(term)})", self.tests)
        assert isinstance(term, Apply)
        self._check_widths(term)
        args = ", ".join(self._operand(arg, tests) for arg in term.args)
        call = f"{self._ref(term.op)}, {self._type(term)}, [{args}]"
        is_helper = isinstance(term.op, Helper)
        return self._keep(f"helper({call})" if is_helper else f"compute({call}, {term.flags})", tests)

    def _operand(self, term: Term, tests: list[str]) -> str:
        """Of a constant computation. It is no constant itself where only its width is wanted."""
        return self._constant(term, tests) if term.is_constant else self._value(term)

    def _build(self, term: Term) -> str:
        if term.is_constant:
            return self._constant(term, self.tests)
        if not isinstance(term, Apply) or term in self.rule.reusable_terms:
            return self._value(term)
        if term.in_pattern:  # it is made again, without them, if it has further flags
            inner = [each for each in term.walk() if isinstance(each, Apply)]
            as_stated = " and ".join(f"{self._value(each)}.instr.flags == {each.flags}" for each in inner)
            return f"({self._value(term)} if {as_stated} else {self._make(term)})"
        if term in self.values:
            return self.values[term]
        made = self._make(term)
        self.values[term] = name = self._temporary()
        return f"({name} := {made})"

    def _make(self, term: Apply) -> str:
        assert isinstance(term.op, ops.Op)
        self._check_widths(term)
        if not term.op.pure:
            self.tests.append("maker.can_pin()")
        args = ", ".join(map(self._build, term.args))
        keeps_flags = term is self.rule.right and self.rule.only_adds_flags
        flags = f"flags | {term.flags}" if keeps_flags else term.flags
        return f"maker.make({self._ref(term.op)}, [{args}], {self._type(term)}, {flags})"
