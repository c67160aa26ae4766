"""From the checked tree to the IR.

An expression is lowered in one of four ways: for its `value`, `into` memory that nothing else
can see yet, as a `place`, or as a `branch`. A large aggregate is never a value: it is built in
place and copied by memcpy. As an argument it is a borrowed copy that the caller makes, and as a
result it goes to a first parameter, `inout $return`.

A scalar that is never assigned and never has its address taken is a plain register.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from irnb.frontend.place import arithmetic
from irnb.frontend.place import syntax as s
from irnb.frontend.place.emitter import Emitter
from irnb.frontend.place.printing import print_value
from irnb.frontend.place.source_types import TypeKeeper
from irnb.frontend.place.storage import Path, PlaceStorage
from irnb.frontend.place.types import UNIT, Array, Struct
from irnb.ir import ops
from irnb.ir.checks import verifier
from irnb.ir.function import Block, Function
from irnb.ir.module import Module
from irnb.ir.origin.prototype import Prototype, Scope, Variable
from irnb.ir.places import Deref, Field
from irnb.ir.semantics.floats import from_decimal
from irnb.ir.signature import PLAIN, Param, Passing, Signature
from irnb.ir.types import I8, I64, PTR, VOID
from irnb.ir.values import FALSE, TRUE, Const, Local, Reg, Value, const, poison, symbol
from irnb.support.diagnostics import Location
from irnb.support.names import spell_field

_NOTHING: Value = poison(VOID)  # the value of a statement
_MAX_PLACE_LENGTH = 32  # projections; past that a pointer is read on its own, so that the text nests little


def lower(program: s.Program, storage: type[PlaceStorage]) -> Module:
    module = Module()
    module.structs.update({name: struct.lowered for name, struct in program.structs.items()})
    funcs = [_declare(module, function) for function in program.functions]
    keeper, prototypes = TypeKeeper(module.layout), {}
    for function, func in zip(program.functions, funcs, strict=True):
        lowering = _Lowering(function, func, storage)
        lowering.run()
        prototypes[func.name] = lowering.prototype(keeper)
    module.prototypes = prototypes
    verifier.check(module)
    return module


def _declare(module: Module, function: s.Function) -> Function:
    params, names = [], [param.name for param in function.params]
    for param in function.params:
        mode: s.Mode = param.mode or ("borrow" if param.type.is_large else "")
        params.append(Param(PTR, PLAIN, mode, param.type.lowered) if mode else Param(param.type.lowered))
    result, passing = function.result.lowered, PLAIN
    if function.result.is_large:
        params, names, result = [Param(PTR, PLAIN, "inout", result), *params], ["return", *names], VOID
    elif function.result.kind in ("integer", "bool") and (result.bits < 32 or not function.result.signed):
        # A caller in C expects a narrow result to be extended, and a reader learns that it is unsigned.
        passing = Passing("signext" if function.result.signed else "zeroext")
    signature = Signature(tuple(params), result, result_passing=passing)
    return module.add_function(function.name, signature, names, location=function.at)


def _scope_ends(function: s.Function) -> dict[s.Variable, Location | None]:
    ends: dict[s.Variable, Location | None] = dict.fromkeys(function.params, function.body.end)
    for node in function.nodes:
        if isinstance(node, s.Block):
            ends |= {each.variable: node.end for each in node.statements if isinstance(each, s.Let)}
        elif isinstance(node, s.For):
            ends[node.counter] = node.body.end
    return ends


def _is_logical(node: s.Expr) -> bool:
    return isinstance(node, s.Binary) and node.operator in ("&&", "||")


class _Ended(Exception):  # noqa: N818
    """No path leads on from here. What is left is skipped, up to where another path joins."""


@dataclass(frozen=True, slots=True)
class _Loop:
    again: Block
    after: Block


class _Lowering:
    def __init__(self, function: s.Function, func: Function, storage: type[PlaceStorage]) -> None:
        self.function, self.func = function, func
        self.at = Emitter(func)
        self.memory = storage(self.at)
        self._homes: dict[s.Variable | None, Path | Value] = {}
        self._loops: list[_Loop] = []

    def run(self) -> None:
        function = self.function
        registers = self.func.params[1:] if function.result.is_large else self.func.params
        for param, reg in zip(function.params, registers, strict=True):
            self.at.location = param.at
            if param.mode or param.type.is_large:
                self._homes[param] = Path.at(reg, param.type)
            else:
                self._bind(param, reg)
        self.at.location = function.body.tail.at if function.body.tail else function.body.end
        with suppress(_Ended):
            self._return(function.body)
        self.memory.close()

    def prototype(self, keeper: TypeKeeper) -> Prototype:
        variables, ends = dict[str, Variable](), _scope_ends(self.function)
        for variable, home in self._homes.items():
            holder = home.operands[0] if isinstance(home, Path) else home
            if variable is None or variable.name == "_" or not isinstance(holder, Reg | Local | Const):
                continue
            key = str(holder)
            if isinstance(home, Path) and not isinstance(holder, Const):
                key = "$" + spell_field(holder.name)
            start, end = variable.at, ends.get(variable) or variable.at
            variables[str(len(variables)) if key in variables or isinstance(holder, Const) else key] = (
                Variable(
                    variable.name,
                    keeper.keep(variable.type),
                    holder if isinstance(holder, Const) else str(holder),
                    isinstance(home, Path),
                    Scope((start.line, start.column), (end.line, end.column)),
                )
            )
        params = tuple(Variable(param.name, keeper.keep(param.type)) for param in self.function.params)
        return Prototype(params, keeper.keep(self.function.result), variables)

    def _bind(self, variable: s.Variable, value: Value) -> None:
        if variable.mutable or variable.addressed or not value.type.bits:
            self._homes[variable] = home = self.memory.temporary(variable.type, variable.name)
            self.memory.write(home, value)
        else:
            self._homes[variable] = value
            if isinstance(value, Reg) and value.name.isdigit():
                value.name = self.func.reg_names.claim(variable.name)

    # Values

    def value(self, node: s.Expr, into: Path | None = None) -> Value:
        """The value of an expression, or nothing if it is written `into` a fresh place."""
        outer, self.at.location = self.at.location, node.at
        try:
            if into is None and node.type.is_large:  # only its effects are wanted
                self.place(node)
                return _NOTHING
            value = self._evaluate(node, into)
            if into is None or value is _NOTHING:
                return value
            self.memory.write(into, value)
            return _NOTHING
        finally:
            self.at.location = outer

    def _evaluate(self, node: s.Expr, into: Path | None) -> Value:
        """It may fill `into` itself and give nothing, and must if the type is large."""
        match node:
            case s.Name() if isinstance(home := self._homes[node.variable], Value):
                return home
            case s.Name() | s.Projection():
                path = self.place(node)
                if into is None:
                    return self.memory.read(path)
                self.memory.copy(into, path, fresh=True)
            case s.Number(value=int(number)):
                return const(node.type.lowered, number)
            case s.Number(value=str(digits)):
                return const(node.type.lowered, from_decimal(digits, node.type.lowered.bits))
            case s.Truth():
                return TRUE if node.value else FALSE
            case s.Binary(operator="&&" | "||"):
                return self._choose([(node, s.Truth(node.at, True))], s.Truth(node.at, False), None)
            case s.Cast() if node.type.is_large:
                return self.value(node.operand, into)
            case s.Binary() | s.Unary() | s.Cast():
                return self._arithmetic(node)
            case s.AddressOf():
                return self.memory.address(self.place(node.place))
            case s.Call():
                return self._call(node, into)
            case s.StructLiteral() | s.ArrayLiteral() | s.Repeat():
                room = into or self.memory.temporary(node.type)
                self._construct(node, room)
                return _NOTHING if into else self.memory.read(room)
            case s.Block():
                for statement in node.statements:
                    self.value(statement)
                return _NOTHING if node.tail is None else self.value(node.tail, into)
            case s.If():
                chain = s.else_ifs(node)
                return self._choose(
                    [(each.condition, each.then) for each in chain], chain[-1].otherwise, into
                )
            case _:
                self._statement(node)
        return _NOTHING

    def _arithmetic(self, last: s.Expr) -> Value:
        """A chain such as `a + b + c`, which may be of any length, from the inside out."""
        at, chain, first = self.at, [], last
        while not _is_logical(first) and isinstance(first, s.Binary | s.Unary | s.Cast):
            chain.append(first)
            first = first.left if isinstance(first, s.Binary) else first.operand
        value = self.value(first)
        for node in reversed(chain):
            at.location = node.at
            if isinstance(node, s.Binary):
                right = self.value(node.right)
                at.location = node.operator_at
                value = arithmetic.binary(at, node.operator, node.left.type, value, right)
            elif isinstance(node, s.Unary):
                value = arithmetic.unary(at, node.operator, node.type, value)
            else:
                value = arithmetic.cast(at, value, node.operand.type, node.type)
        return value

    def _call(self, node: s.Call, into: Path | None) -> Value:
        args = []
        for argument in node.arguments:
            if argument.mode:
                args.append(self.memory.address(self.place(argument.value)))
            elif argument.value.type.is_large:
                args.append(self.memory.address(self._spill(argument.value)))
            else:
                args.append(self.value(argument.value))
        if node.callee is None and node.name in s.NUMERIC_FUNCTIONS:
            return arithmetic.numeric_function(self.at, node.name, node.type, args)
        if node.callee is None:
            print_value(self.at, args[0], node.arguments[0].value.type)
            return _NOTHING
        if into is not None and node.type.is_large:
            args.insert(0, self.memory.address(into))
        result = self.func.module.functions[node.name].signature.result
        return self.at.call(symbol(node.name), args, result).result or _NOTHING

    def _construct(self, node: s.Expr, room: Path) -> None:
        if isinstance(node, s.ArrayLiteral):
            for number, element in enumerate(node.elements):
                self.value(element, room.element(number))
        elif isinstance(node, s.Repeat):
            self._repeat(node, room)
        else:
            assert isinstance(node, s.StructLiteral) and isinstance(node.type, Struct)
            units: dict[int, Value] = {}  # the bits that no field takes are zeros
            for field in node.fields:
                member = node.type.members[field.name]
                if member.width:
                    unit = units.get(member.slot) or const(node.type.lowered.fields[member.slot], 0)
                    units[member.slot] = self.memory.insert(unit, member, self.value(field.value))
                else:
                    self.value(field.value, room.member(member))
            for slot, unit in units.items():
                self.memory.store(room.then(Field(slot), UNIT), unit)

    def _repeat(self, node: s.Repeat, room: Path) -> None:
        """The element is evaluated once, even for an empty array."""
        innermost = node.element
        while isinstance(innermost, s.Repeat):
            innermost = innermost.element
        if node.type.is_large and isinstance(innermost, s.Number | s.Truth):
            constant = self.value(innermost)
            assert isinstance(constant, Const)
            if len(pattern := set(constant.bits.to_bytes((constant.type.bits + 7) // 8))) == 1:
                self.memory.fill(room, const(I8, pattern.pop()))
                return
        if not node.length:
            self.value(node.element)
            return
        first, element = room.element(0), _NOTHING
        # An aggregate is built in the first element, and copied from there.
        built = not first.type.lowered.bits
        if built:
            self.value(node.element, first)
        if not first.type.is_large:
            element = self.memory.read(first) if built else self.value(node.element)

        def put(index: Value) -> None:
            if first.type.is_large:
                self.memory.copy(room.element(index), first, fresh=True)
            else:
                self.memory.write(room.element(index), element)

        start = 1 if built else 0
        if node.type.is_large:
            self._count(const(I64, start), const(I64, node.length), False, "n", put)
        else:
            for number in range(start, node.length):
                put(const(I64, number))

    # Places

    def _spill(self, node: s.Expr) -> Path:
        room = self.memory.temporary(node.type)
        self.value(node, room)
        return room

    def place(self, node: s.Expr) -> Path:
        """Evaluate the indices from left to right, and then check them. Use the path at once."""
        root, steps = s.unwind(node)
        home = self._homes[root.variable] if isinstance(root, s.Name) else None
        if isinstance(home, Path):
            path = home
        elif steps and isinstance(steps[0], s.Star):
            path = Path.at(self.value(root), steps.pop(0).type)
        else:
            path = self._spill(root)
        acting = [n for n, step in enumerate(steps) if isinstance(step, s.Subscript) and step.index.acts]
        unchecked: list[tuple[s.Subscript, Value]] = []
        for position, step in enumerate(steps):
            match step:
                case s.Dot(member=member) if member is not None:
                    path = path.member(member)
                case s.Slice():
                    path = path.sliced(step.start, step.type)
                case s.Subscript(constant=int(number)):
                    path = path.element(number)
                case s.Subscript():
                    unchecked.append((step, self.value(step.index)))
                    path = path.element(unchecked[-1][1])
                case _:
                    self._check(unchecked)
                    # A projection reads the pointer last, when a later index might have changed it.
                    if (acting and acting[-1] > position) or len(path.place.steps) > _MAX_PLACE_LENGTH:
                        path = Path.at(self.memory.read(path), step.type)
                    else:
                        path = path.then(Deref(step.type.lowered), step.type)
        self._check(unchecked)
        return path

    def _check(self, unchecked: list[tuple[s.Subscript, Value]]) -> None:
        outer = self.at.location
        for node, index in unchecked:
            assert isinstance(node.base.type, Array)
            self.at.location = node.index.at
            arithmetic.check_index(self.at, index, node.index.type, node.base.type)
        self.at.location = outer
        unchecked.clear()

    # Statements

    def _statement(self, node: s.Expr) -> None:
        match node:
            case s.Discard():
                self.value(node.value)
            case s.Let():
                self._let(node.variable, node.value)
            case s.Assign():
                self._assign(node)
            case s.While():
                self._while(node)
            case s.For():
                self._for(node)
            case s.Jump():
                self.at.jump(self._loops[-1].after if node.word == "break" else self._loops[-1].again)
                raise _Ended
            case s.Return():
                self._return(node.value)
                raise _Ended

    def _let(self, variable: s.Variable, initial: s.Expr | None) -> None:
        if initial is not None and variable.name == "_":
            self.value(initial)
        elif initial is not None and variable.type.lowered.bits:
            self._bind(variable, self.value(initial))
        else:
            self._homes[variable] = home = self.memory.temporary(variable.type, variable.name)
            if initial is not None:
                self.value(initial, home)
            elif self._loops:
                self.memory.forget(home)

    def _assign(self, node: s.Assign) -> None:
        """The right side comes first, and what the left side then does cannot change its value."""
        if node.value.type.is_large:
            source = self._spill(node.value) if node.place.acts else self.place(node.value)
            fresh = node.place.acts or not isinstance(node.value, s.Name | s.Projection)
            self.memory.copy(self.place(node.place), source, fresh)
            return
        value = self.value(node.value)
        path = self.place(node.place)
        if node.operator:
            old = self.memory.read(path)
            self.at.location = node.operator_at
            value = arithmetic.binary(self.at, node.operator, path.type, old, value)
            self.at.location = node.at
        self.memory.write(path, value)

    def _return(self, result: s.Expr | None) -> None:
        type_ = self.function.result
        room = Path.at(self.func.params[0], type_) if type_.is_large else None
        value = _NOTHING if result is None else self.value(result, room)
        self.at.ret(None if value is _NOTHING else value)

    # Control flow

    def branch(self, condition: s.Expr, yes: Block, no: Block) -> None:
        """Of `a && b || c`, the blocks for `c` and `b` are made on the way in to `a`, and filled after it."""
        later: list[tuple[Block, s.Expr, Block, Block]] = []
        while True:
            if isinstance(condition, s.Unary):
                condition, yes, no = condition.operand, no, yes
            elif isinstance(condition, s.Binary) and _is_logical(condition):
                both = condition.operator == "&&"
                second = self.at.new_block("and" if both else "or")
                later.append((second, condition.right, yes, no))
                condition, yes, no = condition.left, second if both else yes, no if both else second
            else:
                break
        with suppress(_Ended):
            self.at.branch(self.value(condition), yes, no).location = condition.at
        for second, right, yes, no in reversed(later):
            if self.at.enter(second):
                self.branch(right, yes, no)

    def _choose(self, arms: list[tuple[s.Expr, s.Expr]], last: s.Expr | None, into: Path | None) -> Value:
        """Evaluate the first of the arms whose condition holds, or else the last."""
        at, join = self.at, self.at.new_block("join")
        inputs: list[tuple[Block, Value]] = []

        def evaluate(arm: s.Expr) -> None:
            with suppress(_Ended):
                value = self.value(arm, into)
                inputs.append((at.block, value))
                at.jump(join)

        for condition, arm in arms:
            then = at.new_block("then")
            otherwise = join if last is None and arm is arms[-1][1] else at.new_block("else")
            self.branch(condition, then, otherwise)
            if at.enter(then):
                evaluate(arm)
            if otherwise is join or not at.enter(otherwise):
                break
        else:
            assert last is not None
            evaluate(last)
        if not at.enter(join):
            raise _Ended
        if len(inputs) > 1 and inputs[0][1] is not _NOTHING:
            return at.phi(inputs[0][1].type, inputs).reg
        return inputs[0][1] if inputs else _NOTHING

    def _body(self, body: Callable[[], object], loop: _Loop) -> None:
        self._loops.append(loop)
        with suppress(_Ended):
            body()
            self.at.jump(loop.again)
        self._loops.pop()

    def _while(self, node: s.While) -> None:
        at = self.at
        loop = _Loop(at.new_block("loop" if node.condition is None else "while"), at.new_block("done"))
        at.jump(loop.again)
        reached = at.enter(loop.again)
        if node.condition is not None:
            body = at.new_block("body")
            self.branch(node.condition, body, loop.after)
            reached = at.enter(body)
        if reached:
            self._body(lambda: self.value(node.body), loop)
        if not at.enter(loop.after):
            raise _Ended

    def _for(self, node: s.For) -> None:
        def body(count: Value) -> None:
            self._bind(node.counter, count)
            self.value(node.body)

        start, end = self.value(node.start), self.value(node.end)
        self._count(start, end, node.counter.type.signed, node.counter.name, body)

    def _count(
        self, start: Value, end: Value, signed: bool, name: str, body: Callable[[Value], None]
    ) -> None:
        at = self.at
        head, first = at.new_block("for"), at.new_block("body")
        loop, before = _Loop(at.new_block("next"), at.new_block("done")), at.block
        at.jump(head)
        at.enter(head)
        counter = at.phi(start.type, [(before, start)], name)
        at.branch(at.value(ops.SLT if signed else ops.ULT, counter.reg, end), first, loop.after)
        at.enter(first)
        self._body(lambda: body(counter.reg), loop)
        if at.enter(loop.again):  # the counter is below the end, so one more cannot overflow
            counter.add_input(
                at.block, at.value(ops.ADD, counter.reg, 1, flags=ops.NSW if signed else ops.NUW)
            )
            at.jump(head)
        at.enter(loop.after)
