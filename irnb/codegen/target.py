"""A target is register facts, a calling convention, and the steps that know its instructions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Final

from irnb.passes.vector.pieces import NO_VECTORS, VECTOR_BYTES, VectorSupport
from irnb.support import registry

if TYPE_CHECKING:
    from irnb.codegen.convention import Convention
    from irnb.codegen.emit.assembler import Encoding
    from irnb.codegen.emit.lines import Item, JumpTable
    from irnb.codegen.mir.instructions import MBlock, MFunction, MInstr
    from irnb.codegen.mir.opcodes import Condition
    from irnb.ir.function import Function
    from irnb.ir.instructions import Instr
    from irnb.ir.module import Module
    from irnb.ir.ops import Op
    from irnb.ir.types import Type
    from irnb.ir.values import Value

TARGET_NAMES: Final = tuple(registry.PACKAGES)
DEFAULT_TARGETS: Final = registry.DEFAULT_TARGETS


@dataclass(frozen=True, slots=True)
class Addressing:
    """What a load or store can do to its address at no cost."""

    scales: tuple[int, ...]  # of an index; if there are none, 1 and the size of the access
    has_offset_with_index: bool
    max_post_increment: int  # bytes by which it can step its base register
    max_streams: int  # the arrays that a loop has registers for


@dataclass(frozen=True, eq=False)
class Target:
    """The register lists are in order of preference, and leave out what is reserved."""

    name: str
    register_names: dict[int, str]
    int_registers: tuple[int, ...]
    float_registers: tuple[int, ...]
    callee_saved: frozenset[int]
    scratch: int  # reserved for moves
    frame_base: int  # reserved only in a function that moves its stack pointer
    call_register: int  # holds the address of an indirect call
    convention: Convention
    addressing: Addressing
    is_native: Callable[[Instr], bool]  # what the selector takes although legalization could expand it
    select: Callable[[Target, Function], MFunction]
    peephole: Callable[[list[MInstr]], None]  # improves one block in place, after allocation and layout
    emit: Callable[[Target, Module, MFunction, list[MBlock]], tuple[list[Item], list[JumpTable]]]
    encoding: Encoding
    cpu_features: Mapping[str, str]  # the optional instructions that its code uses, by their flags in Linux
    opcode_tables: tuple[ModuleType, ...]  # the modules that hold its rows, for a user's machine pass
    conditions: type[Condition]
    vectors: VectorSupport = NO_VECTORS  # what `scalarize` leaves for the selector
    pic: Target | None = None  # its position-independent twin, if its own code is not so
    is_for_linker: bool = False  # for an object file, and not for an image that irnb links itself

    @property
    def for_objects(self) -> Target:
        """The target whose code a linker can put into any executable or shared library."""
        return replace(self.pic or self, is_for_linker=True)

    @property
    def vector_bytes(self) -> int:
        return 0 if self.vectors is NO_VECTORS else VECTOR_BYTES

    def allocatable(self, func: MFunction) -> list[int]:
        """The registers of both kinds that may hold the function's values."""
        ints = [r for r in self.int_registers if not (func.moves_stack and r == self.frame_base)]
        return [*ints, *self.float_registers]

    def cost(self, op: Op, result: Type, operands: Sequence[Type | Value]) -> int:
        """As `CostModel` describes it."""
        from irnb.codegen.costs import instruction_cost

        return instruction_cost(self, op, result, operands)

    def is_direct(self, module: Module, name: str) -> bool:
        """Whether code may compute a symbol's address itself, and need not load it from the GOT.

        A program may hold the one live copy of a global that its shared library exports, and may
        choose the one address that stands for an exported function.
        """
        if not self.is_for_linker or not module.defines(name):
            return module.defines(name)
        attributes = module.attributes_of(name)
        return bool(attributes & {"internal", "hidden"}) and "available_externally" not in attributes


def default_targets(module: Module) -> tuple[str, ...]:
    """Where a module is run if nobody says: on its own ABI's target, if it is tied to one."""
    if module.abi is not None:
        return (module.abi,)
    return (registry.DEFAULT_32_BIT_TARGET,) if module.layout.pointer_size == 4 else DEFAULT_TARGETS


def target_named(name: str) -> Target:
    target: Target = registry.load(name, "target").TARGET
    return target
