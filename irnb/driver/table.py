"""The one table of steps: the passes, the pipelines made of them, and the back end from IR to bytes.

A row has a name, the forms that it takes, what it runs and a line of help, and says which form it
gives. The rows only transform. The rest of this folder runs, times, verifies and remembers them.
"""

from __future__ import annotations

from functools import partial
from typing import Final

from irnb.codegen.lower.calls import (
    lower_frame,
    pass_by_value,
    return_through_memory,
    widen_unnamed_arguments,
)
from irnb.codegen.lower.expansion import drop_promises, expand
from irnb.codegen.lower.guesses import guess_branches
from irnb.codegen.lower.loops import add_preheaders
from irnb.codegen.lower.neighbours import pair_up
from irnb.codegen.lower.pairs import split_pairs
from irnb.codegen.lower.returns import split_early_returns
from irnb.codegen.lower.strength_reduction import reduce_strength
from irnb.codegen.lower.switches import lower_switches
from irnb.codegen.lower.thread_locals import lower_thread_locals
from irnb.codegen.lower.vectors import lower_vectors
from irnb.driver import actions
from irnb.driver.rows import BackEndForm, BackEndPass
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Form
from irnb.passes.base import ANY_FORM, SSA, SSA_OR_SEA, AliasPass, FunctionPass, Log, ModulePass, Pass
from irnb.passes.calls import inline, remove_unused, specialize, tail_calls, unfold
from irnb.passes.cfg import dispatch, if_convert, jump_threading, merge_tests, simplify_cfg
from irnb.passes.loops import hoist, idioms, induction, partial_unroll, rotate, unroll, unswitch
from irnb.passes.memory import dead_stores, forward, lower_places, merge_accesses, raise_places, sroa, widen
from irnb.passes.scalar import assumptions, dce, divide, fold, pre, ranges, sccp
from irnb.passes.ssa import construction, destruction, floating, gcm, promote, schedule
from irnb.passes.ssa.conversion import convert
from irnb.passes.utils.aggregates import split_aggregates
from irnb.passes.vector import slp, vectorize
from irnb.passes.vector.scalarize import scalarize

