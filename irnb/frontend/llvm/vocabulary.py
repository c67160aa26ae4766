"""Every attribute and linkage of LLVM that irnb knows, and the other words that a verdict may rest on.

The reader accepts a word if it keeps what the word means, or if the word is a hint: one whose loss
cannot change what a correct program computes or how it links. It refuses any other.

The prover needs more, because a hint may be a promise. A verdict may rest on a word only where the
prover models it, or if it has no meaning at all. Any other word makes the verdict `unknown`.
"""

from __future__ import annotations

import re
from enum import Flag, auto
from typing import Final


class _Proof(Flag):
    """Where the prover models a word."""

    NOWHERE = 0
    PARAMETER = auto()
    RESULT = auto()
    FUNCTION = auto()
    VARIABLE = auto()
    MEANINGLESS = auto()  # it only guides code generation, the linker or a debugger


_ATTRIBUTES: Final[list[tuple[_Proof, str]]] = [
    # The reader keeps what these mean.
    (_Proof.FUNCTION | _Proof.VARIABLE, "private internal available_externally"),
    (_Proof.FUNCTION | _Proof.VARIABLE, "linkonce linkonce_odr weak weak_odr"),
    (_Proof.VARIABLE, "common thread_local"),
    (_Proof.VARIABLE | _Proof.MEANINGLESS, "external"),
    (_Proof.PARAMETER | _Proof.RESULT | _Proof.VARIABLE, "align"),
    (_Proof.PARAMETER | _Proof.RESULT, "signext zeroext inreg"),
    (_Proof.PARAMETER, "byval sret"),
    (_Proof.PARAMETER | _Proof.FUNCTION, "readnone readonly"),
    (_Proof.FUNCTION, "fastcc coldcc tailcc noreturn returns_twice nobuiltin willreturn memory"),
    (_Proof.MEANINGLESS, "default hidden protected comdat section ccc alwaysinline noinline"),
    (_Proof.NOWHERE, "appending externally_initialized alignstack"),
    # The rest are hints. These are promises, which only a program that breaks them could notice.
    (_Proof.PARAMETER | _Proof.RESULT, "noalias noundef nonnull range nofpclass"),
    (_Proof.PARAMETER | _Proof.RESULT, "dereferenceable dereferenceable_or_null"),
    (_Proof.PARAMETER, "captures nocapture returned writable dead_on_return dead_on_unwind"),
    (_Proof.PARAMETER | _Proof.FUNCTION, "writeonly nofree"),
    (_Proof.FUNCTION, """argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly nounwind speculatable
        nosync norecurse nocallback mustprogress allocsize"""),
    (_Proof.FUNCTION | _Proof.VARIABLE, "unnamed_addr"),
    (_Proof.MEANINGLESS, "dso_local dso_preemptable local_unnamed_addr immarg"),
    (_Proof.NOWHERE, """allocalign allockind allocptr builtin byref elementtype initializes
        nocreateundeforpoison nodivergencesource noext vscale_range "alloc-family" "alloc-variant-zeroed"
        "modular-format" "uniform-work-group-size" """),
    # These allow floats to be computed less exactly, which we do not do.
    (_Proof.MEANINGLESS, '"no-trapping-math"'),
    (_Proof.NOWHERE, """fast nnan ninf nsz arcp contract afn reassoc denormal_fpenv "denormal-fp-math"
        "denormal-fp-math-f32" "approx-func-fp-math" "less-precise-fpmad" "no-infs-fp-math" "no-nans-fp-math"
        "no-signed-zeros-fp-math" "unsafe-fp-math" "reciprocal-estimates"
        "correctly-rounded-divide-sqrt-fp-math" """),
    # These are advice on speed, size and the choice of instructions.
    (_Proof.FUNCTION, '"no-builtins"'),
    (_Proof.MEANINGLESS, """cold hot inlinehint minsize noimplicitfloat nomerge nonlazybind noredzone optnone
        optsize uwtable "disable-tail-calls" "frame-pointer" "min-legal-vector-width" "target-cpu"
        "target-features" "tune-cpu" """),
    (_Proof.NOWHERE, """convergent flatten jumptable noduplicate nooutline optdebug optforfuzzing prefalign
        code_model "fmv-features" "no-frame-pointer-elim" "no-frame-pointer-elim-non-leaf" "no-jump-tables"
        "nooutline" "prefer-vector-width" "thunk" "use-soft-float" "vector-function-abi-variant"
        "indirect-tls-seg-refs" "inline-remark" "function-inline-cost" """),
    # These are hardening, which only a program that has already gone wrong could notice.
    (_Proof.MEANINGLESS, 'ssp sspreq sspstrong "probe-stack" "stack-protector-buffer-size"'),
    (_Proof.NOWHERE, """fn_ret_thunk_extern nocf_check safestack shadowcallstack speculative_load_hardening
        "branch-protection-pauth-lr" "branch-target-enforcement" "guarded-control-stack" "no-stack-arg-probe"
        "sign-return-address" "sign-return-address-key" "stack-probe-size" "zero-call-used-regs" """),
    # These are for sanitizers, profilers and diagnostics.
    (_Proof.NOWHERE, """disable_sanitizer_instrumentation noprofile nosanitize_bounds nosanitize_coverage
        skipprofile no_sanitize_address no_sanitize_hwaddress sanitize_address sanitize_address_dyninit
        sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag sanitize_numerical_stability
        sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type "dontcall-error"
        "dontcall-warn" "no-inline-line-tables" "profile-sample-accurate" "use-sample-profile"
        "sample-profile-suffix-elision-policy" "warn-stack-size" """),
    # These have no effect here. No target maps address 0, and code that minds the float environment uses
    # intrinsics that are refused. Every ABI here aligns the stack to 16 bytes at a call. ELF has no DLLs.
    (_Proof.NOWHERE, 'null_pointer_is_valid strictfp "stackrealign" dllimport dllexport'),
]  # fmt: skip


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _attributes(wanted: _Proof) -> frozenset[str]:
    return _words(" ".join(words for proof, words in _ATTRIBUTES if wanted in proof))


