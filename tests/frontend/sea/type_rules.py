"""What dstogov/ir's loader and checker ask of a text, stated apart from our reader and writer.

The rules follow its `ir.g` and `ir_check.c`. Where its versions differ, the stricter one counts. It
reads only text laid out as our writer does it, with one statement on a line.
"""

import re
from collections import Counter
from dataclasses import dataclass

FLOATS = {"float": 4, "double": 8}
INTEGERS = {"bool": 1, "char": 1} | {f"{u}int{8 * n}_t": n for u in ("", "u") for n in (1, 2, 4, 8)}
ADDRESS = "uintptr_t"

STATEMENT = re.compile(r"\t(?:(\w+) )?(\w+)(?:, (\w+))? = (.*?)(?: ByVal\(\d+, \d+\))?;")
OPERATION = re.compile(r"([A-Z][A-Z_2]*(?:_v)?)(?:/(\d+))?(?:\((.*)\))?")
OPERAND = re.compile(r'"(?:[^"\\]|\\.)*"|func .*|[^, ]+')
HEADER = re.compile(r"(?:static )?func @\S+?\((.*)\): (\w+)")

ALIKE = "ADD SUB MUL DIV MOD NEG ABS MIN MAX ADD_OV SUB_OV MUL_OV NOT OR AND XOR BSWAP COPY".split()
SHIFTS = "SHL SHR SAR ROL ROR".split()
COUNTS = "CTPOP CTLZ CTTZ".split()
WHOLE = [*SHIFTS, *COUNTS, *"ADD_OV SUB_OV MUL_OV NOT OR AND XOR BSWAP MOD SEXT ZEXT TRUNC FP2INT".split()]
COMPARISONS = "EQ NE LT GE LE GT ULT UGE ULE UGT ORDERED UNORDERED".split()
STARTS = "START BEGIN IF_TRUE IF_FALSE CASE_VAL CASE_DEFAULT MERGE LOOP_BEGIN".split()
ENDS = "END LOOP_END IF SWITCH RETURN UNREACHABLE".split()
GIVERS = "LOAD LOAD_v VLOAD VLOAD_v ALLOCA BLOCK_BEGIN VA_ARG".split()
TAKERS = "STORE STORE_v VSTORE VSTORE_v BLOCK_END VA_START VA_COPY TRAP".split()
CONTROL = [*STARTS, *ENDS, *GIVERS, *TAKERS, "CALL", "TAILCALL"]


@dataclass(eq=False)
class Node:
    line: str
    position: int
    type: str | None
    op: str
    count: str | None
    inputs: list


def violations(text):
    """A line of text for each rule that is broken."""
    word = 4 if re.match(r"// irnb: (abi x86|pointers of 4 bytes)\n", text) else 8
    found = [f"{name[:20]}...: too long a name" for name in re.findall(r"@[\w$.]{256,}", text)]
    for header, body in re.findall(r"^(.*)\n\{\n((?:\t.*\n)*)\}$", text, re.MULTILINE):
        params, result = HEADER.fullmatch(header).groups()
        nodes = _nodes(body)
        declared = [each for each in params.split(", ") if each not in ("void", "...")]
        opening = [(node.op, node.type) for node in nodes[: len(declared) + 1]]
        if opening != [("START", None), *(("PARAM", each) for each in declared)]:
            found.append(f"{header}: START comes first, and then a PARAM for each parameter")
        successors = Counter(before for node in nodes for before in _predecessors(node))
        types = Types(word, None if result == "void" else result)
        for node in nodes:
            broken = [*_shape(node, successors[node]), *types.check(node)]
            found += [f"{node.line.strip()[:100]} {rule}" for rule in broken]
    return found


def _nodes(body):
    """All but the constants, with their operands looked up."""
    nodes, named = [], {}
    for position, line in enumerate(body.splitlines()):
        type_, name, label, right = STATEMENT.fullmatch(line).groups()
        operation = OPERATION.fullmatch(right)
        op, count, operands = operation.groups() if operation else ("constant", None, None)
        node = named[name] = named[label] = Node(
            line, position, type_, op, count, OPERAND.findall(operands or "")
        )
        if operation:
            nodes.append(node)
    for node in nodes:
        node.inputs = [named[each] if re.fullmatch(r"[cdl]_\d+", each) else None for each in node.inputs]
    return nodes


def _predecessors(node):
    if node.op in ("MERGE", "LOOP_BEGIN"):
        return node.inputs
    return node.inputs[:1] if node.op in CONTROL and node.op != "START" else []


