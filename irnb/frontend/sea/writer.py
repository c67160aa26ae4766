"""Write a module as sea text. Flags are dropped, and what the format lacks is lowered."""

from __future__ import annotations

import re

from irnb.frontend.sea.boundaries import pass_aggregates_by_address
from irnb.frontend.sea.expansions import library_name
from irnb.frontend.sea.graph import prototype_of, write_graph
from irnb.frontend.sea.loader import do_without_loader
from irnb.frontend.sea.script import quote
from irnb.frontend.sea.vocabulary import BUILTINS, MAX_ALIGN
from irnb.ir import ops
from irnb.ir.checks.verifier import check
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.layout import align_up
from irnb.ir.module import Global, Module
from irnb.ir.types import ByteType
from irnb.passes.base import SSA, Log
from irnb.passes.memory.lower_places import lower_places
from irnb.passes.ssa.conversion import convert
from irnb.passes.utils.aggregates import split_aggregates
from irnb.passes.vector.scalarize import scalarize
from irnb.support.diagnostics import Error
from irnb.support.names import Namer, spell

_NAME = re.compile(r"[A-Za-z_$][A-Za-z_$.0-9]*")
_MAX_NAME_LENGTH = 240  # the format allows 255 characters, and a suffix may be added


def write_sea(module: Module) -> str:
    check(module)
    module = _lowered(module.copy())
    names = _symbol_names(module)
    careful = any(
        instr.op is ops.FREEZE or isinstance(instr.type, ByteType)
        for func in module
        for instr in func.instructions()
    )
    lines = []
    if module.abi:
        lines.append(f"// irnb: abi {module.abi}")
    elif module.layout.pointer_size == 4:
        lines.append("// irnb: pointers of 4 bytes")
    headers = {}
    for func in module.functions.values():
        linkage = "extern " if func.is_external else "static " if "internal" in func.attributes else ""
        headers[func] = f"{linkage}func {names[func.name]}{prototype_of(func.signature)}"
    lines += [header + ";" for header in headers.values()]
    lines += [_data(variable, module, names) for variable in module.globals.values()]
    for func in module:
        lines += [headers[func], "{", *("\t" + line for line in write_graph(func, names, careful)), "}"]
    return "\n".join(lines) + "\n"


def _lowered(module: Module) -> Module:
    """In SSA, with no places, and no values but scalars."""
    for func in module:
        convert(func, SSA)
        remove_unreachable(func)
        lower_places(func, Log())
    do_without_loader(module)
    pass_aggregates_by_address(module)
    for func in module:
        split_aggregates(func)
        scalarize(func)
    return module


def _symbol_names(module: Module) -> dict[str, str]:
    """A name that the format cannot spell gives way to one that it can.

    So does the module's own `memcpy`, say, where an instruction needs the C library's.
    """
    namer, names = Namer(), {}
    builtins = set(BUILTINS.values())
    needed = {library_name(instr) for func in module for instr in func.instructions() if instr.op in builtins}
    for name in filter(module.defines, needed):
        namer.claim(name)
    for name in sorted([*module.functions, *module.globals], key=lambda name: not _NAME.fullmatch(name)):
        plain = re.sub(r"[^A-Za-z_$.0-9]", "_", name[:_MAX_NAME_LENGTH])
        names[name] = "@" + namer.claim(plain if _NAME.fullmatch(plain) else "_" + plain)
    return names


def _data(variable: Global, module: Module, names: dict[str, str]) -> str:
    head = f"{'const' if variable.constant else 'var'} {names[variable.name]}"
    if variable.external:
        return f"extern {head};"
    if variable.align > MAX_ALIGN:
        message = f"the sea text cannot align @{spell(variable.name)} to more than {MAX_ALIGN} bytes"
        raise Error(message, variable.location)
    size, contents = module.layout.size(variable.type), variable.contents(module.layout)
    if variable.align > 8:
        size = align_up(max(size, 1), variable.align)  # data is aligned by its size
    head = f"{'static ' if variable.internal else ''}{head}[{size}]"
    if not contents.addresses:
        return f"{head} = {quote(contents.data)};" if any(contents.data) else head + ";"
    members, done = [], 0
    for offset, target in contents.addresses:
        members += _numbers(contents.data[done:offset])
        kind = "func" if target.name in module.functions and not target.offset else "sym"
        addend = f"+{target.offset}" if target.offset else ""
        members.append(f"uintptr_t {kind}({names[target.name]}){addend}")
        done = offset + module.layout.pointer_size
    members += _numbers(contents.data[done:])
    return "\n".join([head + " = {", *(f"\t{member}," for member in members), "};"])


def _numbers(data: bytes) -> list[str]:
    whole = len(data) - len(data) % 4
    words = [f"uint32_t {int.from_bytes(data[n : n + 4], 'little'):#x}" for n in range(0, whole, 4)]
    return words + [f"uint8_t {byte:#x}" for byte in data[whole:]]
