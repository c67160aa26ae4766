"""Tracing on AArch64. The added code borrows x16 and x17, which it keeps just below the stack pointer."""

from __future__ import annotations

import re
import struct
from typing import Final

from capstone import CsInsn
from capstone.arm64_const import ARM64_OP_MEM, ARM64_OP_REG

from irnb.runtime.emulator.tracer import CURSOR, FULL, RECORD_SIZE, Flow, Tracer, Traits
from irnb.support.diagnostics import Error

_KINDS: Final = {
    kind: re.compile(mnemonics)
    for kind, mnemonics in {
        "divide": r"[su]div",
        "float_divide": r"fdiv",
        "sqrt": r"fsqrt",
        "multiply": r"[su]?m(ul|add|sub|neg|l[as])[lh]?2?",
        "convert": r"fcvt\w*|[su]cvtf|[su]mov|dup|ins|[su]?(add|min|max)l?v",
        "move": r"movz?|movn|adrp?|nop|(ld|st)\w+",
        "vector": r"fmov|fneg|fabs|fcsel",
        "float": r"f\w+",
    }.items()
}
_ONLY_READS: Final = re.compile(r"st(?!l?x)\w+|f?c?cm[pn]e?|tst|[ct]bn?z|br|blr|ret|prfu?m")
_MERGES: Final = re.compile(r"movk|bfi|bfxil|bfm|ins|bsl|bi[tf]|[fsu]?ml[as]l?2?|[su]sra|s[lr]i|\w+n2|tbx")
_SETS_FLAGS: Final = re.compile(r"f?c?cm[pn]e?|tst|(add|sub|and|bic|adc|sbc|neg|ngc)s")
_READS_FLAGS: Final = re.compile(
    r"b\.\w+|f?c(sel|set|setm|sinc|sinv|sneg|inc|inv|neg|cm[pn]e?)|(adc|sbc|ngc)s?"
)
_SIZES: Final = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}
_B, _MOVZ, _MOVK_HIGH, _ADD, _SUB = 0x1400_0000, 0xD280_0000, 0xF2A0_0000, 0x9100_0000, 0xD100_0000
_MOVZ_HIGH, _ADD_EXTENDED, _BY_4096 = 0xD2A0_0000, 0x8B20_0000, 1 << 22


class ArmTracer(Tracer):
    longest = 72

    def traits(self, instruction: CsInsn) -> Traits:
        name, operands, memory = instruction.mnemonic, instruction.op_str, _memory(instruction)
        if name == "svc" or (name.startswith("ld") and memory is None):
            raise Error(f"the emulator cannot trace `{name} {operands}`")
        names = [instruction.reg_name(each.reg) for each in instruction.operands if each.type == ARM64_OP_REG]
        if _ONLY_READS.fullmatch(name):
            written = 0
        else:
            written = len(names) if name.startswith("ld") else 1
        merges = _MERGES.fullmatch(name) or re.match(r"\{?v\d+\.\w+\}?\[", operands)
        sources, results = names if merges else names[written:], names[:written]
        if _READS_FLAGS.fullmatch(name):
            sources = [*sources, "nzcv"]
        if _SETS_FLAGS.fullmatch(name):
            results = [*results, "nzcv"]
        address = [] if memory is None else [memory.mem.base, memory.mem.index]
        flow, target = _flow(instruction)
        kind = next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(name)), "integer")
        if operands.startswith("v"):
            kind = {"integer": "vector", "multiply": "vector_multiply"}.get(kind, kind)
        return Traits(
            kind,
            _registers(sources),
            _registers(results),
            _registers([instruction.reg_name(each) for each in address if each]),
            memory is not None and not name.startswith("st"),
            memory is not None and name.startswith("st"),
            0 if memory is None else _access_size(name, operands),
            flow,
            target,
            target is not None and target <= instruction.address,
        )

    def record(self, instruction: CsInsn, number: int, tests_room: bool) -> bytes:
        address = _address_in_x17(instruction)
        words = [
            0xA93F_47F0,  # stp x16, x17, [sp, #-16]
            *address,
            _MOVZ_HIGH | CURSOR >> 16 << 5 | 16,
            0xF940_0210,  # ldr x16, [x16]
            *([0xF900_0211] if address else []),  # str x17, [x16]
            *_constant(17, number),
            0xB900_0A11,  # str w17, [x16, #8]
            _ADD | RECORD_SIZE << 10 | 16 << 5 | 16,
            _MOVZ_HIGH | CURSOR >> 16 << 5 | 17,
            0xF900_0230,  # str x16, [x17]
        ]
        if tests_room:
            bit = (FULL & -FULL).bit_length() - 1
            words += [0x3600_0050 | bit << 19, 0xD400_0001]  # tbz x16, #bit, over the next; svc #0
        return _code(*words, 0xA97F_47F0)  # ldp x16, x17, [sp, #-16]

    def move(self, instruction: CsInsn, place: int, target: int | None) -> bytes:
        name, word = instruction.mnemonic, int.from_bytes(instruction.bytes, "little")
        if name in ("adr", "adrp"):
            return _code(*_constant(word & 31, instruction.operands[1].imm))
        if target is None:
            return _code(word)
        if name in ("b", "bl"):
            return _code(_branch(word & 0xFC00_0000, place, target))
        # A conditional branch cannot reach far, so it goes to a `b` that the other path jumps over.
        field = 0x3FFF if name.startswith("tb") else 0x7_FFFF
        return _code(word & ~(field << 5) | 2 << 5, _B | 2, _branch(_B, place + 8, target))

    def landing(self, place: int, copy: int, starts_function: bool) -> bytes:
        return _code(_branch(_B, place, copy))


