"""What a warp asks of memory: the prediction beside the measurement, as rows and as heat maps."""

from __future__ import annotations

from collections import Counter

from irnb.gpu import warps
from irnb.gpu.advice import PerfAuditReport
from irnb.gpu.analyses.access import BankSite, CoalesceSite
from irnb.gpu.simulator import Simulation, measured_cost
from irnb.gpu.simulator.traffic import MeasuredAccess
from irnb.notebook.explorer import keys
from irnb_widgets import specs
from irnb_widgets.specs import Spec


def memory_pane(report: PerfAuditReport, simulation: Simulation | None, chosen: object) -> Spec:
    """`chosen` is the key of the access to draw. Any other value draws the one that wastes most."""
    predicted: list[CoalesceSite | BankSite] = [*report.coalesce.sites, *report.bank_conflict.sites]
    if not predicted:
        return specs.note("This kernel touches no memory.")
    measured = {_key(access): access for access in (simulation.accesses if simulation else ())}
    sites = {_key(site): site for site in predicted}
    order = list(measured) or sorted(sites, key=lambda key: sites[key].line or 0)
    alike: dict[tuple[object, ...], list[str]] = {}  # unrolling makes copies of an access
    for key in order:
        site, access = sites[key], measured.get(key)
        costs = _predicted_cost(site), access and measured_cost(access)
        alike.setdefault((site.line or key, site.column, site.kind, site.buffer, costs), []).append(key)
    copies = {group[0]: len(group) for group in alike.values()}
    if isinstance(chosen, str) and chosen in copies:
        shown = chosen
    else:
        shown = max(copies, key=lambda k: _waste(sites[k], measured.get(k)))
    rows = []
    for key, count in copies.items():
        site, access = sites[key], measured.get(key)
        name = specs.cell(f"{site.kind} {site.buffer}", note=f"×{count}" if count > 1 else "")
        cells: list[specs.Cell] = [str(site.line or ""), name, site.text.partition(" = ")[0]]
        cells.append(specs.cell(_predicted_cost(site), "bad" if _waste(site, None)[0] >= 2 else ""))
        if access is not None:
            cells.append(specs.cell(measured_cost(access), "bad" if _waste(site, access)[0] >= 2 else ""))
        links = [keys.of_line(site.line)] if site.line else []
        rows.append(specs.row(cells, key, links, "current" if key == shown else "", sets={"access": key}))
    columns = [specs.column("line", "number"), specs.column("access"), specs.column("", "source", least=16)]
    columns.append(specs.column("predicted", least=24))
    if measured:
        columns.append(specs.column("measured", least=24))
    site, access = sites[shown], measured.get(shown)
    shared, what = isinstance(site, BankSite), f"{site.kind} {site.buffer}"
    missing = (
        "No thread reached memory here." if access else "Add a run: line, or call simulate, to measure it."
    )
    grids = {
        "Predicted": _heat_map(site.addresses, shared, "Its addresses are known only when it runs."),
        "Measured": _heat_map(access.addresses if access else [], shared, missing),
    }
    maps = [specs.pane(title, grid, aside=what) for title, grid in grids.items()]
    return specs.group(
        [specs.table(columns, rows, label="accesses", subject="accesses"), specs.group(maps, across=True)]
    )


def _key(site: CoalesceSite | BankSite | MeasuredAccess) -> str:
    return "op " + ".".join(map(str, (*site.body_path, site.op_index)))


def _waste(site: CoalesceSite | BankSite, access: MeasuredAccess | None) -> tuple[float, bool]:
    """How many times slower than it could be, and whether there is anything to see in it."""
    if access is not None:
        return access.way_count or 1 / (access.throughput or 1), access.pattern != "broadcast"
    if isinstance(site, BankSite):
        return site.way_count or 1, True
    return 1 / site.throughput, site.pattern != "broadcast"


def _predicted_cost(site: CoalesceSite | BankSite) -> str:
    if isinstance(site, BankSite):
        return warps.spell_conflict(site.way_count)
    return warps.spell_traffic(site.pattern, site.stride, site.sectors_per_warp)


def _heat_map(addresses: list[int | None], shared: bool, otherwise: str) -> Spec:
    """A row for each thread of the costliest warp, and a column for each bank, or each sector touched."""
    words = {word for word in addresses if word is not None}
    if not words:
        return specs.note(otherwise)

    def column_of(word: int) -> int:
        return word % warps.BANKS if shared else word // warps.SECTOR_WORDS

    load = Counter(map(column_of, words))
    columns = list(range(warps.BANKS)) if shared else sorted(load)
    waste = {c: load[c] / warps.BANKS if shared else 1 - load[c] / warps.SECTOR_WORDS for c in load}
    values = [[0.0] * len(columns) for _ in addresses]
    labels, titles = ([[""] * len(columns) for _ in addresses] for _ in range(2))
    for lane, word in enumerate(addresses):
        if word is not None:
            column = column_of(word)
            at = columns.index(column)
            values[lane][at], labels[lane][at] = 0.25 + 0.75 * waste[column], "•"
            titles[lane][at] = f"thread {lane}: word {word}, {'bank' if shared else 'sector'} {column}"
    names = [str(n) if n % 4 == 0 else "" for n in range(len(addresses))]
    grid = specs.heatmap(values, names, names[: len(columns)], labels, titles, most=1) | {"dense": True}
    if shared:
        legend = "Threads down, banks across. Different words in one column take turns."
    else:
        legend = f"Threads down, sectors across: {32 * len(load)} bytes move for the {4 * len(words)} wanted."
    return specs.group([specs.note(legend), grid])
