"""The shape of the generated code: what is selected, allocated and assembled."""

import re
from pathlib import Path

import pytest

import irnb
from irnb.codegen.emit.encoder import encoder_for
from irnb.codegen.mir import instructions as mir
from irnb.codegen.regalloc import allocate
from irnb.codegen.regalloc.checker import check_allocation
from irnb.codegen.target import target_named
from irnb.driver.back_end import compile_function, run_rows
from irnb.driver.rows import BackEndForm, Unit
from irnb.driver.table import BACK_END
from irnb.targets.aarch64 import immediates
from tests.support import TARGETS, check_runs, run_everywhere

PROGRAMS = Path(__file__).parents[1] / "programs"


def body(params, result, lines, target, passes="O2"):
    module = irnb.parse(f"func @f({params}) -> {result} {{\n" + "\n".join(lines) + "\n}")
    asm = irnb.compile(irnb.optimize(module, passes), target).asm
    return [line.strip() for line in asm.splitlines() if line.startswith("    ")]


@pytest.mark.parametrize("passes", ["O0", "O2"])
@pytest.mark.parametrize(
    "lines",
    [
        ["%t = add 10, %a", "%u = mul %b, 4", "%r = add %t, %u"],
        ["%u = mul %b, 4", "%t = add %a, %u", "%r = add %t, 10"],
        ["%u = mul 4, %b", "%t = add %u, 10", "%r = add %a, %t"],
    ],
)
def test_a_sum_with_a_scale_is_one_lea(lines, passes):
    assert body("%a: i32, %b: i32", "i32", [*lines, "ret %r"], "x86_64", passes) == [
        "lea eax, [rdi + rsi*4 + 10]",
        "ret",
    ]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("x86_64", "mov eax, dword ptr [rdi + rsi*4]"), ("aarch64", "ldr w0, [x0, x1, lsl #2]")],
)
def test_an_indexed_load_is_one_instruction(target, expected):
    lines = ["%v = place_read (*%p: [i32; 100])[%i]", "ret %v"]
    assert body("%p: ptr, %i: i64", "i32", lines, target) == [expected, "ret"]


@pytest.mark.parametrize(("target", "pattern"), [("x86_64", r"cmp edi, 7 j"), ("aarch64", r"cmp w0, #7 b\.")])
def test_a_comparison_feeds_its_branch_directly(target, pattern):
    lines = ["%c = slt %x, 7", "br %c, a, b", "a: ret 1", "b: trap"]
    assert re.match(pattern, " ".join(body("%x: i32", "i32", lines, target)))


def crowded(count):
    """A loop in which `count` integers and as many floats are live, across a call."""
    names = range(count)
    lines = ["noinline func @id(%x: i64) -> i64 {\nret %x\n}", "func @f(%n: i64) -> i64 {", "entry:"]
    lines += [f"%v{k} = add %n, {k}\n%r{k}: f64 = sitofp %v{k}" for k in names]
    lines += ["jmp loop", "loop:", "%n = call @id(%n)"]
    lines += [
        f"%v{k} = xor %v{k}, %v{(k + 1) % count}\n%r{k} = fsub %r{(k + 3) % count}, %r{k}" for k in names
    ]
    lines += ["%n = sub %n, 1", "%more = ne %n, 0", "br %more, loop, done", "done:"]
    lines += [
        f"%w{k}: i64 = fptosi %r{k}\n%n = mul %n, 31\n%n = add %n, %w{k}\n%n = add %n, %v{k}" for k in names
    ]
    return irnb.parse("\n".join([*lines, "ret %n", "}"]))


def allocated(module, name, limit=None):
    target, func = target_named(name), module.copy()["f"]
    run_rows(Unit(func, target), [row for row in BACK_END if row.gives is BackEndForm.LOWERED])
    machine = target.select(target, func)
    return machine, allocate(machine, target, limit), target


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("registers", [None, 5, 9])
def test_more_live_values_than_registers(target, registers):
    module = crowded(40)
    assert (
        irnb.compile(module, target, registers=registers).run("f", 5).value == irnb.run(module, "f", 5).value
    )


@pytest.mark.parametrize("target", TARGETS)
def test_intervals_are_split_have_holes_and_get_a_second_chance(target):
    _, allocation, _ = allocated(crowded(40), target)
    places = ["".join("r" if isinstance(p.where, int) else "m" for p in b.pieces) for b in allocation.bundles]
    assert any("rmr" in history for history in places)
    assert any(len(piece.starts) > 1 for bundle in allocation.bundles for piece in bundle.pieces)


def test_values_stay_in_registers_while_there_are_enough():
    assert allocated(crowded(4), "aarch64")[1].spills == 0


@pytest.mark.parametrize("target", TARGETS)
def test_the_checker_notices_any_missing_spill_or_reload(target):
    machine, _, description = allocated(crowded(8), target, 5)
    check_allocation(machine, description)
    reloads = [(block, instr) for block in machine.blocks for instr in block.instrs if instr.rule == "reload"]
    spills = [(block, instr) for block in machine.blocks for instr in block.instrs if instr.rule == "spill"]
    assert reloads and spills
    for block, instr in (reloads[0], reloads[-1], spills[0]):
        position = block.instrs.index(instr)
        del block.instrs[position]
        with pytest.raises(irnb.Error, match="does not find"):
            check_allocation(machine, description)
        block.instrs.insert(position, instr)


def test_the_checker_notices_a_value_kept_in_a_register_that_a_call_destroys():
    machine, _, target = allocated(crowded(2), "x86_64")
    operands = [operand for block in machine.blocks for instr in block.instrs for operand in instr.regs]
    unused = next(r for r in target.int_registers if all(operand.where != r for operand in operands))
    kept = next(operand.where for operand in operands if operand.where in target.callee_saved)
    assert unused not in target.callee_saved and unused < mir.FIRST_FLOAT
    for operand in operands:
        operand.where = unused if operand.where == kept else operand.where
    with pytest.raises(irnb.Error, match="does not find"):
        check_allocation(machine, target)


