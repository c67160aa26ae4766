"""A function's blocks and instructions as LLVM text.

Where LLVM has no byte type, a `bN` is an `iN`, which is poison as a whole or not at all. We let
it be poison only where every bit of ours is: so memory is frozen a byte at a time as it is read,
and both sides of a `bitinsert` are frozen before they are mixed.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from irnb.frontend.llvm.vocabulary import BINARY, CASTS
from irnb.frontend.llvm.writer.spelling import Spelling, quoted, spell, spell_passing
from irnb.ir import ops
from irnb.ir.abi import abi_named
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Instr, Phi, Terminator
from irnb.ir.types import (
    F32,
    PTR,
    VOID,
    AggregateType,
    ArrayType,
    ByteType,
    FloatType,
    StructType,
    Type,
    VectorType,
)
from irnb.ir.values import Const, Constant, Symbol, Value, Variable, const, const_bits
from irnb.support.names import Namer, encode

_INTRINSICS: Final = {
    **{name: name for name in "smin smax umin umax ctpop bswap fabs abs ctlz cttz".split()},
    "fsqrt": "sqrt",
    "rotl": "fshl",
    "rotr": "fshr",
}
# The functions that LLVM's code for an instruction may call. It turns a memmove into a memcpy where it can.
_LIBRARY_CALLS: Final = {ops.MEMCPY: ["memcpy"], ops.MEMMOVE: ["memmove", "memcpy"], ops.MEMSET: ["memset"]}
_OVERFLOWS: Final = frozenset({ops.SADDO, ops.UADDO, ops.SSUBO, ops.USUBO, ops.SMULO, ops.UMULO})
_VECTOR_INSTRUCTIONS: Final = {
    ops.EXTRACT: "extractelement",
    ops.INSERT: "insertelement",
    ops.SHUFFLE: "shufflevector",
}
_ACROSS_LANES: Final = frozenset({ops.SPLAT, *_VECTOR_INSTRUCTIONS, *ops.REDUCTIONS})


class BodyWriter:
    """Operands pass between its methods as text with the type in front, such as `i32 %x`."""

    def __init__(self, func: Function, spelling: Spelling) -> None:
        self.func, self.spelling, self.layout = func, spelling, func.module.layout
        self._namer = Namer()  # LLVM has one scope for registers, locals and labels
        self._names: dict[Value | Block, str] = {}
        self._lines: list[str] = []
        self._room: list[str] = []
        self._hint = ""
        results = [instr.result for instr in func.instructions() if instr.result is not None]
        named: list[Variable | Block] = [*func.params, *results, *func.blocks, *func.locals]
        for each in named:
            prefix = "bb" if isinstance(each, Block) else "v"
            self._names[each] = self._fresh(prefix + each.name if each.name.isdigit() else each.name)

    def _fresh(self, hint: str) -> str:
        return "%" + spell(self._namer.claim(hint or "v"))

    def name(self, value: Value | Block) -> str:
        return self.spelling.constant(value) if isinstance(value, Constant) else self._names[value]

    def _typed(self, value: Value) -> str:
        return f"{self.spelling.type(value.type)} {self.name(value)}"

    def write(self) -> str:
        for local in self.func.locals:
            align = max(local.align, self.layout.align(local.content))
            self._reserve(self.name(local), self.spelling.memory_type(local.content), align)
        for block in self.func.blocks:
            self._lines.append(f"{self.name(block)[1:]}:")
            for instr in block.instrs:
                self._hint = instr.result.name if instr.result else ""
                text = self._instruction(instr)
                self._lines.append(f"  {self.name(instr.result)} = {text}" if instr.result else f"  {text}")
        self._lines[1:1] = self._room
        return "\n".join(self._lines)

    def _reserve(self, name: str, type_: str, align: int) -> None:
        self._room.append(f"  {name} = alloca {type_}, align {align}")

    def _step(self, type_: str, text: str) -> str:
        """Write an instruction on the way to the result."""
        name = self._fresh(f"t.{self._hint}")
        self._lines.append(f"  {name} = {text}")
        return f"{type_} {name}"

    def _intrinsic(self, name: str, result: str, *args: str, flags: str = "") -> str:
        params = ", ".join(
            arg[: arg.index(">") + 1] if arg[0] == "<" else arg.partition(" ")[0] for arg in args
        )
        self.spelling.intrinsics[name] = f"declare {result} @llvm.{name}({params})"
        return f"call{flags} {result} @llvm.{name}({', '.join(args)})"

    def _instruction(self, instr: Instr) -> str:
        """The last of the instructions that stand for it. Any others have been written."""
        op, type_ = instr.op, self.spelling.type(instr.type)
        if isinstance(instr, Terminator):
            return self._terminator(instr)
        if isinstance(instr, Phi):
            edges = instr.parent.preds
            inputs = [f"[ {self.name(v)}, {self.name(b)} ]" for b, v in instr.inputs for _ in range(edges[b])]
            return f"phi {type_} {', '.join(inputs)}"
        if isinstance(instr, Call):
            return self._call(instr)
        args = [self._typed(arg) for arg in instr.args]
        if op is ops.FREM and self.func.module.defines("fmodf" if instr.type is F32 else "fmod"):
            return self._own_remainder(type_, args)
        flags = ops.spell_flags(instr.flags).replace(".", " ")
        if op.name in BINARY:
            return f"{op}{flags} {args[0]}, {self.name(instr.args[1])}"
        if op in ops.INT_COMPARISONS:
            return f"icmp{flags} {op} {args[0]}, {self.name(instr.args[1])}"
        if op in ops.FLOAT_COMPARISONS:
            return f"fcmp{flags} {op.name[1:]} {args[0]}, {self.name(instr.args[1])}"
        if op.name in CASTS:
            return f"{op}{flags} {args[0]} to {type_}"
        if op in (ops.FNEG, ops.FREEZE, ops.SELECT):
            return f"{op}{flags} {', '.join(args)}"
        if op is ops.COPY:  # only one with fast-math flags is left
            return f"select{flags} i1 true, {args[0]}, {args[0]}"
        if op is ops.PTRADD:
            return f"getelementptr{flags} i8, {args[0]}, {args[1]}"
        if op.name in _INTRINSICS and not (op is ops.BSWAP and instr.type.bits % 16):
            args = [args[0], *args] if op in (ops.ROTL, ops.ROTR) else args
            if op in (ops.ABS, ops.CTLZ, ops.CTTZ):  # their flag is an argument
                args, flags = [*args, "i1 true" if flags else "i1 false"], ""
            return self._intrinsic(f"{_INTRINSICS[op.name]}.{_suffix(instr.type)}", type_, *args, flags=flags)
        if op in _OVERFLOWS:
            operand = instr.args[0].type
            pair = f"{{ {operand}, {type_} }}"
            both = self._step(
                pair, self._intrinsic(f"{op.name[:-1]}.with.overflow.{_suffix(operand)}", pair, *args)
            )
            return f"extractvalue {both}, 1"
        if op in _ACROSS_LANES:
            return self._on_vector(instr, type_, args, flags)
        return self._other(instr, type_, args)

    def _on_vector(self, instr: Instr, type_: str, args: list[str], flags: str) -> str:
        op, vector = instr.op, instr.args[0].type
        if op is ops.SPLAT:
            first = self._step(type_, f"insertelement {type_} poison, {args[0]}, i32 0")
            return f"shufflevector {first}, {type_} poison, <{instr.type.leaves} x i32> zeroinitializer"
        if op in _VECTOR_INSTRUCTIONS:
            return f"{_VECTOR_INSTRUCTIONS[op]} {', '.join(args)}"
        step = ops.REDUCTIONS[op]
        if isinstance(instr.type, FloatType):  # LLVM starts from a value, and this one changes nothing
            args = [self._typed(const(instr.type, -0.0 if step is ops.FADD else 1.0)), *args]
        return self._intrinsic(f"vector.reduce.{step}.{_suffix(vector)}", type_, *args, flags=flags)

    def _other(self, instr: Instr, type_: str, args: list[str]) -> str:
        op, bits, intptr = instr.op, instr.type.bits, self.layout.intptr
        volatile = " volatile" if instr.flags & ops.VOLATILE else ""
        match op:
            case ops.SMULH | ops.UMULH:
                a, b = (self._resize(arg, 2 * bits, op is ops.SMULH) for arg in args)
                return self._top(self._apply("mul", a, b), bits)
            case ops.BSWAP:  # of an odd number of bytes, which LLVM does not take
                kind = f"i{bits + 8}"
                swapped = self._intrinsic(f"bswap.{kind}", kind, self._resize(args[0], bits + 8))
                return self._top(self._step(kind, swapped), bits)
            case ops.BITCAST:
                return self._reinterpret(args[0], type_)
            case ops.BITEXTRACT | ops.BITINSERT:
                return self._bit_field(instr, type_, args)
            case ops.INSERTVALUE:
                index = instr.args[2]
                assert isinstance(index, Const)
                return f"insertvalue {args[0]}, {args[1]}, {index.bits}"
            case ops.FIELD_GET | ops.INDEX_GET:
                return self._member(instr, type_, args)
            case ops.LOAD:
                return self._load(args[0], instr.type, volatile)
            case ops.STORE:
                return self._store(args[0], args[1], instr.args[1].type, volatile)
            case ops.MEMCPY | ops.MEMMOVE | ops.MEMSET:
                name = f"{op}.p0{'' if op is ops.MEMSET else '.p0'}.{intptr}"
                size = self._resize(args[2], intptr.bits)
                if any(map(self.func.module.defines, _LIBRARY_CALLS[op])):
                    routine = self.spelling.routine("memset" if op is ops.MEMSET else "memmove")
                    return f"call void {routine}({args[0]}, {args[1]}, {size})"
                return self._intrinsic(
                    name, "void", args[0], args[1], size, f"i1 {str(bool(volatile)).lower()}"
                )
            case ops.ALLOCA:
                return f"alloca i8, {args[0]}, align 16"
            case ops.STACK_SAVE | ops.STACK_RESTORE:
                return self._intrinsic(op.name.replace("_", ""), type_, *args)
            case ops.VA_START | ops.VA_COPY | ops.ASSUME:
                return self._intrinsic(op.name, type_, *args)
        assert op is ops.VA_ARG, f"{op} has no LLVM spelling"
        if instr.type is F32 and intptr.bits == 64:  # LLVM takes only doubles; this is the low half of one
            raw = self._step("i64", f"bitcast {self._step('double', f'va_arg {args[0]}, double')} to i64")
            return f"bitcast {self._resize(raw, 32)} to float"
        if instr.type is PTR or isinstance(instr.type, FloatType):
            return f"va_arg {args[0]}, {type_}"
        slot = "i32" if bits <= 32 else "i64"
        return self._reinterpret(self._resize(self._step(slot, f"va_arg {args[0]}, {slot}"), bits), type_)

    def _own_remainder(self, type_: str, args: list[str]) -> str:
        routine = self.spelling.routine("fmod")
        if type_ == "double":
            return f"call double {routine}({', '.join(args)})"
        wide = ", ".join(self._step("double", f"fpext {arg} to double") for arg in args)
        return f"fptrunc {self._step('double', f'call double {routine}({wide})')} to float"

    # Integers

    def _apply(self, opcode: str, a: str, b: str | int) -> str:
        return self._step(
            a.partition(" ")[0], f"{opcode} {a}, {b if isinstance(b, int) else b.partition(' ')[2]}"
        )

    def _resize(self, operand: str, bits: int, signed: bool = False) -> str:
        have = int(operand.partition(" ")[0][1:])
        if have == bits:
            return operand
        return self._step(
            f"i{bits}", f"{'trunc' if have > bits else 'sext' if signed else 'zext'} {operand} to i{bits}"
        )

    def _top(self, operand: str, bits: int) -> str:
        return f"trunc {self._apply('lshr', operand, int(operand.partition(' ')[0][1:]) - bits)} to i{bits}"

    def _reinterpret(self, operand: str, type_: str) -> str:
        source = operand.partition(" ")[0]
        if "ptr" in (source, type_) and {source, type_} & {"float", "double"}:
            source = self.layout.intptr.text
            operand = self._step(source, self._reinterpret(operand, source))
        opcode = {("p", "i"): "ptrtoint", ("i", "p"): "inttoptr"}.get((source[0], type_[0]), "bitcast")
        return f"{opcode} {operand} to {type_}"

    # Bytes, aggregates and memory

    def _bit_field(self, instr: Instr, type_: str, args: list[str]) -> str:
        if self.spelling.byte_type:
            operands = ", ".join([*args[:-1], self._resize(args[-1], 32)])
            return (
                f"bitextract {type_}, {operands}" if instr.op is ops.BITEXTRACT else f"bitinsert {operands}"
            )
        bits = instr.args[0].type.bits
        offset = self._resize(args[-1], bits)
        if instr.op is ops.BITEXTRACT:
            field = self._resize(self._apply("lshr", args[0], offset), self.layout.bits(instr.type))
            return self._reinterpret(field, type_)
        width = self.layout.bits(instr.args[1].type)
        raw = (
            args[1] if args[1][0] == "i" else self._step(f"i{width}", self._reinterpret(args[1], f"i{width}"))
        )
        field = self._apply("shl", self._resize(self._frozen(raw), bits), offset)
        mask = self._apply("shl", f"i{bits} {(1 << width) - 1 if width < bits else -1}", offset)
        kept = self._apply("and", self._frozen(args[0]), self._apply("xor", mask, -1))
        return f"or {kept}, {field.partition(' ')[2]}"

    def _frozen(self, operand: str) -> str:
        return self._step(operand.partition(" ")[0], f"freeze {operand}")

    def _load(self, address: str, type_: Type, volatile: str = "") -> str:
        text, size = self.spelling.type(type_), self.layout.stored_size(type_)
        if isinstance(type_, AggregateType) and not self._moves_whole(type_):
            whole, last = f"{text} poison", f"freeze {text} poison"
            insert = "insertelement" if isinstance(type_, VectorType) else "insertvalue"
            for number, (path, offset, part) in enumerate(self._parts(type_)):
                whole = self._step(text, last) if number else whole
                loaded = self._load(self._at(address, offset), part, volatile)
                last = f"{insert} {whole}, {self._step(self.spelling.type(part), loaded)}{path}"
            return last
        if isinstance(type_, ByteType) and not self.spelling.byte_type:
            array = f"[{size} x i8]"
            raw = self._step(array, f"load{volatile} {array}, {address}, align 1")
            bits = f"i{8 * size} 0"
            for n in range(size):
                byte = self._resize(self._frozen(self._step("i8", f"extractvalue {raw}, {n}")), 8 * size)
                bits = self._apply("or", bits, self._apply("shl", byte, 8 * n)) if n else byte
            return f"{'trunc' if type_.bits % 8 else 'bitcast'} {bits} to {text}"
        if _is_odd_integer(text):
            stored = self._step(f"i{8 * size}", f"load{volatile} i{8 * size}, {address}, align 1")
            return f"trunc {stored} to {text}"
        return f"load{volatile} {text}, {address}, align 1"

    def _store(self, address: str, value: str, type_: Type, volatile: str) -> str:
        """LLVM's store of a whole struct may change its padding, and that of an i20 the four bits above."""
        if isinstance(type_, AggregateType) and type_.leaves and not self.spelling.is_dense(type_.lane):
            stores = []
            extract = "extractelement" if isinstance(type_, VectorType) else "extractvalue"
            for path, offset, leaf in self._parts(type_):
                part = self._step(self.spelling.type(leaf), f"{extract} {value}{path}")
                stores.append(self._store(self._at(address, offset), part, leaf, volatile))
            self._lines += [f"  {store}" for store in stores[:-1]]
            return stores[-1]
        if _is_odd_integer(self.spelling.type(type_)):
            value = self._resize(value, 8 * self.layout.stored_size(type_))
        return f"store{volatile} {value}, {address}, align 1"

    def _moves_whole(self, type_: AggregateType) -> bool:
        """Whether one load of LLVM's reads what ours does."""
        has_bytes = any(isinstance(leaf, ByteType) for _, leaf in self.layout.leaves(type_))
        return self.spelling.is_dense(type_.lane) and (self.spelling.byte_type or not has_bytes)

    def _at(self, address: str, offset: int) -> str:
        return self._step("ptr", f"getelementptr i8, {address}, i64 {offset}") if offset else address

    def _parts(self, type_: AggregateType) -> Iterator[tuple[str, int, Type]]:
        """As `_leaves`, but a vector is taken apart too. LLVM would pack the bits of its lanes."""
        if isinstance(type_, VectorType):
            return ((f", i32 {n}", *lane) for n, lane in enumerate(self.layout.leaves(type_)))
        return self._leaves(type_)

    def _leaves(self, type_: Type, path: str = "", start: int = 0) -> Iterator[tuple[str, int, Type]]:
        """Each scalar's or vector's indices, as `extractvalue` takes them, with its offset and type."""
        if not isinstance(type_, ArrayType | StructType):
            yield path, start, type_
        elif type_.leaves:
            for n in range(len(type_)):
                yield from self._leaves(type_.member(n), f"{path}, {n}", start + self.layout.offset(type_, n))

    def _member(self, instr: Instr, type_: str, args: list[str]) -> str:
        whole, index = instr.args[0].type, instr.args[1]
        assert isinstance(whole, AggregateType)
        if isinstance(index, Const) and index.bits < len(whole):
            return f"extractvalue {args[0]}, {index.bits}"
        room = self._fresh("indexed")  # LLVM indexes values only with constants
        self._reserve(room, self.spelling.type(whole), self.layout.align(whole))
        self._lines.append(f"  store {args[0]}, ptr {room}, align 1")
        element = self._step("ptr", f"getelementptr {type_}, ptr {room}, {self._resize(args[1], 64)}")
        return f"load {type_}, {element}, align 1"

    # Calls and terminators

    def _call(self, call: Call) -> str:
        spelling, target = self.spelling, call.args[0]
        named = self.func.module.functions.get(target.name) if isinstance(target, Symbol) else None
        signature = named.signature if named and call.matches(named.signature) else None
        result = signature.result if signature else call.type
        callee_type = spelling.type(result)
        if signature is not None:
            callee_type = (spell_passing(signature.result_passing, result) + " " + callee_type).lstrip()
            if signature.variadic:
                callee_type += f" ({', '.join([*(spelling.type(p.type) for p in signature.params), '...'])})"
        elif self._may_count_floats(call):
            callee_type += f" ({', '.join(spelling.type(arg.type) for arg in call.args[1:])}, ...)"
        passings = spelling.passing(call.passing, result, call.location)
        args = ", ".join(
            f"{spelling.type(arg.type)}{spell_passing(passing, arg.type)} {self.name(arg)}"
            for arg, passing in zip(call.args[1:], passings, strict=True)
        )
        unused = f"{self._fresh('unused')} = " if call.result is None and result is not VOID else ""
        tail = "tail " if call.flags & ops.TAIL else ""
        return f"{unused}{tail}call {callee_type} {self.name(target)}({args})"

    def _may_count_floats(self, call: Call) -> bool:
        """Some ABIs tell a variadic callee how many floats are in registers; any other ignores that.

        A call through a pointer does not say which it is. So LLVM gets what clang gives it for a
        function without a prototype: a variadic type in which every argument is named.
        """
        leaves = (leaf for arg in call.args[1:] for _, leaf in self.layout.leaves(arg.type))
        abi = self.func.module.abi
        return (abi is None or abi_named(abi).counts_floats) and any(isinstance(t, FloatType) for t in leaves)

    def _terminator(self, instr: Terminator) -> str:
        args = [self._typed(arg) for arg in instr.args]
        labels = [f"label {self.name(target)}" for target in instr.targets]
        match instr.op:
            case ops.JMP | ops.BR:
                return "br " + ", ".join(args + labels)
            case ops.SWITCH:
                type_ = instr.args[0].type
                keys = (self._typed(const_bits(type_, key)) for key in instr.cases)
                cases = "".join(f"    {key}, {label}\n" for key, label in zip(keys, labels[1:], strict=True))
                return f"switch {args[0]}, {labels[0]} [\n{cases}  ]"
            case ops.RET:
                return f"ret {args[0] if args else 'void'}"
            case ops.TRAP:
                remark = f"  ; {quoted(encode(instr.message))}" if instr.message else ""
                self._lines.append(f"  {self._intrinsic('trap', 'void')}{remark}")
        return "unreachable"


def _suffix(type_: Type) -> str:
    """How the name of an intrinsic spells a type."""
    return f"v{type_.length}{type_.lane}" if isinstance(type_, VectorType) else type_.text


def _is_odd_integer(type_: str) -> bool:
    """Whether LLVM's type is an integer that does not fill its last byte."""
    return type_[0] == "i" and int(type_[1:]) % 8 != 0
