"""Lines for AArch64. x16 carries values between slots, and x17 reaches far ones."""

from __future__ import annotations

from irnb.codegen.emit.emitter import Emitter, spell_target
from irnb.codegen.emit.lines import Label, Relocation
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import FIRST_FLOAT, Mem, MInstr, Operand, R, Slot, SlotAddress, Where
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.select.vectors import constant_bytes
from irnb.ir.layout import align_up
from irnb.ir.values import Const, Symbol, VectorConst
from irnb.passes.vector.pieces import VECTOR_BYTES
from irnb.targets.aarch64 import elf, immediates, neon
from irnb.targets.aarch64 import opcodes as arm
from irnb.targets.aarch64.opcodes import Cond
from irnb.targets.aarch64.peephole import POST, PRE

_LINK = 30
_FLOAT_LETTERS = {2: "h", 4: "s", 8: "d", 16: "q"}  # by bytes
_LOW_FIXES = {4: elf.LOW32, 8: elf.LOW64, 16: elf.LOW128}
_BRANCH_STEMS = ("b.", "cb", "tb")  # on the flags, on a register, and on one bit of a register


def _stepped(base: str, step: int, when: str) -> str:
    return f"[{base}, #{step}]!" if when == PRE else f"[{base}], #{step}"


def _name(register: Where, size: int = 8) -> str:
    assert isinstance(register, int)
    if register >= FIRST_FLOAT:
        return f"{_FLOAT_LETTERS[size]}{register - FIRST_FLOAT}"
    return f"{'w' if size <= 4 else 'x'}{register}"


def _number(operand: Operand) -> int:
    """That of a register within its bank, or an immediate itself."""
    where = (
        operand.where % FIRST_FLOAT if isinstance(operand, R) and isinstance(operand.where, int) else operand
    )
    assert isinstance(where, int)
    return where


