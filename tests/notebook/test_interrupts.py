"""Long work in a real kernel is interrupted: its variables stay, and no child process is left."""

import time

import psutil
import pytest

from tests.notebook.harness import Kernel, program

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
    "emulation": (f"irnb.run(endless, target='aarch64', {FOREVER})", 1.0),
    "a native run": ("irnb.run(endless, native=True, max_seconds=1e6)", None),
    "a simulation": (f"irnb.gpu.simulate(busy, {{}}, {FOREVER})", 0.3),
    "a study": ("irnb.compare(['crc'], {'stuck': [stuck]}, timeout=1e6, progress=False)", None),
}


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel("irnb", tmp_path_factory.mktemp("jupyter")) as running:
        for cell in ("%%ir m --quiet --target interp\n" + program("gcd.ir"), SET_UP):
            assert running.run(cell)[0]["status"] == "ok"
        yield running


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


@pytest.mark.parametrize("work", WORK)
def test_the_kernel_survives_an_interrupt(kernel, work):
    cell, seconds = WORK[work]
    process = psutil.Process(int(kernel.value("import os; os.getpid()")))
    start = process.cpu_times().user
    request = kernel.client.execute(cell, stop_on_error=False)
    wait_until(lambda: children(process) if seconds is None else process.cpu_times().user > start + seconds)
    time.sleep(0.3)
    started = children(process)
    kernel.manager.interrupt_kernel()
    reply = kernel.client.get_shell_msg(timeout=60)
    assert reply["parent_header"]["msg_id"] == request
    assert reply["content"]["ename"] == "KeyboardInterrupt"
    assert kernel.value("irnb.run(m, 'gcd', 48, 18, target='aarch64').value") == "6"
    assert kernel.value("import gc; gc.isenabled()") == "True"
    assert [child for child in started if child.is_running()] + children(process) == []


def test_an_interrupt_that_lands_in_a_finalizer_is_not_lost(kernel):
    cell = """
import signal
class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
        time.sleep(0)
Finalized()
for _ in range(2000):
    time.sleep(0.01)
"""
    reply = kernel.client.execute(cell, stop_on_error=False, reply=True, timeout=60)
    assert reply["content"].get("ename") == "KeyboardInterrupt"
