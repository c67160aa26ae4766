"""Every attribute, linkage and module flag of LLVM that the reader knows, by what becomes of it.

A word is honoured, or is a hint, or is refused. A hint is one whose loss cannot change what a
correct program computes or how it links. A word that is in no table is refused too.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Final

# The reader looks at each of these, and keeps what it means.
_HONOURED: Final = """
    private internal available_externally linkonce linkonce_odr weak weak_odr common appending external
    default hidden protected thread_local externally_initialized comdat section align
    ccc fastcc coldcc tailcc signext zeroext byval sret alignstack inreg
    noreturn returns_twice alwaysinline noinline nobuiltin willreturn memory readnone readonly
"""
_HINTS: Final = {
    "promises, which only a program that breaks them could notice": """
        allocalign allockind allocptr allocsize argmemonly builtin byref captures dead_on_return
        dead_on_unwind dereferenceable dereferenceable_or_null dso_local dso_preemptable elementtype immarg
        inaccessiblememonly inaccessiblemem_or_argmemonly initializes local_unnamed_addr mustprogress
        noalias nocallback nocapture nocreateundeforpoison nodivergencesource noext nofpclass nofree nonnull
        norecurse nosync noundef nounwind range returned speculatable unnamed_addr vscale_range writable
        writeonly "alloc-family" "alloc-variant-zeroed" "modular-format" "uniform-work-group-size"
    """,
    "leave to compute floats less exactly, which we do not take": """
        fast nnan ninf nsz arcp contract afn reassoc denormal_fpenv "denormal-fp-math" "denormal-fp-math-f32"
        "approx-func-fp-math" "less-precise-fpmad" "no-infs-fp-math" "no-nans-fp-math" "no-trapping-math"
        "no-signed-zeros-fp-math" "unsafe-fp-math" "reciprocal-estimates"
        "correctly-rounded-divide-sqrt-fp-math"
    """,
    "advice on speed, size and the choice of instructions": """
        cold convergent flatten hot inlinehint jumptable minsize noduplicate noimplicitfloat nomerge
        nonlazybind nooutline noredzone optdebug optforfuzzing optnone optsize prefalign uwtable code_model
        "disable-tail-calls" "fmv-features" "frame-pointer" "min-legal-vector-width" "no-builtins"
        "no-frame-pointer-elim" "no-frame-pointer-elim-non-leaf" "no-jump-tables" "nooutline"
        "prefer-vector-width" "target-cpu" "target-features" "thunk" "tune-cpu" "use-soft-float"
        "vector-function-abi-variant" "indirect-tls-seg-refs" "inline-remark" "function-inline-cost"
    """,
    "hardening, which only a program that has already gone wrong could notice": """
        fn_ret_thunk_extern nocf_check safestack shadowcallstack speculative_load_hardening ssp sspreq
        sspstrong "branch-protection-pauth-lr" "branch-target-enforcement" "guarded-control-stack"
        "no-stack-arg-probe" "probe-stack" "sign-return-address" "sign-return-address-key" "stack-probe-size"
        "stack-protector-buffer-size" "zero-call-used-regs"
    """,
    "for sanitizers, profilers and diagnostics": """
        disable_sanitizer_instrumentation noprofile nosanitize_bounds nosanitize_coverage skipprofile
        no_sanitize_address no_sanitize_hwaddress sanitize_address sanitize_address_dyninit
        sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag sanitize_numerical_stability
        sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type "dontcall-error"
        "dontcall-warn" "no-inline-line-tables" "profile-sample-accurate" "use-sample-profile"
        "sample-profile-suffix-elision-policy" "warn-stack-size"
    """,
    # No target maps address 0. Code that minds the float environment uses intrinsics that are refused.
    # Every ABI here aligns the stack to 16 bytes at a call. ELF has no DLLs.
    "without effect here": 'null_pointer_is_valid strictfp "stackrealign" dllimport dllexport',
}
_KNOWN: Final = frozenset(" ".join([_HONOURED, *_HINTS.values()]).split())
_KNOWN_FAMILIES: Final = ('"no-builtin-', '"_ZGV')  # one library function; a vector variant of this one

_REFUSED: Final = {
    "naked": "naked functions",
    "prefix": "prefix data",
    "prologue": "prologue data",
    "gc": "garbage collection",
    "partition": "partitions",
    "extern_weak": "weak references (extern_weak)",
}
_CONVENTION = re.compile(r"\w*cc\d*|\w+_(?:kernel|device|vector_pcs)")

# Module flags that are hints whatever their value. Any other must be zero, or as in `_USUAL_FLAGS`.
_HINT_FLAGS = re.compile(
    r"wchar_size|min_enum_size|short_(?:wchar|enum)|PI[CE] Level|Code Model|Large Data Threshold|uwtable"
    r"|frame-pointer|direct-access-external-data|RtLibUseGOT|SkipRaxSetup|SDK Version|openmp|MaxTLSAlign"
    r"|(?:Dwarf|Debug Info) Version|DWARF64|CodeView\w*|debug-info-assignment-tracking"
    r"|\w*LTO\w*|\w*ProfileSummary|CG Profile|Virtual Function Elim|StrictVTablePointers\w*"
    r"|cf-protection-\w+|cfguard|ehcontguard|branch-(?:target-enforcement|protection-pauth-lr)"
    r"|sign-return-address[-\w]*|guarded-control-stack|stack-protector-guard[-\w]*|probe-stack"
    r"|stack-probe-size|function_return_thunk_extern|indirect_branch_cs_prefix"
)
_USUAL_FLAGS: Final = {"override-stack-alignment": "i32 16", "target-abi": '!"aapcs"'}


def refusal(word: str) -> str:
    """What to call an attribute that irnb does not support, or "" if it does."""
    if word in _KNOWN or word.startswith(_KNOWN_FAMILIES):
        return ""
    if _CONVENTION.fullmatch(word):
        return f"the calling convention {word}"
    return _REFUSED.get(word, f"the {word} attribute")


def known_attributes() -> Collection[str]:
    return sorted(_KNOWN)


def refusal_of_value(word: str, value: str) -> str:
    """As `refusal`, for the hints that some values make more than that."""
    is_soft = (word, value) == ('"use-soft-float"', '"true"')
    if is_soft or (word == '"target-features"' and "+soft-float" in value):
        return "passing floats in integer registers (soft float)"
    return ""


def is_harmless_flag(name: str, value: str) -> bool:
    return bool(_HINT_FLAGS.fullmatch(name)) or value in ("i32 0", _USUAL_FLAGS.get(name))


def value_of(found: Collection[str], name: str) -> str:
    """The value of one of the attributes that were found, each of which is `name` or `name(value)`."""
    values = sorted(word[len(name) + 1 : -1] for word in found if word.startswith(name + "("))
    return values[0] if values else ""
