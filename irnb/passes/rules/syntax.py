"""The reader of rule text: `name: pattern => replacement if condition and condition`."""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.diagnostics import Error, Source, did_you_mean
from irnb.ir.tokens import END, NEWLINE, Lexer, Token, Tokens
from irnb.ir.types import I1, I32, PTR, SCALARS, VOID, FloatType, IntType, Type
from irnb.passes.rules.terms import HELPERS, Apply, Helper, Literal, Name, Rule, Sort, Term

_LEXER = Lexer(
    {
        "comment": r";[^\n]*",
        "number": r"-?(?:0x[0-9a-fA-F]+|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|inf\b|nan\b)",
        "word": r"[A-Za-z_][A-Za-z0-9_.]*",
        "mark": r"=>|==|!=|[(),:]",
    },
    newlines=True,
)
_WORDS: dict[str, tuple[int | None, Type | None]] = {
    "true": (1, I1),
    "false": (0, I1),
    "null": (0, PTR),
    "poison": (None, None),
}
_MOST_TERMS = 60


def read_rules(source: Source, stem: str = "rule") -> list[Rule]:
    """Rules without a name are called `stem`, then `stem2`, `stem3` and so on."""
    return _RuleReader(source).read(stem)


class _RuleReader(Tokens):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _LEXER)
        self.sorts: dict[str, Sort] = {}  # of this rule's names and type variables
        self.in_pattern = True
        self.terms = 0

    def read(self, stem: str) -> list[Rule]:
        rules: dict[str, Rule] = {}
        self.skip_newlines()
        while self.next.kind != END:
            first = self.next
            try:
                rule = self._rule(f"{stem}{len(rules) + 1}" if rules else stem)
                if rules.setdefault(rule.name, rule) is not rule:
                    self.report(first, f"there are two rules named {rule.name}")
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
        self.sorts, self.in_pattern, self.terms = {}, True, 0
        if first.kind == "word" and self.peek(1).text == ":":
            name = self.take().text
            self.take()
        left = self._term()
        if not isinstance(left, Apply):
            raise Error("a pattern starts with an opcode", left.location)
        self.expect("=>")
        self.in_pattern = False
        right = self._term()
        self._unify(right, left.sort)
        conditions: list[Term] = []
        while self.accept("and" if conditions else "if"):
            conditions.append(self._condition())
        if self.next.kind not in (NEWLINE, END):
            raise self.expected("the end of the rule")
        _check_sorts_are_known(left, [right, *conditions])
        right = _share_freezes(right, [term for arg in left.args for term in arg.walk()])
        last = self.tokens[self.position - 1]
        text = self.source.lines[first.line - 1][first.column - 1 : last.column - 1 + len(last.text)]
        return Rule(name, left, right, tuple(conditions), " ".join(text.split()), self.location(first))

    def _condition(self) -> Term:
        token = self.next
        negated = self.accept("not")
        test = self._term()
        if self.next.text in ("==", "!="):
            test = self._apply(token, ops.EQ if self.take().text == "==" else ops.NE, [test, self._term()])
        self._unify(test, Sort(fixed=I1))
        _require_constant(test, "a condition")
        if negated:
            return self._apply(token, ops.XOR, [test, Literal(test.location, Sort(), 1)])
        return test

    def _term(self) -> Term:
        token = self.next
        self.terms += 1
        if self.terms > _MOST_TERMS:
            raise self.error(token, f"a rule may have at most {_MOST_TERMS} terms")
        term: Term
        if token.kind == "number":
            term = self._number(self.take())
        elif token.kind != "word":
            raise self.expected("a name, a number or an opcode")
        elif self.take().text in _WORDS:
            value, type_ = _WORDS[token.text]
            term = Literal(self.location(token), Sort(fixed=type_), value)
        elif self.accept("("):
            term = self._call(token)
        elif not self.in_pattern and token.text not in self.sorts and self._is_measured(token):
            term = Literal(self.location(token), self.sorts[":" + token.text], None)
        elif self.in_pattern or token.text in self.sorts:
            term = Name(self.location(token), self.sorts.setdefault(token.text, Sort()), token.text)
        else:
            raise self.error(
                token, f"{token.text} is not in the pattern", did_you_mean(token.text, self.sorts)
            )
        if self.accept(":"):
            self._unify(term, self._annotation())
        return term

    def _is_measured(self, token: Token) -> bool:
        """In `width(T)`, a type variable stands for some value of that type."""
        helper = HELPERS.get(self.tokens[self.position - 3].text)
        return helper is not None and helper.measures and ":" + token.text in self.sorts

    def _number(self, token: Token) -> Literal:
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

    def _call(self, token: Token) -> Apply:
        name, *flag_names = token.text.split(".")
        args: list[Term] = []
        while not args or self.accept(","):
            args.append(self._term())
        self.expect(")")
        if name in HELPERS and not flag_names:
            return self._helper(token, HELPERS[name], args)
        op = ops.TABLE.get(name)
        if op is None:
            raise self.error(token, f"unknown opcode {name}", did_you_mean(name, [*ops.TABLE, *HELPERS]))
        if op.meaning is None or any(s.kind in ("struct", "array", "aggregate") for s in op.operands or ()):
            raise self.error(token, f"rules compute on scalars, and cannot hold {op}")
        term = self._apply(token, op, args)
        for flag in flag_names:
            if not op.flags & ops.FLAG_NAMES.get(flag, 0):
                raise self.error(token, f"{op} has no flag {flag}")
            term.flags |= ops.FLAG_NAMES[flag]
        return term

    def _apply(self, token: Token, op: ops.Op, args: list[Term]) -> Apply:
        assert op.operands is not None and op.result is not None
        if len(args) != len(op.operands):
            raise self.error(token, f"{op} takes {len(op.operands)} operands, not {len(args)}")
        variables: dict[str, Sort] = {}

        def sort_of(slot: ops.Slot) -> Sort:
            fresh = Sort(ops.KINDS[slot.kind], slot.fixed)
            return fresh if slot.fixed else variables.setdefault(slot.variable, fresh)

        for slot, arg in zip(op.operands, args, strict=True):
            self._unify(arg, sort_of(slot))
        return Apply(self.location(token), sort_of(op.result), op, args)

    def _helper(self, token: Token, helper: Helper, args: list[Term]) -> Apply:
        if self.in_pattern:
            raise self.error(token, f"{helper.name} cannot be matched", "test it in a condition, after if")
        if len(args) != helper.arity:
            raise self.error(token, f"{helper.name} takes {helper.arity} operands, not {len(args)}")
        operand = Sort((IntType,))
        if helper.measures:
            if isinstance(args[0], Apply):
                raise Error(
                    f"{helper.name} takes a name or a type variable from the pattern", args[0].location
                )
        else:
            for arg in args:
                _require_constant(arg, helper.name)
                self._unify(arg, operand)
        return Apply(self.location(token), Sort(fixed=I1) if helper.is_test else operand, helper, args)

    def _unify(self, term: Term, other: Sort) -> None:
        a, b = term.sort, other.root()
        if a is b:
            return
        kinds = tuple(kind for kind in a.kinds if kind in b.kinds)
        fixed = a.fixed or b.fixed
        if not kinds or (fixed and (not isinstance(fixed, kinds) or b.fixed not in (None, fixed))):
            raise Error(f"this is {_describe(a)}, but {_describe(b)} is needed here", term.location)
        a.parent, b.kinds, b.fixed = b, kinds, fixed


