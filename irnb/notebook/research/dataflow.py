"""A user's analysis, round by round: its facts in the instruction table and on the CFG."""

from __future__ import annotations

from irnb.ir.function import Block
from irnb.ir.instructions import Instr
from irnb.notebook.explorer import keys
from irnb.notebook.graphs import networks
from irnb.research.user_analysis import Facts, format_fact
from irnb.support.diagnostics import plural
from irnb_widgets import layout, specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

_MAX_SAVED = 3_000  # rows, over all rounds


def view(facts: Facts[object]) -> View:
    pages = _Pages(facts)
    stops = []
    for number in range(len(facts.rounds)):
        moved = sum(pages.has_changed(number, block) for block in pages.blocks)
        is_last = number == len(facts.rounds) - 1
        caption = "nothing changes: the fixed point" if is_last else f"{plural(moved, 'block')} changed"
        stops.append(specs.step(f"round {number + 1}", moved, caption))
    bodies = {pane: specs.lazy({"pane": pane}, ["round"]) for pane in ("ir", "cfg")}
    tabs = [specs.tab("ir", "IR", specs.pane(facts.name, bodies["ir"]))]
    tabs.append(specs.tab("cfg", "CFG", specs.pane("CFG", bodies["cfg"])))
    requests = [specs.request_for(body, {"round": n}) for n in range(len(stops)) for body in bodies.values()]
    return View(
        specs.panes(tabs, above=specs.timeline(stops, "round")),
        state={"round": len(stops) - 1, "panes": list(bodies)},
        answer=pages.answer,
        uses=["table", "graph"],
        saved=requests if len(stops) * facts.function.size() < _MAX_SAVED else (),
        every=lambda: requests,
        title=f"irnb: {facts.name}",
    )


class _Pages:
    def __init__(self, facts: Facts[object]) -> None:
        self.facts = facts
        self.blocks = [block for block in facts.function.blocks if block in facts.before]

    def answer(self, request: Spec) -> Spec:
        number, last = request.get("round", 0), len(self.facts.rounds) - 1
        if not isinstance(number, int) or not 0 <= number <= last:
            return specs.note(f"There is no round {number}: they go from 0 to {last}.")
        return self._table(number) if request["pane"] == "ir" else self._graph(number)

    def text(self, number: int, subject: Block | Instr, after: bool) -> str:
        round_ = self.facts.rounds[number]
        side = round_.after if after else round_.before
        return format_fact(side[subject]) if subject in side else ""

    def is_new(self, number: int, subject: Block | Instr, after: bool) -> bool:
        return not number or self.text(number, subject, after) != self.text(number - 1, subject, after)

    def has_changed(self, number: int, block: Block) -> bool:
        return self.is_new(number, block, False) or self.is_new(number, block, True)

    def _table(self, number: int) -> Spec:
        def cells(subject: Block | Instr) -> list[specs.Cell]:
            return [
                specs.cell(
                    self.text(number, subject, after),
                    "added" if number and self.is_new(number, subject, after) else "",
                )
                for after in (False, True)
            ]

        rows = []
        for block in self.blocks:
            rows.append(
                specs.row([f"{block}:", *cells(block)], keys.of_block(block), keys.links(block), "heading")
            )
            rows += [specs.row([f"  {i}", *cells(i)], keys.of_instr(i), keys.links(i)) for i in block.instrs]
        columns = [
            specs.column("instruction", "ir", least=20),
            specs.column("before", least=13),
            specs.column("after", least=13),
        ]
        return specs.table(columns, rows, label="facts", subject=self.facts.function.name)

    def _graph(self, number: int) -> Spec:
        network = networks.control_flow(self.facts.function)
        for block in self.blocks:
            start, end = (
                {"text": f"; {word} {self.text(number, block, after)}", "kind": "dim"}
                for word, after in (("in", False), ("out", True))
            )
            node = network.nodes[block.name]
            lines = node["lines"] if len(node["lines"]) <= 12 else [*node["lines"][:11], "..."]
            node["lines"] = [start, *lines, end]
            node["heat"] = 0.35 if number and self.has_changed(number, block) else 0.0
        return layout.graph(network, label="control flow", subject=self.facts.function.name, language="ir")
