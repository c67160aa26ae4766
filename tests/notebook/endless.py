"""Work that would go on for a long time in a real kernel, and a way to interrupt it."""

import time

import psutil

from tests.notebook.harness import program

SET_UP = """
import irnb, pathlib, time
steps = "".join(f"%v{n + 1} = mul %v{n}, %v0\\n" for n in range(2000))
long = irnb.parse("func @f(%v0: i32) -> i32 {\\n" + steps + "ret %v2000\\n}")
endless = irnb.parse("func @main() {\\nentry:\\njmp loop\\nloop:\\njmp loop\\n}")
busy = irnb.gpu.parse("kernel k(x: u32[1]) { for i in 0..4000000000 { x[0] += i } }")

@irnb.function_pass
def stuck(func):
    time.sleep(1e6)
"""
FOREVER = "max_instructions=10**18"
DOUBLING = "".join(f"#define M{n} M{n + 1} + M{n + 1}\n" for n in range(40))
# The cell, and what shows that it is under way: seconds of CPU in the kernel, or a child process.
WORK = {
    "optimizing": ("irnb.optimize(long, ['O2'] * 10**4)", 0.3),
    "compiling": ("while True: irnb.compile(irnb.optimize(long, 'O0'), registers=5)", 0.3),
    "clang": (f"%%c m\n{DOUBLING}#if M0\n#endif", None),
    "a proof": ("%%rule m --widths 64 --timeout 1e6\nsub(x, mul(sdiv(x, y), y)) => srem(x, y)", 1.5),
    "interpreting": (f"irnb.run(endless, {FOREVER})", 0.3),
    "emulation": (f"irnb.run(endless, target='aarch64', {FOREVER})", 1.0),
    "a native run": ("irnb.run(endless, native=True, max_seconds=1e6)", None),
    "a simulation": (f"irnb.gpu.simulate(busy, {{}}, {FOREVER})", 0.3),
    "a study": ("irnb.compare(['crc'], {'stuck': [stuck]}, timeout=1e6, progress=False)", None),
}


def set_up(kernel):
    for cell in ("%%ir m --quiet --target interp\n" + program("gcd.ir"), SET_UP):
        assert kernel.run(cell)[0]["status"] == "ok"


def process_of(kernel):
    return psutil.Process(int(kernel.value("import os; os.getpid()")))


def children(process):
    """Python's own tracker of semaphores stays for as long as the kernel does."""
    found = []
    for child in process.children(recursive=True):
        try:
            found += [] if "resource_tracker" in " ".join(child.cmdline()) else [child]
        except psutil.ZombieProcess:
            found.append(child)
        except psutil.NoSuchProcess:
            pass
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def interrupt(kernel, work, after=0.3):
    """Start it, and interrupt it once it is under way. Gives the request's id and the kernel's children."""
    (cell, seconds), process = WORK[work], process_of(kernel)
    start = process.cpu_times().user
    request = kernel.client.execute(cell, stop_on_error=False)
    wait_until(lambda: children(process) if seconds is None else process.cpu_times().user > start + seconds)
    time.sleep(after)
    started = children(process)
    kernel.manager.interrupt_kernel()
    return request, started
