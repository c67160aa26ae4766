"""Tracing on both x86 targets. The added code is `mov` and `lea`, which leave the flags alone."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from typing import Final

from capstone import CS_OP_IMM, CS_OP_MEM, CsInsn

from irnb.runtime.emulator.tracer import CURSOR, DISTANCES, RECORD_SIZE, SAVED, Flow, Tracer, Traits
from irnb.support.diagnostics import Error
from irnb.targets.x86.emulator import NUMBERS
from irnb.targets.x86.registers import RAX, RCX, RSP

_KINDS: Final = {
    kind: re.compile(mnemonics)
    for kind, mnemonics in {
        "divide": r"i?div",
        "float_divide": r"div[sp][sd]|fi?div\w*",
        "sqrt": r"f?sqrt\w*",
        "multiply": r"i?mul|popcnt|[lt]zcnt|bs[fr]|sh[lr]d|crc32",
        "vector_multiply": r"pmul\w+|pmadd\w+|psadbw",
        "float": r"h?(add|sub|mul|min|max|round|u?comi|cmp\w*)[sp][sd]|fi?(add|sub|mul|u?com)\w*",
        "convert": r"cvt\w+|p(ins|ext)r\w|p?movmsk\w+|fi(ld|st)\w*",
        "move": r"mov(abs|zx|[au]p[sd]|dq[au]|s[sd])?|push|pop|nop|endbr\d+",
        "vector": r"p\w+|\w+p[sd]",
    }.items()
}
# What an instruction does to its first operand, if that is in memory. Any other both loads and stores.
_ONLY_STORES: Final = re.compile(r"mov\w*|set\w+|stos\w|pop|p?extr\w+|fn?i?st\w*")
_ONLY_LOADS: Final = re.compile(r"cmps?\w?|test|bt|push|i?div|i?mul|call|jmp|f\w+|prefetch\w+|ldmxcsr")
_ZEROES: Final = ("xor", "sub", "pxor", "xorps", "xorpd")  # given one register twice
_MERGES: Final = re.compile(r"cmov\w+|cvt\w+2s[sd]|sqrts[sd]")  # they keep a part of their result
_MOVES_STACK: Final = {"push": -1, "call": -1, "pop": 0, "ret": 0, "leave": 0}  # the word that each reaches
_REFUSED: Final = re.compile(r"v\w+|j[er]?cxz|loop\w*|syscall|sysenter|int")
_FRAME_POINTER: Final = NUMBERS["ebp"]
_LOAD, _STORE, _LEA = b"\x8b", b"\x89", b"\x8d"


@dataclass(frozen=True, slots=True)
class _Address:
    displacement: int
    base: int | None = None
    index: int | None = None
    scale: int = 1


class X86Tracer(Tracer):
    longest = 176

    def __init__(self, word: int, host_call: bytes) -> None:
        self._word, self._host_call = word, host_call

    def traits(self, instruction: CsInsn) -> Traits:
        name, operands = _mnemonic(instruction), instruction.operands
        if _REFUSED.fullmatch(name):
            raise Error(f"the emulator cannot run `{instruction.mnemonic} {instruction.op_str}`")
        read, written = ([_register(instruction, n) for n in each] for each in instruction.regs_access())
        if _MERGES.fullmatch(name):
            read += written
        if name in _ZEROES and len(set(instruction.op_str.split(", "))) == 1:
            read = []
        memory, address = _memory(instruction), self._address(instruction)
        parts = [] if address is None else [str(n) for n in (address.base, address.index) if n is not None]
        direct = [_register(instruction, each.reg) for each in operands if each.type < CS_OP_IMM]
        read = [each for each in read if each not in parts or each in direct]
        ignored = {"rip", "eip"}
        if name in _MOVES_STACK:  # a processor tracks these changes of the stack pointer at no cost
            ignored.add(str(RSP))
        if memory is None:
            loads, stores = _MOVES_STACK.get(name) == 0, _MOVES_STACK.get(name) == -1
        elif memory is not operands[0]:
            loads, stores = True, False
        else:
            loads = not _ONLY_STORES.fullmatch(name)
            stores = not loads or not _ONLY_LOADS.fullmatch(name)
        flow, target = _flow(instruction)
        return Traits(
            next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(name)), "integer"),
            tuple(dict.fromkeys(each for each in read if each not in ignored)),
            tuple(each for each in written if each not in ignored),
            tuple(parts),
            loads,
            stores,
            self._word if memory is None else max(1, min(memory.size, 16)),
            flow,
            target,
            target is not None and target <= instruction.address,
        )

    def record(self, instruction: CsInsn, number: int, tests_room: bool) -> bytes:
        address, cursor = self._address(instruction), _Address(CURSOR)
        code = b"" if address is None else self._encode(_LEA, RCX, address)
        code += self._encode(_LOAD, RAX, cursor, is_wide=False)
        if address is not None:
            code += self._encode(_STORE, RCX, _Address(0, RAX))
        code += b"\xc7\x40\x08" + struct.pack("<I", number)  # mov dword ptr [rax + 8], number
        code += b"\x8d\x40" + bytes([RECORD_SIZE])  # lea eax, [rax + RECORD_SIZE]
        code += self._encode(_STORE, RAX, cursor, is_wide=False)
        if tests_room:  # the cursor's third byte is zero once the buffer is full
            code += self._encode(b"\x0f\xb6", RCX, _Address(CURSOR + 2), is_wide=False)  # movzx
            code += b"\xe3\x02\xeb\x02" + self._host_call  # jrcxz to the call, and jmp over it
        return self._borrowing(code, (RAX, RCX) if tests_room or address else (RAX,))

    def move(self, instruction: CsInsn, place: int, target: int | None) -> bytes:
        name, code = _mnemonic(instruction), bytes(instruction.bytes)
        if target is not None:
            if name in ("call", "jmp"):
                return _branch(b"\xe8" if name == "call" else b"\xe9", place, target)
            condition = instruction.opcode[1 if instruction.opcode[0] == 0x0F else 0] & 15
            return _branch(bytes([0x0F, 0x80 | condition]), place, target)
        if name == "jmp":
            return self._jump_to_copy(instruction)
        for operand in instruction.operands:
            if operand.type == CS_OP_MEM and instruction.reg_name(operand.mem.base) == "rip":
                at = instruction.modrm_offset + 1
                moved = struct.pack("<i", operand.mem.disp + instruction.address - place)
                return code[:at] + moved + code[at + 4 :]
        return code

    def landing(self, place: int, copy: int, starts_function: bool) -> bytes:
        """Only a function is sure to have room for a jump. So a `jmp` looks up its own target."""
        return _branch(b"\xe9", place, copy) if starts_function else b""

    def _jump_to_copy(self, instruction: CsInsn) -> bytes:
        if (address := self._address(instruction)) is not None:
            code = self._encode(_LOAD, RCX, address)
        else:
            code = self._encode(_LEA, RCX, _Address(0, NUMBERS[instruction.op_str]))
        copy = _Address(SAVED + 16)
        code += self._encode(_LOAD, RAX, _Address(DISTANCES, None, RCX, 4), is_wide=False)
        code += self._encode(_LEA, RCX, _Address(0, RCX, RAX), is_wide=False)
        code += self._encode(_STORE, RCX, copy)
        return self._borrowing(code, (RAX, RCX)) + self._encode(b"\xff", 4, copy, is_wide=False)  # jmp

    def _borrowing(self, code: bytes, registers: tuple[int, ...]) -> bytes:
        save, restore = (
            b"".join(self._encode(opcode, n, _Address(SAVED + 8 * n)) for n in registers)
            for opcode in (_STORE, _LOAD)
        )
        return save + code + restore

    def _address(self, instruction: CsInsn) -> _Address | None:
        """An instruction that reaches two places, such as a push from memory, is traced for its first."""
        name, memory = _mnemonic(instruction), _memory(instruction)
        if memory is None:
            base = _FRAME_POINTER if name == "leave" else RSP
            return _Address(_MOVES_STACK[name] * self._word, base) if name in _MOVES_STACK else None
        base_name, index_name = (instruction.reg_name(n) for n in (memory.mem.base, memory.mem.index))
        if base_name == "rip":
            return _Address(instruction.address + instruction.size + memory.mem.disp)
        return _Address(memory.mem.disp, NUMBERS.get(base_name), NUMBERS.get(index_name), memory.mem.scale)

    def _encode(self, opcode: bytes, register: int, address: _Address, is_wide: bool = True) -> bytes:
        """Always with a SIB byte and 32 bits of displacement, a form that every address has."""
        index = RSP if address.index is None else address.index
        mode, base = (0, _FRAME_POINTER) if address.base is None else (2, address.base)
        rex = (8 if is_wide and self._word == 8 else 0) | index >> 3 << 1 | base >> 3
        sib = (address.scale.bit_length() - 1) << 6 | (index & 7) << 3 | base & 7
        operand = struct.pack("<BBI", mode << 6 | register << 3 | 4, sib, address.displacement & 0xFFFF_FFFF)
        return (bytes([0x40 | rex]) if rex else b"") + opcode + operand


def _mnemonic(instruction: CsInsn) -> str:
    """Without a prefix such as `rep`."""
    return str(instruction.mnemonic).rpartition(" ")[2]


def _memory(instruction: CsInsn) -> CsInsn:
    """The first operand that is read from memory or written there, or None."""
    if _mnemonic(instruction) in ("lea", "nop"):
        return None
    return next((each for each in instruction.operands if each.type == CS_OP_MEM), None)


def _register(instruction: CsInsn, register: int) -> str:
    name = str(instruction.reg_name(register))
    return str(NUMBERS.get(re.sub(r"^([a-d])h$", r"\1l", name), name))


def _flow(instruction: CsInsn) -> tuple[Flow, int | None]:
    name = _mnemonic(instruction)
    if name != "call" and not name.startswith("j"):
        return Flow.RETURN if name == "ret" else Flow.ON, None
    if instruction.operands[0].type != CS_OP_IMM:
        return Flow.INDIRECT, None
    return Flow.DIRECT if name in ("call", "jmp") else Flow.CONDITIONAL, instruction.operands[0].imm


def _branch(opcode: bytes, place: int, target: int) -> bytes:
    return opcode + struct.pack("<I", (target - place - len(opcode) - 4) & 0xFFFF_FFFF)