def test_branches_too_long_for_their_short_form():
    """AArch64's tbz reaches 32 KB, and x86's short jumps 127 bytes."""
    filler = "\n".join("store.volatile %p, %x" for _ in range(8300))
    module = irnb.parse(
        f"func @f(%x: i32, %p: ptr) -> i32 {{\nentry:\n%c = slt %x, 0\nbr %c, long, out\nlong:\n{filler}\n"
        "jmp out\nout:\n%r: i32 = phi [entry: 1], [long: 2]\nret %r\n}"
    )
    for x, expected in ((5, 1), (-5, 2)):
        assert {r.value for r in run_everywhere(module, "f", x, bytearray(4)).values()} == {expected}


@pytest.mark.parametrize("target", TARGETS)
def test_capstone_reads_each_line_as_the_instruction_that_was_meant(target):
    aliases = {"movabs": "mov", "movz": "mov", "movn": "mov", "orr": "mov", "sbfx": "asr", "ubfx": "lsr"}
    aliases["bfxil"] = "bfi"  # the same instruction, at offset 0
    aliases["umov"] = "mov"  # the same instruction, for a lane of 32 or 64 bits
    for path in sorted(PROGRAMS.rglob("*.ir")):
        for rows in irnb.compile(irnb.optimize(irnb.load(path)), target)._disassembly().values():
            for row in rows:
                ours, theirs = row.line.text.split()[0], row.text.split()[0]
                assert ours == theirs or aliases.get(ours, ours) == aliases.get(theirs, theirs), str(row.line)
                if row.line.label and row.line.leaves:
                    destination = row.address - row.line.offset + row.line.label.offset
                    assert int(row.text.split()[-1].lstrip("#"), 0) == destination


@pytest.mark.parametrize("width", [32, 64])
def test_logical_immediates_are_exactly_those_that_the_assembler_takes(width):
    runs = [(1 << n) - 1 << shift for n in range(0, width + 1, 3) for shift in range(0, width, 5)]
    candidates = {(value * repeat) % (1 << width) for value in runs for repeat in (1, 0x0101010101010101, 5)}
    register = "w0" if width == 32 else "x0"
    for value in sorted(candidates):
        try:
            accepted = bool(encoder_for("aarch64").encode([f"eor {register}, {register}, #{value:#x}"]))
        except irnb.Error:
            accepted = False
        assert immediates.is_logical(value, width) == accepted, hex(value)


@pytest.mark.parametrize("target", TARGETS)
def test_a_path_without_calls_sets_up_no_frame(target):
    module = irnb.parse("""func @fib(%n: i32) -> i32 {
    entry:
      %small = slt %n, 2
      br %small, done, both
    both:
      %m = sub %n, 1
      %a = call @fib(%m)
      %k = sub %n, 2
      %b = call @fib(%k)
      %sum = add %a, %b
      jmp done
    done:
      %r = phi [entry: %n], [both: %sum]
      ret %r
    }""")
    executable = irnb.compile(module, target)
    assert executable.run("fib", 15).value == 610
    assert executable.run("fib", 1).instructions <= 4


def test_a_register_is_found_for_the_last_instruction_of_a_crowded_loop():
    target = target_named("aarch64")
    (func,) = irnb.load(Path(__file__).with_name("crowded-loop.ir"))
    allocation = compile_function(func, target).allocation  # which also runs the checker
    assert allocation.spills > 0


def test_a_block_with_a_call_is_not_set_aside_if_a_loop_needs_its_values():
    module = irnb.parse("""
    noinline func @id(%x: i32) -> i32 {
      ret %x
    }
    func @f(%n: i32) -> i32 {
    entry:
      %sum: i32 = copy 0
      jmp outer
    outer:
      %odd: i1 = trunc %n
      br %odd, before, next
    before:
      %got = call @id(%n)
      %step = mul %got, 100
      %left: i32 = copy 3
      jmp inner
    inner:
      %sum = add %sum, %step
      %left = sub %left, 1
      %again = sgt %left, 0
      br %again, inner, next
    next:
      %n = sub %n, 1
      %more = sgt %n, 0
      br %more, outer, done
    done:
      ret %sum
    }""")
    assert {result.value for result in run_everywhere(module, "f", 4).values()} == {1200}


def test_the_library_is_called_whatever_the_module_means_by_its_names():
    text = """
    global @memmove: [i8; 400] = zero
    noinline func @fmod(%a: i32) -> i32 {
      ret %a
    }
    noinline func @memset(%a: i8, %b: i8, %c: i8) {
      ret
    }
    func @remainder(%x: f64) -> f64 {
      %r = frem %x, 2.0
      ret %r
    }
    func @fill(%n: i64) -> i8 {
      memset @memmove, 3, %n
      memmove @memmove+100, @memmove, %n
      %r: i8 = load @memmove+399
      ret %r
    }
    ; run: remainder(5.5) == 1.5
    ; run: fill(300) == 3
    """
    check_runs(text, pipelines=["O0"])


@pytest.mark.parametrize("offset", [1 << 31, 5_000_000_000, -5_000_000_000])
def test_a_symbol_with_an_offset_beyond_32_bits(offset):
    text = f"""
    global @seven: i32 = 7
    func @f(%back: i64) -> i32 {{
      %p = ptradd @seven{offset:+}, %back
      %x: i32 = load %p
      ret %x
    }}
    ; run: f({-offset}) == 7
    """
    check_runs(text, pipelines=["O0"])
