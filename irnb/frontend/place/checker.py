"""Resolve the names in a function's body, and give each expression its type.

A literal starts with an open type, which any later use may decide, as in Rust. So the checks
that need the exact type wait until the end of the function.
"""

from __future__ import annotations

import itertools

from irnb.frontend.place import syntax as s
from irnb.frontend.place.declarations import Declarations
from irnb.frontend.place.rules import Rules, describe
from irnb.frontend.place.types import (
    BOOL,
    NEVER,
    SCALARS,
    UNIT,
    UNKNOWN,
    Array,
    Open,
    Pointer,
    Struct,
    Type,
    resolve,
    settle,
    unify,
)
from irnb.support.diagnostics import did_you_mean, plural


def check_function(function: s.Function, declarations: Declarations) -> None:
    _Checker(function, declarations).run()


class _Checker(Rules):
    def __init__(self, function: s.Function, declarations: Declarations) -> None:
        super().__init__(declarations)
        self.function = function
        self._visible: dict[str, list[s.Variable]] = {}  # the innermost last
        self._in_scope: list[s.Variable] = []
        self._left: list[bool] = []  # for each loop around here, whether it has a break
        self._ended = False  # whether no path leads to the point that is being checked
        self._actions = 0

    def run(self) -> None:
        function = self.function
        for param in function.params:
            self._bind(param)
        self._check(function.body, function.result)
        self._result(function.body)
        for variable in function.variables:
            variable.type = settle(variable.type)
        for node in function.nodes:
            node.type = settle(node.type)
            if isinstance(node, s.Projection):  # `_whole` may have put a `Star` in between
                node.base.type = settle(node.base.type)
            elif isinstance(node, s.ArrayLiteral | s.Repeat | s.StructLiteral):
                self.declarations.bounded(node.type, node.at)
            self.signs_and_ranges(node)

    # Scopes

    def _bind(self, variable: s.Variable) -> None:
        self.function.variables.append(variable)
        if variable.name != "_":
            self._visible.setdefault(variable.name, []).append(variable)
            self._in_scope.append(variable)

    def _unbind(self, mark: int) -> None:
        while len(self._in_scope) > mark:
            self._visible[self._in_scope.pop().name].pop()

    def _name(self, node: s.Name) -> Type:
        name, known = node.name, self.declarations
        if bindings := self._visible.get(name):
            node.variable = bindings[-1]
            return node.variable.type
        if name in known.unreadable:
            return UNKNOWN
        if name in known.functions:
            return self.report(node.at, f"{name} is a function, not a value", f"call it: {name}(...)")
        if name in known.structs:
            return self.report(node.at, f"{name} is a struct, not a value", f"make one: {name} {{ ... }}")
        hint = did_you_mean(name, (variable.name for variable in self._in_scope))
        if bindings is not None:
            hint = f"the block that declared {name} has ended"
        return self.report(node.at, f"unknown variable {name}", hint)

    # Expressions

    def _check(self, node: s.Expr, expected: Type | None = None) -> Type:
        """`expected` only tells `[]` its type. The caller still has to compare.

        A chain of first operands may be of any length, so a loop checks it, from the inside out.
        """
        before, chain = self._actions, [node]
        while (inner := s.first_operand(chain[-1])) is not None:
            chain.append(inner)
        for each in reversed(chain):
            self._record(each, self._infer(each, expected if each is node else None), before)
        return node.type

    def _record(self, node: s.Expr, type_: Type, actions_before: int) -> None:
        node.type, node.acts = type_, self._actions > actions_before
        self._ended |= type_ is NEVER
        self.function.nodes.append(node)

    def _value(self, node: s.Expr, expected: Type | None = None) -> Type:
        """Check an expression that has to give a value, of any type."""
        self._check(node, expected)
        return self._require_value(node)

    def _require_value(self, node: s.Expr) -> Type:
        if node.type in (UNIT, NEVER):
            hint = "an if gives a value only if it has an else" if isinstance(node, s.If) else ""
            what = f"{node.name}(...)" if isinstance(node, s.Call) else "this"
            node.type = self.report(node.at, f"a value is needed here, but {what} gives none", hint)
        return node.type

    def _expect(self, node: s.Expr, wanted: Type, role: str) -> None:
        self._check(node, wanted)
        self.require(node, wanted, role)

    def _infer(self, node: s.Expr, expected: Type | None) -> Type:
        """The type of an expression whose first operand has been checked."""
        match node:
            case s.Name():
                return self._name(node)
            case s.Number():
                return SCALARS.get(node.suffix) or Open("integer" if isinstance(node.value, int) else "float")
            case s.Truth():
                return BOOL
            case s.Binary(operator="&&" | "||"):
                self.require(node.left, BOOL, f"an operand of {node.operator}")
                ended = self._ended
                self._expect(node.right, BOOL, f"an operand of {node.operator}")
                self._ended = ended
                return BOOL
            case s.Binary():
                self._require_value(node.left)
                self._value(node.right)
                return self.operation(node.operator, node.operator_at, node.left, node.right)
            case s.Unary():
                operand = self._require_value(node.operand)
                return operand if self.admits(node.operator, node.at, operand) else UNKNOWN
            case s.Cast():
                self._require_value(node.operand)
                return self.cast(node)
            case s.Projection():
                return self._projection(node)
            case s.AddressOf():
                pointee = self._require_value(node.place)
                if variable := self.addressable(node.place, "take the address of {}"):
                    variable.exposed = True
                return pointee if pointee is UNKNOWN else self.declarations.shallow(Pointer(pointee), node.at)
            case s.Assign():
                return self._assign(node)
            case s.Call():
                return self._call(node)
            case s.StructLiteral():
                return self._struct(node)
            case s.ArrayLiteral():
                return self._elements(node, node.elements, len(node.elements), expected)
            case s.Repeat():
                return self._elements(node, [node.element], node.length, expected)
            case s.Block():
                return self._block(node, expected)
            case s.If():
                return self._if(node, expected)
            case _:
                return self._statement(node)

    def _projection(self, node: s.Projection) -> Type:
        self._require_value(node.base)
        if isinstance(node, s.Dot):
            return self.field(node)
        if isinstance(node, s.Subscript):
            self._value(node.index)
            return self.element(node)
        if isinstance(node, s.Slice):
            for bound in filter(None, (node.low, node.high)):
                self._value(bound)
            return self.subslice(node)
        assert isinstance(node, s.Star)
        return self.pointee(node)

    def _assign(self, node: s.Assign) -> Type:
        held = self._value(node.place)
        self.writable(node.place, "assign to {}")
        if node.operator:
            self._value(node.value)
            self.operation(node.operator, node.operator_at, node.place, node.value)
        else:
            self._expect(node.value, held, f"what is assigned to {s.text_at(node.place.at)}")
        self._actions += 1
        return UNIT

    def _call(self, node: s.Call) -> Type:
        name, known, arguments = node.name, self.declarations, node.arguments
        node.callee = known.functions.get(name)
        params = node.callee.params if node.callee else []
        for position, argument in enumerate(arguments):
            if len(params) == len(arguments):
                self._argument(argument, params[position], name)
            else:
                self._value(argument.value)
        self._actions += 1
        if node.callee is not None:
            if len(params) != len(arguments):
                heading = ", ".join(f"{p.mode} {p.name}: {p.type}".lstrip() for p in params[:12])
                count = plural(len(params), "argument")
                self.report(
                    node.at, f"{name} takes {count}, not {len(arguments)}", f"it is {name}({heading})"
                )
            return node.callee.result
        if name == "print":
            if len(arguments) != 1 or arguments[0].mode:
                self.report(node.at, "print takes one value")
            elif (type_ := arguments[0].value.type).kind == "other" and type_ is not UNKNOWN:
                self.report(arguments[0].value.at, f"print takes a number or a bool, not {describe(type_)}")
            return UNIT
        if name in known.unreadable:
            return UNKNOWN
        if name in s.NUMERIC_FUNCTIONS and name not in known.structs:
            return self.numeric_function(node)
        if name in SCALARS or name in known.structs:
            hint = (
                f"convert with `x as {name}`" if name in SCALARS else f"make one: {name} {{ field: value }}"
            )
            return self.report(node.name_at, f"{name} is a type, not a function", hint)
        return self.report(
            node.name_at,
            f"unknown function {name}",
            did_you_mean(name, itertools.chain(["print"], s.NUMERIC_FUNCTIONS, known.functions)),
        )

    def _argument(self, argument: s.Argument, param: s.Variable, callee: str) -> None:
        value, role = argument.value, f"the argument {param.name} of {callee}"
        self._check(value, param.type)
        if argument.mode != param.mode:
            written = s.text_at((value.place if param.mode and isinstance(value, s.AddressOf) else value).at)
            message = f"{role} is {param.mode}, and the call must say so"
            if not param.mode:
                message = f"{role} is passed by value, not as {argument.mode}"
            self.report(value.at, message, f"write {f'{param.mode} {written}'.lstrip()}")
            return
        self.require(value, param.type, role)
        if param.mode:
            self.addressable(value, f"pass {{}} as {param.mode}")
        if param.mode == "inout":
            self.writable(value, "pass {} as inout")

    def _struct(self, node: s.StructLiteral) -> Type:
        struct = self.declarations.type(node.name)
        given: set[str] = set()
        for field in node.fields:
            member = struct.members.get(field.name) if isinstance(struct, Struct) else None
            self._expect(field.value, member.type if member else UNKNOWN, f"the field {field.name}")
            if field.name in given:
                self.report(field.at, f"the field {field.name} is given twice")
            elif member is None and isinstance(struct, Struct):
                self.no_field(struct, field.name, field.at)
            given.add(field.name)
        if not isinstance(struct, Struct):
            return struct if struct is UNKNOWN else self.report(node.name.at, f"{struct} is not a struct")
        if given < struct.members.keys():
            absent = [name for name in struct.members if name not in given]
            listed = ", ".join(absent[:8]) + (", ..." if len(absent) > 8 else "")
            noun = "fields" if len(absent) > 1 else "field"
            self.report(node.name.at, f"this {struct} lacks the {noun} {listed}")
        return struct

    def _elements(self, node: s.Expr, elements: list[s.Expr], length: int, expected: Type | None) -> Type:
        wanted = expected.element if isinstance(expected, Array) else UNKNOWN if expected is UNKNOWN else None
        element = self._value(elements[0], wanted) if elements else wanted
        if element is None:
            return self.report(
                node.at, "the type of this empty array is not known", "write let a: [i32; 0] = [];"
            )
        for other in elements[1:]:
            self._expect(other, element, "like the first, each element")
        if element is UNKNOWN:
            return element
        return self.declarations.shallow(self.declarations.array(element, length, node.at), node.at)

    # Statements and control flow

    def _block(self, node: s.Block, expected: Type | None) -> Type:
        mark, outside, self._ended = len(self._in_scope), self._ended, False
        for statement in node.statements:
            if self._check(statement) not in (UNIT, NEVER, UNKNOWN):
                message = f"this gives {describe(statement.type)} that nothing uses"
                self.report(statement.at, message, "return it, or put a semicolon after it")
        if node.tail is not None:
            type_ = self._check(node.tail, expected)
        elif node.statements and isinstance(node.statements[-1], s.Broken):
            type_ = UNKNOWN
        else:
            type_ = UNIT
        if type_ is UNIT and self._ended:
            type_ = NEVER
        self._ended |= outside
        self._unbind(mark)
        return type_

    def _if(self, node: s.If, expected: Type | None) -> Type:
        """Check the conditions and branches in order, and then join their types from the last one back."""
        pending = []
        for each in s.else_ifs(node):
            actions = self._actions
            self._expect(each.condition, BOOL, "a condition")
            before = self._ended
            then = self._check(each.then, expected)
            pending.append((each, self._ended, actions))
            self._ended, expected = before, expected if then is NEVER else expected or then
        if each.otherwise is not None:
            self._check(each.otherwise, expected)
        for each, then_ends, actions in reversed(pending):
            if each.otherwise is not None:
                self._ended &= then_ends
            type_ = self._join_branches(each)
            if each is not node:
                self._record(each, type_, actions)
        return type_

    def _join_branches(self, node: s.If) -> Type:
        then = node.then.type
        if node.otherwise is None:
            if then not in (UNIT, NEVER, UNKNOWN):
                message = f"this if gives {describe(then)}, so it needs an else"
                return self.report(node.at, message, "to leave the function here, write return")
            return UNIT
        otherwise = node.otherwise.type
        if then is NEVER:
            return otherwise
        if then is UNIT and otherwise not in (UNIT, NEVER):
            self.require(node.then, otherwise, "like the else, this branch")
            return UNKNOWN
        self.require(node.otherwise, then, "like the first branch, the else")
        return then

    def _statement(self, node: s.Expr) -> Type:
        match node:
            case s.Discard():
                self._check(node.value)
            case s.Let():
                self._let(node)
            case s.While():
                if node.condition is not None:
                    self._expect(node.condition, BOOL, "a condition")
                if not self._loop(node.body) and node.condition is None:
                    return NEVER
            case s.For():
                self._for(node)
            case s.Jump():
                if not self._left:
                    self.report(node.at, f"this {node.word} is not inside a loop")
                elif node.word == "break":
                    self._left[-1] = True
                return NEVER
            case s.Return(value=s.Expr() as value):
                self._check(value, self.function.result)
                self._result(value)
                return NEVER
            case s.Return():
                if self.function.result not in (UNIT, UNKNOWN):
                    self.report(node.at, f"{self.function.name} must return {self.function.result}")
                return NEVER
            case _:
                return UNKNOWN
        return UNIT

    def _let(self, node: s.Let) -> None:
        variable, value, name = node.variable, node.value, node.variable.name
        if variable.written_type is not None:
            variable.type = self.declarations.type(variable.written_type)
        if value is None:
            if not variable.mutable or variable.written_type is None:
                shown = variable.type if variable.written_type else "T"
                hint = f"give it one, or write let mut {name}: {shown};"
                self.report(variable.at, f"{name} has no value, so it needs mut and a type", hint)
                variable.role = "let mut"
        elif variable.written_type is not None:
            self._expect(value, variable.type, f"the value of {name}")
        else:
            variable.type = self._check(value) if name == "_" else self._value(value)
        if not variable.mutable:
            variable.point_into = _pointed_into(value)
        self._bind(variable)

    def _for(self, node: s.For) -> None:
        for bound in (node.start, node.end):
            self._value(bound)
            self.require_integer(bound, "the bound of a range")
        if node.start.type.kind == node.end.type.kind == "integer":
            self.require(node.end, node.start.type, "like its start, the end of this range")
            node.counter.type = node.start.type
        mark = len(self._in_scope)
        self._bind(node.counter)
        self._loop(node.body)
        self._unbind(mark)

    def _loop(self, body: s.Block) -> bool:
        """Check a loop's body, and tell whether a break leaves it."""
        ended = self._ended
        self._left.append(False)
        if self._check(body) not in (UNIT, NEVER, UNKNOWN) and body.tail is not None:
            self.report(body.tail.at, "a loop's body gives no value", "put a semicolon after this")
        self._ended = ended
        return self._left.pop()

    def _result(self, value: s.Expr) -> None:
        function, last = self.function, value
        while isinstance(last, s.Block) and last.tail is not None:
            last = last.tail
        if function.result is UNIT and value.type is not NEVER and not unify(value.type, UNIT):
            type_ = resolve(value.type)
            hint = f"declare it with -> {settle(type_)}, or end this with a semicolon"
            self.report(last.at, f"{function.name} has no result, but this is {describe(type_)}", hint)
            return
        self.require(value, function.result, f"the result of {function.name}")
        if (target := _pointed_into(last)) is not None and not target.mode:
            message = f"this points into {target.name}, which is gone when {function.name} returns"
            self.report(last.at, message, "return the value itself")


def _pointed_into(pointer: s.Expr | None) -> s.Variable | None:
    """The variable that a pointer leads into, where that is plain to see."""
    if isinstance(pointer, s.AddressOf) and isinstance(holder := s.owner(pointer.place), s.Name):
        return holder.variable
    return pointer.variable.point_into if isinstance(pointer, s.Name) and pointer.variable else None
