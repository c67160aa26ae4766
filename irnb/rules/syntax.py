"""The reader of rule text.

rule      = [label ":"] term "=>" term ["if" condition]
condition = conditions joined by "or", "and" and "not", which bind as in Python; or a test
test      = term ["==" term | "!=" term]
term      = name "=" term | terms joined by | ^ & << + - *, which bind as in Python
operand   = ("~" | "-") operand | (name | literal | opcode "(" term, ... ")" | "(" condition ")") [":" type]
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from typing import Final

from irnb.ir import ops
from irnb.ir.types import I1, PTR, SCALARS, VOID, FloatType, IntType, Type
from irnb.rules.facts import FACTS, ONE_USE, Fact
from irnb.rules.terms import (
    HELPERS,
    Apply,
    Helper,
    Junction,
    Literal,
    Name,
    Rule,
    Sort,
    Term,
    UseTest,
    are_alike,
)
from irnb.rules.typecheck import (
    apply,
    check_sorts_are_known,
    require_constant,
    require_decidable,
    require_value,
    unify,
)
from irnb.support.diagnostics import Error, Source, did_you_mean
from irnb.support.tokens import END, NEWLINE, Lexer, Token, Tokens

_LEXER: Final = Lexer(
    {
        "comment": r";[^\n]*",
        "number": r"0x[0-9a-fA-F]+|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|inf\b|nan\b",
        "word": r"[A-Za-z_][A-Za-z0-9_.]*",
        "mark": r"=>|[=!<>]=|<<|>>|&&|\|\||[-(),:=+*&|^~<>/%!]",
    },
    newlines=True,
)
_WORDS: Final[dict[str, tuple[int | None, Type | None]]] = {
    "true": (1, I1),
    "false": (0, I1),
    "null": (0, PTR),
    "poison": (None, None),
}
# Each operator, with how tightly it binds.
_INFIX: Final = {
    "|": (ops.OR, 1),
    "^": (ops.XOR, 2),
    "&": (ops.AND, 3),
    "<<": (ops.SHL, 4),
    "+": (ops.ADD, 5),
    "-": (ops.SUB, 5),
    "*": (ops.MUL, 6),
}
_DEPENDS_ON_SIGN: Final = {
    "<": "ult or slt",
    "<=": "ule or sle",
    ">": "ugt or sgt",
    ">=": "uge or sge",
    ">>": "lshr or ashr",
    "/": "udiv or sdiv",
    "%": "urem or srem",
}
_SPELLED_OUT: Final = {"&&": "and", "||": "or", "!": "not"}
_MAX_TERMS: Final = 60


class _Part(Enum):
    PATTERN = auto()
    REPLACEMENT = auto()
    CONDITION = auto()


def read_rules(source: Source, stem: str = "rule") -> list[Rule]:
    """Rules without a label are called `stem`, then `stem2`, `stem3` and so on."""
    return _RuleReader(source).read(stem)


class _RuleReader(Tokens):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _LEXER)
        self.sorts: dict[str, Sort] = {}  # of this rule's names and type variables
        self.named: dict[str, Term] = {}  # the terms that `name = term` has named
        self.part = _Part.PATTERN
        self.terms = 0

    def read(self, stem: str) -> list[Rule]:
        rules: dict[str, Rule] = {}
        self.skip_newlines()
        while self.next.kind != END:
            first = self.next
            try:
                rule = self._rule(f"{stem}{len(rules) + 1}" if rules else stem)
                if (other := rules.setdefault(rule.name, rule)) is not rule:
                    hint = f"the other is on line {other.location.line}"
                    self.report(first, f"there are two rules named {rule.name}", hint)
            except Error as error:
                self.mistakes += error.diagnostics
            while self.next.kind not in (NEWLINE, END):
                self.take()
            self.skip_newlines()
        if self.mistakes:
            raise Error(self.mistakes)
        return list(rules.values())

    def _rule(self, name: str) -> Rule:
        first = self.next
        self.sorts, self.named, self.part, self.terms = {}, {}, _Part.PATTERN, 0
        has_label = first.kind == "word" and self.peek(1).text == ":"
        if has_label:
            name = self.take().text
            self.take()
        if self.peek(1).text == "=":
            raise self.error(self.next, "only a term inside the pattern can have a name")
        left = self._term()
        if not isinstance(left, Apply):
            raise Error("a pattern starts with an opcode", left.location)
        self.expect("=>")
        self.part = _Part.REPLACEMENT
        right = self._term()
        unify(right, left.sort)
        conditions = self._conditions() if self.accept("if") else []
        if self.next.kind not in (NEWLINE, END):
            raise self.expected("the end of the rule")
        check_sorts_are_known(left, [right, *conditions])
        right = _share_freezes(right, [term for arg in left.args for term in arg.walk()])
        last = self.tokens[self.position - 1]
        typed = self.source.lines[first.line - 1][first.column - 1 : last.column - 1 + len(last.text)]
        text = " ".join(typed.split())
        return Rule(name, left, right, tuple(conditions), text, self.location(first), has_label)

    # Conditions

    def _conditions(self) -> list[Term]:
        self.part = _Part.CONDITION
        # What the replacement builds does not exist yet when the conditions are tested.
        self.named = {name: term for name, term in self.named.items() if not _is_built(term)}
        whole = _as_condition(self._disjunction())
        return whole.args if isinstance(whole, Junction) and whole.word == "and" else [whole]

    def _disjunction(self) -> Term:
        return self._junction("or", lambda: self._junction("and", self._test))

    def _junction(self, word: str, read_part: Callable[[], Term]) -> Term:
        parts = [read_part()]
        while self.accept(word):
            parts.append(read_part())
        if len(parts) == 1:
            return parts[0]
        return Junction(parts[0].location, Sort(fixed=I1), word, [_as_condition(part) for part in parts])

    def _test(self) -> Term:
        negated = False
        while self.accept("not"):
            negated = not negated
        start, test = self.location(self.next), self._term()
        if self.next.text in ("==", "!="):
            test = apply(start, ops.EQ if self.take().text == "==" else ops.NE, [test, self._term()])
        return _negation(_as_condition(test)) if negated else test

    def _fact(self, token: Token, fact: Fact, args: list[Term]) -> Term:
        self._check_test(token, args, 2 if fact.has_mask else 1)
        at, operand = self.location(token), args[0]
        if fact.inverts:
            operand = apply(at, ops.XOR, [operand, Literal(at, Sort(), -1)])
        if fact.has_mask:
            operand = apply(at, ops.AND, [operand, args[1]])
        return apply(at, fact.comparison, [operand, Literal(at, Sort((IntType,)), 0)])

    def _use_test(self, token: Token, args: list[Term]) -> Term:
        self._check_test(token, args, 1)
        subject = args[0]
        if subject.is_constant or not isinstance(subject, Name | Apply) or _is_built(subject):
            hint = "name a term in the pattern, as in add(t = mul(x, y), z)"
            raise Error(f"{ONE_USE} takes a name from the pattern, and no constant", subject.location, hint)
        return UseTest(self.location(token), Sort(fixed=I1), subject)

    def _check_test(self, token: Token, args: list[Term], arity: int) -> None:
        if self.part is not _Part.CONDITION:
            raise self.error(token, f"{token.text} is a condition", "test it after if")
        if len(args) != arity:
            raise self.error(token, f"{token.text} takes {arity} operands, not {len(args)}")

    # Terms

    def _term(self) -> Term:
        if self.next.kind == "word" and self.peek(1).text == "=":
            return self._naming()
        term = self._infix(0)
        if (mark := self.next).text in _DEPENDS_ON_SIGN:
            opcodes = _DEPENDS_ON_SIGN[mark.text]
            hint = f"write {opcodes}, as in {opcodes.split()[0]}(A, B)"
            raise self.error(mark, f"{mark.text} depends on a sign, and integers have none", hint)
        self._refuse_c_logic()
        return term

    def _refuse_c_logic(self) -> None:
        if (mark := self.next).text in _SPELLED_OUT:
            raise self.error(mark, f"rules have no {mark.text}", f"write {_SPELLED_OUT[mark.text]}")

    def _naming(self) -> Term:
        token = self.take()
        if self.part is _Part.CONDITION:
            raise self.error(self.next, "a condition cannot name a term", "to compare, write ==")
        self.take()
        term = self._infix(0)
        if token.text in self.sorts or token.text in self.named or token.text in _WORDS:
            raise self.error(token, f"{token.text} already means something else in this rule")
        self.named[token.text] = term
        return term

    def _infix(self, binding: int) -> Term:
        """Precedence climbing: a term whose operators all bind more tightly than `binding`."""
        term = self._operand()
        while self.next.text in _INFIX and _INFIX[self.next.text][1] > binding:
            op, tightness = _INFIX[(mark := self.take()).text]
            self._count(mark)
            term = self._operator(mark, op, [term, self._infix(tightness)])
        return term

    def _operator(self, mark: Token, op: ops.Op, args: list[Term]) -> Term:
        if self.part is _Part.PATTERN:
            hint = f"write {op}(...) to match an instruction, or compare constants after if"
            raise self.error(mark, f"{mark.text} cannot be matched", hint)
        if self.part is _Part.REPLACEMENT:
            for arg in args:
                require_constant(arg, mark.text, f"write {op}(...) to build an instruction")
        return apply(self.location(mark), op, args)

    def _operand(self) -> Term:
        self._refuse_c_logic()
        token = self.next
        at = self.location(token)
        self._count(token)
        term: Term
        if token.kind == "number" or (token.text == "-" and self.peek(1).kind == "number"):
            term = self._number()
        elif self.accept("-"):
            return self._operator(token, ops.SUB, [Literal(at, Sort(), 0), self._operand()])
        elif self.accept("~"):
            return self._operator(token, ops.XOR, [self._operand(), Literal(at, Sort(), -1)])
        elif self.accept("("):
            term = self._disjunction() if self.part is _Part.CONDITION else self._term()
            self.expect(")")
        elif token.kind == "word":
            term = self._word(self.take())
        else:
            raise self.expected("a name, a number or an opcode")
        if self.accept(":"):
            unify(term, self._annotation())
        return term

    def _count(self, token: Token, terms: int = 1) -> None:
        self.terms += terms
        if self.terms > _MAX_TERMS:
            raise self.error(token, f"a rule may have at most {_MAX_TERMS} terms")

    def _word(self, token: Token) -> Term:
        name, at = token.text, self.location(token)
        if name in _WORDS:
            value, type_ = _WORDS[name]
            return Literal(at, Sort(fixed=type_), value)
        if self.accept("("):
            return self._call(token)
        if name in self.named:
            if self.tokens[self.position - 3].text != ONE_USE:  # which does not look inside the term
                self._count(token, len(list(self.named[name].walk())) - 1)
            return self.named[name]
        if self.part is _Part.PATTERN or name in self.sorts:
            return Name(at, self.sorts.setdefault(name, Sort()), name)
        if self._is_measured(token):
            return Literal(at, self.sorts[":" + name], None)
        raise self.error(
            token, f"{name} is not in the pattern", did_you_mean(name, [*self.sorts, *self.named])
        )

    def _is_measured(self, token: Token) -> bool:
        """In `width(T)`, a type variable stands for some value of that type."""
        helper = HELPERS.get(self.tokens[self.position - 3].text)
        return helper is not None and helper.measures and ":" + token.text in self.sorts

    def _number(self) -> Literal:
        token = self.take()
        if token.text == "-":
            token = token._replace(text="-" + self.take().text)
        if token.text.lstrip("-").isdigit() or "x" in token.text:
            return Literal(self.location(token), Sort(ops.KINDS["scalar"]), self.integer(token))
        return Literal(self.location(token), Sort((FloatType,)), float(token.text))

    def _annotation(self) -> Sort:
        token = self.expect_kind("word", "a type")
        if token.text[0].isupper():
            return self.sorts.setdefault(":" + token.text, Sort())
        if SCALARS.get(token.text, VOID) is VOID:
            raise self.error(token, f"unknown type {token.text}", "a type variable starts with a capital")
        return Sort(fixed=SCALARS[token.text])

    def _call(self, token: Token) -> Term:
        name, *flag_names = token.text.split(".")
        args: list[Term] = []
        while not args or self.accept(","):
            args.append(self._term())
        self.expect(")")
        if token.text in HELPERS:
            return self._helper(token, HELPERS[name], args)
        if token.text in FACTS:
            return self._fact(token, FACTS[name], args)
        if token.text == ONE_USE:
            return self._use_test(token, args)
        op = ops.TABLE.get(name)
        if op is None:
            hint = did_you_mean(name, [*ops.TABLE, *HELPERS, *FACTS, ONE_USE])
            raise self.error(token, f"unknown opcode {name}", hint)
        if not op.takes_scalars:
            raise self.error(token, f"rules compute on scalars, and cannot hold {op}")
        term = apply(self.location(token), op, args)
        term.in_pattern = self.part is _Part.PATTERN
        for flag in flag_names:
            if not op.flags & ops.FLAG_NAMES.get(flag, 0):
                offered = [each for each, bits in ops.FLAG_NAMES.items() if op.flags & bits]
                raise self.error(token, f"{op} has no flag {flag}", did_you_mean(flag, offered))
            term.flags |= ops.FLAG_NAMES[flag]
        if term.flags and op in (ops.SELECT, ops.COPY):  # their flags are those of fast math
            unify(term, Sort((FloatType,)))
        return term

    def _helper(self, token: Token, helper: Helper, args: list[Term]) -> Apply:
        if self.part is _Part.PATTERN:
            raise self.error(token, f"{helper.name} cannot be matched", "test it in a condition, after if")
        if len(args) != 1:
            raise self.error(token, f"{helper.name} takes 1 operand, not {len(args)}")
        operand = Sort((IntType,))
        if helper.measures:
            require_value(args[0])
            if isinstance(args[0], Apply) and not args[0].in_pattern:
                raise Error(
                    f"{helper.name} takes a name or a type variable from the pattern", args[0].location
                )
        else:
            require_constant(args[0], helper.name)
            unify(args[0], operand)
        return Apply(self.location(token), Sort(fixed=I1) if helper.is_test else operand, helper, args)


def _is_built(term: Term) -> bool:
    return isinstance(term, Apply) and not term.in_pattern and not term.is_constant


def _as_condition(term: Term) -> Term:
    if not isinstance(term, Junction | UseTest):
        unify(term, Sort(fixed=I1))
        require_decidable(term)
    return term


def _negation(test: Term) -> Term:
    """By De Morgan's laws, so that `not` always asks that the opposite be shown."""
    if isinstance(test, Junction):
        word = "or" if test.word == "and" else "and"
        return replace(test, word=word, args=[_negation(arg) for arg in test.args])
    if isinstance(test, UseTest):
        return replace(test, negated=not test.negated)
    return apply(test.location, ops.XOR, [test, Literal(test.location, Sort(), 1)])


def _share_freezes(term: Term, matched: list[Term]) -> Term:
    """A freeze is never duplicated: one that the pattern has too becomes that very term."""
    if isinstance(term, Apply) and not term.in_pattern:
        if term.op is ops.FREEZE and not term.is_constant:
            for other in matched:
                if are_alike(term, other):
                    return other
        term.args = [_share_freezes(arg, matched) for arg in term.args]
    return term