# fmt: off
_PASSES: list[Pass] = [
    FunctionPass("ssa", (Form.LINEAR, Form.SSA), construction.construct, "Give each definition its own register, with phis.", gives=Form.SSA),
    FunctionPass("out-of-ssa", (Form.SSA, Form.LINEAR), destruction.destruct, "Turn phis into copies.", gives=Form.LINEAR),
    FunctionPass("float", SSA_OR_SEA, floating.float_nodes, "Let pure instructions float, and merge equal ones.", gives=Form.SEA),
    FunctionPass("gcm", ANY_FORM, gcm.pin, "Pin floating nodes where they run least often.", gives=Form.SSA),
    FunctionPass("schedule", SSA, schedule.schedule, "Order each block so that few values are live."),
    FunctionPass("promote", SSA, promote.promote, "Keep locals in registers."),
    FunctionPass("lower-places", SSA, lower_places.lower_places, "Turn places into address arithmetic."),
    FunctionPass("raise-places", SSA, raise_places.raise_places, "Turn whole-value loads and slot arithmetic into places."),
    FunctionPass("fold", SSA_OR_SEA, fold.fold, "Fold constants and copies, apply the rules, share equal values."),
    FunctionPass("sccp", SSA_OR_SEA, sccp.propagate, "Propagate constants along the edges that can run."),
    FunctionPass("pre", SSA, pre.eliminate_partial_redundancies, "Compute a value only on the way into a join where it is not yet known."),
    FunctionPass("dce", SSA_OR_SEA, dce.eliminate, "Remove what has no effect."),
    FunctionPass("simplify-cfg", SSA_OR_SEA, simplify_cfg.simplify, "Fold branches, skip empty blocks, merge chains."),
    ModulePass("inline", SSA, inline.inline_calls, "Inline small callees, and those that are called once."),
    ModulePass("specialize", SSA, specialize.specialize_functions, "Propagate constant arguments into callees, and clone those where that pays."),
    ModulePass("remove-unused", ANY_FORM, remove_unused.remove_unused, "Remove internal functions and globals that nothing uses."),
    FunctionPass("tail-recursion", SSA, tail_calls.loop_tail_recursion, "Turn a function's tail calls of itself into a loop, with an accumulator for a last add or the like."),
    FunctionPass("unfold", SSA, unfold.unfold_recursion, "Inline a small recursive function into itself."),
    FunctionPass("tail-calls", SSA, tail_calls.mark_tail_calls, "Mark the calls that can be jumps."),
    FunctionPass("thread", SSA, jump_threading.thread_jumps, "Jump past a branch whose outcome is known on the way in."),
    ModulePass("dispatch", SSA, dispatch.switch_on_indices, "Switch on a table's index in place of its entry, as for a computed goto."),
    FunctionPass("merge-tests", SSA, merge_tests.merge_tests, "Test both ends of a range, or several bits, with one branch."),
    FunctionPass("rotate", SSA, rotate.rotate_loops, "Move each loop's test to its end."),
    FunctionPass("unroll", SSA, unroll.unroll_loops, "Unroll small loops with a constant number of iterations."),
    FunctionPass("unroll-partly", SSA, partial_unroll.unroll_partly, "Run several iterations of a short counted loop for each test."),
    FunctionPass("unswitch", SSA, unswitch.unswitch_loops, "Make a test that never changes before its loop, with a loop for each outcome."),
    FunctionPass("induction", SSA, induction.improve_inductions, "Widen loop counters, and turn their products into sums."),
    FunctionPass("idioms", SSA, idioms.recognize_idioms, "Turn a loop that fills an array into a memset."),
    FunctionPass("divide", SSA, divide.divide_by_constants, "Divide by a constant with a multiplication."),
    FunctionPass("if-convert", SSA, if_convert.convert_ifs, "Turn short branches into selects."),
    AliasPass("vectorize", SSA, vectorize.vectorize_loops, "Run several iterations of a loop at once, in the lanes of vectors."),
    AliasPass("slp", SSA, slp.vectorize_blocks, "Use vectors where straight code does the same to neighbouring values."),
    FunctionPass("scalarize", SSA, lambda func, _: scalarize(func), "Compute each lane of a vector with scalar instructions."),
    FunctionPass("sroa", SSA, sroa.replace_aggregates, "Split struct and array locals into scalars, for promote."),
    AliasPass("forward", SSA, forward.forward_loads, "Give loads the value that was last stored or loaded there."),
    AliasPass("dse", SSA, dead_stores.remove_dead_stores, "Remove stores that nothing reads."),
    AliasPass("hoist", SSA, hoist.hoist_invariants, "Move invariant reads out of loops, and keep memory in registers there."),
    FunctionPass("ranges", SSA, ranges.fold_ranges, "Decide comparisons and bounds checks, and drop needless signs, by value ranges."),
    FunctionPass("drop-assumptions", SSA, assumptions.drop_assumptions, "Remove each assume, and what only it needs."),
    FunctionPass("unsign", SSA, ranges.extend_with_zeros, "Extend with zeros what is never negative."),
    AliasPass("widen-loads", SSA, widen.widen_loads, "Read neighbouring values with one load of bytes."),
    AliasPass("widen-loads-wrongly", SSA, partial(widen.widen_loads, as_integers=True), "The same with an integer load, which spreads poison: a miscompilation, to learn from."),
    AliasPass("merge-accesses", SSA, merge_accesses.merge_accesses, "Widen loads and stores where that saves instructions."),
]
PASSES: Final = {each.name: each for each in _PASSES}

PIPELINES: Final = {
    "O0": (),
    "O1": ("ssa", "promote", "sroa", "promote", "fold", "sccp", "dce", "simplify-cfg"),
    "O2": (
        # Clean up each function, so that the inliner sees its real size.
        "ssa", "promote", "sroa", "promote", "fold", "dce", "simplify-cfg", "tail-recursion",
        "inline", "remove-unused", "unfold", "sroa", "promote", "sccp", "simplify-cfg", "fold", "specialize", "dispatch",
        # Shape the branches and loops, and take memory out of them.
        "thread", "rotate", "fold", "simplify-cfg", "forward", "ranges", "drop-assumptions", "hoist", "unswitch", "unroll",
        "thread", "rotate", "simplify-cfg", "sroa", "promote", "forward", "dse", "lower-places", "divide",
        # Share and place the computations.
        "float", "fold", "gcm", "induction", "dce", "merge-accesses", "unsign", "merge-tests", "if-convert",
        "fold", "pre", "dce", "idioms", "vectorize", "unroll-partly", "tail-calls", "simplify-cfg", "slp", "schedule",
    ),
}

LOWERED, MACHINE, ALLOCATED, ASSEMBLY, BYTES = BackEndForm

