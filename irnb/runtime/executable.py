"""A module compiled for one target."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, ref

from irnb.codegen.emit.listing import Disassembled, disassemble, format_image
from irnb.codegen.object.linker import Image
from irnb.codegen.target import target_named
from irnb.driver.back_end import check_options, compile_module, counting_code
from irnb.driver.frozen import fingerprint
from irnb.driver.memo import Memo, active_memo
from irnb.driver.placement import Placement
from irnb.driver.rows import BackEndPass
from irnb.driver.table import BACK_END
from irnb.ir.module import Module
from irnb.runtime import engines, jit
from irnb.runtime.calling import callable_function, run_function
from irnb.runtime.process import Limits, Process, Result, World
from irnb.runtime.retarget import for_target
from irnb.support.diagnostics import Error
from irnb.support.names import spell

if TYPE_CHECKING:
    from irnb.runtime.emulator.tracing import TracedImage
    from irnb.runtime.model.parameters import Model

_DEFAULTS = Limits()
_STARTING = threading.RLock()  # so that functions which two threads ask for share their globals


class Executable:
    """Machine code. `asm` is its listing, `code` its bytes, and `run` calls one of its functions."""

    def __init__(
        self,
        module: Module,
        target: str,
        registers: int | None = None,
        progress: Callable[[str, float], None] | None = None,
        memo: Memo | None = None,
        rows: Sequence[BackEndPass] = BACK_END,
    ) -> None:
        """It keeps `module`, which nobody may edit afterwards."""
        self._module, self._target = module, target_named(target)
        self._registers, self._memo, self._rows = registers, memo, rows
        self._instance: ref[jit.Instance] | None = None  # shared by its functions while any is alive
        check_options(module, self._target, registers)
        self._compiled = compile_module(module, self._target, registers, progress, memo, rows)
        self._codes = [each.code for each in self._compiled]
        self._placements: dict[str, Placement] = {}
        self._spills = sum(each.spills for each in self._compiled)
        self._image = Image(module, self._codes, self._target.encoding)

    def __repr__(self) -> str:
        return f"<{self.target} executable: {self._image.code_size} bytes of code>"

    @property
    def target(self) -> str:
        return self._target.name

    @cached_property
    def asm(self) -> str:
        return format_image(self._image)

    @cached_property
    def code(self) -> bytes:
        """The functions, one after another, as they would be at address 0."""
        return self._image.link(0, lambda _: 0)[0][: self._image.code_size]

    def run(
        self,
        name: str = "main",
        /,
        *args: object,
        argv: Sequence[str] | None = None,
        stdin: str | bytes = "",
        files: Mapping[str, str | bytes] | None = None,
        dir: str | os.PathLike[str] | None = None,  # noqa: A002 - as the option --dir
        externs: Mapping[str, Callable[..., object]] | None = None,
        native: bool = False,
        libraries: Sequence[str | os.PathLike[str]] = (),
        model: Model | None = None,
        max_instructions: int | None = None,
        max_seconds: float | None = None,
        max_memory: int = _DEFAULTS.memory,
        max_output: int = _DEFAULTS.output,
    ) -> Result:
        """Call a function, in the emulator or natively. The options are those of `irnb.run`."""
        limits = Limits(max_instructions, max_memory, max_output, max_seconds)
        world = engines.make_world(self._module, stdin, externs, libraries, files, dir)
        engines.check_choice(self.target, native, limits, world, model)
        return run_function(self._start(limits, world, native, model), name, args, argv)

    def function(self, name: str) -> Callable[..., object]:
        """A function of the module as a Python function, which runs natively inside this process.

        Nothing guards such a call: a fault ends the process, and Ctrl-C waits for it to return.
        Where this host cannot run the code, it warns, and calls go to the emulator.
        """
        func, obstacle = callable_function(self._module, name), engines.native_obstacle(self.target)
        if obstacle is not None:
            message = f"{obstacle}, so @{spell(func.name)} runs in the emulator"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        with _STARTING:
            if (instance := self._instance() if self._instance else None) is None:
                instance = self._instantiate(native=obstacle is None)
                self._instance = ref(instance)
        made = instance.function(func)
        made.__name__ = made.__qualname__ = func.name
        made.__doc__ = f"@{spell(func.name)}, as {'emulated' if obstacle else 'native'} {self.target} code."
        return made

    def _placement(self, name: str) -> Placement:
        """Where a function's values are, for those who want to look."""
        if name not in self._placements:
            self._placements[name] = Placement(self._module[name], self._target, self._registers, self._rows)
        placement = self._placements[name]
        if placement.unit.code.data != next(code.data for code in self._codes if code.name == name):
            raise Error(f"@{spell(name)} compiles differently each time, so its values cannot be found")
        return placement

    def _start(self, limits: Limits, world: World, native: bool, model: Model | None = None) -> Process:
        if model is not None:
            from irnb.runtime.model.execution import ModellingEmulator

            return ModellingEmulator(self._module, self._target, self._traced_image, limits, world, model)
        if native:
            from irnb.runtime.native import NativeProcess

            program = self._for_this_host
            return NativeProcess(program._module, program._target, program._image, limits, world)
        from irnb.runtime.emulator.execution import Emulator

        return Emulator(self._module, self._target, self._counting_image, limits, world)

    def _instantiate(self, native: bool) -> jit.Instance:
        if native:
            from irnb.runtime.jit.direct import NativeInstance

            program = self._for_this_host
            return NativeInstance(program._module, program._target, program._image)
        from irnb.runtime.jit.emulated import EmulatedInstance

        return EmulatedInstance(self._module, self._target, self._counting_image)

    @property
    def _for_this_host(self) -> Executable:
        """What a native run loads. It may have several threads, which the emulator cannot."""
        has_thread_locals = any(variable.thread_local for variable in self._module.globals.values())
        return self._with_thread_locals if has_thread_locals else self

    @cached_property
    def _with_thread_locals(self) -> Executable:
        from irnb.runtime.native.thread_locals import with_emulated_thread_locals

        return Executable(
            with_emulated_thread_locals(self._module), self.target, self._registers, rows=self._rows
        )

    @cached_property
    def _fingerprint(self) -> object:
        return fingerprint(self._module)

    @cached_property
    def _counting_image(self) -> Image:
        encoding = self._target.encoding
        return Image(self._module, counting_code(self._compiled, encoding, self._memo), encoding)

    @cached_property
    def _traced_image(self) -> TracedImage:
        from irnb.runtime.emulator.tracing import TracedImage

        return TracedImage(self._image)

    def _disassembly(self) -> dict[str, list[Disassembled]]:
        starts, encoding = self._image.functions, self._target.encoding
        return {code.name: disassemble(code, self.code, starts[code.name], encoding) for code in self._codes}


_LATEST: WeakKeyDictionary[Module, dict[str, Executable]] = WeakKeyDictionary()


def executable_for(module: Module, target: str, registers: int | None) -> Executable:
    """The module's executable, which is the same object for as long as the module is not edited."""
    target, memo = target_named(target).name, active_memo()
    own = for_target(module, target).copy()
    own.recipe = None  # which might keep `module` alive
    executables = {} if memo is None else _LATEST.setdefault(module, {})
    options = repr((target, registers))
    known = executables.get(options)
    # One that has handed out functions has globals with a past, which a fresh compile must not see.
    if known is None or known._instance is not None or known._fingerprint != fingerprint(own):
        known = executables[options] = Executable(own, target, registers, memo=memo)
    return known
