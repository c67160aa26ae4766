"""An interpreter for the PTX that the emitter writes, after NVIDIA's description of each instruction.

It is no GPU: it catches a wrong operand order, sign or guard, which ptxas would assemble. It fails
on whatever PTX leaves to the machine, and fills shared memory with junk.
"""

import itertools
import operator
import re

import numpy as np

DTYPES = {"u32": np.uint32, "b32": np.uint32, "s32": np.int32, "f32": np.float32}
BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "exch": lambda _, b: b,
    "eq": operator.eq,
    "ne": operator.ne,
    "neu": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
UNARY = {
    "neg": operator.neg,
    "abs": abs,
    "sqrt": np.sqrt,
    "popc": int.bit_count,
    "clz": lambda a: 32 - a.bit_length(),
    "brev": lambda a: int(f"{a:032b}"[::-1], 2),
    "sin": lambda a: np.sin(float(a)),
    "cos": lambda a: np.cos(float(a)),
    "rmi": np.floor,
    "rpi": np.ceil,
    "rni": np.rint,
    "rzi": np.trunc,
    "rn": float,
}


def number(bits, type_):
    value = np.uint32(bits).view(DTYPES[type_])
    return value if type_ == "f32" else int(value)


def bits_of(value, type_):
    return int(np.float32(value).view(np.uint32)) if type_ == "f32" else int(value) & 0xFFFFFFFF


def compute(parts, args):
    name, type_ = parts[0], parts[-1]
    if name == "mov" or name == "cvta":
        return args[0]
    if name == "selp":
        return args[0] if args[2] else args[1]
    if name == "mad":
        return args[0] * args[1] + args[2]
    if type_ == "pred":
        return not args[0] if name == "not" else BINARY[name](*args)
    a, *rest = (number(arg, type_) for arg in args)
    if name == "setp":
        return bool(BINARY[parts[1]](a, *rest))
    if name == "cvt":
        result = UNARY[parts[1]](a)
        assert (
            parts[2] == "f32"
            or np.iinfo(DTYPES[parts[2]]).min <= float(result) <= np.iinfo(DTYPES[parts[2]]).max
        )
        return bits_of(result, parts[2])
    if name in ("shl", "shr"):
        return bits_of(a << min(args[1], 32) if name == "shl" else a >> min(args[1], 32), type_)
    if name == "fma":
        return bits_of(np.longdouble(a) * rest[0] + rest[1], type_)
    if name in ("div", "rem") and type_ != "f32":
        assert (a, rest[0]) != (-(2**31), -1)
        return bits_of(
            a % rest[0] if name == "rem" else abs(a) // abs(rest[0]) * (-1 if a * rest[0] < 0 else 1), type_
        )
    return bits_of((BINARY | UNARY | {"div": operator.truediv})[name](a, *rest), type_)


def thread(code, labels, registers, memories):
    """Yields at each barrier. An address is a memory's number, above a 40-bit offset."""

    def read(text):
        if text.strip("[]") in registers:
            return registers[text.strip("[]")]
        return int(text[2:], 16) if text.startswith("0f") else int(text) & 0xFFFFFFFF

    position = 0
    while True:
        guard, parts, operands = code[position]
        position += 1
        name, type_ = parts[0], parts[-1]
        if guard and bool(registers[guard.lstrip("@!")]) == guard.startswith("@!"):
            continue
        if name == "ret":
            return
        if name == "bar":
            yield True
        elif name == "bra":
            position = labels[operands[0]]
        elif parts[:2] == ["ld", "param"]:
            registers[operands[0]] = read(operands[1])
        elif name in ("ld", "st", "atom"):
            which, offset = divmod(read(operands[name != "st"]), 1 << 40)
            (space, words), values = memories[which], [read(each) for each in operands[1 + (name != "st") :]]
            assert space == parts[1] and offset % 4 == 0
            old = int(words[offset // 4])
            if name == "st":
                words[offset // 4] = values[0]
                continue
            if name == "atom":
                cas = parts[2] == "cas"
                words[offset // 4] = (
                    (values[1] if old == values[0] else old)
                    if cas
                    else compute([parts[2], type_], [old, *values])
                )
            registers[operands[0]] = old
        else:
            registers[operands[0]] = compute(parts, [read(each) for each in operands[1:]])


def run_ptx(text, arrays, groups):
    """Runs the entry on `arrays`, in place."""
    code, labels = [], {}
    for line in text[text.index("{") + 1 : text.rindex("}")].split("\n"):
        if line.endswith(":"):
            labels[line[:-1]] = len(code)
        elif found := re.fullmatch(r"\s+(@\S+)? ?(\w[\w.]*) ?(.*);", line):
            code.append((found[1], found[2].split("."), found[3].split(", ")))
    memories, names, given = [], {}, iter(arrays)
    for type_, name in re.findall(r"\.param \.(u\d+) (\w+)", text):
        if type_ == "u64":
            memories.append(("global", next(given).reshape(-1).view(np.uint32)))
        names[name] = len(memories) - 1 << 40 if type_ == "u64" else len(memories[-1][1])
    for name, count in re.findall(r"\.shared .* (\w+)\[(\d+)\]", text):
        names[name] = len(memories) << 40
        memories.append(("shared", np.full(int(count), 0xDEADBEEF, np.uint32)))
    size = map(int, re.search(r"\.reqntid (.*)", text)[1].split(","))
    locals_ = list(itertools.product(*map(range, size)))
    with np.errstate(all="ignore"):
        for group in itertools.product(*map(range, groups)):
            ids = [
                {
                    f"%{kind}.{axis}": n
                    for kind, at in (("ctaid", group), ("tid", local))
                    for axis, n in zip("xyz", at, strict=True)
                }
                for local in locals_
            ]
            threads = [thread(code, labels, names | each, memories) for each in ids]
            while threads:
                threads = [each for each in threads if next(each, False)]