BACK_END: Final = (
    BackEndPass("to-ssa", ANY_FORM, LOWERED, lambda unit: convert(unit.func, SSA),
        "Bring the function into SSA form, if it is not there yet.", "the back end works on SSA"),
    BackEndPass("remove-unreachable", (LOWERED,), LOWERED, lambda unit: remove_unreachable(unit.func),
        "Remove the blocks that no path leads to.", "no path leads to its block"),
    BackEndPass("drop-promises", (LOWERED,), LOWERED, lambda unit: drop_promises(unit.func),
        "Remove assumptions, and the flags that selection has no use for.", "selection has no use for this promise"),
    BackEndPass("lower-addresses", (LOWERED,), LOWERED, lambda unit: lower_places.lower_places(unit.func, Log()),
        "Turn the places that are left into address arithmetic.", "the machine knows addresses, and no places"),
    BackEndPass("lower-thread-locals", (LOWERED,), LOWERED, lambda unit: lower_thread_locals(unit.func),
        "Ask for this thread's copy of each thread-local global.", "each thread has its own copy",
        applies=lambda target: target.is_for_linker),
    BackEndPass("widen-varargs", (LOWERED,), LOWERED, lambda unit: widen_unnamed_arguments(unit.func),
        "Widen the unnamed arguments of variadic calls.", "a variadic callee reads 32 or 64 bits"),
    BackEndPass("return-through-memory", (LOWERED,), LOWERED, lambda unit: return_through_memory(unit.func, unit.target.convention),
        "Write a large result to an address that the caller gives.", "the result does not fit in registers"),
    BackEndPass("pass-by-value", (LOWERED,), LOWERED, lambda unit: pass_by_value(unit.func, unit.target.convention),
        "Copy each byval argument to the stack.", "a byval argument lives on the stack"),
    BackEndPass("lower-frame", (LOWERED,), LOWERED, lambda unit: lower_frame(unit.func, unit.target.convention),
        "Spell out va_start and va_arg, and align locals beyond the stack's alignment.", "it depends on the layout of the frame"),
    BackEndPass("split-aggregates", (LOWERED,), LOWERED, lambda unit: split_aggregates(unit.func),
        "Keep each member of a struct or array value in a register of its own.", "a register holds one scalar"),
    BackEndPass("split-vectors", (LOWERED,), LOWERED, lambda unit: lower_vectors(unit.func, unit.target.vectors),
        "Split the vector instructions that the target lacks into shorter ones, or into scalars.", "the target has no such vector instruction"),
    BackEndPass("lower-switches", (LOWERED,), LOWERED, lambda unit: lower_switches(unit.func),
        "Turn each switch into jump tables and comparisons.", "a switch becomes jump tables and comparisons"),
    BackEndPass("add-preheaders", (LOWERED,), LOWERED, lambda unit: add_preheaders(unit.func),
        "Give each loop a block to be entered from.", "the loop needs a block for its constants"),
    BackEndPass("reduce-strength", (LOWERED,), LOWERED, lambda unit: reduce_strength(unit.func, unit.target.addressing),
        "Give the accesses in a loop addresses that cost the target least, and count down to zero.", "this saves an instruction in each iteration", optional=True),
    BackEndPass("expand", (LOWERED,), LOWERED, lambda unit: expand(unit.func, unit.target),
        "Replace each instruction that the target lacks by some that it has.", "the target has no such instruction at this width"),
    BackEndPass("split-returns", (LOWERED,), LOWERED, lambda unit: split_early_returns(unit.func),
        "Give the paths that make no call a return of their own.", "a path without calls can return without a frame", optional=True),
    BackEndPass("split-pairs", (LOWERED,), LOWERED, lambda unit: split_pairs(unit.func),
        "Hold each integer that is wider than a register in two.", "a register holds only 32 bits",
        applies=lambda target: target.convention.word == 4),
    BackEndPass("pair-up", (LOWERED,), LOWERED, lambda unit: pair_up(unit.func),
        "Put a carry beside its sum, a high half beside its product, and a remainder beside its quotient.", "one machine instruction gives both", optional=True),
    BackEndPass("guess-branches", (LOWERED,), LOWERED, lambda unit: guess_branches(unit.func),
        "Give weights to the branches that have none, by rules of thumb.", "such a branch usually goes one way", optional=True),
    BackEndPass("select", (LOWERED,), MACHINE, actions.select,
        "Choose the target's instructions, by maximal munch.", "selected directly"),
    BackEndPass("shrink-wrap", (MACHINE,), MACHINE, actions.shrink_wrap,
        "Find the blocks that can run before the frame is set up.", "no call or stack slot comes before or in it", optional=True),
    BackEndPass("allocate", (MACHINE,), ALLOCATED, actions.allocate,
        "Give each value a register or a stack slot, by spill weight and linear scan.", "its values have been given their places"),
    BackEndPass("layout", (ALLOCATED,), ALLOCATED, actions.lay_out_blocks,
        "Order the blocks so that common edges fall through, and drop needless moves and jumps.", "this saves a move or a jump", optional=True),
    BackEndPass("peephole", (ALLOCATED,), ALLOCATED, actions.peephole,
        "Replace neighbouring instructions by one that does the work of both.", "a neighbour does its work", optional=True),
    BackEndPass("emit", (ALLOCATED,), ASSEMBLY, actions.emit,
        "Lay out the frame, and write each instruction as assembly.", "written as assembly"),
    BackEndPass("assemble", (ASSEMBLY,), BYTES, actions.assemble,
        "Encode the instructions, and give each branch its distance and length.", "encoded"),
)
# fmt: on
