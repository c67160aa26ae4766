import os
import signal

import pytest
from hypothesis import settings

from irnb.codegen.emit.encoder import Keystone, encoder_for
from irnb.codegen.target import TARGET_NAMES
from irnb.driver.memo import MEMO
from tests.support import disagreements

os.environ["IRNB_CHECK"] = "1"  # every register allocation is checked

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def empty_memo():
    """A test may plant a fault in the compiler, which must neither be skipped nor be remembered."""
    MEMO.clear()


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, and a test that waits for one would never end."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(autouse=True, scope="session")
def encoders_agree():
    """At the end, clang checks every instruction that keystone has encoded for any test."""
    encoders = {target: encoder_for(target) for target in TARGET_NAMES}
    yield
    for target, encoder in encoders.items():
        if isinstance(encoder, Keystone) and encoder.known:
            assert disagreements(target, encoder.known) == []
