"""Legality: whether several iterations of a loop can run at once, and what they must then compute.

Nothing here edits the function or knows a target. Allen and Kennedy, "Automatic Translation of FORTRAN
Programs to Vector Form".
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Final

from irnb.analysis.alias import Aliases
from irnb.analysis.dependences import Dependence, StridedAccess, Verdict, strided_access
from irnb.analysis.evolution import Assumption, Evolution, TripCount
from irnb.analysis.induction import entry_and_latch
from irnb.analysis.loops import Loop
from irnb.ir import ops
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import FloatType
from irnb.ir.values import Const, Reg, Symbol
from irnb.passes.vector import streams
from irnb.passes.vector.body import Body, Paths
from irnb.passes.vector.graph import Kind, Node, NotVectorizable, postorder
from irnb.passes.vector.narrow import narrow
from irnb.passes.vector.reductions import Reduction, as_reduction
from irnb.passes.vector.scalarize import has_vectors
from irnb.passes.vector.streams import describe

MAX_INSTRUCTIONS: Final = 200
MAX_ACCESSES: Final = 48
_ALLOWED: Final = frozenset({ops.LOAD, ops.STORE, ops.PHI, ops.FREEZE, ops.JMP, ops.BR, *ops.DIVISIONS})


@dataclass(frozen=True, slots=True)
class Store:
    """`values` go side by side from the address of `access`. `position` orders it among the loads."""

    access: StridedAccess
    values: Sequence[Node]
    position: int


@dataclass(frozen=True, slots=True)
class Plan:
    """A loop that may be vectorized."""

    loop: Loop
    paths: Paths
    evolution: Evolution
    trip_count: TripCount
    stores: Sequence[Store]
    reductions: Sequence[Reduction]
    previous: dict[Node, Node]  # Each of these carried nodes is what the other was one iteration ago.
    windows: dict[StridedAccess, StridedAccess]  # See `streams.load_windows`.
    assumptions: Sequence[Assumption]
    overlaps: Sequence[Dependence]  # What must be ruled out at run time.
    max_lanes: int | None  # What the dependences at a constant distance allow.
    live_out: Sequence[Reg]
    ends_in_scalar: bool  # The last iteration must be left to the scalar loop.

    @property
    def nodes(self) -> list[Node]:
        """All that an iteration computes, each after its operands."""
        return postorder(_roots(self.stores, self.reductions, self.previous), self.previous)


def plan_loop(loop: Loop, aliases: Aliases) -> Plan:
    """Raises `NotVectorizable`. Most loops are refused before they need the alias analysis."""
    paths = _paths_through(loop)
    evolution = Evolution(loop, streams.invariant_instructions(paths, aliases))
    trip_count = evolution.trip_count
    if trip_count is None:
        raise NotVectorizable("the number of its iterations cannot be computed before it starts")
    if trip_count.distance.bits > aliases.layout.intptr.bits:
        raise NotVectorizable("its counter is wider than an address")

    accesses = [_access(instr, evolution) for instr in paths.instrs if instr.op in (ops.LOAD, ops.STORE)]
    if len(accesses) > MAX_ACCESSES:
        raise NotVectorizable(f"it has more than {MAX_ACCESSES} loads and stores")
    loads = [access for access in accesses if not access.writes and access.instr not in evolution.fixed]
    for load in loads:
        streams.check_readable(load, accesses, paths, aliases, trip_count.number)
    groups = streams.store_groups([access for access in accesses if access.writes], paths)
    dependences = streams.backward_dependences(accesses, groups, paths, aliases)
    max_lanes = _max_lanes(dependences)

    body = Body(paths, evolution, {load.instr: load for load in loads})
    stores = [
        Store(g.members[0][0], [body.stored_by([s.instr for s in m]) for m in g.members], g.position)
        for g in groups
    ]
    stores, reductions, previous = _recurrences(body, evolution, stores)
    _check_order(stores, previous, paths)

    windows = streams.load_windows(loads)
    live_out = [
        i.reg for i in paths.instrs if i.result and any(user.block not in loop for user in i.reg.uses)
    ]
    results = {reduction.phi.input(evolution.latch) for reduction in reductions}
    is_known = all(reg in results or ((r := evolution.of(reg)) and not r.assumptions) for reg in live_out)
    assumptions = [*trip_count.assumptions, *(each for access in accesses for each in access.assumptions)]
    return Plan(
        *(loop, paths, evolution, trip_count, stores, reductions, previous, windows),
        assumptions=list(dict.fromkeys(assumptions)),
        overlaps=[each for each in dependences if each.verdict is Verdict.UNKNOWN],
        max_lanes=max_lanes,
        live_out=live_out,
        ends_in_scalar=not is_known or streams.has_gap(windows),
    )


def _paths_through(loop: Loop) -> Paths:
    if loop.children:
        raise NotVectorizable("it contains another loop, and only innermost loops are vectorized")
    if (edges := entry_and_latch(loop)) is None:
        raise NotVectorizable("it is entered or repeated from more than one place")
    instrs = [instr for block in loop.blocks for instr in block.instrs]
    for instr in instrs:
        if instr.op is ops.CALL:
            callee = instr.args[0]
            raise NotVectorizable(f"it calls {callee if isinstance(callee, Symbol) else 'through a pointer'}")
        if instr.flags & ops.VOLATILE:
            raise NotVectorizable(f"{describe(instr)} is volatile")
        if not instr.op.pure and instr.op not in _ALLOWED:
            raise NotVectorizable(f"{describe(instr)} has no vector form")
    exits = [block for block, _ in loop.exits]
    if early := [block for block in exits if block is not edges[1]]:
        raise NotVectorizable(f"{describe(early[0].terminator)} can leave it in the middle of an iteration")
    if not exits:
        raise NotVectorizable("it never ends")
    if any(map(has_vectors, instrs)):
        raise NotVectorizable("it works on vectors already")
    if len(instrs) > MAX_INSTRUCTIONS:
        raise NotVectorizable(f"it has more than {MAX_INSTRUCTIONS} instructions")
    paths = Paths(loop)
    for instr in instrs:
        if instr.op in ops.DIVISIONS and instr.block not in paths.unconditional:
            if not isinstance(instr.args[1], Const) or instr.args[1].signed in (0, -1):
                raise NotVectorizable(
                    f"{describe(instr)} is made only under a condition, and might trap without it"
                )
    return paths


def _access(instr: Instr, evolution: Evolution) -> StridedAccess:
    access = strided_access(instr, evolution)
    if access is None:
        raise NotVectorizable(f"the address of {describe(instr)} does not move by a constant step")
    if instr not in evolution.fixed:
        streams.check_shape(access)
    return access


def _max_lanes(dependences: Iterable[Dependence]) -> int | None:
    known = [each for each in dependences if each.verdict is Verdict.DISTANCE]
    nearest = min(known, key=lambda each: each.distance, default=None)
    if nearest is None or nearest.distance > 1:
        return None if nearest is None else nearest.distance
    first, second = describe(nearest.first.instr), describe(nearest.second.instr)
    if not nearest.distance:
        raise NotVectorizable(f"{second} would have to move past {first}, which touches the same memory")
    now, then = (
        ("overwrites" if nearest.first.writes else "reads"),
        ("wrote" if nearest.second.writes else "read"),
    )
    raise NotVectorizable(f"{first} {now} what {second} {then} in the iteration before")


def _roots(
    stores: Iterable[Store], reductions: Iterable[Reduction], previous: dict[Node, Node]
) -> list[Node]:
    stored = [value for store in stores for value in store.values]
    return [*stored, *(reduction.term for reduction in reductions), *previous.values()]


def _narrowed(
    body: Body, stores: Sequence[Store], reductions: Sequence[Reduction], previous: dict[Node, Node]
) -> tuple[list[Store], list[Reduction], dict[Node, Node]]:
    roots = iter(narrow(body.graph, _roots(stores, reductions, previous)))
    return (
        [replace(store, values=[next(roots) for _ in store.values]) for store in stores],
        [replace(reduction, term=next(roots)) for reduction in reductions],
        {carried: next(roots) for carried in previous},
    )


def _recurrences(
    body: Body, evolution: Evolution, stores: list[Store]
) -> tuple[list[Store], list[Reduction], dict[Node, Node]]:
    """Each phi of the header must be an induction, a reduction, or an earlier value of something else."""
    phis = {
        body.node(phi.reg): phi for phi in evolution.loop.header.phis if not _is_induction(phi, evolution)
    }
    updates = {carried: body.node(phi.input(evolution.latch)) for carried, phi in phis.items()}
    for node in [*phis, *postorder(_roots(stores, [], updates))]:
        if node.kind is Kind.OPAQUE:
            raise NotVectorizable(f"it computes {_name(node)}, a {node.type}, in a way that no vector can")
    # Narrowing comes first, so that a sum of shorts is seen without its conversions to int and back.
    stores, _, updates = _narrowed(body, stores, [], updates)
    reductions, previous = [], {}
    for carried, update in updates.items():
        if carried not in postorder([update], updates):
            previous[carried] = update
        elif reduction := as_reduction(body.graph, phis[carried], carried, update):
            reductions.append(reduction)
        else:
            is_float = isinstance(carried.type, FloatType)
            kinds = "sum or product" if is_float else "sum, product, minimum, maximum or bitwise reduction"
            raise NotVectorizable(
                f"each iteration needs {_name(carried)} from the one before, which is no plain {kinds}"
            )
    for node in postorder(_roots(stores, reductions, previous)):
        if node.kind is Kind.CARRIED and node not in previous:
            raise NotVectorizable(f"it uses the running value of {_name(node)}, and not only the final one")
    return _narrowed(body, stores, reductions, previous)


def _name(leaf: Node) -> str:
    """Its variable as the source has it, without the number that SSA gave it, or else its line."""
    name = leaf.source.name.partition(".")[0] if isinstance(leaf.source, Reg) else str(leaf.source)
    if name.isdigit():
        return f"a value of line {leaf.location.line}" if leaf.location else "a value"
    return f"`{name}`"


def _is_induction(phi: Phi, evolution: Evolution) -> bool:
    return phi.type.bits > 1 and evolution.of(phi.reg) is not None


def _check_order(stores: Sequence[Store], previous: dict[Node, Node], paths: Paths) -> None:
    """A store cannot wait for a load that must follow it, as one of a value from the last iteration might."""
    for store in stores:
        for node in postorder(store.values, previous):
            if node.access is not None and paths.position[node.access.instr] > store.position:
                what, load = describe(store.access.instr), describe(node.access.instr)
                raise NotVectorizable(f"{what} needs what {load} read in the iteration before")