def _shape(node, successors):
    op, inputs = node.op, node.inputs
    uncounted = {"PHI": 1, "CALL": 2, "TAILCALL": 2}.get(op, 0)
    if len(inputs) > (255 if node.count else 3) or (
        node.count and int(node.count) + uncounted != len(inputs)
    ):
        yield "has too many operands, or miscounts them"
    if any((before.op in ENDS) != (op in STARTS) for before in _predecessors(node)):
        yield "a block starts just where another has ended"
    wanted = {"IF": 2, "SWITCH": max(successors, 1), "RETURN": 0, "UNREACHABLE": 0}.get(op, 1)
    if op in CONTROL and successors != wanted:
        yield f"has {successors} successors"
    if op == "PHI" and (
        inputs[0].op not in ("MERGE", "LOOP_BEGIN") or len(inputs) != len(inputs[0].inputs) + 1
    ):
        yield "needs a join, and a value for each way into it"
    if op == "LOOP_BEGIN" and [each.op for each in inputs] != ["END"] + ["LOOP_END"] * (len(inputs) - 1):
        yield "is entered once, and first"
    may_look_ahead = op in ("START", "LOOP_BEGIN") or (op == "PHI" and inputs[0].op == "LOOP_BEGIN")
    if not may_look_ahead and any(each and each.position >= node.position for each in inputs):
        yield "only a loop may refer to what comes later"
    if op in ("DIV", "MOD") and any(guard.op not in STARTS for guard in inputs[2:]):
        yield "its guard must start a block"
    if op not in ("CALL", "TAILCALL") and (node.type is None) != (op in (*STARTS, *ENDS, *TAKERS)):
        yield "has a type if and only if it gives a value"


class Types:
    def __init__(self, word, result):
        self.word, self.result, self.sizes = word, result, FLOATS | INTEGERS | {ADDRESS: word}

    def check(self, node):
        op, own = node.op, node.type
        if op in WHOLE and own in FLOATS:
            yield "must give an integer"
        if op in ("BSWAP", *COUNTS) and self.sizes[own] < 4:
            yield "must give 32 or 64 bits"
        if op in COUNTS and self.sizes[own] > self.word:
            yield "must be no wider than an address"
        if op in (*COMPARISONS, "OVERFLOW") and own != "bool":
            yield "must give a bool"
        if op in ("PROTO", "VADDR", "ARGVAL", "ALLOCA", "BLOCK_BEGIN") and own != ADDRESS:
            yield "must give an address"
        if not self._takes(node, [each and each.type for each in node.inputs]):
            yield "has operands of the wrong type"

    def _takes(self, node, given):
        op, own, size = node.op.removesuffix("_v"), node.type, self.sizes.get
        match op:
            case _ if op in ALIKE or op in COUNTS:
                return set(given[:2]) == {own}
            case _ if op in SHIFTS:
                return given[0] == own and given[1] not in FLOATS and size(given[1]) <= size(own)
            case _ if op in COMPARISONS:
                return given[0] == given[1] and (given[0] in FLOATS or "ORDERED" not in op)
            case "COND" | "PHI":
                return set(given[1:]) == {own}
            case "SEXT" | "ZEXT":
                return given[0] not in FLOATS and size(given[0]) < size(own)
            case "TRUNC":
                return given[0] not in FLOATS and size(given[0]) > size(own)
            case "BITCAST":
                return size(given[0]) == size(own)
            case "INT2FP" | "FP2INT" | "FP2FP":
                return (given[0] in FLOATS, own in FLOATS) == (op.startswith("FP"), op.endswith("FP"))
            case "OVERFLOW":
                return node.inputs[0].op.endswith("_OV")
            case "PROTO" | "ARGVAL":
                return given[0] == ADDRESS
            case "LOAD" | "BLOCK_END" | "VA_START" | "VA_ARG":
                return given[1] == ADDRESS
            case "STORE" | "CALL":
                return given[1] == ADDRESS and None not in given[2:]
            case "VA_COPY":
                return given[1:] == [ADDRESS, ADDRESS]
            case "TAILCALL":
                return given[1] == ADDRESS and own == self.result
            case "VADDR":
                return node.inputs[0].op == "VAR"
            case "VLOAD" | "VSTORE":
                return node.inputs[1].op == "VAR" and given[1] == (own or given[2])
            case "ALLOCA" | "SWITCH":
                return given[1] not in (*FLOATS, None)
            case "IF":
                return given[1] is not None
            case "CASE_VAL":
                return node.inputs[1].op == "constant" and given[1] == node.inputs[0].inputs[1].type
            case "RETURN":
                return [*given, None][1] == self.result
        return op in (*STARTS, *ENDS, "PARAM", "VAR", "BLOCK_BEGIN", "TRAP")
