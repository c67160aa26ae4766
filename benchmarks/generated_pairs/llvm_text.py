"""A generated function as LLVM text."""

from __future__ import annotations

from benchmarks.generated_pairs.generator import BINARY, COMPARISONS, Program, Promises, Statement


def llvm_module(source: Program, target: Program) -> str:
    type_ = f"i{source.bits}"
    lines = [
        f"@g = global {type_} 0",
        f"declare {type_} @unknown({type_})",
        f"define {type_} @helper({type_} %a, {type_} %b) {{",
        f"  %d = sub nsw {type_} %a, %b",
        f"  ret {type_} %d",
        "}",
    ]
    return "\n".join(lines + _Writer(source).function("src") + _Writer(target).function("tgt"))


def _type(bits: int) -> str:
    return f"i{bits}" if bits else "ptr"


class _Writer:
    def __init__(self, program: Program) -> None:
        self.program, self.type, self.block = program, _type(program.bits), "entry"
        self.lines: list[str] = []

    def function(self, name: str) -> list[str]:
        program = self.program
        types = {each: "ptr" if each in program.pointers else self.type for each in program.params}
        params = ", ".join(f"{types[each]} {self.attributes(program.promises[each])}{each}" for each in types)
        self.lines += [
            f"define {self.attributes(program.promises['ret'])}{self.type} @{name}({params}) {{",
            "entry:",
        ]
        self.lines += [f"  %local = alloca {self.type}", f"  store {self.type} 0, ptr %local"]
        self.body(program.body)
        return [*self.lines, "}"]

    def attributes(self, promises: Promises) -> str:
        words = sorted(promises.words)
        if promises.range:
            words.append(f"range({self.type} {promises.range[0]}, {promises.range[1]})")
        return "".join(word + " " for word in words)

    def metadata(self, promises: Promises) -> str:
        text = ", !noundef !{}" if "noundef" in promises.words else ""
        if promises.range:
            text += f", !range !{{{self.type} {promises.range[0]}, {self.type} {promises.range[1]}}}"
        return text

    def body(self, statements: tuple[Statement, ...]) -> None:
        for each in statements:
            text = self.branches(each) if each.op == "if" else self.instruction(each)
            self.lines.append(f"  {each.name} = {text}" if each.bits else f"  {text}")

    def branches(self, statement: Statement) -> str:
        """Gives the phi that follows them."""
        label, inputs = statement.name[1:], []
        self.lines.append(f"  br i1 {statement.args[0]}, label %{label}.0, label %{label}.1")
        for n, arm in enumerate(statement.arms):
            self.start(f"{label}.{n}")
            self.body(arm)
            self.lines.append(f"  br label %{label}.end")
            inputs.append(f"[{statement.args[n + 1]}, %{self.block}]")
        self.start(f"{label}.end")
        return f"phi {_type(statement.bits)} {', '.join(inputs)}"

    def start(self, block: str) -> None:
        self.block = block
        self.lines.append(block + ":")

    def instruction(self, statement: Statement) -> str:
        op, args, result = statement.op, statement.args, _type(statement.bits)
        typed = [f"{_type(bits)} {arg}" for arg, bits in zip(args, statement.widths, strict=True)]
        flags, listed = "".join(" " + flag for flag in sorted(statement.flags)), ", ".join(typed)
        match op:
            case _ if op in BINARY:
                return f"{op}{flags} {typed[0]}, {args[1]}"
            case _ if op in COMPARISONS:
                return f"icmp{flags} {op} {typed[0]}, {args[1]}"
            case "is_null":
                return f"icmp eq {typed[0]}, null"
            case "zext" | "sext" | "trunc":
                return f"{op}{flags} {typed[0]} to {result}"
            case "select" | "freeze" | "ret":
                return f"{op} {listed}"
            case "load":
                return f"load {result}, {typed[0]}{self.metadata(statement.promises)}"
            case "store":
                return f"store {typed[1]}, {typed[0]}"
            case "assume":
                return f"call void @llvm.assume({listed})"
            case "unknown" | "helper":
                return f"call {self.attributes(statement.promises)}{result} @{op}({listed})"
            case "abs" | "ctlz" | "cttz":
                listed += ", i1 true" if flags else ", i1 false"
        return f"call {result} @llvm.{op}.{result}({listed})"
