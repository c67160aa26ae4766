"""A generated function in irnb's own text: as it is, or with all that it promises written out.

The second form is what the oracle runs. It has no attributes, so this file says what they mean:

    range(i3 1, 5) %x      %t = sub %x, 1;  %inside = ult %t, 4;  %x = select %inside, %x, poison
    noundef %x             %same = eq %x, %x;  assume %same
"""

from __future__ import annotations

from benchmarks.generated_pairs.generator import Program, Promises, Statement


def ir_module(source: Program, target: Program, *, written_out: bool) -> str:
    type_ = f"i{source.bits}"
    lines = [
        f"global @g: {type_} = 0",
        *(f"global @{name}: i8 = 0" for name in ("passed", "chose", "idle") if written_out),
        "extern func @unknown()" if written_out else f"extern func @unknown({type_}) -> {type_}",
        f"func @helper(%a: {type_}, %b: {type_}) -> {type_} {{",
        "  %d = sub.nsw %a, %b",
        "  ret %d",
        "}",
    ]
    for name, program in (("src", source), ("tgt", target)):
        lines += _Writer(program, written_out).function(name)
    return "\n".join(lines)


def _operand(arg: str, bits: int) -> str:
    return arg.replace("%local", "$local") if arg[0] in "%@" else f"i{bits} {arg}"


class _Writer:
    """It writes the linear form, in which a register may be assigned again."""

    def __init__(self, program: Program, written_out: bool) -> None:
        self.program, self.written_out, self.type = program, written_out, f"i{program.bits}"
        self.lines: list[str] = []
        self.choices: list[
            str
        ] = []  # further parameters: what each freeze makes of poison, as it sets @chose
        self.noalias = [name for name in program.params if "noalias" in program.promises[name].words]

    def emit(self, *lines: str) -> None:
        self.lines += ["  " + line for line in lines]

    def function(self, name: str) -> list[str]:
        program = self.program
        self.emit(f"store $local, {self.type} 0")
        for pointer in program.pointers if self.noalias else ():
            self.emit(f"%used.{pointer[1:]} = copy false", f"%wrote.{pointer[1:]} = copy false")
        for param in program.params:
            self.keep(param, program.promises[param])
        self.body(program.body)
        params = [f"{each}: {'ptr' if each in program.pointers else self.type}" for each in program.params]
        header = f"func @{name}({', '.join(params + self.choices)}) -> {self.type} {{"
        return [header, f"  local $local: {self.type}", "entry:", *self.lines, "}"]

    def keep(self, value: str, promises: Promises) -> None:
        """To break `range` or `nonnull` gives poison, and to break the others is undefined."""
        if promises.range:
            low, high = promises.range
            length = (high - low) % (1 << self.program.bits)
            self.emit(f"%above = sub {value}, {low}", f"%holds = ult %above, {length}")
            self.emit(f"{value} = select %holds, {value}, poison")
        if "nonnull" in promises.words:
            self.emit(f"%holds = ne {value}, null", f"{value} = select %holds, {value}, poison")
        if "noundef" in promises.words:
            self.emit(f"%holds = eq {value}, {value}", "assume %holds")
        if "dereferenceable(1)" in promises.words:
            self.emit(f"%byte: b8 = load {value}")

    def access(self, pointer: str, writes: bool) -> None:
        """It is undefined to write through a parameter that is `readonly`."""
        if pointer not in self.program.pointers:
            return
        if writes and pointer != "@g" and "readonly" in self.program.promises[pointer].words:
            self.emit("assume false")
        if self.noalias:
            self.emit(f"%used.{pointer[1:]} = copy true")
        if self.noalias and writes:
            self.emit(f"%wrote.{pointer[1:]} = copy true")

    def keep_noalias(self) -> None:
        """It is undefined if a byte that was written was reached through both pointers."""
        one, other = self.program.pointers
        self.emit(
            f"%both = and %used.{one[1:]}, %used.{other[1:]}",
            f"%either = or %wrote.{one[1:]}, %wrote.{other[1:]}",
            "%conflict = and %both, %either",
            f"%apart = ne {one}, {other}",
            "%holds = select %conflict, %apart, true",
            "assume %holds",
        )

    def body(self, statements: tuple[Statement, ...]) -> None:
        for each in statements:
            self.statement(each, list(map(_operand, each.args, each.widths)))
            self.keep(each.name, each.promises)

    def statement(self, statement: Statement, args: list[str]) -> None:
        name, op, label = statement.name, statement.op, statement.name[1:]
        assign = f"{name}: i{statement.bits} = " if statement.bits else ""
        match op:
            case "if":
                self.emit(f"br {args[0]}, {label}.0, {label}.1")
                for n, arm in enumerate(statement.arms):
                    self.lines.append(f"{label}.{n}:")
                    self.body(arm)
                    self.emit(f"{assign}copy {args[n + 1]}", f"jmp {label}.end")
                self.lines.append(f"{label}.end:")
            case "freeze" if self.written_out:  # the interpreter freezes a poison i1 to false
                self.choices.append(f"{name}.choice: i{statement.bits}")
                self.emit(f"%holds = eq {args[0]}, {args[0]}", "%holds = freeze %holds")
                self.emit("%flag = select %holds, @idle, @chose", "store %flag, i8 1")
                self.emit(f"{assign}select %holds, {args[0]}, {name}.choice")
            case "unknown" if self.written_out:  # in memory, the argument and the answer may be poison
                self.emit(f"store @passed, {args[0]}", "call @unknown()", f"{assign}load @passed")
            case "unknown" | "helper":
                self.emit(f"{assign}call @{op}({', '.join(args)})")
            case "is_null":
                self.emit(f"{assign}eq {args[0]}, null")
            case "ret":
                if self.noalias:
                    self.keep_noalias()
                self.emit(f"%result = copy {args[0]}")
                self.keep("%result", self.program.promises["ret"])
                self.emit("ret %result")
            case _:
                if op in ("load", "store"):
                    self.access(statement.args[0], writes=op == "store")
                self.emit(f"{assign}{'.'.join([op, *sorted(statement.flags)])} {', '.join(args)}")
