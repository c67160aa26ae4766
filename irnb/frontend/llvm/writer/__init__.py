"""A module as LLVM text."""

from __future__ import annotations

from typing import Final

from irnb.frontend.llvm.writer.lowering import lower_for_llvm
from irnb.frontend.llvm.writer.spelling import Spelling, quoted, spell_linkage, spell_passing, spell_symbol
from irnb.frontend.llvm.writer.statements import BodyWriter
from irnb.frontend.toolchain import toolchain_for
from irnb.ir import ops
from irnb.ir.abi import abi_or_default
from irnb.ir.checks import verifier
from irnb.ir.function import Function
from irnb.ir.layout import Layout
from irnb.ir.module import Module
from irnb.ir.unsupported import check_supported
from irnb.passes.base import SSA, Log
from irnb.passes.memory.lower_places import lower_places
from irnb.passes.ssa.conversion import convert
from irnb.support.names import encode
from irnb.support.registry import DEFAULT_TARGET

_PROMISES: Final = {
    "noreturn": "noreturn",
    "returns_twice": "returns_twice",
    "pure": "nounwind willreturn memory(none)",
    "readonly": "nounwind willreturn memory(read)",
}


def write_llvm(module: Module, byte_type: bool = False) -> str:
    """With `byte_type`, bytes keep their types and instructions, which only the newest LLVM has."""
    verifier.check(module)
    check_supported(module)  # the text would lose the message, and look like the whole program
    module = module.copy()
    for func in module:
        convert(func, SSA)
        lower_places(func, Log())
    target, spelling = _target(module), Spelling(module, byte_type)
    variables = [spelling.global_(variable) for variable in module.globals.values()]
    functions = [
        _function(func, spelling) for func in module.functions.values() if func.name not in module.aliases
    ]
    variables += _aliases_and_lists(module, spelling)
    sections = [
        target,
        "\n".join(f"{name} = type {body}" for name, body in spelling.structs.items()),
        "\n".join(variables),
        *functions,
        *spelling.routines.values(),
        "\n".join(spelling.intrinsics.values()),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _target(module: Module) -> str:
    # LLVM's `va_arg` does not suit every target, so a module that has one must name its own.
    reads_arguments = any(
        instr.op in (ops.VA_ARG, ops.VA_BYVAL) for func in module for instr in func.instructions()
    )
    abi = module.abi or (DEFAULT_TARGET if reads_arguments and module.layout == Layout() else None)
    if abi is not None:
        toolchain = toolchain_for(abi)
        return f'target datalayout = "{toolchain.data_layout}"\ntarget triple = "{toolchain.triple}"'
    if module.layout == Layout():
        return ""
    pointer, widest = 8 * module.layout.pointer_size, 8 * module.layout.max_align
    return f'target datalayout = "e-p:{pointer}:{min(pointer, widest)}-i64:{widest}-f64:{widest}"'


def _function(func: Function, spelling: Spelling) -> str:
    signature, attributes = func.signature, func.attributes
    passing = spelling.passing(signature.passing(len(signature.params)), signature.result, func.location)
    params = [
        spelling.type(param.type) + spell_passing(how, param.type)
        for param, how in zip(signature.params, passing, strict=True)
    ]
    words = [text for name, text in _PROMISES.items() if name in attributes]
    if {"pure", "readonly"} <= attributes:
        words.remove(_PROMISES["readonly"])
    # Or LLVM would take our @abs for the C library's, and what `malloc` gives for `undef`.
    words.append("nobuiltin")
    start, body = f"declare {spell_linkage(attributes & {'hidden', 'protected'})}".rstrip(), ""
    if not func.is_external:
        lower_for_llvm(func)
        writer = BodyWriter(func, spelling)
        params = [f"{text} {writer.name(reg)}" for text, reg in zip(params, func.params, strict=True)]
        start = f"define {spell_linkage(attributes)}".rstrip()
        words += (
            ["noinline"] if "noinline" in attributes else ["alwaysinline"] if "inline" in attributes else []
        )
        words.append('"no-builtins"')  # or it would add calls of its own, such as `puts` for `printf`
        if features := toolchain_for(abi_or_default(func.module.abi, func.module.layout).name).features:
            words.append(f'"target-features"="{features}"')
        if func.section:
            words.append(f"section {quoted(encode(func.section))}")
        if func.align:
            words.append(f"align {func.align}")
        body = " {\n" + writer.write() + "\n}"
    result = spell_passing(signature.result_passing, signature.result) + " " + spelling.type(signature.result)
    listed = ", ".join(params + (["..."] if signature.variadic else []))
    return " ".join([f"{start}{result} {spell_symbol(func.name)}({listed})", *words]) + body


def _aliases_and_lists(module: Module, spelling: Spelling) -> list[str]:
    lines = []
    for alias in module.aliases.values():
        target, attributes = alias.target, alias.attributes
        attributes |= module.attributes_of(target.name) & {"thread_local"}
        type_ = "void ()" if target.name in module.functions else "i8"
        start = f"{spell_symbol(alias.name)} = {spell_linkage(attributes)}alias"
        lines.append(f"{start} {type_}, {'' if target.offset else 'ptr '}{spelling.constant(target)}")
    for name, structors in (("ctors", module.constructors), ("dtors", module.destructors)):
        entries = [
            f"{{ i32 {each.priority}, ptr {spell_symbol(each.function)}, ptr null }}" for each in structors
        ]
        lines += _list(f"global_{name}", "{ i32, ptr, ptr }", entries, "")
    kept = [name for name in (*module.functions, *module.globals) if "keep" in module.attributes_of(name)]
    return lines + _list("used", "ptr", [spell_symbol(name) for name in kept], ', section "llvm.metadata"')


def _list(name: str, type_: str, entries: list[str], suffix: str) -> list[str]:
    if not entries:
        return []
    members = ", ".join(f"{type_} {entry}" for entry in entries)
    return [f"@llvm.{name} = appending global [{len(entries)} x {type_}] [{members}]{suffix}"]
