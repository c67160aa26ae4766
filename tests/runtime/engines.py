"""The options that choose each way to run a program."""

import platform
import sys

import pytest

from tests.support import ENGINES

needs_native = pytest.mark.skipif(
    sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"),
    reason="native runs need Linux",
)
HOSTED = [pytest.param({"target": engine}, id=engine) for engine in ENGINES]
EVERY = [*HOSTED, pytest.param({"native": True}, id="native", marks=needs_native)]

on_hosted_engines = pytest.mark.parametrize("engine", HOSTED)
on_every_engine = pytest.mark.parametrize("engine", EVERY)
