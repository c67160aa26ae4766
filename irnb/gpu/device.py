"""Runs shaders through wgpu, in a child process, so that a driver's crash or hang costs only that."""

from __future__ import annotations

import atexit
import contextlib
import importlib.util
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import cast

from irnb.support.diagnostics import Error, Trap

_START_SECONDS = 60.0


class Device:
    """The child starts on first use, which takes seconds, and is kept. No result depends on that."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._adapter = ""
        self._lock = threading.RLock()

    @property
    def adapter(self) -> str:
        with self._lock:
            if self._child is None or self._child.poll() is not None:
                self._start()
            return self._adapter

    def dispatch(
        self, code: str | bytes, buffers: list[tuple[str, bytes]], groups: tuple[int, ...], seconds: float
    ) -> list[bytes]:
        """Each buffer is WebGPU's name for its kind of binding, and its bytes."""
        with self._lock:
            adapter = self.adapter
            value, failure = self._ask((code, buffers, groups), seconds)
        if failure:
            raise Error(
                f"wgpu refused the kernel on {adapter}:\n{failure.strip()}",
                hint="the emitter's audit lists limits",
            )
        return cast("list[bytes]", value)

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with contextlib.suppress(OSError), child:
                child.kill()

    def _start(self) -> None:
        self.close()
        if importlib.util.find_spec("wgpu") is None:
            raise Error("running a shader needs wgpu", hint="run pip install wgpu")
        command = [sys.executable, "-P", os.fspath(Path(__file__).with_name("wgpu_child.py"))]
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
        )
        adapter, failure = self._ask(None, _START_SECONDS)
        if failure:
            self.close()
            raise Error(f"wgpu found {failure}", hint="without a GPU, install mesa-vulkan-drivers")
        self._adapter = str(adapter)

    def _ask(self, request: object, seconds: float) -> tuple[object, str]:
        child = self._child
        assert child is not None and child.stdin is not None and child.stdout is not None
        late = threading.Event()

        def give_up() -> None:
            late.set()
            child.kill()

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            if request is not None:
                pickle.dump(request, child.stdin)
                child.stdin.flush()
            return cast("tuple[object, str]", pickle.load(child.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            if late.is_set():
                raise Trap(f"wgpu took more than {seconds:g} seconds", hint="raise max_seconds") from None
            raise Trap("wgpu or its driver crashed") from None
        except BaseException:  # an interrupt
            self.close()
            raise
        finally:
            timer.cancel()


DEVICE = Device()
atexit.register(DEVICE.close)
