"""The fifteen steps, and the driver that runs, records and checks them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final, cast

from irnb.driver.trace import Step, Trace
from irnb.gpu.descriptor import bodies_of
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.records import Record
from irnb.gpu.rewrites import algebra, cleanup, control, load_store
from irnb.gpu.rewrites.edit import Edit, KernelPass
from irnb.gpu.tree import Tree
from irnb.gpu.verifier import malformations, resolve, verify
from irnb.support.diagnostics import Diagnostic, Error, did_you_mean
from irnb.support.names import listed

if TYPE_CHECKING:
    from irnb.ir.module import Module

MAX_ITERATIONS: Final = 4

PIPELINE: Final[tuple[tuple[KernelPass, str], ...]] = (
    (algebra.strength_reduce, "Turn *, / and % by a power of two into shifts and masks."),
    (algebra.const_fold, "Compute arithmetic on literals."),
    (algebra.identity_elim, "Apply identities such as x + 0, and drop copies."),
    (control.branch_collapse, "Inline blocks, and the arm that a constant condition selects."),
    (control.loop_unroll, "Unroll loops with constant bounds and at most four trips."),
    (control.licm, "Hoist what is the same in every iteration."),
    (load_store.load_forwarding, "Reuse the value that was last stored to, or loaded from, a place."),
    (cleanup.dce, "Remove what has no effect."),
    (load_store.dead_store, "Remove stores that are overwritten unseen."),
    (cleanup.dce, "Remove what has no effect."),
    (algebra.canonicalize, "Put the operands of commutative ops in order."),
    (algebra.cse, "Merge equal values."),
    (cleanup.drop_unused_bindings, "Remove workgroup memory that no op names."),
    (cleanup.drop_unused_literals, "Remove pool entries that no op names."),
    (cleanup.drop_unused_child_bodies, "Remove child bodies that no op runs."),
)
PASSES: Final = {run.__name__: run for run, _ in PIPELINE}


@dataclass(frozen=True, slots=True)
class OptimizationStats(Record):
    """Counts are over all bodies. `iterations` includes the iteration that changed nothing.

    An unsound descriptor gets no iteration, and one that is malformed as data has counts of 0.
    """

    ops_before: int
    ops_after: int
    bindings_before: int
    bindings_after: int
    literals_before: int
    literals_after: int
    iterations: int
    converged: bool


class KernelTrace(Trace):
    """A trace whose `original`, `module` and steps hold descriptors."""

    __slots__ = ()

    @property
    def kernels(self) -> list[KernelDescriptor]:
        """The kernel as it came in, and after each step."""
        return cast("list[KernelDescriptor]", [self.original, *(step.module for step in self.steps)])


def run_all(descriptor: KernelDescriptor) -> KernelDescriptor:
    """The optimized kernel. One that cannot be improved, or is unsound, comes back as it is."""
    return run_all_with_stats(descriptor)[0]


def run_all_with_stats(descriptor: KernelDescriptor) -> tuple[KernelDescriptor, OptimizationStats]:
    tree = _tree_if_sound(descriptor)
    if tree is None:
        size, slots, pooled = (0, 0, 0) if malformations(descriptor) else _counts(descriptor)
        return descriptor, OptimizationStats(size, size, slots, slots, pooled, pooled, 0, False)
    edit, iterations, converged = Edit(tree), 0, False
    while not converged and iterations < MAX_ITERATIONS:
        before = edit.count
        for run, _ in PIPELINE:
            _exhaust(run, edit)
        iterations, converged = iterations + 1, edit.count == before
    result = KernelDescriptor(*tree.fields()) if edit.count else descriptor
    ops, bindings, literals = zip(_counts(descriptor), _counts(result), strict=True)
    return result, OptimizationStats(*ops, *bindings, *literals, iterations, converged)


def single(name: str) -> Callable[[KernelDescriptor], KernelDescriptor]:
    """One pass, as a function of descriptors."""

    def apply(descriptor: KernelDescriptor) -> KernelDescriptor:
        if (tree := _tree_if_sound(descriptor)) is None:
            return descriptor
        _exhaust(PASSES[name], edit := Edit(tree))
        return KernelDescriptor(*tree.fields()) if edit.count else descriptor

    apply.__name__ = apply.__qualname__ = name
    apply.__doc__ = dict(PIPELINE)[PASSES[name]]
    return apply


def trace(descriptor: KernelDescriptor, passes: str | Iterable[str] | None = None) -> KernelTrace:
    """As `run_all`, or the named passes once each, keeping and verifying the kernel after every step."""
    tree = resolve(descriptor)
    record = KernelTrace(cast("Module", descriptor), [])
    for run in _until_unchanged(record) if passes is None else _named(passes):
        edit, start = Edit(tree, tracing=True), time.perf_counter()
        _exhaust(run, edit)
        seconds, after = time.perf_counter() - start, record.module
        if edit.count:
            if problems := verify(snapshot := KernelDescriptor(*tree.fields())):
                raise Error([Diagnostic(f"the pass {run.__name__} left the kernel unsound"), *problems])
            after = cast("Module", snapshot)
        record.passes.append(Step(run.__name__, after, seconds, tuple(edit.changes)))
    return record


def _until_unchanged(record: Trace) -> Iterator[KernelPass]:
    for _ in range(MAX_ITERATIONS):
        before = record.module
        yield from (run for run, _ in PIPELINE)
        if record.module is before:
            return


def _named(passes: str | Iterable[str]) -> list[KernelPass]:
    items = passes if isinstance(passes, Iterable) and not isinstance(passes, str) else listed(passes)
    names = [str(getattr(item, "__name__", item)).replace("-", "_") for item in items]
    for name in names:
        if name not in PASSES:
            hint = did_you_mean(name, PASSES) or "there are " + ", ".join(PASSES)
            raise Error(f"unknown kernel pass {name}", hint=hint)
    return [PASSES[name] for name in names]


def _exhaust(run: KernelPass, edit: Edit) -> None:
    """Repeat a pass until it changes nothing, which makes every pass idempotent."""
    before = -1
    while before != edit.count:
        before = edit.count
        run(edit)


def _tree_if_sound(descriptor: KernelDescriptor) -> Tree | None:
    try:
        return resolve(descriptor)
    except Error:
        if not isinstance(descriptor, KernelDescriptor):
            raise
        return None


def _counts(descriptor: KernelDescriptor) -> tuple[int, int, int]:
    literals = sum(len(body.literals) for body in bodies_of(descriptor))
    return descriptor.size(), len(descriptor.bindings.slots), literals
