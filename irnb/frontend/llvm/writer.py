"""A module as LLVM text."""

from __future__ import annotations

from typing import Final

from irnb.frontend.llvm.linkage import write_aliases_and_lists
from irnb.frontend.llvm.lowering import lower_for_llvm
from irnb.frontend.llvm.spelling import Spelling, quoted, spell_linkage, spell_passing, spell_symbol
from irnb.frontend.llvm.statements import BodyWriter
from irnb.ir import ops
from irnb.ir.checks import verifier
from irnb.ir.function import Function
from irnb.ir.layout import Layout
from irnb.ir.module import Module
from irnb.passes.manager import run_passes
from irnb.support.names import encode

_X86_SPACES: Final = "p270:32:32-p271:32:32-p272:64:64"
_TARGETS: Final = {
    "x86_64": ("x86_64-unknown-linux-gnu", f"e-m:e-{_X86_SPACES}-i64:64-i128:128-f80:128-n8:16:32:64-S128"),
    "aarch64": ("aarch64-unknown-linux-gnu", "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"),
    "x86": ("i686-unknown-linux-gnu", f"e-m:e-p:32:32-{_X86_SPACES}-i128:128-f64:32:64-f80:32-n8:16:32-S128"),
}
_PROMISES: Final = {
    "noreturn": "noreturn",
    "returns_twice": "returns_twice",
    "pure": "nounwind willreturn memory(none)",
    "readonly": "nounwind willreturn memory(read)",
}


def write_llvm(module: Module, byte_type: bool = False) -> str:
    """With `byte_type`, bytes keep their types and instructions, which only the newest LLVM has."""
    verifier.check(module)
    module = module.copy()
    run_passes(module, "ssa,lower-places")
    target, spelling = _target(module), Spelling(module, byte_type)
    variables = [spelling.global_(variable) for variable in module.globals.values()]
    functions = [
        _function(func, spelling) for func in module.functions.values() if func.name not in module.aliases
    ]
    variables += write_aliases_and_lists(module, spelling)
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
    abi = module.abi or ("x86_64" if reads_arguments and module.layout == Layout() else None)
    if abi is not None:
        triple, layout = _TARGETS[abi]
        return f'target datalayout = "{layout}"\ntarget triple = "{triple}"'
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
        words += ["noinline"] if "noinline" in attributes else ["alwaysinline"] * ("inline" in attributes)
        words.append('"no-builtins"')  # or it would add calls of its own, such as `puts` for `printf`
        if func.module.layout.pointer_size == 4:
            words.append('"target-features"="+sse2"')  # the x87 unit rounds otherwise
        if func.section:
            words.append(f"section {quoted(encode(func.section))}")
        if func.align:
            words.append(f"align {func.align}")
        body = " {\n" + writer.write() + "\n}"
    result = spell_passing(signature.result_passing, signature.result) + " " + spelling.type(signature.result)
    listed = ", ".join(params + ["..."] * signature.variadic)
    return " ".join([f"{start}{result} {spell_symbol(func.name)}({listed})", *words]) + body
