"""GPU kernels: descriptors, their rewrites and analyses, a simulator, lowering and emitters."""

from irnb.gpu import analyses, rewrites
from irnb.gpu.advice import PerfAuditReport, audit, audit_optimized
from irnb.gpu.descriptor import (
    AtomicOp,
    BindingLayout,
    BindingSlot,
    BindingVisibility,
    BinOp,
    DataType,
    Dispatch,
    KernelBody,
    KernelOp,
    KernelOpKind,
    LiteralValue,
    MemoryClass,
    MemoryOrdering,
    UnOp,
)
from irnb.gpu.emitters import ptx, spirv, wgsl
from irnb.gpu.execute import run
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.lowering import lower
from irnb.gpu.reading import load, parse
from irnb.gpu.rewrites.pipeline import OptimizationStats, run_all, run_all_with_stats, trace
from irnb.gpu.simulator import simulate
from irnb.gpu.verifier import VerifyError, verify

__all__ = [
    "AtomicOp",
    "BinOp",
    "BindingLayout",
    "BindingSlot",
    "BindingVisibility",
    "DataType",
    "Dispatch",
    "KernelBody",
    "KernelDescriptor",
    "KernelOp",
    "KernelOpKind",
    "LiteralValue",
    "MemoryClass",
    "MemoryOrdering",
    "OptimizationStats",
    "PerfAuditReport",
    "UnOp",
    "VerifyError",
    "analyses",
    "audit",
    "audit_optimized",
    "load",
    "lower",
    "parse",
    "ptx",
    "rewrites",
    "run",
    "run_all",
    "run_all_with_stats",
    "simulate",
    "spirv",
    "trace",
    "verify",
    "wgsl",
]
