"""Thread-local globals for code that irnb loads itself, of which the system's loader knows nothing.

Each thread gets one block for all of them, on first use, and finds it again through a pthread key.
The globals themselves remain as the patterns that a new block is filled from. This is gcc's
emulated TLS, with one key for the module instead of one index for each variable.
"""

from __future__ import annotations

from irnb.codegen.emit.lines import LIBRARY
from irnb.codegen.lower.library import call_library
from irnb.codegen.lower.thread_locals import replace_thread_locals
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.layout import align_up
from irnb.ir.linkage import Structor
from irnb.ir.module import Global, Module
from irnb.ir.signature import Signature
from irnb.ir.types import I8, I32, I64, PTR, VOID, Type, array_of
from irnb.ir.values import NULL, Symbol, Value, const, symbol
from irnb.passes.base import SSA
from irnb.passes.ssa.conversion import convert
from irnb.support.names import encode

_OUTERMOST = -1  # a priority before that of every constructor, and so after that of every destructor


def with_emulated_thread_locals(module: Module) -> Module:
    """A copy of the module, for the back end alone: its calls to the C library are not declared."""
    module = module.copy()
    layout, functions = module.layout, list(module)
    offsets, size, align = {}, 0, 16
    for variable in module.globals.values():
        if variable.thread_local and not variable.external:
            own_align = max(variable.align, layout.align(variable.type))
            offsets[variable.name] = align_up(size, own_align)
            size, align = offsets[variable.name] + layout.size(variable.type), max(align, own_align)
    key = _add_key(module)
    find_block = _add_block_finder(module, key, offsets, align_up(size or 1, align), align)

    def address_of(at: Cursor, name: str) -> Value:
        if name in offsets:
            return at.offset(at.call(find_block, [], PTR).reg, offsets[name])
        text = encode(name) + b"\0"  # a library's own, for which dlsym gives the calling thread's copy
        spelled = Global(module.unused_name("irnb.tls.name"), array_of(I8, len(text)), text, constant=True)
        return call_library(at, "dlsym", [NULL, symbol(module.add_global(spelled).name)], PTR).reg

    for func in functions:
        convert(func, SSA)
        replace_thread_locals(func, address_of)
    return module


def _new_function(module: Module, stem: str, result: Type = VOID) -> Cursor:
    func = module.add_function(module.unused_name(stem), Signature((), result), attributes=["internal"])
    return Cursor(func.new_block("entry"))


def _trap_if(at: Cursor, has_failed: Value, message: str) -> None:
    failed, rest = at.func.new_block("failed"), at.func.new_block("rest")
    at.branch(has_failed, failed, rest)
    Cursor(failed).trap(message)
    at.block = rest


def _add_key(module: Module) -> Symbol:
    """It lasts while the module is loaded. A thread that ends frees its block."""
    key = symbol(module.add_global(Global(module.unused_name("irnb.tls.key"), I32, internal=True)).name)
    at = _new_function(module, "irnb.tls.open")
    status = call_library(at, "pthread_key_create", [key, symbol(LIBRARY + "free")], I32).reg
    _trap_if(at, at.value(ops.NE, status, 0), "there is no key left for thread-local variables")
    at.ret()
    module.constructors.append(Structor(at.func.name, _OUTERMOST))

    at = _new_function(module, "irnb.tls.close")
    number = at.value(ops.LOAD, key, type=I32)
    call_library(at, "free", [call_library(at, "pthread_getspecific", [number], PTR).reg])
    call_library(at, "pthread_key_delete", [number])
    at.ret()
    module.destructors.append(Structor(at.func.name, _OUTERMOST))
    return key


def _add_block_finder(module: Module, key: Symbol, offsets: dict[str, int], size: int, align: int) -> Symbol:
    at = _new_function(module, "irnb.tls.block", PTR)
    number = at.value(ops.LOAD, key, type=I32)
    known = call_library(at, "pthread_getspecific", [number], PTR).reg
    found, first_use = at.func.new_block("found"), at.func.new_block("first.use")
    at.branch(at.value(ops.NE, known, NULL), found, first_use)
    Cursor(found).ret(known)

    at.block = first_use
    block = call_library(at, "aligned_alloc", [const(I64, align), const(I64, size)], PTR).reg
    _trap_if(at, at.value(ops.EQ, block, NULL), "there is no memory for a thread's variables")
    for name, offset in offsets.items():
        at.effect(
            ops.MEMCPY, at.offset(block, offset), symbol(name), module.layout.size(module.globals[name].type)
        )
    call_library(at, "pthread_setspecific", [number, block])
    at.ret(block)
    return symbol(at.func.name)