class ArmEmitter(Emitter):
    def _pairs(self) -> list[list[int]]:
        """The registers that the prologue saves, sixteen bytes at a time."""
        ints = [r for r in self.saved if r < FIRST_FLOAT] + ([_LINK] if self.func.makes_calls else [])
        banks = [ints, [r for r in self.saved if r >= FIRST_FLOAT]]
        return [bank[n : n + 2] for bank in banks for n in range(0, len(bank), 2)]

    def measure_frame(self, used: int) -> tuple[int, int]:
        return align_up(used, 16), align_up(used, 16) + 16 * len(self._pairs())

    def prologue(self) -> None:
        for pair in self._pairs():
            self.line(f"{'stp' if pair[1:] else 'str'} {', '.join(map(_name, pair))}, [sp, #-16]!")
            self.frame = self.frame.pushed(16, *pair)
        self._add("sp", "sp", -self.frame_size)
        if self.func.moves_stack:
            self.line("mov x29, sp")
            self.frame = self.frame.based_on(29)

    def epilogue(self) -> None:
        self._add("sp", "x29" if self.func.moves_stack else "sp", self.frame_size)
        for pair in reversed(self._pairs()):
            self.line(f"{'ldp' if pair[1:] else 'ldr'} {', '.join(map(_name, pair))}, [sp], #16")
            self.frame = self.frame.popped(16)

    def _add(self, result: str, base: str, amount: int) -> None:
        name, size = "sub" if amount < 0 else "add", abs(amount)

        def step(text: str, part: int) -> None:
            self.line(text)
            if result == "sp":
                self.frame = self.frame.popped(-part if amount < 0 else part)

        if size >= 1 << 24:
            self._build(17, size)
            step(f"{name} {result}, {base}, x17", size)
            return
        if size >> 12:
            step(f"{name} {result}, {base}, #{size >> 12}, lsl #12", size & ~0xFFF)
            base = result
        if size & 0xFFF:
            step(f"{name} {result}, {base}, #{size & 0xFFF}", size & 0xFFF)
        elif base != result:
            step(f"mov {result}, {base}", 0)

    def _build(self, register: int, bits: int) -> None:
        for text, shown in immediates.building(register, bits):
            self.line(text, shown)

    def move(self, destination: Where, source: Where) -> None:
        assert not isinstance(source, VectorConst)
        if isinstance(destination, Slot):
            is_zero = isinstance(source, Const) and not source.bits
            if not isinstance(source, int) and not is_zero:
                self.move(self.target.scratch, source)
                source = self.target.scratch
            self._access(arm.STR, "xzr" if is_zero else _name(source), Mem(destination, size=8))
            return
        assert isinstance(destination, int)
        result = _name(destination)
        if isinstance(source, Slot):
            self._access(arm.LDR, result, Mem(source, size=8))
        elif isinstance(source, int):
            is_plain = max(destination, source) < FIRST_FLOAT
            self.line(f"{'mov' if is_plain else 'fmov'} {result}, {_name(source)}")
        elif isinstance(source, SlotAddress):
            self._add(result, *self._slot(source.slot))
        elif isinstance(source, Symbol):
            self._load_address(result, source)
        elif destination < FIRST_FLOAT:
            self._build(destination, source.bits)
        else:
            self._load_float(_name(destination, source.type.bits // 8), source)

    def _load_float(self, result: str, number: Const) -> None:
        size = number.type.bits // 8
        if not number.bits:
            self.line(f"fmov {result}, {'w' if size == 4 else 'x'}zr")
        elif immediates.is_float(number.value):
            self.line(f"fmov {result}, #{number.value}")
        else:
            self._load_data(result, number.bits.to_bytes(size, "little"))

    def _load_data(self, result: str, data: bytes) -> None:
        self.line("adrp x16, #0", f"adrp x16, {spell_target(data)}", Relocation(elf.PAGE, data))
        low = Relocation(_LOW_FIXES[len(data)], data)
        self.line(f"ldr {result}, [x16]", f"ldr {result}, [x16, :lo12:{spell_target(data)}]", low)

    def move_vector(self, destination: Where, source: Where) -> None:
        if isinstance(destination, Slot) and isinstance(source, int):
            self._access(arm.STR, _name(source, VECTOR_BYTES), Mem(destination, size=VECTOR_BYTES))
        elif isinstance(destination, Slot):
            for offset in (0, 8):  # no vector register is free for this
                if isinstance(source, VectorConst):
                    self._build(16, int.from_bytes(constant_bytes(source)[offset : offset + 8], "little"))
                elif isinstance(source, Slot):
                    self._access(arm.LDR, "x16", Mem(source, offset, size=8))
                self._access(arm.STR, "x16", Mem(destination, offset, size=8))
        elif isinstance(source, Slot):
            self._access(arm.LDR, _name(destination, VECTOR_BYTES), Mem(source, size=VECTOR_BYTES))
        elif not isinstance(source, VectorConst):
            self._copy_vector(_number(mir.at(destination)), _number(mir.at(source)))
        elif text := immediates.vector(_number(mir.at(destination)), constant_bytes(source)):
            self.line(text)
        else:
            self._load_data(_name(destination, VECTOR_BYTES), constant_bytes(source))

    def _copy_vector(self, destination: int, source: int) -> None:
        if destination != source:
            self.line(f"mov v{destination}.16b, v{source}.16b")

    def _blend(self, result: int, for_zeros: int, for_ones: int, mask: int) -> None:
        if result == mask:
            name, first, second = "bsl", for_ones, for_zeros
        elif result == for_ones:
            name, first, second = "bif", for_zeros, mask
        else:
            self._copy_vector(result, for_zeros)
            name, first, second = "bit", for_ones, mask
        self.line(f"{name} v{result}.16b, v{first}.16b, v{second}.16b")

    def _load_address(self, result: str, address: Symbol) -> None:
        name, offset = address.name, address.offset
        if self.target.is_direct(self.module, name):
            near = offset if abs(offset) < 1 << 24 else 0
            shown, offset = spell_target(name, near), offset - near
            self.line(f"adrp {result}, #0", f"adrp {result}, {shown}", Relocation(elf.PAGE, name, near))
            self.line(
                f"add {result}, {result}, #0",
                f"add {result}, {result}, :lo12:{shown}",
                Relocation(elf.LOW, name, near),
            )
        else:
            shown = spell_target(name)
            self.line(f"adrp {result}, #0", f"adrp {result}, :got:{shown}", Relocation(elf.GOT_PAGE, name))
            self.line(
                f"ldr {result}, [{result}]",
                f"ldr {result}, [{result}, :got_lo12:{shown}]",
                Relocation(elf.GOT_LOW, name),
            )
        self._add(result, result, offset)

    def thread_local_address(self, name: str) -> None:
        """A TLS descriptor's function gives the distance from the thread pointer."""
        shown = spell_target(name)
        self.line("adrp x0, #0", f"adrp x0, :tlsdesc:{shown}", Relocation(elf.TLS_PAGE, name))
        self.line("ldr x1, [x0]", f"ldr x1, [x0, :tlsdesc_lo12:{shown}]", Relocation(elf.TLS_LOAD, name))
        self.line("add x0, x0, #0", f"add x0, x0, :tlsdesc_lo12:{shown}", Relocation(elf.TLS_ADD, name))
        self.line("blr x1", relocation=Relocation(elf.TLS_CALL, name), leaves=True)
        self.line("mrs x1, tpidr_el0")
        self.line("add x0, x0, x1")

    def _slot(self, slot: Slot) -> tuple[str, int]:
        from_base, offset = self.slot_address(slot)
        return "x29" if from_base else "sp", offset

    def _base(self, memory: Mem) -> tuple[str, int]:
        if isinstance(memory.base, Slot):
            base, offset = self._slot(memory.base)
            return base, offset + memory.offset
        assert isinstance(memory.base, R)
        return _name(memory.base.where), memory.offset

    def _pair(self, op: Opcode, first: str, second: str, memory: Mem) -> None:
        base, offset = self._base(memory)
        if memory.extend in (PRE, POST):
            self.line(f"{op.mnemonic} {first}, {second}, {_stepped(base, offset, memory.extend)}")
            return
        if offset % memory.size or not -64 <= offset // memory.size < 64:
            self._add("x17", base, offset)
            base, offset = "x17", 0
        address = f"[{base}, #{offset}]" if offset else f"[{base}]"
        self.line(f"{op.mnemonic} {first}, {second}, {address}")

    def _access(self, op: Opcode, register: str, memory: Mem) -> None:
        name, (base, offset) = op.mnemonic, self._base(memory)
        if memory.extend in (PRE, POST):
            self.line(f"{name} {register}, {_stepped(base, offset, memory.extend)}")
            return
        if memory.index is not None:
            shift = memory.scale.bit_length() - 1
            how = f"{memory.extend or 'lsl'} #{shift}" if shift else memory.extend
            parts = [base, self._operand(memory.index), how]
        else:
            if not immediates.is_offset(offset, memory.size):
                self._add("x17", base, offset)
                base, offset = "x17", 0
            if offset < 0 or offset % memory.size:
                name = name.replace("r", "ur", 1)  # the unscaled form, such as ldur
            parts = [base, f"#{offset}" if offset else ""]
        self.line(f"{name} {register}, [{', '.join(filter(None, parts))}]")

    def jump(self, label: Label) -> None:
        self.line("b #0", f"b {label.name}", label=label, leaves=True)

    def branch(self, instr: MInstr, label: Label, inverted: bool) -> None:
        condition, *tested = instr.operands
        assert isinstance(condition, Cond)
        name = f"{_BRANCH_STEMS[len(tested)]}{condition.opposite if inverted else condition}"
        start = " ".join([name, *(f"{self._operand(each)}," for each in tested)])
        self.line(f"{start} #0", f"{start} {label.name}", label=label, leaves=True)

    def table_jump(self, instr: MInstr, table: Label) -> None:
        self.line("adr x16, #0", f"adr x16, {table.name}", label=table)
        self.line(f"ldrsw x17, [x16, {self._operand(instr.operands[0])}, lsl #2]")
        self.line("add x16, x16, x17")
        self.line("br x16", leaves=True)

    def instruction(self, instr: MInstr) -> None:
        op, operands = instr.op, instr.operands
        if isinstance(op, neon.VectorOpcode):
            numbers = [_number(operand) for operand in operands]
            if op.tie:
                self._copy_vector(numbers[0], numbers[1])
            self.line(f"{op.mnemonic} {op.template.format(*numbers)}")
            return
        if operands and isinstance(memory := operands[-1], Mem):
            if op is arm.ADDRESS:
                self._add(self._operand(operands[0]), *self._base(memory))
            elif op in (arm.LDP, arm.STP):
                self._pair(op, self._operand(operands[0]), self._operand(operands[1]), memory)
            else:
                self._access(op, self._operand(operands[0]), memory)
            return
        if op.is_call and isinstance(callee := operands[0], Symbol):
            name, fix = ("bl", elf.CALL) if op is mir.CALL else ("b", elf.JUMP)
            shown = f"{name} {spell_target(callee.name)}"
            self.line(f"{name} #0", shown, Relocation(fix, callee.name), leaves=True)
            return
        texts = [self._operand(operand) for operand in operands]
        match op:
            case mir.CALL | mir.TAIL_CALL:
                self.line(f"{'blr' if op is mir.CALL else 'br'} {texts[0]}", leaves=True)
            case mir.RETURN | mir.TRAP:
                self.line("ret" if op is mir.RETURN else "brk #1", leaves=True)
            case mir.ALLOCA:
                self.line(f"sub x16, sp, {texts[1]}")
                self.line("and sp, x16, #0xfffffffffffffff0")
                self._add(texts[0], "sp", self.outgoing_size)
            case mir.STACK_SAVE:
                self.line(f"mov {texts[0]}, sp")
            case mir.STACK_RESTORE:
                self.line(f"mov sp, {texts[0]}")
            case neon.BLEND:
                self._blend(*map(_number, operands))
            case arm.POPCOUNT:
                _, vector, source = instr.regs
                assert isinstance(vector.where, int)
                n = vector.where - FIRST_FLOAT
                self.line(f"fmov {_name(vector.where, source.size)}, {texts[2]}")
                self.line(f"cnt v{n}.8b, v{n}.8b")
                self.line(f"addv b{n}, v{n}.8b")
                self.line(f"fmov {texts[0]}, s{n}")
            case _:
                if op.tie and (old := texts.pop(1)) != texts[0]:
                    self.line(f"mov {texts[0]}, {old}")
                self.line(f"{op.mnemonic} {', '.join(texts)}")

    def _operand(self, operand: Operand) -> str:
        if isinstance(operand, R):
            return _name(operand.where, operand.size)
        if isinstance(operand, int):
            return f"#{operand}" if operand < 4096 else f"#{operand:#x}"
        return str(operand)