def _describe(sort: Sort) -> str:
    kinds = next((name for name, kinds in ops.KINDS.items() if kinds == sort.kinds), "another kind")
    return str(sort.fixed or kinds)


def _require_constant(term: Term, where: str) -> None:
    if isinstance(term, Name) and not term.is_constant:
        raise Error(
            f"{where} works on constants, and {term.name} may be any value",
            term.location,
            "capitals match constants",
        )
    if isinstance(term, Apply) and not (isinstance(term.op, Helper) and term.op.measures):
        for arg in term.args:
            _require_constant(arg, where)


def _share_freezes(term: Term, matched: list[Term]) -> Term:
    """A freeze is never duplicated: one that the pattern has too becomes that very term."""
    if isinstance(term, Apply):
        if term.op is ops.FREEZE and not term.is_constant:
            for other in matched:
                if _are_alike(term, other):
                    return other
        term.args = [_share_freezes(arg, matched) for arg in term.args]
    return term


def _are_alike(a: Term, b: Term) -> bool:
    if (a.sort.fixed or a.sort) is not (b.sort.fixed or b.sort):
        return False
    match a, b:
        case Apply(), Apply():
            return (a.op, a.flags) == (b.op, b.flags) and all(map(_are_alike, a.args, b.args))
        case Name(), Name():
            return a.name == b.name
        case Literal(), Literal():
            return repr(a.value) == repr(b.value)
    return False


def _check_sorts_are_known(left: Term, others: list[Term]) -> None:
    """Each type outside the pattern must follow from it. Only a bare width is taken to be i32."""
    matched = {term.sort for term in left.walk()}
    terms = [term for root in others for term in root.walk()]
    for term in terms:
        if isinstance(term, Apply) and isinstance(term.op, Helper) and term.op.name == "width":
            if term.sort not in matched:
                term.sort.fixed = term.sort.fixed or I32
    for term in terms:
        if term.sort not in matched and term.sort.fixed is None:
            raise Error(
                "the type of this does not follow from the pattern", term.location, "write it after a colon"
            )