ACCEPTED: Final = _attributes(_Proof.NOWHERE)  # which every set of flags contains
ON_PARAMETERS: Final = _attributes(_Proof.PARAMETER)
ON_RESULTS: Final = _attributes(_Proof.RESULT)
ON_FUNCTIONS: Final = _attributes(_Proof.FUNCTION)
ON_VARIABLES: Final = _attributes(_Proof.VARIABLE)
HINTS: Final = _attributes(_Proof.MEANINGLESS) | {"notail"}
ON_VALUES: Final = ON_RESULTS - _words("noalias signext zeroext inreg")  # these say what a value may be
CONVENTIONS: Final = _words("fastcc coldcc tailcc")
_FAMILIES: Final = ('"no-builtin-', '"_ZGV')  # one library function; a vector variant of this one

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

METADATA: Final = ON_VALUES - {"nofpclass"} | {"callees"}
METADATA_HINTS: Final = _words("dbg prof annotation nontemporal unpredictable DIAssignID srcloc llvm.loop")
INTRINSIC_HINTS: Final = ("dbg", "donothing", "prefetch")

# Besides the intrinsics whose expansions say that they are exact.
MODELLED_INTRINSICS: Final = _words("lifetime.start lifetime.end floor ceil trunc round roundeven fma")

# The opcodes that LLVM names as we do.
BINARY: Final = "add sub mul sdiv udiv srem urem and or xor shl lshr ashr fadd fsub fmul fdiv frem".split()
CASTS: Final = "trunc zext sext fptrunc fpext fptosi fptoui sitofp uitofp ptrtoint inttoptr".split()
# The opcodes that the prover models.
OPCODES: Final = _words(
    """add sub mul sdiv udiv srem urem shl lshr ashr and or xor fadd fsub fmul fdiv frem fneg icmp fcmp trunc
    zext sext fptrunc fpext fptosi fptoui sitofp uitofp ptrtoint inttoptr bitcast select freeze phi alloca
    load store getelementptr extractvalue insertvalue extractelement insertelement shufflevector
    bitextract bitinsert call tail musttail notail br switch ret unreachable"""
)
# Words of instructions and constants that the reader accepts, and keeps only roughly.
ROUGH_WORDS: Final = _words("asm atomic inrange blockaddress dso_local_equivalent no_cfi ptrtoaddr")


def refusal(word: str) -> str:
    """What to call an attribute that irnb does not support, or "" if it does."""
    if word in ACCEPTED or word.startswith(_FAMILIES):
        return ""
    if _CONVENTION.fullmatch(word):
        return f"the calling convention {word}"
    return _REFUSED.get(word, f"the {word} attribute")


def refusal_of_value(word: str, value: str) -> str:
    """As `refusal`, for the hints that some values make more than that."""
    is_soft = (word, value) == ('"use-soft-float"', '"true"')
    if is_soft or (word == '"target-features"' and "+soft-float" in value):
        return "passing floats in integer registers (soft float)"
    return ""


def is_harmless_flag(name: str, value: str) -> bool:
    return bool(_HINT_FLAGS.fullmatch(name)) or value in ("i32 0", _USUAL_FLAGS.get(name))
