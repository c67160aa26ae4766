"""Long work in a real kernel is interrupted: its variables stay, and no child process is left."""

import pytest

from tests.notebook.endless import WORK, children, interrupt, process_of, set_up
from tests.notebook.harness import Kernel


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel("irnb", tmp_path_factory.mktemp("jupyter")) as running:
        set_up(running)
        yield running


@pytest.mark.parametrize("work", WORK)
def test_the_kernel_survives_an_interrupt(kernel, work):
    request, started = interrupt(kernel, work)
    reply = kernel.client.get_shell_msg(timeout=60)
    assert reply["parent_header"]["msg_id"] == request
    if work == "a study":  # it gives what it has
        assert reply["content"]["status"] == "ok" and kernel.value("_.interrupted") == "True"
    else:
        assert reply["content"]["ename"] == "KeyboardInterrupt"
    assert kernel.value("irnb.run(m, 'gcd', 48, 18, target='aarch64').value") == "6"
    assert kernel.value("import gc; gc.isenabled()") == "True"
    assert [child for child in started if child.is_running()] + children(process_of(kernel)) == []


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
