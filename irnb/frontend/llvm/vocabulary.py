"""Every word of LLVM that a verdict may rest on. Whatever is not listed here makes it `unknown`.

A word is either modelled by the prover, under the same name, or has no meaning: it only guides
code generation, the linker or a debugger.
"""

from __future__ import annotations

from typing import Final


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Attributes and metadata that the prover models.
ON_VALUES: Final = _words("noundef nonnull align range nofpclass dereferenceable dereferenceable_or_null")
ON_PARAMETERS: Final = ON_VALUES | _words(
    """noalias captures nocapture readnone readonly writeonly nofree returned writable dead_on_return
    dead_on_unwind byval sret signext zeroext inreg"""
)
ON_RESULTS: Final = ON_VALUES | _words("noalias signext zeroext inreg")
CONVENTIONS: Final = _words("fastcc coldcc tailcc")
ON_FUNCTIONS: Final = CONVENTIONS | _words(
    """memory readnone readonly writeonly argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly
    noreturn willreturn nounwind nofree speculatable returns_twice nobuiltin "no-builtins" nosync norecurse
    nocallback mustprogress allocsize internal private weak linkonce weak_odr linkonce_odr
    available_externally unnamed_addr"""
)
ON_VARIABLES: Final = _words(
    """external internal private weak linkonce common weak_odr linkonce_odr available_externally
    unnamed_addr align thread_local"""
)
METADATA: Final = ON_VALUES - {"nofpclass"} | {"callees"}

# What has no meaning.
HINTS: Final = _words(
    """dso_local dso_preemptable local_unnamed_addr default hidden protected external comdat section ccc
    alwaysinline noinline inlinehint optnone optsize minsize cold hot uwtable nonlazybind noredzone
    ssp sspstrong sspreq noimplicitfloat nomerge immarg notail "frame-pointer" "min-legal-vector-width"
    "no-trapping-math" "stack-protector-buffer-size" "target-cpu" "target-features" "tune-cpu"
    "probe-stack" "disable-tail-calls" """
)
METADATA_HINTS: Final = _words("dbg prof annotation nontemporal unpredictable DIAssignID srcloc llvm.loop")
INTRINSIC_HINTS: Final = ("dbg", "donothing", "prefetch")

# Besides the intrinsics whose expansions say that they are exact.
MODELLED_INTRINSICS: Final = _words("lifetime.start lifetime.end floor ceil trunc round roundeven fma")

OPCODES: Final = _words(
    """add sub mul sdiv udiv srem urem shl lshr ashr and or xor fadd fsub fmul fdiv frem fneg icmp fcmp trunc
    zext sext fptrunc fpext fptosi fptoui sitofp uitofp ptrtoint inttoptr bitcast select freeze phi alloca
    load store getelementptr extractvalue insertvalue extractelement insertelement shufflevector
    bitextract bitinsert call tail musttail notail br switch ret unreachable"""
)
# Words of instructions and constants that the reader accepts, and keeps only roughly.
ROUGH_WORDS: Final = _words("atomic inrange blockaddress dso_local_equivalent no_cfi ptrtoaddr")
