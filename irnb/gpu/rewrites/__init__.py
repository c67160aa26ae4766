"""The rewrite pipeline, and each of its passes as a function from descriptor to descriptor."""

from irnb.gpu.rewrites import pipeline
from irnb.gpu.rewrites.pipeline import run_all, run_all_with_stats

strength_reduce = pipeline.single("strength_reduce")
const_fold = pipeline.single("const_fold")
identity_elim = pipeline.single("identity_elim")
branch_collapse = pipeline.single("branch_collapse")
loop_unroll = pipeline.single("loop_unroll")
licm = pipeline.single("licm")
load_forwarding = pipeline.single("load_forwarding")
dce = pipeline.single("dce")
dead_store = pipeline.single("dead_store")
canonicalize = pipeline.single("canonicalize")
cse = pipeline.single("cse")
drop_unused_bindings = pipeline.single("drop_unused_bindings")
drop_unused_literals = pipeline.single("drop_unused_literals")
drop_unused_child_bodies = pipeline.single("drop_unused_child_bodies")

__all__ = [
    "branch_collapse",
    "canonicalize",
    "const_fold",
    "cse",
    "dce",
    "dead_store",
    "drop_unused_bindings",
    "drop_unused_child_bodies",
    "drop_unused_literals",
    "identity_elim",
    "licm",
    "load_forwarding",
    "loop_unroll",
    "run_all",
    "run_all_with_stats",
    "strength_reduce",
]