def _memory(instruction: CsInsn) -> CsInsn:
    """The operand in memory, or None."""
    return next((each for each in instruction.operands if each.type == ARM64_OP_MEM), None)


def _address_in_x17(instruction: CsInsn) -> list[int]:
    if (memory := _memory(instruction)) is None:
        return []
    word = int.from_bytes(instruction.bytes, "little")
    base = word & 31 << 5
    if memory.mem.index:  # the index and its extension have the same fields in an `add`
        return [_ADD_EXTENDED | word & 0x1F_E000 | memory.shift.value << 10 | base | 17]
    high, low = divmod(abs(memory.mem.disp), 4096)
    opcode = _SUB if memory.mem.disp < 0 else _ADD
    return [opcode | low << 10 | base | 17] + (
        [opcode | _BY_4096 | high << 10 | 17 << 5 | 17] if high else []
    )


def _access_size(name: str, operands: str) -> int:
    if listed := re.findall(r"v\d+\.(\d*)([bhsd])", operands):
        return sum((1 if name.endswith("r") else int(lanes or 1)) * _SIZES[lane] for lanes, lane in listed)
    size = _SIZES[name[-1]] if name[-1] in "bhw" else _SIZES.get(operands[0], 1)
    return 2 * size if name[2:].startswith(("p", "np")) else size


def _registers(names: list[str]) -> tuple[str, ...]:
    whole = (re.sub(r"^[bhsdq](?=\d)", "v", re.sub(r"^w(?=\d)", "x", name)) for name in names)
    return tuple(dict.fromkeys(name for name in whole if not name.endswith("zr")))


def _flow(instruction: CsInsn) -> tuple[Flow, int | None]:
    name = instruction.mnemonic
    if name in ("b", "bl"):
        return Flow.DIRECT, instruction.operands[-1].imm
    if re.fullmatch(r"b\.\w+|[ct]bn?z", name):
        return Flow.CONDITIONAL, instruction.operands[-1].imm
    return {"br": Flow.INDIRECT, "blr": Flow.INDIRECT, "ret": Flow.RETURN}.get(name, Flow.ON), None


def _constant(register: int, value: int) -> list[int]:
    """A `movz` and a `movk`, for 32 bits."""
    return [_MOVZ | (value & 0xFFFF) << 5 | register, _MOVK_HIGH | value >> 16 << 5 | register]


def _branch(opcode: int, place: int, target: int) -> int:
    return opcode | (target - place) >> 2 & 0x3FF_FFFF


def _code(*words: int) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


TRACER: Final = ArmTracer()
