"""Random place programs. Each piece is its text, and a closure that runs it in the model."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.frontend.place import model as m
from tests.frontend.place.model import Array, Pointer, Stop, Struct


@dataclass
class Piece:
    text: str
    run: Callable


@dataclass
class Variable:
    name: str
    type: object
    mutable: bool
    lasting: bool = False  # lives as long as its function, so pointers to it stay good


@dataclass
class Route:
    """A way into a variable, by steps: ("field", n), ("index", None), ("slice", (a, b)), ("deref", None)."""

    root: Variable
    type: object
    steps: tuple = ()
    bitfield: bool = False

    @property
    def indirect(self):
        return ("deref", None) in self.steps

    @property
    def writable(self):
        return self.root.mutable or self.indirect


@dataclass
class Function:
    name: str
    params: list
    result: object
    body: Callable = None


@dataclass
class Outcome:
    """`trap` is its reason and line."""

    stdout: str = ""
    value: object = None
    trap: tuple = ()
    line: int = field(default=0, compare=False)


def scalars_in(type_):
    if isinstance(type_, Array):
        return type_.length * scalars_in(type_.element)
    return sum(scalars_in(member) for _, member, _ in type_.fields) if isinstance(type_, Struct) else 1


def run_all(steps):
    def run(env):
        for step in steps:
            step(env)

    return run


class Program:
    """`text` has a `main(a: i32, b: i64) -> i64`, and `run` gives what the model makes of it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.functions, self.count = [], [], 0
        self.scalars = [*self.random.sample(m.INTEGERS, 3), "i32", self.random.choice([*m.FLOATS, "bool"])]
        self.aggregates = []
        for _ in range(5):
            self.declare_type()
        for number in range(2):
            params = [self.parameter() for _ in range(self.random.randint(2, 4))]
            self.function(f"f{number}", params, self.some_type())
        self.function("main", [("", "i32"), ("", "i64")], "i64")
        self.text = "\n".join(self.lines) + "\n"

    def run(self, *args):
        self.outcome = Outcome()
        try:
            self.outcome.value = self.invoke(self.functions[-1], args)
        except Stop as stop:
            self.outcome.trap = (stop.why, self.outcome.line)
        return self.outcome

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    # Types and functions

    def some_type(self, most=60):
        small = [each for each in self.aggregates if scalars_in(each) <= most]
        return self.random.choice(small if small and self.chance(0.6) else self.scalars)

    def declare_type(self):
        if self.chance(0.5):
            element = self.some_type(12)
            lengths = [1, 2, 3, 5] if scalars_in(element) > 1 else [2, 3, 4, 7, 18, 21]
            self.aggregates.append(Array(element, self.random.choice(lengths)))
            if self.aggregates[-1].length > 2:  # so that slices have something to be copied to
                self.aggregates.append(Array(element, self.aggregates[-1].length - 1))
            return
        fields = []
        for number in range(self.random.randint(1, 4)):
            type_ = self.some_type(21)
            if type_ in (*m.INTEGERS, "bool") and self.chance(0.5):
                most = 1 if type_ == "bool" else int(type_[1:])
                fields += [(f"{n}{number}", type_, self.random.randint(1, most)) for n in "xy"]
            else:
                fields.append((f"m{number}", type_, None))
        self.aggregates.append(Struct(self.fresh("S"), tuple(fields)))
        listed = ", ".join(
            f"{name}: {type_}" + (f" : {bits}" if bits else "") for name, type_, bits in fields
        )
        self.lines.append(f"struct {self.aggregates[-1]} {{ {listed} }}")

    def parameter(self):
        mode = self.random.choice(["", "", "inout", "inout", "borrow", "*"])
        return ("", Pointer(self.some_type())) if mode == "*" else (mode, self.some_type())

    def function(self, name, params, result):
        self.scope = [Variable(self.fresh("p"), type_, mode == "inout", True) for mode, type_ in params]
        function = self.current = Function(
            name, [(p[0], v) for p, v in zip(params, self.scope, strict=True)], result
        )
        self.loops = 0
        heading = ", ".join(f"{mode} {v.name}: {v.type}".strip() for mode, v in function.params)
        self.lines.append(f"fn {name}({heading}) -> {result} {{")
        needed = [v.type for callee in self.functions for _, v in callee.params]
        needed = [each.pointee if isinstance(each, Pointer) else each for each in needed]
        types = dict.fromkeys([*needed, self.some_type(), self.some_type()])
        steps = [self.line(self.let(type_, lasting=True)) for type_ in types]
        steps += [self.statement(2) for _ in range(9 if name == "main" else 4)]
        if name == "main":
            steps += [self.line(piece) for variable in self.scope for piece in self.dump(variable)]
        tail = self.line(self.value(result, 2))
        self.lines.append("}")
        function.body = lambda env: (run_all(steps)(env), tail(env))[1]
        self.functions.append(function)

    def invoke(self, function, args):
        env = {
            v.name: arg if mode else m.write(m.allocate(v.type), arg)
            for (mode, v), arg in zip(function.params, args, strict=True)
        }
        line = self.outcome.line
        try:
            value = function.body(env)
        except Stop as stop:
            if stop.why != "return":
                raise
            value = stop.value
        self.outcome.line = line
        return value

    # Places

    def routes(self):
        found = [Route(variable, variable.type) for variable in self.scope]
        for route in found:
            root, type_, steps = route.root, route.type, route.steps
            if isinstance(type_, Pointer):
                found.append(Route(root, type_.pointee, (*steps, ("deref", None))))
            elif isinstance(type_, Struct):
                for number, (_, member, bits) in enumerate(type_.fields):
                    found.append(Route(root, member, (*steps, ("field", number)), bool(bits)))
            elif isinstance(type_, Array):
                found.append(Route(root, type_.element, (*steps, ("index", None))))
                if type_.length > 2 and not any(kind == "slice" for kind, _ in steps):
                    start = self.random.randrange(2)
                    step = ("slice", (start, start + type_.length - 1))
                    found.append(Route(root, Array(type_.element, type_.length - 1), (*steps, step)))
        return found

    def pick(self, wanted):
        found = list(filter(wanted, self.routes()))
        return self.random.choice(found) if found else None

    def index(self, length, depth):
        if depth < 0 or self.chance(0.35):
            number = self.random.randrange(length)
            return Piece(str(number), lambda env: number)
        type_ = self.random.choice([each for each in self.scalars if each in m.INTEGERS])
        base = self.variable_integer(type_, depth)
        if self.chance(0.03):
            return base
        return Piece(f"(({base.text} as u8 % {length}) as {type_})", lambda env: base.run(env) % 256 % length)

    def variable_integer(self, type_, depth):
        """Never a constant, of which the checker would see that it is out of range."""
        inner = self.value(type_, depth)
        return Piece(f"({{ {inner.text} }})", inner.run)

    def place(self, route, depth):
        text, type_, steps = route.root.name, route.root.type, []
        for kind, detail in route.steps:
            if kind == "deref":
                text, type_ = f"(*{text})", type_.pointee
            elif kind == "field":
                text, type_ = f"{text}.{type_.fields[detail][0]}", type_.fields[detail][1]
            elif kind == "slice":
                text, type_ = f"{text}[{detail[0]}..{detail[1]}]", Array(type_.element, detail[1] - detail[0])
            else:
                detail = self.index(type_.length, depth - 1)
                text, type_ = f"{text}[{detail.text}]", type_.element
            steps.append((kind, detail))

        def locate(env):
            """The indices are all evaluated before any is checked, up to each pointer."""
            memory, outside = env[route.root.name], False
            for kind, detail in steps:
                if kind == "index":
                    detail = detail.run(env)
                    outside = outside or not 0 <= detail < len(memory)
                if outside and kind == "deref":
                    break
                if not outside:
                    memory = (
                        memory.value.target
                        if kind == "deref"
                        else memory[slice(*detail) if kind == "slice" else detail]
                    )
            if outside:
                raise Stop("index out of range")
            return memory

        return Piece(text, locate)

    # Expressions

    def value(self, type_, depth):
        makers = [self.read] * 4 + [self.literal]
        if depth > 0:
            makers += [self.call] * 3 + [self.conditional, self.block, self.computed_base]
            makers += [self.operation] * 6 if isinstance(type_, str) else [self.literal] * 2
        while (piece := self.random.choice(makers)(type_, depth)) is None:
            pass
        return piece

    def read(self, type_, depth):
        if route := self.pick(lambda route: route.type == type_):
            place = self.place(route, depth)
            return Piece(place.text, lambda env: m.read(place.run(env)))
        return None

    def addressable(self, type_):
        return self.pick(
            lambda r: (
                r.type == type_ and not r.bitfield and (r.indirect or (r.root.mutable and r.root.lasting))
            )
        )

    def literal(self, type_, depth):
        if isinstance(type_, Pointer):
            place = self.place(self.addressable(type_.pointee), depth)
            return Piece(f"(&{place.text})", lambda env: m.Reference(place.run(env)))
        if isinstance(type_, Array) and (type_.length > 3 or self.chance(0.3)):
            element = self.value(type_.element, depth - 1)
            return Piece(f"[{element.text}; {type_.length}]", lambda env: (element.run(env),) * type_.length)
        if isinstance(type_, Array):
            parts = [self.value(type_.element, depth - 1) for _ in range(type_.length)]
            return Piece(
                f"[{', '.join(p.text for p in parts)}]", lambda env: tuple(p.run(env) for p in parts)
            )
        if isinstance(type_, Struct):
            return self.struct_literal(type_, depth)
        if type_ == "bool":
            truth = self.chance(0.5)
            return Piece(str(truth).lower(), lambda env: truth)
        if type_ in m.FLOATS:
            real = self.random.choice([0.0, 0.5, -1.25, 3.0, 1024.75, 2.0**40, -(2.0**70)])
            return Piece(f"({real!r}{type_})", lambda env: m.FLOATS[type_](real))
        least, most = m.limits(type_)
        number = self.random.choice(
            [least, most, m.wrap(-1, type_), self.random.randint(least, most), *range(5)]
        )
        return Piece(f"({number}{type_})", lambda env: number)

    def struct_literal(self, type_, depth):
        order = self.random.sample(range(len(type_.fields)), len(type_.fields))
        parts = {n: self.value(type_.fields[n][1], depth - 1) for n in order}

        def run(env):
            values = {n: part.run(env) for n, part in parts.items()}
            return m.read(m.write(m.allocate(type_), [values[n] for n in sorted(values)]))

        listed = ", ".join(f"{type_.fields[n][0]}: {part.text}" for n, part in parts.items())
        return Piece(f"({type_} {{ {listed} }})", run)

    def operation(self, type_, depth):
        numbers = [each for each in self.scalars if each != "bool"]
        if type_ == "bool" and self.chance(0.6):
            operand, symbol = self.random.choice(numbers), self.random.choice(list(m.COMPARISONS))
            a, b = self.value(operand, depth - 1), self.value(operand, depth - 1)
            return Piece(
                f"({a.text} {symbol} {b.text})",
                lambda env: bool(m.COMPARISONS[symbol](a.run(env), b.run(env))),
            )
        if type_ != "bool" and self.chance(0.35):
            source = self.random.choice([*numbers, "i64"] + ["bool"] * (type_ in m.INTEGERS))
            a = self.value(source, depth - 1)
            return Piece(f"({a.text} as {type_})", lambda env: m.convert(a.run(env), source, type_))
        a = self.value(type_, depth - 1)
        if self.chance(0.1):
            if type_ in m.FLOATS:
                return Piece(f"(-{a.text})", lambda env: -a.run(env))
            return Piece(
                f"(!{a.text})", lambda env: not a.run(env) if type_ == "bool" else m.wrap(~a.run(env), type_)
            )
        if type_ == "bool" and self.chance(0.7):
            b, both = self.value(type_, depth - 1), self.chance(0.5)
            run = (lambda env: a.run(env) and b.run(env)) if both else (lambda env: a.run(env) or b.run(env))
            return Piece(f"({a.text} {'&&' if both else '||'} {b.text})", run)
        symbol, b = self.operator_and_operand(type_, depth - 1)
        return Piece(
            f"({a.text} {symbol} {b.text})", lambda env: m.operate(symbol, type_, a.run(env), b.run(env))
        )

    def operator_and_operand(self, type_, depth):
        symbols = (
            "& | ^" if type_ == "bool" else "+ - * / %" if type_ in m.FLOATS else "+ + - * / % & | ^ << >>"
        )
        symbol = self.random.choice(symbols.split())
        b = self.value(self.random.choice(m.INTEGERS) if symbol in ("<<", ">>") else type_, depth)
        if symbol in "/%" and type_ in m.INTEGERS and self.chance(0.95):
            return symbol, Piece(f"({b.text} | 1)", lambda env: b.run(env) | 1)
        return symbol, b

    def conditional(self, type_, depth):
        test, a, b = self.value("bool", depth - 1), self.value(type_, depth - 1), self.value(type_, depth - 1)
        text = f"(if {test.text} {{ {a.text} }} else {{ {b.text} }})"
        return Piece(text, lambda env: a.run(env) if test.run(env) else b.run(env))

    def block(self, type_, depth):
        """Its effect shows the order in which operands, arguments and indices are evaluated."""
        effect, tail = self.assignment(depth - 1), self.value(type_, depth - 1)
        if effect is None:
            return None
        return Piece(f"({{ {effect.text} {tail.text} }})", lambda env: (effect.run(env), tail.run(env))[1])

    def computed_base(self, type_, depth):
        arrays = [each for each in self.aggregates if isinstance(each, Array) and each.element == type_]
        if not arrays:
            return None
        array = self.random.choice(arrays)
        base = self.call(array, depth - 1) or self.conditional(array, depth - 1)
        index = self.index(array.length, depth - 1)

        def run(env):
            values, number = base.run(env), index.run(env)
            if not 0 <= number < len(values):
                raise Stop("index out of range")
            return values[number]

        return Piece(f"{base.text}[{index.text}]", run)

    def call(self, type_, depth):
        callees = [each for each in self.functions if type_ in (None, each.result)]
        if not callees or depth < 0:
            return None
        callee, args, taken = self.random.choice(callees), [], []
        alone = sum(bool(mode) for mode, _ in callee.params) == 1
        for mode, param in callee.params:
            if not mode:
                if isinstance(param.type, Pointer) and not self.addressable(param.type.pointee):
                    return None
                args.append(self.value(param.type, depth - 1))
                continue
            route = self.pick(
                lambda r, mode=mode, param=param: (
                    r.type == param.type
                    and (r.writable or mode == "borrow")
                    and not r.bitfield
                    and (alone or not r.indirect)
                    and all(self.apart(r, other) for other in taken)
                )
            )
            if route is None:
                return None
            taken.append(route)
            place = self.place(route, depth)
            args.append(Piece(f"{mode} {place.text}", place.run))
        text = f"{callee.name}({', '.join(arg.text for arg in args)})"
        return Piece(text, lambda env: self.invoke(callee, [arg.run(env) for arg in args]))

    @staticmethod
    def apart(a, b):
        fields = ([number for kind, number in route.steps if kind == "field"] for route in (a, b))
        return a.root is not b.root or any(x != y for x, y in zip(*fields, strict=False))

    # Statements

    def line(self, piece):
        self.lines.append("    " + piece.text)
        number = len(self.lines)

        def run(env):
            self.outcome.line = number
            return piece.run(env)

        return run

    def let(self, type_, lasting=False):
        value = self.value(type_, 0 if lasting else 2)
        variable = Variable(self.fresh("v"), type_, lasting or self.chance(0.7), lasting)
        self.scope.append(variable)

        def run(env):
            env[variable.name] = m.write(m.allocate(type_), value.run(env))

        annotation = f": {type_}" if self.chance(0.3) else ""
        return Piece(f"let {'mut ' * variable.mutable}{variable.name}{annotation} = {value.text};", run)

    def assignment(self, depth):
        aggregate = self.chance(0.3)
        route = self.pick(lambda r: r.writable and not (aggregate and isinstance(r.type, str)))
        if route is None:
            return None
        place, type_, symbol = self.place(route, depth), route.type, ""
        if isinstance(type_, str) and self.chance(0.5):
            symbol, value = self.operator_and_operand(type_, depth)
        else:
            value = self.value(type_, depth)

        def run(env):
            new, memory = value.run(env), place.run(env)
            m.write(memory, m.operate(symbol, type_, m.read(memory), new) if symbol else new)

        return Piece(f"{place.text} {symbol}= {value.text};", run)

    def printing(self, value, type_):
        if type_ in m.FLOATS:
            scaled = lambda env: m.operate("*", type_, value.run(env), m.FLOATS[type_](16))  # noqa: E731
            return self.printing(
                Piece(f"({value.text} * 16.0) as i64", lambda env: m.convert(scaled(env), type_, "i64")),
                "i64",
            )

        def run(env):
            shown = str(value.run(env)).lower()
            self.outcome.stdout += shown + "\n"

        return Piece(f"print({value.text});", run)

    def dump(self, variable):
        """Print a few of its scalars."""
        routes = [r for r in self.routes() if r.root is variable and isinstance(r.type, str)]
        for route in self.random.choices(routes, k=min(3, scalars_in(variable.type))):
            place = self.place(route, 0)
            yield self.printing(
                Piece(place.text, lambda env, place=place: m.read(place.run(env))), route.type
            )

    def statement(self, depth):
        kinds = ["assign"] * 5 + ["let", "pointer", "pointer", "print", "call", "call", "call"]
        kind = self.random.choice(
            kinds + ["for", "for", "while", "if"] * (depth > 0) + ["leave"] * 2 * (depth < 2)
        )
        if kind in ("for", "while", "if"):
            return self.branch(depth) if kind == "if" else self.loop(kind, depth)
        piece = None
        if kind == "assign":
            piece = self.assignment(2)
        elif kind == "let":
            piece = self.let(self.some_type())
        elif kind == "pointer":
            pointee = self.pick(lambda r: r.root.lasting and r.root.mutable and not r.bitfield).type
            if self.addressable(pointee):
                piece = self.let(Pointer(pointee) if self.chance(0.6) else Array(Pointer(pointee), 2))
        elif kind == "print":
            type_ = self.random.choice(self.scalars)
            piece = self.printing(self.value(type_, 2), type_)
        elif kind == "leave":
            piece = self.leave()
        elif call := self.call(None, 2):
            piece = Piece(call.text + ";", call.run)
        return self.line(piece) if piece else self.statement(depth)

    def leave(self):
        if not self.loops and self.current.name == "main":
            return None
        test = self.value("bool", 1)
        word = self.random.choice(["break", "continue"]) if self.loops else "return"
        result = self.value(self.current.result, 1) if word == "return" else Piece("", lambda env: None)

        def run(env):
            if test.run(env):
                raise Stop(word, result.run(env))

        return Piece(f"if {test.text} {{ {word} {result.text}; }}", run)

    def body(self, depth, *variables):
        outer = self.scope
        self.scope = [*outer, *variables]
        steps = [self.statement(depth - 1) for _ in range(self.random.randint(1, 3))]
        self.scope = outer
        self.lines.append("    }")
        return run_all(steps)

    def branch(self, depth):
        test = self.value("bool", 2)
        test = self.line(Piece(f"if {test.text} {{", test.run))
        then = self.body(depth)
        self.lines.append("    else {")
        otherwise = self.body(depth)
        return lambda env: then(env) if test(env) else otherwise(env)

    def loop(self, kind, depth):
        type_ = self.random.choice([each for each in self.scalars if each in m.INTEGERS])
        name, start, end = self.fresh("i"), self.random.randrange(2), self.random.randint(1, 4)
        if kind == "for":
            self.lines.append(f"    for {name} in {start}..{end}{type_} {{")
        else:
            self.lines.append(f"    let mut n{name} = {start}{type_};")
            self.lines.append(f"    while n{name} < {end} {{ let {name} = n{name}; n{name} += 1;")
        self.loops += 1
        body = self.body(depth, Variable(name, type_, False))
        self.loops -= 1

        def run(env):
            for count in range(start, end):
                env[name] = m.Cell(type_, value=count)
                try:
                    body(env)
                except Stop as stop:
                    if stop.why == "break":
                        break
                    if stop.why != "continue":
                        raise

        return run
