"""A module as LLVM text."""

from __future__ import annotations

from typing import Final

from irnb.frontend.callees import pointed_to
from irnb.frontend.llvm.spelling import Spelling, spell_passing, spell_symbol
from irnb.frontend.llvm.statements import BodyWriter
from irnb.ir import ops, verifier
from irnb.ir.dominance import reverse_postorder
from irnb.ir.function import Function
from irnb.ir.layout import Layout
from irnb.ir.module import Module
from irnb.ir.signature import Signature
from irnb.passes.manager import run_passes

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
    spelling = Spelling(module, byte_type)
    # LLVM must be told when a call through a pointer is variadic, and our calls do not say.
    variadic = [func.signature for func in pointed_to(module) if func.signature.variadic]
    variables = [spelling.global_(variable) for variable in module.globals.values()]
    functions = [_function(func, spelling, variadic) for func in module.functions.values()]
    kept = [f"ptr {spell_symbol(func.name)}" for func in module if "keep" in func.attributes]
    if kept:
        used = f"[{len(kept)} x ptr] [{', '.join(kept)}]"
        variables.append(f'@llvm.used = appending global {used}, section "llvm.metadata"')
    sections = [
        _target(module),
        "\n".join(f"{name} = type {body}" for name, body in spelling.structs.items()),
        "\n".join(variables),
        *functions,
        "\n".join(spelling.intrinsics.values()),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _target(module: Module) -> str:
    if module.abi is not None:
        triple, layout = _TARGETS[module.abi]
        return f'target datalayout = "{layout}"\ntarget triple = "{triple}"'
    if module.layout == Layout():
        return ""
    pointer, widest = 8 * module.layout.pointer_size, 8 * module.layout.max_align
    return f'target datalayout = "e-p:{pointer}:{pointer}-i64:{widest}-f64:{widest}"'


def _function(func: Function, spelling: Spelling, variadic: list[Signature]) -> str:
    signature, attributes = func.signature, func.attributes
    params = [spelling.type(p.type) + spell_passing(p.passing, p.type) for p in signature.params]
    words = [text for name, text in _PROMISES.items() if name in attributes]
    if {"pure", "readonly"} <= attributes:
        words.remove(_PROMISES["readonly"])
    start, body = "declare", ""
    if not func.is_external:
        _tidy(func)
        writer = BodyWriter(func, spelling, variadic)
        params = [f"{text} {writer.name(reg)}" for text, reg in zip(params, func.params, strict=True)]
        start = "define" + (" internal" if "internal" in attributes else " weak" * ("weak" in attributes))
        words += ["noinline"] if "noinline" in attributes else ["alwaysinline"] * ("inline" in attributes)
        words.append("nobuiltin")  # or LLVM would take our @abs or @pow for the C library's
        body = " {\n" + writer.write() + "\n}"
    result = spell_passing(signature.result_passing, signature.result) + " " + spelling.type(signature.result)
    listed = ", ".join(params + ["..."] * signature.variadic)
    return " ".join([f"{start}{result} {spell_symbol(func.name)}({listed})", *words]) + body


def _tidy(func: Function) -> None:
    """LLVM has no copy instruction. In a block that cannot run, one might even copy itself."""
    reachable = set(reverse_postorder(func))
    func.remove_blocks([block for block in func.blocks if block not in reachable])
    for instr in func.instructions():
        if instr.op is ops.COPY:
            instr.replace_with(instr.args[0])
