"""At every instruction that runs, the line's `Frame` must lead to the caller's registers."""

import pytest

import irnb
from irnb.codegen.target import TARGET_NAMES
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.process import Limits

PROGRAM = """
#define NEVER_INLINED __attribute__((noinline))
NEVER_INLINED int fib(int n) { return n < 2 ? n : fib(n - 1) * 3 + fib(n - 2); }
NEVER_INLINED int large(int n) { volatile char room[70001]; room[n] = fib(n); return room[n] + fib(2); }
NEVER_INLINED int moving(int n) { volatile char a[n], b[5000]; a[1] = b[n] = 1; return large(n) + n; }
NEVER_INLINED double floats(double a, double b, int n) { return moving(n) * a + fib(n) * b; }
NEVER_INLINED int tail(int n) { return fib(fib(n) & 3); }
int run(int n) { return floats(n, 0.5, n) + tail(n); }
"""


@pytest.mark.parametrize("target", TARGET_NAMES)
@pytest.mark.parametrize("pipeline", ["O0", "O2"])
def test_frames_lead_to_the_caller(target, pipeline):
    executable = irnb.compile(irnb.optimize(irnb.parse(PROGRAM, "c", target=target), pipeline), target)
    image, cpu = executable._image, executable._target
    machine = Emulator(executable._module, cpu, image, Limits())
    word, frames, latest = image.encoding.address_size, {}, None
    for code in image.codes:
        for line in code.lines:
            latest = line.frame or latest
            frames[IMAGE_BASE + image.functions[code.name] + line.offset] = latest
    starts = {IMAGE_BASE + offset for offset in image.functions.values()}
    preserved = [*cpu.callee_saved, *[30] * (target == "aarch64")]
    on_entry, wrong, seen = {}, [], set()

    def check(_, address, __, ___):
        frame = frames[address]
        if address in starts:
            on_entry[machine.sp] = {register: machine.get(register) for register in preserved}
        top = (machine.sp if frame.base is None else machine.get(frame.base)) + frame.depth
        found = {register: machine.get(register) for register in preserved}
        found |= {r: int.from_bytes(machine.read(top - depth, word), "little") for r, depth in frame.saved}
        seen.add(frame)
        if found != on_entry.get(top):
            wrong.append(str(image.line_at(address - IMAGE_BASE)[1]))

    machine.hook_code(check)
    for register in cpu.callee_saved:
        machine.set(register, 1000 + register)
    machine.begin("run", [4])
    machine.resume()
    assert wrong == [] and any(frame.base for frame in seen) and any(frame.saved for frame in seen)
