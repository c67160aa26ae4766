"""A module as a file for the system's linker: an ELF object, or assembly."""

from __future__ import annotations

from irnb.codegen.object.assembly import write_assembly
from irnb.codegen.object.objects import ObjectFile
from irnb.codegen.target import target_named
from irnb.driver.back_end import compile_module
from irnb.driver.progress import Progress
from irnb.frontend.llvm.abi import check_abi
from irnb.ir.module import Module
from irnb.ir.unsupported import check_supported


def compile_object(module: Module, target: str, progress: Progress | None = None) -> bytes:
    """Its code is position-independent, so that a linker can put it into any executable or shared library."""
    return _object_file(module, target, progress).to_bytes()


def compile_assembly(module: Module, target: str, progress: Progress | None = None) -> str:
    """A whole file for GNU as, which makes of it an object that links as `compile_object`'s does."""
    return write_assembly(_object_file(module, target, progress))


def _object_file(module: Module, target_name: str, progress: Progress | None) -> ObjectFile:
    target = target_named(target_name).for_objects
    check_supported(module)
    check_abi(module, target.name, is_exported=True)
    codes = [each.code for each in compile_module(module, target, progress=progress)]
    return ObjectFile(module, target.encoding, codes)
