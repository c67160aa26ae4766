"""x86_64 in unicorn."""

from typing import Final

import unicorn
from unicorn import x86_const as c

from irnb.runtime.emulator.cpus import Cpu, Display
from irnb.runtime.emulator.gate import FLOATS, GATE, INTS, MAILBOX, PC, SP, Assembly
from irnb.runtime.emulator.host import Host
from irnb.runtime.flat import EXECUTE, READ, WRITE
from irnb.targets.x86.emulator import FLAGS, INITIAL, NUMBERS, unicorn_numbers
from irnb.targets.x86.registers import XMM

_SAVED: Final = ("rdi", "rsi", "rdx", "rcx", "r8", "r9", "rax")
# `PageHook._on_miss` as host code. rsi is the address, edx the access, rcx the entry, r8 the shared words.
_TLB_HOOK: Final = (
    "mov qword ptr [rcx], rsi",
    f"mov eax, {READ | WRITE}",
    f"mov edi, {READ | WRITE | EXECUTE}",
    "cmp rsi, qword ptr [r8 + 8]",
    "cmovb eax, edi",
    f"cmp edx, {unicorn.UC_MEM_FETCH:#x}",
    "cmove eax, edi",
    "cmove rsi, qword ptr [r8]",
    "mov qword ptr [r8], rsi",
    "mov dword ptr [rcx + 8], eax",
    "mov eax, 1",
    "ret",
)


def _gate() -> list[str]:
    slots = [("mov", name, INTS + n) for n, name in enumerate(_SAVED)]
    slots += [("movsd", f"xmm{n}", FLOATS + n) for n in range(8)] + [("mov", "rsp", SP)]
    return [
        f"mov r10d, {MAILBOX:#x}",
        "mov qword ptr [r10], r11",
        "pop r11",
        f"mov qword ptr [r10 + {8 * PC:#x}], r11",
        *(f"{move} qword ptr [r10 + {8 * word:#x}], {name}" for move, name, word in slots),
        "syscall",
        *(
            f"{move} {name}, qword ptr [r10 + {8 * word:#x}]"
            for move, name, word in slots
            if word <= FLOATS + 1
        ),
        f"jmp qword ptr [r10 + {8 * PC:#x}]",
    ]


def _stub(number: int) -> Assembly:
    return [f"mov r11d, {number:#x}", f"mov r10d, {GATE:#x}", "jmp r10"]


HOST: Final = Host
CPU: Final = Cpu(
    arch=unicorn.UC_ARCH_X86,
    mode=unicorn.UC_MODE_64,
    registers=unicorn_numbers((*range(16), *XMM), 8),
    pc=c.UC_X86_REG_RIP,
    sp=c.UC_X86_REG_RSP,
    link=None,
    fuel=c.UC_X86_REG_XMM15,
    flags=c.UC_X86_REG_EFLAGS,
    initial=INITIAL,
    stack_top=0x7FFF_0000_0000,
    host_call=(unicorn.UC_HOOK_INSN, c.UC_X86_INS_SYSCALL),
    gate=_gate(),
    stub=_stub,
    display=Display("rip", "rsp", FLAGS, NUMBERS),
    tlb_hook=_TLB_HOOK,
)
