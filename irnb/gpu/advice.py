"""The audit: all eleven reports, and advice drawn from them, the most pressing first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from irnb.gpu import warps
from irnb.gpu.analyses import access, placement, values
from irnb.gpu.analyses.facts import Facts
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.records import Record, Site
from irnb.gpu.rewrites.pipeline import run_all

_SEVERITIES = ("critical", "severe", "mild")
_COALESCE = "let neighbouring threads touch neighbouring words"
_PAD = "pad its rows to an odd length"
_PLACEMENT_HINTS = {  # by the field of the report that lists the candidates
    "texture_promote": "is read-only and read often; it could be a texture",
    "layout_aos_to_soa": "holds vectors; a buffer for each component would coalesce",
    "const_buffer_promote": "is small and read-only; it could be uniform",
}


@dataclass(frozen=True, slots=True)
class Recommendation(Record):
    """Priority goes from 0, the most pressing, to 3. The speedup is of the ops named, not of the kernel."""

    category: str
    priority: int
    message: str
    estimated_speedup_upper_bound: float = 1.0
    site: Site | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"[{self.priority}] {self.category}: {self.message}" + (
            f"\n      {self.site}" if self.site else ""
        )


def advise(
    category: str, message: str, site: Site | None, speedup: float = 1, priority: int | None = None
) -> Recommendation:
    if priority is None:
        priority = sum(speedup < bound for bound in (16, 4, 2))
    plain = site and Site(site.body_path, site.op_index, site.line, site.column, site.text)
    return Recommendation(category, priority, message, float(speedup), plain, site.line if site else None)


def ranked(advice: Iterable[Recommendation]) -> list[Recommendation]:
    return sorted(advice, key=lambda each: (each.priority, -each.estimated_speedup_upper_bound))


@dataclass(frozen=True, slots=True)
class PerfAuditReport(Record):
    kernel_id: str
    waste_score: float
    recommendations: list[Recommendation]
    coalesce: access.CoalesceReport
    shared_mem_promote: placement.SharedMemReport
    bank_conflict: access.BankConflictReport
    vec_pack: access.VecPackReport
    workgroup_uniform: values.UniformityReport
    texture_promote: placement.TextureReport
    layout_aos_to_soa: placement.LayoutReport
    const_buffer_promote: placement.ConstBufferReport
    dead_op: values.DeadOpReport
    common_subexpr: values.CommonSubexprReport
    def_use: values.DefUseReport

    def __repr__(self) -> str:
        advice = [str(each) for each in self.recommendations] or ["nothing to advise"]
        return "\n".join([f"{self.kernel_id}: waste score {self.waste_score:.3g}", *advice])


def audit(descriptor: KernelDescriptor) -> PerfAuditReport:
    """Run every analysis on the kernel as it is, and rank what they find."""
    facts = Facts(descriptor)
    report = PerfAuditReport(
        descriptor.id,
        0.0,
        [],
        access.coalesce(facts),
        placement.shared_mem_promote(facts),
        access.bank_conflict(facts),
        access.vec_pack(facts),
        values.workgroup_uniform(facts),
        placement.texture_promote(facts),
        placement.layout_aos_to_soa(facts),
        placement.const_buffer_promote(facts),
        values.dead_op(facts),
        values.common_subexpr(facts),
        values.def_use(facts),
    )
    advice = ranked([*_on_accesses(report), *_on_placement(report), *_on_values(report)])
    conflicts = [site for site in report.bank_conflict.sites if site.way_count != 1]
    waste = report.coalesce.waste_score + sum(8 if site.severity == "critical" else 2 for site in conflicts)
    waste += 5 * sum(each.category == "shared_mem_promote" for each in advice)
    return replace(report, waste_score=float(waste), recommendations=advice)


def audit_optimized(descriptor: KernelDescriptor) -> PerfAuditReport:
    """What is left to advise after `run_all`."""
    return audit(run_all(descriptor))


def _on_accesses(report: PerfAuditReport) -> Iterator[Recommendation]:
    for site in report.coalesce.sites:
        if site.pattern in ("strided", "scattered") and site.throughput < 1:
            cost = warps.spell_traffic(site.pattern, site.stride, site.sectors_per_warp)
            if site.addresses or site.pattern == "strided":
                known = ""
            else:
                known = " at worst, since its index depends on data"
            message = f"the {site.kind} of {site.buffer} is {cost}{known}; {_COALESCE}"
            yield advise("coalesce", message, site, 1 / site.throughput)
        elif (
            site.pattern == "broadcast"
            and site.kind != "load"
            and sum(a is not None for a in site.addresses) > 1
        ):
            remedy = "let one thread store it" if site.kind == "store" else "combine in shared memory first"
            yield advise(
                "coalesce", f"a whole warp writes one word of {site.buffer}; {remedy}", site, priority=2
            )
    for bank in report.bank_conflict.sites:
        if bank.severity and bank.way_count:
            message = f"the {bank.kind} of {bank.buffer} has a {warps.spell_conflict(bank.way_count)}; {_PAD}"
            yield advise("bank_conflict", message, bank, bank.way_count, _SEVERITIES.index(bank.severity))
        elif bank.way_count is None:
            message = f"the banks of this {bank.kind} are not known; measure it with simulate"
            yield advise("bank_conflict", message, bank)
    for chain in report.vec_pack.chains:
        message = (
            f"{chain.width} loads of {chain.buffer} are adjacent, and could be one vector load if aligned"
        )
        yield advise("vec_pack", message, chain.sites[0], chain.width, 3)


def _on_placement(report: PerfAuditReport) -> Iterator[Recommendation]:
    for tile in report.shared_mem_promote.candidates:
        if tile.estimated_speedup > 1.25 and tile.tile_bytes <= report.shared_mem_promote.budget_bytes:
            times = f"{tile.estimated_speedup:.3g} times"
            message = f"a workgroup reads each word of {tile.buffer} {times}; read it once into shared memory"
            yield advise("shared_mem_promote", message, tile.sites[0], tile.estimated_speedup)
    for category, text in _PLACEMENT_HINTS.items():
        for each in getattr(report, category).candidates:
            yield advise(category, f"{each.buffer} {text}", each.sites[0], each.estimated_speedup, 3)


def _on_values(report: PerfAuditReport) -> Iterator[Recommendation]:
    uniform = report.workgroup_uniform
    for site in uniform.barriers:
        if site.uniformity == "divergent":
            message = "only some threads may reach this barrier, which can hang a GPU"
            yield advise("workgroup_uniform", message, site, priority=0)
    for site in uniform.branches + uniform.loops:
        if site.uniformity == "divergent":
            yield advise(
                "workgroup_uniform", "threads may disagree here, and a warp then waits for both ways", site
            )
    for dead in report.dead_op.dead_ops:
        yield advise("dead_op", "nothing reads this value", dead)
    for group in report.common_subexpr.groups:
        if not group.trivial:
            yield advise("common_subexpr", f"this value is computed {len(group.sites)} times", group.sites[1])
    dead_places = {(*chain.body_path, chain.op_index) for chain in report.def_use.dead_by_no_use}
    for chain in report.def_use.chains:
        if chain.uses and all((*use.body_path, use.op_index) in dead_places for use in chain.uses):
            yield advise("def_use", "only unused values read this one", chain)
