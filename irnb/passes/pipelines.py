"""Every built-in pass, and the pipelines made of them."""

from __future__ import annotations

from functools import partial
from typing import Final

from irnb.ir.function import Form
from irnb.passes.base import ANY_FORM, SSA, SSA_OR_SEA, FunctionPass, ModulePass, Pass
from irnb.passes.calls import inline, remove_unused, tail_calls, unfold
from irnb.passes.cfg import if_convert, jump_threading, merge_tests, simplify_cfg
from irnb.passes.loops import hoist, idioms, induction, rotate, unroll
from irnb.passes.memory import dead_stores, forward, lower_places, merge_accesses, raise_places, sroa, widen
from irnb.passes.scalar import assumptions, dce, divide, fold, ranges, sccp
from irnb.passes.ssa import construction, destruction, floating, gcm, promote, schedule
from irnb.passes.utils.aliases import with_aliases

# fmt: off
_PASSES: list[Pass] = [
    FunctionPass("ssa", (Form.LINEAR, Form.SSA), construction.construct, "Give each definition its own register, with phis."),
    FunctionPass("out-of-ssa", (Form.SSA, Form.LINEAR), destruction.destruct, "Turn phis into copies."),
    FunctionPass("float", SSA_OR_SEA, floating.set_afloat, "Let pure instructions float, and merge equal ones."),
    FunctionPass("gcm", ANY_FORM, gcm.pin, "Pin floating nodes where they run least often."),
    FunctionPass("schedule", SSA, schedule.schedule, "Order each block so that few values are live."),
    FunctionPass("promote", SSA, promote.promote, "Keep locals in registers."),
    FunctionPass("lower-places", SSA, lower_places.lower_places, "Turn places into address arithmetic."),
    FunctionPass("raise-places", SSA, raise_places.raise_places, "Turn whole-value loads and slot arithmetic into places."),
    FunctionPass("fold", SSA_OR_SEA, fold.fold, "Fold constants and copies, apply the rules, share equal values."),
    FunctionPass("sccp", SSA_OR_SEA, sccp.propagate, "Propagate constants along the edges that can run."),
    FunctionPass("dce", SSA_OR_SEA, dce.eliminate, "Remove what has no effect."),
    FunctionPass("simplify-cfg", SSA_OR_SEA, simplify_cfg.simplify, "Fold branches, skip empty blocks, merge chains."),
    ModulePass("inline", SSA, inline.inline_calls, "Inline small callees, and those that are called once."),
    ModulePass("remove-unused", ANY_FORM, remove_unused.remove_unused, "Remove internal functions and globals that nothing uses."),
    FunctionPass("tail-recursion", SSA, tail_calls.loop_tail_recursion, "Turn a function's tail calls of itself into a loop, with an accumulator for a last add or the like."),
    FunctionPass("unfold", SSA, unfold.unfold_recursion, "Inline a small recursive function into itself."),
    FunctionPass("tail-calls", SSA, tail_calls.mark_tail_calls, "Mark the calls that can be jumps."),
    FunctionPass("thread", SSA, jump_threading.thread_jumps, "Jump past a branch whose outcome is known on the way in."),
    FunctionPass("merge-tests", SSA, merge_tests.merge_tests, "Test both ends of a range with one branch."),
    FunctionPass("rotate", SSA, rotate.rotate_loops, "Move each loop's test to its end."),
    FunctionPass("unroll", SSA, unroll.unroll_loops, "Unroll small loops with a constant number of rounds."),
    FunctionPass("induction", SSA, induction.improve_inductions, "Widen loop counters, and turn their products into sums."),
    FunctionPass("idioms", SSA, idioms.recognize_idioms, "Turn a loop that fills an array into a memset."),
    FunctionPass("divide", SSA, divide.divide_by_constants, "Divide by a constant with a multiplication."),
    FunctionPass("if-convert", SSA, if_convert.convert_ifs, "Turn short branches into selects."),
    FunctionPass("sroa", SSA, sroa.replace_aggregates, "Split struct and array locals into scalars, for promote."),
    ModulePass("forward", SSA, with_aliases(forward.forward_loads), "Give loads the value that was last stored or loaded there."),
    ModulePass("dse", SSA, with_aliases(dead_stores.remove_dead_stores), "Remove stores that nothing reads."),
    ModulePass("hoist", SSA, with_aliases(hoist.hoist_invariants), "Move invariant reads out of loops, and keep memory in registers there."),
    FunctionPass("ranges", SSA, ranges.fold_ranges, "Decide comparisons and bounds checks, and drop needless signs, by value ranges."),
    FunctionPass("drop-assumptions", SSA, assumptions.drop_assumptions, "Remove each assume, and what only it needs."),
    FunctionPass("unsign", SSA, ranges.extend_with_zeros, "Extend with zeros what is never negative."),
    ModulePass("widen-loads", SSA, with_aliases(widen.widen_loads), "Read neighbouring values with one load of bytes."),
    ModulePass("widen-loads-wrongly", SSA, with_aliases(partial(widen.widen_loads, as_integers=True)), "The same with an integer load, which spreads poison: a miscompilation, to learn from."),
    # Few calls come between neighbouring accesses, so this one does without the effects of bodies.
    ModulePass("merge-accesses", SSA, with_aliases(merge_accesses.merge_accesses, whole=False), "Widen loads and stores where that saves instructions."),
]
PASSES: Final = {each.name: each for each in _PASSES}

PIPELINES: Final = {
    "O0": (),
    "O1": ("ssa", "promote", "sroa", "promote", "fold", "sccp", "dce", "simplify-cfg"),
    "O2": (
        # Clean up each function, so that the inliner sees its real size.
        "ssa", "promote", "sroa", "promote", "fold", "dce", "simplify-cfg", "tail-recursion",
        "inline", "remove-unused", "unfold", "sroa", "promote", "sccp", "simplify-cfg", "fold",
        # Shape the branches and loops, and take memory out of them.
        "thread", "rotate", "fold", "simplify-cfg", "forward", "ranges", "drop-assumptions", "hoist", "unroll",
        "fold", "simplify-cfg", "sroa", "promote", "forward", "dse", "lower-places", "divide",
        # Share and place the computations.
        "float", "fold", "gcm", "induction", "dce", "simplify-cfg", "merge-accesses", "unsign", "merge-tests", "if-convert",
        "float", "fold", "gcm", "dce", "idioms", "tail-calls", "simplify-cfg", "schedule",
    ),
}
# fmt: on
